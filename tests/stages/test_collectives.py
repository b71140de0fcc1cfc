"""Collectives on whole machines: their limits, and the GPU that subsets name."""

import json

import pytest

from gpuaccept.hardware.interface import silent_ranks
from gpuaccept.hardware.simulated.collective import SimulatedCollective
from gpuaccept.judge import judge
from gpuaccept.pipeline.simulation import simulate
from simulations import simulated

METRICS = ["allreduce.busbw", "allgather.busbw", "reducescatter.busbw", "alltoall.busbw"]


def measured(base, *faults, stages="p2p,allreduce", **given):
    return simulate({"base": base, "faults": list(faults)}, stages=stages, **given)


def figures(run, metric):
    return [m for evidence in run.evidence for m in evidence.measurements if m.metric == metric]


def outcome(run):
    verdict = judge(run)
    return verdict.verdict, [(finding.cause, finding.gpus) for finding in verdict.findings]


def meddling(monkeypatch, meddle):
    """`meddle` is called after each collective, with the blocks of its GPUs."""
    run = SimulatedCollective.run

    def meddled(self, exchange, outputs, inputs, repeats):
        seconds = run(self, exchange, outputs, inputs, repeats)
        blocks = {b.place: self.space.block(b, self.drivers[0]) for b in outputs}
        return seconds * (meddle(exchange, blocks) or 1)

    monkeypatch.setattr(SimulatedCollective, "run", meddled)


@pytest.mark.parametrize("stages", ["p2p,allreduce", "allreduce"])
@pytest.mark.parametrize("base", ["hgx-h100", "a100-pcie", "pcie-switched", "rtx4090-pair"])
def test_every_topology_has_a_limit_for_every_collective(base, stages):
    run = measured(base, stages=stages)
    checks = {check.id: check for check in judge(run).checks}
    assert all(checks[name].status == "pass" and checks[name].limit.fail_below for name in METRICS)
    figures(run, "allreduce.busbw")[0].value = 2
    assert outcome(run) == ("reject", [("slow_allreduce", [])])


@pytest.mark.parametrize(
    ("rate", "verdict"), [(220, "reject"), (300, "accept_with_warnings"), (355, "accept")]
)
def test_a_full_board_is_held_to_its_published_figure(rate, verdict):
    run = simulated("hgx-h100", stages="p2p,allreduce")
    figures(run, "allreduce.busbw")[0].value = rate
    assert outcome(run)[0] == verdict


@pytest.mark.parametrize("gpus", ["0,1", "0,1,2", "0,1,2,3,4,5,6"])
def test_part_of_a_board_is_held_to_its_peer_copies(gpus):
    verdict = judge(measured("hgx-h100", gpus=gpus))
    [check] = [check for check in verdict.checks if check.id == "allreduce.busbw"]
    assert verdict.verdict == "accept" and "slowest peer copy" in check.limit.basis


@pytest.mark.parametrize(
    ("base", "gpu"), [("hgx-h100", 0), ("hgx-h100", 7), ("a100-pcie", 1), ("pcie-switched", 4)]
)
def test_subsets_name_a_slow_gpu(base, gpu):
    run = measured(base, {"kind": "slow_allreduce", "gpu": gpu})
    assert outcome(run) == ("reject", [("slow_allreduce", [gpu])])
    assert [each.index for each in judge(run).hosts[0].gpus if each.verdict != "accept"] == [gpu]


def test_a_gpu_between_two_slow_ones_is_not_named():
    run = measured("hgx-h100", *({"kind": "slow_allreduce", "gpu": gpu} for gpu in (2, 4)))
    assert outcome(run) == ("reject", [("slow_allreduce", [2, 4])])


@pytest.mark.parametrize("base", ["hgx-h100", "a100-pcie", "rtx4090-pair"])
def test_a_host_that_is_slow_throughout_blames_no_gpu(base):
    run = measured(base, {"kind": "slow_allreduce"})
    assert outcome(run) == ("reject", [("slow_allreduce", [])])


@pytest.mark.parametrize("base", ["hgx-h100", "a100-pcie"])
@pytest.mark.parametrize(("kind", "cause"), [("hang", "timeout"), ("crash", "crashed")])
def test_a_gpu_that_hangs_or_dies_is_named(base, kind, cause):
    run = measured(base, {"kind": kind, "gpu": 3, "stage": "allreduce"})
    assert outcome(run) == ("incomplete", [(cause, [3])])


def test_the_search_for_a_hang_ends_before_the_deadline():
    hangs = ({"kind": "hang", "gpu": gpu, "stage": "allreduce"} for gpu in range(8))
    run = measured("hgx-h100", *hangs, stages="allreduce", timeout="120s")
    assert run.evidence[-1].duration_s < 120
    assert outcome(run) == ("incomplete", [("timeout", [])])


@pytest.mark.parametrize("exchange", ["all-reduce", "all-gather", "reduce-scatter", "all-to-all"])
def test_a_rank_that_receives_wrong_data_is_named(monkeypatch, exchange):
    meddling(monkeypatch, lambda kind, blocks: kind == exchange and blocks[0].flip(64, 3))
    run = measured("rtx4090-pair", stages="allreduce")
    assert outcome(run) == ("reject", [("allreduce_corrupt", [0])])
    assert exchange in judge(run).findings[0].message


def test_a_rank_whose_input_is_wrong_is_named():
    run = measured("rtx4090-pair", {"kind": "stuck_bit", "gpu": 1, "at": 0.01}, stages="allreduce")
    assert outcome(run) == ("reject", [("allreduce_corrupt", [1])])


@pytest.mark.parametrize("least", [2, 3])
@pytest.mark.parametrize("cause", ["allreduce_corrupt", "slow_allreduce"])
def test_a_gpu_that_spoils_every_collective_that_it_joins_is_named(monkeypatch, least, cause):
    """With three or more, pairs show nothing, and it takes halves."""

    def meddle(exchange, blocks):
        if 5 not in blocks or len(blocks) < least:
            return None
        for block in blocks.values() if cause == "allreduce_corrupt" else ():
            block.flip(64, 3)
        return 4

    meddling(monkeypatch, meddle)
    assert outcome(measured("hgx-h100")) == ("reject", [(cause, [5])])


def test_a_healthy_board_tries_each_gpu_with_its_neighbours_only():
    subsets = figures(measured("hgx-h100", stages="allreduce"), "allreduce.subset")
    assert sorted(m.gpus for m in subsets) == sorted(sorted([n, (n + 1) % 8]) for n in range(8))


@pytest.mark.parametrize("gpu", [0, 5])
def test_halves_name_a_gpu_that_hangs_only_among_several(monkeypatch, gpu):
    def meddle(exchange, blocks):
        if gpu in blocks and len(blocks) > 2:
            raise silent_ranks(list(blocks), 1)

    meddling(monkeypatch, meddle)
    assert outcome(measured("hgx-h100", stages="allreduce")) == ("incomplete", [("timeout", [gpu])])


def test_slow_peer_copies_do_not_excuse_a_slow_collective():
    run = measured("rtx4090-pair")
    for each in (*figures(run, "p2p.staged"), *figures(run, "allreduce.busbw")):
        each.value = 0.5
    assert outcome(run) == ("reject", [("slow_allreduce", [])])


def test_a_slow_host_link_does_not_explain_what_is_slow_over_nvlink():
    run = measured("cloud-h100", {"kind": "slow_allreduce", "gpu": 6}, stages="bandwidth,allreduce")
    assert ("slow_allreduce", [6]) in outcome(run)[1]


@pytest.mark.parametrize(("gpu", "verdict"), [(1, "accept_with_warnings"), (2, "reject")])
def test_only_a_waiver_for_the_named_gpu_excuses_a_collective(tmp_path, gpu, verdict):
    waiver = {"check": "*.busbw", "scope": {"gpus": [gpu]}, "reason": "Known", "who": "Buyer"}
    path = tmp_path / "waivers.yaml"
    path.write_text(json.dumps({"waivers": [waiver | {"expires": "2999-01-01"}]}))
    run = measured("a100-pcie", {"kind": "slow_allreduce", "gpu": 1}, waivers=str(path))
    assert outcome(run)[0] == verdict


def test_the_retest_of_a_slow_collective_measures_the_copies_that_its_limit_needs():
    [finding] = judge(measured("a100-pcie", {"kind": "slow_allreduce"})).findings
    assert finding.retest.endswith("--stages p2p,allreduce")
