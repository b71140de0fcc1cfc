"""How the verdict's terms read, the same on the page and in the terminal."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable
from datetime import UTC, datetime

from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.parts import Subject, parts_among
from gpuaccept.model.units import counted, show
from gpuaccept.model.verdict import (
    AppliedLimit,
    Change,
    Check,
    Closed,
    Finding,
    GpuVerdict,
    Outcome,
    Repaired,
    TermResult,
    Verdict,
)
from gpuaccept.model.waivers import Waiver
from gpuaccept.model.wording import listed, name_gpus
from gpuaccept.report.picking import grouped

OUTCOMES = {
    "accept": "Accept",
    "accept_with_warnings": "Accept with warnings",
    "reject": "Reject",
    "incomplete": "Incomplete",
}
WORST_FIRST: tuple[Outcome, ...] = ("reject", "incomplete", "accept_with_warnings", "accept")
NO_ORDER = "No order was given, so no term of a contract was checked."
STATUSES = {
    "fail": "Outside a failing limit, or wrong data",
    "error": "Tried, but could not be measured",
    "missing": "Required, but there is no evidence",
    "warn": "Outside a warning limit",
    "waived": "Failed or warned, and excused by a waiver",
    "pass": "Measured, and within its limits",
    "skip": "Does not apply, or has no limit",
}
ORIGINS = {
    "simulated": "SIMULATED: no real hardware was measured",
    "imported": "IMPORTED AND UNVERIFIED: read from other tools' logs",
}
SOURCES = {
    "config": "The limits in this run's settings",
    "order": "The order",
    "baseline": "The site's baseline file",
    "model": "The catalogue's figures for this model",
    "physics": "The shipped rules for any card: a share of its own ceiling, or no wrong data",
    "siblings": "The other cards or parts of the same model in this host",
    "fleet": "The cards or parts of the same model in the other hosts",
    "previous": "The earlier run that this one is compared with",
}
POINTS_TO = {
    "card": "the card",
    "host": "the host",
    "software": "the software",
    "order": "the order",
    "record": "the record",
}
RETURNS = {
    "yes": "Supports a return",
    "if_it_persists": "Supports a return if it persists",
    "no": "Does not support a return",
}
_CLOCK_REASONS = {
    "power_cap": "power cap",
    "hw_slowdown": "hardware slowdown",
    "sw_thermal": "thermal slowdown (software)",
    "hw_thermal": "thermal slowdown (hardware)",
    "power_brake": "power brake",
}

# Controls, direction overrides and lone surrogates: what could move a cursor or reorder a line.
_UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """Text from a device, a log or a user, with anything that is not text spelt out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def figure(value: float | None, unit: str | None = "") -> str:
    if value is None or not math.isfinite(value):
        return "n/a"
    exact = int(value) if value == int(value) else value
    return show(exact, unit_name(unit))


def span(values: Collection[float], unit: str | None = "") -> str:
    lowest, highest = figure(min(values)), figure(max(values))
    return ("" if lowest == highest else f"{lowest} to ") + figure(max(values), unit)


def unit_name(unit: str | None) -> str:
    return {"us": "\N{MICRO SIGN}s", "C": "°C"}.get(unit or "", unit or "")


def signed(per_cent: float, digits: int = 1) -> str:
    return f"{per_cent:+z.{digits}f}%"


def clock_reasons(reasons: list[str] | None) -> str:
    if reasons is None:
        return "not reported"
    return ", ".join(_CLOCK_REASONS.get(reason, reason) for reason in reasons) or "nothing"


def utc(moment: datetime) -> str:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return f"{aware.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def subject(check: Check) -> str:
    """The GPUs and parts that a check is about. A pair keeps its direction."""
    if check.is_pair:
        return f"GPU {check.gpus[0]} to {check.gpus[1]}"
    return whom(check.gpus, check.subjects)


def whom(gpus: Iterable[int], subjects: Iterable[Subject]) -> str:
    return ", ".join(filter(None, (name_gpus(gpus), some_parts(subjects))))


def gpus_or_parts(gpus: Iterable[int], subjects: Iterable[Subject]) -> str:
    return name_gpus(gpus) or some_parts(subjects)


def some_parts(subjects: Iterable[Subject]) -> str:
    """'ports mlx5_0, mlx5_1', for a list that may be long."""
    kinds = grouped((part.kind, part) for part in dict.fromkeys(parts_among(subjects))).values()
    return "; ".join(
        f"{_kind(same[0])}{'s' * (len(same) > 1)} {', '.join(part.name for part in same)}"
        for same in kinds
    )


def counted_parts(subjects: Iterable[Subject]) -> str:
    return listed(counted(count, kind) for kind, count in Counter(map(_kind, subjects)).items())


def _kind(part: Subject) -> str:
    return str(part).removesuffix(part.name).strip()


def changed(change: Change) -> str:
    """The GPUs or parts that a change was made to."""
    return gpus_or_parts(change.gpus, () if change.kind == "card" else change.subjects)


def host_set(names: list[str]) -> str | None:
    return fold_hosts(names).replace(",", ", ") or None


def identity(gpu: GpuVerdict) -> str:
    """What a technician needs to find one card."""
    number = f"serial {gpu.serial}" if gpu.serial else gpu.uuid
    parts = (gpu.name, number, "PCI " * bool(gpu.pci_address) + slot(gpu))
    return ", ".join(part for part in parts if part) or "not identified"


def label(gpu: GpuVerdict) -> str:
    return gpu.serial or gpu.uuid or "unknown"


def slot(gpu: GpuVerdict) -> str:
    """Where a card sits: its PCI address and, on a baseboard, its module id."""
    module = None if gpu.module is None else f"module {gpu.module}"
    return ", ".join(filter(None, (gpu.pci_address, module)))


def term(result: TermResult) -> str:
    """A term's name, which says so if it is not the order's."""
    origin = {"order": "", "config": " (settings)"}.get(result.source, f" ({result.source})")
    return result.item + origin


def work_done(repair: Repaired) -> str:
    replaced = repair.replaced_by and f"Replaced by {repair.replaced_by}"
    return ". ".join(filter(None, (replaced, repair.action)))


def place_then(closed: Closed) -> str:
    """What a closed finding was about, with the serials, since the cards may have left."""
    cards = (f"GPU {card.index} ({label(card)})" for card in closed.cards)
    parts = (
        f"{part} ({number})" if (number := part.serial or part.uuid) else str(part)
        for part in parts_among(closed.subjects)
    )
    return ", ".join(filter(None, (closed.host, *cards, *parts)))


def place(finding: Finding) -> str:
    return ", ".join(filter(None, (finding.host, whom(finding.gpus, finding.subjects))))


def excuse(waiver: Waiver) -> str:
    return f"by {waiver.who} until {waiver.expires}: {waiver.reason}"


def cards_of(verdict: Verdict, host: str, gpus: list[int]) -> list[GpuVerdict]:
    cards = (gpu for each in verdict.hosts if each.name == host for gpu in each.gpus)
    return [gpu for gpu in cards if gpu.index in gpus]


def bounds(limit: AppliedLimit | None, unit: str | None = "", source: str | None = None) -> str:
    """'fails below 40 GB/s (physics), warns below 48 GB/s (model)'."""
    if limit is None:
        return ""
    written = (
        ("fails below", limit.fail_below, limit.fail_source or source),
        ("fails above", limit.fail_above, limit.fail_source or source),
        ("warns below", limit.warn_below, limit.warn_source or source),
        ("warns above", limit.warn_above, limit.warn_source or source),
    )
    return ", ".join(
        f"{verb} {figure(bound, unit)}" + (f" ({origin})" if origin else "")
        for verb, bound, origin in written
        if bound is not None
    )


def reading(check: Check) -> str:
    """A check's value and its limit, or nothing if it has no value."""
    if check.value is None:
        return ""
    limit = bounds(check.limit, check.unit, check.source)
    counts_errors = (
        check.unit is None and check.kind in ("data", "fleet") and math.isfinite(check.value)
    )
    value = counted(int(check.value), "error") if counts_errors else figure(check.value, check.unit)
    return f"{value}; {limit}" if limit else value
