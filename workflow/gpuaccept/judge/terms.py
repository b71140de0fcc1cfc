"""Each term of the order, and each of the user's limits, with the worst that was measured."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from gpuaccept.judge.checks.order import name_all
from gpuaccept.model.hostnames import fold_hosts, in_natural_order
from gpuaccept.model.run import Run
from gpuaccept.model.units import show
from gpuaccept.model.verdict import SEVERITY, UNTROUBLED, Check, Source, Status, TermResult, worst
from gpuaccept.model.wording import listed

_MOST_VALUES = 3
_SIDES = {"below": "at least", "above": "at most"}


def is_term(check: Check) -> bool:
    return check.ordered is not None or any(_bounds(check))


def _bounds(check: Check) -> Iterator[tuple[Source, str, float]]:
    """A figure's bounds from the order and from the settings, each with its side."""
    if (limit := check.limit) is None or check.kind != "figure" or check.against:
        return
    for side in _SIDES:
        if (agreed := getattr(limit, f"agreed_{side}")) is not None:
            yield "order", side, agreed
        if limit.fail_source == "config" and (given := getattr(limit, f"fail_{side}")) is not None:
            yield "config", side, given


def term_results(checks: Iterable[Check], run: Run) -> list[TermResult]:
    stated: dict[tuple[str, str], list[Check]] = defaultdict(list)
    limited: dict[tuple[str, Source, str, str], list[tuple[Check, float]]] = defaultdict(list)
    for check in checks:
        if check.ordered is not None:
            stated[check.title, check.ordered].append(check)
        for source, side, bound in _bounds(check):
            limited[check.title, source, side, show(bound, check.unit or "")].append((check, bound))
    order = run.criteria.order
    measured = {c.metric for key, same in limited.items() if key[1] == "order" for c, _ in same}
    unmeasured = (x.metric for x in order.order.limits if x.metric not in measured) if order else ()
    return [
        *(_stated(*key, same) for key, same in stated.items()),
        *(_limited(*key, same) for key, same in limited.items()),
        *(
            TermResult(item=m, source="order", required="a limit", worst="no figure", status="warn")
            for m in dict.fromkeys(unmeasured)
        ),
    ]


def _where(checks: list[Check]) -> str:
    if len(hosts := {check.host for check in checks}) > 1:
        return fold_hosts(hosts)
    return ", ".join(filter(None, (checks[0].host, name_all(checks))))


def _stated(title: str, ordered: str, checks: list[Check]) -> TermResult:
    status = worst(check.status for check in checks)
    missed = [check for check in checks if check.status == status]
    values = in_natural_order({check.delivered or "" for check in missed})
    return TermResult(
        item=title,
        source="order",
        required=ordered,
        worst=listed(values, _MOST_VALUES),
        where="" if status in UNTROUBLED else _where(missed),
        status=status,
    )


def _limited(
    title: str, source: Source, side: str, bound: str, checks: list[tuple[Check, float]]
) -> TermResult:
    sign = 1 if side == "below" else -1

    def status(check: Check, limit: float) -> Status:
        if check.value is None or check.status == "error":
            return check.status
        if sign * check.value >= sign * limit:
            return "pass"
        return "warn" if check.status in UNTROUBLED else check.status  # a looser limit judged it

    check, limit = min(
        checks, key=lambda pair: (SEVERITY.index(status(*pair)), sign * (pair[0].value or 0))
    )
    return TermResult(
        item=title,
        source=source,
        required=f"{_SIDES[side]} {bound}",
        worst="no figure" if check.value is None else show(check.value, check.unit or ""),
        where=_where([check]),
        status=status(check, limit),
    )
