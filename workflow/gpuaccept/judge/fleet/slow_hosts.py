"""A host whose cards are all behind the fleet, told as one finding."""

from gpuaccept.judge.case import Case
from gpuaccept.judge.findings import Group
from gpuaccept.model.metrics import METRICS
from gpuaccept.model.verdict import SEVERITY, Check
from gpuaccept.model.wording import listed

_SLOW = ("slow_compute", "slow_memory")


def blame_slow_host(case: Case, groups: list[Group], checks: list[Check]) -> None:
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


def slow_message(checks: list[Check]) -> str:
    behind = [check for check in checks if check.against == "fleet"]
    shares = [
        c.value / c.limit.expected for c in behind if c.value and c.limit and c.limit.expected
    ]
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (min(shares), max(shares))))
    titles = dict.fromkeys(METRICS[check.metric or ""].title for check in behind)
    return f"They reach {span} of the other hosts' median in {listed(titles)}."
