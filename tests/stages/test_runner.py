"""Real processes that hang, crash and get killed, around a simulated machine."""

import multiprocessing
import os
import secrets
import signal
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from gpuaccept.model.settings import make_settings
from gpuaccept.pipeline.machines import simulated_machine, stage_rounds, survey_job
from gpuaccept.stages.lock import HostBusy, forget_locks, take_lock
from gpuaccept.stages.meeting import Meeting
from gpuaccept.stages.runner import supervise

FORK = multiprocessing.get_context("fork")


def job_that(misbehave, timeout="60s"):
    """A bandwidth stage that calls `misbehave` when it reaches its last kernel."""
    settings = make_settings({"simulate": "h100", "timeout": timeout})
    spec = simulated_machine(settings)
    [[job]] = stage_rounds(
        "bandwidth", survey_job(settings, spec).connect().survey(), settings, spec
    )

    def connect():
        machine = job.connect()
        type(machine.open(0)).triad = lambda *arguments: misbehave()  # in the child only
        return job.connect()

    return replace(job, connect=connect)


def is_gone(pid):
    status = Path(f"/proc/{pid}/stat")
    for _ in range(200):
        if not status.exists() or status.read_text().rpartition(")")[2].split()[0] == "Z":
            return True
        time.sleep(0.02)
    return False


def test_a_hang_is_killed_at_its_deadline_with_its_children(tmp_path):
    def hang():
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        (tmp_path / "pid").write_text(str(subprocess.Popen(["sleep", "300"]).pid))
        time.sleep(300)

    [evidence] = supervise([job_that(hang, timeout="2s")], tmp_path)
    assert (evidence.outcome, evidence.problem.code) == ("failed", "timeout")
    assert evidence.health[0].before and evidence.health[0].after
    assert "in hang" in (tmp_path / evidence.log).read_text()
    assert is_gone(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("misbehave", "code", "words"),
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "crashed", "Killed"),
        (lambda: os._exit(0), "crashed", "crashed"),
        (lambda: 1 / 0, "bug", "ZeroDivisionError"),
    ],
)
def test_however_a_stage_ends_early_it_has_failed(tmp_path, misbehave, code, words):
    [evidence] = supervise([job_that(misbehave)], tmp_path)
    assert (evidence.outcome, evidence.problem.code) == ("failed", code)
    assert words in evidence.problem.message


def test_a_runner_that_is_killed_leaves_no_process_on_the_gpu(tmp_path):
    told = FORK.SimpleQueue()

    def linger():
        told.put(os.getpid())
        time.sleep(300)

    runner = FORK.Process(target=supervise, args=([job_that(linger)], tmp_path))
    runner.start()
    worker = told.get()
    runner.kill()
    runner.join()
    assert is_gone(worker)


def test_the_second_run_waits_says_for_whom_and_is_not_locked_out_for_good():
    name, holding, said = f"test-{secrets.token_hex(4)}", FORK.Event(), []

    def hold():
        take_lock(name, 1, print)
        holding.set()
        time.sleep(300)

    holder = FORK.Process(target=hold)
    holder.start()
    try:
        assert holding.wait(30)
        with pytest.raises(HostBusy, match=f"process {holder.pid}"):
            take_lock(name, 0.2, said.append)
    finally:
        holder.kill()
        holder.join()
    take_lock(name, 0.2, said.append)
    forget_locks()
    assert len(said) == 1 and f"process {holder.pid}" in said[0]


def test_workers_meet_once_all_have_come_or_died(tmp_path):
    def late():
        time.sleep(0.2)
        (tmp_path / "came").touch()
        meeting.attend()

    def early():
        meeting.attend()
        os._exit(0 if (tmp_path / "came").exists() else 1)

    meeting = Meeting()
    workers = [FORK.Process(target=each) for each in (early, late, lambda: os._exit(3))]
    for worker in workers:
        worker.start()
    meeting.close()
    for worker in workers:
        worker.join(10)  # less than their patience
    assert [worker.exitcode for worker in workers] == [0, 0, 3]
