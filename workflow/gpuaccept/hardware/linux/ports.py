"""RDMA ports, from /sys/class/infiniband."""

import re
from pathlib import Path

from gpuaccept.hardware.linux import pci
from gpuaccept.hardware.linux.files import entries, number, numbered, text
from gpuaccept.model.network import INFINIBAND, Port

CLASS = "sys/class/infiniband"
_NOT_A_PORT = r"smi.*"  # a second device of a ConnectX-8, for the subnet manager alone
# The card on a B200's or a B300's baseboard, whose active ports lead only to the NVSwitches.
_SWITCH_MANAGERS = ("MT_0000001121", "NVD0000000079")
_MOST_PORTS = 2  # a card that shows more is standing in for its virtual functions


def parent_of(address: str | None, root: Path) -> str | None:
    """The physical function, if this is a virtual one."""
    parent = pci.device(address or "", root) / "physfn"
    return parent.resolve().name if parent.exists() else None


def _devices(root: Path) -> list[tuple[Path, str | None]]:
    """With their addresses. Virtual functions count only where their card's own port is hidden."""
    shown = [(path, pci.address_of(path)) for path in entries(root / CLASS)]
    addresses = {address for _, address in shown if address}
    own = [
        (path, address)
        for path, address in shown
        if parent_of(address, root) not in addresses
        if ".sf." not in (path / "device").resolve().name
        if not re.fullmatch(_NOT_A_PORT, path.name)
        if text(path / "board_id") not in _SWITCH_MANAGERS
    ]
    return sorted(own, key=lambda each: each[1] or "")


def _guid(device: Path, port: int, link_layer: str | None) -> str | None:
    """An Ethernet port's GIDs come and go with its addresses, so it takes its device's GUID."""
    gid = text(device / f"ports/{port}/gids/0") if link_layer == INFINIBAND else None
    if gid and gid[20:].strip("0:"):
        return gid[20:]
    guid = text(device / "node_guid") or ""
    return guid + (f"/{port}" if port > 1 else "") if guid.strip("0:") else None


def _interface(device: Path, port: int) -> str | None:
    """A bond, or the parent of soft-RoCE, is not among the card's own interfaces."""
    own = [n for n in entries(device / "device/net") if (number(n / "dev_port") or 0) == port - 1]
    named = text(device / f"ports/{port}/gid_attrs/ndevs/0") or text(device / "parent")
    if own and (own[0] / "bonding_slave").exists() and "bond" in device.name:
        return named or (own[0] / "master").resolve().name
    return named or min((each.name for each in own), key=len, default=None)


def identities(root: Path) -> list[Port]:
    """In the order of the bus, with what the kernel knows without asking the cards."""
    found = []
    for device, address in _devices(root):
        ports = list(numbered(device / "ports"))
        for port in ports if len(ports) <= _MOST_PORTS else ports[:1]:
            link_layer = text(device / f"ports/{port}/link_layer")
            found.append(
                Port(
                    name=device.name + (f":{port}" if port > 1 else ""),
                    device=device.name,
                    number=port,
                    link_layer=link_layer,
                    model=text(device / "board_id") or text(device / "hca_type") or None,
                    guid=_guid(device, port, link_layer),
                    interface=_interface(device, port),
                    pci_address=address,
                )
            )
    return found


def folder_of(port: Port, root: Path) -> Path:
    return root / CLASS / f"{port.device}/ports/{port.number}"


def _word(path: Path) -> str | None:
    """'4: ACTIVE' as 'ACTIVE'."""
    return (text(path) or "").rpartition(": ")[2] or None


def described(port: Port, root: Path) -> Port:
    folder, address = folder_of(port, root), port.pci_address
    rate = re.match(r"(\d+(?:\.\d+)?) Gb/s", text(folder / "rate") or "")
    readings = {
        "state": _word(folder / "state"),
        "physical_state": _word(folder / "phys_state"),
        "rate_gbps": float(rate[1]) or None if rate else None,
        "firmware": text(folder.parents[1] / "fw_ver") or None,
        "numa_node": number(pci.device(address, root) / "numa_node") if address else None,
    }
    links = pci.part_links(parent_of(address, root) or address, root)
    return port.model_copy(update={**readings, **links})
