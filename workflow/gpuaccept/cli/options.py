"""The config keys as flags."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from gpuaccept.model.settings import ABOUT, Is, keys_with
from gpuaccept.model.user_config import by_key, gather, naming_files

Command = Callable[..., None]
FLAGS = {key: (about.metavar, about.text) for key, about in ABOUT.items() if about.metavar}
JUDGING = tuple(key for key in FLAGS if key not in keys_with(Is.MEASURING))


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
            with naming_files(configfile or [], pairs):
                command(given=gather(configfile or [], pairs, Path.cwd()), **arguments)

        own = [p for name, p in inspect.signature(command).parameters.items() if name != "given"]
        flags = [_option(key, list[str] | None, *FLAGS[key]) for key in keys]
        files = _option("configfile", list[Path] | None, "FILE", "Settings in YAML; repeatable.")
        signature = inspect.Signature([*own, files, *flags])
        wrapper.__signature__ = signature  # type: ignore[attr-defined]
        wrapper.__annotations__ = {name: p.annotation for name, p in signature.parameters.items()}
        return wrapper

    return decorate
