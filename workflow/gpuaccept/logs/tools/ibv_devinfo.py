"""ibv_devinfo: each RDMA port's state and firmware, and with `-v` its rate."""

import re

from gpuaccept.logs.block import Block, Tool
from gpuaccept.logs.tools.ibstat import port_of, values_in
from gpuaccept.model.network import ETHERNET, INFINIBAND

_CARD = r"hca_id: ([\w.-]{1,40}) (?=transport:)"
_PORT = r"port: (\d{1,3}) state: PORT_([A-Z]{4,6})"
_OF_THE_CARD = {"model": r"vendor_part_id: (\d{1,6}) ", "firmware": r"fw_ver: ([\d.]{3,20}) "}
_FIELDS = {
    "link_layer": rf"link_layer: ({INFINIBAND}|{ETHERNET}|IB)\b",
    "physical_state": r"phys_state: ([A-Z_]{4,30}) ",
    "lanes": r"active_width: (\d\d?)X",
    "lane_gbps": r"active_speed: (\d{1,4}\.\d) Gbps",
}


def read(block: Block) -> None:
    text, heads = block.text, list(re.finditer(_CARD, block.text))
    for head, end in zip(heads, [*(each.start() for each in heads[1:]), len(text)], strict=False):
        card = values_in(block, _OF_THE_CARD, head.end(), end)
        if "model" in card:
            card["model"] = f"MT{card['model']}"  # as ibstat has it
        ports = list(re.compile(_PORT).finditer(text, head.end(), end))
        for port, stop in zip(ports, [*(each.start() for each in ports[1:]), end], strict=False):
            values = values_in(block, _FIELDS, port.end(), stop) | {"state": port[2]}
            block.taken.append(port.end() - 1)
            if rate := float(values.pop("lanes", 0)) * float(values.pop("lane_gbps", 0)):
                values["rate_gbps"] = str(rate)
            if "physical_state" in values:
                values["physical_state"] = values["physical_state"].title().replace("_", "")
            block.ports.append(port_of(head[1], int(port[1]), card | values))
        if not ports:
            block.cut("a card lacks its port: the log is cut short", head.start(), "network")
    is_chosen = re.search(r" (?:-[di]|--ib-)|head|tail", block.command("ibv_devinfo"))
    block.lists_ports = not block.said and not is_chosen


TOOL = Tool(
    "ibv_devinfo",
    read,
    "nvml",
    marks=(_CARD,),
    reach=12000,
    jargon=r"state: |^[A-Z_]{4,40}$|^\w{1,40}: ",
    own=r"(?:GID\[[ \d]{1,4}\]|[a-z_]{3,30}):",
)
