"""A run as one zip file, and back."""

import atexit
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from gpuaccept.archive.hashing import list_files
from gpuaccept.archive.layout import INFO, SUMS, VERDICT, is_litter
from gpuaccept.model.errors import UsageError, writing
from gpuaccept.model.units import GIB, show_bytes

MAX_BYTES = 4 * GIB  # unpacked
MAX_FILES = 250_000
MAX_RATIO = 200  # of unpacked to packed size, past the first SMALL_BYTES
SMALL_BYTES = GIB // 8
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the ones that unpack in bounded memory


def write_zip(folder: Path, name: str, file: BinaryIO) -> None:
    """The files of `folder`, under the one top folder `name`."""
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for member in list_files(folder):
            if not is_litter(member):
                archive.write(folder / member, f"{name}/{member}")


def _place(member: zipfile.ZipInfo) -> PurePosixPath:
    """Where a member goes, below the folder of unpacking."""
    name = member.filename
    if not member.flag_bits & 0x800:  # Info-ZIP and macOS write UTF-8 without saying so
        raw = name.encode("cp437")
        name = raw.decode() if raw.decode(errors="ignore").encode() == raw else name
    place = PurePosixPath(name.replace("\\", "/"))
    if place.is_absolute() or ".." in place.parts or name[1:2] == ":":
        raise ValueError(f"{name!r} points outside the run's folder")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise ValueError(f"{name!r} is a link")
    if member.flag_bits & 0x1:
        raise ValueError("it is encrypted: unpack it first")
    if member.compress_type not in _METHODS:
        raise ValueError("it is not compressed with Deflate: unpack it first")
    return place


def _members(archive: zipfile.ZipFile, size: int) -> dict[str, zipfile.ZipInfo]:
    """Its files by where they go, once all have been found safe to unpack."""
    members = archive.infolist()
    if len(members) > MAX_FILES:
        raise ValueError(f"it holds more than the limit of {MAX_FILES:,} files")
    # zipfile never reads a member past its declared size, so these sizes bind.
    limit = min(MAX_BYTES, max(SMALL_BYTES, MAX_RATIO * size))
    if sum(member.file_size for member in members) > limit:
        raise ValueError(f"it unpacks past the limit of {show_bytes(limit)} for its size")
    files: dict[str, zipfile.ZipInfo] = {}
    for member, place in [(member, _place(member)) for member in members]:
        is_file = not member.filename.endswith(("/", "\\")) and "__MACOSX" not in place.parts
        if is_file and files.setdefault(str(place), member) is not member:
            raise ValueError(f"it holds {member.filename!r} twice")
    return files


def _top(names: Collection[str]) -> str | None:
    """The folders that lead to the one run, as a prefix of its files' names."""
    top = ""
    while not any(top + mark in names for mark in (INFO, VERDICT, SUMS)):
        inside = {
            name.removeprefix(top).partition("/")[:2] for name in names if name.startswith(top)
        }
        inside = {(name, slash) for name, slash in inside if not is_litter(name)}
        if [slash for _, slash in inside] != ["/"]:
            return None
        top += "".join(inside.pop())
    return top


class ZippedRun:
    """A zipped run, whose files appear in `folder` as they are asked for.

    The folder lasts as long as this process, or until `discard`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._explaining(), zipfile.ZipFile(path) as archive:
            members = _members(archive, path.stat().st_size)
        if (top := _top(members)) is None:
            raise UsageError(f"{path}: a zip must hold one run folder, and nothing beside it")
        self._packed = {n.removeprefix(top): m for n, m in members.items() if n.startswith(top)}
        self.names = list(self._packed)
        self._unpacked: dict[str, zipfile.ZipInfo] = {}
        self._scratch = tempfile.mkdtemp(prefix="gpuaccept-")
        atexit.register(shutil.rmtree, self._scratch, ignore_errors=True)
        self.folder = Path(self._scratch, path.name, top)
        self.folder.mkdir(parents=True)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
            message = f"not a run folder, nor a whole zip file: {error}"
            raise UsageError(f"{self.path}: {message}") from None
        except (ValueError, OSError) as error:
            raise UsageError(f"{self.path}: cannot unpack it: {error}") from None

    def unpack(self, wanted: Callable[[str], object]) -> None:
        """Those files whose names, within the run, are wanted."""
        if not (names := list(filter(wanted, self._packed))):
            return
        with self._explaining(), zipfile.ZipFile(self.path) as archive:
            for name in names:
                with archive.open(self._packed[name]) as source, writing(self.folder / name):
                    (target := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
                    with target.open("xb") as file:
                        shutil.copyfileobj(source, file)
                self._unpacked[name] = self._packed.pop(name)

    def remove(self, unwanted: Callable[[str], object]) -> None:
        """Free the room of files that were unpacked. They can be unpacked again."""
        for name in list(filter(unwanted, self._unpacked)):
            (self.folder / name).unlink()
            self._packed[name] = self._unpacked.pop(name)

    def discard(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)


def open_zip(path: Path) -> Path:
    """Unpack a zipped run into a folder that lasts as long as this process."""
    run = ZippedRun(path)
    run.unpack(lambda name: True)
    return run.folder
