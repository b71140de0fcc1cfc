"""The SM map: a square for each SM, shaded by the cycles that it took."""

import statistics
from dataclasses import dataclass

from gpuaccept.model.evidence import Measurement
from gpuaccept.model.metrics import DATA_TESTS
from gpuaccept.model.verdict import Check
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import drawable, worst_check

SHADES = (1, 2, 5, 10)
"""The colour scale: per cent more cycles than the median. It is no limit."""
_PER_ROW = 22


@dataclass(frozen=True)
class Square:
    sm: int
    column: int
    row: int
    shade: int
    wrong: bool


@dataclass(frozen=True)
class SmMap:
    gpu: int
    check: Check | None
    squares: list[Square]
    sm_count: object
    slowest: int
    slowest_excess: float
    wrong: list[int]
    columns = _PER_ROW


def sm_maps(host: HostView) -> list[SmMap]:
    return [
        _map(host, each)
        for each in host.measurements("census.cycles")
        if each.gpus and each.samples and all(drawable(c) and c > 0 for c in each.samples)
    ]


def _map(host: HostView, census: Measurement) -> SmMap:
    numbers = [int(word) for word in str(census.context.get("sms")).split() if word.isdecimal()]
    if len(numbers) != len(census.samples):
        numbers = list(range(len(census.samples)))
    median = statistics.median(census.samples)
    excess = {sm: 100 * (c / median - 1) for sm, c in zip(numbers, census.samples, strict=True)}
    parts = (part for test in DATA_TESTS for part in host.integrity(test, census.gpus))
    wrong = {sm for part in parts for sm in part.sms}
    squares = [
        Square(sm, at % _PER_ROW, at // _PER_ROW, sum(more > step for step in SHADES), sm in wrong)
        for at, (sm, more) in enumerate(excess.items())
    ]
    slowest = max(excess, key=lambda sm: excess[sm])
    telling = (
        c
        for c in host.checks
        if c.metric in ("census.data", "census.cycles", "burn.census") or c.cause == "bad_sm"
    )
    checks = (c for c in telling if c.gpus == census.gpus)
    return SmMap(
        census.gpus[0],
        worst_check(checks),
        squares,
        census.context.get("sm_count"),
        slowest,
        excess[slowest],
        sorted(wrong),
    )
