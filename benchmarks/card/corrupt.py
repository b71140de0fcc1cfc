"""Runs the unchanged stages on a real card whose results are spoilt beneath them.

    python corrupt.py FAULT KEY=VALUE...

A fault wraps a call into CUDA or cuBLAS, or edits a kernel's source. The settings are a run's.
"""

import ctypes
import random
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from gpuaccept.hardware.cuda.machine import CudaMachine
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.units import MIB
from gpuaccept.pipeline.finish import finish_run, tell_verdict
from gpuaccept.pipeline.measure import measure_stage
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.pipeline.start import start_run

BAD_SM = 77
Moment = Callable[[], bool]
_RARE_VALUES = """
__device__ unsigned scramble(unsigned x) {
    x = (x ^ x >> 16) * 0x21F0AAADu;
    x = (x ^ x >> 15) * 0x735A2D97u;
    return x ^ x >> 15;
}
extern "C" __global__ void spoil(unsigned* outputs, unsigned long long count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count || scramble(i) % 100) return;
    if (scramble(outputs[i]) % (1 << 20) == 7) outputs[i] ^= 1;
}
"""
_SIGNING = "        multiply(d, data, round);\n"
_MISSIGNING = f"        if (sm == {BAD_SM} && threadIdx.x == 200 && round == 20) d[9] = -d[9];\n"


def _moment(burn_s: float) -> Moment:
    """True once, at a random time in a burn that begins about when it is first asked."""
    delay, due = random.uniform(0.1, 0.9) * burn_s, []

    def has_come() -> bool:
        due[:] = due or [time.monotonic() + delay]
        if time.monotonic() < due[0]:
            return False
        due[0] = float("inf")
        print(f"corrupted, {delay:.1f} s after the first chance", flush=True)
        return True

    return has_come


def _after_each_product(spoil: Callable[[Any, Any], None]) -> None:
    from gpuaccept.hardware.cuda import blas

    prepare = blas.prepare

    def prepared(context: Any, product: Any, cleanup: Any) -> Callable[[], None]:
        multiply = prepare(context, product, cleanup)

        def spoilt() -> None:
            multiply()
            spoil(context, product)

        return spoilt

    blas.prepare = prepared


def _is(precision: str, product: Any) -> bool:
    from gpuaccept.hardware.cuda.blas import PRECISIONS

    return bool(product.precision == PRECISIONS[precision])


def lowest_bit(precision: str, moment: Moment) -> None:
    share = random.random()

    def spoil(context: Any, product: Any) -> None:
        if _is(precision, product):
            output = int(share * product.size**2)
            context.flip(product.c + output * product.precision.result.size, 0)

    _after_each_product(spoil)


def one_product(moment: Moment) -> None:
    def spoil(context: Any, product: Any) -> None:
        if moment():
            bits = 8 * product.precision.result.size * product.size**2
            context.flip(product.c, random.randrange(bits))

    _after_each_product(spoil)


def rare_values(moment: Moment) -> None:
    def spoil(context: Any, product: Any) -> None:
        if _is("fp32", product):
            kernel, count = context.function("spoil", "spoil", _RARE_VALUES), product.size**2
            context.spread(kernel, count, product.c, count)

    _after_each_product(spoil)


def resting_memory(moment: Moment) -> None:
    """Only what rests is allocated in pieces of over 4 GiB."""
    from cupy.cuda import runtime

    malloc, held = runtime.malloc, []

    def noted(size: int) -> int:
        held.append((size, malloc(size)))
        return int(held[-1][1])

    def spoil(context: Any, product: Any) -> None:
        size, address = max(held)
        if size > 4096 * MIB and moment():
            context.flip(address, random.randrange(8 * size))

    runtime.malloc = noted
    _after_each_product(spoil)


def host_copy(moment: Moment) -> None:
    from cupy.cuda import runtime

    copy = runtime.memcpyAsync

    def spoilt(target: int, source: int, size: int, kind: int, stream: int) -> None:
        copy(target, source, size, kind, stream)
        if kind == runtime.memcpyDeviceToHost and moment():
            runtime.streamSynchronize(stream)
            ctypes.c_ubyte.from_address(target + random.randrange(size)).value ^= 16

    runtime.memcpyAsync = spoilt


def one_sm(moment: Moment) -> None:
    from gpuaccept.hardware.cuda import signed

    before, line, after = signed.shipped_source("signed").partition(_SIGNING)
    assert line, "kernels/signed.cu has changed"
    signed.shipped_source = lambda name: before + line + _MISSIGNING + after


FAULTS: dict[str, Callable[[Moment], None]] = {
    **{f"lowest_bit_{name}": partial(lowest_bit, name) for name in GEMM_TYPES},
    **{
        each.__name__: each
        for each in (one_product, resting_memory, host_copy, rare_values, one_sm)
    },
}


def main(fault: str, *pairs: str) -> int:
    plan = make_plan(
        dict(pair.split("=", 1) for pair in pairs) | {"operator": f"corrupted: {fault}"}
    )
    open_gpu = CudaMachine.open

    def first_open(machine: CudaMachine, index: int) -> Any:
        """In a stage's own process: CUDA must not start before that is forked."""
        CudaMachine.open = open_gpu
        gpu = open_gpu(machine, index)
        FAULTS[fault](_moment(plan.settings.burn_s))
        return gpu

    CudaMachine.open = first_open
    folder = start_run(plan)
    for stage in plan.stages:
        measure_stage(folder, stage, lambda: None)
    return tell_verdict(folder, finish_run(folder))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
