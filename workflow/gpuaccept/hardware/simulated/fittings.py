"""A simulated server's CPUs, RAM, drives and ports, as config/machines/ declares them."""

from typing import Literal

from pydantic import Field

from gpuaccept.model.record import StrictInput


class PcieLink(StrictInput):
    generation: int = Field(default=4, ge=1, le=6)
    width: int = Field(default=4, ge=1, le=16)


class Drives(StrictInput):
    """NVMe drives of one kind."""

    count: int = Field(ge=1, le=32)
    terabytes: float = Field(default=3.84, gt=0, allow_inf_nan=False)
    firmware: str = "EX102Q"
    link: PcieLink = PcieLink()


class Ports(StrictInput):
    """RDMA cards of one kind, with one port each."""

    beside: list[int] = Field(min_length=1)  # for each card, the GPU nearest to it
    gbps: float = Field(gt=0, allow_inf_nan=False)
    link_layer: Literal["InfiniBand", "Ethernet"] = "InfiniBand"
    model: str = "MT_0000000838"
    firmware: str = "28.41.1000"
    link: PcieLink = PcieLink(generation=5, width=16)
    unused: bool = False


class Fittings(StrictInput):
    sockets: int | None = Field(default=None, ge=1)  # default: one for each NUMA node
    threads_per_core: int = Field(default=2, ge=1)
    dimms: int = Field(default=8, ge=2)  # of each NUMA node
    dimm_gib: int | None = Field(default=None, ge=1)  # none: the memory map cannot be read
    ram_gbs: float = Field(default=60, gt=0, allow_inf_nan=False)  # of each NUMA node
    ecc: bool = False  # whether the kernel shows memory controllers
    disks: list[Drives] = []
    ports: list[Ports] = []

    @property
    def each_disk(self) -> list[Drives]:
        return [kind for kind in self.disks for _ in range(kind.count)]

    @property
    def each_port(self) -> list[tuple[Ports, int]]:
        return [(kind, gpu) for kind in self.ports for gpu in kind.beside]


def disk_name(number: int) -> str:
    return f"nvme{number}"


def port_name(number: int) -> str:
    return f"mlx5_{number}"
