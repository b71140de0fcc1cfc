"""One host as the logs show it: which of the GPUs that the tools name are the same card."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any, NamedTuple

from gpuaccept.logs.block import Block, Fact, Gpus, Sighting
from gpuaccept.model.errors import UsageError
from gpuaccept.model.imported import Remark, RemarkKind
from gpuaccept.model.inventory import is_cut
from gpuaccept.model.network import Port

MAX_GPUS_IN_HOST = 64
_MOST_REMARKS = 40  # of each kind; faults and failures are all kept
_MOST_TOLD_APART = 500  # failures, by their test as well as by their cause

Bus = tuple[int | None, int, int | None]


class Told(NamedTuple):
    fact: Fact
    block: Block

    @property
    def place(self) -> str:
        return f"{self.block.source.file}, line {self.block.line(self.fact.at)}"


@dataclass(eq=False)
class Gpu:
    """A card, and its number in each of the tools' numberings."""

    name: str | None = None
    uuid: str | None = None
    bus: Bus | None = None
    numbers: dict[str, int] = field(default_factory=dict)
    sightings: list[tuple[Block, Sighting]] = field(default_factory=list)
    index: int = -1


@dataclass(eq=False)
class Machine:
    name: str
    blocks: list[Block] = field(default_factory=list)
    gpus: list[Gpu] = field(default_factory=list)
    numbering: dict[Block, Callable[[Gpus], Gpus]] = field(default_factory=dict)
    unlisted: set[tuple[Block, int]] = field(default_factory=set)  # named, and not among `gpus`
    ports: dict[str, Port] = field(default_factory=dict)
    remarks: dict[RemarkKind, dict[Any, Remark]] = field(default_factory=dict)

    def indices(self, block: Block, keys: Gpus) -> Gpus:
        """Those of a block's GPUs that are in this host, by the indices that the run gives them."""
        return self.numbering[block](keys) if block in self.numbering else ()

    def remark(self, kind: RemarkKind, message: str, block: Block, at: int, **more: Any) -> None:
        """A log that repeats itself gets one remark, at its first place."""
        alike = self.remarks.setdefault(kind, {})
        is_grave = kind in ("fault", "failure")
        if len(alike) >= _MOST_REMARKS and not is_grave:
            message, more = "there is more of this kind, from here on", {}
        key = (message, *more.get("gpus", ()))
        if is_grave:
            words = message if kind == "failure" and len(alike) < _MOST_TOLD_APART else ""
            key = (words.partition(":")[0], more["code"], more["stage"], *more["gpus"])
        if key not in alike:
            where = {"file": block.source.file, "line": block.line(at)}
            alike[key] = Remark(kind=kind, message=message, **where, **more)


def same_name(one: str | None, other: str | None) -> bool:
    """Whether two tools may mean one card. Drivers added the "NVIDIA", and tables cut names."""
    if one is None or other is None or one == other:
        return True
    keys = [
        re.sub(r"^nvidia ?|\.\.\.$| mig \dg.*", "", name.lower()).strip() for name in (one, other)
    ]
    pairs = ((one, *keys), (other, *reversed(keys)))
    return keys[0] == keys[1] or any(is_cut(name) and b.startswith(a) for name, a, b in pairs)


def same_bus(one: Bus, other: Bus) -> bool:
    return all(a == b or a is None or b is None for a, b in zip(one, other, strict=True))


def merge_gpus(machine: Machine, sightings: dict[Block, list[Sighting]]) -> None:
    """nvidia-smi's numbers come first, and blocks with addresses before those with names alone."""

    def trust(block: Block) -> tuple[bool, bool, bool]:
        first = sightings[block][0]
        return block.tool.numbering != "nvml", "bus" not in first.facts, first.index is None

    by_key: dict[Block, dict[int, Gpu]] = defaultdict(dict)
    for block in sorted(sightings, key=trust):
        taken: dict[Gpu, object] = {}
        for seen in sightings[block]:
            label = (seen.index, seen.get("bus"))
            owner = seen.key if label == (None, None) else label
            free = [gpu for gpu in machine.gpus if taken.get(gpu, owner) == owner]
            gpu = _find(free, seen, block.tool.numbering) or _new(machine)
            taken[gpu], by_key[block][seen.key] = owner, gpu
            _attach(gpu, block, seen)
    _set_aside_unlisted(machine)
    _number(machine)
    for block, gpus in by_key.items():
        pairs = tuple((key, gpu.index) for key, gpu in gpus.items() if gpu.index >= 0)
        machine.numbering[block] = _renumbering(pairs)


def _set_aside_unlisted(machine: Machine) -> None:
    """A kernel log may be older than the cards that a tool counts, so it adds only lost ones."""
    named = [gpu for gpu in machine.gpus if all(block.tool.scattered for block, _ in gpu.sightings)]
    if not named or not any(b.count == len(machine.gpus) - len(named) for b in machine.blocks):
        return
    for gpu in (each for each in named if not any(seen.is_lost for _, seen in each.sightings)):
        machine.gpus.remove(gpu)
        machine.unlisted |= {(block, seen.key) for block, seen in gpu.sightings}
        block, seen = gpu.sightings[0]
        message = (
            f"the kernel log names a GPU at {seen.facts['bus'].printed} that no other log lists: "
            "it is lost, or that log is of another time or machine"
        )
        machine.remark("contradiction", message, block, seen.at, code="count")


@lru_cache(maxsize=64)
def _renumbering(pairs: tuple[tuple[int, int], ...]) -> Callable[[Gpus], Gpus]:
    """Shared between blocks, as a long log numbers its GPUs in one way a million times."""
    index = dict(pairs)
    return cache(lambda keys: tuple(dict.fromkeys(index[key] for key in keys if key in index)))


def _find(free: list[Gpu], seen: Sighting, numbering: str) -> Gpu | None:
    uuid, bus, name = seen.get("uuid"), seen.get("bus"), seen.get("name")
    certain = [gpu for gpu in free if uuid and gpu.uuid == uuid] or [
        gpu for gpu in free if bus and gpu.bus and same_bus(bus, gpu.bus)
    ]
    possible = certain or [
        gpu
        for gpu in free
        if not (uuid and gpu.uuid) and not (bus and gpu.bus) and same_name(name, gpu.name)
    ]
    for gpu in possible:
        if seen.index is not None and gpu.numbers.get(numbering) == seen.index:
            return gpu
    if not certain and seen.index is not None:
        possible = [gpu for gpu in possible if numbering not in gpu.numbers]
    for gpu in possible:
        if seen.index in gpu.numbers.values():
            return gpu
    # CUDA puts the fastest card first, so a name that only one card has says more than a number.
    by_name = name and numbering == "cuda" and sum(gpu.name is not None for gpu in possible) == 1
    if by_name and not certain:
        return next(gpu for gpu in possible if gpu.name)
    return possible[0] if possible and (certain or seen.index is None) else None


def _new(machine: Machine) -> Gpu:
    if len(machine.gpus) == MAX_GPUS_IN_HOST:
        raise UsageError(
            f"the logs show more than {MAX_GPUS_IN_HOST} GPUs in one host: "
            "import each machine's logs on their own"
        )
    machine.gpus.append(Gpu())
    return machine.gpus[-1]


def _attach(gpu: Gpu, block: Block, seen: Sighting) -> None:
    gpu.sightings.append((block, seen))
    gpu.uuid, gpu.bus = gpu.uuid or seen.get("uuid"), gpu.bus or seen.get("bus")
    if gpu.name is None or is_cut(gpu.name):
        gpu.name = seen.get("name") or gpu.name
    if seen.index is not None:
        gpu.numbers.setdefault(block.tool.numbering, seen.index)
    elif block.tool.describes:  # `-q` lists GPUs in nvidia-smi's order, without their numbers
        gpu.numbers.setdefault("position", seen.key)


def _number(machine: Machine) -> None:
    used: set[int] = set()
    for numbering in ("nvml", "position", "cuda", None):
        for gpu in machine.gpus:
            lowest = min(set(range(len(machine.gpus) + 1)) - used)
            number = gpu.numbers.get(numbering) if numbering else lowest
            if gpu.index < 0 and number is not None and number not in used:
                gpu.index = number
                used.add(number)
    machine.gpus.sort(key=lambda gpu: gpu.index)
