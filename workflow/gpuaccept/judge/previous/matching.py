"""Which host and card of an earlier run is which of this run's."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from gpuaccept.judge.case import GpuCase, HostCase
from gpuaccept.model.inventory import Card
from gpuaccept.model.parts import identifiers
from gpuaccept.model.record import REDACTED


@dataclass(eq=False)
class PlacedCard:
    """A card in its host. Without `gpu`, it was seen but not tested."""

    host: HostCase
    card: Card
    gpu: GpuCase | None

    def __str__(self) -> str:
        card = self.card
        label = f"serial {card.serial}" if card.serial else card.uuid
        return ", ".join(filter(None, (card.name, label))) or "an unidentified card"

    @property
    def place(self) -> str:
        index = "" if self.card.index is None else f"GPU {self.card.index}"
        return " at ".join(filter(None, (index, self.card.pci_address)))


class Matches(NamedTuple):
    """`hosts` and `cards` lead from this run's to the earlier run's."""

    hosts: dict[HostCase, HostCase]
    cards: dict[PlacedCard, PlacedCard]
    new: list[PlacedCard]
    gone: list[PlacedCard]


def _placed_cards(hosts: Iterable[HostCase]) -> list[PlacedCard]:
    found = []
    for host in hosts:
        for card in host.all_cards:
            gpu = host.gpu_of(card)
            if gpu:  # the query may know what the survey did not
                keys = {"name", "uuid", "serial", "pci_address"}
                card = card.model_copy(
                    update=gpu.device.model_dump(include=keys, exclude_none=True)
                )
            found.append(PlacedCard(host, card, gpu))
    return found


def _unique(
    found: Iterable[PlacedCard], key: Callable[[PlacedCard], Hashable]
) -> dict[Hashable, PlacedCard]:
    """An identifier that several cards share, such as one board's serial, identifies none."""
    groups: dict[Hashable, list[PlacedCard]] = {}
    for placed in found:
        groups.setdefault(key(placed), []).append(placed)
    return {value: group[0] for value, group in groups.items() if value and len(group) == 1}


def _may_be_same(ours: PlacedCard, theirs: PlacedCard) -> bool:
    """Of two cards in one place, whether nothing that both runs recorded tells them apart."""
    names = {name.lower().removeprefix("nvidia ") for s in (ours, theirs) if (name := s.card.name)}
    known = zip(identifiers(ours.card), identifiers(theirs.card), strict=True)
    return len(names) < 2 and all(one == other for one, other in known if one and other)


def _match_hosts(
    ours: list[HostCase], theirs: list[HostCase], cards: dict[PlacedCard, PlacedCard]
) -> dict[HostCase, HostCase]:
    """By name; failing that by a shared card, since new machines get renamed."""
    if len(ours) == len(theirs) == 1:
        return {ours[0]: theirs[0]}
    named = {host.name.lower(): host for host in theirs}
    hosts = {host: named[host.name.lower()] for host in ours if host.name.lower() in named}
    for placed, earlier in cards.items():
        if placed.host not in hosts and earlier.host not in hosts.values():
            hosts[placed.host] = earlier.host
    return hosts


def match(ours: list[HostCase], theirs: list[HostCase]) -> Matches:
    """By UUID, then by serial. Only cards that neither can tell apart match by their place."""
    now, before = _placed_cards(ours), _placed_cards(theirs)
    cards: dict[PlacedCard, PlacedCard] = {}

    def pair_by(key: Callable[[PlacedCard], Hashable], doubtful: bool = False) -> None:
        taken = set(cards.values())
        earlier = _unique(before, key)
        for value, placed in _unique(now, key).items():
            other = earlier.get(value)
            free = other and other not in taken and placed not in cards
            sure = not doubtful and REDACTED not in str(value).lower()  # exports reuse these
            if other and free and (sure or _may_be_same(placed, other)):
                cards[placed] = other

    pair_by(lambda placed: identifiers(placed.card)[0])
    pair_by(lambda placed: identifiers(placed.card)[1])
    hosts = _match_hosts(ours, theirs, cards)

    def in_host(placed: PlacedCard, place: object) -> Hashable:
        return None if place is None else (hosts.get(placed.host, placed.host), place)

    pair_by(lambda placed: in_host(placed, placed.card.pci_address), doubtful=True)
    pair_by(lambda placed: in_host(placed, placed.card.index), doubtful=True)
    kept, paired = set(cards.values()), set(hosts.values())
    return Matches(
        hosts,
        {placed: cards[placed] for placed in now if placed in cards},
        new=[placed for placed in now if placed not in cards],
        gone=[placed for placed in before if placed not in kept and placed.host in paired],
    )
