"""What a server is besides its GPUs and ports. Any reading may be `None`."""

from gpuaccept.model.inventory import Link
from gpuaccept.model.parts import Subject
from gpuaccept.model.record import Record


class NumaNode(Record):
    """One that has CPUs, or RAM of the host's. A GPU's memory is left out."""

    number: int
    memory_bytes: int | None = None  # that the kernel can use
    cpus: int | None = None  # threads

    @property
    def subject(self) -> Subject:
        return Subject(kind="numa_node", name=str(self.number))


class Disk(Record):
    """An NVMe drive."""

    name: str
    model: str | None = None
    serial: str | None = None
    firmware: str | None = None
    size_bytes: int | None = None
    state: str | None = None  # the controller's: "live" when healthy
    temperature_c: float | None = None
    pci_address: str | None = None
    link: Link = Link()  # as trained
    own_link: Link = Link()  # the most that the drive can do
    slot_link: Link = Link()  # the most that drive and slot allow together

    @property
    def subject(self) -> Subject:
        return Subject(kind="disk", name=self.name, serial=self.serial, model=self.model)


class Server(Record):
    cpu: str | None = None
    sockets: int | None = None
    cores: int | None = None  # of all sockets
    threads: int | None = None
    memory_bytes: int | None = None  # that the kernel can use
    fitted_memory_bytes: int | None = None  # by the memory map, which includes what is reserved
    bios: str | None = None
    nodes: list[NumaNode] = []
    disks: list[Disk] | None = None
    unavailable: dict[str, str] = {}  # reading -> why there is none
