"""p2p: speed and integrity of copies from this GPU to each of the others."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from gpuaccept.hardware.interface import Buffer, Gpu, Mismatches, Transfer
from gpuaccept.hardware.patterns import Pattern, random_pattern
from gpuaccept.model.units import MIB
from gpuaccept.stages.session import Facts, Session
from gpuaccept.stages.timing import (
    HOST_CHECKED_SIZE,
    Writing,
    batch,
    buffers,
    fitted,
    gigabytes_per_second,
    microseconds,
    prove,
    timed,
)

_TIMED_SIZE = 256 * MIB
_DIRECT = ("p2p.bandwidth", "p2p.bidirectional", "p2p.latency")
_STAGED = ("p2p.staged", "p2p.staged_bidirectional", "p2p.staged_latency")


class End(NamedTuple):
    gpu: Gpu
    outgoing: Buffer
    incoming: Buffer
    pattern: Pattern  # in `outgoing`, and unique to the pair and the direction

    def first(self, size: int) -> "End":
        return End(self.gpu, self.outgoing.first(size), self.incoming.first(size), self.pattern)


def run(session: Session) -> None:
    source = session.subject[0]
    session.machine.bind(source)
    for target, obstacle in session.peers.items():
        if obstacle:
            session.fail(_DIRECT[0], obstacle, gpus=(source, target))
            session.tally("p2p.data", gpus=(source, target)).record.error = obstacle
            continue
        with session.phase(f"to GPU {target}"):
            measure_pair(session, source, target)


def measure_pair(session: Session, source: int, target: int) -> None:
    """One card may be both ends, which exercises every call but the switch for peer access."""
    machine, pair = session.machine, (source, target)
    ours, theirs = machine.open(source), machine.open(target)
    offered = source == target or (
        machine.offers_peer_access(source, target) and machine.offers_peer_access(target, source)
    )
    context: Facts = {"path": machine.peer_path(source, target), "peer_access": offered}
    size = fitted(_TIMED_SIZE, min(ours.free_bytes(), theirs.free_bytes()) // 5)
    with (
        buffers(ours, 2, size) as here,
        buffers(theirs, 2, size) as there,
        buffers(ours, 1, min(size, HOST_CHECKED_SIZE), "pinned") as (host,),
    ):
        near = End(ours, here[0], here[1], random_pattern(source, target, 0))
        far = End(theirs, there[0], there[1], random_pattern(source, target, 1))
        for end in (near, far):
            end.gpu.fill(end.outgoing, end.pattern)
        small = near.first(host.size), far.first(host.size)
        _check_on_host(session, "staged copy", pair, _copies(session, small), host)
        _time_copies(session, _STAGED, "timed staged copies", near, far, context)
        if not offered:
            for metric in _DIRECT:
                session.skip(metric, "these GPUs offer no peer access", context, pair)
            return
        with _peer_access(ours, theirs):
            _check_on_host(session, "peer copy", pair, _copies(session, small), host)
            _check_on_host(session, "peer kernels", pair, _kernels(*small), host)
            _time_copies(session, _DIRECT, "timed peer copies", near, far, context)


@contextmanager
def _peer_access(ours: Gpu, theirs: Gpu) -> Iterator[None]:
    ways = [] if ours is theirs else [(ours, theirs), (theirs, ours)]
    for gpu, peer in ways:
        gpu.set_peer_access(peer.index, True)
    yield
    for gpu, peer in ways:
        gpu.set_peer_access(peer.index, False)


def _copies(session: Session, *ways: tuple[End, End]) -> Writing:
    transfers = [Transfer(a.gpu.index, b.incoming, a.outgoing) for a, b in ways]
    targets = [(b.gpu, b.incoming, a.pattern) for a, b in ways]
    return Writing(targets, lambda repeats: session.machine.copy(transfers, repeats))


def _kernels(near: End, far: End) -> Writing:
    """A kernel on the far GPU reads the near one's memory. The reverse pair goes the other way."""
    return Writing(
        [(far.gpu, far.incoming, near.pattern)],
        lambda repeats: far.gpu.relay(far.incoming, near.outgoing, repeats),
    )


def _check_on_host(
    session: Session, part: str, pair: Sequence[int], work: Writing, host: Buffer
) -> None:
    checked = Writing(work.targets, work.run, _through(session, host))
    tally = session.tally("p2p.data", part, pair)
    batch(checked, tally, 1)
    prove(checked, tally)


def _through(session: Session, host: Buffer) -> Callable[[Gpu, Buffer, Pattern], Mismatches]:
    def check(gpu: Gpu, buffer: Buffer, pattern: Pattern) -> Mismatches:
        gpu.fill(host, Pattern("constant"))
        session.machine.copy([Transfer(gpu.index, host, buffer)])
        return gpu.check(host, pattern)[0]

    return check


def _time_copies(
    session: Session, metrics: tuple[str, str, str], part: str, near: End, far: End, context: Facts
) -> None:
    one_way, both_ways, latency = metrics
    pair, size = (near.gpu.index, far.gpu.index), near.outgoing.size
    tally = session.tally("p2p.data", part, pair)
    seconds = timed(_copies(session, (near, far)), tally, batch_s=0.01)
    session.record(one_way, gigabytes_per_second(size, seconds), {"bytes": size}, context, pair)
    seconds = timed(_copies(session, (near, far), (far, near)), tally, 3, batch_s=0.01)
    rates = gigabytes_per_second(2 * size, seconds)
    session.record(both_ways, rates, {"bytes": size}, context, pair)
    seconds = timed(_copies(session, (near.first(16), far.first(16))), tally, 3, batch_s=0.002)
    session.record(latency, microseconds(seconds), {"bytes": 16}, context, pair)
