"""The end of a run's folder: one host's verdict, then any run's report and seal."""

import html
import traceback
from functools import partial
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record, write_atomic, write_record
from gpuaccept.archive.folder import (
    file_drafts,
    load_info,
    load_previous,
    load_run,
    load_verdict,
    write_info,
)
from gpuaccept.archive.seal import is_sealed, seal, seal_problems
from gpuaccept.model.errors import writing
from gpuaccept.model.fleet import Overview
from gpuaccept.model.record import utc_now
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Verdict
from gpuaccept.pipeline.attachments import attached
from gpuaccept.pipeline.progress import say

_LAST_RESORT = """<!doctype html>
<meta charset="utf-8">
<title>GPU acceptance report</title>
<h1>Run {run} ({origin}): {verdict}</h1>
<p>This report could not be drawn. verdict.json has every check and finding.</p>
"""


def reopen(folder: Path) -> None:
    """Let a run that stopped just before its seal be finished anew, and stop again at any point."""
    if not is_sealed(folder) and (info := load_info(folder)).contents:
        info.problems += seal_problems(folder, info)
        info.finished = None
        write_info(folder, info)


def judge_host_run(folder: Path) -> None:
    from gpuaccept.judge import judge
    from gpuaccept.pipeline.held_runs import resumed_entries

    reopen(folder)
    file_drafts(folder)
    run = load_run(folder)
    run.info.finished = utc_now()
    previous = load_previous(folder)
    earlier = resumed_entries(folder, run, previous)
    write_record(folder / layout.VERDICT, judge(run, previous, earlier))


def report_run(folder: Path) -> Verdict:
    """Draw the report and seal the run. What cannot be drawn does not cost the seal."""
    run = load_run(folder, with_evidence=not layout.is_fleet(folder))
    verdict = load_verdict(folder)
    run.info.finished = verdict.finished
    try:
        page = _page(folder, run, verdict)
    except Exception as error:
        _tell_undrawn(folder, "The report", error)
        facts = {key: html.escape(getattr(verdict, key)) for key in ("run", "origin", "verdict")}
        page = _LAST_RESORT.format(**facts)
    write_atomic(folder / layout.REPORT, page)
    seal(folder, run.settings.sign_key, run.info)
    return verdict


def _page(folder: Path, run: Run, verdict: Verdict) -> str:
    from gpuaccept.report.fleet import render_fleet
    from gpuaccept.report.html import render_report

    if layout.is_fleet(folder):
        overview = read_record(Overview, folder / layout.OVERVIEW)
        return render_fleet(run, verdict, overview, attached(folder), folder)
    return render_report(run, verdict, attached(folder), partial(_tell_undrawn, folder), folder)


def _tell_undrawn(folder: Path, title: str, error: Exception) -> None:
    log = Path(layout.LOGS, "report.errors.log")
    (folder / layout.LOGS).mkdir(exist_ok=True)
    with (
        writing(folder / log),
        (folder / log).open("a", encoding="utf-8", errors="replace") as file,
    ):
        traceback.print_exception(error, file=file)
    say(f"gpuaccept: '{title}' could not be drawn, which is a bug: see {log}. The verdict stands.")
