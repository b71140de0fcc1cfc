"""A run's verdict: every check, then waivers, then findings."""

from collections.abc import Callable, Iterable

from gpuaccept import __version__
from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.agreement import check_agreement
from gpuaccept.judge.checks.burn import check_burn
from gpuaccept.judge.checks.clocks import check_clocks
from gpuaccept.judge.checks.completeness import check_inventory, check_record, check_stages
from gpuaccept.judge.checks.health import check_health
from gpuaccept.judge.checks.identity import check_identity
from gpuaccept.judge.checks.integrity import check_integrity
from gpuaccept.judge.checks.links import check_links
from gpuaccept.judge.checks.order import check_order, order_verdict
from gpuaccept.judge.checks.serials import check_serials
from gpuaccept.judge.checks.setup import check_setup
from gpuaccept.judge.checks.siblings import check_siblings
from gpuaccept.judge.checks.speed import check_figures
from gpuaccept.judge.findings import group_by_cause, make_findings
from gpuaccept.judge.imported.claims import within_the_logs
from gpuaccept.judge.previous.comparison import compare
from gpuaccept.judge.summary import host_verdict, scope_of
from gpuaccept.judge.waivers import apply_waivers
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Check, Verdict, outcome_of

CHECKS: list[Callable[[Case], Iterable[Check]]] = [
    check_record,
    check_inventory,
    check_identity,
    check_order,
    check_serials,
    check_setup,
    check_links,
    check_integrity,
    check_agreement,
    check_figures,
    check_burn,
    check_siblings,
    check_health,
    check_clocks,
    check_stages,
]
"""A check that may not pass names a `cause`. Among equals, the earlier check tells a finding."""


_TOPICS: dict[object, str] = {
    check_order: "order",
    check_serials: "order",
    check_health: "health",
    check_clocks: "health",
}


def _checks(case: Case) -> Iterable[Check]:
    for source in CHECKS:
        for check in source(case):
            check.topic = check.topic or _TOPICS.get(source)
            yield check


def judge(run: Run, previous: Run | None = None) -> Verdict:
    case = Case(run, previous)
    comparison = compare(case)
    checks = [*_checks(case), *comparison.checks]
    checks = within_the_logs(case, checks)
    checks += apply_waivers(case, checks)
    groups = group_by_cause(checks, case.catalogue)
    return Verdict(
        run=run.info.name,
        origin=run.info.origin,
        verdict=outcome_of(checks),
        tool_version=__version__,
        started=run.info.started,
        finished=run.info.finished or run.info.started,
        operator=run.settings.operator,
        parent=run.info.parent,
        scope=scope_of(case, checks),
        order=order_verdict(case, checks),
        previous=comparison.previous,
        changes=comparison.changes,
        hosts=[host_verdict(host, checks, groups) for host in case.hosts],
        findings=make_findings(case, groups, checks),
        checks=checks,
    )
