"""What the plan and the order require of each card and host, and which run proves it."""

from collections.abc import Iterator
from typing import NamedTuple

from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.sites import Site
from gpuaccept.model.effort import less_effort, planned_specs, redefined_stages
from gpuaccept.model.metrics import FULL_LOAD
from gpuaccept.model.settings import Settings
from gpuaccept.model.stages import StageSpec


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
    return efforts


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
            return None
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
