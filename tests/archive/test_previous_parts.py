"""A server, its drives and its ports against an earlier run, and against a baseline."""

import pytest

from archive.deliveries import FOLDER, having, hosts
from gpuaccept.archive.folder import load_run
from gpuaccept.judge import judge
from gpuaccept.judge.baseline import learn, observations
from gpuaccept.model.run import Run
from gpuaccept.report import signing
from released import FORMAT_1
from simulations import simulated

RELEASED = FORMAT_1 / "run"


def before() -> Run:
    return hosts({}, {})[0]


def alone(*faults, **machine):
    machine = {"base": "hgx-h100", "host": "node1", "unit": 1, "seed": 7} | having(
        *faults, **machine
    )
    return simulated(machine, stages="server,network", disks=[FOLDER])


def alarms(verdict):
    found = (
        c for c in verdict.checks if c.source == "previous" and c.status not in ("pass", "skip")
    )
    return {(check.id, check.status, *(part.name for part in check.subjects)) for check in found}


def scaled(run, metric, factor, name=None):
    for each in (each for evidence in run.evidence for each in evidence.measurements):
        if each.metric == metric and name in (None, *(part.name for part in each.subjects)):
            each.value, each.samples = each.value * factor, [s * factor for s in each.samples]
    return run


def test_a_healthy_server_is_as_it_was():
    verdict = judge(hosts({}, {}, seed=20)[0], before())
    assert (verdict.verdict, verdict.changes) == ("accept", [])
    compared = {c.metric for c in verdict.checks if c.against == "previous" and c.status == "pass"}
    assert compared == {
        *("ram.rate", "disk.write", "disk.read"),
        *("internode.send", "internode.receive", "internode.allreduce"),
    }


@pytest.mark.parametrize(
    ("machine", "item", "warned"),
    [
        (having("other_bios"), "BIOS", None),
        (having("disk_firmware"), "Firmware of a drive", None),
        (having("port_firmware"), "Firmware of a port", None),
        (having("fewer_cores"), "Cores", "node1"),
        (having({"kind": "missing_dimm", "node": 1}), "RAM of a NUMA node", "1"),
        (having("disk_missing"), "Drive missing", "nvme0"),
        (having("port_down"), "State of a port", "mlx5_0"),
        (having("port_slow"), "Rate of a port", "mlx5_0"),
        (having(replaced={"nvme1": 9}), "Drive swapped", "nvme1"),
        (having(replaced={"mlx5_1": 9}), "Port swapped", "mlx5_1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_is_listed_and_a_loss_warns(machine, item, warned):
    verdict = judge(alone(*machine.pop("faults"), **machine), before())
    assert item in {change.item for change in verdict.changes}
    assert alarms(verdict) == ({("previous.parts", "warn", warned)} if warned else set())


@pytest.mark.parametrize(
    ("metric", "name", "factor", "status", "blamed"),
    [
        ("disk.read", FOLDER, 0.4, "fail", ["nvme3", FOLDER]),
        ("internode.send", "mlx5_2", 0.88, "warn", ["mlx5_2"]),
        ("ram.rate", "1", 0.83, "warn", ["node1"]),
        ("internode.allreduce", None, 0.8, "warn", []),
    ],
)
def test_a_slower_part_is_named_and_no_card(metric, name, factor, status, blamed):
    verdict = judge(scaled(before(), metric, factor, name), before())
    assert alarms(verdict) == {(f"{metric}.previous", status, *filter(None, [name]))}
    [host] = verdict.hosts
    assert [part.name for part in host.parts if part.verdict != "accept"] == blamed
    assert {gpu.verdict for gpu in host.gpus} == {"accept"}
    assert set(signing.fates(verdict).values()) == {"keep"}


def test_parts_that_a_reboot_renamed_are_the_same_parts():
    run = alone()
    disks = next(each.server for each in run.evidence if each.server).disks
    disks[0].name, disks[1].name = disks[1].name, disks[0].name
    verdict = judge(run, before())
    assert not alarms(verdict) and {change.item for change in verdict.changes} == {
        "Name of a drive"
    }


def test_a_run_of_the_first_release_is_no_retest_for_lacking_the_new_stages():
    machine = {"base": "h100", "host": "gpu01"}
    run = simulated(machine, stages="bandwidth,server,network", previous="last")
    verdict = judge(run, load_run(RELEASED))
    assert (verdict.verdict, alarms(verdict)) == ("accept", set())
    assert {change.item for change in verdict.changes} == {
        *("Driver", "CUDA version of the driver", "GSP firmware", "gpuaccept")
    }


def test_a_baseline_passes_other_healthy_parts_and_fails_a_slow_drive():
    seen = {each for run in hosts({}, {}) for each in observations(run, judge(run))}
    baseline = learn(seen, "simulated", {})
    assert {each.metric: each.model for each in baseline.limits}.items() >= {
        ("disk.read", "Example NVMe 3.84TB"),
        ("internode.send", "MT_0000000838"),
    }
    healthy, slow = hosts({}, {}, seed=20)[1], alone({"kind": "slow_disk", "disk": 3})
    assert judge(slow).verdict == "accept"  # with one folder, it has nothing else to be held to
    healthy.criteria.baseline = slow.criteria.baseline = baseline
    assert judge(healthy).verdict == "accept"
    assert {(c.id, c.source) for c in judge(slow).checks if c.status == "fail"} == {
        ("disk.read", "baseline")
    }
