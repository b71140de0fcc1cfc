"""A stage about tapes, added to a copy of the project by one module and one entry."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from gpuaccept import api
from gpuaccept.model.bundle import ROOT

ENTRY = """
tape:
  title: Tapes
  question: Is every tape as fast as it should be?
  module: gpuaccept.stages.tape
  subject: tape
  covers: [disks]
  metrics:
    tape.read: {title: Tape read, unit: GB/s, kind: headline, method: Reads of a test file}
"""
MODULE = """
import json, os
from gpuaccept.model.parts import Subject

def run(session):
    for name, (serial, rate) in json.loads(os.environ["TAPES"]).items():
        tape = Subject(kind="tape", name=name, serial=serial, model="Toy 4TB")
        session.record("tape.read", [rate], subjects=[tape])
"""
WITHOUT_SNAKEMAKE = """
import sys
from gpuaccept.pipeline import finish, measure, plan, start
made = plan.make_plan(dict(zip((flag[2:] for flag in sys.argv[2::2]), sys.argv[3::2])))
folder = start.start_run(made)
for stage in made.stages:
    measure.measure_stage(folder, stage, lambda: None)
finish.finish_run(folder)
"""
LIMIT = "[{metric: tape.read, fail_below: 3 GB/s}]"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    copy = tmp_path_factory.mktemp("project")
    for name in ("workflow", "config", "kernels", "reports/templates"):
        shutil.copytree(ROOT / name, copy / name)
    shutil.copy(ROOT / "Snakefile", copy)
    with (copy / "config/stages.yaml").open("a") as stages:
        stages.write(ENTRY)
    (copy / "workflow/gpuaccept/stages/tape.py").write_text(MODULE)
    return copy


@pytest.fixture
def toy(project, tmp_path):
    def call(name, *words, **tapes):
        """`measure` is `run` in one process, which is quicker."""
        program = ["-c", WITHOUT_SNAKEMAKE] if words[0] == "measure" else ["-m", "gpuaccept"]
        command = [sys.executable, *program, *words, "--run", name]
        environment = os.environ | {"TAPES": json.dumps(tapes), "PYTHONPATH": project / "workflow"}
        done = subprocess.run(
            [*command, "--results", tmp_path], env=environment, capture_output=True
        )
        assert done.returncode in (0, 3, 4), done.stderr
        return json.loads((tmp_path / name / "verdict.json").read_text())

    return call


def measuring(machine="h100", verb="measure"):
    return verb, "--simulate", machine, "--stages", "tape"


def findings(verdict):
    return [
        (each["host"], each["cause"], each["gpus"], [part["name"] for part in each["subjects"]])
        for each in verdict["findings"]
    ]


def test_the_verdict_the_report_and_waivers_name_the_tape(toy, tmp_path, write_yaml):
    verdict = toy("a", *measuring(verb="run"), "--limits", LIMIT, st0=("S0", 6), st1=("S1", 0.5))
    assert findings(verdict) == [("h100", "part_limit_missed", [], ["st1"])]
    assert verdict["findings"][0]["subjects"][0].items() >= {"kind": "tape", "host": "h100"}.items()
    assert (verdict["verdict"], verdict["hosts"][0]["gpus"][0]["verdict"]) == ("reject", "accept")
    assert verdict["scope"]["not_tested"][-1] == "The network, CPUs and RAM"
    page = (tmp_path / "a/report.html").read_text()
    for text in (
        "Is every tape as fast",
        "<th>tape st0</th>",
        "Toy 4TB, serial S1",
        "Reads of a",
    ):
        assert text in page
    for part, outcome in (("S1", "accept_with_warnings"), ("st0", "reject")):
        waiver = {"check": "tape.read", "reason": "-", "who": "ops", "expires": "2999-01-01"}
        waivers = write_yaml("waivers.yaml", [waiver | {"scope": {"subjects": [part]}}])
        assert toy(part, "judge", "a", "--waivers", waivers)["verdict"] == outcome
    # This version lacks the stage, and reads it from the run's own catalogue.
    assert [each.subjects[0].name for each in api.observations(tmp_path / "a")] == [
        "st0",
        "st1",
    ]
    assert api.judge(tmp_path / "a").verdict == "reject"
    assert api.judge(tmp_path / "st0", waivers=None, limits=[]).verdict == "reject"


def test_a_comparison_follows_each_tape_by_its_serial(toy):
    toy("a", *measuring(), st0=("S0", 6), st1=("S1", 6.5), st2=("S2", 6))
    tapes = {"st0": ("S1", 5.4), "st1": ("S0", 5.9), "st2": ("S9", 5.6)}
    verdict = toy("b", *measuring(), "--previous", "a", **tapes)
    moved = {
        check["subjects"][0]["serial"]: (check["status"], (check["limit"] or {}).get("expected"))
        for check in verdict["checks"]
        if check["against"] == "previous"
    }
    assert moved == {"S1": ("fail", 6.5), "S0": ("pass", 6), "S9": ("skip", None)}
    told = " ".join(check["message"] for check in verdict["checks"] if check["status"] == "warn")
    assert "(serial S2) is missing" in told and "(serial S9) is new" in told


def test_a_fleet_finds_the_slow_tape_even_in_a_host_with_a_broken_driver(toy, write_yaml, tmp_path):
    for n, rate in enumerate((6, 6.1, 2), 1):
        faults = [{"kind": "driver_mismatch"}] if n == 3 else []
        machine = write_yaml(f"{n}.yaml", {"base": "h100", "unit": n, "faults": faults})
        toy(f"n{n}", *measuring(machine), "--host", f"n{n}", st0=(f"S{n}", rate))
    verdict = toy("fleet", "merge", "n1", "n2", "n3")
    assert findings(verdict)[0] == ("n3", "part_limit_missed", [], ["st0"])
    assert [host["verdict"] for host in verdict["hosts"]] == ["accept", "accept", "reject"]
    page = (tmp_path / "fleet/report.html").read_text()
    assert "tape st0" in page and ">S3<br>" in page
