"""What a stage may ask of the server around the GPUs: its CPUs, RAM, disks and error counters."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from gpuaccept.hardware.interface import Mismatches, Unsupported, Workload
from gpuaccept.model.parts import Subject
from gpuaccept.model.server import Server

ErrorCounts = dict[Subject, dict[str, int]]
NEEDS_ROOT = dict.fromkeys(("dimms", "smart"), "needs root")
NO_FIO = "fio is not installed, or not on the PATH"


def spare_cores(cores: int, gpus: int) -> int:
    """Each GPU's process keeps four cores, or on a small host two: it has that many threads."""
    spare = cores - max(2 * gpus, min(4 * gpus, cores // 2))
    if spare < 1:
        raise Unsupported("the GPUs' processes need every core that this run may use")
    return spare


class RamCopy(Workload, Protocol):
    """Copies within one NUMA node's RAM, by a thread on each of its cores."""

    size: int  # of the source, and of the target
    threads: int


class HostLoad(Protocol):
    """Verified work on the cores that the GPUs' processes can spare."""

    cores: int
    planted_found: bool | None  # by every core that has reported
    first_error: str | None  # which core met it, and in what

    def collect(self) -> Mismatches:
        """What has been checked since the last call. Raises HardwareError if a process died."""


class Folder(NamedTuple):
    filesystem: str | None
    drives: list[Subject]  # those beneath it, where they are known


class ScratchFile(Protocol):
    """A file with no name, whose blocks carry their own checksums."""

    size: int
    is_direct: bool  # whether transfers pass by the page cache
    engine: str  # fio's

    def write(self) -> float: ...
    def read(self) -> tuple[Mismatches, float]:
        """A block that is wrong counts as one error."""

    def prove(self) -> bool:
        """Spoil the last byte. Returns whether a read finds that."""


class Chassis(Protocol):
    def describe(self) -> Server: ...
    def error_counts(self) -> ErrorCounts:
        """Running totals. A part that does not answer at once is left out."""

    def ram(self, node: int) -> AbstractContextManager[RamCopy]:
        """Raises Unsupported if this process may not use the node's cores or RAM."""

    def load(
        self, gpus: int, seconds: float, seed: int, arithmetic: bool
    ) -> AbstractContextManager[HostLoad]:
        """It runs during the block, and can be collected once more after it. Raises Unsupported
        if the processes of so many GPUs leave no core to spare."""

    def folder(self, path: str) -> Folder: ...
    def scratch_file(self, path: str) -> AbstractContextManager[ScratchFile]:
        """In that folder. It and its methods raise HardwareError with what went wrong."""
