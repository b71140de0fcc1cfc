"""The burn's phases, its traffic, and what it does with a wrong result."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from gpuaccept.hardware.interface import HardwareError, Mismatches, Signatures
from gpuaccept.hardware.simulated import SimulatedMachine
from gpuaccept.hardware.simulated.gpu import SimulatedGpu
from gpuaccept.hardware.simulated.signed import SimulatedSigned
from gpuaccept.hardware.simulated.traffic import SimulatedTraffic
from gpuaccept.hardware.simulated.workloads import SimulatedGemm
from gpuaccept.judge import judge
from gpuaccept.model.inventory import Problem, Process
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.phases import PHASES
from gpuaccept.pipeline.resuming import kept_evidence
from gpuaccept.pipeline.simulation import simulate
from gpuaccept.stages.jobs import conclude
from gpuaccept.stages.products import DATA
from gpuaccept.stages.schedule import schedule
from gpuaccept.stages.signed import dissent
from judge.runs import artifact, by_gpu, check, resumed, told
from simulations import simulated


def burnt(base="h100", *faults, **settings):
    return simulate({"base": base, "faults": list(faults)}, **({"stages": "burn"} | settings))


def record(run, test, gpu=0, part=None):
    found = artifact(run, "burn", gpu).integrity
    return next(each for each in found if each.test == test and part in (None, each.part))


@pytest.mark.parametrize("seconds", [0, 1, 60, 300, 1800, 8 * 3600, 30 * 86400])
def test_the_schedule_fills_the_burn_with_whole_cycles(seconds):
    cycles = schedule(100, 100 + seconds)
    ends = [end for cycle in cycles for end in cycle.values()]
    assert ends == sorted(ends) and ends[-1] == pytest.approx(100 + seconds)
    assert all({*cycle, "setup", "hot"} == set(PHASES) for cycle in cycles)
    assert (len(cycles) > 1) == (seconds >= 300)


def test_a_long_burn_keeps_a_bounded_record_of_all_its_phases():
    burn = artifact(simulated("h100", stages="burn", burn="20m"), "burn")
    samples = burn.health[0].samples
    assert len(samples) < 2100 and len(burn.measurements) < 400
    order = [name for name, _ in itertools.groupby(sample.phase for sample in samples)]
    assert all(order.count(name) >= 10 for name in PHASES if name != "setup")
    assert burn.notes["loaded_s"] == pytest.approx(1200, abs=2)
    assert burn.notes["load_steps"] > 50 and burn.notes["load_pulses"] > 1000


def test_the_phases_account_for_the_time_and_the_links_work_in_each():
    run = simulated("rtx4090-pair", stages="burn")
    burn = artifact(run, "burn")
    phases = {m.parameters["phase"]: m for m in burn.measurements if m.metric == "burn.phase"}
    assert sum(each.value for each in phases.values()) == pytest.approx(60, abs=1)
    first = phases.pop("setup").context["products"]
    assert all(
        each.context["host_bytes"] and each.context["ring_bytes"] for each in phases.values()
    )
    assert phases["both"].context["products"] and phases["both"].context["memory_bytes"]
    counted = sum(each.context.get("products", 0) for each in phases.values())
    assert first + counted == sum(each.products for each in burn.integrity)


def test_operands_change_at_least_every_second_from_the_given_seed(monkeypatch):
    renew, seen = SimulatedGemm.renew, {}

    def noting(self, seed, data="normal"):
        seen.setdefault(id(self), []).append((seed, data))
        renew(self, seed, data)

    monkeypatch.setattr(SimulatedGemm, "renew", noting)
    run = burnt(seed=1000)
    large, *small = (sets[1:] for sets in seen.values())
    assert len(small) == len(GEMM_TYPES)
    for sets in (large, *small):
        assert {data for seed, data in sets if seed == 1000} == set(DATA)
        later = [seed for seed, _ in sets if seed != 1000]
        assert later == list(range(1001, 1001 + len(later)))
    assert all(len({data for _, data in sets[-4:]}) == 4 for sets in small)
    phases = [m for m in artifact(run, "burn").measurements if m.metric == "burn.phase"]
    multiplying = sum(m.value for m in phases if m.parameters["phase"] in ("both", "steady"))
    assert len(large) > 3 * multiplying


@pytest.mark.parametrize("stage", ["compute", "burn"])
@pytest.mark.parametrize("precision", GEMM_TYPES)
def test_a_card_that_is_always_wrong_is_rejected_by_either_stage(stage, precision):
    fault = {"kind": "stuck_lane", "precision": precision}
    verdict = judge(burnt("h100", fault, stages=stage, burn="2s"))
    assert told(verdict) == [("wrong_results", "fail", [0])]
    for words in (precision, "wrong again when replayed", "row ", "could not be placed"):
        assert words in verdict.findings[0].message


@pytest.mark.parametrize("stage", ["compute", "burn"])
def test_a_fault_that_the_first_products_show_too_keeps_its_replay(monkeypatch, stage):
    make = SimulatedGpu.gemm

    def showing(self, *given):
        work = make(self, *given)
        work.against_reference = work.mismatches()
        return work

    monkeypatch.setattr(SimulatedGpu, "gemm", showing)
    [finding] = judge(burnt("h100", {"kind": "stuck_lane"}, stages=stage, burn="1s")).findings
    assert "wrong again when replayed" in finding.message


def test_a_passing_error_is_replayed_and_its_retest_starts_at_its_seed():
    run = burnt("h100", {"kind": "wrong_results", "after_s": 40})
    wrong, [finding] = record(run, "burn.data"), judge(run).findings
    assert wrong.seed > 0 and wrong.after_s == pytest.approx(40, abs=1)
    assert "right when replayed" in finding.message and f"--seed {wrong.seed}" in finding.retest


def test_a_wrong_product_is_placed_in_its_sm_where_the_sm_signs_wrongly():
    run = burnt("h100", {"kind": "stuck_lane"}, {"kind": "bad_sm", "sm": 7}, burn="2s")
    assert record(run, "burn.data").sms == [7]
    assert told(judge(run)) == [("bad_sm", "fail", [0])]


def test_an_sm_that_is_wrong_once_in_the_signed_load_alone_is_named(monkeypatch):
    sign, calls = SimulatedSigned.run, itertools.count()

    def once(self, *given, **named):
        signed = sign(self, *given, **named)
        signed.values[-1, 93] ^= next(calls) == 20
        return signed

    monkeypatch.setattr(SimulatedSigned, "run", once)
    verdict = judge(burnt())
    assert told(verdict) == [("bad_sm", "fail", [0])] and "SM 93 " in verdict.findings[0].message


def test_sms_that_never_agree_put_the_test_in_doubt_and_not_the_card(monkeypatch):
    sign = SimulatedSigned.run

    def scattered(self, *given, **named):
        signed = sign(self, *given, **named)
        return signed._replace(values=signed.values + signed.sms)

    monkeypatch.setattr(SimulatedSigned, "run", scattered)
    verdict = judge(burnt(burn="2s"))
    assert (verdict.verdict, check(verdict, "burn.signatures").status) == ("incomplete", "error")


def test_dissent_blames_only_a_minority_that_reported():
    sms = np.array([[4, 5, 6], [4, 5, 6], [4, 5, 6], [4, -1, 6], [-1, -1, -1]])
    values = np.array([[1, 1, 1], [9, 1, 1], [1, 2, 3], [1, -1, 1], [-1, -1, -1]])
    assert dissent(Signatures(1, 1, sms, values)) == {1: [4], 2: [], 3: [], 4: []}


def test_a_bit_that_flips_in_resting_memory_is_found(monkeypatch):
    allocate, start, held = SimulatedGpu.allocate, SimulatedSigned.run, []

    def flipping(self, seeds, rounds, period_s=0, **named):
        if period_s and held:  # after the memory pass, so only the last reading can find it
            gpu, largest = max(held, key=lambda each: each[1].size)
            gpu.flip(largest, 4096, 9)
            held.clear()
        return start(self, seeds, rounds, period_s, **named)

    def noting(self, *given):
        held.append((self, allocate(self, *given)))
        return held[-1][1]

    monkeypatch.setattr(SimulatedGpu, "allocate", noting)
    monkeypatch.setattr(SimulatedSigned, "run", flipping)
    run = burnt(burn="10s")
    assert [each.test for each in artifact(run, "burn").integrity if each.errors] == [
        "burn.resting"
    ]
    assert told(judge(run)) == [("memory_errors", "fail", [0])]


@pytest.mark.parametrize(
    ("place", "cause"), [("pinned", "host_copy_corrupt"), (None, "memory_errors")]
)
def test_an_error_in_the_last_copy_under_way_is_counted(monkeypatch, place, cause):
    stop, collect = SimulatedTraffic.stop, SimulatedTraffic.collect

    def stopping(self):
        stop(self)
        self.spoilt = getattr(self._routes[0].via, "place", None) == place

    def collecting(self):
        return replace(collect(self), count=int(vars(self).pop("spoilt", False)))

    monkeypatch.setattr(SimulatedTraffic, "stop", stopping)
    monkeypatch.setattr(SimulatedTraffic, "collect", collecting)
    assert told(judge(burnt(burn="2s"))) == [(cause, "fail", [0])]


def test_traffic_that_carries_nothing_is_no_pass(monkeypatch):
    monkeypatch.setattr(SimulatedTraffic, "collect", lambda self: Mismatches(0))
    verdict = judge(burnt("rtx4090-pair", burn="2s"))
    for test in ("burn.host_copies", "burn.ring", "burn.stream"):
        assert {each.status for each in verdict.checks if each.id == test} == {"error"}


@pytest.mark.parametrize("test", ["burn.host_copies", "burn.ring"])
def test_a_fault_that_a_round_trip_undoes_is_found_one_way(monkeypatch, test):
    copy = SimulatedMachine.copy

    def spoiling(self, transfers, repeats=1):
        seconds, [(index, target, source)] = copy(self, transfers, repeats), transfers
        is_peer = isinstance(target.place, int)
        if self._confined[0] == source.place == 0 and is_peer == (test == "burn.ring"):
            self.open(target.place if is_peer else index).flip(target, 64, 2)
        return seconds

    monkeypatch.setattr(SimulatedMachine, "copy", spoiling)
    run = burnt("rtx4090-pair", burn="2s")
    assert [each.test for each in artifact(run, "burn").integrity if each.errors] == [test]


@pytest.mark.parametrize("kind", ["falls_off_bus", "ecc_error", "bad_sm", "stuck_lane"])
def test_a_bad_card_explains_the_errors_of_both_its_rings(kind):
    fault = {"kind": kind, "gpu": 1} | ({"stage": "burn"} if kind == "ecc_error" else {})
    run = burnt("a100-pcie", fault, burn="2s")
    record(run, "burn.ring", 0).errors = record(run, "burn.ring", 1).errors = 9
    assert [each == "reject" for each in by_gpu(judge(run))] == [False, True, False, False]


def test_a_fatal_error_is_the_card_s_own_if_its_partner_is_well():
    run = burnt("rtx4090-pair", burn="2s")
    conclude(artifact(run, "burn"), Problem(code="ecc_error", message="an uncorrectable error"))
    assert by_gpu(judge(run)) == ["reject", "accept"]
    artifact(run, "burn", 1).health[1].xids = [48]
    assert by_gpu(judge(run))[0] == "incomplete"


def test_any_seed_is_taken_and_another_is_measured_on_resuming():
    earlier = burnt(burn="1s", seed=2**70)
    assert judge(earlier).verdict == "accept"
    host, settings = earlier.evidence[0].inventory, earlier.settings.model_copy(update={"seed": 7})
    assert [each.stage for each in kept_evidence(earlier, host, settings)] == ["query"]


@pytest.mark.parametrize("more", [{"seed": 7}, {"burn": 60}])
def test_resuming_does_not_forget_that_cards_disagreed(more):
    run = burnt("rtx4090-pair", burn="1s")
    record(run, "burn.data", 1).digests["seed 0, normal"] = "0" * 16
    assert {finding.cause for finding in resumed(run, **more).findings} == {"cards_disagree"}


def test_the_ring_goes_round_a_busy_gpu():
    run = burnt("a100-pcie", {"kind": "busy", "gpu": 1}, burn="2s")
    assert [record(run, "burn.ring", gpu).gpus for gpu in (0, 2, 3)] == [[0, 2], [2, 3], [3, 0]]
    assert all(list(artifact(run, "burn", gpu).health) == [gpu] for gpu in range(4))


def test_a_ring_that_loses_data_blames_its_pair():
    run = burnt("a100-pcie", {"kind": "p2p_corrupt", "gpu": 2, "peer": 3}, burn="2s")
    assert told(judge(run)) == [("ring_corrupt", "fail", [2, 3])]


def test_a_gpu_is_not_blamed_when_its_partner_falls_off_the_bus(monkeypatch):
    lost = {"kind": "falls_off_bus", "gpu": 1}
    run = burnt("rtx4090-pair", lost)
    assert artifact(run, "burn").outcome == "ok" and "off the bus" in record(run, "burn.ring").error
    assert told(judge(run)) == [("gpu_lost", "fail", [1])]

    def fatal(self, **named):
        raise HardwareError("ecc_error", "cudaErrorECCUncorrectable")

    monkeypatch.setattr(SimulatedGpu, "census", fatal)  # as if the partner's loss took our context
    verdict = judge(burnt("rtx4090-pair", lost))
    assert told(verdict) == [("gpu_lost", "fail", [1])] and by_gpu(verdict)[0] == "incomplete"


@pytest.mark.parametrize(("guests", "busy"), [(1, False), (2, True)])
def test_the_neighbour_in_the_ring_is_not_another_program(monkeypatch, guests, busy):
    processes = SimulatedMachine.processes

    def visited(self, index):
        own = processes(self, index)
        return own + [Process(pid=7)] * guests * len(own)

    monkeypatch.setattr(SimulatedMachine, "processes", visited)
    assert bool(artifact(burnt("rtx4090-pair", burn="3s"), "burn").health[0].busy) == busy


def test_exclusive_gpus_get_no_ring_and_the_verdict_says_so(monkeypatch):
    monkeypatch.setattr(SimulatedMachine, "is_exclusive", lambda self, index: True)
    verdict = judge(burnt("rtx4090-pair", burn="2s"))
    assert verdict.verdict == "accept"
    assert any("admits one process" in gap for gap in verdict.scope.not_tested)
