"""What simulated hosts find when they meet, and whom it is held against."""

from itertools import count

import pytest

from fleet.fleets import as_a_fleet, met, named
from gpuaccept.hardware.simulated.wires import SimulatedCrossing
from gpuaccept.hardware.wires import no_end


def internode(run):
    return run.evidence[-1]


def ring_of(run):
    [ring] = (m for m in internode(run).measurements if m.metric == "internode.allreduce")
    return ring


def test_sound_hosts_take_one_round_and_one_ring():
    runs = met([], [], [], [])
    assert as_a_fleet(runs).verdict == "accept"
    for run in runs:
        assert (internode(run).attendance.rounds, ring_of(run).context["hosts"]) == (1, 4)
        assert all(each.planted_found for each in internode(run).integrity)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"kind": "slow_path", "factor": 0.3}, "slow_path"),
        ({"kind": "dead_path"}, "no_path"),
        ({"kind": "corrupt_path"}, "path_corrupt"),
    ],
)
def test_three_hosts_tell_the_bad_port_from_its_partner(fault, cause):
    runs = met([], [fault | {"port": 1}], [])
    assert named(as_a_fleet(runs)) == [("n2", cause, "fail", "mlx5_1")]
    assert [ring_of(run).context.get("hosts") for run in runs] == [2, None, 2]


def test_a_port_keeps_its_fault_when_an_earlier_card_has_no_driver():
    faults = [{"kind": "port_driverless", "port": 0}, {"kind": "dead_path", "port": 1}]
    assert ("n2", "no_path", "fail", "mlx5_1") in named(as_a_fleet(met([], faults, [])))


@pytest.mark.parametrize(("kind", "cause"), [("hang", "timeout"), ("crash", "crashed")])
def test_a_rank_that_stops_is_its_own_hosts_trouble(kind, cause):
    runs = met([], [{"kind": kind, "stage": "internode"}], [], [])
    assert named(as_a_fleet(runs)) == [("n2", cause, "error")]


def test_a_transfer_that_stops_once_warns_at_both_ends(monkeypatch):
    calls, send = count(), SimulatedCrossing.send

    def flaky(self, *arguments):
        if not next(calls):
            raise no_end(60)
        return send(self, *arguments)

    monkeypatch.setattr(SimulatedCrossing, "send", flaky)
    hosts, *rest = zip(*named(as_a_fleet(met([], [], [], []))), strict=True)
    assert sorted(hosts) in (["n1", "n2"], ["n3", "n4"])
    assert list(map(set, rest)) == [{"stalled_once"}, {"warn"}, {"mlx5_0"}]


def test_a_fleet_that_all_falls_back_to_tcp_is_rejected():
    verdict = as_a_fleet(met(*[[{"kind": "tcp_fallback"}]] * 2))
    assert {(finding.cause, finding.status) for finding in verdict.findings} == {
        ("tcp_fallback", "fail")
    }


def test_hosts_that_cannot_reach_each_other_are_not_accepted():
    assert as_a_fleet(met(*[[{"kind": "dead_path"}]] * 3)).verdict == "incomplete"


@pytest.mark.parametrize(
    ("given", "outcome", "verdict"),
    [
        ({}, "skipped", "accept"),
        ({"interface": "eth0"}, "ok", "accept"),
        ({"interface": "eth9"}, "failed", "incomplete"),
    ],
)
def test_hosts_with_no_rdma_port_meet_only_by_an_interface(given, outcome, verdict):
    runs = met([], [], base="h100", **given)
    assert {internode(run).outcome for run in runs} == {outcome}
    assert as_a_fleet(runs).verdict == verdict
