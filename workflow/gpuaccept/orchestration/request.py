"""What the user asked of the Snakefile, as its main process hands that to the first job."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpuaccept.model.errors import UsageError
from gpuaccept.model.record import Record
from gpuaccept.model.settings import UserConfig, overlay
from gpuaccept.model.user_config import anchor, by_key, gather
from gpuaccept.orchestration import adapter
from gpuaccept.pipeline.plan import Plan, make_plan


class Request(Record):
    """The user's words as typed. Snakemake's own reading of them turns 580.10 into 580.1."""

    configfiles: list[Path] = []
    pairs: dict[str, str] = {}
    config: dict[str, Any] = {}  # where there are no words: from a parent workflow, or the API
    folder: Path
    name: str | None = None

    def given(self) -> UserConfig:
        typed = gather(self.configfiles, self.pairs, self.folder)
        return overlay(anchor(self.config, [self.folder]), typed)

    def plan(self) -> Plan:
        return make_plan(self.given(), self.name)

    def choose_stages(self, targets: list[str]) -> None:
        """Stages that are named as targets replace a level's, or a config file's."""
        if "stages" in self.pairs:
            raise UsageError(f"stages: given as a setting and as the target {targets[0]}. Give one")
        self.pairs["stages"] = ",".join(targets)


def request_of(workflow: adapter.Workflow, config: Mapping[str, Any]) -> Request:
    if (typed := adapter.typed_config(workflow)) is None:
        return Request(config=dict(config), folder=Path.cwd())
    files, words = typed
    pairs = by_key((key, text) for key, _, text in (word.partition("=") for word in words))
    return Request(configfiles=files, pairs=pairs, folder=Path.cwd())
