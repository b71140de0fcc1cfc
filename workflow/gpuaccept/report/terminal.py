"""The last thing that a run prints: figures, verdict, reasons and the report's path."""

import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from gpuaccept.model.bundle import PACKAGE, ROOT
from gpuaccept.model.equipment import SERVER
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.metrics import METRICS
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Change, Finding, HostVerdict, Outcome, Verdict
from gpuaccept.model.wording import name_gpus, sentence
from gpuaccept.report import equipment, words
from gpuaccept.report.picking import grouped
from gpuaccept.report.sections import comparison

_STYLES = {
    **dict.fromkeys(("accept", "pass"), "green"),
    **dict.fromkeys(("accept_with_warnings", "warn", "waived"), "yellow"),
    **dict.fromkeys(("reject", "fail"), "red"),
    **dict.fromkeys(("incomplete", "error", "missing"), "magenta"),
}
_COLUMNS = ("pcie.h2d", "memory.read", "gemm.bf16", "burn.power")
_PART_FIGURES = {name for name, metric in METRICS.items() if metric.scope == "part"}
_MOST_FINDINGS = 10
_MOST_CLOSED = 5
_MOST_CARDS = 4
_MOST_CHANGES = 12
_MOST_MOVES = 5
_LABEL_WIDTH = 10
_UNBROKEN = re.compile(r"(?:`[^`]*`|\S)+")


def print_summary(verdict: Verdict, report: Path) -> None:
    console = Console(soft_wrap=True, highlight=False)
    # In a file or a pipe each fact keeps to one line, so that grep finds it whole.
    width = console.width if console.is_terminal else None
    # A full disk or a lost terminal must not cost the exit status. Rich exits on a closed pipe.
    with suppress(OSError, SystemExit):
        for line in _summary(verdict, report, width):
            line.plain = line.plain.encode(console.encoding, "replace").decode(console.encoding)
            console.print(line)


def _summary(verdict: Verdict, report: Path, width: int | None) -> Iterator[Text]:
    yield Text()
    if len(verdict.hosts) == 1 and (verdict.hosts[0].gpus or verdict.hosts[0].parts):
        yield from _figures(verdict, verdict.hosts[0])
        yield from _equipment(verdict, verdict.hosts[0], width)
        yield Text()
    elif len(verdict.hosts) > 1:
        yield from _hosts(verdict)
        yield Text()
    yield from _comparison(verdict, width)
    answer = words.OUTCOMES[verdict.verdict].upper()
    origin = "" if verdict.origin == "measured" else f" ({verdict.origin})"
    yield Text(f"Verdict: {answer}{origin}", f"bold {_STYLES[verdict.verdict]}")
    yield from _wrapped("", sentence(verdict.scope.headline), width)
    for finding in verdict.findings[:_MOST_FINDINGS]:
        yield Text()
        yield from _finding(verdict, finding, width)
    if (more := len(verdict.findings) - _MOST_FINDINGS) > 0:
        yield Text(f"\nThe report has {counted(more, 'more finding')}.")
    yield from _closed(verdict, width)
    if any(finding.cause == "no_gpu" for finding in verdict.findings):
        yield Text("\nWith no GPU, you can simulate a faulty machine or judge a recorded H100:")
        yield from (Text(f"  {_line(command)}") for command in _commands_without_gpu())
    yield Text()
    if verdict.origin in words.ORIGINS:
        yield Text(f"{words.ORIGINS[verdict.origin]}.", "bold")
    yield Text.assemble(("Report: ", "bold"), _line(str(report)))


def _commands_without_gpu() -> list[str]:
    example = ROOT / "reports" / "examples" / "h100"
    if ROOT.is_relative_to(PACKAGE):  # installed from a wheel
        return [
            "gpuaccept run --simulate hgx-h100-faulty",
            shlex.join(["gpuaccept", "judge", str(example)]),
        ]
    here = Path.cwd()
    elsewhere = [] if here == ROOT else ["--snakefile", str(ROOT / "Snakefile")]
    path = example if elsewhere else example.relative_to(here)
    return [
        shlex.join(["snakemake", *elsewhere, "--cores", "1", "--config", setting])
        for setting in ("simulate=hgx-h100-faulty", f"evidence={path}")
    ]


def _figures(verdict: Verdict, host: HostVerdict) -> Iterator[Text]:
    """A line for each GPU, with a few headline figures."""
    if not host.gpus:
        return
    checks = {
        (check.id, *check.gpus): check
        for check in verdict.checks
        if check.id in _COLUMNS and check.value is not None
    }
    units = {check.id: check.unit or "" for check in checks.values()}
    names = [name for name in _COLUMNS if name in units]
    rows = [["GPU", "Model", *names, "Result"], ["", "", *(units[name] for name in names), ""]]
    styles = ["bold", "dim"]
    for gpu in host.gpus:
        found = (checks.get((name, gpu.index)) for name in names)
        figures = (words.figure(check.value) if check else "-" for check in found)
        model = _line(gpu.model or gpu.name or "unknown")
        rows.append([str(gpu.index), model, *figures, _result(gpu.verdict)])
        styles.append("" if gpu.verdict == "accept" else _STYLES[gpu.verdict])
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row, style in zip(rows, styles, strict=True):
        cells = [Text(cell) for cell in row]
        for column, (cell, size) in enumerate(zip(cells, widths, strict=True)):
            cell.align("left" if column in (1, len(row) - 1) else "right", size)
        if line := "  ".join(cell.plain for cell in cells).rstrip():
            yield Text(line, style)


def _equipment(verdict: Verdict, host: HostVerdict, width: int | None) -> Iterator[Text]:
    """A line for each kind of other part, then the range of each of their headline figures."""
    lines = []
    for parts, _, _ in equipment.alike(verdict, [host]):
        first = parts[0]
        is_counted = len(parts) > 1 and first.verdict == "accept"
        which = f"{len(parts)} x " if is_counted else "".join(f"{part.name}, " for part in parts)
        result = "unused" if first.unused else _result(first.verdict)
        text = f"{'' if first.kind == SERVER else which}{equipment.what(first)}".rstrip(", ")
        lines.append(
            (equipment.noun(first).split()[-1].capitalize(), f"{text}: {result}", first.verdict)
        )
    figures = grouped(
        ((check.id, check.unit), check.value)
        for check in verdict.checks
        if check.id in _PART_FIGURES and check.value is not None
    )
    spans = (f"{name} {words.span(found, unit)}" for (name, unit), found in figures.items())
    lines += [("Rates", ", ".join(spans), "accept")] if lines and figures else []
    if lines and host.gpus:
        yield Text()
    for label, text, outcome in lines:
        for line in _wrapped(label, text, width):
            line.stylize("" if outcome == "accept" else _STYLES[outcome])
            yield line


def _result(outcome: Outcome) -> str:
    return "warnings" if outcome == "accept_with_warnings" else outcome


def _hosts(verdict: Verdict) -> Iterator[Text]:
    """A line for each outcome, with a node set that clush or scontrol takes."""
    for outcome, label in words.OUTCOMES.items():
        if names := [host.name for host in verdict.hosts if host.verdict == outcome]:
            yield Text(f"{label:<21}{len(names):>5}  {_line(fold_hosts(names))}", _STYLES[outcome])


def _comparison(verdict: Verdict, width: int | None) -> Iterator[Text]:
    if (previous := verdict.previous) is None:
        return
    about = f"{previous.origin}, {words.utc(previous.started)}"
    yield Text(f"Compared with {_line(previous.run)} ({about})", "bold")
    changes = list(map(_change, verdict.changes))
    if several := len(verdict.hosts) > 1:
        changes = [
            f"{fold_hosts(hosts)} {change.item}: {change.before} -> {change.after}".strip()
            for change, hosts in comparison.alike_changes(verdict.changes)
        ]
    if len(changes) > _MOST_CHANGES:
        changes[_MOST_CHANGES:] = [f"and {len(changes) - _MOST_CHANGES} more, in the report"]
    measured = [move for move in comparison.moves(verdict) if move.change is not None]
    largest = comparison.largest(measured, _MOST_MOVES)
    moved = [f"{move.check.host} {_move(move)}" if several else _move(move) for move in largest]
    for label, lines in (("  Changed", changes or ["nothing besides figures"]), ("  Moved", moved)):
        for number, line in enumerate(lines):
            yield from _wrapped(" " if number else label, line, width)
    yield Text()


def _change(change: Change) -> str:
    parts = "" if change.gpus else words.changed(change)
    what = f"{name_gpus(change.gpus)} {change.item}{f' ({parts})' if parts else ''}"
    return f"{what}: {change.before} -> {change.after}".strip()


def _move(move: comparison.Move) -> str:
    check = move.check
    figures = f"{words.figure(move.before)} -> {words.figure(check.value, check.unit)}"
    change = f"{words.signed(move.change or 0)} ({check.status})"
    return f"{words.subject(check)} {move.metric}: {figures}, {change}".strip()


def _finding(verdict: Verdict, finding: Finding, width: int | None) -> Iterator[Text]:
    where = words.place(finding)
    title = f"{where}: {finding.title}" if where else finding.title
    for line in _wrapped(finding.status.upper(), title, width):
        line.stylize("bold")
        line.stylize(_STYLES.get(finding.status, ""), 0, _LABEL_WIDTH)
        yield line
    yield from _wrapped("  Seen", sentence(finding.message), width)
    cards = words.cards_of(verdict, finding.host, finding.gpus)
    for card in cards if len(cards) <= _MOST_CARDS else ():
        yield from _wrapped(f"  GPU {card.index}", words.identity(card), width)
    parts = equipment.identities(verdict, finding)
    for name, identity in parts.items() if len(parts) <= _MOST_CARDS else ():
        yield from _wrapped("  Part", f"{name}: {identity}", width)
    checks = [verdict.checks[position] for position in finding.checks]
    if check := next((each for each in checks if each.value is not None), None):
        yield from _wrapped("  Value", f"{check.id}: {words.reading(check)}", width)
    if waiver := next((each.waiver for each in checks if each.waiver), None):
        yield from _wrapped("  Waived", words.excuse(waiver), width)
    yield from _wrapped("  Do", sentence(finding.remedy), width)
    if finding.supports_return != "no":
        yield from _wrapped("  Return", f"{words.RETURNS[finding.supports_return]}.", width)
    yield from _wrapped("  Closes", sentence(finding.closed_by or ""), width)
    yield from _wrapped("  Retest", finding.retest or "", None)


def _closed(verdict: Verdict, width: int | None) -> Iterator[Text]:
    """A line for each finding that no longer stands."""
    if verdict.closed:
        yield Text()
    for each in verdict.closed[:_MOST_CLOSED]:
        told = ": ".join(filter(None, (words.place_then(each), each.title)))
        yield from _wrapped("CLOSED", f"{told}. {sentence(each.how)}", width)
    if (more := len(verdict.closed) - _MOST_CLOSED) > 0:
        yield Text(f"The report has {counted(more, 'more closed finding')}.")


def _line(text: str) -> str:
    return re.sub(r"[\t\n]", " ", words.printable(text))


def _wrapped(label: str, text: str, width: int | None) -> Iterator[Text]:
    """Text beside its label. It breaks between words only, and never inside `a command`."""
    if not text:
        return
    indent = _LABEL_WIDTH if label else 0
    lines = [_line(text)]
    if width:
        lines = []
        for word in _UNBROKEN.findall(_line(text)):
            if lines and indent + cell_len(f"{lines[-1]} {word}") <= width:
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    for number, line in enumerate(lines):
        yield Text(("" if number else _line(label)).ljust(indent) + line)
