"""Python's garbage collector, set for programs that are short and make many small records."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Python's own is 700


def collect_seldom() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def skip_last_collection() -> None:
    """Leave the heap to the system at exit. Walking it is a fifth of a job's time."""
    atexit.register(gc.freeze)
