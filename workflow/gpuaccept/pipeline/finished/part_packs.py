"""Finds a server, drive or port in a sealed run, and the run within it that shows its failure."""

from pathlib import Path
from typing import NamedTuple

from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.equipment import SERVER, find_part
from gpuaccept.model.errors import UsageError
from gpuaccept.model.parts import goes_by
from gpuaccept.model.verdict import HostVerdict, PartVerdict, Verdict
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.finished.packs import (
    add_unshown,
    gravity,
    past_failures,
    run_at,
    runs_within,
)
from gpuaccept.report.exports.one_part import parts_called


class FoundPart(NamedTuple):
    folder: Path  # of the run that has its evidence
    verdict: Verdict
    host: HostVerdict
    part: PartVerdict


def find_other_part(folder: Path, verdict: Verdict, word: str) -> FoundPart:
    found = list(parts_called(verdict, word))
    if len(found) > 1:
        host, part = found[0]
        example = host.name if part.kind == SERVER else f"{host.name}:{part.name}"
        raise UsageError(f"--part {word} fits {len(found)} parts: name one, as in {example}")
    if found:
        return FoundPart(_with_evidence(folder, verdict, *found[0]), verdict, *found[0])
    if gone := _gone(folder, verdict, word):
        return gone
    known = "It lists no server, drive or port"
    if first := next((host for host in verdict.hosts if host.parts), None):
        names = ("server" if part.kind == SERVER else part.name for part in first.parts)
        known = f"Those of {first.name} are {listed(names, 24)}"
    raise UsageError(f"--part {word}: run {verdict.run} has no such part. {known}.")


def _with_evidence(folder: Path, verdict: Verdict, host: HostVerdict, part: PartVerdict) -> Path:
    """The run of its gravest finding, or else the latest that lists it."""
    findings = (verdict.findings[position] for position in part.findings)
    first = min(findings, key=gravity, default=None)
    own = [run for run in runs_within(folder) if host.name in layout.hosts_with_evidence(run)]
    if first and first.folder and (run := run_at(folder, first.folder)) in own:
        return run or folder
    if not own:
        raise UsageError(f"run {verdict.run} holds no evidence of {host.name}")

    def lists_it(run: Path) -> bool:
        hosts = load_verdict(run).hosts if is_sealed(run) else []
        return any(find_part(each.parts, part.subject) for each in hosts)

    return next(filter(lists_it, reversed(own)), own[-1])


def _gone(folder: Path, verdict: Verdict, word: str) -> FoundPart | None:
    """One that has left is told of by the run that found it out, or that saw it last."""
    records, seen = past_failures(folder, verdict), []
    for run in (each for each in runs_within(folder) if each != folder and is_sealed(each)):
        own = load_verdict(run)
        for host, part in ((h, p) for h in own.hosts for p in h.parts if goes_by(p, word)):
            for record in (each for each in records if each.run == own.run):
                causes = {own.findings[position].cause for position in part.findings}
                if record.cause not in causes and any(goes_by(s, word) for s in record.subjects):
                    own.findings.append(add_unshown(own, record, host.name, []))
                    part.findings.append(len(own.findings) - 1)
                    part.verdict = "reject" if record.status == "fail" else part.verdict
            kept = {"checks", "findings", "changes", "scope"}
            told = verdict.model_copy(update={key: getattr(own, key) for key in kept})
            seen.append(FoundPart(run, told, host, part))
    return max(reversed(seen), key=lambda each: each.part.verdict == "reject", default=None)
