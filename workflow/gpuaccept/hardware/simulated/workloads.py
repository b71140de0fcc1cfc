"""FMA and GEMM on a simulated card. Nothing is computed: an output is right, poisoned or spoilt."""

import math
import zlib
from dataclasses import dataclass, replace

from gpuaccept.hardware.interface import Data, Gpu, Mismatches, Products, Unsupported
from gpuaccept.hardware.simulated.context import work
from gpuaccept.hardware.simulated.driver import Driver

_FMA_FLOPS_PER_SM = 2.0 * 2048 * 1024 * 2048  # as hardware/cuda sizes it, in fp32
_FMA_EFFICIENCY = {"fp32": 0.989, "fp64": 0.996}
_TYPES = {  # bytes of an operand and of a result, and the usual error against the host
    "fp64": (8, 8, 2e-15),
    "fp32": (4, 4, 3e-6),
    "tf32": (4, 4, 9e-4),
    "fp16": (2, 2, 4e-4),
    "bf16": (2, 2, 3e-3),
    "fp8": (1, 2, 4e-3),
}
_WRONG_EVERY_S = 3.0  # once a card has begun to compute wrongly
_MOST_REPEATS = 4096
_STUCK_OUTPUTS, _FIRST_STUCK = 4, 1237  # of every product, in a card with a stuck lane


@dataclass
class Output:
    size: int
    elements: int
    poisoned: bool = True
    spoilt: int = 0

    def poison(self) -> None:
        self.poisoned = True

    def plant(self) -> None:
        self.spoilt += 1

    def written(self, spoilt: int = 0) -> None:
        self.poisoned, self.spoilt = False, spoilt

    def mismatches(self) -> Mismatches:
        return Mismatches(self.size, self.elements if self.poisoned else self.spoilt)


class SimulatedFma(Output):
    def __init__(self, driver: Driver, precision: str) -> None:
        board, device = driver.board, driver.board.card.device
        threads = 2048 * (device.sm_count or 0)
        super().__init__(threads * _TYPES[precision][1], threads)
        ratio = 1 if precision == "fp32" else device.fp64_ratio or 1
        self.flops = _FMA_FLOPS_PER_SM * (device.sm_count or 0) / ratio
        self._driver = driver
        peak = 2 * (device.cuda_cores or 0) * board.loaded_mhz * 1e6 / ratio
        self._seconds = self.flops / (peak * _FMA_EFFICIENCY[precision])

    def run(self, repeats: int) -> float:
        board = self._driver.board
        seconds = repeats * self._seconds / board.compute_speed("fma") * board.noise("fma")
        self.written()
        return work([self._driver], "fma", seconds, repeats)

    def check_mantissas(self, seed: int) -> Mismatches:
        self._driver.require_usable()
        return Mismatches(self.size)

    def close(self) -> None:
        self._driver.require_usable()


def require_type(driver: Driver, precision: str) -> None:
    if precision not in driver.board.card.gemm:
        raise Unsupported(f"the card has no {precision} tensor cores")


class SimulatedGemm(Output):
    tolerance = 0.0

    def __init__(self, driver: Driver, gpu: Gpu, precision: str, size: int, depth: int) -> None:
        require_type(driver, precision)
        operand, self._element, self.largest_error = _TYPES[precision]
        super().__init__(size * size * self._element, size * size)
        self.flops, self.method = 2.0 * size * size * depth, f"{size}x{depth}, simulated"
        self._driver, self._gpu, self._precision, self._side = driver, gpu, precision, size
        self._matrices = gpu.allocate(2 * (2 * size * depth * operand + self.size))
        lane = driver.board.faults.get("stuck_lane")
        self._stuck = _STUCK_OUTPUTS if lane and lane.precision == precision else 0
        self.renew(0)
        self.run(1)
        self.against_reference = Mismatches(1024 * self._element)  # too few to meet a stuck lane

    def renew(self, seed: int, data: Data = "normal") -> None:
        self._digest = zlib.crc32(f"{self._precision} {seed} {data} {self._stuck}".encode())

    def _with_stuck(self, found: Mismatches) -> Mismatches:
        if not self._stuck:
            return found
        offsets = (_FIRST_STUCK * self._element,)
        return replace(found, count=found.count + self._stuck, offsets=offsets, bits=1)

    def mismatches(self) -> Mismatches:
        return self._with_stuck(super().mismatches())

    def position(self, offset: int) -> tuple[int, int]:
        column, row = divmod(offset // self._element, self._side)
        return row, column

    def _multiply(self, repeats: int, besides: float = 0) -> tuple[float, int]:
        """The time, and how many of the products came out wrong."""
        board = self._driver.board
        fault = board.faults.get("wrong_results")
        if board.next_wrong is None:
            board.next_wrong = board.clock.now + fault.after_s if fault else math.inf
        due = max(board.next_wrong, board.clock.now)
        seconds = board.gemm_seconds(self._precision, repeats * self.flops) + besides
        work([self._driver], "gemm", seconds, repeats)
        if due >= board.clock.now:
            return seconds, 0
        wrong = math.ceil((board.clock.now - due) / _WRONG_EVERY_S)
        board.next_wrong = due + wrong * _WRONG_EVERY_S
        return seconds, min(wrong, repeats)

    def run(self, repeats: int) -> float:
        seconds, wrong = self._multiply(repeats)
        self.written(min(wrong, 1))
        return seconds

    def run_checked(self, repeats: int, plant: bool = False) -> Products:
        if repeats > _MOST_REPEATS:
            raise ValueError(f"at most {_MOST_REPEATS} products at a time")
        repeats = max(repeats, 2)
        checking = (repeats + 1) * 2 * self.size / self._driver.board.memory_rate("copy")
        seconds, wrong = self._multiply(repeats, checking)
        self.poison()
        wrong = min(wrong + plant, repeats)
        found = self._with_stuck(Mismatches(repeats * self.size, wrong))
        return Products(seconds, checking, max(wrong, bool(found.count)), found, self._digest)

    def close(self) -> None:
        self._gpu.release(self._matrices)
