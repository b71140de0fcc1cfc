"""Copies of records in which nothing says whose machine it was.

Aliases are numbered in order of appearance, and not derived from what they replace: the hash of
a serial number could be reversed by trying them all.
"""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import TypeVar

from gpuaccept.model.equipment import FOLDER
from gpuaccept.model.hostnames import expand_hosts
from gpuaccept.model.imported import UNREAD_TEXT
from gpuaccept.model.parts import serial_key
from gpuaccept.model.record import REDACTED
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import Verdict
from gpuaccept.report.exports.rewriting import rewritten, whole_words

T = TypeVar("T")

PATH = "[path]"
_SHORTEST_SERIAL = 5  # in running text, anything shorter is more likely a figure
_NO_PLACEHOLDER = re.compile(r"\d|^[A-Z]{8,}$")
_UUID = re.compile(
    r"(?<![0-9a-f])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=GPU-)[0-9a-f]{6}[0-9a-f-]*",
    re.IGNORECASE,
)
_GUID = re.compile(r"(?i)[0-9a-f]{4}(:[0-9a-f]{4}){3}|0x[0-9a-f]{12,16}")
_ROOT = r"(?:file://|~\w*)?/(?![/ ]|(?:proc|sys|dev)/(?!shm))|[A-Za-z]:[\\/]|\\\\"
_WHOLE_PATH = re.compile(rf"(?:{_ROOT})[^\n]+")
_QUOTED_PATH = re.compile(rf"""(?<=(["']))(?:{_ROOT})[^\n]{{1,4096}}?(?=\1)""")
_REST = r"""[^\s"'`]*[^\s"'`.,:;)]"""  # of a path, less the sentence's punctuation
_PATH = re.compile(rf"(?:(?<![\w/.%)\]<])|(?<=-[ILB]))(?:{_ROOT}){_REST}")  # a compiler's too
_DOMAIN = r"(?:(?:\.[a-z][a-z\d-]*){2,}\b)?"
HOST_RANGE = re.compile(r"(?<![\w.-])[\w.-]+\[[\d,-]+\](?:[\w.-]*\w)?")
# A socket's, as NCCL logs it. Without the port, a version could not be told from one.
ADDRESS = re.compile(
    r"(?:\d+(?:\.\d+){3}|(?<![\w])[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}(?:%[\w.-]+)?)(?=<\d+>)"
)
_BYTE = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_BARE_ADDRESS = re.compile(
    rf"(?<![\w.])(?:::ffff:)?{_BYTE}(?:\.{_BYTE}){{3}}(?!\w|\.\d)"
    r"|(?<![\w:])(?:(?:[0-9a-f]{1,4}:){7}|(?:[0-9a-f]{1,4}:){1,6}:(?:[0-9a-f]{1,4}:){0,5})"
    r"[0-9a-f]{1,4}(?:%[\w.-]*\w)?(?!\w|:\w)"
)
_VERSIONS = re.compile(r"\w*(?:version|firmware|bios|driver|kernel)\w*")
# Fields that hold our own words, which a host may happen to be called too.
VOCABULARY = re.compile(
    "against|topic|cause|check|code|id|kind|levels?|metric|model|origin|outcome|phase|points_to|reasons|relation"
    "|(fail_|warn_)?source|stages?|state|(waived_)?status|supports_return|test|unit|verdict"
    "|(fail|warn)_(below|above)|per|take|better|holds|reach|scope|subject|module|sealed"
    "|replaced|derived"
)
_SERIALS = ("serial", "serials", "replaced_by")
_UUIDS = ("uuid", "guid", "boot_id")  # GUIDs, and old drivers' UUIDs, have shapes of their own
_INNER_PATHS = ("folder", "report")
_INNER_HOST = re.compile(r"(?<![^/])(hosts|earlier)/([^/]+)")
_PATTERNS = ("pattern", "expect", "forbid")
_ATTENDING = ("met", "absent", "lost")
_PEOPLE = ("operator", "who")
_SLURM = ("account", "partition", "reservation")


def _host_names(pattern: str) -> list[str]:
    try:
        return expand_hosts(pattern)
    except ValueError:  # `hosts` may be a file
        return []


class Redactor:
    """Learns the identifiers of a verdict and its runs, then replaces them wherever they stand."""

    def __init__(self, verdict: Verdict, runs: Sequence[Run]) -> None:
        self._aliases: dict[tuple[str, str], str] = {}
        self._counts: Counter[str] = Counter()
        self._paths: set[str] = set()
        self._ids: dict[str, str] = {}  # in lower case, with their kinds
        self._hosts: set[str] = set()
        self._versions: set[str] = set()  # that look like addresses
        self._guids: dict[str, str] = {}  # by each of their spellings
        self._folders = {p.name for host in verdict.hosts for p in host.parts if p.kind == FOLDER}
        self._folders |= {folder for run in runs for folder in run.settings.disks}
        surveys = [each.inventory for run in runs for each in run.evidence if each.inventory]
        for name in [host.name for host in verdict.hosts] + [host.name for host in surveys]:
            self._learn("host", name)
        rewritten([verdict, *runs], self._learn)
        self._versions.update(*(host.libraries.values() for host in surveys))
        self._versions.update(*(each.libraries.values() for run in runs for each in run.evidence))
        self._known_path = re.compile(f"{whole_words(self._paths).pattern}(?:{_REST})?")
        self._known_folder = re.compile(
            f"({whole_words(self._folders - {'/'}).pattern})(?:{_REST})?"
        )
        self._known_id = whole_words(self._ids, re.IGNORECASE)
        self._known_host = re.compile(f"({whole_words(self._hosts).pattern}){_DOMAIN}")

    def _learn(self, key: str, text: str) -> str:
        if _WHOLE_PATH.fullmatch(text):  # in running text, a space would end it too soon
            path = PurePath(text)
            self._paths |= {str(part) for part in (path, *path.parents) if " " in part.name}
        elif _is_serial(key, text) or (key == "gpus" and text.isalnum()):
            if len(text) >= _SHORTEST_SERIAL and _NO_PLACEHOLDER.search(text):
                self._ids[text.lower()] = "serial"
                self._alias("serial", text)
        elif _VERSIONS.fullmatch(key):
            self._versions.update(_BARE_ADDRESS.findall(text))
        elif _is_other_uuid(key, text):
            spelt = spellings(text.lower())
            self._guids |= dict.fromkeys(spelt, min(spelt))
            self._ids |= dict.fromkeys(spelt, "uuid")
        elif key in ("host", "hosts", *_ATTENDING) and text and text not in self._hosts:
            is_set = key == "hosts" or "[" in text or "," in text  # as a repair's `host` may be
            for name in _host_names(text) if is_set else [text]:
                self._hosts |= {name, short_name(name)}
                self._host(name)
        return text

    def _alias(self, kind: str, text: str) -> str:
        key = kind, {"serial": serial_key(text), FOLDER: text}.get(kind, text.lower())
        if key not in self._aliases:
            self._counts[kind] += 1
            self._aliases[key] = f"{REDACTED}{kind}-{self._counts[kind]}"
        return self._aliases[key]

    def _id(self, found: re.Match[str]) -> str:
        text = found[0].lower()
        return self._alias(self._ids.get(text, "uuid"), self._guids.get(text, text))

    def _address(self, found: re.Match[str]) -> str:
        return found[0] if found[0] in self._versions else self._alias("address", found[0])

    def _host(self, name: str) -> str:
        return self._alias("host", short_name(name))

    def _host_range(self, found: re.Match[str]) -> str:
        names = _host_names(found[0])
        return ",".join(map(self._host, names)) if self._hosts.intersection(names) else found[0]

    def text(self, text: str) -> str:
        text = self._known_folder.sub(lambda found: self._alias(FOLDER, found[1]), text)
        text = ADDRESS.sub(lambda found: self._alias("address", found[0]), text)
        for paths in (self._known_path, _QUOTED_PATH, _PATH):
            text = paths.sub(PATH, text)
        text = self._known_host.sub(lambda found: self._host(found[1]), text)
        text = HOST_RANGE.sub(self._host_range, text)
        text = self._known_id.sub(self._id, text)  # first: a GUID can look like an address
        text = _BARE_ADDRESS.sub(self._address, text)
        return _UUID.sub(self._id, text)

    def inner_path(self, path: str) -> str:
        """A path within a run's folder, in which only the hosts' folders have telling names."""
        return _INNER_HOST.sub(lambda found: f"{found[1]}/{self._host(found[2])}", path)

    def _field(self, key: str, text: str) -> str:
        if key == UNREAD_TEXT:
            return f"[{REDACTED}text]"
        if key in _PATTERNS:  # what is left must still be a regular expression with one group
            return text if self.text(text) == text and "/" not in text else f"({REDACTED}pattern)"
        if text in self._folders:  # each keeps a name of its own, since it is a subject
            return self._alias(FOLDER, text)
        if key in _ATTENDING:
            return self._host(text)
        if _WHOLE_PATH.fullmatch(text) and key != "unit":
            return PATH
        if not text or VOCABULARY.fullmatch(key):
            return text
        if key in _PEOPLE:
            return self._alias("person", text)
        if key in _SLURM:
            return self._alias(key, text)
        if key in _INNER_PATHS:
            return self.inner_path(text)
        if _is_serial(key, text):
            return self._alias("serial", text)
        if key == "hosts" and (names := _host_names(text)):
            return ",".join(map(self._host, names))
        return self.text(text)

    def copy(self, records: T) -> T:
        return rewritten(records, self._field)


def _is_serial(key: str, text: str) -> bool:
    """A repair may give a card's UUID, or a port's GUID, in its serial's place."""
    return key in _SERIALS and not _UUID.search(text) and not _GUID.fullmatch(text)


def _is_other_uuid(key: str, text: str) -> bool:
    if key in _SERIALS:
        return bool(_GUID.fullmatch(text))
    return key in _UUIDS and bool(text) and not _UUID.fullmatch(text.removeprefix("GPU-"))


def spellings(identifier: str) -> set[str]:
    """Tools print a GUID as one number, in bytes, in words, or as the end of an IPv6 address."""
    if not _GUID.fullmatch(identifier):
        return {identifier}
    number = int(identifier.replace(":", ""), 16)
    if not number:  # a port that has none
        return {identifier}
    raw, digits = number.to_bytes(8), f"{number:016x}"
    short = ":".join(f"{int(word, 16):x}" for word in raw.hex(":", 2).split(":"))
    return {digits, f"0x{digits}", hex(number), raw.hex(":"), raw.hex(":", 2), short}


def short_name(host: str) -> str:
    """Without its domain. An IP address stays whole."""
    return host if host.replace(".", "").isdecimal() else host.partition(".")[0]
