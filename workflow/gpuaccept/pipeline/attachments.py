"""Other files that are sealed with a run, such as photographs and delivery papers."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import replacing
from gpuaccept.archive.seal import list_files
from gpuaccept.model.errors import UsageError


def check_attachments(paths: Sequence[str]) -> None:
    for path in map(Path, paths):
        if path.is_dir():
            raise UsageError(f"attach: {path} is a folder: name its files, or zip it")
        if not path.is_file() or not os.access(path, os.R_OK):
            raise UsageError(f"attach: no readable file '{path}'")


def attached(folder: Path) -> list[str]:
    """Relative to the run's folder."""
    names = list_files(folder / layout.ATTACHMENTS)
    return [f"{layout.ATTACHMENTS}/{name}" for name in names if not layout.is_litter(name)]


def attach(folder: Path, paths: Sequence[str], earlier: Sequence[Path] = ()) -> None:
    """Those of the `earlier` runs are kept too. A name that is taken gets a number."""
    inherited = (run / name for run in earlier for name in attached(run))
    sources = [*(path for path in inherited if not path.is_symlink()), *map(Path, paths)]
    held: dict[str, Path] = {}
    for source in (source for source in sources if source.is_file()):
        name, number = source.name, 1
        while layout.is_litter(name) or _is_another(held.get(name.lower()), source):
            name = f"{(number := number + 1)}-{source.name}"
        held[name.lower()] = source
        with source.open("rb") as data, replacing(folder / layout.ATTACHMENTS / name) as copy:
            shutil.copyfileobj(data, copy)


def _is_another(held: Path | None, source: Path) -> bool:
    return held is not None and not (held.name == source.name and filecmp.cmp(held, source, False))
