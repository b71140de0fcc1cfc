"""The `Chassis` of a simulated host. It touches no real RAM or disk: only time passes."""

import random
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gpuaccept.hardware.chassis import NO_FIO, ErrorCounts, Folder, spare_cores
from gpuaccept.hardware.interface import HardwareError, Mismatches, Unsupported
from gpuaccept.hardware.simulated import server
from gpuaccept.hardware.simulated.clock import Clock
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.model.parts import Subject
from gpuaccept.model.server import Server
from gpuaccept.model.stages import shipped_catalogue
from gpuaccept.model.units import GIB, MIB

_BAD_WORD = (0x2A4_1F08,), 1 << 22  # its offset, and the bit
_RAM_SCATTER, _DISK_SCATTER = 0.015, 0.03
_LOAD_BYTES_A_SECOND, _FIRST_RAM_ERROR_S = 125e6, 4.0  # checked by each core
_GBS_A_LANE = {"read": 1.6, "write": 1.0}  # at Gen4; a lane carries 1.97
_BYTES_A_SYMBOL_ERROR = 1e8
_AER = ("aer_correctable", "aer_nonfatal", "aer_fatal")
_PORT_COUNTERS = (
    *("symbol_error", "link_downed", "link_error_recovery", "local_link_integrity_errors"),
    *("excessive_buffer_overrun_errors", "port_rcv_errors", "port_xmit_discards"),
    *("rnr_nak_retry_err", "local_ack_timeout_err", "roce_slow_restart", "carrier_changes"),
)


@dataclass
class _RamCopy:
    size: int
    threads: int
    gbs: float
    is_bad: bool
    clock: Clock
    chance: random.Random
    _is_planted: bool = False

    def poison(self) -> None:
        self._is_planted = False

    def run(self, repeats: int) -> float:
        seconds = repeats * 2 * self.size / (self.gbs * 1e9) * self.chance.gauss(1, 0.005)
        self.clock.advance(seconds)
        return seconds

    def mismatches(self) -> Mismatches:
        self.clock.advance(2 * self.size / (self.gbs * 1e9))
        wrong = self.is_bad + self._is_planted
        return Mismatches(self.size, wrong, *_BAD_WORD) if wrong else Mismatches(self.size)

    def plant(self) -> None:
        self._is_planted = True


@dataclass
class _HostLoad:
    cores: int
    clock: Clock
    collected_at: float
    error_at: float | None
    planted_found: bool | None = True
    first_error: str | None = None

    def collect(self) -> Mismatches:
        seconds, self.collected_at = self.clock.now - self.collected_at, self.clock.now
        checked = round(seconds * self.cores * _LOAD_BYTES_A_SECOND)
        if self.error_at is not None and self.clock.now >= self.error_at:
            self.first_error = f"CPU {self.cores - 1} read wrong data from RAM"
            return Mismatches(checked, 1, *_BAD_WORD)
        return Mismatches(checked)


@dataclass
class _ScratchFile:
    gbs: dict[str, float]
    is_bad: bool
    clock: Clock
    size: int = 8 * GIB
    is_direct: bool = True
    engine: str = "libaio"

    def _transfer(self, way: str) -> float:
        self.clock.advance(seconds := self.size / (self.gbs[way] * 1e9))
        return seconds

    def write(self) -> float:
        return self._transfer("write")

    def read(self) -> tuple[Mismatches, float]:
        found = Mismatches(self.size, 1, (731 * MIB,)) if self.is_bad else Mismatches(self.size)
        return found, self._transfer("read")

    def prove(self) -> bool:
        return True


class SimulatedChassis:
    """Counters grow under load: in the burn, and for RAM in its own test too."""

    def __init__(
        self,
        spec: MachineSpec,
        stage: str,
        earlier: Sequence[str],
        clock: Clock,
        port_traffic: Counter[str],
    ) -> None:
        self._spec, self._stage, self._earlier = spec, stage, earlier
        self._clock, self._start, self._port_traffic = clock, clock.now, port_traffic
        self._disks, self._ports = server.disks(spec), server.ports(spec)

    def describe(self) -> Server:
        return server.describe(self._spec)

    def _chance(self, *part: object) -> random.Random:
        return random.Random(f"{self._spec.seed} {self._spec.unit} {part}")

    def _grown(self, kind: str, number: int, test: str | None = None) -> int:
        """A fault's errors so far: its `count` for the burn, and for the stage that has `test`."""
        if not (fault := self._spec.on_part(kind, number)):
            return 0
        worked = [*self._earlier, *[self._stage] * (self._clock.now > self._start)]
        specs = map(shipped_catalogue().spec, worked)
        return fault.count * sum(spec.full_load or test in spec.data_tests for spec in specs)

    def _aer(self, kind: str, number: int) -> dict[str, int]:
        fault = self._spec.on_part(kind, number)
        name = _AER[-1 if fault and fault.fatal else 0]
        return dict.fromkeys(_AER, 0) | {name: self._grown(kind, number)}

    def error_counts(self) -> ErrorCounts:
        spec, counts = self._spec, ErrorCounts()
        for number, port in self._ports.items():
            if spec.on_part("port_driverless", number):
                continue
            flaps, is_noisy = self._grown("port_flaps", number), spec.on_part("port_errors", number)
            symbols = self._port_traffic[port.name] / _BYTES_A_SYMBOL_ERROR if is_noisy else 0
            counts[port.subject] = (
                dict.fromkeys(_PORT_COUNTERS, 0)
                | {"symbol_error": int(symbols), "link_downed": flaps}
                | {"carrier_changes": port.is_active + 2 * flaps}
                | self._aer("port_aer", number)
            )
        for number, disk in self._disks.items():
            counts[disk.subject] = self._aer("disk_aer", number)
        for node in range((spec.hardware.host.numa_nodes or 1) * spec.hardware.server.ecc):
            fault = spec.on_part("ram_ecc", node)
            name = "ue_count" if fault and fault.fatal else "ce_count"
            errors = {"ce_count": 0, "ue_count": 0, name: self._grown("ram_ecc", node, "ram.data")}
            counts[Subject(kind="memory_controller", name=f"mc{node}")] = errors
        return counts

    @contextmanager
    def ram(self, node: int) -> Iterator[_RamCopy]:
        spec, fitted = self._spec, self._spec.hardware.server
        if node not in (spec.hardware.allowed_nodes or [node]):
            raise Unsupported("this process may not use its cores, or its RAM")
        cores = (server.cpus_and_ram(spec).nodes[node].cpus or 1) // fitted.threads_per_core
        chance, slow = self._chance("ram", node), spec.on_part("slow_ram", node)
        gbs = fitted.ram_gbs * chance.gauss(1, _RAM_SCATTER) * (slow.factor if slow else 1)
        gbs *= 1 - bool(spec.on_part("missing_dimm", node)) / fitted.dimms
        is_bad = bool(spec.on_part("ram_errors", node))
        yield _RamCopy(max(cores * 64 * MIB, GIB // 2), cores, gbs, is_bad, self._clock, chance)

    @contextmanager
    def load(self, gpus: int, seconds: float, seed: int, arithmetic: bool) -> Iterator[_HostLoad]:
        cores = spare_cores(server.cpus_and_ram(self._spec).cores or 0, gpus)
        is_bad, now = any(f.kind == "ram_errors" for f in self._spec.faults), self._clock.now
        yield _HostLoad(cores, self._clock, now, now + _FIRST_RAM_ERROR_S if is_bad else None)

    def _number_beneath(self, path: str) -> int:
        """/scratch3 lies on disk 3, and a folder with no such number on disk 0."""
        found = re.search(r"([0-9]{1,2})/*$", path)
        is_fitted = found and int(found[1]) < len(self._spec.hardware.server.each_disk)
        return int(found[1]) if found and is_fitted else 0

    def folder(self, path: str) -> Folder:
        disk = self._disks.get(self._number_beneath(path))
        return Folder("xfs", [disk.subject] if disk else [])

    @contextmanager
    def scratch_file(self, path: str) -> Iterator[_ScratchFile]:
        spec, number = self._spec, self._number_beneath(path)
        if spec.has("no_fio"):
            raise HardwareError("not_measured", NO_FIO)
        if spec.on_part("disk_missing", number) or spec.on_part("disk_dead", number):
            raise HardwareError("not_measured", "no file can be made there: Input/output error")
        disk, slow = self._disks.get(number), spec.on_part("slow_disk", number)
        lanes = (disk.link.width or 1) * 2 ** ((disk.link.generation or 4) - 4) if disk else 0.5
        chance, scale = self._chance("disk", path), lanes * (slow.factor if slow else 1)
        gbs = {way: r * scale * chance.gauss(1, _DISK_SCATTER) for way, r in _GBS_A_LANE.items()}
        yield _ScratchFile(gbs, bool(spec.on_part("corrupt_disk", number)), self._clock)
