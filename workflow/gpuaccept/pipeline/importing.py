"""Makes a run from other tools' logs, and keeps the originals in it."""

import gc
import sys
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import whole_or_absent, write_atomic
from gpuaccept.logs.reading import NothingRead, read_logs
from gpuaccept.model.documents import read_bytes
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import as_folder_name
from gpuaccept.model.settings import Is, keys_with
from gpuaccept.model.units import MIB, show_bytes
from gpuaccept.pipeline.plan import Plan
from gpuaccept.pipeline.selection import check_named_cards
from gpuaccept.pipeline.start import open_run

MAX_BYTES = 64 * MIB  # of all files together
STANDARD_INPUT = Path("-")


def import_run(plan: Plan, paths: list[Path]) -> Path:
    """The new run's folder, ready to be judged. Nothing is written unless every file was read."""
    for key in keys_with(Is.NOT_FOR_LOGS):
        if getattr(plan.settings, key):
            raise UsageError(f"{key}: this setting does not go with importing logs")
    stored = _stored_names(paths)
    files = _read(stored)
    run = plan.new_run("imported")
    gc.disable()  # a long log makes millions of small objects, and none is garbage until the end
    try:
        run.evidence = read_logs(files, plan.settings.host)
    except NothingRead as error:
        raise UsageError(f"{_shown(stored[error.file])}: {error.reason}") from None
    finally:
        gc.enable()
    hosts = [each.inventory for each in run.evidence if each.inventory]
    if len(hosts) == 1:
        check_named_cards(hosts[0], plan.settings.gpus)
    with whole_or_absent(folder := open_run(plan, run)):
        for name, data in files.items():
            write_atomic(folder / name, data)
    return folder


def _shown(path: Path) -> str:
    return "standard input" if path == STANDARD_INPUT else str(path)


def _stored_names(paths: list[Path]) -> dict[str, Path]:
    """Each file by its name within the run. A file that is given twice counts once."""
    stored: dict[str, Path] = {}
    taken = set()
    for path in dict.fromkeys(paths):
        plain = "standard-input.txt" if path == STANDARD_INPUT else as_folder_name(path.name[-60:])
        name = plain
        if name.lower() in taken or layout.is_litter(name):
            name = f"{len(stored) + 1}-{plain}"
        while name.lower() in taken:
            name = f"0{name}"
        taken.add(name.lower())
        stored[f"{layout.LOGS}/{name}"] = path
    return stored


def _read(stored: dict[str, Path]) -> dict[str, bytes]:
    files, room = {}, MAX_BYTES
    for name, path in stored.items():
        if path == STANDARD_INPUT:
            if sys.stdin is None or sys.stdin.isatty():
                print("Paste the log, then press Ctrl-D.", file=sys.stderr)
            data = sys.stdin.buffer.read(room + 1) if sys.stdin else b""
        elif path.is_dir():
            raise UsageError(f"{path} is a folder: name the files in it, as in {path / '*'}")
        else:
            data = read_bytes(path, MAX_BYTES)
        if (room := room - len(data)) < 0:
            limit = show_bytes(MAX_BYTES)
            raise UsageError(
                f"{_shown(path)}: the logs are larger than the limit of {limit} in all"
            )
        files[name] = data
    return files
