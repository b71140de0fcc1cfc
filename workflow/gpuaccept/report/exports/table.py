"""CSV: a row for each check, complete in itself, so that the files of many runs can be joined."""

import csv
import io
import re

from gpuaccept.model.limits import BOUNDS
from gpuaccept.model.parts import name_parts
from gpuaccept.model.verdict import AppliedLimit, PartVerdict, Verdict
from gpuaccept.report import words
from gpuaccept.report.exports.grouping import by_card, parts_by_check

_LIMIT = (*BOUNDS, "expected", "ceiling")
_CARD = ("name", "serial", "uuid", "pci_address")
COLUMNS = (
    *("run", "origin", "verdict", "started", "host", "driver_version", "gpus", *_CARD),
    *("check", "status", "value", "unit", *_LIMIT, "source", "message", "remedy", "waiver"),
    *("part", "part_serial", "module", "seal", "part_model", "part_guid", "part_pci_address"),
)
# Where a cell starts, or would in a spreadsheet that splits at semicolons or tabs.
_FORMULA = re.compile(r"""(^|[;\t\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def _cell(value: object) -> object:
    return _FORMULA.sub(r"\1'", words.printable(value)) if isinstance(value, str) else value


def _joined(parts: list[PartVerdict], key: str) -> str:
    return " ".join(dict.fromkeys(filter(None, (getattr(part, key) for part in parts))))


def as_csv(verdict: Verdict, seal: str | None = None) -> str:
    """It starts with a byte-order mark, without which Excel misreads UTF-8."""
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(COLUMNS)
    run = (verdict.run, verdict.origin, verdict.verdict, verdict.started.isoformat())
    drivers = {host.name: host.driver_version for host in verdict.hosts}
    named = parts_by_check(verdict)
    for group in by_card(verdict):
        card = [getattr(group.card, key, None) for key in _CARD]
        for check in group.checks:
            limit, waiver = check.limit or AppliedLimit(), check.waiver
            parts = named[id(check)]
            row = (
                *(*run, check.host, drivers.get(check.host), " ".join(map(str, check.gpus)), *card),
                *(check.id, check.status, check.value, check.unit),
                *(getattr(limit, key) for key in _LIMIT),
                *(check.source, check.message, check.remedy),
                waiver and f"{waiver.who}, until {waiver.expires}: {waiver.reason}",
                name_parts(check.subjects),
                _joined(parts, "serial"),
                group.card and group.card.module,
                seal,
                *(_joined(parts, key) for key in ("model", "uuid", "pci_address")),
            )
            table.writerow(map(_cell, row))
    return "\N{BYTE ORDER MARK}" + text.getvalue()
