"""The checks of a verdict, sorted by the card or other part that they are filed under."""

from dataclasses import dataclass, field

from gpuaccept.model.equipment import SERVER, find_part
from gpuaccept.model.parts import parts_among
from gpuaccept.model.verdict import Check, GpuVerdict, PartVerdict, Verdict
from gpuaccept.report import equipment, words


@dataclass
class Group:
    """One card's or part's checks; else a host's own, whose `part` is its server; or the run's."""

    host: str
    card: GpuVerdict | None = None
    checks: list[Check] = field(default_factory=list)
    part: PartVerdict | None = None

    @property
    def name(self) -> str:
        if self.part and self.part.kind != SERVER:
            return f"{self.host}/{self.part.name.lstrip('/')}"
        return f"{self.host}/gpu{self.card.index}" if self.card else self.host or "run"


def parts_by_check(verdict: Verdict) -> dict[int, list[PartVerdict]]:
    """The parts besides GPUs that each check bears on, by the identity of its record."""
    hosts = {host.name: host for host in verdict.hosts}
    findings = {check: at for at, each in enumerate(verdict.findings) for check in each.checks}
    return {
        id(check): equipment.named(
            hosts.get(check.host),
            parts_among(check.subjects) if check.gpus else check.subjects,
            findings.get(position),
        )
        for position, check in enumerate(verdict.checks)
    }


def by_card(verdict: Verdict) -> list[Group]:
    """A pair's check goes under its source, and one on more GPUs under the host."""
    groups: dict[tuple[str, object], Group] = {("", None): Group("")}
    parts = {host.name: host.parts for host in verdict.hosts}
    for host in verdict.hosts:
        groups[host.name, None] = Group(host.name)
        groups |= {(host.name, gpu.index): Group(host.name, gpu) for gpu in host.gpus}
        for part in host.parts:
            groups[host.name, None if part.kind == SERVER else id(part)] = Group(
                host.name, part=part
            )
    for check in verdict.checks:
        owners = check.gpus if len(check.gpus) == 1 or check.is_pair else []
        if len(check.subjects) == 1 and not check.gpus:
            owners = [id(find_part(parts.get(check.host, ()), check.subjects[0]))]
        own = (groups[check.host, index] for index in owners if (check.host, index) in groups)
        group = next(own, None) or groups.setdefault((check.host, None), Group(check.host))
        group.checks.append(check)
    return [group for group in groups.values() if group.checks]


def label(check: Check) -> str:
    """A check's id, with what it is about unless that is one GPU or the host."""
    is_plain = len(check.gpus) < 2 and not parts_among(check.subjects)
    return check.id if is_plain else f"{check.id} ({words.subject(check)})"


def account(check: Check) -> str:
    """All that there is to say of a check, a line for each part."""
    excuse = f"Waived {words.excuse(check.waiver)}" if check.waiver else ""
    return "\n".join(filter(None, (check.message, words.reading(check), check.remedy, excuse)))
