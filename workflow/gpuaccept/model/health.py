"""Error counters and telemetry, taken around and during every stage."""

from gpuaccept.model.parts import Subject
from gpuaccept.model.record import Record

# NVML's clock event reasons, by bit.
CLOCK_REASONS = {
    0x4: "power_cap",
    0x8: "hw_slowdown",
    0x20: "sw_thermal",
    0x40: "hw_thermal",
    0x80: "power_brake",
}


class Counters(Record):
    """Running totals and flags. `None` is "not supported", which is not zero."""

    ecc_corrected: int | None = None  # since the driver loaded
    ecc_uncorrected: int | None = None
    lifetime_ecc_corrected: int | None = None
    lifetime_ecc_uncorrected: int | None = None
    lifetime_sram_uncorrected: int | None = None
    sram_threshold_exceeded: bool | None = None
    memory_unrepairable: bool | None = None
    repair_pending: bool | None = None  # of a memory channel or a TPC
    remapped_rows: int | None = None
    remap_pending: bool | None = None
    remap_failed: bool | None = None
    retired_pages: int | None = None
    retirement_pending: bool | None = None
    pcie_replays: int | None = None
    aer_correctable: int | None = None
    aer_uncorrectable: int | None = None
    nvlink_errors: int | None = None  # replays and CRC errors, which the link corrects
    nvlink_uncorrected: int | None = None  # Blackwell's errors that passed the link's correction
    nvlink_recoveries: int | None = None
    nvlinks_up: int | None = None
    c2c_errors: int | None = None
    fabric_faults: list[str] | None = None  # as in Device
    recovery_action: str | None = None  # as in Device
    thermal_slowdown_s: float | None = None
    power_brake_s: float | None = None


class Sample(Record):
    t: float = 0  # seconds into the stage
    phase: str = ""
    sm_clock_mhz: float | None = None
    memory_clock_mhz: float | None = None
    power_w: float | None = None
    temperature_c: float | None = None
    memory_temperature_c: float | None = None
    utilisation: int | None = None
    reasons: list[str] | None = None  # values of CLOCK_REASONS
    pcie_generation: int | None = None
    pcie_width: int | None = None


class Health(Record):
    """One GPU over one stage."""

    before: Counters | None = None
    after: Counters | None = None
    xids: list[int] | None = None  # raised during the stage; None where events are unsupported
    samples: list[Sample] = []
    busy: str | None = None  # what showed that another process was using the GPU
    lost: bool = False  # the GPU stopped answering

    def increase(self, counter: str) -> float | None:
        before, after = getattr(self.before, counter, None), getattr(self.after, counter, None)
        return None if before is None or after is None else max(after - before, 0)


class PartHealth(Record):
    """The error counters of a port, a disk or a memory controller over one stage, by the kernel's
    names. A counter that the part does not have is left out."""

    subject: Subject
    before: dict[str, int] = {}
    after: dict[str, int] = {}

    def increase(self, counter: str) -> int | None:
        before, after = self.before.get(counter), self.after.get(counter)
        return None if before is None or after is None else max(after - before, 0)
