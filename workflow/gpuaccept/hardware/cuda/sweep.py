"""A sweep kernel on a real card: its operands, its launches and its occupancy."""

import math
import statistics
import time
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np
from cupy.cuda import driver

from gpuaccept.hardware.cuda.compiler import probed_source
from gpuaccept.hardware.cuda.context import Context
from gpuaccept.hardware.interface import KernelRefused, Mismatches, Occupancy
from gpuaccept.model.documents import decode
from gpuaccept.model.sweep import REFERENCES, Dims, SweepKernel

_REFUSALS = (1, 701)  # an invalid launch shape; too many resources. Neither harms the context.
_NOT_FOUND = 500
_MOST_SMS = 1024
_PROBES = 3  # a launch of a few microseconds varies by several points


class Operands:
    """Inputs and the host's result, kept on the device for all kernels of one size."""

    def __init__(self, context: Context, size: Dims) -> None:
        self.size = size
        self.count = math.prod(size)
        self._context = context
        with ExitStack() as cleanup:  # separate allocations, so that a sanitizer sees an overrun
            sizes = (*[4 * self.count] * 4, 8)
            self.a, self.b, self.out, self.wanted, self.counter = (
                cleanup.enter_context(context.scratch(each)) for each in sizes
            )
            self._cleanup = cleanup.pop_all()
        values = np.random.default_rng(1).random(self.count + 1021, np.float32)
        self._inputs = (values[: self.count], values[1021:])
        context.upload(self.a, self._inputs[0])
        context.upload(self.b, self._inputs[1])
        self._reference: str | None = None
        self.host_seconds = 0.0

    def expect(self, reference: str) -> None:
        if reference == self._reference:
            return
        function = getattr(np, "positive" if reference == "copy" else reference)
        inputs = self._inputs[: REFERENCES[reference]]
        result = function(*inputs)
        start = time.perf_counter()
        function(*inputs, out=result)  # timed the second time, once its pages exist
        self.host_seconds = time.perf_counter() - start
        self._context.upload(self.wanted, result)
        self._reference = reference

    def close(self) -> None:
        self._cleanup.close()


class CudaSweep:
    def __init__(self, context: Context, kernel: SweepKernel, operands: Operands) -> None:
        self.context, self.kernel, self.operands = context, kernel, operands
        try:
            self._source = decode(kernel.path.read_bytes(), kernel.source)
            self.function = context.function(kernel.source, kernel.kernel, self._source)
        except OSError as error:
            raise KernelRefused(f"{kernel.source}: {error.strerror}") from None
        except driver.CUDADriverError as error:
            if error.status != _NOT_FOUND:
                raise
            raise KernelRefused(f'{kernel.source} has no extern "C" {kernel.kernel}') from None
        operands.expect(kernel.reference)
        self.host_seconds = operands.host_seconds
        self.args: tuple[Any, ...] = (operands.a, operands.b, operands.out)
        self.args += tuple(np.int32(side) for side in kernel.size)

    def shaped(self, grid: Dims, block: Dims) -> "Launch":
        return Launch(self, grid, block)

    def occupancy(self, grid: Dims, block: Dims) -> Occupancy:
        slots = self.context.properties["maxThreadsPerMultiProcessor"] // 32
        warps = -(-math.prod(block) // 32)
        resident = driver.occupancyMaxActiveBlocksPerMultiprocessor
        blocks = resident(self.function.ptr, math.prod(block), 0)
        name = f"{self.kernel.source}:{self.kernel.kernel}"
        source = probed_source(self._source, self.kernel.kernel)
        try:
            probe = self.context.function(name, "occupancy_probe", source)
        except KernelRefused:
            probe = None
        # A probe that needs more registers than its kernel would report on itself.
        if probe is None or resident(probe.ptr, math.prod(block), 0) != blocks:
            return Occupancy(blocks * warps / slots, None)
        live = statistics.median(self._resident_warps(name, grid, block) for _ in range(_PROBES))
        return Occupancy(blocks * warps / slots, live / slots)

    def _resident_warps(self, name: str, grid: Dims, block: Dims) -> float:
        """The mean number of live warps on an SM, over the time that it had any work."""
        context = self.context
        blocks, warps = math.prod(grid), -(-math.prod(block) // 32)
        probe, total = (context.function(name, f"occupancy_{part}") for part in ("probe", "sum"))
        with context.scratch(16 * blocks * warps) as lives, context.scratch(24 * _MOST_SMS) as sms:
            context.time(lambda: context.launch(probe, grid, block, *self.args, lives), repeats=2)
            context.spread(total, blocks, lives, blocks, warps, sms)
            table = context.download(sms, 3 * _MOST_SMS).reshape(-1, 3)
        lived, first, last = table[table[:, 0] > 0].T
        return float(lived.sum() / (last - ~first).sum())


@dataclass
class Launch:
    sweep: CudaSweep
    grid: Dims
    block: Dims

    def poison(self) -> None:
        self.sweep.context.set_bytes(self.sweep.operands.out, 0xFF, 4 * self.sweep.operands.count)

    def run(self, repeats: int) -> float:
        sweep, context = self.sweep, self.sweep.context
        try:
            return context.time(
                lambda: context.launch(sweep.function, self.grid, self.block, *sweep.args), repeats
            )
        except driver.CUDADriverError as error:
            if error.status not in _REFUSALS:
                raise
            context.stream.synchronize()
            raise KernelRefused(f"the launch was refused: {error}") from None

    def mismatches(self) -> Mismatches:
        context, data = self.sweep.context, self.sweep.operands
        compare = context.function("results", "count_different")
        tolerance = np.float32(self.sweep.kernel.tolerance or 0)
        context.set_bytes(data.counter, 0, 8)
        args = (data.out, data.wanted, data.count, tolerance, data.counter)
        context.spread(compare, data.count, *args)
        return Mismatches(4 * data.count, int(context.download(data.counter, 1)[0]))

    def plant(self) -> None:
        data = self.sweep.operands
        bit = 30 if self.sweep.kernel.tolerance else 0  # the exponent's top, or the very lowest
        self.sweep.context.flip(data.out + 4 * (data.count // 2), bit)
