"""A verified write and read through fio, on a file that never has a name in its folder.

fio is given only the file's descriptor. So it parses no path of the user's, and however we end,
the kernel takes the file back.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gpuaccept.hardware.chassis import NO_FIO
from gpuaccept.hardware.interface import KEPT_OFFSETS, HardwareError, Mismatches
from gpuaccept.hardware.linux.children import die_with_parent
from gpuaccept.model.units import GIB, MIB, show_bytes

MOST, _TRIAL, _LEAST = 8 * GIB, 64 * MIB, 4 * MIB
_BLOCK, _STREAMS, _WRITING_S = MIB, 4, 5.0
_ALWAYS = (
    *("--name=gpuaccept", "--output-format=json", "--thread", "--group_reporting"),
    *(f"--numjobs={_STREAMS}", f"--bs={_BLOCK}", "--allow_file_create=0", "--fallocate=none"),
    *("--verify=crc32c", "--verify_state_save=0"),
)
_WRITE = ("--rw=write", "--do_verify=0", "--end_fsync=1")
_READ = ("--rw=read", "--continue_on_error=verify")
_ENGINES = {"libaio": 16, "psync": 1}  # with the blocks that each stream has under way
_BAD_BLOCK = re.compile(r"verify.* at file \S+ offset (\d+)")


def _trouble(message: str) -> HardwareError:
    return HardwareError("not_measured", message)


@contextmanager
def _plainly(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _trouble(f"{doing}: {error.strerror}") from None


class FioFile:
    def __init__(self, program: str, descriptor: int) -> None:
        self._program, self._descriptor = program, descriptor
        self._path = f"/proc/self/fd/{descriptor}"
        self.is_direct, self.size, self.engine = self._opens_direct(), 0, "libaio"

    def _opens_direct(self) -> bool:
        try:
            os.close(os.open(self._path, os.O_RDWR | os.O_DIRECT))
        except OSError:
            return False
        return True

    def fit(self) -> None:
        """Choose its size: at most half of the free space, and what a trial shows to be quick."""
        space = os.fstatvfs(self._descriptor)
        free = space.f_bavail * space.f_frsize
        if free < 2 * _LEAST:
            raise _trouble(f"only {show_bytes(free)} is free there")
        most = min(MOST, 1 << (free // 2).bit_length() - 1)
        self.size = min(_TRIAL, most)
        try:
            seconds = self.write()
        except HardwareError:  # this fio, or this kernel, may lack libaio
            self.engine = "psync"
            seconds = self.write()
        while 2 * self.size <= most and 2 * seconds <= _WRITING_S:
            self.size, seconds = 2 * self.size, 2 * seconds

    def _fio(self, way: tuple[str, ...], start: int = 0) -> tuple[dict[str, Any], list[int]]:
        """Its figures from `start` to the end, and the offsets of the blocks that were wrong."""
        each = (self.size - start) // _STREAMS
        command = [self._program, *_ALWAYS, *way, f"--filename={self._path}"]
        command += [f"--offset={start}", f"--size={each}", f"--offset_increment={each}"]
        command += [f"--ioengine={self.engine}", f"--iodepth={_ENGINES[self.engine]}"]
        with _plainly("fio did not start"):
            done = subprocess.run(
                [*command, f"--direct={self.is_direct:d}"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                cwd="/proc",  # where it can leave no file
                pass_fds=[self._descriptor],
                preexec_fn=partial(die_with_parent, os.getpid()),
            )
        print(done.stderr[:4000], end="")  # to the stage's log
        wrong = sorted({int(offset) for offset in _BAD_BLOCK.findall(done.stderr)})
        try:
            report = json.JSONDecoder().raw_decode(done.stdout, done.stdout.index("{"))[0]
            figures = report["jobs"][0]["write" if way == _WRITE else "read"]
            is_whole = figures["io_bytes"] == each * _STREAMS and not done.returncode
        except (ValueError, LookupError, TypeError):
            figures, is_whole = {}, False
        if not is_whole and not wrong:
            said = done.stderr.strip().partition("\n")[0].replace(f" on file {self._path}", "")
            raise _trouble(
                f"fio did not finish: {said or f'its status was {done.returncode}':.200}"
            )
        return figures, wrong

    def write(self) -> float:
        with _plainly("the file cannot grow"):
            os.ftruncate(self._descriptor, 0)  # no earlier block can pass for a new one
            os.ftruncate(self._descriptor, self.size)
        return _seconds(self._fio(_WRITE)[0])

    def read(self) -> tuple[Mismatches, float]:
        figures, wrong = self._fio(_READ)
        return Mismatches(self.size, len(wrong), tuple(wrong[:KEPT_OFFSETS])), _seconds(figures)

    def spoil(self, offset: int) -> None:
        with _plainly("the file cannot be changed"):
            [byte] = os.pread(self._descriptor, 1, offset)
            os.pwrite(self._descriptor, bytes([byte ^ 0x20]), offset)
            os.fsync(self._descriptor)

    def prove(self) -> bool:
        print("The last block is now spoilt on purpose, and fio must find it.")
        self.spoil(self.size - 1)
        return self.size - _BLOCK in self._fio(_READ, self.size - _STREAMS * _BLOCK)[1]


def _seconds(figures: dict[str, Any]) -> float:
    return max(float(figures.get("runtime", 0)), 1) / 1000


@contextmanager
def scratch_file(folder: str, filesystem: str | None) -> Iterator[FioFile]:
    with _plainly("no file can be made there"):
        file = tempfile.TemporaryFile(prefix=".gpuaccept-", dir=folder)  # noqa: SIM115
    with file:
        if filesystem in ("tmpfs", "ramfs"):
            raise _trouble(f"it is in RAM ({filesystem}), not on a disk")
        if not (program := shutil.which("fio")):
            raise _trouble(NO_FIO)
        scratch = FioFile(str(Path(program).absolute()), file.fileno())
        scratch.fit()
        yield scratch
