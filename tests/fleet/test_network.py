"""What a fleet makes of its servers, and of the transfers between them."""

import pytest

from fleet.fleets import as_a_fleet, met, named
from gpuaccept.judge import judge

SLOW, CORRUPT = {"kind": "slow_path"}, {"kind": "corrupt_path"}
BY_TCP = {"base": "h100", "interface": "eth0"}


def rates(run, metric):
    return [each for e in run.evidence for each in e.measurements if each.metric == metric]


def returns(verdict):
    return {finding.supports_return for finding in verdict.findings}


def test_a_host_with_half_the_ram_and_half_the_cores_is_found():
    runs = met([], [], [{"kind": "fewer_cores"}], stages="server")
    server = runs[2].evidence[-1].server
    for part in (server, *server.nodes):
        part.memory_bytes //= 2
    server.fitted_memory_bytes //= 2
    assert judge(runs[2]).verdict == "accept"
    verdict = as_a_fleet(runs)
    assert named(verdict) == [("n3", "less_ram", "warn"), ("n3", "fewer_cpus", "warn")]
    assert verdict.findings[0].message == "RAM: 252 GiB, against 504 GiB in 2 hosts."


def test_hosts_of_two_products_are_not_held_to_each_other():
    others = met([], [], [], [], base="gh200", stages="server,network")[2:]
    assert as_a_fleet(met([], [], stages="server,network") + others).verdict == "accept"


@pytest.mark.parametrize(
    ("down", "found"),
    [
        ([0, 0, 1], [("n3", "port_down", "fail", "mlx5_1")]),
        ([0, 1], [("n2", "port_down", "warn", "mlx5_1")]),
        ([1, 1, 1], []),
        ([1, 1, 0], [("n3", "other_build", "warn")]),
    ],
)
def test_the_ports_that_most_hosts_have_up_are_expected(down, found):
    faults = ([{"kind": "port_down", "port": 1}] * is_down for is_down in down)
    assert named(as_a_fleet(met(*faults, stages="network"))) == found


@pytest.mark.parametrize(("hosts", "outcome"), [(1, "accept_with_warnings"), (3, "accept")])
def test_a_port_of_eight_that_is_down_in_every_host_is_unused_and_not_tested(hosts, outcome):
    faults = [[{"kind": "port_down", "port": 5}]] * hosts
    verdict = as_a_fleet(met(*faults, base="hgx-h100", stages="network"))
    assert verdict.verdict == outcome
    assert any("down: mlx5_5" in line for line in verdict.scope.not_tested)


@pytest.mark.parametrize("sound", [0, 1])
def test_a_port_at_half_rate_in_most_hosts_still_warns(sound):
    faults = [[{"kind": "port_slow", "port": 3}]] * 2 + [[]] * sound
    assert named(as_a_fleet(met(*faults, base="hgx-h100", stages="network"))) == [
        (host, "port_slow", "warn", "mlx5_3") for host in ("n1", "n2")
    ]


def test_hosts_that_each_have_another_port_down_all_warn():
    faults = ([{"kind": "port_down", "port": port}] for port in (1, 2, 3))
    assert named(as_a_fleet(met(*faults, base="hgx-h100", stages="network"))) == [
        (f"n{n}", "port_down", "warn", f"mlx5_{n}") for n in (1, 2, 3)
    ]


def test_a_host_with_no_port_skips_the_test_between_hosts():
    runs = met([], [], base="h100")
    [check] = (each for each in judge(runs[0]).checks if each.id == "stage.internode")
    assert (check.status, as_a_fleet(runs).verdict) == ("skip", "accept")


@pytest.mark.parametrize(("fault", "cause"), [(SLOW, "slow_pair"), (CORRUPT, "pair_corrupt")])
def test_of_two_hosts_neither_is_blamed_alone_and_no_part_goes_back(fault, cause):
    verdict = as_a_fleet(met([], [fault]))
    assert named(verdict) == [(host, cause, "fail", "mlx5_0") for host in ("n1", "n2")]
    assert returns(verdict) == {"no"}
    assert all("either end" in finding.remedy.lower() for finding in verdict.findings)


def test_nor_is_either_where_only_the_fleet_shows_that_they_are_slow():
    pair = met([], [SLOW | {"factor": 0.4}], **BY_TCP)
    assert [judge(run).verdict for run in pair] == ["accept", "accept"]
    verdict = as_a_fleet(pair + met(*[[]] * 5, **BY_TCP)[2:])
    assert named(verdict) == [(host, "slow_pair", "fail", "eth0") for host in ("n1", "n2")]
    assert "not proven" in verdict.findings[0].remedy and returns(verdict) == {"no"}


def test_two_ports_that_are_bad_only_with_each_other_both_warn():
    runs = met([], [], [], [])
    for run, partner in zip(runs, ("n2", "n1"), strict=False):
        rates(run, "internode.send")[0].context["bad_only_with"] = f"{partner} mlx5_0"
    verdict = as_a_fleet(runs)
    assert named(verdict) == [(host, "bad_route", "warn", "mlx5_0") for host in ("n1", "n2")]
    assert "n2 mlx5_0" in verdict.findings[0].message and returns(verdict) == {"no"}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kind": "crash", "stage": "internode"}, "crashed"),
        ({"kind": "hang", "stage": "internode"}, "timeout"),
        ({"kind": "falls_off_bus", "stage": "internode"}, "gpu_lost"),
        ({"kind": "missing_gpu"}, "missing_gpu"),
        ({"kind": "busy"}, "busy"),
        ({"kind": "driver_mismatch"}, "driver_mismatch"),
    ],
    ids=lambda value: value["kind"] if isinstance(value, dict) else "",
)
def test_a_gpus_fault_accuses_no_port_and_no_other_host(fault, cause):
    [(host, found, _)] = named(as_a_fleet(met([], [], [fault], [])))
    assert (host, found) == ("n3", cause)


@pytest.mark.parametrize(("share", "status"), [(0.9, None), (0.75, "warn"), (0.45, "warn")])
def test_one_ring_is_held_to_the_others(share, status):
    runs = met([], [], [], [], [])
    for run in runs[3:]:
        rates(run, "internode.allreduce")[0].value *= share
    statuses = {host: status for host, _, status in named(as_a_fleet(runs))}
    assert statuses == ({"n4": status, "n5": status} if status else {})


def test_what_was_not_tested_follows_from_what_ran():
    def gaps(verdict):
        return verdict.scope.not_tested[1:]

    root = "What needs root: the list of DIMMs, the BMC's sensors and log (IPMI), the drives' "
    root += "SMART data, the cables' signal (mlxlink) and ACS"
    ram = "RAM beyond the 8 GiB that its pass covered"
    assert gaps(judge(met([], stages="query")[0])) == ["The network, CPUs, RAM and disks"]
    assert gaps(judge(met([{"kind": "port_down"}], stages="server,network")[0])) == [
        "The disks' data and speed, which need `disks` and fio",
        ram,
        "Traffic between hosts, which takes a fleet",
        "Ports that are down: mlx5_0",
        root,
    ]
    assert gaps(
        as_a_fleet(met([], [], stages="server,network,internode", disks=["/scratch0"]))
    ) == [
        "The disks beyond one test file in /scratch0",
        "The data and speed of nvme1, beneath none of `disks`",
        ram,
        "The links between switches, beyond those that the transfers happened to cross",
        root,
    ]
