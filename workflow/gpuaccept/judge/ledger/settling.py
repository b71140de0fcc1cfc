"""The ledger's one function: runs and repairs in, and out what stands, what is closed and why."""

from dataclasses import dataclass, field
from typing import NamedTuple

from gpuaccept.judge.findings import group_by_cause
from gpuaccept.judge.ledger.closing import Trouble, closing_of
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.passing import result_of
from gpuaccept.judge.ledger.placing import Open, dated, indices_now, once_each, place
from gpuaccept.judge.ledger.requirements import lack_in_all, required
from gpuaccept.judge.ledger.sites import Estate, Site
from gpuaccept.judge.ledger.unaccounted import departed, unexplained, unproved, unseen_boards
from gpuaccept.judge.waivers import Spent
from gpuaccept.model.parts import goes_by, places
from gpuaccept.model.repairs import Repair
from gpuaccept.model.verdict import UNMEASURED, Check

_IF_ALL_AGREE = ("limits.unused", "limits.baseline", "previous.record")  # a retest may lack a stage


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
    ledger.open = once_each(ledger.open)
    by_host: dict[str, list[Check]] = {name: [] for name in estate.sites}
    for each in ledger.open:
        by_host[each.check.host or each.entry.host].append(each.check)
    for site in estate.sites.values():
        ledger.open += [
            *unproved(site, estate, by_host[site.name]),
            *unexplained(site, estate),
            *unseen_boards(site, estate),
        ]
    ledger.open += departed(ledger.left)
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
            ledger.open.append(Open(dated(check, trouble), trouble.entry))
    elif not check.stage and (check.topic == "previous" or not (check.gpus or check.subjects)):
        _enter_state(trouble, ledger)
    elif closing_of(check) == "proof":
        if _is_still_a_gap(trouble):
            ledger.open.append(place(trouble))
    elif closure := trouble.closure():
        ledger.closed.append(Closure(trouble, *closure))
        ledger.spent.append((check, trouble.entry.machine.all_cards))
        ledger.spent.append((place(trouble).check, trouble.home.seen.machine.all_cards))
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
        ledger.open.append(Open(dated(check, trouble), trouble.entry, whole))  # by another order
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
    placed, scope = place(trouble), trouble.home.scope
    check, gpus = placed.check, set(indices_now(trouble))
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
