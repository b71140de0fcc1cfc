"""The server and its network: what each is, and each part's figures beside its status."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gpuaccept.model.equipment import FOLDER, drive_size, find_part, line_rate, locked_memory
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.inventory import Link
from gpuaccept.model.network import SOCKETS, Attendance, DriverlessCard, Network, Port
from gpuaccept.model.parts import Subject, places
from gpuaccept.model.server import Disk, Server
from gpuaccept.model.units import show_bytes
from gpuaccept.model.verdict import Status, worst
from gpuaccept.report import words
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import grouped
from gpuaccept.report.sections.readings import spelt_out


class Row(NamedTuple):
    name: str
    cells: list[str]
    status: Status
    word: str = ""  # in place of the status's own
    note: str = ""
    group: str = ""  # a heading that like rows share
    part: Subject | None = None


class Table(NamedTuple):
    """A head that begins with # is of figures, and one with @ of identifiers."""

    title: str
    heads: list[str]
    rows: list[Row]


@dataclass(frozen=True)
class Sheet:
    facts: dict[str, str]
    tables: list[Table]
    unreadable: dict[str, str]


def _sheet(facts: dict[str, object], tables: list[Table], unavailable: dict[str, str]) -> Sheet:
    return Sheet(
        {label: str(text) for label, text in facts.items() if text is not None},
        [_trimmed(table) for table in tables if table.rows],
        {spelt_out(name): why for name, why in sorted(unavailable.items())},
    )


def _trimmed(table: Table) -> Table:
    """Without the columns that no part answered."""
    kept = [at for at in range(len(table.heads)) if any(row.cells[at] for row in table.rows)]
    rows = [row._replace(cells=[row.cells[at] for at in kept]) for row in table.rows]
    return Table(table.title, [table.heads[at] for at in kept], rows)


def _row(host: HostView, part: Subject, *cells: object, note: str = "") -> Row:
    status = host.status_of(part)
    texts = ["" if cell is None else str(cell) for cell in cells]
    return Row(part.name, texts, status, "Not judged" if status == "skip" else "", note, part=part)


def _figure(host: HostView, metric: str, part: Subject) -> str | None:
    own = (each for each in host.measurements(metric) if part.place in places(each.subjects))
    found = next((each for each in own if each.value is not None), None)
    return words.figure(found.value, found.unit) if found else None


def _bytes(size: int | None) -> str | None:
    return None if size is None else show_bytes(size)


def _link(part: Disk | Port) -> str | None:
    if part.link == Link():
        return None
    return str(part.link) + ("" if part.own_link in (Link(), part.link) else f" of {part.own_link}")


def _folders(host: HostView) -> Iterator[Row]:
    for part in (each for each in host.parts if each.kind == FOLDER):
        rates = (_figure(host, metric, part.subject) for metric in ("disk.write", "disk.read"))
        yield _row(host, part.subject, ", ".join(part.drives) or part.model, *rates)


def server(host: HostView) -> Sheet | None:
    found: Server | None = next((each.server for each in host.evidence if each.server), None)
    if found is None:
        return None
    facts: dict[str, object] = {
        "CPU": found.cpu,
        "Sockets": found.sockets,
        "Cores": found.cores,
        "Threads": found.threads,
        "RAM fitted": _bytes(found.fitted_memory_bytes),
        "RAM that the kernel can use": _bytes(found.memory_bytes),
        "BIOS": found.bios,
        "NVMe drives": None if found.disks is None else len(found.disks) or "none",
    }
    nodes = [
        _row(host, n.subject, n.cpus, _bytes(n.memory_bytes), _figure(host, "ram.rate", n.subject))
        for n in found.nodes
    ]
    disks = [
        _row(
            host,
            disk.subject,
            *(disk.model, disk.serial, disk.firmware, drive_size(disk.size_bytes)),
            *(disk.pci_address, _link(disk)),
            None if disk.temperature_c is None else words.figure(disk.temperature_c, "C"),
            note="" if disk.state in (None, "live") else disk.state or "",
        )
        for disk in found.disks or ()
    ]
    drive = ["Model", "@Serial", "Firmware", "#Size", "@PCI address", "PCIe link", "#Heat"]
    tables = [
        Table("NUMA node", ["#Threads", "#RAM", "#Rate"], nodes),
        Table("Drive", drive, disks),
        Table("Tested folder", ["On", "#Write", "#Read"], list(_folders(host))),
    ]
    return _sheet(facts, tables, found.unavailable)


def _port(host: HostView, port: Port) -> Row:
    physical = None if port.physical_state == "LinkUp" else port.physical_state
    row = _row(
        host,
        port.subject,
        ", ".join(filter(None, (port.state and port.state.capitalize(), physical))),
        line_rate(port),
        *(port.guid, port.firmware, port.pci_address, _link(port), port.nearest_gpu),
        note=port.interface or "",
    )
    row = row._replace(group=", ".join(filter(None, (port.link_layer, port.model))))
    listed = find_part(host.parts, port.subject)
    return row._replace(status="skip", word="Unused") if listed and listed.unused else row


def _card(host: HostView, card: DriverlessCard) -> Row:
    return _row(host, card.subject, card.pci_id, card.driver or "none")


def network(host: HostView) -> Sheet | None:
    found: Network | None = next((each.network for each in host.evidence if each.network), None)
    if found is None or not (found.ports or found.driverless):
        return None
    facts: dict[str, object] = {
        "Ports up": f"{sum(port.is_active for port in found.ports)} of {len(found.ports)}",
        "Locked memory": locked_memory(found),
        "GPUDirect": found.gpudirect,
    }
    port = ["State", "#Rate", "@GUID", "Firmware", "@PCI address", "PCIe link", "#Nearest GPU"]
    tables = [
        Table("Port", port, [_port(host, each) for each in found.ports]),
        Table(
            "Card with no port", ["@PCI id", "Driver"], [_card(host, c) for c in found.driverless]
        ),
    ]
    return _sheet(facts, tables, found.unavailable)


def _path(found: Iterable[Measurement]) -> str | None:
    def way(each: Measurement) -> str:
        transport = each.context["transport"]
        if transport == SOCKETS:
            return "TCP"
        direct: dict[object, str] = {True: ", GPUDirect", False: ", through RAM"}
        return f"{transport}{direct.get(each.context.get('gpudirect'), '')}"

    return "; ".join(dict.fromkeys(way(each) for each in found if each.context.get("transport")))


def _transfers(host: HostView, port: Subject, stage: str) -> Iterator[Row]:
    """A row for each partner. The port's status goes beside the last."""
    status = worst(check.status for check in host.checks_on(port) if check.stage == stage)
    own = [
        each for each in host.measurements("internode.pair") if port.place in places(each.subjects)
    ]
    best = [
        each for each in host.measurements("internode.send") if port.place in places(each.subjects)
    ]
    turns = grouped(
        ((each.context.get("round"), each.context.get("partner")), each) for each in own
    )
    for number, ((turn, partner), found) in enumerate(turns.items(), 1):
        rates = {each.context.get("direction"): each for each in found}
        cells = [str(partner or ""), "" if turn is None else str(turn)]
        cells += [
            words.figure(each.value, each.unit) if (each := rates.get(way)) else ""
            for way in ("send", "receive")
        ]
        cells.append(_path(found) or _path(best) or "")
        note = next((each.error for each in found if each.error), "")
        is_last = number == len(turns)
        row = Row(port.name, cells, status, "", note, part=port)
        yield row if is_last else row._replace(status="skip", word="Repeated")
    if not turns:
        note = next((each.skipped or each.error or "" for each in best), "")
        word = "Not tested" if status == "skip" else ""
        yield Row(port.name, [""] * 5, status, word, note, part=port)


def _rate_or_why(found: Measurement) -> str:
    why = found.skipped or found.error
    return f"none: {why}" if found.value is None and why else words.figure(found.value, found.unit)


def between_hosts(host: HostView) -> Sheet | None:
    evidence = next((each for each in host.evidence if each.attendance), None)
    if evidence is None:
        return None
    met: Attendance = evidence.attendance or Attendance(met=[])
    ring = next(iter(host.measurements("internode.allreduce")), None)
    facts: dict[str, object] = {
        "Hosts that met": words.host_set(met.met),
        "Never arrived": words.host_set(met.absent),
        "Stopped answering": words.host_set(met.lost),
        "Rounds of pairs": met.rounds or None,
        "All-reduce over hosts": ring and _rate_or_why(ring),
    }
    ports = dict.fromkeys(s for each in evidence.measurements for s in each.subjects)
    rows = [row for p in ports if p.kind == "port" for row in _transfers(host, p, evidence.stage)]
    heads = ["Partner", "#Round", "#Sent", "#Received", "NCCL's path"]
    return _sheet(facts, [Table("Port", heads, rows)], {})


def part_counters(host: HostView) -> Sheet | None:
    """Those that rose, and in which stages."""
    watched = [(each.stage, health) for each in host.evidence for health in each.part_health]
    parts = dict.fromkeys(health.subject for _, health in watched if health.after)
    if not parts:
        return None
    rises = grouped(
        ((health.subject, counter), (stage, rise))
        for stage, health in watched
        for counter in health.after
        if (rise := health.increase(counter))
    )
    rows = []
    for (part, counter), found in rises.items():
        stages = dict(found)
        titles = [spec.title for name, spec in host.catalogue.stages.items() if name in stages]
        row = _row(host, part, counter, f"{sum(rise for _, rise in found):,}", ", ".join(titles))
        rows.append(row._replace(name=str(part)))
    facts: dict[str, object] = {"Watched": words.counted_parts(parts)}
    facts["Counters that rose"] = len(rows) or "none"
    return _sheet(facts, [Table("Part", ["@Counter", "#Rose by", "During"], rows)], {})
