"""Every check of one run's evidence, before the ledger and the waivers."""

from collections.abc import Callable, Iterable

from gpuaccept.judge.case import Case
from gpuaccept.judge.checks.agreement import check_agreement
from gpuaccept.judge.checks.board import check_boards
from gpuaccept.judge.checks.burn import check_burn
from gpuaccept.judge.checks.clocks import check_clocks
from gpuaccept.judge.checks.completeness import check_inventory, check_record, check_stages
from gpuaccept.judge.checks.fabric import check_fabric
from gpuaccept.judge.checks.health import check_health
from gpuaccept.judge.checks.identity import check_identity
from gpuaccept.judge.checks.integrity import check_integrity
from gpuaccept.judge.checks.internode import check_internode
from gpuaccept.judge.checks.links import check_links
from gpuaccept.judge.checks.network import check_network
from gpuaccept.judge.checks.order import check_order
from gpuaccept.judge.checks.order_parts import check_ordered_parts
from gpuaccept.judge.checks.part_counters import check_part_counters
from gpuaccept.judge.checks.serials import check_serials
from gpuaccept.judge.checks.server import check_server
from gpuaccept.judge.checks.setup import check_setup
from gpuaccept.judge.checks.siblings import check_siblings
from gpuaccept.judge.checks.silence import check_silence
from gpuaccept.judge.checks.speed import check_figures
from gpuaccept.judge.imported.claims import within_the_logs
from gpuaccept.judge.previous.comparison import Comparison, compare
from gpuaccept.judge.suspects import name_suspects
from gpuaccept.model.verdict import Check

CHECKS: list[Callable[[Case], Iterable[Check]]] = [
    check_record,
    check_inventory,
    check_identity,
    check_order,
    check_ordered_parts,
    check_serials,
    check_setup,
    check_fabric,
    check_links,
    check_boards,
    check_server,
    check_network,
    check_integrity,
    check_agreement,
    check_internode,
    check_figures,
    check_burn,
    check_siblings,
    check_silence,
    check_health,
    check_part_counters,
    check_clocks,
    check_stages,
]
"""A check that may not pass names a `cause`. Among equals, the earlier check tells a finding."""


_TOPICS: dict[object, str] = {
    check_order: "order",
    check_ordered_parts: "order",
    check_serials: "order",
    check_part_counters: "health",
    check_health: "health",
    check_clocks: "health",
}


def _checks(case: Case) -> Iterable[Check]:
    for source in CHECKS:
        for check in source(case):
            check.topic = check.topic or _TOPICS.get(source)
            yield check


def examine(case: Case) -> tuple[list[Check], Comparison]:
    comparison = compare(case)
    checks = within_the_logs(case, [*_checks(case), *comparison.checks])
    for host in case.hosts:
        name_suspects(host, checks)
    for check in checks:
        check.topic = check.topic or check.stage or "host"
    return checks, comparison
