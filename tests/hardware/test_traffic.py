"""The traffic's ordering, on streams that run nothing until something waits for them."""

import ctypes
import time
from collections import deque
from dataclasses import replace

import numpy as np
import pytest

from gpuaccept.hardware.interface import Buffer, Mismatches, Route, combined
from gpuaccept.hardware.patterns import KINDS, Pattern
from hardware.fake_driver import CUDARuntimeError

cupy = pytest.importorskip("cupy", reason="the cuda13 or cuda12 extra is not installed")
from gpuaccept.hardware.cuda import context, traffic  # noqa: E402
from gpuaccept.hardware.cuda.context import host_words  # noqa: E402

SIZE, PIECE = 160, 64


def wanted(pairs, origin, pattern):
    kind, seed, _ = pattern.item()
    return Pattern(KINDS[kind], seed).words(np.arange(2 * pairs, dtype=np.uint64) + origin)


def fill(address, pairs, origin, pattern):
    host_words(address, 2 * pairs)[:] = wanted(pairs, origin, pattern)


def check(address, pairs, origin, pattern, descending, findings):
    difference = host_words(address, 2 * pairs) ^ wanted(pairs, origin, pattern)
    if len(wrong := np.flatnonzero(difference).astype(np.uint64)):
        bits = np.bitwise_or.reduce(difference)
        host_words(findings, 4)[:] = np.array([len(wrong), bits, 0, ~wrong[0]], np.uint64)


def post(host, words, count):
    host_words(host, count)[:] = host_words(words, count)
    host_words(words, count)[:] = 0


def flip(address, bit):
    host_words(address, 1)[0] ^= np.uint64(1 << bit)


class Stream:
    def __init__(self, host):
        self.host, self.card, self.work, self.ptr = host, host.current, deque(), self
        host.streams.append(self)

    def synchronize(self):
        self.host.run_until(lambda: not self.work)


class Event:
    def __init__(self, host):
        self.host, self.card, self.done = host, host.current, False

    def record(self, stream):
        assert stream.card is self.card, "an event belongs to one device"
        stream.work.append(lambda: setattr(self, "done", True))

    def synchronize(self):
        self.host.run_until(lambda: self.done)


class Card:
    def __init__(self, host, ordinal):
        self.host, self.ordinal, self.allocate = host, ordinal, host.allocate
        self.select()
        self.stream = Stream(host)

    def select(self):
        self.host.current = self

    def set_bytes(self, address, value, size):
        ctypes.memset(address, value, size)

    def function(self, file, name):
        self.select()
        return {kernel.__name__: kernel for kernel in (fill, check, post, flip)}[name]

    def launch(self, kernel, grid, block, *args, on=None):
        stream = on or self.stream
        assert stream.card is self, "a kernel needs a stream of its own device"
        stream.work.append(lambda: kernel(*args))

    def spread(self, kernel, threads, *args, on=None):
        self.launch(kernel, None, None, *args, on=on)


class Host:
    """Opening a card makes it current. `after_copies` are given the next copies' targets."""

    def __init__(self):
        self.cards, self.streams, self.memory, self.after_copies = {}, [], [], deque()
        self.current = None

    def open(self, index):
        if index not in self.cards:
            self.cards[index] = Card(self, index)
        return self.cards[index]

    def allocate(self, size, pinned=False):
        self.memory.append(np.full(size, 0xA5, np.uint8))
        return self.memory[-1].ctypes.data

    def buffer(self, place=0, size=SIZE):
        return Buffer(place, self.allocate(size), size)

    def route(self, via):
        return Route([self.buffer() for _ in range(3)], via)

    def run_until(self, done):
        while not done():
            for stream in self.streams:
                if stream.work:
                    stream.work.popleft()()

    def copy(self, target, source, size, kind, stream):
        def run():
            ctypes.memmove(target, source, size)
            if self.after_copies:
                self.after_copies.popleft()(target)

        stream.work.append(run)

    def copy_to_peer(self, target, there, source, here, size, stream):
        self.copy(target, source, size, None, stream)

    def traffic(self, routes):
        return traffic.CudaTraffic(self.open, 0, routes, seed=1, most_rate=None)


@pytest.fixture
def host(monkeypatch):
    host = Host()
    monkeypatch.setattr(cupy.cuda, "Stream", lambda non_blocking, priority: Stream(host))
    monkeypatch.setattr(cupy.cuda, "Event", lambda block, disable_timing: Event(host))
    monkeypatch.setattr(cupy.cuda.runtime, "memcpyAsync", host.copy)
    monkeypatch.setattr(cupy.cuda.runtime, "memcpyPeerAsync", host.copy_to_peer)
    monkeypatch.setattr(context, "allocate", host.allocate)
    return host


def travel(flow, trips):
    """What at least that many trips found."""
    found = Mismatches(0)
    flow.start()
    try:
        while found.checked_bytes < trips * SIZE:
            time.sleep(0.001)
            found = combined([found, flow.collect()])
    finally:
        flow.stop()
    return combined([found, flow.collect()])


ROUTES = {
    "one buffer": lambda host: [Route([host.buffer()])],
    "through the host": lambda host: [host.route(host.buffer("pinned", PIECE)) for _ in range(3)],
    "through another GPU": lambda host: [host.route(host.buffer(1, PIECE)) for _ in range(2)],
    "a shared way": lambda host: [host.route(via) for via in [host.buffer("pinned", PIECE)] * 2],
    "more than can be queued": lambda host: [Route([host.buffer()]) for _ in range(80)],
    "origins that differ": lambda host: [
        Route([replace(host.buffer(), origin=SIZE), host.buffer()], host.buffer("pinned"))
    ],
}


@pytest.mark.parametrize("kind", ROUTES)
def test_only_the_planted_word_is_wrong_however_often_it_starts(host, kind):
    flow = host.traffic(ROUTES[kind](host))
    assert flow.prove() == Mismatches(SIZE, 1, (SIZE - 8,), 1)
    for _ in range(2):
        assert travel(flow, 100).count == 0
        assert not any(stream.work for stream in host.streams)
        assert flow.collect() == Mismatches(0)


def spoil(target):
    flip(target, 5)


def fail(target):
    raise CUDARuntimeError(214)


@pytest.mark.parametrize("kind", ["through the host", "through another GPU"])
def test_a_spoilt_copy_is_counted_once(host, kind):
    host.after_copies.append(spoil)
    found = travel(host.traffic(ROUTES[kind](host)), 100)
    assert (found.count, found.offsets, found.bits) == (1, (0,), 32)


@pytest.mark.parametrize("kind", ["through the host", "through another GPU"])
def test_the_same_error_in_every_copy_does_not_undo_itself(host, kind):
    host.after_copies.extend([spoil] * 1000)
    buffers = [host.buffer() for _ in range(4)]  # three laps, as in the burn
    flow = host.traffic([Route(buffers, ROUTES[kind](host)[0].via)])
    assert flow.prove().count > 1


def halted(host, first_copy):
    """Traffic that failed in its third trip, with nothing collected."""
    host.after_copies.extend([first_copy, *[int] * 5, fail])
    flow = host.traffic([Route([host.buffer(), host.buffer()], host.buffer("pinned"))])
    flow.start()
    while host.after_copies:
        time.sleep(0.001)
    flow.stop()
    return flow


def test_right_arrivals_do_not_hide_an_error(host):
    with pytest.raises(CUDARuntimeError, match="214"):
        halted(host, int).collect()


def test_an_error_does_not_hide_the_wrong_words_before_it(host):
    flow = halted(host, spoil)
    assert flow.collect().count == 1
    with pytest.raises(CUDARuntimeError, match="214"):
        flow.collect()


def test_a_copy_that_would_overrun_its_target_is_refused(host):
    route = Route([host.buffer(), host.buffer(size=PIECE)], host.buffer("pinned"))
    with pytest.raises(ValueError, match="one size"):
        host.traffic([route])
