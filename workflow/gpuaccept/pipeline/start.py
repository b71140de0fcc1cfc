"""Makes a new run's folder: after surveying the host, or from an earlier run's evidence."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import check_room, copy_files, whole_or_absent
from gpuaccept.archive.folder import (
    create_run,
    load_previous,
    load_run,
    store_previous,
    write_courses,
)
from gpuaccept.archive.history import resolve_previous
from gpuaccept.archive.seal import list_files, seal_problems
from gpuaccept.archive.stored_settings import load_settings
from gpuaccept.model.courses import Course
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Host, Problem
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.run import Run, aware
from gpuaccept.model.settings import LAST
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.attachments import attach
from gpuaccept.pipeline.machines import host_to_measure, simulated_machine, survey_job
from gpuaccept.pipeline.plan import Plan
from gpuaccept.pipeline.progress import say
from gpuaccept.pipeline.selection import check_named_cards, select_cards
from gpuaccept.stages.jobs import conclude
from gpuaccept.stages.runner import supervise

_REMADE = {
    *(
        layout.INFO,
        layout.SETTINGS,
        layout.STAGES,
        layout.ATTACHMENTS,
        layout.LIMITS,
        layout.ORDER,
        layout.WAIVERS,
        layout.REPAIRS,
        layout.README,
    ),
    *(layout.VERDICT, layout.REPORT, layout.SUMS, layout.SIGNATURE, layout.SIGNER, layout.PREVIOUS),
}


def start_run(
    plan: Plan, blocked: Problem | None = None, waiting: Callable[[float], None] = lambda s: None
) -> Path:
    """With `blocked`, the host is left alone and the run records why."""
    if plan.is_fleet:
        from gpuaccept.pipeline.fleet.jobs import start_fleet

        return start_fleet(plan)
    if plan.settings.evidence:
        return _judge_again(plan)
    spec = simulated_machine(plan.settings)
    run = plan.new_run("simulated" if spec else "measured")
    job = survey_job(plan.settings, spec)
    # The survey may yet show the request to be wrong, and then no folder is left behind.
    with tempfile.TemporaryDirectory(prefix="gpuaccept-") as scratch:
        if blocked:
            conclude(survey := job.blank_evidence(), blocked)
            survey.log = None
        else:
            [survey] = supervise([job], Path(scratch), waiting)
        select_cards(survey, plan)
        kept: list[Evidence] = []
        if plan.parent:
            kept = _kept(plan, _inherit(plan, run), survey.inventory)
        run.evidence = [survey, *kept]
        with whole_or_absent(folder := open_run(plan, run)):
            copy_files(Path(scratch), folder, [survey.log] if survey.log else [])
            if plan.parent:
                logs = {evidence.log for evidence in kept}
                copy_files(plan.parent, folder, [n for n in list_files(plan.parent) if n in logs])
    return folder


def _kept(plan: Plan, earlier: Run, now: Host | None) -> list[Evidence]:
    from gpuaccept.pipeline.held_runs import resumed_entries  # these load the judge
    from gpuaccept.pipeline.resuming import kept_evidence

    assert plan.parent
    previous = load_previous(plan.parent)
    held = resumed_entries(plan.parent, earlier, previous)
    for problem in earlier.unreadable:
        say(f"Not kept from run {earlier.info.name}: {problem.message}")
    return kept_evidence(earlier, now, plan.settings, previous, held, plan.criteria.repairs)


def preview_host(plan: Plan) -> Host | None:
    """The host as a run would find it now. Nothing is kept."""
    with tempfile.TemporaryDirectory(prefix="gpuaccept-") as scratch:
        [survey] = supervise(
            [survey_job(plan.settings, simulated_machine(plan.settings))], Path(scratch)
        )
    select_cards(survey, plan)
    return host_to_measure(survey)


def open_run(plan: Plan, run: Run, write_evidence: bool = True) -> Path:
    """Write `run` into its new folder, with a copy of what it is to be compared with."""
    previous = _previous(plan, run)
    courses = _courses(plan, run)
    check_room(plan.folder.parent)
    stored = run if write_evidence else Run(run.info, run.settings, run.criteria)
    folder = create_run(plan.folder.parent, stored, plan.parent if plan.settings.resume else None)
    with whole_or_absent(folder):
        attach(folder, plan.settings.attach, [plan.parent] if plan.parent else [])
        if previous:
            store_previous(folder, previous)
            write_courses(folder / layout.PREVIOUS, courses)
    return folder


def _courses(plan: Plan, run: Run) -> list[Course]:
    """A run that is made from another keeps that one's, unless it is given `previous` anew."""
    if plan.settings.previous != LAST or (plan.parent and "previous" not in plan.given):
        return []
    from gpuaccept.pipeline.past import find_courses  # this loads the judge

    hosts = [each.inventory for each in run.evidence if each.inventory]
    times = [aware(each.started) for each in run.evidence if each.started]
    found = find_courses(plan.results, hosts, run.info.origin, min(times or [run.info.started]))
    return [course for _, courses in found for course in courses]


def _previous(plan: Plan, run: Run) -> Path | None:
    if plan.parent and "previous" not in plan.given:
        stored = plan.parent / layout.PREVIOUS
        return stored if stored.is_dir() else None
    if not plan.settings.previous:
        return None
    survey = next((each for each in run.evidence if each.stage == INVENTORY), None)
    driver = survey.inventory.driver_version if survey and survey.inventory else None
    host = survey.host if survey else ""
    ref, before = plan.settings.previous, run.info.started if plan.settings.evidence else None
    return resolve_previous(ref, plan.results, host, driver, run.info.origin, before)


def _inherit(plan: Plan, run: Run) -> Run:
    """Load the earlier run, and pass on every doubt about its record."""
    assert plan.parent
    earlier = load_run(plan.parent)
    if ignored := load_settings(plan.parent)[1]:
        say(f"Run {earlier.info.name} has settings that this version ignores: {listed(ignored)}.")
    run.info.parent = plan.descent_from(earlier.info)
    run.info.withdrawn = list(earlier.info.withdrawn)
    run.info.problems = [*earlier.info.problems, *seal_problems(plan.parent, earlier.info)]
    return earlier


def _judge_again(plan: Plan) -> Path:
    from gpuaccept.pipeline.held_runs import held_runs, withdrawn_by

    assert plan.parent
    run = plan.new_run("measured")
    earlier = _inherit(plan, run)
    run.info.origin, run.info.started = earlier.info.origin, earlier.info.started
    run.info.withdrawn += withdrawn_by(plan.given, earlier, held_runs(plan.parent))
    run.evidence = earlier.evidence
    hosts = [each.inventory for each in run.evidence if each.inventory]
    if len(hosts) == 1 and "gpus" in plan.given:
        check_named_cards(hosts[0], plan.settings.gpus)
    names = [
        name
        for name in list_files(plan.parent)
        if name.split("/")[0] not in _REMADE and not _is_debris(name)
    ]
    renamed = bool(plan.given.get("host"))
    if renamed:
        _rename_host(run, str(plan.settings.host))
        run.info.problems += earlier.unreadable
        names = [
            name
            for name in names
            if layout.EVIDENCE not in name.removeprefix(f"{layout.DRAFTS}/").split("/")[:1]
        ]
    with whole_or_absent(folder := open_run(plan, run, write_evidence=renamed)):
        copy_files(plan.parent, folder, names)
    return folder


def _rename_host(run: Run, name: str) -> None:
    if len({evidence.host for evidence in run.evidence}) > 1:
        raise UsageError("host: that run has several hosts, so it cannot take one name")
    for evidence in run.evidence:
        evidence.move_to(name)
        if evidence.inventory:
            evidence.inventory.name = name


def _is_debris(name: str) -> bool:
    return layout.is_litter(name) or (name.endswith(".tmp") and Path(name).name.startswith("."))
