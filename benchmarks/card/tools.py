"""The parts that put our kernels under NVIDIA's profiler and sanitizer."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from card import ours, readers
from card.bench import Bench, NotMeasured
from card.table import Row
from gpuaccept.model.settings import make_settings

PROBE = [sys.executable, str(Path(__file__).with_name("probe.py"))]
_LEAVE_THE_CARD_ALONE = ["--clock-control", "none", "--cache-control", "none"]
_SANITIZED = {
    "memcheck": ("memcheck", ["small_kernels", "small_census", "small_products"]),
    "initcheck": ("initcheck", ["small_kernels", "small_census"]),
    "racecheck": ("racecheck", ["small_census"]),
    "planted overrun": ("memcheck", ["overrun"]),
}


def occupancy(bench: Bench) -> Iterator[Row]:
    """Achieved occupancy of each launch shape beside Nsight Compute's."""
    run = ours.level(bench, "standard" if bench.has_run("standard") else "quick")
    kernels = make_settings({}).sweep_kernels
    names = "|".join(kernel.kernel for kernel in kernels.values())
    command = ["ncu", *_LEAVE_THE_CARD_ALONE, "--csv", "--metrics", readers.OCCUPANCY]
    command += ["--kernel-name", f"regex:^({names})$", *PROBE, "shapes"]
    profiled = readers.ncu_occupancy(bench.run("ncu", command, 12).text)
    for name, kernel in kernels.items():
        pairs = {}
        for found in run.measurements("sweep.time"):
            block, value = str(found.parameters["block"]), found.context["achieved_occupancy"]
            x, y, *_ = map(int, f"{block}x1".split("x"))
            theirs = profiled.get((kernel.kernel, (x, y)))
            if found.parameters["kernel"] == name and isinstance(value, float) and theirs:
                pairs[block] = (value, theirs)
        what, target = f"occupancy, {name}", "within 8 points"
        if len(pairs) < len(kernel.blocks):
            yield Row(what, target, f"only {len(pairs)} shapes have both figures", figures=pairs)
            continue
        gap = max(abs(value - theirs) for value, theirs in pairs.values())
        text, beside = (
            " ".join(f"{each:.0f}" for each in side) for side in zip(*pairs.values(), strict=True)
        )
        text += f"%, at most {gap:.1f} points off"
        yield Row(what, target, text, f"Nsight Compute: {beside}%", gap <= 8, pairs)


def _sanitize(bench: Bench, name: str) -> Row:
    tool, jobs = _SANITIZED[name]
    planted = jobs == ["overrun"]
    what, target = f"compute-sanitizer, {name}", "found" if planted else "clean"
    command = ["compute-sanitizer", "--tool", tool, "--report-api-errors", "no"]
    if tool == "memcheck":
        command += ["--padding", "4096"]  # or an overrun may land in the next buffer
    command += [*PROBE, *jobs]
    try:
        output = bench.run(f"sanitizer-{name.replace(' ', '-')}", command, 15)
        errors = readers.sanitizer_errors(output.text)
        if not errors:  # which counts only if the kernels ran
            readers.json_lines(output.expect_success().text)
    except NotMeasured as reason:
        return Row(what, target, str(reason))
    met = "Invalid __global__ write" in output.text if planted else not errors
    return Row(what, target, f"errors: {errors}", "", met, errors)


def sanitizer(bench: Bench) -> Iterator[Row]:
    """Every kernel under compute-sanitizer, on small and ragged sizes."""
    with ThreadPoolExecutor(len(_SANITIZED)) as pool:  # nothing is timed here
        yield from pool.map(lambda name: _sanitize(bench, name), _SANITIZED)
