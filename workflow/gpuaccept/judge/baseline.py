"""A site's limits for each model, learnt from its accepted runs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import yaml
from pydantic import JsonValue

from gpuaccept.judge.case import Case
from gpuaccept.judge.figures import Figure
from gpuaccept.judge.observations import is_sound, observations_of
from gpuaccept.model.equipment import FOLDER, PORT
from gpuaccept.model.limits import Baseline, Limit
from gpuaccept.model.metrics import METRICS
from gpuaccept.model.parts import parts_among
from gpuaccept.model.regression import SPEEDS, matching, regression
from gpuaccept.model.run import Run
from gpuaccept.model.stages import Metric
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import ACCEPTED, Verdict

_MAD_TO_DEVIATION = 1 / NormalDist().inv_cdf(0.75)
_HEADING = """\
# A baseline, learnt by `gpuaccept baseline`. Use it with baseline=FILE, and edit it freely.
# A figure fails below `expected` less `tolerance`, and warns below `warn_below`.
"""


@dataclass(frozen=True)
class Observation:
    """One figure. A run that was judged again repeats its observations, and they count once."""

    model: str  # empty for a host or a part of no known model
    metric: str
    value: float
    cards: tuple[str, ...]
    measured: str  # when
    situation: str  # what makes healthy figures differ: parameters, path and slot
    declared: Metric | None = None  # where it is not a shipped metric


def _is_typical(figure: Figure) -> bool:
    """A limit with no model would hold every folder or port. TCP or a cache says little of any."""
    facts = figure.measurement.context | figure.measurement.parameters
    is_unknown = any(part.kind in (FOLDER, PORT) and not part.model for part in figure.subjects)
    return not is_unknown and False not in map(facts.get, ("rdma", "direct", "partner_passed"))


def _setting(figure: Figure) -> tuple[object, ...]:
    """What a part's healthy figure depends on besides its model: its line, or its CPU."""
    facts, server = figure.measurement.context, figure.evidence.server
    cpu = server.cpu if server and not figure.model_name else None
    return facts.get("line_gbps"), facts.get("lines"), facts.get("gpudirect"), cpu


def observations(run: Run, verdict: Verdict) -> Iterator[Observation]:
    """The headline speeds of the accepted hosts, but for those that needed a waiver."""
    accepted = {host.name for host in verdict.hosts if host.verdict in ACCEPTED}
    waived = {(c.host, c.metric, c.about) for c in verdict.checks if c.status == "waived"}
    for host in (host for host in Case(run).hosts if host.name in accepted):
        for (metric, about), figure in observations_of(host).items():
            gpus, model, value = figure.gpus, figure.model_name, figure.value or 0
            excused = (host.name, metric, about) in waived
            if (gpus and not model) or value <= 0 or not is_sound(figure) or excused:
                continue
            if not _is_typical(figure):
                continue
            slot = gpus[0].device.slot_link if figure.metric.ceiling == "pcie" else None
            parameters = sorted(figure.measurement.parameters.items())
            cards = [gpu.device.uuid or f"{host.name}/{gpu.index}" for gpu in gpus]
            parts = [p.serial or f"{host.name}/{p.name}" for p in parts_among(figure.subjects)]
            yield Observation(
                model or "",
                metric,
                value,
                cards=tuple(parts or cards or [host.name]),
                measured=run.info.started.isoformat(),
                situation=str((parameters, figure.path, slot, *_setting(figure))),
                declared=None if metric in METRICS else figure.metric,
            )


def _figure(value: float, unit: str) -> str:
    return f"{float(f'{value:.4g}'):g} {unit}".strip()


def _limit(model: str, metric: str, seen: Sequence[Observation]) -> Limit | None:
    """None where no single limit suits, as for a model with both bridged and unbridged pairs."""
    rules, values = regression().baseline, [each.value for each in seen]
    middle = statistics.median(values)
    spread = _MAD_TO_DEVIATION * statistics.median(abs(value / middle - 1) for value in values)
    floor, limit = regression().allowed_drop(metric)
    between = matching(rules.between_cards, metric)[-1]
    declared = seen[0].declared or METRICS[metric]
    if len({(each.declared or declared).unit for each in seen}) > 1:
        return None
    situations = defaultdict(list)
    for each in seen:
        situations[each.situation].append(each.value)
    medians = [statistics.median(group) for group in situations.values()]
    if min(medians) < max(medians) * (1 - floor - between):
        return None
    warning = min(max(floor + between, rules.warn_deviations * spread), rules.widest)
    widest = max(rules.widest, min(limit + between, 0.95))
    failing = min(max(limit + between, rules.fail_deviations * spread), widest)
    cards = {card for each in seen for card in each.cards}
    noun = "part" if declared.scope == "part" else "card"
    note = f"median of {counted(len(values), 'figure')} from {counted(len(cards), noun)}"
    if outliers := sum(abs(value / middle - 1) > warning for value in values):
        note += f", {counted(outliers, 'outlier')} among them"
    unit, (side, sign) = declared.unit, ("below", -1) if declared.higher_is_better else ("above", 1)
    return Limit.model_validate(
        {
            "metric": metric,
            "stage": seen[0].declared and declared.stage,
            "model": model or None,
            "expected": _figure(middle, unit),
            "tolerance": f"{math.ceil(round(failing * 100, 6))}%",
            f"warn_{side}": _figure(middle * (1 + sign * warning), unit),
            "note": note,
        }
    )


def learn(seen: set[Observation], origin: str, provenance: dict[str, JsonValue]) -> Baseline:
    """Medians and their absolute deviations, which fewer than half of the figures cannot move."""
    groups = defaultdict(list)
    for each in seen:
        place = SPEEDS.index(each.metric) if each.metric in SPEEDS else len(SPEEDS)
        groups[each.model, place, each.metric].append(each)
    limits: list[Limit] = []
    left_out: list[JsonValue] = []
    for (model, _, metric), group in sorted(groups.items()):
        if limit := _limit(model, metric, group):
            limits.append(limit)
        else:
            left_out.append(f"{metric} of the {model or 'host'} differs by path, slot or size")
    extra: dict[str, JsonValue] = {"metrics_left_out": left_out} if left_out else {}
    return Baseline(origin=origin, provenance=provenance | extra, limits=limits)


def baseline_text(baseline: Baseline) -> str:
    """YAML with a line for each limit."""
    data = baseline.model_dump(mode="json", exclude_none=True)
    order = (
        "metric",
        "stage",
        "model",
        "expected",
        "tolerance",
        "warn_below",
        "warn_above",
        "note",
    )
    data["limits"] = [
        {key: limit[key] for key in order if key in limit} for limit in data["limits"]
    ]
    body = yaml.safe_dump(
        data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=math.inf
    )
    simulated = "# SIMULATED: these limits apply to simulated runs only.\n"
    return _HEADING + (simulated if baseline.origin == "simulated" else "") + body
