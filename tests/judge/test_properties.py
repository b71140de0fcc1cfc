"""What must hold for any evidence."""

import math
from functools import cache
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuaccept.judge import judge
from gpuaccept.judge.checks.siblings import medians_of_the_rest
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.metrics import JUDGED_METRICS
from gpuaccept.model.verdict import SEVERITY, Verdict
from judge.runs import check, figure, run_of

ACCEPTED = ("accept", "accept_with_warnings")
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def removals(run):
    """A way to remove each artifact, figure, test part, health record and result."""
    for evidence in run.evidence:
        yield lambda e=evidence: run.evidence.remove(e) if e in run.evidence else None
        for records in (evidence.measurements, evidence.integrity):
            for record in records:
                yield lambda rs=records, r=record: rs.remove(r) if r in rs else None
        for field, empty in (
            ("measurements", []),
            ("integrity", []),
            ("device", None),
            ("inventory", None),
            ("problem", None),
        ):
            if getattr(evidence, field):
                yield lambda e=evidence, f=field, v=empty: setattr(e, f, v)
        for gpu, health in evidence.health.items():
            yield lambda e=evidence, g=gpu: e.health.pop(g, None)
            for field, empty in (("before", None), ("after", None), ("samples", [])):
                yield lambda h=health, f=field, v=empty: setattr(h, f, v)


FAULTS = [
    {"kind": "pcie_link", "width": 8},
    {"kind": "slow_memory"},
    {"kind": "stuck_bit"},
    {"kind": "bad_sm"},
    {"kind": "wrong_results", "after_s": 6},
    {"kind": "ecc_error"},
    {"kind": "remap_failed"},
    {"kind": "fake_model"},
    {"kind": "hang"},
    {"kind": "p2p_corrupt", "peer": 1},
    {"kind": "p2p_slow", "peer": 1},
    {"kind": "nvlinks_down"},
]


@seeded
@given(
    st.sampled_from(FAULTS), st.randoms(use_true_random=True), st.sampled_from([0.01, 0.05, 0.5])
)
def test_removing_evidence_never_gives_an_acceptance(fault, random, share):
    run = run_of("container", fault)
    for remove in list(removals(run)):
        if random.random() < share:
            remove()
    verdict = judge(run)
    assert verdict.verdict not in ACCEPTED
    assert Verdict.model_validate_json(verdict.model_dump_json()) == verdict


def test_every_record_that_could_fail_a_card_is_missed_when_it_is_removed():
    run = run_of("container")
    read = {*JUDGED_METRICS, "pcie.generation", "pcie.width", "census.cycles"}
    for evidence in (each for each in run.evidence if each.gpu != 1):
        for field in ("measurements", "integrity"):
            whole = getattr(evidence, field)
            for record in (r for r in whole if field == "integrity" or r.metric in read):
                setattr(evidence, field, [each for each in whole if each is not record])
                assert judge(run).verdict == "incomplete", record
            setattr(evidence, field, whole)


@cache
def judged_figures(machine):
    checks = judge(run_of(machine)).checks
    return [
        (c.id, c.gpus) for c in checks if c.id in JUDGED_METRICS and c.value and c.gpus[:1] == [0]
    ]


MACHINES = ["container", "rtx4090-pair", "unlisted", "gb10"]


@seeded
@given(st.sampled_from(MACHINES), st.integers(0, 99), st.floats(0, 1), st.floats(0, 1))
def test_lowering_a_figure_never_improves_its_checks(machine, number, high, lower):
    rising = [each for each in judged_figures(machine) if JUDGED_METRICS[each[0]].higher_is_better]
    metric, gpus = rising[number % len(rising)]
    run = run_of(machine)
    measurement = figure(run, metric, *gpus)
    healthy, severities = measurement.value, []
    for share in (high, high * lower):
        measurement.value = healthy * share
        own = [c for c in judge(run).checks if c.id.startswith(metric) and c.gpus == gpus]
        severities.append(min(SEVERITY.index(each.status) for each in own))
    assert severities[1] <= severities[0]


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("bad", [math.nan, math.inf, 0, -1, None, "above the ceiling"])
def test_an_impossible_figure_never_passes(machine, bad):
    healthy, run, spoilt = judge(run_of(machine)), run_of(machine), []
    for metric, gpus in judged_figures(machine):
        ceiling = check(healthy, metric, *gpus).limit.ceiling
        if ceiling or not isinstance(bad, str):
            found = figure(run, metric, *gpus)
            found.value = 4 * max(ceiling, found.value) if isinstance(bad, str) else bad
            spoilt.append((metric, gpus))
    verdict = judge(run)
    assert len(spoilt) > 5
    assert [x for x in spoilt if check(verdict, x[0], *x[1]).status not in ("fail", "error")] == []


def test_judging_changes_nothing_and_repeats():
    run, untouched = run_of("container", FAULTS[0]), run_of("container", FAULTS[0])
    first = judge(run)
    run.evidence.reverse()
    assert {f.cause for f in judge(run).findings} == {f.cause for f in first.findings}
    run.evidence.reverse()
    assert judge(run) == first and run == untouched


@seeded
@given(st.lists(st.integers(0, 6), min_size=2, max_size=9))
def test_each_figure_meets_the_median_of_the_others(values):
    wanted = [median(values[:at] + values[at + 1 :]) for at in range(len(values))]
    assert medians_of_the_rest(values) == wanted


def test_a_metric_that_is_not_known_is_no_pass():
    run = run_of(stages="sweep")
    run.evidence[-1].measurements.append(Measurement(metric="sweep.later", value=1))
    verdict = judge(run)
    assert verdict.verdict == "incomplete" and "sweep.later" in verdict.findings[0].message
