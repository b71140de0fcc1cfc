"""`rdma link`: each RDMA port's state."""

import re

from gpuaccept.logs.block import Block, Tool
from gpuaccept.logs.tools.ibstat import port_of
from gpuaccept.model.network import ETHERNET, INFINIBAND

_ROW = (
    r"link ([\w.-]{1,40})/(\d{1,3}) (subnet_prefix (?:\S{1,30} ){1,9}?)?"
    r"state ([A-Z_]{4,12}) physical_state ([A-Z_]{4,30})"
)


def read(block: Block) -> None:
    for row in re.finditer(_ROW, block.text):
        physical, layer = row[5].title().replace("_", ""), INFINIBAND if row[3] else ETHERNET
        values = {"state": row[4], "physical_state": physical, "link_layer": layer}
        block.ports.append(port_of(row[1], int(row[2]), values))


TOOL = Tool("rdma link", read, "nvml", marks=(_ROW,), reach=300, jargon=r"physical_state")
