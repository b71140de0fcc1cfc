"""Reads a run's settings and catalogue, which a later version may have written."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_json
from gpuaccept.model.documents import validate
from gpuaccept.model.errors import UsageError
from gpuaccept.model.metrics import STAGES
from gpuaccept.model.record import Reading
from gpuaccept.model.settings import Settings, read_settings, with_default_levels
from gpuaccept.model.site_stages import SiteStage
from gpuaccept.model.stages import StageSpec, unknown_stage


def load_settings(folder: Path) -> tuple[Settings, list[str]]:
    """The settings, and the keys among them that this version does not know."""
    data = read_json(path := folder / layout.SETTINGS)
    if not isinstance(data, dict):
        raise UsageError(f"{path}: expected keys with values")
    reading = Reading(is_stored=True, tolerated={*named_metrics(data), *_at(data, "regression")})
    named = (*_at(data, "stages"), *_at(data, "levels", str(data.get("level")), "stages"))
    others = {name: unknown_stage(name) for name in named if isinstance(name, str)}
    others |= {spec.name: spec for spec in _declared(folder)}
    sites = _at(data, "site_stages")
    data["site_stages"] = (
        {name: sites[name] for name in sites if _is_readable(name, sites[name])}
        if isinstance(sites, dict)
        else {}
    )
    settings = read_settings(with_default_levels(data), str(path), reading, others.values())
    return settings, sorted(set(reading.ignored))


def _is_readable(name: str, stage: Any) -> bool:
    """One that is not is known only from the run's catalogue."""
    with suppress(UsageError):
        return bool(validate(SiteStage, stage, name, Reading(is_stored=True)))
    return False


def named_metrics(data: Any) -> set[str]:
    """Those of a stored record's limits. They were valid when it was written."""
    limits = (*_at(data, "limits"), *_at(data, "order", "limits"))
    return {str(limit.get("metric")) for limit in limits if isinstance(limit, dict)}


def _at(data: Any, *keys: str) -> Any:
    """The list or mapping under these keys, or an empty one."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, list | dict) else {}


def _declared(folder: Path) -> Iterator[StageSpec]:
    """The stored stages that are not ours. An early run stores none."""
    path = folder / layout.STAGES
    stages = _at(read_json(path), "stages") if path.exists() else {}
    for name in (name for name in stages if isinstance(name, str) and name not in STAGES):
        try:
            yield validate(StageSpec, _at(stages, name), name, Reading(is_stored=True))
        except UsageError:  # of a kind that we do not know
            yield unknown_stage(name)
