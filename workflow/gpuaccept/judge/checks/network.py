"""A host's RDMA ports against their like and their PCIe links, and what NCCL needs to use them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from gpuaccept.judge.case import NETWORK_STAGE, Case, HostCase
from gpuaccept.judge.checks.server import mixed_firmware
from gpuaccept.judge.links import falls_short, link_rate
from gpuaccept.judge.ports import condition, fill, kind_of
from gpuaccept.judge.rules import rules
from gpuaccept.model.network import DriverlessCard, Network, Port, carrying_ports
from gpuaccept.model.units import GIB, counted, show_bytes
from gpuaccept.model.verdict import Check, Status

_CABLED = ("INIT", "ARMED")  # the link is up, and no subnet manager has taken it in
_FOR_GUESTS = ("vfio-pci", "pci-stub")


def check_network(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        if (network := host.network) is None:
            continue
        carrying = carrying_ports(network.ports)
        filled = fill(host.port_lines, network.ports)
        ordered = [port for _, ports in filled for port in ports]
        rated = [port for line, ports in filled if line.rate for port in ports]
        for port in network.ports:
            like = [each for each in network.ports if kind_of(each) == kind_of(port)]
            yield _state(host, port, like, carrying, port in ordered)
            if port.is_active:
                yield from _rate(host, port, like, port in rated)
                yield _link(host, port)
        stated = [port for line, ports in filled if line.firmware for port in ports]
        yield from mixed_firmware(
            host, [port for port in network.ports if port not in stated], NETWORK_STAGE
        )
        yield from (_driverless(host, card) for card in network.driverless)
        if carrying:
            yield _locked_memory(host, network)
            yield _gpudirect(host, network)


def _check_of(host: HostCase, port: Port, id: str, title: str, cause: str) -> partial[Check]:
    about = [port.subject]
    return partial(host.check, id, title=title, subjects=about, stage=NETWORK_STAGE, cause=cause)


def _is_full_set(host: HostCase, ports: Sequence[Port]) -> bool:
    """With one port for each of several GPUs, others of that model are spares or for storage."""
    return 1 < len(ports) == len(host.all_cards)


def _state(
    host: HostCase, port: Port, like: list[Port], carrying: list[Port], is_ordered: bool
) -> Check:
    """An order says which ports are expected. Without one, a port is if most of its like are up."""
    check = _check_of(host, port, "port.state", "Port's state", "port_down")
    stated, up = f"Port {port.name} is {condition(port)}", [p for p in like if p in carrying]
    if port.is_active:
        return check("pass", message=f"Port {port.name} is active.")
    if is_ordered:
        return check("skip", message=f"{stated}, as the order's check tells.")
    if not host.port_lines and port.state in _CABLED:
        return check("warn", message=f"{stated}: it has a link, and is not part of a subnet.")
    if not host.port_lines and 2 * len(up) > len(like) and not _is_full_set(host, up):
        message = f"{stated}, while {len(up)} like it are active."
        return check("warn", message=message, source="siblings")
    return check("skip", message=f"{stated}, and is taken to be unused.")


def _rate(host: HostCase, port: Port, like: list[Port], is_ordered: bool) -> Iterator[Check]:
    """Against the rate of most of its like; in a tie, the higher."""
    rates = Counter(each.rate_gbps for each in like if each.is_active and each.rate_gbps)
    if not port.rate_gbps:
        return
    number, usual = max((count, rate) for rate, count in rates.items())
    status: Status = "pass"
    message = f"Port {port.name} runs at {condition(port)}."
    fast = [each for each in like if each.is_active and each.rate_gbps == usual]
    if port.rate_gbps < usual and not (is_ordered or _is_full_set(host, fast)):
        status = "warn"
        message = f"{message[:-1]}, against {usual:g} Gb/s on {counted(number, 'port')} like it."
    check = _check_of(host, port, "port.rate", "Port's rate", "port_slow")
    yield check(status, message=message, source="siblings")


def _link(host: HostCase, port: Port) -> Check:
    check = _check_of(host, port, "port.link", "Port's PCIe link", "port_link")
    if not (rate := link_rate(port.link)):
        return check("skip", message="The kernel does not report this.", unreported=True)
    message = f"The PCIe link of {port.name} is {port.link}"
    is_degraded = falls_short(port.link, port.slot_link)
    is_narrow = 8 * rate < (port.rate_gbps or 0) and falls_short(port.link, port.own_link)
    message += f", where card and slot allow {port.slot_link}." if is_degraded else "."
    if is_narrow:
        message += f" That carries {8 * rate:.0f} Gb/s, and its line {port.rate_gbps:g}."
    status: Status = "warn" if is_degraded or is_narrow else "pass"
    if is_degraded and is_narrow:
        status = "fail"
    elif status == "warn" and host.is_virtual:
        status, message = "skip", f"{message} A virtual machine may not show the true link."
    return check(status, message=message, source="physics")


def _driverless(host: HostCase, card: DriverlessCard) -> Check:
    holder = f"is held by {card.driver}" if card.driver else "has no driver"
    name = f" ({card.pci_id})" if card.pci_id else ""
    return host.check(
        "network.driver",
        "skip" if card.driver in _FOR_GUESTS else "warn",
        "Network card's driver",
        f"The network card at {card.pci_address}{name} {holder}, and shows no RDMA port.",
        subjects=[card.subject],
        stage=NETWORK_STAGE,
        cause="driverless",
    )


def _locked_memory(host: HostCase, network: Network) -> Check:
    check = partial(host.check, "network.locked_memory", title="Locked memory", stage=NETWORK_STAGE)
    if (limit := network.locked_memory_bytes) is None:
        return check("skip", message="The limit could not be read.", unreported=True)
    if limit < 0:
        return check("pass", message="A process may lock any amount of memory.")
    status: Status = "warn" if limit < rules().ram.locked_below * GIB else "pass"
    message = f"A process may lock {show_bytes(limit)} of memory."
    return check(status, message=message, cause="locked_memory")


def _gpudirect(host: HostCase, network: Network) -> Check:
    check = partial(host.check, "network.gpudirect", title="GPUDirect RDMA", stage=NETWORK_STAGE)
    if network.gpudirect is None:
        return check("skip", message="Whether it is available could not be read.", unreported=True)
    if network.gpudirect != "none":
        return check("pass", message=f"It is available, through {network.gpudirect}.")
    devices = [gpu.device for gpu in host.gpus.values()]
    if all(device.integrated or "GeForce" in (device.name or "") for device in devices):
        return check("skip", message="No GPU that was tested offers it.")
    message = "It is not available, so data between hosts goes through their RAM."
    return check("warn", message=message, cause="no_gpudirect")
