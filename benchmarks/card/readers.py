"""The figures in other tools' output. Each reader refuses output that lacks its figure."""

import csv
import json
import re
from statistics import median
from typing import Any

from card.bench import NotMeasured
from gpuaccept.model.sweep import Dims

OCCUPANCY = "sm__warps_active.avg.pct_of_peak_sustained_active"


def _all(pattern: str, text: str, what: str) -> list[Any]:
    if found := re.findall(pattern, text, re.MULTILINE):
        return found
    raise NotMeasured(f"{what} is not in the output")


def babelstream(text: str) -> dict[str, float]:
    """GB/s by kernel, from --csv."""
    _all(r"^function,.*,max_MB(?:ytes)?_per_sec,", text, "BabelStream's table in MB/s")
    rows = _all(r"^(\w+),\d+,\d+,\d+,([\d.e+]+),", text, "BabelStream's bandwidth")
    return {kernel: float(rate) / 1e3 for kernel, rate in rows}


def nvbandwidth(text: str, test: str) -> float:
    return float(_all(rf"^SUM {test} ([\d.]+)", text, test)[0])


def second_half(values: list[float]) -> float:
    return median(values[len(values) // 2 :])


def gpu_burn(text: str) -> float:
    """TFLOP/s, in the second half of the run."""
    _all(r"GPU 0: OK", text, "gpu-burn's OK")
    rates = _all(r"proc'd: \d+ \((\d+) Gflop/s\)", text, "gpu-burn's rate")
    return second_half([int(rate) / 1e3 for rate in rates])


def loaded_power(watts: list[float]) -> float:
    """The second half of the samples that were nearer to the peak than to idle."""
    if not any(watts):
        raise NotMeasured("no power was sampled")
    threshold = (min(watts) + max(watts)) / 2
    return second_half([each for each in watts if each >= threshold])


def ncu_occupancy(text: str) -> dict[tuple[str, Dims], float]:
    """Percent, of the last launch of each kernel and block, from --csv."""
    found = {}
    for row in csv.DictReader(_all(r'^".*', text, "Nsight Compute's table")):
        if row["Metric Name"] == OCCUPANCY:
            x, y, _ = map(int, re.findall(r"\d+", row["Block Size"]))
            found[row["Kernel Name"].partition("(")[0], (x, y)] = float(row["Metric Value"])
    return found


def sanitizer_errors(text: str) -> int:
    pattern = r"^=+ (?:ERROR|RACECHECK) SUMMARY: (\d+) (?:error|hazard)"
    return int(_all(pattern, text, "compute-sanitizer's summary")[0])


def json_lines(text: str) -> dict[str, Any]:
    """The objects that a script of ours printed, one a line, merged."""
    lines = _all(r'^\{".*\}$', text, "a result")
    return {key: value for line in lines for key, value in json.loads(line).items()}
