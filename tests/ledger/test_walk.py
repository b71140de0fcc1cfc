"""The walk in docs/closing.md, as it is written there."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from pypdf import PdfReader

from gpuaccept.archive.folder import load_verdict
from gpuaccept.archive.seal import seal_digest
from gpuaccept.model.bundle import ROOT


def flags(command):
    """With files by their names alone, and without the run's."""
    words = shlex.split(command)[2:]
    return {k: Path(v).name for k, v in zip(words[::2], words[1::2], strict=True) if k != "--run"}


@pytest.mark.slow
@pytest.mark.usefixtures("needs_weasyprint")
def test_six_hosts_a_baseboard_and_a_reseated_card_end_in_a_page_to_sign(tmp_path, environment):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/closing.md").read_text(), re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    statuses = [
        subprocess.run(
            ["sh", "-ec", block], cwd=tmp_path, env=environment() | {"PATH": path}
        ).returncode
        for block in blocks
    ]
    assert statuses == [3, 0, 0]
    runs = tmp_path / "reports/runs"
    first, last = load_verdict(runs / "delivery"), load_verdict(runs / "closed")
    assert [flags(f.retest) for f in first.findings] == list(map(flags, blocks[2].splitlines()[:2]))
    assert (last.verdict, [each.cause for each in last.closed]) == (
        "accept",
        ["bad_sm", "pcie_link"],
    )
    text = "".join(page.extract_text() for page in PdfReader(tmp_path / "closed.pdf").pages)
    signed = "".join(text.partition("Signature")[0].split())
    serials = [gpu.serial for host in last.hosts for gpu in host.gpus]
    facts = ["RMA-7781", "ReseatedGPU2", "atleast3100GB/s", seal_digest(runs / "closed")]
    assert len(serials) == 44 and [each for each in serials + facts if each not in signed] == []
