"""gpuaccept.api, and runs that a later version wrote."""

import json

import pytest

from gpuaccept import api
from gpuaccept.archive.seal import seal
from gpuaccept.model.bundle import PACKAGE
from gpuaccept.report import html
from gpuaccept.report.sections import checks


def test_a_program_reads_checks_and_judges_a_run_without_changing_anything(make_run, tmp_path):
    folder = make_run(simulate="rtx4090-pair", stages="bandwidth", run="a")
    stored = api.open_run("a", tmp_path / "runs")
    assert (stored.verdict.verdict, api.verify(stored).intact) == ("accept", True)
    reads = [each for each in api.observations(stored) if each.metric == "memory.read"]
    assert [each.subjects[0].uuid for each in reads] == [
        g.uuid for g in stored.verdict.hosts[0].gpus
    ]
    assert (folder / reads[1].evidence).is_file() and reads[1].origin == "simulated"
    limits = [{"metric": "memory.read", "fail_below": "1000 GB/s"}]
    assert api.judge(stored, limits=limits).verdict == "reject"
    assert [
        each.folder for each in api.history(tmp_path / "runs", serial=reads[0].subjects[0].uuid)
    ] == [folder]
    with pytest.raises(api.UsageError, match="no run 'b'"):
        api.open_run("b", tmp_path / "runs")
    assert (PACKAGE / "py.typed").is_file()


def test_it_judges_an_altered_run_as_the_command_does(make_run):
    folder = make_run(simulate="h100", stages="query")
    (folder / "logs/extra.log").touch()
    assert api.judge(folder).verdict == "incomplete"


def later(folder, **settings):
    stored = json.loads((folder / "settings.json").read_text())
    (folder / "settings.json").write_text(json.dumps(stored | settings))
    (folder / "SHA256SUMS").unlink()
    seal(folder)
    return folder


def test_a_setting_of_a_later_version_is_named_and_ignored(make_run, capsys):
    folder = later(make_run(simulate="h100", stages="query"), tapes=["/dev/st0"])
    assert api.judge(folder).verdict == "accept"
    assert "ignores: tapes" in capsys.readouterr().err


def test_a_stage_or_a_limit_of_a_later_version_is_never_passed_over(make_run):
    limits = [{"metric": "tape.read", "fail_below": "1 GB/s"}]
    folder = later(
        make_run(simulate="h100", stages="query"), stages=["query", "tape"], limits=limits
    )
    verdict = api.judge(folder)
    assert verdict.verdict == "incomplete"
    assert {each.id for each in verdict.checks if each.cause} == {"stage.tape", "limits.unused"}
    assert api.open_run(make_run(resume=str(folder))).verdict.verdict == "incomplete"


@pytest.mark.parametrize("broken", ["a section", "the page"])
def test_a_run_is_sealed_even_if_its_report_fails(make_run, monkeypatch, broken):
    if broken == "a section":
        sections = (("burn", "Burn", lambda host: 1 / 0), *html._HOST_SECTIONS)
        monkeypatch.setattr(html, "_HOST_SECTIONS", sections)
    else:
        monkeypatch.setattr(checks, "tally", lambda found: 1 / 0)
    folder = make_run(simulate="h100", stages="query")
    page = (folder / "report.html").read_text()
    assert api.verify(folder).intact and "could not be drawn" in page
    assert ("Every check" in page) == (broken == "a section")
    assert "ZeroDivisionError" in (folder / "logs/report.errors.log").read_text()


def test_a_site_stage_of_a_later_kind_is_unknown_and_not_refused(make_run):
    stages = {"mine": {"command": ["true"]}}
    folder = make_run(simulate="h100", stages="mine", site_stages=stages)
    verdict = api.judge(later(folder, site_stages={"mine": {"command": ["true"], "per": "numa"}}))
    assert [each.cause for each in verdict.findings] == ["unknown_stage"]
