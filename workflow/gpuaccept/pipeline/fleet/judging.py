"""Judges a fleet's folder. Hosts are read one at a time, by several processes."""

import gc
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

from gpuaccept import __version__
from gpuaccept.archive import layout
from gpuaccept.archive.files import (
    NewerFormatError,
    write_atomic,
    write_record,
)
from gpuaccept.archive.folder import load_previous, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed, seal_problems
from gpuaccept.judge import judge
from gpuaccept.judge.fleet.members import Member, summarise
from gpuaccept.judge.fleet.verdict import judge_fleet
from gpuaccept.model.errors import UsageError
from gpuaccept.model.inventory import Problem
from gpuaccept.model.record import utc_now
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.settings import Is, keys_with
from gpuaccept.pipeline.fleet.folder import load_roster, runs_in
from gpuaccept.pipeline.fleet.jobs import collect
from gpuaccept.pipeline.fleet.merging import terms_of

_RUNS_A_WORKER = 16  # fewer do not repay its start
_MOST_WORKERS = 8
_JUDGING = keys_with(Is.CRITERION)


def judge_fleet_run(folder: Path) -> None:
    collect(folder)
    fleet, roster = load_run(folder, with_evidence=False), load_roster(folder)
    fleet.info.finished = utc_now()
    runs, members = runs_in(folder), []
    for (host, _), member in zip(runs, _read_all(folder, fleet, runs), strict=True):
        if isinstance(member, Member):
            members.append(member)
        else:
            roster.problems[host] = member
    copy = folder / layout.PREVIOUS
    previous = load_run(copy, with_evidence=False) if copy.is_dir() else None
    verdict, overview = judge_fleet(fleet, roster, members, previous)
    write_atomic(folder / layout.OVERVIEW, overview.model_dump_json() + "\n")
    write_record(folder / layout.VERDICT, verdict)


def _read_all(folder: Path, fleet: Run, runs: list[tuple[str, Path]]) -> list[Member | Problem]:
    read = partial(_read, folder, fleet)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = min(cores or 1, _MOST_WORKERS, len(runs) // _RUNS_A_WORKER)
    if workers < 2:
        return list(map(read, runs))
    context = multiprocessing.get_context("spawn")  # Snakemake's threads rule out a fork
    with ProcessPoolExecutor(workers, context, gc.set_threshold, (50_000,)) as pool:
        return list(pool.map(read, runs, chunksize=4))


def _read(folder: Path, fleet: Run, entry: tuple[str, Path]) -> Member | Problem:
    try:
        return _member(folder, fleet, *entry)
    except NewerFormatError:
        raise
    except UsageError as error:
        return Problem(code="unreadable", message=str(error).replace(f"{folder}{os.sep}", ""))


def _member(folder: Path, fleet: Run, host: str, source: Path) -> Member:
    """A host's sealed verdict stands where judging it again could not change it."""
    own, counts = load_run(source), source.parent == folder / layout.HOSTS
    own.evidence = [evidence for evidence in own.evidence if evidence.host == host]
    own.info.problems += (doubts := seal_problems(source, own.info))
    run, earlier = _under_fleet(own, fleet), folder / layout.PREVIOUS / layout.HOSTS / host
    compared = counts and (folder / layout.PREVIOUS).is_dir()
    stands = is_sealed(source) and not (doubts or compared or fleet.settings.evidence)
    verdict = load_verdict(source) if stands and _criteria(run) == _criteria(own) else None
    if verdict is None or verdict.tool_version != __version__:
        verdict = judge(run, _previous(earlier) if compared else load_previous(source))
    report = source / layout.REPORT
    link = report.relative_to(folder).as_posix() if report.is_file() else None
    return summarise(run, verdict, host, link, counts)


def _under_fleet(own: Run, fleet: Run) -> Run:
    """Each criterion is the fleet's, or where it has none the host's own."""
    ours, theirs = fleet.criteria, own.criteria
    settings = {key: value for key in _JUDGING if (value := getattr(fleet.settings, key))}
    files = {key: getattr(fleet.settings, key) for key in ("order", "baseline", "previous")}
    settings |= {key: path for key, path in files.items() if path}  # for the retest commands
    criteria = Criteria(
        ours.baseline or theirs.baseline, ours.order or theirs.order, ours.waivers or theirs.waivers
    )
    return replace(own, settings=own.settings.model_copy(update=settings), criteria=criteria)


def _criteria(run: Run) -> tuple[object, ...]:
    given = [getattr(run.settings, key) for key in _JUDGING]
    return terms_of(run.criteria.order), run.criteria.baseline, run.criteria.waivers, *given


def _previous(copy: Path) -> Run | None:
    if not layout.is_run(copy):
        return None
    previous = load_run(copy)
    previous.info.problems += seal_problems(copy, previous.info)
    return previous
