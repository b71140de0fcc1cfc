"""What a verdict says of the ledger: how each finding closes, and what was closed or repaired."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from gpuaccept.judge.case import Case
from gpuaccept.judge.findings import group_by_cause, make_findings
from gpuaccept.judge.ledger.closing import Trouble, closing_of
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.placing import Open
from gpuaccept.judge.ledger.settling import Ledger
from gpuaccept.judge.ledger.sites import Estate
from gpuaccept.judge.retest import Debt, retest_command
from gpuaccept.judge.waivers import unwaived
from gpuaccept.model.fleet import Departed
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.parts import goes_by, label_of
from gpuaccept.model.repairs import Repair
from gpuaccept.model.verdict import Check, Closed, Finding, Repaired
from gpuaccept.model.wording import listed, sentence

_NOT_BY_LOGS = "A measurement is a record of its own, and cannot be merged with imported logs."


def annotate(
    findings: Iterable[Finding], checks: Sequence[Check], standing: Iterable[Open], case: Case
) -> None:
    """Give each finding the run that shows it, what would close it, and the test for that."""
    by_check = {id(each.check): each for each in standing}
    is_swapped = any(check.cause == "replacement_unseen" for check in checks)  # UUIDs may be gone
    for finding in findings:
        own = [checks[position] for position in finding.checks]
        owed = [by_check[id(check)] for check in own if id(check) in by_check]
        if not owed:
            continue
        troubles = [trouble for each in owed for trouble in each.troubles]
        entries = dict.fromkeys([*(each.entry for each in owed), *(t.entry for t in troubles)])
        efforts: dict[str, float] = {}
        for stage, effort in (pair for each in owed for pair in each.efforts.items()):
            efforts[stage] = max(effort, efforts.get(stage, 0))
        alone = not is_swapped and not any(map(_needs_a_new_part, troubles))
        runs = [(entry.settings, entry.previous) for entry in entries]
        company = {gpu for t in troubles if closing_of(t.check) != "proof" for gpu in t.company}
        debt = Debt(efforts, alone, runs, _seed(troubles), company)
        command = retest_command(case, finding.host, finding.gpus, own, debt)
        finding.retest = command if efforts else None
        is_imported = case.is_imported and efforts
        finding.closed_by = _NOT_BY_LOGS if is_imported else _what_closes(troubles)
        entry = owed[0].entry
        if entry.folder and (owed[0].troubles or own[0].kind != "fleet"):
            finding.run, finding.folder = entry.name, entry.folder
            first = owed[0].troubles[0].check if owed[0].troubles else own[0]
            finding.report = _report(entry, first)


def _needs_a_new_part(trouble: Trouble) -> bool:
    """Then its retest is of the whole host."""
    return trouble.is_replaced or closing_of(trouble.check) == "replacement"


def _seed(troubles: Iterable[Trouble]) -> int | None:
    """That of the first wrong result, so that the retest begins with its data."""
    seeds = (each.entry.seeds.get((each.check.id, *each.check.gpus)) for each in troubles)
    return next((seed for seed in seeds if seed is not None), None)


def _report(entry: Entry, check: Check) -> str | None:
    return entry.report if (check.id, *check.gpus) in entry.shown else None


def _what_closes(troubles: Sequence[Trouble]) -> str | None:
    kinds: dict[str, list[Trouble]] = defaultdict(list)
    for trouble in (each for each in troubles if not each.is_replaced):
        kinds[closing_of(unwaived(trouble.check))].append(trouble)
    if kinds["replacement"]:
        part = next(iter(kinds["replacement"][0].then[-1:]), None)
        word = json.dumps((part.serial or part.uuid or "SERIAL") if part else "SERIAL")
        return (
            f"A replacement, recorded in `repairs` as `{{serial: {word}, replaced_by: NEW}}`, and "
            "a pass of the retest with the new part. No pass clears this one."
        )
    if any(not any(trouble.repairs()) for trouble in kinds["repair"]):
        host, day = kinds["repair"][0].entry.host, max(t.when.run for t in kinds["repair"]).date()
        return (
            f"A repair, recorded in `repairs` as `{{host: {json.dumps(host)}, action: WHAT, date: "
            f"DAY}}` and made on {day} (UTC) or later, and then a pass of the retest."
        )
    if kinds["repair"]:
        return "A pass of the retest, on the day of the recorded repair or later."
    return "A pass of the retest." if troubles else None


def stories(
    troubles: Iterable[Trouble], with_symptoms: bool = True
) -> Iterator[tuple[Finding, Trouble]]:
    """Failures and errors as the findings that they were, each with its telling check.

    Without `with_symptoms`, those are left out that another check of their run explains.
    """
    by_entry: dict[Entry, list[Trouble]] = defaultdict(list)
    for trouble in (each for each in troubles if each.check.status != "warn"):
        by_entry[trouble.entry].append(trouble)
    told = set()
    for entry, same in by_entry.items():
        own = {(trouble.check.id, trouble.check.about) for trouble in same}
        rest = (c for c in entry.troubles if not with_symptoms and (c.id, c.about) not in own)
        found = (*(trouble.check for trouble in same), *(c for c in rest if c.status == "fail"))
        checks = [check.model_copy(update={"host": entry.host}) for check in found]
        groups = group_by_cause(checks, entry.settings.catalogue)
        for finding in make_findings(entry.case, groups, checks):
            if finding.checks[0] >= len(same):
                continue
            first, about = same[finding.checks[0]], (*finding.gpus, *finding.subjects)
            if (key := (entry.host, finding.cause, *about, first.when.exact)) not in told:
                told.add(key)  # a resumed run holds copies of the evidence that it kept
                yield finding, first


def closed_findings(ledger: Ledger) -> list[Closed]:
    closures = {each.trouble: each for each in ledger.closed}
    told = []
    for finding, first in stories(closures, with_symptoms=False):
        entry, (_, repair, passed) = first.entry, closures[first]
        steps = [_in_words(repair, first)] if repair else []
        steps += [f"Passed in run {passed.name}." if passed else "It has left."]
        told.append(
            Closed(
                **finding.model_dump(include={"cause", "status", "title", "message", "host"}),
                cards=[
                    entry.described[gpu].model_copy(update={"verdict": _outcome(finding)})
                    for gpu in finding.gpus
                    if gpu in entry.described
                ],
                subjects=finding.subjects,
                run=entry.name,
                folder=entry.folder,
                report=_report(entry, first.check),
                how=" ".join(steps),
            )
        )
    return told


def _outcome(finding: Finding) -> str:
    return "reject" if finding.status == "fail" else "incomplete"


def _in_words(repair: Repair, trouble: Trouble) -> str:
    came = [label_of(part) for each, part in trouble.replacements if each is repair]
    what = f"Replaced by {listed(came, 2)}" if came else repair.action or "Replaced"
    what = "The baseboard was replaced" if repair.replaced else what
    facts = ", ".join(map(str, filter(None, (repair.date, repair.reference))))
    return sentence(f"{what.rstrip('.')} ({facts})" if facts else what)


def departures(ledger: Ledger) -> list[Departed]:
    """The failed parts that have left with no record."""
    found = {}
    for finding, first in stories(ledger.left):
        entry = first.entry
        for card in [entry.described.get(gpu) for gpu in finding.gpus] or [None]:
            found[entry.host, card and label_of(card), finding.cause, *finding.subjects] = Departed(
                subjects=finding.subjects,
                **finding.model_dump(include={"host", "title", "message", "supports_return"}),
                run=entry.name,
                card=card and card.model_copy(update={"verdict": "reject"}),
                folder=entry.folder,
            )
    return list(found.values())


def repairs_told(estate: Estate) -> list[Repaired]:
    """Those of the hosts and parts that these runs have seen: one file may serve a whole site."""
    return [row for repair in estate.repairs for row in _rows(repair, estate)]


def repairs_unmatched(estate: Estate) -> list[str]:
    """A line for a fleet's scope, so that a mistyped serial or host does not pass unseen."""
    unmatched = (each for each in estate.repairs if not any(_rows(each, estate)))
    names = [name for each in unmatched for name in each.serial or [each.host or ""]]
    return [f"On record as repaired, and in no run: {listed(names)}"] if names else []


def _rows(repair: Repair, estate: Estate) -> Iterator[Repaired]:
    action = repair.action or ("The baseboard was replaced" if repair.replaced else None)
    row = Repaired(action=action, day=repair.date, reference=repair.reference)
    if not repair.serial:
        hosts = (host for host in estate.sites if in_host_set(host, repair.host))
        yield from (row.model_copy(update={"host": host}) for host in hosts)
    for old, new in zip_longest(repair.serial, repair.replaced_by):
        places = (
            (entry.host, f"GPU {index}" if part.kind == "gpu" else str(part))
            for word in filter(None, (new, old))
            for site in estate.sites.values()
            for entry in site.entries[::-1]
            for index, part in (*entry.cards.items(), *enumerate(entry.other_parts))
            if goes_by(part, word)
        )
        if place := next(places, None):
            fields = {"host": place[0], "place": place[1], "serial": old, "replaced_by": new}
            yield row.model_copy(update=fields)
