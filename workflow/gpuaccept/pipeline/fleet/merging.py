"""Makes a fleet's folder from runs that exist: by `merge`, or to judge a fleet again."""

import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from gpuaccept.archive import layout
from gpuaccept.archive.folder import find_run, load_run
from gpuaccept.archive.seal import is_sealed, seal_digest, seal_problems
from gpuaccept.model.errors import UsageError
from gpuaccept.model.fleet import Roster
from gpuaccept.model.hostnames import absent_hosts, expand_hosts
from gpuaccept.model.order import OrderInForce
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.settings import (
    Is,
    Settings,
    UserConfig,
    keys_with,
    make_settings,
    where_runs_are,
)
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.attachments import attach
from gpuaccept.pipeline.fleet.folder import (
    adopt,
    copy_run,
    create_fleet,
    host_of,
    load_roster,
    runs_in,
)
from gpuaccept.pipeline.fleet.previous import find_previous, store_previous_hosts, survey_of
from gpuaccept.pipeline.plan import Plan, make_plan

T = TypeVar("T")
_UNNAMED = ("localhost", "localhost.localdomain")


@dataclass(frozen=True)
class Candidate:
    host: str
    folder: Path
    run: Run  # without its evidence

    @property
    def age(self) -> tuple[float, ...]:
        """Times are whole seconds, so the files' own times part runs of the same second."""
        info = self.run.info
        within_fleet = any(map(layout.is_fleet, self.folder.parents[:3]))
        written = 0 if within_fleet else (self.folder / layout.INFO).stat().st_mtime
        return info.started.timestamp(), (info.finished or info.started).timestamp(), written


def merge_runs(refs: Sequence[str], given: UserConfig) -> Path:
    """A fleet among `refs` brings its runs, its expected hosts, its criteria and its previous."""
    results = Path(where_runs_are(given).results)
    folders = list(dict.fromkeys(find_run(ref, results) for ref in refs))
    fleets = {f: load_run(f, with_evidence=False) for f in folders if layout.is_fleet(f)}
    found = [pair for f in folders for pair in (runs_in(f) if f in fleets else [(host_of(f), f)])]
    by_host = _by_host(found)
    if not by_host:
        raise UsageError("none of these runs holds a host's evidence")
    latest = [runs[-1] for runs in by_host.values()]
    origin = _one_origin([each for runs in by_host.values() for each in runs]).info.origin
    inherited = next(reversed(fleets.values()), None)
    if inherited:
        limits = _one_of(fleets, "limits", given, lambda fleet: fleet.settings.limits) or []
        stored = inherited.settings.model_copy(update={"previous": None, "limits": limits})
    else:
        stored = _usual_plan([each.run.settings for each in latest])
    order = _one_of(fleets, "order", given, lambda fleet: fleet.criteria.order, terms_of)
    waivers = {w.model_dump_json(): w for fleet in fleets.values() for w in fleet.criteria.waivers}
    criteria = Criteria(
        _one_of(fleets, "baseline", given, lambda fleet: fleet.criteria.baseline),
        order or _shared_order(latest),
        list(waivers.values()),
    )
    plan = make_plan(given, stored=replace(latest[0].run, settings=stored, criteria=criteria))
    run = plan.new_run(origin)
    run.info.started = min(each.run.info.started for each in latest)
    roster = Roster()
    for folder, fleet in fleets.items():
        run.info.problems += [*fleet.info.problems, *seal_problems(folder, fleet.info)]
        theirs = load_roster(folder)
        roster.expected += absent_hosts(theirs.expected, roster.expected)
        roster.problems |= theirs.problems
    for each in latest:  # a run from outside those fleets has overtaken its job's trouble
        if not any(each.folder.is_relative_to(folder) for folder in fleets):
            roster.problems.pop(each.host, None)
    runs = [(host, each.folder) for host, same in by_host.items() for each in same]
    return open_fleet(plan, run, roster, runs, compared=_compared_with(fleets), merged=list(fleets))


def _one_of(
    fleets: Mapping[Path, Run],
    key: str,
    given: UserConfig,
    criterion: Callable[[Run], T | None],
    terms: Callable[[T], object] = repr,
) -> T | None:
    """A criterion that any of the fleets has. To drop one of two would drop its failures."""
    found = {terms(own): (f, own) for f, fleet in fleets.items() if (own := criterion(fleet))}
    if len(found) > 1 and key not in given:
        (one, _), (other, _), *_ = found.values()
        raise UsageError(
            f"{key}: fleets {one} and {other} differ in this. Give the one that holds for the whole"
        )
    return next((own for _, own in found.values()), None)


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
    for host, folder in distinct.values():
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
    return {host: sorted(runs, key=lambda each: each.age) for host, runs in hosts.items()}


def _one_origin(candidates: Sequence[Candidate]) -> Run:
    origins = {each.run.info.origin: each for each in candidates}
    if len(origins) > 1:
        kinds = ", ".join(f"{e.folder} ({e.host}) is {origin}" for origin, e in origins.items())
        raise UsageError(f"a fleet is made of one kind of evidence, but {kinds}")
    return candidates[0].run


def _usual_plan(all_settings: Sequence[Settings]) -> Settings:
    """What most hosts ran; in a tie, the most thorough."""

    def effort(settings: Settings) -> tuple[int, float, int, str]:
        stages = settings.planned_stages
        return len(stages), settings.burn_s, settings.passes, ",".join(stages)

    counts = Counter(map(effort, all_settings))
    usual = max(all_settings, key=lambda settings: (counts[effort(settings)], effort(settings)))
    defaults = dict(make_settings({}))
    others = {key: value for key, value in defaults.items() if key not in keys_with(Is.PLAN)}
    sites = {name: stage for each in all_settings for name, stage in each.site_stages.items()}
    return usual.model_copy(update=others | {"site_stages": sites | usual.site_stages})


def terms_of(order: OrderInForce | None) -> str | None:
    """Equal for the same order, wherever its delivery note was kept."""
    return order.model_dump_json(exclude={"order": {"serials"}}) if order else None


def _shared_order(latest: Sequence[Candidate]) -> OrderInForce | None:
    orders = {terms_of(order): order for each in latest if (order := each.run.criteria.order)}
    return next(iter(orders.values())) if len(orders) == 1 else None


def inherit(plan: Plan, run: Run) -> tuple[Roster, list[tuple[str, Path]]]:
    """Make `run` the child of the plan's parent. Returns that one's roster and runs."""
    assert plan.parent
    info = load_run(plan.parent, with_evidence=False).info
    run.info.parent = plan.descent_from(info)
    run.info.origin = info.origin
    run.info.started = run.info.started if plan.settings.resume else info.started
    if not layout.is_fleet(plan.parent):
        return Roster(), [(host_of(plan.parent), plan.parent)]
    run.info.problems = [*info.problems, *seal_problems(plan.parent, info)]
    return load_roster(plan.parent), runs_in(plan.parent)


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
    if plan.settings.hosts:
        roster.expected += absent_hosts(expand_hosts(plan.settings.hosts), roster.expected)
    kept = plan.parent / layout.PREVIOUS if plan.parent and "previous" not in plan.given else None
    previous = None if "previous" in plan.given else compared
    if plan.settings.previous and not kept:
        latest = dict.fromkeys(to_come, Path()) | dict(runs)
        previous = find_previous(run, [survey_of(path, host) for host, path in latest.items()])
    folder = create_fleet(plan.folder.parent, run, roster)
    try:
        parents = [plan.parent] if plan.parent and layout.is_fleet(plan.parent) else []
        attach(folder, plan.settings.attach, [*parents, *merged])
        for host, source in runs:
            adopt(folder, host, source)
        if previous:
            store_previous_hosts(folder, *previous)
        elif kept and plan.parent and layout.is_fleet(plan.parent):
            copy_run(kept, folder / layout.PREVIOUS)
    except BaseException:  # it holds only copies so far, and half a fleet must not be judged
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return folder
