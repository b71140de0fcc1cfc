"""The kernel log, from dmesg, journalctl or syslog: Xids, SXids, and GPUs that are gone."""

import re
from collections.abc import Iterator

from gpuaccept.hardware.cuda.kernel_log import OFF_THE_BUS, SXID, XID, XID_CAUSE, switch_errors
from gpuaccept.logs.alarms import is_of_the_system
from gpuaccept.logs.block import Block, Event, Sighting, Tool
from gpuaccept.logs.cleaning import Text
from gpuaccept.logs.phrases import ADDRESS, UUID, put_address
from gpuaccept.model.inventory import pci_address

_NAMED = (
    rf"GPU (?:at )?(?:PCI:)?(?P<named>{ADDRESS})(?:: (?P<uuid>{UUID})"
    r"|:? (?:GPU )?(?P<gone>has fallen off the bus)|: (?P<dead>RmInitAdapter failed))"
)
_SILENT = rf"The NVIDIA GPU (?P<silent>{ADDRESS}) .{{0,300}}?fallen off the bus"
_SERIAL = r"GPU Board Serial Number: (?P<serial>\d{8,20})(?=\s)"
_LOADED = r"NVRM: loading NVIDIA UNIX"
_PARTS = re.compile("|".join((XID, SXID, _NAMED, _SILENT, _SERIAL)))
_HOST = re.compile(r"([A-Za-z][\w.-]{0,62}) kernel: ")
_SAYS_FATAL = re.compile(r" (Fatal|Nonfatal) ")
_SAMPLE = 4000  # characters
_LONGEST = 250  # of a line, after its number


def read(block: Block) -> None:
    parts = list(_PARTS.finditer(block.text))
    hosts = [_host(block, part.start()) for part in parts]
    several = len(set(hosts) - {None}) > 1  # one name may be spelt otherwise in other tools' logs
    gpus: dict[tuple[str | None, str], Sighting] = {}
    introduced: Sighting | None = None
    ends = [*(part.start() for part in parts[1:]), len(block.text)]
    for part, end, name in zip(parts, ends, hosts, strict=False):
        at, host = part.start(), name if several else None
        block.taken += (at, part.end() - 1)
        rest = block.lined(part.end(), min(end, part.end() + _LONGEST)).partition("\n")[0]
        if part["serial"]:
            if introduced and introduced.host == host:
                introduced.put("serial", part["serial"], part["serial"], at)
        elif part["sxid"]:
            for error in switch_errors([part[0] + (rest or " ")]):
                block.events.append(
                    Event(error.number, error.switch, (), at, error.fatal, host=host)
                )
        else:
            printed = part["gpu"] or part["named"] or part["silent"]
            address = pci_address(printed) or printed
            if (host, address) not in gpus:
                gpus[host, address] = block.add(len(gpus), None, at)
                gpus[host, address].host = host
                put_address(gpus[host, address], printed, at)
            gpu = gpus[host, address]
            introduced = gpu if part["uuid"] else introduced
            _read_line(block, gpu, address, part, rest)
    if not parts:
        block.say("passed", "holds no Xid in these lines", 0)


def quiet_excerpt(text: Text) -> Iterator[Block]:
    """A system's log in which NVIDIA's driver says nothing is known only by its shape."""
    lines = text.lined[:_SAMPLE].splitlines()
    if 2 * sum(map(is_of_the_system, lines)) > len(lines) and "Xid" not in text.flat:
        read(block := Block(TOOL, text, 0, ""))
        yield block


def _host(block: Block, at: int) -> str | None:
    start = block.start + at
    named = _HOST.search(block.source.lined[max(start - 160, 0) : start].rpartition("\n")[2])
    return named[1] if named else None


def _read_line(block: Block, gpu: Sighting, address: str, part: re.Match[str], rest: str) -> None:
    at = part.start()

    def raised(number: int, fatal: bool | None = None, behind: bool = False) -> None:
        block.events.append(Event(number, address, (gpu.key,), at, fatal, behind))
        gpu.put("earlier_xids", [number], f"Xid {number}", at)
        gpu.is_lost |= number == OFF_THE_BUS

    if part["uuid"]:
        gpu.put("uuid", part["uuid"], part["uuid"], at)
    elif part["dead"]:
        gpu.is_lost = True
        block.fault("missing_gpu", part["dead"], at, "query", (gpu.key,))
    elif not part["xid"]:
        raised(OFF_THE_BUS)
    else:
        says = _SAYS_FATAL.search(rest)
        raised(int(part["xid"]), says[1] == "Fatal" if says else None)
        for cause in XID_CAUSE.findall(rest):
            raised(int(cause), behind=True)


TOOL = Tool(
    "kernel log",
    read,
    "nvml",
    marks=(XID, SXID, _NAMED, _SILENT, _SERIAL, _LOADED, r"\] Linux version \d"),
    scattered=True,
)
