"""The runs that a run holds, read under its criteria, for the ledger.

Other criteria hide no failure against a run's own, unless `judge` was asked to replace those.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from gpuaccept.archive import layout
from gpuaccept.archive.files import NewerFormatError
from gpuaccept.archive.folder import load_info, load_previous, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.judge.case import Case
from gpuaccept.judge.examining import examine
from gpuaccept.judge.ledger.entries import Entry, entry_of
from gpuaccept.model.errors import UsageError
from gpuaccept.model.inventory import Problem
from gpuaccept.model.order import terms_of
from gpuaccept.model.run import Run, RunInfo
from gpuaccept.model.settings import Is, keys_with
from gpuaccept.model.verdict import UNTROUBLED, Outcome, Source, Verdict

SOURCES: dict[str, Source] = {
    "limits": "config",
    "baseline": "baseline",
    "regression": "previous",
    "previous": "previous",
    "order": "order",
}
"""The settings that a figure or a term may fail against, with the source that its check names."""


def held_runs(folder: Path) -> Iterator[Path]:
    """Those under earlier/, and theirs in turn, oldest first."""
    for run in layout.earlier_runs(folder):
        yield from (*held_runs(run), run)


def criterion(run: Run, key: str) -> Any:
    if key == "order":
        return terms_of(run.criteria.order)
    return run.criteria.baseline if key == "baseline" else getattr(run.settings, key)


def mark_of(run: Run, key: str) -> str:
    """Names one run's criterion in `RunInfo.withdrawn`."""
    facts = to_json([run.info.name, run.info.started, criterion(run, key)])
    return f"{key}:{hashlib.sha256(facts).hexdigest()[:16]}"


def withdrawn_by(keys: Collection[str], parent: Run, folders: Iterable[Path]) -> list[str]:
    """The marks of the runs that have the very criterion which their holder is now to lose.

    Another `previous` is another question, so it takes the place of whichever they had.
    """
    changed = [k for k in SOURCES if k in keys and (k == "previous" or criterion(parent, k))]
    runs = (load_run(folder, with_evidence=False) for folder in folders) if changed else ()
    return [
        mark_of(run, key)
        for run in runs
        for key in changed
        if criterion(run, key)
        and (key == "previous" or criterion(run, key) == criterion(parent, key))
    ]


def under(own: Run, holder: Run) -> Run:
    """A resumed run's evidence, under all the criteria of the run that holds it."""
    keys = (*keys_with(Is.CRITERION), "order", "baseline", "previous", "repairs")
    settings = own.settings.model_copy(update={key: getattr(holder.settings, key) for key in keys})
    return replace(own, settings=settings, criteria=holder.criteria)


def keep_own_failures(
    entry: Entry,
    own: Run,
    source: Path,
    withdrawn: Collection[str],
    previous: Run | None,
    keys: Collection[str] = SOURCES,
) -> None:
    """Add what a run misses by those of its own criteria that others have taken the place of."""

    if "order" in keys and criterion(own, "order") != criterion(entry.outline, "order"):
        entry.insisted = _asked_for(own) if mark_of(own, "order") not in withdrawn else frozenset()

    def is_displaced(key: str) -> bool:
        if key == "previous":
            return (copy := source / layout.PREVIOUS).is_dir() and (
                previous is None or _identity(load_info(copy)) != _identity(previous.info)
            )
        return bool(criterion(own, key)) and criterion(own, key) != criterion(entry.outline, key)

    displaced = [key for key in keys if is_displaced(key) and mark_of(own, key) not in withdrawn]
    if not displaced:
        return
    previous = load_previous(source) if "previous" in displaced else previous
    missed = [
        check
        for check in examine(Case(own, previous))[0]
        if check.status == "fail" or (check.status == "missing" and check.ordered and check.gpus)
        if check.source in map(SOURCES.get, displaced) and check.host
        if check.id != "order.delivery_note"
    ]
    if missed:
        entry.add_failures(missed)
        kept = {key: getattr(own.settings, key) for key in displaced}  # for the retest
        entry.outline = replace(entry.outline, settings=entry.settings.model_copy(update=kept))


def _asked_for(run: Run) -> frozenset[int]:
    """The cards that it chose, or that its order covers."""
    order = run.criteria.order
    return frozenset(
        card.index
        for host in Case(run).hosts
        for card in (host.all_cards if host.order_lines else host.cards)
        if card.index is not None and not (order and order.order.leaves_out(card))
    )


def _identity(info: RunInfo) -> tuple[object, ...]:
    return info.name, info.started


def locate(
    entry: Entry, source: Path, holder: Path, sealed: Verdict | None = None
) -> Outcome | None:
    """Note where a run lies, and what its own report shows. Returns that report's verdict."""
    entry.folder = source.relative_to(holder).as_posix()
    if not (is_sealed(source) and (source / layout.REPORT).is_file()):
        return None
    entry.report = f"{entry.folder}/{layout.REPORT}"
    try:
        sealed = sealed or load_verdict(source)
    except UsageError:  # its seal tells of the damage
        return None
    entry.shown = {(c.id, *c.gpus) for c in sealed.checks if c.status not in UNTROUBLED}
    return sealed.verdict


def load_as(source: Path, host: str) -> Run:
    """A host may have been given another name since."""
    run = load_run(source)
    for evidence in run.evidence:
        evidence.move_to(host)
    return run


def resumed_entries(folder: Path, run: Run, previous: Run | None) -> list[Entry]:
    """Those of the runs that a host's run holds. One that cannot be read joins its doubts."""
    entries = []
    for source in held_runs(folder) if run.evidence else ():
        try:
            own = load_as(source, run.evidence[0].host)
        except NewerFormatError:
            raise
        except UsageError as error:
            run.unreadable.append(Problem(code="unreadable", message=str(error)))
            continue
        case = Case(under(own, run), previous)
        for host in case.hosts:
            entry = entry_of(case, host, [check for check in examine(case)[0] if check.host])
            entry.is_resumed = True
            keep_own_failures(entry, own, source, run.info.withdrawn, previous)
            locate(entry, source, folder)
            entries.append(entry)
    return entries
