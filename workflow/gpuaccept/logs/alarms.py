"""Whether a line that no reader took looks like a failure, or like a test's output."""

import re
from functools import lru_cache
from typing import Literal

Look = Literal["failure", "test"]

FAILURE_HINT = re.compile(
    rb"fail|err|fault|fatal|corrupt|mismatch|miscompare|died|dumped|abort|killed|traceback|xid"
    rb"|fallen|timed out|hang|hung|crash|panic|machine check|critical|warn|edac|uncorrect|degraded"
    rb"|timeout|not |n't|unable|missing|lost|health|down|lockup|register read|invalid|reset|signal"
    rb"|n(?:g|ok)\b(?<![a-z]n.)(?<![a-z]nok)|defect|broken|bad|dead|abnormal|overheat|cables|d d\b"
    rb"|high temp|violation|incorrect|wrong|responding|exited|: ?yes|double bit"
)
HINT = re.compile(FAILURE_HINT.pattern + rb"|pass|flop|b/s|bit/s|burning|float|half|bus band")
"""Found quickly in lower-case text, and in every line that `look_of` could flag."""

PLAIN_FAILURE = re.compile(
    r"FAIL(?:ED|URE)?\b|FAULTY|ERROR\b|Segmentation fault|core dumped|Traceback|CUDA error"
    r"|CUDA_ERROR_|Test failed|test failed|Result: Fail|fallen off the bus|\nError:"
    r"|Failure Occurred : Yes|\((?:WARNING|DIED)!\)"
)
"""What is a failure even in the midst of a tool's output, whose labels are full of "error"."""

_GPU_IS = r"(?:gpu|card)s? ?\d{0,2}:? (?:is |was |are |were )?"
_FAILURE = re.compile(
    r"\b(?=\w)(?:"  # tried once for each word
    r"(?:fail(?:s|ed|ing|ures?)?|errors?|faulty|faults?|fatal|corrupt(?:ed|ion)?|died|panic"
    r"|mis(?:match|compare)(?:e?[sd])?|core dumped|abort(?:ed|ing)|^killed|traceback|s?xid"
    r"|fallen off|timed out|hangs|hung|crash(?:e[sd])?|critical|nccl warn|uncorrectable|degraded"
    r"|unhealthy|watchdog timeout|timeout waiting|exited on signal|defective|broken|abnormal"
    r"|overheat(?:s|ed|ing)|thermal violations?|stopped responding|ac lost"
    r"|(?:is|are|was|were) incorrect|(?:wrong|incorrect) (?:results?|values?|data)"
    r"|(?:pending(?: page blacklist)?|reset required|threshold exceeded) ?: ?yes"
    r"|double bit(?: ecc)?(?= ?: ?[1-9])|critical_warning)\b(?!\.[a-z]{2})"
    rf"|{_GPU_IS}(?:missing|lost|dead|bad)\b|(?<=[:|=] )bad(?= ?\||$)"
    r"|overall health[ :|]{1,3}warning"
    r"|(?-i:(?<!-)(?:NG|NOK)(?![-\w])|^Couldn't|^Unable to|State: Down|LinkState:\.{1,40}Down"
    r"|PORT_DOWN|^(?=.{0,80}D D)[UDX_](?: [UDX_]){3,40}$))"  # the last: `dcgmi nvlink -s`
    r"|(?=[ef])(?:(?<=[a-z])(?-i:Error)(?=:)|(?<=\d)(?-i:FAIL(?:ED|URE)?)\b|err!"
    r"|(?<=_)(?:(?:error|failed)(?=_| |$)|errors(?= ?[:=] ?[1-9])))",
    re.IGNORECASE | re.ASCII,  # a word also ends at a stray byte, or at another script
)
_NOT_WELL = re.compile(  # a denial of what is good
    r"\b(?:not ok|(?:not|didn't) pass(?:ed)?|did(?: not|n't) (?:complete|finish)|command not found"
    rf"|{_GPU_IS}not (?:detected|found|responding))\b",
    re.IGNORECASE,
)
_QUESTION = re.compile(r"[^.]{0,120}\?$")
_ASIDE = re.compile(  # a condition, or a word that ends a denial
    r"\b(?:(?:if|should|unless|whether|in case)\b(?! it helps)[^.:;]{0,90}"
    r"|(?:but|except|however|although)\b)",
    re.IGNORECASE,
)
# Denials and counts of zero, like conditions, questions and commands, name no real failure.
_BAD = (
    r"(?:fail|error|fault|fatal|mismatch|miscompare|crash|hang|s?xid|uncorrect|corrupt|critical"
    r"|unhealthy|\bng\b|defect|abnormal|violation|wrong|incorrect)"
)
_DENIED = re.compile(
    r"\b(?:(?:no|not|none|nothing|never|without|zero|free of)\b"
    r"(?! (?:such|space|devices?|be|able|find|open|load))[^.:;]{0,90}"
    r"|(?<![.:=/-])(?<!gpu )(?<!device )(?<!rank )0 (?:[a-z]{1,12} ){0,3}"
    rf"{_BAD}\w{{0,9}}(?: {_BAD}\w{{0,9}})?"
    r"|(?:will|would|may|might) fail|pass/fail|ok/ng|fec errors|error[- ](?:free|correct\w{1,5})"
    r"|(?:upper|lower) (?:non-)?critical(?= :)|error information(?= \()"
    r"|critical comp\. temp(?:\. threshold|erature time: 0))"
    r"|n't (?:see|find|show|report|get|have|\w{0,9}fail)[^.:;]{0,90}"
    rf"|(?=[acdefhimnsuvwx]){_BAD}(?:"
    r"\w{0,9} (?:w(?:as|ere) )?not (?:observed|found|seen|detected|reported|logged)"
    r"|[\w ()/-]{0,40}?(?<!- gpu)(?<!- gpus)\"? ?[:=|] ?\"?"
    r"(?:0(?:[.x]0{1,9})?(?! [-0 ]{0,60}[1-9][-\d ]{0,60}$)|no(?:ne)?(?! \w)|n/a"
    r"|false|null|ok|pass(?:ed)?|\[\]|\"(?!\w))(?![\w.])"
    r"|\w{0,9} 0(?=$| [a-z]{1,12} 0))",
    re.IGNORECASE,
)
_FLAGS = re.compile(r"[A-Za-z][-+] [\w<>-]{1,20}[-+](?: |$)")  # lspci's
COMMAND = re.compile(r"[$%>] |(?:\(\S{1,40}\) )?\[?[\w.-]{1,40}@[\w.-]{1,63}[: ]|PS |sudo |\./")
_KERNEL = re.compile(
    r"\[ ?\+?\d{1,9}\.\d{6}\]|\[\w{3} \w{3} \d\d? [\d:]{8} \d{4}\]|kern(?:el)? ?:|^\d,\d"
)
_SYSLOG = re.compile(r"(?:[A-Z][a-z]{2} \d\d? [\d:]{8} )?[\w.-]{1,63} [\w.@/-]{1,60}\[\d{1,8}\]: ")
# Every healthy boot logs errors of firmware tables and absent devices.
_OF_HARDWARE = re.compile(
    r"Hardware Error|Machine check events|severity=Uncorrect|Uncorrect(?:ed|able) \((?:Non-)?Fatal"
    r"|Kernel panic|(?<=\d )UE(?= )|(?:soft|hard) (?:lockup|LOCKUP)|critical temperature"
    r"|I/O error(?!(?:,| on) dev (?:fd|sr|loop))|health compromised"
    r"|S?Xid(?:119)?\b|fallen off the bus|NVIDIA probe routine failed|rm_init_adapter failed"
    r"|GSP Timeout|bad register read|GPU crash dump|GPU likely needs to be reset"
    r"|Failed to update Rx Detect Link|Error while waiting for GPU progress"
    r"|Unable to change power state|NVIDIA device is invalid|API mismatch"
    r"|NV_ERR_(?:RESET_REQUIRED|GPU_IS_LOST)|necessary power cables|device recovery failed"
    r"|controller is down|High Temperature"
    r"|PCIe Bus Error|Timed out waiting for (?:FSP|GSP)"
    r"|NVSwitch (?:non-)?fatal error|Failed to start NVIDIA fabric manager"
    r"|fabricmanager\.service: (?:Failed|(?:Control|Main) process exited)"
)
_NAMES_A_GPU = re.compile(r"\bGPU ?\d{1,2}\b")
_TEST = re.compile(
    r"\b(?:PASS(?:ED)?|[Tt]ests? [Pp]assed|Burning for|Avg bus bandwidth)\b"
    r"|\d (?:float|half) (?:sum|none|prod|min|max|avg)\b|(?<=[:|] )Pass\b"
    r"|(?<![A-Za-z])(?:[GT]i?[Bb](?:its?)?/s(?:ec)?|MB/s(?:ec)?(?!\))|(?i:[GT]flop(?:/?s)?))\b"
)
_PROSE = re.compile(
    r"(?i)\b(?:the|we|you|your|our|i|is|are|was|were|it|this|these|and|that|all|with)\b"
)
_PROSE_WORDS = 2


def is_of_the_system(line: str) -> bool:
    """Whether it is a line of the kernel's log or a daemon's."""
    return bool(_KERNEL.search(line, 0, 90) or _SYSLOG.match(line))


@lru_cache(maxsize=4096)
def look_of(line: str) -> tuple[Look, str] | None:
    """What it looks like, and the words that make it so. Those are ours, and name no machine."""
    if "NCCL INFO" in line or COMMAND.match(line):
        return None
    is_system = is_of_the_system(line)
    if (is_system or line.startswith("NVRM: ")) and (grave := _OF_HARDWARE.search(line)):
        return "failure", grave[0]
    is_of_a_gpu = is_system and _NAMES_A_GPU.search(line) and not _KERNEL.search(line, 0, 90)
    if is_system and not is_of_a_gpu:  # a daemon that names one may be a site's health check
        return None
    if (_FAILURE.search(line) or _NOT_WELL.search(line)) and not _FLAGS.search(line):
        stated = _ASIDE.sub(";", _QUESTION.sub("", line) if line.endswith("?") else line)
        rest = _DENIED.sub(" ", stated)
        is_hinted = FAILURE_HINT.search(rest.lower().encode("ascii", "replace"))
        if failure := (is_hinted and _FAILURE.search(rest)) or _NOT_WELL.search(stated):
            return "failure", failure[0]
    test = None if is_system else _TEST.search(line)
    return ("test", test[0]) if test and len(_PROSE.findall(line)) < _PROSE_WORDS else None


def is_failure(line: str) -> bool:
    look = look_of(line)
    return look is not None and look[0] == "failure"
