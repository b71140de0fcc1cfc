"""Which side of the hardware interface a run measures."""

import platform
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

from gpuaccept.hardware.interface import Machine
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.hostnames import as_folder_name
from gpuaccept.model.inventory import Card, Host
from gpuaccept.model.metrics import INVENTORY
from gpuaccept.model.settings import Settings
from gpuaccept.stages.jobs import Job, rounds

if TYPE_CHECKING:
    from gpuaccept.hardware.simulated import MachineSpec


def simulated_machine(settings: Settings) -> "MachineSpec | None":
    if not settings.simulate:
        return None
    from gpuaccept.hardware.simulated import read_machine

    return read_machine(settings.simulate)


def _real(cards: Sequence[Card]) -> Machine:
    from gpuaccept.hardware.cuda.machine import CudaMachine

    return CudaMachine(cards)


def _connector(
    spec: "MachineSpec | None", stage: str, earlier: Sequence[str], cards: Sequence[Card]
) -> Callable[[], Machine]:
    if spec is None:
        return cache(
            partial(_real, cards)
        )  # a process that takes several turns keeps its GPUs open
    from gpuaccept.hardware.simulated import SimulatedMachine

    return partial(SimulatedMachine, spec, stage, earlier)


def host_name(settings: Settings) -> str:
    """The name under which this run files its evidence."""
    spec = None if settings.evidence or settings.hosts else simulated_machine(settings)
    return settings.host or survey_job(settings, spec).host.name


def host_to_measure(survey: Evidence) -> Host | None:
    """Stages that need no GPU run even after a survey that failed, unless the host was busy."""
    busy = survey.problem and survey.problem.code == "busy"
    return survey.inventory or (None if busy else Host(name=survey.host))


def survey_job(settings: Settings, spec: "MachineSpec | None") -> Job:
    host = Host(name=spec.host if spec else as_folder_name(platform.node()))
    return Job(INVENTORY, None, host, settings, _connector(spec, INVENTORY, (), ()))


def stage_rounds(
    stage: str, host: Host, settings: Settings, spec: "MachineSpec | None"
) -> list[list[Job]]:
    planned = settings.planned_stages
    connect = _connector(spec, stage, planned[: planned.index(stage)], host.cards)
    return rounds(stage, host, settings, connect)
