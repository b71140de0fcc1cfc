"""allreduce: NCCL over all the GPUs under test."""

from collections.abc import Sequence
from contextlib import ExitStack

from gpuaccept.hardware.interface import Buffer, Collective, Gpu
from gpuaccept.hardware.patterns import Pattern
from gpuaccept.model.inventory import Card
from gpuaccept.model.units import GIB, KIB
from gpuaccept.stages.session import Facts, Session
from gpuaccept.stages.timing import Writing, buffers, fitted, gigabytes_per_second, timed

_SIZES = tuple(64 * KIB * 4**step for step in range(8))


def run(session: Session) -> None:
    gpus = [session.machine.open(index) for index in session.subject]
    ranks = len(gpus)
    collective = session.machine.collective(session.subject)
    largest = fitted(GIB, min(gpu.free_bytes() for gpu in gpus) // 4)
    weights = [rank % 8 + 1 for rank in range(ranks)]  # small enough for every sum to be exact
    tally = session.tally("allreduce.data")
    with ExitStack() as stack, session.phase("allreduce"):
        held = [stack.enter_context(buffers(gpu, 2, largest)) for gpu in gpus]
        for gpu, (source, _), weight in zip(gpus, held, weights, strict=True):
            gpu.fill(source, Pattern("ramp", weight))
        for size in (*(size for size in _SIZES if size < largest), largest):
            work = _summing(collective, gpus, held, size, Pattern("ramp", sum(weights)))
            seconds = timed(work, tally, batches=5 if size == largest else 3)
            rates = gigabytes_per_second(size * 2 * (ranks - 1) / ranks, seconds)
            parameters: Facts = {"bytes": size, "ranks": ranks}
            session.record("curve.allreduce", rates, parameters)
    session.record("allreduce.busbw", rates, parameters)
    collective.close()


def _summing(
    collective: Collective, gpus: list[Gpu], held: list[list[Buffer]], size: int, total: Pattern
) -> Writing:
    inputs, outputs = ([pair[side].first(size) for pair in held] for side in (0, 1))
    targets = [(gpu, output, total) for gpu, output in zip(gpus, outputs, strict=True)]
    return Writing(targets, lambda repeats: collective.allreduce(outputs, inputs, repeats))


def does_not_apply(cards: Sequence[Card]) -> str | None:
    kinds = {card.pci_id or card.name for card in cards}
    return "the GPUs are of different models" if len(kinds) > 1 else None
