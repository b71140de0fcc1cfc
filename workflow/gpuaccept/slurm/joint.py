"""One job over several nodes, which outlives any of them.

The executor cannot make it: its nodes are known only when their own jobs have ended or failed.
"""

import math
import shlex
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from gpuaccept.model.errors import UsageError
from gpuaccept.model.settings import Settings
from gpuaccept.model.units import show_duration
from gpuaccept.slurm import cluster
from gpuaccept.stages.jobs import BETWEEN_HOSTS_S

_POLL_S = 2
_TO_FINISH_S = 300  # after the stage: each node judges and seals its run
_ON_EACH_NODE = ("srun", "--no-kill", "--kill-on-bad-exit=0", "--wait=0", "--cpu-bind=none")


class NodeDown(Exception):
    """A node of a job that was still queued can no longer run it."""


def _submit(
    nodes: Sequence[cluster.Node], settings: Settings, command: Sequence[str], log: Path, label: str
) -> None:
    needed = math.ceil((settings.time_limit or BETWEEN_HOSTS_S + _TO_FINISH_S) / 60)
    longest = min(node.longest_minutes for node in nodes)
    whole = nodes[0]._replace(
        name=",".join(node.name for node in nodes),
        gpus=min(node.gpus for node in nodes),
        minutes=int(min(needed, longest)),
    )
    cluster.ask(
        "sbatch",
        *cluster.request(whole, settings),
        *(f"--nodes={len(nodes)}", "--ntasks-per-node=1", "--no-kill", "--no-requeue"),
        *("--job-name=gpuaccept-internode", f"--comment={label}"),
        f"--output={str(log).replace('%', '%%')}",
        f"--wrap={shlex.join([*_ON_EACH_NODE, *command])}",
    )


def run_jointly(
    nodes: Sequence[cluster.Node],
    settings: Settings,
    command: Sequence[str],
    log: Path,
    label: str,
    is_stopped: Callable[[], bool],
) -> str:
    """Run `command` on each node, to the end. Returns what to say of a node that did not finish."""
    try:
        _submit(nodes, settings, command, log, label)
    except UsageError as error:
        return f"Slurm refused its job with the other hosts: {error}"
    submitted, why = time.monotonic(), None
    while True:
        with suppress(UsageError):  # a controller that is restarting answers next time
            job = cluster.jobs_of(label).get("")
            if job is None or job.has_ended:
                ending = f"{job.state} (job {job.id})" if job else cluster.FORGOTTEN
                return why or f"Slurm ended its job with the other hosts as {ending}"
            if is_stopped():
                why = "the fleet's run was stopped"
                cluster.ask("scancel", job.id)
            elif job.is_waiting and cluster.any_is_unfit([node.name for node in nodes]):
                cluster.ask("scancel", job.id)
                raise NodeDown
            elif job.is_waiting and time.monotonic() - submitted >= settings.queue_wait:
                waited = show_duration(settings.queue_wait)
                why = f"its job with the other hosts was still queued after {waited} ({job.reason})"
                cluster.ask("scancel", "--state=PENDING", job.id)
        time.sleep(_POLL_S)
