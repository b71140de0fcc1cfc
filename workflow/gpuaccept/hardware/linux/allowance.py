"""How much of the host this process may take: containers and schedulers set limits by cgroup."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from gpuaccept.hardware.linux.files import field, memory, number, numbers_in, text

_MEMORY_FILES = (  # a limit, what counts against it, and the cache within that
    ("memory.max", "memory.current", "(?:in)?active_file"),
    ("memory.high", "memory.current", "(?:in)?active_file"),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_(?:in)?active_file"),
)


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """Ours and those above it, in either version. A container sees its own as the top."""
    for line in (text(root / "proc/self/cgroup") or "").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            top, own = root / "sys/fs/cgroup" / controllers, Path(path.lstrip("/"))
            yield from (top / each for each in (own, *own.parents))


def memory_room(root: Path) -> float:
    """Bytes that can be taken with nothing swapped out or killed."""
    available = memory(root / "proc/meminfo", "MemAvailable")
    rooms = [math.inf if available is None else available]
    for group in _cgroups("memory", root):
        for limit, usage, cache in _MEMORY_FILES:
            if (most := number(group / limit)) is not None:
                cached = re.findall(rf"^{cache} (\d+)", text(group / "memory.stat") or "", re.M)
                rooms.append(most - (number(group / usage) or 0) + sum(map(int, cached)))
    return max(min(rooms), 0)


def most_cores(cores: int, root: Path) -> int:
    """Of `cores`, as many as a quota of CPU time keeps busy. Idle priority spends it too."""
    for group in _cgroups("cpu", root):
        old = f"{text(group / 'cpu.cfs_quota_us')} {text(group / 'cpu.cfs_period_us')}"
        if quota := re.fullmatch(r"(\d+) ([1-9]\d*)", text(group / "cpu.max") or old):
            cores = min(cores, max(int(quota[1]) // int(quota[2]), 1))
    return cores


def may_use_ram_of(node: int, root: Path) -> bool:
    return node in (numbers_in(field(root / "proc/self/status", "Mems_allowed_list")) or {node})


def locked_memory(root: Path) -> int | None:
    """Bytes, or -1 for no limit. CAP_IPC_LOCK lifts it, unless held only in a user namespace."""
    own = root / "proc/self"
    can_lock = int(field(own / "status", "CapEff") or "0", 16) >> 14 & 1
    if can_lock and (text(own / "uid_map") or "").split() == ["0", "0", "4294967295"]:
        return -1
    limit = re.search(r"^Max locked memory +(\d+|unlimited)", text(own / "limits") or "", re.M)
    return None if not limit else -1 if limit[1] == "unlimited" else int(limit[1])
