"""The user's own environment, for a site's commands. Snakemake would hold them to one thread."""

import json
import os

_NOTE = "GPUACCEPT_USERS_VARIABLES"
_CHANGED = (
    *(f"{name}_NUM_THREADS" for name in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")),
    *("VECLIB_MAXIMUM_THREADS", "XDG_CACHE_HOME"),
)


def note_users_variables() -> None:
    """Call it before anything changes them. The first note holds for all processes below."""
    os.environ.setdefault(_NOTE, json.dumps({name: os.environ.get(name) for name in _CHANGED}))


def users_environment() -> dict[str, str]:
    restored = dict(os.environ) | json.loads(os.environ.get(_NOTE, "{}")) | {_NOTE: None}
    return {name: value for name, value in restored.items() if value is not None}
