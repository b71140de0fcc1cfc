"""Starts the loader on the cores that the GPUs can spare, and gathers what it reports."""

import json
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpuaccept.hardware.chassis import spare_cores
from gpuaccept.hardware.interface import HardwareError, Mismatches, Unsupported, combined
from gpuaccept.hardware.linux import allowance, cpus, loader
from gpuaccept.hardware.linux.loader import BYTES_A_SECOND, PIECE, Orders, Report
from gpuaccept.model.units import MIB, show_bytes

_PROGRAM = ("-P", "-m", loader.__name__)
_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL")}
_LAPS, _SHARE_OF_ROOM = 8, 0.25
_EACH_PROCESS = 16 * MIB  # besides its patterns
_FIRST_REPORT_S = 15.0  # after a burn that is shorter than the loader's start


def choose_cores(gpus: int, allowed: set[int], root: Path) -> list[int]:
    """From each NUMA node in turn, so that every GPU keeps cores near it."""
    cores = cpus.one_a_core(allowed, root)[::-1]
    nodes = [[core for core in cores if core in own] for own in cpus.node_cpus(root).values()]
    ranks = {core: len(node) - n for node in nodes for n, core in enumerate(node)}
    fullest_first = sorted(cores, key=lambda core: -ranks.get(core, 0))
    return fullest_first[: spare_cores(allowance.most_cores(len(cores), root), gpus)]


class RunningLoad:
    def __init__(self, process: "subprocess.Popen[bytes]", cores: int) -> None:
        assert process.stdout
        self.cores, self._process, self._pipe = cores, process, process.stdout.fileno()
        self.planted_found: bool | None = None
        self.first_error: str | None = None
        self._unread, self._is_stopped = b"", False
        self._death: str | None = None

    def _read(self, seconds: float = 0) -> None:
        while select.select([self._pipe], [], [], seconds)[0]:
            if not (data := os.read(self._pipe, MIB)):
                return
            self._unread, seconds = self._unread + data, 0

    def await_first_report(self) -> None:
        if self.planted_found is None:
            self._read(_FIRST_REPORT_S)

    def stop(self) -> None:
        if (status := self._process.poll()) is not None:
            self._death = self._death or f"the load {_ending(status)}"
        self._process.kill()
        self._read()
        self._is_stopped = True

    def collect(self) -> Mismatches:
        if not self._is_stopped:
            self._read()
        *lines, self._unread = self._unread.split(b"\n")
        found = combined([self._noted(Report(*json.loads(line))) for line in lines])
        if self._death and not found.count:
            raise HardwareError("crashed", self._death)
        return found

    def _noted(self, report: Report) -> Mismatches:
        if report.ended is not None:
            self._death = self._death or f"the load on CPU {report.core} {_ending(report.ended)}"
        if report.planted_found is not None:
            self.planted_found = report.planted_found and self.planted_found is not False
        if (errors := report.errors + report.wrong_products) and not self.first_error:
            what = "read wrong data from RAM" if report.errors else "got a product wrong"
            self.first_error = f"CPU {report.core} {what}"
        return Mismatches(report.checked_bytes, errors, tuple(report.offsets), report.bits)


def _ending(status: int) -> str:
    return f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else "crashed"


@contextmanager
def running(
    cores: list[int], seconds: float, seed: int, arithmetic: bool, root: Path
) -> Iterator[RunningLoad]:
    """A longer burn covers more RAM, up to a quarter of what is to be had."""
    room = allowance.memory_room(root)
    share = room * _SHARE_OF_ROOM / len(cores) - _EACH_PROCESS
    if share < PIECE:
        raise Unsupported(f"only {show_bytes(room)} of RAM is free")
    size = max(int(min(share, BYTES_A_SECOND * seconds / _LAPS)) // PIECE, 1) * PIECE
    orders = Orders(os.getpid(), cores, size, seed, arithmetic)
    try:
        process = subprocess.Popen(
            [sys.executable, *_PROGRAM, json.dumps(orders)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except OSError as error:
        raise HardwareError("crashed", f"the load did not start: {error.strerror}") from None
    with process:
        load = RunningLoad(process, len(cores))
        try:
            yield load
            load.await_first_report()
        finally:
            load.stop()
