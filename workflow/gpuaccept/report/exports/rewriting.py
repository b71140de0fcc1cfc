"""Copies of records in which every piece of text has been through a function."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar, cast

from pydantic import BaseModel

T = TypeVar("T")
Rewrite = Callable[[str, str], str]
"""From the name of a field and its text, to the new text."""


def rewritten(data: T, rewrite: Rewrite, key: str = "") -> T:
    """A deep copy of records, data classes, lists and mappings, whose keys are rewritten too."""
    result: Any = data
    if isinstance(data, str):
        result = rewrite(key, data)
    elif isinstance(data, list):
        result = [rewritten(item, rewrite, key) for item in data]
    elif isinstance(data, dict):
        reasons = key == "unavailable"  # there, `serial` leads to why there is none
        result = {
            rewritten(name, rewrite): rewritten(value, rewrite, key if reasons else str(name))
            for name, value in data.items()
        }
    elif isinstance(data, BaseModel):
        result = data.model_copy(update={name: rewritten(v, rewrite, name) for name, v in data})
        for name, value in (data.__pydantic_private__ or {}).items():
            setattr(result, name, rewritten(value, rewrite, name))
    elif is_dataclass(data) and not isinstance(data, type):
        parts = {part.name: getattr(data, part.name) for part in fields(data)}
        result = replace(data, **{name: rewritten(v, rewrite, name) for name, v in parts.items()})
    return cast(T, result)


def whole_words(words: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    """Matches any of `words`, the longest first, but not inside a longer word or number."""
    choices = "|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)"
    return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])", flags)
