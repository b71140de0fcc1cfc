"""The real readers, RAM pass and fio on a small tree, through the stages to a verdict."""

import os
import shutil

import numpy as np
import pytest

from gpuaccept.hardware.linux import fio, network, ram
from gpuaccept.hardware.linux.chassis import LinuxChassis
from gpuaccept.hardware.simulated import SimulatedMachine
from gpuaccept.judge import judge
from gpuaccept.model.errors import UsageError
from gpuaccept.model.units import MIB
from gpuaccept.model.user_config import anchor
from gpuaccept.pipeline.simulation import simulate
from hardware.fake_driver import write
from hardware.trees import add_card, add_drive, add_port, set_aer

needs_fio = pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A simulated GPU in a sandbox that shows next to nothing, until a test adds to it."""
    root, cpu = tmp_path / "root", min(os.sched_getaffinity(0))
    write(root, "proc/meminfo", "MemTotal: 1048576 kB\nMemAvailable: 200000 kB")
    monkeypatch.setattr(SimulatedMachine, "chassis", lambda self: LinuxChassis({cpu}, root))
    monkeypatch.setattr(SimulatedMachine, "network", lambda self: network.describe([], root))
    monkeypatch.setattr(fio, "MOST", 8 * MIB)
    return root


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    yield folder
    assert list(folder.iterdir()) == []


def judged(stages="server", **settings):
    return judge(simulate("h100", stages=f"query,{stages}", **settings))


def statuses(verdict, id):
    return [check.status for check in verdict.checks if check.id == id]


def troubles(verdict):
    """Each check that did not pass, with the name of its part."""
    checks = (check for check in verdict.checks if check.status not in ("pass", "skip"))
    return {(c.id, c.status, *(part.name for part in c.subjects)) for c in checks}


def then(monkeypatch, owner, name, action):
    """After each call of the owner's function, `action` is given its arguments."""
    original = getattr(owner, name)

    def both(*arguments):
        answer = original(*arguments)
        action(*arguments)
        return answer

    monkeypatch.setattr(owner, name, both)


def test_a_bare_sandbox_with_no_fio_is_accepted(root, monkeypatch):
    monkeypatch.setenv("PATH", "")
    verdict = judged("server,network,burn", burn="5s")
    assert (verdict.verdict, statuses(verdict, "ram.data")) == ("accept", ["pass"])
    for id in ("disk.data", "stage.network", "burn.ram"):
        assert statuses(verdict, id) == ["skip"]


def test_a_missing_fio_is_an_error_once_a_folder_is_given(root, scratch, monkeypatch):
    monkeypatch.setenv("PATH", "")
    verdict = judged(disks=[str(scratch)])
    assert (verdict.verdict, statuses(verdict, "disk.data")) == ("incomplete", ["error"])
    assert any("fio is not installed" in check.message for check in verdict.checks)


def test_ram_that_flips_a_bit_is_rejected_and_has_no_rate(root, monkeypatch):
    then(monkeypatch, ram.NodeCopy, "run", lambda copy, repeats: copy.plant())
    verdict = judged()
    assert (verdict.verdict, statuses(verdict, "ram.data")) == ("reject", ["fail"])
    assert ("ram.rate", "error", "0") in troubles(verdict)


def test_a_ram_check_that_is_blind_does_not_pass(root, monkeypatch):
    monkeypatch.setattr(np, "array_equal", lambda *arrays: True)
    assert statuses(judged(), "ram.data") == ["error"]


@needs_fio
def test_a_folder_that_cannot_be_tested_does_not_stop_the_next(root, scratch):
    verdict = judged(disks=[f"{scratch}/absent", str(scratch), str(scratch)])
    assert sorted(statuses(verdict, "disk.data")) == ["error", "pass"]
    assert {each[2] for each in troubles(verdict)} == {f"{scratch}/absent"}


@needs_fio
def test_a_disk_that_changes_a_byte_is_rejected(root, scratch, monkeypatch):
    then(monkeypatch, fio.FioFile, "write", lambda file: file.spoil(3 * MIB + 77))
    verdict = judged(disks=[str(scratch)])
    assert verdict.verdict == "reject"
    assert ("disk.data", "fail", str(scratch)) in troubles(verdict)


@pytest.mark.parametrize("name", ["", " ", "a\0b"])
def test_an_empty_name_does_not_stand_for_the_working_folder(tmp_path, name):
    with pytest.raises(UsageError, match="disks: a path is empty"):
        anchor({"disks": ["/scratch", name]}, [tmp_path])


def test_counters_that_rise_in_a_stage_name_their_parts(root, monkeypatch):
    card = (add_drive(root, 0) / "device").resolve()
    port = add_port(root, "mlx5_0", **{"counters/symbol_error": 5000})  # an old total is no fault

    def count(errors):
        set_aer(card, fatal=errors)
        write(port, "counters/link_downed", 7 + errors)
        write(root, "sys/devices/system/edac/mc/mc1/ue_count", errors)

    count(0)
    assert troubles(judged()) == set()
    then(monkeypatch, LinuxChassis, "describe", lambda chassis: count(1))
    assert troubles(judged()) == {
        ("disk.pcie_errors", "fail", "nvme0"),
        ("port.errors", "fail", "mlx5_0"),
        ("ram.uncorrected", "fail", "mc1"),
    }


def test_a_port_that_is_down_a_full_counter_and_a_card_with_no_driver(root):
    write(root, "sys/module/nvidia_peermem/refcnt", 0)
    add_port(root, "mlx5_0")
    add_port(root, "mlx5_1", **{"counters/link_downed": 255})
    add_port(root, "mlx5_2", state="1: DOWN", phys_state="2: Polling")
    add_port(root, "mlx5_3", board="other", state="1: DOWN", link_layer="Ethernet")
    add_card(root, "0000:9a:00.0", driver=None)
    assert troubles(judged("network")) == {
        ("port.errors", "warn", "mlx5_1"),
        ("port.state", "warn", "mlx5_2"),
        ("network.driver", "warn", "0000:9a:00.0"),
    }
