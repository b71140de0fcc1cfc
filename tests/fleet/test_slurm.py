"""Simulated nodes under a real Slurm, which cluster.sh starts on loopback."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest import mock

import pytest

from fleet.fleets import SLOW_INTERFACE, named, outcomes, write_machines
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import seal_digest, verify
from gpuaccept.model.bundle import SLURM_PROFILE
from gpuaccept.model.settings import make_settings
from gpuaccept.pipeline.fleet.jobs import host_notes
from gpuaccept.slurm.watch import Watch

CLUSTER = Path(__file__).with_name("cluster.sh")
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
