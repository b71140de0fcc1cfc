"""The map of a fleet's ports: a row for each host, a column for each place that has a port."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TypeVar

from gpuaccept.judge.equipment import Equipment, latest
from gpuaccept.model.equipment import OF_THE_NETWORK, find_part
from gpuaccept.model.network import Port
from gpuaccept.model.rails import PortState, Rail, RailMap, RailPort, RailRow
from gpuaccept.model.verdict import Finding, HostVerdict, Status, Verdict, worst

T = TypeVar("T")
Placed = dict[str, dict[Hashable, Port]]
"""By host, its ports by place."""


def _by_slot(port: Port) -> Hashable:
    return (port.pci_address, port.number) if port.pci_address else port.name


def _by_name(port: Port) -> Hashable:
    return port.name


def _alike(ports: Mapping[str, list[Port]], place: Callable[[Port], Hashable]) -> list[Placed]:
    """A host goes with the most usual layout that has at least half of its places."""
    placed = {host: {place(port): port for port in own} for host, own in ports.items()}
    usual = Counter(frozenset(own) for own in placed.values())
    heads: dict[frozenset[Hashable], frozenset[Hashable]] = {}
    for layout in sorted(usual, key=lambda each: (-usual[each], -len(each))):
        near = (head for head in heads.values() if 2 * len(layout & head) >= len(layout))
        heads[layout] = next(near, layout)
    groups: dict[frozenset[Hashable], Placed] = {head: {} for head in heads.values()}
    for host, own in placed.items():
        groups[heads[frozenset(own)]][host] = own
    return list(groups.values())


def _most(values: Iterable[T]) -> T:
    return Counter(values).most_common(1)[0][0]


def _rail(ports: Sequence[Port]) -> Rail:
    return Rail(
        name=_most(port.name for port in ports),
        pci_address=_most(port.pci_address for port in ports),
        line_gbps=_most(port.rate_gbps if port.is_active else None for port in ports),
    )


def _cell(verdict: Verdict, host: HostVerdict, own: Equipment, port: Port, rail: Rail) -> RailPort:
    part = find_part(host.parts, port.subject)
    statuses = [verdict.findings[position].status for position in part.findings] if part else []
    gbps = own.rate_of(port) if port.is_active else None
    state: PortState = "untested" if gbps is None else "tested"
    if not port.is_active:
        state = "unused" if part and part.unused and not rail.line_gbps else "down"
    return RailPort(
        name=port.name,
        state=state,
        status=worst([*statuses, "pass" if state == "tested" else "skip"]),
        gbps=gbps and round(gbps, 1),
        line_gbps=port.rate_gbps if port.is_active else None,
    )


def _of_absence(
    verdict: Verdict, host: HostVerdict, own: Equipment, found: list[Finding]
) -> Status:
    """What stands against the host's network, and against none of the ports that it has."""
    return worst(
        finding.status
        for finding in found
        if verdict.checks[finding.checks[0]].stage in own.port_stages
        or any(each.kind in OF_THE_NETWORK for each in finding.subjects)
        if not any(p.kind == "port" for s in finding.subjects if (p := find_part(host.parts, s)))
    )


def _map(verdict: Verdict, placed: Placed, seen: Mapping[str, Equipment]) -> RailMap:
    columns: dict[Hashable, list[Port]] = defaultdict(list)
    for own in sorted(placed.values(), key=len, reverse=True):
        for place, port in own.items():
            columns[place].append(port)
    rails = {place: _rail(ports) for place, ports in columns.items()}
    findings = defaultdict(list)
    for finding in verdict.findings:
        findings[finding.host].append(finding)
    surveyed = sum(bool(seen[host].network or placed[host]) for host in placed)

    def cell(host: HostVerdict, place: Hashable) -> RailPort | None:
        own, rail = seen[host.name], rails[place]
        if port := placed[host.name].get(place):
            return _cell(verdict, host, own, port, rail)
        if 2 * len(columns[place]) < surveyed:
            return None
        if not own.network or not (rail.pci_address or columns[place][0].device):
            return RailPort(state="untested", status="skip")  # nothing looked for it
        status = _of_absence(verdict, host, own, findings[host.name])
        return RailPort(state="missing", status=status)

    rows = [
        RailRow(host=host.name, ports=[cell(host, place) for place in rails])
        for host in verdict.hosts
        if host.name in placed
    ]
    return RailMap(rails=list(rails.values()), rows=rows)


def rail_maps(verdict: Verdict, hosts: Mapping[str, Sequence[Equipment]]) -> list[RailMap]:
    """One for each kind of server. The verdict's hosts have their parts.

    A card that is missing renames those after it, so ports go by slot, unless the slots differ
    more between hosts than the names do, as they may in virtual machines.
    """
    seen = {host.name: latest(hosts.get(host.name, ())) for host in verdict.hosts}
    ports = {name: own.ports for name, own in seen.items()}
    if not any(ports.values()):
        return []
    groups = min((_alike(ports, place) for place in (_by_slot, _by_name)), key=len)
    return [_map(verdict, placed, seen) for placed in groups if any(placed.values())]
