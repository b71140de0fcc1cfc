"""What a resumed run keeps of the run before it."""

from gpuaccept.judge import judge
from gpuaccept.judge.rules import rules
from gpuaccept.model.effort import less_effort, redefined_stages
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.health import Counters
from gpuaccept.model.inventory import Host, Problem
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.run import Run
from gpuaccept.model.settings import Settings
from gpuaccept.model.verdict import Check
from gpuaccept.stages.jobs import IN_PROGRESS, UNFINISHED, cut_off, ready_cards

_FINAL = ("died", "too_hot", "gpu_lost", "ecc_error", "nvlink_errors", "command_rejects")
_DISTRESS = {"sw_thermal", "hw_thermal", "power_brake"}


def kept_evidence(
    earlier: Run, now: Host | None, settings: Settings, previous: Run | None = None
) -> list[Evidence]:
    """Finished evidence, and unfinished evidence that shows damage: resuming wipes no fault.

    `previous` is the run that `earlier` was compared with.
    """
    kept = _kept(earlier, now, settings, previous)
    redefined = redefined_stages(earlier.settings, settings)
    if stage := next((each.stage for each in kept if each.stage in redefined), None):
        raise UsageError(
            f"site_stages: run {earlier.info.name} found a fault in {stage}, so another command "
            "or other patterns cannot take its place. Resume with the old ones, or start a new run"
        )
    return kept


def _kept(
    earlier: Run, now: Host | None, settings: Settings, previous: Run | None
) -> list[Evidence]:
    then = next((each.inventory for each in earlier.evidence if each.stage == INVENTORY), None)
    measured = [each for each in earlier.evidence if each.stage != INVENTORY]
    if not measured:
        return []
    name = earlier.info.name
    checks = judge(earlier, previous).checks
    faulted = _faulted(earlier, checks)
    frozen = {(c.stage, *c.gpus) for c in checks if (c.cause, c.status) == ("stood_still", "error")}
    if not any(each.health or each.gpu is not None for each in measured) and now:
        # No GPU was reached, so the driver may have been mended since.
        kept = [e for e in measured if (e.stage, e.gpu) in faulted or _shows_damage(e)]
        for evidence in kept:
            evidence.move_to(now.name)
        return kept
    if then is None:
        raise UsageError(f"resume: run {name} has lost its inventory. Start a new run")
    if change := _change(then, now):
        raise UsageError(
            f"resume: {change} since run {name}. Start a new run, or judge that one as it "
            f"stands with evidence={name}"
        )
    assert now
    kept = []
    for evidence in measured:
        evidence.move_to(now.name)
        rebooted = now.boot_id is None or now.boot_id != then.boot_id
        under_load = settings.catalogue.spec(evidence.stage).full_load or evidence.alongside
        if under_load and IN_PROGRESS in evidence.notes and rebooted:
            cut_off(evidence, _death(evidence))
        elif IN_PROGRESS in evidence.notes:
            cut_off(evidence, UNFINISHED)
        job = evidence.stage, evidence.gpu
        done = job not in frozen and _is_done(evidence, earlier.settings, settings)
        if done or job in faulted or _shows_damage(evidence):
            kept.append(evidence)
    if kept:  # it was measured under the variables of that time
        now.environment = then.environment | now.environment
        now.neutralised = sorted({*then.neutralised, *now.neutralised})
    return kept


def _faulted(run: Run, checks: list[Check]) -> set[tuple[str | None, int | None]]:
    """The stages and GPUs whose evidence, whole or not, has failed a check."""
    failed = [check for check in checks if check.status == "fail"]
    compared = {check.stage for check in failed if check.against == "siblings"}
    # That cards disagreed shows only while all of them keep their evidence.
    disputed = {check.stage for check in failed if check.cause == "cards_disagree"}
    # A pair's figure is in the evidence of its first GPU, and a host's in that of none.
    faulted = {
        (c.stage, gpu) for c in failed for gpu in (*c.gpus[: 1 if c.is_pair else None], None)
    }
    return faulted | {
        (each.stage, each.gpu)
        for each in run.evidence
        if each.stage in disputed or (each.stage in compared and _is_whole(each))
    }


def _change(then: Host, now: Host | None) -> str | None:
    if now is None or now.problem:
        why = f" ({now.problem.message})" if now and now.problem else ""
        return f"the GPUs can no longer be reached{why}"
    if now.driver_version != then.driver_version:
        return f"the driver has changed from {then.driver_version} to {now.driver_version}"
    before, after = (
        {card.index: card.uuid or card.pci_address for card in ready_cards(host)}
        for host in (then, now)
    )
    changed = sorted(str(n) for n in before.keys() | after.keys() if before.get(n) != after.get(n))
    return f"the GPUs under test have changed (GPU {', '.join(changed)})" if changed else None


def _death(evidence: Evidence) -> Problem:
    samples = [sample for health in evidence.health.values() for sample in health.samples]
    when = f", {samples[-1].t:.0f} s into the {evidence.stage} stage" if samples else ""
    return Problem(code="died", message=f"the machine died under load{when}")


def _is_done(evidence: Evidence, earlier: Settings, settings: Settings) -> bool:
    spec = settings.catalogue.spec(evidence.stage)
    asks_more = (
        less_effort(spec, earlier, settings)
        or (spec.seeded and settings.seed != earlier.seed)
        or spec.name in redefined_stages(earlier, settings)
    )
    return _is_whole(evidence) and not asks_more


def _is_whole(evidence: Evidence) -> bool:
    disturbed = any(health.busy for health in evidence.health.values())
    return evidence.outcome != "failed" and not disturbed


def _shows_damage(evidence: Evidence) -> bool:
    if any(record.errors for record in evidence.integrity):
        return True
    if evidence.problem and evidence.problem.code in _FINAL:
        return True
    return any(
        health.lost
        or any(rules().xid(number).status != "pass" for number in health.xids or ())
        or any(map(health.increase, Counters.model_fields))
        or any(_DISTRESS.intersection(sample.reasons or ()) for sample in health.samples)
        for health in evidence.health.values()
    )
