"""The checks on a run's criteria. What one host has no use for, another may need."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from gpuaccept.judge.case import Case
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.waivers import Spent, apply_waivers, unwaived
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.verdict import Check
from gpuaccept.model.waivers import Waiver

_UNUSED = ("limits.unused", "limits.baseline")
OF_THE_WHOLE = (*_UNUSED, "waiver.unused", "waiver.expired", "order.delivery_note")


def is_the_hosts(check: Check, fleet: Run) -> bool:
    """False for a check that only the whole fleet can answer."""
    return check.id not in (OF_THE_WHOLE if fleet.criteria.order else OF_THE_WHOLE[:-1])


def as_one_case(fleet: Run, members: Sequence[Member], criteria: Criteria) -> Case:
    evidence = [each for member in members for each in member.outline.evidence]
    settings = fleet.settings.model_copy(update={"gpus": None})
    return Case(replace(fleet, settings=settings, criteria=criteria, evidence=evidence))


def check_criteria(
    fleet: Run, members: Sequence[Member], checks: list[Check], spent: Sequence[Spent] = ()
) -> list[Check]:
    """Limits that no host used, and waivers that have expired or excuse none of `checks`."""
    raised = defaultdict(list)
    for check in (check for member in members for check in member.missed):
        raised[check.id, check.message].append(check)
    found = [
        same[0].model_copy(update={"host": ""})
        for (id, _), same in raised.items()
        if id == "waiver.expired" or (id in _UNUSED and len(same) >= len(members))
    ]
    sources = (fleet, *(member.outline for member in members))
    parts: dict[str, list[Waiver]] = defaultdict(list)  # merging may split a waiver by its scope
    for waiver in (waiver for run in sources for waiver in run.criteria.waivers):
        if waiver not in (same := parts[waiver.model_dump_json(exclude={"scope"})]):
            same.append(waiver)
    case = as_one_case(fleet, members, Criteria())
    for same in parts.values():
        case.run.criteria.waivers = same
        stale = apply_waivers(case, [unwaived(check).model_copy() for check in checks], spent)
        unused = [check for check in stale if check.id == "waiver.unused"]
        if len(unused) == len(same):
            found.append(max(unused, key=lambda check: check.status == "warn"))
    return found
