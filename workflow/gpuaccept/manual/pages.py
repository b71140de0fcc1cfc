"""Each generated file, and its text."""

from pathlib import Path

from gpuaccept.manual.checks import checks_page
from gpuaccept.manual.models import models_page
from gpuaccept.manual.schemas import MODELS, schema_text
from gpuaccept.manual.settings import settings_page
from gpuaccept.model.bundle import ROOT

DOCS = ROOT / "docs"


def generated() -> dict[Path, str]:
    models, settings = DOCS / "models.md", DOCS / "configuration.md"
    return {
        DOCS / "checks.md": checks_page(),
        models: models_page(models.read_text(encoding="utf-8")),
        settings: settings_page(settings.read_text(encoding="utf-8")),
        **{DOCS / "schemas" / f"{name}.schema.json": schema_text(name) for name in MODELS},
    }
