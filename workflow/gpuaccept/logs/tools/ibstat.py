"""ibstat and ibstatus: each RDMA port's state, rate and firmware."""

import re

from gpuaccept.logs.block import Block, Tool
from gpuaccept.model.network import ETHERNET, INFINIBAND, Port

_CARD = r"CA(?::? )'([\w.-]{1,40})'"
_STATUS = r"Infiniband device '([\w.-]{1,40})' port (\d{1,3}) status:"
_HEAD = re.compile(f"{_CARD}|{_STATUS}")
_PORT = re.compile(r"Port (\d{1,3}):")
_STATES = {"INITIALIZING": "INIT"}
_VIRTUAL = "MT4126"  # a virtual function of any recent ConnectX
_FIELDS = {
    "state": r"(?<!phys )(?<!Physical )[Ss]tate: (?:\d: )?([A-Za-z]{4,12}) ",
    "physical_state": r"(?:phys|Physical) state: (?:\d: )?([A-Za-z]{4,30}) ",
    "rate_gbps": r"[Rr]ate: (\d{1,4}(?:\.\d)?) ",
    "link_layer": rf"[Ll]ink[ _]layer: ({INFINIBAND}|{ETHERNET}|IB)\b",
    "guid": r"Port GUID: (0x[0-9a-f]{16}) ",
}
_OF_THE_CARD = {"model": r"CA type: (\w{1,30}) ", "firmware": r"Firmware version: ([\d.]{3,20}) "}


def read(block: Block) -> None:
    text, heads = block.text, list(_HEAD.finditer(block.text))
    is_whole = True
    for head, end in zip(heads, [*(each.start() for each in heads[1:]), len(text)], strict=False):
        card = values_in(block, _OF_THE_CARD, head.end(), end)
        ports = [(int(m[1]), m.end()) for m in _PORT.finditer(text, head.end(), end)]
        ports = ports or [(int(head[3] or 1), head.end())]
        for (number, at), stop in zip(ports, [*(at for _, at in ports[1:]), end], strict=True):
            values = values_in(block, _FIELDS, at, stop)
            is_whole &= {"state", "rate_gbps"} <= values.keys()
            if "state" in values:
                block.ports.append(port_of(head[1] or head[2], number, card | values))
    if not is_whole:
        block.cut("a port lacks its state or its rate: the log is cut short", 0, "network")
    elif len({port.guid for port in block.ports}) < len(block.ports):
        for port in block.ports:  # someone blanked them
            port.guid = None
    is_chosen = re.search(
        r"ibstat(?:us)? (?:\w{1,20}_\w|.{0,60}(?:head|tail))", block.command("ibstat")
    )
    block.lists_ports = is_whole and not is_chosen


def values_in(block: Block, fields: dict[str, str], start: int, end: int) -> dict[str, str]:
    found = {key: re.compile(p).search(block.text, start, end) for key, p in fields.items()}
    block.taken += [match.start() for match in found.values() if match]
    return {key: match[1] for key, match in found.items() if match}


def port_of(device: str, number: int, values: dict[str, str]) -> Port:
    state = values["state"].upper()
    values = values | {"state": _STATES.get(state, state), "device": device}
    if values.get("link_layer") == "IB":
        values["link_layer"] = INFINIBAND
    if values.get("model") == _VIRTUAL:  # only its firmware's series tells the chip behind it
        values["model"] += f"/{values.get('firmware', '').partition('.')[0]}"
    name = device if number == 1 else f"{device}:{number}"
    return Port.model_validate(values | {"name": name, "number": number})


TOOL = Tool(
    "ibstat",
    read,
    "nvml",
    marks=(_CARD, _STATUS, r"Physical state: [A-Z]"),
    reach=1000,
    jargon=r"[Ss]tate: ",
    own=r"(?:Base lid|LMC|SM lid|Capability mask|Port GUID|Link layer|link_layer):",
)
