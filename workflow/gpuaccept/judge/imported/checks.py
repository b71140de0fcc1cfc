"""The checks that only an imported run has: what the tools reported, and what the logs lack."""

from collections import Counter
from collections.abc import Iterator

from gpuaccept.judge.case import Case, GpuCase, HostCase
from gpuaccept.judge.figures import figures_of
from gpuaccept.judge.imported.boards import check_logged_boards
from gpuaccept.judge.imported.burn import check_logged_burn
from gpuaccept.judge.imported.events import check_events
from gpuaccept.judge.imported.ports import check_logged_ports
from gpuaccept.judge.imported.reading import check_reading, is_asked_for
from gpuaccept.judge.imported.rules import import_rules, is_fully_linked
from gpuaccept.judge.links import (
    allowed_link,
    card_link,
    has_pcie,
    link_rate,
    peer_copies,
    usual_width,
)
from gpuaccept.judge.rules import rules
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.imported import ImportNotes, import_notes, is_read_in_full
from gpuaccept.model.metrics import INVENTORY, METRICS, QUERY, stage_of
from gpuaccept.model.units import show
from gpuaccept.model.verdict import Check, worst
from gpuaccept.model.wording import listed, name_gpus

IN_LOGS = ("p2p.bandwidth", "pcie.h2d", "pcie.d2h", "allreduce.busbw")
"""The headline metrics that some supported tool measures. A stage that lacks one is `missing`."""

_NOT_IN_ANY_LOG = {
    stage_of("memory.read"): (
        "Device memory bandwidth, and the PCIe link under load: no tool's log holds them"
    ),
    stage_of("p2p.data"): "Data between GPUs, on pairs that simpleP2P did not check",
    stage_of("burn.data"): (
        "Results under load against any other reference than the same GPU's, and memory and links "
        "under load: gpu-burn tests none of them"
    ),
}
_WORN_OUT = {
    "sram_threshold_exceeded": "its SRAM error threshold is exceeded",
    "unrepairable_memory": "it has memory that cannot be repaired",
}


def notes_of(host: HostCase) -> ImportNotes:
    inventory = host.stage(INVENTORY)
    return import_notes(inventory) if inventory else ImportNotes()


def across_tools(old: Measurement, new: Measurement) -> str | None:
    """Words that mark a comparison between two methods, if it is a fair one.

    Readers file a figure under one of our metrics only where its method is near ours.
    """
    before, now = (each.parameters.get("tool") for each in (old, new))
    alike = old.unit == new.unit and old.parameters.get("ranks") == new.parameters.get("ranks")
    if not (before or now) or not alike or old.parameters == new.parameters:
        return None
    return f"measured by {before or 'gpuaccept'}, then by {now or 'gpuaccept'} in another way"


def gaps_in_logs(case: Case) -> list[str]:
    """What an imported run leaves untested, for the verdict's scope."""
    if not case.is_imported:
        return []
    planned = case.run.settings.planned_stages
    held = {each.stage for host in case.hosts for each in host.evidence if each.outcome == "ok"}
    present = {each.stage for host in case.hosts for each in host.evidence}
    found = ["That the logs are whole, unaltered and of this machine: they are unverified"]
    if absent := [stage for stage in planned if stage not in present]:
        found.append(f"Not in the logs: {listed(absent, len(absent))}")
    found += [gap for stage, gap in _NOT_IN_ANY_LOG.items() if stage in held and stage in planned]
    remarks = (remark for host in case.hosts for remark in notes_of(host).remarks)
    return found + [f"GPUs not shown: {r.message}" for r in remarks if r.kind == "not_shown"]


def check_imported(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        notes = notes_of(host)
        yield from check_reading(case, host, notes)
        yield from check_events(host, notes.events)
        yield from check_logged_burn(case, host)
        if any(map(is_read_in_full, host.evidence)):
            yield from check_logged_boards(host, notes.lists_all)
            yield from check_logged_ports(case, host)
        yield from _absent(case, host, notes)
        yield from _spread(host)
        yield from _uneven_topology(host)
        yield from _allreduce_at_pcie_speed(host)
        for gpu in host.gpus.values():
            for check in (*_slowdowns(gpu), *_memory(gpu), *_temperature(gpu)):
                check.topic = check.topic or "health"
                yield check
            yield from _narrow_link(gpu)
            yield from _no_faster_than_pcie(gpu)


def _absent(case: Case, host: HostCase, notes: ImportNotes) -> Iterator[Check]:
    """The parts of a stage that a tool could have given. The query counts where it is asked for."""
    settings = case.run.settings

    def missing(id: str, title: str, gpus: list[int], stage: str, what: str) -> Check:
        message = f"The logs hold no {what}."
        metric = id if id in METRICS else None
        return host.check(
            id,
            "missing",
            title,
            message,
            gpus=gpus,
            stage=stage,
            cause="not_in_logs",
            metric=metric,
            kind="figure" if metric else "other",
        )

    if is_asked_for(case, QUERY):
        for index in sorted(host.gpus.keys() - set(notes.described)):
            what = "properties of this GPU, as deviceQuery or nvidia-smi would give"
            yield missing("import.query", "Properties", [index], QUERY, what)
    for evidence in host.evidence:
        if evidence.outcome != "ok" or evidence.stage not in settings.planned_stages:
            continue
        if host.catalogue.spec(evidence.stage).spans_hosts:
            what = "test of every port, in both directions and with its data checked"
            yield missing("import.ports", "Between hosts", [], evidence.stage, what)
        for metric in (METRICS[name] for name in IN_LOGS if METRICS[name].stage == evidence.stage):
            held = [each.gpus for each in evidence.measurements if each.metric == metric.name]
            own = list(host.gpus) if evidence.gpu is None else [evidence.gpu]
            others = [[*own, index] for index in host.gpus if index not in own]
            spoilt = [each.gpus for each in evidence.integrity if each.errors]
            for gpus in others if metric.scope == "pair" else [own]:
                if gpus not in spoilt and not any(
                    _covers(each, gpus, metric.scope) for each in held
                ):
                    what = f"figure that can stand for {metric.name}"
                    yield missing(metric.name, metric.title, gpus, metric.stage, what)


def _covers(measured: list[int], wanted: list[int], scope: str) -> bool:
    return set(measured) >= set(wanted) if scope == "host" else measured == wanted


def _spread(host: HostCase) -> Iterator[Check]:
    for figure in figures_of(host):
        low, high = (figure.measurement.context.get(end) for end in ("lowest", "highest"))
        if figure.metric.kind != "headline" or not isinstance(low, float | int):
            continue
        if isinstance(high, float | int) and low < high * (1 - import_rules().spread):
            unit = figure.metric.unit
            message = f"{figure.label} ranges from {show(low, unit)} to {show(high, unit)}."
            yield figure.check("warn", message, ".spread", cause="logs_contradict")


def _shown_at(gpu: GpuCase, key: str) -> str:
    printed = gpu.stages[QUERY].notes.get("printed") if QUERY in gpu.stages else None
    place = printed.get(key) if isinstance(printed, dict) else None
    return f" ({place.get('file')}, line {place.get('line')})" if isinstance(place, dict) else ""


def _slowdowns(gpu: GpuCase) -> Iterator[Check]:
    known = [sample.reasons for sample in gpu.samples() if sample.reasons is not None]
    active = {reason for reasons in known for reason in reasons}
    for name, rule in rules().slowdowns.items() if known else ():
        shown = [reason for reason in rule.reasons if reason in active]
        status = worst(["pass", *(import_rules().reasons[reason] for reason in shown)])
        state = f"active ({listed(shown)})" if shown else "not active"
        message = f"{rule.title} was {state} when nvidia-smi ran{_shown_at(gpu, 'sample.reasons')}."
        yield gpu.check(
            name, status, rule.title, message, stage=QUERY, source="physics", cause=rule.cause
        )


def _memory(gpu: GpuCase) -> Iterator[Check]:
    """A log has no "during the run": the time since the driver loaded takes its place."""
    name = "health.ecc_uncorrected"
    counts = [h.before.ecc_uncorrected for _, h in gpu.watched if h.before]
    for count in (count for count in counts if count is not None):
        rule = rules().counters[name]
        where = _shown_at(gpu, "counters.ecc_uncorrected")
        yield gpu.check(
            name,
            "fail" if count > (rule.fail_above or 0) else "pass",
            rule.title,
            f"{rule.title} since the driver loaded: {count:,}{where}.",
            stage=QUERY,
            value=count,
            source="physics",
            cause=rule.cause,
        )
    for key, text in _WORN_OUT.items():
        if gpu.device.readings.get(key):
            message = f"The driver says that {text}{_shown_at(gpu, f'readings.{key}')}."
            yield gpu.check(
                "health.worn_out", "fail", "Memory", message, stage=QUERY, cause="worn_memory"
            )


def _temperature(gpu: GpuCase) -> Iterator[Check]:
    hottest = max((sample.temperature_c or 0 for sample in gpu.samples()), default=0)
    slowdown = gpu.device.slowdown_temperature_c
    if hottest > (slowdown - rules().temperature_margin if slowdown else import_rules().hot_above):
        message = f"It was at {show(hottest, 'C')}{_shown_at(gpu, 'sample.temperature_c')}."
        yield gpu.check(
            "health.temperature", "warn", "Temperature", message, stage=QUERY, cause="running_hot"
        )


def _narrow_link(gpu: GpuCase) -> Iterator[Check]:
    """An idle link drops its generation by design, but seldom its width."""
    width, allowed = gpu.device.idle_link.width, usual_width(gpu) or allowed_link(gpu).width
    key, listed_width = "idle_link.width", gpu.device.readings.get("lanes_by_lspci")
    if isinstance(listed_width, int) and listed_width < (width or 0):
        key, width = "readings.lanes_by_lspci", listed_width
    if has_pcie(gpu) and width and allowed and width < allowed:
        where = _shown_at(gpu, key)
        message = f"The link had {width} of {allowed} lanes{where}. Measure it under load."
        if gpu.host.is_virtual:
            message += " A cloud's guest may be given fewer by design."
        yield gpu.check(
            "pcie.idle_width", "warn", "PCIe width", message, stage=QUERY, cause="pcie_link"
        )


def _no_faster_than_pcie(gpu: GpuCase) -> Iterator[Check]:
    """Without `nvlink -s` a peer copy has no ceiling, but one that PCIe could carry is suspect."""
    pcie = link_rate(card_link(gpu))
    if pcie and is_fully_linked(gpu) and gpu.device.nvlinks is None:
        slow = [each.gpus[1] for each in peer_copies(gpu) if 0 < (each.value or 0) < pcie]
        if slow:
            message = (
                f"Peer copies to {name_gpus(slow)} are no faster than PCIe, on an NVLink part."
            )
            yield gpu.check(
                "p2p.nvlink",
                "warn",
                "NVLink in use",
                message,
                stage=stage_of("p2p.bandwidth"),
                cause="p2p_slow",
            )


def _allreduce_at_pcie_speed(host: HostCase) -> Iterator[Check]:
    for figure in (each for each in figures_of(host) if each.metric.name == "allreduce.busbw"):
        unbounded = [g for g in figure.gpus if is_fully_linked(g) and g.device.nvlinks is None]
        if unbounded and 0 < (figure.value or 0) < (link_rate(card_link(unbounded[0])) or 0):
            message = "The all-reduce is no faster than PCIe, on NVLink parts."
            yield figure.check("warn", message, ".nvlink", cause="p2p_slow")


def _uneven_topology(host: HostCase) -> Iterator[Check]:
    """Where most pairs have the same number of NVLinks, a GPU with fewer to all has lost some."""
    links: dict[int, list[int]] = {}
    for index, gpu in host.gpus.items():
        row = gpu.device.readings.get("topology")
        cells = [str(cell) for cell in row.values()] if isinstance(row, dict) else []
        if len(cells) > 2 and all(cell[:2] == "NV" and cell[2:].isdecimal() for cell in cells):
            links[index] = [int(cell[2:]) for cell in cells]
    for usual, count in Counter(map(max, links.values())).most_common(1):
        for index in (i for i in links if max(links[i]) < usual and 2 * count > len(links)):
            message = (
                f"It has {max(links[index])} NVLinks to its peers, where the others have {usual}."
            )
            yield host.gpus[index].check(
                "nvlink.topology",
                "fail",
                "NVLinks, against siblings",
                message,
                stage=QUERY,
                source="siblings",
                cause="nvlinks_down",
            )
