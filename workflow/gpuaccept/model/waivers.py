"""Waivers: failures and warnings that someone has chosen to accept, for a time."""

from pathlib import Path

from pydantic import Field, model_validator

from gpuaccept.model.documents import read_yaml, validate
from gpuaccept.model.hostnames import HostSet
from gpuaccept.model.parts import Subject, goes_by, is_same_part
from gpuaccept.model.record import StrictInput, Words
from gpuaccept.model.units import Day


class WaivedSubject(StrictInput):
    """As in a check's `subjects`. What is left out is not narrowed."""

    kind: str | None = None
    host: str | None = None
    name: str | None = None  # or its serial
    serial: str | None = None
    uuid: str | None = None
    model: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_word(cls, data: object) -> object:
        return {"name": data} if isinstance(data, str) else data

    def covers(self, subject: Subject) -> bool:
        same = all(
            getattr(self, key) in (None, getattr(subject, key)) for key in ("kind", "host", "model")
        )
        if self.serial or self.uuid:
            return same and is_same_part(self, subject)
        return same and (self.name in (None, subject.name) or goes_by(subject, self.name or ""))


class WaiverScope(StrictInput):
    """What is left out here is not narrowed: an empty scope is every GPU of every host."""

    hosts: HostSet | None = None
    gpus: Words | None = Field(default=None, min_length=1)  # by index, UUID, serial or PCI address
    subjects: list[WaivedSubject] | None = Field(default=None, min_length=1)


class Waiver(StrictInput):
    check: str = Field(min_length=1)  # a check's id; * stands for any text
    scope: WaiverScope = WaiverScope()
    reason: str = Field(min_length=1)
    who: str = Field(min_length=1)
    expires: Day  # the last day on which it holds


class Waivers(StrictInput):
    waivers: list[Waiver] = []


def read_waivers(path: Path) -> list[Waiver]:
    data = read_yaml(path)
    if isinstance(data, dict) and "check" in data:
        data = [data]
    wrapped = data if isinstance(data, dict) else {"waivers": data}
    return validate(Waivers, wrapped, str(path)).waivers
