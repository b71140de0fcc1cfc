"""A host's server, drives and ports as a verdict lists them, each with its own outcome."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.figures import figures_of
from gpuaccept.model.equipment import (
    DISK,
    FOLDER,
    OF_THE_NETWORK,
    PORT,
    SERVER,
    drive_size,
    drives_of,
    find_part,
    line_rate,
)
from gpuaccept.model.inventory import Host
from gpuaccept.model.network import Network, Port
from gpuaccept.model.parts import Subject, is_same_part, parts_among
from gpuaccept.model.server import Server
from gpuaccept.model.units import counted, show_bytes
from gpuaccept.model.verdict import UNMEASURED, Check, Finding, PartVerdict, Verdict, outcome_of


class Crossing(NamedTuple):
    """What a port carried between hosts."""

    port: Subject
    gbps: float | None  # in its slower direction
    line_gbps: float | None


@dataclass
class Equipment:
    """What one run, or all of a host's, show of it besides its GPUs."""

    survey: Host | None = None
    server: Server | None = None
    network: Network | None = None
    folders: dict[Subject, list[str]] = field(default_factory=dict)  # with the drives beneath
    # By folder and data test: the drives that were beneath it when it last gave wrong data.
    suspects: dict[tuple[str, str | None], list[Subject]] = field(default_factory=dict)
    crossings: list[Crossing] = field(default_factory=list)
    server_stages: set[str] = field(default_factory=set)
    port_stages: set[str] = field(default_factory=set)

    @property
    def ports(self) -> list[Port]:
        """With a plain interface that was tested between hosts."""
        own = self.network.ports if self.network else []
        plain = {each.port.name: each for each in self.crossings if not each.port.uuid}
        return own + [
            Port(name=name, state="ACTIVE", rate_gbps=each.line_gbps)
            for name, each in plain.items()
            if all(port.name != name for port in own)
        ]

    def rate_of(self, port: Port) -> float | None:
        """The latest, under whichever name the port had then."""
        for then, gbps, _ in reversed(self.crossings):
            if is_same_part(then, port.subject, then.name == port.name):
                return gbps
        return None


def equipment_of(host: HostCase) -> Equipment:
    found, rates = Equipment(host.inventory), defaultdict(list)
    for evidence in (each for each in host.evidence if each.gpu is None):
        found.server = evidence.server or found.server
        found.network = evidence.network or found.network
        if evidence.server:
            found.server_stages.add(evidence.stage)
        if evidence.network or host.catalogue.spec(evidence.stage).spans_hosts:
            found.port_stages.add(evidence.stage)
    for figure in (each for each in figures_of(host) if len(each.subjects) == 1):
        [part], facts = figure.subjects, figure.measurement.context
        if part.kind == FOLDER:
            found.folders[part] = drives_of(figure.measurement)
        elif part.kind == PORT and figure.metric.ceiling == "line":
            line = facts.get("line_gbps")
            if not figure.measurement.skipped:
                rates[part, line if isinstance(line, int | float) else None].append(figure.value)
    beneath = {folder.place: names for folder, names in found.folders.items()}
    disks = found.server.disks or [] if found.server else []
    for test in (each for evidence in host.evidence for each in evidence.integrity if each.errors):
        for folder in (part for part in test.subjects if part.place in beneath):
            drives = [disk.subject for disk in disks if disk.name in beneath[folder.place]]
            found.suspects[folder.name, test.test] = drives
    for (port, line), values in rates.items():
        slower = min((value for value in values if value is not None), default=None)
        found.crossings.append(Crossing(port, slower, line))
    return found


def latest(runs: Sequence[Equipment]) -> Equipment:
    """Of a host's runs, oldest first: a retest of some stages leaves the rest as they were."""
    found = Equipment()
    for run in runs:
        found.survey = run.survey or found.survey
        found.server = run.server or found.server
        found.network = run.network or found.network
        again = {folder.name for folder in run.folders}
        found.folders = {f: on for f, on in found.folders.items() if f.name not in again}
        found.folders |= run.folders
        found.suspects |= run.suspects
        found.crossings += run.crossings
        found.server_stages |= run.server_stages
        found.port_stages |= run.port_stages
    return found


def _part(subject: Subject, *words: object, **more: object) -> PartVerdict:
    description = ", ".join(str(word) for word in words if word)
    return PartVerdict.model_validate(dict(subject) | more | {"description": description})


def _server(name: str, server: Server, survey: Host) -> PartVerdict:
    model = " ".join(filter(None, (survey.vendor, survey.product))) or None
    times = f"{server.sockets} x " if server.sockets and server.sockets > 1 else ""
    memory = server.fitted_memory_bytes or server.memory_bytes
    return _part(
        Subject(kind=SERVER, name=name, serial=survey.serial, model=model),
        server.cpu and times + server.cpu,
        server.cores and counted(server.cores, "core"),
        memory and f"{show_bytes(memory)} of RAM",
        firmware=server.bios,
    )


def _parts(name: str, own: Equipment) -> Iterator[PartVerdict]:
    if own.server:
        yield _server(name, own.server, own.survey or Host(name=name))
        for disk in own.server.disks or ():
            facts = disk.model_dump(include={"pci_address", "firmware"})
            yield _part(disk.subject, drive_size(disk.size_bytes), **facts)
    for folder, drives in own.folders.items():
        yield _part(folder, drives=drives)
    for port in own.ports:
        facts = port.model_dump(include={"pci_address", "firmware"})
        kind = " ".join(filter(None, (line_rate(port), port.link_layer)))
        yield _part(port.subject, kind, unused=not port.is_active, **facts)
    for card in own.network.driverless if own.network else ():
        yield _part(card.subject, pci_address=card.pci_address, model=card.pci_id)


def _beneath(
    folder: PartVerdict, first: Check, parts: list[PartVerdict], own: Equipment
) -> list[PartVerdict]:
    """Wrong data stands until a repair, but not against a drive that was fitted since."""
    if (then := own.suspects.get((folder.name, first.metric))) is not None:
        return [drive for each in then if (drive := find_part(parts, each))]
    return [part for part in parts if part.kind == DISK and part.name in folder.drives]


def _borne_on(
    finding: Finding, first: Check, parts: list[PartVerdict], own: Equipment
) -> list[PartVerdict]:
    """The parts that it names, and a folder's drives. Else a gap is that of all which its stage
    covers, and what is wrong with the CPUs, the RAM, the number of drives or the GPUs' board is
    the server's."""
    subjects = parts_among(finding.subjects)
    named = [part for each in subjects if (part := find_part(parts, each))]
    if named:
        drives = [drive for part in named for drive in _beneath(part, first, parts, own)]
        return list({id(part): part for part in named + drives}.values())
    is_gap = finding.status in UNMEASURED and not subjects
    if first.kind == "record":
        return parts
    if first.stage in own.port_stages or any(each.kind in OF_THE_NETWORK for each in subjects):
        if is_gap:
            return [part for part in parts if part.kind == PORT and not part.unused]
        is_servers = bool(subjects or first.ordered)  # it lacks a port
    else:
        is_of_host = bool(finding.subjects) or (finding.points_to == "host" and not is_gap)
        is_servers = first.stage in own.server_stages or (is_of_host and not finding.gpus)
    return [part for part in parts if is_servers and part.kind == SERVER]


def list_parts(verdict: Verdict, hosts: Mapping[str, Sequence[Equipment]]) -> None:
    """Give each host of a finished verdict its parts, from its runs, which are oldest first."""
    positions = defaultdict(list)
    for position, finding in enumerate(verdict.findings):
        positions[finding.host].append(position)
    for host in verdict.hosts:
        own = latest(hosts.get(host.name, ()))
        host.parts = list(_parts(host.name, own))
        for position in sorted(positions[host.name] + positions[""]):
            finding = verdict.findings[position]
            first = verdict.checks[finding.checks[0]]
            if finding.host or first.kind == "record":
                for part in _borne_on(finding, first, host.parts, own):
                    part.findings.append(position)
                    part.unused = part.unused and first.kind == "record"
        for part in host.parts:
            statuses = ("pass", *(verdict.findings[at].status for at in part.findings))
            part.verdict = outcome_of(Check(id="", status=status) for status in statuses)
