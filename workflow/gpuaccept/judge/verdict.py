"""A run's verdict: every check, what the ledger makes of them, then waivers, then findings."""

from collections.abc import Sequence

from gpuaccept import __version__
from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.order import order_verdict
from gpuaccept.judge.equipment import equipment_of, list_parts
from gpuaccept.judge.examining import examine
from gpuaccept.judge.findings import group_by_cause, make_findings
from gpuaccept.judge.ledger.entries import Entry, entry_of
from gpuaccept.judge.ledger.settling import settle
from gpuaccept.judge.ledger.sites import Estate
from gpuaccept.judge.ledger.telling import annotate, closed_findings, repairs_told
from gpuaccept.judge.summary import host_verdict, scope_of
from gpuaccept.judge.terms import term_results
from gpuaccept.judge.waivers import apply_waivers
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import UNTROUBLED, Verdict, outcome_of


def judge(run: Run, previous: Run | None = None, earlier: Sequence[Entry] = ()) -> Verdict:
    """`earlier` are the runs that it resumes, whose failures stand until they are closed."""
    case = Case(run, previous)
    checks, comparison = examine(case)
    own = [entry_of(case, h, [c for c in checks if c.host == h.name]) for h in case.hosts]
    estate = Estate([*earlier, *own] if own else [], run.settings, run.criteria.repairs)
    ledger = settle(estate)
    standing = {id(each.check): each.check for each in ledger.open}
    checks = [
        c for c in checks if standing.pop(id(c), None) or c.status in UNTROUBLED or not c.host
    ]
    checks += standing.values()
    checks += apply_waivers(case, checks, ledger.spent)
    groups = group_by_cause(checks, case.catalogue)
    findings = make_findings(case, groups, checks)
    annotate(findings, checks, ledger.open, case)
    verdict = Verdict(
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
        terms=term_results(checks, run),
        repairs=repairs_told(estate),
        closed=closed_findings(ledger),
        findings=findings,
        checks=checks,
    )
    list_parts(verdict, {host.name: [equipment_of(host)] for host in case.hosts})
    return verdict
