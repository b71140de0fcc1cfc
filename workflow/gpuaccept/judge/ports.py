"""Which of a host's ports are the ones that an order, or its fleet, expects."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuaccept.model.equipment import line_rate
from gpuaccept.model.network import Port
from gpuaccept.model.order_parts import PortLine


class Filled(NamedTuple):
    """A line, with the ports that meet it and those that are evidently meant to."""

    line: PortLine
    ports: list[Port]


def condition(port: Port) -> str:
    """Its rate, or why it has none."""
    if port.is_active:
        return line_rate(port) or "active"
    detail = f" ({port.physical_state})" if port.physical_state else ""
    return f"{(port.state or 'in an unknown state').lower()}{detail}"


def meets(port: Port, line: PortLine) -> bool:
    return port.is_active and (port.rate_gbps or 0) >= (line.rate or 0)


def cause_of(port: Port) -> str:
    return "port_slow" if port.is_active else "port_down"


def fill(lines: Sequence[PortLine], ports: Sequence[Port]) -> list[Filled]:
    """The most demanding line chooses first. Ports that are left over are unused by design."""
    spare, taken = list(ports), {}
    for line in sorted(lines, key=lambda line: (-(line.rate or 0), not line.link_layer)):
        able = [port for port in spare if line.link_layer in (None, port.link_layer)]
        good = sorted((port for port in able if meets(port, line)), key=lambda p: _fit(p, line))
        chosen = good[: line.count]
        chosen += _meant(line.count - len(chosen), [p for p in able if p not in good], good)
        taken[id(line)] = [port for port in spare if port in chosen]
        spare = [port for port in spare if port not in chosen]
    return [Filled(line, taken[id(line)]) for line in lines]


def _fit(port: Port, line: PortLine) -> tuple[bool, float]:
    return bool(line.firmware) and port.firmware not in line.firmware, port.rate_gbps or 0


def _meant(lacking: int, others: list[Port], good: list[Port]) -> Iterator[Port]:
    """Those like the good ones, the nearest to working first. Of too many, none is blamed."""
    kinds = {(port.model, port.link_layer) for port in good}
    like = [port for port in others if not good or (port.model, port.link_layer) in kinds]
    for rank in sorted(set(map(_distance, like))):
        alike = [port for port in like if _distance(port) == rank]
        if len(alike) > lacking:
            return
        lacking -= len(alike)
        yield from alike


def _distance(port: Port) -> tuple[bool, bool, bool, float]:
    rate = (port.rate_gbps or 0) if port.is_active else 0
    return not port.is_active, port.state == "DOWN", port.physical_state == "Disabled", -rate
