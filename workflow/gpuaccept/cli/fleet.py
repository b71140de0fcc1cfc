"""The command `merge`."""

from typing import Annotated

import typer

from gpuaccept.cli.options import JUDGING, with_settings
from gpuaccept.model.settings import UserConfig
from gpuaccept.pipeline.progress import showing_steps


@with_settings(*(key for key in JUDGING if key != "host"))
def merge(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Hosts' runs, or fleets, or their zips.")
    ],
    given: UserConfig,
) -> None:
    """Join hosts' runs into a fleet run, and judge the whole."""
    from gpuaccept.pipeline.finish import finish_copy, tell_verdict
    from gpuaccept.pipeline.fleet.merging import merge_runs

    with showing_steps():
        folder = merge_runs(runs, given)
        verdict = finish_copy(folder)
    raise typer.Exit(tell_verdict(folder, verdict))
