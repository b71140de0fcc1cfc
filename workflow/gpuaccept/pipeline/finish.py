"""The end of every run, however it began: judge, report, seal."""

import shlex
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import whole_or_absent
from gpuaccept.model.errors import EXIT_STATUS
from gpuaccept.model.verdict import Verdict
from gpuaccept.pipeline.concluding import judge_host_run, reopen, report_run
from gpuaccept.pipeline.progress import step


def judge_run(folder: Path) -> None:
    if layout.is_fleet(folder):
        from gpuaccept.pipeline.fleet.judging import judge_fleet_run

        reopen(folder)
        judge_fleet_run(folder)
    else:
        judge_host_run(folder)


def finish_run(folder: Path) -> Verdict:
    judge_run(folder)
    with step("Drawing the report and sealing"):
        return report_run(folder)


def finish_copy(folder: Path) -> Verdict:
    """Finish a run that measured nothing. A failure frees its name, for another try."""
    with whole_or_absent(folder):
        return finish_run(folder)


def how_to_resume(folder: Path) -> str:
    words = ["gpuaccept", "run", f"--results={folder.parent}", f"--resume={folder}"]
    return f"To measure the rest: {shlex.join(words)}"


def tell_verdict(folder: Path, verdict: Verdict) -> int:
    """Print the verdict, and return its exit status."""
    from gpuaccept.report.terminal import print_summary

    print_summary(verdict, folder / layout.REPORT)
    return EXIT_STATUS[verdict.verdict]
