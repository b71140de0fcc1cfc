"""Makes a fleet's folder from runs that exist: by `merge`, or to judge a fleet again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record, whole_or_absent
from gpuaccept.archive.folder import copy_run, find_run, load_run
from gpuaccept.archive.seal import is_sealed, seal_digest, seal_problems
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence, evidence_path
from gpuaccept.model.fleet import Overview, Remembered, Roster
from gpuaccept.model.hostnames import absent_hosts, expand_hosts
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.run import Run
from gpuaccept.model.settings import LAST, UserConfig, where_runs_are
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.attachments import attach
from gpuaccept.pipeline.fleet.folder import adopt, create_fleet, host_of, load_roster, runs_in
from gpuaccept.pipeline.fleet.inheriting import inherited_criteria, is_given, pinned_waivers
from gpuaccept.pipeline.fleet.previous import (
    find_previous,
    store_courses,
    store_previous_hosts,
    survey_of,
)
from gpuaccept.pipeline.held_runs import SOURCES, held_runs, withdrawn_by
from gpuaccept.pipeline.plan import Plan, make_plan
from gpuaccept.pipeline.progress import step, steps

_UNNAMED = ("localhost", "localhost.localdomain")


@dataclass(frozen=True)
class Candidate:
    host: str
    folder: Path
    run: Run  # without its evidence

    @property
    def age(self) -> tuple[float, ...]:
        """When it measured, and then when it was judged. A run's own times are whole seconds."""
        info, surveyed = self.run.info, self.run.info.started
        with suppress(UsageError):
            survey = self.folder / evidence_path(self.host, None, INVENTORY)
            surveyed = read_record(Evidence, survey).started or surveyed
        times = info.started, surveyed, info.finished or info.started
        return *(time.timestamp() for time in times), bool(info.parent)


def merge_runs(refs: Sequence[str], given: UserConfig) -> Path:
    """A fleet among `refs` brings its runs, its expected hosts, its criteria and its previous."""
    results = Path(where_runs_are(given).results)
    opened = (find_run(ref, results) for ref in steps("Opening runs", refs, len(refs)))
    folders = list(dict.fromkeys(opened))
    loaded = {f: load_run(f, with_evidence=False) for f in folders if layout.is_fleet(f)}
    fleets = dict(sorted(loaded.items(), key=lambda e: (str(e[1].info.finished), e[1].info.name)))
    found = [pair for f in folders for pair in (runs_in(f) if f in fleets else [(host_of(f), f)])]
    by_host = _by_host(found)
    if not by_host:
        raise UsageError("none of these runs holds a host's evidence")
    candidates = [each for runs in by_host.values() for each in runs]
    origin = _one_origin(candidates).info.origin
    loose = [each.run for each in candidates if each.folder in folders]
    own = {host: [each.run for each in runs] for host, runs in by_host.items()}
    settings, criteria, roster = inherited_criteria(fleets, own, loose, given)
    plan = make_plan(given, stored=replace(candidates[0].run, settings=settings, criteria=criteria))
    run = plan.new_run(origin)
    run.info.started = min(each.run.info.started for each in candidates)
    for folder, fleet in fleets.items():
        run.info.problems += [*fleet.info.problems, *seal_problems(folder, fleet.info)]
        run.info.withdrawn += fleet.info.withdrawn
        theirs = load_roster(folder)
        roster.remembered += _failures_of(folder, theirs)
        roster.expected += absent_hosts(theirs.expected, roster.expected)
        roster.problems |= {
            host: problem
            for host, problem in theirs.problems.items()
            if not _is_overtaken(folder, host, by_host.get(host, []))
        }
    runs = [(each.host, each.folder) for each in candidates]
    return open_fleet(plan, run, roster, runs, compared=_compared_with(fleets), merged=list(fleets))


def _failures_of(fleet: Path, roster: Roster) -> list[Remembered]:
    with suppress(UsageError):  # it did not finish, or its seal tells of the damage
        return read_record(Overview, fleet / layout.OVERVIEW).failures
    return roster.remembered


def _is_overtaken(fleet: Path, host: str, runs: Sequence[Candidate]) -> bool:
    """Whether a host has a later run than any that the fleet with its job's trouble holds."""
    own = fleet / layout.HOSTS / host
    if not runs or not layout.is_run(own):
        return bool(runs)
    return runs[-1].age[:2] > Candidate(host, own, load_run(own, with_evidence=False)).age[:2]


def _compared_with(fleets: Iterable[Path]) -> tuple[Run, dict[str, Path]] | None:
    """What the fleets were compared with, so that their regressions are found again."""
    copies = [copy for fleet in fleets if (copy := fleet / layout.PREVIOUS).is_dir()]
    if not copies:
        return None
    heading, *others = (load_run(copy, with_evidence=False) for copy in copies)
    heading.info.problems += [problem for other in others for problem in other.info.problems]
    heading.info.name = listed(dict.fromkeys(each.info.name for each in (heading, *others)))
    return heading, {run.name: run for copy in copies for run in layout.host_runs(copy)}


def _by_host(found: Sequence[tuple[str, Path]]) -> dict[str, list[Candidate]]:
    """Oldest first. Copies of one run count once."""
    distinct = {seal_digest(run) if is_sealed(run) else run: (host, run) for host, run in found}
    hosts = defaultdict(list)
    for host, folder in steps("Reading runs", distinct.values(), len(distinct)):
        hosts[host].append(Candidate(host, folder, load_run(folder, with_evidence=False)))
    for host in (host for host in hosts if host.lower() in _UNNAMED):
        cards = [{card.uuid for card in survey_of(e.folder, host).cards} for e in hosts[host]]
        for each, uuids in zip(hosts[host], cards, strict=True):
            if uuids and cards[0] and uuids.isdisjoint(cards[0]):
                raise UsageError(
                    f"runs {hosts[host][0].folder} and {each.folder} are of different machines, "
                    f"both called {host}. Name each with `gpuaccept judge RUN --host NAME`, and "
                    "merge those runs"
                )
    for runs in (runs for runs in hosts.values() if len(runs) > 1):
        runs.sort(key=lambda each: (each.age, each.run.info.name))
    return dict(sorted(hosts.items()))


def _one_origin(candidates: Sequence[Candidate]) -> Run:
    origins = {each.run.info.origin: each for each in candidates}
    if len(origins) > 1:
        kinds = ", ".join(f"{e.folder} ({e.host}) is {origin}" for origin, e in origins.items())
        raise UsageError(f"a fleet is made of one kind of evidence, but {kinds}")
    return candidates[0].run


def inherit(plan: Plan, run: Run) -> tuple[Roster, list[tuple[str, Path]]]:
    """Make `run` the child of the plan's parent. Returns that one's roster and runs."""
    assert plan.parent
    parent = load_run(plan.parent, with_evidence=False)
    info = parent.info
    run.info.parent = plan.descent_from(info)
    run.info.origin = info.origin
    run.info.started = run.info.started if plan.settings.resume else info.started
    if not layout.is_fleet(plan.parent):
        return Roster(), [(host_of(plan.parent), plan.parent)]
    run.info.problems = [*info.problems, *seal_problems(plan.parent, info)]
    roster, runs = load_roster(plan.parent), runs_in(plan.parent)
    held = (path for _, run in runs for path in (run, *held_runs(run)))
    replaced = plan.given if plan.settings.evidence else ()
    run.info.withdrawn = [*info.withdrawn, *withdrawn_by(replaced, parent, held)]
    lost = {SOURCES[key] for key in replaced if key in SOURCES}
    failures = _failures_of(plan.parent, roster)
    roster.remembered = [each for each in failures if each.check.source not in lost]
    if plan.settings.resume and "waivers" not in plan.given:
        hosts = expand_hosts(plan.settings.hosts) if plan.settings.hosts else []
        waivers = pinned_waivers(plan.parent, parent, hosts, roster.expected)
        run.criteria = replace(run.criteria, waivers=waivers)
    return roster, runs


def open_fleet(
    plan: Plan,
    run: Run,
    roster: Roster,
    runs: Sequence[tuple[str, Path]],
    to_come: Sequence[str] = (),
    compared: tuple[Run, dict[str, Path]] | None = None,
    merged: Sequence[Path] = (),
) -> Path:
    """Write the folder. `runs` are oldest first, and the hosts `to_come` are yet to be measured."""
    roster.derived = [key for key in roster.derived if not is_given(key, plan.given)]
    roster.own_waivers = [] if "waivers" in plan.given else roster.own_waivers
    if plan.settings.hosts:
        roster.expected += absent_hosts(expand_hosts(plan.settings.hosts), roster.expected)
    kept = plan.parent / layout.PREVIOUS if plan.parent and "previous" not in plan.given else None
    previous = None if "previous" in plan.given else compared
    surveys = []
    if plan.settings.previous and not kept:
        latest = dict.fromkeys(to_come, Path()) | dict(runs)
        surveys = [survey_of(path, host) for host, path in latest.items()]
        previous = find_previous(run, surveys)
    with whole_or_absent(folder := create_fleet(plan.folder.parent, run, roster)):
        parents = [plan.parent] if plan.parent and layout.is_fleet(plan.parent) else []
        attach(folder, plan.settings.attach, [*parents, *merged])
        for host, source in steps("Copying runs", runs, len(runs)):
            adopt(folder, host, source)
        if previous:
            with step("Copying the previous runs"):
                store_previous_hosts(folder, *previous)
            if surveys and plan.settings.previous == LAST:
                store_courses(folder, run, surveys)
        elif kept and plan.parent and layout.is_fleet(plan.parent):
            copy_run(kept, folder / layout.PREVIOUS)
    return folder
