"""One invocation of the Snakefile: its plan, and the hooks that begin and end it."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from gpuaccept.archive.files import check_room
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.bundle import PACKAGE
from gpuaccept.model.collector import skip_last_collection
from gpuaccept.model.errors import EXIT_BUG, EXIT_STATUS, EXIT_USAGE, UsageError
from gpuaccept.model.units import MIB
from gpuaccept.orchestration.request import Request
from gpuaccept.pipeline.finish import finish_run, how_to_resume, tell_verdict
from gpuaccept.pipeline.notes import STAY_OPEN, STOP_SIGNALS, JobNotes
from gpuaccept.pipeline.plan import Plan
from gpuaccept.pipeline.progress import complain, say


@dataclass
class Invocation:
    request: Request
    plan: Plan
    notes: JobNotes
    running: bool = False
    exists: bool = field(default=False, kw_only=True)  # an earlier call made the run

    @property
    def stages(self) -> list[str]:
        spec, is_left = self.plan.settings.catalogue.spec, STAY_OPEN in os.environ
        return [name for name in self.plan.stages if not (is_left and spec(name).spans_hosts)]

    @property
    def stays_open(self) -> bool:
        """Whether the host's fleet will measure the last stages, and finish the run."""
        return self.stages != self.plan.stages

    def marker(self, step: str) -> str:
        """A file of this invocation's own, outside the run."""
        return f"{self.notes.folder.as_posix()}/{step}"

    def measured(self, wildcards: Any) -> list[str]:
        """The markers that judging waits for, besides the evidence."""
        return [self.marker("start")]

    def command(self, step: str, argument: str | None = None) -> Callable[..., list[str]]:
        """A function of the output, which Snakemake then does not hold against an earlier call."""
        words = [sys.executable, str(PACKAGE), "_step", str(os.getpid())]
        words += [step, str(self.notes.folder)]
        argument = self.request.model_dump_json() if step == "start" else argument
        return lambda wildcards, output=None: [*words, argument or wildcards.get("host", "-")]

    def begin(self) -> None:
        self.running = True
        with self._complaining():
            self._check_own_room()
            if self.stages and not self.plan.settings.simulate:
                self._take_host()
        for name in STOP_SIGNALS:  # Snakemake by itself would wait for the burn to end
            if signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:  # as under nohup
                signal.signal(getattr(signal, name), self._stop)

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        """Snakemake would show a hook's error as a traceback."""
        try:
            yield
        except (UsageError, OSError) as error:
            complain(error)
            if (made := self.notes.read("folder")) and not is_sealed(Path(made)):
                say(f"The run did not finish. {how_to_resume(Path(made))}")
            self._exit(EXIT_USAGE)

    def _check_own_room(self) -> None:
        check_room(self.notes.folder.absolute(), MIB, "Snakemake's working folder")

    def _take_host(self) -> None:
        from gpuaccept.stages.lock import HostBusy, take_lock

        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            take_lock("run", self.plan.settings.wait, say)
        except HostBusy as error:
            self.notes.write("blocked", error)
        except KeyboardInterrupt:
            self._exit(EXIT_STATUS["incomplete"])

    def _stop(self, number: int, frame: object) -> None:
        self.notes.write("stop")

    def succeed(self) -> NoReturn:
        """Jobs that were left out, as by --until, were stopped on purpose."""
        if self.stays_open and self.notes.read("stop") is None:
            self._exit(0)
        with suppress(OSError):  # a disk that has filled does not undo the seal
            self.notes.write("stop")
        self.end()

    def end(self) -> NoReturn:
        """Exit with the verdict's status. If the jobs did not get that far, report what exists."""
        status, made = self.notes.read("status"), self.notes.read("folder")
        stopped, folder = self.notes.read("stop") is not None, Path(made) if made else None
        if folder and is_sealed(folder):  # its job may have died before telling the verdict
            with self._complaining():
                self._exit(int(status) if status else tell_verdict(folder, load_verdict(folder)))
        if status is None and not stopped:
            if lack := self.lack_of_room():
                complain(lack)
                status = str(EXIT_USAGE)
            else:
                say("gpuaccept: a job failed or was killed. Snakemake's log is in .snakemake/log.")
        if folder:
            say(f"The run did not finish. {how_to_resume(folder)}")
        if status is not None:
            self._exit(int(status))
        if folder is None:
            self._exit(EXIT_STATUS["incomplete"] if stopped else EXIT_BUG)
        with self._complaining():
            verdict_status = tell_verdict(folder, finish_run(folder))
        self._exit(verdict_status if stopped else EXIT_BUG)

    def lack_of_room(self) -> UsageError | None:
        """A full disk fails jobs before they can leave a status, and Snakemake itself."""
        try:
            check_room(self.plan.results, MIB)
            self._check_own_room()
        except UsageError as error:
            return error
        return None

    def _exit(self, status: int) -> NoReturn:
        shutil.rmtree(self.notes.folder, ignore_errors=True)
        skip_last_collection()
        sys.exit(status)
