"""The one table of a host's headline figures, for earlier runs, fleets, baselines and programs."""

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.figures import Figure, figures_of
from gpuaccept.model.parts import is_same_part

Observations = dict[tuple[str, tuple[object, ...]], Figure]
"""By metric, and by the GPUs and parts measured."""


def observations_of(host: HostCase) -> Observations:
    found = (figure for figure in figures_of(host) if figure.metric.is_compared)
    return {(figure.metric.name, figure.about): figure for figure in found}


def is_sound(figure: Figure) -> bool:
    """Whether a figure was measured undisturbed, and could be true."""
    return figure.is_possible and not figure.busy


def of_the_same_parts(figure: Figure, others: Observations) -> Figure | None:
    """Among another run's of that host. Parts that share a serial are told apart by their place."""

    def is_same(other: Figure) -> bool:
        pairs = zip(figure.subjects, other.subjects, strict=False)
        return (
            other.metric.name == figure.metric.name
            and (other.indices, len(other.subjects)) == (figure.indices, len(figure.subjects))
            and all(a.kind == b.kind and is_same_part(a, b, a.place == b.place) for a, b in pairs)
        )

    in_place = others.get((figure.metric.name, figure.about))
    return next(filter(is_same, (*filter(None, [in_place]), *others.values())), None)
