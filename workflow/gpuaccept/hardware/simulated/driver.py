"""What the driver knows of one GPU in one process: its counters, its Xids, and whether it works."""

import math
import os
from collections.abc import Sequence

from gpuaccept.hardware.interface import Halt, HardwareError
from gpuaccept.hardware.simulated.board import Board, Load
from gpuaccept.hardware.simulated.links import nvlinks_up
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.model.health import Counters
from gpuaccept.model.inventory import Problem, Process
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.units import GIB, MIB

CONTEXT_BYTES = 520 * MIB
_XID_OFF_THE_BUS, _XID_UNCORRECTABLE, _XID_ROW_REMAPPED = 79, 48, 63
_REPLAYS_A_SECOND, _LINK_ERRORS_A_SECOND = 900, 4000
_BLACKWELL, _CORRECTED_FOR_EACH = 10.0, 100
_PIDS_OUTSIDE = 2_400_000  # a container's processes, as its host numbers them
_WATCHDOG_S = 2.0
_STRIKES_AT_S = {"bandwidth": 1.0, "memory": 0.25, "compute": 4.0, "burn": 12.0}  # of load
_STRIKES_OTHERS_AT_S = 0.05
# A process starts from nothing, so a counter that grows with load is credited with this many
# seconds for each earlier stage, and grows no further within that stage.
_STAGE_SECONDS = {"inventory": 0.0, "query": 0.0, "compute": 30.0, "burn": 30 * 86400.0}
_OTHER_STAGE_SECONDS = 2.0  # or none, for a stage that uses no GPU
_HEATED = ("overheating", "hot_memory")
_LOST = Problem(code="gpu_lost", message="the GPU has fallen off the bus")


class Driver:
    def __init__(self, spec: MachineSpec, board: Board, stage: str, earlier: Sequence[str]) -> None:
        self.board = board
        self._hardware, self.stage, self._earlier = spec.hardware, stage, earlier
        self._nvlinks_up = nvlinks_up(spec, board.index)
        self._at_full_load = shipped_catalogue().spec(stage).full_load
        staged = [fault for fault in spec.faults if fault.gpu == board.index and fault.stage]
        self.pending = [fault.kind for fault in staged if fault.stage == stage]
        self._due_xids = [f.number for f in staged if (f.kind, f.stage) == ("xid", stage)]
        past = [fault.kind for fault in staged if fault.stage in earlier and fault.stage != stage]
        self.lost = "falls_off_bus" in past
        self._lost_at = math.inf
        self._uncorrected = past.count("ecc_error")
        self._fatal: Problem | None = None
        self._xids: list[int] | None = None  # once someone listens
        self.has_context = False

    def leave_faults_to_its_worker(self, already: bool) -> None:
        """This stage's faults strike in the GPU's own process, which may have run `already`.

        In a burn that process runs at the same time as ours.
        """
        if self._at_full_load and "falls_off_bus" in self.pending:
            self._lost_at = self.board.clock.now + _STRIKES_AT_S.get(
                self.stage, _STRIKES_OTHERS_AT_S
            )
        elif already:
            self.lost |= "falls_off_bus" in self.pending
            self._uncorrected += "ecc_error" in self.pending
        self.pending = []

    def require_present(self) -> None:
        if self.lost or self.board.clock.now >= self._lost_at:
            raise HardwareError(_LOST.code, _LOST.message)

    def require_usable(self) -> None:
        self.require_present()
        if self._fatal:
            raise HardwareError(self._fatal.code, self._fatal.message)

    def fatal(self, code: str, message: str, *xids: int) -> HardwareError:
        """An error after which the context is of no more use."""
        self._fatal = Problem(code=code, message=message)
        if self._xids is not None:
            self._xids += xids
        return HardwareError(code, message)

    def start_work(self, load: Load, kernel_seconds: float) -> None:
        """A fault strikes part-way through its stage, or in a short burn's pulses."""
        self.require_usable()
        if self.pending:
            due = self.board.loaded_s >= _STRIKES_AT_S.get(self.stage, _STRIKES_OTHERS_AT_S)
            if due or (self._at_full_load and load == "pulsed"):
                self.strike()
        if self.board.slot.desktop and kernel_seconds > _WATCHDOG_S:
            raise self.fatal("watchdog", "cudaErrorLaunchTimeout: the launch timed out", 8)

    def strike(self) -> None:
        pending, self.pending = self.pending, []
        if "xid" in pending and self._xids is not None:
            self._xids += self._due_xids
        if "hang" in pending or "crash" in pending:
            raise Halt("timeout" if "hang" in pending else "crashed")
        if "falls_off_bus" in pending:
            self.lost = True
            raise self.fatal(_LOST.code, _LOST.message, _XID_OFF_THE_BUS)
        if "ecc_error" in pending:
            self._uncorrected += 1
            message = "cudaErrorECCUncorrectable: uncorrectable ECC error encountered"
            error = self.fatal("ecc_error", message, _XID_UNCORRECTABLE, _XID_ROW_REMAPPED)
            if self.has_context:
                raise error

    def new_xids(self) -> list[int] | None:
        if self._xids is None:
            self.require_present()
        if "xid_events" in self._hardware.lacks:
            return None
        xids, self._xids = self._xids or [], []
        return xids

    def _seconds(self, so_far: float, stages: Sequence[str] | None = None) -> float:
        catalogue = shipped_catalogue()

        def most(stage: str) -> float:
            counts = (stages is None or stage in stages) and catalogue.spec(stage).reach != "none"
            return _STAGE_SECONDS.get(stage, _OTHER_STAGE_SECONDS) * counts

        return math.fsum(map(most, self._earlier)) + min(so_far, most(self.stage))

    def counters(self) -> Counters:
        self.require_present()
        board, lacks = self.board, self._hardware.lacks
        board.settle()
        card, faults = board.card, board.faults
        loaded = self._seconds(board.loaded_s)
        throttled = self._seconds(board.throttled_s, ("compute", "burn"))
        counters = Counters(
            thermal_slowdown_s=round(throttled, 3) if faults.keys() & _HEATED else 0,
            power_brake_s=round(loaded, 3) if "power_brake" in faults else 0,
            recovery_action="none",
            fabric_faults=self.fabric_faults(),
            c2c_errors=0 if card.device.c2c_links else None,
        )
        if "ecc" in card.features:
            counters.ecc_corrected = counters.lifetime_sram_uncorrected = 0
            counters.lifetime_ecc_corrected = board.slot.old_corrected_errors
            counters.ecc_uncorrected = counters.lifetime_ecc_uncorrected = self._uncorrected
            counters.sram_threshold_exceeded = counters.memory_unrepairable = False
            counters.repair_pending = False
        if "row_remapping" in card.features:
            counters.remap_pending = "remap_pending" in faults or self._uncorrected > 0
            counters.remap_failed = "remap_failed" in faults
            counters.remapped_rows = counters.remap_pending + 8 * counters.remap_failed
        if not card.device.integrated:
            replays = int(loaded * _REPLAYS_A_SECOND) if "pcie_replays" in faults else 0
            counters.pcie_replays = board.old_replays + replays
            if "sysfs" not in lacks and self._hardware.host.virtualisation == "none":
                counters.aer_correctable, counters.aer_uncorrectable = replays // 20, 0
        if self.shows_nvlinks:
            self._count_nvlinks(counters)
        return counters

    @property
    def shows_nvlinks(self) -> bool:
        is_silent = "nvlink" in self._hardware.lacks or "nvlinks_absent" in self.board.faults
        return self.board.card.nvlink is not None and not is_silent

    def fabric_faults(self) -> list[str] | None:
        if not (self._hardware.fabric and self.shows_nvlinks):
            return None
        return ["degraded bandwidth"] if "fabric_degraded" in self.board.faults else []

    def _count_nvlinks(self, counters: Counters) -> None:
        """Blackwell counts apart the errors that its links could not correct."""
        counters.nvlinks_up, counters.nvlink_recoveries, errors = self._nvlinks_up, 0, 0
        if "nvlink_errors" in self.board.faults:
            specs = shipped_catalogue().stages.values()
            between_gpus = [spec.name for spec in specs if spec.reach in ("all", "ring")]
            errors = int(self._seconds(self.board.loaded_s, between_gpus) * _LINK_ERRORS_A_SECOND)
        counters.nvlink_errors = errors
        if float(self.board.card.device.compute_capability or 0) >= _BLACKWELL:
            counters.nvlink_uncorrected = errors // _CORRECTED_FOR_EACH

    def others(self) -> list[Process]:
        """The processes that held memory before ours came."""
        found = []
        if self.board.slot.desktop:
            found += [
                Process(
                    pid=1874, kind="graphics", name="/usr/lib/xorg/Xorg", memory_bytes=310 * MIB
                ),
                Process(
                    pid=2142, kind="graphics", name="/usr/bin/gnome-shell", memory_bytes=GIB // 8
                ),
            ]
        if "busy" in self.board.faults:
            found.append(Process(pid=31007, name="python3", memory_bytes=2 * GIB))
        return found

    def processes(self) -> list[Process]:
        self.require_present()
        if "processes" in self._hardware.lacks:
            return []
        found = self.others()
        if self.has_context:
            pid = os.getpid() + (_PIDS_OUTSIDE if self._hardware.host.container else 0)
            found.append(Process(pid=pid, memory_bytes=CONTEXT_BYTES))
        return found
