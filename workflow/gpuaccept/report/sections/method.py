"""How the figures of this run were measured, and how their limits were set."""

from typing import NamedTuple

from gpuaccept.model.metrics import Metric
from gpuaccept.model.units import show_bytes
from gpuaccept.model.verdict import Verdict
from gpuaccept.report import words
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import drawable, grouped


class Method(NamedTuple):
    figures: dict[tuple[str, str], list[str]]  # titles, by method and parameters
    sources: dict[str, str]
    bases: dict[str, list[str]]  # titles, by how their limits were set


def method(verdict: Verdict, hosts: list[HostView]) -> Method:
    metrics = hosts[0].catalogue.metrics if hosts else {}
    measured = (m for m in metrics.values() if any(host.measurements(m.name) for host in hosts))
    used = {check.source for check in verdict.checks}
    for limit in (check.limit for check in verdict.checks if check.limit):
        used |= {limit.fail_source, limit.warn_source}
    bases = grouped(
        (check.limit.basis, check.title)
        for check in verdict.checks
        if check.kind == "figure" and not check.against and check.limit and check.limit.basis
    )
    return Method(
        grouped(((each.method, _parameters(each, hosts)), each.title) for each in measured),
        {source: meaning for source, meaning in words.SOURCES.items() if source in used},
        {basis: list(dict.fromkeys(titles)) for basis, titles in bases.items()},
    )


def _parameters(metric: Metric, hosts: list[HostView]) -> str:
    """The method gives the usual sizes. A small or slow card gets others."""
    taken = (each for host in hosts for each in host.measurements(metric.name))
    texts = (
        ", ".join(
            show_bytes(value) if key == "bytes" and drawable(value) else f"{key} {value}"
            for key, value in each.parameters.items()
        )
        for each in taken
        if metric.kind != "detail" and each.parameters
    )
    return "; ".join(dict.fromkeys(texts))
