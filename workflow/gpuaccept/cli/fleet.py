"""The command `merge`."""

from typing import Annotated

import typer

from gpuaccept.cli.options import JUDGING, with_settings
from gpuaccept.model.settings import UserConfig


@with_settings(*(key for key in JUDGING if key != "host"))
def merge(
    runs: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="Hosts' runs, or fleets, or their zips.")
    ],
    given: UserConfig,
) -> None:
    """Join hosts' runs into a fleet run, and judge the whole."""
    from gpuaccept.pipeline.finish import finish_run, tell_verdict
    from gpuaccept.pipeline.fleet.merging import merge_runs

    folder = merge_runs(runs, given)
    raise typer.Exit(tell_verdict(folder, finish_run(folder)))
