"""Which of a host's ports are the ones that an order, or its fleet, expects."""

from collections.abc import Container, Iterator, Sequence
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


def fill(
    lines: Sequence[PortLine], ports: Sequence[Port], as_usual: Container[str] = ()
) -> list[Filled]:
    """The most demanding line chooses first. Ports that are left over are unused by design.

    `as_usual` names those that are as in most hosts of a fleet, and so are not meant to be faster.
    """
    spare, taken = list(ports), {}
    ranked = sorted(lines, key=lambda line: (-(line.rate or 0), not line.link_layer))
    for line in ranked:
        good = [port for port in _able(spare, line) if meets(port, line)]
        good.sort(key=lambda port: (port.name not in as_usual, *_fit(port, line)))
        taken[id(line)] = good[: line.count]
        spare = [port for port in spare if port not in taken[id(line)]]
    for line in ranked:
        good = taken[id(line)]
        able = (port for port in spare if line.link_layer in (None, port.link_layer))
        odd = [port for port in able if port.name not in as_usual and not meets(port, line)]
        good += list(_meant(line.count - len(good), odd, good))
        spare = [port for port in spare if port not in good]
    return [Filled(line, [port for port in ports if port in taken[id(line)]]) for line in lines]


def kind_of(port: Port) -> tuple[str | None, str | None]:
    return port.model, port.link_layer


def _able(ports: Sequence[Port], line: PortLine) -> list[Port]:
    """Where one model has just as many ports and most are good, no other stands in for it."""
    able = [port for port in ports if line.link_layer in (None, port.link_layer)]
    kinds = dict.fromkeys(map(kind_of, able))
    sets = [[port for port in able if kind_of(port) == kind] for kind in kinds]
    good = [sum(meets(port, line) for port in each) for each in sets]
    is_short = line.count / 2 < max(good, default=0) < line.count
    best = sets[good.index(max(good))] if is_short else []
    return best if len(best) == line.count else able


def _fit(port: Port, line: PortLine) -> tuple[bool, float]:
    return bool(line.firmware) and port.firmware not in line.firmware, port.rate_gbps or 0


def _meant(lacking: int, others: list[Port], good: list[Port]) -> Iterator[Port]:
    """Those like the good ones, before any that is switched off. Of too many, none is blamed."""
    like = [port for port in others if not good or kind_of(port) in map(kind_of, good)]
    for is_off in (False, True):
        alike = [port for port in like if (port.physical_state == "Disabled") == is_off]
        if len(alike) > lacking:
            return
        lacking -= len(alike)
        yield from alike
