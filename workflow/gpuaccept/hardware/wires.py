"""What a stage may ask of a machine to reach other hosts."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from gpuaccept.hardware.interface import Buffer, Gpu
from gpuaccept.model.network import Port


class Way(NamedTuple):
    """How NCCL says that it reaches other hosts."""

    transport: str | None = None  # none until it has chosen, or if it did not use the given ports
    gpudirect: bool | None = None


class Stalled(Exception):
    """What takes several hosts did not end. Any of them may be the cause, or what lies between."""


def no_end(seconds: float) -> Stalled:
    return Stalled(f"it did not end within {seconds:.0f} s")


class Crossing(Protocol):
    """A rank on each of some GPUs, kept to some ports. Their own faults raise RanksStopped."""

    @property
    def gpus(self) -> Mapping[int, Gpu]: ...
    def offer(self, is_first: bool) -> str:
        """What the other hosts need, to join this one."""

    def join_hosts(self, offers: Sequence[str], place: int) -> None:
        """`offers` are each host's, and this one's is at `place`. All bring as many ranks."""

    def send(self, sender: int, output: Buffer, source: Buffer, repeats: int) -> float:
        """Between two hosts, from the one at the place `sender`. Both hold the same `source`."""

    def allreduce(self, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int) -> float:
        """Sum fp32 inputs in a ring. Every host holds the same `inputs`."""

    def leave(self) -> None: ...
    def way(self) -> Way:
        """It answers after the ranks have stopped, too."""


class Wires(Protocol):
    def interface(self, name: str) -> Port | None:
        """A plain network interface, if the host has one of that name."""

    def crossing(
        self, gpus: Sequence[int], ports: Sequence[Port], patience_s: float, meet_on: str | None
    ) -> AbstractContextManager[Crossing]:
        """The ranks end with the block. They find the other hosts' by the interface `meet_on`."""
