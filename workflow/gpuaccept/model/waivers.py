"""Waivers: failures and warnings that someone has chosen to accept, for a time."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import Field, model_validator

from gpuaccept.model.documents import read_yaml, validate
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import HostSet, absent_hosts, expand_hosts, fold_hosts, in_host_set
from gpuaccept.model.inventory import Card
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
    waivers = validate(Waivers, wrapped, str(path)).waivers
    for number, written in enumerate(wrapped.get("waivers") or []):
        if (scope := written.get("scope", {})) == {}:
            continue
        is_stored = path.suffix == ".json" and {"hosts", "gpus"} <= set(scope or ())
        if not is_stored and (blank := next(_blanks(scope, "scope"), None)):
            raise UsageError(
                f"{path}: waivers[{number}].{blank}: it is blank, which would excuse everything. "
                "Fill it in, or take the key out if that is meant"
            )
    return waivers


def _blanks(value: object, key: str) -> Iterator[str]:
    if not value or (isinstance(value, str) and not value.strip()):
        yield key
    elif isinstance(value, dict):
        yield from (blank for name in value for blank in _blanks(value[name], f"{key}.{name}"))
    elif isinstance(value, list):
        yield from (blank for item in value for blank in _blanks(item, key))


def pinned(
    waiver: Waiver, hosts: Mapping[str, Sequence[Card]], only: Sequence[str] = ()
) -> list[Waiver]:
    """The waiver as it was meant for these hosts: a place stands for the card that is in it.

    One that names no host or card is narrowed to `only`. For hosts that it names, and that have
    not been seen, it stays as it is, in a second waiver.
    """
    words, pattern = waiver.scope.gpus or [], waiver.scope.hosts
    seen = [host for host in hosts if in_host_set(host, pattern)]
    cards = [card for host in seen for card in hosts[host]]
    if words and all(any(goes_by(card, word) for card in cards) for word in words):
        return [waiver]
    pattern = pattern or fold_hosts(only) or None

    def scoped(names: str | None, gpus: list[str]) -> Waiver:
        scope = waiver.scope.model_copy(update={"hosts": names, "gpus": gpus or None})
        return waiver.model_copy(update={"scope": scope})

    if not (words and seen):
        return [scoped(pattern, words)]
    named = ([c.uuid or word for c in cards if c.answers_to(word)] or [word] for word in words)
    identities = list(dict.fromkeys(word for found in named for word in found))
    if awaited := absent_hosts(expand_hosts(pattern), seen) if pattern else []:
        return [scoped(fold_hosts(seen), identities), scoped(fold_hosts(awaited), words)]
    return [scoped(pattern, identities)]
