"""Patterns in the host's RAM, and a timed copy within one NUMA node."""

import ctypes
import mmap
import os
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import Barrier
from typing import TypeVar

import numpy as np

from gpuaccept.hardware.interface import (
    HardwareError,
    Mismatches,
    Unsupported,
    combined,
    compare_words,
)
from gpuaccept.hardware.linux import allowance, cpus
from gpuaccept.hardware.linux.files import memory
from gpuaccept.hardware.patterns import Pattern, Words, random_pattern
from gpuaccept.model.units import KIB, MIB, show_bytes

_ROW_WORDS = 8 * KIB
_TILE = random_pattern(0).words(np.arange(_ROW_WORDS, dtype=np.uint64))
_PIECE = 8 * MIB  # long enough that threads seldom wait for the interpreter
_EACH_THREAD, _LEAST_WANTED, _LEAST = 64 * MIB, 512 * MIB, 32 * MIB  # of the source
_MBIND, _MPOL_BIND = {"x86_64": 237, "aarch64": 235}, 2
_T = TypeVar("_T")


def allocate(size: int, piece: int) -> Words:
    """Pieces of rows of words. No page exists until it is written."""
    try:
        mapping = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        message = f"could not allocate {show_bytes(size)} of RAM: {error.strerror}"
        raise HardwareError("out_of_memory", message) from None
    with suppress(OSError):
        mapping.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(mapping, np.uint64).reshape(-1, piece // 8 // _ROW_WORDS, _ROW_WORDS)


def write(piece: Words, number: int, pattern: Pattern) -> None:
    """Each row is one random tile under a key of its own: no two are alike, and it is one pass."""
    rows = np.arange(number * len(piece), (number + 1) * len(piece), dtype=np.uint64)
    np.bitwise_xor(_TILE, pattern.words(rows)[:, None], out=piece)


def check(piece: Words, number: int, pattern: Pattern, scratch: Words) -> Mismatches:
    write(scratch, number, pattern)
    if np.array_equal(piece, scratch):
        return Mismatches(piece.nbytes)
    start = number * piece.nbytes
    found = compare_words(piece.ravel(), scratch.ravel(), piece.nbytes, lambda n: start + 8 * n)
    return found if found.count else Mismatches(piece.nbytes, 1, (start,))  # wrong only once


class NodeCopy:
    """Threads take pieces as they come, so that one busy core costs only its own share."""

    def __init__(self, words: Words, cores: Sequence[int], pattern: Pattern) -> None:
        self._cores, self._pattern = cores, pattern
        self._source, self._target = np.split(words, 2)
        self._scratch = dict(zip(cores, allocate(len(cores) * _PIECE, _PIECE), strict=True))
        self.size, self.threads = self._source.nbytes, len(cores)
        self._each(lambda n, core: write(self._source[n], n, pattern))

    def _each(self, work: Callable[[int, int], _T], repeats: int = 1) -> tuple[list[_T], float]:
        """What `work` gives for every piece, and the time that all took."""
        pieces: Iterator[int] = iter([*range(len(self._source))] * repeats)
        began: list[float] = []
        ready = Barrier(self.threads, lambda: began.append(time.perf_counter()))

        def on(core: int) -> tuple[list[_T], float]:
            with suppress(OSError):  # a sandbox may refuse
                os.sched_setaffinity(0, [core])
            ready.wait()
            return [work(number, core) for number in pieces], time.perf_counter()

        with ThreadPoolExecutor(self.threads) as pool:
            try:
                done = list(pool.map(on, self._cores))
            finally:
                ready.abort()  # or those that started would wait for one that could not
        return [r for results, _ in done for r in results], max(end for _, end in done) - began[0]

    def poison(self) -> None:
        self._each(lambda n, core: write(self._target[n], n, ~self._pattern))

    def run(self, repeats: int) -> float:
        return self._each(lambda n, core: np.copyto(self._target[n], self._source[n]), repeats)[1]

    def mismatches(self) -> Mismatches:
        found, _ = self._each(
            lambda n, core: check(self._target[n], n, self._pattern, self._scratch[core])
        )
        return combined(sorted(found, key=lambda each: each.offsets))

    def plant(self) -> None:
        self._target[-1, -1, -1] ^= np.uint64(1 << 13)


def _bind(words: Words, node: int) -> bool:
    """Keep its pages on the node. Containers often forbid that."""
    if (call := _MBIND.get(platform.machine())) is None:
        return False
    mask = (ctypes.c_ulong * (node // 64 + 1))(*[0] * (node // 64), 1 << node % 64)
    arguments = call, words.ctypes.data, words.nbytes, _MPOL_BIND, ctypes.addressof(mask)
    return not ctypes.CDLL(None).syscall(*map(ctypes.c_ulong, (*arguments, node + 2, 0)))


def _node_room(node: int, is_bound: bool, root: Path) -> float:
    """Pages that are not bound spill to another node, sooner than drive out cached files."""
    kinds = ["MemFree", *["Active(file)", "Inactive(file)"] * is_bound]
    return sum(memory(root / cpus.NODES / f"node{node}/meminfo", kind) or 0 for kind in kinds)


def node_copy(node: int, allowed: set[int], root: Path) -> NodeCopy:
    """It takes at most half of the RAM that is to be had."""
    sizes = {each.number: each.memory_bytes for each in cpus.nodes(root)}
    own = cpus.node_cpus(root).get(node, allowed) if len(sizes) > 1 else allowed
    if not own or sizes[node] == 0:
        raise Unsupported(f"the node has no {'RAM' if own else 'CPU'} of its own")
    if not own & allowed or not allowance.may_use_ram_of(node, root):
        raise Unsupported("this process may not use its cores, or its RAM")
    cores = cpus.one_a_core(own & allowed, root)
    cores = cores[: allowance.most_cores(len(cores), root)]
    size, host_room = max(len(cores) * _EACH_THREAD, _LEAST_WANTED), allowance.memory_room(root)
    room, is_bound = host_room, True
    if len(sizes) > 1:
        is_bound = _bind(allocate(_PIECE, _PIECE), node)
        room = min(room, _node_room(node, is_bound, root))
    while size >= _LEAST and 2 * size + len(cores) * _PIECE > room / 2:
        size = size // 2 // _PIECE * _PIECE
        cores = cores[: size // _PIECE]
    if size < _LEAST and not is_bound and room < host_room:
        raise Unsupported("its RAM is in use or holds cached files, and binding to it is forbidden")
    if size < _LEAST:
        raise HardwareError("out_of_memory", f"only {show_bytes(room)} of its RAM is free")
    words = allocate(2 * size, _PIECE)
    _bind(words, node)
    return NodeCopy(words, cores, random_pattern(node, 1))
