"""Exit statuses, and the errors that a user can mend."""

import difflib
import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

EXIT_BUG = 1
EXIT_USAGE = 2
EXIT_STATUS = {"accept": 0, "accept_with_warnings": 0, "reject": 3, "incomplete": 4}


class UsageError(Exception):
    """Bad usage, config or input. Shown as one message with no traceback; exit status 2."""


class WriteError(OSError):
    """A write that failed, as on a full disk. Shown as one message too; exit status 2."""

    def __str__(self) -> str:
        return f"cannot write {self.filename}: {self.strerror}"


@contextmanager
def writing(place: object) -> Iterator[None]:
    """Name `place` in a failure: the system names no file for a write, and a draft for the rest."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        # Making a folder fails with "File exists" where a file is in its way.
        reason = os.strerror(errno.ENOTDIR) if error.errno == errno.EEXIST else error.strerror
        raise WriteError(error.errno, reason or str(error), str(place)) from None


def suggest(word: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or lists them when none is near."""
    names = {name.lower(): name for name in valid}
    near = difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5)
    if near:
        return f"Did you mean '{names[near[0]]}'?"
    return f"Valid names: {', '.join(names.values())}."
