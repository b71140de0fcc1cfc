"""Files that are whole or absent, even after a power cut, and the reader of our own records."""

import os
import secrets
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel
from pydantic_core import from_json

from gpuaccept import __version__
from gpuaccept.model.documents import read_bytes, validate
from gpuaccept.model.errors import UsageError, writing
from gpuaccept.model.record import FORMAT, Reading
from gpuaccept.model.units import MIB, show_bytes

MAX_RECORD_BYTES = 512 * MIB
_ROOM_NEEDED = 16 * MIB  # several times the largest run of eight GPUs
M = TypeVar("M", bound=BaseModel)


class NewerFormatError(UsageError):
    """A record from a later gpuaccept: not damaged, but not ours to interpret."""


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once it is complete and on the disk."""
    draft = path.with_name(f".{secrets.token_hex(6)}.tmp")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every file system syncs a folder
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def whole_or_absent(folder: Path) -> Iterator[None]:
    """Remove a new folder if the block fails: a part of a run could lack what failed in it."""
    try:
        yield
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def write_atomic(path: Path, data: str | bytes) -> None:
    with replacing(path) as file:
        file.write(data.encode(errors="replace") if isinstance(data, str) else data)


def _is_plain_file(path: str) -> bool:
    try:
        return stat.S_ISREG(os.lstat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def copy_files(source: Path, target: Path, names: list[str]) -> None:
    """Byte for byte. A link is not followed: it could lead out of the run."""
    plain = [name for name in names if _is_plain_file(f"{source}/{name}")]
    for folder in sorted({name.rpartition("/")[0] for name in plain}):
        with writing(target / folder):
            (target / folder).mkdir(parents=True, exist_ok=True)
    for name in plain:
        copy = target / name
        with (source / name).open("rb", 0) as data, writing(copy), copy.open("wb") as file:
            shutil.copyfileobj(data, file)


def check_room(folder: Path, size: int = _ROOM_NEEDED, purpose: str = "results") -> None:
    """Really write: a quota does not show in the free space."""
    existing = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=existing) as trial:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(trial.fileno(), 0, size)
    except OSError as error:
        raise UsageError(
            f"{purpose}: cannot write {show_bytes(size)} in {existing}: {error.strerror}"
        ) from None


def record_text(record: BaseModel | None) -> str:
    """Strict JSON: NaN and infinities become null."""
    return ("null" if record is None else record.model_dump_json(indent=1)) + "\n"


def write_record(path: Path, record: BaseModel | None) -> None:
    write_atomic(path, record_text(record))


def read_json(path: Path, cut: Callable[[bytes], bytes] = bytes) -> Any:
    """One of our own records, so in UTF-8. `cut` takes out of it what need not be parsed."""
    if not path.is_file():
        raise UsageError(f"{path}: the file is missing")
    text = cut(read_bytes(path, MAX_RECORD_BYTES))
    try:
        data = from_json(text.decode("utf-8-sig", "replace"), allow_inf_nan=False)
    except ValueError as error:
        raise UsageError(f"{path}: damaged, not JSON: {error}") from None
    number = data.get("format") if isinstance(data, dict) else None
    if isinstance(number, int | float) and number > FORMAT:
        raise NewerFormatError(
            f"{path}: format {number} is newer than gpuaccept {__version__} reads "
            f"(format {FORMAT}). Upgrade gpuaccept to open it."
        )
    return data


def read_record(kind: type[M], path: Path) -> M:
    return validate(kind, read_json(path), str(path))


def read_optional(kind: type[M], path: Path, reading: Reading | None = None) -> M | None:
    """A record whose file holds `null` where there is none."""
    data = read_json(path)
    return None if data is None else validate(kind, data, str(path), reading)
