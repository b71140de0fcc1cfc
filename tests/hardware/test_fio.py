"""The disk test, with the real fio."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuaccept.hardware.interface import HardwareError
from gpuaccept.hardware.linux import fio
from gpuaccept.model.units import MIB
from waiting import is_gone

pytestmark = pytest.mark.skipif(not shutil.which("fio"), reason="fio is not installed")
SIZE = 8 * MIB


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """With the working, home and temporary folders beside it. All must be left empty."""
    monkeypatch.setattr(fio, "MOST", SIZE)
    folders = [tmp_path / name for name in ("disk", "HOME", "TMPDIR", "work")]
    for each in folders:
        each.mkdir()
    for each in folders[1:3]:
        monkeypatch.setenv(each.name, str(each))
    monkeypatch.chdir(folders[-1])
    yield folders[0]
    assert [path for each in folders for path in each.iterdir()] == []
    assert held_in(tmp_path) == []


def held_in(folder, process="self"):
    """The open files that lie there, though they have no name."""
    held = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(OSError):
            held += [link] * link.readlink().is_relative_to(folder)
    return held


def put_fio_first(folder, monkeypatch, script):
    """A script that goes on to the real fio, unless it ends sooner."""
    program = folder.parent / "fio"
    program.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("fio")} "$@"\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder.parent}:{os.environ['PATH']}")


def test_a_file_is_written_read_back_and_proven(folder):
    with fio.scratch_file(str(folder), "ext4") as file:
        assert file.write() > 0
        found, seconds = file.read()
        assert (found.checked_bytes, found.count, seconds > 0) == (SIZE, 0, True)
        assert file.prove()
        assert [each.stat().st_size for each in held_in(folder)] == [SIZE]
        assert list(folder.iterdir()) == []


@pytest.mark.parametrize("offsets", [[0], [3 * MIB + 12345], [MIB - 1, MIB + 99, SIZE - 1]])
def test_planted_bytes_are_found_with_their_blocks(folder, offsets):
    with fio.scratch_file(str(folder), None) as file:
        for offset in offsets:
            file.spoil(offset)
        found, _ = file.read()
        assert found.offsets == tuple(offset // MIB * MIB for offset in offsets)
        file.write()
        assert file.read()[0].count == 0


@pytest.mark.parametrize("is_misplaced", [True, False])
def test_a_block_that_is_misplaced_or_lost_is_found(folder, is_misplaced):
    with fio.scratch_file(str(folder), None) as file:
        with held_in(folder)[0].open("r+b") as same:
            block = same.read(MIB) if is_misplaced else bytes(MIB)
            os.pwrite(same.fileno(), block, 5 * MIB)
        assert file.read()[0].offsets == (5 * MIB,)


@pytest.mark.parametrize("name", ["a:b", "two  words", "--output=x", "$(touch x);$jobnum\\", "é\n"])
def test_a_folder_s_name_is_only_text(folder, name):
    Path(name).mkdir()
    with fio.scratch_file(name, None) as file:
        assert len(held_in(Path(name).absolute())) == 1
        assert (file.read()[0].count, file.prove()) == (0, True)
    Path(name).rmdir()


def test_a_file_system_with_no_nameless_files_is_left_empty_too(folder, monkeypatch):
    monkeypatch.setattr("tempfile._O_TMPFILE_WORKS", False)
    with fio.scratch_file(str(folder), None) as file:
        assert (file.prove(), list(folder.iterdir())) == (True, [])


def test_psync_stands_in_for_libaio(folder, monkeypatch):
    put_fio_first(folder, monkeypatch, 'case "$*" in *libaio*) exit 1;; esac')
    with fio.scratch_file(str(folder), None) as file:
        assert (file.engine, file.prove()) == ("psync", True)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("echo 'fio: io_u error: Input/output error' >&2; exit 1", "Input/output error"),
        ("kill -9 $$", "its status was -9"),
        ("exit 0", "its status was 0"),
        ("""echo '{"jobs": [{"write": {"io_bytes": 5}}]}'; exit 0""", "did not finish"),
    ],
)
def test_a_fio_that_does_not_finish_is_an_error(folder, monkeypatch, script, message):
    put_fio_first(folder, monkeypatch, script)
    with pytest.raises(HardwareError, match=message), fio.scratch_file(str(folder), None):
        pytest.fail("it went on")


def test_a_fio_that_does_not_verify_fails_the_proof(folder, monkeypatch):
    put_fio_first(folder, monkeypatch, 'set -- "$@" --verify=null')
    with fio.scratch_file(str(folder), None) as file:
        assert not file.prove()


@pytest.mark.parametrize(
    ("name", "filesystem", "message"),
    [("absent", "xfs", "no file can be made there: No such file"), ("", "tmpfs", "it is in RAM")],
)
def test_a_folder_that_will_not_do(folder, name, filesystem, message):
    scratch = fio.scratch_file(str(folder / name), filesystem)
    with pytest.raises(HardwareError, match=message), scratch:
        pytest.fail("it went on")


def test_it_takes_at_most_half_of_the_free_space(folder, monkeypatch):
    space = SimpleNamespace(f_bavail=15, f_frsize=MIB)
    monkeypatch.setattr(os, "fstatvfs", lambda descriptor: space)
    with fio.scratch_file(str(folder), None) as file:
        assert (file.size, file.prove()) == (4 * MIB, True)
    space.f_bavail = 7
    with pytest.raises(HardwareError, match="only 7 MiB"), fio.scratch_file(str(folder), None):
        pytest.fail("it went on")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_fio_and_the_file_go_when_the_stage_is_ended(folder, monkeypatch, ending):
    os.mkfifo(started := folder.parent / "started")
    put_fio_first(folder, monkeypatch, f'echo $$ > {started}; set -- "$@" --rate=256k')
    program = f"import {fio.__name__} as fio; fio.scratch_file({str(folder)!r}, None).__enter__()"
    with subprocess.Popen([sys.executable, "-c", program]) as stage:
        try:
            child = int(started.read_text())
            assert held_in(folder, child)
        finally:
            stage.send_signal(ending)
    assert is_gone(child)
