"""A host's RDMA network: its ports, the GPU nearest to each, and what would keep jobs off them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpuaccept.hardware.linux import pci, ports
from gpuaccept.hardware.linux.allowance import locked_memory
from gpuaccept.hardware.linux.files import entries, number, text
from gpuaccept.model.inventory import Card
from gpuaccept.model.network import DriverlessCard, Network, Port

_RDMA_CLASSES = ("0x0207", "0x0208", "0x0c06")  # InfiniBand, a fabric, and InfiniBand of old
_ETHERNET_CLASS, _EFA, _MELLANOX = "0x0200", "1d0f:efa", "15b3:"
# ConnectX-3, the small Lx cards, and the virtual functions that clouds give guests for TCP.
_PLAIN_ETHERNET = r"15b3:(100.|1015|101f|101[468ace])"
_PEER_MEMORY = ("nvidia_peermem", "nv_peer_mem", "efa_nv_peermem")
_DMA_BUF_SINCE = 5, 12


def describe(cards: Sequence[Card], root: Path) -> Network:
    network = Network(
        ports=[ports.described(port, root) for port in ports.identities(root)],
        driverless=list(_driverless(root)),
        locked_memory_bytes=locked_memory(root),
    )
    _find_nearest_gpus(network.ports, cards, root)
    if not pci.devices(root):
        network.unavailable["driverless"] = "the kernel shows no PCI bus"
    if network.ports:
        network.gpudirect = _gpudirect(cards, root)
        if network.gpudirect is None:
            network.unavailable["gpudirect"] = "only a transfer between hosts can tell"
    return network


def _driverless(root: Path) -> Iterator[DriverlessCard]:
    """An Ethernet function with no port, while mlx5_ib is loaded, is in a bond or has RoCE off."""
    shown = {pci.address_of(device) for device in entries(root / ports.CLASS)}
    shown |= {ports.parent_of(address, root) for address in shown}
    has_module = (root / "sys/module/mlx5_ib").exists()
    for path in pci.devices(root):
        if path.name in shown or (path / "infiniband").exists() or (path / "physfn").exists():
            continue
        kind, driver = (text(path / "class") or "")[:6], pci.driver(path)
        pci_id = ":".join((text(path / name) or "")[2:] for name in ("vendor", "device"))
        has_roce = pci_id.startswith(_MELLANOX) and not re.fullmatch(_PLAIN_ETHERNET, pci_id)
        lacks_roce = has_roce and kind == _ETHERNET_CLASS and not (driver and has_module)
        if kind in _RDMA_CLASSES or pci_id.startswith(_EFA) or lacks_roce:
            yield DriverlessCard(pci_address=path.name, pci_id=pci_id, driver=driver)


def _closeness(port: Port, gpu: str, root: Path) -> tuple[int, bool]:
    """How much of the way to the CPU they share, and whether they are on one NUMA node."""
    ours, theirs = (pci.device(each or "", root).resolve() for each in (port.pci_address, gpu))
    shared = Path(os.path.commonpath([ours, theirs]))
    depth = sum(part.startswith("pci") or ":" in part for part in shared.parts)
    return depth, port.numa_node is not None and port.numa_node == number(theirs / "numa_node")


def _find_nearest_gpus(found: Sequence[Port], cards: Sequence[Card], root: Path) -> None:
    """Like cards that are as near to several GPUs take one each. A guest's flat bus tells none."""
    gpus = {c.index: c.pci_address for c in cards if c.index is not None and c.pci_address}
    taken: Counter[tuple[object, int]] = Counter()
    for port in (port for port in found if port.pci_address and gpus):
        closeness = {index: _closeness(port, address, root) for index, address in gpus.items()}
        best, kind = max(closeness.values()), (port.model, port.link_layer)
        nearest = [index for index in gpus if closeness[index] == best]
        if len(nearest) < len(gpus) or len(gpus) == 1 or best[0] > 1:
            port.nearest_gpu = min(nearest, key=lambda index: taken[kind, index])
            taken[kind, port.nearest_gpu] += 1


def _gpudirect(cards: Sequence[Card], root: Path) -> str | None:
    """DMA-BUF takes NVIDIA's open kernel module, and Linux 5.12 or a backport of it."""
    if cards and all("GeForce" in (card.name or "") for card in cards):
        return "none"
    if loaded := [name for name in _PEER_MEMORY if (root / "sys/module" / name).exists()]:
        return loaded[0]
    driver = text(root / "proc/driver/nvidia/version")
    if driver and "Open Kernel Module" not in driver:
        return "none"
    release = re.findall(r"\d+", text(root / "proc/sys/kernel/osrelease") or "")
    return "DMA-BUF" if driver and tuple(map(int, release[:2])) >= _DMA_BUF_SINCE else None
