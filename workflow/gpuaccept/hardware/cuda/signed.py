"""Runs kernels/signed.cu: a full load that each SM signs."""

from collections.abc import Sequence

import numpy as np
from cupy.cuda import runtime

from gpuaccept.hardware.cuda import blas
from gpuaccept.hardware.cuda.compiler import shipped_source
from gpuaccept.hardware.cuda.context import Context, allocate, host_words
from gpuaccept.hardware.interface import MOST_LAUNCHES, Signatures
from gpuaccept.hardware.patterns import ALL_BITS, random_pattern

_THREADS, _ROW_WORDS = 256, 3  # as in the kernel
_SPARE_SHARED = 8192  # too little for a second block, and enough to let the traffic's kernels in
_FASTEST_CLOCK_HZ = 5e9  # bounds a pause in cycles, should the card's timer stand still


def signed_source(precision: str) -> tuple[str, str]:
    """A name, and the kernel for one type."""
    return f"signed-{precision}", f"#define TYPE {precision.upper()}\n{shipped_source('signed')}"


def _instructions(architecture: int, precision: str) -> str:
    if precision == "fp32" or (precision == "fp64" and architecture < 80):
        return "FMA"
    return "warpgroup MMA" if architecture == 90 and precision != "fp64" else "mma.sync"


class CudaSigned:
    def __init__(self, context: Context, precision: str) -> None:
        blas.require_type(context, precision)
        name, source = signed_source(precision)
        self.method = _instructions(context.architecture, precision)
        self._context = context
        self._kernel = context.function(name, "signed_load", source)
        self._pause = context.function("control", "pause")
        self._shared = context.fill_sm(self._kernel) - _SPARE_SHARED
        self._blocks = context.properties["multiProcessorCount"]
        words = MOST_LAUNCHES * self._blocks * _ROW_WORDS
        self._address, self._origin = allocate(8 * words, pinned=True), context.allocate(8)
        self._rows = host_words(self._address, words).reshape(MOST_LAUNCHES, -1, _ROW_WORDS)

    def run(
        self,
        seeds: Sequence[int],
        rounds: int,
        period_s: float = 0,
        plant_on_sm: int | None = None,
    ) -> Signatures:
        if len(seeds) > MOST_LAUNCHES:
            raise ValueError(f"at most {MOST_LAUNCHES} launches at a time")
        context, rows = self._context, self._rows[: len(seeds)]
        plant = np.int32(-1 if plant_on_sm is None else plant_on_sm)
        shape = (self._blocks, 1), (_THREADS, 1)
        most_cycles = round(period_s * _FASTEST_CLOCK_HZ)

        def queue() -> None:
            for number, seed in enumerate(seeds):
                if period_s:
                    wait = (self._origin, round(number * period_s * 1e9), most_cycles)
                    context.launch(self._pause, (1, 1), (1, 1), *wait)
                args = (rows[number].ctypes.data, random_pattern(seed).seed, np.uint32(rounds))
                context.launch(self._kernel, *shape, *args, plant, shared=self._shared)

        rows[:] = ALL_BITS
        seconds = context.time(queue, held=False)
        sms, values, flops = rows.astype(np.int64).transpose(2, 0, 1)
        return Signatures(seconds, rounds * float(flops.clip(0).sum()), sms, values)

    def close(self) -> None:
        self._context.free(self._origin)
        runtime.freeHost(self._address)
