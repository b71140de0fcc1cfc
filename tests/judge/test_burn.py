"""What the judge makes of a burn, also when nothing else was measured."""

import pytest

from gpuaccept.archive.folder import load_run
from gpuaccept.judge import judge
from gpuaccept.report.html import render_report
from judge.runs import (
    artifact,
    by_gpu,
    change,
    check,
    device,
    resumed,
    run_of,
    scale,
    told,
    with_limits,
)
from released import FORMAT_1
from simulations import simulated

LISTED = ["h100", "a100-pcie", "rtx4090-pair", "container", "workstation", "wsl"]


def samples(run, gpu=0):
    return artifact(run, "burn", gpu).health[gpu].samples


@pytest.mark.parametrize("base", LISTED)
def test_a_card_at_a_fifth_of_its_speed_fails_the_burn_alone(base):
    slow = {"kind": "slow_compute", "factor": 0.2}
    assert check(judge(run_of(base, stages="burn")), "burn.throughput", 0).status == "pass"
    verdict = judge(run_of(base, slow, stages="burn", gpus="0"))
    assert (verdict.verdict, check(verdict, "burn.throughput").status) == ("reject", "fail")


@pytest.mark.parametrize(
    ("base", "more"), [("unlisted", []), ("rtx4090-pair", [{"kind": "power_limit", "watts": 440}])]
)
def test_so_does_one_whose_products_have_no_failing_limit(base, more):
    run = run_of(base, {"kind": "slow_compute", "factor": 0.2}, *more, stages="burn", gpus="0")
    assert judge(run).verdict == "reject"


def test_the_burn_is_held_to_its_model_s_gemm():
    run = run_of(stages="burn")
    scale(run, "burn.throughput", 0.6)
    found = check(judge(run), "burn.throughput")
    assert (found.status, found.source, found.limit.expected) == ("fail", "model", 684)


def test_a_stored_example_compares_with_a_burn_of_today():
    earlier, run = load_run(FORMAT_1 / "h100"), simulated("h100")
    old, new = device(earlier), device(run)
    for record in (new, *artifact(run, "inventory", None).inventory.cards):
        change(record, uuid=old.uuid, serial=old.serial)
    verdict = judge(run, earlier)
    assert check(verdict, "burn.throughput.previous").value
    assert [each.id for each in verdict.checks if each.status == "missing"] == []


@pytest.mark.parametrize(
    ("degrees", "findings"),
    [(92, []), (93, [("running_hot", "warn", [0])]), (95, [("hot_memory", "fail", [0])])],
)
def test_memory_temperature_is_held_to_the_driver_s_limit(degrees, findings):
    run = run_of(stages="burn")
    samples(run)[9].memory_temperature_c = degrees
    assert told(judge(run)) == findings


def test_memory_temperature_is_listed_unless_something_judged_it():
    def listed(run):
        return [gap for gap in judge(run).scope.not_tested if gap.startswith("Memory temperature")]

    run = run_of(stages="burn")
    assert not listed(run) and listed(run_of("wsl", stages="burn"))
    device(run).max_memory_temperature_c = None
    assert listed(run) == ["Memory temperature: The driver does not report its limit"]
    assert not listed(with_limits(run, {"metric": "burn.memory_temperature", "fail_above": "90 C"}))


def test_hot_memory_shows_only_under_memory_load():
    hot = {"kind": "hot_memory"}
    assert judge(run_of("h100", hot, stages="compute")).verdict == "accept"
    [finding] = judge(run_of("h100", hot, stages="burn", burn="60s")).findings
    assert (finding.cause, finding.status) == ("hot_memory", "fail")


def test_a_narrow_link_fails_the_burn_alone():
    verdict = judge(run_of("h100", {"kind": "pcie_link", "width": 8}, stages="burn"))
    assert told(verdict) == [("pcie_link", "fail", [0])]
    assert check(verdict, "burn.link").status == "pass"  # so one waiver covers a narrow slot


@pytest.mark.parametrize("state", [{"pcie_width": 8}, {"pcie_generation": 3}])
@pytest.mark.parametrize(
    ("phase", "count", "status"),
    [("steady", 1, "pass"), ("steady", 4, "warn"), ("memory", 20, "fail"), ("pulses", 10, "fail")],
)
def test_a_link_that_drops_under_load_is_judged_by_its_time_down(state, phase, count, status):
    run = run_of(stages="bandwidth,burn", burn="60s")
    for sample in [each for each in samples(run) if each.phase == phase][2 : 2 + count]:
        change(sample, **state)
    assert told(judge(run)) == ([] if status == "pass" else [("link_drop", status, [0])])


@pytest.mark.parametrize(
    ("phase", "state", "outcome"),
    [
        ("steps", {"pcie_generation": 1}, "accept"),
        ("steps", {"pcie_width": 4}, "reject"),
        ("setup", {"pcie_generation": 1, "pcie_width": 8}, "accept"),
    ],
)
def test_an_idle_gpu_may_slow_its_link(phase, state, outcome):
    run = run_of(stages="burn", burn="60s")
    for sample in samples(run)[:20]:
        change(sample, phase=phase, **state)
    assert judge(run).verdict == outcome


def differ(run, *gpus, digest="0" * 16):
    for gpu in gpus:
        artifact(run, "burn", gpu).integrity[0].digests["seed 0, normal"] = digest
    return judge(run)


def test_a_card_that_differs_from_its_like_is_rejected():
    verdict = differ(run_of("a100-pcie", stages="burn"), 2)
    assert told(verdict) == [("cards_disagree", "fail", [2])]
    assert "3 other cards" in verdict.findings[0].message


def test_two_cards_that_differ_both_fail_unless_one_is_known_to_be_wrong():
    assert by_gpu(differ(run_of("rtx4090-pair", stages="burn"), 1)) == ["reject", "reject"]
    stuck = run_of("rtx4090-pair", {"kind": "stuck_lane", "gpu": 1}, stages="burn")
    assert by_gpu(judge(stuck)) == ["accept", "reject"]


def test_cards_that_differ_alike_only_warn():
    assert differ(run_of("a100-pcie", stages="burn"), 0, 1).verdict == "accept_with_warnings"


def test_other_models_and_other_methods_are_not_compared():
    assert differ(run_of("workstation", stages="burn"), 1).verdict != "reject"
    run = run_of("rtx4090-pair", stages="burn")
    artifact(run, "burn", 1).integrity[0].method = "another size"
    assert differ(run, 1).verdict == "accept"


def test_an_inexact_library_is_told_and_is_no_fault():
    run = run_of(stages="burn")
    artifact(run, "burn").integrity[0].tolerance = 0.04
    found = check(judge(run), "burn.data")
    assert found.status == "pass" and "In bf16 cuBLAS varies" in found.message


def test_a_stored_run_is_not_credited_with_the_checks_that_came_later():
    run = load_run(FORMAT_1 / "h200")
    verdict = judge(run)
    assert verdict.verdict == "accept" and "twin" not in render_report(run, verdict)
    assert any("always wrong; burn results, every type" in gap for gap in verdict.scope.not_tested)
    assert not any("always wrong" in gap for gap in judge(run_of()).scope.not_tested)


@pytest.mark.parametrize(
    ("slow", "share", "status"),
    [
        (slice(-2, None), 0.2, "fail"),
        (slice(1, 8), 0.2, "fail"),
        (slice(2, None), 0.4, "fail"),
        (slice(3, 6), 0.7, "warn"),
        (slice(3, 4), 0.2, "pass"),
    ],
)
def test_a_slowdown_in_part_of_the_burn_is_not_hidden_by_the_median(slow, share, status):
    run = run_of(stages="burn", burn="60s")
    for point in [m for m in artifact(run, "burn").measurements if m.metric == "curve.burn"][slow]:
        point.samples = [point.value * share]
    assert check(judge(run), "burn.throughput.dips").status == status


@pytest.mark.parametrize(("metric", "share"), [("burn.signed", 0.6), ("burn.memory_rate", 0.7)])
def test_the_burn_s_other_rates_are_held_to_the_model_s(metric, share):
    run = run_of(stages="burn")
    scale(run, metric, share)
    assert check(judge(run), metric).status == "fail"


def test_memory_that_slows_only_in_the_burn_is_held_to_its_own_figure():
    run = run_of("unlisted", stages="bandwidth,burn")
    scale(run, "burn.memory_rate", 0.7)
    assert check(judge(run), "burn.memory_rate.fade", 0).status == "warn"


def test_host_copies_that_stall_are_noticed():
    run = run_of(stages="burn")
    next(
        r for r in artifact(run, "burn").integrity if r.test == "burn.host_copies"
    ).checked_bytes //= 1000
    assert told(judge(run)) == [("slow_host_copy", "warn", [0])]


@pytest.mark.parametrize(
    "fault", [{"pcie_width": 8}, {"memory_temperature_c": 95}, {"reasons": ["hw_slowdown"]}]
)
def test_only_a_burn_as_long_closes_one_that_failed(fault):
    run = run_of(stages="burn", burn="60s")
    for sample in samples(run)[len(samples(run)) // 3 :]:
        change(sample, **fault)
    assert judge(run).verdict == "reject"
    assert (resumed(run, burn=10).verdict, resumed(run).verdict) == ("reject", "accept")
