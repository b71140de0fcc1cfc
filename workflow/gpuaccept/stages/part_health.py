"""The error counters of ports, drives and memory controllers, before and after a stage."""

import traceback

from gpuaccept.hardware.chassis import ErrorCounts
from gpuaccept.hardware.interface import Machine
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.health import PartHealth


def count_before(machine: Machine, evidence: Evidence) -> None:
    evidence.part_health = [
        PartHealth(subject=part.on_host(evidence.host), before=counts)
        for part, counts in _counts(machine).items()
    ]


def count_after(machine: Machine, evidence: Evidence) -> None:
    if evidence.part_health:
        now = {part.place: counts for part, counts in _counts(machine).items()}
        for health in evidence.part_health:
            health.after = now.get(health.subject.place, {})


def _counts(machine: Machine) -> ErrorCounts:
    try:
        return machine.chassis().error_counts()
    except Exception:  # the stage's own measurements matter more
        traceback.print_exc()
        return {}
