"""A site's own stages: a command, and how to read figures from what it prints."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from gpuaccept.model.metrics import DATA_TESTS, METRICS, STAGES
from gpuaccept.model.record import StrictInput
from gpuaccept.model.stages import INVENTORY, StageSpec, shipped_catalogue
from gpuaccept.model.units import Duration

_RULES = (
    "all",
    "start",
    "evidence",
    "host_evidence",
    "verdict",
    "accepted",
    "judge",
    "report",
    "host",
)
_TOPICS = ("order", "health", "history", "previous", "unknown", "unknown_metrics")
_CHECKS = (
    *("stage", "record", "host", "gpu", "identity", "order", "setup", "nvlink", "siblings"),
    *("health", "history", "limits", "waiver", "previous", "fleet", "import", "logged"),
)
_STAGE_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_METRIC_NAME = re.compile(r"[a-z][a-z0-9_-]*(\.[a-z0-9_-]+)*")


def _compiles(pattern: str) -> str:
    """Less the line end that YAML's | and > add, with which it would match only at a line's end."""
    pattern = pattern.removesuffix("\n") or pattern
    if "\b" in pattern:
        raise ValueError("put it in single quotes: in double ones, YAML reads \\b as a backspace")
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"'{pattern}' is not a regular expression: {error}") from None
    return pattern


def _is_list(command: object) -> object:
    if isinstance(command, str):
        raise ValueError("write a list, as in [./run.sh, --size, 8]: no shell reads it")
    return (
        [str(w) if type(w) in (int, float) else w for w in command]
        if isinstance(command, list)
        else command
    )


Pattern = Annotated[str, Field(min_length=1), AfterValidator(_compiles)]
Argument = Annotated[str, Field(pattern=r"^[^\x00]*$")]


class SiteMetric(StrictInput):
    model_config = ConfigDict(
        str_strip_whitespace=False, populate_by_name=True, serialize_by_alias=True
    )

    pattern: Pattern | None = None
    path: str | None = Field(default=None, alias="json", min_length=1)
    take: Literal["last", "first", "lowest", "highest", "median"] = "last"
    unit: Annotated[str, AfterValidator(str.strip)] = ""
    title: str | None = None
    better: Literal["higher", "lower"] = "higher"
    compare: bool = True

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.pattern is None) == (self.path is None):
            raise ValueError("give either 'pattern' or 'json'")
        if self.pattern and re.compile(self.pattern).groups != 1:
            raise ValueError("pattern: put one pair of brackets, ( ), around the figure")
        return self


class SiteStage(StrictInput):
    """docs/site-stages.md describes each key."""

    model_config = ConfigDict(str_strip_whitespace=False)

    command: Annotated[list[Argument], BeforeValidator(_is_list)] = Field(min_length=1)
    title: str | None = None
    question: str | None = None
    per: Literal["host", "gpu"] = "host"
    together: bool = False
    timeout: Duration = 600
    takes: Duration | None = None
    directory: str | None = None
    expect: Pattern | None = None
    forbid: Pattern | None = None
    metrics: dict[str, SiteMetric] = {}
    from_stored_run: bool = False  # then the command is for the record, and never runs

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.together and self.per != "gpu":
            raise ValueError("together: this goes with 'per: gpu'")
        return self

    @property
    def terms(self) -> object:
        """What is run, and what is read from it: evidence proves these and no others."""
        read = {name: (m.pattern, m.path, m.take, m.unit) for name, m in self.metrics.items()}
        return self.command, self.per, self.together, self.expect, self.forbid, read

    def spec(self, name: str) -> StageSpec:
        title, per_gpu = self.title or name, self.per == "gpu"
        term = "each_gpu" if per_gpu and not self.together else "start"
        return StageSpec.model_validate(
            {
                "name": name,
                "title": title,
                "question": self.question or "Does the site's own test pass?",
                "module": "gpuaccept.stages.command",
                "origin": "site",
                "subject": self.per,
                "holds": "gpu" if self.together else "host",
                "reach": "own" if per_gpu else "all",
                "least_gpus": int(per_gpu),
                "seconds": {term: self.takes or self.timeout},
                "sample_every_s": 1,
                "metrics": {key: _metric(key, each, title) for key, each in self.metrics.items()},
            }
        )


def _metric(name: str, metric: SiteMetric, stage_title: str) -> dict[str, Any]:
    return {
        "title": metric.title or name,
        "unit": metric.unit,
        "method": f"Read from the output of the site's stage {stage_title}",
        "kind": "headline" if metric.compare else "figure",
        "higher_is_better": metric.better == "higher",
        "any_value": True,
    }


def _is_for_an_interpreter(name: str) -> bool:
    first, _, number = name.rpartition("-")
    return number.isdecimal() and bool(shipped_catalogue().spec(first).interpreter)


def check_names(stages: Mapping[str, SiteStage]) -> None:
    """Names become files, rules and the ids of checks, so none may be one of ours."""
    ours = {name.partition(".")[0] for name in (*METRICS, *DATA_TESTS, *_CHECKS)}
    owners: dict[str, str] = {}
    for name, stage in stages.items():
        if not _STAGE_NAME.fullmatch(name):
            raise ValueError(f"'{name}': use up to 40 of a-z, 0-9, _ and -, a letter first")
        is_ours = name in (*STAGES, INVENTORY, *_RULES, *_TOPICS) or _is_for_an_interpreter(name)
        if is_ours or re.match(r"gpu\d|measure_", name):
            raise ValueError(f"'{name}' is the name of one of gpuaccept's own stages or rules")
        for metric in stage.metrics:
            if not _METRIC_NAME.fullmatch(metric):
                raise ValueError(f"{name}: '{metric}' must be in lower case, as in {name}.speed")
            if (family := metric.partition(".")[0]) in ours:
                raise ValueError(f"{name}: names that begin '{family}.' are gpuaccept's own")
            if owners.setdefault(metric, name) != name:
                raise ValueError(f"'{metric}' is a metric of both {owners[metric]} and {name}")
