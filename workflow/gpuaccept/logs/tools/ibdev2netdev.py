"""ibdev2netdev: whether each RDMA port's network interface is up.

A healthy InfiniBand port's interface is down unless someone gave it an address, so this tells no
port's state. Only an interface that is the odd one out warns, or a listing with none up.
"""

import re

from gpuaccept.logs.block import Block, Tool

_ROW = r"==> ([\w.-]{1,30}) \((Up|Down)\)"


def read(block: Block) -> None:
    rows = list(re.finditer(_ROW, block.text))
    up = [row for row in rows if row[2] == "Up"]
    for is_infiniband in (True, False):
        like = [row for row in rows if row[1].startswith("ib") == is_infiniband]
        down = [row for row in like if row[2] == "Down"]
        if down and (not up or 2 * len(down) < len(like)):
            message = (
                f"shows {len(down)} of {len(like)} like interfaces down; "
                "ibstat would tell whether their ports are"
            )
            block.say("caution", message, down[0].start(), "port_down")
    if not block.said:
        block.say("passed", f"shows {len(up)} of {len(rows)} interfaces up", 0)


TOOL = Tool("ibdev2netdev", read, "nvml", marks=(_ROW,), reach=300, jargon=r"==> ")
