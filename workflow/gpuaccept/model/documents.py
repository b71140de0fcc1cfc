"""The one reader of files that people write: text, then YAML, then a validated form.

Every YAML scalar stays text until a form says what it is, so `580.10`, `007` and `no` are never
turned into something else on the way.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.errors import UsageError
from gpuaccept.model.record import Reading
from gpuaccept.model.units import MIB, show_bytes

MAX_BYTES = 4 * MIB
MAX_DEPTH = 20
MAX_NODES = 200_000  # counted with aliases expanded

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# Signs of a wrong reading: UTF-16 with no mark gives NULs, or pairs a backspace or a line's end.
_MISPAIRED, _MOST_NULS = re.compile("[\u0800\u0a00\u0a0d]"), 0.05
_FOREIGN_BYTES = {
    "windows-1252": rb"[\xc2-\xd1][\x80-\xbf]|[\xc0-\xff][\x80-\xff]{2}",  # as of UTF-8
    "utf-16": rb"[ -~]{4}\n(?!\0)|[ -~]{24}",  # what another shell appended
}
_CURLY_QUOTED = re.compile(r"[\u201c\u201e\u2018]([^\u201c\u201d]*)[\u201c\u201d\u2019]")
# Only where a thousand times as much is a likely figure too: not 3.100 TB/s, nor 24.000 GB/s.
_MAYBE_GROUPED = re.compile(
    r"(?!\d\d+\.\d+ *(?:Gi?B|TFLOP|W))"
    r"([1-9]\d{0,2})\.(\d\d0) *([MG]i?B(?:/s)?|[GT]FLOP(?:/s|S)|MHz|W)"
)
_WRONG_TYPE = {
    "string_type": "expected one value as text",
    "list_type": "expected a list",
    "dict_type": "expected keys with values",
    "model_type": "expected keys with values",
    "int_parsing": "expected a whole number",
    "float_parsing": "expected a number",
    "bool_parsing": "expected true or false",
}
M = TypeVar("M", bound=BaseModel)


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # Asking for the limit at once would allocate it, which costs more than a small file.
            data = file.read(first := min(os.fstat(file.fileno()).st_size, limit) + 1)
            data += file.read(limit + 1 - first) if len(data) == first else b""
    except OSError as error:
        raise UsageError(f"{path}: cannot read it: {error.strerror}") from None
    if len(data) > limit:
        raise UsageError(f"{path}: larger than the limit of {show_bytes(limit)}")
    return data


def decode(data: bytes, where: object = "the file") -> str:
    """Text as editors and shells save it: UTF-8, UTF-16 or Windows-1252, any line ends."""
    import chardet

    encoding = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data) + 1, no_match_encoding=None
    )["encoding"]
    text = data.decode(encoding, errors="replace") if encoding else ""  # its end may be cut off
    if not encoding or _MISPAIRED.search(text) or text.count("\0") > _MOST_NULS * len(text):
        raise UsageError(f"{where}: it is not text, or its encoding is unclear. Save it as UTF-8")
    if any(re.search(b, data) for name, b in _FOREIGN_BYTES.items() if name in encoding.lower()):
        raise UsageError(f"{where}: its encoding is mixed, or none that is read. Save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class _Builder:
    """Builds plain data from YAML events, within the limits above."""

    def __init__(self, events: Iterator[Any]) -> None:
        self.events = events
        self.anchors: dict[str, tuple[Any, int]] = {}
        self.nodes = 0

    def node(self, event: Any, depth: int) -> Any:
        start = self.nodes
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise _at(event, f"the alias '{event.anchor}' has no anchor; quote a leading *")
            value, size = self.anchors[event.anchor]
            self.count(event, size)
            return value
        self.count(event, 1)
        if depth > MAX_DEPTH:
            raise _at(event, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style else _unquoted(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self.node(child, depth + 1) for child in self.children()]
        else:
            value = self.mapping(depth + 1)
        if event.anchor:
            self.anchors[event.anchor] = (value, self.nodes - start)
        return value

    def mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self.children():
            key, value = self.node(event, depth), self.node(next(self.events), depth)
            if not isinstance(key, str):
                raise _at(event, "a key must be plain text")
            if key in own:
                raise _at(event, f"duplicate key '{key}'")
            if key != "<<":
                own[key] = value
                continue
            for part in value if isinstance(value, list) else [value]:
                if not isinstance(part, dict):
                    raise _at(event, "'<<' merges mappings only")
                merged = part | merged
        return merged | own

    def children(self) -> Iterator[Any]:
        for event in self.events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            yield event

    def count(self, event: Any, nodes: int) -> None:
        self.nodes += nodes
        if self.nodes > MAX_NODES:
            raise _at(event, f"more than the limit of {MAX_NODES:,} values, aliases expanded")


def _unquoted(event: Any) -> str | None:
    """A value that has no quotes, or only a word processor's."""
    text: str = event.value
    if number := _MAYBE_GROUPED.fullmatch(text):
        whole, rest, unit = number.groups()
        either = f"{whole}{rest} {unit} or {float(f'{whole}.{rest}'):g} {unit}"
        raise _at(event, f"the point in '{text}' may be a separator of thousands: write {either}")
    quoted = _CURLY_QUOTED.fullmatch(text)
    return quoted[1] if quoted else None if text in _NULLS else text


def _at(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def parse_yaml(text: str, where: str) -> Any:
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    try:
        builder = _Builder(iter(yaml.parse(text, Loader=_Loader)))
        roots = [builder.node(e, 1) for e in builder.events if isinstance(e, yaml.NodeEvent)]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        written = "".join(text.split("\n")[line : line + 1])
        hint = " (indent with spaces, not tabs)" if written.lstrip(" ").startswith("\t") else ""
        if re.search(r":\s+(?:[>|]=?\s*\d|\*(?:\W|$))", written):
            hint = " (put quotes around a value that starts with > or *)"
        if "expected ','" in str(error.problem) and re.search(r"\w[\[{]", written):
            hint = " (put quotes around a value that has [ or { in it)"
        if "escape character" in str(error.problem):
            hint = " (put single quotes around a value that has a backslash)"
        if written.startswith("```"):
            hint = " (remove Markdown's ``` lines)"
        raise UsageError(f"{where}, line {line + 1}: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise UsageError(f"{where}: not YAML text: {str(error).splitlines()[0]}") from None
    documents = [root for root in roots if root is not None]
    if len(documents) > 1:
        raise UsageError(f"{where}: holds several YAML documents; remove the inner '---'")
    return documents[0] if documents else None


def read_yaml(path: Path) -> Any:
    """Shipped files are UTF-8, so a command that reads no user's file never loads chardet."""
    data = read_bytes(path)
    text = data.decode() if path.is_relative_to(CONFIG) else decode(data, path)
    return parse_yaml(text, str(path))


def explain(error: ValidationError) -> str:
    """The first problem, with the key that it is about."""
    first = error.errors()[0]
    key = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"]).lstrip(".")
    if first["type"] == "value_error":
        problem = str(first["ctx"]["error"])
    elif first["type"] == "missing":
        problem = "this key is required"
    else:
        problem = f"{_WRONG_TYPE.get(first['type'], first['msg'])}, got {first['input']!r:.60}"
    return f"{key}: {problem}" if key else problem


def validate(form: type[M], data: Any, where: str, reading: Reading | None = None) -> M:
    try:
        return form.model_validate(data, context=reading)
    except ValidationError as error:
        raise UsageError(f"{where}: {explain(error)}") from None


def read_form(form: type[M], path: Path, reading: Reading | None = None) -> M:
    data = read_yaml(path)
    if data is None:
        raise UsageError(f"{path}: the file is empty")
    return validate(form, data, str(path), reading)
