"""The command `import`."""

from pathlib import Path
from typing import Annotated

import typer

from gpuaccept.cli.options import JUDGING, with_settings
from gpuaccept.model.settings import UserConfig

_FILES = typer.Argument(metavar="FILE...", help="One machine's logs; - is standard input.")


@with_settings(*(key for key in JUDGING if key not in ("burn", "memory_passes", "hosts")))
def import_logs(files: Annotated[list[Path], _FILES], given: UserConfig) -> None:
    """Make a run from the logs of deviceQuery, nvidia-smi, nvbandwidth and others.

    It needs no GPU. The verdict is incomplete unless --stages asks only for what the logs hold.
    """
    from gpuaccept.pipeline.finish import finish_copy, tell_verdict
    from gpuaccept.pipeline.importing import import_run
    from gpuaccept.pipeline.plan import make_plan

    folder = import_run(make_plan(given), files)
    raise typer.Exit(tell_verdict(folder, finish_copy(folder)))
