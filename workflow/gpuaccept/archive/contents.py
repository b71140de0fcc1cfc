"""The digests in run.json, by which a finished run shows that it is untouched without a seal."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from unicodedata import normalize

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_json, write_atomic
from gpuaccept.archive.hashing import digests_of, list_files
from gpuaccept.model.errors import UsageError
from gpuaccept.model.run import RunInfo

_FIELD = "contents"
_REST = "rest"
_OUTPUTS = (layout.VERDICT, layout.REPORT)  # Snakemake deletes them when the sealing job fails
_WRITTEN_LATER = (layout.INFO, layout.SIGNER, layout.SIGNATURE, f"{layout.LOGS}/verdict.log")


def _is_covered(name: str) -> bool:
    half_written = name.startswith(".") and name.endswith(".tmp") and "/" not in name
    return not (half_written or name in _WRITTEN_LATER or layout.is_litter(name))


def _contents(fields: Mapping[str, Any], digests: Mapping[str, str | None]) -> dict[str, str]:
    """A digest for each output that is there, and one for all other files and `fields`."""
    files = {normalize("NFC", n): digest for n, digest in digests.items() if _is_covered(n)}
    outputs = {name: files.pop(name) or "" for name in _OUTPUTS if name in files}
    rest = json.dumps([fields, files], sort_keys=True)
    return outputs | {_REST: hashlib.sha256(rest.encode()).hexdigest()}


def write_finished_info(folder: Path, info: RunInfo, digests: Mapping[str, str | None]) -> None:
    """Write run.json, vouching for the files that have these `digests`."""
    fields = info.model_dump(mode="json")
    text = json.dumps(fields | {_FIELD: _contents(fields, digests)}, indent=1, ensure_ascii=False)
    write_atomic(folder / layout.INFO, text + "\n")


def stored_info(folder: Path) -> dict[str, Any]:
    """run.json with any fields of later versions. Empty if it cannot be read."""
    with suppress(UsageError):
        if isinstance(fields := read_json(folder / layout.INFO), dict):
            return fields
    return {}


def is_untouched(folder: Path) -> bool | None:
    """Whether the files are those that run.json vouches for. None if it vouches for none."""
    fields = stored_info(folder)
    if not isinstance(stated := fields.pop(_FIELD, None), dict):
        return None
    return _contents(fields, digests_of(folder, list_files(folder))).items() <= stated.items()
