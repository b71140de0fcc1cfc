"""A write that fails names its file, spoils nothing that existed, and leaves no part of a run."""

import errno
import itertools
import os
import shlex
import shutil
import stat
import sys
from pathlib import Path

import pytest

from gpuaccept.archive.seal import verify
from gpuaccept.cli import main
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.errors import UsageError
from gpuaccept.orchestration.steps import run_step
from gpuaccept.pipeline import measure
from gpuaccept.pipeline.finish import how_to_resume
from gpuaccept.pipeline.notes import JobNotes

FULL = "No space left on device"
SMI = "index, name, uuid\n0, NVIDIA H100 80GB HBM3, GPU-0a1b2c3d-4e5f-6a7b-8c9d-000000000001\n"
needs_dev_full = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture
def fill(monkeypatch):
    """After so many more files, a write fails as the system's does: with no file's name."""
    room = [float("inf")]

    def use_room(*_):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.ENOSPC, FULL)

    def copy(source, target, real=shutil.copyfileobj):
        use_room()
        real(source, target)

    def sync(file):
        if stat.S_ISREG(os.fstat(file).st_mode):
            use_room()

    monkeypatch.setattr(os, "fsync", sync)
    monkeypatch.setattr(shutil, "copyfileobj", copy)
    return lambda after=0: room.__setitem__(0, after)


@pytest.fixture
def command(make_run, tmp_path, monkeypatch, capsys):
    """Its exit status and last message, in a folder that has the run `runs/r`."""
    make_run(simulate="h100", stages="query", run="r")
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["gpuaccept", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, capsys.readouterr().err.strip().rpartition("\n")[2]

    return call


@pytest.mark.parametrize(
    "line", ["judge runs/r --previous runs/r --attach smi.csv", "merge runs/r", "import smi.csv"]
)
def test_a_run_of_copies_is_whole_or_absent_whenever_the_disk_fills(command, fill, tmp_path, line):
    Path("smi.csv").write_text(SMI)
    for files in itertools.count():
        fill(after=files)
        status, said = command(f"{line} --results new --run j")
        if status != 2:
            break
        assert said.startswith(f"gpuaccept: cannot write {tmp_path}/new/j/")
        assert said.endswith(FULL) and ".tmp" not in said
        assert not Path("new/j").exists()
    assert files > 10 and verify(tmp_path / "new/j").intact


@pytest.mark.parametrize(
    "line",
    [
        "export runs/r --format csv --output",
        "export runs/r --format zip --output",
        "history --results runs --html",
        "trend --results runs --html",
    ],
)
def test_an_older_output_is_kept(command, fill, line):
    Path("old").write_text("kept")
    cannot = f"gpuaccept: cannot write {Path('old').resolve()}"
    assert command(f"{line} old/new") == (2, f"{cannot}/new: Not a directory")
    fill()
    assert command(f"{line} old") == (2, f"{cannot}: {FULL}")
    assert Path("old").read_text() == "kept" and not list(Path().glob(".*.tmp"))


def test_a_job_names_its_file_even_if_it_cannot_leave_a_status(make_run, fill, tmp_path, capsys):
    folder, notes = make_run(simulate="h100", until="query"), JobNotes(tmp_path / "notes")
    notes.note_run(folder)
    fill()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gpuaccept.orchestration.steps.note_stop_signals", list)
        assert run_step("query", str(notes.folder)) == 2
    assert f"write {folder}/drafts/evidence/h100/gpu0/query.json: {FULL}" in capsys.readouterr().err
    assert notes.read("status") is None


def test_a_worker_that_crashed_on_a_full_disk_is_not_left_as_the_only_news(make_run, monkeypatch):
    folder = make_run(simulate="h100", until="query")

    def no_room(*_):
        raise OSError(errno.ENOSPC, FULL)

    def supervise(*arguments, real=measure.supervise):
        monkeypatch.setattr(os, "posix_fallocate", no_room, raising=False)
        return real(*arguments)

    monkeypatch.setattr("gpuaccept.stages.runner.work", no_room)
    monkeypatch.setattr(measure, "supervise", supervise)
    with pytest.raises(UsageError, match=f"in {folder}: {FULL}"):
        measure.draft_stage(folder, "query", lambda: None)


def test_the_way_to_resume_can_be_pasted():
    words = shlex.split(how_to_resume(Path("/my runs/r")).partition(": ")[2])
    assert words == ["gpuaccept", "run", "--results=/my runs", "--resume=/my runs/r"]


@needs_dev_full
@pytest.mark.parametrize(("word", "status"), [("judge", 0), ("verify", 2)])
def test_a_full_standard_output_leaves_a_documented_status(launch, monkeypatch, word, status):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    with Path("/dev/full").open("w") as full:
        process = launch(
            "gpuaccept", word, ROOT / "reports/examples/h100", stdout=full, stderr=full
        )
    assert process.wait(timeout=100) == status


def test_snakemake_s_own_bookkeeping_on_a_full_disk(call, tmp_path, monkeypatch):
    """The disk fills as the first job ends."""
    code = f"""
import glob, os, sys
def hook(event, arguments):
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        if "_step" not in sys.argv and glob.glob({str(tmp_path)!r} + "/reports/runs/r/README.txt"):
            raise OSError(28, {FULL!r})
sys.addaudithook(hook)
"""
    (tmp_path / "injected").mkdir()
    (tmp_path / "injected/sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "injected"), prepend=os.pathsep)
    status, output = call("snakemake", "--config", "simulate=h100", "stages=query", "run=r")
    assert status == 2 and "Traceback" not in output
    assert f"{tmp_path}/reports/runs: {FULL}" in output and "--resume=" in output


def test_a_file_in_place_of_the_results_is_told_before_snakemake_looks(call, tmp_path):
    (tmp_path / "old").touch()
    status, output = call("snakemake", "--config", "simulate=h100", "results=old/runs")
    assert status == 2 and f"{tmp_path}/old: Not a directory" in output
