"""What `verify` says of a run: its verdict, its files, and how far the check can be trusted."""

from collections.abc import Iterator
from pathlib import Path

from gpuaccept.archive.folder import load_info, load_verdict
from gpuaccept.archive.seal import SealReport, is_sealed, seal_digest, verify
from gpuaccept.model.errors import UsageError
from gpuaccept.report import words

_DAMAGE_ONLY = "Hashes show damage, not forgery."


def _about_run(folder: Path, intact: bool) -> Iterator[tuple[str, str]]:
    try:
        verdict = load_verdict(folder)
        info = load_info(folder) if intact else None
    except UsageError as error:
        yield "Verdict", f"unknown: {error}"
        return
    doubt = "" if intact else " (as the run states it, unconfirmed)"
    yield "Run", f"{verdict.run}, started {words.utc(verdict.started)}"
    if verdict.origin in words.ORIGINS:
        yield "Origin", words.ORIGINS[verdict.origin]
    yield "Verdict", words.OUTCOMES[verdict.verdict].upper() + doubt
    yield "Scope", verdict.scope.headline
    for problem in info.problems if info else ():
        yield "Note", f"Before it was sealed: {problem.message}"


def _checked(report: SealReport) -> str:
    if report.signer:
        return f"hashes and signature: signed by {report.signer}, with {report.key}"
    if report.key:
        return (
            f"hashes, but not who signed. {_DAMAGE_ONLY} The signature fits {report.key}; "
            "--allowed-signers FILE checks whose key that is."
        )
    state = "The signature was not confirmed." if report.signed else "The run is not signed."
    return f"hashes only. {_DAMAGE_ONLY} {state}"


def verify_run(folder: Path, allowed_signers: Path | None) -> tuple[bool, list[str]]:
    """Whether the run is intact, and the lines that say so."""
    report = verify(folder, allowed_signers)
    facts = list(_about_run(folder, report.intact))
    if report.intact:
        facts += [("Seal", f"INTACT: {report.summary}"), ("Digest", seal_digest(folder))]
    else:
        touched = report.changed or report.missing or report.added
        facts.append(("Seal", "ALTERED" if touched else "NOT CONFIRMED"))
        facts += [("", difference) for difference in report.differences]
    if report.only_unsealed:
        facts.append(("Note", "Its files are as it left them: `gpuaccept judge` seals a copy."))
    facts += [("Noted", f"{name}, which a file manager left") for name in report.noted]
    if is_sealed(folder):
        facts.append(("Checked", _checked(report)))
    return report.intact, [f"{label and label + ':':<9}{text}" for label, text in facts]
