"""The commands on simulated hosts, through real run folders, with a clock that a test can move.

Stages run in this process, and each distinct job is simulated once.
"""

import json
import os
import shlex
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from gpuaccept.archive.folder import load_run, load_verdict, write_evidence
from gpuaccept.archive.stored_settings import load_settings
from gpuaccept.hardware.simulated import read_machine, server
from gpuaccept.hardware.simulated.inventory import survey
from gpuaccept.model.equipment import stages_of_parts
from gpuaccept.model.hostnames import expand_hosts
from gpuaccept.model.user_config import gather
from gpuaccept.pipeline import concluding, plan, start
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.fleet.fitness import in_view_of
from gpuaccept.pipeline.fleet.merging import merge_runs
from gpuaccept.pipeline.machines import simulated_machine, stage_rounds
from gpuaccept.pipeline.measure import _to_do, surveyed_host
from gpuaccept.pipeline.simulation import _Room, _Seat
from gpuaccept.stages.invitation import Invitation, invitation
from gpuaccept.stages.jobs import run_in_process

_SIMULATED = {}


class Done(NamedTuple):
    """A job that really ran."""

    stage: str
    gpus: tuple[int, ...]  # of its whole round
    burn_s: float


class Workshop:
    def __init__(self, folder):
        self.folder, self.results = Path(folder), Path(folder, "runs")
        self.now = datetime(2026, 3, 1, 9, tzinfo=UTC)
        self.machines, self.done, self._made = {}, [], 0

    def next_day(self):
        self.now += timedelta(days=1)
        return str(self.now.date())

    def write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
        return str(self.folder / name)

    def machine(self, host, *faults, **more):
        """Set a host up, or change it. Faults that are not given again are mended."""
        usual = {"base": "a100-pcie", "host": host, "unit": len(self.machines) + 1}
        machine = self.machines.get(host, usual) | {"faults": list(faults)} | more
        self.machines[host] = machine
        return self.write(f"{host}.yaml", {k: v for k, v in machine.items() if v is not None})

    def serials(self, host):
        return [card.serial for card in survey(read_machine(self.machines[host])).cards]

    def parts(self, host):
        """Its drives and ports, by name."""
        spec = read_machine(self.machines[host])
        fitted = (*server.disks(spec).values(), *server.ports(spec).values())
        return {part.name: part.subject for part in fitted}

    def _given(self, given):
        self._made += 1
        files = {
            key: self.write(f"{key}{self._made}.yaml", given[key])
            for key in ("order", "waivers", "repairs", "baseline")
            if isinstance(given.get(key), dict | list)
        }
        return {"results": str(self.results), "run": f"run{self._made:03}"} | given | files

    def _run_job(self, job, spec=None):
        faults = spec and (spec.hardware.host.product, repr(spec.faults), spec.seed)
        settings = job.settings.model_dump_json(include={"burn", "memory_passes", "seed", "level"})
        key = job.label, faults, settings, *job.settings.planned_stages, *map(str, job.subject)
        key += tuple(card.index for card in job.cards)
        is_own = job.spec.always or job.spec.origin == "site" or job.spec.name in stages_of_parts()
        if spec is None or is_own:
            return self._stamped(run_in_process(job))
        evidence = _SIMULATED.get(key) or _SIMULATED.setdefault(key, run_in_process(job))
        return self._stamped(_as_of(evidence, job.host.name, spec))

    def _stamped(self, evidence):
        self.now += timedelta(seconds=1)
        return evidence.model_copy(update={"started": self.now})

    def begin(self, meets=False, **given):
        """Measure, and leave the run unfinished. If it `meets` others, that is still to come."""
        made = plan.make_plan(self._given(given))
        folder, self.done = start.start_run(made), []
        if made.stages and (host := surveyed_host(folder)):
            spec = simulated_machine(made.settings)
            for stage in (each for each in made.stages if not (meets and each == "internode")):
                jobs = [
                    j
                    for r in _to_do(folder, stage_rounds(stage, host, made.settings, spec))
                    for j in r
                ]
                for job in jobs:
                    write_evidence(folder, self._run_job(job, spec))
                gpus = tuple(gpu for job in jobs for gpu in job.subject)
                self.done += [Done(stage, gpus, made.settings.burn_s)] if jobs else []
        return folder

    def _finished(self, folder):
        finish_run(folder)
        return folder

    def run(self, host, /, **given):
        return self._finished(self.begin(simulate=str(self.folder / f"{host}.yaml"), **given))

    def together(self, *hosts, resume=None, **given):
        """A fleet's run. `resume` has the earlier runs of some of its hosts."""
        own = {"in_fleet": True} | given
        own = {
            host: own | {"resume": str(resume[host])} if host in (resume or ()) else own
            for host in hosts
        }
        files = {host: str(self.folder / f"{host}.yaml") for host in hosts}
        runs = {h: self.begin(meets=True, simulate=files[h], host=h, **own[h]) for h in hosts}
        room = _Room(list(hosts))

        def take_part(host):
            run, (settings, _) = runs[host], load_settings(runs[host])
            invitation.set(in_view_of(load_run(run), Invitation(hosts, _Seat(room, host).taken)))
            spec = simulated_machine(settings)
            try:
                rounds = _to_do(run, stage_rounds("internode", surveyed_host(run), settings, spec))
                return [run_in_process(job) for jobs in rounds for job in jobs]
            finally:
                room.leave(host)

        with ThreadPoolExecutor(len(hosts)) as threads:
            for run, found in zip(runs.values(), list(threads.map(take_part, hosts)), strict=True):
                for evidence in found:
                    write_evidence(run, self._stamped(evidence))
        plan = {key: given[key] for key in ("stages", "level", "interface") if key in given}
        return self.merge(*map(self._finished, runs.values()), **plan)

    def resume(self, run, /, **given):
        return self._finished(self.begin(resume=str(run), **given))

    def judge(self, run, /, **given):
        return self._finished(self.begin(evidence=str(run), **given))

    def merge(self, *runs, **given):
        return self._finished(merge_runs(list(map(str, runs)), self._given(given)))

    def follow(self, command):
        """Run a printed retest, word for word."""
        program, verb, *words = shlex.split(command)
        assert (program, verb) == ("gpuaccept", "run")
        flags = (word.removeprefix("--").replace("-", "_") for word in words[::2])
        given = gather([], dict(zip(flags, words[1::2], strict=True)), self.folder)
        if hosts := given.pop("hosts", None):
            del given["simulate"]
            return self.together(*expand_hosts(hosts), **given)
        return self._finished(self.begin(**given))

    def retests(self, run):
        commands = (finding.retest for finding in load_verdict(run).findings)
        return [self.follow(command) for command in dict.fromkeys(commands) if command]


def _as_of(evidence, host, spec):
    """A copy of what another unit measured, with this one's name, drives and ports."""
    fitted = (*server.disks(spec).values(), *server.ports(spec).values())
    own = {part.subject.place: part.subject for part in fitted}
    copy = evidence.model_copy()
    copy.integrity = [each.model_copy() for each in evidence.integrity]
    copy.part_health = [
        each.model_copy(update={"subject": own.get(each.subject.place, each.subject)})
        for each in evidence.part_health
    ]
    copy.move_to(host)
    return copy


@contextmanager
def open_workshop(folder, draws=False):
    shop = Workshop(folder)
    with ExitStack() as stack:

        def patch(*words):
            stack.enter_context(mock.patch.object(*words))

        patch(plan, "utc_now", lambda: shop.now)
        patch(start, "supervise", lambda jobs, *_: list(map(shop._run_job, jobs)))
        for slow in ("fsync", "posix_fallocate"):
            patch(os, slow, lambda *_: None)
        if not draws:
            patch(concluding, "_page", lambda *_: "")
        yield shop


def outcome(run):
    return load_verdict(run).verdict


def told(run):
    return {(f.host, f.cause, f.status) for f in load_verdict(run).findings}


def causes(run):
    return {finding.cause for finding in load_verdict(run).findings}


def closed(run):
    return {each.cause for each in load_verdict(run).closed}
