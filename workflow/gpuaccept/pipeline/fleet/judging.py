"""Judges a fleet's folder. Hosts are read one at a time, by several processes."""

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import NewerFormatError, write_atomic, write_record
from gpuaccept.archive.folder import load_run
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.fleet.verdict import judge_fleet
from gpuaccept.model.collector import collect_seldom
from gpuaccept.model.errors import UsageError
from gpuaccept.model.inventory import Problem
from gpuaccept.model.order import OrderInForce
from gpuaccept.model.record import utc_now
from gpuaccept.model.repairs import with_boards
from gpuaccept.model.verdict import UNTROUBLED, Verdict
from gpuaccept.pipeline.cores import usable_cores
from gpuaccept.pipeline.fleet.folder import load_roster, runs_in
from gpuaccept.pipeline.fleet.jobs import collect
from gpuaccept.pipeline.fleet.previous import survey_of
from gpuaccept.pipeline.fleet.reading import FleetFolder, read_run
from gpuaccept.pipeline.progress import step, steps

_RUNS_A_WORKER = 16  # fewer do not repay its start
_MOST_WORKERS = 8


def judge_fleet_run(folder: Path) -> None:
    collect(folder)
    held, runs, members = open_held(folder), runs_in(folder), []
    held.fleet.info.finished = utc_now()
    for (host, _), read in zip(runs, _read_all(held, runs), strict=True):
        if isinstance(read, Problem):
            held.roster.problems[host] = read
        else:
            members += read
    copy = folder / layout.PREVIOUS
    previous = load_run(copy, with_evidence=False) if copy.is_dir() else None
    with step("Judging the fleet"):
        verdict, overview = judge_fleet(held.fleet, held.roster, distinct(members), previous)
    write_atomic(folder / layout.OVERVIEW, overview.model_dump_json() + "\n")
    write_record(folder / layout.VERDICT, verdict)


def open_held(folder: Path) -> FleetFolder:
    """The fleet, with what only all the runs of a host can tell: its order, and its baseboards."""
    fleet, by_host = load_run(folder, with_evidence=False), defaultdict(list)
    for host, run in runs_in(folder):
        by_host[host].append(run)
    retested = {host: runs for host, runs in by_host.items() if len(runs) > 1}
    if any(repair.replaced for repair in fleet.criteria.repairs):
        surveys = {host: [survey_of(run, host) for run in retested[host]] for host in retested}
        fleet.criteria.repairs = with_boards(fleet.criteria.repairs, surveys)
    orders: dict[str, OrderInForce] = {}
    for host, runs in retested.items() if not fleet.criteria.order else ():
        for run in runs:
            with suppress(UsageError):  # told when the run is read
                if order := load_run(run, with_evidence=False).criteria.order:
                    orders[host] = order
    return FleetFolder(folder, fleet, load_roster(folder), orders)


def distinct(members: Iterable[Member]) -> list[Member]:
    """A run that was resumed may be there by itself too, and within each of its resumptions."""
    found: dict[object, Member] = {}
    for member in sorted(members, key=lambda member: member.entry.is_resumed):
        entry = member.entry
        key = entry.host, entry.name, entry.surveyed
        if found.setdefault(key, member) is not member and not entry.is_resumed:
            found[key, entry.folder] = member
    return list(found.values())


def _read_all(held: FleetFolder, runs: list[tuple[str, Path]]) -> list[list[Member] | Problem]:
    read, judged = partial(_read, held), partial(steps, "Judging runs", total=len(runs))
    workers = min(usable_cores(), _MOST_WORKERS, len(runs) // _RUNS_A_WORKER)
    if workers < 2:
        return list(judged(map(read, runs)))
    context = multiprocessing.get_context("spawn")  # Snakemake's threads rule out a fork
    with ProcessPoolExecutor(workers, context, collect_seldom) as pool:
        return list(judged(pool.map(read, runs, chunksize=4)))


def _read(held: FleetFolder, run: tuple[str, Path]) -> list[Member] | Problem:
    try:
        judged = read_run(held, *run)
    except NewerFormatError:
        raise
    except UsageError as error:
        return Problem(code="unreadable", message=str(error).replace(f"{held.folder}{os.sep}", ""))
    for member, verdict in judged:
        if verdict:
            _keep(verdict, held.folder / layout.JUDGED / f"{member.about.folder}.json")
    return [member for member, _ in judged]


def _keep(verdict: Verdict, path: Path) -> None:
    """The checks that passed, for exports. The fleet's own verdict has the rest."""
    passed = [check for check in verdict.checks if check.status in UNTROUBLED]
    kept = verdict.model_copy(update={"checks": passed, "findings": []})
    write_atomic(path, kept.model_dump_json(exclude_none=True))
