"""Shortens the programs that tests launch. Those that judge share their compiled templates."""

import gc
import os
import sys
from functools import partialmethod

gc.set_threshold(50_000)
if "verdict" in sys.orig_argv:
    from jinja2 import Environment, FileSystemBytecodeCache

    compiled = FileSystemBytecodeCache(os.environ["COMPILED_TEMPLATES"])
    Environment.__init__ = partialmethod(Environment.__init__, bytecode_cache=compiled)
