"""Whether every host was tested, and with cards of its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gpuaccept.judge.case import LISTED_BY
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.rules import known_cause
from gpuaccept.model.fleet import Roster
from gpuaccept.model.hostnames import absent_hosts, expand_hosts
from gpuaccept.model.parts import Subject, identifiers, label_of, serial_key
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Check, GpuVerdict, Status
from gpuaccept.model.wording import listed, sentence


def expected_hosts(fleet: Run, roster: Roster) -> list[str]:
    order = fleet.criteria.order.order if fleet.criteria.order else None
    sets = {line.hosts or order.hosts for line in order.gpus} if order else set()
    ordered = sorted({host for pattern in sets if pattern for host in expand_hosts(pattern)})
    return [*roster.expected, *absent_hosts(ordered, roster.expected)]


def check_presence(fleet: Run, roster: Roster, members: Sequence[Member]) -> Iterator[Check]:
    def check(host: str, status: Status, message: str, cause: str) -> Check:
        fields = {"host": host, "title": "The host's run", "message": message, "cause": cause}
        return Check.model_validate(fields | {"id": "fleet.run", "status": status, "kind": "fleet"})

    for host, problem in roster.problems.items():
        yield check(host, "error", sentence(problem.message), known_cause(problem.code))
    accounted = [*roster.problems, *(member.name for member in members)]
    for host in absent_hosts(expected_hosts(fleet, roster), accounted):
        yield check(host, "missing", "The host is expected, and has no run.", "host_absent")
    for member in members:
        if member.outline.info.finished is None:
            yield check(member.name, "missing", "Its run did not finish.", "interrupted")


def cards_of(members: Iterable[Member]) -> list[tuple[Member, GpuVerdict]]:
    return [(each, gpu) for each in members for host in each.verdict.hosts for gpu in host.gpus]


def check_duplicates(members: Sequence[Member]) -> Iterator[Check]:
    """One card in two hosts leaves a slot untested. Two cards with one serial are not genuine."""
    bearers = defaultdict(list)
    for member, gpu in cards_of(members):
        if key := next(filter(None, identifiers(gpu)[::-1]), None):
            bearers[key].append((member, gpu))
    shared = [same for same in bearers.values() if len({member for member, _ in same}) > 1]
    for same in shared:
        cloned = _are_distinct(same)
        for member, gpu in same:
            places = listed(f"{m.name} (GPU {g.index})" for m, g in same if m is not member)
            label = f"serial {gpu.serial}" if serial_key(gpu.serial or "") else f"UUID {gpu.uuid}"
            yield member.host.check(
                "fleet.serials",
                "fail" if cloned else "error",
                "Duplicate serial numbers",
                f"Duplicate {label}: it is also in {places}, "
                f"{'on a card with another UUID' if cloned else 'as the same card'}.",
                gpus=[gpu.index],
                source="fleet",
                cause="cloned_serial" if cloned else "counted_twice",
            )
    if bearers and not shared:
        message = "No serial number or UUID is in two hosts."
        title = "Duplicate serial numbers"
        yield Check(id="fleet.serials", status="pass", title=title, message=message, source="fleet")


def check_shared_parts(members: Sequence[Member]) -> Iterator[Check]:
    """Guests make serials up, and a drive that is not on the bus may be shared by right."""
    bearers: dict[tuple[object, ...], dict[str, Subject]] = defaultdict(dict)
    hosts = {member.name: member.host for member in members if not member.host.is_virtual}
    for host in hosts.values():
        for part in host.fittings:
            subject = part.subject
            if part.pci_address and any(keys := identifiers(subject)):
                bearers[subject.kind, subject.model, *keys][host.name] = subject
    shared: dict[tuple[str, str], dict[Subject, list[str]]] = defaultdict(dict)
    for same in (same for same in bearers.values() if len(same) > 1):
        for name, subject in same.items():
            shared[name, subject.kind][subject] = [other for other in same if other != name]
    for (name, kind), parts in shared.items():
        places = (
            f"{part} ({label_of(part)}) is also in {listed(by)}" for part, by in parts.items()
        )
        yield hosts[name].check(
            "fleet.parts",
            "error",
            "Duplicate drives and ports",
            sentence(listed(places, 3)),
            subjects=list(parts),
            stage=LISTED_BY[kind],
            source="fleet",
            cause="part_twice",
        )


def _are_distinct(same: list[tuple[Member, GpuVerdict]]) -> bool:
    """Whether no UUID is in two of the hosts."""
    uuids = [gpu.uuid for _, gpu in same]
    return None not in uuids and len(set(uuids)) == len(uuids)
