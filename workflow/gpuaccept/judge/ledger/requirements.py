"""What the plan and the order require of each card and host, and which run proves it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.sites import Site, best_match
from gpuaccept.model.effort import less_effort, planned_specs, redefined_stages
from gpuaccept.model.equipment import DISK, FOLDER, PORT, tests_folders
from gpuaccept.model.metrics import FULL_LOAD
from gpuaccept.model.network import carrying_ports
from gpuaccept.model.parts import Subject
from gpuaccept.model.settings import Settings
from gpuaccept.model.stages import StageSpec
from gpuaccept.model.verdict import UNMEASURED
from gpuaccept.model.wording import listed


class Unmet(NamedTuple):
    stage: str
    gpus: list[int]
    why: str


def required(site: Site, plan: Settings) -> dict[str, float]:
    """The stages that a host must have been through, and how thoroughly."""
    efforts = dict.fromkeys(sorted(site.limited), 0.0)
    efforts |= {spec.name: plan.effort(spec) for spec in planned_specs(plan)}
    order = site.latest.outline.criteria.order
    if order and order.order.burn and site.latest.machine.order_lines:
        efforts[FULL_LOAD] = max(efforts.get(FULL_LOAD, 0), order.order.burn)
    return {stage: effort for stage, effort in efforts.items() if _is_due(site, plan, stage)}


def _is_due(site: Site, plan: Settings, stage: str) -> bool:
    """Not if the host was first tested before there was such a stage, or has no port for it."""
    spec = plan.catalogue.spec(stage)
    was_asked = any(stage in entry.settings.planned_stages for entry in site.entries)
    if spec.since > site.entries[0].revision and not was_asked:
        return False
    return not spec.spans_hosts or _carrying(site.entries, plan) != []


def _carrying(entries: Sequence[Entry], settings: Settings) -> list[Subject] | None:
    """The ports to test between hosts, after these runs of one host. None if none listed them."""
    seen = next((entry for entry in entries[::-1] if PORT in entry.fitted), None)
    if not (seen and seen.machine.network):
        return None
    ports = [p.subject for p in carrying_ports(seen.machine.network.ports, settings.interface)]
    ports += [Subject(kind=PORT, name=settings.interface)] if settings.interface else []
    return [port.on_host(seen.host) for port in ports]


def owed_folders(site: Site, plan: Settings) -> list[str]:
    """Of the plan's, those that the host was given, since hosts may differ. If it had none, all."""
    given = {path for entry in site.entries for path in entry.settings.disks}
    return [path for path in plan.disks if path in given or not given]


def _owed_parts(site: Site, plan: Settings, spec: StageSpec) -> list[Subject]:
    if spec.spans_hosts:
        return _carrying(site.entries, plan) or []
    paths = owed_folders(site, plan) if tests_folders(spec) else []
    return [Subject(kind=FOLDER, host=site.name, name=path) for path in paths]


def _has_tested(site: Site, entry: Entry, spec: StageSpec, part: Subject) -> bool:
    """A folder counts only with the drives of today. A stage that was skipped for want of other
    hosts counts for the ports that it would have tested."""
    proof = entry.proofs.get((spec.name, None))
    if proof and proof.is_skipped:
        ports = _carrying(site.entries[: site.entries.index(entry) + 1], entry.settings)
        return ports is None or best_match(part, ports) is not None
    drives = site.fitted(DISK) if part.kind == FOLDER and DISK in entry.fitted else []
    if not all(best_match(drive, entry.fitted[DISK]) for drive in drives):
        return False
    then = best_match(part, entry.parts.get(spec.name, []))
    results = (entry.results.get(name, {}).get((then.place,)) for name in spec.metrics if then)
    no_proof = UNMEASURED if _had_todays_cards(site, entry) else (*UNMEASURED, "skip")
    return any(result and result[0] not in no_proof for result in results)


def _had_todays_cards(site: Site, entry: Entry) -> bool:
    """If not, a port that was skipped for the GPU beside it can now be tried."""
    held = site.held_by(entry)
    return {held.get(gpu) for gpu in site.testable} == entry.measured


def _lack_of_parts(site: Site, plan: Settings, spec: StageSpec) -> str | None:
    untested = [
        part
        for part in _owed_parts(site, plan, spec)
        if not any(_has_tested(site, entry, spec, part) for entry in site.entries)
    ]
    return f"no {spec.name} stage for {listed(untested, 8)}" if untested else None


def lack(site: Site, entry: Entry, spec: StageSpec, gpus: list[int], effort: float) -> str | None:
    """Why a run does not prove a stage on these cards, which go by their indices now."""
    held, stage = site.held_by(entry), spec.name
    gpus = sorted(site.testable) if spec.is_joint else gpus
    if not any(name == stage for name, _ in entry.proofs):
        return f"no {stage} stage"
    if not held.keys() >= set(gpus):
        return f"no {stage} stage with the cards and the driver that it has now"
    then = {held[gpu] for gpu in gpus}
    for proof in entry.proofs_of(stage, then):
        if proof is None or (spec.is_joint and not proof.company >= then):
            return f"no {stage} stage {'of all its cards together' if spec.is_joint else 'there'}"
        if not proof.is_whole:
            return f"no {stage} stage that ran to its end"
        if short := less_effort(spec, proof.effort, effort):
            return short
    return None


def lack_in_all(
    site: Site, plan: Settings, stage: str, gpus: list[int], effort: float
) -> str | None:
    """Nothing if some run proves it; else why the latest that tried does not."""
    spec, reasons = plan.catalogue.spec(stage), [f"no {stage} stage"]
    for entry in site.entries:
        if stage in redefined_stages(entry.settings, plan):
            reasons.append(f"a {stage} stage with another command")
        elif (why := lack(site, entry, spec, gpus, effort)) is None:
            return _lack_of_parts(site, plan, spec)
        elif why != reasons[0]:
            reasons.append(why)
    return reasons[-1]


def unmet(site: Site, plan: Settings) -> Iterator[Unmet]:
    cards = sorted(site.testable)
    for stage, effort in required(site, plan).items():
        spec = plan.catalogue.spec(stage)
        if spec.least_gpus and not cards:
            continue
        each_alone = [[card] for card in cards] if spec.is_per_gpu else [[]]
        for gpus in [cards] if spec.is_joint else each_alone:
            if why := lack_in_all(site, plan, stage, gpus, effort):
                yield Unmet(stage, gpus, why)
