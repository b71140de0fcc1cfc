"""report.html: a first page for the buyer, then the evidence for an engineer."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Finding, Verdict
from gpuaccept.report.citing import Citations, Cited, Drawn
from gpuaccept.report.environment import render
from gpuaccept.report.exports.card_verdict import EXTRACT_FOR
from gpuaccept.report.host import HostView
from gpuaccept.report.sections import (
    census,
    checks,
    comparison,
    curves,
    figures,
    logs,
    method,
    peers,
    readings,
    server,
    stages,
    sweep,
)

_UNDRAWN = "<p>This section could not be drawn. verdict.json and the evidence hold its facts.</p>"


class Section(NamedTuple):
    """sections/<name>.html.j2 draws `data`. A section with no data is left out."""

    name: str
    title: str
    data: Any
    host: HostView | None = None
    suffix: str = ""
    html: Markup | None = None

    @property
    def anchor(self) -> str:
        return self.name + self.suffix


_HOST_SECTIONS: tuple[tuple[str, str, Callable[[HostView], Any]], ...] = (
    ("logs", "The imported logs", logs.logs),
    ("figures", "Figures against limits", figures.figures),
    ("peers", "Peer to peer", peers.peers),
    ("curves", "Bandwidth by size", curves.size_curves),
    ("sweep", "Launch sweep", sweep.sweeps),
    ("census", "SM map", census.sm_maps),
    ("burn", "Burn", curves.burn),
    ("server", "The server", server.server),
    ("network", "The network", server.network),
    ("between", "Transfers between hosts", server.between_hosts),
    ("frameworks", "The users' frameworks", readings.environments),
    ("data", "Data integrity", stages.data_tests),
    ("counters", "Error counters", stages.counters),
    ("part-counters", "Error counters of other parts", server.part_counters),
    ("stages", "Stages", stages.timeline),
    ("gpus", "GPU readings", readings.gpu_readings),
    ("host", "Host and versions", readings.host_readings),
)


def render_report(
    run: Run,
    verdict: Verdict,
    attached: Sequence[str] = (),
    undrawn: Callable[[str, Exception], None] | None = None,
    folder: Path | None = None,
) -> str:
    """With `undrawn`, a section that fails is told to it, and the rest of the page is drawn.

    Findings link to the files in `folder`, where the page will be saved.
    """
    hosts, catalogue = (
        [HostView(run, verdict, host) for host in verdict.hosts],
        run.settings.catalogue,
    )
    shared = {
        "run": run,
        "verdict": verdict,
        "hosts": hosts,
        "catalogue": catalogue,
        "sm_shades": census.SHADES,
    }

    def drawn(
        name: str,
        title: str,
        build: Callable[[], Any],
        host: HostView | None = None,
        suffix: str = "",
    ) -> Section:
        try:
            data = build()
            html = data and render(
                f"sections/{name}.html.j2", section=name, data=data, host=host, **shared
            )
        except Exception as error:
            if undrawn is None:
                raise
            undrawn(title, error)
            data, html = True, _UNDRAWN
        return Section(name, title, data, host, suffix, Markup(html or ""))

    sections = [
        drawn("order", "Delivered beside ordered", lambda: verdict.order and verdict.order.rows),
        Section("findings", "Findings in detail", verdict.findings),
        drawn("waivers", "Waivers", lambda: run.criteria.waivers),
        drawn("comparison", "Before and after", lambda: comparison.comparison(verdict, catalogue)),
    ]
    for number, host in enumerate(hosts, 1):
        named, suffix = (f": {host.name}", f"-{number}") if len(hosts) > 1 else ("", "")
        sections += [
            drawn(name, title + named, partial(build, host), host, suffix)
            for name, title, build in _HOST_SECTIONS
        ]
    sections += [
        drawn("attachments", "Attached files", lambda: attached),
        drawn("checks", "Every check", lambda: checks.check_tables(verdict, catalogue)),
        drawn("method", "Method and record", lambda: method.method(verdict, hosts)),
    ]
    sections = [section for section in sections if section.data]

    def cited() -> list[tuple[Finding, list[Cited]]]:
        """Findings are drawn last, since they cite the other sections."""
        others = [
            Drawn(s.name, s.anchor, s.title, s.html or "", s.host.name if s.host else None)
            for s in sections
        ]
        citations = Citations(verdict, others, run.evidence, folder)
        return [(finding, citations.of(finding)) for finding in verdict.findings]

    return render(
        "report.html.j2",
        sections=[
            drawn(each.name, each.title, cited) if each.html is None else each for each in sections
        ],
        overview=checks.overview(verdict.checks, catalogue),
        drivers=comparison.driver_changes(verdict),
        is_extract=EXTRACT_FOR in verdict.scope.headline,
        tally=checks.tally(verdict.checks),
        **shared,
    )
