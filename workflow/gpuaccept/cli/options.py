"""The config keys as flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuaccept.model.settings import FLEET_KEYS, by_key, gather

Command = Callable[..., None]
FLAGS = {
    "level": ("LEVEL", "quick, standard (the default) or burn-in."),
    "stages": ("LIST", "Instead of the level's, as in bandwidth,burn."),
    "gpus": ("LIST", "By nvidia-smi's index, UUID, serial or PCI address. Default: all."),
    "burn": ("DURATION", "Instead of the level's, as in 90s or 8h."),
    "memory_passes": ("N", "Instead of the level's."),
    "seed": ("N", "Of the first operands. Default: 0."),
    "timeout": ("DURATION", "A stage's deadline."),
    "wait": ("DURATION", "How long to wait for another run on this host."),
    "results": ("DIR", "The folder that holds runs. Default: reports/runs."),
    "run": ("NAME", "A name for the new run. Default: from the time."),
    "host": ("NAME", "The host's name, for the record."),
    "operator": ("NAME", "Who ran it, for the record."),
    "sign_key": ("FILE", "An SSH private key that signs the seal."),
    "resume": ("RUN", "Keep an earlier run's finished evidence, and measure the rest."),
    "evidence": ("RUN", "Judge an earlier run's evidence again."),
    "simulate": ("MACHINE", "A shipped machine's name or a machine file, instead of hardware."),
    "hosts": ("HOSTS", "A fleet, as in gpu[01-64], or a file of names."),
    "partition": ("NAME", "The Slurm partition of a fleet's jobs."),
    "account": ("NAME", "Their Slurm account."),
    "reservation": ("NAME", "Their Slurm reservation."),
    "nodes_at_once": ("N", "The most nodes that are under load together. Default: all."),
    "queue_wait": ("DURATION", "How long a node's job may wait in the queue. Default: 30m."),
    "time_limit": ("DURATION", "Of each node's job. Default: from its work."),
    "order": ("FILE", "What was bought."),
    "baseline": ("FILE", "The site's limits."),
    "previous": ("RUN", "A run to compare with, or last, or last-driver."),
    "waivers": ("FILE", "Failures that someone has chosen to accept."),
    "limits": ("YAML", "As in '[{metric: memory.read, fail_below: 3100 GB/s}]'."),
    "regression": ("YAML", "Drops allowed since --previous, as in '{memory.*: {limit: 8%}}'."),
    "sweep": ("YAML", "Kernels for the launch sweep."),
}
_ONLY_FOR_MEASURING = ("seed", "timeout", "wait", "resume", "evidence", "simulate", "sweep")
_ONLY_FOR_SLURM = tuple(key for key in FLEET_KEYS if key != "hosts")
JUDGING = tuple(key for key in FLAGS if key not in _ONLY_FOR_MEASURING + _ONLY_FOR_SLURM)


def _option(name: str, kind: Any, metavar: str, text: str) -> inspect.Parameter:
    flags = dict.fromkeys((f"--{name.replace('_', '-')}", f"--{name}"))
    option = typer.Option(*flags, metavar=metavar, help=text, show_default=False)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind, option]
    )


def with_settings(*keys: str) -> Callable[[Command], Command]:
    """Give a command --configfile and a flag for each key. They reach it as `given`."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def wrapper(configfile: list[Path] | None, **arguments: Any) -> None:
            pairs = by_key((key, text) for key in keys for text in arguments.pop(key) or ())
            command(given=gather(configfile or [], pairs, Path.cwd()), **arguments)

        own = [p for name, p in inspect.signature(command).parameters.items() if name != "given"]
        flags = [_option(key, list[str] | None, *FLAGS[key]) for key in keys]
        files = _option("configfile", list[Path] | None, "FILE", "Settings in YAML; repeatable.")
        signature = inspect.Signature([*own, files, *flags])
        wrapper.__signature__ = signature  # type: ignore[attr-defined]
        wrapper.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return wrapper

    return decorate
