"""burn: full load in phases, with verified traffic on the links and a pattern resting in memory.

Every GPU's process runs at the same time, so the supply and the cooling are tested too.
"""

import itertools
import math
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpuaccept.hardware.interface import Gemm, Gpu, Unsupported
from gpuaccept.model.inventory import Device
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.phases import LONGEST_WAIT_NOTE, SETUP
from gpuaccept.model.units import GIB
from gpuaccept.stages.burn_record import (
    CURVE_POINTS,
    Curve,
    PhaseLog,
    Rates,
    TrafficLog,
    record_rate,
    record_temperatures,
)
from gpuaccept.stages.census import take_census
from gpuaccept.stages.compute import matrix_size
from gpuaccept.stages.heat import mind_temperature
from gpuaccept.stages.host_load import host_load
from gpuaccept.stages.memory import PatternTest, RestingPattern, free_memory
from gpuaccept.stages.products import BATCH_S, Load
from gpuaccept.stages.schedule import schedule
from gpuaccept.stages.session import Facts, Session, Tally
from gpuaccept.stages.signed import SignedLoad
from gpuaccept.stages.timing import rates, timed
from gpuaccept.stages.traffic import Flow, Ring, host_copies, memory_stream, ring_copies

_STEP_S = 1.0  # at full load, then as long idle
_PULSES_S, _PULSING_S = (0.002, 0.005, 0.02), 0.4  # each length lasts this long at a time
_VARIED_S = 0.02  # short, since a fault may need a rare value
_MOST_SETUP_S = 10.0  # that count towards a burn, and never over half of it
_EASED = 0.1  # of the links' usual pace, beside the memory stream


def run(session: Session) -> None:
    session.machine.bind(session.subject[0])  # before any host memory is allocated
    gpu = session.open()
    gpu.expect(signed=["bf16"])
    work, parameters = _hottest_product(gpu)
    precision = str(parameters["precision"])
    load = Load(session, gpu, work, session.tally("burn.data", precision))
    signing = session.tally("burn.signatures", precision, timed=True)
    signed = SignedLoad(gpu.signed(precision), signing, session.settings.seed)
    ring = ring_copies(session, gpu)
    with (
        host_copies(session, gpu, session.tally("burn.host_copies", timed=True)) as link,
        memory_stream(session, gpu, session.tally("burn.stream", timed=True)) as stream,
    ):
        session.meet()  # the neighbour has its memory here, and the phases will fall together
        burn = Burn(session, gpu, load, signed, link, stream, ring)
        try:
            with host_load(session, gpu.device):
                burn.run()
        finally:
            record_temperatures(session)
            session.evidence.notes["loaded_s"] = round(session.machine.now() - load.start, 1)
    burn.record(parameters)
    signed.work.close()
    for each in (load, *burn.varied):
        each.work.close()


def _hottest_product(gpu: Gpu) -> tuple[Gemm, Facts]:
    """Twice as deep as it is wide, which halves the share of the time that checking takes."""

    def product(precision: str) -> tuple[Gemm, Facts]:
        size = matrix_size(gpu.device, precision)
        facts: Facts = {"precision": precision, "size": size, "depth": 2 * size}
        return gpu.gemm(precision, size, 2 * size), facts

    for precision in ("bf16", "fp16"):
        try:
            return product(precision)
        except Unsupported:
            continue
    return product("fp32")


def _varied_shape(device: Device, precision: str) -> tuple[int, int]:
    """Small enough for all the types to be held at once, and to leave most memory at rest."""
    memory = device.memory_bytes or 0
    slow = precision == "fp64" and (device.fp64_ratio or 2) > 4
    size = 1024 if slow or memory < 5 * GIB else 2048 if memory < 32 * GIB else 4096
    return size, size * (2 if precision in ("fp64", "fp32", "tf32") else 4)


@dataclass
class Burn:
    session: Session
    gpu: Gpu
    load: Load
    signed: SignedLoad
    link: Flow
    stream: Flow
    ring: Ring
    varied: list[Load] = field(default_factory=list)
    _rates: dict[str, Rates] = field(default_factory=dict)
    _cycles: int = 1
    _traffic: list[TrafficLog] = field(default_factory=list)
    _busy_since: float = 0

    def __post_init__(self) -> None:
        self._now = self.session.machine.now
        self._log = PhaseLog(self.session)
        self._signed_curve = Curve(self.session, "curve.signed")
        self._stream_curve = Curve(self.session, "curve.stream")

    def run(self) -> None:
        session, gpu = self.session, self.gpu
        self.load.start = session.load_began = self._now()
        with self._phase(SETUP):
            self.load.begin()
            self.signed.begin()
            self._begin_types()
            self._fma()
        census = session.tally("burn.census")
        with free_memory(gpu) as chunks, self.link.running(), self.ring.running():
            patterns = PatternTest(session, "burn.memory", gpu, chunks, swept=self._note_wait)
            resting = RestingPattern(session, "burn.resting", gpu, chunks)
            resting.write()
            links = {"curve.host_copies": self.link.tally, "curve.ring": self.ring.tally}
            self._traffic = [TrafficLog(session, name, tally) for name, tally in links.items()]
            length, now = session.settings.burn_s, self._now()
            cycles = schedule(
                now, now + length - min(now - self.load.start, _MOST_SETUP_S, length / 2)
            )
            self._cycles = len(cycles)
            for number, ends in enumerate(cycles):
                self._cycle(number, ends, patterns, resting, census)
            with self._phase("hot"):
                resting.read()
                resting.prove()

    def _cycle(
        self,
        number: int,
        ends: dict[str, float],
        patterns: PatternTest,
        resting: RestingPattern,
        census: Tally,
    ) -> None:
        """Memory is checked when the stream has heated it, and the SMs after the steady phase."""
        self._measure("signed", ends["signed"], self._sign)
        with self._phase("both"), self.stream.running():
            self._repeat(ends["both"], lambda: self.load.batch(BATCH_S))
        with self._links_eased():
            self._measure("memory", ends["memory"], self._stream)
        with self._phase("hot"):
            resting.read()
            patterns.one_pass(number)
            resting.write()
        with self._phase("types"):
            self._repeat(ends["types"], self._each_type)
        self._measure("steady", ends["steady"], self._multiply)
        with self._phase("hot"):
            take_census(self.session, self.gpu, census, self.session.settings.seed + number + 1)
            self.link.check_one_way()
            self.ring.check_one_way()
        with self._phase("pulses"):
            lengths = itertools.cycle(_PULSES_S)
            self._repeat(ends["pulses"], lambda: self._pulse(next(lengths)))
        with self._phase("steps"):
            self._steps(ends["steps"])

    def _begin_types(self) -> None:
        for precision in GEMM_TYPES:
            tally = self.session.tally("burn.types", precision)
            try:
                work = self.gpu.gemm(precision, *_varied_shape(self.gpu.device, precision))
            except Unsupported as reason:
                tally.record.skipped = str(reason)
                continue
            self.varied.append(Load(self.session, self.gpu, work, tally, self.load.start))
            self.varied[-1].begin()

    def _fma(self) -> None:
        """Every card has a ceiling for this, even one whose tensor cores are unknown."""
        work = self.gpu.fma("fp32")
        seconds = timed(work, self.session.tally("burn.types", "FMA"), batches=3)
        self.session.record("burn.fma", rates(work.flops / 1e12, seconds))
        work.close()

    @contextmanager
    def _phase(self, name: str) -> Iterator[None]:
        self._busy_since = self._now()
        with self._log.phase(name):
            yield
            self._attend()

    @contextmanager
    def _links_eased(self) -> Iterator[None]:
        """A copy costs a memory stream about ten times the bytes that it moves."""
        links = [flow.traffic for flow in (self.link, self.ring.flow) if flow]
        for traffic in links:
            traffic.pace(_EASED)
        yield
        for traffic in links:
            traffic.pace(1)

    def _attend(self) -> None:
        """What is due between any two pieces of load."""
        mind_temperature(self.session, self.gpu)
        for traffic in (self.link, self.stream, self.ring):
            traffic.collect()
        for log in self._traffic:
            log.update()
        self._note_wait()

    def _note_wait(self) -> None:
        """A freeze spoils only one interval's rate, however long it lasts."""
        waited, self._busy_since = self._now() - self._busy_since, self._now()
        if self.session.monitor.phase != SETUP:  # libraries may load from a slow disk
            notes = self.session.evidence.notes
            longest = float(str(notes.get(LONGEST_WAIT_NOTE, 0)))
            notes[LONGEST_WAIT_NOTE] = max(round(waited, 2), longest)

    def _repeat(self, end: float, piece: Callable[[], object]) -> None:
        """At least once."""
        while True:
            piece()
            self._attend()
            if self._now() >= end:
                return

    def _measure(self, name: str, end: float, rate_until: Callable[[float], float]) -> None:
        """A phase in intervals, of a second or more if it is long enough, with a rate for each."""
        start, monitor = self._now(), self.session.monitor
        count = max(2, min(CURVE_POINTS // self._cycles, round(end - start)))
        with self._phase(name):
            for point in range(1, count + 1):
                began = monitor.elapsed
                rate = rate_until(start + (end - start) * point / count)
                self._rates.setdefault(name, []).append((began, rate))

    def _sign(self, end: float) -> float:
        taken: list[float] = []
        self._repeat(end, lambda: taken.append(self.signed.run(self._slice(end))))
        return self._signed_curve.add(statistics.median(taken))

    def _stream(self, end: float) -> float:
        """GB/s written and read, from the stream's start until all of it has been checked."""
        record, start = self.stream.tally.record, self._now()
        before = record.checked_bytes
        with self.stream.running():
            self._repeat(end, lambda: self.session.machine.sleep(self._slice(end)))
        moved = 2 * (record.checked_bytes - before)
        return self._stream_curve.add(moved / (self._now() - start) / 1e9)

    def _multiply(self, end: float) -> float:
        taken: list[float] = []
        self._repeat(end, lambda: taken.append(self._products_until(end)))
        rate, t = statistics.fmean(taken), round(self.session.monitor.elapsed, 2)
        self.session.record("curve.burn", [rate], None, {"t": t})
        return rate

    def _products_until(self, end: float) -> float:
        return self.load.until(min(end, self._now() + _STEP_S))

    def _slice(self, end: float) -> float:
        """Short enough to mind the temperature, and long enough to be timed."""
        return min(max(end - self._now(), BATCH_S / 2), BATCH_S)

    def _each_type(self) -> None:
        for load in self.varied:
            load.batch(_VARIED_S, varied=True)

    def _next_beat(self, period: float, earliest: float) -> float:
        """On the host's clock, so that all the GPUs jump to full load together."""
        return math.ceil((self._now() + earliest) / period) * period

    def _pulse(self, on_s: float) -> None:
        self.session.machine.sleep(max(self._next_beat(2 * max(_PULSES_S), 0) - self._now(), 0))
        self._count("load_pulses", self.signed.pulse(_PULSING_S, on_s))

    def _steps(self, end: float) -> None:
        """At least one. The time that is left is spent at full load."""
        for number in itertools.count():
            rise = self._next_beat(2 * _STEP_S, _STEP_S / 2)
            if number and rise + _STEP_S / 2 > end:
                break
            self.session.machine.sleep(max(rise - self._now(), 0))
            self._busy_since = rise
            self.load.until(rise + _STEP_S)
            self._attend()
            self._count("load_steps", 1)
        self._repeat(end, lambda: self._products_until(end))

    def _count(self, note: str, more: int) -> None:
        notes = self.session.evidence.notes
        notes[note] = int(str(notes.get(note, 0))) + more

    def record(self, parameters: Facts) -> None:
        session, taken, signing = self.session, self._rates, self.signed.tally
        steady = parameters | {"seconds": session.settings.burn_s}
        record_rate(session, "burn.throughput", "steady", taken, self.load.tally, steady)
        session.record("burn.check_cost", [statistics.median(self.load.checking)])
        signed: Facts = {"precision": parameters["precision"], "by": self.signed.work.method}
        record_rate(session, "burn.signed", "signed", taken, signing, signed)
        record_rate(session, "burn.memory_rate", "memory", taken, self.stream.tally, {})
        reached, count = len(self.signed.reached), self.gpu.device.sm_count
        if reached != count and not signing.record.error:
            signing.record.error = f"reached {reached} of {count} SMs"
