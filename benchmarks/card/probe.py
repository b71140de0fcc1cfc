"""Drives the CUDA side in one process, where a profiler or sanitizer can follow it.

    python probe.py JOB...

It takes no survey, since that clears the variables through which those tools attach.
"""

import json
import sys
import time
from contextlib import closing
from dataclasses import replace
from typing import get_args

import pynvml

from gpuaccept.hardware.cuda import census, context
from gpuaccept.hardware.cuda.gpu import CudaGpu
from gpuaccept.hardware.cuda.machine import CudaMachine
from gpuaccept.hardware.interface import Data, Unsupported, Workload
from gpuaccept.hardware.patterns import KINDS, Pattern
from gpuaccept.model.inventory import Card, pci_address
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.settings import make_settings

_RAGGED_BYTES = 16 * 70_001  # no whole number of blocks, so that every bounds test is needed
_RAGGED_SIDES = (1003, 37)
_LOAD_S = 120


def _tell(**facts: object) -> None:
    print(json.dumps(facts), flush=True)


def shapes(gpu: CudaGpu) -> None:
    """Each of the sweep's launches, twice: the second finds the caches as the sweep does."""
    for kernel in make_settings({}).sweep_kernels.values():
        sweep = gpu.sweep(kernel)
        for grid, block in kernel.launches():
            sweep.shaped(grid, block).run(2)


def load(gpu: CudaGpu) -> None:
    fma = gpu.fma("fp32")
    stop = time.monotonic() + _LOAD_S
    while time.monotonic() < stop:
        _tell(loaded_s=fma.run(50))


def _cycle(work: Workload) -> None:
    work.poison()
    work.run(1)
    work.mismatches()
    work.plant()
    work.mismatches()


def small_census(gpu: CudaGpu) -> None:
    census._ROUNDS = 2
    gpu.context.properties["multiProcessorCount"] = 2  # racecheck replays every access on the CPU
    gpu.census(plant_on_sm=0)


def small_kernels(gpu: CudaGpu) -> None:
    a, b, c = (gpu.allocate(_RAGGED_BYTES) for _ in range(3))
    for kind in KINDS:
        pattern = Pattern(kind, 1)
        gpu.fill(a, pattern)
        gpu.flip(a, a.size - 8, 63)
        gpu.check(a, pattern)
        gpu.check(a, pattern, invert=True, descending=True)
        gpu.check(a, pattern)  # every word is wrong
    gpu.relay(b, a)
    gpu.triad(c, a, b, 3, 1)
    gpu.empty_kernels(1)
    for precision in ("fp32", "fp64"):
        _cycle(gpu.fma(precision))
    for kernel in make_settings({}).sweep_kernels.values():
        small = kernel.model_copy(update={"size": tuple(map(min, kernel.size, _RAGGED_SIDES))})
        sweep = gpu.sweep(small)
        for grid, block in small.launches():
            _cycle(sweep.shaped(grid, block))
            sweep.occupancy(grid, block)


def small_products(gpu: CudaGpu) -> None:
    for precision in GEMM_TYPES:
        try:
            gemm = gpu.gemm(precision, 272, 144)
        except Unsupported:
            continue
        for data in get_args(Data):
            gemm.renew(1, data)
            gemm.run_checked(3, plant=True)
        gemm.close()
        with closing(gpu.signed(precision)) as signed:
            signed.run([1, 2], 2, period_s=0.001, plant_on_sm=0)


def overrun(gpu: CudaGpu) -> None:
    """Writes past the end of a buffer, to show that the sanitizer is looking."""
    buffer = gpu.allocate(_RAGGED_BYTES)
    gpu.fill(replace(buffer, size=buffer.size + 16), Pattern("constant"))


_JOBS = (shapes, load, small_census, small_kernels, small_products, overrun)


def main(names: list[str]) -> None:
    context._HOLD_CYCLES = 1000  # these tools wait for each launch, so a held stream would stall
    pynvml.nvmlInit()
    address = pynvml.nvmlDeviceGetPciInfo(pynvml.nvmlDeviceGetHandleByIndex(0)).busId
    gpu = CudaMachine([Card(index=0, pci_address=pci_address(address))]).open(0)
    jobs = {job.__name__: job for job in _JOBS}
    for name in names:
        jobs[name](gpu)
    _tell(finished=names)


if __name__ == "__main__":
    main(sys.argv[1:])
