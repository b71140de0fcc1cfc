"""Siblings, root causes, blame, retests, completeness and scope."""

import shlex

import pytest

from gpuaccept.judge import judge
from gpuaccept.judge.findings import group_by_cause
from gpuaccept.model.inventory import Problem
from gpuaccept.model.settings import make_settings
from gpuaccept.model.user_config import gather
from gpuaccept.model.verdict import Check
from judge.runs import (
    artifact,
    by_gpu,
    change,
    check,
    device,
    inventory,
    run_of,
    scale,
    told,
    with_limits,
)


@pytest.mark.parametrize("slow", [0, 1])
@pytest.mark.parametrize(
    ("metric", "factor", "status"),
    [
        ("gemm.fp8", 0.85, "warn"),
        ("gemm.fp8", 0.7, "fail"),
        ("memory.copy", 0.95, "warn"),
        ("memory.copy", 0.88, "fail"),
    ],
)
def test_of_two_siblings_the_slower_is_blamed(slow, metric, factor, status):
    run = run_of("rtx4090-pair")
    scale(run, metric, factor, slow)
    verdict = judge(run)
    assert check(verdict, f"{metric}.siblings", slow).status == status
    assert by_gpu(verdict)[1 - slow] == "accept"


def test_cards_of_different_models_are_no_siblings():
    assert [c for c in judge(run_of("workstation")).checks if c.id.endswith(".siblings")] == []


@pytest.mark.parametrize(
    ("machine", "fields", "cause"),
    [
        ("a100-pcie", {"vbios": "99.00.00.00.01"}, "mixed_vbios"),
        ("container", {"vbios": "11.00.00.00.01"}, "mixed_vbios"),
        ("container", {"bar1_bytes": 2**28}, "mixed_settings"),
        ("container", {"ecc": False, "ecc_pending": False}, "ecc_off"),
    ],
)
def test_the_odd_setting_is_the_rare_one_or_else_the_lesser(machine, fields, cause):
    run = run_of(machine)
    change(device(run, 1), **fields)
    assert told(judge(run)) == [(cause, "warn", [1])]


def test_a_narrow_link_is_one_finding_that_explains_the_slow_copies():
    run = run_of("a100-pcie", {"kind": "pcie_link", "gpu": 2, "width": 4}, stages="p2p,bandwidth")
    verdict = judge(run)
    (finding,) = verdict.findings
    joined = [verdict.checks[position] for position in finding.checks]
    assert joined[0].id == "pcie.link" and {"pcie.h2d", "p2p.bandwidth"} < {c.id for c in joined}
    assert "Gen4 x4" in finding.message and "Gen4 x16" in finding.message
    assert {each.remedy for each in joined} == {finding.remedy} and "Reseat" in finding.remedy
    assert by_gpu(verdict) == ["accept", "accept", "reject", "accept"]
    flagged = [i for i, c in enumerate(verdict.checks) if c.status not in ("pass", "skip")]
    assert sorted(finding.checks) == flagged


def test_a_root_cause_explains_nothing_on_another_gpu():
    run = run_of("rtx4090-pair", {"kind": "pcie_link", "width": 8})
    scale(run, "pcie.h2d", 0.3, 1)
    assert sorted(told(judge(run))) == [("pcie_link", "fail", [0]), ("slow_host_copy", "fail", [1])]


def test_a_gpu_that_is_slow_to_every_peer_is_blamed_alone():
    run = run_of("a100-pcie")
    scale(run, "p2p.bandwidth", 0.2, 3, 2)
    assert told(judge(run)) == [("p2p_slow", "fail", [2, 3])]
    scale(run, "p2p.bandwidth", 0.2, 0, 2)
    assert told(judge(run)) == [("p2p_slow", "fail", [2])]


def test_a_slow_allreduce_rejects_the_host_and_no_card():
    run = run_of("container")
    scale(run, "allreduce.busbw", 0.1, 0, 1)
    verdict = judge(run)
    assert (verdict.verdict, by_gpu(verdict)) == ("reject", ["accept", "accept"])


def test_when_every_gpu_overheats_it_is_the_chassis():
    run = run_of("a100-pcie")
    for gpu in range(4):
        assert [f.points_to for f in judge(run).findings] == ["card"] * gpu
        change(artifact(run, "burn", gpu).health[gpu].before, thermal_slowdown_s=0)
        change(artifact(run, "burn", gpu).health[gpu].after, thermal_slowdown_s=5 + gpu)
    assert told(judge(run)) == [("cooling", "fail", [0, 1, 2, 3])]


def test_a_busy_gpu_is_one_finding_and_its_neighbour_is_judged():
    verdict = judge(run_of("container", {"kind": "busy", "gpu": 1}))
    assert told(verdict) == [("busy", "error", [1])]
    assert by_gpu(verdict) == ["accept", "incomplete"]


def test_the_retest_is_a_command_that_keeps_the_limit(tmp_path):
    limit = {"metric": "memory.read", "fail_below": "99%", "note": "it's $(ours); ok"}
    run = with_limits(run_of("container"), limit)
    words = shlex.split(judge(run).findings[0].retest)
    assert words[:2] == ["gpuaccept", "run"]
    pairs = {flag[2:]: value for flag, value in zip(words[2::2], words[3::2], strict=True)}
    again = make_settings(gather([], pairs, tmp_path))
    assert (again.gpus, again.planned_stages) == ([device(run).uuid], ["query", "bandwidth"])
    assert again.limits == run.settings.limits and again.simulate == "container"


def test_a_retest_against_siblings_keeps_the_siblings():
    run = run_of("rtx4090-pair")
    scale(run, "gemm.fp8", 0.7, 1)
    assert "--gpus" not in judge(run).findings[0].retest


@pytest.mark.parametrize(
    ("stage", "gpu"), [("inventory", None), ("query", 0), ("burn", 1), ("allreduce", None)]
)
def test_a_stage_without_evidence_is_missing(stage, gpu):
    run = run_of("container")
    run.evidence.remove(artifact(run, stage, gpu))
    assert told(judge(run)) == [("no_evidence", "missing", [] if gpu is None else [gpu])]


def test_nothing_is_accepted_without_evidence_or_without_a_gpu():
    run = run_of()
    inventory(run).cards.clear()
    run.evidence[1:] = [each for each in run.evidence if each.server or each.network]
    assert told(judge(run)) == [("nothing_tested", "missing", [])]
    run.evidence.clear()
    assert judge(run).verdict == "incomplete"


def test_a_doubtful_record_clears_no_gpu():
    run = run_of()
    run.info.problems = [Problem(code="altered", message="report.html was changed")]
    assert by_gpu(judge(run)) == ["incomplete"]
    run = run_of()
    run.evidence.remove(artifact(run, "burn"))
    run.unreadable = [Problem(code="unreadable", message="burn.json is not JSON")]
    assert told(judge(run)) == [("unreadable", "error", [])]


def test_an_unbound_card_rejects_only_where_the_driver_works():
    run = run_of("h100", {"kind": "missing_gpu"})
    assert told(judge(run)) == [("missing_gpu", "fail", [0])]
    change(inventory(run), driver_version=None, problem=Problem(code="no_driver", message="none"))
    assert told(judge(run)) == [("no_driver", "error", [])]


def test_a_card_that_cuda_cannot_drive_is_an_error_unless_it_is_left_out():
    run = run_of("rtx4090-pair", gpus="0")
    problem = Problem(code="unsupported_card", message="compute capability 6.1")
    change(inventory(run).cards[1], state="unusable", problem=problem)
    assert judge(run).verdict == "accept"
    run.settings.gpus = None
    assert told(judge(run)) == [("unsupported_card", "error", [1])]


def test_judging_a_subset_again_drops_the_other_gpus_and_says_so():
    run = run_of("container", {"kind": "slow_compute"})
    run.settings.gpus = ["1"]
    verdict = judge(run)
    assert verdict.verdict == "accept" and "1 of 8 GPUs" in verdict.scope.headline
    assert [gpu.index for gpu in verdict.hosts[0].gpus] == [1]
    assert any(gap.startswith("GPU 0") for gap in verdict.scope.not_tested)


@pytest.mark.parametrize(
    "more", [{"gpus": None}, {"gpus": ["0", "9"]}, {"burn": 600}, {"memory_passes": 8}]
)
def test_judging_again_cannot_claim_more_than_was_measured(more):
    run = run_of("rtx4090-pair", gpus="0")
    change(run.settings, **more)
    assert judge(run).verdict == "incomplete"


def test_a_problem_from_a_newer_version_is_still_a_finding():
    run = run_of()
    change(artifact(run, "sweep"), outcome="failed", problem=Problem(code="new", message="so"))
    assert told(judge(run)) == [("not_measured", "error", [0])]


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ({"kind": "p2p_slow", "peer": 1}, {"kind": "slow_memory"}, {"p2p_slow", "slow_memory"}),
        ({"kind": "p2p_corrupt"}, {"kind": "stuck_bit"}, {"p2p_corrupt", "memory_errors"}),
    ],
)
def test_a_fault_of_the_path_does_not_vanish_into_a_cards(first, second, found):
    run = run_of("container", first, second | {"gpu": 1}, stages="p2p,bandwidth,memory")
    assert {finding.cause for finding in judge(run).findings} == found


def test_bad_memory_explains_wrong_staged_copies():
    run = run_of("container")
    for part in (*artifact(run, "p2p").integrity, *artifact(run, "memory", 1).integrity):
        part.errors = int(1 in part.gpus)
    assert told(judge(run)) == [("memory_errors", "fail", [1])]


def test_two_hangs_are_both_told():
    run = run_of("container")
    for stage, gpu in (("p2p", 0), ("allreduce", None)):
        change(
            artifact(run, stage, gpu),
            outcome="failed",
            problem=Problem(code="timeout", message="killed"),
        )
    assert sorted(told(judge(run))) == [("timeout", "error", []), ("timeout", "error", [0])]


def holders(verdict, id):
    """The causes whose findings hold that check."""
    return [f.cause for f in verdict.findings for at in f.checks if verdict.checks[at].id == id]


def test_wrong_sums_are_given_to_both_causes_that_explain_them():
    faults = {"kind": "bad_sm", "gpu": 5, "sm": 77}, {"kind": "p2p_corrupt", "gpu": 6, "peer": 7}
    run = run_of("hgx-h100", *faults, stages="p2p,compute,allreduce")
    assert holders(judge(run), "allreduce.data") == ["p2p_corrupt"]  # as the subsets show
    summed = artifact(run, "allreduce", None)
    summed.measurements = [m for m in summed.measurements if m.metric != "allreduce.subset"]
    verdict = judge(run)
    assert holders(verdict, "allreduce.data") == ["bad_sm", "p2p_corrupt"]
    assert all(each.remedy in check(verdict, "allreduce.data").remedy for each in verdict.findings)
    assert [at for at, outcome in enumerate(by_gpu(verdict)) if outcome != "accept"] == [5, 6, 7]


@pytest.mark.parametrize(
    ("other", "blamed"),
    [
        ({"status": "fail"}, [[0], [1]]),
        ({"status": "warn"}, [[1]]),
        ({"status": "waived", "waived_status": "fail"}, [[1]]),
    ],
)
def test_a_symptom_goes_only_to_the_worst_of_its_causes(other, blamed):
    checks = [
        Check(id="link", host="n", gpus=[0], cause="pcie_link", **other),
        Check(id="memory", host="n", gpus=[1], cause="slow_memory", status="fail"),
        Check(id="sum", host="n", gpus=[0, 1], cause="slow_allreduce", status="fail"),
    ]
    assert [group.gpus for group in group_by_cause(checks) if 2 in group.positions] == blamed
    checks[1].status = "warn"  # then a failure explains it, waived or not
    expected = [[0], [1]] if other["status"] == "warn" else [[0]]
    assert [group.gpus for group in group_by_cause(checks) if 2 in group.positions] == expected


def test_a_finding_of_several_gpus_holds_their_shared_symptom_once():
    faults = [{"kind": "pcie_link", "gpu": gpu, "width": 4} for gpu in range(3)]
    (finding,) = judge(run_of("a100-pcie", *faults, stages="p2p,bandwidth")).findings
    assert finding.gpus == [0, 1, 2] and len(set(finding.checks)) == len(finding.checks)
