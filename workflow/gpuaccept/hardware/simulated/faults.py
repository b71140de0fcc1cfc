"""The faults that a machine file may declare, and the hardware that each one needs."""

from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gpuaccept.hardware.simulated.parts import Hardware, Precision
from gpuaccept.model.metrics import STAGES
from gpuaccept.model.record import StrictInput, one_of
from gpuaccept.model.stages import shipped_catalogue

Parameters = dict[str, float | str | None]
PART_FAULTS: dict[str, Parameters] = {
    "missing_dimm": {"node": 0},
    "ram_errors": {"node": 0},
    "ram_ecc": {"node": 0, "count": 40, "fatal": False},
    "slow_ram": {"node": 0, "factor": 0.5},
    "fewer_cores": {"factor": 0.5},
    "other_bios": {},
    "disk_missing": {"disk": 0},
    "disk_dead": {"disk": 0},
    "disk_link": {"disk": 0},
    "disk_aer": {"disk": 0, "count": 500, "fatal": False},
    "disk_firmware": {"disk": 0},
    "slow_disk": {"disk": 0, "factor": 0.3},
    "corrupt_disk": {"disk": 0},
    "no_fio": {},
    "port_down": {"port": 0},
    "port_slow": {"port": 0},
    "port_errors": {"port": 0},
    "port_flaps": {"port": 0, "count": 2},
    "port_link": {"port": 0},
    "port_aer": {"port": 0, "count": 500, "fatal": False},
    "port_firmware": {"port": 0},
    "port_driverless": {"port": 0},
    "low_locked_memory": {},
    "no_gpudirect": {},
    "slow_path": {"port": 0, "factor": 0.3},
    "dead_path": {"port": 0},
    "corrupt_path": {"port": 0},
    "tcp_fallback": {},
}
"""Those of the server and its network, which take no `gpu`."""

FAULTS: dict[str, Parameters] = {
    "pcie_link": {"generation": None, "width": None},
    "pcie_replays": {},
    "slow_memory": {"factor": 0.7},
    "slow_compute": {"factor": 0.7},
    "stuck_bit": {"at": 0.5, "bit": 17, "value": None},
    "aliased_memory": {},
    "bad_sm": {"sm": 7},
    "stuck_lane": {"precision": "bf16"},
    "wrong_results": {"after_s": 30},
    "p2p_corrupt": {"peer": None},
    "p2p_slow": {"peer": None, "factor": 0.3},
    "slow_allreduce": {"factor": 0.3},
    "shared_uplink": {},
    "nvlinks_down": {"count": 2},
    "nvlinks_absent": {},
    "nvlink_errors": {},
    "fabric_degraded": {},
    "switch_error": {"number": 20034, "fatal": True},
    "c2c_links_down": {"count": 1},
    "overheating": {},
    "hot_memory": {},
    "power_brake": {},
    "power_limit": {"watts": None},
    "ecc_error": {"stage": "memory"},
    "remap_pending": {},
    "remap_failed": {},
    "mixed_vbios": {},
    "fake_model": {"name": "NVIDIA B200"},
    "missing_gpu": {},
    "gpu_absent": {},
    "xid": {"number": 119, "stage": "burn"},
    "falls_off_bus": {"stage": "burn"},
    "hang": {"stage": "bandwidth"},
    "crash": {"stage": "bandwidth"},
    "busy": {},
    "driver_mismatch": {},
    "fabric_down": {},
    "unsupported_driver": {},
    **PART_FAULTS,
}
"""Each kind's parameters besides `gpu`, with their defaults."""

HOST_FAULTS = ("driver_mismatch", "unsupported_driver", "fabric_down")  # as a survey meets them
_PATH_FAULTS = ("slow_path", "dead_path", "corrupt_path")  # the interface counts as a last port


def _without_unit(value: object) -> object:
    return value.strip().removesuffix("W").strip() if isinstance(value, str) else value


class Fault(StrictInput):
    kind: Annotated[str, AfterValidator(lambda kind: one_of(kind, FAULTS, "fault"))]
    gpu: int = Field(default=0, ge=0)
    port: int = Field(default=0, ge=0)
    disk: int = Field(default=0, ge=0)
    node: int = Field(default=0, ge=0)
    generation: int | None = Field(default=None, ge=1)
    width: int | None = None
    factor: float = Field(default=1, ge=0.01, le=1)
    at: float = Field(default=0, ge=0, le=1)
    bit: int = Field(default=0, ge=0, le=63)
    value: int | None = Field(default=None, ge=0, le=1)
    sm: int = Field(default=0, ge=0)
    precision: Precision = ""
    after_s: float = Field(default=0, ge=0, allow_inf_nan=False)
    peer: int | None = Field(default=None, ge=0)  # none: every other GPU
    count: int = Field(default=0, ge=1)
    number: int = Field(default=0, ge=1)
    fatal: bool = False
    watts: Annotated[float | None, BeforeValidator(_without_unit)] = Field(default=None, ge=1)
    name: str = Field(default="", min_length=1, max_length=96)  # NVML's longest
    stage: Annotated[str, AfterValidator(lambda stage: one_of(stage, STAGES, "stage"))] = ""

    @model_validator(mode="after")
    def _own_parameters(self) -> Self:
        defaults, given = FAULTS[self.kind], set(self.model_fields_set)
        taken = [*(["gpu"] if self.part[0] == "GPU" else []), *defaults]
        if foreign := given - {"kind", *taken}:
            offer = f"it takes {', '.join(taken)}" if taken else "it is the whole host's"
            raise ValueError(f"{self.kind} has no '{min(foreign)}': {offer}")
        if self.width not in (None, 1, 2, 4, 8, 16):
            raise ValueError(f"width: a link has 1, 2, 4, 8 or 16 lanes, not {self.width}")
        for name in defaults.keys() - given:
            setattr(self, name, defaults[name])
        return self

    @property
    def part(self) -> tuple[str, int]:
        """What has it: a GPU, node, disk or port with its number, or the host."""
        if self.kind not in PART_FAULTS:
            return "host" if self.kind in HOST_FAULTS else "GPU", self.gpu
        noun = next((key for key in ("node", "disk", "port") if key in FAULTS[self.kind]), "host")
        return noun, getattr(self, noun, 0)

    def trained_link(self, allowed: tuple[int, int]) -> tuple[int, int]:
        """With neither parameter, `pcie_link` loses half of the lanes."""
        generation, width = allowed
        if self.generation is None and self.width is None:
            return generation, max(width // 2, 1)
        return min(self.generation or generation, generation), min(self.width or width, width)


def misfit(fault: Fault, hardware: Hardware) -> str | None:
    """Why this machine cannot have this fault."""
    if fault.kind in HOST_FAULTS:
        no_fabric = fault.kind == "fabric_down" and not hardware.fabric
        return "the machine has no NVSwitch" if no_fabric else None
    if fault.kind in PART_FAULTS:
        return _part_misfit(fault, hardware)
    last = len(hardware.gpus) - 1
    for index in (fault.gpu, fault.peer or 0):
        if index > last:
            return f"there is no GPU {index}: the last is GPU {last}"
    kinds = {slot.card for slot in hardware.gpus}
    spec = shipped_catalogue().spec(fault.stage)
    if spec.reach == "none":
        return f"the {fault.stage} stage uses no GPU"
    is_collective = any(metric.ceiling == "collective" for metric in spec.metrics.values())
    if last + 1 < spec.least_gpus or (is_collective and len(kinds) > 1):
        return f"the {fault.stage} stage does not apply to this machine"
    lack = _lack(fault, hardware)
    return lack and f"GPU {fault.gpu} {lack}"


def _part_misfit(fault: Fault, hardware: Hardware) -> str | None:
    (noun, number), fitted = fault.part, hardware.server
    ports = [kind for kind, _ in fitted.each_port]
    count = {
        "host": 1,
        "node": hardware.host.numa_nodes or 1,
        "disk": len(fitted.each_disk),
        "port": len(ports) + (fault.kind in _PATH_FAULTS),
    }[noun]
    if number >= count:
        last = f"the last is {noun} {count - 1}" if count else "the machine has none"
        return f"there is no {noun} {number}: {last}"
    match fault.kind:
        case "tcp_fallback" | "no_gpudirect" | "low_locked_memory" if not ports:
            return "the machine has no RDMA port"
        case "port_down" | "port_slow" | "port_errors" | "port_flaps" if ports[number].unused:
            return f"port {number} is unused"
        case kind if kind in _PATH_FAULTS and number < len(ports) and ports[number].unused:
            return f"port {number} is unused"
        case "ram_ecc" if not fitted.ecc:
            return "the machine shows no memory controller"
        case "ram_errors" | "slow_ram" if number not in (hardware.allowed_nodes or [number]):
            return f"node {number} is outside the cpuset"
        case "other_bios" if not hardware.host.bios:
            return "the machine shows no BIOS version"
    return None


def _lack(fault: Fault, hardware: Hardware) -> str | None:
    slot = hardware.gpus[fault.gpu]
    card, device = slot.type, slot.type.device
    wired = card.nvlink and (hardware.fabric or slot.bridged_to is not None)
    links = card.nvlink.count if card.nvlink and wired and "nvlink" not in hardware.lacks else 0
    limit = device.default_power_limit_w
    match fault.kind:
        case "pcie_link" | "pcie_replays" if device.integrated:
            return "is integrated, and has no PCIe link"
        case "pcie_link" if device.c2c:
            return "reaches the host by NVLink-C2C, so its PCIe link carries no copies"
        case "pcie_link" if fault.trained_link(slot.link) == slot.link:
            return "runs at Gen{} x{} when healthy: give less than that".format(*slot.link)
        case "bad_sm" if fault.sm >= (device.sm_count or 0):
            return f"has {device.sm_count} SMs, numbered from 0"
        case "stuck_lane" if fault.precision not in card.gemm:
            return f"has no {fault.precision} tensor cores"
        case "p2p_corrupt" | "p2p_slow" if len(hardware.gpus) == 1:
            return "has no peer"
        case "p2p_corrupt" | "p2p_slow" if fault.peer == fault.gpu:
            return "cannot be its own peer"
        case "p2p_slow" if not hardware.peer_access:
            return "has no peer access to be slow"
        case "slow_allreduce" if not hardware.gpus[1:] or any(
            g.card != slot.card for g in hardware.gpus
        ):
            return "is in no collective: that takes several cards of one model"
        case "shared_uplink" if (
            not (switch := hardware.switch_of(fault.gpu)) or not switch.gpus[1:]
        ):
            return "shares no PCIe switch with another"
        case "nvlinks_down" if fault.count > links:
            return f"shows {links or 'no'} NVLinks up"
        case "nvlinks_absent" | "nvlink_errors" if not links:
            return "shows no NVLinks up"
        case "nvlink_errors" if len(hardware.gpus) == 1:
            return "has no peer"
        case "fabric_degraded" | "switch_error" if not (links and hardware.fabric):
            return "shows no NVSwitch fabric"
        case "switch_error" if "kernel_log" in hardware.lacks:
            return "is in a machine whose kernel log cannot be read"
        case "c2c_links_down" if fault.count > len(device.c2c_links or ()):
            return f"has {len(device.c2c_links or ()) or 'no'} NVLink-C2C links"
        case "gpu_absent" if len(hardware.gpus) == 1:
            return "is the only one"
        case "xid" if "xid_events" in hardware.lacks:
            return "is in a machine that delivers no Xid events"
        case "power_limit" if not limit:
            return "has no power limit"
        case "power_limit" if limit and (fault.watts or 0) >= limit:
            return f"has a limit of {limit:g} W when healthy: give less than that"
        case "ecc_error" if "ecc" not in card.features:
            return "has no ECC"
        case "remap_pending" | "remap_failed" if "row_remapping" not in card.features:
            return "does not remap rows"
        case "mixed_vbios" if sum(other.card == slot.card for other in hardware.gpus) == 1:
            return "has no sibling to differ from"
        case "fake_model" if fault.name == device.name:
            return "really has that name"
        case "missing_gpu" if "sysfs" in hardware.lacks:
            return "is on no PCI bus that can be read"
    return None
