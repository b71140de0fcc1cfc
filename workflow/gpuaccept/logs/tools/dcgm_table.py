"""`dcgmi diag` as a table, of versions 2 to 4."""

import re
from collections.abc import Iterator

from gpuaccept.logs.block import Block, Tool
from gpuaccept.logs.phrases import DRIVER
from gpuaccept.logs.tools.dcgm_results import Outcome, file_outcomes, named_gpus

_WORD = r"(Pass|Fail|Warn|Skip|Not Run)"
_STATUS = re.compile(
    rf"(?:([A-Za-z]{{3,8}}) ?(\d{{1,3}}): )?{_WORD}(?: - (All|[GC]PUs?: [\d, ]*))?$"
)
_MESSAGE = re.compile(r"(Warning|Error|Info)(?:: ?([A-Za-z]{3,8}) ?(\d{1,3}))?$")
_CELL = re.compile(r"\|([^|]{0,200})")
_RULE = re.compile(r"[-+=]{4}")
_END = re.compile(r" \+-{5,60}\+-{5,90}\+(?! \|)")
_STOPPED = (
    r"Error: Unable to complete diagnostic",
    r"Error: Diagnostic c(?:an only|ould not) be",
    r"Error: Unsupported entities are indicated",
    r"MIG configuration is incompatible with the diagnostic",
    r"Error: unable to establish a connection to the specified host",
    r"Error: Unable to start an embedded host engine",
)
_TESTS = (  # by which a lone row is known
    "Inforom|Page Retirement(?:/Row Remap)?|Persistence Mode|Graphics Processes|Denylist"
    "|NVML Library|CUDA Main Library|Permissions and OS Blocks|Environment Variables"
    "|Fabric Manager|software|memory|diagnostic|nvbandwidth|pcie|memory_bandwidth|targeted_stress"
    "|targeted_power|memtest|pulse_test|eud"
)
_WRAPPED_AT = 45
_UNNAMED = "a test"

Row = tuple[str, str, int]


def read(block: Block) -> None:
    text = block.text
    block.put("driver_version", re.search(rf"Driver Version Detected \| ({DRIVER}) ", text))
    block.put("libraries.dcgm", re.search(r"DCGM Version \| (\d{1,2}\.[\d.]{1,8}) ", text))
    if stopped := re.search("|".join(_STOPPED), text):
        block.fault("tool_failed", stopped[0], stopped.start(), None)
    rows = _joined(_rows(block))
    devices = next((value for label, value, _ in rows if label == "GPU Device IDs Detected"), "")
    outcomes = _outcomes(rows)
    file_outcomes(block, outcomes, named_gpus(block, len(devices.split(",")) if devices else 0))
    if rows:
        block.taken.append(last := rows[-1][2])
        if not _END.search(text, last):
            block.cut("its table has no end: the log is cut short", last, None)


def _rows(block: Block) -> Iterator[Row]:
    """A label, which is empty where a row goes on from the last, and a value."""
    start = block.source.flat.rfind("|", max(block.start - 40, 0), block.start)
    label = block.source.flat[start + 1 : block.start].strip() if start >= 0 else ""
    label = "" if _RULE.search(label) else label
    for cell in _CELL.finditer(block.text):
        words = cell[1].strip()
        if "\n" in block.lined(*cell.span(1)) and not _STATUS.match(words):  # between two rows
            words = block.lined(*cell.span(1)).partition("\n")[0].strip()
        is_value = label or not block.text[cell.end() + 1 : cell.end() + 3].strip(" |+")
        if not words or _RULE.match(words):
            label = ""
        elif is_value or _STATUS.match(words):
            yield label, words, cell.start(1)
            label = ""
        else:
            label = words


def _joined(rows: Iterator[Row]) -> list[Row]:
    joined: list[Row] = []
    was_full = False
    for label, value, at in rows:
        if label or not joined or _STATUS.match(value):
            joined.append((label, value, at))
        elif len(joined[-1][1]) < 1000:
            label, start, at = joined.pop()
            joined.append((label, start + " " * (not was_full) + value, at))
        was_full = len(value) >= _WRAPPED_AT
    return joined


def _outcomes(rows: list[Row]) -> list[Outcome]:
    outcomes: list[Outcome] = []
    test, first, is_warning = _UNNAMED, 0, False
    for label, value, at in rows:
        if told := _MESSAGE.match(label):
            if told[1] != "Info":
                outcomes += _attach(outcomes[first:][-70:], test, told, value, at)
        elif status := _STATUS.match(value):
            if label:
                test, first, is_warning = label[:40], len(outcomes), value == "Warn"
            kind, number, word, which = status.groups("")
            listing = number if kind == "GPU" else which if which.startswith("GPU") else ""
            gpus = tuple(map(int, re.findall(r"\d{1,3}", listing)))
            if kind and word == "Fail" and is_warning:
                word = "Warn"  # version 4 tells the two apart only in the test's own row
            outcomes.append(Outcome(test, word.lower().replace("not run", "skip"), gpus, at))
    return outcomes


def _attach(
    own: list[Outcome], test: str, told: re.Match[str], text: str, at: int
) -> list[Outcome]:
    """Give a message to the result that it is about, or make one where a fragment lacks that."""
    named = re.match(r"GPU (\d{1,3}) ", text)
    number = told[3] if told[2] == "GPU" else named and named[1]
    gpus = (int(number),) if number else ()
    about = [each for each in own if gpus and gpus[0] in each.gpus]
    about = about or [each for each in own if each.status in ("fail", "warn")] or own
    if not about:
        return [Outcome(test, "fail" if told[1] == "Error" else "warn", gpus, at, [text])]
    outcome = about[-1] if told[3] or about[0].gpus else about[0]
    if gpus and outcome.gpus != gpus:  # one row for several GPUs, each with a reason of its own
        outcome.gpus = tuple(gpu for gpu in outcome.gpus if gpu not in gpus)
        return [Outcome(test, outcome.status, gpus, at, [text])]
    outcome.messages.append(text)
    return []


TOOL = Tool(
    "dcgmi diag",
    read,
    "nvml",
    opens=(r"Successfully ran diagnostic for group", r"\| Diagnostic \| Result \|"),
    marks=(
        *_STOPPED,
        r"\| DCGM Version \|",
        r"- (?:Deployment|Hardware|Integration|Stress) -{2,20}\+-",
        rf"\| {_WORD} - (?:All|GPUs?: \d)",
        rf"\| GPU ?\d{{1,3}}: {_WORD} ",
        rf"\| (?:{_TESTS}) \| Fail ",
        r"\| Warning: GPU ?\d{1,3} \|",
    ),
    reach=6000,
    jargon=r"\|",
    own=r"[|+]|Running iteration|Passed all \d",
)
