"""How a fleet tells one host's stage whom it is to meet."""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import NamedTuple, Protocol, TypeVar

from gpuaccept.model.record import Record

R = TypeVar("R", bound=Record)


class Company(Protocol):
    def exchange(self, post: R, longest_s: float = math.inf) -> dict[str, R]:
        """The post of every host that is still there. All get the same."""


class Invitation(NamedTuple):
    hosts: Sequence[str]
    company: Callable[[float], AbstractContextManager[Company]]  # given the patience for one step
    is_sound: bool = True  # its own stages found nothing that would spoil the others' sums
    spoilers: Collection[int] = ()  # its GPUs that gave wrong data by themselves


invitation: ContextVar[Invitation | str | None] = ContextVar("invitation", default=None)
"""Or the reason why the fleet holds no meeting. A stage's forked worker inherits it."""
