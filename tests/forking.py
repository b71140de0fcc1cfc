"""Runs a program in a fork of a process that has done its imports, which saves a second a call."""

import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

_SERVER = multiprocessing.get_context("forkserver")
_SERVER.set_forkserver_preload(
    [
        "gpuaccept.cli",
        "gpuaccept.orchestration.entry",
        "snakemake.cli",
        "snakemake_executor_plugin_slurm",
    ]
)


def _become(program, words, folder, environment, output):
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    for stream in (1, 2):
        os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), stream)
    sys.argv = [program, *words]
    runpy.run_module(program, run_name="__main__", alter_sys=True)


def run_forked(program, words, folder, environment, timeout):
    """As `python -m program`. Returns the exit status and all that was printed."""
    with tempfile.NamedTemporaryFile() as output:
        given = program, list(map(str, words)), folder, environment, output.name
        process = _SERVER.Process(target=_become, args=given)
        process.start()
        process.join(timeout)
        process.kill()
        return process.exitcode, Path(output.name).read_text()
