"""What ran, how it ended, what the data tests saw, and the error counters around it all."""

from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from gpuaccept.model.evidence import Evidence, Integrity
from gpuaccept.model.health import Counters, Sample
from gpuaccept.model.metrics import INVENTORY, REVISION, DataTest
from gpuaccept.model.stages import StageSpec
from gpuaccept.model.verdict import Check
from gpuaccept.model.wording import listed
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import grouped, worst_check
from gpuaccept.report.sections import labels
from gpuaccept.report.sections.readings import Reading, merged, shown

_LAST_SAMPLES = 5


@dataclass(frozen=True)
class StageRow:
    name: str
    seconds: float | None
    endings: list[tuple[list[int], str]]
    together: bool = False


class Unfinished(NamedTuple):
    evidence: Evidence
    last_samples: list[Sample]


@dataclass(frozen=True)
class Timeline:
    stages: list[StageRow]
    unfinished: list[Unfinished]


@dataclass(frozen=True)
class DataRow:
    test: DataTest
    check: Check | None  # the worst
    parts: int
    checked_bytes: int
    errors: int
    planted: int
    found: int
    faults: list[Integrity]


def timeline(host: HostView) -> Timeline | None:
    if not host.evidence or host.imported:
        return None
    names = dict.fromkeys(
        [INVENTORY, *host.catalogue.stages, *(each.stage for each in host.evidence)]
    )
    rows = [
        _stage_row(host.catalogue.spec(name), found)
        for name in names
        if (found := host.of_stage(name))
    ]
    failed = (each for name in names for each in host.of_stage(name) if each.outcome == "failed")
    return Timeline(rows, [Unfinished(each, _last_samples(each)) for each in failed])


def _last_samples(evidence: Evidence) -> list[Sample]:
    health = None if evidence.gpu is None else evidence.health.get(evidence.gpu)
    return health.samples[-_LAST_SAMPLES:] if health else []


def _stage_row(spec: StageSpec, evidence: list[Evidence]) -> StageRow:
    def ending(each: Evidence) -> str:
        word = {"ok": "Finished", "skipped": "Skipped", "failed": "Did not finish"}[each.outcome]
        return f"{word}: {each.problem.message}" if each.problem else word

    times = [each.duration_s for each in evidence if each.duration_s is not None]
    together = spec.full_load or any(each.alongside for each in evidence)
    endings = grouped((ending(each), each.gpu) for each in evidence)
    return StageRow(
        spec.name,
        (max(times) if together else sum(times)) if times else None,
        [([gpu for gpu in gpus if gpu is not None], text) for text, gpus in endings.items()],
        together and len(evidence) > 1,
    )


def data_tests(host: HostView) -> list[DataRow]:
    rows = []
    for test in host.catalogue.data_tests.values():
        if parts := [part for part in host.integrity(test.name) if not part.skipped]:
            planted = [part.planted_found for part in parts if part.planted_found is not None]
            revision = min((each.revision for each in host.of_stage(test.stage)), default=REVISION)
            rows.append(
                DataRow(
                    replace(test, method=test.method_in(revision)),
                    worst_check(host.checks_of(test.name)),
                    len(parts),
                    sum(part.checked_bytes for part in parts),
                    sum(part.errors for part in parts),
                    len(planted),
                    sum(planted),
                    [p for p in parts if p.errors or p.error or p.planted_found is False],
                )
            )
    return rows


def counters(host: HostView) -> list[Reading]:
    """Each GPU's first and last reading of the run. What it had before is history."""
    names = [INVENTORY, *host.catalogue.stages]
    in_order = sorted(
        (each for each in host.evidence if each.stage in names),
        key=lambda each: names.index(each.stage),
    )
    taken = grouped(
        (gpu, reading)
        for each in in_order
        for gpu, health in each.health.items()
        for reading in (health.before, health.after)
        if reading
    )
    gap = "not in the logs" if host.imported else "not supported"
    rows = merged(
        {
            gpu: {label: _course(readings, key) or gap for key, label in labels.COUNTERS.items()}
            for gpu, readings in sorted(taken.items())
        }
    )
    return rows if host.imported else [*_events(host), *rows]


def _events(host: HostView) -> list[Reading]:
    """What the driver and the switches raised, where it could be heard."""
    xids = grouped(
        (gpu, health.xids)
        for each in host.evidence
        for gpu, health in each.health.items()
        if health.xids is not None
    )
    by_gpu = {gpu: shown(sorted(set(chain(*found)))) for gpu, found in sorted(xids.items())}
    rows = merged({gpu: {"Xids during the run": text} for gpu, text in by_gpu.items()})
    logged = dict.fromkeys(
        f"SXid {error.number} on {error.switch}"
        for each in host.evidence
        for error in (*(each.prior_switch_errors or ()), *(each.switch_errors or ()))
    )
    return rows + merged({0: {"NVSwitch errors during the run": listed(logged)} if logged else {}})


def _course(readings: list[Counters], key: str) -> str | None:
    values = [value for each in readings if (value := getattr(each, key)) is not None]
    if not values:
        return None
    first, last = shown(values[0]), shown(values[-1])
    return first if first == last else f"{first} before the run, {last} after"
