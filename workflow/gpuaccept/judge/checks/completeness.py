"""What should have been measured and was not: the record, the cards, the stages and their parts."""

from collections import defaultdict
from collections.abc import Iterator

from gpuaccept.judge.case import SHARED_STAGES, Case, HostCase
from gpuaccept.judge.rules import causes, known_cause, rules
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Card, Problem
from gpuaccept.model.metrics import (
    DATA_TESTS,
    HOST_STAGES,
    INVENTORY,
    METRICS,
    DataTest,
    Metric,
    Scope,
)
from gpuaccept.model.settings import Settings
from gpuaccept.model.verdict import Check, Status
from gpuaccept.model.wording import listed, name_gpus, sentence


def check_record(case: Case) -> Iterator[Check]:
    def check(id: str, status: Status, message: str, cause: str) -> Check:
        return Check(id=id, status=status, title="The record", message=message, cause=cause)

    for problem in (*case.run.info.problems, *case.run.unreadable):
        cause = known_cause(problem.code)
        yield check(f"record.{problem.code}", "error", sentence(problem.message), cause)
    if not case.hosts:
        yield check("record.evidence", "missing", "The run holds no evidence.", "no_evidence")
    cards = [card for host in case.hosts for card in host.all_cards]
    surveyed = all(host.is_surveyed for host in case.hosts)
    for word in case.run.settings.gpus or []:
        if surveyed and not any(card.answers_to(word) for card in cards):
            message = f"`gpus` names {word}, and no such card was found."
            yield check("record.gpus", "missing", message, "nothing_tested")


def check_inventory(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        yield _survey(host)
        for card in host.cards:
            yield from _card(host, card, asked_for=bool(case.run.settings.gpus))
        if not host.gpus:
            yield host.check(
                "host.gpus", "missing", "GPUs tested", "No GPU was tested.", cause="nothing_tested"
            )


def _survey(host: HostCase) -> Check:
    evidence = host.stage(INVENTORY)
    problem = host.inventory.problem if host.inventory else evidence.problem if evidence else None
    status: Status = "pass"
    cause = None
    if problem:
        status, message, cause = "error", sentence(problem.message), known_cause(problem.code)
    elif host.inventory is None:
        status, message, cause = "missing", "The host's inventory is missing.", "no_evidence"
    else:
        message = (
            f"The host was surveyed, under driver {host.inventory.driver_version or 'unknown'}."
        )
        if names := host.inventory.neutralised:
            message += f" The stages ran without {listed(names)}, which would distort results."
    return host.check("host.inventory", status, "Host and driver", message, cause=cause)


def card_name(card: Card) -> str:
    number = "A card" if card.index is None else f"GPU {card.index}"
    return f"{number} at {card.pci_address}" if card.pci_address else number


def _card(host: HostCase, card: Card, asked_for: bool) -> Iterator[Check]:
    """A card that no driver holds is its own fault only where the driver works."""
    inventory = host.inventory
    if card.state == "ready" or inventory is None or (card.state == "hidden" and not asked_for):
        return
    if inventory.driver_version is None or card.problem == inventory.problem is not None:
        return  # the host's own check says why
    problem = card.problem or Problem(code="missing_gpu", message="it could not be used")
    cause, message = known_cause(problem.code), f"{card_name(card)}: {problem.message}."
    status: Status = causes()[cause].status
    if card.state == "left_out":
        cause, message = "no_evidence", f"{card_name(card)} was left out when this was measured."
    if card.state in ("left_out", "hidden"):
        status = "missing"
    gpus = [] if card.index is None else [card.index]
    yield host.check("gpu.present", status, "Card ready to test", message, gpus=gpus, cause=cause)


def check_stages(case: Case) -> Iterator[Check]:
    settings = case.run.settings
    for host in case.hosts:
        held = {(evidence.stage, evidence.gpu) for evidence in host.evidence}
        for stage in settings.planned_stages if host.gpus else []:
            for index in [None] if stage in HOST_STAGES else host.gpus:
                if (stage, index) not in held:
                    message = f"The {stage} stage has no evidence."
                    yield _stage_check(host, stage, index, "missing", message, "no_evidence")
        for evidence in host.evidence:
            if evidence.stage != INVENTORY:
                yield from _stage(host, evidence, settings, whole=not case.is_imported)
            if not case.is_imported:  # other tools' figures are kept under their own names
                yield from _unknown(host, evidence)


def _unknown(host: HostCase, evidence: Evidence) -> Iterator[Check]:
    """A figure that this version cannot judge may be the one that would have failed."""
    if names := sorted({each.metric for each in evidence.measurements} - METRICS.keys()):
        yield host.check(
            "stage.unknown_metrics",
            "error",
            "Metrics that can be judged",
            f"The {evidence.stage} stage holds {listed(names)}, unknown to this version.",
            gpus=[] if evidence.gpu is None else [evidence.gpu],
            stage=evidence.stage,
            cause="unknown_metric",
        )


def _stage_check(
    host: HostCase, stage: str, gpu: int | None, status: Status, message: str, cause: str | None
) -> Check:
    gpus = [] if gpu is None else [gpu]
    return host.check(
        f"stage.{stage}", status, f"Stage {stage}", message, gpus=gpus, stage=stage, cause=cause
    )


def _stage(host: HostCase, evidence: Evidence, settings: Settings, whole: bool) -> Iterator[Check]:
    stage, problem = evidence.stage, evidence.problem
    status: Status = "pass"
    message, cause = "It finished.", None
    if evidence.outcome == "skipped":
        status, message = "skip", sentence(problem.message if problem else "it does not apply")
    elif evidence.outcome == "failed":
        cause = known_cause(problem.code if problem else None)
        # An error in a stage that several GPUs share may be any one's: its counters say whose.
        shared = stage in SHARED_STAGES or _has_troubled_partner(host, evidence)
        own = not shared or cause == "too_hot" or (cause == "gpu_lost" and _is_lost(evidence))
        if not own and causes()[cause].status == "fail":
            cause = "peer_lost" if cause == "gpu_lost" else "cuda_error"
        status = causes()[cause].status
        message = (
            f"The {stage} stage did not finish: {problem.message if problem else 'no reason'}."
        )
        message += f" Its log is {evidence.log}." if evidence.log and cause != "busy" else ""
    elif whole:
        yield from _absent(host, evidence)
        if gaps := [*_unwatched(host, evidence), *_cut_short(evidence, settings)]:
            status, cause = "missing", "no_evidence"
            message = f"The {stage} stage lacks {listed(gaps)}."
    yield _stage_check(host, stage, evidence.gpu, status, message, cause)


def _has_troubled_partner(host: HostCase, evidence: Evidence) -> bool:
    """In a ring, the next GPU's error may end this one's process too."""
    partners = {gpu for each in evidence.integrity for gpu in each.gpus} - {evidence.gpu}
    return any(
        health.lost or health.xids or health.increase("ecc_uncorrected")
        for index in partners & host.gpus.keys()
        for watcher, health in host.gpus[index].watched
        if watcher.stage == evidence.stage
    )


def _is_lost(evidence: Evidence) -> bool:
    return evidence.gpu in evidence.health and evidence.health[evidence.gpu or 0].lost


def _unwatched(host: HostCase, evidence: Evidence) -> Iterator[str]:
    own = list(host.gpus) if evidence.gpu is None else [evidence.gpu]
    did_work = any(each.value for each in evidence.measurements)
    uncounted, unsampled = [], []
    for index in host.gpus if evidence.stage in SHARED_STAGES else own:
        health = evidence.health.get(index)
        if health and health.lost and index not in own:
            continue  # a neighbour that was gone already had no counters to read
        if not (health and health.before and (health.after or health.lost)):
            uncounted.append(index)
        elif index in own and not health.samples and did_work:
            unsampled.append(index)
    for what, gpus in (("error counters", uncounted), ("telemetry", unsampled)):
        if gpus:
            yield f"the {what} of {name_gpus(gpus)}"
    if evidence.stage == "query" and evidence.device is None:
        yield "the card's properties"


def _cut_short(evidence: Evidence, settings: Settings) -> Iterator[str]:
    """Evidence that is judged again may be less than the settings now ask for."""
    asked = {
        "burn.throughput": ("seconds", settings.burn_s),
        "memtest.coverage": ("passes", settings.passes),
    }
    for measurement in (each for each in evidence.measurements if each.metric in asked):
        name, wanted = asked[measurement.metric]
        done = measurement.parameters.get(name)
        if isinstance(done, int | float) and done < wanted:
            yield f"the {wanted:g} {name} that the settings ask for (it has {done:g})"


def _subjects(host: HostCase, evidence: Evidence, scope: Scope) -> list[list[int]]:
    if evidence.gpu is None:
        return [list(host.gpus)]
    if scope == "pair":
        return [[evidence.gpu, other] for other in host.gpus if other != evidence.gpu]
    return [[evidence.gpu]]


def _is_due(entry: Metric | DataTest, evidence: Evidence) -> bool:
    """Evidence does not owe what was added to the catalogue after it was measured."""
    return entry.stage == evidence.stage and entry.since <= evidence.revision


def _absent(host: HostCase, evidence: Evidence) -> Iterator[Check]:
    """A check for each figure and test that a finished stage should hold, and does not."""
    stage = evidence.stage

    def key(gpus: list[int]) -> tuple[int, ...]:
        return () if evidence.gpu is None else tuple(gpus)

    def missing(name: str, title: str, gpus: list[int], what: str) -> Check:
        message = f"The {stage} stage finished, but its evidence lacks {what}."
        return host.check(
            name, "missing", title, message, gpus=gpus, stage=stage, cause="no_evidence"
        )

    figures = {(each.metric, key(each.gpus)): each for each in evidence.measurements}
    # A pair that could not be tried says so once, and is not missing each of its parts.
    untried = {
        key(r.gpus) for r in evidence.integrity if r.error and len(r.gpus) == 2 and not r.part
    }
    metrics = {m.name: m for m in METRICS.values() if _is_due(m, evidence)}
    for metric in metrics.values():
        if metric.kind != "detail" or metric.name in rules().needed_details:
            for gpus in _subjects(host, evidence, metric.scope):
                if (metric.name, key(gpus)) not in figures and key(gpus) not in untried:
                    yield missing(metric.name, metric.title, gpus, metric.name)
    recorded: dict[tuple[str, tuple[int, ...]], set[str]] = defaultdict(set)
    for record in evidence.integrity:
        in_ring = record.test in DATA_TESTS and DATA_TESTS[record.test].scope == "ring"
        recorded[record.test, key(record.gpus[:1] if in_ring else record.gpus)].add(record.part)
    kernels = _kernels(evidence)
    for test in (test for test in DATA_TESTS.values() if _is_due(test, evidence)):
        rule = rules().data_test(test.name)
        for gpus in _subjects(host, evidence, test.scope):
            held, wanted = recorded[test.name, key(gpus)], [*rule.parts, *kernels]
            for part, name in rule.optional_parts.items():
                if name in metrics and not getattr(figures.get((name, key(gpus))), "skipped", None):
                    wanted.append(part)
            lacking = [part for part in wanted if part not in held and key(gpus) not in untried]
            if lacking or not held:
                parts = f" ({listed(lacking)})" if held else ""
                yield missing(test.name, test.title, gpus, test.name + parts)


def _kernels(evidence: Evidence) -> list[str]:
    """The sweep's test has a part for each kernel that it timed."""
    names = (each.parameters.get("kernel") for each in evidence.measurements)
    return [str(name) for name in dict.fromkeys(names) if name]
