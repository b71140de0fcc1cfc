"""The Snakefile's way in. It is read for a dry run too, so nothing is written."""

import hashlib
import os
import secrets
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuaccept.archive import layout
from gpuaccept.archive.files import check_room
from gpuaccept.archive.folder import list_runs, load_intact
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.errors import EXIT_USAGE, UsageError
from gpuaccept.model.settings import where_runs_are
from gpuaccept.model.user_config import naming_files
from gpuaccept.orchestration import adapter
from gpuaccept.orchestration.graph import Graph
from gpuaccept.orchestration.invocation import Invocation
from gpuaccept.orchestration.request import Request, request_of
from gpuaccept.pipeline.machines import simulated_machine
from gpuaccept.pipeline.notes import FLEET_NOTES, JobNotes
from gpuaccept.pipeline.plan import Plan, make_plan, stored_plan
from gpuaccept.pipeline.progress import complain, keep_exit_status
from gpuaccept.stages.environment import note_users_variables


def invoke(workflow: adapter.Workflow, config: Mapping[str, Any]) -> Invocation:
    return graph_of(workflow, config).run


def graph_of(workflow: adapter.Workflow, config: Mapping[str, Any]) -> Graph:
    note_users_variables()
    call, is_module = adapter.call(), adapter.is_module(workflow)
    targets: list[str] = []
    if not adapter.is_main_process(workflow) and FLEET_NOTES in os.environ:
        from gpuaccept.orchestration.fleet import invoke_job

        run: Invocation = invoke_job(workflow, JobNotes(os.environ[FLEET_NOTES]))
    else:
        try:
            request = request_of(workflow, config)
            with naming_files(request.configfiles, request.pairs):
                if targets := [] if is_module else _stages_among(call.targets, request):
                    request.choose_stages(targets)
                run = _invocation(workflow, request, call)
        except UsageError as error:
            complain(error)
            sys.exit(EXIT_USAGE)
        if not is_module:
            adapter.quieten(workflow, lambda: run.running)
            adapter.take_no_lock()
            keep_exit_status()
    is_absolute = str(config.get("results") or "").startswith(("/", "~"))
    is_absolute = is_absolute or adapter.moves_relative_paths(workflow)
    return Graph(run, workflow, call, is_absolute, targets, is_module)


def _stages_among(targets: Any, request: Request) -> list[str]:
    if not targets:
        return []
    stages = make_plan(request.given() | {"run": None}).settings.catalogue.stages
    return [target for target in dict.fromkeys(targets) if target in stages]


def _invocation(workflow: adapter.Workflow, request: Request, call: adapter.Call) -> Invocation:
    notes = JobNotes(f".snakemake/gpuaccept/{secrets.token_hex(6)}")
    # A parent's `run:` rule reads the Snakefile again, and must find the run under the same name.
    variable = f"GPUACCEPT_RUN_{hashlib.sha256(repr(request).encode()).hexdigest()[:16]}"
    if not adapter.is_main_process(workflow):
        request.name = os.environ.get(variable)
    if made := _made_already(workflow, request, call):
        return Invocation(request, made, notes, exists=True)
    plan = request.plan()
    request.name = plan.name
    if adapter.is_module(workflow):
        os.environ[variable] = plan.name
    elif not (call.is_dry_run or call.describes):
        check_room(plan.results)  # before Snakemake stumbles over it while looking for outputs
    if plan.is_fleet:
        from gpuaccept.orchestration.fleet import invoke_fleet

        return invoke_fleet(workflow, request, plan, notes)
    if plan.stages:
        simulated_machine(plan.settings)  # to find its mistakes now
    return Invocation(request, plan, notes)


def _made_already(workflow: adapter.Workflow, request: Request, call: adapter.Call) -> Plan | None:
    """The run that Snakemake is to describe, or that a module has made in an earlier call."""
    given = request.given()
    where = where_runs_are(given)
    name = where.run or request.name
    folder = Path(where.results).absolute() / (name or "")
    if not name:
        runs = list_runs(folder) if call.describes_the_past else []
        return stored_plan(max(runs, key=lambda run: run.stat().st_mtime)) if runs else None
    if not layout.is_run(folder):
        return None
    if call.describes or not adapter.is_main_process(workflow):
        return stored_plan(folder)
    if not adapter.is_module(workflow) or not is_sealed(folder):
        return None
    load_intact(folder)  # no other rule is handed a verdict that was altered
    asked, made = make_plan(given | {"run": None}), stored_plan(folder)
    if _terms(asked) != _terms(made):
        raise UsageError(f"run: the name '{where.run}' is in use, by a run with other settings")
    return made


def _terms(plan: Plan) -> object:
    return plan.settings.model_dump(exclude={"run", "operator", "results"}), plan.criteria
