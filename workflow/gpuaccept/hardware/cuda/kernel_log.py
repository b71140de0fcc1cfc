"""What NVIDIA's drivers have written to the kernel log."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from gpuaccept.model.inventory import SwitchError, pci_address

_ADDRESS = r"[0-9A-Fa-f]{1,8}:[0-9A-Fa-f]{1,2}:[0-9A-Fa-f]{1,2}(?:\.\d)?"
XID = rf"Xid(?<!SXid) \((?:PCI:)?(?P<gpu>{_ADDRESS})[^)]{{0,40}}\): (?P<xid>\d{{1,3}})(?![\w.])"
SXID = rf"SXid \(PCI:(?P<switch>{_ADDRESS})\): (?P<sxid>\d{{1,5}}),"
XID_CAUSE = re.compile(r"caused by previous Xid (\d+)")
_NAMED = re.compile(rf"NVRM: (?:The NVIDIA GPU|GPU at|GPU) ({_ADDRESS})")
OFF_THE_BUS = 79
_SXID = re.compile(rf"^(?:\d+,\d+,(\d+)[^;]*;)?.*{SXID} (.*)")
_HEADINGS = {"Fatal": True, "Non-fatal": False}
_SEVERITIES = {"Severity 1 ": True, "Severity 0 ": False}
_ONE_EVENT_S = 1
_KEPT, _KEPT_OF_A_KIND = 40, 4


def read(path: Path) -> list[str] | None:
    """The drivers' lines in /dev/kmsg, oldest first; None if it is not readable."""
    try:
        log = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return None
    records = []
    try:
        for _ in range(1_000_000):
            try:
                record = os.read(log, 8192)
            except BrokenPipeError:  # the oldest records were overwritten meanwhile
                continue
            except OSError:
                break
            if not record:
                break
            records.append(record)
    finally:
        os.close(log)
    lines = b"".join(records).decode(errors="replace").splitlines()
    return [line for line in lines if "NVRM" in line or "SXid" in line]


def xids(lines: Iterable[str], address: str) -> list[int]:
    """With those that are only implied: the cause of an Xid 45, and a fall off the bus."""
    found: list[int] = []
    named = None  # a message may run over several lines, of which the first names the GPU
    for line in lines:
        if xid := re.search(XID, line):
            if pci_address(xid[1]) == address:
                found += [n for n in map(int, XID_CAUSE.findall(line)) if n not in found]
                found.append(int(xid[2]))
            continue
        if gpu := _NAMED.search(line):
            named = pci_address(gpu[1])
        if "fallen off the bus" in line and named == address and OFF_THE_BUS not in found:
            found.append(OFF_THE_BUS)
    return found


def switch_errors(lines: Iterable[str]) -> list[SwitchError]:
    """An event is a heading and the lines of detail that follow, among those of other switches."""
    events = []
    latest: dict[tuple[str, int], SwitchError] = {}
    for match in filter(None, map(_SXID.match, lines)):
        microseconds, where, number, text = match.groups()
        t = int(microseconds) / 1e6 if microseconds else None
        switch = pci_address(where) or where
        fatal = _says_fatal(text, _HEADINGS)
        event = latest.get((switch, int(number)))
        if event is None or fatal is not None or (t or 0) - (event.t or 0) > _ONE_EVENT_S:
            event = SwitchError(number=int(number), switch=switch, fatal=fatal, text=text, t=t)
            latest[switch, event.number] = event
            events.append(event)
        if event.fatal is None:
            event.fatal = _says_fatal(text, _SEVERITIES)
    return _thinned(events)


def _thinned(events: list[SwitchError]) -> list[SwitchError]:
    """Of a flood: the last event, and the latest few of each kind, the fatal before the rest."""
    if len(events) <= _KEPT:
        return events
    later: Counter[tuple[str, int, bool | None]] = Counter()
    ranks: dict[int, tuple[int, ...]] = {}
    for place, event in reversed(list(enumerate(events))):
        kind = event.switch, event.number, event.fatal
        if later[kind] < _KEPT_OF_A_KIND:
            ranks[place] = bool(ranks), later[kind], not event.fatal, event.fatal is False
        later[kind] += 1
    return [events[place] for place in sorted(sorted(ranks, key=ranks.__getitem__)[:_KEPT])]


def _says_fatal(text: str, beginnings: dict[str, bool]) -> bool | None:
    return next((fatal for words, fatal in beginnings.items() if text.startswith(words)), None)
