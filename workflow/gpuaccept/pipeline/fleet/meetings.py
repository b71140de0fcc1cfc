"""The hosts of a fleet, tested together after their own stages.

A host that has something to test with others leaves its run open, and finishes it at its meeting.
One whose run is finished may come as a guest, to be the others' partner. It records nothing.
"""

import math
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.folder import list_runs, load_run, load_verdict
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.effort import planned_specs
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import expand_hosts, in_natural_order, machine_files
from gpuaccept.model.network import carrying_ports
from gpuaccept.model.settings import Settings
from gpuaccept.model.verdict import ACCEPTED
from gpuaccept.pipeline.concluding import judge_host_run, report_run
from gpuaccept.pipeline.fleet.fitness import in_view_of
from gpuaccept.pipeline.fleet.work import RUNS, host_notes, work_folder
from gpuaccept.pipeline.machines import simulated_machine, stage_rounds
from gpuaccept.pipeline.measure import measure_stage, surveyed_host
from gpuaccept.pipeline.progress import say
from gpuaccept.stages.gathering import Gathering, leave
from gpuaccept.stages.invitation import Invitation, invitation
from gpuaccept.stages.jobs import ready_cards
from gpuaccept.stages.lock import HostBusy, take_lock
from gpuaccept.stages.runner import supervise

_TO_TELL_THE_END = 3  # hosts: of two, either may be at fault
_TO_ARRIVE, _TO_FALL_SILENT = 2, 0.5  # times the patience for one transfer
_LEAST_ARRIVAL_S = 30.0


def joint_stages(settings: Settings) -> list[str]:
    return [spec.name for spec in planned_specs(settings) if spec.spans_hosts]


def has_a_way_out(run: Path, settings: Settings) -> bool:
    """Whether a host may have a GPU and a port to reach others by."""
    host = surveyed_host(run)
    if not (host and ready_cards(host)):
        return False
    networks = [each.network for each in load_run(run).evidence if each.network]
    return bool(settings.interface or not networks or carrying_ports(networks[0].ports))


def why_no_meeting(fleet: Settings) -> str | None:
    if fleet.nodes_at_once == 1:
        return "it takes two hosts at once, and `nodes_at_once` is 1"
    is_alone = fleet.hosts and not fleet.resume and len(expand_hosts(fleet.hosts)) < 2
    return "the fleet has one host" if is_alone else None


def finish_host(
    run: Path, invited: Invitation | str | None, check_stop: Callable[[], None] = lambda: None
) -> str:
    """Measure what an open run has left, and seal it. Returns its outcome."""
    invitation.set(invited)
    for stage in joint_stages(load_run(run, with_evidence=False).settings):
        measure_stage(run, stage, check_stop)
    judge_host_run(run)
    return report_run(run).verdict


def _own_run(fleet: Path, host: str) -> Path | None:
    """The one that its job made, or else the one that the fleet had."""
    runs = [*list_runs(host_notes(fleet, host).folder / RUNS), fleet / layout.HOSTS / host]
    return runs[0] if layout.is_run(runs[0]) else None


def waiting_hosts(fleet: Path) -> list[str]:
    notes = (host_notes(fleet, folder.name) for folder in work_folder(fleet).glob("*/"))
    waiting = (each for each in notes if each.read("open") is not None and not each.read("result"))
    return in_natural_order(each.folder.name for each in waiting)


def possible_guests(fleet: Path, settings: Settings, hosts: Sequence[str]) -> list[str]:
    """Those that have met others and did not fail there, the accepted ones first."""
    found, stages = {}, joint_stages(settings)
    for host in hosts:
        with suppress(UsageError):
            if (run := _own_run(fleet, host)) and is_sealed(run):
                evidence, verdict = load_run(run, stages=stages).evidence, load_verdict(run)
                there = (c.waived_status or c.status for c in verdict.checks if c.stage in stages)
                if any(each.attendance for each in evidence) and "fail" not in there:
                    found[host] = verdict.verdict
    return sorted(found, key=lambda host: found[host] not in ACCEPTED)


def next_group(
    waiting: Sequence[str], most: int | None, guests: Callable[[], Sequence[str]]
) -> list[str]:
    """The first of groups that are as even as may be. A small one is made up with guests."""
    most = most or max(len(waiting), _TO_TELL_THE_END)
    even = math.ceil(len(waiting) / math.ceil(len(waiting) / most))
    least = min(most, _TO_TELL_THE_END)
    group = list(waiting[: max(even, least)])
    room = least - len(group)
    return in_natural_order([*group, *(guests()[:room] if room > 0 else ())])


def meeting_place(fleet: Path, number: int) -> Path:
    return work_folder(fleet) / ".meetings" / str(number)


def attend(
    fleet: Path, number: int, hosts: Sequence[str], host: str, check_stop: Callable[[], None]
) -> None:
    """One host's part in a meeting. Whatever that comes to is a result, in its notes."""
    notes, place = host_notes(fleet, host), meeting_place(fleet, number)
    place.mkdir(parents=True, exist_ok=True)

    def company(patience_s: float) -> Gathering:
        arrival_s = max(_TO_ARRIVE * patience_s, _LEAST_ARRIVAL_S)
        return Gathering(place, host, hosts, arrival_s, _TO_FALL_SILENT * patience_s)

    settings, run = load_run(fleet, with_evidence=False).settings, _own_run(fleet, host)
    assert run
    try:
        if not settings.simulate:
            take_lock("run", settings.wait, say, check_stop)
        invited = in_view_of(load_run(run), Invitation(hosts, company))
        if is_sealed(run):
            _be_a_guest(run, host, settings, invited, check_stop)
        else:
            notes.write("result", finish_host(run, invited, check_stop))
    except (HostBusy, UsageError, OSError) as error:
        notes.write("problem", f"it could not meet the other hosts: {error}")
    finally:
        leave(place, host)


def _be_a_guest(
    run: Path, host: str, fleet: Settings, invited: Invitation, check_stop: Callable[[], None]
) -> None:
    machine = str(machine_files(fleet.simulate)[host]) if fleet.simulate else None
    settings, survey = fleet.model_copy(update={"simulate": machine}), surveyed_host(run)
    assert survey
    invitation.set(invited)
    with tempfile.TemporaryDirectory(prefix="gpuaccept-") as scratch:
        for stage in joint_stages(settings):
            for jobs in stage_rounds(stage, survey, settings, simulated_machine(settings)):
                supervise(jobs, Path(scratch), lambda seconds: check_stop())
