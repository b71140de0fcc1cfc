"""Finds one card in a sealed run, and the run within it that shows the card's failure."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record
from gpuaccept.archive.folder import load_info, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.judge import judge
from gpuaccept.judge.rules import causes, known_cause
from gpuaccept.model.errors import UsageError
from gpuaccept.model.fleet import Departed, Overview
from gpuaccept.model.parts import goes_by, is_same_part
from gpuaccept.model.verdict import (
    SEVERITY,
    Change,
    Check,
    Closed,
    Finding,
    GpuVerdict,
    HostVerdict,
    Verdict,
)
from gpuaccept.report.exports.one_gpu import find_gpu

_CLAIMS = ("yes", "if_it_persists", "no")


@dataclass
class Sighting:
    """A card as one host's run saw it, and that run's own verdict."""

    folder: Path
    verdict: Verdict
    host: HostVerdict
    gpu: GpuVerdict

    @property
    def stages(self) -> set[str | None]:
        return {check.stage for check in self.verdict.checks if check.gpus == [self.gpu.index]}


def find_card(folder: Path, verdict: Verdict, word: str) -> tuple[Sighting, Verdict]:
    """Where to take the card's evidence from, and `verdict` with the card in its place there."""
    is_here = any(goes_by(gpu, word) for host in verdict.hosts for gpu in host.gpus)
    if not is_here and (records := _failures_of_the_gone(folder, verdict, word)):
        return _gone(folder, verdict, records, word)
    host, gpu = find_gpu(verdict, word)
    seen = _shows_failure(folder, verdict, host, gpu) or _fullest(folder, verdict, host, gpu)
    moved = _moved(verdict, host.name, gpu.index, seen)
    seen.gpu = seen.gpu.model_copy(update={"verdict": gpu.verdict})
    return seen, moved


def runs_within(folder: Path) -> Iterator[Path]:
    """Each run of one host, a host's latest after its earlier ones."""
    for inner in (*layout.earlier_runs(folder), *layout.host_runs(folder)):
        yield from runs_within(inner)
    if not layout.is_fleet(folder):
        yield folder


def _sighting(run: Path, gpu: GpuVerdict, host: str) -> Sighting | None:
    """By serial or UUID. Only a card with neither is taken by its place."""
    verdict = load_verdict(run) if is_sealed(run) else judge(load_run(run))
    found = [
        Sighting(run, verdict, machine, card)
        for machine in verdict.hosts
        for card in machine.gpus
        if is_same_part(card, gpu, (machine.name, card.index) == (host, gpu.index))
    ]
    return min(found, key=lambda each: each.gpu.uuid != gpu.uuid, default=None)  # cloned serials


def run_at(folder: Path, relative: str | None) -> Path | None:
    """A stored path leads nowhere but to one of the runs within."""
    return next((run for run in runs_within(folder) if run == folder / (relative or "")), None)


def gravity(finding: Finding) -> tuple[int, int]:
    """The gravest sorts first."""
    return SEVERITY.index(finding.status), _CLAIMS.index(finding.supports_return)


def _shows_failure(
    folder: Path, verdict: Verdict, host: HostVerdict, gpu: GpuVerdict
) -> Sighting | None:
    findings = [f for f in verdict.findings if f.host == host.name and gpu.index in f.gpus]
    findings.sort(key=gravity)
    if not findings:
        return None
    latest = f"{layout.HOSTS}/{host.name}" if layout.is_fleet(folder) else None
    run = run_at(folder, findings[0].folder or latest)
    return _sighting(run, gpu, host.name) if run else None


def _fullest(folder: Path, verdict: Verdict, host: HostVerdict, gpu: GpuVerdict) -> Sighting:
    """Of the host's runs, the latest of those that put the card through most stages."""
    own = (run for run in runs_within(folder) if host.name in layout.hosts_with_evidence(run))
    found = [seen for run in own if (seen := _sighting(run, gpu, host.name))]
    if not found:
        raise UsageError(f"run {verdict.run} holds no evidence of GPU {gpu.index} of {host.name}")
    return max(reversed(found), key=lambda seen: len(seen.stages))


def _moved(verdict: Verdict, host: str, index: int, seen: Sighting) -> Verdict:
    """What `verdict` says of a host, under the name and the index that the card had then."""
    names = {host: seen.host.name, seen.host.name: host}
    indices = {index: seen.gpu.index, seen.gpu.index: index}
    moved = verdict.model_copy(deep=(host, index) != (seen.host.name, seen.gpu.index))
    records: list[Check | Finding | Change] = [*moved.checks, *moved.findings, *moved.changes]
    for each in records:
        if each.host == host:
            each.gpus = [indices.get(gpu, gpu) for gpu in each.gpus]
        each.host = names.get(each.host, each.host)
    return moved


def _as_closed(gone: Departed) -> Closed:
    named = {cause.title: name for name, cause in causes().items()}
    return Closed(
        **gone.model_dump(include={"host", "run", "title", "message", "folder", "subjects"}),
        cause=named.get(gone.title, ""),
        status="fail",
        cards=[gone.card] if gone.card else [],
        how="",
    )


def past_failures(folder: Path, verdict: Verdict) -> list[Closed]:
    """Those of parts that have left, then those that are closed."""
    path = folder / layout.OVERVIEW
    gone = read_record(Overview, path).departed if layout.is_fleet(folder) else []
    return [*map(_as_closed, gone), *verdict.closed]


def _failures_of_the_gone(folder: Path, verdict: Verdict, word: str) -> list[Closed]:
    """What is on record against a card that has left, the gravest first."""
    records = [r for r in past_failures(folder, verdict) if any(goes_by(c, word) for c in r.cards)]
    return sorted(
        records,
        key=lambda r: (
            SEVERITY.index(r.status),
            _CLAIMS.index(causes()[known_cause(r.cause)].returns),
        ),
    )


def _gone(
    folder: Path, verdict: Verdict, records: list[Closed], word: str
) -> tuple[Sighting, Verdict]:
    """Its checks are those of the run that found it out, which `verdict` no longer lists."""
    first = records[0]
    card = next(card for card in first.cards if goes_by(card, word))
    run = run_at(folder, first.folder) if first.folder else _run_named(folder, first)
    if not run or not (seen := _sighting(run, card, first.host)):
        raise UsageError(f"--gpu {word}: run {verdict.run} does not hold run {first.run} of it")
    own = seen.verdict.model_copy(deep=True)
    for record in (each for each in records if each.run == first.run):
        told = known_cause(record.cause), record.status
        if not any((f.cause, f.status) == told and seen.gpu.index in f.gpus for f in own.findings):
            own.findings.insert(0, add_unshown(own, record, seen.host.name, [seen.gpu.index]))
    kept = {"checks": own.checks, "findings": own.findings, "changes": own.changes}
    return seen, verdict.model_copy(update=kept | {"scope": own.scope})


def _run_named(folder: Path, record: Closed) -> Path | None:
    own = (run for run in runs_within(folder) if record.host in layout.hosts_with_evidence(run))
    return next((run for run in own if load_info(run).name == record.run), None)


def add_unshown(own: Verdict, record: Closed, host: str, gpus: list[int]) -> Finding:
    """Add the check of a failure that only the fleet, or later criteria, found in that run."""
    name = known_cause(record.cause)
    cause = causes()[name]
    told = record.model_dump(include={"status", "title", "message", "subjects"})
    told |= {"host": host, "gpus": gpus, "cause": name, "remedy": cause.remedy}
    claim = {"points_to": cause.points_to, "supports_return": cause.returns}
    own.checks.append(Check.model_validate(told | {"id": "fleet.finding", "kind": "fleet"}))
    return Finding.model_validate(told | claim | {"checks": [len(own.checks) - 1]})
