"""The program that loads the host in a burn: a process on each of some cores, at idle priority.

It is apart from the GPU's process so that they share no interpreter. Each line that it prints is
a Report, short enough for a pipe to keep whole.
"""

import itertools
import json
import os
import sys
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gpuaccept.hardware.interface import Mismatches, combined
from gpuaccept.hardware.linux import ram
from gpuaccept.hardware.linux.children import die_with_parent
from gpuaccept.hardware.patterns import Words, random_pattern
from gpuaccept.model.units import MIB

PIECE = MIB  # its expected copy stays in the core's cache
BYTES_A_SECOND = 125e6  # read and rewritten by each core: the GPUs need the bandwidth too
_MATRIX, _REPORT_EVERY_S = 192, 1.0


class Orders(NamedTuple):
    parent: int
    cores: list[int]
    size: int  # for each core
    seed: int
    arithmetic: bool


class Report(NamedTuple):
    core: int
    checked_bytes: int = 0
    errors: int = 0
    offsets: tuple[int, ...] = ()
    bits: int = 0
    wrong_products: int = 0
    planted_found: bool | None = None
    ended: int | None = None  # its exit status

    def send(self) -> None:
        os.write(1, json.dumps(self).encode() + b"\n")


class Products:
    """fp64 products of whole numbers on the vector units, held to the integer units' answer."""

    def __init__(self, *seed: int) -> None:
        a, b = np.random.default_rng(seed).integers(1, 1 << 22, (2, _MATRIX, _MATRIX))
        self._a, self._b, self._right = (each.astype(np.float64) for each in (a, b, a @ b))
        self._product = np.empty_like(self._right)

    def is_right(self, plant: bool = False) -> bool:
        self._product.fill(0)
        np.matmul(self._a, self._b, out=self._product)
        self._product[-1, -1] += plant
        return np.array_equal(self._product, self._right)


def laps(words: Words, *seed: int) -> Iterator[Mismatches]:
    """A piece at each step: what the lap before left there is checked, and replaced."""
    scratch = np.empty_like(words[0])
    for lap in itertools.count():
        old, new = random_pattern(*seed, lap - 1), random_pattern(*seed, lap)
        for number, piece in enumerate(words):
            found = ram.check(piece, number, old, scratch) if lap else Mismatches(0)
            ram.write(piece, number, new)
            yield found


def _proof(core: int, seed: int) -> Report:
    """The second of three laps over one piece meets a flipped bit."""
    words = ram.allocate(PIECE, PIECE)
    steps = laps(words, seed, core)
    next(steps)
    words[-1, -1, -1] ^= np.uint64(1 << 13)
    is_found = next(steps).count > 0 and not Products(seed, core).is_right(plant=True)
    found = next(steps)
    return Report(core, found.checked_bytes, found.count, found.offsets, found.bits, 0, is_found)


def _load(core: int, orders: Orders) -> None:
    with suppress(OSError):  # a sandbox may refuse
        os.sched_setaffinity(0, [core])
    _proof(core, orders.seed).send()
    _give_way()  # only now, or on a busy core the proof might never come
    steps = laps(ram.allocate(orders.size, PIECE), orders.seed, core)
    for spell in itertools.count():
        products, found, wrong = Products(orders.seed, core, spell), [Mismatches(0)], 0
        end = time.monotonic() + _REPORT_EVERY_S
        while (now := time.monotonic()) < end and not (wrong or found[-1].count):
            found.append(next(steps))
            while (left := now + PIECE / BYTES_A_SECOND - time.monotonic()) > 0:
                if orders.arithmetic:
                    wrong += not products.is_right()
                else:
                    time.sleep(left)
        total = combined(found)
        Report(core, total.checked_bytes, total.count, total.offsets, total.bits, wrong).send()


def _give_way() -> None:
    """To any other process for a core, and first of all if RAM runs out."""
    with suppress(OSError):
        os.nice(19)
    with suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def main(orders: Orders) -> None:
    die_with_parent(orders.parent)
    leader, children = os.getpid(), {}
    for core in orders.cores:
        if not (child := os.fork()):
            try:
                die_with_parent(leader)
                _load(core, orders)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        children[child] = core
    while children:
        child, status = os.wait()
        Report(children.pop(child), ended=os.waitstatus_to_exitcode(status)).send()


if __name__ == "__main__":
    main(Orders(*json.loads(sys.argv[1])))
