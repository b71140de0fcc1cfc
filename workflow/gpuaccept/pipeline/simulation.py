"""A whole simulated run in this process, with nothing on disk: for tests and benchmarks."""

from typing import Any

from gpuaccept.hardware.simulated import read_machine
from gpuaccept.model.record import utc_now
from gpuaccept.model.run import Run
from gpuaccept.pipeline.machines import host_to_measure, stage_rounds, survey_job
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.pipeline.selection import select_cards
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
        for jobs in (
            r for stage in plan.stages for r in stage_rounds(stage, host, plan.settings, spec)
        ):
            run.evidence += map(run_in_process, jobs)
    run.info.finished = utc_now()
    return run
