"""A fleet's ports, by host and rail."""

from typing import Literal

from gpuaccept.model.record import Record
from gpuaccept.model.verdict import Status

PortState = Literal["tested", "untested", "down", "unused", "missing"]
"""`tested` and `untested` ports are up, and data between hosts was or was not timed on them."""


class RailPort(Record):
    name: str = ""
    state: PortState
    status: Status  # the worst that stands against it
    gbps: float | None = None  # in its slower direction
    line_gbps: float | None = None


class RailRow(Record):
    host: str
    ports: list[RailPort | None]  # none where neither it nor most of the others have one


class Rail(Record):
    """One place in like hosts, as most of them have it."""

    name: str
    pci_address: str | None = None
    line_gbps: float | None = None


class RailMap(Record):
    """Hosts whose ports are in the same places."""

    rails: list[Rail]
    rows: list[RailRow]
