"""The hardware of a simulated machine, as config/machines/ declares it."""

from functools import cache
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator

from gpuaccept.hardware.simulated.fittings import Fittings
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.documents import read_yaml, validate
from gpuaccept.model.errors import suggest
from gpuaccept.model.inventory import Device, Host, pci_address
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.record import StrictInput, one_of
from gpuaccept.model.units import Share

MACHINES = CONFIG / "machines"
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Feature = Literal["serial", "ecc", "row_remapping", "mig", "memory_sensor", "idle_link", "fan"]
Operation = Literal["read", "write", "copy", "triad"]
Reading = Literal["sysfs", "kernel_log", "xid_events", "nvlink", "processes"]
_HOST_DEFAULTS = {
    "name": "simulated",
    "os": "Ubuntu 24.04.3 LTS",
    "kernel": "6.8.0-85-generic",
    "container": False,
}


def _strictly(record: type[BaseModel], defaults: dict[str, Any] | None = None) -> BeforeValidator:
    """A record ignores unknown keys. Where a person writes one, they are errors."""

    def check(data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        for key in data:
            if key not in record.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), record.model_fields)}")
        return (defaults or {}) | data

    return BeforeValidator(check)


def _address(text: str) -> str:
    if address := pci_address(text):
        return address
    raise ValueError(f"'{text}' is not a PCI address such as 0000:1b:00.0")


Address = Annotated[str, AfterValidator(_address)]
Precision = Annotated[str, AfterValidator(lambda name: one_of(name, GEMM_TYPES, "precision"))]


class Clocks(StrictInput):
    idle: Positive
    loaded: Positive
    capped: Positive  # under a long GEMM


class Span(StrictInput):
    idle: Positive
    full: Positive


class NvLinks(StrictInput):
    count: int = Field(ge=1, le=36)
    version: str
    line_gbs: Positive  # of one link
    copy_gbs: Positive  # of all links, one way
    allreduce_gbs: Positive  # on a full board


class Port(StrictInput):
    generation: int = Field(ge=1, le=6)
    width: int = Field(ge=1, le=16)


class Switch(StrictInput):
    """A PCIe switch, whose GPUs share its uplink."""

    address: Address
    uplink: Port
    gpus: list[Annotated[int, Field(ge=0)]] = Field(min_length=1)


class CardType(StrictInput):
    device: Annotated[Device, _strictly(Device, {"integrated": False})]
    features: list[Feature]
    cuda: dict[str, int | list[int]]  # the properties that `device` has no field for
    clocks_mhz: Clocks
    power_w: Span
    temperature_c: Span
    memory: dict[Operation, Positive] = Field(min_length=4)
    gemm: dict[Precision, Positive]
    burst_gain: Positive  # before the power cap bites
    nvlink: NvLinks | None = None
    host_copy_gbs: Positive | None = None  # where host copies do not cross PCIe


@cache
def card_types() -> dict[str, CardType]:
    path = MACHINES / "parts" / "cards.yaml"
    return {n: validate(CardType, card, f"{path}: {n}") for n, card in read_yaml(path).items()}


class Slot(StrictInput):
    """A card in its place."""

    card: Annotated[str, AfterValidator(lambda name: one_of(name, card_types(), "card"))]
    address: Address
    slot: Port | None = None  # where it offers less than the card
    numa_node: int | None = Field(default=None, ge=0)
    bridged_to: int | None = Field(default=None, ge=0)
    desktop: bool = False
    old_corrected_errors: int = Field(default=0, ge=0)

    @property
    def type(self) -> CardType:
        return card_types()[self.card]

    @property
    def link(self) -> tuple[int, int]:
        """The generation and width that card and slot allow together."""
        card = self.type.device.card_link
        generation, width = card.generation or 1, card.width or 1
        if self.slot:
            return min(generation, self.slot.generation), min(width, self.slot.width)
        return generation, width


class Hardware(StrictInput):
    host: Annotated[Host, _strictly(Host, _HOST_DEFAULTS)]
    gpus: list[Slot] = Field(min_length=1, max_length=32)  # in nvidia-smi's order
    server: Fittings = Fittings()
    hidden: list[Address] = []  # further cards of the first one's kind, kept from us
    switches: list[Switch] = []  # a guest has them too, and does not see them
    socket_gbs: Positive | None = None  # all of a NUMA node's host copies together, each way
    between_sockets_gbs: Positive | None = None  # all peer copies from one node to another
    lacks: list[Reading] = []
    fabric: Literal["nvswitch"] | None = None
    peer_access: bool = False
    allowed_nodes: list[int] | None = None  # the NUMA nodes of the cpuset; default: all
    host_copy: tuple[Share, Share] = (0.78, 0.85)  # of the link: the range of healthy hosts
    neighbours: Share = Field(default=0, lt=1)  # the most of that which other guests take
    launch_us: Positive = 1.45

    def switch_of(self, gpu: int) -> Switch | None:
        return next((switch for switch in self.switches if gpu in switch.gpus), None)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        switched = [gpu for switch in self.switches for gpu in switch.gpus]
        if len(set(switched)) < len(switched) or max(switched, default=0) >= len(self.gpus):
            raise ValueError("switches: each GPU that they list must exist, and be under one only")
        if any(gpu not in range(len(self.gpus)) for _, gpu in self.server.each_port):
            raise ValueError("server.ports: each GPU that they are beside must exist")
        addresses = [slot.address for slot in self.gpus] + self.hidden
        if len(set(addresses)) < len(addresses):
            raise ValueError("two cards share a PCI address")
        if not 0 < self.host_copy[0] <= self.host_copy[1] <= 1:
            raise ValueError("host_copy: expected a rising range within 100%, as in [70%, 85%]")
        for index, slot in enumerate(self.gpus):
            other = slot.bridged_to
            if (self.fabric or other is not None) and not slot.type.nvlink:
                raise ValueError(f"GPU {index} has no NVLinks for a fabric or a bridge")
            if other is not None and (
                other == index or other >= len(self.gpus) or self.gpus[other].bridged_to != index
            ):
                raise ValueError(f"GPU {index} is bridged to {other}, which is not bridged to it")
        return self
