"""The commands, gathered into one program."""

import os
import sys
from typing import Annotated

import typer

from gpuaccept import __version__
from gpuaccept.cli import archive, check, fleet, imports, runs
from gpuaccept.model.collector import collect_seldom, skip_last_collection
from gpuaccept.model.errors import EXIT_USAGE, UsageError
from gpuaccept.pipeline.progress import complain, keep_exit_status

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit status: 0 accept, 2 bad usage or input, 3 reject, 4 incomplete, 1 a bug.",
)
app.command()(runs.run)
app.command()(runs.judge)
app.command()(check.check)
app.command()(fleet.merge)
app.command("import")(imports.import_logs)
for command in archive.COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"gpuaccept {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_show_version)
    ] = False,
) -> None:
    """Acceptance tests for NVIDIA GPU machines: measure, judge, report, seal."""


def main() -> None:
    collect_seldom()
    skip_last_collection()
    # A pipe would take the place of one that is closed.
    for name in ("stdin", "stdout", "stderr"):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), "r+"))
    keep_exit_status()
    try:
        app(prog_name="gpuaccept")
    except (UsageError, OSError) as error:
        complain(error)
        sys.exit(EXIT_USAGE)
