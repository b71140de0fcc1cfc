"""nccl-tests. Only a large all-reduce, with NCCL left to itself, is what we measure."""

import re
from functools import cache
from statistics import median
from typing import NamedTuple

from gpuaccept.logs.block import Block, Figure, Gpus, Method, Result, Tool
from gpuaccept.logs.phrases import (
    ADDRESS,
    NUMBER,
    cause_of,
    name_at,
    put_address,
    put_name,
    read_crash,
)
from gpuaccept.model.record import Scalar
from gpuaccept.model.units import GIB, MIB

_RANK = (
    r"Rank (\d{1,5}) (?:Group \d{1,5} )?(?:Pid \d{1,10} )?on ([\w.-]{1,100}) "
    rf"device (\d{{1,3}}) \[(0x[0-9a-f]{{1,2}}|{ADDRESS})\] "
)
_FAILURE = r"Test (NCCL|CUDA) failure \S{1,200} '[^']{1,200}'?"
_WARNING = (
    r"NCCL WARN (?:Cuda failure \d{0,4} ?'[\w ]{1,80}'|Failed to bind NVLink SHARP"
    r"|NET/IB\w? ?: ?Got (?:completion|async event)|Call to ibv_\w{1,30} failed)"
)
_NVLS = re.compile(r"nvls\.cc:\d{1,5} (?:\(\w{1,60}\) )?NCCL WARN|Failed to bind NVLink SHARP")
_HAMPERED = re.compile(
    r"(NCCL_(?:P2P_DISABLE|SHM_DISABLE|IB_DISABLE|TESTS_SPLIT(?:_MASK)?|P2P_LEVEL|PROTO|MAX_CTAS"
    r"|MAX_NCHANNELS))(?:=\"?| set by environment to )(?!0[\". ]|0x0 |NVL|SYS|(?i:simple))"
)
_TYPE = r"(?:u?int(?:8|32|64)?|half|float|double|bfloat16|f8e\dm\d|char)"
_TIME = r"\d{1,12}(?:\.\d{1,6})?(?:e[-+]\d\d)?"
_RATE = r"\d{1,6}(?:\.\d{1,3})?"
_HALF = rf" ({_TIME}) ({_RATE}) ({_RATE}) ({_TIME}|N/A)(?![\w.])"
_START = rf" (\d{{1,13}}) \d{{1,13}} ({_TYPE})(?: ([a-z]{{3,6}}))?"
_EXTRA = rf"(?: {_TIME}){{4}}(?=(?: {_TIME}){{3}} (?:\d|N/A))"  # a per-iteration report's columns
_HALVES = rf"{_HALF}(?:(?:{_EXTRA})?{_HALF})?"
_ROW = re.compile(rf"{_START}(?: (-1))?{_HALVES}")
_ROOTED_ROW = re.compile(rf"{_START} (-?\d{{1,5}}){_HALVES}")
_SATURATING, _OURS = 256 * MIB, GIB


class _Row(NamedTuple):
    size: int
    datatype: str
    operation: str | None
    root: str | None
    time_us: float
    halves: list[tuple[str, ...]]  # time, algbw, busbw and wrong values: out of place, then in
    at: int


@cache
def _method(metric: str, what: str) -> Method:
    return Method(metric, what, "GB/s")


def read(block: Block) -> None:
    text = block.text
    for match in re.finditer(_RANK, text):
        gpu = block.gpu(int(match[1]), match.start())
        gpu.host, gpu.index = match[2], int(match[3])
        put_address(gpu, match[4], match.start(4))
        put_name(gpu, name_at(block, match.end()), match.end())
    block.put("libraries.nccl", re.search(r"NCCL version (\d{1,2}\.\d{1,2}\.\d{1,2})\b", text))
    gpus = tuple(gpu.key for gpu in block.gpus)
    layout = _ROOTED_ROW if " root time " in text else _ROW
    tick = 1000 if " bytes N type " in text else 1  # until 2018, times were in milliseconds
    rows = list(filter(None, (_row(match, tick) for match in layout.finditer(text))))
    what, metric = _collective(block, rows)
    _file(block, gpus, rows, what, metric)
    if "Using network Socket" in text and len({gpu.host for gpu in block.gpus}) > 1:
        at = text.index("Using network Socket")
        block.say("caution", "went between the hosts by TCP, not RDMA", at, "tcp_fallback")
    if average := re.search(rf"Avg bus bandwidth ?: ({NUMBER})(?![\w.])", text):
        method = _method("logged.collective", f"{what}, average over all sizes")
        block.figures.append(Figure(method, gpus, average[1], average.start(1)))
    _read_verdict(block, gpus, rows)


def _row(match: re.Match[str], tick: int) -> _Row | None:
    size, datatype, operation, root, *cells = match.groups()
    halves = [tuple(cells[start : start + 4]) for start in (0, 4) if cells[start]]
    time, algbw = tick * float(halves[0][0]), float(halves[0][1])
    # The columns are in their places only if size over time gives the rate.
    if time <= 0 or abs(int(size) / time / 1e3 - algbw) > 0.02 + 0.06 * algbw:
        return None
    return _Row(int(size), datatype, operation, root, time, halves, match.start(1))


def _collective(block: Block, rows: list[_Row]) -> tuple[str, str | None]:
    """Its name, and the metric that it can stand for."""
    before = block.before
    names = re.findall(r"\b([a-z_]{4,20})_perf", before + block.text[:200])
    name, ranks = names[-1] if names else "", len(block.gpus)
    hosts = len({gpu.host for gpu in block.gpus})
    if hosts > 1:  # people cut a long listing of ranks down to its ends
        ranks = max(gpu.key for gpu in block.gpus) + 1
    ratios = [float(r.halves[0][2]) / a for r in rows if (a := float(r.halves[0][1])) > 1]
    fits = ranks > 1 and ratios and abs(median(ratios) - 2 * (ranks - 1) / ranks) < 0.02
    reduces = any(row.operation not in (None, "none") and row.root in (None, "-1") for row in rows)
    unchecked_in_place = any(
        len(r.halves) > 1 and r.halves[1][3] == "N/A" != r.halves[0][3] for r in rows
    )
    if not name and fits and reduces and not unchecked_in_place:  # sendrecv fits too, on two ranks
        name = "all_reduce"
    what = f"{name or 'a collective'} on {ranks or 'unknown'} ranks"
    what += f" of {hosts} hosts" * (hosts > 1)
    if hampered := _HAMPERED.search(block.command("_perf")) or _HAMPERED.search(block.text):
        return f"{what}, with {hampered[1]} set", None
    metric = "allreduce.busbw" if hosts == 1 else "internode.allreduce"
    return what, metric if name == "all_reduce" and fits else None


def _file(block: Block, gpus: Gpus, rows: list[_Row], what: str, stands: str | None) -> None:
    summed = [row.size for row in rows if row.operation == "sum" and row.size >= _SATURATING]
    nearest = min(summed, key=lambda size: max(size / _OURS, _OURS / size), default=None)
    for row in rows:
        named = f"{what}, {row.datatype} {row.operation or ''}".strip()
        (_, algbw, busbw, _), *in_place = row.halves
        context: dict[str, Scalar] = {"time_us": row.time_us, "algbw_gbs": float(algbw)}
        for half in in_place:
            context |= {"in_place_algbw_gbs": float(half[1]), "in_place_busbw_gbs": float(half[2])}
        sound = None if _wrong(row) else stands
        metrics = ["curve.allreduce" if sound == "allreduce.busbw" else "logged.collective"]
        if sound and row.size == nearest and row.operation == "sum":
            metrics.append(sound)
        for metric in metrics:
            block.figures.append(
                Figure(_method(metric, named), gpus, busbw, row.at, row.size, context)
            )


def _wrong(row: _Row) -> int:
    """Older versions print the largest error here, as `2e-07`, where newer ones count."""
    counts = (half[3] for half in row.halves)
    return sum(int(float(count)) for count in counts if count.isdecimal() or "e+" in count)


def _out_of_bounds(verdict: re.Match[str]) -> int:
    return max(int(verdict[1]), int(verdict[2] == "FAILED"))


def _read_verdict(block: Block, gpus: Gpus, rows: list[_Row]) -> None:
    text = block.text
    failure = re.search(_FAILURE, text)
    if not failure and "Out of bounds values" not in text:  # NCCL survives some of its warnings
        failure = re.search(_WARNING, text)
    if failure:
        is_nvls = _NVLS.search(block.before[-100:] + text)
        cause = cause_of(failure[0], "nvls_error" if is_nvls else "tool_failed")
        block.fault(cause, failure[0], failure.start(), "allreduce")
    elif warning := re.search(_WARNING, text):
        block.say("caution", f"printed '{warning[0]}'", warning.start(), "nccl_error")
    if (begun := len(re.findall(_START, text))) > len(rows):
        block.unread(f"{begun - len(rows)} of its rows are cut short or mixed with other output", 0)
    if floor := re.search(rf"Avg bus bandwidth ?: {NUMBER} FAILED", text):
        block.fault("tool_failed", floor[0], floor.start(), "allreduce")
    verdicts = re.finditer(r"Out of bounds values ?: (\d{1,20}) (OK|FAILED)", text)
    bounds = max(verdicts, key=_out_of_bounds, default=None)  # of runs whose banners were cut
    wrong = [row for row in rows if _wrong(row)]
    errors = sum(map(_wrong, wrong)) or (_out_of_bounds(bounds) if bounds else 0)
    is_off = "validation: 0" in text[:300]  # some versions then print zeros
    checked = [row for row in rows if row.halves[0][3] != "N/A" and not is_off]
    if errors or (bounds and checked):
        printed, at = (bounds[0], bounds.start()) if bounds else ("#wrong", wrong[0].at)
        size = sum(row.size for row in checked)
        block.results.append(
            Result("allreduce.data", "nccl-tests", gpus, errors, printed, at, size)
        )
    if rows and not checked:
        block.unchecked(rows[0].at, "allreduce")
    if not bounds and not failure and not read_crash(block, "allreduce"):
        block.cut_or_hung("it ends before its verdict", 0, "allreduce")


TOOL = Tool(
    "nccl-tests",
    read,
    "cuda",
    opens=(r"Collective test starting: ", r"nThread \d{1,3} nGpus \d"),
    own=r"Avg bus|Collective test|nccl-tests version|.{0,200}NCCL INFO|\S{1,80}: Test \w{3,4} fail",
    jargon=r"busbw|#wrong|Failed to open libibverbs",
    marks=(
        _RANK,
        _FAILURE,
        _WARNING,
        r"size count type [a-z ]{0,12}time algbw",
        r"Out of bounds values ?:",
    ),
)
