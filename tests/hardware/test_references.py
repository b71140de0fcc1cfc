"""The host's answers for the kernels, against slow computations in exact arithmetic."""

import struct
from fractions import Fraction

import numpy as np
import pytest

pytest.importorskip("cupy", reason="the cuda13 or cuda12 extra is not installed")
from gpuaccept.hardware.cuda import census
from gpuaccept.hardware.cuda.blas import PRECISIONS, Product
from gpuaccept.hardware.cuda.fma import after_one_round
from gpuaccept.hardware.cuda.gemm import CudaGemm, rotation

LANES, ROUNDS, SHARED_WORDS = 64, 3, 50


def rounded(value, digits):
    """To the nearest number of so many binary digits, and to the even one in a tie."""
    unit = Fraction(2) ** (value.numerator.bit_length() - value.denominator.bit_length() - digits)
    while abs(value) >= unit * 2**digits:
        unit *= 2
    return round(value / unit) * unit


@pytest.mark.parametrize(("kind", "digits"), [(np.float32, 24), (np.float64, 53)])
@pytest.mark.parametrize("thread", [0, 77, 255])
def test_a_round_of_fused_multiply_adds(kind, digits, thread):
    a, b = kind(1.0031415926535897), kind(1.7182818284590452)
    total = Fraction(0)
    for chain in range(8):
        x = Fraction(thread + chain)
        for _ in range(128):
            x = rounded(x * Fraction(float(a)) + Fraction(float(b)), digits)
        total = rounded(total + x, digits)
    assert float(after_one_round(a, b)[thread]) == total


@pytest.mark.parametrize("size", [16, 272, 8192])
def test_a_rotation_is_odd_and_far_from_a_whole_turn(size):
    shifts = [shift for seed in range(200) for shift in rotation(seed, size)]
    assert all(shift % 2 and size // 8 <= shift <= size - size // 8 for shift in shifts)
    assert len(set(shifts)) > 4
    assert rotation(7, size) == rotation(7, size)


CLEAN, APART, UNSTEADY = (0, 0), (9, 0), (1, 1)


@pytest.mark.parametrize(
    ("cancelling", "normal", "whole", "loosely", "tolerant", "faulty"),
    [
        (CLEAN, CLEAN, CLEAN, CLEAN, False, False),
        (APART, APART, CLEAN, CLEAN, True, False),
        (CLEAN, APART, CLEAN, CLEAN, True, False),
        (CLEAN, APART, APART, CLEAN, False, True),
        (APART, APART, APART, CLEAN, False, True),
        (CLEAN, APART, CLEAN, APART, False, True),
        (CLEAN, UNSTEADY, CLEAN, CLEAN, False, True),
        (UNSTEADY, CLEAN, CLEAN, CLEAN, False, True),
    ],
)
@pytest.mark.parametrize("inexact", ["whole", "single"])
def test_only_another_order_of_sums_earns_a_tolerance(
    cancelling, normal, whole, loosely, tolerant, faulty, inexact
):
    def trial(data, tolerance, seed=0, repeats=4):
        by_data = {"cancelling": cancelling, "whole": CLEAN, "single": CLEAN}
        by_data |= {inexact: whole} if seed == 5 else {}  # a fault need not show on every seed
        return by_data.get(data, loosely if tolerance else normal)

    work = CudaGemm.__new__(CudaGemm)
    work.product, work._trial = Product(PRECISIONS["bf16"], 16, 16, 0, 0, 0), trial
    errors = work._choose_tolerance()
    assert (work.tolerance > 0, errors > 0) == (tolerant, faulty)


def mix(x):
    x = (x ^ x >> 16) * 0x7FEB352D % 2**32
    x = (x ^ x >> 15) * 0x846CA68B % 2**32
    return x ^ x >> 16


def field(x, start, bits):
    return (x >> start) % 2**bits - 2 ** (bits - 1)


def number(x, exponent, mantissa, digits):
    return (-1) ** (x % 2) * (1 + Fraction(mantissa, 2**digits)) * Fraction(2) ** exponent


def float_bits(value):
    return struct.unpack("I", struct.pack("f", value))[0]


def double_bits(value):
    [bits] = struct.unpack("Q", struct.pack("d", value))
    return bits ^ bits >> 32


def fp32(a, b, c, e):
    first, second = field(e, 0, 6), field(e, 8, 6)
    scaled = (a, first), (b, second), (c, first + second + field(e, 16, 2))
    x, y, z = (number(word, exponent, word >> 9, 23) for word, exponent in scaled)
    return float_bits(rounded(x * y + z, 24))


def fp64(a, b, c, e):
    first, second = field(e, 0, 9), field(e, 9, 9)
    scaled = (a, first), (b, second), (c, first + second + field(e, 18, 6))
    x, y, z = (number(w, exponent, w >> 12 << 32 | mix(w), 52) for w, exponent in scaled)
    return double_bits(rounded(rounded(x * y, 53) + z, 53))


def mma(warp, in_a, in_b, count, bits):
    """Each lane's outputs, with the fragments laid out as the PTX ISA gives them."""
    left, right = {}, {}
    for lane, words in enumerate(warp):
        group, member = divmod(lane, 4)
        for element in range(count):
            values = [field(word, 32 // count * element, bits) for word in words]
            k = count * member + element
            for register, which in enumerate(in_a):
                left[group + 8 * (register % 2), k + 4 * count * (register // 2)] = values[which]
            for register, which in enumerate(in_b):
                right[k + 4 * count * register, group] = values[which]
    depth = range(4 * count * len(in_b))
    return [
        [
            sum(left[row, k] * right[k, 2 * (lane % 4) + column] for k in depth)
            for row in (lane // 4, lane // 4 + 8)[: len(in_a)]
            for column in range(2)
        ]
        for lane in range(32)
    ]


def weighted(values):
    return sum(value * (2 * place + 1) for place, value in enumerate(values))


TENSORS = {  # which words are A's registers and B's; the numbers in each, and their bits
    "tensor": ((0, 1), (2,), 2, 10),
    "tensor bf16": ((0, 1, 2, 0), (2, 1), 2, 9),
    "tensor tf32": ((0, 1, 2, 0), (2, 1), 1, 11),
    "tensor int8": ((0, 1, 2, 0), (2, 1), 4, 8),
    "tensor fp8": ((0, 1, 2, 0), (2, 1), 4, 5),
    "tensor fp64": ((0,), (1,), 1, 26),
}


@pytest.mark.parametrize("seed", [0, 1, 2**40 + 5])
def test_the_census_s_exact_signatures(monkeypatch, seed):
    for name, value in {"_THREADS": LANES, "_STEPS": 1, "_ROUNDS": ROUNDS}.items():
        monkeypatch.setattr(census, name, value)
    first = int(census._first(seed))
    lanes = [(a := mix(first + i), b := mix(a), c := mix(b), mix(c)) for i in range(LANES)]
    results = {
        "integer": [a * b + (c << a % 32) % 2**32 for a, b, c, _ in lanes],
        "fp32": [fp32(*words) for words in lanes],
        "fp64": [fp64(*words) for words in lanes],
        "special function bounds": [],
    }
    for unit, layout in TENSORS.items():
        outputs = mma(lanes[:32], *layout) + mma(lanes[32:], *layout)
        bits = double_bits if unit == "tensor fp64" else float_bits
        results[unit] = [weighted(map(bits, each)) for each in outputs]
    wanted = {unit: ROUNDS * weighted(values) % 2**64 for unit, values in results.items()}
    shared = [mix(first + i) for i in reversed(range(SHARED_WORDS))]
    turns = (weighted(word ^ turn % 2 * (2**32 - 1) for word in shared) for turn in range(ROUNDS))
    wanted["shared memory"] = weighted(turns) % 2**64
    assert census.exact_signatures.__wrapped__(SHARED_WORDS, True, seed) == wanted
