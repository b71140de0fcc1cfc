"""What a record is about besides GPUs, and the one rule for when two records mean the same part."""

from collections.abc import Iterable
from typing import Protocol

from pydantic import ConfigDict

from gpuaccept.model.record import Record

_GUID_DIGITS = 16


class Subject(Record):
    """The host, or a part of it such as a disk or a port. GPUs are named by index, in `gpus`."""

    model_config = ConfigDict(frozen=True)

    kind: str
    host: str = ""
    name: str = ""  # what the host calls it now, which a reboot may change
    serial: str | None = None
    uuid: str | None = None
    model: str | None = None  # parts of one model are expected to be alike

    @property
    def place(self) -> tuple[str, str]:
        return self.kind, "" if self.kind == "host" else self.name

    def on_host(self, host: str) -> "Subject":
        return self.model_copy(
            update={"host": host, "name": host if self.kind == "host" else self.name}
        )

    def __str__(self) -> str:
        return f"{self.kind.replace('_', ' ').replace('numa', 'NUMA')} {self.name}"


class Identified(Protocol):
    @property
    def uuid(self) -> str | None: ...
    @property
    def serial(self) -> str | None: ...


def serial_key(serial: str) -> str:
    """What two spellings of a serial share: spreadsheets drop leading zeros, labels add spaces."""
    return "".join(serial.split()).upper().lstrip("0")


def identifiers(part: Identified) -> tuple[str, str]:
    """Its UUID and its serial, as they compare: empty if it has none, or reports zeros."""
    uuid = (part.uuid or "").strip().lower()
    if len(digits := uuid.removeprefix("0x").replace(":", "")) == _GUID_DIGITS:
        uuid = digits.lstrip("0")  # ibstat and sysfs spell a port's GUID differently
    return uuid.removeprefix("gpu-"), serial_key(part.serial or "")


def is_same_part(one: Identified, other: Identified, same_place: bool = False) -> bool:
    """By a shared UUID or serial. The place decides only where neither can tell them apart."""
    known = [pair for pair in zip(identifiers(one), identifiers(other), strict=True) if all(pair)]
    return any(ours == theirs for ours, theirs in known) if known else same_place


def goes_by(part: Identified, word: str) -> bool:
    """Whether a word that someone typed is the part's UUID or serial."""
    return is_same_part(part, Subject(kind="", uuid=word, serial=word))


def places(subjects: Iterable[Subject]) -> tuple[tuple[str, str], ...]:
    """Tells subjects apart within one host's run."""
    return tuple(subject.place for subject in subjects)


def parts_among(subjects: Iterable[Subject]) -> list[Subject]:
    return [subject for subject in subjects if subject.kind != "host"]


def name_parts(subjects: Iterable[Subject]) -> str:
    return ", ".join(map(str, parts_among(subjects)))


def label_of(card: Identified) -> str:
    """What a person finds a part by."""
    return f"serial {card.serial}" if card.serial else card.uuid or "no serial"
