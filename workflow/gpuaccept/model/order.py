"""The order: what was bought."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Self

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from pydantic import BeforeValidator, Field, field_validator, model_validator

from gpuaccept.model.catalogue import (
    PcieLink,
    find_models,
    misspelt_models,
    name_words,
    shipped_models,
)
from gpuaccept.model.delivery_note import listed_serials, read_serials
from gpuaccept.model.documents import read_form
from gpuaccept.model.hostnames import HostSet, expand_hosts, in_host_set
from gpuaccept.model.inventory import Card
from gpuaccept.model.limits import Limit
from gpuaccept.model.order_parts import OneOrMore, PortLine, ServerTerms
from gpuaccept.model.record import Reading, Record, StrictInput, Words
from gpuaccept.model.units import Day, Duration, Gigabytes, Watts

_LINK = re.compile(r"(?i)(?:pci-?e\s*)?(?:(?:gen\s*)?(\d)(?:\.0)?)?[\s,]*(?:x\s*(\d+))?")
_CLAUSE = re.compile(r"(==?|!=|<=)?\s*[Rr]?\s*((?:\d+\.)*)(\d+)(?:\.[x*])?")


def _link(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = _LINK.fullmatch(value.strip())
    if not match or not any(match.groups()):
        raise ValueError(f"'{value}' is not a link such as Gen5 x16")
    return {"generation": match[1], "width": match[2]}


class OrderLine(StrictInput):
    """Cards of one model. `count` is for each host."""

    model: str = Field(min_length=1)
    count: int = Field(ge=1)
    memory: Gigabytes | None = None
    pcie: (
        Annotated[PcieLink, BeforeValidator(_link, json_schema_input_type=PcieLink | str)] | None
    ) = None
    nvlinks: int | None = Field(default=None, ge=0)
    ecc: bool | None = None
    vbios: Words | None = None
    power_limit: Watts | None = None
    peer_access: bool | None = None
    hosts: HostSet | None = None

    @field_validator("memory", "power_limit")
    @classmethod
    def _above_zero(cls, amount: float) -> float:
        if not amount:
            raise ValueError("must be above zero")
        return amount


class Order(StrictInput):
    reference: str | None = None
    supplier: str | None = None
    return_by: Day | None = None
    hosts: HostSet | None = None
    gpus: Annotated[list[OrderLine], OneOrMore] = Field(min_length=1)
    leave_out: Annotated[list[str], OneOrMore] = []  # by name, index, UUID or slot
    driver: str | None = None
    burn: Duration | None = None  # of all a host's cards at once
    serials: str | list[str] | None = None  # the delivery note's file, or the serials themselves
    limits: list[Limit] = []
    server: Annotated[list[ServerTerms], OneOrMore] = []
    network: Annotated[list[PortLine], OneOrMore] = []

    @field_validator("driver")
    @classmethod
    def _version_range(cls, text: str) -> str:
        driver_range(text)
        return text

    def server_for(self, host: str) -> ServerTerms | None:
        """An entry that names the host comes before one for all."""
        entries = sorted(self.server, key=lambda entry: entry.hosts is None)
        return next((each for each in entries if in_host_set(host, each.hosts)), None)

    def network_for(self, host: str) -> list[PortLine]:
        return [line for line in self.network if in_host_set(host, line.hosts)]

    def leaves_out(self, card: Card) -> bool:
        words = name_words(card.name or "")
        return any(
            card.answers_to(entry) or frozenset() < name_words(entry) <= words
            for entry in self.leave_out
        )


class OrderInForce(Record):
    """An order with its delivery note read, so that a run folder needs neither file."""

    order: Order
    serials: list[str] | None = None


def terms_of(order: OrderInForce | None) -> str | None:
    """Equal for the same order, wherever its delivery note was kept."""
    if order is None:
        return None
    # Stored runs hold digests of this text, from before an order could have these keys.
    unstated = {key for key in ("server", "network") if not getattr(order.order, key)}
    return order.model_dump_json(exclude={"order": {"serials", *unstated}})


def driver_range(text: str) -> SpecifierSet:
    """'>=580.65, <590' as written; a bare '580' or '580.65' means any release of it."""
    clauses = text.replace("≥", ">=").replace("≤", "<=").split(",")
    try:
        if allowed := SpecifierSet(",".join(map(_with_its_releases, clauses))):
            return allowed
    except InvalidSpecifier:
        pass
    raise ValueError(f"'{text}' is not a version or a range such as '>=580.65'")


def _with_its_releases(clause: str) -> str:
    """580.65.06 is a release of 580.65: it meets '<=580.65', and does not meet '!=580.65'."""
    match = _CLAUSE.fullmatch(clause.strip())
    if not match:
        return clause
    sign, stem, last = match.groups()
    if sign == "<=":
        return f"<{stem}{int(last) + 1}"
    return f"{'!=' if sign == '!=' else '=='}{stem}{last}.*"


class _NewOrder(Order):
    """Checked on the way in only: a stored order outlives the catalogue and these rules."""

    @field_validator("gpus")
    @classmethod
    def _one_model_each(cls, lines: list[OrderLine]) -> list[OrderLine]:
        for line in lines:
            found = find_models(line.model, shipped_models())
            if line.memory and len(found) > 1:
                found = [model for model in found if model.memory == line.memory] or found
            if len(found) > 1:
                names = ", ".join(model.name for model in found)
                raise ValueError(f"model '{line.model}' is ambiguous: it could be {names}")
            if not found and (meant := misspelt_models(line.model, shipped_models())):
                raise ValueError(f"unknown model '{line.model}'. Did you mean '{meant[0].name}'?")
            line.model = found[0].name if found else line.model
        return lines

    @field_validator("burn", mode="before")
    @classmethod
    def _with_its_unit(cls, burn: object) -> object:
        """A contract's 24 is hours, and a setting's is seconds."""
        if re.fullmatch(r"[\d.]+", str(burn)):
            raise ValueError(f"'{burn}' needs a unit, as in {burn}h")
        return burn

    @field_validator("server")
    @classmethod
    def _one_for_each_host(cls, entries: list[ServerTerms]) -> list[ServerTerms]:
        if sum(entry.hosts is None for entry in entries) > 1:
            raise ValueError("two entries are for all hosts: join them, or give each its 'hosts'")
        named = Counter(host for each in entries if each.hosts for host in expand_hosts(each.hosts))
        if twice := next((host for host, count in named.items() if count > 1), None):
            raise ValueError(f"two entries are for {twice}: a host takes all its terms from one")
        return entries

    @model_validator(mode="after")
    def _of_its_own_hosts(self) -> Self:
        """Terms for a mistyped host would never be judged."""
        covered = [line.hosts or self.hosts for line in self.gpus]
        for key in ("server", "network"):
            for pattern in filter(None, (entry.hosts for entry in getattr(self, key))):
                for host in expand_hosts(pattern):
                    if not any(in_host_set(host, each) for each in covered):
                        raise ValueError(f"'{key}' names {host}, for which no GPUs are ordered")
        return self


def read_order(path: Path, reading: Reading | None = None) -> OrderInForce:
    order = read_form(_NewOrder, path, reading)
    if order.serials is None:
        return OrderInForce(order=order)
    if isinstance(order.serials, str) and not re.fullmatch(r"[\d\s,;.Ee+]*", order.serials):
        note = path.parent / Path(order.serials.replace("\\", "/")).expanduser()
        return OrderInForce(order=order, serials=read_serials(note))
    cells = [order.serials] if isinstance(order.serials, str) else order.serials
    return OrderInForce(order=order, serials=listed_serials(cells, f"{path}: serials"))
