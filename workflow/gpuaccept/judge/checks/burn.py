"""Whether the burn kept its speed: against the card's own earlier figures, and over time."""

from collections.abc import Iterator
from itertools import pairwise

from gpuaccept.judge.bounds import limit_around
from gpuaccept.judge.case import Case, GpuCase, busy_reason
from gpuaccept.judge.figures import Figure, figures_of
from gpuaccept.judge.links import has_pcie, link_rate, loaded_link
from gpuaccept.judge.rules import rules
from gpuaccept.model.metrics import DATA_TESTS
from gpuaccept.model.phases import SETUP
from gpuaccept.model.units import show
from gpuaccept.model.verdict import AppliedLimit, Check

_RATES = ("burn.throughput", "burn.signed", "burn.memory_rate")
_FEWEST_INTERVALS = 4
_SHORTEST_TRAFFIC_S = 5


def check_burn(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        figures = {(each.metric.name, *each.indices): each for each in figures_of(host)}
        for figure in (each for each in figures.values() if each.metric.name in _RATES):
            before = figures.get((_same_work(figure), *figure.indices))
            if figure.value and figure.gpus:
                yield from _fading(figure, before)
                yield from _dips(figure)
    for gpu in case.gpus:
        yield from _host_traffic(gpu)


def _same_work(burn: Figure) -> str:
    """The metric of the same work before the burn. The signed load has none."""
    metrics = {"burn.throughput": burn.gemm, "burn.memory_rate": "memory.read"}
    return metrics.get(burn.metric.name) or ""


def _fading(burn: Figure, before: Figure | None) -> Iterator[Check]:
    """Finds a supply or cooling that slows every GPU alike, which siblings cannot."""
    if burn.value and before and before.value and before.value > 0 and not before.is_implausible:
        metric = before.metric
        basis = f"Its own {metric.name}."
        limit = limit_around(before.value, rules().burn_fade, True, "physics", basis)
        message = (
            f"In the burn it kept {burn.value / before.value:.0%} of its own {metric.name}, "
            f"{show(before.value, metric.unit)}, from before the burn."
        )
        title = f"{burn.metric.title}, against its own {metric.name}"
        status = limit.status_of(burn.value)
        yield burn.check(status, message, ".fade", title=title, limit=limit, source="physics")


def _dips(burn: Figure) -> Iterator[Check]:
    """A median hides a slowdown that lasts less than half of the time."""
    curve = "curve.burn" if burn.metric.name == "burn.throughput" else None
    points = (each.value for each in burn.evidence.measurements if each.metric == curve)
    rates = [rate for rate in points if rate is not None] or burn.measurement.samples
    if len(rates) < _FEWEST_INTERVALS:
        return
    usual, lowest = sorted(rates)[3 * (len(rates) - 1) // 4], min(map(max, pairwise(rates)))
    if not usual > 0:
        return
    basis = "The upper quartile of its own intervals."
    limit = limit_around(usual, rules().burn_dip, True, "physics", basis)
    status = limit.status_of(lowest)
    if status == "fail" and burn.gpus[0].device.display_active:
        status = "warn"  # the desktop may have been used
    message = (
        f"{burn.metric.title}: its slowest two intervals in a row reached {lowest / usual:.0%} "
        f"of its usual {show(usual, burn.metric.unit)}."
    )
    title = f"{burn.metric.title}, over time"
    yield burn.check(status, message, ".dips", title, value=lowest, limit=limit, source="physics")


def _host_traffic(gpu: GpuCase) -> Iterator[Check]:
    """A link that stalls may still report its full state, and then counts no errors."""
    test, link = DATA_TESTS["burn.host_copies"], link_rate(loaded_link(gpu))
    if not (gpu.finished(test.stage) and has_pcie(gpu) and link):
        return
    evidence = gpu.stages[test.stage]
    copies = [each for each in evidence.integrity if each.test == test.name]
    phases = (each for each in evidence.measurements if each.metric == "burn.phase")
    seconds = sum(each.value or 0 for each in phases if each.parameters.get("phase") != SETUP)
    if not copies or seconds < _SHORTEST_TRAFFIC_S or busy_reason(evidence, [gpu.index]):
        return
    rate = sum(each.checked_bytes for each in copies) / seconds / 1e9
    limit = AppliedLimit(warn_below=link * rules().burn_traffic_below, warn_source="physics")
    yield gpu.check(
        "burn.traffic",
        limit.status_of(rate),
        "Host traffic through the burn",
        f"The host link carried {show(rate, 'GB/s')} each way, on average, during the burn.",
        stage=test.stage,
        value=rate,
        unit="GB/s",
        limit=limit,
        source="physics",
        cause="slow_host_copy",
    )
