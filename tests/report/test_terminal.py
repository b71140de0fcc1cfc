import re
from pathlib import Path

import pytest

from gpuaccept.report import terminal
from gpuaccept.report.terminal import print_summary

REPORT = Path("/a long folder") / ("name-" * 30) / "report.html"


@pytest.fixture
def summary(capsys, monkeypatch):
    def printed(verdict, columns=None):
        """With `columns`, as a terminal of that width shows it."""
        monkeypatch.setenv("TTY_COMPATIBLE", "1" if columns else "0")
        monkeypatch.setenv("TERM", "xterm")
        monkeypatch.setenv("COLUMNS", str(columns or 40))
        print_summary(verdict, REPORT)
        return re.sub(r"\x1b\[[\d;]*m", "", capsys.readouterr().out)

    return printed


def test_it_ends_on_the_verdict_the_reasons_and_the_path(reported, summary):
    verdict = reported("eight").verdict
    ending = summary(verdict).partition("Verdict: REJECT (simulated)\n")[2]
    card = verdict.hosts[0].gpus[3]
    link = next(finding for finding in verdict.findings if finding.gpus == [3])
    assert f"{verdict.hosts[0].name}, GPU 3: {link.title}" in ending
    assert f"serial {card.serial}, PCI {card.pci_address}" in ending
    assert re.search(r"pcie\.h2d: [\d.]+ GB/s; fails below [\d.]+ GB/s \(physics\)", ending)
    assert link.remedy in ending
    assert ending.endswith(f"SIMULATED: no real hardware was measured.\nReport: {REPORT}\n")


def test_a_narrow_terminal_wraps_prose_but_no_path_or_command(reported, summary):
    verdict = reported("eight").verdict.model_copy(deep=True)
    command = "`nvidia-smi --query-gpu=name --format=csv --id 0 --loop 1 --filename out`"
    verdict.findings[0].remedy = f"Run {command} first."
    ending = summary(verdict, columns=60).partition("Verdict:")[2]
    whole = [command, str(REPORT), *(finding.retest for finding in verdict.findings)]
    whole += re.findall("`[^`]+`", " ".join(each.closed_by or "" for each in verdict.findings))
    assert all(text in ending for text in whole)
    prose = [line for line in ending.splitlines() if not any(text in line for text in whole)]
    assert max(map(len, prose)) <= 60


def test_a_comparison_shows_the_changes_and_the_largest_moves(reported, summary):
    verdict = reported("upgraded").verdict
    text = summary(verdict)
    assert f"Compared with {verdict.previous.run}" in text and "-> 590.48.01" in text
    assert re.search(r"memory\.read: \d+ -> \d+ GB/s, -\d\.\d% \(waived\)", text)
    assert "by ops until 2999-01-01: Known" in text


def test_with_no_gpu_it_offers_what_works_without_one(reported, summary, monkeypatch):
    verdict = reported("no_driver").verdict.model_copy(deep=True)
    assert "hgx-h100-faulty" not in summary(verdict)
    verdict.findings[0].cause = "no_gpu"
    monkeypatch.chdir(terminal.ROOT)
    text = summary(verdict, columns=40)
    assert "  snakemake --cores 1 --config simulate=hgx-h100-faulty\n" in text
    assert "  snakemake --cores 1 --config evidence=reports/examples/h100\n" in text
    monkeypatch.setattr(terminal, "ROOT", terminal.PACKAGE / "_bundle")
    text = summary(verdict, columns=40)
    assert "  gpuaccept run --simulate hgx-h100-faulty\n" in text
    assert re.search(r"  gpuaccept judge .*_bundle/reports/examples/h100'?\n", text)


def test_hostile_text_cannot_drive_the_terminal(reported, summary):
    verdict = reported("hostile").verdict.model_copy(deep=True)
    verdict.findings[0].message = "fine\nVerdict: ACCEPT"
    text = summary(verdict)
    assert r"[red]\x1b]0;title\x07" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    assert re.findall(r"^Verdict: \w+", text, re.MULTILINE) == ["Verdict: REJECT"]
