"""The parts that check what the judge makes of a real card's evidence."""

import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from card import ours
from card.bench import Bench, NotMeasured
from card.table import Row
from card.tools import PROBE
from gpuaccept.archive import layout
from gpuaccept.archive.folder import load_run, write_evidence
from gpuaccept.archive.seal import seal
from gpuaccept.judge import judge

_LOADER_START_S = 20
_FORMAT_1 = Path(__file__).parents[2] / "tests/archive/format1"


def limit(bench: Bench) -> Iterator[Row]:
    """A limit that no card meets."""
    run = ours.repeat(bench, ours.RUNS)
    failed = [check.id for check in run.checks("fail") if check.source == "config"]
    kept = (run.folder / layout.REPORT).exists()
    met = run.output.status == 3 and failed == [ours.IMPOSSIBLE["metric"]] and kept
    text = f"{run.outcome}, {'report kept' if kept else 'no report'}"
    yield Row("an impossible limit", "reject, exit 3, report kept", text, "", met)


def busy(bench: Bench) -> Iterator[Row]:
    """A run while a second process loads the card."""
    with ExitStack() as stack:
        if not bench.has_run("busy"):
            bench.need(15, "busy")
            loader = stack.enter_context(bench.started("loader", [*PROBE, "load"]))
            give_up = time.monotonic() + _LOADER_START_S
            while "loaded_s" not in bench.log("loader").read_text():
                if loader.poll() is not None or time.monotonic() > give_up:
                    raise NotMeasured(f"the second process did not start: {bench.log('loader')}")
                time.sleep(0.1)
        run = ours.measure(bench, "busy", 12, stages="bandwidth")
    causes = sorted({finding.cause for finding in run.verdict.findings})
    met = run.output.status == 4 and "busy" in causes
    yield Row("a busy card", "incomplete, exit 4", f"{run.outcome}: {', '.join(causes)}", "", met)


def order(bench: Bench) -> Iterator[Row]:
    """The evidence against an order for another model."""
    measured = ours.repeat(bench, 1)
    delivered = measured.verdict.hosts[0].gpus[0].model
    model = "H100 SXM" if delivered == "H200 SXM" else "H200 SXM"
    path = bench.folder / "order.yaml"
    path.write_text(f"gpus:\n  - {{model: {model}, count: 1}}\n")
    run = ours.judge(bench, "order", "judge", measured.folder, "--order", path)
    failed = [check.id for check in run.checks("fail") if check.source == "order"]
    met = run.output.status == 3 and bool(failed)
    text = f"{run.outcome}: {', '.join(failed)}"
    yield Row(f"{delivered} against an order for {model}", "reject", text, "", met)


def stored(bench: Bench) -> Iterator[Row]:
    """The standard run, compared with the run of its model by 0.1.0, as if that were its card."""
    new = ours.level(bench, "standard")
    card = new.verdict.hosts[0].gpus[0]
    model = (card.model or "").partition(" ")[0].lower()
    if not model or not (example := _FORMAT_1 / model).is_dir():
        raise NotMeasured("no stored run is of this model")
    earlier = load_run(example)
    for device in filter(None, (each.device for each in earlier.evidence)):
        device.uuid, device.serial = card.uuid, card.serial
    checks = judge(load_run(new.folder), earlier).checks
    missing = [check.id for check in checks if check.status == "missing"]
    count = sum(check.source == "previous" and bool(check.value) for check in checks)
    text = f"{count} compared, {', '.join(missing) or 'none'} missing"
    yield Row("against a run by 0.1.0", "none missing", text, "", count > 0 and not missing)


def _with_slower_reads(run: Path, copy: Path, factor: float) -> Path:
    if not copy.exists():
        shutil.copytree(run, copy, ignore=shutil.ignore_patterns(layout.SUMS))
        for evidence in load_run(copy).evidence:
            for found in evidence.measurements:
                if found.metric == "memory.read" and found.value:
                    found.value *= factor
                    found.samples = [sample * factor for sample in found.samples]
                    write_evidence(copy, evidence)
        seal(copy)
    return copy


def compare(bench: Bench) -> Iterator[Row]:
    """Two runs compared, as they are and with the second's memory.read lowered by 2%."""
    old, new = (ours.repeat(bench, number).folder for number in (1, 2))
    lowered = _with_slower_reads(new, bench.folder / "lowered", 0.98)
    for name, folder, wanted in (("unchanged", new, []), ("lowered", lowered, ["memory.read"])):
        run = ours.judge(bench, f"compare-{name}", "compare", old, folder)
        doubts = run.checks("fail", "warn", "error", "missing")
        flagged = [
            check.id.removesuffix(".previous") for check in doubts if check.source == "previous"
        ]
        compared = any(check.source == "previous" for check in run.verdict.checks)
        target, text = (f"flags {', '.join(ids) or 'nothing'}" for ids in (wanted, flagged))
        met = compared and flagged == wanted
        yield Row(f"compare, {name}", target, f"{run.outcome}, {text}", "", met)
