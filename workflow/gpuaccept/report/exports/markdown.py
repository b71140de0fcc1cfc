"""Markdown for a ticket: the verdict, the findings, the cards and the other parts."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from gpuaccept.model.metrics import METRICS
from gpuaccept.model.verdict import Finding, Verdict
from gpuaccept.model.wording import listed, sentence
from gpuaccept.report import equipment, signing, words

_CHECKS_SHOWN = 8  # for each finding
_CARDS_SHOWN = 32  # past this, only the cards that were not plainly accepted
# Markup, and what trackers turn into links, mentions or mathematics.
_ACTIVE = re.compile(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def _line(text: str) -> str:
    return " ".join(words.printable(text).split())


def _plain(text: object) -> str:
    """Text that renders as itself, anywhere but at the start of a line."""
    escaped = _ACTIVE.sub(r"\\\g<0>", _line("" if text is None else str(text)))
    return html.escape(escaped, quote=False).replace("@", "&#64;")


def _prose(text: str) -> str:
    """A sentence that keeps its `commands` as code."""
    parts = re.split(r"( ?`[^`]+` ?)", _line(sentence(text)))
    return "".join(part if place % 2 else _plain(part) for place, part in enumerate(parts))


def _table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [heads, ["---"] * len(heads), *([_plain(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _facts(facts: dict[str, object]) -> str:
    return "\n".join(f"- **{name}:** {_plain(value)}" for name, value in facts.items() if value)


def _finding(verdict: Verdict, finding: Finding) -> Iterator[str]:
    yield f"### {finding.status.upper()}: {_plain(finding.title)}"
    cards = words.cards_of(verdict, finding.host, finding.gpus)
    checks = [verdict.checks[position] for position in finding.checks]
    waiver = next((check.waiver for check in checks if check.waiver), None)
    facts: dict[str, object] = {
        "Where": words.place(finding),
        **{f"GPU {card.index}": words.identity(card) for card in cards},
        **{
            f"Part {number}": f"{name}: {text}"
            for number, (name, text) in enumerate(equipment.identities(verdict, finding).items(), 1)
        },
        "Seen": sentence(finding.message),
        "Found in run": finding.run,
        "Points to": f"{words.POINTS_TO[finding.points_to]}. "
        f"{words.RETURNS[finding.supports_return]}.",
        "Waived": waiver and words.excuse(waiver),
    }
    closes = f"\n- **What closes it:** {_prose(finding.closed_by)}" if finding.closed_by else ""
    yield f"{_facts(facts)}\n- **Do:** {_prose(finding.remedy)}{closes}"
    rows: list[Sequence[str]] = [
        (check.id, words.subject(check), check.status, words.reading(check) or check.message)
        for check in checks[:_CHECKS_SHOWN]
    ]
    if len(checks) > len(rows):
        rows.append((f"and {len(checks) - len(rows)} more", "", "", ""))
    yield _table(("Check", "On", "Status", "Value and limit"), rows)
    if finding.retest:
        yield f"Test again:\n\n    {_line(finding.retest)}"


def _cards(verdict: Verdict) -> Iterator[str]:
    cards = [(host, gpu) for host in verdict.hosts for gpu in host.gpus]
    shown = [pair for pair in cards if len(cards) <= _CARDS_SHOWN or pair[1].verdict != "accept"]
    fates = signing.fates(verdict)
    yield "## Cards"
    if shown:
        yield _table(
            (
                *("Host", "Driver", "GPU", "Name", "Serial or UUID", "Place", "VBIOS"),
                *("Result", "What to do with it"),
            ),
            (
                (
                    *(host.name, host.driver_version, gpu.index, gpu.name, gpu.serial or gpu.uuid),
                    *(words.slot(gpu), gpu.vbios, words.OUTCOMES[gpu.verdict]),
                    signing.FATES[fates[host.name, gpu.index]],
                )
                for host, gpu in shown
            ),
        )
    if len(shown) < len(cards):
        yield f"Accepted, and not listed: {len(cards) - len(shown)}."
    if not cards:
        yield "None was found."


def _section(title: str, heads: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    return [f"## {title}", _table(heads, rows)] if rows else []


def _parts(verdict: Verdict) -> Iterator[str]:
    parts = [(host, part) for host in verdict.hosts for part in equipment.delivered(host)]
    shown = [pair for pair in parts if len(parts) <= _CARDS_SHOWN or pair[1].verdict != "accept"]
    heads = ("Host", "Part", "Model", "Serial or GUID", "Place", "Firmware")
    rows = [
        (
            *(host.name, equipment.name(part), equipment.what(part), equipment.label(part)),
            *(part.pci_address, part.firmware),
            "Unused" if part.unused else words.OUTCOMES[part.verdict],
            signing.FATES[equipment.fate(verdict, part)],
        )
        for host, part in shown
    ]
    if parts:
        yield "## Servers, drives and ports"
    if rows:
        yield _table((*heads, "Result", "What to do with it"), rows)
    if len(shown) < len(parts):
        yield f"Accepted, and not listed: {len(parts) - len(shown)}."


def _terms(verdict: Verdict) -> list[str]:
    rows = [(words.term(t), t.required, t.worst, t.where, t.status) for t in verdict.terms]
    return _section("Terms", ("Term", "Required", "Worst measured", "Where", "Result"), rows)


def _settled(verdict: Verdict) -> Iterator[str]:
    """What was repaired, closed or excused."""
    yield from _section(
        "Replaced or repaired",
        ("Host", "Place", "Serial", "What was done", "Date", "Reference"),
        [
            (r.host, r.place, r.serial, words.work_done(r), r.day, r.reference)
            for r in verdict.repairs
        ],
    )
    yield from _section(
        "Closed findings",
        ("Where", "What was found", "In run", "Closed by"),
        [(words.place_then(c), f"{c.title}. {c.message}", c.run, c.how) for c in verdict.closed],
    )
    yield from _section(
        "Waivers granted",
        ("For", "Checks excused", "By", "Why", "Until"),
        [
            ("; ".join(parts), listed(checks), waiver.who, waiver.reason, waiver.expires)
            for waiver, checks, parts in signing.excused(verdict)
        ],
    )


def _figures(verdict: Verdict) -> Iterator[str]:
    values: dict[tuple[str, str | None], list[float]] = {}
    for check in (each for each in verdict.checks if each.kind == "figure" and not each.against):
        shipped = METRICS.get(check.metric or "")
        if check.value is not None and (shipped is None or shipped.kind == "headline"):
            values.setdefault((check.id, check.unit), []).append(check.value)
    if values:
        yield "## Figures"
        yield _table(
            ("Metric", "Lowest", "Highest"),
            (
                (name, *(words.figure(end(found), unit) for end in (min, max)))
                for (name, unit), found in values.items()
            ),
        )


def _blocks(verdict: Verdict, seal: str | None) -> Iterator[str]:
    yield f"# GPU acceptance test: {words.OUTCOMES[verdict.verdict]}"
    if notice := words.ORIGINS.get(verdict.origin):
        yield f"**{notice}.**"
    order = verdict.order
    yield _facts(
        {
            "Scope": sentence(verdict.scope.headline),
            "Run": f"{verdict.run}, by gpuaccept {verdict.tool_version}",
            "Digest of the run's seal": seal,
            "Started": words.utc(verdict.started),
            "Operator": verdict.operator,
            "Order": ", ".join(filter(None, (order.reference, order.supplier)))
            if order
            else words.NO_ORDER,
            "Return by": order and order.return_by,
            "Compared with": verdict.previous and verdict.previous.run,
            "Not tested": "; ".join(item.rstrip(".") for item in verdict.scope.not_tested),
        }
    )
    if verdict.findings:
        yield "## Findings"
    for finding in verdict.findings:
        yield from _finding(verdict, finding)
    yield from _terms(verdict)
    yield from _settled(verdict)
    yield from _section(
        "Changes since the previous run",
        ("Host", "On", "Item", "Before", "After"),
        [(c.host, words.changed(c), c.item, c.before, c.after) for c in verdict.changes],
    )
    if any(host.gpus for host in verdict.hosts) or not any(host.parts for host in verdict.hosts):
        yield from _cards(verdict)
    yield from _parts(verdict)
    yield from _figures(verdict)


def as_markdown(verdict: Verdict, seal: str | None = None) -> str:
    return "\n\n".join(_blocks(verdict, seal)) + "\n"
