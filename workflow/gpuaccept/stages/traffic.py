"""Verified traffic beside the burn's load: over the host link, round the ring, and in memory."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gpuaccept.hardware.interface import (
    Buffer,
    Gpu,
    HardwareError,
    Mismatches,
    Route,
    Traffic,
    Transfer,
)
from gpuaccept.hardware.patterns import random_pattern
from gpuaccept.model.units import GIB, MIB
from gpuaccept.stages.session import Session, Tally
from gpuaccept.stages.timing import HOST_CHECKED_SIZE, buffers, fitted

_STREAMED_SIZE, _SENT_SIZE, _PIECE = 4 * GIB, 256 * MIB, 64 * MIB
_HOST_ROUTES = 3  # so that both directions stay busy while a route is being checked
_LAPS = 3  # of a link for each check, which keeps the checking off the SMs
# Shares of the memory's bandwidth, each way. More would be taken from the load.
_HOST_SHARE, _RING_SHARE = 0.012, 0.005
_USUAL_BANDWIDTH = 1e12  # where a card does not tell its own


@dataclass
class Flow:
    """Traffic, and its record. That counts a pattern's bytes once for each lap."""

    traffic: Traffic
    tally: Tally
    laps: int = 1
    one_way: Callable[[], Mismatches] = lambda: Mismatches(0)

    def prove(self) -> None:
        found = self.traffic.prove()
        self.tally.planted(found.count > 0)
        self.tally.add(Mismatches(0, max(found.count - 1, 0)))

    def check_one_way(self) -> None:
        """A round trip hides a fault that the way back undoes. These bytes are not traffic."""
        self.tally.add(replace(self.one_way(), checked_bytes=0))

    def collect(self) -> None:
        found = self.traffic.collect()
        self.tally.add(replace(found, checked_bytes=self.laps * found.checked_bytes))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Whatever ends the block, the traffic stops and what has arrived is counted."""
        self.traffic.start()
        try:
            yield
        finally:
            self.traffic.stop()
            self.collect()
        self.collect()  # the first gave the last arrivals; this one raises what cut them short


def _pace(gpu: Gpu, share: float) -> float:
    clock, bits = gpu.device.memory_clock_mhz, gpu.device.memory_bus_bits
    return share / _LAPS * (clock * 2e6 * bits / 8 if clock and bits else _USUAL_BANDWIDTH)


def _sent_size(gpu: Gpu) -> int:
    return fitted(_SENT_SIZE, gpu.free_bytes() // 200)


def _flow(
    session: Session, gpu: Gpu, routes: list[Route], tally: Tally, share: float | None = None
) -> Flow:
    pace = share and _pace(gpu, share)
    traffic = session.machine.traffic(gpu.index, routes, session.settings.seed, pace)
    flow = Flow(traffic, tally, _LAPS if share else 1)
    flow.prove()
    return flow


@contextmanager
def memory_stream(session: Session, gpu: Gpu, tally: Tally) -> Iterator[Flow]:
    with buffers(gpu, 1, fitted(_STREAMED_SIZE, gpu.free_bytes() // 8)) as held:
        yield _flow(session, gpu, [Route(held)], tally)


@contextmanager
def host_copies(session: Session, gpu: Gpu, tally: Tally) -> Iterator[Flow]:
    size, stops = _sent_size(gpu), _LAPS + 1
    with (
        buffers(gpu, _HOST_ROUTES * stops, size) as held,
        buffers(gpu, _HOST_ROUTES, min(size, _PIECE), "pinned") as on_host,
        buffers(gpu, 1, min(size, HOST_CHECKED_SIZE)) as (source,),
        buffers(gpu, 1, source.size, "pinned") as (target,),
    ):
        routes = [Route(held[n * stops :][:stops], via) for n, via in enumerate(on_host)]
        flow = _flow(session, gpu, routes, tally, _HOST_SHARE)
        yield replace(flow, one_way=_to_the_cpu(session, gpu, [source, target]))


def _to_the_cpu(session: Session, gpu: Gpu, way: list[Buffer]) -> Callable[[], Mismatches]:
    """A function that sends a new pattern from buffer to buffer, and has the CPU check the last."""
    numbers = itertools.count()

    def check() -> Mismatches:
        pattern = random_pattern(session.settings.seed, next(numbers))
        gpu.fill(way[0], pattern)
        for source, target in itertools.pairwise(way):
            session.machine.copy([Transfer(int(source.place), target, source)])
        return gpu.check(way[-1], pattern)[0]

    return check


@dataclass
class Ring:
    """This GPU's copies to the next one and back. That one's trouble ends them, not the burn."""

    session: Session
    tally: Tally
    flow: Flow | None = None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            known = isinstance(error, HardwareError) and error.problem
            if not (problem := known or self.session.machine.diagnose(error)):
                raise
            self.tally.record.error = self.tally.record.error or problem.message

    def join(self, gpu: Gpu, partner: int) -> None:
        """One card may be both ends. The buffers last as long as the process."""
        machine, ways = self.session.machine, ((gpu.index, partner), (partner, gpu.index))
        with self._guarded():
            theirs, size = machine.open(partner), min(_sent_size(gpu), _PIECE)
            direct = partner != gpu.index and all(machine.offers_peer_access(*way) for way in ways)
            self.tally.record.part = "direct" if direct else "through the host"
            if direct:
                gpu.set_peer_access(partner, True)
            route = Route([gpu.allocate(size) for _ in range(_LAPS + 1)], theirs.allocate(size))
            size = min(size, HOST_CHECKED_SIZE)
            way = [gpu.allocate(size), theirs.allocate(size), gpu.allocate(size, "pinned")]
            flow = _flow(self.session, gpu, [route], self.tally, _RING_SHARE)
            self.flow = replace(flow, one_way=_to_the_cpu(self.session, gpu, way))

    def check_one_way(self) -> None:
        if self.flow and not self.tally.record.error:
            with self._guarded():
                self.flow.check_one_way()

    def collect(self) -> None:
        if self.flow and not self.tally.record.error:
            with self._guarded():
                self.flow.collect()

    @contextmanager
    def running(self) -> Iterator[None]:
        if self.flow:
            self.flow.traffic.start()
        try:
            yield
        finally:
            if self.flow:
                self.flow.traffic.stop()
            self.collect()
        self.collect()


def ring_copies(session: Session, gpu: Gpu) -> Ring:
    """To the next usable GPU, by index; from the last, to the first."""
    usable = [index for index, obstacle in session.peers.items() if not obstacle]
    if not usable:
        ring = Ring(session, session.tally("burn.ring"))
        why = next(iter(session.peers.values()), None)
        ring.tally.record.skipped = why or "only one GPU is under test"
        return ring
    partner = min(usable, key=lambda index: (index < gpu.index, index))
    ring = Ring(session, session.tally("burn.ring", gpus=(gpu.index, partner), timed=True))
    ring.join(gpu, partner)
    return ring
