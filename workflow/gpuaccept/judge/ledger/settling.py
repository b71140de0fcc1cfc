"""The ledger's one function: runs and repairs in, and out what stands, what is closed and why."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from gpuaccept.judge.findings import group_by_cause
from gpuaccept.judge.ledger.closing import Trouble, closing_of, result_of
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.requirements import lack_in_all, required, unmet
from gpuaccept.judge.ledger.sites import Estate, Site, index_in
from gpuaccept.judge.waivers import Spent
from gpuaccept.model.parts import Subject, goes_by, label_of, places
from gpuaccept.model.repairs import Repair
from gpuaccept.model.verdict import SEVERITY, UNMEASURED, Check
from gpuaccept.model.wording import listed, name_gpus

_IF_ALL_AGREE = ("limits.unused", "limits.baseline", "previous.record")  # a retest may lack a stage


@dataclass
class Open:
    """A check that stands, placed where its parts are now, and the test that is owed for it."""

    check: Check
    entry: Entry  # the run that measured it, or else the host's latest
    efforts: dict[str, float] = field(default_factory=dict)  # by stage; none if no test would help
    troubles: list[Trouble] = field(default_factory=list)  # that it stands for


class Closure(NamedTuple):
    trouble: Trouble
    repair: Repair | None
    passed: Entry | None


@dataclass
class Ledger:
    open: list[Open] = field(default_factory=list)
    closed: list[Closure] = field(default_factory=list)
    left: list[Trouble] = field(default_factory=list)  # failed parts, gone with no record
    spent: list[Spent] = field(default_factory=list)  # that a waiver might have been for


def settle(estate: Estate) -> Ledger:
    ledger = Ledger()
    for site in estate.sites.values():
        for entry in site.entries:
            for check in (_as_it_turned_out(each, entry, site) for each in entry.troubles):
                _enter(Trouble(check, entry, estate), ledger)
    ledger.open = _once_each(ledger.open)
    by_host: dict[str, list[Check]] = {name: [] for name in estate.sites}
    for each in ledger.open:
        by_host[each.entry.host if not each.check.host else each.check.host].append(each.check)
    for site in estate.sites.values():
        ledger.open += [*_unproved(site, estate, by_host[site.name]), *_unexplained(site, estate)]
    ledger.open += [_departure(each) for each in _once_a_cause(ledger.left)]
    return ledger


def _as_it_turned_out(check: Check, entry: Entry, site: Site) -> Check:
    """A load that nobody saw end was a death, if the host had rebooted when it was next seen."""
    proof = entry.proofs.get((check.stage or "", next(iter(check.gpus), None)))
    is_unexplained = check.kind == "stage" and check.cause in ("interrupted", "not_measured")
    if not (is_unexplained and proof and proof.was_cut_off and proof.under_load):
        return check
    later = (e.machine.inventory for e in site.entries if e.surveyed.is_after(entry.surveyed))
    then, now = entry.machine.inventory, next(filter(None, later), None)
    if now is None or (then and now.boot_id and now.boot_id == then.boot_id):
        return check
    message = f"The {check.stage} stage did not finish: the machine died under load."
    return check.model_copy(update={"cause": "died", "message": message})


def _enter(trouble: Trouble, ledger: Ledger) -> None:
    check = trouble.check
    if check.kind == "record":
        if not trouble.entry.is_resumed:  # its resumption has its doubts, or measured that again
            ledger.open.append(Open(_dated(check, trouble), trouble.entry))
    elif not check.stage and (check.topic == "previous" or not (check.gpus or check.subjects)):
        _enter_state(trouble, ledger)
    elif closing_of(check) == "proof":
        if _is_still_a_gap(trouble):
            ledger.open.append(_placed(trouble))
    elif closure := trouble.closure():
        ledger.closed.append(Closure(trouble, *closure))
        ledger.spent.append((check, trouble.entry.machine.all_cards))
    elif trouble.has_left:
        _enter_departure(trouble, ledger)
    else:
        ledger.open += _within_scope(trouble)


def _enter_state(trouble: Trouble, ledger: Ledger) -> None:
    """What is said of a host as a whole is said anew by each run."""
    check, site = trouble.check, trouble.origin
    whole = required(site, trouble.estate.plan)
    now = list(site.latest.results.get(check.id, {}).values())
    if trouble.entry is site.latest:
        agree = all(any(c.id == check.id for c in entry.troubles) for entry in site.entries)
        lapses = check.id in _IF_ALL_AGREE and check.status != "error" and not agree
        is_expected = check.cause == "cards_changed" and any(
            goes_by(site.cards[gpu], word)
            for gpu in set(check.gpus) & site.cards.keys()
            for repair in trouble.estate.repairs
            for word in repair.replaced_by
        )
        if not (is_expected or (lapses and trouble.estate.is_fleet)):
            ledger.open.append(Open(check, trouble.entry, whole))
    elif check.status == "fail" and now and all(each[3] != check.ordered for each in now):
        ledger.open.append(Open(_dated(check, trouble), trouble.entry, whole))  # by another order
    elif closing_of(check) != "proof" and all(each[0] == "pass" for each in now):
        ledger.closed += [Closure(trouble, None, site.latest)] if now else []
        ledger.spent.append((check, []))


def _enter_departure(trouble: Trouble, ledger: Ledger) -> None:
    check = trouble.check
    ledger.spent.append((check, trouble.entry.machine.all_cards))
    if check.status != "fail" or check.cause == "serial_not_on_note":
        return  # the note of today has no word on a card that has gone
    removal = next((each for each in trouble.repairs() if each.serial), None)
    if removal and not any(map(trouble.origin.in_place_of, trouble.then)):
        ledger.closed.append(Closure(trouble, removal, None))
    else:
        ledger.left.append(trouble)


def _indices(trouble: Trouble) -> list[int]:
    found = (index_in(trouble.home.seen, part) for part in trouble.now if part.kind == "gpu")
    return [index for index in found if index is not None]


def _is_still_a_gap(trouble: Trouble) -> bool:
    """The latest attempt says why a stage has no proof, until any run supplies one."""
    check, entry, site, stage = trouble.check, trouble.entry, trouble.origin, trouble.spec.name
    if len(site.entries) == 1:
        return not check.gpus or site.scope.issuperset(check.gpus) or not site.scope
    gpus = [now for now, then in site.held_by(entry).items() if then in trouble.gpus]
    if entry is not site.latest and (len(gpus) < len(trouble.gpus) or set(gpus) - site.scope):
        return False
    others = [each for each in site.entries if each is not entry]
    if check.topic in ("order", "previous"):
        is_overtaken = check.ordered is None and trouble.later_runs()
        return not is_overtaken and not any(_answers(e, site, check, gpus) for e in others)
    wanted = required(site, trouble.estate.plan)
    if any(proof.was_cut_off and proof.under_load for proof in trouble.proofs):
        return entry is site.latest  # it may have been a death, until the host is seen again
    proved = not lack_in_all(site, trouble.estate.plan, stage, gpus, wanted.get(stage, 0))
    later = site.entries[site.entries.index(entry) + 1 :]
    is_asked = entry is site.latest or stage in wanted
    return is_asked and not proved and not any(_tried(e, site, stage, gpus) for e in later)


def _answers(entry: Entry, site: Site, check: Check, gpus: list[int]) -> bool:
    held = site.held_by(entry)
    about = (*(held.get(gpu) for gpu in gpus if check.gpus), *places(check.subjects))
    result = result_of(entry, check.id, about)
    return result is not None and result[0] not in UNMEASURED and result[3] == check.ordered


def _tried(entry: Entry, site: Site, stage: str, gpus: list[int]) -> bool:
    held = site.held_by(entry)
    return stage in entry.settings.planned_stages and all(held.get(g) in entry.scope for g in gpus)


def _within_scope(trouble: Trouble) -> list[Open]:
    """Leaving a card out hides its own faults, and nothing that touches a card still in scope."""
    placed, scope = _placed(trouble), trouble.home.scope
    check, gpus = placed.check, set(_indices(trouble))
    if gpus <= scope or not scope or not check.gpus:
        return [placed]
    if gpus.isdisjoint(scope):
        return []
    if not _is_explained_by(trouble, set(trouble.gpus) - trouble.entry.scope):
        return [placed]
    if check.is_pair:
        return []
    message = f"{check.message} A card that is left out explains it, so the rest have no proof."
    gap = {"status": "missing", "cause": "not_retested", "message": message}
    placed.check = check.model_copy(update=gap | {"gpus": sorted(gpus & scope)})
    return [placed] if check.status == "fail" else []


def _is_explained_by(trouble: Trouble, gpus: set[int]) -> bool:
    """Whether it is only a symptom of what these cards have shown by themselves."""
    entry = trouble.entry
    checks = [check.model_copy() for check in entry.troubles]
    places_of_it = {at for at, each in enumerate(entry.troubles) if each is trouble.check}
    groups = group_by_cause(checks, entry.settings.catalogue)
    roots = [checks[g.own[0]].gpus for g in groups if places_of_it & set(g.positions)]
    return bool(roots) and all(len(root) == 1 and root[0] in gpus for root in roots)


def _dated(check: Check, trouble: Trouble, more: str = "") -> Check:
    """With the run that it is from, unless that is its host's latest."""
    entry, home = trouble.entry, trouble.home
    if entry is home.latest:
        return check
    where = "" if entry.host == home.name else f" of {entry.host}"
    message = f"{check.message} That was in run {entry.name}{where}{more}."
    return check.model_copy(update={"run": entry.name, "message": message})


def _placed(trouble: Trouble) -> Open:
    check, entry, home, stage = trouble.check, trouble.entry, trouble.home, trouble.spec.name
    plan, gpus = trouble.estate.plan, _indices(trouble)
    wanted = required(home, plan)
    is_gap = closing_of(check) == "proof"
    effort = wanted.get(stage, trouble.effort if is_gap else 0)
    efforts = {stage: effort if is_gap else max(effort, trouble.effort)}
    if closing_of(check) == "replacement" or trouble.is_replaced or check.id == "gpu.present":
        efforts = wanted | efforts
    if entry is home.latest:
        return Open(check, entry, efforts, [trouble])
    later = trouble.later_runs()
    moved: dict[str, object] = {"host": home.name, "gpus": gpus if check.gpus else []}
    moved["is_pair"] = check.is_pair and len(gpus) == 2
    moved["subjects"] = [part for part in trouble.now if part.kind != "gpu"] or [
        part.on_host(home.name) for part in check.subjects
    ]
    if check.kind == "data" and later:
        moved["id"] = f"{check.id}.earlier"
    if check.kind == "stage" and not lack_in_all(home, plan, stage, gpus, wanted.get(stage, 0)):
        moved["kind"] = "other"  # a waiver of it leaves no gap
    more = f", as {name_gpus(check.gpus)}" if check.gpus and gpus != check.gpus else ""
    if trouble.is_replaced and closing_of(check) != "proof":
        more += f", before {listed(map(label_of, trouble.now))} took its place"
        waiting = {"status": "missing", "cause": "not_retested"}
        moved |= waiting if check.status != "warn" else {}
    if later and (why := trouble.why_not_passed(later[-1])):
        more += f"; run {later[-1].name} {why}"
    elif later:
        more += f", and the pass in run {later[-1].name} does not close it"
    return Open(_dated(check.model_copy(update=moved), trouble, more), entry, efforts, [trouble])


def _once_each(standing: list[Open]) -> list[Open]:
    """Of one check that several runs missed, the worst and latest, owing the most that any does."""
    found: dict[tuple[object, ...], list[Open]] = {}
    for each in standing:
        check = each.check
        key = check.host, check.id.removesuffix(".earlier"), check.about, check.cause
        found.setdefault(key if each.troubles else (*key, check.message), []).append(each)
    kept = []
    for same in found.values():
        told = max(same, key=lambda e: (-SEVERITY.index(e.check.status), e.entry.age))
        for other in (each for each in same if each.entry is not told.entry):
            told.troubles += other.troubles
            for stage, effort in other.efforts.items():
                told.efforts[stage] = max(effort, told.efforts.get(stage, 0))
        kept += [each for each in same if each.entry is told.entry]
    return kept


def _unproved(site: Site, estate: Estate, standing: list[Check]) -> Iterator[Open]:
    """The requirements that lack proof, where no other check says so."""
    gaps = [c for c in standing if c.status in UNMEASURED or c.kind == "stage"]

    def is_told(stage: str, gpus: list[int]) -> bool:
        is_of_all = estate.plan.catalogue.spec(stage).is_joint
        return any(
            check.stage == stage and (is_of_all or not check.gpus or check.gpus[0] in gpus)
            for check in gaps
        )

    lacking = [each for each in unmet(site, estate.plan) if not is_told(each.stage, each.gpus)]
    if not lacking or not site.latest.machine.is_surveyed:
        return
    cards: dict[str, list[int]] = {}
    for each in lacking:
        cards.setdefault(each.why, []).extend(each.gpus)
    reasons = [
        why if not gpus or set(gpus) == site.testable else f"{why} for {name_gpus(gpus)}"
        for why, gpus in ((why.removesuffix(" there"), gpus) for why, gpus in cards.items())
    ]
    id, cause = ("fleet.level", "less_tested") if estate.is_fleet else ("run.level", "not_together")
    message = f"It has {listed(dict.fromkeys(reasons), len(reasons))}."
    gpus = sorted({gpu for each in lacking for gpu in each.gpus})
    check = site.seen.machine.check(
        id, "missing", "Level", message, gpus=gpus, cause=cause, kind="fleet"
    )
    wanted = required(site, estate.plan)
    yield Open(check, site.latest, {each.stage: wanted[each.stage] for each in lacking})


def _unexplained(site: Site, estate: Estate) -> Iterator[Open]:
    """Cards that have left or come in ways that the records do not account for."""
    host, whole = site.seen.machine, required(site, estate.plan)

    def is_recorded(card: Subject) -> bool:
        return any(goes_by(card, word) for repair in estate.repairs for word in repair.serial)

    if estate.is_fleet:
        seen = [entry for entry in site.entries if entry.machine.is_surveyed and entry.cards]
        for before, after in pairwise(seen):
            cards = list(before.cards.values())
            if all(index_in(after, c) is None for c in cards) and not all(map(is_recorded, cards)):
                message = f"Its earlier run {before.name} was of other cards altogether."
                check = host.check("fleet.replaced", "warn", "Retest", message, kind="fleet")
                yield Open(check.model_copy(update={"cause": "host_replaced"}), site.latest)
        for entry in seen[::-1]:
            asked = (entry.cards[index] for index in entry.scope)
            count = sum(bool(estate.find(card)) or not is_recorded(card) for card in asked)
            if count > len(site.cards):
                message = f"It has {len(site.cards)} of the {count} cards of run {entry.name}."
                check = host.check("fleet.retest", "missing", "Retest", message, kind="fleet")
                yield Open(check.model_copy(update={"cause": "cards_gone"}), site.latest, whole)
                break
    known = (card for entry in site.entries for card in entry.cards.values() if estate.repairs)
    for card in {label_of(card): card for card in known}.values():
        record, here = estate.replacement(card), estate.find(card)
        if record and (not record.part or here not in (None, record.part)):  # it may have come back
            state = "it is still there" if here else "no run has seen the new one"
            message = f"The card with {label_of(card)} is recorded as replaced, and {state}."
            check = host.check("repairs.seen", "missing", "Replacements", message, kind="fleet")
            yield Open(check.model_copy(update={"cause": "replacement_unseen"}), site.latest, whole)


def _once_a_cause(troubles: list[Trouble]) -> list[Trouble]:
    """One for each host and part that has left."""
    return list(
        {(each.entry.host, label_of(each.then[0])): each for each in troubles[::-1]}.values()
    )


def _departure(trouble: Trouble) -> Open:
    entry, site = trouble.entry, trouble.origin
    message = (
        f"Run {entry.name} of this host rejected {listed(map(label_of, trouble.then), 8)}, which "
        f"has left with no replacement on record. {trouble.check.message}"
    )
    check = site.seen.machine.check(
        "fleet.departed",
        "warn",
        "Rejected earlier",
        message,
        cause="rejected_and_gone",
        kind="fleet",
    )
    return Open(check, site.latest)
