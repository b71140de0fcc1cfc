"""Servers, drives and ports in a buyer's words: which one it is, and whether it goes back."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from gpuaccept.model.equipment import DISK, FOLDER, SERVER, find_part, numbered
from gpuaccept.model.fleet import Departed
from gpuaccept.model.parts import Subject, parts_among
from gpuaccept.model.verdict import UNMEASURED, Finding, HostVerdict, Outcome, PartVerdict, Verdict
from gpuaccept.report.picking import grouped
from gpuaccept.report.signing import FATES, Fate
from gpuaccept.report.words import WORST_FIRST

_NOUNS = {SERVER: "Server", DISK: "Drive"}
_WITHIN = ("numa_node", "memory_controller")


class Alike(NamedTuple):
    """Parts that one line can tell of."""

    parts: list[PartVerdict]
    hosts: list[str]
    fate: Fate


def as_part(subject: Subject) -> PartVerdict:
    """One that the verdict does not list: it has left, or only its checks name it."""
    return PartVerdict.model_validate(dict(subject))


def noun(part: PartVerdict) -> str:
    return _NOUNS.get(part.kind) or part.kind.replace("_", " ").capitalize()


def name(part: PartVerdict) -> str:
    return "the server" if part.kind == SERVER else str(part.subject)


def label(part: PartVerdict) -> str:
    return part.serial or part.uuid or ""


def what(part: PartVerdict) -> str:
    return ", ".join(filter(None, (part.model, part.description)))


def address(part: PartVerdict) -> str:
    """Nothing for a card that is named by it."""
    return "" if part.pci_address == part.name else part.pci_address or ""


def identity(part: PartVerdict) -> str:
    """What a technician needs to find it."""
    slot = address(part) and f"PCI {address(part)}"
    return ", ".join(filter(None, (part.model, numbered(part.subject), slot)))


def named(
    host: HostVerdict | None, subjects: Iterable[Subject], position: int | None
) -> list[PartVerdict]:
    """With the drives beneath a folder, and the server of what has no identity, such as its RAM.

    `position` is that of the finding, if there is one, which a drive that came later does not bear.
    """
    parts = host.parts if host else []
    found = [find_part(parts, each) or as_part(each) for each in subjects]
    drives = {drive for part in found for drive in part.drives}
    is_within = any(part.kind in _WITHIN for part in found)
    return [part for part in found if part.kind != SERVER or part in parts] + [
        part
        for part in parts
        if (part.kind == DISK and part.name in drives and position in (None, *part.findings))
        or (part.kind == SERVER and is_within)
    ]


def blamed(verdict: Verdict, finding: Finding) -> list[PartVerdict]:
    """The parts that it names, or else the server, if it bears on that."""
    host = next((host for host in verdict.hosts if host.name == finding.host), None)
    parts = host.parts if host else []
    borne = (at for part in parts for at in part.findings if verdict.findings[at] is finding)
    position = next(borne, None)
    return named(host, parts_among(finding.subjects), position) or [
        part for part in parts if part.kind == SERVER and position in part.findings
    ]


def departed(gone: Departed) -> list[PartVerdict]:
    return list(map(as_part, parts_among(gone.subjects)))


def identities(verdict: Verdict, finding: Finding) -> dict[str, str]:
    """By each blamed part's name. A NUMA node or a folder is found by its name alone."""
    parts = (part for part in blamed(verdict, finding) if part.kind != FOLDER)
    return {name(part): text for part in parts if (text := identity(part))}


def fate_by(finding: Finding, parts: Sequence[PartVerdict]) -> Fate:
    """What one failure means for the parts that it is put down to."""
    if finding.supports_return != "yes":
        return finding.supports_return
    if any(part.kind == SERVER for part in parts):
        return "server"
    drives = {part.name for part in parts if part.kind == DISK}
    return "suspect" if len(drives) != 1 and any(p.kind == FOLDER for p in parts) else "yes"


def fate(verdict: Verdict, part: PartVerdict) -> Fate:
    findings = [verdict.findings[position] for position in part.findings]
    failures = (each for each in findings if each.status == "fail")
    if claims := {fate_by(each, [part, *blamed(verdict, each)]) for each in failures}:
        return next(each for each in FATES if each in claims)
    return "untested" if any(each.status in UNMEASURED for each in findings) else "keep"


def delivered(host: HostVerdict) -> Iterator[PartVerdict]:
    """A folder was not."""
    return (part for part in host.parts if part.kind != FOLDER)


def _failures(part: PartVerdict) -> tuple[int, ...]:
    return tuple(part.findings) if part.verdict == "reject" else ()


def alike(verdict: Verdict, hosts: Iterable[HostVerdict], kept_only: bool = False) -> list[Alike]:
    """Of one model, with one result. Those that failed are joined only by the same findings."""
    found = grouped(
        ((p.kind, what(p), p.unused, p.verdict, end, _failures(p)), (p, host.name))
        for host in hosts
        for p in delivered(host)
        if (end := fate(verdict, p)) == "keep" or not kept_only
    )
    kinds = list(dict.fromkeys(key[0] for key in found))

    def gravity(key: tuple[str, str, bool, Outcome, Fate, tuple[int, ...]]) -> tuple[int, int]:
        return kinds.index(key[0]), WORST_FIRST.index(key[3])

    return [
        Alike([part for part, _ in same], list(dict.fromkeys(host for _, host in same)), key[4])
        for key, same in sorted(found.items(), key=lambda pair: gravity(pair[0]))
    ]


def kept(verdict: Verdict, host: HostVerdict) -> list[PartVerdict]:
    """The accepted parts that have a serial or a GUID."""
    return [part for part in delivered(host) if label(part) and fate(verdict, part) == "keep"]
