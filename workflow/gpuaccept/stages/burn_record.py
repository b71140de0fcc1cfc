"""What a burn leaves in its evidence: each phase's account, its rates over time and the peaks."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpuaccept.model.evidence import Measurement
from gpuaccept.stages.session import Facts, Session, Tally

Rates = list[tuple[float, float]]
"""Seconds into the stage at which an interval began, and the rate over it."""
CURVE_POINTS = 300
_SHORTEST_TRAFFIC_INTERVAL_S = 2.0  # several trips, even on a slow link
_POWERS = {"burn.throughput": "burn.power", "burn.signed": "burn.signed_power"}
_PEAKS = {"burn.temperature": "temperature_c", "burn.memory_temperature": "memory_temperature_c"}
_VERIFIED = {  # the entry of a phase's account that a test's bytes go to
    "burn.data": "product_bytes",
    "burn.types": "product_bytes",
    "burn.signatures": "signature_bytes",
    "burn.census": "signature_bytes",
    "burn.stream": "memory_bytes",
    "burn.resting": "memory_bytes",
    "burn.memory": "memory_bytes",
    "burn.host_copies": "host_bytes",
    "burn.ring": "ring_bytes",
}


@dataclass
class PhaseLog:
    """Keeps one `burn.phase` for each name up to date: its time, and what it verified."""

    session: Session
    _accounts: dict[str, Measurement] = field(default_factory=dict)
    _sums: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def _verified(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for record in self.session.evidence.integrity:
            if not record.subjects:  # the host's load is in no GPU's account
                totals.update({_VERIFIED[record.test]: record.checked_bytes})
                totals.update(products=record.products)
        return totals

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        session = self.session
        start, before = session.machine.now(), self._verified()
        try:
            with session.phase(name):
                yield
        finally:
            if name not in self._accounts:
                self._accounts[name] = session.record("burn.phase", [0], {"phase": name})
            account = self._accounts[name]
            account.value = round((account.value or 0) + session.machine.now() - start, 3)
            account.samples = [account.value]
            self._sums[name] += self._verified() - before
            account.context = {**self._sums[name]}


@dataclass
class Curve:
    """A rate in each interval, as the samples of one measurement that is always up to date."""

    session: Session
    metric: str
    gpus: Sequence[int] = ()
    _measurement: Measurement | None = None

    def add(self, rate: float) -> float:
        curve = self._measurement or self.session.record(self.metric, [0], gpus=self.gpus)
        earlier = curve.samples if self._measurement else []
        curve.samples = [*earlier, float(f"{rate:.4g}")]
        curve.value, self._measurement = statistics.median(curve.samples), curve
        return rate


class TrafficLog:
    """The rate at which a link's bytes are verified, through every phase."""

    def __init__(self, session: Session, metric: str, tally: Tally) -> None:
        self._curve, self._record = Curve(session, metric, tally.record.gpus), tally.record
        self._now = session.machine.now
        self._interval_s = max(_SHORTEST_TRAFFIC_INTERVAL_S, session.settings.burn_s / CURVE_POINTS)
        self._since, self._bytes = self._now(), self._record.checked_bytes

    def update(self) -> None:
        record, seconds = self._record, self._now() - self._since
        if seconds >= self._interval_s and not (record.skipped or record.error):
            self._curve.add((record.checked_bytes - self._bytes) / seconds / 1e9)
            self._since, self._bytes = self._since + seconds, record.checked_bytes


def record_rate(
    session: Session,
    metric: str,
    phase: str,
    rates: dict[str, Rates],
    tally: Tally,
    parameters: Facts,
) -> None:
    """Of the later half of a phase's intervals, with the power that they drew."""
    settled = rates[phase][len(rates[phase]) // 2 :]
    conditions = session.conditions(phase, since=settled[0][0])
    samples = None if tally.record.errors else [rate for _, rate in settled]
    session.record(metric, samples, parameters, conditions)
    if metric not in _POWERS:
        return
    if isinstance(power := conditions["power_w"], float | int):
        session.record(_POWERS[metric], [power], parameters)
    else:
        session.skip(_POWERS[metric], "the driver does not report it")


def record_temperatures(session: Session) -> None:
    taken = session.monitor.health[session.subject[0]].samples
    for metric, reading in _PEAKS.items():
        if degrees := [value for sample in taken if (value := getattr(sample, reading))]:
            session.record(metric, [max(degrees)])
        else:
            session.skip(metric, "the driver does not report it")
