"""One host's side of a verified transfer or all-reduce with other hosts."""

import struct
import zlib
from collections.abc import Callable, Sequence
from functools import partial

from gpuaccept.hardware.interface import Buffer, Gpu, bus_share
from gpuaccept.hardware.patterns import Pattern, random_pattern
from gpuaccept.hardware.wires import Crossing
from gpuaccept.model.evidence import Integrity
from gpuaccept.model.inventory import Problem
from gpuaccept.model.network import SOCKETS
from gpuaccept.model.record import Record
from gpuaccept.model.units import GIB, MIB
from gpuaccept.stages.session import Tally
from gpuaccept.stages.timing import Writing, batch, fitted, prove

_BATCHES, _REPEATS = 3, 4  # fixed, since both ends must ask for the same
_EACH_S = 0.05  # for one transfer at the line's rate
_UNKNOWN_GBPS = 4.0
_EXACT_RAMPS = 256  # more do not sum exactly in fp32


class Side(Record):
    """What one host saw. It times and verifies only what it receives."""

    offer: str | None = None
    rates: list[float] = []  # in Gb/s
    data: Integrity | None = None
    transport: str | None = None
    gpudirect: bool | None = None
    stall: str | None = None
    fault: Problem | None = None  # of its own ranks, which says nothing of the network

    @property
    def is_wrong(self) -> bool:
        return bool(self.data and self.data.errors)

    def fell_back(self, is_rdma: bool) -> bool:
        return is_rdma and self.transport == SOCKETS


def size_for(line_gbps: float | None) -> int:
    return fitted(GIB, int((line_gbps or _UNKNOWN_GBPS) * 1e9 / 8 * _EACH_S))


def _timed(work: Writing, size: float, side: Side) -> None:
    """It goes on after wrong data, as the other hosts do."""
    side.data = Integrity(test="")
    tally = Tally(side.data, lambda: None)
    seconds = [batch(work, tally, _REPEATS) for _ in range(_BATCHES)]
    prove(work, tally)
    side.rates = [8e-9 * size / each for each in seconds if each] if all(seconds) else []


def _filled(gpu: Gpu, size: int, pattern: Pattern) -> Buffer:
    gpu.fill(buffer := gpu.allocate(size), pattern)
    return buffer


def transfer_both_ways(
    place: int, size: int, name: str, is_rdma: bool, crossing: Crossing, side: Side
) -> None:
    """`name` is the pairing's, at both ends. A fall back to TCP is not worth timing."""
    [gpu] = crossing.gpus.values()
    output, source = gpu.allocate(size), gpu.allocate(size)
    for sender in (0, 1):
        crossing.send(sender, output.first(MIB), source.first(MIB), 1)
    if is_rdma and crossing.way().transport == SOCKETS:
        return
    for sender in (0, 1):
        gpu.fill(source, pattern := random_pattern(zlib.crc32(name.encode()), sender))
        send: Callable[[int], float] = partial(crossing.send, sender, output, source)
        if sender == place:
            for _ in range(_BATCHES):
                send(_REPEATS)
        else:
            _timed(Writing([(gpu, output, pattern)], send), size, side)


def _whole_numbers(times: int) -> Pattern:
    low, high = (struct.unpack("I", struct.pack("f", times * term))[0] for term in (3, 5))
    return Pattern("constant", high << 32 | low)


def sum_in_a_ring(hosts: int, size: int, crossing: Crossing, side: Side) -> None:
    gpus: Sequence[Gpu] = list(crossing.gpus.values())
    ranks = hosts * len(gpus)
    times = partial(Pattern, "ramp") if ranks <= _EXACT_RAMPS else _whole_numbers
    inputs = [_filled(gpu, size, times(1)) for gpu in gpus]
    outputs = [gpu.allocate(size) for gpu in gpus]
    targets = [(gpu, output, times(ranks)) for gpu, output in zip(gpus, outputs, strict=True)]
    work = Writing(targets, partial(crossing.allreduce, outputs, inputs))
    _timed(work, size * bus_share("all-reduce", ranks), side)
