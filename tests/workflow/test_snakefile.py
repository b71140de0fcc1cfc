"""The real Snakefile, on simulated machines."""

import json
import signal
import subprocess
import time
from datetime import datetime
from itertools import pairwise

import pytest

from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.seal import verify
from gpuaccept.orchestration.invocation import Invocation
from gpuaccept.pipeline.notes import JobNotes

BRIEF = ("simulate=h100", "stages=query")


def only_run(tmp_path):
    [folder] = (tmp_path / "reports" / "runs").iterdir()
    return folder


def test_a_faulty_machine_is_rejected_and_the_verdict_comes_last(call, tmp_path):
    status, output = call("snakemake", "--cores", "all", "--config", "simulate=hgx-h100-faulty")
    folder = only_run(tmp_path)
    assert status == 3
    assert output.splitlines()[-1] == f"Report: {folder / 'report.html'}"
    assert "SIMULATED" in output and "jobid" not in output
    assert json.loads((folder / "verdict.json").read_text())["origin"] == "simulated"
    assert (folder / "evidence/hgx-h100-faulty/gpu7/burn.json").is_file()
    assert subprocess.run(["sha256sum", "-c", "--quiet", "SHA256SUMS"], cwd=folder).returncode == 0
    written = sorted(folder.glob("evidence/*/gpu0/*.json"), key=lambda path: path.stat().st_mtime)
    starts = [datetime.fromisoformat(json.loads(path.read_text())["started"]) for path in written]
    assert all(a <= b for a, b in pairwise(starts))
    assert not list((tmp_path / ".snakemake" / "gpuaccept").iterdir())


def test_every_invocation_measures_and_words_are_taken_as_typed(call, tmp_path):
    results = tmp_path / "a {b}"
    assert call("snakemake", "--config", *BRIEF, "results=a {b}")[0] == 0
    words = ("run=007", "operator=rack #3: {night} $(shift)", "host=580.10", "gpus=0")
    assert call("snakemake", "--config", *BRIEF, "results=a {b}", *words)[0] == 0
    assert [verify(folder).intact for folder in results.iterdir()] == [True, True]
    verdict = load_verdict(results / "007")
    assert (verdict.operator, verdict.hosts[0].name) == ("rack #3: {night} $(shift)", "580.10")


def test_bad_config_gives_one_message(call, tmp_path):
    status, output = call("snakemake", "--config", "levle=quick")
    assert status == 2
    assert (
        output.splitlines()[-1] == "gpuaccept: config: unknown key 'levle'. Did you mean 'level'?"
    )
    assert not (tmp_path / "reports").exists()


@pytest.mark.parametrize(
    "words",
    [
        ("snakemake", "--config", "order=order.yaml", "--config", *BRIEF),
        ("gpuaccept", "run", "--simulate", "h100", "--gpus", "3", "--gpus", "0"),
    ],
)
def test_a_repeated_flag_does_not_drop_the_first(call, tmp_path, words):
    status, output = call(*words)
    assert status == 2
    assert "ignore" in output.splitlines()[-1]
    assert not (tmp_path / "reports").exists()


def test_what_only_the_survey_shows_to_be_wrong_is_bad_usage_too(call, tmp_path):
    status, output = call("gpuaccept", "run", "--simulate", "h100", "--gpus", "0,5")
    assert (status, output.splitlines()[-1][:27]) == (2, "gpuaccept: gpus: no GPU '5'")
    assert not list(tmp_path.iterdir())


def test_a_run_that_was_cut_short_on_purpose_is_incomplete(call):
    status, output = call("snakemake", "--until", "start", "--config", *BRIEF)
    assert status == 4 and "failed" not in output


def test_a_reader_that_leaves_early_does_not_change_the_exit_status(launch, make_run):
    process = launch("gpuaccept", "judge", make_run(simulate="hgx-h100-faulty", gpus="3"))
    process.stdout.close()
    process.stdout = None
    assert process.wait(timeout=100) == 3


def test_a_full_disk_is_told_with_the_way_to_resume(make_run, tmp_path, capsys):
    folder = make_run(until="query", simulate="h100")
    notes = JobNotes(tmp_path / "notes")
    notes.write("folder", folder)
    notes.write("status", 2)
    with pytest.raises(SystemExit, match="2"):
        Invocation(None, None, notes).end()
    assert f"resume={folder}" in capsys.readouterr().err


def test_a_dry_run_writes_no_run(call, tmp_path):
    status, output = call("snakemake", "--dry-run", "--config", "level=quick")
    assert status == 0
    assert "rule sweep:" in output and "rule burn:" not in output
    assert not (tmp_path / "reports").exists()


def test_with_no_gpu_it_is_incomplete_and_says_what_works(call, tmp_path):
    status, output = call("gpuaccept", "run", "--level", "quick", "--wait", "2m")
    assert status == 4
    assert load_verdict(only_run(tmp_path)).origin == "measured"
    if load_run(only_run(tmp_path)).evidence[0].inventory.problem:
        assert "simulate=hgx-h100-faulty" in output and "evidence=" in output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_resumes(launch, make_run, tmp_path, number):
    words = ("simulate=h100", "stages=burn", "burn=20d", "run=first", "results=runs")
    process = launch("snakemake", "--config", *words)
    first = tmp_path / "runs" / "first"
    while not (first / "logs" / "gpu0-burn.log").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.send_signal(number)
    output, _ = process.communicate(timeout=60)  # the pipe closes only when every job has gone
    if number != signal.SIGKILL:
        assert process.returncode == 4
        assert f"resume={first}" in output and verify(first).intact
    assert not list(first.rglob("*.tmp"))
    assert load_verdict(make_run(resume="first", burn="5s")).verdict == "accept"
