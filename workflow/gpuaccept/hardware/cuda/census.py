"""Runs kernels/census.cu, and computes on the host the signatures that have an exact answer."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuaccept.hardware.cuda.context import Context
from gpuaccept.hardware.interface import CENSUS_UNITS, Census, SmResult, census_units
from gpuaccept.hardware.patterns import ALL_BITS

_THREADS, _STEPS = 512, 256  # as in the kernel
_ROUNDS = 31
_FIELDS = {  # the whole numbers in a register: how many, and the bits of each
    "tensor bf16": (2, 9),
    "tensor tf32": (1, 11),
    "tensor int8": (4, 8),
    "tensor fp8": (4, 5),
}
U32 = NDArray[np.uint32]
Doubles = NDArray[np.float64]


def _first(seed: int) -> np.uint32:
    """Where a seed's data begins."""
    return np.uint32(seed * _THREADS * _STEPS % (2**32 - _THREADS * _STEPS))


def take(context: Context, plant_on_sm: int | None, seed: int = 0) -> Census:
    count = context.properties["multiProcessorCount"]
    kernel = context.function("census", "census")
    shared, width = context.fill_sm(kernel), 2 + len(CENSUS_UNITS)
    plant = np.int32(-1 if plant_on_sm is None else plant_on_sm)
    with context.scratch(8 * width * count) as rows:
        args = (rows, _first(seed), *np.array([_ROUNDS, 0, shared // 4], np.uint32), plant)
        context.launch(kernel, (count, 1), (_THREADS, 1), *args, shared=shared)
        exact = exact_signatures(shared // 4, context.architecture >= 75, seed)
        table = context.download(rows, width * count).reshape(count, width).tolist()
    units = census_units(context.architecture)
    sms = [
        SmResult(sm, cycles, {unit: rest[CENSUS_UNITS.index(unit)] for unit in units})
        for sm, cycles, *rest in table
    ]
    return Census(sms, {unit: exact[unit] for unit in units if unit in exact})


def _mix(x: U32) -> U32:
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return (x ^ x >> 16).astype(np.uint32, copy=False)


def _field(x: U32, start: int, bits: int) -> NDArray[np.int32]:
    return (x >> start & (1 << bits) - 1).astype(np.int32) - np.int32(1 << bits - 1)


def _as_float(x: U32, exponent: NDArray[np.int32]) -> Doubles:
    bits = x << 31 | (127 + exponent).astype(np.uint32) << 23 | x >> 9
    return bits.view(np.float32).astype(np.float64)


def _as_double(x: U32, exponent: NDArray[np.int32]) -> Doubles:
    high = x << 31 | (1023 + exponent).astype(np.uint32) << 20 | x >> 12
    return (high.astype(np.uint64) << 32 | _mix(x)).view(np.float64)


def _bits_of(x: Doubles) -> NDArray[np.uint64]:
    bits = x.view(np.uint64)
    return (bits ^ bits >> 32).astype(np.uint64, copy=False)


def _fp32(a: U32, b: U32, c: U32, e: U32) -> U32:
    """In fp64 this sum is exact, so rounding it once is a fused multiply-add."""
    first, second = _field(e, 0, 6), _field(e, 8, 6)
    addend = _as_float(c, first + second + _field(e, 16, 2))
    return (_as_float(a, first) * _as_float(b, second) + addend).astype(np.float32).view(np.uint32)


def _fp64(a: U32, b: U32, c: U32, e: U32) -> NDArray[np.uint64]:
    first, second = _field(e, 0, 9), _field(e, 9, 9)
    addend = _as_double(c, first + second + _field(e, 18, 6))
    return _bits_of(_as_double(a, first) * _as_double(b, second) + addend)


def _product(left: U32, right: U32, count: int, bits: int) -> Doubles:
    """Two of an mma's outputs for each lane, from one register of A and one of B.

    Lane 4g + t holds the t-th quarter of row g: of A, of B's transpose, and of the result.
    """

    def matrices(x: U32) -> Doubles:
        fields = [_field(x, 32 // count * number, bits) for number in range(count)]
        return np.stack(fields, axis=-1).astype(np.float64).reshape(-1, 8, 4 * count)

    return (matrices(left) @ matrices(right).transpose(0, 2, 1)).reshape(-1, 2) + 0.0


def _folded(upper: Doubles, lower: Doubles) -> NDArray[np.uint64]:
    bits = np.concatenate([upper, lower], axis=1).astype(np.float32).view(np.uint32)
    folded: NDArray[np.uint64] = bits.astype(np.uint64) @ np.array([1, 3, 5, 7], np.uint64)
    return folded


def _tensor(a: U32, b: U32, c: U32) -> dict[str, NDArray[np.uint64]]:
    results = {
        "tensor": _folded(_product(a, c, 2, 10), _product(b, c, 2, 10)),
        "tensor fp64": _bits_of(_product(a, b, 1, 26)) @ np.array([1, 3], np.uint64),
    }
    for unit, fields in _FIELDS.items():  # A's registers are a, b, c and a; B's are c and b
        upper = _product(a, c, *fields) + _product(c, b, *fields)
        results[unit] = _folded(upper, _product(b, c, *fields) + _product(a, b, *fields))
    return results


def _fold(results: NDArray[Any]) -> int:
    weights = 2 * np.arange(len(results), dtype=np.uint64) + 1
    return int((results.astype(np.uint64) * weights).sum())


@lru_cache(maxsize=1)
def exact_signatures(shared_words: int, known_tensor_layout: bool, seed: int = 0) -> dict[str, int]:
    a = _mix(_first(seed) + np.arange(_THREADS * _STEPS, dtype=np.uint32))
    b = _mix(a)
    c = _mix(b)
    results: dict[str, NDArray[Any]] = {
        "integer": a.astype(np.uint64) * b + (c << (a & 31)),
        "fp32": _fp32(a, b, c, _mix(c)),
        "fp64": _fp64(a, b, c, _mix(c)),
    }
    if known_tensor_layout:
        results |= _tensor(a, b, c)
    exact = {unit: _fold(values) * _ROUNDS & ALL_BITS for unit, values in results.items()}
    words = _mix(_first(seed) + np.arange(shared_words, dtype=np.uint32))[::-1]
    sums = (_fold(words), _fold(~words))
    exact["shared memory"] = sum(sums[r & 1] * (2 * r + 1) for r in range(_ROUNDS)) & ALL_BITS
    return exact | {"special function bounds": 0}
