"""What a host's latest run cannot undo: wrong data stays with the card that gave it."""

from collections.abc import Iterator, Sequence

from gpuaccept.judge.fleet.attendance import cards_of
from gpuaccept.judge.fleet.members import Member
from gpuaccept.model.parts import identifiers, is_same_part
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check, GpuVerdict


def check_retests(members: Sequence[Member], replaced: Sequence[Member]) -> Iterator[Check]:
    latest, cards = {member.name: member for member in members}, cards_present(members)
    told = {(m.name, gpu, check.id) for m in members for gpus, check in _wrong(m) for gpu in gpus}
    for earlier in replaced:
        for gpus, check in _wrong(earlier):
            for then in (gpu for _, gpu in cards_of([earlier]) if gpu.index in gpus):
                for member, gpu in whereabouts(earlier, then, cards):
                    if (place := (member.name, gpu.index, check.id)) not in told:
                        told.add(place)
                        yield _carried(check, earlier, then, member, gpu)
        if earlier.name in latest:
            yield from _replacement(earlier, latest[earlier.name])


def cards_present(members: Sequence[Member]) -> list[tuple[Member, GpuVerdict]]:
    """Those that were tested, and those that were left out."""
    return cards_of(members) + [
        (member, GpuVerdict(index=card.index, uuid=card.uuid, serial=card.serial))
        for member in members
        for card in member.host.left_out
        if card.index is not None
    ]


def label_of(card: GpuVerdict) -> str:
    return f"serial {card.serial}" if card.serial else card.uuid or "no serial"


def _wrong(member: Member) -> Iterator[tuple[list[int], Check]]:
    for gpus, check in member.blamed:
        if check.kind == "data" and "fail" in (check.status, check.waived_status):
            yield gpus or check.gpus, check


def whereabouts(
    earlier: Member, card: GpuVerdict, cards: list[tuple[Member, GpuVerdict]]
) -> list[tuple[Member, GpuVerdict]]:
    """A card that nothing identifies is taken to be where it was."""
    if any(identifiers(card)):
        return [(member, gpu) for member, gpu in cards if is_same_part(card, gpu)]
    return [(m, gpu) for m, gpu in cards if (m.name, gpu.index) == (earlier.name, card.index)]


def _carried(
    check: Check, earlier: Member, then: GpuVerdict, now: Member, gpu: GpuVerdict
) -> Check:
    label = label_of(then)
    return now.host.check(
        f"{check.id}.earlier",
        "fail",
        f"{check.title}, in an earlier run",
        f"This card ({label}) gave wrong data in run {earlier.about.run}, as GPU {then.index} of "
        f"{earlier.name}, and a later pass does not clear it. {check.message}",
        gpus=[gpu.index],
        stage=check.stage,
        kind="fleet",
        metric=check.metric,
        value=check.value,
        limit=check.limit,
        source=check.source,
        cause=check.cause,
    )


def _replacement(earlier: Member, latest: Member) -> Iterator[Check]:
    host, run = latest.host, earlier.about.run
    for check in (check for check in earlier.missed if check.kind == "record"):
        if check.cause in ("altered", "unreadable"):  # it may have shown wrong data
            message = f"Its earlier run {run} cannot be trusted. {check.message}"
            yield check.model_copy(update={"host": host.name, "message": message})
    if earlier.has_other_cards_than(latest):
        verdict = earlier.about.verdict.replace("_", " ")
        message = f"Its earlier run {run} ({verdict} by itself) was of other cards altogether."
        yield host.check(
            "fleet.replaced", "warn", "Retest", message, cause="host_replaced", kind="fleet"
        )
    if 0 < len(host.gpus) < len(earlier.host.gpus):
        now = counted(len(host.gpus), "GPU")
        message = f"Its latest run tested {now}, and run {run} tested {len(earlier.host.gpus)}."
        yield host.check(
            "fleet.retest", "missing", "Retest", message, cause="less_tested", kind="fleet"
        )
