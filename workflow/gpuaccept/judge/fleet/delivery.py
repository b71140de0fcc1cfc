"""The order as a whole: its totals, and its delivery note."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpuaccept.judge.fleet.members import Member
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.order import Order, OrderInForce
from gpuaccept.model.parts import serial_key
from gpuaccept.model.repairs import Repair, serials_due
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check, Status
from gpuaccept.model.wording import listed

_MOST_SERIALS = 32


def check_delivery(
    in_force: OrderInForce | None,
    members: Sequence[Member],
    absent: Sequence[str],
    repairs: Sequence[Repair] = (),
) -> Iterator[Check]:
    if in_force:
        yield from _totals(in_force.order, members, absent)
    if in_force and in_force.serials is not None:
        cards = (card for member in members for card in member.host.all_cards)
        yield _note(in_force.order, serials_due(in_force.serials, repairs, cards), members, absent)


def _term(id: str, title: str, ordered: str, delivered: str, status: Status, cause: str) -> Check:
    return Check(
        id=id,
        status=status,
        title=title,
        message=f"{title}: ordered {ordered}, delivered {delivered}.",
        source="order",
        topic="order",
        cause="delivery_unseen" if status == "missing" else cause,
        ordered=ordered,
        delivered=delivered,
    )


def _totals(order: Order, members: Sequence[Member], absent: Sequence[str]) -> Iterator[Check]:
    """The sums of the hosts' own counts, so that what a waiver excuses there is excused here."""
    ordered: Counter[str] = Counter()
    found: Counter[str] = Counter()
    hosts: dict[str, dict[Status, list[str]]] = defaultdict(lambda: defaultdict(list))
    for member in members:
        for check in member.counts:
            number = (check.delivered or "").partition(",")[0]
            ordered[check.title] += int(check.ordered or 0)
            found[check.title] += int(number) if number.isdecimal() else 0
            hosts[check.title][check.status if number.isdecimal() else "missing"] += [member.name]
    for line in order.gpus:
        for host in (host for host in absent if in_host_set(host, line.hosts or order.hosts)):
            ordered[f"Number of {line.model}"] += line.count
            hosts[f"Number of {line.model}"]["missing"].append(host)
    for title, wanted in ordered.items():
        wrong, unseen = hosts[title]["fail"], hosts[title]["missing"]
        differs = wrong and found[title] != wanted
        status: Status = "fail" if differs else "missing" if unseen else "pass"
        delivered = f"{found[title]:,}" + "".join(
            f"; {what} in {listed(names)}"
            for what, names in (("not as ordered", wrong), ("not counted", unseen))
            if names
        )
        yield _term(
            "order.total", f"{title} in all", f"{wanted:,}", delivered, status, "order_count"
        )


def _note(
    order: Order, serials: list[str], members: Sequence[Member], absent: Sequence[str]
) -> Check:
    """A serial that was not seen may be in a host that was not, or on a card that gave none."""
    hosts = [member.host for member in members]
    cards = [card for host in hosts for card in host.all_cards]
    seen = {serial_key(card.serial or "") for card in cards}
    note = {serial_key(serial): serial for serial in serials}
    lacking = [serial for key, serial in note.items() if key not in seen]
    unread = [c for c in cards if not serial_key(c.serial or "") and not order.leaves_out(c)]
    unseen = absent or any(not host.is_surveyed for host in hosts)
    status: Status = "pass"
    delivered = f"{len(note) - len(lacking):,} found"
    if lacking and not unseen and len(lacking) <= len(unread):
        status, delivered = "skip", f"{delivered}; the rest may be on cards that gave none"
    elif lacking:
        status = "missing" if unseen else "fail"
        delivered += f", and not {listed(lacking, _MOST_SERIALS)}"
    ordered = counted(len(note), "serial number")
    return _term(
        "order.delivery_note", "Delivery note", ordered, delivered, status, "serial_not_found"
    )
