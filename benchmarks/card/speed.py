"""The parts that compare figures: with a ceiling, with a peer, or with each other."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

import pynvml

from card import ours, readers
from card.bench import Bench, NotMeasured
from card.ours import Ours
from card.table import Row
from gpuaccept.model.metrics import GEMM_TYPES, METRICS

_HOST_COPIES = {"pcie.h2d": "host_to_device_memcpy_ce", "pcie.d2h": "device_to_host_memcpy_ce"}
_BURN_MODES = {"tensor": ["-tc"], "fp32": [], "fp64": ["-d"]}
_PEER_BURN_S = 7


def _shown(value: float, metric: str) -> str:
    return f"{value:.{0 if value >= 1000 else 1}f} {METRICS[metric].unit}"


def _median(runs: list[Ours], metric: str) -> float:
    if values := [run.value(metric) for run in runs if run.measurements(metric)]:
        return median(values)
    raise NotMeasured(f"no run has {metric}")


def _of_ceiling(run: Ours, metric: str, least: float) -> Row:
    target = f"{least:.0%} of the ceiling"
    try:
        value, ceiling = run.value(metric), run.ceiling(metric)
    except NotMeasured as reason:
        return Row(metric, target, str(reason))
    text = f"{_shown(value, metric)}, {value / ceiling:.1%} of {ceiling:.5g}"
    return Row(metric, target, text, "", value >= least * ceiling, [value, ceiling])


def _of_peer(metric: str, value: float, peer: str, theirs: float, least: float) -> Row:
    text = f"{_shown(value, metric)}, {value / theirs:.3f} times"
    beside = f"{peer}: {_shown(theirs, metric)}"
    met = value >= least * theirs
    return Row(metric, f"{least:g} times the peer's", text, beside, met, [value, theirs])


def _whole_command(run: Ours, most_s: int) -> Iterator[Row]:
    name, seconds = run.folder.name, run.output.seconds
    stages = {each.stage: each.duration_s for each in run.evidence}
    text, figures = f"{seconds:.1f} s", {"total": seconds} | stages
    yield Row(f"{name}, whole command", f"{most_s} s", text, "", seconds <= most_s, figures)
    doubts = sorted({check.id for check in run.checks("fail", "error", "missing", "warn")})
    text = f"{run.outcome}: {', '.join(doubts)}" if doubts else run.outcome
    yield Row(f"{name}, verdict", "accepted", text, "", run.output.status == 0)


def quick(bench: Bench) -> Iterator[Row]:
    """The quick level's time and verdict."""
    yield from _whole_command(ours.level(bench, "quick"), 25)


def standard(bench: Bench) -> Iterator[Row]:
    """The standard level's time and verdict, and its burn."""
    run = ours.level(bench, "standard")
    yield from _whole_command(run, 110)
    planned, taken = run.verdict.scope.planned_s or 0, run.output.seconds
    text = f"{planned:g} s, {planned / taken - 1:+.1%}"
    yield Row("scope.planned_s", "within 15%", text, "", abs(planned / taken - 1) <= 0.15, planned)
    yield _of_ceiling(run, "burn.power", 0.98)
    cost = run.value("burn.check_cost")
    yield Row("burn.check_cost", "5% or less", f"{cost:.1f}%", "", cost <= 5, cost)
    signed = run.value("burn.signed")
    yield Row(
        "burn.signed", "780 TFLOP/s", _shown(signed, "burn.signed"), "", signed >= 780, signed
    )
    yield _of_ceiling(run, "burn.signed_power", 0.98)
    yield _of_ceiling(run, "burn.memory_rate", 0.90)
    sent = (
        sum(each.checked_bytes for each in run.integrity if each.test == "burn.host_copies") / 1e12
    )
    yield Row("burn.host_copies", "1 TB each way", f"{sent:.2f} TB", "", sent >= 1, sent)


def ceilings(bench: Bench) -> Iterator[Row]:
    """Memory and FMA against the hardware's ceilings, and the SM census."""
    run = ours.repeat(bench, 1)
    yield _of_ceiling(run, "memory.read", 0.95)
    yield _of_ceiling(run, "memtest.rate", 0.90)
    yield from (_of_ceiling(run, f"fma.{name}", 0.98) for name in ("fp32", "fp64"))
    share = run.value("memtest.coverage")
    yield Row("memtest.coverage", "98% of memory", f"{share:.1f}%", "", share >= 98, share)
    census: dict[str, Any] = run.measurement("census.cycles").context
    reached, count, seconds = census["reached"], census["sm_count"], census["seconds"]
    named = next(test.planted_found for test in run.integrity if test.test == "census.data")
    text = f"{reached} of {count} in {seconds:.2f} s; {'named' if named else 'not named'}"
    met = reached == count and seconds < 1 and bool(named)
    yield Row("SM census", "every SM in under 1 s; a planted bit names its SM", text, "", met)


def repeats(bench: Bench) -> Iterator[Row]:
    """Five fresh runs, in turn with nvbandwidth: host copies, and every headline's spread."""
    runs: list[Ours] = []
    copies: list[dict[str, float]] = []
    for number in range(1, ours.RUNS + 1):
        try:
            runs.append(ours.repeat(bench, number))
            command = ["nvbandwidth", "-t", *_HOST_COPIES.values()]
            text = bench.run(f"nvbandwidth-{number}", command, 4).text
            copies.append({m: readers.nvbandwidth(text, t) for m, t in _HOST_COPIES.items()})
        except NotMeasured as reason:
            yield Row(f"turn {number}", "both run", str(reason))
    for metric in (name for name, each in METRICS.items() if each.kind == "headline"):
        values = [run.value(metric) for run in runs if run.measurements(metric)]
        if len(values) > 1:
            yield _spread(metric, values)
    for metric in _HOST_COPIES:
        if theirs := [each[metric] for each in copies]:
            peer = f"nvbandwidth, median of {len(theirs)}"
            row = _of_peer(metric, _median(runs, metric), peer, median(theirs), 0.97)
            close = abs(_median(runs, metric) / median(theirs) - 1) <= 0.03
            yield row._replace(target="within 3% of the peer's", met=close)


def _spread(metric: str, values: list[float]) -> Row:
    spread = (max(values) - min(values)) / median(values)
    text = f"{spread:.2%} of {_shown(median(values), metric)}"
    row = Row(f"{metric}, range of {len(values)} runs", "", text, figures=values)
    if metric.startswith(("memory.", "fma.")):
        return row._replace(target="0.5%", met=spread <= 0.005)
    return row


def babelstream(bench: Bench) -> Iterator[Row]:
    """Memory copy and triad beside BabelStream, on arrays of the same size."""
    runs = ours.so_far(bench)
    doubles = int(runs[0].measurement("memory.copy").parameters["bytes"] or 0) // 8
    command = ["cuda-stream", "--csv", "--arraysize", str(doubles), "--numtimes", "100"]
    rates = readers.babelstream(bench.run("babelstream", command, 12).expect_success().text)
    for kernel in ("Copy", "Triad"):
        metric = f"memory.{kernel.lower()}"
        yield _of_peer(metric, _median(runs, metric), f"BabelStream {kernel}", rates[kernel], 1)


def pytorch(bench: Bench) -> Iterator[Row]:
    """Sustained GEMM of each type beside PyTorch's."""
    runs = ours.so_far(bench)
    names = [name for name in GEMM_TYPES if runs[0].measurements(f"gemm.{name}")]
    method = runs[0].measurement("gemm.fp32").parameters
    script = Path(__file__).with_name("torch_gemm.py")
    command = [sys.executable, str(script), str(method["size"]), str(method["after_s"]), *names]
    theirs = readers.json_lines(bench.run("pytorch", command, 28).text)
    for name in GEMM_TYPES:
        metric, peer = f"gemm.{name}", f"PyTorch {theirs['version']}"
        if name in theirs:
            yield _of_peer(metric, _median(runs, metric), peer, theirs[name], 0.98)
        else:
            yield Row(metric, "0.98 times the peer's", "one side has no figure")


@cache
def _card() -> Any:
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByIndex(0)


def _watts() -> float:
    with suppress(pynvml.NVMLError):
        return float(pynvml.nvmlDeviceGetPowerUsage(_card())) / 1e3
    return 0


def burn(bench: Bench) -> Iterator[Row]:
    """The burn's power beside gpu-burn's. Throughput is only shown: the data types differ."""
    run = ours.level(bench, "standard")
    work = run.measurement("burn.throughput")
    power = {}
    for mode, flags in _BURN_MODES.items():
        command = ["gpu_burn", *flags, "-m", "8192", "-stts", "1", str(_PEER_BURN_S)]
        try:
            output = bench.run(f"gpu-burn-{mode}", command, _PEER_BURN_S + 5, watch=_watts)
            rate = readers.gpu_burn(output.text)
            power[mode] = readers.loaded_power(output.watched)
        except NotMeasured as reason:
            yield Row(f"burn beside gpu-burn {mode}", "it runs", str(reason))
            continue
        text = f"{run.value('burn.power'):.0f} W, {work.value:.0f} TFLOP/s"
        text += f" in {work.parameters['precision']}"
        beside = f"{power[mode]:.0f} W, {rate:.0f} TFLOP/s"
        yield Row(f"burn beside gpu-burn {mode}", "", text, beside, None, [power[mode], rate])
    if power:
        hottest = max(power, key=power.__getitem__)
        peer = f"gpu-burn {hottest}"
        yield _of_peer("burn.power", run.value("burn.power"), peer, power[hottest], 0.98)
