"""Delivered beside ordered: the CPUs, RAM, BIOS, drives and ports."""

from collections.abc import Iterator, Sequence

from gpuaccept.judge.case import NETWORK_STAGE, SERVER_STAGE, Case, HostCase
from gpuaccept.judge.checks.order import UNREAD, Term
from gpuaccept.judge.ports import cause_of, condition, fill, meets
from gpuaccept.judge.rules import rules
from gpuaccept.model.equipment import drive_size
from gpuaccept.model.network import Network
from gpuaccept.model.order_parts import DiskLine, PortLine, ServerTerms, cpu_words
from gpuaccept.model.server import Disk, Server
from gpuaccept.model.units import GIB, KIB
from gpuaccept.model.verdict import Check
from gpuaccept.model.wording import listed


def check_ordered_parts(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        if host.server_terms:
            terms = _server(host.server_terms, host.server or Server())
            yield from _checks(host, terms, SERVER_STAGE, host.server is not None)
        if host.port_lines:
            terms = _network(host.port_lines, host.network or Network())
            yield from _checks(host, terms, NETWORK_STAGE, host.network is not None)


def _checks(host: HostCase, terms: Iterator[Term], stage: str, has_run: bool) -> Iterator[Check]:
    for term in terms:
        if has_run:
            yield term._replace(stage=stage).check(host, [])
        else:
            untested = term._replace(stage=stage, delivered="not tested", cause="order_untested")
            yield untested.check(host, [], "missing")


def _numbered(key: str, number: int) -> str:
    return f"{key}.{number}" if number > 1 else key


def _server(wanted: ServerTerms, server: Server) -> Iterator[Term]:
    if wanted.cpu:
        met = cpu_words(wanted.cpu) <= cpu_words(server.cpu) if server.cpu else None
        yield Term("cpu", "CPU", wanted.cpu, server.cpu or UNREAD, met, "order_cpu")
    for key, title in (("sockets", "CPU sockets"), ("cores", "CPU cores")):
        if count := getattr(wanted, key):
            found = getattr(server, key)
            met = found == count if found else None
            yield Term(key, title, str(count), str(found or UNREAD), met, "order_cpu")
    if wanted.memory:
        yield _memory(wanted.memory, server)
    if wanted.bios:
        met = server.bios.lower() in map(str.lower, wanted.bios) if server.bios else None
        ordered = " or ".join(wanted.bios)
        yield Term("bios", "BIOS", ordered, server.bios or UNREAD, met, "order_firmware")
    yield from _disks(wanted.disks, server.disks)


def _memory(gigabytes: float, server: Server) -> Term:
    """By the memory map, where there is one: what the kernel reserves hides a small DIMM."""
    ordered = f"{gigabytes / KIB:g} TB" if gigabytes % 512 == 0 < gigabytes // KIB else None
    term = Term("ram", "RAM", ordered or f"{gigabytes:g} GB", UNREAD, None, "order_ram")
    fitted, usable, allowed = server.fitted_memory_bytes, server.memory_bytes, rules().ram
    if fitted and fitted >= (usable or 0):
        size, how, reserved = fitted / GIB, "fitted", allowed.outside_the_map
    elif usable:
        size, how, reserved = usable / GIB, "usable", allowed.kept_by_the_kernel
    else:
        return term
    met = size >= gigabytes * (1 - reserved) - allowed.kept_besides
    return term._replace(delivered=f"{size:.0f} GB {how}", met=met)


def is_of_size(disk: Disk, size: float | None) -> bool:
    return not size or abs((disk.size_bytes or 0) / size - 1) <= rules().disk_size_tolerance


def _disks(lines: Sequence[DiskLine], disks: list[Disk] | None) -> Iterator[Term]:
    """At least so many, since an order may not list the drives that a host boots from."""
    spare, taken = list(disks or ()), {}
    for line in sorted(lines, key=lambda line: not line.size):
        taken[id(line)] = [disk for disk in spare if is_of_size(disk, line.size)][: line.count]
        spare = [disk for disk in spare if disk not in taken[id(line)]]
    sizes = dict.fromkeys(drive_size(disk.size_bytes) or "an unknown size" for disk in spare)
    for number, line in enumerate(lines, 1):
        found, size = len(taken[id(line)]), drive_size(round(line.size or 0))
        met: bool | None = found == line.count
        delivered = str(found) + ("" if met or not spare else f", and others of {listed(sizes)}")
        if disks is None:
            delivered, met = UNREAD, None
        elif not met and found + sum(disk.size_bytes is None for disk in spare) >= line.count:
            met = None
        title = f"NVMe drives of {size}" if size else "NVMe drives"
        key = _numbered("disks", number)
        yield Term(key, title, str(line.count), delivered, met, "disks_missing")


def _network(lines: Sequence[PortLine], network: Network) -> Iterator[Term]:
    is_unread = not network.ports and "ports" in network.unavailable
    for number, (line, ports) in enumerate(fill(lines, network.ports), 1):
        key, title, found = _numbered("ports", number), f"Ports of {line.kind}", len(ports)
        count = Term(key, title, str(line.count), str(found), found == line.count, "ports_missing")
        yield count._replace(delivered=UNREAD, met=None) if is_unread else count
        ordered = f"{line.rate:g} Gb/s" if line.rate else "active"
        for port in ports:
            met = None if line.rate and port.is_active and not port.rate_gbps else meets(port, line)
            term = Term("port", "Port's link", ordered, condition(port), met, cause_of(port))
            yield term._replace(part=port.subject)
            if line.firmware:
                version, versions = port.firmware, " or ".join(line.firmware)
                met = version.split()[0] in line.firmware if version else None
                term = Term("port_firmware", "Port's firmware", versions, version or UNREAD, met)
                yield term._replace(cause="order_firmware", part=port.subject)
