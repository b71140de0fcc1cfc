"""What Snakemake says of the workflow, and the workflow inside another."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import verify
from gpuaccept.model.bundle import ROOT
from gpuaccept.pipeline.measure import draft_stage

pytestmark = pytest.mark.slow

PAIR = "simulate=rtx4090-pair"
PARENT = """
module acceptance:
    snakefile: {snakefile!r}
    config: {config!r}

use rule * from acceptance as acceptance_*

rule copy:
    input: "reports/runs/mine/verdict.json"
    output: "copy.json"
    shell: "cp {{input}} {{output}}"
"""


def as_module(call, tmp_path, *words, **config):
    config = {"simulate": "h100", "stages": ["bandwidth"], "run": "mine"} | config
    text = PARENT.format(snakefile=str(ROOT / "Snakefile"), config=config)
    (tmp_path / "Snakefile").write_text(text)
    return call("snakemake", "--snakefile", "Snakefile", *words)


def test_a_stage_as_a_target_is_that_stage_alone_and_snakemake_then_describes_it(call, tmp_path):
    assert call("snakemake", "bandwidth", "--config", PAIR, "run=b")[0] == 0
    folder = tmp_path / "reports/runs/b"
    assert load_verdict(folder).scope.stages == ["query", "bandwidth"]
    _, summary = call("snakemake", "--summary")
    rows = {row[0]: row[2:] for line in summary.splitlines() if len(row := line.split("\t")) == 6}
    stored = [
        *folder.glob("evidence/*/gpu*/*.json"),
        folder / "verdict.json",
        folder / "report.html",
    ]
    assert len(stored) == 6
    for path in stored:
        _, log, status, plan = rows[str(path.relative_to(tmp_path))]
        assert (status, plan) == ("ok", "no update") and (tmp_path / log).read_text()
    assert call("snakemake", "--report", "described.html")[0] == 0
    assert (tmp_path / "described.html").is_file() and verify(folder).intact
    assert call("snakemake", "--forceall", "--config", PAIR, "run=b")[0] == 2


def test_the_dag_has_a_job_for_each_gpu_s_evidence(call, tmp_path):
    _, dag = call("snakemake", "--dag", "--config", PAIR, "stages=memory,allreduce")
    assert set(re.findall(r"gpu: (\d)\\nstage: (\w+)", dag)) == {
        (gpu, stage) for gpu in "01" for stage in ("query", "memory")
    }
    assert r"host_evidence\nstage: allreduce" in dag
    assert not (tmp_path / "reports").exists()


def test_the_linter_only_misses_conda(call):
    """Jobs run in the Python that runs Snakemake, so no rule can name an environment."""
    _, output = call("snakemake", "--lint")
    lints = set(re.findall(r"^ +\* (.*?)\.?:?$", output, re.MULTILINE))
    assert lints == {"Specify a conda environment or container for each rule"}


def test_without_hooks_a_rejection_does_not_exit_0(call, tmp_path):
    words = ("--no-hooks", "--config", "simulate=hgx-h100-faulty", "stages=bandwidth", "gpus=3")
    assert "rule accepted:" in call("snakemake", "report", "--dry-run", *words)[1]
    assert call("snakemake", "judge", *words, "run=r")[0] == 1
    assert verify(tmp_path / "reports/runs/r").intact


def test_another_rule_takes_the_verdict_and_a_second_call_has_nothing_to_do(call, tmp_path):
    assert as_module(call, tmp_path, "copy", "acceptance_all")[0] == 0
    folder = tmp_path / "reports/runs/mine"
    assert json.loads((tmp_path / "copy.json").read_text())["verdict"] == "accept"
    status, output = as_module(call, tmp_path, "copy", "acceptance_all")
    assert status == 0 and "Nothing to be done" in output
    assert as_module(call, tmp_path, "copy", "--forceall")[0] == 0
    as_module(call, tmp_path, "copy", "--delete-all-output")
    assert verify(folder).intact
    status, output = as_module(call, tmp_path, "copy", stages=["memory"])
    assert status == 2 and "other settings" in output


def test_a_rejection_fails_every_call_even_in_the_place_of_an_acceptance(call, tmp_path):
    folder = tmp_path / "reports/runs/mine"
    limits = [{"metric": "memory.read", "fail_below": "3340 GB/s"}]
    for _ in range(2):
        assert as_module(call, tmp_path, "acceptance_all", limits=limits)[0] == 1
    assert (load_verdict(folder).verdict, verify(folder).intact) == ("reject", True)
    rejected = folder.rename(tmp_path / "rejected")
    assert as_module(call, tmp_path, "acceptance_all")[0] == 0
    (folder / "report.html").write_text("Accepted")
    status, output = as_module(call, tmp_path, "copy")
    assert status == 2 and "altered" in output
    shutil.rmtree(folder)
    rejected.rename(folder)
    status, output = as_module(call, tmp_path, "acceptance_all", limits=limits)
    assert status == 1 and "is reject" in output


def test_touching_claims_no_name(call, tmp_path):
    status, output = call("snakemake", "--touch", "--config", PAIR, "run=t")
    assert status == 2 and "gpuaccept: --touch" in output
    assert not (tmp_path / "reports").exists()


def test_without_hooks_too_a_stage_ends_when_snakemake_is_killed(launch, tmp_path):
    words = ("simulate=h100", "stages=burn", "burn=20d", "run=r")
    process = launch("snakemake", "--no-hooks", "--config", *words)
    while not (tmp_path / "reports/runs/r/logs/gpu0-burn.log").exists():
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.communicate(timeout=60)  # the pipe closes only when every job has gone
    assert not (tmp_path / "reports/runs/r" / layout.SUMS).exists()


@pytest.mark.parametrize(
    "blow", ["os.kill(os.getpid(), signal.SIGKILL)", "os.killpg(0, signal.SIGTERM)"]
)
def test_a_signal_just_after_the_seal_costs_nothing(call, tmp_path, monkeypatch, blow):
    code = f"""
import os, signal
def replace(source, target, replace=os.replace):
    replace(source, target)
    if str(target).endswith("SHA256SUMS"):
        open("struck", "w").close()
        {blow}
os.replace = replace
"""
    (tmp_path / "injected").mkdir()
    (tmp_path / "injected/sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "injected"), prepend=os.pathsep)
    words = ("simulate=hgx-h100-faulty", "stages=bandwidth", "gpus=3", "run=r")
    status, output = call("snakemake", "--config", *words, start_new_session=True)
    assert (tmp_path / "struck").exists()
    assert status == 3 and "Report: " in output
    assert verify(tmp_path / "reports/runs/r").intact


def test_a_full_disk_just_before_the_seal_costs_only_the_seal(
    call, make_run, tmp_path, monkeypatch
):
    code = """
import os
def replace(source, target, replace=os.replace):
    if str(target).endswith("/r/SHA256SUMS"):
        raise OSError(28, "No space left on device")
    replace(source, target)
os.replace = replace
"""
    (tmp_path / "injected").mkdir()
    (tmp_path / "injected/sitecustomize.py").write_text(code)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "injected"), prepend=os.pathsep)
    status, output = call("snakemake", "--config", "simulate=h100", "stages=query", "run=r")
    assert status == 2 and "resume=" in output
    assert verify(tmp_path / "reports/runs/r").only_unsealed
    assert load_verdict(make_run(resume=str(tmp_path / "reports/runs/r"))).verdict == "accept"


def test_a_job_does_not_wait_for_a_worker_that_cannot_be_ended(tmp_path):
    """The worker stands in for one that is stuck in the driver: it lives until its pipe closes."""
    code = """
import multiprocessing, os, runpy, sys
from gpuaccept.orchestration import steps
multiprocessing.get_context("fork").Process(target=os.read, args=(os.dup(0), 1)).start()
steps.run_step = lambda *words, main: 4
sys.argv = ["gpuaccept", "_step", "1"]
runpy.run_module("gpuaccept", run_name="__main__")
"""
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE) as job:
        assert job.wait(timeout=60) == 4


def test_a_parent_s_python_rule_reads_the_one_run_that_was_made(call, tmp_path):
    (tmp_path / "Snakefile").write_text(f"""
module acceptance:
    snakefile: {str(ROOT / "Snakefile")!r}
    config: {{"simulate": "h100", "stages": ["query"]}}

use rule * from acceptance as acceptance_*

rule copy:
    input: rules.acceptance_verdict.output.verdict
    output: "copy.json"
    run:
        Path(output[0]).write_text(Path(input[0]).read_text())
""")
    status, output = call("snakemake", "--snakefile", "Snakefile", "copy")
    assert status == 0, output
    [made] = (tmp_path / "reports/runs").glob("*/verdict.json")
    assert (tmp_path / "copy.json").read_text() == made.read_text()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_summary_that_cannot_be_printed_costs_neither_verdict_nor_seal(call, tmp_path):
    words = ("simulate=hgx-h100-faulty", "stages=bandwidth", "gpus=3", "run=full")
    with Path("/dev/full").open("w") as full:
        status, _ = call("snakemake", "--config", *words, stdout=full, stderr=subprocess.DEVNULL)
    folder = tmp_path / "reports/runs/full"
    assert (status, load_verdict(folder).verdict, verify(folder).intact) == (3, "reject", True)


def test_a_stage_that_is_tried_again_keeps_its_first_records(make_run):
    folder = make_run(simulate="h100", stages="bandwidth", until="query")
    draft_stage(folder, "bandwidth", lambda: None)
    [draft] = (folder / layout.DRAFTS).glob("evidence/*/gpu0/bandwidth.json")
    first = draft.read_bytes(), draft.stat().st_mtime_ns
    draft_stage(folder, "bandwidth", lambda: None)
    assert (draft.read_bytes(), draft.stat().st_mtime_ns) == first
