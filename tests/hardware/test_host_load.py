"""The burn's load on the CPUs and RAM, with its real processes."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from gpuaccept.hardware.interface import HardwareError, Unsupported
from gpuaccept.hardware.linux import load, loader, ram
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.units import MIB
from hardware.fake_driver import write
from hardware.trees import two_sockets
from waiting import is_gone

CORE = max(os.sched_getaffinity(0))


def eventually(answer):
    for _ in range(3000):
        if found := answer():
            return found
        time.sleep(0.02)
    pytest.fail("it never happened")


def children(parent):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            is_child = int(path.read_text().rpartition(")")[2].split()[1]) == parent
            if is_child and loader.__name__.encode() in (path.parent / "cmdline").read_bytes():
                found.append(int(path.parent.name))
        except OSError:
            continue
    return found


def processes_of(parent):
    """The loader, and its worker once that has given way."""
    [leader] = eventually(lambda: children(parent))
    [worker] = eventually(lambda: children(leader))
    eventually(lambda: Path(f"/proc/{worker}/oom_score_adj").read_text() == "1000\n")
    return leader, worker


def running(root):
    return load.running([CORE], 0.01, 1, True, root)


@pytest.mark.parametrize(
    ("cores", "gpus", "spare"), [(56, 8, 80), (8, 1, 12), (8, 4, 8), (2, 1, 2)]
)
def test_the_gpus_keep_whole_cores_on_every_node(tmp_path, cores, gpus, spare):
    two_sockets(tmp_path, cores)
    chosen = load.choose_cores(gpus, set(range(4 * cores)), tmp_path)
    kept = set(range(2 * cores)) - set(chosen)
    assert len(set(chosen)) == spare == 2 * cores - len(kept)
    assert sum(core < cores for core in kept) == len(kept) / 2


def test_a_quota_counts_as_the_cores_that_there_are(tmp_path):
    two_sockets(tmp_path, 16)
    write(tmp_path, "proc/self/cgroup", "0::/")
    write(tmp_path, "sys/fs/cgroup/cpu.max", "1600000 100000")
    assert len(load.choose_cores(1, set(range(64)), tmp_path)) == 12
    with pytest.raises(Unsupported, match="need every core"):
        load.choose_cores(8, set(range(64)), tmp_path)


def test_it_does_not_start_where_ram_is_short(tmp_path):
    write(tmp_path, "proc/meminfo", "MemAvailable: 32768 kB")
    with pytest.raises(Unsupported, match="only 32 MiB"), running(tmp_path):
        pytest.fail("it started")


def test_each_lap_checks_what_the_one_before_left():
    words = ram.allocate(2 * MIB, MIB)
    steps = loader.laps(words, 1)
    assert [next(steps).checked_bytes for _ in range(4)] == [0, 0, MIB, MIB]
    stale = words[0].copy()
    words[1, 0, 2] ^= np.uint64(4)
    assert [next(steps).offsets for _ in range(2)] == [(), (MIB + 16,)]
    words[0] = stale  # as if the last write were lost
    assert [next(steps).count for _ in range(2)] == [MIB // 8, 0]


def test_a_product_is_exact_and_a_wrong_one_is_found():
    products = loader.Products(1)
    assert [products.is_right(plant) for plant in (False, True, False)] == [True, False, True]


def test_it_gives_way_on_its_own_core_and_ends_with_the_block(tmp_path):
    with running(tmp_path) as each:
        leader, worker = processes_of(os.getpid())
        assert os.sched_getaffinity(worker) == {CORE}
        assert os.sched_getscheduler(worker) == os.SCHED_IDLE
    found = each.collect()
    assert (found.checked_bytes >= MIB, found.count, each.planted_found) == (True, 0, True)
    assert is_gone(leader) and is_gone(worker)


def test_a_worker_that_is_killed_is_an_error(tmp_path):
    with running(tmp_path) as each:
        os.kill(processes_of(os.getpid())[1], signal.SIGKILL)
        with pytest.raises(HardwareError, match=f"CPU {CORE} was ended by a signal"):
            eventually(lambda: each.collect().count)


def test_it_starts_from_a_clone_and_dies_with_its_parent(tmp_path):
    program = f"""
import pathlib, sys
sys.path.insert(0, {str(ROOT / "workflow")!r})
from gpuaccept.hardware.linux import load
with load.running([{CORE}], 0.01, 1, True, pathlib.Path({str(tmp_path)!r})):
    input()
"""
    (tmp_path / "gpuaccept.py").write_text("raise ImportError('not the one that is running')")
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as parent:
        try:
            leader, worker = processes_of(parent.pid)
        finally:
            parent.kill()
    assert is_gone(leader) and is_gone(worker)
