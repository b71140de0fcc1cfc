"""Measures one stage of a run whose folder exists."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import check_room, read_record, write_atomic, write_record
from gpuaccept.archive.folder import file_drafts
from gpuaccept.archive.stored_settings import load_settings
from gpuaccept.model.effort import planned_seconds, planned_specs, stage_seconds
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Host, Problem
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.settings import Settings
from gpuaccept.model.units import counted, show_duration
from gpuaccept.pipeline.machines import host_to_measure, simulated_machine, stage_rounds
from gpuaccept.pipeline.progress import StageLine, say
from gpuaccept.stages.jobs import Job, as_round, conclude, ready_cards
from gpuaccept.stages.lock import HostBusy, take_lock
from gpuaccept.stages.runner import Waiting, supervise, supervise_in_turn


def surveyed_host(folder: Path) -> Host | None:
    surveys = (folder / layout.EVIDENCE).glob(f"*/{INVENTORY}.json")
    return next((host_to_measure(read_record(Evidence, path)) for path in surveys), None)


def evidence_to_come(settings: Settings, host: Host | None, stages: Sequence[str]) -> list[str]:
    """The files that these stages leave in a run."""
    rounds = (r for stage in stages if host for r in stage_rounds(stage, host, settings, None))
    return [job.evidence_path for jobs in rounds for job in jobs]


def _to_do(folder: Path, rounds: list[list[Job]]) -> list[list[Job]]:
    """Less the jobs that have evidence: kept by a resumed run, or left before Snakemake's retry."""

    def has_evidence(job: Job) -> bool:
        return any((at / job.evidence_path).exists() for at in (folder, folder / layout.DRAFTS))

    left = ([job for job in jobs if not has_evidence(job)] for jobs in rounds)
    return [as_round(jobs) for jobs in left if jobs]


def announce(folder: Path) -> None:
    (settings, _), host = load_settings(folder), surveyed_host(folder)
    if host is None or not (cards := ready_cards(host)):
        return
    what = f"{counted(len(cards), 'GPU')} of {host.name}"
    if settings.simulate:
        say(f"SIMULATED run {folder.name}: {what}. No hardware is measured.")
        return
    kept_s = sum(
        stage_seconds(spec, settings, len(cards))
        for spec in planned_specs(settings)
        if not _to_do(folder, stage_rounds(spec.name, host, settings, None))
    )
    expected = show_duration(planned_seconds(settings, len(cards)) - kept_s)
    say(f"Run {folder.name}: {what}, driver {host.driver_version}. It takes about {expected}.")


def measure_stage(folder: Path, stage: str, check_stop: Callable[[], None]) -> None:
    """`check_stop` is called several times a second, and raises to stop the stage."""
    try:
        draft_stage(folder, stage, check_stop)
    finally:
        file_drafts(folder)


def draft_stage(folder: Path, stage: str, check_stop: Callable[[], None]) -> None:
    """Measure a stage, and leave each of its records and logs among the run's drafts.

    Snakemake deletes a job's outputs and logs before it starts, and again if it is stopped.
    """
    (settings, _), host = load_settings(folder), surveyed_host(folder)
    rounds = stage_rounds(stage, host, settings, simulated_machine(settings)) if host else []
    drafts = folder / layout.DRAFTS
    if not rounds:
        return
    try:
        if not settings.simulate:
            take_lock("stage", settings.wait, say, check_stop)
        check_room(folder)
        _measure(folder, settings, stage, _to_do(folder, rounds), check_stop)
    except HostBusy as error:
        for job in (job for jobs in _to_do(folder, rounds) for job in jobs):
            conclude(evidence := job.blank_evidence(), Problem(code="busy", message=str(error)))
            write_record(drafts / evidence.path, evidence)
    for job in (job for jobs in rounds for job in jobs):
        for name in (job.evidence_path, job.log_path):
            if not (drafts / name).exists():
                path = folder / name
                write_atomic(drafts / name, path.read_bytes() if path.exists() else b"")


def _measure(
    folder: Path,
    settings: Settings,
    stage: str,
    rounds: list[list[Job]],
    check_stop: Callable[[], None],
) -> None:
    planned, spec = settings.planned_stages, settings.catalogue.spec(stage)
    line = StageLine(f"[{planned.index(stage) + 1}/{len(planned)}] {stage}")
    run: Callable[[Sequence[Job], Path, Waiting, Path], list[Evidence]] = supervise
    if rounds and spec.is_shared and spec.is_per_gpu:
        run, rounds = supervise_in_turn, [[job for jobs in rounds for job in jobs]]

    def waiting(seconds: float) -> None:
        check_stop()
        line.waiting(seconds)

    remark: str | None = "stopped"
    try:
        for jobs in rounds:
            check_stop()
            line.starting([job.gpu for job in jobs], jobs[0].expected_s)
            line.ended(results := run(jobs, folder, waiting, folder / layout.DRAFTS))
            if any(each.problem and each.problem.code in ("bug", "crashed") for each in results):
                check_room(folder)  # a worker that cannot write ends in these ways too
        remark = None if rounds else "kept from the earlier run"
    finally:
        line.close(remark)
