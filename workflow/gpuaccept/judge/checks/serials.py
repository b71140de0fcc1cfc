"""Serial numbers against the delivery note."""

from collections.abc import Iterator

from gpuaccept.judge.case import Case, GpuCase
from gpuaccept.model.hostnames import expand_hosts
from gpuaccept.model.order import Order
from gpuaccept.model.parts import serial_key
from gpuaccept.model.repairs import serials_due, successors
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check, Status
from gpuaccept.model.wording import listed


def check_serials(case: Case) -> Iterator[Check]:
    in_force = case.run.criteria.order
    if in_force is None or in_force.serials is None:
        return
    chains = [successors(serial, case.run.criteria.repairs) for serial in in_force.serials]
    noted = {serial_key(serial): chain[0] for chain in chains for serial in chain}
    for gpu in (gpu for gpu in case.gpus if gpu.host.order_lines):
        yield _on_note(gpu, noted)
    if case.hosts:
        cards = (card for host in case.hosts for card in host.all_cards)
        due = serials_due(in_force.serials, case.run.criteria.repairs, cards)
        yield _not_found(case, in_force.order, {serial_key(serial): serial for serial in due})


def _on_note(gpu: GpuCase, note: dict[str, str]) -> Check:
    """`note` leads from a serial to the one on the delivery note that it is, or has replaced."""
    serial = gpu.device.serial or gpu.card.serial or ""
    status: Status = "pass"
    cause, delivered, message = None, "on the note", f"Serial {serial} is on the delivery note."
    if not serial_key(serial):
        status, cause, delivered = "warn", "serial_unknown", "none reported"
        message = "It reports no serial number to look for on the delivery note."
    elif serial_key(serial) not in note:
        status, cause, delivered = "fail", "serial_not_on_note", f"{serial}, which is not"
        message = f"Serial {serial} is not on the delivery note."
    elif serial_key(first := note[serial_key(serial)]) != serial_key(serial):
        message = f"Serial {serial} replaces {first}, which is on the delivery note."
    return gpu.check(
        "order.serial",
        status,
        "Serial number",
        message,
        source="order",
        cause=cause,
        ordered="on the note",
        delivered=delivered,
    )


def _not_found(case: Case, order: Order, note: dict[str, str]) -> Check:
    """A serial that was not seen may be in a host that is not judged here, or on an unread card."""
    hosts = [host for host in case.hosts if host.order_lines]
    cards = [card for host in hosts for card in host.all_cards]
    seen = {serial_key(card.serial) for card in cards if card.serial}
    shapes = set(map(_shape, seen))  # a note may list the server and its disks too
    note = {key: note[key] for key in note if not shapes or _shape(key) in shapes} or note
    absent = [serial for key, serial in note.items() if key not in seen]
    unread = [card for card in cards if not card.serial and not order.leaves_out(card)]
    surveyed = all(host.is_surveyed for host in hosts)
    status: Status = "fail" if absent else "pass"
    delivered = f"{len(note) - len(absent):,} found"
    if absent and not (surveyed and _all_hosts_judged(case, order, len(note))):
        status, delivered = "skip", f"{delivered}; the rest may be in hosts not judged here"
    elif absent and len(absent) <= len(unread):
        status, delivered = "skip", f"{delivered}; the rest may be on cards that gave none"
    elif absent:
        delivered += f", and not {listed(absent)}"
    ordered = counted(len(note), "GPU serial number")
    return Check(
        id="order.delivery_note",
        status=status,
        host=case.hosts[0].name if len(case.hosts) == 1 else "",
        title="Delivery note",
        message=f"The delivery note has {ordered}: {delivered}.",
        source="order",
        cause="serial_not_found",
        ordered=ordered,
        delivered=delivered,
    )


def _shape(key: str) -> tuple[bool, int]:
    return key.isdecimal(), len(key)


def _all_hosts_judged(case: Case, order: Order, noted: int) -> bool:
    """An order that names no hosts covers more of them if its note could fill another."""
    sets = {line.hosts or order.hosts for line in order.gpus}
    if None in sets:
        return noted < sum(line.count for line in order.gpus) * (len(case.hosts) + 1)
    judged = {_short(host.name) for host in case.hosts}
    return all(_short(name) in judged for each in sets if each for name in expand_hosts(each))


def _short(host: str) -> str:
    return host.lower().partition(".")[0]
