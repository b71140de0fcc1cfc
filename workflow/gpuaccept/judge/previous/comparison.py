"""This run against an earlier one: the same cards, each figure against its own noise."""

import math
import statistics
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Unpack

from gpuaccept.judge.bounds import limit_around
from gpuaccept.judge.case import Case
from gpuaccept.judge.figures import Figure
from gpuaccept.judge.imported.checks import across_tools, import_rules
from gpuaccept.judge.observations import is_sound, observations_of, of_the_same_parts
from gpuaccept.judge.previous.changes import find_changes
from gpuaccept.judge.previous.matching import Matches, PlacedCard, match
from gpuaccept.judge.rules import Margins
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.parts import Subject, parts_among
from gpuaccept.model.regression import Drop, regression
from gpuaccept.model.run import Run
from gpuaccept.model.settings import LAST, LAST_DRIVER
from gpuaccept.model.stages import Metric
from gpuaccept.model.units import counted, show
from gpuaccept.model.verdict import (
    UNTROUBLED,
    AppliedLimit,
    Change,
    Check,
    CheckFields,
    Compared,
    Status,
)
from gpuaccept.model.wording import listed, sentence

_ROUNDING = 1e-9  # a drop of exactly the floor is not beyond it


class Comparison(NamedTuple):
    checks: list[Check]
    changes: list[Change]
    previous: Compared | None


def _check(
    id: str, title: str, status: Status, message: str, host: str = "", **more: Unpack[CheckFields]
) -> Check:
    more |= {"source": "previous", "topic": "previous"}
    more["cause"] = None if status in UNTROUBLED else more.get("cause")
    return Check(id=id, title=title, status=status, message=sentence(message), host=host, **more)


def _standard_error(found: Measurement) -> float:
    samples = [sample for sample in found.samples if math.isfinite(sample)]
    return statistics.stdev(samples) / math.sqrt(len(samples)) if len(samples) > 1 else 0.0


def _unlike(old: Measurement, new: Measurement) -> str:
    """How two figures were measured differently, or nothing."""
    before, after = old.parameters, new.parameters
    return listed(
        f"{key} was {before.get(key, 'not set')}, now {after.get(key, 'not set')}"
        for key in before | after
        if before.get(key) != after.get(key)
    )


def _judge_drop(
    old: Measurement, new: Measurement, metric: Metric, *overrides: Mapping[str, Drop]
) -> tuple[Status, str, AppliedLimit]:
    before, now, rules = old.value or 0, new.value or 0, regression()
    floor, limit = rules.allowed_drop(new.metric, *overrides)
    noise = rules.standard_errors * math.hypot(_standard_error(old), _standard_error(new)) / before
    failing = max(limit, noise)
    warning = min(max(floor, noise), failing)
    change, was = now / before - 1, show(before, new.unit)
    drop = -change if metric.higher_is_better else change
    status: Status = "pass"
    reading = f"within the noise of {warning:.1%}" if -drop <= warning else "faster than before"
    if drop > failing + _ROUNDING:
        status, reading = "fail", f"past the regression limit of {failing:.1%}"
    elif drop > warning + _ROUNDING:
        status, reading = "warn", f"past the noise of {warning:.1%}"
    message = f"is {show(now, new.unit)}, {change:+z.1%} on the previous run's {was}: {reading}"
    basis = (
        f"the previous figure, {'less' if metric.higher_is_better else 'plus'} the larger of "
        f"{rules.standard_errors:g} standard errors ({noise:.2%}) and the floor ({floor:.1%}) "
        f"or the limit ({limit:.1%})"
    )
    margins = Margins.model_construct(warn=min(warning, 1), fail=min(failing, 1))
    bounds = limit_around(before, margins, metric.higher_is_better, "previous", basis)
    return status, message, bounds


def _compare_figure(old: Figure | None, new: Figure, run: Run) -> Check | None:
    metric = new.metric

    def check(status: Status, message: str, **more: Unpack[CheckFields]) -> Check:
        title = f"{metric.title}, against the previous run"
        fields: CheckFields = {
            "gpus": new.indices,
            "subjects": new.subjects,
            "is_pair": metric.scope == "pair",
            "stage": metric.stage,
            "kind": "figure",
            "metric": metric.name,
            "against": "previous",
            "cause": "regression",
        }
        text, host = f"{new.label} {message}", new.host.name
        return _check(f"{metric.name}.previous", title, status, text, host, **(fields | more))

    if new.measurement.skipped and old and is_sound(old) and run.info.origin != "imported":
        was = show(old.value, metric.unit)
        return check("warn", f"was {was}, and cannot be measured now: {new.measurement.skipped}")
    if not is_sound(new):  # this run's own checks say why
        return None
    if old is None or not is_sound(old):
        why = "was disturbed by another process" if old and old.busy else "has no such figure"
        return check("skip", f"is not compared: the previous run {why}")
    if old.metric.unit != metric.unit:
        return check("missing", f"was in {old.metric.unit} before", cause="not_comparable")
    if (old.value or 0) <= 0:
        return check(
            "skip", f"is not compared: no change is a share of {show(old.value, metric.unit)}"
        )
    mark = across_tools(old.measurement, new.measurement)
    if not mark and (differences := _unlike(old.measurement, new.measurement)):
        status: Status = "skip" if metric.name in regression().optional else "missing"
        return check(status, f"was measured in another way: {differences}", cause="not_comparable")
    overrides = {metric.name: import_rules().across_tools} if mark else run.settings.regression
    shared = regression().in_virtual_machines if old.host.is_virtual or new.host.is_virtual else {}
    status, message, limit = _judge_drop(
        old.measurement, new.measurement, metric, shared, overrides
    )
    message += f" ({mark})" if mark else ""
    if status != "pass" and new.evidence.alongside and not old.evidence.alongside:
        message += ". Then it was measured alone, and now beside the other GPUs"
    return check(status, message, value=new.value, unit=metric.unit, limit=limit)


def _figure_checks(matches: Matches, run: Run) -> Iterator[Check]:
    earlier = {new.gpu: old for new, old in matches.cards.items() if new.gpu}
    stored = {host: observations_of(host) for host in {old.host for old in earlier.values()}}
    for host in dict.fromkeys(gpu.host for gpu in earlier):
        for new in (figure for figure in observations_of(host).values() if not figure.subjects):
            found = [earlier[gpu] for gpu in new.gpus if gpu in earlier]
            if not found or len(found) < len(new.indices):  # `previous.cards` tells of a new card
                continue
            indices = [
                placed.gpu.index for placed in found if placed.gpu and placed.host is found[0].host
            ]
            key = tuple(sorted(indices) if new.metric.scope == "host" else indices)
            together = len(indices) == len(found)
            old = stored[found[0].host].get((new.metric.name, key)) if together else None
            if check := _compare_figure(old, new, run):
                yield check


def _part_checks(matches: Matches, run: Run) -> Iterator[Check]:
    """Figures of the host and of its other parts. A part that came or went is told once."""
    for host, earlier in matches.hosts.items():
        now, before = (
            {key: figure for key, figure in observations_of(each).items() if figure.subjects}
            for each in (host, earlier)
        )
        changes: dict[Subject, str] = {}
        for new in now.values():
            old = of_the_same_parts(new, before)
            if not old and earlier.stage(new.evidence.stage):
                changes |= dict.fromkeys(parts_among(new.subjects), "is new since")
            if check := _compare_figure(old, new, run):
                yield check
        for old in before.values():
            measured = (stage := host.stage(old.evidence.stage)) and stage.outcome != "failed"
            if measured and not of_the_same_parts(old, now):
                changes |= dict.fromkeys(parts_among(old.subjects), "is missing since")
        for part, how in changes.items():
            text = (
                f"{part}{f' (serial {part.serial})' if part.serial else ''} {how} the previous run"
            )
            title, subjects = "The same parts as in the previous run", [part.on_host(host.name)]
            yield _check(
                "previous.parts",
                title,
                "warn",
                text,
                host.name,
                subjects=subjects,
                cause="parts_changed",
            )


def _card_changes(matches: Matches, partial: bool) -> Iterator[tuple[Status, str, Change]]:
    """Cards that moved, came or went. `partial` evidence need not list every card."""

    def change(placed: PlacedCard, item: str, before: object, after: object) -> Change:
        gpus = [] if placed.card.index is None else [placed.card.index]
        texts = {"item": item, "before": str(before), "after": str(after)}
        return Change(kind="card", host=placed.host.name, gpus=gpus, **texts)

    for placed, old in matches.cards.items():
        same_host = matches.hosts.get(placed.host) is old.host
        addresses = {placed.card.pci_address, old.card.pci_address} - {None}
        if old.gpu and not placed.gpu:
            state = (
                "not tested"
                if placed.card.state == "ready"
                else placed.card.state.replace("_", " ")
            )
            text = f"{old.place} ({old}) was tested in the previous run, and is {state} now"
            yield "skip", text, change(placed, "Card not tested", old, state)
        elif placed.gpu and (
            not same_host or placed.card.index != old.card.index or len(addresses) > 1
        ):
            was = old.place if same_host else f"{old.place} of {old.host.name}"
            text = f"reordered: {placed.place} ({placed}) was {was}, and is compared with itself"
            yield "pass", text, change(placed, "Card reordered", was, placed.place)
    gone = [placed for placed in matches.gone if placed.gpu]
    for placed in (placed for placed in matches.new if placed.gpu):
        left = [old for old in gone if old.host is matches.hosts.get(placed.host)]
        in_slot = [old for old in left if old.card.pci_address == placed.card.pci_address]
        if swapped := in_slot or [old for old in left if old.card.index == placed.card.index]:
            gone.remove(old := swapped[0])
            text = f"swapped: {placed.place} is a different card ({placed}) from before ({old})"
            yield (
                "warn",
                f"{text}, and is not compared",
                change(placed, "Card swapped", old, placed),
            )
        else:
            text = f"{placed.place} ({placed}) is new since the previous run, and is not compared"
            yield "warn", text, change(placed, "Card added", "none", placed)
    later = {earlier: host for host, earlier in matches.hosts.items()}
    for old in gone:
        host = later[old.host]
        if not partial and host.is_surveyed:
            text = f"{old} is missing: it was {old.place} in the previous run"
            texts = {"item": "Card missing", "before": f"{old.place}: {old}", "after": "none"}
            yield "warn", text, Change(kind="card", host=host.name, **texts)


def _card_checks(matches: Matches, found: list[tuple[Status, str, Change]]) -> Iterator[Check]:
    title = "The same cards as in the previous run"
    for status, text, change in found:
        yield _check(
            "previous.cards",
            title,
            status,
            text,
            change.host,
            gpus=change.gpus,
            cause="cards_changed",
        )
    changed = {change.host for _, _, change in found}
    for host in matches.hosts:
        if host.gpus and host.name not in changed:
            text = f"{counted(len(host.gpus), 'card')}, each where it was"
            yield _check("previous.cards", title, "pass", text, host.name)


def _library_checks(matches: Matches, changes: list[Change]) -> Iterator[Check]:
    for host, earlier in matches.hosts.items():
        if not all(each.inventory and each.inventory.libraries for each in (host, earlier)):
            continue
        differing = listed(
            f"{change.item} from {change.before} to {change.after}"
            for change in changes
            if change.host == host.name and change.item in regression().libraries
        )
        text = f"the CUDA libraries changed ({differing}), so the driver is not the only suspect"
        yield _check(
            "previous.libraries",
            "The same CUDA libraries as in the previous run",
            "warn" if differing else "pass",
            text if differing else "both runs used the same CUDA libraries",
            host.name,
            cause="libraries_changed",
        )


def _run_changes(case: Case, before: Case, matches: Matches) -> Iterator[Change]:
    versions = before.run.info.tool_version, case.run.info.tool_version
    if versions[0] != versions[1]:
        yield Change(
            kind="software", host="", item="gpuaccept", before=versions[0], after=versions[1]
        )
    absent = [host.name for host in before.hosts if host not in matches.hosts.values()]
    if absent and len(case.hosts) > 1:
        yield Change(kind="card", host="", item="Hosts", before=listed(absent), after="not tested")


def _about_run(status: Status, message: str) -> Check:
    return _check("previous.record", "The previous run", status, message, cause="not_comparable")


def _about_figures(count: int, case: Case, before: Case, matches: Matches) -> Check:
    """The latest run may be a retest of one card, which the user did not choose to compare with."""
    text = f"{counted(count, 'figure')} compared with run {before.run.info.name}"
    settings, earlier = case.run.settings, before.run.settings
    lacks = [stage for stage in settings.planned_stages if stage not in earlier.planned_stages]
    lacks += [new.place for new, old in matches.cards.items() if new.gpu and not old.gpu]
    if not lacks:
        return _about_run("pass", text)
    status: Status = "warn" if settings.previous in (LAST, LAST_DRIVER) else "pass"
    return _about_run(status, f"{text}, which did not test {listed(lacks)}")


def compare(case: Case) -> Comparison:
    run, previous = case.run, case.previous
    if previous is None:
        return Comparison([], [], None)
    info = previous.info
    compared = Compared(run=info.name, origin=info.origin, started=info.started)
    if info.origin == "simulated" and run.info.origin != "simulated":
        text = f"run {info.name} is simulated, and says nothing of real hardware"
        return Comparison([_about_run("error", text)], [], compared)
    before = Case(previous)
    matches = match(case.hosts, before.hosts)
    cards = list(_card_changes(matches, partial=case.is_imported))
    changes = [
        *(change for _, _, change in cards),
        *find_changes(matches, with_environment=not (case.is_imported or before.is_imported)),
        *_run_changes(case, before, matches),
    ]
    checks = [*_figure_checks(matches, run), *_part_checks(matches, run)]
    count = sum(check.value is not None for check in checks)
    if problems := [*info.problems, *previous.unreadable]:
        text = f"run {info.name} cannot be trusted: {listed(each.message for each in problems)}"
        summary = _about_run("error", text)
    elif count:
        summary = _about_figures(count, case, before, matches)
    elif (case.is_imported or before.is_imported) and any(placed.gpu for placed in matches.cards):
        summary = _about_run("skip", f"only the cards and their settings compare with {info.name}")
    else:
        shared = "card" if not any(placed.gpu for placed in matches.cards) else "comparable figure"
        summary = _about_run("missing", f"this run has no {shared} in common with run {info.name}")
    others = [*_card_checks(matches, cards), *_library_checks(matches, changes)]
    return Comparison([summary, *others, *checks], changes, compared)
