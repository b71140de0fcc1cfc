"""`python -m gpuaccept`. The workflow's jobs run this folder by its path, installed or not."""

import os
import signal
import sys
from contextlib import suppress
from multiprocessing import active_children
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

if sys.argv[1:2] == ["_step"]:  # spares each job the import of the command line
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback, until the job has its own handler
    from gpuaccept.orchestration.steps import run_step

    status = run_step(*sys.argv[3:], main=int(sys.argv[2]))
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
        if not active_children():
            sys.exit(status)
    # Python's own exit would wait for a worker stuck in the driver, or fail on a lost terminal.
    os._exit(status)

from gpuaccept.cli import main

main()
