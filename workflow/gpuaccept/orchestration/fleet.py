"""An invocation of the Snakefile for a fleet: one job for each host, on Slurm or here."""

import os
import platform
import shlex
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from gpuaccept.archive.files import check_room, write_atomic
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.bundle import SLURM_PROFILE
from gpuaccept.model.errors import EXIT_USAGE, UsageError
from gpuaccept.model.hostnames import machine_files
from gpuaccept.model.units import counted
from gpuaccept.orchestration import adapter
from gpuaccept.orchestration.invocation import Invocation
from gpuaccept.orchestration.meetings import hold_meetings
from gpuaccept.orchestration.request import Request
from gpuaccept.pipeline.finish import finish_run, tell_verdict
from gpuaccept.pipeline.fleet.jobs import host_notes, hosts_to_measure
from gpuaccept.pipeline.fleet.meetings import joint_stages
from gpuaccept.pipeline.fleet.unscheduled import own_name
from gpuaccept.pipeline.notes import FLEET_NOTES, JobNotes
from gpuaccept.pipeline.plan import Plan, stored_plan
from gpuaccept.pipeline.progress import complain, say
from gpuaccept.slurm import cluster
from gpuaccept.slurm.watch import Watch

_GIVE_UP_S = 120  # on the executor, once Slurm has ended every job that there will be


@dataclass
class FleetInvocation(Invocation):
    workflow: Any = None  # for the adapter
    hosts: list[str] = field(default_factory=list)
    nodes: dict[str, cluster.Node] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # why a host gets no job
    usage_error: UsageError | None = None  # keeps every host from getting one
    watch: Watch | None = None
    _surveyed: bool = False
    _turn: threading.RLock = field(default_factory=threading.RLock)

    @property
    def on_slurm(self) -> bool:
        return adapter.executor(self.workflow) == "slurm"

    @property
    def queued(self) -> list[str]:
        return [host for host in self.hosts if host not in self.refused and not self.usage_error]

    def measured(self, wildcards: Any) -> list[str]:
        meet = self.hosts and joint_stages(self.plan.settings)
        return self.hosts_measured(wildcards) + ([self.marker("between_hosts")] if meet else [])

    def hosts_measured(self, wildcards: Any) -> list[str]:
        """The executor is known only by now, when Snakemake works out its jobs."""
        if adapter.executor(self.workflow) and self.hosts and not self._surveyed:
            self._surveyed = True
            try:
                self._survey()
            except UsageError as error:
                self.usage_error = error
        return [self.marker(step) for step in ("start", *(f"hosts/{h}" for h in self.queued))]

    def _survey(self) -> None:
        settings = self.plan.settings
        if self.on_slurm:
            self.nodes, self.refused = cluster.survey(self.hosts, settings)
            os.environ["SBATCH_MEM_PER_NODE"] = "0"  # all of it, which the executor cannot ask for
            if settings.account:  # the executor takes an account only if slurmdbd vouches for it
                os.environ["SBATCH_ACCOUNT"] = settings.account
        elif not settings.simulate:
            raise UsageError(f"hosts: a fleet runs on Slurm. Add --profile {SLURM_PROFILE}")
        for host in (
            self.queued - machine_files(settings.simulate).keys() if settings.simulate else ()
        ):
            self.refused[host] = f"there is no {host}.yaml in {settings.simulate}"

    def resource(self, name: str) -> Callable[[Any], str | int]:
        """What a host's job asks of Slurm."""

        def value(wildcards: Any) -> str | int:
            node = self.nodes.get(wildcards.host) or cluster.Node(wildcards.host)
            request: dict[str, str | int] = {
                "slurm_partition": node.partition,
                "slurm_account": node.account,
                "gres": f"gpu:{node.gpus}" if node.gpus else "",
                "runtime": node.minutes,
                "slurm_extra": shlex.join(cluster.placement(node, self.plan.settings)),
            }
            return request[name]

        return value

    def begin(self) -> None:
        if self.usage_error:
            complain(self.usage_error)
            self._exit(EXIT_USAGE)
        super().begin()
        settings = self.plan.settings
        if not settings.evidence:
            kind = "SIMULATED fleet" if settings.simulate else "Fleet"
            where = "on Slurm" if self.on_slurm else "on this machine"
            say(f"{kind} run {self.plan.name}: {counted(len(self.hosts), 'host')} {where}.")
        for host, why in self.refused.items():
            self.notes.write(f"refused-{host}", why)
        if self.on_slurm:
            self.notes.write("on_slurm")
        comment = adapter.slurm_comment(self.notes.folder.name) if self.on_slurm else None
        self.watch = Watch(self.plan.folder, settings, self.hosts, comment)
        threading.Thread(target=self._keep_watch, args=[self.watch], daemon=True).start()

    def _keep_watch(self, watch: Watch) -> None:
        last_alive, stopping = time.monotonic(), False
        while True:
            time.sleep(0.5)
            stopped = self.notes.read("stop") is not None
            with self._turn:
                watch.look(cancel=stopped)
            if stopped and not stopping:
                say("Stopping the hosts' jobs. The fleet is judged on what they have measured.")
                adapter.start_no_more_jobs(self.workflow)
            stopping = stopped
            if not self.on_slurm:
                continue
            adapter.keep_asking_slurm(self.workflow)
            failed = any(job.state != "COMPLETED" for job in watch.jobs.values())
            if watch.alive or not failed or self.notes.read("meeting") is not None:
                last_alive = time.monotonic()
            elif time.monotonic() - last_alive > _GIVE_UP_S:  # it waits for ever on some states
                try:
                    self.end()
                except SystemExit as leaving:
                    sys.stdout.flush()
                    os._exit(int(leaving.code or 0))

    def end(self) -> NoReturn:
        """A node that fails is a result: the fleet is judged without it."""
        self._turn.acquire()
        made, watch = self.notes.read("folder"), self.watch
        if not watch or not made or is_sealed(Path(made)) or self.notes.read("status") is not None:
            super().end()
        with self._complaining():
            self._exit(self._conclude(Path(made), watch))

    def _conclude(self, folder: Path, watch: Watch) -> int:
        stopped = self.notes.read("stop") is not None
        watch.look(cancel=True, now=True)
        if self.notes.read("meeting") is None:  # its rule waited for a job that failed
            hold_meetings(self.notes, lambda: self.notes.read("stop") is not None)
        for host in self.queued:
            notes = host_notes(folder, host)
            for log in adapter.slurm_logs(self.notes.folder.name, host):
                write_atomic(notes.folder / "slurm.log", log.read_bytes())
            if stopped and not notes.read("problem"):
                notes.write("problem", "the fleet's run was stopped")
            elif self.on_slurm and host not in watch.jobs and not notes.read("problem"):
                notes.write("problem", cluster.why_refused(self.nodes[host], self.plan.settings))
        watch.look()
        return tell_verdict(folder, finish_run(folder))


def invoke_fleet(workflow: Any, request: Request, plan: Plan, notes: JobNotes) -> FleetInvocation:
    hosts = hosts_to_measure(plan)
    if hosts and plan.settings.simulate:
        from gpuaccept.hardware.simulated import read_machine

        if not Path(plan.settings.simulate).is_dir():
            raise UsageError("simulate: for a fleet, give a folder that holds a HOST.yaml for each")
        for host, file in machine_files(plan.settings.simulate).items():
            if host in hosts:
                read_machine(str(file))
    os.environ[FLEET_NOTES] = str(notes.folder)
    adapter.limit_resource(
        workflow, "nodes_at_once", plan.settings.nodes_at_once or len(hosts) or 1
    )
    return FleetInvocation(request, plan, notes, workflow=workflow, hosts=hosts)


def invoke_job(workflow: Any, notes: JobNotes) -> FleetInvocation:
    """A job on a node parses the Snakefile again, when the run exists and needs no planning."""
    plan = stored_plan(Path(notes.read("folder") or ""))
    return FleetInvocation(Request(folder=Path.cwd()), plan, notes, workflow=workflow)


def executor_for(plan: Plan) -> tuple[list[str], Path | None]:
    """Snakemake's options for `gpuaccept run`, and a folder for its work if nodes must see it."""
    named = "hosts" in plan.given or plan.parent
    simulated_here = plan.settings.simulate and (not named or cluster.why_no_slurm())
    if simulated_here or not hosts_to_measure(plan):
        return ["--cores", "all", "--keep-going"], None
    check_room(plan.results)
    plan.results.mkdir(parents=True, exist_ok=True)
    return ["--profile", str(SLURM_PROFILE)], plan.results


def host_without_a_scheduler(plan: Plan, name: str | None) -> str | None:
    """The fleet's host that this is, if `name` says so or if there is no Slurm to send jobs to."""
    host = own_name(plan, name or platform.node())
    if name and not host:
        raise UsageError(f"host: {name} is not among the fleet's hosts, {plan.settings.hosts}")
    is_one = name or (host and not plan.settings.simulate and cluster.why_no_slurm())
    return host if is_one else None
