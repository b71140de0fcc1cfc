"""Runs of gpuaccept itself, made as a user makes them, and the figures in them."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from card.bench import Bench, NotMeasured, Output
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.model.bundle import ROOT
from gpuaccept.model.evidence import Evidence, Integrity, Measurement
from gpuaccept.model.verdict import Check, Verdict

RUNS = 5
IMPOSSIBLE = {"metric": "memory.read", "fail_below": "100000 GB/s"}
_REPEATED_STAGES = "bandwidth,memory,compute"


@dataclass
class Ours:
    folder: Path
    output: Output
    evidence: list[Evidence]
    verdict: Verdict

    @property
    def outcome(self) -> str:
        return f"{self.verdict.verdict}, exit {self.output.status}"

    @property
    def integrity(self) -> list[Integrity]:
        return [record for each in self.evidence for record in each.integrity]

    def measurements(self, metric: str) -> list[Measurement]:
        every = (found for each in self.evidence for found in each.measurements)
        return [found for found in every if found.metric == metric and found.value is not None]

    def measurement(self, metric: str) -> Measurement:
        if found := self.measurements(metric):
            return found[0]
        raise NotMeasured(f"the run {self.folder.name} has no {metric}")

    def value(self, metric: str) -> float:
        return self.measurement(metric).value or 0

    def ceiling(self, metric: str) -> float:
        for check in self.verdict.checks:
            if check.id == metric and check.limit and check.limit.ceiling:
                return check.limit.ceiling
        raise NotMeasured(f"the run {self.folder.name} has no ceiling for {metric}")

    def checks(self, *statuses: str) -> list[Check]:
        return [check for check in self.verdict.checks if check.status in statuses]


def _read(bench: Bench, output: Output) -> Ours:
    folder = bench.folder / "runs" / output.name
    if not (folder / "verdict.json").exists():
        output.expect_success()
    return Ours(folder, output, load_run(folder).evidence, load_verdict(folder))


def _pairs(bench: Bench, name: str, settings: dict[str, str]) -> list[str]:
    settings = settings | {"results": str(bench.folder / "runs"), "run": name}
    if bench.simulate:
        settings["simulate"] = bench.simulate
    return [f"{key}={value}" for key, value in settings.items()]


def measure(bench: Bench, name: str, usual_s: float, **settings: str) -> Ours:
    """The whole command, from Snakemake's start to the sealed report."""
    snakemake = [sys.executable, "-m", "snakemake", "--cores", "1", "--config"]
    command = [*snakemake, *_pairs(bench, name, settings)]
    return _read(bench, bench.run(name, command, usual_s, cwd=ROOT))


def corrupted(bench: Bench, fault: str, usual_s: float, **settings: str) -> Ours:
    script = Path(__file__).with_name("corrupt.py")
    command = [sys.executable, str(script), fault, *_pairs(bench, fault, settings)]
    return _read(bench, bench.run(fault, command, usual_s, cwd=ROOT))


def judge(bench: Bench, name: str, *arguments: str | Path) -> Ours:
    """A command that makes a run from other runs, and needs no GPU."""
    where = ["--results", str(bench.folder / "runs"), "--run", name]
    command = [sys.executable, "-m", "gpuaccept", *map(str, arguments), *where]
    return _read(bench, bench.run(name, command, 5, cwd=ROOT))


def level(bench: Bench, name: str) -> Ours:
    return measure(bench, name, 115 if name == "standard" else 20, level=name)


def repeat(bench: Bench, number: int) -> Ours:
    """One of five fresh runs. To spare the card, some serve twice.

    A standard run can be the first, since its burn comes after all that is compared. The last has
    a limit that no card meets, which bears on its verdict only.
    """
    if number == 1 and bench.has_run("standard") and not bench.has_run("repeat-1"):
        return level(bench, "standard")
    limits = {"limits": json.dumps([IMPOSSIBLE])} if number == RUNS else {}
    return measure(bench, f"repeat-{number}", 40, stages=_REPEATED_STAGES, **limits)


def so_far(bench: Bench) -> list[Ours]:
    """The first of the five, and those of the others that have been made."""
    made = [number for number in range(2, RUNS + 1) if bench.has_run(f"repeat-{number}")]
    return [repeat(bench, number) for number in (1, *made)]
