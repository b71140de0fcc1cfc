"""The notes that a run's processes leave each other, and the signals that stop them."""

import os
import signal
from pathlib import Path

from gpuaccept.archive.files import write_atomic

STOP_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP")
RUN_LINK = "run"  # among the notes: a way to the run whose path has no braces
FLEET_NOTES = "GPUACCEPT_FLEET_NOTES"  # in the environment of a fleet's jobs: where its notes are
STAY_OPEN = "GPUACCEPT_STAY_OPEN"  # in that of a host's workflow: a meeting will finish its run
_received: list[int] = []


def note_stop_signals() -> list[int]:
    """From now on such a signal only joins this list, to be acted on where that is safe."""
    for name in STOP_SIGNALS:
        signal.signal(getattr(signal, name), lambda number, frame: _received.append(number))
    return _received


class JobNotes:
    """Small files beside one invocation's markers, outside the run folder.

    `stop` asks the jobs to end. `blocked` says who holds the host. `folder` is the run's, once it
    exists. `status` is the exit status.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def read(self, name: str) -> str | None:
        try:
            return os.fsdecode((self.folder / f"{name}.note").read_bytes())
        except FileNotFoundError:
            return None

    def note_run(self, folder: Path) -> None:
        self.write("folder", folder)
        if not set(str(folder)).isdisjoint("{}"):
            (self.folder / RUN_LINK).symlink_to(folder)

    def write(self, name: str, value: object = "") -> None:
        write_atomic(self.folder / f"{name}.note", os.fsencode(str(value)))
