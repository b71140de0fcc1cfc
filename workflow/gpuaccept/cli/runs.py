"""The commands `run` and `judge`."""

import contextlib
import os
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from gpuaccept.cli.options import FLAGS, JUDGING, with_settings
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.settings import UserConfig
from gpuaccept.model.user_config import anchor, config_text

_ONE_AT_A_TIME = ["--cores", "1", "--scheduler", "greedy"]  # the default runs a solver for each job
RunArgument = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's folder or zip, or its name under --results.")
]


@with_settings(*FLAGS)
def run(given: UserConfig) -> None:
    """Measure this machine's GPUs, judge them and write a report."""
    from gpuaccept.archive.files import write_atomic
    from gpuaccept.orchestration.adapter import run_snakemake
    from gpuaccept.pipeline.plan import make_plan
    from gpuaccept.stages.environment import note_users_variables

    note_users_variables()
    is_one_of_a_fleet = given.get("host") and given.get("hosts")
    plan = make_plan(given | {"host": None} if is_one_of_a_fleet else given)
    results, executor, shared = plan.settings.results, _ONE_AT_A_TIME, None
    if plan.is_fleet:
        from gpuaccept.orchestration.fleet import executor_for, host_without_a_scheduler
        from gpuaccept.pipeline.fleet.unscheduled import take_part

        if not plan.settings.evidence and (
            host := host_without_a_scheduler(plan, given.get("host"))
        ):
            raise typer.Exit(take_part(plan, host))
        executor, shared = executor_for(plan)
    # Snakemake works in a folder of its own, so that it needs no writable one of the user's.
    work = tempfile.TemporaryDirectory(prefix=".gpuaccept-", dir=shared, ignore_cleanup_errors=True)
    with work as scratch, contextlib.chdir(Path.cwd()):
        config = Path(scratch, "config.json")
        write_atomic(config, config_text(given | {"results": results}))
        os.environ["XDG_CACHE_HOME"] = scratch
        os.environ.pop("SNAKEMAKE_PROFILE", None)  # a site's profile could send jobs elsewhere
        where = ["--snakefile", str(ROOT / "Snakefile"), "--directory", scratch]
        run_snakemake([*where, *executor, "--configfile", str(config)])


@with_settings(*JUDGING)
def judge(earlier: RunArgument, given: UserConfig) -> None:
    """Judge a run's evidence again, into a new run. It needs no GPU."""
    judge_again(given | anchor({"evidence": earlier}, [Path.cwd()]))


def judge_again(given: UserConfig) -> None:
    from gpuaccept.pipeline.finish import finish_copy, tell_verdict
    from gpuaccept.pipeline.plan import make_plan
    from gpuaccept.pipeline.start import start_run

    folder = start_run(make_plan(given))
    raise typer.Exit(tell_verdict(folder, finish_copy(folder)))
