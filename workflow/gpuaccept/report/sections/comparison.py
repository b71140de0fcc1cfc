"""Before and after: the checks whose limits come from the previous run."""

from collections.abc import Iterable
from dataclasses import dataclass

from gpuaccept.model.parts import name_parts
from gpuaccept.model.stages import Catalogue, shipped_catalogue
from gpuaccept.model.verdict import SEVERITY, AppliedLimit, Change, Check, Verdict
from gpuaccept.report.picking import drawable, grouped

_MOST_ROWS = 8  # for one figure; eight GPUs have 56 pairs


@dataclass(frozen=True)
class Move:
    check: Check
    before: float | None

    @property
    def metric(self) -> str:
        return self.check.metric or ""

    def against_before(self, level: float | None) -> float | None:
        """In per cent."""
        return 100 * (level / self.before - 1) if self.before and drawable(level) else None

    @property
    def change(self) -> float | None:
        return self.against_before(self.check.value)

    @property
    def marks(self) -> list[tuple[str, float]]:
        """Its limits, as changes."""
        limit = self.check.limit or AppliedLimit()
        levels = (
            ("warn", limit.warn_below or limit.warn_above),
            ("fail", limit.fail_below or limit.fail_above),
        )
        return [(kind, change) for kind, level in levels if (change := self.against_before(level))]

    @property
    def label(self) -> str:
        gpus = self.check.gpus
        if len(gpus) == 1:
            return f"GPU {gpus[0]}"
        return (
            " to ".join(map(str, gpus))
            if self.check.is_pair
            else name_parts(self.check.subjects) or "All"
        )


@dataclass(frozen=True)
class Compared:
    title: str
    moves: list[Move]
    left_out: int


@dataclass(frozen=True)
class Comparison:
    figures: list[Compared]
    others: list[Check]
    reach: float  # of the bars, in per cent to either side

    def place(self, change: float) -> float:
        """In per cent of the track, whose middle is no change."""
        return round(50 + 50 * min(max(change / self.reach, -1), 1), 1)


def moves(verdict: Verdict) -> list[Move]:
    return [
        Move(
            check, check.limit.expected if check.limit and drawable(check.limit.expected) else None
        )
        for check in verdict.checks
        if check.against == "previous"
    ]


def largest(found: list[Move], count: int) -> list[Move]:
    """The worst, and among equals those that moved most."""
    ranked = sorted(found, key=lambda m: (SEVERITY.index(m.check.status), -abs(m.change or 0)))
    return ranked[:count]


def comparison(verdict: Verdict, catalogue: Catalogue | None = None) -> Comparison | None:
    if verdict.previous is None:
        return None
    found = moves(verdict)
    figures, metrics = [], (catalogue or shipped_catalogue()).metrics
    for name, same in grouped((move.metric, move) for move in found).items():
        shown = same if len(same) <= _MOST_ROWS else largest(same, _MOST_ROWS)
        title = (
            f"{metrics[name].title}, {metrics[name].unit}".rstrip(", ") if name in metrics else name
        )
        figures.append(Compared(title, shown, len(same) - len(shown)))
    others = [check for check in verdict.checks if check.topic == "previous" and not check.against]
    furthest = max((abs(move.change or 0) for move in found), default=0)
    return Comparison(figures, others, next((r for r in (25, 50) if furthest < r), 100))


def alike_changes(changes: Iterable[Change]) -> list[tuple[Change, list[str]]]:
    """Each change with the hosts that it was made on, the most widespread first."""
    alike = grouped(((each.item, each.before, each.after), each) for each in changes).values()
    joined = [(same[0], sorted({each.host for each in same} - {""})) for same in alike]
    return sorted(joined, key=lambda entry: (entry[0].kind == "counter", -len(entry[1])))
