"""The most that can pass between hosts: the ports' lines, or the PCIe links behind them."""

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.ceilings import Ceiling, ceiling_of
from gpuaccept.judge.links import link_rate
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.inventory import Link

_PCIE_PAYLOAD = 0.85  # of a link's rate, when a network card reads or writes through it
_TCP_GBPS = 10.0  # what any server's CPU can feed to NCCL's sockets


def line_ceiling(host: HostCase, found: Measurement) -> Ceiling | None:
    """Its context has the line's rate, the card's link, a GPU, and the number of such lines."""
    facts = {key: value for key, value in found.context.items() if isinstance(value, int | float)}
    if not (line := facts.get("line_gbps")):
        return None
    bounds = [(line, f"a line of {line:g} Gb/s")]
    if found.context.get("rdma") is False:
        bounds.append((_TCP_GBPS, f"{_TCP_GBPS:g} Gb/s, which any CPU can carry by TCP"))
    link = Link.model_validate({key: facts.get(f"pcie_{key}") for key in Link.model_fields})
    if rate := link_rate(link):
        bounds.append((8 * _PCIE_PAYLOAD * rate, f"the network card's PCIe {link}"))
    gpu = host.gpus.get(int(facts.get("gpu", -1)))
    if gpu and (own := ceiling_of("pcie", [gpu], None)):
        bounds.append((8 * _PCIE_PAYLOAD * own.value, f"the GPU's {own.basis}"))
    (most, basis), lines = min(bounds), facts.get("lines", 1)
    scale = lines / 8 if found.unit == "GB/s" else lines
    basis += f", {lines:g} times" if lines > 1 else ""
    return Ceiling(most * scale, line * facts.get("all_lines", 1) * scale / lines, basis)
