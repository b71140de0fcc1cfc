"""What a new run will be. Everything that a user gave is checked here, and nothing is written."""

import getpass
import os
import secrets
from dataclasses import dataclass
from pathlib import Path

from gpuaccept import __version__
from gpuaccept.archive import layout
from gpuaccept.archive.folder import find_run, load_run
from gpuaccept.archive.seal import check_signing_key
from gpuaccept.model.documents import decode, read_bytes, read_form
from gpuaccept.model.effort import redefined_stages
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import expand_hosts, fold_hosts, machine_files
from gpuaccept.model.limits import Baseline
from gpuaccept.model.order import read_order
from gpuaccept.model.record import Reading, utc_now
from gpuaccept.model.repairs import read_repairs
from gpuaccept.model.run import Criteria, Origin, Parent, Run, RunInfo
from gpuaccept.model.settings import Settings, UserConfig, make_settings, where_runs_are
from gpuaccept.model.waivers import read_waivers
from gpuaccept.pipeline.attachments import check_attachments


@dataclass(frozen=True)
class Plan:
    name: str
    given: UserConfig
    settings: Settings
    criteria: Criteria
    parent: Path | None  # the run that is resumed or judged again
    is_fleet: bool = False
    elsewhere: Path | None = None  # where the run is made, if it is not to be kept under `results`

    @property
    def results(self) -> Path:
        return Path(self.settings.results)

    @property
    def folder(self) -> Path:
        return (self.elsewhere or self.results) / self.name

    @property
    def stages(self) -> list[str]:
        """Those to measure on this machine."""
        return [] if self.settings.evidence or self.is_fleet else self.settings.planned_stages

    def descent_from(self, earlier: RunInfo) -> Parent:
        return Parent(
            run=earlier.name, relation="resumed" if self.settings.resume else "judged_again"
        )

    def new_run(self, origin: Origin) -> Run:
        info = RunInfo(name=self.name, origin=origin, tool_version=__version__, started=utc_now())
        return Run(info, self.settings, self.criteria)


def make_plan(
    given: UserConfig, default_name: str | None = None, stored: Run | None = None
) -> Plan:
    """`stored` gives the settings and criteria to start from, where no earlier run does."""
    where, parent = where_runs_are(given), None
    results = Path(where.results).absolute()
    if earlier := where.resume or where.evidence:
        parent = find_run(earlier, results)
        stored = load_run(parent, with_evidence=False)
    settings = make_settings(given, stored.settings if stored else None)
    if parent and stored:
        _check_continuity(settings, stored)
    check_attachments(settings.attach)
    _check_frameworks(settings, given)
    settings.results = str(results)
    settings.operator = settings.operator or _login()
    if settings.sign_key:
        check_signing_key(settings.sign_key)
    name = settings.run or default_name or f"{utc_now():%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"
    if os.path.lexists(results / name):
        raise UsageError(f"run: the name '{name}' is in use in {results}")
    settings.hosts = _hosts(settings)
    is_fleet = bool(settings.hosts or (parent and layout.is_fleet(parent)))
    if is_fleet and given.get("host"):
        raise UsageError(
            "host: a fleet has several hosts, so it cannot take one name. To take part in one "
            "without a scheduler, give `gpuaccept run` both `host` and `hosts`"
        )
    if is_fleet and not stored and "in_fleet" not in given:
        settings.in_fleet = True
    return Plan(name, given, settings, _criteria(given, settings, stored), parent, is_fleet)


def stored_plan(folder: Path) -> Plan:
    """That of a run which has been started."""
    run = load_run(folder, with_evidence=False)
    run.settings.results = str(folder.parent)
    return Plan(folder.name, {}, run.settings, run.criteria, None, layout.is_fleet(folder))


def _hosts(settings: Settings) -> str | None:
    """A fleet's hosts as one set, so that its record needs no file of names."""
    text = settings.hosts
    if text and (os.sep in text or text.endswith(".txt")):
        lines = decode(read_bytes(Path(text)), text).splitlines()
        text = " ".join(line.partition("#")[0] for line in lines)
    elif not text and settings.simulate and Path(settings.simulate).is_dir():
        text = fold_hosts(machine_files(settings.simulate))
        if not text:
            raise UsageError(f"simulate: the folder {settings.simulate} holds no HOST.yaml")
    try:
        return None if text is None else fold_hosts(expand_hosts(text.strip()))
    except ValueError as error:
        raise UsageError(f"hosts: {error}") from None


def _check_frameworks(settings: Settings, given: UserConfig) -> None:
    paths = settings.frameworks if "frameworks" in given else []
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise UsageError(f"frameworks: {twice[0]} is given twice")
    for name in (settings.stages or ()) if "stages" in given else ():
        if settings.catalogue.spec(name).interpreter > len(settings.frameworks):
            raise UsageError(f"stages: {name} needs `frameworks`, the path of a user's Python")


def _check_continuity(settings: Settings, stored: Run) -> None:
    name, origin = stored.info.name, stored.info.origin
    if bool(settings.simulate) != bool(stored.settings.simulate):
        raise UsageError(f"simulate: run {name} is {origin}, and a run made from it stays so")
    if settings.evidence and (changed := redefined_stages(stored.settings, settings)):
        key, other = "site_stages", "command or other patterns"
        if settings.interpreter_of(changed[0]):
            key, other = "frameworks", "interpreter"
        raise UsageError(
            f"{key}: run {name} measured {changed[0]} with another {other}. Judge it without "
            "that stage's config, or measure the new one with `resume`"
        )
    if settings.resume and origin == "imported":
        raise UsageError(f"resume: run {name} was imported from logs, so it cannot be resumed")


def _criteria(given: UserConfig, settings: Settings, stored: Run | None) -> Criteria:
    """A file that is given again is read again. Otherwise the earlier run's copy holds."""
    kept = stored.criteria if stored else Criteria()
    baseline, order, waivers = kept.baseline, kept.order, kept.waivers
    reading = Reading(settings.catalogue)
    if "baseline" in given or not stored:
        baseline = (
            read_form(Baseline, Path(settings.baseline), reading) if settings.baseline else None
        )
    if "order" in given or not stored:
        order = read_order(Path(settings.order), reading) if settings.order else None
    if "waivers" in given or not stored:
        waivers = read_waivers(Path(settings.waivers)) if settings.waivers else []
    repairs = kept.repairs
    if "repairs" in given or not stored:
        repairs = read_repairs(Path(settings.repairs), repairs) if settings.repairs else []
    return Criteria(baseline, order, waivers, repairs)


def _login() -> str | None:
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None
