"""The program that each of the workflow's jobs runs."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from gpuaccept.archive.folder import load_verdict
from gpuaccept.model.errors import EXIT_STATUS, EXIT_USAGE, UsageError
from gpuaccept.model.inventory import Problem
from gpuaccept.model.record import utc_now
from gpuaccept.orchestration.request import Request
from gpuaccept.pipeline.finish import finish_run, tell_verdict
from gpuaccept.pipeline.measure import announce, draft_stage
from gpuaccept.pipeline.notes import JobNotes, note_stop_signals
from gpuaccept.pipeline.progress import complain, copy_messages_to, say

_OF_A_FLEET = ("host", "between_hosts", "attend")


def run_step(
    step: str, notes_folder: str, argument: str = "", log: str = "", *, main: int | None = None
) -> int:
    """A job's own status only tells Snakemake whether to go on. The user's is in the notes.

    `argument` is the request for `start`, the host's name for `host`, the meeting's number for
    `attend`, and the run for `accepted`.
    The job stops when the process `main`, which is Snakemake, has gone.
    """
    notes = JobNotes(notes_folder)
    if log:
        copy_messages_to(Path(log), f"{step}: started {utc_now()}")
    try:
        return _run_step(step, notes, argument, main)
    except (UsageError, OSError) as error:
        complain(error)
        if step not in _OF_A_FLEET:  # one host's trouble does not end the fleet
            _note_status(notes, EXIT_USAGE)
        return EXIT_USAGE


def _run_step(step: str, notes: JobNotes, argument: str, main: int | None) -> int:
    if step == "host":  # on another machine, where its troubles are its own
        from gpuaccept.pipeline.fleet.jobs import run_host

        return run_host(notes, host=argument)
    if step == "accepted":
        verdict = load_verdict(Path(argument))
        if EXIT_STATUS[verdict.verdict]:
            say(f"gpuaccept: the verdict of run {verdict.run} is {verdict.verdict}.")
        return EXIT_STATUS[verdict.verdict]
    stopped = note_stop_signals()

    def is_stopped() -> bool:
        return bool(stopped or notes.read("stop") is not None or (main and not _is_alive(main)))

    def check_stop() -> None:
        if is_stopped():
            raise KeyboardInterrupt

    if step in ("between_hosts", "attend"):
        from gpuaccept.orchestration.meetings import attend_as_told, hold_meetings

        with suppress(KeyboardInterrupt):  # one host that is stopped does not stop its fleet
            if step == "attend":
                attend_as_told(notes, argument, check_stop)
            else:
                hold_meetings(notes, is_stopped)
        return 0
    try:
        status = _dispatch(step, notes, argument, check_stop)
    except KeyboardInterrupt:
        notes.write("stop")
        return EXIT_STATUS["incomplete"]
    if status is not None:
        _note_status(notes, status)
    return 0  # after a failure Snakemake would delete the verdict


def _note_status(notes: JobNotes, status: int) -> None:
    with suppress(OSError):  # Snakemake's hook then finds the full disk, or the seal, for itself
        notes.write("status", status)


def _dispatch(
    step: str, notes: JobNotes, request: str, check_stop: Callable[[], None]
) -> int | None:
    if step == "start":
        _start(notes, Request.model_validate_json(request), check_stop)
        return None
    folder = Path(notes.read("folder") or "")
    if step == "verdict":
        return tell_verdict(folder, finish_run(folder))
    draft_stage(folder, step, check_stop)
    return None


def _start(notes: JobNotes, request: Request, check_stop: Callable[[], None]) -> None:
    from gpuaccept.pipeline.fleet.jobs import start_fleet
    from gpuaccept.pipeline.start import start_run

    plan, holder = request.plan(), notes.read("blocked")
    if plan.is_fleet:
        notes.note_run(start_fleet(plan, notes))
        return
    blocked = Problem(code="busy", message=holder) if holder else None
    if blocked and plan.parent:
        raise UsageError(f"resume: {holder}")
    folder = start_run(plan, blocked, lambda seconds: check_stop())
    notes.note_run(folder)
    if plan.stages:
        announce(folder)


def _is_alive(pid: int) -> bool:
    """A process that was killed lingers until its parent collects it, and counts as gone."""
    try:
        os.kill(pid, 0)
        status = Path(f"/proc/{pid}/stat")
        return not status.exists() or status.read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
