"""A fleet that is measured: its start, one host's job, and the collection of what the jobs left."""

import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, suppress
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import copy_files, write_atomic
from gpuaccept.archive.folder import list_runs, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed, verify
from gpuaccept.judge.fleet.attendance import expected_hosts
from gpuaccept.model.bundle import PACKAGE
from gpuaccept.model.effort import redefined_stages, shortfall
from gpuaccept.model.errors import EXIT_STATUS, EXIT_USAGE, UsageError
from gpuaccept.model.fleet import Roster
from gpuaccept.model.hostnames import absent_hosts, expand_hosts, in_natural_order, machine_files
from gpuaccept.model.inventory import Problem
from gpuaccept.model.run import Run
from gpuaccept.model.settings import LAST_DRIVER, Is, UserConfig, keys_with
from gpuaccept.model.user_config import config_text
from gpuaccept.pipeline.concluding import judge_host_run, report_run
from gpuaccept.pipeline.fleet.folder import adopt, host_of, load_roster, write_roster
from gpuaccept.pipeline.fleet.meetings import finish_host, has_a_way_out, why_no_meeting
from gpuaccept.pipeline.fleet.merging import inherit, open_fleet
from gpuaccept.pipeline.fleet.previous import find_previous, store_previous_hosts, survey_of
from gpuaccept.pipeline.fleet.work import RUNS
from gpuaccept.pipeline.fleet.work import host_notes as host_notes
from gpuaccept.pipeline.fleet.work import work_folder as work_folder
from gpuaccept.pipeline.notes import STAY_OPEN, JobNotes, note_stop_signals
from gpuaccept.pipeline.plan import Plan


def hosts_to_measure(plan: Plan) -> list[str]:
    """All that `hosts` names; on resuming, only those that have not been tested in full."""
    settings = plan.settings
    if settings.evidence:
        return []
    hosts = expand_hosts(settings.hosts) if settings.hosts else []
    if plan.parent is None or not layout.is_fleet(plan.parent):
        return hosts
    roster = load_roster(plan.parent)
    latest = {run.name: run for run in layout.host_runs(plan.parent)} | dict(_left(plan.parent))
    if "hosts" not in plan.given:
        expected = roster.expected or expected_hosts(plan.new_run("measured"), roster)
        hosts = in_natural_order({*latest, *absent_hosts(expected, latest)})
    if is_sealed(plan.parent):
        done = _judged_hosts(plan.parent, plan) - roster.problems.keys()
        return [host for host in hosts if host not in done]
    return [
        host
        for host in hosts
        if host in roster.problems or host not in latest or not _is_done(latest[host], plan)
    ]


def _judged_hosts(fleet: Path, plan: Plan) -> set[str]:
    """Those that a fleet has proof enough to accept or reject, by all their runs together."""
    ran, verdict = load_run(fleet, with_evidence=False), load_verdict(fleet)
    asks_more = shortfall(ran.settings, plan.settings) or redefined_stages(
        ran.settings, plan.settings
    )
    lacking = {check.host for check in verdict.checks if check.id == "fleet.level"}
    judged = {host.name for host in verdict.hosts if host.verdict != "incomplete"} - lacking
    runs = (run for run in layout.host_runs(fleet) if run.name in judged)
    return {run.name for run in runs if not asks_more or _is_done(run, plan)}


def _is_done(run: Path, plan: Plan) -> bool:
    with suppress(UsageError):
        ran = load_run(run, with_evidence=False).settings
        finished = verify(run).intact and load_verdict(run).verdict != "incomplete"
        return (
            finished
            and not shortfall(ran, plan.settings)
            and not redefined_stages(ran, plan.settings)
        )
    return False


def _left(fleet: Path) -> list[tuple[str, Path]]:
    """The runs that its jobs have made, and that it has not collected."""
    found = []
    for run in sorted(work_folder(fleet).glob(f"*/{RUNS}/*")):
        with suppress(UsageError):  # it ended before the survey was written
            found += [(host_of(run), run)] if layout.is_run(run) else []
    return found


def start_fleet(plan: Plan, notes: JobNotes | None = None) -> Path:
    """`notes` say why a host gets no job."""
    run = plan.new_run("simulated" if plan.settings.simulate else "measured")
    roster, runs = inherit(plan, run) if plan.parent else (Roster(), [])
    if plan.parent and not is_sealed(plan.parent):
        runs += _left(plan.parent)
    hosts = hosts_to_measure(plan)
    roster.problems = {host: why for host, why in roster.problems.items() if host not in hosts}
    folder = open_fleet(plan, run, roster, runs, hosts)
    shutil.rmtree(work_folder(folder), ignore_errors=True)  # left by a deleted run of this name
    for host in hosts:
        host_notes(folder, host).write("asked")
        if why := notes and notes.read(f"refused-{host}"):
            host_notes(folder, host).write("problem", why)
    return folder


def _host_config(folder: Path, fleet: Run, host: str, work: Path) -> UserConfig:
    """The fleet's settings, and its stored criteria: their files need not exist on the node."""
    config = fleet.settings.model_dump(mode="json", exclude=set(keys_with(Is.NOT_FOR_HOSTS)))
    name = f"{fleet.info.name[:60]}-{host}"[:120]
    config |= {"results": str(work / RUNS), "run": name, "host": host}
    if fleet.settings.simulate:
        config["simulate"] = str(machine_files(fleet.settings.simulate)[host])
    criteria, earlier = fleet.criteria, folder / layout.PREVIOUS / layout.HOSTS / host
    config["previous"] = str(earlier) if is_sealed(earlier) else None
    config["baseline"] = str(folder / layout.LIMITS) if criteria.baseline else None
    config["waivers"] = str(folder / layout.WAIVERS) if criteria.waivers else None
    config["repairs"] = str(folder / layout.REPAIRS) if criteria.repairs else None
    config["order"] = None
    if criteria.order:
        order = criteria.order.order.model_copy(update={"serials": criteria.order.serials})
        write_atomic(work / layout.ORDER, order.model_dump_json())
        config["order"] = str(work / layout.ORDER)
    return config


def run_host(notes: JobNotes, host: str) -> int:
    """The job of one node: the workflow of a single host. Whatever that comes to is a result."""
    folder = Path(notes.read("folder") or "")
    own, earlier = host_notes(folder, host), folder / layout.HOSTS / host
    fleet = load_run(folder, with_evidence=False)
    config = _host_config(folder, fleet, host, own.folder)
    own.write("started")
    status: int | None = EXIT_USAGE
    if layout.is_run(earlier) and not _was_altered(earlier):
        status = _workflow(config | {"resume": str(earlier)}, own, notes)
    if status == EXIT_USAGE and not list_runs(own.folder / RUNS):  # as after a change of driver
        status = _workflow(config, own, notes)
    made = next(iter(list_runs(own.folder / RUNS)), None)
    if status == 0 and made and not is_sealed(made):
        excuse = why_no_meeting(fleet.settings)
        if has_a_way_out(made, fleet.settings) and not excuse:
            own.write("open")
        else:
            with (own.folder / "job.log").open("a", encoding="utf-8") as log, redirect_stderr(log):
                own.write("result", finish_host(made, excuse))
    elif status in EXIT_STATUS.values() and made:
        own.write("result", load_verdict(made).verdict)
    elif status is not None:
        said = (own.folder / "job.log").read_text("utf-8", "replace").strip().rpartition("\n")[2]
        own.write("problem", f"its job ended with status {status}: {said}")
    return 0 if status is not None else 1


def _was_altered(run: Path) -> bool:
    return is_sealed(run) and not verify(run).intact


def _workflow(config: UserConfig, own: JobNotes, notes: JobNotes) -> int | None:
    """Its exit status, or None if it was stopped."""
    write_atomic(file := own.folder / "config.json", config_text(config))
    command = [sys.executable, str(PACKAGE), "run", "--configfile", str(file)]
    signalled = note_stop_signals()
    with (own.folder / "job.log").open("ab") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {STAY_OPEN: "1"},
        )
    while not signalled and notes.read("stop") is None:
        with suppress(subprocess.TimeoutExpired):
            status = child.wait(1)
            return None if signalled else status
    child.terminate()
    child.wait()
    return None


def collect(folder: Path) -> None:
    """Take the jobs' runs, logs and troubles into the fleet's folder."""
    work, roster = work_folder(folder), load_roster(folder)
    if not work.is_dir():
        return
    for host, run in _left(folder):
        copy = adopt(folder, host, run)
        if not is_sealed(copy):
            with suppress(UsageError):  # the fleet's judge reports what cannot be read
                judge_host_run(copy)
                report_run(copy)
    for own in map(JobNotes, sorted(work.glob("[!.]*/"))):
        host = own.folder.name
        # Listing the folder also makes a network file system look again.
        logs = [path.name for path in own.folder.iterdir() if path.stem in ("job", "slurm")]
        copy_files(own.folder, folder / layout.LOGS / host, logs)
        if own.read("asked") is not None and own.read("result") is None:
            why = own.read("problem") or "its job did not finish"
            code = "not_scheduled" if own.read("started") is None else "job_failed"
            roster.problems[host] = Problem(code=code, message=why)
    for log in work.glob(".meetings/*/slurm.log"):
        copy_files(log.parent, folder / layout.LOGS / f"meeting-{log.parent.name}", [log.name])
    write_roster(folder, roster)
    shutil.rmtree(work, ignore_errors=True)
    _compare_across_drivers(folder)


def _compare_across_drivers(folder: Path) -> None:
    """Which earlier run had another driver is known only once a host has been surveyed."""
    fleet = load_run(folder, with_evidence=False)
    if fleet.settings.previous == LAST_DRIVER:
        with suppress(UsageError):  # the judge says that there is nothing to compare with
            hosts = [survey_of(run, run.name) for run in layout.host_runs(folder)]
            if previous := find_previous(fleet, hosts):
                store_previous_hosts(folder, *previous)
