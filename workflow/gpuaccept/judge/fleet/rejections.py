"""What became of each failure in a run that a later one replaced. Only a fair retest clears it."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuaccept.judge.fleet.attendance import cards_of
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.fleet.retests import cards_present, label_of, whereabouts
from gpuaccept.model.effort import less_effort
from gpuaccept.model.fleet import Departed
from gpuaccept.model.verdict import Check, Finding, GpuVerdict

Place = tuple[Member, list[int]]
"""A run, and a card's index in it; no index for the host itself."""


class Failure(NamedTuple):
    run: Member
    finding: Finding
    check: Check  # the telling one
    card: GpuVerdict | None


def follow_rejections(
    runs: Sequence[Member], failures: Sequence[Failure]
) -> tuple[list[Check], list[Departed]]:
    """`runs` are oldest first for each host."""
    latest = {run.name: run for run in runs if run.about.counts}
    tested, present = cards_of(runs), cards_present(list(latest.values()))
    checks: dict[tuple[object, ...], Check] = {}
    departed: dict[tuple[object, ...], Departed] = {}
    for earlier, finding, failed, card in failures:
        if card:
            tests = [(run, [gpu.index]) for run, gpu in whereabouts(earlier, card, tested)]
            homes = [(run, [gpu.index]) for run, gpu in whereabouts(earlier, card, present)]
        else:
            tests = [(run, []) for run in runs if _is_same_machine(earlier, run)]
            homes = [place for place in tests if place[0].about.counts]
        since = [run for run, _ in tests if _is_later(run, earlier, runs)]
        if failed.kind == "data" and failed.subjects:
            since = []  # no later pass clears a part's wrong data
        elif failed.kind == "data":
            if homes:
                continue  # retests.py keeps it failed
        elif any(not _lack(run, earlier, failed) for run in since):
            continue
        for home in homes:
            why = _lack(home[0], earlier, failed) if home[0] in since else "has not tested it since"
            unsettled = _unsettled(home, earlier, finding, why)
            checks[home[0].name, *home[1], finding.cause] = unsettled
        if not homes:
            key = (earlier.name, card and label_of(card), finding.cause)
            departed[key] = gone = _departed(earlier, finding, card)
            if host := latest.get(earlier.name):
                checks[key] = _warning(host, gone)
    return list(checks.values()), list(departed.values())


def _is_same_machine(earlier: Member, run: Member) -> bool:
    return run.name == earlier.name and not earlier.has_other_cards_than(run)


def _is_later(run: Member, earlier: Member, runs: Sequence[Member]) -> bool:
    if run.name == earlier.name:
        return runs.index(run) > runs.index(earlier)
    return run.about.started >= earlier.about.started


def _lack(run: Member, earlier: Member, failed: Check) -> str | None:
    """Why this run could not have shown the failure again."""
    settings, before, criteria = (
        run.outline.settings,
        earlier.outline.settings,
        run.outline.criteria,
    )
    spec = before.catalogue.stages.get(failed.stage or "")
    if spec and spec.name not in settings.planned_stages:
        return f"has no {spec.name} stage"
    if spec and (gap := less_effort(spec, settings, before)):
        return f"has {gap}"
    then, now = (each.site_stages.get(failed.stage or "") for each in (before, settings))
    if then and now and (then.expect, then.forbid) != (now.expect, now.forbid):
        return f"looks for other words in the output of {failed.stage}"
    sources = {
        "config": ("limits", settings.limits),
        "order": ("order", criteria.order),
        "baseline": ("baseline", criteria.baseline),
        "previous": ("previous run", run.verdict.previous),
    }
    name, given = sources.get(failed.source or "", ("", True))
    return None if given else f"is not judged against the {name}"


def _unsettled(home: Place, earlier: Member, finding: Finding, why: str | None) -> Check:
    run, gpus = home
    message = (
        f"It was rejected in run {earlier.about.run} of {earlier.name}, and run {run.about.run} "
        f"{why}. {finding.title}. {finding.message}"
    )
    return run.host.check(
        "fleet.retest", "missing", "Retest", message, gpus=gpus, cause="not_retested", kind="fleet"
    )


def _departed(earlier: Member, finding: Finding, card: GpuVerdict | None) -> Departed:
    return Departed(
        host=earlier.name,
        run=earlier.about.run,
        card=card,
        title=finding.title,
        message=finding.message,
        supports_return=finding.supports_return,
    )


def _warning(latest: Member, gone: Departed) -> Check:
    what = f"its GPU {gone.card.index} ({label_of(gone.card)})" if gone.card else "another machine"
    message = (
        f"Run {gone.run} of this host rejected {what}, which is in no host's latest run. "
        f"{gone.title}. {gone.message}"
    )
    return latest.host.check(
        "fleet.departed",
        "warn",
        "Rejected earlier",
        message,
        cause="rejected_and_gone",
        kind="fleet",
    )
