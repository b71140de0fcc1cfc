"""What standard error shows while a run measures, or a command takes long."""

import atexit
import os
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from gpuaccept.model.errors import WriteError
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.units import show_duration
from gpuaccept.model.wording import name_gpus

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")
_QUIET_S = 2.0  # a command that ends sooner shows no steps
_REDRAW_S, _REPEAT_S = 0.2, 15.0  # of a bar, and of a plain line for the same step

_logs: list[Path] = []


def say(text: str, end: str = "\n") -> None:
    """Control characters in a name stay out of the terminal, and a closed one stops nothing."""
    shown = "".join(char if char.isprintable() else "?" for char in text)
    _write(shown + end)


def complain(error: Exception) -> None:
    """The one message for bad usage, or for a file that cannot be read or written."""
    if isinstance(error, OSError) and error.strerror and not isinstance(error, WriteError):
        say(
            f"gpuaccept: {error.filename}: {error.strerror}"
            if error.filename
            else f"gpuaccept: {error.strerror}"
        )
    else:
        for line in f"gpuaccept: {error}".split("\n"):
            say(line)


def keep_exit_status() -> None:
    """Python would exit with 120 over output that a full disk has not taken."""

    def drop_unwritten() -> None:
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            try:
                stream.flush()
            except OSError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    atexit.register(drop_unwritten)


def copy_messages_to(log: Path, heading: str) -> None:
    """From now on this process's messages go to a job's log too."""
    _logs.append(log)
    _log(f"{heading}\n")


def _log(text: str) -> None:
    for log in _logs:
        with suppress(OSError), log.open("a", encoding="utf-8", errors="replace") as file:
            file.write(text)


def _write(text: str) -> None:
    _log(text)
    with suppress(OSError):
        sys.stderr.write(text)
        sys.stderr.flush()


def _bar(title: str) -> "Progress":
    """It draws only when told to: a thread of its own would not survive the workers' fork."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (
        TextColumn(f"{title:<16}", markup=False),
        BarColumn(),
        TextColumn("{task.description}"),
    )
    return Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        redirect_stderr=False,
    )


@dataclass
class StageLine:
    """One line for a stage. On a terminal a bar stands in its place until the stage ends."""

    title: str
    _start: float = field(default_factory=time.monotonic)
    _gpus: list[int | None] = field(default_factory=list)
    _troubles: dict[str, list[int]] = field(default_factory=dict)  # their GPUs, by the problem
    _expected_s: float = 0
    _reason: str | None = None

    def __post_init__(self) -> None:
        self._bar = _bar(self.title) if sys.stderr.isatty() else None
        if self._bar:
            self._task = self._bar.add_task("")
            with suppress(OSError):
                self._bar.start()
        else:
            say(f"{self.title:<16}", end="")

    def starting(self, gpus: Sequence[int | None], expected_s: float) -> None:
        self._gpus += gpus
        self._expected_s = expected_s

    def waiting(self, seconds: float) -> None:
        if self._bar:
            done, total = time.monotonic() - self._start, self._expected_s
            text = f"{self._whom}  {show_duration(done)} of about {show_duration(total)}"
            with suppress(OSError):
                self._bar.update(
                    self._task,
                    description=text,
                    completed=min(done, 0.99 * total),
                    total=total,
                    refresh=True,
                )

    @property
    def _whom(self) -> str:
        return "the host" if None in self._gpus else name_gpus(gpu or 0 for gpu in self._gpus)

    def ended(self, results: Sequence[Evidence]) -> None:
        for evidence in results:
            if evidence.problem and evidence.outcome == "skipped":
                self._reason = f"skipped: {evidence.problem.message}"
            elif evidence.problem:
                gpus = self._troubles.setdefault(evidence.problem.code.replace("_", " "), [])
                gpus += [] if evidence.gpu is None else [evidence.gpu]

    def close(self, remark: str | None = None) -> None:
        if self._bar:
            with suppress(OSError):
                self._bar.stop()
            say(f"{self.title:<16}", end="")
        taken = show_duration(time.monotonic() - self._start)
        troubles = "".join(
            f" ({name_gpus(gpus)}: {code})" if gpus else f" ({code})"
            for code, gpus in self._troubles.items()
        )
        say(f" {self._whom}{troubles}  {remark or self._reason or taken}")


@dataclass
class _Step:
    title: str
    total: int | None = None
    done: int = 0

    @property
    def count(self) -> str:
        return f"{self.done:,} of {self.total:,}, " if self.total else ""


_steps: list[_Step] = []  # those under way. The outermost is shown.


@contextmanager
def step(title: str, total: int | None = None) -> Iterator[_Step]:
    """A part of a command's work. Only `showing_steps` shows it."""
    _steps.append(own := _Step(title, total))
    try:
        yield own
    finally:
        _steps[:] = (each for each in _steps if each is not own)


def steps(title: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """A step that counts its items."""
    with step(title, total) as own:
        for item in items:
            yield item
            own.done += 1


@contextmanager
def showing_steps(may_redraw: bool = True) -> Iterator[None]:
    """A bar on a terminal, else a few lines. A thread shows them, so nothing within may fork.

    A bar may not redraw where the command's own output could reach the same terminal.
    """
    ended, start = threading.Event(), time.monotonic()

    def current(every_s: float) -> Iterator[tuple[_Step, str]]:
        while not ended.wait(every_s):
            taken = time.monotonic() - start
            for own in _steps[:1] if taken >= _QUIET_S else ():
                yield own, f"{own.count}{show_duration(round(taken))} so far"

    def as_bar() -> None:
        with suppress(OSError), ExitStack() as stack:
            bar, shown = None, None
            for own, text in current(_REDRAW_S):
                if bar is None or own is not shown:
                    stack.close()
                    bar, shown = stack.enter_context(_bar(own.title)), own
                    task = bar.add_task("", total=own.total)
                bar.update(task, description=text, completed=own.done, refresh=True)

    def as_lines() -> None:
        shown, due = None, 0.0
        for own, text in current(_QUIET_S):
            if own is not shown or time.monotonic() >= due:
                say(f"{own.title}: {text}")
                shown, due = own, time.monotonic() + _REPEAT_S

    is_terminal = may_redraw and sys.stderr and sys.stderr.isatty()
    thread = threading.Thread(target=as_bar if is_terminal else as_lines, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        _steps.clear()  # an error leaves a counted one unfinished
