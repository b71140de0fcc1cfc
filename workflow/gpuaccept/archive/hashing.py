"""Lists a folder's files and hashes them, quickly enough for a fleet's tens of thousands."""

# ruff: noqa: PTH113, PTH123 (a Path for each file costs as much as hashing a small one)

import hashlib
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuaccept.model.errors import UsageError
from gpuaccept.model.units import MIB


def list_files(folder: Path) -> list[str]:
    """Everything but folders. A link to a folder counts as a file, and is not followed."""
    names, prefixes = [], [""]
    while prefixes:
        prefix = prefixes.pop()
        with suppress(OSError), os.scandir(f"{folder}/{prefix}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
                else:
                    names.append(prefix + entry.name)
    return sorted(names)


def digest_of(path: str | Path) -> str | None:
    """None for what is not a file, such as a pipe or a dead link."""
    if not os.path.isfile(path):
        return None
    digest = hashlib.sha256()
    try:
        with open(path, "rb", buffering=0) as file:
            while data := file.read(MIB // 8):
                digest.update(data)
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror}") from None
    return digest.hexdigest()


def digests_of(folder: Path, names: Sequence[str]) -> dict[str, str | None]:
    root = os.fspath(folder)
    return {name: digest_of(f"{root}/{name}") for name in names}
