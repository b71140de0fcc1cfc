"""Lets the workers of one round wait for each other, but not for one that has died or hangs."""

import os
import select

_POINTS = 2
_PATIENCE_S = 20.0


class Meeting:
    """Made before the workers are forked. A point is a pipe, which ends when all have closed it."""

    def __init__(self) -> None:
        self._pipes = [os.pipe() for _ in range(_POINTS)]

    def attend(self) -> None:
        reading, writing = self._pipes.pop(0)
        os.close(writing)
        select.select([reading], [], [], _PATIENCE_S)
        os.close(reading)

    def close(self) -> None:
        while self._pipes:
            for end in self._pipes.pop():
                os.close(end)
