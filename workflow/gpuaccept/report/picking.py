"""Grouping and picking what is to be drawn."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import TypeGuard, TypeVar

from gpuaccept.model.health import Sample
from gpuaccept.model.verdict import SEVERITY, Check

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")
_LARGEST = 1e15  # a figure beyond this is damage, and would leave no room for the others


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    """Items by key, both in the order first seen."""
    groups: dict[Key, list[Item]] = defaultdict(list)
    for key, item in pairs:
        groups[key].append(item)
    return dict(groups)


def drawable(value: object) -> TypeGuard[float]:
    """Whether `value` is a number that has a place on an axis."""
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < _LARGEST


def sampled(samples: Iterable[Sample], field: str) -> list[float]:
    """The readings of one kind that can be drawn."""
    return [value for each in samples if drawable(value := getattr(each, field))]


def worst_check(checks: Iterable[Check]) -> Check | None:
    return min(checks, key=lambda check: SEVERITY.index(check.status), default=None)
