"""Verified traffic beside other work: a thread keeps a stream busy for each route."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cupy
import numpy as np
from cupy.cuda import runtime

from gpuaccept.hardware.cuda import patterns
from gpuaccept.hardware.cuda.context import Context, Mailbox
from gpuaccept.hardware.cuda.patterns import FINDINGS_WORDS
from gpuaccept.hardware.interface import Buffer, Mismatches, Route, combined
from gpuaccept.hardware.patterns import random_pattern

_QUEUED_S = 0.04  # of work, which outlasts any wait for Python's lock
_MOST_QUEUED = 64
_URGENT = -1  # a link's short kernels go ahead of a load's, or the link would idle


def copying(
    target: Buffer, source: Buffer, stream: Any, context_of: Callable[[int], Context]
) -> Callable[[], None]:
    """A function that queues a copy of `source` by a copy engine."""
    if isinstance(target.place, int) and isinstance(source.place, int):
        # The peer call works with access off too, and never switches it on as CuPy's own do.
        there, here = context_of(target.place).ordinal, context_of(source.place).ordinal
        ends = (target.address, there, source.address, here)
        return lambda: runtime.memcpyPeerAsync(*ends, source.size, stream.ptr)
    to_host = isinstance(target.place, str)
    kind = runtime.memcpyDeviceToHost if to_host else runtime.memcpyHostToDevice
    args = (target.address, source.address, source.size, kind, stream.ptr)
    return lambda: runtime.memcpyAsync(*args)


class _Lane(NamedTuple):
    route: Route
    stream: Any
    copies: list[Callable[[], None]]


class _Trip(NamedTuple):
    arrived: Any  # an event
    slot: int  # of the mailbox
    buffer: Buffer


def _share_memory(routes: Sequence[Route]) -> bool:
    spans = sorted(
        (buffer.address, buffer.address + buffer.size)
        for route in routes
        for buffer in (*route.buffers, route.via)
        if buffer
    )
    return any(start < end for (_, end), (start, _) in itertools.pairwise(spans))


def _streams(context: Context, routes: Sequence[Route]) -> list[Any]:
    """One for each route; the same one for all if they would overwrite each other."""
    context.select()
    priorities = [_URGENT if route.via else 0 for route in routes]
    if _share_memory(routes):
        return [cupy.cuda.Stream(non_blocking=True, priority=min(priorities))] * len(routes)
    return [cupy.cuda.Stream(non_blocking=True, priority=priority) for priority in priorities]


def _after(buffer: Buffer, start: int) -> Buffer:
    return replace(buffer, address=buffer.address + start, size=buffer.size - start)


def _lane(route: Route, stream: Any, context_of: Callable[[int], Context]) -> _Lane:
    copies = []
    for source, target in itertools.pairwise(route.buffers):
        if not route.via or source.size != target.size:
            raise ValueError("a route of several buffers needs a `via`, and buffers of one size")
        for start in range(0, source.size, route.via.size):
            via = route.via.first(source.size - start)
            there, back = (
                replace(end, address=end.address + start, size=via.size) for end in (source, target)
            )
            # It comes back in two parts, or an error at one place in every copy would undo itself.
            half = via.size // 32 * 16
            ways = [(via, there), (back.first(half), via.first(half))]
            ways.append((_after(back, half), _after(via, half)))
            copies += [copying(*ends, stream, context_of) for ends in ways]
    return _Lane(route, stream, copies)


class CudaTraffic:
    def __init__(
        self,
        context_of: Callable[[int], Context],
        index: int,
        routes: Sequence[Route],
        seed: int,
        most_rate: float | None,
    ) -> None:
        self._context = context = context_of(index)
        self._mailbox = Mailbox(context, _MOST_QUEUED * FINDINGS_WORDS)
        for name in ("fill", "check"):  # loading a kernel in the thread would wait for other work
            context.function("memory", name)
        streams = _streams(context, routes)
        self._lanes = [_lane(*each, context_of) for each in zip(routes, streams, strict=True)]
        self._key, self._most_rate = (seed, routes[0].via is not None, index), most_rate
        self._numbers, self._share = itertools.count(), 1.0
        self._arrived: deque[Mismatches] = deque()
        self._error: Exception | None = None
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None

    def _send(self, plant: bool = False) -> _Trip:
        """No buffer needs poison: it holds an earlier trip's pattern, or another piece."""
        context, number = self._context, next(self._numbers)
        route, stream, copies = self._lanes[number % len(self._lanes)]
        last = route.buffers[-1]
        first = replace(route.buffers[0], origin=last.origin)
        pattern, slot = random_pattern(*self._key, number), number % _MOST_QUEUED * FINDINGS_WORDS
        patterns.filling(context, first, pattern, stream)()
        if plant:
            spoilt = (first.address + first.size - 8, np.int32(0))
            context.launch(context.function("control", "flip"), (1, 1), (1, 1), *spoilt, on=stream)
        for copy in copies:
            copy()
        patterns.checking(context, last, pattern, self._mailbox.address + 8 * slot, on=stream)()
        self._mailbox.post(slot, FINDINGS_WORDS, stream)
        arrived = cupy.cuda.Event(block=True, disable_timing=True)
        arrived.record(stream)
        return _Trip(arrived, slot, last)

    def _receive(self, trip: _Trip) -> Mismatches:
        trip.arrived.synchronize()
        return patterns.mismatches(self._mailbox.words[trip.slot :][:FINDINGS_WORDS], trip.buffer)

    def prove(self) -> Mismatches:
        self._context.select()
        return self._receive(self._send(plant=True))

    def _run(self) -> None:
        """Queues many short trips, and few long ones: stopping waits for them all."""
        queued: deque[_Trip] = deque()
        start = due = time.monotonic()
        depth, arrivals = min(len(self._lanes), _MOST_QUEUED - 1), 0
        try:
            self._context.select()
            while not self._stopping.wait(max(due - time.monotonic(), 0)):
                queued.append(self._send())
                if self._most_rate:
                    trip_s = queued[-1].buffer.size / (self._share * self._most_rate)
                    due = max(due + trip_s, time.monotonic() - 1)
                while queued and (len(queued) > depth or queued[0].arrived.done):
                    self._arrived.append(self._receive(queued.popleft()))
                    arrivals += 1
                    enough = round(_QUEUED_S * arrivals / (time.monotonic() - start))
                    depth = min(max(enough, len(self._lanes)), _MOST_QUEUED - 1)
            self._arrived.extend(map(self._receive, queued))
        except Exception as error:
            self._error = error

    def start(self) -> None:
        self.stop()
        self._stopping.clear()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def pace(self, share: float) -> None:
        self._share = share

    def collect(self) -> Mismatches:
        """Wrong words that came before an error are returned first."""
        error = self._error
        found = combined([self._arrived.popleft() for _ in range(len(self._arrived))])
        if error and not found.count:
            raise error
        return found

    def stop(self) -> None:
        self._stopping.set()
        if self._thread:
            self._thread.join()
