"""Undo what terminals, mail, editors and web pages did to a log, once, ahead of the readers.

The result has one character between any two words, so a reader sees the same text whether the
line breaks were kept, lost or moved.
"""

import html
import quopri
import re
import unicodedata
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from gpuaccept.logs.wraps import mend_wraps
from gpuaccept.model.documents import decode

_FOR_A_TERMINAL = re.compile(
    rb"\x1b(?:\[[0-?]{0,40}[@-~]|\]\d;[^\0\x07\x1b\n]{0,300}\x07|\(B)(?!\0)|\x08\x08+"
)
_LONE_CODES = b"\a\b\x0f"  # a bell, a backspace and a shift; in UTF-16 they are half a character
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,300}|[()][0-9A-B]|[=>78])")
_COLOUR = r"\[[0-9;]{1,12}m(?![a-z])"  # after an escape character that was lost or spelt out
_SPELT_ESCAPE = r"(?:\^\[|\\033|\\x1b|\\u001b|\\e|ESC|[\u241b\ufffd\u2190])?"
_INVISIBLE = re.compile(r"[\x00-\x08\x0e-\x1f\x7f\xad\u200b-\u200f\u2060\ufeff]")
_TYPOGRAPHY = str.maketrans(
    "\u201c\u201d\u2018\u2019\u2010\u2011\u2013\u2014\u2212\u2502\u2503\u2551\u03bc\u00d7",
    "\"\"''-----|||ux",
)
_IS_HTML = re.compile(r"<(?:html|body|pre|code|br|p|span|div|td|li)\b", re.IGNORECASE)
_HTML_BREAK = re.compile(r"</?(?:br|p|div|pre|tr|td|li|ol|ul|h\d)\b[^<>\n]{0,400}>", re.IGNORECASE)
_HTML_INLINE = re.compile(r"</?(?:span|code|font|a|b|i|u|em|strong)\b[^<>\n]{0,400}>", re.I)
_ENTITY = re.compile(r"&(?:quot|gt|lt|amp|nbsp|#\d{2,3}|#x[0-9a-fA-F]{2});")
_MAIL_LINE = re.compile(r"^(?>(?:.*=\n)*).*=[0-9A-F]{2}.*|^(?>(?:.*=\n)+).*", re.MULTILINE)
_NOTEBOOK_LINE = re.compile(r'^[ \t]*+"(.*)\\n",?$', re.MULTILINE)
_MARKDOWN = re.compile(r"```[a-z]{0,12}$|`|\*\*|\\(?=[-_.\[\]|#*<>+=()!\"])", re.MULTILINE)
_MARGIN = re.compile(
    r"""(?>(?:[ \t]*+(?:
        >++ | \#++(?!wrong) | //++ | /\*++ | [*;%\u2022\u25e6\u00b7]++ | (?:[-+]|--|REM)(?=[ \t]|$)
      | \[?\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d[\d.,]*+(?:Z|[-+]\d\d:?\d\d)?\]?(?![,\d])
      | \[\d\d:\d\d:\d\d[\d.]*+\] | \[\d+,\d+\]<std(?:out|err)>:
      | [IWE]\d{4}\ [\d:.]++\ ++\d++\ [\w.]++:\d++\]
      | [\w./-]{1,80}+(?<=\.log|\.txt|\.out):\d{1,7}:
      | [a-z][\w.-]{0,60}[-_]\d{1,3}\ ++\|
    )\ ?)+)""",
    re.VERBOSE,
)
_LINE_NUMBER = re.compile(
    r"[ \t]*+(\d{1,7})(?:[.:|)]?(?:[ \t]|$)|[:|](?!\d\d:|[01][0-9a-f]\.[0-7] ))"
)
_NO_HOST = r"(?:kernel|kern|NVRM|nvidia-[\w-]{1,20}|Lnk\w{3,4}|State|Rate|(?i:warning|error|info)):"
_HOST_LABEL = re.compile(rf" {{0,4}}(?!{_NO_HOST})([A-Za-z0-9][\w.-]{{0,62}}):(?: |$)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_STRAY_MARGIN = re.compile(r" [>#]++(?= |$)")
_GLUED = re.compile(r"(?<=[\d#])(?=[A-Z][a-z]{3}|CUDA |SUM |NOTE|P2P[= ]|GPU \d|#)")
_RUN_TOGETHER = 300  # characters a line, on average
_TABBED_HEADER = re.compile(
    r'\t[ "]{0,2}[a-z]{3,12}[._][a-z_.]{3,40}(?: \[|"?[\t\n])'
)  # from a spreadsheet
_MOST_LABELS = 5000
_WORD = re.compile(r"[A-Za-z]{2}")


@dataclass(frozen=True)
class Text:
    """A cleaned log. `flat` is `lined` with spaces for its line breaks and tabs."""

    file: str
    host: str | None  # where pdsh or clush labelled the lines
    lined: str
    flat: str
    starts: Sequence[int]  # the offset at which each kept line begins
    numbers: Sequence[int]  # and its number in the file
    days: Sequence[tuple[int, str]] = ()  # the lines from which the time stamps give a new day

    def line(self, offset: int) -> int:
        return self.numbers[max(bisect_right(self.starts, offset) - 1, 0)]


def as_text(data: bytes, file: str) -> str:
    """What a program printed, less what it told its terminal, which is no text in any encoding."""
    printed = _FOR_A_TERMINAL.sub(b"", data)
    return decode(printed if b"\0" in printed else printed.translate(None, _LONE_CODES), file)


def clean(file: str, raw: str) -> Iterator[Text]:
    """One text, or one for each host where several hosts' lines are interleaved."""
    lines = _plain(raw).split("\n")
    numbers: Sequence[int] = array("q", (n for n, line in enumerate(lines, 1) if line))
    lines = [line for line in lines if line]
    for host, own, own_numbers in _by_host(lines, numbers):
        yield _join(file, host, own, own_numbers, finished=raw[-1:].isspace())


def _plain(text: str) -> str:
    """Take out markup and control codes. No line is added or removed."""
    if "quoted-printable" in text[:20_000].lower() or re.search(r"=3D(?:=3D|[ DE])", text):
        text = _MAIL_LINE.sub(_unquote, text)
    if text.count("\\n") > 2:  # output kept in a notebook or a JSON string
        text = _NOTEBOOK_LINE.sub(r"\1", text)
        text = re.sub(r"(?<!\\)\\(?:n(?!v[a-z])|t(?![a-z]{2})|r(?![a-z]))", " ", text)
    if _IS_HTML.search(text):
        text = _HTML_INLINE.sub("", _HTML_BREAK.sub(" ", text))
    kept = ("&lt;", "&amp;") if "<gpu id" in text else ()  # the XML parser's to undo
    text = _ENTITY.sub(lambda m: m[0] if m[0] in kept else html.unescape(m[0]).strip("\n"), text)
    text = _ESCAPE.sub("", text)
    if re.search(_COLOUR, text):
        text = re.sub(_SPELT_ESCAPE + _COLOUR, "", text)
    text = _INVISIBLE.sub("", text)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).replace("\u03bc", "u")
    if len(text) > _RUN_TOGETHER * (text.count("\n") + 1):  # line breaks lost without a trace
        text = _GLUED.sub(" ", text)
    return _MARKDOWN.sub("", text)


def _unquote(match: re.Match[str]) -> str:
    decoded = quopri.decodestring(match[0].encode()).decode(errors="replace")
    return decoded.replace("\n", " ") + "\n" * match[0].count("\n")


def _by_host(
    lines: list[str], numbers: Sequence[int]
) -> Iterator[tuple[str | None, list[str], Sequence[int]]]:
    """Undo `pdsh`, `clush` and `srun --label`, which begin nearly every line with its origin."""
    sample = Counter(m[1] for line in lines[:2000] if (m := _HOST_LABEL.match(line)))
    if sum(n for n in sample.values() if n > 2) < max(0.8 * min(len(lines), 2000), 1):
        yield None, lines, numbers
        return
    groups: dict[str, tuple[list[str], list[int]]] = defaultdict(lambda: ([], []))
    for line, number in zip(lines, numbers, strict=True):
        match = _HOST_LABEL.match(line)
        own, own_numbers = groups[match[1] if match else ""]
        own.append(line[match.end() :] if match else line)
        own_numbers.append(number)
    if len(groups) > _MOST_LABELS:
        yield None, lines, numbers
        return
    for label, group in groups.items():
        task = f"task{label}" if len(groups) > 2 else None
        yield (task if label.isdecimal() else label or None), *group


def _without_margins(lines: list[str]) -> list[str]:
    return [line[m.end() :] if (m := _MARGIN.match(line)) else line for line in lines]


def _drop_line_numbers(lines: list[str]) -> bool:
    """Remove numbers that count up beside words. Those beside figures label a matrix's rows."""
    run: list[tuple[int, int]] = []  # line, and where its number ends
    last, dropped = -2, False

    def settle() -> bool:
        from_the_top = bool(run) and run[0][0] == 0 and last == len(run)
        if len(run) < (2 if from_the_top else 5):
            return False
        rests = [lines[row][end:] for row, end in run]
        alone = not any(rests) and int(lines[run[0][0]].strip(" \t.:|)")) > 0
        if not alone and sum(1 for rest in rests[:200] if _WORD.search(rest)) < min(3, len(run)):
            return False
        for (row, _), rest in zip(run, rests, strict=True):
            lines[row] = rest
        return True

    for row, match in enumerate(map(_LINE_NUMBER.match, lines)):
        if not match:
            continue
        number, near = int(match[1]), bool(run) and row - run[-1][0] <= 2
        if not (near and 0 < number - last <= (3 if len(run) > 16 else 1)):
            if near and len(run) > 1 and run[-1] == (row - 1, len(lines[row - 1])):
                continue  # a numbered line's own text, on the line below its number
            dropped |= len(run) > 1 and settle()
            run.clear()
        run.append((row, match.end()))
        last = number
    return settle() or dropped


def _with_tabs(line: str) -> str:
    return "\t".join(filter(None, (" ".join(cell.split()) for cell in line.split("\t"))))


def _join(
    file: str, host: str | None, lines: list[str], numbers: Sequence[int], finished: bool
) -> Text:
    bodies = _without_margins(lines)
    if _drop_line_numbers(bodies):
        lines, bodies = bodies, _without_margins(bodies)
    joined = mend_wraps(lines, bodies)
    has_cells = bool(_TABBED_HEADER.search("\n".join(bodies)))
    pieces, kept = [], array("q")
    days: list[tuple[int, str]] = []
    for row, body in enumerate(bodies):
        margin = len(lines[row]) - len(body)
        day = margin > 18 and _DAY.search(lines[row], 0, margin)
        if day and not (days and days[-1][1] == day[0]):
            days.append((numbers[row], day[0]))
        piece = _with_tabs(body) if has_cells else " ".join(body.split())
        if " #" in piece or " >" in piece:  # the margins of lines that were run together
            piece = _STRAY_MARGIN.sub("", piece)
        if piece:
            pieces.append(piece if row in joined else piece + "\n")
            kept.append(numbers[row])
    lined = "".join(pieces)
    if not finished:  # readers can tell that the last word may be cut short
        lined = lined.removesuffix("\n")
    starts = array("q", accumulate(map(len, pieces[:-1]), initial=0))
    flat = lined.replace("\n", " ").replace("\t", " ")
    return Text(file, host, lined, flat, starts, kept or [1], days)
