"""A fleet's verdict: each host's own checks, and those that only the whole can answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from gpuaccept import __version__
from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.agreement import across_hosts
from gpuaccept.judge.checks.completeness import check_record
from gpuaccept.judge.findings import Group, group_by_cause, make_findings
from gpuaccept.judge.fleet.attendance import (
    cards_of,
    check_duplicates,
    check_levels,
    check_presence,
)
from gpuaccept.judge.fleet.criteria import as_one_case, check_criteria, own_checks
from gpuaccept.judge.fleet.delivery import check_delivery
from gpuaccept.judge.fleet.drift import judge_drift
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.fleet.rejections import Failure, follow_rejections
from gpuaccept.judge.fleet.retests import check_retests
from gpuaccept.judge.fleet.speeds import judge_replaced, judge_speeds
from gpuaccept.judge.fleet.summary import comparison_of, host_verdict, order_of, scope_of
from gpuaccept.judge.waivers import apply_waivers
from gpuaccept.model.fleet import Overview, Roster
from gpuaccept.model.hostnames import in_natural_order
from gpuaccept.model.metrics import METRICS
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.verdict import (
    SEVERITY,
    UNTROUBLED,
    Check,
    Finding,
    GpuVerdict,
    Verdict,
    outcome_of,
)
from gpuaccept.model.wording import listed

_SLOW = ("slow_compute", "slow_memory")


def judge_fleet(
    fleet: Run, roster: Roster, runs: Sequence[Member], previous: Run | None = None
) -> tuple[Verdict, Overview]:
    """`fleet` and `previous` hold no evidence. A host's passed checks are only counted."""
    members = [member for member in runs if member.about.counts]
    named = {member.name: member for member in members}
    presence = list(check_presence(fleet, roster, members))
    absent = [check.host for check in presence if check.host not in named]
    figures = {member.name: member.speeds for member in members}
    speeds, spreads = judge_speeds(figures)
    drift, variants = judge_drift([member.host for member in members])
    comparison = comparison_of(members, previous)
    replaced = [member for member in runs if not member.about.counts]
    behind = judge_replaced(figures, [(member.name, member.speeds) for member in replaced])
    pairs = zip(replaced, behind, strict=True)
    failures = [failure for pair in pairs for failure in _failures(fleet, *pair)]
    unsettled, departed = follow_rejections(runs, failures)
    record = check_record(as_one_case(fleet, members, Criteria()))
    added = [
        *(check for check in record if not absent or check.id != "record.evidence"),
        *presence,
        *check_levels(fleet, members),
        *check_retests(members, replaced),
        *unsettled,
        *check_duplicates(members),
        *check_delivery(fleet.criteria.order, members, absent),
        *speeds,
        *drift,
        *across_hosts([answer for member in members for answer in member.answers]),
        *comparison.checks,
    ]
    by_host: dict[str, list[Check]] = defaultdict(list)
    for check in added:
        by_host[check.host].append(check)
    apply_waivers(
        as_one_case(fleet, members, Criteria(waivers=fleet.criteria.waivers)), by_host[""]
    )
    for member in members:
        apply_waivers(member.case, by_host[member.name])
        by_host[member.name][:0] = own_checks(member, fleet)
    by_host[""] += check_criteria(fleet, members, [c for each in by_host.values() for c in each])
    tally = Counter(check.status for checks in by_host.values() for check in checks)
    for member in members:
        tally.update({status: member.tally[status] for status in UNTROUBLED})
    verdict = Verdict(
        run=fleet.info.name,
        origin=fleet.info.origin,
        verdict="incomplete",
        tool_version=__version__,
        started=fleet.info.started,
        finished=fleet.info.finished or fleet.info.started,
        operator=fleet.settings.operator,
        parent=fleet.info.parent,
        scope=scope_of(fleet, members, absent),
        order=order_of(fleet, members, by_host[""]),
        previous=comparison.previous,
        changes=comparison.changes,
    )
    doubts = [check for check in by_host[""] if check.kind == "record"]
    for name in (*in_natural_order(by_host.keys() - {""}), ""):
        member_or_none = named.get(name)
        checks = by_host[name] + ([_summary(named[name])] if member_or_none else [])
        groups = _add(verdict, member_or_none.case if member_or_none else Case(fleet), checks)
        if name:
            verdict.hosts.append(host_verdict(name, member_or_none, checks, groups, doubts))
    verdict.verdict = outcome_of(verdict.checks)
    verdict.findings.sort(key=lambda finding: SEVERITY.index(finding.status))
    moves: dict[str, list[float]] = defaultdict(list)
    for metric, changes in (entry for member in members for entry in member.moves.items()):
        moves[metric] += [round(change, 2) for change in changes]
    about = [member.about for member in runs]
    return verdict, Overview(
        tally=+tally, runs=about, departed=departed, spreads=spreads, variants=variants, moves=moves
    )


def _summary(member: Member) -> Check:
    passed, skipped = member.tally["pass"], member.tally["skip"]
    message = f"In run {member.about.run}, {passed:,} checks passed and {skipped:,} did not apply."
    return member.host.check("fleet.host", "pass", "The host's other checks", message, kind="fleet")


def _add(verdict: Verdict, case: Case, checks: list[Check]) -> list[Group]:
    """Append one host's checks, and the findings that they add up to."""
    groups, findings = _explain(case, checks)
    for finding in findings:
        finding.checks = [len(verdict.checks) + position for position in finding.checks]
    verdict.findings += findings
    verdict.checks += checks
    return groups


def _failures(fleet: Run, replaced: Member, behind: list[Check]) -> Iterator[Failure]:
    """Why a run was rejected, by itself or against the fleet."""
    apply_waivers(replaced.case, behind)
    checks = own_checks(replaced, fleet) + behind
    for finding in _explain(replaced.case, checks)[1]:
        if failed := [checks[at] for at in finding.checks if checks[at].status == "fail"]:
            cards: list[GpuVerdict | None] = [
                gpu for _, gpu in cards_of([replaced]) if gpu.index in finding.gpus
            ]
            yield from (Failure(replaced, finding, failed[0], card) for card in cards or [None])


def _explain(case: Case, checks: list[Check]) -> tuple[list[Group], list[Finding]]:
    groups = group_by_cause(checks, case.catalogue)
    _blame_slow_host(case, groups, checks)
    findings = make_findings(case, groups, checks)
    for finding in findings:
        first = checks[finding.checks[0]]
        if finding.cause == "slow_host":
            finding.message = _slow_message([checks[position] for position in finding.checks])
        if first.source == "fleet" or first.kind == "fleet":
            finding.retest = None  # no run of one host can show it
    return groups, findings


def _blame_slow_host(case: Case, groups: list[Group], checks: list[Check]) -> None:
    """When every one of several cards is behind the fleet, they are unlikely to be at fault."""
    tested = sum(1 for _ in case.gpus)
    for cause in _SLOW:
        slow = [g for g in groups if g.cause == cause and len(g.gpus) == 1]
        if 1 < tested == sum(any(checks[at].source == "fleet" for at in g.own) for g in slow):
            own = [at for group in slow for at in group.own]
            own.sort(
                key=lambda at: (checks[at].source != "fleet", SEVERITY.index(checks[at].status))
            )
            symptoms = [at for group in slow for at in group.symptoms]
            gpus = [group.gpus[0] for group in slow]
            groups[:] = [group for group in groups if group not in slow]
            groups.append(Group("slow_host", slow[0].host, gpus, own, symptoms))


def _slow_message(checks: list[Check]) -> str:
    behind = [check for check in checks if check.against == "fleet"]
    shares = [
        c.value / c.limit.expected for c in behind if c.value and c.limit and c.limit.expected
    ]
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))
    titles = dict.fromkeys(METRICS[check.metric or ""].title for check in behind)
    return f"They reach {span} of the other hosts' median in {listed(titles)}."
