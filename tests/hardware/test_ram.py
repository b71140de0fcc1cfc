"""The RAM pass, on real memory and a small tree's account of it."""

import os

import numpy as np
import pytest

from gpuaccept.hardware.interface import HardwareError, Unsupported
from gpuaccept.hardware.linux import ram
from gpuaccept.hardware.patterns import random_pattern
from gpuaccept.model.units import MIB
from hardware.fake_driver import write
from hardware.trees import GIB, add_node, two_sockets

SIZE, PIECE = 16 * MIB, 8 * MIB


@pytest.fixture
def words():
    return ram.allocate(2 * SIZE, PIECE)


@pytest.fixture
def copy(words):
    copy = ram.NodeCopy(words, sorted(os.sched_getaffinity(0))[:2], random_pattern(1))
    copy.poison()
    return copy


@pytest.fixture
def planned(monkeypatch):
    """Makes `node_copy` give its cores and the source's size, and touch no memory."""
    monkeypatch.setattr(ram, "NodeCopy", lambda words, cores, pattern: (cores, words.nbytes // 2))
    monkeypatch.setattr(ram, "_bind", lambda words, node: True)
    return ram.node_copy


def test_a_copy_is_verified_and_the_planted_bit_is_found(copy):
    own_cpus = os.sched_getaffinity(0)
    assert copy.run(2) > 0
    assert (copy.mismatches().checked_bytes, copy.mismatches().count) == (SIZE, 0)
    copy.plant()
    found = copy.mismatches()
    assert (found.count, found.offsets, found.bits) == (1, (SIZE - 8,), 1 << 13)
    assert os.sched_getaffinity(0) == own_cpus


def test_every_word_is_wrong_until_it_is_copied(copy):
    copy.run(1)
    copy.poison()
    assert copy.mismatches().count == SIZE // 8


def test_a_bit_that_flips_in_the_source_is_found(words, copy):
    words[1, 0, 5] ^= np.uint64(1 << 63)
    copy.run(1)
    assert (copy.mismatches().offsets, copy.mismatches().bits) == ((PIECE + 40,), 1 << 63)


def test_no_two_words_are_alike_so_a_wrong_address_shows(words, copy):
    assert len(np.unique(words[:2])) == SIZE // 8


def test_a_node_is_copied_by_one_thread_on_each_of_its_allowed_cores(tmp_path, planned):
    two_sockets(tmp_path, cores=16)
    assert planned(1, set(range(64)), tmp_path) == (list(range(16, 32)), GIB)
    assert planned(1, {0, 17, 49, 50}, tmp_path) == ([17, 50], GIB // 2)


def test_it_keeps_within_a_cgroup_s_limits(tmp_path, planned):
    two_sockets(tmp_path, cores=16)
    write(tmp_path, "proc/self/cgroup", "0::/")
    write(tmp_path, "sys/fs/cgroup/cpu.max", "400000 100000")
    write(tmp_path, "sys/fs/cgroup/memory.max", GIB)
    assert planned(0, set(range(64)), tmp_path) == ([0, 1, 2, 3], 128 * MIB)
    write(tmp_path, "sys/fs/cgroup/memory.max", 64 * MIB)
    with pytest.raises(HardwareError, match="only 64 MiB of its RAM is free"):
        planned(0, set(range(64)), tmp_path)


@pytest.mark.parametrize(
    ("node", "allowed", "reason"),
    [(0, {2, 3}, "may not use"), (1, {2, 3}, "may not use"), (2, {0}, "no CPU")],
)
def test_a_node_out_of_reach_is_not_tested(tmp_path, planned, node, allowed, reason):
    two_sockets(tmp_path)
    add_node(tmp_path, 2, "", 64 * GIB)
    write(tmp_path, "proc/self/status", "Mems_allowed_list:\t0,2")
    with pytest.raises(Unsupported, match=reason):
        planned(node, allowed, tmp_path)


def test_a_node_full_of_cached_files_needs_binding(tmp_path, planned, monkeypatch):
    two_sockets(tmp_path)
    add_node(tmp_path, 0, "0-1", 64 * GIB, free=50 * MIB, cached=60 * GIB)
    assert planned(0, {0, 1}, tmp_path) == ([0, 1], GIB // 2)
    monkeypatch.setattr(ram, "_bind", lambda words, node: False)
    with pytest.raises(Unsupported, match="cached files"):
        planned(0, {0, 1}, tmp_path)
