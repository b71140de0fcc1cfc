"""Follows a fleet's jobs from the main process: their progress, and Slurm's reasons."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from gpuaccept.model.errors import UsageError
from gpuaccept.model.settings import Settings
from gpuaccept.model.units import show_duration
from gpuaccept.pipeline.fleet.jobs import host_notes
from gpuaccept.pipeline.progress import say
from gpuaccept.slurm import cluster

_POLL_S = 3


@dataclass
class Watch:
    folder: Path
    settings: Settings
    hosts: list[str]
    comment: str | None  # how their jobs' comments start; None without Slurm
    jobs: dict[str, cluster.QueuedJob] = field(default_factory=dict)
    _queued: dict[str, float] = field(default_factory=dict)
    _blamed: set[str] = field(default_factory=set)  # for what Slurm may yet take back
    _ran: set[str] = field(default_factory=set)
    _requeued: dict[str, str] = field(default_factory=dict)  # how its try before ended
    _open: set[str] = field(default_factory=set)
    _told: set[str] = field(default_factory=set)
    _asked: float = 0

    @property
    def alive(self) -> list[str]:
        return [job.id for job in self.jobs.values() if not job.has_ended]

    def look(self, cancel: bool = False, now: bool = False) -> None:
        if self.comment and (now or time.monotonic() - self._asked >= _POLL_S):
            with suppress(UsageError):  # a controller that is restarting answers next time
                self._ask(self.comment, cancel)
            self._asked = time.monotonic()
        for host in (host for host in self.hosts if host not in self._told):
            notes = host_notes(self.folder, host)
            if outcome := (notes.read("result") or "").replace("_", " ") or notes.read("problem"):
                self._told.add(host)
                say(f"[{len(self._told)}/{len(self.hosts)}] {host}: {outcome}")
            elif host not in self._open and notes.read("open") is not None:
                self._open.add(host)
                say(f"{host} has run its own stages, and waits for the others.")

    def _ask(self, comment: str, cancel: bool) -> None:
        listed = cluster.jobs_of(comment)
        for host, was in self.jobs.items():
            job = listed.get(host)
            if job is None:
                listed[host] = was if was.has_ended else was._replace(state=cluster.FORGOTTEN)
            elif job.state == "RUNNING" or (was.has_ended and job.state != was.state):
                self._acquit(host)
            if job and job.is_waiting and host in self._ran:
                self._ran.remove(host)
                has_failed = was.has_ended and was.state != cluster.FORGOTTEN
                self._requeued[host] = f" after {was.state}" if has_failed else ""
        self.jobs = listed
        if cancel and self.alive:
            cluster.ask("scancel", *self.alive)
        for host, job in self.jobs.items():
            if cancel and not job.has_ended:
                self._blame(host, "the fleet's run was stopped", job, for_good=True)
            else:
                self._follow(host, job)

    def _follow(self, host: str, job: cluster.QueuedJob) -> None:
        notes = host_notes(self.folder, host)
        if job.is_waiting:
            since = self._queued.setdefault(host, time.monotonic())
            if time.monotonic() - since >= self.settings.queue_wait:
                waited = show_duration(self.settings.queue_wait)
                cluster.ask("scancel", "--state=PENDING", job.id)
                self._blame(host, f"its job was still in Slurm's queue after {waited}", job)
            return
        if job.state != cluster.FORGOTTEN:
            self._queued.pop(host, None)
        if job.state not in ("CANCELLED", "DEADLINE", cluster.FORGOTTEN):
            self._ran.add(host)
        failed = job.has_ended and job.state != "COMPLETED"
        if failed and host not in self._blamed and notes.read("result") is None:
            if host in self._ran:
                notes.write("started")
            self._blame(host, f"Slurm ended its job as {job.state}", job)

    def _blame(self, host: str, what: str, job: cluster.QueuedJob, for_good: bool = False) -> None:
        notes = host_notes(self.folder, host)
        if not notes.read("problem"):
            reason = f": {job.reason}" if job.reason not in ("", "None") else ""
            told = f"{what} (job {job.id}{reason})"
            if host in self._requeued:
                told += f"; it had been requeued{self._requeued[host]}"
            notes.write("problem", told)
            if not for_good:
                self._blamed.add(host)
            if state := cluster.node_state(host):
                notes.write("problem", f"{told}; the node is {state}")

    def _acquit(self, host: str) -> None:
        """Its job was requeued, is listed again, or started just before it was to be cancelled."""
        if host in self._blamed:
            self._blamed.remove(host)
            self._told.discard(host)
            host_notes(self.folder, host).write("problem", "")
