"""What an import adds to a host's inventory: where its evidence came from, and the doubts."""

from typing import Literal, NamedTuple

from gpuaccept.model.evidence import Evidence
from gpuaccept.model.record import Record
from gpuaccept.model.stages import INVENTORY

RemarkKind = Literal[
    "fault",  # a tool stopped with an error
    "failure",  # a tool's test failed
    "caution",  # a tool warned, or showed something that is amiss
    "passed",  # a tool's test passed, which proves none of our stages
    "cut",  # its output stops before its end
    "unchecked",  # it timed data that it never checked
    "unread",
    "contradiction",
    "not_shown",
    "note",
]
NOTES_KEY = "import"
READERS_NOTE, READERS = "readers", 2
"""The note on imported evidence that says which generation of readers made it, and today's."""
UNREAD_TEXT = "unread_text"
"""The field that holds lines which no reader took. They may name anything, so exports drop it."""


class Logged(NamedTuple):
    """Another tool's figure that is none of our metrics. It is shown, and takes no limit."""

    stage: str
    unit: str
    title: str


LOGGED = {
    "logged.host_copy": Logged("bandwidth", "GB/s", "Other host copies"),
    "logged.host_latency": Logged("bandwidth", "us", "Host memory latency"),
    "logged.device_copy": Logged("bandwidth", "GB/s", "Copies on the device"),
    "logged.peer_copy": Logged("p2p", "GB/s", "Other copies between GPUs"),
    "logged.peer_latency": Logged("p2p", "us", "Other latencies between GPUs"),
    "logged.collective": Logged("allreduce", "GB/s", "Other collectives, bus bandwidth"),
    "logged.burn": Logged("burn", "TFLOP/s", "Products under gpu-burn"),
    "logged.linpack": Logged(INVENTORY, "TFLOP/s", "Linpack"),
    "logged.port_rate": Logged(INVENTORY, "Gb/s", "Other transfers through ports"),
    "logged.port_latency": Logged(INVENTORY, "us", "Latency through ports"),
}


class Source(Record):
    """One tool's output within a file."""

    tool: str
    file: str  # relative to the run folder
    line: int
    times: int = 1  # how often that file holds this tool's output
    date: str | None = None  # the log's own: 2025-03-04, or 'Mar 4' where it has no year


class Remark(Record):
    """`code` is a key of config/causes.yaml for a fault, and the subject of a contradiction."""

    kind: RemarkKind
    message: str
    file: str
    line: int
    code: str | None = None
    stage: str | None = None
    gpus: list[int] = []


class KernelEvent(Record):
    """The lines of one Xid on one GPU, or of one SXid on one switch."""

    number: int
    address: str  # on the PCI bus
    gpu: int | None = None  # None for a switch, and for a GPU that is `unlisted`
    unlisted: bool = False  # it is of a GPU that only the kernel log names
    lines: int = 1
    fatal: bool | None = None  # None where no line says
    behind: bool = False  # an Xid 45 names it as its cause
    file: str
    line: int


class Passage(Record):
    """Lines in a row that no reader took. Only some of a long one are kept, the telling first."""

    file: str
    line: int
    last_line: int
    lines: int
    looks_like: Literal["failure", "test"] | None = None
    sign: str | None = None  # the words that make it look so
    sign_line: int | None = None
    numbers: list[int] = []  # of the lines that are kept
    unread_text: list[str] = []


class ImportNotes(Record):
    sources: list[Source] = []
    remarks: list[Remark] = []
    lists_all: bool = False  # some tool counted the host's GPUs, and all of them are shown
    described: list[int] = []  # the GPUs whose properties a tool told, not just their names
    lists_ports: bool = False  # some tool listed every port
    events: list[KernelEvent] = []
    passages: list[Passage] = []
    unread_lines: int = 0  # with those of passages that were not kept


def is_read_in_full(evidence: Evidence) -> bool:
    """Whether today's readers made it. What earlier ones made is judged as it was then."""
    return evidence.notes.get(READERS_NOTE, 1) != 1


def import_notes(inventory: Evidence) -> ImportNotes:
    return ImportNotes.model_validate(inventory.notes.get(NOTES_KEY) or {})
