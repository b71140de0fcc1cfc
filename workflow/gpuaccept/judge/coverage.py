"""What was and was not tested of a host besides its GPUs, by what its stages really did."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from gpuaccept.judge.case import HostCase
from gpuaccept.model.equipment import DISK, FOLDER, PORT, drives_of
from gpuaccept.model.evidence import Integrity
from gpuaccept.model.parts import Subject
from gpuaccept.model.units import show_bytes
from gpuaccept.model.wording import listed

_BESIDES_GPUS = ("network", "CPUs", "RAM", "disks")  # a stage says which of these it `covers`
_NODE, _CONTROLLER = "numa_node", "memory_controller"


@dataclass
class Coverage:
    covered: set[str] = field(default_factory=set)  # of _BESIDES_GPUS
    verified: set[tuple[str, str]] = field(default_factory=set)  # places whose data was checked
    counted: set[str] = field(default_factory=set)  # kinds of part whose counters were read
    ram_bytes: float = 0  # that the RAM pass held
    beneath: dict[str, list[str]] = field(default_factory=dict)  # each verified folder's drives
    has_met: bool = False  # other hosts
    has_summed: bool = False  # in a ring with them
    lines: dict[str, float] = field(default_factory=dict)  # the fastest that each port was tried at


def _ran(record: Integrity) -> bool:
    return bool(record.errors or (record.checked_bytes and not record.error))


def coverage_of(host: HostCase) -> Coverage:
    found = Coverage()
    for evidence in host.evidence:
        if evidence.outcome == "ok":
            found.covered.update(host.catalogue.spec(evidence.stage).covers)
        found.verified.update(p.place for r in evidence.integrity if _ran(r) for p in r.subjects)
        found.counted.update(h.subject.kind for h in evidence.part_health if h.before and h.after)
        if evidence.attendance:
            found.has_met = True
            found.has_summed |= any(_ran(r) and not r.subjects for r in evidence.integrity)
        for each in evidence.measurements:
            line = each.context.get("line_gbps")
            if each.value and isinstance(line, int | float) and _are(each.subjects, PORT):
                found.lines[each.subjects[0].name] = line
            size = each.parameters.get("bytes")
            if each.value and isinstance(size, int) and _are(each.subjects, _NODE):
                found.ram_bytes += 2 * size  # a source and a target
            if _are(each.subjects, FOLDER) and each.subjects[0].place in found.verified:
                found.beneath[each.subjects[0].name] = drives_of(each)
    return found


def _are(subjects: Sequence[Subject], kind: str) -> bool:
    return any(subject.kind == kind for subject in subjects)


def without(run: Coverage, gone: Iterable[Subject]) -> Coverage:
    """What a run still speaks for, when these drives and ports have left."""
    places = {part.place for part in gone}
    beneath = {f: on for f, on in run.beneath.items() if places.isdisjoint((DISK, d) for d in on)}
    places |= {(FOLDER, folder) for folder in run.beneath.keys() - beneath.keys()}
    return replace(run, verified=run.verified - places, beneath=beneath)


def joined(runs: Iterable[Coverage]) -> Coverage:
    found = Coverage()
    for run in runs:
        found.covered |= run.covered
        found.verified |= run.verified
        found.counted |= run.counted
        found.beneath |= run.beneath
        found.has_met |= run.has_met
        found.has_summed |= run.has_summed
        found.lines |= {p: max(line, found.lines.get(p, 0)) for p, line in run.lines.items()}
        found.ram_bytes = max(found.ram_bytes, run.ram_bytes)
    return found


def untested_parts(host: HostCase, done: Coverage) -> list[str]:
    """`host` need hold only its surveys."""
    told = {"disks"} if host.server else set()
    told |= {"network"} if host.network and host.network.ports else set()
    told |= {"network"} if any(kind == PORT for kind, _ in done.verified) else set()
    rest = listed(each for each in _BESIDES_GPUS if each not in done.covered | told)
    gaps = [f"The {rest}"] if rest else []
    gaps += [*_disks(host, done), *_ram(host, done), *_ports(host, done)]
    if unread := listed(_uncounted(host, done)):
        gaps.append(f"Error counters that could not be read: those of {unread}")
    if privileged := listed(_for_root(host)):
        gaps.append(f"What needs root: {privileged}")
    return gaps


def _disks(host: HostCase, done: Coverage) -> Iterator[str]:
    if not host.server or "disks" in done.covered:
        return
    folders = sorted(name for kind, name in done.verified if kind == FOLDER)
    if not folders:
        yield "The disks' data and speed, which need `disks` and fio"
        return
    yield f"The disks beyond one test file in {listed(folders, 8)}"
    tested = {drive for drives in done.beneath.values() for drive in drives}
    idle = [disk.name for disk in host.server.disks or () if disk.name not in tested]
    if idle and tested:  # else nothing says which lie beneath
        yield f"The data and speed of {listed(idle, 8)}, beneath none of `disks`"


def _ram(host: HostCase, done: Coverage) -> Iterator[str]:
    if not host.server:
        return
    nodes = [node.number for node in host.server.nodes if node.subject.place not in done.verified]
    if nodes:
        yield f"The RAM of NUMA node{'s' if len(nodes) > 1 else ''} {listed(nodes)}"
    if 0 < done.ram_bytes < (host.server.memory_bytes or 0):
        yield f"RAM beyond the {show_bytes(done.ram_bytes)} that its pass covered"


def _ports(host: HostCase, done: Coverage) -> Iterator[str]:
    ports = host.network.ports if host.network else []
    active = [port for port in ports if port.is_active]
    idle = [port.name for port in active if port.subject.place not in done.verified]
    if done.has_met:
        if idle:
            yield f"Traffic through {listed(idle, 8)}"
        held = [p.name for p in active if done.lines.get(p.name, math.inf) < (p.rate_gbps or 0)]
        if held:
            yield f"The full rate of {listed(held, 8)}: its partners were slower"
        if not done.has_summed:
            yield "An all-reduce over hosts"
        yield "The links between switches, beyond those that the transfers happened to cross"
    elif idle:
        yield "Traffic between hosts, which takes a fleet"
    if down := [port.name for port in ports if not port.is_active]:
        yield f"Ports that are down: {listed(down, 8)}"


def _uncounted(host: HostCase, done: Coverage) -> Iterator[str]:
    server, network = host.server, host.network
    present = {
        (_CONTROLLER, "the RAM"): server,
        (DISK, "the drives"): server and server.disks,
        (PORT, "the ports"): network and network.ports,
    }
    return (name for (kind, name), has in present.items() if has and kind not in done.counted)


def _for_root(host: HostCase) -> Iterator[str]:
    server, network, survey = host.server, host.network, host.inventory
    present = {
        "the list of DIMMs": server,
        "the BMC's sensors and log (IPMI)": server,
        "the drives' SMART data": server and server.disks,
        "the cables' signal (mlxlink)": network and network.ports,
        "ACS": (server or network) and survey and survey.acs_redirect is None,
    }
    return (name for name, has in present.items() if has)
