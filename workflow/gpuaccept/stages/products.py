"""Matrix products on changing data, each one checked. A wrong one is replayed and placed."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import get_args

from gpuaccept.hardware.interface import (
    Data,
    Gemm,
    Gpu,
    KernelRefused,
    Mismatches,
    OutOfMemory,
    Products,
    Unsupported,
)
from gpuaccept.model.evidence import Integrity
from gpuaccept.stages.census import dissenters
from gpuaccept.stages.heat import mind_temperature
from gpuaccept.stages.session import Session, Tally
from gpuaccept.stages.signed import SignedLoad
from gpuaccept.stages.timing import repeats_for

DATA: Sequence[Data] = get_args(Data)
BATCH_S = 0.25  # on one set of operands
_KEPT_DIGESTS = 8
_PLACING_S = 0.25
_PLANTS: Sequence[tuple[Data, int]] = (("whole", 2), ("normal", 2), ("normal", 4))
"""One for each way of checking: the exact answer, the other route, and the checksum."""


@dataclass
class Load:
    """Checked products of the type that is `tally`'s part, with an eye on the temperature."""

    session: Session
    gpu: Gpu
    work: Gemm
    tally: Tally
    start: float = 0
    each_s: float = 0
    hottest: float | None = None
    checking: list[float] = field(default_factory=list)
    _sets: int = 0  # of operands, since the run's first seed
    _data: Data = "normal"

    def __post_init__(self) -> None:
        self.tally.loaded_s = lambda: round(self.session.machine.now() - self.start, 1)

    @property
    def _seed(self) -> int:
        return self.session.settings.seed + self._sets

    def begin(self) -> None:
        """Try every kind of data with the run's first seed, and show that each check can fail."""
        record, work = self.tally.record, self.work
        self.start = self.start or self.session.machine.now()
        record.method, record.tolerance = work.method, work.tolerance
        sets, self._sets = self._sets, 0
        for data in DATA:
            self._checked(2, data)
        if not self.tally.add(work.against_reference) and record.seed is None:
            record.detail = f"in the first products; {self._place()}"
        for data, repeats in _PLANTS:
            work.renew(self._seed, data)
            planted = work.run_checked(repeats, plant=True)
            self.tally.planted(planted.wrong > 0)
            # After the first pair, the plant shows in a checksum, which gives no offset.
            own = 0 if repeats > 2 and planted.found.offsets else 1
            self.tally.add(Mismatches(0, max(planted.found.count - own, 0)))
        self._sets = sets

    def batch(self, seconds: float, varied: bool = False) -> tuple[int, Products]:
        """About that long on new operands: normal ones, or each kind in turn. Returns how many
        products it made, and how they went."""
        self._sets += 1
        repeats = max(repeats_for(seconds, self.each_s), 2)
        products = self._checked(repeats, DATA[self._seed % len(DATA)] if varied else "normal")
        if degrees := mind_temperature(self.session, self.gpu):
            self.hottest = max(degrees, self.hottest or degrees)
        return repeats, products

    def until(self, end: float) -> float:
        """At least one batch. Returns TFLOP/s over the GPU's working time."""
        machine = self.session.machine
        count, seconds, checking = 0, 0.0, 0.0
        while not count or machine.now() < end:
            repeats, products = self.batch(min(BATCH_S, end - machine.now()))
            count, seconds = count + repeats, seconds + products.seconds
            checking += products.checking_seconds
        self.checking.append(100 * checking / seconds)
        return self.work.flops * count / seconds / 1e12

    def timed(self, repeats: int) -> float | None:
        """Seconds for one product on new operands, with no checking in the time; None if wrong."""
        self._sets += 1
        self._renew("normal")
        self.work.poison()
        seconds = self.work.run(repeats)
        self.tally.record.products += 2  # the last, and its twin
        return seconds / repeats if self._judge(self.work.mismatches()) else None

    def _renew(self, data: Data) -> None:
        self._data = data
        self.work.renew(self._seed, data)

    def _checked(self, repeats: int, data: Data) -> Products:
        record = self.tally.record
        self._renew(data)
        products = self.work.run_checked(repeats)
        record.products += repeats
        if len(record.digests) < _KEPT_DIGESTS:
            record.digests[f"seed {self._seed}, {data}"] = f"{products.digest:016x}"
        self.each_s = products.seconds / repeats
        self._judge(products.found)
        return products

    def _judge(self, found: Mismatches) -> bool:
        """Returns whether the products were right. The first error is saved, then replayed."""
        record = self.tally.record
        is_first = bool(found.count) and record.seed is None
        if is_first:
            record.seed = self._seed
            record.detail = f"seed {self._seed}, {self._data} data"
            record.detail += f", at up to {self.hottest:.0f} °C" if self.hottest else ""
        right = self.tally.add(found)
        if is_first:
            record.detail = f"{record.detail}; {self._replay()}; {self._place()}"
            self.tally.save()
        return right

    def _replay(self) -> str:
        """Only whole numbers say which of an output and its twin is the wrong one."""
        again = self._again(self._data)
        told = "wrong again when replayed" if again.count else "right when replayed"
        if (exact := self._again("whole")).offsets:
            row, column = self.work.position(exact.offsets[0])
            return f"{told}; whole numbers are wrong at row {row}, column {column}"
        if again.offsets:
            row, column = self.work.position(again.offsets[0])
            return f"{told}, at row {row}, column {column} or its twin"
        return told

    def _again(self, data: Data) -> Mismatches:
        self.work.renew(self._seed, data)
        return self.work.run_checked(4).found

    def _place(self) -> str:
        """cuBLAS does not tell which SM made an output, so the tests that do are run at once."""
        record = self.tally.record
        trial = Tally(Integrity(test=record.test), lambda: None)
        with (
            suppress(Unsupported, KernelRefused, OutOfMemory),
            closing(self.gpu.signed(record.part)) as work,
        ):
            signed = SignedLoad(work, trial, self._seed)
            signed.begin()
            signed.run(_PLACING_S)
        record.sms = sorted({*trial.record.sms, *dissenters(self.gpu.census(seed=self._seed))})
        if record.sms:
            return "placed by the signed load or the census"
        return "it could not be placed in an SM"
