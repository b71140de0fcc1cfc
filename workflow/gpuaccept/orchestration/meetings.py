"""Brings a fleet's hosts together, group by group: on Slurm, or as processes here if simulated."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_run
from gpuaccept.model.bundle import PACKAGE
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import fold_hosts, machine_files
from gpuaccept.model.settings import Settings
from gpuaccept.pipeline.fleet.meetings import (
    attend,
    meeting_place,
    next_group,
    possible_guests,
    waiting_hosts,
)
from gpuaccept.pipeline.fleet.work import host_notes
from gpuaccept.pipeline.notes import JobNotes
from gpuaccept.pipeline.progress import say
from gpuaccept.slurm import cluster
from gpuaccept.slurm.joint import NodeDown, run_jointly
from gpuaccept.stages.processes import print_to

NODE = "SLURMD_NODENAME"


def hold_meetings(notes: JobNotes, is_stopped: Callable[[], bool]) -> None:
    """For every host that waits. One that cannot come has the reason in its notes."""
    folder, on_slurm = Path(notes.read("folder") or ""), notes.read("on_slurm") is not None
    settings = load_run(folder, with_evidence=False).settings
    notes.write("meeting")
    waiting, others = waiting_hosts(folder), [run.name for run in layout.host_runs(folder)]
    others = list(dict.fromkeys([*waiting, *others]))
    for number in count():
        if not waiting or is_stopped():
            break
        nodes, refused = _fit(others, settings, on_slurm)
        _blame(folder, {host: refused[host] for host in waiting if host in refused})
        if not (waiting := [host for host in waiting if host in nodes]):
            break
        there = settings.model_copy(update={"partition": nodes[waiting[0]].partition})
        nodes = _fit(list(nodes), there, on_slurm)[0] | {waiting[0]: nodes[waiting[0]]}
        group = next_group(  # of one partition, as a job must be
            [host for host in waiting if host in nodes],
            settings.nodes_at_once,
            partial(possible_guests, folder, settings, list(nodes)),
        )
        place = JobNotes(meeting_place(folder, number))
        place.write("hosts", "\n".join(group))
        command = [sys.executable, str(PACKAGE), "_step", "0", "attend"]
        command += [str(notes.folder.absolute()), str(number)]
        say(f"Testing between {fold_hosts(group)}.")
        with suppress(NodeDown):  # the next survey leaves it out
            if on_slurm:
                log, label = place.folder / "slurm.log", f"{notes.folder.name}_meeting_{number}_"
                why = run_jointly(
                    [nodes[h] for h in group], settings, command, log, label, is_stopped
                )
            else:
                why = _run_here(group, command, is_stopped)
            _blame(folder, {host: why for host in group if host in waiting})
            waiting = [host for host in waiting if host not in group]
    _blame(folder, dict.fromkeys(waiting, "the fleet's run was stopped"))


def _fit(
    hosts: Sequence[str], settings: Settings, on_slurm: bool
) -> tuple[dict[str, cluster.Node], dict[str, str]]:
    """Those that can run now, and why the others cannot."""
    if not on_slurm:
        simulated = machine_files(settings.simulate or "")
        return {host: cluster.Node(host) for host in hosts if host in simulated}, {}
    try:
        return cluster.survey(hosts, settings)
    except UsageError as error:
        return {}, dict.fromkeys(hosts, str(error))


def _blame(folder: Path, reasons: dict[str, str]) -> None:
    """Those that did not finish, and have not said why."""
    for host, why in reasons.items():
        own = host_notes(folder, host)
        if not (own.read("result") or own.read("problem")):
            own.write("problem", f"it did not finish the test between hosts: {why}")


def _run_here(hosts: Sequence[str], command: Sequence[str], is_stopped: Callable[[], bool]) -> str:
    running = [
        subprocess.Popen(command, stdin=subprocess.DEVNULL, env=os.environ | {NODE: host})
        for host in hosts
    ]
    for process in running:
        while process.poll() is None:
            for each in running if is_stopped() else ():
                each.terminate()
            time.sleep(0.1)
    return "the fleet's run was stopped" if is_stopped() else "its process ended"


def attend_as_told(notes: JobNotes, number: str, check_stop: Callable[[], None]) -> None:
    """The task of one node."""
    folder, host = Path(notes.read("folder") or ""), os.environ[NODE]
    hosts = (JobNotes(meeting_place(folder, int(number))).read("hosts") or "").splitlines()
    (own := host_notes(folder, host).folder).mkdir(exist_ok=True)
    print_to(own / "job.log")
    attend(folder, int(number), hosts, host, check_stop)
