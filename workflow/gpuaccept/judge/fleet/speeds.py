"""Each headline figure against its like in the other hosts, which shows a host that is all slow."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from statistics import median
from typing import NamedTuple

from gpuaccept.judge.bounds import limit_around
from gpuaccept.judge.case import Case, HostCase
from gpuaccept.judge.checks.siblings import is_described, likeness
from gpuaccept.judge.figures import figures_of, label_of
from gpuaccept.judge.observations import is_sound, observations_of
from gpuaccept.judge.rules import Margins, rules
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.documents import read_form
from gpuaccept.model.fleet import Outlier, Spread
from gpuaccept.model.metrics import METRICS
from gpuaccept.model.parts import Subject
from gpuaccept.model.record import StrictInput
from gpuaccept.model.regression import matching
from gpuaccept.model.stages import Metric
from gpuaccept.model.units import Share, counted, show
from gpuaccept.model.verdict import AppliedLimit, Check


class FleetRules(StrictInput):
    least_others: int
    margins: dict[str, Margins]
    together: dict[str, Share]


@cache
def fleet_rules() -> FleetRules:
    return read_form(FleetRules, CONFIG / "fleet.yaml")


class Kind(NamedTuple):
    """Figures of one kind compare."""

    metric: str
    model: str
    warn: float | None
    fail: float | None
    likeness: Hashable
    declared: Metric | None = None  # where it is not a shipped metric

    @property
    def about(self) -> Metric:
        return self.declared or METRICS[self.metric]


Figures = dict[tuple[int | Subject, ...], float]
"""By the GPUs and the parts that were measured."""
Speeds = dict[Kind, Figures]
Causes = dict[tuple[str | None, tuple[object, ...]], str]
"""By a figure's metric, and what it is about."""


def speeds_of(case: Case) -> Speeds:
    """What crosses a link depends on the machine around the card, so it compares by product."""
    speeds: Speeds = defaultdict(dict)
    for host in case.hosts:
        for figure in observations_of(host).values():
            metric = figure.metric
            margins = [figure.rule.siblings, *matching(fleet_rules().margins, metric.name)][-1]
            if (margins.warn or margins.fail) and is_sound(figure) and is_described(figure):
                model = figure.gpus[0].model_name or "unnamed card" if figure.gpus else None
                model = model or figure.model_name or _unnamed(host, figure.subjects[0])
                linked = metric.scope not in ("gpu", "part") or metric.of is not None
                linked = linked or (metric.ceiling or "").startswith("pcie")
                product = host.inventory.product if linked and host.inventory else None
                alike = likeness(figure), product
                declared = None if metric.name in METRICS else metric
                kind = Kind(metric.name, model, margins.warn, margins.fail, alike, declared)
                speeds[kind][*figure.indices, *figure.subjects] = figure.value or 0
    return dict(speeds)


def causes_between_hosts(host: HostCase) -> Causes:
    """What each such figure would be put down to, which depends on its partner."""
    figures = (each for each in figures_of(host) if each.evidence.attendance)
    return {(each.metric.name, each.about): each.rule.cause for each in figures}


def _unnamed(host: HostCase, part: Subject) -> str:
    """RAM is as fast as its CPU lets it be."""
    return (part.kind == "numa_node" and host.server and host.server.cpu) or part.kind


def judge_speeds(hosts: Mapping[str, Speeds]) -> tuple[list[Check], list[Spread]]:
    """A check for each figure that stands out, and one for each kind in which none does."""
    kinds: dict[Kind, dict[str, Figures]] = defaultdict(dict)
    for host, speeds in hosts.items():
        for kind, figures in speeds.items():
            kinds[kind][host] = figures
    checks, spreads = [], []
    order = {name: place for place, name in enumerate(METRICS)}
    for kind in sorted(kinds, key=lambda kind: (kind.model, order.get(kind.metric, len(order)))):
        usual = _references(kinds[kind])
        if not usual:
            continue
        missed = [
            check
            for host, reference in usual.items()
            for check in _against(kind, host, kinds[kind][host], reference, len(kinds[kind]) - 1)
        ]
        spreads.append(spread := _spread(kind, kinds[kind], missed))
        checks += missed or [_all_alike(kind.about, spread)]
    return checks, spreads


def judge_replaced(
    hosts: Mapping[str, Speeds], replaced: Sequence[tuple[str, Speeds]]
) -> list[list[Check]]:
    """For each run of a host that has several, its figures that fall behind the other hosts'."""
    middles: dict[Kind, dict[str, tuple[float, int]]] = defaultdict(dict)
    for host, speeds in hosts.items() if replaced else ():
        for kind, figures in speeds.items():
            middles[kind][host] = median(figures.values()), len(figures)

    def behind(host: str, speeds: Speeds) -> Iterator[Check]:
        for kind, figures in speeds.items():
            others = [each for name, each in middles[kind].items() if name != host]
            if sum(count for _, count in others) >= fleet_rules().least_others:
                usual = median(middle for middle, _ in others)
                yield from _against(kind, host, figures, usual, len(others))

    return [list(behind(*run)) for run in replaced]


def _references(hosts: Mapping[str, Figures]) -> dict[str, float]:
    """For each host, the median of the other hosts' medians: of two, the slower is blamed."""
    ranked = sorted((median(figures.values()), host) for host, figures in hosts.items())
    middles, total = [middle for middle, _ in ranked], sum(map(len, hosts.values()))
    return {
        host: median(middles[:place] + middles[place + 1 :])
        for place, (_, host) in enumerate(ranked)
        if total - len(hosts[host]) >= fleet_rules().least_others
    }


def _limit(kind: Kind, usual: float, basis: str, fail: float | None = None) -> AppliedLimit:
    margins = Margins.model_construct(warn=kind.warn, fail=fail or kind.fail)
    return limit_around(usual, margins, kind.about.higher_is_better, "fleet", basis)


def _against(kind: Kind, host: str, figures: Figures, usual: float, others: int) -> Iterator[Check]:
    metric, where = kind.about, f"the {kind.model} in {counted(others, 'other host')}"
    limit = _limit(kind, usual, f"the median of {where}")
    together = matching(fleet_rules().together, kind.metric)
    all_slow = len(figures) > 1 and all(limit.status_of(v) != "pass" for v in figures.values())
    if together and all_slow:
        limit = _limit(kind, usual, f"{limit.basis}; all this host's are slow", together[-1])
    for measured, value in figures.items() if usual > 0 else ():
        if (status := limit.status_of(value)) == "pass":
            continue
        gpus = [each for each in measured if isinstance(each, int)]
        subjects = [each for each in measured if isinstance(each, Subject)]
        yield Check(
            id=f"{metric.name}.fleet",
            status=status,
            host=host,
            gpus=gpus,
            subjects=subjects,
            is_pair=metric.scope == "pair",
            title=f"{metric.title}, against the fleet",
            stage=metric.stage,
            kind="figure",
            metric=metric.name,
            against="fleet",
            value=value,
            unit=metric.unit,
            limit=limit,
            source="fleet",
            message=f"{label_of(metric, gpus, subjects)} is {value / usual:.0%} of the "
            f"{show(usual, metric.unit)} of {where}.",
            cause=rules().figure_of(metric).cause,
        )


def _spread(kind: Kind, hosts: Mapping[str, Figures], missed: list[Check]) -> Spread:
    middle = median(median(figures.values()) for figures in hosts.values())
    limit = _limit(kind, middle, "")
    return Spread(
        metric=kind.metric,
        title=kind.about.title,
        unit=kind.about.unit,
        model=kind.model,
        median=middle,
        warn_below=limit.warn_below,
        fail_below=limit.fail_below,
        warn_above=limit.warn_above,
        fail_above=limit.fail_above,
        values=sorted(float(f"{v:.5g}") for figures in hosts.values() for v in figures.values()),
        outliers=[
            Outlier(
                host=c.host, gpus=c.gpus, subjects=c.subjects, value=c.value or 0, status=c.status
            )
            for c in missed
        ],
    )


def _all_alike(metric: Metric, spread: Spread) -> Check:
    return Check(
        id=f"{metric.name}.fleet",
        status="pass",
        title=f"{metric.title}, against the fleet",
        stage=metric.stage,
        kind="figure",
        metric=metric.name,
        against="fleet",
        source="fleet",
        message=f"None of {counted(len(spread.values), 'figure')} of the {spread.model} falls "
        f"behind the others; their median is {show(spread.median, metric.unit)}.",
    )
