"""Each host's CPUs, RAM, drives, ports and firmware against most hosts of its product."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import median_high
from typing import Any, NamedTuple

from gpuaccept.judge.case import LISTED_BY, NETWORK_STAGE, SERVER_STAGE, HostCase
from gpuaccept.judge.checks.server import ram_differs
from gpuaccept.judge.fleet.speeds import fleet_rules
from gpuaccept.judge.ports import cause_of, condition, fill, meets
from gpuaccept.model.equipment import drive_size
from gpuaccept.model.fleet import Variants
from gpuaccept.model.network import Port, carrying_ports
from gpuaccept.model.order_parts import PortLine
from gpuaccept.model.server import Server
from gpuaccept.model.units import GIB, counted
from gpuaccept.model.verdict import Check, Status
from gpuaccept.model.wording import listed, sentence

Tally = tuple[tuple[Any, int], ...]
"""Kinds of part, each with its number."""


class Trait(NamedTuple):
    title: str
    read: Callable[[Server], Any]
    term: str  # of the order, if that says all there is to say of it
    if_less: str = "other_build"
    otherwise: str = "other_build"
    show: Callable[[Any], str] = str


def _threads_a_core(server: Server) -> int | None:
    return round(server.threads / server.cores) if server.threads and server.cores else None


def _drives(server: Server) -> Tally | None:
    rounded = (int(float(f"{disk.size_bytes or 0:.3g}")) for disk in server.disks or ())
    sizes = (drive_size(size) or "an unknown size" for size in rounded)
    return None if server.disks is None else tuple(sorted(Counter(sizes).items()))


def _in_words(tally: Tally) -> str:
    return listed(f"{count} of {kind}" for kind, count in tally) or "none"


_RAM, _DISKS, _PORTS, _FIRMWARE = "fleet.ram", "fleet.disks", "fleet.ports", "fleet.firmware"
TRAITS = {
    "fleet.cpu": Trait("CPU", lambda server: server.cpu, "cpu"),
    "fleet.sockets": Trait("CPU sockets", lambda server: server.sockets, "sockets", "fewer_cpus"),
    "fleet.cores": Trait("CPU cores", lambda server: server.cores, "cores", "fewer_cpus"),
    "fleet.threads": Trait("Threads on a core", _threads_a_core, "", "mixed_hosts", "mixed_hosts"),
    _RAM: Trait(
        "RAM", lambda s: s.memory_bytes, "memory", "less_ram", show=lambda n: f"{n / GIB:.0f} GiB"
    ),
    _DISKS: Trait("NVMe drives", _drives, "", "disks_missing", show=_in_words),
}


def product_of(host: HostCase) -> Hashable:
    """Equal for hosts that should be built alike. A cloud calls all its sizes one product."""
    names = Counter(card.name for card in host.all_cards if card.name)
    product = host.inventory.product if host.inventory else None
    size = len(host.all_cards) if host.is_virtual or not product else None
    terms = (each for each in (host.server_terms, *host.port_lines) if each)
    ordered = (each.model_dump_json(exclude={"hosts"}) for each in terms)
    return product, max(names, key=names.__getitem__, default=None), size, *ordered


def _lines(host: HostCase) -> Tally | None:
    if host.network is None or "ports" in host.network.unavailable:
        return None
    ports = carrying_ports(host.network.ports)
    return tuple(sorted(Counter((p.rate_gbps or 0, p.link_layer or "") for p in ports).items()))


def _amount(value: Any) -> tuple[Any, ...]:
    """In a tie the most is taken as usual: parts are lost more often than gained."""
    return (sum(count for _, count in value), value) if isinstance(value, tuple) else (value,)


class Usual(NamedTuple):
    value: Any
    hosts: int  # that have it
    is_sure: bool  # they are most of the hosts, and enough


def _is_sure(having: int, hosts: int) -> bool:
    return having >= fleet_rules().least_others and 2 * having > hosts


@dataclass
class Build:
    """What the hosts of one product have: by a check's id, or a part's model for its firmware."""

    name: str
    readings: dict[str, dict[Any, list[str]]] = field(default_factory=dict)
    usual: dict[str, Usual] = field(default_factory=dict)
    conditions: dict[str, Counter[str]] = field(default_factory=dict)  # by port, over the hosts

    def add(self, host: HostCase) -> None:
        found = [(id, host.server and trait.read(host.server)) for id, trait in TRAITS.items()]
        found += [(_PORTS, _lines(host))]
        found += {(part.model or "", part.firmware): None for part in host.fittings}
        for key, value in (pair for pair in found if pair[0] and pair[1] is not None):
            self.readings.setdefault(key, {}).setdefault(value, []).append(host.name)
        for port in host.network.ports if host.network else ():
            self.conditions.setdefault(port.name, Counter())[condition(port)] += 1

    def as_usual(self, host: HostCase) -> set[str]:
        """Its ports that have the same rate in most hosts, or are down there too."""
        ports = host.network.ports if host.network else []
        seen = ((port, self.conditions.get(port.name, Counter())) for port in ports)
        return {p.name for p, each in seen if _is_sure(each[condition(p)], each.total())}

    def settle(self) -> None:
        for key, values in self.readings.items():
            if key == _RAM:  # healthy hosts differ by a few pages
                middle = median_high(size for size, hosts in values.items() for _ in hosts)
                near = [size for size in values if not ram_differs(size, middle)]
                values[middle] = [host for size in near for host in values.pop(size)]
            hosts = len({host for having in values.values() for host in having})
            value, having = max(values.items(), key=lambda it: (len(it[1]), _amount(it[0])))
            if hosts > 1:
                self.usual[key] = Usual(value, len(having), _is_sure(len(having), hosts))


def builds_of(hosts: Sequence[HostCase]) -> dict[str, Build]:
    """By host. Those of one product share theirs."""
    builds: dict[Hashable, Build] = {}
    by_host = {}
    for host in hosts:
        name = (host.inventory and host.inventory.product) or "hosts with the same GPUs"
        by_host[host.name] = builds.setdefault(product_of(host), Build(name))
        by_host[host.name].add(host)
    for build in builds.values():
        build.settle()
    return by_host


def against_build(host: HostCase, build: Build) -> Iterator[Check]:
    """`host` is as one run saw it. What the order states is the order's to judge."""
    for id, trait in TRAITS.items() if host.server else ():
        if id in build.usual and not getattr(host.server_terms, trait.term, None):
            yield _trait(host, id, trait, build.usual[id])
    if host.network and _PORTS in build.usual:
        yield from _ports(host, host.network.ports, build)
    is_ordered = any(line.firmware for line in host.port_lines)
    for part in host.fittings:
        usual = build.usual.get(part.model or "")
        if usual and part.firmware and not (is_ordered and isinstance(part, Port)):
            yield host.check(
                _FIRMWARE,
                "pass" if part.firmware == usual.value else "warn",
                "Firmware, against the fleet",
                sentence(f"{part.subject} has firmware {part.firmware}, {_against(usual)}"),
                subjects=[part.subject],
                stage=LISTED_BY[part.subject.kind],
                source="fleet",
                cause="mixed_firmware",
            )


def is_outvoted(check: Check, of_build: Sequence[Check], as_usual: Container[str]) -> bool:
    """Whether it blames a part for differing from its siblings, where the fleet does the same:
    a port that is down in most hosts, or a part with the usual firmware."""
    if (check.id, check.source) == ("port.state", "siblings"):
        return check.subjects[0].name in as_usual
    if (check.cause, check.source) != ("mixed_firmware", "siblings"):
        return False
    [part] = check.subjects
    firmware = (each for each in of_build if each.id == _FIRMWARE)
    alike = {c.subjects[0].place: c.status for c in firmware if c.subjects[0].model == part.model}
    return alike.get(part.place) == "pass" and "warn" in alike.values()


def _against(usual: Usual, show: Callable[[Any], str] = str) -> str:
    return f"against {show(usual.value)} in {counted(usual.hosts, 'host')}"


def _trait(host: HostCase, id: str, trait: Trait, usual: Usual) -> Check:
    title, value = f"{trait.title}, against the fleet", trait.read(host.server or Server())
    check = partial(host.check, id, title=title, stage=SERVER_STAGE, source="fleet")
    if value is None:
        return check("skip", message="It could not be read.")
    differs = ram_differs(value, usual.value) if id == _RAM else value != usual.value
    is_less = (
        Counter(dict(usual.value)) - Counter(dict(value)) if id == _DISKS else value < usual.value
    )
    return check(
        "warn" if differs else "pass",
        message=f"{trait.title}: {trait.show(value)}, {_against(usual, trait.show)}.",
        cause=trait.if_less if is_less else trait.otherwise,
    )


def _as_lines(tally: Tally) -> list[PortLine]:
    return [
        PortLine.model_construct(count=count, rate=rate or None, link_layer=layer or None)
        for (rate, layer), count in tally
    ]


def _ports_in_words(tally: Tally) -> str:
    return _in_words(tuple((line.kind, line.count) for line in _as_lines(tally)))


def _ports(host: HostCase, ports: Sequence[Port], build: Build) -> Iterator[Check]:
    """The ports that most hosts have up are expected. Beyond an order's terms, they only warn."""
    check, usual = partial(host.check, stage=NETWORK_STAGE, source="fleet"), build.usual[_PORTS]

    def missed(is_the_orders: object) -> Status:
        return "fail" if usual.is_sure and not is_the_orders else "warn"

    filled, own = fill(_as_lines(usual.value), ports, build.as_usual(host)), _lines(host)
    status: Status = "pass"
    cause, is_rated = "ports_missing", any(line.rate for line in host.port_lines)
    if any(len(found) < line.count for line, found in filled):
        status = missed(host.port_lines)
    elif not host.port_lines and _amount(own or ())[0] > _amount(usual.value)[0]:
        status, cause = "warn", "other_build"  # the others may be the ones that lack something
    message = f"Active ports: {_ports_in_words(own or ())}, {_against(usual, _ports_in_words)}."
    title = "Ports, against the fleet"
    yield check(_PORTS, "skip" if own is None else status, title, message, cause=cause)
    for line, found in filled:
        others = f"against {line.count} active at {line.kind} in {counted(usual.hosts, 'host')}"
        for port in found:
            is_the_orders = is_rated if port.is_active else host.port_lines
            yield check(
                "fleet.port",
                "pass" if meets(port, line) else missed(is_the_orders),
                "Port, against the fleet",
                f"Port {port.name} is {'at ' * port.is_active}{condition(port)}, {others}.",
                subjects=[port.subject],
                cause=cause_of(port),
            )


def variants_of(builds: dict[str, Build]) -> Iterator[Variants]:
    words = {key: (trait.title, trait.show) for key, trait in TRAITS.items()}
    words[_PORTS] = "Active ports", _ports_in_words
    for build in {id(each): each for each in builds.values()}.values():
        for key, usual in build.usual.items():
            title, show = words.get(key, (f"Firmware of {key}", str))
            hosts: dict[str, list[str]] = defaultdict(list)
            for value in sorted(build.readings[key], key=lambda value: value != usual.value):
                hosts[show(value)] += build.readings[key][value]
            if any(build.readings[key]):
                yield Variants(item=title, among=build.name, hosts=hosts)
