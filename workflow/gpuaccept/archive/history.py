"""The runs under `results`, and the choice of an earlier one to compare with."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record
from gpuaccept.archive.folder import find_run, list_runs, load_info, load_run
from gpuaccept.archive.seal import is_sealed
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.parts import goes_by
from gpuaccept.model.record import Record
from gpuaccept.model.run import Origin, Parent
from gpuaccept.model.settings import LAST, LAST_DRIVER
from gpuaccept.model.verdict import ACCEPTED, HostVerdict, OrderVerdict, Outcome


class _Heading(Record):
    """verdict.json without its checks, which are most of it."""

    origin: Origin
    verdict: Outcome
    started: datetime
    finished: datetime
    operator: str | None = None
    parent: Parent | None = None
    order: OrderVerdict | None = None
    hosts: list[HostVerdict] = []


@dataclass
class Entry:
    """One run. `state` is its verdict, or `unfinished`, or `unreadable` with the `problem`."""

    folder: Path
    state: str
    started: datetime | None = None
    finished: datetime | None = None
    origin: Origin | None = None
    operator: str | None = None
    reference: str | None = None
    parent: Parent | None = None
    hosts: list[HostVerdict] = field(default_factory=list)
    problem: str | None = None


def _entry(folder: Path) -> Entry:
    try:
        if not is_sealed(folder):
            info = load_info(folder)
            names = layout.hosts_with_evidence(folder)
            hosts = [HostVerdict(name=name, verdict="incomplete") for name in names]
            return Entry(folder, "unfinished", info.started, origin=info.origin, hosts=hosts)
        heading = read_record(_Heading, folder / layout.VERDICT)
    except UsageError as error:
        return Entry(folder, "unreadable", problem=str(error))
    return Entry(
        folder,
        heading.verdict,
        heading.started,
        heading.finished,
        heading.origin,
        heading.operator,
        heading.order.reference if heading.order else None,
        heading.parent,
        heading.hosts,
    )


def _age(entry: Entry) -> tuple[float, ...]:
    """Times are whole seconds, so the seal's own time parts runs of the same second."""
    times = (time.timestamp() if time else 0 for time in (entry.started, entry.finished))
    sealed = (entry.folder / layout.SUMS).stat().st_mtime if entry.finished else 0
    return (*times, sealed)


def read_history(results: Path) -> list[Entry]:
    """Oldest first. Seals are not checked."""
    return sorted(map(_entry, list_runs(results)), key=_age)


def select(entries: list[Entry], hosts: str | None, serial: str | None) -> list[Entry]:
    """The runs of some hosts, or of one card by serial or UUID. A fleet keeps those hosts only."""

    def wanted(host: HostVerdict) -> bool:
        has_it = not (serial or "").strip() or any(goes_by(gpu, serial or "") for gpu in host.gpus)
        return in_host_set(host.name, hosts) and has_it

    if not hosts and not serial:
        return entries
    try:
        in_host_set("", hosts)
    except ValueError as error:
        raise UsageError(f"--host: {error}") from None
    selected = []
    for entry in entries:
        if found := list(filter(wanted, entry.hosts)):
            alone = len(found) == 1 < len(entry.hosts) and entry.finished
            selected.append(
                replace(entry, hosts=found, state=found[0].verdict if alone else entry.state)
            )
    return selected


def resolve_previous(
    ref: str,
    results: Path,
    host: str,
    driver_version: str | None,
    origin: Origin,
    before: datetime | None = None,
    history: list[Entry] | None = None,
) -> Path:
    """The folder that `previous` names, for a new run of this host, driver and origin.

    `last` is the host's latest accepted run, and `last-driver` the latest under another driver.
    Evidence that is judged again gives its date as `before`, so that it does not find itself.
    """
    if ref not in (LAST, LAST_DRIVER):
        folder = find_run(ref, results)
        info = load_run(folder, with_evidence=False).info
        if not is_sealed(folder) and not (folder / layout.VERDICT).exists():
            raise UsageError(f"previous: run {info.name} did not finish: resume or judge it first")
        if info.origin == "simulated" and origin != "simulated":
            raise UsageError(f"previous: run {info.name} is simulated, and this one is {origin}")
        return folder
    for entry in reversed(history or read_history(results)):
        if entry.origin is None or (entry.origin == "simulated") != (origin == "simulated"):
            continue
        if before and entry.started and entry.started.timestamp() >= before.timestamp():
            continue
        for found in entry.hosts:
            wanted = ref == LAST or found.driver_version not in (None, driver_version)
            if found.name.lower() == host.lower() and found.verdict in ACCEPTED and wanted:
                nested = entry.folder / layout.HOSTS / found.name
                return (nested if layout.is_run(nested) else entry.folder).absolute()
    other = f" under a driver other than {driver_version}" if ref == LAST_DRIVER else ""
    kind = "simulated " if origin == "simulated" else ""
    raise UsageError(
        f"previous={ref}: {results} has no accepted {kind}run of host {host}{other}. "
        "'gpuaccept history' lists the runs; any of them can be named instead."
    )
