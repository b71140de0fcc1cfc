"""What the ledger holds against one card or other part, over every run of it in an archive."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_previous, load_run, load_verdict
from gpuaccept.archive.search import runs_of_card
from gpuaccept.judge.case import Case
from gpuaccept.judge.examining import examine
from gpuaccept.judge.ledger.entries import Entry, entry_of
from gpuaccept.judge.ledger.settling import settle
from gpuaccept.judge.ledger.sites import Estate
from gpuaccept.judge.ledger.telling import stories
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.parts import goes_by, places, serial_key
from gpuaccept.model.repairs import joined_repairs
from gpuaccept.pipeline.held_runs import load_as


def standing_of(results: Path, serial: str) -> Iterator[str]:
    """A line for each failure that is open or closed. The card's hosts count as one."""
    found = runs_of_card(results, serial)
    hosts = [host for run in found.runs for host in layout.hosts_with_evidence(run)]
    entries = [entry for run in found.runs if hosts for entry in _entries(run, hosts[-1])]
    if not entries:
        return
    entries.sort(key=lambda entry: entry.age)
    lists = [entry.outline.criteria.repairs for entry in entries]
    replaced: dict[str | None, str | None] = {}
    for fleet in found.fleets:
        with suppress(UsageError):
            lists.append(load_run(fleet, with_evidence=False).criteria.repairs)
            replaced |= {each.serial: each.replaced_by for each in load_verdict(fleet).repairs}
    repairs = [
        each.model_copy(update={"host": hosts[-1]})
        for each in joined_repairs(lists)
        if any(in_host_set(host, each.host) for host in hosts)
    ]
    ledger = settle(Estate(entries, entries[-1].settings, repairs))
    kinds = {
        "Open": [trouble for each in ledger.open for trouble in each.troubles],
        "Closed": [each.trouble for each in ledger.closed],
    }
    borne = {key for run in found.runs for key in _borne(run, serial)}
    lines = [
        f"{state}: {finding.title} (run {first.entry.name})"
        for state, troubles in kinds.items()
        for finding, first in stories(
            (t for t in troubles if t.check.status != "missing"), with_symptoms=state == "Open"
        )
        if any(goes_by(first.entry.cards[gpu], serial) for gpu in finding.gpus or first.gpus)
        or any(goes_by(part, serial) for part in finding.subjects)
        or (first.entry.name, finding.cause, places(finding.subjects)) in borne
    ]
    if not any(line.startswith("Open") for line in lines):
        yield "No failure in its own runs is open."
    yield from lines
    replaced |= {old: new for repair in repairs for old, new in repair.pairs}
    for old, new in replaced.items():
        if new and serial_key(old or "") == serial_key(serial):
            yield f"Replaced by {new}"


def _borne(folder: Path, serial: str) -> Iterator[tuple[object, ...]]:
    """The findings that bear on a part without naming it: a folder's on its drive, or the RAM's."""
    with suppress(UsageError):
        verdict = load_verdict(folder)
        for part in (p for host in verdict.hosts for p in host.parts if goes_by(p, serial)):
            for finding in (verdict.findings[position] for position in part.findings):
                yield verdict.run, finding.cause, places(finding.subjects)


def _entries(folder: Path, host: str) -> list[Entry]:
    """One that cannot be read has been told of, and one of several hosts has no single place."""
    with suppress(UsageError):
        if len(layout.hosts_with_evidence(folder)) == 1:
            case = Case(load_as(folder, host), load_previous(folder))
            checks = [check for check in examine(case)[0] if check.host]
            return [entry_of(case, each, checks) for each in case.hosts]
    return []
