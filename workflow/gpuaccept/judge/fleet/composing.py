"""A host as all its runs together show it: each card's latest figures, from whichever run."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpuaccept.judge.case import NETWORK_STAGE, Case
from gpuaccept.judge.checks.agreement import Answer
from gpuaccept.judge.coverage import Coverage, joined, untested_parts, without
from gpuaccept.judge.fleet.builds import product_of
from gpuaccept.judge.fleet.members import Member
from gpuaccept.judge.fleet.speeds import Kind, Speeds
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.requirements import owed_folders, unmet
from gpuaccept.judge.ledger.sites import Estate, Site, best_match
from gpuaccept.judge.summary import NOT_ASKED_FOR, not_asked_for
from gpuaccept.model.effort import shortfall, thoroughness_key
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.hostnames import in_natural_order
from gpuaccept.model.metrics import INVENTORY, QUERY
from gpuaccept.model.parts import Subject, parts_among, places
from gpuaccept.model.run import Run
from gpuaccept.model.settings import Is, keys_with
from gpuaccept.model.verdict import Check, GpuVerdict, HostVerdict, Scope
from gpuaccept.model.waivers import Waiver, pinned

_OF_THE_HOST = ("simulate", "timeout", "seed", "order", "baseline", "previous", "repairs")


def compose(site: Site, members: Mapping[Entry, Member], estate: Estate) -> Member:
    """Its `missed` are left to the ledger."""
    latest = members[site.latest]
    if len(site.entries) == 1 and site.scope == site.latest.scope:
        return replace(latest)
    fullest = members[max(site.entries, key=lambda entry: _fullness(site, entry))]
    settings = fullest.outline.settings
    if shortfall(settings, estate.plan) and not any(unmet(site, estate.plan)):
        plan = {key: getattr(estate.plan, key) for key in keys_with(Is.PLAN)}
        settings = settings.model_copy(update=plan)
    chosen = None if site.scope == site.cards.keys() else list(map(str, sorted(site.scope)))
    outline = replace(
        latest.outline,
        settings=settings.model_copy(update={"gpus": chosen}),
        criteria=replace(latest.outline.criteria, waivers=_waivers(site)),
        evidence=list(_surveys(site)),
    )
    host = HostVerdict(name=site.name, verdict="accept", gpus=list(_cards(site)))
    host.driver_version = members[site.seen].verdict.hosts[0].driver_version
    scope = _scope(site, fullest, outline)
    return replace(
        fullest,
        about=latest.about,
        outline=outline,
        verdict=fullest.verdict.model_copy(update={"hosts": [host], "scope": scope}),
        counts=members[site.seen].counts,
        speeds=_speeds(site, members),
        answers=_answers(site, members),
        entry=site.latest,
    )


def for_retests(member: Member, site: Site, fleet: Run) -> Run:
    """The fleet's plan, with what it takes to run it on this host."""
    own = [entry.settings for entry in site.entries[::-1]]
    given = {key: next(filter(None, (getattr(s, key) for s in own)), None) for key in _OF_THE_HOST}
    given["host"] = site.name if any(settings.host for settings in own) else None
    folders = owed_folders(site, fleet.settings), *(settings.disks for settings in own)
    given["disks"] = next(filter(None, folders), [])
    given |= {"gpus": member.outline.settings.gpus, "seed": given["seed"] or 0}
    return replace(member.outline, settings=fleet.settings.model_copy(update=given))


def partners_of(site: Site, estate: Estate, hosts: Mapping[str, Member]) -> list[str]:
    """The other hosts, those first that are best to test it with: alike, and proved sound."""
    product = product_of(hosts[site.name].host)

    def doubts(name: str) -> tuple[bool, bool, bool, int]:
        member, spec = hosts[name], estate.plan.catalogue.spec
        proofs = (pair for entry in estate.sites[name].entries for pair in entry.proofs.items())
        has_met = any(proof.hosts > 1 for _, proof in proofs)
        of_ports = (
            c for c in member.missed if c.stage == NETWORK_STAGE or spec(c.stage).spans_hosts
        )
        return product_of(member.host) != product, any(of_ports), not has_met, len(member.missed)

    return sorted(in_natural_order(hosts.keys() - {site.name}), key=doubts)


def _fullness(site: Site, entry: Entry) -> tuple[object, ...]:
    cards = sum(then in entry.measured for then in site.held_by(entry).values())
    return bool(cards), thoroughness_key(entry.settings)[:3], cards, entry.age


def _waivers(site: Site) -> list[Waiver]:
    """One that an earlier run had stays with the cards that it was given for."""
    waivers = list(site.latest.outline.criteria.waivers)
    for entry in site.entries[:-1]:
        cards = {site.name: entry.machine.all_cards}
        own = (each for each in entry.outline.criteria.waivers if each not in waivers)
        waivers += [w for each in own for w in pinned(each, cards) if w not in waivers]
    return waivers


def _queries(site: Site) -> dict[int, tuple[Entry, int]]:
    """For each card in scope, the latest run that queried it, and its index there."""
    return {
        now: (entry, then)
        for entry in site.entries
        for now, then in site.held_by(entry).items()
        if now in site.scope and any(e.gpu == then and e.device for e in entry.outline.evidence)
    }


def _surveys(site: Site) -> Iterator[Evidence]:
    survey = site.seen.machine.stage(INVENTORY) or Evidence(stage=INVENTORY, host=site.name)
    survey = survey.model_copy(deep=True)
    for card in survey.inventory.cards if survey.inventory else ():
        if card.index in site.scope and card.state == "left_out":
            card.state, card.problem = "ready", None
    yield survey
    fittings = (
        e for entry in site.entries for e in entry.outline.evidence if e.server or e.network
    )
    yield from {each.stage: each for each in fittings}.values()
    for now, (entry, then) in _queries(site).items():
        own = (e for e in entry.outline.evidence if (e.stage, e.gpu) == (QUERY, then))
        yield from (each.model_copy(update={"gpu": now}) for each in own)


def _cards(site: Site) -> Iterator[GpuVerdict]:
    queries = _queries(site)
    for index in sorted(site.scope):
        entry, then = queries.get(index, (site.seen, index))
        yield entry.described[then].model_copy(update={"index": index})


def _scope(site: Site, member: Member, outline: Run) -> Scope:
    """The fullest run's, less what the others have tested."""
    fullest, first = member.verdict.scope, member.entry
    tested = {
        now
        for entry in site.entries
        for now, then in site.held_by(entry).items()
        if then in entry.measured and now in site.scope
    }
    proofs = ((stage, proof) for e in site.entries for (stage, _), proof in e.proofs.items())
    ran = {stage for stage, proof in proofs if proof.is_whole and not proof.is_skipped}
    of_the_host = {stage for stage in ran if not outline.settings.catalogue.spec(stage).is_per_gpu}
    outdated = NOT_ASKED_FOR, *(f"Stage {stage}: " for stage in of_the_host)
    of_parts = untested_parts(first.machine, first.coverage)
    gaps = [g for g in fullest.not_tested if not g.startswith(outdated) and g not in of_parts]
    gaps[:0] = not_asked_for(outline.settings, of_the_host)
    gaps += untested_parts(Case(outline).hosts[0], joined(_coverage(site, e) for e in site.entries))
    if tested == site.cards.keys():
        gaps = [gap for gap in gaps if not gap.endswith(": left out")]
    counts = {"gpus_tested": len(tested), "gpus_seen": len(site.seen.machine.all_cards)}
    return fullest.model_copy(update=counts | {"not_tested": gaps})


def _coverage(site: Site, entry: Entry) -> Coverage:
    then = (part for parts in entry.fitted.values() for part in parts)
    return without(entry.coverage, (p for p in then if not best_match(p, site.fitted(p.kind))))


def _when(stage: str | None, entry: Entry, gpus: list[int]) -> tuple[object, ...]:
    """By when it was measured, which for kept evidence is before its run."""
    proofs = filter(None, entry.proofs_of(stage or QUERY, gpus))
    return max((proof.when for proof in proofs), default=entry.surveyed), entry.age


def _now(site: Site, entry: Entry, gpus: list[int]) -> list[int] | None:
    """A run's indices as they are now, if it still speaks for all those cards."""
    now = {then: now for now, then in site.held_by(entry).items() if now in site.scope}
    return [now[gpu] for gpu in gpus] if now.keys() >= set(gpus) else None


def _speeds(site: Site, members: Mapping[Entry, Member]) -> Speeds:
    found: dict[object, list[tuple[tuple[object, ...], Kind, tuple[int | Subject, ...], float]]] = (
        defaultdict(list)
    )
    for entry in site.entries:
        for kind, figures in members[entry].speeds.items():
            for measured, value in figures.items():
                gpus = [each for each in measured if isinstance(each, int)]
                subjects = [each for each in measured if isinstance(each, Subject)]
                is_partial = kind.about.scope == "host" and 0 < len(gpus) < len(site.testable)
                is_there = all(best_match(part, site.parts) for part in parts_among(subjects))
                if (now := _now(site, entry, gpus)) is not None and is_there and not is_partial:
                    when = _when(kind.about.stage, entry, gpus)
                    found[kind.metric, *now, *places(subjects)].append(
                        (when, kind, (*now, *subjects), value)
                    )
    speeds: Speeds = defaultdict(dict)
    for _, kind, measured, value in (max(each, key=lambda it: it[0]) for each in found.values()):
        speeds[kind][measured] = value
    return dict(speeds)


def _answers(site: Site, members: Mapping[Entry, Member]) -> list[Answer]:
    found = [
        (_when(answer.stage, entry, [answer.gpu]), answer._replace(gpu=now[0]))
        for entry in site.entries
        for answer in members[entry].answers
        if (now := _now(site, entry, [answer.gpu]))
    ]
    in_order = (answer for _, answer in sorted(found, key=lambda pair: pair[0]))
    return list({(answer.gpu, answer.title): answer for answer in in_order}.values())


def terms_met(site: Site, standing: list[Check]) -> list[Check]:
    """The latest check of each term that passed, for whatever has no check that stands."""
    found = [
        (_when(check.stage, entry, check.gpus), check.model_copy(update={"gpus": now}))
        for entry in site.entries
        for check in entry.terms
        if (now := _now(site, entry, check.gpus)) is not None
        if check.gpus or check.stage or entry is site.seen
        if all(best_match(part, site.parts) for part in parts_among(check.subjects))
    ]
    in_order = (check for _, check in sorted(found, key=lambda pair: pair[0]))
    latest = {(check.id, check.title, check.about): check for check in in_order}
    for check in standing:
        latest.pop((check.id, check.title, check.about), None)
    return list(latest.values())
