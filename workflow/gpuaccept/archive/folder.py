"""Between a run in memory and its folder."""

import math
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import (
    M,
    NewerFormatError,
    copy_files,
    read_json,
    read_optional,
    read_record,
    whole_or_absent,
    write_atomic,
    write_record,
)
from gpuaccept.archive.seal import is_sealed, list_files, verify
from gpuaccept.archive.stored_settings import load_settings, named_metrics
from gpuaccept.archive.zips import open_zip
from gpuaccept.model.bundle import TEMPLATES
from gpuaccept.model.courses import Course, Courses
from gpuaccept.model.documents import validate
from gpuaccept.model.errors import UsageError, suggest, writing
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.inventory import Problem
from gpuaccept.model.limits import Baseline
from gpuaccept.model.order import OrderInForce
from gpuaccept.model.record import Reading
from gpuaccept.model.repairs import Repair, Repairs
from gpuaccept.model.run import Criteria, Run, RunInfo
from gpuaccept.model.settings import Settings
from gpuaccept.model.verdict import Verdict
from gpuaccept.model.waivers import Waivers

_EVIDENCE_NAME = re.compile(r"evidence/([^/]+)/(?:gpu(\d+)/)?([^/.][^/]*)\.json")
_RUNS_OFFERED = 10


def list_runs(results: Path) -> list[Path]:
    try:
        return sorted(
            path for path in results.iterdir() if os.access(path, os.X_OK) and layout.is_run(path)
        )
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UsageError(f"{results}: cannot list its runs: {error.strerror}") from None


def find_run(ref: str, results: Path) -> Path:
    """The folder of the run that `ref` names: a path, a name under `results`, or a zip."""
    folder = _locate(ref, results)
    for name in (layout.INFO, layout.VERDICT):
        try:
            read_json(folder / name)
        except NewerFormatError:
            raise
        except UsageError:  # damage is for the seal to name
            continue
    return folder


def _locate(ref: str, results: Path) -> Path:
    try:
        places = [path for path in (Path(ref).expanduser(), results / ref) if ref and path.exists()]
        for path in places:
            if layout.is_run(path):
                return path.absolute()
    except OSError as error:
        raise UsageError(f"{ref}: cannot open it: {error.strerror}") from None
    for path in places:
        if path.name in (layout.VERDICT, layout.REPORT, layout.SUMS) and layout.is_run(path.parent):
            raise UsageError(f"{path} is part of a run: give its folder, {path.parent}")
        if path.is_file():
            return open_zip(path)
    if places:
        runs = list_runs(places[0])
        hint = f" It holds runs, such as {runs[-1]}." if runs else ""
        raise UsageError(f"{places[0]} is not a run folder: it has no {layout.INFO}.{hint}")
    names = [path.name for path in list_runs(results)]
    hint = suggest(ref, names[-_RUNS_OFFERED:]) if names else "There is no run there."
    raise UsageError(f"no run '{ref}', as a path or under {results}. {hint}")


def check_outside_runs(path: Path) -> None:
    """Refuse a place to write that lies in a sealed run."""
    for parent in (path.resolve(), *path.resolve().parents):
        if all(os.access(parent / name, os.F_OK) for name in (layout.INFO, layout.SUMS)):
            raise UsageError(f"{path} is inside the sealed run {parent}: choose a place outside it")


def create_run(results: Path, run: Run, resumed: Path | None = None) -> Path:
    """Make the folder of a new run. Making it is what claims the name.

    The run that it has `resumed` is copied in first: without that, it would forget failures.
    """
    folder = results / run.info.name
    check_outside_runs(results)
    with writing(folder):
        results.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(folder):
            raise UsageError(f"the run name '{run.info.name}' is in use in {results}")
        folder.mkdir()
    with whole_or_absent(folder):
        (folder / layout.LOGS).mkdir()
        if resumed:
            copy_run(resumed, folder / layout.EARLIER / run.evidence[0].host / "001")
        _write_run(folder, run)
        write_atomic(folder / layout.README, _readme(run.info))
    return folder


def copy_run(source: Path, target: Path) -> None:
    """Into a new folder."""
    names = [name for name in list_files(source) if not layout.is_litter(name)]
    with whole_or_absent(target):
        copy_files(source, target, names)


def _readme(info: RunInfo) -> str:
    text = (TEMPLATES / "README.txt").read_text(encoding="utf-8")
    origins = {
        "measured": "measured on real hardware",
        "simulated": "SIMULATED: no hardware was measured",
        "imported": "imported from other tools' logs",
    }
    return text.format(info=info, origin=origins[info.origin])


def _write_run(folder: Path, run: Run) -> None:
    write_record(folder / layout.SETTINGS, run.settings)
    write_atomic(
        folder / layout.STAGES,
        run.settings.catalogue.model_dump_json(indent=1, exclude_none=True) + "\n",
    )
    write_record(folder / layout.LIMITS, run.criteria.baseline)
    write_record(folder / layout.ORDER, run.criteria.order)
    write_record(folder / layout.WAIVERS, Waivers(waivers=run.criteria.waivers))
    if run.criteria.repairs:
        write_record(folder / layout.REPAIRS, Repairs(repairs=run.criteria.repairs))
    for evidence in run.evidence:
        write_evidence(folder, evidence)
    write_courses(folder, run.courses)
    write_info(folder, run.info)


def write_courses(folder: Path, courses: list[Course]) -> None:
    if courses:
        write_record(layout.courses_of(folder), Courses(courses=courses))


def load_courses(folder: Path) -> list[Course]:
    path = layout.courses_of(folder)
    return read_record(Courses, path).courses if path.exists() else []


def _unsealed(folder: Path) -> Path:
    if is_sealed(folder):
        raise UsageError(f"{folder} is sealed, and a sealed run never changes")
    return folder


def write_info(folder: Path, info: RunInfo) -> None:
    write_record(_unsealed(folder) / layout.INFO, info)


def write_evidence(folder: Path, evidence: Evidence) -> None:
    """A sample that is not a number is left out: as `null` it would not read back."""
    measurements = [
        found.model_copy(update={"samples": list(filter(math.isfinite, found.samples))})
        for found in evidence.measurements
    ]
    stored = evidence.model_copy(update={"measurements": measurements})
    write_record(_unsealed(folder) / evidence.path, stored)


def load_info(folder: Path) -> RunInfo:
    return read_record(RunInfo, folder / layout.INFO)


def load_verdict(folder: Path) -> Verdict:
    if not (folder / layout.VERDICT).exists() and not is_sealed(folder):
        raise UsageError(f"{folder} did not finish, so it has no verdict: resume or judge it")
    return read_record(Verdict, folder / layout.VERDICT)


def load_run(folder: Path, with_evidence: bool = True, stages: Collection[str] = ()) -> Run:
    """A run as it is stored, without checking its seal. A fleet has all its hosts' evidence.

    With `stages`, only their evidence is read.
    """
    info, (settings, _) = load_info(folder), load_settings(folder)
    run = Run(
        info=info,
        settings=settings,
        criteria=Criteria(
            baseline=_with_limits(Baseline, folder / layout.LIMITS, settings),
            order=_with_limits(OrderInForce, folder / layout.ORDER, settings),
            waivers=read_record(Waivers, folder / layout.WAIVERS).waivers,
            repairs=_repairs(folder / layout.REPAIRS),
        ),
        courses=load_courses(folder) if with_evidence else [],
    )
    for root in (folder, *layout.host_runs(folder)) if with_evidence else ():
        for path, place in evidence_places(root):
            if stages and path.stem not in stages:
                continue
            try:
                run.evidence.append(_read_evidence(path, *place))
            except NewerFormatError:
                raise
            except UsageError as error:
                message = str(error).replace(str(path), path.relative_to(folder).as_posix(), 1)
                run.unreadable.append(Problem(code="unreadable", message=message))
    return run


def _repairs(path: Path) -> list[Repair]:
    return read_record(Repairs, path).repairs if path.exists() else []


def _with_limits(kind: type[M], path: Path, settings: Settings) -> M | None:
    """Its keys are read strictly: a term that we passed over could be the one that fails."""
    reading = Reading(settings.catalogue, tolerated=named_metrics(read_json(path)))
    return read_optional(kind, path, reading)


def evidence_places(folder: Path) -> list[tuple[Path, tuple[str, ...]]]:
    """Each file, with its host, GPU and stage. In a run that did not finish, some are drafts."""
    roots = (folder,) if is_sealed(folder) else (folder, folder / layout.DRAFTS)
    files = {
        f"{layout.EVIDENCE}/{name}": root
        for root in roots
        for name in list_files(root / layout.EVIDENCE)
    }
    places = ((name, _EVIDENCE_NAME.fullmatch(name)) for name in sorted(files))
    return [(files[name] / name, place.groups("")) for name, place in places if place]


def file_drafts(folder: Path) -> None:
    """Move the stages' records and logs to their places, over any copy that the workflow made."""
    drafts = _unsealed(folder) / layout.DRAFTS
    for name in list_files(drafts):
        if name.partition("/")[0] in (layout.EVIDENCE, layout.LOGS) and not name.endswith(".tmp"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (drafts / name).replace(folder / name)
    shutil.rmtree(drafts, ignore_errors=True)


def _read_evidence(path: Path, *place: str) -> Evidence:
    return placed_evidence(read_json(path), path, *place)


def placed_evidence(data: object, path: Path, host: str, gpu: str, stage: str) -> Evidence:
    """The content of the file `path`, as the evidence of the place in which that lies."""
    evidence = validate(Evidence, data, str(path))
    index = int(gpu) if gpu else None
    if evidence.stage != stage or evidence.gpu not in (None, index):
        raise UsageError(f"{path}: holds the evidence of another stage or GPU")
    for found in evidence.measurements:
        if not all(map(math.isfinite, [found.value or 0, *found.samples])):
            raise UsageError(f"{path}: {found.metric} is not a finite number")
    evidence.move_to(host)
    evidence.gpu = index
    return evidence


def load_intact(folder: Path) -> Verdict:
    """The verdict of a run that matches its seal: no other is exported or learnt from."""
    verdict = load_verdict(folder)
    if not (report := verify(folder)).intact:
        raise UsageError(
            f"run {verdict.run} was altered ({report.summary}). Use an untouched copy."
        )
    return verdict


def store_previous(folder: Path, previous_folder: Path) -> None:
    """Keep the records of the run that this one is compared with, and any doubt about them.

    `previous_folder` may be another run's stored copy, which that run's seal covers.
    """
    previous = load_run(previous_folder)
    previous.info.problems += previous.unreadable
    if layout.PREVIOUS not in previous_folder.parts[-3:]:  # a pack's are of the runs before it
        previous.courses = []
    is_copy = previous_folder.name == layout.PREVIOUS and layout.is_run(previous_folder.parent)
    if not is_copy and not (report := verify(previous_folder)).intact and not report.only_unsealed:
        message = f"it does not match its seal ({report.summary})"
        previous.info.problems.append(Problem(code="altered", message=message))
    write_previous(folder, previous)


def write_previous(folder: Path, previous: Run) -> None:
    _write_run(_unsealed(folder) / layout.PREVIOUS, previous)


def load_previous(folder: Path) -> Run | None:
    copy = folder / layout.PREVIOUS
    return load_run(copy) if copy.is_dir() else None
