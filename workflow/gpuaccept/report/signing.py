"""What the page that is signed says of each card and each waiver, for a host and for a fleet."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from gpuaccept.model.equipment import OF_CARDS
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.parts import parts_among
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.verdict import UNMEASURED, Check, Finding, GpuVerdict, Verdict
from gpuaccept.model.waivers import Waiver
from gpuaccept.report import words
from gpuaccept.report.picking import grouped

Fate = Literal["yes", "server", "suspect", "if_it_persists", "no", "untested", "keep"]
"""Whether a part goes back. A failure says `yes`, `if_it_persists` or `no` of a return. `server`
and `suspect` are its `yes` for a whole server, and for a folder that is not on one known drive."""

FATES: dict[Fate, str] = {
    "yes": "Send back",
    "server": "Have the supplier mend or replace it",
    "suspect": "Find which drive it is, and send that back",
    "if_it_persists": "Repair and test again; send back if it fails again",
    "no": "Keep; test again once the cause is put right",
    "untested": "Not tested in full",
    "keep": "Keep",
}
"""In a buyer's words, the gravest first."""


class Excused(NamedTuple):
    """A waiver, and what it excused."""

    waiver: Waiver
    checks: list[str]
    parts: list[str]


def fates(verdict: Verdict) -> dict[tuple[str, int], Fate]:
    """Each card's, by host and index."""
    findings = grouped((f.host, f) for f in verdict.findings if may_be_of_cards(verdict, f))
    return {
        (host.name, gpu.index): _fate(gpu, findings.get(host.name, []))
        for host in verdict.hosts
        for gpu in host.gpus
    }


def is_of_other_parts(check: Check) -> bool:
    """Whether it is of a drive, a port or the like, or of a stage that tests those."""
    spec = shipped_catalogue().spec(check.stage)
    return bool(parts_among(check.subjects)) or (
        len(check.gpus) != 1 and spec.subject not in OF_CARDS
    )


def may_be_of_cards(verdict: Verdict, finding: Finding) -> bool:
    checks = [verdict.checks[position] for position in finding.checks]
    return bool(finding.gpus) or not checks or not all(map(is_of_other_parts, checks))


def _fate(gpu: GpuVerdict, findings: list[Finding]) -> Fate:
    """Only a failure that is put down to a rejected card sends it back."""
    if gpu.verdict == "reject":
        claims = {f.supports_return for f in findings if f.status == "fail" and gpu.index in f.gpus}
        return next((fate for fate in FATES if fate in claims), "no")
    of_all = (each for each in findings if not each.gpus and not parts_among(each.subjects))
    if gpu.verdict == "incomplete" or any(each.status in UNMEASURED for each in of_all):
        return "untested"
    return "keep"


def fate_without_card(finding: Finding) -> str:
    """What a buyer does about a failure of another part, of a host or of the delivery."""
    if finding.points_to == "order" and not parts_among(finding.subjects):
        return "Take it up with the supplier"
    if finding.supports_return == "no":
        return "Put right and test again"
    return FATES[finding.supports_return]


def kept_cards(verdict: Verdict) -> dict[str, list[GpuVerdict]]:
    """The accepted cards, by host."""
    fate = fates(verdict)
    cards = ((host.name, gpu) for host in verdict.hosts for gpu in host.gpus)
    return grouped((host, gpu) for host, gpu in cards if fate[host, gpu.index] == "keep")


def excused(verdict: Verdict) -> list[Excused]:
    """The waivers that took effect, whether the run's or one of its hosts'."""
    waived = grouped((repr(c.waiver), c) for c in verdict.checks if c.waiver)
    return [
        Excused(waiver, list(dict.fromkeys(c.id for c in checks)), list(_parts(verdict, checks)))
        for checks in waived.values()
        if (waiver := checks[0].waiver)
    ]


def _parts(verdict: Verdict, checks: list[Check]) -> Iterator[str]:
    """Hosts that had the same places excused are told together, and one alone with its serials."""
    by_host = grouped((check.host, check) for check in checks)
    places = grouped((_whom(own), host) for host, own in by_host.items())
    for whom, hosts in places.items():
        text = ", ".join(filter(None, (fold_hosts(filter(None, hosts)), whom))) or "The run"
        own = by_host[hosts[0]] if len(hosts) == 1 else []
        cards = words.cards_of(verdict, hosts[0], [gpu for check in own for gpu in check.gpus])
        others = parts_among(part for check in own for part in check.subjects)
        serials = [card.serial or card.uuid for card in cards]
        serials += [part.serial or part.uuid for part in others]
        named = ", ".join(dict.fromkeys(filter(None, serials)))
        yield f"{text} ({named})" if named else text


def _whom(checks: list[Check]) -> str:
    subjects = dict.fromkeys(part for check in checks for part in check.subjects)
    return words.whom((gpu for check in checks for gpu in check.gpus), subjects)
