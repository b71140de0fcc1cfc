"""What joins the catalogue is asked of new evidence, and not of stored runs."""

from dataclasses import replace

import pytest

from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.judge import judge
from gpuaccept.judge.rules import rules
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.evidence import REVISION_NOTE
from gpuaccept.model.metrics import REVISION
from gpuaccept.model.regression import matching, regression
from judge.runs import run_of


@pytest.mark.parametrize("name", ["h100", "h200"])
def test_an_example_run_keeps_its_verdict(name):
    folder = ROOT / "reports" / "examples" / name
    assert judge(load_run(folder)).verdict == load_verdict(folder).verdict, "see Metric.since"


@pytest.mark.parametrize(
    ("noted", "missing"),
    [(REVISION, set()), (REVISION + 1, {"memory.new", "memory.data", "new.data"})],
)
def test_only_evidence_of_its_revision_is_missing_an_addition(monkeypatch, noted, missing):
    run = run_of(stages="bandwidth")
    assert {evidence.notes[REVISION_NOTE] for evidence in run.evidence} == {REVISION}
    for evidence in run.evidence:
        evidence.notes[REVISION_NOTE] = noted
    spec = run.settings.catalogue.spec("bandwidth")
    for table, like, name in (
        (spec.metrics, "memory.read", "memory.new"),
        (spec.data_tests, "memory.data", "new.data"),
    ):
        monkeypatch.setitem(table, name, replace(table[like], name=name, since=REVISION + 1))
    monkeypatch.setitem(rules().data_test("memory.data").optional_parts, "new", "memory.new")
    assert {check.id for check in judge(run).checks if check.status == "missing"} == missing


def test_a_speed_needs_no_entry_of_its_own_to_be_compared_and_learnt():
    floor, limit = regression().allowed_drop("new.rate")
    assert 0 < floor < limit
    assert matching(regression().baseline.between_cards, "new.rate")
