"""What an export is made from: a sealed run, whole or cut down to one part, redacted or not."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record, write_atomic, write_record
from gpuaccept.archive.folder import (
    create_run,
    load_courses,
    load_intact,
    load_previous,
    load_run,
    load_verdict,
    write_courses,
    write_previous,
)
from gpuaccept.archive.seal import is_sealed, seal, seal_digest, seal_problems
from gpuaccept.judge import judge
from gpuaccept.judge.case import Case
from gpuaccept.judge.trends.creep import courses_in_pack
from gpuaccept.model.courses import Course
from gpuaccept.model.equipment import SERVER, stages_of_parts
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.fleet import Overview
from gpuaccept.model.hostnames import as_folder_name
from gpuaccept.model.inventory import Problem
from gpuaccept.model.metrics import INVENTORY, QUERY
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import ACCEPTED, Check, PartVerdict, Verdict
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.finished.packs import find_card
from gpuaccept.pipeline.finished.part_packs import find_other_part
from gpuaccept.pipeline.fleet.applied import add_once, add_passes, as_applied
from gpuaccept.pipeline.fleet.folder import load_roster, write_roster
from gpuaccept.pipeline.fleet.judging import open_held
from gpuaccept.pipeline.progress import step, steps
from gpuaccept.report.environment import render
from gpuaccept.report.exports.handing_on import stamped
from gpuaccept.report.exports.one_gpu import narrow
from gpuaccept.report.exports.one_part import narrow_to_part
from gpuaccept.report.exports.redaction import Redactor
from gpuaccept.report.exports.withholding import Withholder
from gpuaccept.report.fleet import render_fleet
from gpuaccept.report.html import render_report

_ORIGINAL = "original"  # in a one-card pack: the seal of the run that it was cut from
_NOTICE = "EXTRACT.txt"
_NO_DIGEST = "withheld in a redacted copy"  # whoever holds the run could tell by it whose this is


@dataclass
class Extract:
    """Records as they are handed on. `folder` is the sealed run that their evidence came from."""

    folder: Path
    run: Run
    verdict: Verdict
    previous: Run | None = None
    overview: Overview | None = None  # a fleet's, whose hosts stay on disk until they are needed
    logs: dict[str, Path] = field(default_factory=dict)  # by their names in the extract
    gpu: int | None = None
    part: PartVerdict | None = None
    redactor: Redactor | None = None
    withholder: Withholder | None = None  # of a pack's logs
    seal: str = ""  # the digest of the run that was exported

    @property
    def is_whole(self) -> bool:
        return not self.is_pack and self.redactor is None

    @property
    def is_pack(self) -> bool:
        return self.gpu is not None or self.part is not None

    @property
    def name(self) -> str:
        card = "" if self.gpu is None else f"-gpu{self.gpu}"
        if self.part:
            card = "-server" if self.part.kind == SERVER else f"-{as_folder_name(self.part.name)}"
        return as_folder_name(self.run.info.name) + card + ("-redacted" if self.redactor else "")

    def page(self, beside: Path | None = None) -> str:
        """With links to the files in the folder `beside`, where it will be saved."""
        if self.is_whole:  # as it was sealed, whichever version drew it
            return (self.folder / layout.REPORT).read_text(encoding="utf-8", errors="replace")
        if self.overview:
            return render_fleet(self.run, self.verdict, self.overview, folder=beside)
        return render_report(self.run, self.verdict, folder=beside)


def take_extract(
    folder: Path, gpu: str | None, redact: bool, with_figures: bool, part: str | None = None
) -> Extract:
    """`with_figures` adds to a fleet's verdict its hosts' passing speeds, which it leaves out."""
    with step("Checking the seal"):
        verdict = load_intact(folder)
    redactor = Redactor(verdict, _outlines(folder)) if redact else None
    if part is not None:
        with step("Finding the part"):
            extract = _one_part(folder, verdict, part)
    elif gpu is not None:
        with step("Finding the card"):
            extract = _one_card(folder, verdict, gpu)
    else:
        extract = _all(folder, verdict, with_figures)
    extract.seal = seal_digest(folder)
    return _handed_on(extract, redactor)


def _all(folder: Path, verdict: Verdict, with_figures: bool) -> Extract:
    if not layout.is_fleet(folder):
        return Extract(folder, load_run(folder), verdict, load_previous(folder))
    run = load_run(folder, with_evidence=False)
    if with_figures:
        add_passes(verdict, folder, lambda check: _is_headline(check, run))
    return Extract(folder, run, verdict, overview=read_record(Overview, folder / layout.OVERVIEW))


def _is_headline(check: Check, run: Run) -> bool:
    metric = run.settings.catalogue.metrics.get(check.metric or "")
    return bool(metric and metric.is_compared and not check.against)


def _outlines(folder: Path) -> list[Run]:
    """Every run within `folder`, with just the evidence that names hosts and their parts."""
    found = sorted(folder.rglob(layout.INFO), key=lambda path: len(path.parts))
    runs = [path.parent for path in found if not _is_attached(path)]
    stages = (INVENTORY, QUERY, *stages_of_parts())
    read = steps("Finding names to redact", runs, len(runs))
    return [load_run(run, with_evidence=not layout.host_runs(run), stages=stages) for run in read]


def _is_attached(path: Path) -> bool:
    return path.parent.name == layout.ATTACHMENTS and layout.is_run(path.parent.parent)


def _with_evidence(folder: Path, verdict: Verdict, host: str, source: Path) -> Run:
    """With the evidence of one run within it, whose passes are added to a fleet's verdict."""
    if layout.is_fleet(folder):
        add_once(verdict, as_applied(open_held(folder), host, source).checks)
    own = load_run(source)
    whole = replace(load_run(folder, with_evidence=False), evidence=own.evidence)
    whole.settings.simulate = own.settings.simulate  # a fleet's names all its hosts
    return whole


def _one_part(folder: Path, verdict: Verdict, word: str) -> Extract:
    source, verdict, host, part = find_other_part(folder, verdict, word)
    whole = _with_evidence(folder, verdict, host.name, source)
    run, verdict = narrow_to_part(whole, verdict, host, part)
    run.courses = _own_courses(run, whole, folder, host.name, source)
    _note_unproven(run, verdict)
    return Extract(source, run, verdict, part=part)


def _one_card(folder: Path, verdict: Verdict, word: str) -> Extract:
    seen, verdict = find_card(folder, verdict, word)
    whole = _with_evidence(folder, verdict, seen.host.name, seen.folder)
    withholder = Withholder(whole, verdict, seen.host.name, seen.gpu)
    run, verdict = narrow(whole, verdict, seen.host, seen.gpu, seen.verdict)
    run.courses = withholder.copy(_own_courses(run, whole, folder, seen.host.name, seen.folder))
    _note_unproven(run, verdict)
    return Extract(seen.folder, run, verdict, gpu=seen.gpu.index, withholder=withholder)


def _own_courses(pack: Run, whole: Run, folder: Path, host: str, source: Path) -> list[Course]:
    """Those of a pack's figures, by which it shows their creep when it is judged alone."""
    holders = (folder / layout.PREVIOUS / layout.HOSTS / host, folder / layout.PREVIOUS)
    found = map(load_courses, (*holders, source / layout.PREVIOUS, source))
    return courses_in_pack(Case(pack), Case(whole), next(filter(None, found), []))


def _note_unproven(run: Run, verdict: Verdict) -> None:
    """A part that failed beside its peers, siblings or past must not pass when judged alone."""
    if verdict.verdict not in ACCEPTED and judge(run).verdict in ACCEPTED:
        ids = (check.id for check in verdict.checks if check.status in ("fail", "error", "missing"))
        noun = "card" if verdict.hosts[0].gpus else "part"
        message = (
            f"run {verdict.run} did not accept this {noun}, for {listed(dict.fromkeys(ids))}, "
            "on evidence that this extract does not hold"
        )
        run.info.problems.append(Problem(code="extract", message=message))


def _log_of(folder: Path, evidence: Evidence) -> Path | None:
    """A log that evidence places outside its run's logs is not ours to hand on."""
    name = Path(evidence.log or "")
    path = folder.resolve() / name
    inside = name.parts[:1] == (layout.LOGS,) and path.resolve() == path
    return path if inside and path.is_file() else None


def _handed_on(extract: Extract, redactor: Redactor | None) -> Extract:
    """With its logs, and redacted. Other tools' logs may name anything, so they stay behind."""
    ours = extract.run.info.origin != "imported"
    paths = [_log_of(extract.folder, each) if ours else None for each in extract.run.evidence]
    if redactor:
        extract.run.info.problems += extract.run.unreadable  # those files are not copied
        with step("Redacting"):
            extract = replace(redactor.copy(extract), redactor=redactor, seal=_NO_DIGEST)
        extract.verdict.scope.headline = f"Redacted copy. {extract.verdict.scope.headline}"
    pairs = zip(extract.run.evidence, paths, strict=True)
    extract.logs = {evidence.log: path for evidence, path in pairs if evidence.log and path}
    return extract


def write_extract(extract: Extract, scratch: Path) -> Path:
    """A run folder of its own, so that whoever receives it can verify and judge it."""
    folder, redactor = create_run(scratch, extract.run), extract.redactor
    if extract.previous:
        write_previous(folder, extract.previous)
    for name, path in extract.logs.items():
        write_atomic(folder / name, _log_text(extract, path))
    if redactor and not extract.is_pack:
        _write_inner_runs(extract.folder, redactor, folder)
    if extract.overview and redactor:
        _write_fleet(extract.folder, extract.overview, redactor, folder)
    write_record(folder / layout.VERDICT, extract.verdict)
    write_atomic(folder / layout.REPORT, stamped(extract.page(folder), extract.seal))
    untouched = [] if redactor else _keep_original(extract, folder)
    write_atomic(folder / _NOTICE, render(f"{_NOTICE}.j2", source=extract, untouched=untouched))
    with step("Sealing"):
        seal(folder)
    return folder


def _log_text(extract: Extract, path: Path) -> str:
    text = path.read_text(encoding="utf-8", errors="replace")
    text = extract.withholder.text(text) if extract.withholder else text
    return extract.redactor.text(text) if extract.redactor else text


def _write_fleet(source: Path, overview: Overview, redactor: Redactor, target: Path) -> None:
    """With what it was compared with, or its regressions would not be found again."""
    inner = {*layout.host_runs(target), *layout.earlier_runs(target)}
    for each in overview.runs:  # an early overview does not say what the hosts' own reports do
        run = (target / each.report).parent if each.report else None
        if run and not each.sealed and run in inner:
            each.sealed = load_verdict(run).verdict if is_sealed(run) else None
    write_record(target / layout.OVERVIEW, overview)
    write_roster(target, redactor.copy(load_roster(source)))
    if (previous := source / layout.PREVIOUS).is_dir():
        write_previous(target, redactor.copy(load_run(previous, with_evidence=False)))
        _write_inner_runs(previous, redactor, target / layout.PREVIOUS)


def _write_inner_runs(source: Path, redactor: Redactor, target: Path) -> None:
    """The earlier ones too, since an open failure may be in any of them."""
    runs = [*layout.host_runs(source), *layout.earlier_runs(source)]
    for run in steps("Redacting runs", runs, len(runs)):
        _write_host(run, redactor, target / redactor.inner_path(run.relative_to(source).as_posix()))


def _write_host(source: Path, redactor: Redactor, target: Path) -> None:
    """A killed job left no verdict and no seal. A new seal must not clear an altered run."""
    run, scratch = load_run(source), target.with_name(".draft")
    courses: list[Course] = []
    if not layout.courses_of(source).is_relative_to(source):  # it is a fleet's previous run
        courses, run.courses = run.courses, []
    run.info.problems += (doubts := seal_problems(source, run.info))
    if is_sealed(source):
        previous = load_previous(source)
        verdict = judge(run, previous) if doubts else load_verdict(source)
        extract = Extract(source, run, verdict, previous)
        folder = write_extract(_handed_on(extract, redactor), scratch)
    else:
        run.info.finished = None  # or the copy, which has no digests, would read as altered
        folder = create_run(scratch, redactor.copy(run))
        _write_inner_runs(source, redactor, folder)
    folder.rename(target)
    scratch.rmdir()
    write_courses(target, redactor.copy(courses))


def _keep_original(extract: Extract, folder: Path) -> list[str]:
    """Copy byte for byte the card's files from which nothing was cut, and the seal over them."""
    if not is_sealed(extract.folder):
        return []
    sealed = {each.path: each for each in load_run(extract.folder).evidence}
    own = (each for each in extract.run.evidence if each.gpu == extract.gpu and not each.inventory)
    untouched = [each.path for each in own if each == sealed.get(each.path)]
    for name in untouched:
        write_atomic(folder / name, (extract.folder / name).read_bytes())
    for name in (layout.SUMS, layout.SIGNATURE):
        if (extract.folder / name).is_file():
            write_atomic(folder / _ORIGINAL / name, (extract.folder / name).read_bytes())
    return untouched
