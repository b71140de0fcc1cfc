"""Runs jobs in fresh processes, under deadlines. It never touches the hardware itself."""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path

from gpuaccept.archive.files import write_record
from gpuaccept.hardware.interface import Halt
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Problem
from gpuaccept.stages.jobs import IN_PROGRESS, Job, conclude, execute, post_mortem
from gpuaccept.stages.lock import forget_locks
from gpuaccept.stages.meeting import Meeting

_SAVE_EVERY_S = 1.0
_POST_MORTEM_S = 20.0
_DYING_S = 10.0  # a process that is stuck in the driver may never die
_SIMULATED_HANG = 124
_PR_SET_PDEATHSIG = 1


def supervise(
    jobs: Sequence[Job], folder: Path, waiting: Callable[[float], None] = lambda seconds: None
) -> list[Evidence]:
    """Run the jobs at the same time. However each ends, its evidence is in `folder` afterwards."""
    blanks = [job.blank_evidence() for job in jobs]
    workers: list[BaseProcess] = []
    try:
        with contextlib.closing(Meeting()) as meeting:
            for job, blank in zip(jobs, blanks, strict=True):
                write_record(folder / blank.path, blank)
                work = partial(_work, job, blank, folder, meeting)
                workers.append(_start(work, folder / str(blank.log)))
        late = _wait(workers, max(job.deadline_s for job in jobs), waiting)
    except BaseException:
        _kill(workers)
        for blank in blanks[: len(workers)]:
            _amend(folder, blank, Problem(code="interrupted", message="the run was stopped"))
        raise
    _kill(workers)
    for job, blank, worker in zip(jobs, blanks, workers, strict=True):
        hung = worker in late or worker.exitcode == _SIMULATED_HANG
        evidence = _amend(folder, blank, job.timed_out() if hung else _crash(worker))
        if evidence and evidence.health:
            examiner = _start(partial(_examine, job, evidence, folder), folder / str(blank.log))
            try:
                _wait([examiner], _POST_MORTEM_S, waiting)
            finally:
                _kill([examiner])
    return [_read(folder, blank) for blank in blanks]


def _read(folder: Path, blank: Evidence) -> Evidence:
    return Evidence.model_validate_json((folder / blank.path).read_bytes())


def _amend(folder: Path, blank: Evidence, problem: Problem) -> Evidence | None:
    """Record how a process ended, unless it lived to record that itself."""
    evidence = _read(folder, blank)
    if IN_PROGRESS not in evidence.notes:
        return None
    conclude(evidence, problem)
    write_record(folder / blank.path, evidence)
    return evidence


def _crash(worker: BaseProcess) -> Problem:
    status = worker.exitcode or 0
    how = f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else "crashed"
    return Problem(code="crashed", message=f"the process {how}")


def _start(target: Callable[[], int], log: Path) -> BaseProcess:
    log.parent.mkdir(parents=True, exist_ok=True)
    context = multiprocessing.get_context("fork")
    worker = context.Process(target=_as_child, args=(target, log, os.getpid()))
    worker.start()
    return worker


def _as_child(target: Callable[[], int], log: Path, parent: int) -> None:
    status = 1
    try:
        os.setsid()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        if sys.platform == "linux":  # even a runner that is killed leaves nothing on the GPU
            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        forget_locks()
        sys.stdout = sys.stderr = log.open("a", buffering=1, encoding="utf-8")
        for stream in (1, 2):
            os.dup2(sys.stderr.fileno(), stream)
        faulthandler.enable()
        faulthandler.register(signal.SIGUSR1)
        if os.getppid() == parent:
            status = target()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)  # no library's exit handler gets the chance to hang


def _work(job: Job, evidence: Evidence, folder: Path, meeting: Meeting) -> int:
    writing, due = threading.Lock(), 0.0

    def save(at_once: bool) -> None:
        nonlocal due
        if at_once or time.monotonic() >= due:
            with writing:
                write_record(folder / evidence.path, evidence)
                due = time.monotonic() + _SAVE_EVERY_S

    print(f"{job.label}: started {evidence.started}, deadline {job.deadline_s:.0f} s")
    status = 0
    try:
        execute(job, evidence, save, meeting.attend)
        print(f"{job.label}: {evidence.problem.message if evidence.problem else 'finished'}")
    except Halt as halt:
        print(f"{job.label}: simulated {'hang' if halt.how == 'timeout' else 'crash'}")
        status = _SIMULATED_HANG if halt.how == "timeout" else 1
    save(True)
    return status


def _examine(job: Job, evidence: Evidence, folder: Path) -> int:
    post_mortem(job, evidence)
    write_record(folder / evidence.path, evidence)
    return 0


def _wait(
    workers: Sequence[BaseProcess], seconds: float, waiting: Callable[[float], None]
) -> list[BaseProcess]:
    """Returns those still running at the deadline, which first log where they are stuck."""
    start = time.monotonic()
    while running := [worker for worker in workers if worker.is_alive()]:
        left = start + seconds - time.monotonic()
        if left <= 0:
            for pid in filter(None, (worker.pid for worker in running)):
                os.kill(pid, signal.SIGUSR1)
            time.sleep(0.2)
            break
        if wait([worker.sentinel for worker in running], min(left, 0.25)):
            time.sleep(0.005)  # it has ended, but may still be giving the GPU back
        waiting(time.monotonic() - start)
    return running


def _kill(workers: Sequence[BaseProcess]) -> None:
    for worker in workers:
        if worker.pid and worker.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.kill()
    give_up = time.monotonic() + _DYING_S
    while any(worker.is_alive() for worker in workers) and time.monotonic() < give_up:
        time.sleep(0.01)
