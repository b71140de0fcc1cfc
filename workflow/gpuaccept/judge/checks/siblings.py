"""Like against like within a host: cards of one model, and pairs on one kind of path."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from statistics import median
from typing import Any, NamedTuple

from gpuaccept.judge.bounds import limit_around
from gpuaccept.judge.case import Case, GpuCase, HostCase
from gpuaccept.judge.figures import Figure, figures_of
from gpuaccept.judge.links import allowed_link, link_rate
from gpuaccept.model.equipment import FOLDER
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.units import show, show_bytes
from gpuaccept.model.verdict import Check
from gpuaccept.model.wording import name_gpus, on_off


class Setting(NamedTuple):
    title: str
    field: str  # of Device
    show: Callable[[Any], str]
    cause: str = "mixed_settings"


SETTINGS = {
    "siblings.vbios": Setting("VBIOS", "vbios", str, "mixed_vbios"),
    "siblings.ecc": Setting("ECC mode", "ecc", on_off),
    "siblings.power_limit": Setting("Power limit", "power_limit_w", "{:.0f} W".format),
    "siblings.bar1": Setting("BAR1 size", "bar1_bytes", show_bytes),
}


def check_siblings(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        yield from _figures(host)
        if len(host.gpus) > 1:
            yield from _settings(host)


def likeness(figure: Figure) -> Hashable:
    """Figures compare if their GPUs are built and set up alike, and were measured alike."""
    kind = figure.metric.ceiling or ""
    over_a_link = figure.metric.scope == "pair" or kind.startswith("pcie")

    def build(gpu: GpuCase) -> Hashable:
        device = gpu.device
        if over_a_link:
            return device.name, str(allowed_link(gpu)), link_rate(device.path_link)
        setup = device.memory_clock_mhz, device.ecc if kind == "memory" else device.power_limit_w
        return device.name, device.pci_id, device.sm_count, setup

    link: Hashable = figure.ceiling.value if over_a_link and figure.ceiling else None
    if kind == "line":
        link = tuple(map(figure.measurement.context.get, ("line_gbps", "rdma", "gpudirect")))
    method = tuple(sorted(figure.measurement.parameters.items()))
    parts = tuple(  # folders on unknown drives are like those of the same name in other hosts
        (part.kind, part.model or (part.kind == FOLDER and part.name)) for part in figure.subjects
    )
    return figure.metric.name, figure.path, link, method, parts, *map(build, figure.gpus)


def is_described(figure: Figure) -> bool:
    """Whether enough is known of what was measured to say what it is like."""
    return bool(figure.gpus or figure.subjects) and all(gpu.queried for gpu in figure.gpus)


def _figures(host: HostCase) -> Iterator[Check]:
    groups: dict[Hashable, list[Figure]] = defaultdict(list)
    for figure in figures_of(host):
        margins = figure.rule.siblings
        if (margins.warn or margins.fail) and is_described(figure) and figure.is_possible:
            groups[likeness(figure)].append(figure)
    for group in (group for group in groups.values() if len(group) > 1):
        medians = medians_of_the_rest([figure.value or 0 for figure in group])
        for figure, usual in zip(group, medians, strict=True):
            if usual > 0:
                yield _against(figure, usual, len(group) - 1)


def medians_of_the_rest(values: list[float]) -> list[float]:
    """For each of several values, the median of the others. Only the middle few can bear on it."""
    ordered = sorted(values)
    middle = ordered[len(values) // 2 - 1 : (len(values) + 3) // 2]

    def without(value: float) -> float:
        position = min(bisect_left(middle, value), len(middle) - 1)
        return median(middle[:position] + middle[position + 1 :])

    return list(map(without, values))


def _against(figure: Figure, usual: float, others: int) -> Check:
    """A figure is left out of its own median, so that of two cards the slower is blamed."""
    value, unit = figure.value or 0, figure.metric.unit
    like = "sibling" if others == 1 else f"{others} siblings"
    basis = f"The median of its {like}."
    limit = limit_around(
        usual, figure.rule.siblings, figure.metric.higher_is_better, "siblings", basis
    )
    message = f"{figure.label} is {value / usual:.0%} of the {show(usual, unit)} of its {like}."
    title = f"{figure.metric.title}, against siblings"
    status = limit.status_of(value)
    return figure.check(
        status, message, ".siblings", title, against="siblings", limit=limit, source="siblings"
    )


def _settings(host: HostCase) -> Iterator[Check]:
    """Only within one board design: two makers' cards of one model differ by right."""
    boards: dict[Hashable, list[GpuCase]] = defaultdict(list)
    for gpu in host.gpus.values():
        if device := gpu.queried:
            boards[device.name, device.part_number, device.pci_subsystem_id].append(gpu)
    for gpus in boards.values():
        for id, setting in SETTINGS.items():
            read = {gpu.index: getattr(gpu.device, setting.field) for gpu in gpus}
            values = {index: value for index, value in read.items() if value is not None}
            if len(values) > 1:
                yield from _odd_ones(host, id, setting, values)


def _odd_ones(host: HostCase, id: str, setting: Setting, values: dict[int, Any]) -> Iterator[Check]:
    """In a tie, the odd one is the older, the lower or the one that is off."""
    counts = Counter(values.values())
    usual = max(counts, key=lambda value: (counts[value], value))
    alike = [index for index in values if values[index] == usual]
    check = partial(
        host.check,
        id,
        title=f"{setting.title}, against siblings",
        stage=QUERY,
        source="siblings",
        cause=setting.cause,
    )
    others = f"{setting.show(usual)} on {name_gpus(alike)}"
    if len(counts) == 1:
        yield check("pass", message=f"{setting.title} is {others}.", gpus=alike)
    for index in (index for index in values if index not in alike):
        message = f"{setting.title} is {setting.show(values[index])}, against {others}."
        yield check("warn", message=message, gpus=[index])
