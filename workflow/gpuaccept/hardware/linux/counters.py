"""The error counters of ports, drives and memory controllers."""

import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from gpuaccept.hardware.chassis import ErrorCounts
from gpuaccept.hardware.linux import drives, pci, ports
from gpuaccept.hardware.linux.files import entries, number
from gpuaccept.model.network import Port
from gpuaccept.model.parts import Subject

# Drivers name them as they like. Those of traffic are not read: each may be a call to firmware.
_OF_ERRORS = r".*(err|drop|discard|downed|retry|retrans|timeout|out_of_|icrc).*|roce_slow_restart"
PATIENCE_S = 2.0
_Counts = dict[str, int]
_T = TypeVar("_T")


def memory_controllers(root: Path) -> list[Path]:
    return entries(root / "sys/devices/system/edac/mc", r"mc\d+")


def _read(files: list[Path]) -> _Counts:
    return {path.name: count for path in files if (count := number(path)) is not None}


def _of_port(port: Port, root: Path) -> _Counts:
    folder = ports.folder_of(port, root)
    files = [f for kind in ("hw_counters", "counters") for f in entries(folder / kind, _OF_ERRORS)]
    files += [root / "sys/class/net" / port.interface / "carrier_changes"] if port.interface else []
    return _read(files) | pci.aer_counts(port.pci_address if port.number == 1 else None, root)


def _in_time(readers: Sequence[Callable[[], _T]]) -> list[_T | None]:
    """All at once, and None for one that is late: a card whose firmware hangs holds up no stage."""
    answers: list[_T | None] = [None] * len(readers)

    def ask(n: int) -> None:
        answers[n] = readers[n]()

    threads = [threading.Thread(target=ask, args=[n], daemon=True) for n in range(len(readers))]
    for thread in threads:
        thread.start()
    give_up = time.monotonic() + PATIENCE_S
    for thread in threads:
        thread.join(max(give_up - time.monotonic(), 0))
    return list(answers)


def error_counts(root: Path) -> ErrorCounts:
    found = _in_time([partial(ports.identities, root)])[0] or []
    answers = _in_time([partial(_of_port, port, root) for port in found])
    counts = {port.subject: answer for port, answer in zip(found, answers, strict=True)}
    for disk in map(drives.identity, drives.controllers(root)):
        counts[disk.subject] = pci.aer_counts(disk.pci_address, root)
    for path in memory_controllers(root):
        part = Subject(kind="memory_controller", name=path.name)
        counts[part] = _read([path / "ce_count", path / "ue_count"])
    return {part: each for part, each in counts.items() if each}
