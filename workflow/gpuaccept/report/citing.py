"""Where a finding's evidence is: the places on its page, and the files beside the page."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from gpuaccept.archive import layout
from gpuaccept.model.evidence import Evidence, evidence_path
from gpuaccept.model.imported import ImportNotes, import_notes
from gpuaccept.model.metrics import INVENTORY, stage_of
from gpuaccept.model.parts import Subject, parts_among
from gpuaccept.model.verdict import Check, Finding, Verdict
from gpuaccept.report.links import href
from gpuaccept.report.picking import grouped

_MOST_PLACES, _MOST_FILES = 4, 6
_PLAIN = (".json", ".log", ".txt", ".out", ".csv")  # a browser may run a log of any other name
# The causes that each group of a card's readings shows.
READINGS = {
    "Identity": ("inforom", "mixed_vbios"),
    "Processor": ("clock_offset",),
    "Memory": ("ecc_off",),
    "Links": ("pcie_link", "slow_slot", "nvlinks_down", "c2c_down", "fabric_failed", "fabric_down"),
    "Power and cooling": ("power_limit",),
    "Modes": ("mig",),
}
_PEER_COPY = "p2p.bandwidth"
_IDS = re.compile(r' id="([^"]+)"')


class Drawn(NamedTuple):
    """A section of the page. `host` is None where it is of every host."""

    name: str
    anchor: str
    title: str
    html: str
    host: str | None = None


class Cited(NamedTuple):
    text: str
    target: str | None
    is_file: bool = False


def row_id(section: str, *names: object) -> str:
    """Of the row or figure that shows a metric, a data test, a stage, a part or a term."""
    text = "-".join(map(str, (section, *names))).replace(".", "-")
    return re.sub(r"[^\w-]", lambda odd: f"_{ord(odd[0]):x}_", text, flags=re.ASCII)


def part_row(part: Subject) -> str:
    return "-".join(part.place)


class Citations:
    """It cites only what is there. Without `folder`, the page stands beside no files."""

    def __init__(
        self,
        verdict: Verdict,
        sections: Sequence[Drawn],
        evidence: Iterable[Evidence],
        folder: Path | None,
        is_fleet: bool = False,
    ) -> None:
        self._checks, self._folder, self._is_fleet = verdict.checks, folder, is_fleet
        self._sections = {(each.name, each.host): (n, each) for n, each in enumerate(sections, 1)}
        self._ids = {found for each in sections for found in _IDS.findall(each.html)}
        self._evidence = {each.path: each for each in evidence}
        self._is_imported = verdict.origin == "imported"
        self._terms = grouped(
            ((row.host, row.ordered, row.delivered, row.status), (number, row.item))
            for number, row in enumerate(verdict.order.rows if verdict.order else (), 1)
        )
        self._gpus = {host.name: [gpu.index for gpu in host.gpus] for host in verdict.hosts}

    def of(self, finding: Finding) -> list[Cited]:
        """The rows or sections that show it, or else its line among the checks. Then files."""
        checks = [self._checks[position] for position in finding.checks]
        places: dict[str, Cited] = {}
        for place in filter(
            None, (self._place(c, *home) for c in checks for home in self._homes(c))
        ):
            places.setdefault(place.text, place)
        listed = (self._place(check, "checks", check.id) for check in checks[:1] if not places)
        # The finding's folder is that of its first check's run.
        own = [c for c in checks if c.run == checks[0].run and (finding.folder or not c.run)]
        names = dict.fromkeys(name for check in own[:_MOST_FILES] for name in self._files(check))
        within = finding.folder or (f"{layout.HOSTS}/{finding.host}" if self._is_fleet else "")
        paths = (PurePosixPath(within, name) for name in names)
        files = [
            Cited(str(path), href(str(path)) if path.suffix.lower() in _PLAIN else None, True)
            for path in paths
            if self._is_there(path)
        ]
        return [*list(places.values())[:_MOST_PLACES], *filter(None, listed), *files[:_MOST_FILES]]

    def _is_there(self, path: PurePosixPath) -> bool:
        if self._folder is None or path.is_absolute() or ".." in path.parts:
            return False
        try:
            return (self._folder / path).is_file()
        except OSError:  # a name that no file can have
            return False

    def _own(self, check: Check) -> list[str]:
        """The evidence files that may hold what it judged."""
        if check.kind == "fleet":  # it is of runs, not of what one of them measured
            return []
        gpus = check.gpus[:1] if check.is_pair else check.gpus
        if not gpus and check.topic == "health":  # a stage's first worker watches the host too
            gpus = self._gpus.get(check.host, [])[:1]
        return [evidence_path(check.host, gpu, check.stage or INVENTORY) for gpu in (*gpus, None)]

    def _records(self, check: Check) -> list[Evidence]:
        """None for an earlier run's check: this page shows what was measured since."""
        paths = [] if check.run else self._own(check)
        return [self._evidence[path] for path in paths if path in self._evidence]

    def _files(self, check: Check) -> Iterator[str]:
        if self._is_imported:
            yield from self._imported_logs(check)
        for path in self._own(check):
            yield path
            record = self._evidence.get(path)  # another run's is not loaded, and names no log
            label = "-".join(PurePosixPath(path).with_suffix("").parts[2:])
            yield record.log if record and record.log else f"{layout.LOGS}/{label}.log"

    def _imported_logs(self, check: Check) -> list[str]:
        """Those that gave its figure, event or fault, or else all."""
        survey = self._evidence.get(evidence_path(check.host, None, INVENTORY))
        notes = import_notes(survey) if survey else ImportNotes()
        logs = [each.file for each in notes.sources] + [each.file for each in notes.passages]
        taken = (each for record in self._records(check) for each in record.measurements)
        gave = [each.context.get("file") for each in taken if each.metric == check.metric]
        gave += [e.file for e in notes.events if check.topic == "health" and e.gpu in check.gpus]
        gave += [each.file for each in notes.remarks if each.code and each.code == check.cause]
        return [log for log in logs if log in gave] or logs

    def _place(self, check: Check, name: str, row: str | None) -> Cited | None:
        entry = self._sections.get((name, check.host)) or self._sections.get((name, None))
        if entry is None:
            return None
        number, section = entry
        anchors = (row_id(name, check.host, row), row_id(name, row)) if row else ()
        anchor = next((each for each in anchors if each in self._ids), None)
        if row and not anchor:
            return None
        return Cited(f"{number}. {section.title}", f"#{anchor or section.anchor}")

    def _homes(self, check: Check) -> Iterator[tuple[str, str | None]]:
        """Sections that may show it, each with the row that it must then have."""
        if check.run and not self._is_fleet:
            return
        term = check.host, check.ordered or "", check.delivered or "", check.status
        terms = self._terms.get(term, ())
        yield from (("order", str(n)) for n, item in terms if item.startswith(check.title))
        if check.topic == "previous" or check.against == "previous":
            yield "comparison", check.metric if check.against == "previous" else None
        yield from self._of_fleet(check) if self._is_fleet else self._of_host(check)

    def _of_fleet(self, check: Check) -> Iterator[tuple[str, str | None]]:
        if check.metric:
            yield "spreads", check.metric
        if check.cause == "not_between_hosts" or any(s.kind == "port" for s in check.subjects):
            yield from (("rails", row) for row in ("ports", None))  # like hosts may share a row
        elif check.source == "fleet" and check.kind == "other":
            yield "drift", None
        elif check.kind == "fleet":
            yield "retests", "runs"

    def _of_host(self, check: Check) -> Iterator[tuple[str, str | None]]:
        parts = [part_row(part) for part in parts_among(check.subjects)]
        is_watched = check.topic in ("health", "history")
        if check.metric:
            yield from ((name, check.metric) for name in ("figures", "data", "peers"))
        elif check.kind == "other" and check.topic == stage_of(_PEER_COPY):
            yield "peers", None
        if check.cause in ("bad_sm", "slow_sm"):
            yield from (("census", str(gpu)) for gpu in check.gpus[:1])
        if check.kind == "stage":
            yield "stages", check.stage
        if self._is_imported:
            yield "logs", None
        elif is_watched and parts:
            yield from (("part-counters", row) for row in (*parts, None))
        elif check.topic == "history" and not check.gpus:
            yield "host", None
        elif is_watched:
            yield "counters", None
            if check.stage and check.gpus:
                yield "burn", check.stage
        groups = [title for title, causes in READINGS.items() if check.cause in causes]
        for record in self._records(check) if check.kind != "stage" else ():
            held: tuple[tuple[str, object, list[str]], ...] = (
                ("server", record.server, parts),
                ("network", record.network, parts),
                ("between", record.attendance, parts),
                ("frameworks", record.libraries, []),
                ("gpus", not is_watched and record.device, groups),
                ("host", not check.gpus and check.kind == "other" and record.inventory, []),
            )
            for name, content, rows in held:
                yield from ((name, row) for row in (*rows, None) if content)
