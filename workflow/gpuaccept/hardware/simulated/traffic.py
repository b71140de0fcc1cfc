"""Traffic on a simulated card. Time says how much has arrived, and a few trips are really made."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from gpuaccept.hardware.interface import Buffer, Mismatches, Route
from gpuaccept.hardware.patterns import random_pattern
from gpuaccept.hardware.simulated.context import AddressSpace
from gpuaccept.hardware.simulated.gpu import SimulatedGpu

_MADE_EVERY_S = 5.0


class SimulatedTraffic:
    """`rate` is of bytes checked. Without it the traffic is a stream, which loads the memory."""

    def __init__(
        self,
        space: AddressSpace,
        open_gpu: Callable[[int], SimulatedGpu],
        gpu: SimulatedGpu,
        routes: Sequence[Route],
        rate: float | None,
    ) -> None:
        self._space, self._open, self._gpu, self._rate = space, open_gpu, gpu, rate
        self._routes, self._numbers = routes, itertools.count()
        self._since: float | None = None
        self._under_way, self._next_trip, self._share = 0.0, 0.0, 1.0

    def _trip(self, plant: bool = False) -> Mismatches:
        number, gpu = next(self._numbers), self._gpu
        buffers, via = self._routes[number % len(self._routes)]
        pattern, size = random_pattern(number % 2), buffers[0].size
        if via and isinstance(via.place, int):
            self._open(via.place).driver.require_usable()
        first, last = (self._space.block(end, gpu.driver) for end in (buffers[0], buffers[-1]))
        first.fill(size, 0, pattern)
        if plant:
            first.flip(size - 8, 0)
        for source, target in itertools.pairwise(buffers):
            assert via
            self._hop(source, via, target)
        return last.compare(size, 0, pattern)

    def _hop(self, source: Buffer, via: Buffer, target: Buffer) -> None:
        """Only the first piece goes through `via`."""
        gpu = self._gpu
        start, middle, end = (self._space.block(each, gpu.driver) for each in (source, via, target))
        if not (via.place in gpu.peers and via.place in gpu.lossy_peers):
            middle.write(via.size, start.read(via.size))
        end.write(source.size, start.read(source.size))
        end.write(via.size, middle.read(via.size))

    def _odometer(self) -> float:
        board = self._gpu.board
        if self._rate:
            return self._rate * board.clock.now
        board.settle()
        return board.streamed_bytes / 2

    def _catch_up(self) -> None:
        if self._since is not None:
            now = self._odometer()
            self._under_way += self._share * (now - self._since)
            self._since = now

    def prove(self) -> Mismatches:
        self._gpu.driver.require_usable()
        return self._trip(plant=True)

    def start(self) -> None:
        self._since = self._odometer()
        if not self._rate:
            self._gpu.board.set_streaming(True)

    def pace(self, share: float) -> None:
        self._catch_up()
        self._share = share

    def collect(self) -> Mismatches:
        self._catch_up()
        arrived, self._under_way = int(self._under_way), 0
        now = self._gpu.board.clock.now
        if not arrived:
            return Mismatches(0)
        self._gpu.driver.require_usable()
        if now < self._next_trip:
            return Mismatches(arrived)
        self._next_trip = now + _MADE_EVERY_S
        return replace(self._trip(), checked_bytes=arrived)

    def stop(self) -> None:
        self._catch_up()
        self._since = None
        if not self._rate:
            self._gpu.board.set_streaming(False)
