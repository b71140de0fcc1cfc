"""The fleet's map of hosts and rails, as cells of text. A large fleet's like rows are joined."""

from collections.abc import Sequence
from typing import NamedTuple

from gpuaccept.model.rails import Rail, RailMap, RailPort, RailRow
from gpuaccept.model.verdict import UNTROUBLED, Status
from gpuaccept.report import words
from gpuaccept.report.picking import drawable, grouped

_MOST_ROWS = 64


class Cell(NamedTuple):
    text: str = ""
    style: str = ""
    sign: Status | None = None
    hint: str = ""  # the port's name, where it is not its rail's


class DrawnMap(NamedTuple):
    rails: list[Rail]
    rows: list[tuple[list[str], list[Cell]]]
    is_folded: bool


def _rate(gbps: float) -> str:
    return words.figure(round(gbps) if gbps >= 10 else gbps)


def _cell(rail: Rail, ports: Sequence[RailPort]) -> Cell:
    """`ports` differ in no more than their rates and names."""
    if not ports:
        return Cell()
    port, rates = ports[0], [each.gbps for each in ports if drawable(each.gbps)]
    text: str = "absent" if port.state == "missing" else port.state
    if rates:
        text = "\N{EN DASH}".join(dict.fromkeys(_rate(end(rates)) for end in (min, max)))
    elif port.state == "untested":
        line = _rate(port.line_gbps) if drawable(port.line_gbps) else ""
        text = f"up {line}".strip() if port.name else "unknown"
    sign = None if port.status in UNTROUBLED else port.status
    plain = {"tested": "", "down": "gone", "missing": "gone"}.get(port.state, "idle")
    return Cell(text, sign or plain, sign, "" if port.name == rail.name else port.name)


def _is_troubled(row: RailRow) -> bool:
    return any(port and port.status not in UNTROUBLED for port in row.ports)


def _pattern(row: RailRow, keep_troubled: bool) -> object:
    if keep_troubled and _is_troubled(row):
        return row.host
    return tuple(port and (port.state, port.status, port.line_gbps) for port in row.ports)


def drawn(found: RailMap) -> DrawnMap:
    """Past a screenful, healthy hosts are joined, and go last.

    If need be, those with the same trouble are joined too.
    """
    groups = [[row] for row in found.rows]
    for keep_troubled in (True, False):
        if len(groups) > _MOST_ROWS:
            groups = list(grouped((_pattern(r, keep_troubled), r) for r in found.rows).values())
    if len(groups) < len(found.rows):
        groups.sort(key=lambda same: 0 if _is_troubled(same[0]) else len(same))
    rows = [
        (
            [row.host for row in same],
            [
                _cell(rail, [port for row in same if (port := row.ports[at])])
                for at, rail in enumerate(found.rails)
            ],
        )
        for same in groups
    ]
    return DrawnMap(found.rails, rows, len(rows) < len(found.rows))
