"""A fleet with no scheduler: each host runs the same command, and they take turns by a folder."""

import math
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from gpuaccept.archive.files import check_room
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.errors import EXIT_STATUS, UsageError, writing
from gpuaccept.model.hostnames import expand_hosts, fold_hosts, in_host_set, in_natural_order
from gpuaccept.model.record import Record
from gpuaccept.model.units import counted, show_duration
from gpuaccept.pipeline.finish import finish_run, how_to_resume, tell_verdict
from gpuaccept.pipeline.fleet.jobs import hosts_to_measure, run_host, start_fleet
from gpuaccept.pipeline.fleet.meetings import attend, next_group, possible_guests, waiting_hosts
from gpuaccept.pipeline.fleet.work import host_notes
from gpuaccept.pipeline.notes import JobNotes, note_stop_signals
from gpuaccept.pipeline.plan import Plan
from gpuaccept.pipeline.progress import say
from gpuaccept.stages.gathering import Gathering, LeftBehind

_ROLL_CALL_S, _SILENCE_S = 120.0, 60.0


class _Word(Record):
    hosts: list[str] = []
    error: str | None = None


def own_name(plan: Plan, name: str) -> str | None:
    """As the fleet spells it, if it is one of the fleet's."""
    hosts = expand_hosts(plan.settings.hosts) if plan.settings.hosts else []
    return next((host for host in hosts if in_host_set(name, host)), None)


def take_part(plan: Plan, host: str) -> int:
    """Every host that stays to the end prints the fleet's verdict, and has its exit status."""
    if not plan.settings.run:
        raise UsageError("run: without a scheduler the hosts meet under the run's name. Give one")
    check_room(plan.results)
    place, stopped = plan.results / f".{plan.name}.hosts", note_stop_signals()

    def check_stop() -> None:
        if stopped:
            raise KeyboardInterrupt

    hosts = in_natural_order(expand_hosts(plan.settings.hosts or host))
    arrival_s = min(plan.settings.queue_wait, _ROLL_CALL_S)
    silence_s = min(plan.settings.timeout or math.inf, _SILENCE_S)
    say(f"{host}: waiting up to {show_duration(arrival_s)} for {counted(len(hosts), 'host')}.")
    try:
        with (
            writing(place),
            Gathering(place, host, hosts, arrival_s, silence_s, check_stop) as everyone,
        ):
            _run(plan, everyone, check_stop)
    except LeftBehind:
        raise UsageError(
            f"run: the other hosts have gone on without {host}, or {place} is left from an earlier "
            "attempt. Use `resume` when they have ended, or another name"
        ) from None
    except KeyboardInterrupt:
        say(f"{host} was stopped. {how_to_resume(plan.folder)}")
        return EXIT_STATUS["incomplete"]
    with suppress(OSError):  # the last to leave clears up
        if everyone.departed().issuperset(everyone.present):
            shutil.rmtree(place)
    return tell_verdict(plan.folder, load_verdict(plan.folder))


def _by_one(everyone: Gathering, act: Callable[[], list[str]]) -> list[str]:
    """The first host acts for all, or if it dies the next. Returns the hosts that it names."""
    while True:
        first, word = everyone.present[0], _Word()
        try:
            word.hosts = act() if everyone.host == first else []
        except (UsageError, OSError) as error:
            word.error = str(error)
        if said := everyone.exchange(word).get(first):
            if said.error:
                raise UsageError(said.error)
            return said.hosts


def _run(plan: Plan, everyone: Gathering, check_stop: Callable[[], None]) -> None:
    host, folder, notes = everyone.host, plan.folder, JobNotes(everyone.folder / "notes")
    asked = everyone.present
    everyone.exchange(_Word())
    if absent := [each for each in asked if each not in everyone.present]:
        say(f"Going on without {fold_hosts(absent)}.")

    def start() -> list[str]:
        for each in absent:
            notes.write(f"refused-{each}", "it never arrived in the shared results folder")
        notes.note_run(start_fleet(plan, notes))
        return [each for each in hosts_to_measure(plan) if each not in absent]

    due = _by_one(everyone, start)
    settings = load_run(folder, with_evidence=False).settings
    most = settings.nodes_at_once or len(asked)
    for first in range(0, len(due), most):
        if host in due[first : first + most]:
            say(f"{host}: measuring.")
            run_host(notes, host)
            check_stop()
        everyone.exchange(_Word())
    called: list[str] = []

    def call() -> list[str]:
        waiting = [h for h in waiting_hosts(folder) if h in everyone.present and h not in called]
        guests = partial(possible_guests, folder, settings, everyone.present)
        return next_group(waiting, settings.nodes_at_once, guests) if waiting else []

    while group := _by_one(everyone, call):
        if host in group:
            attend(folder, len(called), group, host, check_stop)
        called += group
        everyone.exchange(_Word())
    _by_one(everyone, lambda: _finish(folder, [h for h in due if h not in everyone.present]))


def _finish(folder: Path, lost: list[str]) -> list[str]:
    if not is_sealed(folder):
        for notes in (host_notes(folder, host) for host in lost):
            notes.write("problem", notes.read("problem") or "it stopped answering")
        finish_run(folder)
    return []
