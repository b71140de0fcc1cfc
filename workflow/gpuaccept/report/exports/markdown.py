"""Markdown for a ticket: the verdict, the findings and the cards."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from gpuaccept.model.metrics import METRICS
from gpuaccept.model.verdict import Finding, Verdict
from gpuaccept.model.wording import name_gpus, sentence
from gpuaccept.report import words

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
            for number, (name, text) in enumerate(words.parts(finding).items(), 1)
        },
        "Seen": sentence(finding.message),
        "Points to": f"{words.POINTS_TO[finding.points_to]}. "
        f"{words.RETURNS[finding.supports_return]}.",
        "Waived": waiver and words.excuse(waiver),
    }
    yield f"{_facts(facts)}\n- **Do:** {_prose(finding.remedy)}"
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
    yield "## Cards"
    if shown:
        yield _table(
            ("Host", "Driver", "GPU", "Name", "Serial or UUID", "PCI address", "VBIOS", "Result"),
            (
                (
                    *(host.name, host.driver_version, gpu.index, gpu.name, gpu.serial or gpu.uuid),
                    *(gpu.pci_address, gpu.vbios, words.OUTCOMES[gpu.verdict]),
                )
                for host, gpu in shown
            ),
        )
    if len(shown) < len(cards):
        yield f"Accepted, and not listed: {len(cards) - len(shown)}."
    if not cards:
        yield "None was found."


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


def _blocks(verdict: Verdict) -> Iterator[str]:
    yield f"# GPU acceptance test: {words.OUTCOMES[verdict.verdict]}"
    if notice := words.ORIGINS.get(verdict.origin):
        yield f"**{notice}.**"
    order = verdict.order
    yield _facts(
        {
            "Scope": sentence(verdict.scope.headline),
            "Run": f"{verdict.run}, by gpuaccept {verdict.tool_version}",
            "Started": words.utc(verdict.started),
            "Operator": verdict.operator,
            "Order": order and ", ".join(filter(None, (order.reference, order.supplier))),
            "Return by": order and order.return_by,
            "Compared with": verdict.previous and verdict.previous.run,
            "Not tested": "; ".join(item.rstrip(".") for item in verdict.scope.not_tested),
        }
    )
    if verdict.findings:
        yield "## Findings"
    for finding in verdict.findings:
        yield from _finding(verdict, finding)
    if verdict.changes:
        yield "## Changes since the previous run"
        yield _table(
            ("Host", "On", "Item", "Before", "After"),
            ((c.host, name_gpus(c.gpus), c.item, c.before, c.after) for c in verdict.changes),
        )
    yield from _cards(verdict)
    yield from _figures(verdict)


def as_markdown(verdict: Verdict) -> str:
    return "\n\n".join(_blocks(verdict)) + "\n"
