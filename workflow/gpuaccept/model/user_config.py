"""Gathers what the user gives, from config files and the command line, and places its paths."""

import json
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuaccept.model.bundle import KERNELS
from gpuaccept.model.documents import parse_yaml, read_yaml
from gpuaccept.model.errors import UsageError
from gpuaccept.model.settings import LAST, LAST_DRIVER, Is, Settings, UserConfig, keys_with, overlay


def by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The later of two values wins, unless that would drop something to test or judge against."""
    found: dict[str, str] = {}
    for key, text in pairs:
        if key in keys_with(Is.DEMAND) and found.get(key, text) != text:
            raise UsageError(f"{key}: given twice, so one would be ignored. Give it once")
        found[key] = text
    return found


def gather(configfiles: Iterable[Path], pairs: Mapping[str, str], folder: Path) -> UserConfig:
    """Config files, then KEY=VALUE pairs as typed. Paths come out absolute.

    A relative path starts at `folder`. In a config file it may start beside that file instead.
    """
    given: UserConfig = {}
    for path in configfiles:
        data = read_yaml(path)
        if data is None:
            raise UsageError(f"{path}: the file is empty")
        if not isinstance(data, dict):
            raise UsageError(f"{path}: expected keys with values, such as 'level: quick'")
        # A key that is left blank says nothing, so that a copy of config.yaml drops no order.
        said = {k: v for k, v in data.items() if v is not None or k not in Settings.model_fields}
        said = {key: None if value == "" else value for key, value in said.items()}
        given = overlay(given, anchor(said, [folder, path.absolute().parent]))
    typed = {key: _typed(key, text) for key, text in pairs.items()}
    return overlay(given, anchor(typed, [folder]))


@contextmanager
def naming_files(configfiles: Sequence[Path], typed: Container[str]) -> Iterator[None]:
    """Settings are checked once merged. A mistake in them then gets the name of its file."""
    try:
        yield
    except UsageError as error:
        about = re.match(r"config: (?:unknown key '([^']+)'|(\w+))", str(error))
        if not about or (key := about[1] or about[2]) in typed:
            raise
        said = {path: read_yaml(path) for path in configfiles if path.is_file()}
        files = [str(path) for path, data in said.items() if isinstance(data, dict) and key in data]
        raise UsageError(str(error).replace("config", " or ".join(files) or "config", 1)) from None


def config_text(given: UserConfig) -> str:
    """A config file from which `gather` gives the same again."""
    written = {key: "" if value is None else value for key, value in given.items()}
    return json.dumps(written, ensure_ascii=False)


def _typed(key: str, text: str) -> Any:
    if key in keys_with(Is.YAML) and text.lstrip().startswith(("[", "{")):
        return parse_yaml(text, key)
    return text or None


def _placed(stage: Any, folder: Path) -> Any:
    """A site's command runs beside the file that gives it."""
    if not isinstance(stage, dict) or not stage.keys() & {"command", "directory"}:
        return stage
    directory = stage.get("directory") or "."
    return (
        stage | {"directory": str(folder / Path(directory).expanduser())}
        if isinstance(directory, str)
        else stage
    )


def anchor(given: UserConfig, folders: list[Path]) -> UserConfig:
    """Make the paths in `given` absolute, from the first of `folders` where each exists."""

    def found(text: str) -> str | None:
        paths = (folder / Path(text).expanduser() for folder in folders)
        return next((str(path) for path in paths if path.exists()), None)

    def file(text: str) -> str:
        return found(text) or str(folders[0] / Path(text).expanduser())

    result = dict(given)
    for key in (key for key in keys_with(Is.FILES) if isinstance(given.get(key), str | list)):
        names = [given[key]] if isinstance(given[key], str) else given[key]
        if any(isinstance(name, str) and (not name.strip() or "\0" in name) for name in names):
            raise UsageError(f"config: {key}: a path is empty, or has a NUL character")
        result[key] = [file(name) if isinstance(name, str) else name for name in names]
    if isinstance(stages := given.get("site_stages"), dict):
        result["site_stages"] = {name: _placed(each, folders[-1]) for name, each in stages.items()}
    for key, text in given.items():
        if not isinstance(text, str) or "\0" in text or len(text) > 4096:
            continue
        if key == "results":
            result[key] = str(folders[0] / Path(text).expanduser())
        elif key in keys_with(Is.FILE):
            result[key] = file(text)
        elif key in keys_with(Is.NAME_OR_FILE) and len(Path(text).name) < 256:
            result[key] = text if text in (LAST, LAST_DRIVER) else found(text) or text
    if isinstance(given.get("sweep"), dict):
        result["sweep"] = dict(given["sweep"])
        for name, kernel in given["sweep"].items():
            if isinstance(kernel, dict) and isinstance(source := kernel.get("source"), str):
                if not found(source) and not (KERNELS / source).is_file():
                    raise UsageError(f"config: sweep.{name}.source: no file '{source}'")
                result["sweep"][name] = kernel | {"source": found(source) or source}
    return result
