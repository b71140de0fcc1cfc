"""What a fleet's verdict says of each host, of its scope, of the order and of the previous run."""

from collections import defaultdict
from collections.abc import Sequence

from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.order import order_verdict
from gpuaccept.judge.findings import Group
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.previous.comparison import Comparison
from gpuaccept.judge.summary import share_tested, thoroughness
from gpuaccept.model.effort import full_load_seconds
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.run import Run
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import (
    UNTROUBLED,
    Check,
    Compared,
    HostVerdict,
    OrderVerdict,
    Outcome,
    Scope,
    outcome_of,
)
from gpuaccept.model.wording import listed

_WORST_FIRST: tuple[Outcome, ...] = ("reject", "incomplete", "accept_with_warnings", "accept")


def host_verdict(
    name: str, member: Member | None, checks: list[Check], groups: list[Group], doubts: list[Check]
) -> HostVerdict:
    """A GPU keeps its own verdict, unless the fleet finds worse. `doubts` clear nothing."""
    host = HostVerdict(name=name, verdict=outcome_of(checks + doubts))
    doubts = doubts + [check for check in checks if check.kind == "record"]
    for own in member.verdict.hosts if member else ():
        host.driver_version = own.driver_version
        for gpu in own.gpus:
            blaming = [checks[at] for g in groups if gpu.index in g.gpus for at in g.positions]
            found = outcome_of(blaming + doubts) if blaming or doubts else "accept"
            worse = min(gpu.verdict, found, key=_WORST_FIRST.index)
            host.gpus.append(gpu.model_copy(update={"verdict": worse}))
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
        rows = member.verdict.order.rows if member.verdict.order else []
        missed = [row for row in rows if row.status not in UNTROUBLED]
        order.rows += [row for row in missed if row.item != "Delivery note"]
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
