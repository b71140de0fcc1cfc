"""The two bases of every record: what we store, and what people write."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationInfo, model_validator

from gpuaccept.model.errors import suggest

if TYPE_CHECKING:
    from gpuaccept.model.stages import Catalogue

FORMAT = 1
REDACTED = "redacted-"  # how the stand-in for a serial, a UUID or a name begins
Scalar = bool | int | float | str | None


class Record(BaseModel):
    """Written by us. Unknown fields are ignored, so that a format can gain fields."""

    model_config = ConfigDict(defer_build=True, protected_namespaces=())


@dataclass
class Reading:
    """What a form is read with. A stored one may be a later version's, and hold more."""

    catalogue: "Catalogue | None" = None  # the shipped one, if not given
    is_stored: bool = False
    tolerated: Collection[str] = ()  # metrics and patterns that a stored run has already used
    ignored: list[str] = field(default_factory=list)  # the keys that were passed over


def reading_of(info: ValidationInfo) -> Reading:
    return info.context or Reading()


class StrictInput(BaseModel):
    """Written by people. An unknown key is an error, and an empty value is an absent one."""

    model_config = ConfigDict(defer_build=True, extra="forbid", str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        known = [each.alias or name for name, each in cls.model_fields.items()]
        unknown = [key for key in data if key not in known]
        if unknown and not reading_of(info).is_stored:
            hint = suggest(str(unknown[0]), known)
            if data[unknown[0]] is None and re.search(r"^\d|\s", str(unknown[0])):
                hint = "Within { } a comma ends a value: quote text, and use a point for decimals."
            raise ValueError(f"unknown key '{unknown[0]}'. {hint}")
        reading_of(info).ignored += [key for key in unknown if data[key] is not None]
        return {key: value for key, value in data.items() if key in known and value is not None}


def one_of(word: object, valid: Iterable[str], what: str) -> str:
    """`word` in lower case if it is valid; otherwise a ValueError that offers the nearest."""
    names = list(valid)
    text = str(word).strip().lower()
    if text not in names:
        raise ValueError(f"unknown {what} '{word}'. {suggest(text, names)}")
    return text


def _words(value: object) -> object:
    if isinstance(value, int) and not isinstance(value, bool):
        return [str(value)]
    if isinstance(value, str):
        return value.replace(",", " ").split()
    if isinstance(value, list):
        return [str(item) if type(item) is int else item for item in value]
    return value


Words = Annotated[list[str], BeforeValidator(_words)]
"""A list, or one string with commas or spaces between the items."""


def utc_now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)
