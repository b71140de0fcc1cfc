"""Fits every table of a page to its window or its paper.

On a phone, narrow.css turns a wide one's rows into blocks. A table gives its heads to the style
sheet once, so its size does not grow with its rows.
"""

import re

from markupsafe import Markup

MOST_COLUMNS = 40  # narrow.css has a rule for each
_FIT = 3  # columns of text that fit a phone
_FIT_IN_A_GRID = 9  # of signs or short figures, in a table of class `grid`
# The first such column goes beside the row's name.
_RESULTS = ("Result", "Status", "State", "Verdict")
# Text is escaped by now, so only a template can have written these tags.
_TABLE = re.compile(r'<table(?: class="([^"]*)")?>(\s*<thead>.*?</thead>)', re.DOTALL)
_HEAD = re.compile(r"<th(?: [^>]*)?>(.*?)</th>", re.DOTALL)
_WIDENING = re.compile(r'<div class="scroll.*?</table>', re.DOTALL)
_CELL = re.compile(r"<(t[hd])( [^>]*)?>(.*?)(?=</\1>)", re.DOTALL)
_TAG = re.compile(r"<[^>]*>")
_LONG_WORD = re.compile(r"\S{21}")  # a port's GUID has 19 characters


def css_string(text: str) -> str:
    """A quoted CSS string that no text can end, nor the element or attribute around it."""
    return "'" + re.sub(r"[^\w ,.:]", lambda match: f"\\{ord(match[0]):06x} ", text) + "'"


def stacked(html: Markup) -> Markup:
    breakable = _WIDENING.sub(lambda table: _CELL.sub(_marked_if_long, table[0]), str(html))
    return Markup(_TABLE.sub(_with_heads, breakable))


def _marked_if_long(cell: re.Match[str]) -> str:
    """A long word, such as a host's full name or a URL, would push later columns off the page.

    Only its cell may break words: if every cell could, a table would squeeze its short ones too.
    """
    if not _LONG_WORD.search(_TAG.sub(" ", cell[3])):
        return cell[0]
    return f"<{cell[1]}{cell[2] or ''} data-long>{cell[3]}"


def _with_heads(table: re.Match[str]) -> str:
    classes = (table[1] or "").split()
    heads = [Markup(head.replace("<", " <")).striptags() for head in _HEAD.findall(table[2])]
    if len(heads) <= (_FIT_IN_A_GRID if "grid" in classes else _FIT):
        return table[0]
    result = next((head for head in heads if head in _RESULTS), None)
    style = ";".join(
        f"--o{column}:2" if head == result else f"--h{column}:{css_string(head)}"
        for column, head in enumerate(heads, 1)
        if head
    )
    return f'<table class="{" ".join([*classes, "stacked"])}" style="{style}">{table[2]}'
