"""Repairs and replacements, as someone recorded them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field, model_validator

from gpuaccept.model.delivery_note import plain_serial
from gpuaccept.model.documents import decode, parse_yaml, read_bytes, validate
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import HostSet, in_host_set
from gpuaccept.model.inventory import Card, Host
from gpuaccept.model.parts import goes_by, identifiers, is_same_part, serial_key
from gpuaccept.model.record import StrictInput, Words
from gpuaccept.model.units import Day

_ROUNDED = re.compile(r"\b\d[.,]\d+[Ee]\+?\d+\b")
_CUT_SHORT = re.compile(r"""(?m)^[ -]*(?:action|reference): +[^'"#\s][^#\n]*(?<! ) (#\d+)""")


def _as_pasted(value: object) -> object:
    """Each may be spelt as on a delivery note."""
    if isinstance(value, list):
        return list(map(_as_pasted, value))
    if not isinstance(value, str):
        return value
    if rounded := _ROUNDED.search(value):
        raise ValueError(f"a spreadsheet has rounded '{rounded[0]}': write the serial in full")
    return plain_serial(value).replace(";", " ")


def _not_zeros(serials: list[str]) -> list[str]:
    for serial in serials:
        if not serial_key(serial):
            raise ValueError(f"'{serial}' is not a serial number")
    return serials


_Serials = Annotated[Words, BeforeValidator(_as_pasted), AfterValidator(_not_zeros)]
_Board = Annotated[Literal["baseboard"], BeforeValidator(lambda word: str(word).strip().lower())]


class Repair(StrictInput):
    """Work on a host or on parts of it, or parts that took the place of others."""

    host: HostSet | None = None
    serial: _Serials = []  # or UUID
    replaced_by: _Serials = []  # one for each `serial`
    replaced: _Board | None = None  # every card of `host`
    action: str | None = Field(default=None, min_length=1)
    date: Day | None = None  # in UTC
    reference: str | None = None
    recorded: AwareDatetime | None = None  # when it was first read: it mends no later failure

    @model_validator(mode="before")
    @classmethod
    def _no_blank_serial(cls, data: object) -> object:
        if isinstance(data, dict) and data.get("host") and data.get("serial", []) in (None, ""):
            raise ValueError(
                "'serial' is blank, which would make it a repair of the whole host. "
                "Fill it in, or take the key out if that is meant"
            )
        return data

    @model_validator(mode="after")
    def _says_what_and_where(self) -> Self:
        if self.replaced and not self.host:
            raise ValueError("give the 'host' whose baseboard was replaced")
        if not (self.host or self.serial):
            raise ValueError("give the 'serial' of the part, or the 'host'")
        if not (self.action or self.replaced_by or self.replaced):
            raise ValueError("give the 'action', or the serial that it was 'replaced_by'")
        paired = self.serial or not self.replaced
        if self.replaced_by and paired and len(self.replaced_by) != len(self.serial):
            raise ValueError("give one 'serial' for each of 'replaced_by', in the same order")
        if same := {*map(serial_key, self.serial)} & {*map(serial_key, self.replaced_by)}:
            raise ValueError(f"{min(same)} cannot replace itself: for a repair, give the 'action'")
        return self

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """Each serial that left, with the one that came."""
        return list(zip(self.serial, self.replaced_by, strict=False))

    @property
    def as_written(self) -> str:
        return self.model_dump_json(exclude={"recorded"})


class Repairs(StrictInput):
    repairs: list[Repair] = []

    @model_validator(mode="after")
    def _one_for_one(self) -> Self:
        pairs = {tuple(map(serial_key, pair)) for each in self.repairs for pair in each.pairs}
        for side, how in enumerate(("is replaced by", "replaces")):
            serials = sorted(pair[side] for pair in pairs)
            if twice := next((one for one, other in pairwise(serials) if one == other), None):
                raise ValueError(f"{twice} {how} two different parts")
        return self


def read_repairs(path: Path, known: Iterable[Repair] = ()) -> list[Repair]:
    """An entry that is `known` from an earlier run keeps the time at which it was first read."""
    data = parse_yaml(text := decode(read_bytes(path), path), str(path))
    if cut := _CUT_SHORT.search(text):
        line = text.count("\n", 0, cut.start()) + 1
        raise UsageError(f"{path}, line {line}: YAML takes '{cut[1]}' for a comment: add quotes")
    if data is None:
        raise UsageError(f"{path}: the file is empty")
    if isinstance(data, dict) and data.keys() & Repair.model_fields.keys():
        data = [data]
    repairs = validate(Repairs, data if isinstance(data, dict) else {"repairs": data}, str(path))
    unclaimed, now = list(known), datetime.now(UTC)
    for repair in repairs.repairs:
        if same := next((each for each in unclaimed if each.as_written == repair.as_written), None):
            unclaimed.remove(same)
        repair.recorded = repair.recorded or (same.recorded if same else now)
    return repairs.repairs


def joined_repairs(lists: Iterable[Sequence[Repair]]) -> list[Repair]:
    """Each entry as often as any one list has it, and as it was first read."""
    found: dict[tuple[str, int], Repair] = {}
    for repairs in lists:
        texts = [each.as_written for each in repairs]
        for place, repair in enumerate(repairs):
            key = texts[place], texts[:place].count(texts[place])
            held = found.setdefault(key, repair)
            if repair.recorded and held.recorded and repair.recorded < held.recorded:
                found[key] = repair
    return [found[key] for key in sorted(found)]


def successors(serial: str, repairs: Iterable[Repair]) -> list[str]:
    """The serial, then each that has taken its place in turn."""
    following = {serial_key(old): new for repair in repairs for old, new in repair.pairs}
    chain = [serial]
    while new := following.pop(serial_key(chain[-1]), None):
        chain.append(new)
    return chain


def serials_due(note: Iterable[str], repairs: Sequence[Repair], cards: Iterable[Card]) -> list[str]:
    """A delivery note after its replacements, but for cards that have not left yet."""
    here = {serial_key(card.serial or "") for card in cards}
    chains = (successors(serial, repairs) for serial in note)
    return [next((s for s in chain if serial_key(s) in here), chain[-1]) for chain in chains]


def with_boards(repairs: Sequence[Repair], surveys: Mapping[str, Sequence[Host]]) -> list[Repair]:
    """Spell out each replaced baseboard card by card, from its host's surveys in order of time."""
    swaps = {host: list(pairwise(_boards(seen))) for host, seen in surveys.items()}
    spelt = []
    for repair in repairs:
        is_board = repair.replaced and not repair.serial
        hosts = [host for host in swaps if swaps[host] and in_host_set(host, repair.host)]
        boards = [_spelt_out(repair, host, *swaps[host].pop(0)) for host in hosts if is_board]
        spelt += boards or [repair]
    return spelt


def _boards(surveys: Sequence[Host]) -> list[list[Card]]:
    """The cards that were seen on each board in turn. A survey may have missed some."""
    boards: list[list[Card]] = []
    for survey in surveys:
        cards = [card for card in survey.cards if any(identifiers(card))]
        if boards and any(is_same_part(old, new) for old in boards[-1] for new in cards):
            boards[-1] += cards
        elif cards:
            boards.append(cards)
    return boards


def _spelt_out(repair: Repair, host: str, before: list[Card], after: list[Card]) -> Repair:
    """The last card in each slot, with the first that followed. By index, if the slots changed."""
    has_slots = {c.pci_address for c in before} & {c.pci_address for c in after} - {None}
    old, new = (
        {card.pci_address if has_slots else card.index: card for card in cards}
        for cards in (before, after[::-1])
    )
    pairs = [
        (card.serial or card.uuid or "", new[slot].serial or new[slot].uuid or "")
        for slot, card in old.items()
        if slot in new
        if not repair.replaced_by or any(goes_by(new[slot], word) for word in repair.replaced_by)
    ]
    serials = {"serial": [old for old, _ in pairs], "replaced_by": [new for _, new in pairs]}
    return repair.model_copy(update={"host": host, **serials})
