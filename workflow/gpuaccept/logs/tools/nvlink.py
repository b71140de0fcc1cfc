"""`nvidia-smi nvlink -s`, `-c` and `-e`, and `nvidia-smi -L`, which has only their headings."""

import re

from gpuaccept.logs.block import Block, Sighting, Tool
from gpuaccept.logs.phrases import NUMBER, UUID, put_name

_HEAD = (
    r"GPU (\d{1,3}): (\w[\w .+/()-]{0,90}?)"
    rf"(?: \(UUID: ?({UUID})?[^)]{{0,100}}\)|(?= Link \d{{1,2}}[:,]))"
)
_STATUS = rf"Link (\d{{1,2}}): (?:({NUMBER}) ?GB/s|<?(?:inactive|active|sleep)\b)"
_ASLEEP = r"all links are in[Aa]ctive"
_CAPABILITY = r"Link (\d{1,2}), ([\w ]{3,40}) supported: (true|false)"
_ERRORS = r"Link (\d{1,2}): (Replay|Recovery|CRC) Errors: (\d{1,20}) "
# "Link is supported" is left out: it reads false on links that work.
_CAPABILITIES = {
    "P2P is": "p2p",
    "Access to system memory": "system memory",
    "P2P atomics": "p2p atomics",
    "System memory atomics": "system atomics",
    "SLI is": "sli bridge",
}


def read(block: Block) -> None:
    text = block.text
    heads = list(re.finditer(_HEAD, text))
    if re.search(f"{_STATUS}|{_ASLEEP}", text[: heads[0].start()] if heads else text):
        block.unread("these links have no 'GPU N:' heading", 0)
    for head, end in zip(heads, [*(each.start() for each in heads[1:]), len(text)], strict=False):
        gpu = block.add(int(head[1]), int(head[1]), head.start())
        put_name(gpu, head[2], head.start(2))
        gpu.put("uuid", head[3], head[3] or "", head.start())
        _read_links(gpu, text[head.end() : end], head.end())


def _read_links(gpu: Sighting, text: str, start: int) -> None:
    for match in re.finditer(_STATUS, text):
        link, at = f"nvlinks.{int(match[1])}", start + match.start()
        printed = match[0].partition(": ")[2]
        gpu.put(f"{link}.active", "inactive" not in printed, printed, at)
        gpu.put(f"{link}.speed_gbs", match[2] and float(match[2]), printed, at)
    capable: dict[int, tuple[list[str], int]] = {}
    for match in re.finditer(_CAPABILITY, text):
        names, _ = capable.setdefault(int(match[1]), ([], start + match.start()))
        if match[3] == "true" and (name := _CAPABILITIES.get(match[2])) and name not in names:
            names.append(name)
    for number, (names, at) in capable.items():
        gpu.put(f"nvlinks.{number}.capabilities", names, "true", at)
    if asleep := re.search(_ASLEEP, text):
        gpu.put("readings.all_nvlinks_inactive", True, asleep[0], start + asleep.start())
    errors = list(re.finditer(_ERRORS, text))
    for key, kinds in (("nvlink_errors", ("Replay", "CRC")), ("nvlink_recoveries", ("Recovery",))):
        if counts := [int(match[3]) for match in errors if match[2] in kinds]:
            gpu.put(f"counters.{key}", sum(counts), "the sum over links", start + errors[0].start())


TOOL = Tool(
    "nvidia-smi nvlink",
    read,
    "nvml",
    marks=(_HEAD, _STATUS, _CAPABILITY, _ERRORS, _ASLEEP),
    reach=400,
    own=r"Link \d{1,2}[:,] .{0,50}(?:: (?:0|true|false)|GB/s)$|MIG \d|NVML: Unable to retr",
)
