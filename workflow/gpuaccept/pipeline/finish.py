"""The end of every run, however it began: judge, report, seal."""

from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.model.errors import EXIT_STATUS
from gpuaccept.model.verdict import Verdict
from gpuaccept.pipeline.concluding import judge_host_run, reopen, report_run


def judge_run(folder: Path) -> None:
    if layout.is_fleet(folder):
        from gpuaccept.pipeline.fleet.judging import judge_fleet_run

        reopen(folder)
        judge_fleet_run(folder)
    else:
        judge_host_run(folder)


def finish_run(folder: Path) -> Verdict:
    judge_run(folder)
    return report_run(folder)


def tell_verdict(folder: Path, verdict: Verdict) -> int:
    """Print the verdict, and return its exit status."""
    from gpuaccept.report.terminal import print_summary

    print_summary(verdict, folder / layout.REPORT)
    return EXIT_STATUS[verdict.verdict]
