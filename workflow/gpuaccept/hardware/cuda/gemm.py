"""A matrix product by two routes, with every output checked: see kernels/products.cu."""

import itertools
import math
import random
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import cupy
import numpy as np
from cupy.cuda import nvrtc
from numpy.typing import NDArray

from gpuaccept.hardware.cuda import blas
from gpuaccept.hardware.cuda.context import BLOCK, Context, Mailbox
from gpuaccept.hardware.interface import Data, Mismatches, Products
from gpuaccept.hardware.patterns import ALL_BITS, random_pattern

_CHECKSUM_LOADS, _COMPARED_COLUMNS, _FINDINGS_WORDS = 8, 8, 3  # as in the kernels
_DATA = ("normal", "wide", "whole", "single", "cancelling")
_IN_ANY_ORDER = ("whole", "single")  # are checked to the last bit, whatever the library does
_SEEDS_BEFORE_TOLERANCE = 8  # a stuck bit is right by chance in a quarter of them
_RECIPE = np.dtype([("seed", np.uint64), ("fields", np.int32, 10)])
_MOST_REPEATS = 4096
_SAMPLED = 32  # rows, and as many columns, that the host computes
_ANOTHER_ORDER = 0.125  # what cancelling data leaves differs by this much, or not at all
_HUGE = 0x7B  # as the top byte of any type


def rotation(seed: int, size: int) -> tuple[int, int]:
    """Of rows and columns. Odd numbers change the lane, and large ones the tile."""
    chance = random.Random(seed)
    rows, columns = (chance.randrange(size // 8, size - size // 8 - 1) | 1 for _ in range(2))
    return rows, columns


class CudaGemm:
    def __init__(self, context: Context, precision: str, size: int, depth: int) -> None:
        blas.require_type(context, precision)
        kind = blas.PRECISIONS[precision]
        self._context = context
        self.flops = 2.0 * size * size * depth
        self._bytes = size * size * kind.result.size
        self._events: list[tuple[Any, Any]] = []  # around the checks of each product
        names = ("fill_operand", "compare", "compare_whole", "checksum")
        self._kernels = {name: context.function("products", name) for name in names}
        compiler = ".".join(map(str, nvrtc.getVersion()))
        self.method = f"{size}x{depth}, cuBLAS {blas.version()}, NVRTC {compiler}"
        with ExitStack() as cleanup:
            sizes = (*[size * depth * kind.operand.size] * 2, self._bytes)
            self._routes = [
                blas.Product(
                    kind, size, depth, *(cleanup.enter_context(context.scratch(n)) for n in sizes)
                )
                for _ in range(2)
            ]
            self.product = self._routes[0]
            self._multiply = [blas.prepare(context, route, cleanup) for route in self._routes]
            self._mailbox = Mailbox(context, _FINDINGS_WORDS + _MOST_REPEATS)
            cleanup.callback(self._mailbox.close)
            errors = self._choose_tolerance()
            self.renew(0)
            self.run(1)
            found, self.largest_error = _against_host(context, self.product)
            errors += self.mismatches().count
            self.against_reference = replace(found, count=found.count + errors)
            self._cleanup = cleanup.pop_all()

    def _choose_tolerance(self) -> int:
        """Ask for equal bits only if the library sums every output in the same order.

        Cancelling data makes another order plain, and normal data may show one that it misses.
        A faulty card differs in those too, so it must first be exact where no order matters.
        Returns the errors that these trials met.
        """
        loose = 2 * self.product.precision.tolerance
        apart, errors = self._trial("cancelling", _ANOTHER_ORDER)
        if not apart and not errors:
            apart, errors = self._trial("normal", 0)
        if apart and not errors:
            exact = itertools.product(_IN_ANY_ORDER, range(_SEEDS_BEFORE_TOLERANCE))
            errors = sum(sum(self._trial(data, 0, seed, 2)) for data, seed in exact)
            errors += sum(self._trial("normal", loose))
        self.tolerance = loose if apart and not errors else 0.0
        return errors

    def _trial(
        self, data: str, tolerance: float, seed: int = 0, repeats: int = 4
    ) -> tuple[int, int]:
        """How many outputs fail the comparison, and how many products differ from their repeat."""
        self.tolerance = tolerance
        self._fill(seed, data)
        self._checked(repeats, plant=False)
        return self._findings().count, self._unlike_their_repeats(repeats)

    @property
    def _allowed(self) -> float:
        return 0.0 if self._data in _IN_ANY_ORDER else self.tolerance

    def renew(self, seed: int, data: Data = "normal") -> None:
        self._fill(seed, data)

    def _fill(self, seed: int, data: str) -> None:
        plain, other = self._routes
        kind, size, depth = plain[:3]
        types = (_DATA.index(data), kind.operand.code, kind.result.code)
        fields = (*types, size, depth, *rotation(seed, size), *kind.reach, kind.result.digits)
        self._data, self._recipe = data, np.array([(random_pattern(seed).seed, fields)], _RECIPE)
        self._context.select()
        for side, targets in enumerate(((plain.a, other.a), (plain.b, other.b))):
            k_is_first = bool(side) or kind.transposed
            along, across = (depth, size) if k_is_first else (size, depth)
            args = (*targets, np.int32(side), np.int32(k_is_first), self._recipe)
            grid = (across, -(-along // BLOCK))
            self._context.launch(self._kernels["fill_operand"], grid, (BLOCK, 1), *args)

    def poison(self) -> None:
        for route in self._routes:
            self._context.set_bytes(route.c, 0xFF, self._bytes)

    def run(self, repeats: int) -> float:
        return self._context.time(self._multiply[0], repeats, held=False)

    def mismatches(self) -> Mismatches:
        self._context.set_bytes(self._routes[1].c, 0xFF, self._bytes)
        self._multiply[1]()
        self._queue_comparison()
        self._mailbox.post(0, _FINDINGS_WORDS)
        self._context.stream.synchronize()
        return self._findings()

    def plant(self) -> None:
        self._spoil(self.product)

    def _spoil(self, route: blas.Product) -> None:
        """The last output: by its lowest bit, or else beyond the tolerance."""
        end = route.c + self._bytes
        if self._allowed:
            self._context.set_bytes(end - 1, _HUGE, 1)
        else:
            self._context.flip(end - route.precision.result.size, 0)

    def run_checked(self, repeats: int, plant: bool = False) -> Products:
        if repeats > _MOST_REPEATS:
            raise ValueError(f"at most {_MOST_REPEATS} products at a time")
        repeats = max(repeats, 2)
        seconds, checking = self._checked(repeats, plant)
        found, unlike = self._findings(), self._unlike_their_repeats(repeats)
        wrong = max(unlike, bool(found.count))
        found = replace(found, checked_bytes=repeats * self._bytes, count=max(found.count, unlike))
        return Products(seconds, checking, wrong, found, int(self._mailbox.words[_FINDINGS_WORDS]))

    def _checked(self, repeats: int, plant: bool) -> tuple[float, float]:
        """Fill the mailbox with findings and checksums. Returns the time, and checking's part.

        Every check is timed, since other work on the GPU may delay any one of them.
        """
        self.poison()  # this also makes the GPU current, which new events belong to
        while len(self._events) < repeats - 1:
            self._events.append((cupy.cuda.Event(), cupy.cuda.Event()))
        stream, events = self._context.stream, self._events[: repeats - 1]

        def multiply(number: int) -> None:
            self._multiply[number % 2]()
            if plant and number == repeats - 1:
                self._spoil(self._routes[number % 2])

        def queue() -> None:
            multiply(0)
            for number, (before, after) in enumerate(events, start=1):
                multiply(number)
                before.record(stream)
                if number == 1:
                    self._queue_comparison()
                    self._queue_sum(0)
                self._queue_sum(number)
                after.record(stream)
            self._mailbox.post(0, _FINDINGS_WORDS + repeats)

        seconds = self._context.time(queue, held=False)
        return seconds, sum(cupy.cuda.get_elapsed_time(*pair) for pair in events) / 1e3

    def _queue_comparison(self) -> None:
        context, size, findings = self._context, self.product.size, self._mailbox.address
        shape = (-(-size // BLOCK), -(-size // _COMPARED_COLUMNS)), (BLOCK, 1)
        if self._data == "whole":
            for number, route in enumerate(self._routes):
                args = (route.c, np.int32(number), self._recipe, findings)
                context.launch(self._kernels["compare_whole"], *shape, *args)
        else:
            results = (route.c for route in self._routes)
            rest = (self._recipe, np.float32(self._allowed), findings)
            context.launch(self._kernels["compare"], *shape, *results, *rest)

    def _queue_sum(self, number: int) -> None:
        pairs, total = self._bytes // 16, self._mailbox.address + 8 * (_FINDINGS_WORDS + number)
        args = (self._routes[number % 2].c, pairs, total)
        self._context.spread(self._kernels["checksum"], -(-pairs // _CHECKSUM_LOADS), *args)

    def _findings(self) -> Mismatches:
        count, bits, lowest = self._mailbox.words[:_FINDINGS_WORDS].tolist()
        offsets = ((lowest ^ ALL_BITS) * self.product.precision.result.size,) if count else ()
        return Mismatches(2 * self._bytes, count, offsets, bits)

    def _unlike_their_repeats(self, repeats: int) -> int:
        sums = self._mailbox.words[_FINDINGS_WORDS:][:repeats].tolist()
        return repeats - sum(max(Counter(sums[route::2]).values()) for route in range(2))

    def position(self, offset: int) -> tuple[int, int]:
        column, row = divmod(offset // self.product.precision.result.size, self.product.size)
        return row, column

    def close(self) -> None:
        self._cleanup.close()


def _gather(
    context: Context, data: int, element: blas.Element, rows: NDArray[Any], columns: NDArray[Any]
) -> NDArray[np.float64]:
    """The elements at `rows[r] + columns[c]`."""
    count = len(rows) * len(columns)
    offsets = np.concatenate([rows, columns]).astype(np.uint64)
    with context.scratch(8 * count + offsets.nbytes) as out:
        table = out + 8 * count
        context.upload(table, offsets)
        tables = (table, table + 8 * len(rows))
        args = (out, data, np.int32(element.code), *tables, len(columns), count)
        context.spread(context.function("products", "gather"), count, *args)
        return context.download(out, count, np.float64).reshape(len(rows), -1)


def _against_host(context: Context, product: blas.Product) -> tuple[Mismatches, float]:
    """Compare a grid of elements with the host's, which shows an error that both routes share."""
    kind, size, depth, a, b, c = product
    lines = min(_SAMPLED, size)
    band, inner = size // lines, np.arange(depth)
    rows, columns = np.arange(lines) * band + np.random.default_rng(1).integers(
        band, size=(2, lines)
    )
    in_a = (rows * depth, inner) if kind.transposed else (rows, inner * size)
    left = _gather(context, a, kind.operand, *in_a)
    right = _gather(context, b, kind.operand, columns * depth, inner)
    seen = _gather(context, c, kind.result, rows, columns * size)
    exact = np.longdouble if kind.result.size == 8 else np.float64
    wanted = np.einsum("ik,jk->ij", left.astype(exact), right.astype(exact))
    with np.errstate(invalid="ignore"):
        error = np.abs(seen - wanted) / (np.abs(wanted) + math.sqrt(depth))
    wrong = np.count_nonzero(~(error <= kind.tolerance))
    if not 0.9 < min(left.std(), right.std()) < 1.1:  # zeros would multiply right, and fast
        wrong += 1
    return Mismatches(seen.size * kind.result.size, int(wrong)), float(error.max())
