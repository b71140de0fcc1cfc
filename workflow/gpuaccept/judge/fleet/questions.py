"""Single questions about a fleet's runs, for programs. The ledger answers them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuaccept.judge.fleet.attendance import cards_of
from gpuaccept.judge.fleet.criteria import is_the_hosts
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.fleet.verdict import estate_of
from gpuaccept.judge.ledger.settling import Ledger, settle
from gpuaccept.judge.ledger.telling import departures
from gpuaccept.model.fleet import Departed
from gpuaccept.model.parts import is_same_part
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Check, Finding, GpuVerdict

Placed = tuple[Member, GpuVerdict]


class Failure(NamedTuple):
    run: Member
    finding: Finding
    check: Check  # the telling one
    card: GpuVerdict | None


def _ledger(runs: Sequence[Member], fleet: Run | None = None) -> Ledger:
    return settle(estate_of(fleet or runs[-1].outline, runs)[0]) if runs else Ledger()


def check_levels(fleet: Run, members: Sequence[Member]) -> Iterator[Check]:
    """The hosts that lack proof of something in the fleet's plan."""
    return (each.check for each in _ledger(members, fleet).open if each.check.id == "fleet.level")


def check_retests(members: Sequence[Member], replaced: Sequence[Member]) -> Iterator[Check]:
    """What the hosts' latest runs do not undo."""
    standing = (each.check for each in _ledger([*replaced, *members]).open)
    return (c for c in standing if c.run or c.id in ("fleet.replaced", "fleet.retest"))


def follow_rejections(
    runs: Sequence[Member], failures: Sequence[Failure]
) -> tuple[list[Check], list[Departed]]:
    """Those of these failures that stand, and the cards that have left with one."""
    ledger, asked = _ledger(runs), {(each.run.about.run, each.check.id) for each in failures}
    found = (e for e in ledger.open if any((t.entry.name, t.check.id) in asked for t in e.troubles))
    names = {run for run, _ in asked}
    return [each.check for each in found], [d for d in departures(ledger) if d.run in names]


def own_checks(member: Member, fleet: Run) -> list[Check]:
    """Those that a host missed, but for the ones that only the whole fleet can answer."""
    own = (check for check in member.missed if is_the_hosts(check, fleet))
    return [check.model_copy(update={"host": member.name}) for check in own]


def cards_present(members: Sequence[Member]) -> list[Placed]:
    """Those that were tested, and those that were left out."""
    left_out = ((m, m.entry.described.items(), m.entry.scope) for m in members)
    return cards_of(members) + [
        (m, g) for m, gpus, ours in left_out for i, g in gpus if i not in ours
    ]


def whereabouts(earlier: Member, card: GpuVerdict, cards: list[Placed]) -> list[Placed]:
    """A card that nothing identifies is taken to be where it was."""
    place = earlier.name, card.index
    return [(m, gpu) for m, gpu in cards if is_same_part(card, gpu, (m.name, gpu.index) == place)]
