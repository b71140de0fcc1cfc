"""`python -m gpuaccept`. The workflow's jobs run this folder by its path, installed or not."""

import gc
import signal
import sys
from pathlib import Path

if not __package__:
    sys.path[0] = str(Path(__file__).resolve().parents[1])

if sys.argv[1:2] == ["_step"]:  # spares each job the import of the command line
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # no traceback, until the job has its own handler
    gc.disable()  # importing makes no garbage
    from gpuaccept.model.collector import skip_last_collection
    from gpuaccept.orchestration.steps import run_step
    from gpuaccept.stages.processes import leave

    gc.freeze()
    gc.enable()
    skip_last_collection()
    leave(run_step(*sys.argv[3:], main=int(sys.argv[2])))

from gpuaccept.cli import main

main()
