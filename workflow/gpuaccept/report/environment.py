"""The Jinja environment of every page. Pages extend base.html.j2 and use parts/marks.html.j2."""

import re
import shlex
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from gpuaccept.model.bundle import TEMPLATES
from gpuaccept.model.units import counted, show_bytes, show_duration
from gpuaccept.model.wording import listed, name_gpus, ranges, sentence
from gpuaccept.report import citing, equipment, links, signing, stacking, words


def render(template: str, **context: Any) -> str:
    return environment().get_template(template).render(**context)


@cache
def environment() -> Environment:
    pages = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
        optimized=False,  # folding constants costs more than it saves in one rendering
    )
    pages.globals |= {"equipment": equipment, "signing": signing, "words": words}
    pages.globals |= {"most_columns": stacking.MOST_COLUMNS}
    pages.globals |= {"part_row": citing.part_row, "row_id": citing.row_id}
    pages.filters |= {
        "bytes": show_bytes,
        "counted": counted,
        "css_string": _css_string,
        "duration": show_duration,
        "figure": words.figure,
        "gpus": name_gpus,
        "hex": hex,
        "href": links.href,
        "listed": listed,
        "prose": _prose,
        "quoted": shlex.quote,
        "ranges": ranges,
        "sentence": sentence,
        "signed": words.signed,
        "stacked": stacking.stacked,
        "utc": words.utc,
    }
    return pages


def _finalize(value: object) -> object:
    if value is None:
        return ""
    return words.printable(value) if type(value) is str else value


def _prose(text: str | None) -> Markup:
    """A sentence in which `commands` are set as code."""
    escaped = str(escape(words.printable(sentence(text or ""))))
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", escaped))


def _css_string(text: str) -> Markup:
    return Markup(stacking.css_string(words.printable(text)))
