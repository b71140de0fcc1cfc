"""Reads one of a fleet's runs, and those that it holds, under the fleet's criteria."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuaccept import __version__
from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_previous, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed, seal_problems
from gpuaccept.judge import judge
from gpuaccept.judge.fleet.members import Member, summarise
from gpuaccept.model.fleet import Roster
from gpuaccept.model.order import OrderInForce
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.verdict import Verdict
from gpuaccept.pipeline.held_runs import (
    SOURCES,
    criterion,
    held_runs,
    keep_own_failures,
    load_as,
    locate,
    mark_of,
    under,
)


@dataclass
class FleetFolder:
    folder: Path
    fleet: Run
    roster: Roster
    orders: dict[str, OrderInForce] = field(default_factory=dict)  # the hosts' latest own


Judged = tuple[Member, Verdict | None]
"""A run, and its whole verdict under the fleet's criteria if that is not its sealed one."""


def read_run(held: FleetFolder, host: str, source: Path) -> list[Judged]:
    """The runs that it resumed, then itself."""
    own, fleet = load_run(source), held.fleet
    own.evidence = [evidence for evidence in own.evidence if evidence.host == host]
    own.info.problems += (doubts := seal_problems(source, own.info))
    if (source / layout.VERDICT).is_file():  # it stopped after judging, if it stopped at all
        own.info.finished = own.info.finished or own.info.started
    run, copy = _under_fleet(own, held, host), held.folder / layout.PREVIOUS / layout.HOSTS / host
    is_compared = layout.is_run(copy)
    previous = _previous(copy) if is_compared else load_previous(source)
    resumed = list(held_runs(source))
    stands = is_sealed(source) and not (doubts or is_compared or resumed or fleet.settings.evidence)
    sealed = load_verdict(source) if stands and _criteria(run) == _criteria(own) else None
    if sealed and not _is_current(sealed, own):
        sealed = None
    withdrawn = {*fleet.info.withdrawn, *own.info.withdrawn}
    order_is_given = fleet.criteria.order and "order" not in held.roster.derived
    keys = [key for key in SOURCES if key != "order" or not order_is_given]

    def judged(path: Path, original: Run, applied: Run, verdict: Verdict | None) -> Judged:
        whole = verdict or judge(applied, previous)
        counts = path.parent == held.folder / layout.HOSTS
        member = summarise(applied, whole, host, None, counts, previous)
        entry, about = member.entry, member.about
        keep_own_failures(entry, original, path, withdrawn, previous, keys)
        entry.is_resumed = path != source
        about.sealed = locate(entry, path, held.folder, verdict)
        about.folder, about.report = entry.folder, entry.report
        return member, None if verdict else whole

    earlier = ((path, load_as(path, host)) for path in resumed)
    members = [
        judged(path, each, under(each, run), None) for path, each in earlier if each.evidence
    ]
    return [*members, judged(source, own, run, sealed)]


def _is_current(sealed: Verdict, run: Run) -> bool:
    """An earlier release's verdict lists no terms, even where there are some."""
    has_terms = run.criteria.order or run.settings.limits
    return sealed.tool_version == __version__ and bool(sealed.terms or not has_terms)


def _under_fleet(own: Run, held: FleetFolder, host: str) -> Run:
    """Each criterion is the fleet's, or where it has none the host's own. Limits add up."""
    fleet, ours, theirs = held.fleet, held.fleet.criteria, own.criteria
    lost = {
        key for key in SOURCES if fleet.info.withdrawn and mark_of(own, key) in fleet.info.withdrawn
    }
    named = {limit.metric for limit in fleet.settings.limits}
    limits = [
        each for each in own.settings.limits if each.metric not in named and "limits" not in lost
    ]
    keys = ("gpus", "regression", "order", "baseline", "previous", "repairs")
    settings: dict[str, object] = {"regression": {}} if "regression" in lost else {}
    settings |= {key: value for key in keys if (value := getattr(fleet.settings, key))}
    criteria = Criteria(
        ours.baseline or (None if "baseline" in lost else theirs.baseline),
        ours.order or (None if "order" in lost else held.orders.get(host, theirs.order)),
        ours.waivers
        + (theirs.waivers if host in held.roster.own_waivers or not ours.waivers else []),
        ours.repairs,
    )
    given = own.settings.model_copy(update=settings | {"limits": limits + fleet.settings.limits})
    return replace(own, settings=given, criteria=criteria)


def _criteria(run: Run) -> tuple[object, ...]:
    """All that a run's own verdict depends on. Repairs bear on it through the delivery note."""
    order, repairs = run.criteria.order, [each.as_written for each in run.criteria.repairs]
    limits = (criterion(run, key) for key in SOURCES if key != "previous")
    return (
        *limits,
        run.criteria.waivers,
        run.settings.gpus,
        bool(order and order.serials) and repairs,
    )


def _previous(copy: Path) -> Run:
    previous = load_run(copy)
    previous.info.problems += seal_problems(copy, previous.info)
    return previous
