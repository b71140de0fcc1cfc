"""The `gpuaccept` command. Commands import what they need when they run, so help is quick."""

from gpuaccept.cli.program import app, main

__all__ = ["app", "main"]
