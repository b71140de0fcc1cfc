"""A whole simulated run in this process, with nothing on disk: for tests and benchmarks."""

import math
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from gpuaccept.hardware.simulated import read_machine
from gpuaccept.model.record import utc_now
from gpuaccept.model.run import Run
from gpuaccept.pipeline.fleet.fitness import in_view_of
from gpuaccept.pipeline.machines import host_to_measure, stage_rounds, survey_job
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.pipeline.selection import select_cards
from gpuaccept.stages.invitation import Invitation, R, invitation
from gpuaccept.stages.jobs import run_in_process


def simulate(machine: str | dict[str, Any], **given: Any) -> Run:
    """`machine` is a name, a machine file, or such a file's content. `given` are config keys."""
    spec = read_machine(machine)
    source = machine if isinstance(machine, str) else str(machine.get("base", spec.host))
    plan = make_plan(given | {"simulate": source})
    run = plan.new_run("simulated")
    survey = run_in_process(survey_job(plan.settings, spec))
    select_cards(survey, plan)
    run.evidence.append(survey)
    if host := host_to_measure(survey):
        for stage in plan.stages:
            invited = invitation.get()
            if isinstance(invited, Invitation) and plan.settings.catalogue.spec(stage).spans_hosts:
                invitation.set(in_view_of(run, invited))
            for jobs in stage_rounds(stage, host, plan.settings, spec):
                run.evidence += map(run_in_process, jobs)
    run.info.finished = utc_now()
    return run


@dataclass
class _Room:
    """A gathering of threads."""

    present: list[str]
    posts: dict[str, Any] = field(default_factory=dict)
    closed: dict[str, Any] = field(default_factory=dict)
    changed: threading.Condition = field(default_factory=threading.Condition)

    def exchange(self, host: str, post: R) -> dict[str, R]:
        with self.changed:
            before, self.posts[host] = self.closed, post
            self._close_if_whole()
            self.changed.wait_for(lambda: self.closed is not before)
            return self.closed

    def leave(self, host: str) -> None:
        with self.changed:
            self.present = [other for other in self.present if other != host]
            self._close_if_whole()

    def _close_if_whole(self) -> None:
        if self.posts and len(self.posts) == len(self.present):
            self.closed, self.posts = {host: self.posts[host] for host in self.present}, {}
            self.changed.notify_all()


@dataclass
class _Seat:
    room: _Room
    host: str

    @contextmanager
    def taken(self, patience_s: float) -> Iterator["_Seat"]:
        yield self

    def exchange(self, post: R, longest_s: float = math.inf) -> dict[str, R]:
        return self.room.exchange(self.host, post)


def simulate_fleet(machines: Mapping[str, dict[str, Any]], **given: Any) -> dict[str, Run]:
    """Each host's own run, from a machine file's content. All meet at once."""
    hosts = list(machines)
    room = _Room(hosts)

    def take_part(host: str) -> Run:
        invitation.set(Invitation(hosts, _Seat(room, host).taken))
        try:
            return simulate(machines[host] | {"host": host}, in_fleet=True, **given)
        finally:
            room.leave(host)

    with ThreadPoolExecutor(len(hosts)) as threads:
        return dict(zip(hosts, threads.map(take_part, hosts), strict=True))
