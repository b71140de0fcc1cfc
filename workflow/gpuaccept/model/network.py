"""A host's RDMA ports. Any reading may be `None`."""

from collections.abc import Sequence

from gpuaccept.model.inventory import Link
from gpuaccept.model.parts import Subject
from gpuaccept.model.record import Record

INFINIBAND, ETHERNET = "InfiniBand", "Ethernet"
SOCKETS = "Socket"  # NCCL's name for TCP


class Port(Record):
    """With no `device` it is a plain network interface."""

    name: str  # the device's, with ":2" for a second port
    device: str | None = None
    number: int = 1
    state: str | None = None  # as the kernel words it: ACTIVE, DOWN, INIT or ARMED
    physical_state: str | None = None  # LinkUp, Polling, Disabled, ...
    rate_gbps: float | None = None
    link_layer: str | None = None
    firmware: str | None = None
    model: str | None = None  # the board's id, or else the chip's type
    guid: str | None = None  # the port's own
    interface: str | None = None  # its network interface, if it has one
    pci_address: str | None = None
    link: Link = Link()  # as trained
    own_link: Link = Link()  # the most that its card can do
    slot_link: Link = Link()  # the most that card and slot allow together
    numa_node: int | None = None
    nearest_gpu: int | None = None  # by nvidia-smi's index

    @property
    def is_active(self) -> bool:
        return self.state == "ACTIVE"

    @property
    def subject(self) -> Subject:
        return Subject(kind="port", name=self.name, uuid=self.guid, model=self.model)


class DriverlessCard(Record):
    """An RDMA card on the PCI bus that shows no port."""

    pci_address: str
    pci_id: str | None = None  # vendor:device
    driver: str | None = None  # a driver may hold it with no RDMA module loaded, or for a guest

    @property
    def subject(self) -> Subject:
        return Subject(kind="network_card", name=self.pci_address)


class Network(Record):
    ports: list[Port] = []  # in the order of the bus
    driverless: list[DriverlessCard] = []
    locked_memory_bytes: int | None = None  # -1 is no limit
    gpudirect: str | None = None  # the module or mechanism that gives it, or "none"
    unavailable: dict[str, str] = {}  # reading -> why there is none


class Attendance(Record):
    """The hosts of a test between hosts, as they all saw it."""

    met: list[str]
    absent: list[str] = []  # never arrived
    lost: list[str] = []  # of those that met: stopped answering
    rounds: int = 0  # of pairs


def carrying_ports(ports: Sequence[Port], interface: str | None = None) -> list[Port]:
    """The active ports that jobs would use, and so those that are tested between hosts.

    Ethernet beside faster ports, or beside InfiniBand as fast, is for storage or management. So is
    the port of `interface`, which is tested by TCP.
    """
    active = [p for p in ports if p.is_active and not (interface and p.interface == interface)]
    infiniband = [port for port in active if port.link_layer == INFINIBAND]
    fastest, fastest_infiniband = (
        max((port.rate_gbps or 0 for port in each), default=-1) for each in (active, infiniband)
    )
    if fastest_infiniband >= fastest:
        return infiniband
    return [p for p in active if p in infiniband or (p.rate_gbps or 0) >= fastest / 2]
