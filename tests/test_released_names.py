"""Every function, class and method of a release stays importable, with its old arguments."""

import inspect
import subprocess
import sys
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

LINES = Path(__file__).with_name("released_names.txt").read_text().splitlines()


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.split()[0])
def test_a_released_module_keeps_its_names(line):
    module, *entries = line.split()
    for name, _, arguments in (entry.partition("(") for entry in entries):
        found = attrgetter(name)(import_module(module))
        if arguments:
            names = list(filter(None, arguments.rstrip(")").split(",")))
            signature = inspect.signature(found, follow_wrapped=True)
            if not hasattr(found, "__signature__"):  # a command's flags are tested by running it
                assert list(signature.parameters)[: len(names)] == names, name


def test_an_old_name_works_as_the_first_import():
    code = "from gpuaccept.pipeline.sealed import exporting; print(exporting.export_run.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "export_run\n"
