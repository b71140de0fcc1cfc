"""The settings of a run: config/config.yaml, overlaid by what the user gives."""

import json
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gpuaccept.model.bundle import CONFIG, KERNELS
from gpuaccept.model.documents import parse_yaml, read_yaml, validate
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import FolderName, joined
from gpuaccept.model.limits import Limit
from gpuaccept.model.metrics import STAGES
from gpuaccept.model.record import Form, Words, one_of
from gpuaccept.model.regression import Drops
from gpuaccept.model.sweep import SweepKernel
from gpuaccept.model.units import Duration

Given = dict[str, Any]
"""What the user wrote, by key: text, and lists and mappings of text."""

LAST, LAST_DRIVER = "last", "last-driver"  # as `previous`: a run that the history chooses
_FILES = ("order", "baseline", "waivers", "sign_key")
_NAMES_OR_FILES = ("simulate", "hosts", "resume", "evidence", "previous")
_STRUCTURED = ("stages", "gpus", "limits", "regression", "sweep", "levels")
_DEMANDS = ("stages", "gpus", "hosts", "order", "baseline", "previous", "waivers", "limits")
_NOT_INHERITED = ("results", "run", "resume", "evidence", "sign_key")
FLEET_KEYS = (
    "hosts",
    "partition",
    "account",
    "reservation",
    "nodes_at_once",
    "queue_wait",
    "time_limit",
)
SlurmName = Annotated[str, Field(pattern=r"^\w[\w.@+-]*$")]


class Level(Form):
    stages: Words
    burn: Duration
    memory_passes: int = Field(ge=1)


class Settings(Form):
    """config/config.yaml describes each key."""

    level: str
    stages: Words | None = Field(default=None, min_length=1)
    gpus: Words | None = Field(default=None, min_length=1)
    burn: Duration | None = None
    memory_passes: int | None = Field(default=None, ge=1, le=100_000)
    seed: int = Field(default=0, ge=0)
    timeout: Duration | None = None
    wait: Duration
    results: str
    run: FolderName | None = None
    host: FolderName | None = None
    operator: str | None = None
    sign_key: str | None = None
    resume: str | None = None
    evidence: str | None = None
    simulate: str | None = None
    order: str | None = None
    baseline: str | None = None
    previous: str | None = None
    waivers: str | None = None
    limits: list[Limit] = []
    regression: Drops = {}
    hosts: (
        Annotated[str, BeforeValidator(joined, json_schema_input_type=str | list[str])] | None
    ) = None
    partition: SlurmName | None = None
    account: SlurmName | None = None
    reservation: SlurmName | None = None
    nodes_at_once: int | None = Field(default=None, ge=1)
    queue_wait: Duration = 1800
    time_limit: Duration | None = None
    levels: dict[str, Level]
    sweep: dict[str, SweepKernel | None]

    @field_validator("stages")
    @classmethod
    def _known_stages(cls, names: list[str]) -> list[str]:
        return [one_of(name, STAGES, "stage") for name in names]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self.level = one_of(self.level, self.levels, "level")
        self._known_stages(self.levels[self.level].stages)
        if self.resume and self.evidence:
            raise ValueError("give 'resume' or 'evidence', not both")
        return self

    @property
    def planned_stages(self) -> list[str]:
        """In running order. The query always runs: every ceiling comes from it."""
        wanted = {"query", *(self.stages or self.levels[self.level].stages)}
        return [stage for stage in STAGES if stage in wanted]

    @property
    def runs_its_level(self) -> bool:
        """False where `stages` is given, or where a shipped level has been given other stages."""
        stages = self.levels[self.level].stages
        shipped = _defaults()["levels"].get(self.level, {"stages": stages})["stages"]
        return not self.stages and {"query", *shipped} == set(self.planned_stages)

    @property
    def burn_s(self) -> float:
        return self.burn or self.levels[self.level].burn

    @property
    def passes(self) -> int:
        return self.memory_passes or self.levels[self.level].memory_passes

    @property
    def sweep_kernels(self) -> dict[str, SweepKernel]:
        return {name: kernel for name, kernel in self.sweep.items() if kernel}


@cache
def _defaults() -> Given:
    return dict(read_yaml(CONFIG / "config.yaml"))


def overlay(base: Mapping[str, Any], top: Mapping[str, Any]) -> Given:
    """Mappings merge deeply and everything else is replaced, as in Snakemake."""
    merged = dict(base)
    for key, value in top.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = overlay(merged[key], value) if both else value
    return merged


def make_settings(given: Given, stored: Settings | None = None) -> Settings:
    """Validate what was given, over an earlier run's settings or else over the defaults."""
    base = _defaults()
    if stored:
        kept = stored.model_dump(mode="json", exclude=set(_NOT_INHERITED))
        replaced = ("stages",) if "level" in given else ()
        base = base | {key: value for key, value in kept.items() if key not in replaced}
    required = {key for key, field in Settings.model_fields.items() if field.is_required()}
    given = {key: value for key, value in given.items() if value is not None or key not in required}
    return validate(Settings, overlay(base, given), "config")


def by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """The later of two values wins, unless that would drop something to test or judge against."""
    found: dict[str, str] = {}
    for key, text in pairs:
        if key in _DEMANDS and found.get(key, text) != text:
            raise UsageError(f"{key}: given twice, so one would be ignored. Give it once")
        found[key] = text
    return found


def gather(configfiles: Iterable[Path], pairs: Mapping[str, str], folder: Path) -> Given:
    """Config files, then KEY=VALUE pairs as typed. Paths come out absolute.

    A relative path starts at `folder`. In a config file it may start beside that file instead.
    """
    given: Given = {}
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


def config_text(given: Given) -> str:
    """A config file from which `gather` gives the same again."""
    written = {key: "" if value is None else value for key, value in given.items()}
    return json.dumps(written, ensure_ascii=False)


def _typed(key: str, text: str) -> Any:
    if key in _STRUCTURED and text.lstrip().startswith(("[", "{")):
        return parse_yaml(text, key)
    return text or None


def anchor(given: Given, folders: list[Path]) -> Given:
    """Make the paths in `given` absolute, from the first of `folders` where each exists."""

    def found(text: str) -> str | None:
        paths = (folder / Path(text).expanduser() for folder in folders)
        return next((str(path) for path in paths if path.exists()), None)

    result = dict(given)
    for key, text in given.items():
        if not isinstance(text, str) or "\0" in text or len(text) > 4096:
            continue
        if key == "results":
            result[key] = str(folders[0] / Path(text).expanduser())
        elif key in _FILES:
            result[key] = found(text) or str(folders[0] / Path(text).expanduser())
        elif key in _NAMES_OR_FILES and len(Path(text).name) < 256:
            result[key] = text if text in (LAST, LAST_DRIVER) else found(text) or text
    if isinstance(given.get("sweep"), dict):
        result["sweep"] = dict(given["sweep"])
        for name, kernel in given["sweep"].items():
            if isinstance(kernel, dict) and isinstance(source := kernel.get("source"), str):
                if not found(source) and not (KERNELS / source).is_file():
                    raise UsageError(f"config: sweep.{name}.source: no file '{source}'")
                result["sweep"][name] = kernel | {"source": found(source) or source}
    return result
