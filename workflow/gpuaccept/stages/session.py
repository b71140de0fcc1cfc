"""The shape of a stage, and what it works with: a machine, its settings and its evidence."""

import math
import statistics
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

from gpuaccept.hardware.interface import KEPT_OFFSETS, Gpu, Machine, Mismatches
from gpuaccept.model.evidence import Evidence, Integrity, Measurement
from gpuaccept.model.health import Sample
from gpuaccept.model.inventory import Card
from gpuaccept.model.parts import Subject
from gpuaccept.model.record import Scalar
from gpuaccept.model.settings import Settings
from gpuaccept.stages.monitor import Monitor

Facts = dict[str, Scalar]
Turn = Callable[[], AbstractContextManager[None]]
"""A block in which no other process of the round is at work. It ends when all have had theirs."""


@dataclass(frozen=True)
class Stage:
    """A declared stage, with its module's code. `seconds` is given the number of GPUs."""

    run: Callable[["Session"], None]
    seconds: Callable[[Settings, int], float]
    reach: Literal["own", "all", "ring", "none"] = "own"
    together: bool = False
    needs_idle: bool = True
    sample_every_s: float = 0.1
    does_not_apply: Callable[[Sequence[Card]], str | None] = lambda cards: None


@dataclass
class Tally:
    """An integrity record being filled in. Its first error reaches the disk at once."""

    record: Integrity
    save: Callable[[], None]
    loaded_s: Callable[[], float] | None = None  # tells the time of the first error

    def add(self, found: Mismatches) -> bool:
        """Returns whether the data was right."""
        record = self.record
        record.checked_bytes += found.checked_bytes
        if found.count:
            first = not record.errors
            record.errors += found.count
            record.offsets = sorted({*record.offsets, *found.offsets})[:KEPT_OFFSETS]
            record.bits = sorted({*record.bits, *(b for b in range(64) if found.bits >> b & 1)})
            if first:
                record.after_s = self.loaded_s() if self.loaded_s else None
                self.save()
        return not found.count

    def planted(self, found: bool) -> None:
        self.record.planted_found = found and self.record.planted_found is not False


@dataclass
class Session:
    machine: Machine
    settings: Settings
    evidence: Evidence
    monitor: Monitor
    subject: list[int]  # the stage's GPU, or all of them for a stage of the whole host
    peers: dict[int, str | None]  # the other GPUs in reach, and why one cannot be used
    save: Callable[[], None]
    meet: Callable[[], None] = lambda: None  # waits, once, for the round's other processes
    load_began: float = math.inf
    turn: Turn = nullcontext
    cards: Sequence[Card] = ()  # those of `subject`
    deadline: float = math.inf  # on the machine's clock, for a stage that takes no turns
    handed_on: dict[str, Evidence] = field(default_factory=dict)  # between a process's jobs
    leads: bool = True  # its round, and so does what must be done once a host

    def open(self) -> Gpu:
        return self.machine.open(self.subject[0])

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Label the telemetry taken meanwhile. There is at least one sample."""
        self.monitor.phase = name
        try:
            yield
            self.monitor.poll(keep=True)
        finally:
            self.monitor.phase = ""

    def samples(self, phase: str, since: float = 0) -> list[Sample]:
        taken = self.monitor.health[self.subject[0]].samples
        return [sample for sample in taken if sample.phase == phase and sample.t >= since]

    def conditions(self, phase: str, since: float = 0) -> Facts:
        """What a figure was measured under: medians of the telemetry."""
        samples = self.samples(phase, since)
        facts: Facts = {}
        for name in ("sm_clock_mhz", "memory_clock_mhz", "power_w", "temperature_c"):
            values = [value for each in samples if (value := getattr(each, name)) is not None]
            facts[name] = statistics.median(values) if values else None
        facts["power_capped"] = any("power_cap" in (each.reasons or ()) for each in samples)
        return facts

    def record(
        self,
        metric: str,
        samples: Sequence[float] | None,
        parameters: Facts | None = None,
        context: Facts | None = None,
        gpus: Sequence[int] = (),
        subjects: Sequence[Subject] = (),
    ) -> Measurement:
        """The median of `samples`. None stands for work whose output was wrong."""
        measurement = self._new(metric, gpus, subjects, parameters, context)
        if samples is None:
            measurement.error = "the output was wrong, so its time does not count"
        else:
            measurement.value = statistics.median(samples)
            measurement.samples = [float(f"{sample:.7g}") for sample in samples]
        return measurement

    def skip(
        self,
        metric: str,
        reason: str,
        context: Facts | None = None,
        gpus: Sequence[int] = (),
        subjects: Sequence[Subject] = (),
    ) -> None:
        self._new(metric, gpus, subjects, None, context).skipped = reason

    def fail(
        self,
        metric: str,
        reason: str,
        parameters: Facts | None = None,
        gpus: Sequence[int] = (),
        subjects: Sequence[Subject] = (),
    ) -> None:
        self._new(metric, gpus, subjects, parameters, None).error = reason

    def _about(self, gpus: Sequence[int], subjects: Sequence[Subject]) -> dict[str, Any]:
        """A record that names nothing is of the stage's own GPUs."""
        here = [each.on_host(each.host or self.evidence.host) for each in subjects]
        return {"gpus": list(gpus or (() if subjects else self.subject)), "subjects": here}

    def _new(
        self,
        metric: str,
        gpus: Sequence[int],
        subjects: Sequence[Subject],
        parameters: Facts | None,
        context: Facts | None,
    ) -> Measurement:
        measurement = Measurement(
            metric=metric,
            unit=self.settings.catalogue.metrics[metric].unit,
            parameters=parameters or {},
            context=context or {},
            **self._about(gpus, subjects),
        )
        self.evidence.measurements.append(measurement)
        return measurement

    def tally(
        self,
        test: str,
        part: str = "",
        gpus: Sequence[int] = (),
        timed: bool = False,
        subjects: Sequence[Subject] = (),
    ) -> Tally:
        """A `timed` one notes how long after `load_began` its first error came."""
        record = Integrity(test=test, part=part, **self._about(gpus, subjects))
        self.evidence.integrity.append(record)
        return Tally(record, self.save, self._loaded_s if timed else None)

    def _loaded_s(self) -> float:
        return round(max(self.machine.now() - self.load_began, 0), 1)
