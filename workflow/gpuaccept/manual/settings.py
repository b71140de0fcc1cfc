"""The table of keys in docs/configuration.md, from the settings' own declarations."""

import re

from gpuaccept.manual.tables import table
from gpuaccept.model.settings import ABOUT, make_settings

_TABLE = re.compile(r"^\| Key \| Default \| Meaning \|\n(\|.*\n)*", re.MULTILINE)


def settings_page(page: str) -> str:
    defaults = make_settings({}).model_dump(mode="json")
    shown = {key: f"`{it}`" for key, it in defaults.items() if isinstance(it, str | int)}
    rows = ((f"`{key}`", shown.get(key, ""), about.text) for key, about in ABOUT.items())
    return _TABLE.sub(lambda found: table(("Key", "Default", "Meaning"), rows) + "\n", page)
