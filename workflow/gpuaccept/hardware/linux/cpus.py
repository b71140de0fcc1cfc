"""The processors, the NUMA nodes and how much RAM each has."""

import re
from pathlib import Path

from gpuaccept.hardware.linux.files import (
    entries,
    field,
    memory,
    number,
    numbered,
    numbers_in,
    text,
)
from gpuaccept.model.server import NumaNode

NODES, _CPUS = "sys/devices/system/node", "sys/devices/system/cpu"
_GRACE_SOC, _GRACE = "jep106:036b:0241", "NVIDIA Grace (Neoverse V2)"
_ARM_CORES = {
    "0xd0c": "Neoverse N1",
    "0xd40": "Neoverse V1",
    "0xd49": "Neoverse N2",
    "0xd4f": "Neoverse V2",
    "0xd85": "Cortex-X925",
    "0xd87": "Cortex-A725",
}
Place = tuple[str | None, str | None]
"""A thread's socket, and what tells its core from the others there."""


def model(root: Path) -> str | None:
    """Arm's kernel names no model."""
    info = root / "proc/cpuinfo"
    if any(text(soc / "soc_id") == _GRACE_SOC for soc in entries(root / "sys/bus/soc/devices")):
        return _GRACE
    parts = set(re.findall(r"^CPU part\s*: (\w+)", text(info) or "", re.M))
    if field(info, "CPU implementer") == "0x41" and parts and parts <= _ARM_CORES.keys():
        return " + ".join(sorted(_ARM_CORES[part] for part in parts))
    named = field(info, "model name")
    return None if named in ("", "unknown") else named


def places(root: Path) -> dict[int, Place]:
    """Of each thread that is online. A sandbox may show only /proc/cpuinfo."""
    found: dict[int, Place] = {}
    for cpu, path in numbered(root / _CPUS, "cpu").items():
        siblings = text(path / "topology/thread_siblings")
        if siblings and number(path / "online") != 0:
            socket = number(path / "topology/physical_package_id")
            found[cpu] = None if socket is None else str(socket), siblings
    for block in () if found else (text(root / "proc/cpuinfo") or "").split("\n\n"):
        facts = dict(re.findall(r"^(processor|physical id|core id)\s*: (\d+)$", block, re.M))
        if "processor" in facts:
            found[int(facts["processor"])] = facts.get("physical id"), facts.get("core id")
    return found


def one_a_core(cpus: set[int], root: Path) -> list[int]:
    """The first of these threads on each core."""
    known, firsts = places(root), dict[object, int]()
    for cpu in sorted(cpus):
        firsts.setdefault(known[cpu] if known.get(cpu, (None, None))[1] else cpu, cpu)
    return list(firsts.values())


def _cpus_of(node: Path) -> set[int] | None:
    """From its list, or where the kernel has none from its mask."""
    if (listed := text(node / "cpulist")) is not None:
        return numbers_in(listed)
    digits = (text(node / "cpumap") or "").replace(",", "")
    if not re.fullmatch("[0-9a-f]+", digits):
        return None
    mask = int(digits, 16)
    return {cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1}


def node_cpus(root: Path) -> dict[int, set[int]]:
    """For each NUMA node. It is empty where the kernel shows none."""
    nodes = {n: _cpus_of(path) for n, path in numbered(root / NODES, "node").items()}
    return {node: cpus for node, cpus in nodes.items() if cpus is not None}


def _gpu_nodes(root: Path) -> set[int]:
    """A GPU whose memory is coherent with the CPU's shows as NUMA nodes with no CPU."""
    bare = {node for node, cpus in node_cpus(root).items() if not cpus}
    if model(root) == _GRACE:
        return bare
    gpus = entries(root / "proc/driver/nvidia/gpus")
    claimed = {field(gpu / "numa_status", "Node") for gpu in gpus}
    return {node for node in bare if str(node) in claimed}


def nodes(root: Path) -> list[NumaNode]:
    """A host that shows none is one node."""
    gpus, found = _gpu_nodes(root), []
    for node, cpus in node_cpus(root).items():
        size = memory(root / NODES / f"node{node}/meminfo", "MemTotal")
        if node not in gpus and (cpus or size):
            found.append(NumaNode(number=node, memory_bytes=size, cpus=len(cpus)))
    found = found or [NumaNode(number=0, cpus=len(places(root)) or None)]
    if len(found) == 1 and found[0].memory_bytes is None:
        found[0].memory_bytes = memory(root / "proc/meminfo", "MemTotal")
    return found


def fitted_memory(root: Path) -> int | None:
    """The memory blocks that exist, as lsmem counts them."""
    folder = root / "sys/devices/system/memory"
    blocks, size = set(numbered(folder, "memory")), text(folder / "block_size_bytes") or ""
    for node in _gpu_nodes(root):
        blocks -= set(numbered(root / NODES / f"node{node}", "memory"))
    return len(blocks) * int(size, 16) if blocks and re.fullmatch("[0-9a-f]+", size) else None
