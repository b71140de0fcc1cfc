"""memory: patterns over all free memory. All of it is written before any of it is read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from gpuaccept.hardware.interface import Buffer, Gpu, OutOfMemory
from gpuaccept.hardware.patterns import Pattern, random_pattern
from gpuaccept.model.units import GIB, MIB
from gpuaccept.stages.session import Session, Tally
from gpuaccept.stages.timing import plant_in

_LARGEST_CHUNK, _SMALLEST_CHUNK = 16 * GIB, 32 * MIB
_RESERVE = 256 * MIB  # for the driver, and for kernels that are not loaded yet
_LEFT_TO_OTHERS = 0.2  # of free memory, where a desktop or the host lives in it
_BACKGROUNDS = (0, 0x5555_5555_5555_5555)


def run(session: Session) -> None:
    gpu, passes = session.open(), session.settings.passes
    with free_memory(gpu) as chunks, session.phase("memtest"):
        test = PatternTest(session, "memtest.data", gpu, chunks)
        rates = [test.one_pass(number) for number in range(passes)]
    tested, total = sum(chunk.size for chunk in chunks), gpu.device.memory_bytes or 1
    context = {"tested_bytes": tested, "total_bytes": total, "room_left": _is_shared(gpu)}
    session.record("memtest.coverage", [100 * tested / total], {"passes": passes}, dict(context))
    right = not any(tally.record.errors for tally in test.tallies.values())
    session.record("memtest.rate", rates if right else None, None, session.conditions("memtest"))


def _is_shared(gpu: Gpu) -> bool:
    return bool(gpu.device.integrated or gpu.device.display_active or gpu.device.watchdog)


@contextmanager
def free_memory(gpu: Gpu) -> Iterator[list[Buffer]]:
    """As much as may be taken, in chunks whose origins follow on from each other."""
    free = gpu.free_bytes()
    wanted = free - max(_RESERVE, int(free * _LEFT_TO_OTHERS) if _is_shared(gpu) else 0)
    chunks: list[Buffer] = []
    held, size = 0, _LARGEST_CHUNK
    while size >= _SMALLEST_CHUNK:
        try:
            if held + size <= wanted:
                chunks.append(replace(gpu.allocate(size), origin=held))
                held += size
                continue
        except OutOfMemory:
            pass
        size //= 2
    if not chunks:
        raise OutOfMemory(_SMALLEST_CHUNK)
    yield chunks
    for chunk in chunks:
        gpu.release(chunk)


@dataclass
class PatternTest:
    session: Session
    name: str
    gpu: Gpu
    chunks: list[Buffer]
    tallies: dict[str, Tally] = field(default_factory=dict)
    swept: Callable[[], None] = lambda: None  # after each write or read of all the chunks
    _bytes: int = 0
    _seconds: float = 0

    def one_pass(self, number: int) -> float:
        """Every pattern and its inverse, so that each bit holds both values. Returns GB/s."""
        self._bytes, self._seconds = 0, 0
        for part, pattern in (
            ("own address", Pattern("address")),
            ("walking bits", Pattern("walking", number)),
            ("seeded random", random_pattern(number)),
        ):
            for polarity in (pattern, ~pattern):
                self._write(polarity)
                self._read(part, polarity)
            self._prove(part, ~pattern)
        for background in (Pattern("constant", word) for word in _BACKGROUNDS):
            self._write(background)
            self._read("moving inversions", background, invert=True)
            self._read("moving inversions", ~background, invert=True, descending=True)
            self._read("moving inversions", background)
            self._prove("moving inversions", background)
        return self._bytes / self._seconds / 1e9

    def _write(self, pattern: Pattern) -> None:
        for chunk in self.chunks:
            self._seconds += self.gpu.fill(chunk, pattern)
            self._bytes += chunk.size
        self.swept()

    def _read(
        self, part: str, pattern: Pattern, invert: bool = False, descending: bool = False
    ) -> None:
        if part not in self.tallies:
            self.tallies[part] = self.session.tally(self.name, part)
        for chunk in reversed(self.chunks) if descending else self.chunks:
            found, seconds = self.gpu.check(chunk, pattern, 1, invert, descending)
            self.tallies[part].add(found)
            self._seconds += seconds
            self._bytes += chunk.size * (2 if invert else 1)
        self.swept()

    def _prove(self, part: str, pattern: Pattern) -> None:
        tally = self.tallies[part]
        if tally.record.planted_found is None:
            tally.planted(_finds_plant(self.gpu, self.chunks[0], pattern, tally))


@dataclass
class RestingPattern:
    """Data that lies untouched under load, which shows cells that leak when they are hot."""

    session: Session
    name: str
    gpu: Gpu
    chunks: list[Buffer]
    _written: int = 0

    def __post_init__(self) -> None:
        self._tally = self.session.tally(self.name)

    @property
    def _pattern(self) -> Pattern:
        """Each is followed by its inverse, so that every bit rests at both values."""
        pair, second = divmod(self._written - 1, 2)
        return replace(random_pattern(self.session.settings.seed, pair), inverted=bool(second))

    def write(self) -> None:
        self._written += 1
        for chunk in self.chunks:
            self.gpu.fill(chunk, self._pattern)

    def read(self) -> None:
        for chunk in self.chunks:
            self._tally.add(self.gpu.check(chunk, self._pattern)[0])

    def prove(self) -> None:
        self._tally.planted(_finds_plant(self.gpu, self.chunks[0], self._pattern, self._tally))


def _finds_plant(gpu: Gpu, chunk: Buffer, pattern: Pattern, tally: Tally) -> bool:
    """The planted error lies at the far end of the largest chunk, and must be placed there."""
    offset = plant_in(gpu, chunk)
    found, _ = gpu.check(chunk, pattern)
    return offset in found.offsets or (found.count > 0 and tally.record.errors > 0)
