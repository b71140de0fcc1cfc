"""Hosts that meet in a shared folder, and all learn the same at each step.

Each leaves a post. Whoever first sees all the posts, or gives up on the rest, closes the step by a
rename that only one can win. A host that is not in a closed step is out from then on. No host's
clock is compared with another's, and folders are listed, which makes NFS look again.
"""

import itertools
import json
import math
import secrets
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self, TypeVar

from gpuaccept.model.record import Record

R = TypeVar("R", bound=Record)
_CLOSED, _POSTS, _PULSES, _LEFT = "closed", "posts.json", "pulses", "left"
_PULSES_MISSED = 10  # in `silence_s`
_FIRST_LOOK_S, _LOOK_EVERY_S = 0.01, 0.5
_EACH_PULSE_S = 0.05  # so that a large fleet does not flood its file server


class LeftBehind(Exception):
    """The other hosts have gone on without this one."""


def _names(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir()}


def leave(folder: Path, host: str) -> None:
    """Spare the others their wait for a host that will post no more."""
    with suppress(OSError):  # they have all gone, and the folder with them
        (folder / _LEFT).mkdir(exist_ok=True)
        (folder / _LEFT / host).touch()


@dataclass
class Gathering:
    folder: Path
    host: str
    present: Sequence[str]
    arrival_s: float  # for a host's first sign of life
    silence_s: float  # for its next
    waiting: Callable[[], None] = lambda: None
    _step: int = 0
    _heard: dict[str, tuple[str | None, float]] = field(default_factory=dict)  # a pulse, when
    _done: threading.Event = field(default_factory=threading.Event)

    def __enter__(self) -> Self:
        (self.folder / _PULSES).mkdir(parents=True, exist_ok=True)
        threading.Thread(target=self._pulse, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._done.set()
        leave(self.folder, self.host)

    def _pulse(self) -> None:
        for count in itertools.count():
            with suppress(OSError):
                (self.folder / _PULSES / self.host).write_text(str(count))
            if self._done.wait(self.silence_s / _PULSES_MISSED):
                return

    def exchange(self, post: R, longest_s: float = math.inf) -> dict[str, R]:
        """Every host's post, in their order. None is awaited over `longest_s`, even if alive."""
        step, token = self.folder / str(self._step), secrets.token_hex(8)
        self._step += 1
        step.mkdir(exist_ok=True)
        (step / token).write_text(json.dumps([token, post.model_dump(mode="json")]))
        (step / token).replace(step / f"{self.host}.json")
        began = looked = time.monotonic()
        while _CLOSED not in (names := _names(step)):
            awaited = [host for host in self.present if f"{host}.json" not in names]
            now = time.monotonic()
            if awaited and now - looked > _LOOK_EVERY_S + len(awaited) * _EACH_PULSE_S:
                looked = now
                if now - began > longest_s or self._are_gone(awaited):
                    self._close(step, awaited, token)
            elif awaited:
                self.waiting()
                time.sleep(min(_FIRST_LOOK_S + (now - began) / 10, _LOOK_EVERY_S))
            else:
                self._close(step, (), token)
        posts = json.loads((step / _CLOSED / _POSTS).read_text())
        if posts.get(self.host, [None])[0] != token:
            raise LeftBehind
        self.present = list(posts)
        return {host: type(post).model_validate(found) for host, (_, found) in posts.items()}

    def _are_gone(self, hosts: Sequence[str]) -> bool:
        now, folder, departed = time.monotonic(), self.folder / _PULSES, self.departed()
        beating, is_hopeless = _names(folder), True
        for host in (host for host in hosts if host not in departed):
            pulse = (folder / host).read_text() if host in beating else None
            if host not in self._heard or self._heard[host][0] != pulse:
                self._heard[host] = pulse, now
            patience_s = self.arrival_s if pulse is None else self.silence_s
            is_hopeless &= now - self._heard[host][1] > patience_s
        return is_hopeless

    def departed(self) -> set[str]:
        return _names(self.folder / _LEFT) if _LEFT in _names(self.folder) else set()

    def _close(self, step: Path, without: Sequence[str], token: str) -> None:
        hosts = (host for host in self.present if host not in without)
        posts = {host: json.loads((step / f"{host}.json").read_text()) for host in hosts}
        (draft := step / token).mkdir()
        (draft / _POSTS).write_text(json.dumps(posts))
        try:
            draft.rename(step / _CLOSED)
        except OSError:
            shutil.rmtree(draft)
            if _CLOSED not in _names(step):
                raise
