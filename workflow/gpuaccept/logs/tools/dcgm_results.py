"""What DCGM's diagnostic found, whichever way it was printed."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from gpuaccept.logs.block import Block, Gpus
from gpuaccept.model.imported import RemarkKind
from gpuaccept.model.wording import listed

# By words of DCGM's messages, with the spaces taken out, since its table wraps within words. The
# first that fits decides. A test that fails for any other reason, or for none, rejects.
_REASONS: tuple[tuple[str, RemarkKind, str], ...] = (
    ("fallenoffthebus|xid79", "failure", "gpu_lost"),
    ("remappingfailed|rowremaplimit", "failure", "remap_failed"),
    ("double-bit|uncorrectable|containederror|(?:dueto|witha|_)dbe", "failure", "ecc_error"),
    ("faultymemoryelements|nan-value|miscompare", "failure", "wrong_results"),
    ("memorymismatch", "failure", "memory_errors"),
    ("peer-to-peertest", "failure", "p2p_corrupt"),
    ("corruptinforom", "failure", "inforom"),
    ("nvlink.{0,30}down|nvlinksareup", "failure", "nvlinks_down"),
    ("nvlinkerror|nvlink_|ber.{0,12}exceeds", "failure", "nvlink_errors"),
    ("nonfatalerrorsonnvswitch", "failure", "switch_errors"),
    ("fatalerrorsonnvswitch|(?<!thi)sxid", "failure", "switch_fault"),
    ("recoveryaction:", "failure", "needs_reset"),
    ("powerbrake", "failure", "power_brake"),
    ("thermal|temperature", "failure", "overheating"),
    ("pciereplay|pcie_replay", "failure", "pcie_replays"),
    ("pcilink", "failure", "pcie_link"),
    ("remappingsarepending|pendingretiredpage", "fault", "remap_pending"),
    ("fabricmanager|notyetinitialized", "fault", "fabric_down"),
    ("persistencemode|graphicscontexts|environmentvariable", "caution", "test_warned"),
    ("mcutil|couldn.tallocate|outofmemory|busyorunavailable", "fault", "busy"),
    (
        "cannotopenlibrary|denylist|blacklist|couldnotbeaccessed|permission|hostengine"
        "|usersignal|enforcedpowerlimit|numberofdevicesnvml|insufficientforcuda|nokernelimage"
        "|unsupportedptx|correspondingcudadevice|cannotgetpointer|bytesonthehost|novalidgpus"
        "|errorusingdcgmapi|fieldwatches|badparameter|couldnotqueryfield|nonroot|non-root",
        "fault",
        "tool_failed",
    ),
)
_BY_NAME = {"persistencemode": "persistencemode", "graphicsprocesses": "graphicscontexts"}
_GRAVITY = ("failure", "fault", "caution")
_QUOTED = 160


@dataclass
class Outcome:
    """One test's status on some GPUs. With none, it is of all that ran."""

    test: str
    status: str  # pass, fail, warn or skip
    gpus: Gpus
    at: int
    messages: list[str] = field(default_factory=list)


def named_gpus(block: Block, count: int) -> Gpus:
    """The GPUs that it ran on: those that its command line names, or else the first so many."""
    chosen = re.search(r" (?:-i|--gpuList|--entity-id)[ =]([\w:,]{1,200}) ", block.command("dcgmi"))
    numbers = tuple(map(int, re.findall(r"\d{1,2}", chosen[1]))) if chosen else ()
    return numbers if numbers and count in (0, len(numbers)) else tuple(range(count))


def file_outcomes(block: Block, outcomes: list[Outcome], everyone: Gpus) -> None:
    by_test: dict[str, list[Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_test[outcome.test].append(outcome)
    for number in sorted({gpu for each in outcomes for gpu in each.gpus} or everyone):
        block.gpu(number, 0)
    for number in everyone if set(everyone) >= {gpu.key for gpu in block.gpus} else ():
        block.gpu(number, 0)
    passed, skipped = [], []
    for test, own in by_test.items():
        troubled = [each for each in own if _is_troubled(each)]
        if troubled and not any(each.gpus or each.messages for each in troubled):
            troubled[0].messages = [text for each in own for text in each.messages]  # of skips
        for outcome in _without_summary(troubled):
            _tell(block, outcome, outcome.gpus or (everyone if len(everyone) == 1 else ()))
        statuses = {each.status for each in own}
        passed += [test] if "pass" in statuses and not troubled else []
        skipped += [test] if "skip" in statuses else []
    if passed:
        block.say("passed", f"passed {listed(passed, 20)}", outcomes[0].at)
    if skipped:
        message = f"skipped {listed(skipped, 20)} on some or all GPUs, which proves nothing"
        block.note(message, by_test[skipped[0]][0].at)


def _is_troubled(outcome: Outcome) -> bool:
    """DCGM may pass a test that it also logged an error in."""
    warned = any("skip" not in message.lower() for message in outcome.messages)
    return outcome.status in ("fail", "warn") or (outcome.status == "pass" and warned)


def _without_summary(troubled: list[Outcome]) -> list[Outcome]:
    """A test's own row only sums up its GPUs', but may hold the reason for them all."""
    named = [each for each in troubled if each.gpus]
    rest = []
    for summary in (each for each in troubled if not each.gpus):
        alike = [each for each in named if each.status == summary.status]
        for each in alike:
            each.messages = each.messages or summary.messages
        rest += [] if alike else [summary]
    return named + rest


def _reason(message: str) -> tuple[RemarkKind, str]:
    words = message.lower().replace(" ", "")
    fitting = ((kind, code) for pattern, kind, code in _REASONS if re.search(pattern, words))
    return next(fitting, ("failure", "test_failed"))


def _tell(block: Block, outcome: Outcome, gpus: Gpus) -> None:
    implied = _BY_NAME.get(outcome.test.lower().replace(" ", ""), "")
    reasons = [(_reason(each), each) for each in outcome.messages] or [(_reason(implied), "")]
    (kind, code), message = min(reasons, key=lambda each: _GRAVITY.index(each[0][0]))
    verb = "failed"
    if outcome.status != "fail":
        verb, kind = "warned in", "caution"
        code = "test_warned" if code in ("test_failed", "tool_failed", "busy") else code
    quoted = f": '{message[:_QUOTED].strip()}'" if message else ""
    each: list[Gpus] = [(gpu,) for gpu in gpus]
    for own in each or [()]:
        block.say(kind, f"{verb} {outcome.test}{quoted}", outcome.at, code, own)
