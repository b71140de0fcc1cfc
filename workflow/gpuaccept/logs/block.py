"""A block is one run of one tool: its text, and what a reader found in it.

Positions (`at`) are offsets in the block's text. GPUs go by the numbers that the tool gave them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from gpuaccept.logs.cleaning import Text
from gpuaccept.model.imported import RemarkKind
from gpuaccept.model.network import Port
from gpuaccept.model.record import Scalar

Gpus = tuple[int, ...]


class Fact(NamedTuple):
    value: Any
    printed: str
    at: int


@dataclass(slots=True)
class Sighting:
    """A GPU as one block shows it.

    A fact's key is a field of Device, as `sm_count` or `slot_link.width`; or it begins with
    `counters.`, `sample.` or `readings.`; or it is `bus`: PCI domain, bus and device, where known.
    """

    key: int  # what the block's figures call it
    index: int | None  # the tool's number for it, if it printed one
    at: int
    host: str | None = None
    facts: dict[str, Fact] = field(default_factory=dict)
    is_lost: bool = False  # the kernel says that it fell off the bus, or did not start

    def put(self, key: str, value: Any, printed: str, at: int) -> None:
        if value is not None:
            new = Fact(value, printed, at)
            self.facts[key] = combine(key, self.facts[key], new) if key in self.facts else new

    def get(self, key: str) -> Any:
        return self.facts[key].value if key in self.facts else None


def combine(key: str, old: Fact, new: Fact) -> Fact:
    """Of two readings: every flag of both, the peak of what varies, any fault, else the first."""
    if key in ("sample.reasons", "earlier_xids", "fabric_faults"):
        more = set(new.value) - set(old.value)
        return new._replace(value=sorted({*old.value, *more})) if more else old
    if key.startswith(("sample.", "counters.", "idle_link.")):
        return new if new.value > old.value else old
    if key in ("readings.sram_threshold_exceeded", "readings.unrepairable_memory"):
        return new if new.value and not old.value else old
    is_health = key == "inforom_valid" or (key.startswith("nvlinks.") and key.endswith(".active"))
    if is_health or (key == "recovery_action" and old.value == "none"):
        return new if new.value != old.value and new.value is not True else old
    return old


@dataclass(frozen=True, eq=False)
class Method:
    """How some figures were measured. Where methods offer the same metric, the lowest rank wins."""

    metric: str
    what: str  # the tool's own words for it
    unit: str  # as printed
    factor: float = 1  # from that unit to the metric's
    rank: int = 0
    parameters: tuple[tuple[str, Scalar], ...] = ()
    port: str | None = None  # the one that carried it


class Figure(NamedTuple):
    method: Method
    gpus: Gpus
    printed: str
    at: int
    size: int | None = None  # of the transfer, in bytes
    context: dict[str, Scalar] | None = None


class Result(NamedTuple):
    """A tool's own check of its data, as a part of one of our integrity tests."""

    test: str
    part: str
    gpus: Gpus
    errors: int
    printed: str
    at: int
    checked_bytes: int = 0
    offsets: tuple[int, ...] = ()


class Event(NamedTuple):
    """A line of the kernel log with an Xid or, without a GPU, an SXid."""

    number: int
    address: str
    gpus: Gpus
    at: int
    fatal: bool | None = None
    behind: bool = False
    host: str | None = None


class Said(NamedTuple):
    kind: RemarkKind
    message: str
    at: int
    code: str | None = None
    stage: str | None = None
    gpus: Gpus = ()


@dataclass(frozen=True)
class Tool:
    """`opens` match where a run of the tool begins, and `marks` what only its output holds.

    `leads` may begin a block too, but prove nothing. Each pattern starts with literal text, which
    keeps the search fast, and repeats nothing without a bound, which keeps it linear.

    A block has taken its text up to the last thing that was read, and the lines next to that which
    begin as `own` says. The rest is unread. Where `jargon` says which of its healthy lines sound
    like a failure, any other such line in its midst is another program's, and is unread too.
    """

    name: str
    read: Callable[["Block"], None]
    numbering: Literal["nvml", "cuda"]
    opens: tuple[str, ...] = ()
    marks: tuple[str, ...] = ()
    leads: tuple[str, ...] = ()
    reach: int | None = None  # how many characters after a mark can still be this tool's
    describes: bool = False  # it tells a GPU's properties, as our query stage does
    own: str = "(?!)"
    jargon: str | None = None
    scattered: bool = False  # its lines stand among others', and it takes only those in `taken`
    dated: bool = False  # a date within its output says when it ran


@dataclass(eq=False)
class Block:
    tool: Tool
    source: Text
    start: int
    text: str  # with spaces for line breaks
    before: str = ""  # the end of what follows the last tool's output: this one's command line
    count: int | None = None  # of GPUs, as the tool states it
    host: dict[str, Fact] = field(default_factory=dict)  # fields of Host, and `libraries.<name>`
    gpus: list[Sighting] = field(default_factory=list)
    figures: list[Figure] = field(default_factory=list)
    peers: dict[Gpus, Fact] = field(default_factory=dict)  # whether a pair has peer access
    paths: dict[Gpus, str] = field(default_factory=dict)  # as `nvidia-smi topo -m` names them
    results: list[Result] = field(default_factory=list)
    waived: dict[str, Fact] = field(default_factory=dict)  # stage -> why
    said: list[Said] = field(default_factory=list)
    may_lack_gpus: bool = False  # it lists them all, and stops before its end
    events: list[Event] = field(default_factory=list)
    ports: list[Port] = field(default_factory=list)
    lists_ports: bool = False  # all of the host's
    taken: list[int] = field(default_factory=list)  # other places that were read, even before it
    until: int = 0  # where, in its source, the next tool's output begins
    _by_key: dict[int, Sighting] = field(default_factory=dict)

    @property
    def holds_something(self) -> bool:
        found = (self.gpus, self.host, self.figures, self.results, self.waived)
        told = (each.kind not in ("unread", "cut", "note") for each in self.said)
        return any((*found, self.events, self.ports)) or any(told)

    @property
    def shows_trouble(self) -> bool:
        told = (each.kind in ("fault", "failure", "caution") for each in self.said)
        return any(told) or any(each.errors for each in self.results)

    def command(self, program: str) -> str:
        """The line that ran it, with what was exported just before, if the log shows that."""
        lined = self.source.lined[self.start - len(self.before) : self.start]
        lines = lined.replace("\\\n", " ").split("\n")
        ran = [line for line in lines if re.search(program, line)][-1:]
        return " ".join([*(line for line in lines if "export " in line), *ran, ""])

    def gpu(self, number: int, at: int) -> Sighting:
        """The GPU that the tool gave this number."""
        return self._by_key.get(number) or self.add(number, number, at)

    def add(self, key: int, index: int | None, at: int) -> Sighting:
        self._by_key[key] = sighting = Sighting(key, index, at)
        self.gpus.append(sighting)
        return sighting

    def lined(self, start: int = 0, end: int | None = None) -> str:
        """Part of the text, with the line breaks that it still has."""
        stop = len(self.text) if end is None else min(end, len(self.text))
        return self.source.lined[self.start + start : self.start + stop]

    def line(self, at: int) -> int:
        return self.source.line(self.start + at)

    def put(self, key: str, match: re.Match[str] | None) -> None:
        """A fact about the host: the first group of `match`, if there is one."""
        if match:
            self.host.setdefault(key, Fact(match[1], match[1], match.start(1)))

    def unread(self, message: str, at: int) -> None:
        self.said.append(Said("unread", message, at))

    def note(self, message: str, at: int) -> None:
        self.said.append(Said("note", message, at))

    def cut(self, message: str, at: int, stage: str | None) -> None:
        self.said.append(Said("cut", message, at, stage=stage))

    def cut_or_hung(self, sign: str, at: int, stage: str | None) -> None:
        self.cut(f"{sign}: the log is cut short, or the test hung", at, stage)

    def unchecked(self, at: int, stage: str | None) -> None:
        self.said.append(Said("unchecked", "its data was never checked", at, stage=stage))

    def say(
        self, kind: RemarkKind, message: str, at: int, code: str | None = None, gpus: Gpus = ()
    ) -> None:
        self.said.append(Said(kind, message, at, code, None, gpus))

    def fault(self, code: str, printed: str, at: int, stage: str | None, gpus: Gpus = ()) -> None:
        self.said.append(Said("fault", f"printed '{printed.strip()}'", at, code, stage, gpus))
