"""Whether the burn kept its speed: against the card's own earlier figures, and over time."""

import math
from collections.abc import Iterator
from itertools import pairwise

from gpuaccept.judge.bounds import limit_around
from gpuaccept.judge.case import Case, GpuCase, busy_reason
from gpuaccept.judge.checks.health import threshold_limit
from gpuaccept.judge.figures import Figure, figures_of
from gpuaccept.judge.links import has_pcie, link_rate, loaded_link
from gpuaccept.judge.rules import rules
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.metrics import DATA_TESTS, FULL_LOAD, METRICS, Metric
from gpuaccept.model.phases import LONGEST_WAIT_NOTE, SETUP
from gpuaccept.model.record import Scalar
from gpuaccept.model.units import show
from gpuaccept.model.verdict import AppliedLimit, Check, Status

_CURVES = {
    "burn.throughput": "curve.burn",
    "burn.signed": "curve.signed",
    "burn.memory_rate": "curve.stream",
}
_LINKS = {  # each test's curve, and the cause of a stall
    "burn.host_copies": ("curve.host_copies", "slow_host_copy"),
    "burn.ring": ("curve.ring", "p2p_slow"),
}
_FEWEST_INTERVALS = 4
_SHORTEST_TRAFFIC_S, _SHORTEST_PHASE_S = 5, 2


def check_burn(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        figures = {(each.metric.name, *each.indices): each for each in figures_of(host)}
        for figure in (each for each in figures.values() if each.metric.name in _CURVES):
            before = figures.get((_same_work(figure), *figure.indices))
            if figure.value and figure.gpus:
                yield from _fading(figure, before)
    for gpu in (gpu for gpu in case.gpus if FULL_LOAD in gpu.stages):
        for metric, curve in _CURVES.items():
            if points := _curve(gpu, curve) or _curve(gpu, metric):  # stored runs may have no curve
                yield from _dips(gpu, METRICS[metric], points)
        if busy_reason(gpu.stages[FULL_LOAD], [gpu.index]):
            continue
        yield from (*_longest_wait(gpu), *_both_at_once(gpu), *_host_traffic(gpu))
        for test, (curve, _) in _LINKS.items():
            if (points := _curve(gpu, curve)) and gpu.host.in_scope(points[0].gpus):
                yield _stalls(gpu, test, points)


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


def _curve(gpu: GpuCase, name: str) -> list[Measurement]:
    """Its points, if they hold enough intervals to tell a dip."""
    points = [each for each in gpu.stages[FULL_LOAD].measurements if each.metric == name]
    return points if sum(len(each.samples) for each in points) >= _FEWEST_INTERVALS else []


def _slowest_and_fastest(points: list[Measurement]) -> tuple[float, float]:
    """The rates that two intervals in a row both stayed under, and both reached."""
    pairs = list(pairwise(rate for each in points for rate in each.samples))
    return min(map(max, pairs)), max(map(min, pairs))


def _dips(gpu: GpuCase, metric: Metric, points: list[Measurement]) -> Iterator[Check]:
    """A median hides a slowdown that lasts less than half of the time, and a crash leaves none."""
    lowest, best = _slowest_and_fastest(points)
    if not best > 0:
        return
    limit = limit_around(best, rules().burn_dip, True, "physics", "Its own fastest intervals.")
    message = (
        f"{metric.title}: its slowest two intervals in a row reached {lowest / best:.0%} "
        f"of its fastest two, {show(best, metric.unit)}."
    )
    yield Figure(gpu.host, gpu.stages[FULL_LOAD], points[0], metric).check(
        _allowing_for_a_desktop(gpu, limit.status_of(lowest)),
        message,
        ".dips",
        f"{metric.title}, over time",
        value=lowest,
        limit=limit,
        source="physics",
    )


def _allowing_for_a_desktop(gpu: GpuCase, status: Status) -> Status:
    return "warn" if status == "fail" and gpu.device.display_active else status


def _stalls(gpu: GpuCase, test: str, points: list[Measurement]) -> Check:
    """Copies that stop find no errors, and the link may still report its full state."""
    lowest, best = _slowest_and_fastest(points)
    limit = AppliedLimit(warn_below=best * rules().burn_traffic_below, warn_source="physics")
    title = DATA_TESTS[test].title
    return gpu.host.check(
        f"{test}_stall",
        limit.status_of(lowest) if best else "warn",
        f"{title}, over time",
        f"{title}: the slowest two intervals in a row reached {show(lowest, 'GB/s')}, "
        f"and the fastest two {show(best, 'GB/s')}.",
        gpus=points[0].gpus,
        stage=FULL_LOAD,
        value=lowest,
        unit="GB/s",
        limit=limit,
        source="physics",
        cause=_LINKS[test][1],
    )


def _longest_wait(gpu: GpuCase) -> Iterator[Check]:
    """Like a hang, a long one is an error: a paused host looks the same as a frozen GPU.

    It is not judged after a wrong result, since placing that takes time.
    """
    evidence, rule = gpu.stages[FULL_LOAD], rules().burn_wait
    seconds = evidence.notes.get(LONGEST_WAIT_NOTE)
    if isinstance(seconds, int | float) and not any(each.errors for each in evidence.integrity):
        limit = threshold_limit(rule)
        status = _allowing_for_a_desktop(gpu, limit.status_of(seconds))
        yield gpu.check(
            "burn.wait",
            "error" if status == "fail" else status,
            rule.title,
            f"The longest that a piece of the burn's load took to end was {show(seconds, 's')}.",
            stage=FULL_LOAD,
            value=seconds,
            unit="s",
            limit=limit,
            source="physics",
            cause=rule.cause,
        )


def _accounts(gpu: GpuCase) -> dict[Scalar, Measurement]:
    accounts = (each for each in gpu.stages[FULL_LOAD].measurements if each.metric == "burn.phase")
    return {each.parameters.get("phase"): each for each in accounts}


def _both_at_once(gpu: GpuCase) -> Iterator[Check]:
    """The GPU may share itself between the two in any way, so only their sum is judged."""
    accounts = _accounts(gpu)

    def rate(phase: str, verified: str) -> float:
        account = accounts.get(phase)
        if account is None or (account.value or 0) < _SHORTEST_PHASE_S:
            return math.nan
        return float(account.context.get(verified) or 0) / (account.value or 0)

    alone = {"product_bytes": "steady", "memory_bytes": "memory"}
    share = 100 * sum(
        rate("both", key) / (rate(phase, key) or math.nan) for key, phase in alone.items()
    )
    if math.isnan(share):
        return
    limit = limit_around(100, rules().burn_both, True, "physics", "Each one's rate alone.")
    yield gpu.check(
        "burn.both",
        limit.status_of(share),
        "Products beside the memory stream",
        f"Together, products and the memory stream did {share:.0f}% of the work of either alone.",
        stage=FULL_LOAD,
        value=share,
        unit="%",
        limit=limit,
        source="physics",
        cause="slow_compute",
    )


def _host_traffic(gpu: GpuCase) -> Iterator[Check]:
    """Copies that crawl throughout have no dip."""
    test, link = DATA_TESTS["burn.host_copies"], link_rate(loaded_link(gpu))
    if not (gpu.finished(test.stage) and has_pcie(gpu) and link):
        return
    evidence = gpu.stages[test.stage]
    copies = [each for each in evidence.integrity if each.test == test.name]
    seconds = sum(each.value or 0 for phase, each in _accounts(gpu).items() if phase != SETUP)
    if not copies or seconds < _SHORTEST_TRAFFIC_S:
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
