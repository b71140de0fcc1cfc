"""The files that the Snakefile's rules declare, and the commands of their jobs."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.errors import EXIT_STATUS, EXIT_USAGE, UsageError
from gpuaccept.model.inventory import Host
from gpuaccept.orchestration import adapter
from gpuaccept.orchestration.invocation import Invocation
from gpuaccept.pipeline.machines import host_name
from gpuaccept.pipeline.measure import evidence_to_come, surveyed_host
from gpuaccept.pipeline.notes import RUN_LINK
from gpuaccept.pipeline.progress import complain
from gpuaccept.pipeline.start import preview_host

Inputs = Callable[[Any], list[str]]
_NO_SUCH_FILE = "a sealed run is never made again"  # as an input, it leaves a rule unable to run


@dataclass
class Graph:
    """Paths are spelt as the user spelt `results`, so that other rules can name them."""

    run: Invocation
    workflow: adapter.Workflow
    call: adapter.Call
    is_absolute: bool
    stage_targets: list[str]
    is_module: bool

    @cached_property
    def folder(self) -> str:
        folder = self.run.plan.folder
        spelt = str(folder) if self.is_absolute else os.path.relpath(folder)
        has_braces = not set(spelt).isdisjoint("{}")  # Snakemake would take them for wildcards
        return self.run.marker(RUN_LINK) if has_braces else spelt

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    @cached_property
    def _host(self) -> str:
        plan = self.run.plan
        stored = layout.hosts_with_evidence(plan.folder) if self.run.exists else []
        return stored[0] if stored else host_name(plan.settings)

    def evidence_path(self, name: str) -> str:
        return self.path(f"{layout.EVIDENCE}/{self._host}/{name}")

    @property
    def any_stage(self) -> str:
        return "|".join(map(re.escape, self.run.stages)) or "(?!)"

    @property
    def started(self) -> str:
        """Snakemake would make the run's folder for a file in it, and that claims the name."""
        return self.path(layout.INFO) if self.run.exists else self.run.marker("start")

    @property
    def start_log(self) -> str:
        return self.path("logs/inventory.log") if self.run.exists else self.run.marker("start.log")

    @property
    def nothing(self) -> Inputs:
        return self._inputs(lambda wildcards: [])

    def verdict(self, wildcards: Any) -> str:
        return self.path(layout.VERDICT)

    def begin(self) -> None:
        adapter.reach_hook_if(self.workflow, lambda: self.run.lack_of_room() is not None)
        self.run.begin()

    def rule_name(self, stage: str) -> str:
        """A stage that is a target gives its name to the rule that asks for the verdict."""
        return f"measure_{stage}" if stage in self.stage_targets else stage

    def done(self, stage: str) -> str:
        return self.path(f"{layout.DRAFTS}/{stage}.done")

    @property
    def _is_in_a_parent_s_job(self) -> bool:
        """Only the main process measures: a second run would hide the first one's verdict."""
        is_job = not adapter.is_main_process(self.workflow)
        return is_job and self.is_module and not self.run.plan.is_fleet

    def _inputs(self, names: Inputs) -> Inputs:
        """Nothing in a run is made twice, so a file's age means nothing."""

        def inputs(wildcards: Any) -> list[str]:
            if self.run.exists and (self.is_module or not self.call.describes):
                return [_NO_SUCH_FILE]
            if self._is_in_a_parent_s_job:
                return [_NO_SUCH_FILE]
            if self.run.exists:
                adapter.ignore_changed_rules(self.workflow)
            elif self.call.touches:
                complain(UsageError("--touch: a run's files are made by measuring, not touched"))
                sys.exit(EXIT_USAGE)
            return adapter.ageless(names(wildcards))

        return inputs

    def _done(self, count: int) -> str:
        """The file that exists once so many stages have run."""
        return self.done(self.run.stages[count - 1]) if count else self.started

    def before(self, stage: str) -> Inputs:
        return self._inputs(lambda wildcards: [self._done(self.run.stages.index(stage))])

    @property
    def its_stage(self) -> Inputs:
        return self._inputs(lambda wildcards: [self.done(wildcards.stage)])

    @property
    def measured(self) -> Inputs:
        if self.run.plan.is_fleet and not self.run.exists:
            return self.run.measured
        return self._inputs(lambda wildcards: [self._done(len(self.run.stages))])

    def evidence(self, await_survey: Callable[[], object]) -> Inputs:
        """Every file of evidence. Where nothing is to run, the host is surveyed here and now."""
        plan = self.run.plan

        def files(wildcards: Any) -> list[str]:
            if not self.run.stages:
                return []
            if self.run.exists:
                host = surveyed_host(plan.folder)
            elif self.call.describes or self.call.is_dry_run:
                host = self._previewed
            else:
                await_survey()
                host = surveyed_host(plan.folder)
            names = evidence_to_come(plan.settings, host, self.run.stages)
            return [self.path(name) for name in names]

        return self._inputs(files)

    @cached_property
    def _previewed(self) -> Host | None:
        try:
            return preview_host(self.run.plan)
        except UsageError as error:
            complain(error)
            sys.exit(EXIT_USAGE)

    @property
    def accepted_log(self) -> str:
        return f"{self.accepted}.log"

    @cached_property
    def accepted(self) -> str:
        """Exists once the run has been accepted."""
        folder = self.run.plan.folder
        is_reused = self.run.exists and not self.call.describes and is_sealed(folder)
        if is_reused and EXIT_STATUS[load_verdict(folder).verdict]:
            return self.run.marker("accepted")  # another run at this path may have left its own
        name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
        return f".snakemake/gpuaccept-accepted/{name}"

    def results(self, wildcards: Any) -> list[str]:
        """Without hooks, only a job that fails keeps a rejection from exit status 0."""
        if self.run.stays_open:
            return self.measured(wildcards)
        files = [self.path(name) for name in (layout.VERDICT, layout.REPORT)]
        has_hooks = not self.is_module and adapter.runs_hooks(self.workflow)
        return files if has_hooks or self.call.describes else [*files, self.accepted]

    def draft(self, kind: str) -> Callable[..., str]:
        """Where a stage has left a job's output or its log."""

        def path(wildcards: Any, output: Any) -> str:
            gpu = wildcards.get("gpu")
            label = f"gpu{gpu}-{wildcards.stage}" if gpu else wildcards.stage
            names = {"output": os.path.relpath(output[0], self.folder), "log": f"logs/{label}.log"}
            return f"{self.folder}/{layout.DRAFTS}/{names[kind]}"

        return path

    def command(self, step: str) -> Callable[..., list[str]]:
        return self.run.command(step, self.folder if step == "accepted" else None)
