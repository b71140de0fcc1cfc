import copy
import math
import re

import pytest

from gpuaccept.judge import judge
from gpuaccept.model.phases import PHASES
from gpuaccept.model.units import show_bytes
from gpuaccept.model.verdict import AppliedLimit
from gpuaccept.report import words
from gpuaccept.report.charts import thinned
from gpuaccept.report.exports.card_verdict import card_verdict
from gpuaccept.report.host import HostView
from gpuaccept.report.html import render_report
from gpuaccept.report.sections.figures import figures
from report.pages import MARKUP, Reported, imported
from simulations import simulated


def bars(report, metric):
    host = HostView(report.run, report.verdict, report.verdict.hosts[0])
    found = (each for stage in figures(host).values() for each in stage)
    return next(each.bars for each in found if each.metric.name == metric)


def test_page_one_has_what_a_buyer_files(reported):
    report = reported("eight")
    cover = report.text("summary")
    wanted = [
        "Reject (simulated)",
        "PO-2026-0412",
        "Return by 2027-01-31",
        f"{report.verdict.started:%Y-%m-%d %H:%M:%S} UTC",
        "Traffic between hosts, which takes a fleet",
        "What needs root",
        "ordered Gen5 x16, delivered Gen5 x8",
        "Signature",
        *(gpu.serial for gpu in report.verdict.hosts[0].gpus),
        *(finding.title for finding in report.verdict.findings),
    ]
    assert [text for text in wanted if text not in cover] == []


def test_a_finding_names_the_card_the_limit_and_the_retest(reported):
    report = reported("eight")
    detail = report.text("findings")
    card = report.verdict.hosts[0].gpus[3]
    slow = next(c for c in report.verdict.checks if (c.id, c.gpus) == ("pcie.h2d", [3]))
    assert f"serial {card.serial}, PCI {card.pci_address}" in detail
    assert (
        f"{slow.value:.1f} GB/s; fails below {slow.limit.fail_below:.1f} GB/s (physics)" in detail
    )
    assert all(finding.retest in detail for finding in report.verdict.findings)


def test_faults_show_in_the_maps(reported):
    report = reported("eight")
    sm = next(part.sms[0] for each in report.run.evidence for part in each.integrity if part.sms)
    assert f"Wrong results from SM {sm}." in report.text("census")
    failed = [c for c in report.verdict.checks if (c.id, c.status) == ("p2p.data", "fail")]
    assert report.html.count('class="heat0 marked fail"') == len(failed) > 0
    assert "GPU 3 (see the findings)" in report.text("curves")


def test_every_kind_of_check_is_listed(reported):
    report = reported("eight")
    listed = set(report.text("checks").split())
    assert {check.id for check in report.verdict.checks} <= listed


def test_a_bar_draws_the_verdict_and_decides_nothing(reported):
    report = copy.deepcopy(reported("accepted"))
    check = next(check for check in report.verdict.checks if check.id == "memory.read")
    check.value, check.limit = 50, AppliedLimit(fail_below=150, ceiling=200)
    (bar,) = bars(report, "memory.read")
    assert (bar.status, bar.length, bar.of_ceiling) == ("pass", 25, 25)
    assert bar.marks == [("fail", 75), ("ceiling", 100)]


def test_a_bar_that_fails_only_against_its_siblings_shows_it(reported):
    report = reported("eight")
    checks = [
        check.model_copy(update={"status": "fail"})
        if (check.id, check.gpus) == ("gemm.bf16.siblings", [1])
        else check
        for check in report.verdict.checks
    ]
    altered = Reported(report.run, report.verdict.model_copy(update={"checks": checks}))
    assert [bar.status for bar in bars(altered, "gemm.bf16")[:3]] == ["pass", "fail", "pass"]


def test_the_sweep_shows_each_shape_and_no_time_for_a_wrong_one(reported):
    base = reported("accepted")
    run = copy.deepcopy(base.run)
    taken = [m for each in run.evidence for m in each.measurements if m.metric.startswith("sweep")]
    wrong, best = taken[0], next(m for m in taken if m.metric == "sweep.best")
    wrong.value, wrong.error = None, "the output was wrong"
    sweep = Reported(run, base.verdict).text("sweep")
    shape, seen = best.parameters, best.context
    assert f"{wrong.parameters['grid']} No time: the output was wrong" in sweep
    assert (
        f"{shape['block']} (best) {shape['grid']} {words.figure(best.value, 'us')} "
        f"{words.figure(seen['gbs'])} {words.figure(seen['speedup'])}\N{MULTIPLICATION SIGN} "
        f"{seen['achieved_occupancy']:.0f}% {seen['theoretical_occupancy']:.0f}%"
    ) in sweep


def test_readings_are_labelled_and_none_is_dropped(reported):
    base = reported("accepted")
    run = copy.deepcopy(base.run)
    device = next(each.device for each in run.evidence if each.device)
    device.readings["cuda"]["someNewGpuLimit"] = 12345
    device.unavailable["FanSpeed"] = "Not Supported"
    readings = Reported(run, base.verdict).text("gpus")
    for text in ("Warp size 32", "Some new GPU limit 12345", "Fan speed Not Supported"):
        assert text in readings


def test_readings_that_differ_name_their_gpus(reported):
    readings = reported("eight").text("gpus")
    assert "PCIe: at idle GPUs 0-2, 4-7: Gen5 x16 GPU 3: Gen5 x8" in readings
    assert "SMs 132" in readings


def test_a_lost_gpu_keeps_its_last_telemetry(reported):
    report = reported("lost")
    burn = next(e for e in report.run.evidence if (e.stage, e.gpu) == ("burn", 1))
    stages = report.text("stages")
    assert "Burn did not finish on GPU 1" in stages and "Xid 79" in stages
    assert words.figure(burn.health[1].samples[-1].power_w, "W") in stages


def test_before_and_after_with_a_waiver(reported):
    report = reported("upgraded")
    check = next(check for check in report.verdict.checks if check.id == "memory.read.previous")
    assert f"{check.limit.expected:.0f} → {check.value:.0f}" in report.text("comparison")
    assert "590.48.01" in report.text("comparison")
    assert "is waived by ops until 2999-01-01: Known." in report.text("findings")
    assert "*.previous" in report.text("waivers")


def test_an_imported_run_is_marked_and_cites_its_lines():
    report = imported("logs/a.txt")
    assert "IMPORTED AND UNVERIFIED" in report.text(None)
    assert "(logs/a.txt, line 10) 12.4 GB/s printed 12.4 GB/s" in report.text("logs")
    assert "fresh process" not in report.text("method")


def test_only_a_simulated_run_says_simulated(reported):
    report = reported("accepted")
    assert "<title>SIMULATED: " in report.html
    measured = report.verdict.model_copy(update={"origin": "measured"})
    assert "simulat" not in render_report(report.run, measured).lower()


def test_a_run_with_no_gpu_or_no_evidence_has_a_report(reported):
    report = reported("no_driver")
    assert "Incomplete" in report.text("summary") and "No GPU was tested" in report.text("summary")
    assert "a sound record? ?Error" in report.text("summary")
    empty = copy.deepcopy(report.run)
    empty.evidence = []
    assert "Incomplete" in Reported(empty, judge(empty)).text("summary")


@pytest.mark.parametrize("stage", ["inventory", "query", "p2p", "bandwidth", "compute", "burn"])
def test_missing_evidence_never_stops_the_report(reported, stage):
    run = copy.copy(reported("lost").run)
    run.evidence = [each for each in run.evidence if each.stage != stage or each.gpu == 1]
    assert "Missing" in Reported(run, judge(run)).text("findings")


@pytest.mark.parametrize("damage", [math.nan, math.inf, 0.0, -1.0, 1e308, None])
def test_damaged_figures_are_not_drawn(reported, damage):
    base = reported("accepted")
    run, verdict = copy.deepcopy((base.run, base.verdict))
    for evidence in run.evidence:
        for each in evidence.measurements:
            each.value, each.samples = damage, [] if damage is None else [damage, 1.0]
            each.context = dict.fromkeys(each.context, damage)
        for sample in (sample for health in evidence.health.values() for sample in health.samples):
            sample.power_w = sample.temperature_c = damage
    for check in verdict.checks:
        check.value = damage
    page = Reported(run, verdict).page
    drawn = " ".join(a.get(key, "") for _, a in page.elements for key in ("style", "d", "points"))
    assert not re.search(r"nan|inf|:-|\de\+", drawn)
    assert not re.search(r"\b(nan|inf)\b", " ".join(page.sections.values()))


def test_hostile_text_stays_text(reported):
    hostile, clean = reported("hostile"), reported("lost")
    tags = {tag for tag, _ in hostile.page.elements}
    assert not tags & {"script", "img", "u"} and {"svg", "table"} <= tags
    assert not any(name.startswith("on") for _, attrs in hostile.page.elements for name in attrs)
    assert hostile.html.count("</style>") == 1
    assert hostile.html.count("<svg") == hostile.html.count("</svg>") == clean.html.count("<svg")
    assert MARKUP + r"{{7*7}}[red]\x1b" in hostile.text("summary")
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e\udc80]", hostile.html)


def test_the_report_is_deterministic_and_small(reported):
    report = reported("eight")
    assert render_report(report.run, report.verdict) == report.html
    assert len(report.html.encode()) < 2_000_000


def test_thinning_keeps_a_lone_dip():
    points = [(float(t), 100.0 if t != 4321 else 3.0) for t in range(10_000)]
    kept = thinned(points)
    assert len(kept) <= 250 and {points[0], (4321.0, 3.0), points[-1]} <= set(kept)


def test_the_burn_shows_what_each_phase_loaded_and_verified():
    run = simulated("rtx4090-pair", stages="burn")
    text = Reported(run, judge(run)).text("burn")
    assert all(phase.load in text for phase in PHASES.values())
    accounts = [m for each in run.evidence for m in each.measurements if m.metric == "burn.phase"]
    steady = [each.context for each in accounts if each.parameters["phase"] == "steady"]
    assert f" {sum(each['products'] for each in steady):,}" in text
    for name in ("host_bytes", "ring_bytes"):
        assert show_bytes(sum(each[name] for each in steady)) in text


@pytest.mark.parametrize(("gpu", "outcome"), [(0, "Accept"), (5, "Reject")])
def test_an_extract_never_gives_one_parts_verdict_as_its_hosts(reported, gpu, outcome):
    whole = reported("eight")
    host = whole.verdict.hosts[0]
    extract = Reported(whole.run, card_verdict(whole.verdict, host, host.gpus[gpu]))
    named = f"Extract for GPU {gpu} of {host.name} only"
    assert f"{named}: {outcome}</title>" in extract.html
    assert f"<footer>{outcome} · {named} ·" in extract.html
    assert "this machine as it is" not in extract.text("summary")
    assert "This part is accepted" in extract.text("summary")
    assert "The delivery is accepted" in whole.text("summary")
