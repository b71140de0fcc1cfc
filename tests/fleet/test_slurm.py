"""Simulated nodes under a real Slurm, which cluster.sh starts on loopback."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest

from fleet.fleets import SLOW_INTERFACE, named, outcomes, write_machines
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import seal_digest, verify
from gpuaccept.model.bundle import CONFIG, PACKAGE, SLURM_PROFILE
from gpuaccept.model.settings import make_settings
from gpuaccept.pipeline.fleet.jobs import host_notes
from gpuaccept.slurm.watch import Watch

pytestmark = pytest.mark.slurm
CLUSTER = Path(__file__).with_name("cluster.sh")
PROLOG = CONFIG / "examples/health-check/slurm-prolog.sh"
FILTERS = dict.fromkeys(["SQUEUE_PARTITION", "SINFO_PARTITION", "SCANCEL_PARTITION"], "new")


@pytest.fixture
def slurm(monkeypatch):
    """Runs a Slurm command. The folder's name is short, as its sockets need."""
    check = subprocess.run([CLUSTER, "check"], capture_output=True, text=True)
    if check.returncode:
        pytest.skip(check.stderr.strip())
    with tempfile.TemporaryDirectory(prefix="slurm-") as folder:
        subprocess.run([CLUSTER, "start", folder], check=True)
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        yield lambda *words: subprocess.check_output(words, text=True)
        subprocess.run([CLUSTER, "stop", folder], check=True)


def test_a_healthy_a_faulty_and_a_drained_node_and_then_the_rest(slurm, call, write_yaml, tmp_path):
    (tmp_path / "machines").mkdir()
    for number, faults in ((1, []), (2, [{"kind": "remap_failed", "gpu": 0}]), (3, [])):
        write_yaml(f"machines/n{number}.yaml", {"base": "h100", "unit": number, "faults": faults})
    slurm("scontrol", "update", "nodename=n3", "state=drain", "reason=fan tray")
    settings = ["hosts=n[1-3]", "simulate=machines", "stages=query", "results=runs", "run=first"]
    with mock.patch.dict(os.environ, FILTERS):
        status, output = call("snakemake", "--profile", SLURM_PROFILE, "--config", *settings)
    assert status == 3, output
    first = load_verdict(tmp_path / "runs" / "first")
    assert outcomes(first) == {"n1": "accept", "n2": "reject", "n3": "incomplete"}
    assert "drained: fan tray" in first.findings[-1].message

    slurm("scontrol", "update", "nodename=n3", "state=resume")
    deadline = time.monotonic() + 60
    while "*" in slurm("sinfo", "--noheader", "--nodes=n3", "--format=%t"):  # yet to answer
        assert time.monotonic() < deadline
        time.sleep(0.1)
    words = ["run", "--resume", "first", "--results", "runs", "--run", "second"]
    status, output = call("gpuaccept", *words)
    assert status == 3, output
    runs = tmp_path / "runs"
    assert outcomes(load_verdict(runs / "second")) == outcomes(first) | {"n3": "accept"}
    assert seal_digest(runs / "second/hosts/n1") == seal_digest(runs / "first/hosts/n1")
    assert verify(runs / "second").intact
    assert sorted(path.name for path in runs.iterdir()) == ["first", "second"]
    jobs = slurm("squeue", "--states=all", "--noheader", "--format=%N %T %C %m %b").splitlines()
    assert sorted(job.replace("gres/", "gres:") for job in jobs) == [
        f"n{number} COMPLETED 4 0 gres:gpu:2" for number in (1, 2, 3)
    ]


def test_nodes_meet_in_a_job_and_one_of_another_partition_with_a_guest(slurm, call, tmp_path):
    write_machines(tmp_path, [], [SLOW_INTERFACE], [], [])
    settings = ["hosts=n[1-4]", "simulate=machines", "stages=internode", "interface=eth0"]
    settings += ["results=runs", "run=fleet"]
    status, output = call("snakemake", "--profile", SLURM_PROFILE, "--config", *settings)
    assert status == 3, output
    verdict = load_verdict(tmp_path / "runs" / "fleet")
    assert named(verdict) == [("n2", "slow_path", "fail", "eth0")]
    assert verify(tmp_path / "runs" / "fleet").intact
    words = ["--states=all", "--noheader", "--name=gpuaccept-internode", "--format=%N %P %T"]
    jobs = sorted(slurm("squeue", *words).splitlines())
    assert jobs == ["n[1-3] main COMPLETED", "n[3-4] new COMPLETED"]


@pytest.fixture
def health_check(monkeypatch, write_yaml, tmp_path):
    """The example script as Prolog and Epilog. It must come before `slurm`.

    Node n2's second card has failed a remap, and n3's first computes wrongly.
    """
    faults = {2: [{"kind": "remap_failed", "gpu": 1}], 3: [{"kind": "bad_sm", "gpu": 0}]}
    for number in range(1, 5):
        write_yaml(f"n{number}.yaml", {"base": "container", "faults": faults.get(number, [])})
    scripts = {
        "gpuaccept": f'PYTHONPATH={PACKAGE.parent} exec {sys.executable} -m gpuaccept "$@"',
        "hook": f"export GPUACCEPT={tmp_path}/gpuaccept\n"
        f'export OPTIONS="--simulate {tmp_path}/$SLURMD_NODENAME.yaml"\n'
        f"exec {PROLOG} >>{tmp_path}/$SLURMD_NODENAME.log",
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("MORE_CONF", f"Prolog={tmp_path}/hook\nEpilog={tmp_path}/hook")
    return tmp_path / "hook"


def test_the_example_prolog_drains_faulty_nodes_and_no_other(health_check, slurm, tmp_path):
    def submit(node, *gres):
        words = [f"--nodelist={node}", f"--output={tmp_path}/job", *gres, "--wrap=true"]
        return slurm("sbatch", "--parsable", *words).strip()

    def settled(*jobs):
        deadline = time.monotonic() + 90
        while True:
            words = ["--states=all", "--noheader", "--sort=i", f"--jobs={','.join(jobs)}"]
            states = slurm("squeue", *words, "--format=%T %r").splitlines()
            if all(re.match("COMPLETED|PENDING.*[Hh]eld", each) for each in states):
                return [each.split()[0] for each in states]
            assert time.monotonic() < deadline, states
            time.sleep(0.2)

    def reasons():
        lines = slurm("sinfo", "--noheader", "--Node", "--states=drain", "--format=%N %E")
        return dict(line.split(" ", 1) for line in lines.splitlines())

    jobs = submit("n1", "--gres=gpu:2"), submit("n2", "--gres=gpu:1"), submit("n1")
    assert settled(*jobs) == ["COMPLETED"] * 3 and reasons() == {}
    assert "GPUs 0, 1 tested actively" in (healthy := (tmp_path / "n1.log").read_text())
    assert "the job has no GPUs" in healthy

    jobs = submit("n2", "--gres=gpu:2"), submit("n3", "--gres=gpu:1")
    assert settled(*jobs) == ["PENDING", "COMPLETED"]
    drained = reasons()
    assert sorted(drained) == ["n2", "n3"]
    for node, reason in drained.items():
        assert reason in (tmp_path / f"{node}.log").read_text().splitlines()
    assert drained["n2"].startswith("gpuaccept FAIL (simulated): remap_failed on GPU 1 (serial 165")
    assert drained["n3"].startswith("gpuaccept FAIL (simulated): bad_sm on GPU 0 (serial 165")

    as_health_check = {"SLURM_CONF": os.environ["SLURM_CONF"], "SLURMD_NODENAME": "n2"}
    for before, after in (("drain", "fan tray"), ("resume", "gpuaccept FAIL")):
        reason = ["reason=fan tray"] if before == "drain" else []
        slurm("scontrol", "update", "nodename=n2", f"state={before}", *reason)
        assert subprocess.run([health_check], env=as_health_check, timeout=60).returncode == 1
        assert reasons()["n2"].startswith(after)


def test_a_job_that_ends_is_requeued_and_is_held(slurm, tmp_path):
    words = ["--parsable", "--comment=ours_n1", "--nodelist=n1", f"--output={tmp_path}/log"]
    job = slurm("sbatch", *words, "--wrap=false").strip()
    watch = Watch(tmp_path / "fleet", make_settings({}), ["n1"], "ours_")

    def blamed_once(state):
        deadline = time.monotonic() + 30
        while not watch.jobs or watch.jobs["n1"].state != state:
            assert time.monotonic() < deadline, watch.jobs
            time.sleep(0.1)
            with mock.patch.dict(os.environ, FILTERS):
                watch.look(now=True)
        return host_notes(watch.folder, "n1").read("problem")

    assert "ended its job as FAILED" in blamed_once("FAILED")
    slurm("scontrol", "requeuehold", "state=specialexit", job)
    assert not blamed_once("SPECIAL_EXIT")
    watch.settings.queue_wait = 0
    assert "still in Slurm's queue" in blamed_once("CANCELLED")
