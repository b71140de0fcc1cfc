"""Whether every host was tested, and with cards of its own."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.rules import known_cause
from gpuaccept.model.fleet import Roster
from gpuaccept.model.hostnames import absent_hosts, expand_hosts
from gpuaccept.model.parts import identifiers, serial_key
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


def _are_distinct(same: list[tuple[Member, GpuVerdict]]) -> bool:
    """Whether no UUID is in two of the hosts."""
    uuids = [gpu.uuid for _, gpu in same]
    return None not in uuids and len(set(uuids)) == len(uuids)
