"""Limits that people write: in config, in an order or in a baseline file."""

from itertools import combinations
from typing import Self

from pydantic import JsonValue, ValidationInfo, field_validator, model_validator

from gpuaccept.model.record import FORMAT, StrictInput, one_of, reading_of
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.units import Bound, Share, parse_bound, parse_quantity

BOUNDS = ("fail_below", "warn_below", "fail_above", "warn_above")


class Bounds(StrictInput):
    """Each is a figure with its unit, or a percentage of the ceiling."""

    fail_below: str | None = None
    warn_below: str | None = None
    fail_above: str | None = None
    warn_above: str | None = None


class Limit(Bounds):
    """`expected` with `tolerance` sets the failing bound on the metric's bad side."""

    metric: str
    stage: str | None = None  # a site's, whose config a run may lack: then `metric` is not checked
    model: str | None = None
    expected: str | None = None
    tolerance: Share | None = None
    note: str | None = None

    @field_validator("metric")
    @classmethod
    def _lower_case(cls, name: str) -> str:
        return name.lower()

    @model_validator(mode="after")
    def _consistent(self, info: ValidationInfo) -> Self:
        reading = reading_of(info)
        catalogue = reading.catalogue or shipped_catalogue()
        known = catalogue.judged_metrics
        elsewhere = self.stage and self.stage not in catalogue.stages
        if self.metric not in known and (elsewhere or self.metric in reading.tolerated):
            return self
        metric = known[one_of(self.metric, known, "metric")]
        written = {key: text for key in BOUNDS if (text := getattr(self, key)) is not None}
        if not written and self.expected is None:
            raise ValueError(f"give 'expected' with 'tolerance', or one of {', '.join(BOUNDS)}")
        if (self.expected is None) != (self.tolerance is None):
            raise ValueError("'expected' and 'tolerance' go together, as in 700 TFLOP/s and 10%")
        if self.tolerance is not None and self.tolerance >= 1 and metric.higher_is_better:
            raise ValueError("tolerance: must be below 100%")
        key = "expected"
        try:
            if self.expected is not None:
                parse_quantity(self.expected, metric.unit)
            for key in written:
                if (
                    parse_bound(written[key], metric.unit, metric.any_value).is_share
                    and not metric.ceiling
                ):
                    raise ValueError(f"{metric.name} has no ceiling: write it in {metric.unit}")
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        _in_order({key: parse_bound(text, metric.unit, True) for key, text in written.items()})
        return self


def _in_order(bounds: dict[str, Bound]) -> None:
    """Bounds of one kind must rise from fail_below to fail_above."""
    rising = [
        key for key in ("fail_below", "warn_below", "warn_above", "fail_above") if key in bounds
    ]
    for low, high in combinations(rising, 2):
        if (
            bounds[low].is_share == bounds[high].is_share
            and bounds[low].amount > bounds[high].amount
        ):
            one_side = low.endswith("below") == high.endswith("below")
            result = "the warning could never be reached" if one_side else "no figure could pass"
            raise ValueError(f"{low} is above {high}, so {result}")


class Baseline(StrictInput):
    """A site's limits. `origin` says what kind of evidence they were learnt from."""

    format: int = FORMAT
    origin: str | None = None
    provenance: dict[str, JsonValue] = {}
    limits: list[Limit]

    @field_validator("format")
    @classmethod
    def _readable(cls, number: int) -> int:
        if number > FORMAT:
            raise ValueError(f"format {number} is newer than this gpuaccept reads ({FORMAT})")
        return number

    @field_validator("origin")
    @classmethod
    def _known_origin(cls, origin: str) -> str:
        return one_of(origin, ("measured", "simulated", "imported"), "origin")
