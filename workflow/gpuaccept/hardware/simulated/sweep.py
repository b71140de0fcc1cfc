"""A sweep kernel on a simulated card: a model of an element-wise kernel's time by launch shape."""

import math
import re

from gpuaccept.hardware.interface import KernelRefused, Occupancy
from gpuaccept.hardware.simulated.context import work
from gpuaccept.hardware.simulated.driver import Driver
from gpuaccept.hardware.simulated.workloads import Output
from gpuaccept.model.documents import decode
from gpuaccept.model.sweep import Dims, SweepKernel

# Fitted to an H100's times and occupancies for an 8192 x 8192 addition.
_BLOCK_CYCLES = 158  # an SM starts a block this often at best
_ROUND_TRIP_S = 433e-9  # of a load that nothing hides
_ACHIEVED = {1: 0.2, 2: 0.22, 4: 0.58, 8: 0.71, 16: 0.65, 32: 0.6}  # of theoretical, by warps
_OF_TRIAD = {1: 0.8, 2: 0.85, 4: 0.88, 8: 0.895, 16: 0.88, 32: 0.84}
_L2_GAIN = 2.0
_HOST_RATE = 11e9
_MOST_THREADS, _MOST_GRID_ROWS = 1024, 65535


def _by_warps(table: dict[int, float], warps: int) -> float:
    return table[min(table, key=lambda known: abs(known - warps))]


class SimulatedSweep:
    """The source is read, but not compiled."""

    def __init__(self, driver: Driver, kernel: SweepKernel, launch_s: float) -> None:
        try:
            source = decode(kernel.path.read_bytes(), kernel.source)
        except OSError as error:
            raise KernelRefused(f"{kernel.source}: {error.strerror}") from None
        if not re.search(rf"\b{kernel.kernel}\s*\(", source):
            raise KernelRefused(f'{kernel.source} has no extern "C" {kernel.kernel}')
        self.driver, self.kernel, self._launch_s = driver, kernel, launch_s
        self.host_seconds = kernel.bytes_moved / _HOST_RATE * driver.board.noise("latency")

    def shaped(self, grid: Dims, block: Dims) -> "Launch":
        return Launch(self, grid, block)

    def seconds(self, grid: Dims, block: Dims) -> float:
        board, kernel = self.driver.board, self.kernel
        device, warps = board.card.device, -(-math.prod(block) // 32)
        rate = board.memory_rate("triad") * _by_warps(_OF_TRIAD, warps)
        if kernel.bytes_moved <= (device.l2_bytes or 0):
            rate *= _L2_GAIN
        cycles = math.prod(grid) / (device.sm_count or 1) * _BLOCK_CYCLES
        starting = cycles / (board.loaded_mhz * 1e6 * board.compute_speed("memory"))
        waiting = _ROUND_TRIP_S * (kernel.size[1] if kernel.thread_per == "column" else 1)
        return self._launch_s + max(kernel.bytes_moved / rate, starting, waiting)

    def occupancy(self, grid: Dims, block: Dims) -> Occupancy:
        card = self.driver.board.card
        slots, warps = (card.device.max_threads_per_sm or 0) // 32, -(-math.prod(block) // 32)
        most = card.cuda.get("maxBlocksPerMultiProcessor")
        resident = min(slots // warps, most if isinstance(most, int) else slots)
        theoretical = resident * warps / slots
        there_are = max(math.prod(grid) / (card.device.sm_count or 1), 1)
        if there_are <= resident:  # one wave, which stays from start to end
            return Occupancy(theoretical, 0.97 * there_are * warps / slots)
        achieved = theoretical * _by_warps(_ACHIEVED, warps) * self.driver.board.noise("sweep")
        return Occupancy(theoretical, achieved)


class Launch(Output):
    def __init__(self, sweep: SimulatedSweep, grid: Dims, block: Dims) -> None:
        nx, ny = sweep.kernel.size
        super().__init__(4 * nx * ny, nx * ny)
        rows = ny if sweep.kernel.thread_per == "column" else min(grid[1] * block[1], ny)
        self._missed = nx * ny - min(grid[0] * block[0], nx) * rows
        self._sweep, self._grid, self._block = sweep, grid, block

    def run(self, repeats: int) -> float:
        if math.prod(self._block) > _MOST_THREADS or self._grid[1] > _MOST_GRID_ROWS:
            raise KernelRefused(
                "the launch was refused: CUDA_ERROR_INVALID_VALUE: invalid argument"
            )
        driver = self._sweep.driver
        seconds = self._sweep.seconds(self._grid, self._block) * driver.board.noise("sweep")
        self.written(self._missed)
        return work([driver], "memory", repeats * seconds, repeats)
