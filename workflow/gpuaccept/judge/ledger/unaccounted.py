"""The ledger's own checks: what has no proof, and cards that came or went with no record."""

from collections.abc import Iterator
from itertools import pairwise

from gpuaccept.judge.case import LISTED_BY
from gpuaccept.judge.ledger.closing import Trouble
from gpuaccept.judge.ledger.fittings import losses
from gpuaccept.judge.ledger.placing import Open
from gpuaccept.judge.ledger.requirements import Unmet, required, unmet
from gpuaccept.judge.ledger.sites import Estate, Site, index_in
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.parts import Subject, goes_by, label_of
from gpuaccept.model.repairs import Repair
from gpuaccept.model.verdict import UNMEASURED, Check
from gpuaccept.model.wording import listed, name_gpus


def unproved(site: Site, estate: Estate, standing: list[Check]) -> Iterator[Open]:
    """The requirements that lack proof, where no other check says so."""
    gaps = [c for c in standing if c.status in UNMEASURED or c.kind == "stage"]

    def is_told(stage: str, gpus: list[int]) -> bool:
        is_of_all = estate.plan.catalogue.spec(stage).is_joint
        return any(
            check.stage == stage and (is_of_all or not check.gpus or check.gpus[0] in gpus)
            for check in gaps
        )

    lacking = [each for each in unmet(site, estate.plan) if not is_told(each.stage, each.gpus)]
    if not site.latest.machine.is_surveyed:
        return
    for each in (e for e in lacking if estate.plan.catalogue.spec(e.stage).spans_hosts):
        message = f"It has {each.why}."
        check = site.seen.machine.check("fleet.between", "missing", "Level", message, kind="fleet")
        check.stage, check.cause = each.stage, "not_between_hosts"
        yield Open(check, site.latest, {each.stage: 0})
    if own := [e for e in lacking if not estate.plan.catalogue.spec(e.stage).spans_hosts]:
        yield _less_tested(site, estate, own)


def _less_tested(site: Site, estate: Estate, lacking: list[Unmet]) -> Open:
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
    return Open(check, site.latest, {each.stage: wanted[each.stage] for each in lacking})


def unexplained(site: Site, estate: Estate) -> Iterator[Open]:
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
        yield from _lost_parts(site, estate)
    entries = site.entries if estate.repairs else []
    known = (part for entry in entries for part in (*entry.cards.values(), *entry.other_parts))
    for card in {label_of(card): card for card in known}.values():
        noun = "card" if card.kind == "gpu" else card.kind
        efforts = {LISTED_BY[card.kind]: 0.0} if card.kind in LISTED_BY else whole
        record, here = estate.replacement(card), estate.find(card)
        if record and (not record.part or here not in (None, record.part)):  # it may have come back
            state = (
                "it is still there"
                if here
                else f"no run has seen a new {noun} with the serial that is given for it"
            )
            message = f"The {noun} with {label_of(card)} is recorded as replaced, and {state}."
            check = host.check("repairs.seen", "missing", "Replacements", message, kind="fleet")
            yield Open(
                check.model_copy(update={"cause": "replacement_unseen"}), site.latest, efforts
            )


def _lost_parts(site: Site, estate: Estate) -> Iterator[Open]:
    """Any repair of the host, or of a drive or a port that it had, may account for them."""
    had = [part for entry in site.entries for parts in entry.fitted.values() for part in parts]
    for repair in estate.repairs:
        is_of_a_part = any(goes_by(part, word) for part in had for word in repair.serial)
        if is_of_a_part or (not repair.serial and in_host_set(site.name, repair.host)):
            return
    for stage, cause, message in losses(site.entries):
        check = site.seen.machine.check("fleet.lost", "warn", "Retest", message, kind="fleet")
        check.stage, check.cause = stage, cause
        yield Open(check, site.latest, {stage: 0})


def unseen_boards(site: Site, estate: Estate) -> Iterator[Open]:
    """A record of a new baseboard that no two surveys bear out, unless all runs came after it."""
    boards = (each for each in estate.repairs if each.replaced and not each.serial)
    for repair in (each for each in boards if in_host_set(site.name, each.host)):
        if not _is_seen(repair, site):
            message = (
                "Its baseboard is recorded as replaced, and no run is known to be of the new one."
            )
            check = site.seen.machine.check(
                "repairs.seen",
                "missing",
                "Replacements",
                message,
                kind="fleet",
                cause="replacement_unseen",
            )
            yield Open(check, site.latest, required(site, estate.plan))


def _is_seen(board: Repair, site: Site) -> bool:
    cards = site.cards.values()
    if board.replaced_by:
        return all(any(goes_by(card, word) for card in cards) for word in board.replaced_by)
    first = next(
        (
            e
            for e in site.entries
            if e.machine.is_surveyed and any(index_in(e, c) is not None for c in cards)
        ),
        site.seen,
    )
    day = first.surveyed.run.date()
    if board.date and board.date != day:
        return board.date < day
    was_unreadable = not site.entries[0].machine.is_surveyed
    return was_unreadable or bool(board.recorded and board.recorded < first.surveyed.exact)


def departed(troubles: list[Trouble]) -> list[Open]:
    """A warning for each host and failed part that has left it with no record."""
    first = {(each.entry.host, label_of(each.then[0])): each for each in troubles[::-1]}
    return list(map(_warning, first.values()))


def _warning(trouble: Trouble) -> Open:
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
