"""What two runs of one host say of its drives, ports and NUMA nodes, which may change places."""

from collections.abc import Iterator, Sequence

from gpuaccept.judge.case import NETWORK_STAGE, SERVER_STAGE, HostCase
from gpuaccept.judge.checks.server import ram_differs
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.model.equipment import DISK, FOLDER, PORT
from gpuaccept.model.network import carrying_ports
from gpuaccept.model.parts import Subject
from gpuaccept.model.server import Server
from gpuaccept.model.units import GIB
from gpuaccept.model.verdict import Check

_OF_A_CHOSEN_PORT = ("order.port", "fleet.port")  # another may serve for it later
_RAM = "GiB of RAM"
_IF_LOST = {
    "cores": (SERVER_STAGE, "fewer_cpus"),
    _RAM: (SERVER_STAGE, "less_ram"),
    "drives": (SERVER_STAGE, "disks_missing"),
    "active ports": (NETWORK_STAGE, "ports_missing"),
}


def drives_beneath(part: Subject, entry: Entry) -> list[Subject]:
    """Of a folder. Where that is not known, any drive may be."""
    drives = entry.fitted.get(DISK, []) if part.kind == FOLDER else []
    names = entry.coverage.beneath.get(part.name)
    return [drive for drive in drives if not names or drive.name in names]


def _on_the_bus(host: HostCase) -> set[str | None]:
    cards = host.network.driverless if host.network else []
    return {*(part.pci_address for part in host.fittings), *(card.pci_address for card in cards)}


def why_unseen(check: Check, then: Entry, now: Entry) -> str | None:
    """Why a later run's silence about a part is no pass."""
    for part in check.subjects:
        if part.name in _on_the_bus(then.machine) - _on_the_bus(now.machine):
            return f"has nothing at {part.name}"
        if check.cause == "port_errors" and PORT not in now.fitted:
            return f"did not see whether {part} was up"
    return None


def has_passed_otherwise(check: Check, then: Entry, now: Entry) -> bool:
    """Whether its place has gone, and the same check has passed on those that serve for it."""
    if any(each.id == check.id or each.cause == "ports_missing" for each in now.troubles):
        return False
    if check.id in _OF_A_CHOSEN_PORT:
        return check.ordered in (result[3] for result in now.results.get(check.id, {}).values())
    old, new = then.machine.server, now.machine.server
    if not (old and new and old.memory_bytes and new.memory_bytes):
        return False
    before, after = ({node.subject.place for node in each.nodes} for each in (old, new))
    has_less = _is_less(_RAM, new.memory_bytes, old.memory_bytes)
    is_tested = after <= now.coverage.verified and not has_less
    return is_tested and any(part.place in before - after for part in check.subjects)


def _is_less(noun: str, now: int, then: int) -> bool:
    return now < then and (noun != _RAM or ram_differs(now, then))


def _stock(entry: Entry) -> dict[str, int | None]:
    server, network = entry.machine.server or Server(), entry.machine.network
    return {
        "cores": server.cores,
        _RAM: server.memory_bytes,
        "drives": None if server.disks is None else len(server.disks),
        "active ports": len(carrying_ports(network.ports)) if network else None,
    }


def losses(entries: Sequence[Entry]) -> Iterator[tuple[str, str, str]]:
    """What a host has less of than it once had: the stage that shows it, a cause and a message."""
    stocks = [(_stock(entry), entry.name) for entry in entries]
    for noun, (stage, cause) in _IF_LOST.items():
        seen = [(count, run) for stock, run in stocks if (count := stock[noun]) is not None]
        if seen and _is_less(noun, now := seen[-1][0], (most := max(seen))[0]):
            unit = GIB if noun == _RAM else 1
            had = f"{most[0] / unit:.0f} {noun} of run {most[1]}"
            yield stage, cause, f"It has {now / unit:.0f} of the {had}."
