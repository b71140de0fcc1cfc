"""The parts about how stages run: a site's own, eight workers at once, and turns in one process."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

from card import ours
from card.bench import Bench
from card.table import Row

_HERE = Path(__file__).parent
_TORCH = {
    "per": "gpu",
    "command": [sys.executable, str(_HERE / "torch_stage.py")],
    "timeout": "60s",
    "takes": "6s",
    "metrics": {"torch.tflops": {"json": "tflops", "unit": "TFLOP/s"}},
}


def site(bench: Bench) -> Iterator[Row]:
    """A PyTorch script as a site's stage, under a limit that it meets and one that it cannot."""
    for name, limit, status in (("passes", 300, 0), ("fails", 2000, 3)):
        limits = [{"metric": "torch.tflops", "fail_below": f"{limit} TFLOP/s"}]
        given = {"site_stages": json.dumps({"torch": _TORCH}), "limits": json.dumps(limits)}
        run = ours.measure(bench, f"site-{name}", 30, stages="torch", **given)
        text = f"{run.value('torch.tflops'):.0f} TFLOP/s: {run.outcome}"
        yield Row(f"PyTorch, limit {limit} TFLOP/s", name, text, "", run.output.status == status)


def _rounds(bench: Bench, job: str) -> dict[str, float]:
    command = [sys.executable, str(_HERE / "rounds.py"), job, *filter(None, [bench.simulate])]
    return json.loads(bench.run(job, command, 40).expect_success().text.splitlines()[-1])


def workers(bench: Bench) -> Iterator[Row]:
    """What it costs to start one worker, and eight together, all on the one card."""
    for name, value in _rounds(bench, "workers").items():
        yield Row(name, "", f"{value:.2f} s", figures=value)


def pairs(bench: Bench) -> Iterator[Row]:
    """The terms of the p2p, bandwidth and allreduce estimates, with one card as every end."""
    for name, value in _rounds(bench, "pairs").items():
        yield Row(name, "", f"{value:.2f} s", figures=value)
