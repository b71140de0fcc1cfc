"""The order's terms for what a host has besides its GPUs."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from gpuaccept.model.hostnames import HostSet
from gpuaccept.model.network import ETHERNET, INFINIBAND
from gpuaccept.model.record import StrictInput, Words, one_of
from gpuaccept.model.units import DiskSize, Gigabytes, LineRate

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | dict) else value)
_LAYERS = {"infiniband": INFINIBAND, "ib": INFINIBAND, "ethernet": ETHERNET, "roce": ETHERNET}


def _exact(versions: list[str]) -> list[str]:
    """A range would match no machine, and reject every one."""
    written = " ".join(versions)
    if re.search(r"(?i)[<>\u2264\u2265*]|\b(or|and|later|newer|latest)\b|\d[,;] *\d+\.", written):
        raise ValueError(f"'{written}' is not one version: give a list, as in [2.4.1, 2.5.0]")
    return versions


_AnyOf = AfterValidator(_exact)


def cpu_words(name: str) -> set[str]:
    """Those that tell one CPU from another. 8480, 8480+ and 8480C are three."""
    plain = re.sub(r"\((?:r|tm)\)", " ", name.lower())
    return set(re.findall(r"[a-z\d+.]+", plain)) - {"cpu", "processor", "processors"}


class DiskLine(StrictInput):
    """NVMe drives of one size, in each host."""

    count: int = Field(ge=1)
    size: DiskSize | None = Field(default=None, gt=0)


class ServerTerms(StrictInput):
    cpu: str | None = None
    sockets: int | None = Field(default=None, ge=1)
    cores: int | None = Field(default=None, ge=1)  # of all sockets
    memory: Gigabytes | None = Field(default=None, gt=0)
    bios: Annotated[list[Annotated[str, Field(min_length=1)]], OneOrMore, _AnyOf] = []
    disks: Annotated[list[DiskLine], OneOrMore] = []
    hosts: HostSet | None = None

    @field_validator("cpu")
    @classmethod
    def _names_one(cls, name: str) -> str:
        if re.search(r"(?i)^\d\s*(x(?!eon)|\xd7)|^dual\s|\s[x\xd7]\s*\d$", name):
            raise ValueError(f"'{name}' has a count: give that as 'sockets'")
        if not cpu_words(name):
            raise ValueError(f"'{name}' is not a CPU's name, such as 8480C or EPYC 9654")
        return name

    @field_validator("memory")
    @classmethod
    def _not_rounded(cls, gigabytes: float) -> float:
        if gigabytes != round(gigabytes):
            raise ValueError(
                f"that is {gigabytes:g} GB, at 1024 GB to a TB: write the sum of the DIMMs in GB"
            )
        return gigabytes

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(value for key, value in self if key != "hosts"):
            raise ValueError("give at least one of cpu, sockets, cores, memory, bios and disks")
        return self


class PortLine(StrictInput):
    """RDMA ports of one kind that each host must have up."""

    count: int = Field(ge=1)
    rate: LineRate | None = Field(default=None, gt=0)
    link_layer: str | None = None
    firmware: Annotated[Words, _AnyOf] = []
    hosts: HostSet | None = None

    @field_validator("link_layer")
    @classmethod
    def _known_layer(cls, name: str) -> str:
        return _LAYERS[one_of(name, _LAYERS, "link layer")]

    @property
    def kind(self) -> str:
        """As in '400 Gb/s InfiniBand'."""
        rate = f"{self.rate:g} Gb/s " if self.rate else ""
        return rate + (self.link_layer or "RDMA")
