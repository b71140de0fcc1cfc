"""What simulated hosts find when they meet, and whom it is held against."""

from itertools import count

import pytest

from fleet.fleets import as_a_fleet, met, named
from gpuaccept.hardware.simulated.wires import SimulatedCrossing
from gpuaccept.hardware.wires import Way, no_end


def internode(run):
    return run.evidence[-1]


def ring_of(run):
    [ring] = (m for m in internode(run).measurements if m.metric == "internode.allreduce")
    return ring


def slow(factor, port=0):
    return {"kind": "slow_path", "factor": factor, "port": port}


def not_tested(verdict):
    return " ".join(verdict.scope.not_tested)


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


def test_a_gpu_that_spoils_data_by_itself_sends_nothing():
    stuck = {"kind": "stuck_bit", "at": 0.01, "value": 1}
    verdict = as_a_fleet(met([stuck], [], [], [], stages="memory,network,internode"))
    assert named(verdict) == [("n1", "memory_errors", "fail")]
    assert "Traffic through mlx5_0" in not_tested(verdict)


def test_no_port_goes_back_where_no_pair_had_right_data():
    verdict = as_a_fleet(met(*[[{"kind": "corrupt_path"}]] * 2, []))
    assert {(f.cause, f.supports_return) for f in verdict.findings} == {("pair_corrupt", "no")}


def test_a_host_with_no_finding_is_in_the_ring():
    runs = met([slow(0.88)], [slow(0.88, port=1)], [], seed=3)
    assert as_a_fleet(runs).verdict == "accept"
    assert [ring_of(run).context["hosts"] for run in runs] == [3, 3, 3]


def test_not_tested_has_a_ring_that_did_not_run_and_a_rate_that_no_partner_had():
    told = not_tested(as_a_fleet(met([{"kind": "port_slow"}], [])))
    assert "An all-reduce over hosts" in told
    assert "The full rate of mlx5_0" in told
    assert "takes a fleet" not in not_tested(as_a_fleet(met(*[[{"kind": "dead_path"}]] * 2)))


@pytest.mark.parametrize(("factor", "verdict"), [(0.8, "accept"), (0.4, "accept_with_warnings")])
def test_a_path_through_ram_warns_where_a_direct_one_would_fail(monkeypatch, factor, verdict):
    monkeypatch.setattr(SimulatedCrossing, "way", lambda self: Way("IB", False))
    found = as_a_fleet(met(*[[slow(factor), slow(factor, port=1)]] * 2))
    assert found.verdict == verdict
    assert all("did not use GPUDirect" in finding.message for finding in found.findings)


def test_a_ring_that_alone_falls_back_to_tcp_is_rejected(monkeypatch):
    def way(self):
        return Way("Socket", False) if len(self.ports) > 1 else Way("IB", True)

    monkeypatch.setattr(SimulatedCrossing, "way", way)
    assert named(as_a_fleet(met([], []))) == [(n, "tcp_fallback", "fail") for n in ("n1", "n2")]


def test_a_ring_that_stalls_is_a_gap_and_casts_no_doubt_on_its_check(monkeypatch):
    def stall(self, *arguments):
        raise no_end(240)

    monkeypatch.setattr(SimulatedCrossing, "allreduce", stall)
    assert named(as_a_fleet(met([], []))) == [(n, "path_untested", "error") for n in ("n1", "n2")]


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
