"""What an export is made from: a sealed run, whole or cut down to one card, redacted or not."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpuaccept.archive import layout
from gpuaccept.archive.files import read_record, write_atomic, write_record
from gpuaccept.archive.folder import (
    create_run,
    load_intact,
    load_previous,
    load_run,
    load_verdict,
    write_previous,
)
from gpuaccept.archive.seal import is_sealed, seal
from gpuaccept.judge import judge
from gpuaccept.model.documents import decode
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.fleet import Overview
from gpuaccept.model.hostnames import as_folder_name
from gpuaccept.model.inventory import Problem
from gpuaccept.model.metrics import INVENTORY, QUERY
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import ACCEPTED, UNTROUBLED, Check, Verdict
from gpuaccept.model.wording import listed
from gpuaccept.pipeline.fleet.folder import load_roster, write_roster
from gpuaccept.report.environment import render
from gpuaccept.report.exports.one_gpu import find_gpu, narrow
from gpuaccept.report.exports.redaction import Redactor
from gpuaccept.report.fleet import render_fleet
from gpuaccept.report.html import render_report

_ORIGINAL = "original"  # in a one-card pack: the seal of the run that it was cut from
_NOTICE = "EXTRACT.txt"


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
    redactor: Redactor | None = None

    @property
    def is_whole(self) -> bool:
        return self.gpu is None and self.redactor is None

    @property
    def name(self) -> str:
        card = "" if self.gpu is None else f"-gpu{self.gpu}"
        return as_folder_name(self.run.info.name) + card + ("-redacted" if self.redactor else "")

    def page(self) -> str:
        if self.is_whole:  # as it was sealed, whichever version drew it
            return decode((self.folder / layout.REPORT).read_bytes())
        if self.overview:
            return render_fleet(self.run, self.verdict, self.overview)
        return render_report(self.run, self.verdict)


def take_extract(folder: Path, gpu: str | None, redact: bool, with_figures: bool) -> Extract:
    """`with_figures` adds to a fleet's verdict its hosts' passing speeds, which it leaves out."""
    verdict = load_intact(folder)
    redactor = Redactor(verdict, _outlines(folder)) if redact else None
    if gpu is not None:
        return _handed_on(_one_card(folder, verdict, gpu), redactor)
    if not layout.is_fleet(folder):
        return _handed_on(
            Extract(folder, load_run(folder), verdict, load_previous(folder)), redactor
        )
    run = load_run(folder, with_evidence=False)
    if with_figures:
        _add_passes(verdict, layout.host_runs(folder), lambda check: _is_headline(check, run))
    overview = read_record(Overview, folder / layout.OVERVIEW)
    for each in overview.runs:  # the runs that later ones replaced are not handed on
        each.report = each.report if each.counts else None
    return _handed_on(Extract(folder, run, verdict, overview=overview), redactor)


def _is_headline(check: Check, run: Run) -> bool:
    metric = run.settings.catalogue.metrics.get(check.metric or "")
    return bool(metric and metric.is_compared and not check.against)


def _outlines(folder: Path) -> list[Run]:
    """Every run within `folder`, with just the evidence that names hosts and cards."""
    found = sorted(folder.rglob(layout.INFO), key=lambda path: len(path.parts))
    runs = [path.parent for path in found if not _is_attached(path)]
    return [
        load_run(run, with_evidence=not layout.host_runs(run), stages=(INVENTORY, QUERY))
        for run in runs
    ]


def _is_attached(path: Path) -> bool:
    return path.parent.name == layout.ATTACHMENTS and layout.is_run(path.parent.parent)


def _add_passes(fleet: Verdict, hosts: Iterable[Path], wanted: Callable[[Check], bool]) -> None:
    known = {(check.id, check.host, check.about) for check in fleet.checks}
    for host in filter(is_sealed, hosts):
        fleet.checks += [
            check
            for check in load_verdict(host).checks
            if check.status in UNTROUBLED
            and check.host == host.name
            and wanted(check)
            and (check.id, check.host, check.about) not in known
        ]


def _one_card(folder: Path, verdict: Verdict, word: str) -> Extract:
    host, gpu = find_gpu(verdict, word)
    home = folder / layout.HOSTS / host.name if layout.is_fleet(folder) else folder
    if home != folder:
        _add_passes(verdict, [home], lambda check: True)
    run = replace(load_run(folder, with_evidence=False), evidence=load_run(home).evidence)
    run, verdict = narrow(run, verdict, host, gpu)
    _note_unproven(run, verdict)
    return Extract(home, run, verdict, gpu=gpu.index)


def _note_unproven(run: Run, verdict: Verdict) -> None:
    """A card that failed beside its peers, siblings or past must not pass when judged alone."""
    if verdict.verdict not in ACCEPTED and judge(run).verdict in ACCEPTED:
        ids = (check.id for check in verdict.checks if check.status in ("fail", "error", "missing"))
        message = (
            f"run {verdict.run} did not accept this card, for {listed(dict.fromkeys(ids))}, "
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
        extract = replace(redactor.copy(extract), redactor=redactor)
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
        data = path.read_bytes()
        write_atomic(folder / name, redactor.text(decode(data)) if redactor else data)
    if extract.overview and redactor:
        write_record(folder / layout.OVERVIEW, extract.overview)
        write_roster(folder, redactor.copy(load_roster(extract.folder)))
        for host in layout.host_runs(extract.folder):
            _write_host(host, redactor, folder / layout.HOSTS / redactor.text(host.name))
    write_record(folder / layout.VERDICT, extract.verdict)
    write_atomic(folder / layout.REPORT, extract.page())
    untouched = None if redactor else _keep_original(extract, folder)
    write_atomic(folder / _NOTICE, render(f"{_NOTICE}.j2", source=extract, untouched=untouched))
    seal(folder)
    return folder


def _write_host(source: Path, redactor: Redactor, target: Path) -> None:
    """A host whose job was killed has evidence, but no verdict and no seal."""
    run, scratch = load_run(source), target.with_name(".draft")
    if is_sealed(source):
        extract = Extract(source, run, load_verdict(source), load_previous(source))
        folder = write_extract(_handed_on(extract, redactor), scratch)
    else:
        folder = create_run(scratch, redactor.copy(run))
    folder.rename(target)
    scratch.rmdir()


def _keep_original(extract: Extract, folder: Path) -> str:
    """Copy the card's own files byte for byte, with the seal that vouches for them."""
    own = [each.path for each in extract.run.evidence if each.gpu == extract.gpu]
    for name in own:
        shutil.copyfile(extract.folder / name, folder / name)
    for name in (layout.SUMS, layout.SIGNATURE):
        if (extract.folder / name).is_file():
            write_atomic(folder / _ORIGINAL / name, (extract.folder / name).read_bytes())
    return f"{Path(own[0]).parent.as_posix()}/" if own and is_sealed(extract.folder) else ""
