"""What a fleet's verdict says of each host, of its scope, of the order and of the previous run."""

from collections import defaultdict
from collections.abc import Sequence

from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.order import order_verdict
from gpuaccept.judge.findings import Group
from gpuaccept.judge.fleet.criteria import is_the_hosts
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.previous.comparison import Comparison
from gpuaccept.judge.summary import gpu_outcome, share_tested, thoroughness
from gpuaccept.model.effort import full_load_seconds
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.run import Run
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import (
    Check,
    Compared,
    HostVerdict,
    OrderVerdict,
    Scope,
    outcome_of,
)
from gpuaccept.model.wording import listed


def host_verdict(
    name: str, member: Member | None, checks: list[Check], groups: list[Group], doubts: list[Check]
) -> HostVerdict:
    """`checks` are all that stand against the host. `doubts` clear nothing."""
    host = HostVerdict(name=name, verdict=outcome_of(checks + doubts))
    for own in member.verdict.hosts if member else ():
        host.driver_version = own.driver_version
        for gpu in own.gpus:
            blaming = [checks[at] for g in groups if gpu.index in g.gpus for at in g.positions]
            is_tested = member and (tested := member.host.gpus.get(gpu.index)) and tested.stages
            passed = [Check(id="", status="pass")] if is_tested else []
            outcome = gpu_outcome(gpu.index, checks, blaming + doubts + passed)
            host.gpus.append(gpu.model_copy(update={"verdict": outcome}))
    return host


def scope_of(fleet: Run, members: Sequence[Member], absent: Sequence[str]) -> Scope:
    settings, scopes = fleet.settings, [member.verdict.scope for member in members]
    tested, seen = sum(s.gpus_tested for s in scopes), sum(s.gpus_seen for s in scopes)
    gpus = share_tested(tested, seen, "GPU")
    hosts = share_tested(len(members), len(members) + len(absent), "host")
    headline = f"Covers {gpus} in {hosts}, {thoroughness(settings)}"
    levels, gaps = defaultdict(list), defaultdict(list)
    for member in members:
        levels[thoroughness(member.outline.settings)].append(member.name)
        for gap in member.verdict.scope.not_tested:
            gaps[gap].append(member.name)
    levels.pop(thoroughness(settings), None)
    headline += "".join(f"; {fold_hosts(names)} {how}" for how, names in levels.items())
    not_tested = [f"Hosts with no run: {fold_hosts(absent)}"] if absent else []
    if not fleet.criteria.order and any(member.outline.criteria.order for member in members):
        not_tested.append("The delivery's totals: the hosts were judged against different orders")
    not_tested += [
        gap if len(names) == len(members) else f"{gap} ({fold_hosts(names)})"
        for gap, names in gaps.items()
    ]
    return Scope(
        level=settings.level,
        stages=settings.planned_stages,
        burn_s=full_load_seconds(settings),
        planned_s=max(filter(None, (scope.planned_s for scope in scopes)), default=None),
        gpus_tested=tested,
        gpus_seen=seen,
        headline=headline if tested else f"No GPU was tested in {hosts.rpartition(' of ')[2]}",
        not_tested=not_tested,
    )


def order_of(fleet: Run, members: Sequence[Member], whole: list[Check]) -> OrderVerdict | None:
    """The totals, then the rows in which a host differs from the order."""
    order = order_verdict(Case(fleet), whole)
    if order is None:
        return None
    for member in members:
        if own := order_verdict(member.case, [c for c in member.missed if is_the_hosts(c, fleet)]):
            order.rows += own.rows
    return order


def comparison_of(members: Sequence[Member], previous: Run | None) -> Comparison:
    """The hosts' own comparisons, joined. With `previous`, every host should have one."""
    changes = [change for member in members for change in member.verdict.changes]
    own = [member.verdict.previous for member in members if member.verdict.previous]
    if previous is None:
        names = listed(dict.fromkeys(each.run for each in own), 3)
        return Comparison([], changes, own[0].model_copy(update={"run": names}) if own else None)
    info = previous.info

    def check(host: str, status: str, message: str, cause: str = "not_comparable") -> Check:
        fields = {
            "id": "previous.record",
            "title": "The previous run",
            "source": "previous",
            "topic": "previous",
        }
        told = {"host": host, "status": status, "message": message, "cause": cause}
        return Check.model_validate(fields | told)

    checks = [check("", "error", f"Run {info.name}: {each.message}.") for each in info.problems]
    if own:
        checks.append(check("", "pass", f"{counted(len(own), 'host')} compared with {info.name}."))
        checks += [
            check(member.name, "warn", f"It has no run in {info.name}.", "cards_changed")
            for member in members
            if not member.verdict.previous
        ]
    else:
        checks.append(check("", "missing", f"This fleet has no host in common with {info.name}."))
    compared = Compared(run=info.name, origin=info.origin, started=info.started)
    return Comparison(checks, changes, compared)
