"""A fleet's folder: each host's latest run under hosts/, and its others under earlier/."""

from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import check_room, read_record, whole_or_absent, write_record
from gpuaccept.archive.folder import copy_run, create_run
from gpuaccept.model.errors import UsageError
from gpuaccept.model.fleet import Roster
from gpuaccept.model.run import Run


def create_fleet(results: Path, run: Run, roster: Roster) -> Path:
    check_room(results)
    with whole_or_absent(folder := create_run(results, run)):
        write_roster(folder, roster)
    return folder


def load_roster(folder: Path) -> Roster:
    return read_record(Roster, folder / layout.FLEET)


def write_roster(folder: Path, roster: Roster) -> None:
    write_record(folder / layout.FLEET, roster)


def host_of(run: Path) -> str:
    """The one host that a run measured."""
    names = layout.hosts_with_evidence(run)
    if len(names) != 1:
        held = f"several hosts ({', '.join(names)})" if names else "no host's evidence"
        raise UsageError(f"{run} holds {held}, and a fleet is made of runs of one host each")
    return names[0]


def runs_in(folder: Path) -> list[tuple[str, Path]]:
    """Each host's runs in the order in which they were made."""
    replaced = [(path.parent.name, path) for path in layout.earlier_runs(folder)]
    return replaced + [(path.name, path) for path in layout.host_runs(folder)]


def adopt(folder: Path, host: str, run: Path) -> Path:
    """Copy a run in as the host's latest."""
    latest = folder / layout.HOSTS / host
    if latest.exists():
        earlier = folder / layout.EARLIER / host
        earlier.mkdir(parents=True, exist_ok=True)
        latest.rename(earlier / f"{len(list(earlier.iterdir())) + 1:03}")
    copy_run(run, latest)
    return latest
