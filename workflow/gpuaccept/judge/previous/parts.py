"""The server, its drives and its ports against the previous run's, besides their figures."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.equipment import Equipment, equipment_of
from gpuaccept.judge.observations import Observations, of_the_same_parts
from gpuaccept.judge.previous.changes import Facts, differences, known_link
from gpuaccept.model.equipment import (
    DISK,
    FOLDER,
    PORT,
    drive_size,
    line_rate,
    locked_memory,
    numbered,
)
from gpuaccept.model.network import Network, Port
from gpuaccept.model.parts import Subject, is_same_part, parts_among
from gpuaccept.model.regression import regression
from gpuaccept.model.server import Disk, Server
from gpuaccept.model.units import counted, show_bytes
from gpuaccept.model.verdict import Change
from gpuaccept.model.wording import listed

Part = TypeVar("Part", Disk, Port)


class Lapse(NamedTuple):
    """A difference that nobody may have meant."""

    part: Subject
    text: str


class PartChanges(NamedTuple):
    changes: list[Change]
    lapses: list[Lapse]
    compared: str  # in words; empty where one of the runs did not look


def _named(part: Subject) -> str:
    return f"{part} ({label})" if (label := numbered(part)) else str(part)


def _paired(
    before: Sequence[Part], after: Sequence[Part]
) -> Iterator[tuple[Part | None, Part | None]]:
    """By serial or GUID, since a reboot may rename them. A new one may be in another's slot."""

    def is_in_place(old: Part, new: Part) -> bool:
        if old.pci_address and new.pci_address:
            slots = ((each.pci_address, getattr(each, "number", 1)) for each in (old, new))
            return len(set(slots)) == 1
        return old.name == new.name

    def is_same(old: Part, new: Part) -> bool:
        return is_same_part(old.subject, new.subject, is_in_place(old, new))

    def is_unmoved(old: Part, new: Part) -> bool:
        return is_same(old, new) and is_in_place(old, new)

    gone, come = list(before), list(after)
    for fits in (is_unmoved, is_same, is_in_place):
        for new in list(come):
            if old := next((each for each in gone if fits(each, new)), None):
                gone.remove(old)
                come.remove(new)
                yield old, new
    yield from ((None, new) for new in come)
    yield from ((old, None) for old in gone)


def _facts(part: Disk | Port) -> Facts:
    shared: Facts = {
        ("firmware", "Firmware"): part.firmware,
        ("link", "PCIe link"): known_link(part.link),
        ("link", "State"): part.state,
        ("setting", "Name"): part.name,
        ("setting", "PCI address"): part.pci_address,
    }
    if isinstance(part, Disk):
        return {**shared, ("setting", "Size"): drive_size(part.size_bytes)}
    return {**shared, ("link", "Rate"): line_rate(part), ("link", "Link layer"): part.link_layer}


def _worsened(old: Port, new: Port) -> str | None:
    """A host alone cannot tell these from what was meant."""
    if old.is_active and new.state and not new.is_active:
        return f"was up in the previous run, and is {new.state} now"
    if old.is_active and (old.rate_gbps or 0) > (new.rate_gbps or float("inf")):
        return f"ran at {line_rate(old)} in the previous run, and at {line_rate(new)} now"
    return None


def _compare_parts(
    host: str, noun: str, before: Sequence[Part], after: Sequence[Part], found: PartChanges
) -> None:
    def swap(part: Subject, how: str, text: str, *pair: Part | None) -> None:
        then, now = (_named(each.subject) if each else "none" for each in pair)
        item, parts = f"{noun} {how}", [part.on_host(host)]
        found.changes.append(
            Change(kind="card", host=host, subjects=parts, item=item, before=then, after=now)
        )
        found.lapses.append(Lapse(part, f"{_named(part)} {text}"))

    for old, new in _paired(before, after):
        if old and new and is_same_part(old.subject, new.subject, True):
            for change in differences(_facts(old), _facts(new), host, []):
                change.item = f"{change.item} of a {noun.lower()}"
                change.subjects = [new.subject.on_host(host)]
                found.changes.append(change)
            if isinstance(new, Port) and (how := _worsened(old, new)):
                found.lapses.append(Lapse(new.subject, f"{_named(new.subject)} {how}"))
        elif old and new:
            text = f"has taken the place of the previous run's ({numbered(old.subject)})"
            swap(new.subject, "swapped", text, old, new)
        elif new:
            swap(new.subject, "added", "is new since the previous run", None, new)
        elif old:
            where = f", where it was at {old.pci_address}" if old.pci_address else ""
            swap(old.subject, "missing", f"is missing since the previous run{where}", old, None)


def _compare_memory(host: str, before: Server, after: Server, found: PartChanges) -> None:
    """What the kernel can use moves a little from one boot to the next."""
    whole = Subject(kind="host", name=host)
    sizes = [(whole, before.memory_bytes, after.memory_bytes)]
    if {node.number for node in before.nodes} == {node.number for node in after.nodes}:
        earlier = {node.number: node.memory_bytes for node in before.nodes}
        sizes += [(n.subject, earlier[n.number], n.memory_bytes) for n in after.nodes]
    lapses = []
    for part, then, now in sizes if len(sizes) > 2 else sizes[:1]:
        if then and now is not None and abs(now - then) > then * regression().memory_change:
            was, has = show_bytes(then), show_bytes(now)
            item = "RAM" if part is whole else "RAM of a NUMA node"
            parts = parts_among([part.on_host(host)])
            found.changes.append(
                Change(kind="setting", host=host, subjects=parts, item=item, before=was, after=has)
            )
            text = f"had {was} of RAM in the previous run, and has {has} now"
            name = "the host" if part is whole else f"NUMA node {part.name}"
            lapses += [Lapse(part, f"{name} {text}")] if now < then else []
    found.lapses.extend([each for each in lapses if each.part is not whole] or lapses)


def _fewer_cpus(host: str, before: Server, after: Server) -> Iterator[Lapse]:
    if before.cores and after.cores and after.cores < before.cores:
        then = counted(before.cores, "core")
        text = f"the host had {then} in the previous run, and has {after.cores} now"
        yield Lapse(Subject(kind="host", name=host), text)


def _setup(own: Equipment) -> Facts:
    server = own.server or Server()
    network = own.network if own.network and own.network.ports else Network()
    return {
        ("firmware", "BIOS"): None if own.survey and own.survey.bios else server.bios,
        ("setting", "Sockets"): server.sockets,
        ("setting", "Cores"): server.cores,
        ("setting", "GPUDirect"): network.gpudirect,
        ("setting", "Locked memory"): locked_memory(network),
    }


def _counter_changes(earlier: HostCase, host: HostCase) -> Iterator[Change]:
    """They only grow during a run."""

    def totals(case: HostCase) -> dict[Subject, dict[str, int]]:
        found: dict[Subject, dict[str, int]] = {}
        for health in (health for each in case.evidence for health in each.part_health):
            own = found.setdefault(health.subject, {})
            own |= {name: max(count, own.get(name, 0)) for name, count in health.after.items()}
        return found

    before = totals(earlier)
    for part, after in totals(host).items():
        alike = (old for old in before if old.kind == part.kind)
        same = [old for old in alike if is_same_part(old, part, old.name == part.name)]
        if old := max(same, key=lambda each: each.name == part.name, default=None):
            then: Facts = {("counter", name): count for name, count in before[old].items()}
            now: Facts = {("counter", name): count for name, count in after.items()}
            for change in differences(then, now, host.name, []):
                change.subjects = [part.on_host(host.name)]
                yield change


def compare_equipment(earlier: HostCase, host: HostCase) -> PartChanges:
    """Only what both runs looked at."""
    old, new = equipment_of(earlier), equipment_of(host)
    found = PartChanges(list(differences(_setup(old), _setup(new), host.name, [])), [], "")
    compared = []
    if old.server and new.server:
        compared += ["the cores", "the RAM"]
        found.lapses.extend(_fewer_cpus(host.name, old.server, new.server))
        _compare_memory(host.name, old.server, new.server, found)
        if old.server.disks is not None and new.server.disks is not None:
            compared += [counted(len(new.server.disks), "drive")] if new.server.disks else []
            _compare_parts(host.name, "Drive", old.server.disks, new.server.disks, found)
    if old.network and new.network:
        compared += [counted(len(new.network.ports), "port")] if new.network.ports else []
        _compare_parts(host.name, "Port", old.network.ports, new.network.ports, found)
    found.changes.extend(_counter_changes(earlier, host))
    return found._replace(compared=listed(compared))


def measured_lapses(
    earlier: HostCase, host: HostCase, before: Observations, now: Observations
) -> Iterator[Lapse]:
    """Parts that only their figures name, and that came or went.

    Which folders and ports are measured is for the settings and the other hosts to say.
    """

    def unmatched(
        figures: Observations, other: HostCase, theirs: Observations
    ) -> Iterator[Subject]:
        for figure in figures.values():
            stage = other.stage(figure.evidence.stage)
            if stage and stage.outcome != "failed" and not of_the_same_parts(figure, theirs):
                chosen = (FOLDER, PORT, DISK) if stage.server else (FOLDER, PORT)
                yield from (p for p in parts_among(figure.subjects) if p.kind not in chosen)

    changes = dict.fromkeys(unmatched(now, earlier, before), "is new")
    changes |= dict.fromkeys(unmatched(before, host, now), "is missing")
    for part, how in changes.items():
        yield Lapse(part, f"{_named(part)} {how} since the previous run")
