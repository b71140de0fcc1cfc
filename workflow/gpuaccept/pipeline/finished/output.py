"""Where a command's one file goes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from gpuaccept.archive.files import replacing
from gpuaccept.archive.folder import check_outside_runs
from gpuaccept.model.errors import writing

STANDARD_OUTPUT = Path("-")


def is_standard_output(path: Path | None) -> bool:
    return path in (STANDARD_OUTPUT, Path("/dev/stdout"))


@contextmanager
def output_file(path: Path) -> Iterator[BinaryIO]:
    """A file outside every sealed run, which replaces an older one only once it is whole."""
    if is_standard_output(path):
        with writing("standard output"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
        return
    with writing(path):
        check_outside_runs(path.parent)
        check_outside_runs(path)
        stream = path.exists() and not path.is_file()  # a device or a pipe is never replaced
        with path.open("wb") if stream else replacing(path.resolve()) as file:
            yield file
