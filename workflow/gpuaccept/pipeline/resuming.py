"""What a resumed run need not measure again. The ledger remembers the failures of the rest."""

from collections.abc import Sequence

from gpuaccept.judge.case import LISTED_BY, Case
from gpuaccept.judge.examining import examine
from gpuaccept.judge.ledger.closing import Trouble, closing_of
from gpuaccept.judge.ledger.entries import Entry, entry_of
from gpuaccept.judge.ledger.settling import settle
from gpuaccept.judge.ledger.sites import Estate
from gpuaccept.judge.retest import UPSETS
from gpuaccept.model.effort import planned_specs, redefined_stages
from gpuaccept.model.equipment import tests_folders
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Host
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.repairs import Repair
from gpuaccept.model.run import Run
from gpuaccept.model.settings import Settings
from gpuaccept.stages.jobs import ready_cards


def kept_evidence(
    earlier: Run,
    now: Host | None,
    settings: Settings,
    previous: Run | None = None,
    held: Sequence[Entry] = (),
    repairs: Sequence[Repair] = (),
) -> list[Evidence]:
    """The evidence that still proves what `settings` ask.

    `previous` is the run that `earlier` was compared with, and `held` those that it resumed.
    """
    then = next((each.inventory for each in earlier.evidence if each.stage == INVENTORY), None)
    measured = [each for each in earlier.evidence if each.stage != INVENTORY]
    if not any(each.health or each.gpu is not None for each in measured):
        return []  # no GPU was reached, so the driver may have been mended since
    name = earlier.info.name
    if then is None:
        raise UsageError(f"resume: run {name} has lost its inventory. Start a new run")
    if change := _change(then, now):
        raise UsageError(
            f"resume: {change} since run {name}. Start a new run, or judge that one as it "
            f"stands with evidence={name}"
        )
    assert now
    case = Case(earlier, previous)
    entry = entry_of(case, case.hosts[0], [check for check in examine(case)[0] if check.host])
    due = _due(Estate([*held, entry], settings, repairs), has_rebooted=now.boot_id != then.boot_id)
    lacking = {(each.stage, each.gpu) for each in measured if not _proves(each, entry, settings)}
    due |= {stage for stage, _ in lacking if settings.catalogue.spec(stage).is_joint}
    # The other hosts need it at their meeting, and the ledger keeps what the last one proved.
    due |= {e.stage for e in measured if settings.catalogue.spec(e.stage).spans_hosts}
    kept = [e for e in measured if e.stage not in due and (e.stage, e.gpu) not in lacking]
    for evidence in kept:
        evidence.move_to(now.name)
    if kept:  # it was measured under the variables of that time
        now.environment = then.environment | now.environment
        now.neutralised = sorted({*then.neutralised, *now.neutralised})
    return kept


def _due(estate: Estate, has_rebooted: bool) -> set[str]:
    """The stages to measure again, though they ran to their end."""
    entry, settings = estate.entries[-1], estate.plan
    standing = settle(estate).open
    troubles = (trouble for each in standing for trouble in each.troubles)
    due = {trouble.spec.name for trouble in troubles if _could_close(trouble, settings)}
    unseen = (each.efforts for each in standing if each.check.cause == "replacement_unseen")
    due |= {stage for efforts in unseen for stage in efforts if stage in LISTED_BY.values()}
    is_upset = has_rebooted or any(check.cause in UPSETS for check in entry.troubles)
    for spec in planned_specs(settings):
        reads_links = spec.always or spec.holds == "path" or spec.name in LISTED_BY.values()
        if (is_upset and reads_links) or (spec.seeded and settings.seed != entry.settings.seed):
            due.add(spec.name)
    return {*due.intersection(settings.planned_stages), *redefined_stages(entry.settings, settings)}


def _could_close(trouble: Trouble, settings: Settings) -> bool:
    """Resuming is no second try at a failure that nobody has mended."""
    closing = closing_of(trouble.check)
    is_ripe = any(trouble.repairs()) or (closing, trouble.check.status) == ("pass", "error")
    is_long_enough = settings.effort(trouble.spec) >= trouble.effort
    return closing in ("pass", "repair") and is_ripe and is_long_enough


def _proves(evidence: Evidence, entry: Entry, settings: Settings) -> bool:
    spec, proof = (
        settings.catalogue.spec(evidence.stage),
        entry.proofs[evidence.stage, evidence.gpu],
    )
    is_disturbed = any(health.busy for health in evidence.health.values())
    tested = {gpu for gpu in entry.measured if spec.is_per_gpu}
    is_joined = proof.company >= tested and all(entry.proofs_of(spec.name, tested))
    is_thorough = spec.name not in settings.planned_stages or proof.effort >= settings.effort(spec)
    if tests_folders(spec):
        folders = {part.name for found in evidence.measurements for part in found.subjects}
        is_thorough &= folders.issuperset(settings.disks)
    return proof.is_whole and is_thorough and not is_disturbed and (is_joined or not spec.is_joint)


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
