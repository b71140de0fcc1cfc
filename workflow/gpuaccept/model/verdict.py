"""verdict.json: every check, the findings that they add up to, and the answer."""

from collections.abc import Iterable
from datetime import date, datetime
from typing import Any, Literal, TypedDict

from pydantic import model_validator

from gpuaccept.model.migration import with_fields
from gpuaccept.model.parts import Subject, places
from gpuaccept.model.record import FORMAT, Record
from gpuaccept.model.run import Origin, Parent
from gpuaccept.model.waivers import Waiver

Status = Literal["pass", "warn", "fail", "error", "missing", "skip", "waived"]
Outcome = Literal["accept", "accept_with_warnings", "reject", "incomplete"]
Source = Literal["config", "order", "baseline", "model", "physics", "siblings", "fleet", "previous"]
PointsTo = Literal["card", "host", "software", "order", "record"]
SupportsReturn = Literal["yes", "if_it_persists", "no"]
Kind = Literal["figure", "data", "stage", "record", "fleet", "other"]
"""What a check judges: a figure, data, how a stage ended, the record, or a fleet's runs."""
Against = Literal["siblings", "previous", "fleet", "itself"]
ChangeKind = Literal["card", "software", "library", "firmware", "setting", "link", "counter"]

ACCEPTED: tuple[Outcome, ...] = ("accept", "accept_with_warnings")
UNMEASURED: tuple[Status, ...] = ("error", "missing")
UNTROUBLED: tuple[Status, ...] = ("pass", "skip")
SEVERITY: tuple[Status, ...] = ("fail", "error", "missing", "warn", "waived", "pass", "skip")
"""Worst first."""


class AppliedLimit(Record):
    """The bounds of one check, in its unit, and where each came from."""

    fail_below: float | None = None
    warn_below: float | None = None
    fail_above: float | None = None
    warn_above: float | None = None
    fail_source: Source | None = None
    warn_source: Source | None = None
    expected: float | None = None
    ceiling: float | None = None
    basis: str | None = None  # in words
    agreed_below: float | None = None  # the order's bounds, also where others took their place
    agreed_above: float | None = None

    def status_of(self, value: float) -> Status:
        """`skip` if there is no bound."""
        levels: tuple[tuple[Status, float | None, float | None], ...] = (
            ("fail", self.fail_below, self.fail_above),
            ("warn", self.warn_below, self.warn_above),
        )
        for status, low, high in levels:
            if (low is not None and value < low) or (high is not None and value > high):
                return status
        return "skip" if all(low is high is None for _, low, high in levels) else "pass"


class Check(Record):
    """One test of one thing. Its `id` is a name for people and waivers: the fields say the rest."""

    id: str
    status: Status
    host: str = ""  # empty for a check of the whole run
    gpus: list[int] = []
    subjects: list[Subject] = []
    is_pair: bool = False  # `gpus` are a source and a target
    suspects: list[int] = []  # the GPUs at fault, where other results tell that better than `gpus`
    over_nvlink: bool = False  # for a figure of several GPUs
    in_company: bool = False  # of a pair, while other pairs copied too
    title: str = ""
    stage: str | None = None
    kind: Kind = "other"
    metric: str | None = None  # or the data test
    against: Against | None = None  # for a figure; none is against its own limits
    topic: str | None = None  # order, health, history, previous, a stage's name, or host
    unreported: bool = False  # skipped for want of a reading
    value: float | None = None
    unit: str | None = None
    limit: AppliedLimit | None = None
    source: Source | None = None
    message: str = ""
    remedy: str | None = None
    cause: str | None = None  # a key of config/causes.yaml, if it did not pass
    ordered: str | None = None  # with `delivered`, for a check against the order
    delivered: str | None = None
    waiver: Waiver | None = None
    waived_status: Literal["fail", "warn"] | None = None
    run: str | None = None  # the one that measured it, if that is not its host's latest

    @property
    def about(self) -> tuple[object, ...]:
        """Equal for the checks, in one host's run, of the same GPUs and parts."""
        return *self.gpus, *places(self.subjects)

    @property
    def blamed(self) -> list[int]:
        """The GPUs that it may be put down to. A GPU's own result is always among them."""
        return [*self.gpus, *self.suspects] if len(self.gpus) == 1 else self.suspects or self.gpus

    @property
    def test(self) -> str | None:
        """Equal for the checks of one test, also where the ledger has marked one as earlier."""
        return self.metric if self.kind == "data" else self.id


class CheckFields(TypedDict, total=False):
    """What the functions that make checks pass on."""

    gpus: list[int]
    subjects: list[Subject]
    is_pair: bool
    over_nvlink: bool
    in_company: bool
    stage: str | None
    kind: Kind
    metric: str | None
    against: Against | None
    topic: str | None
    unreported: bool
    value: float | None
    unit: str | None
    limit: AppliedLimit | None
    source: Source | None
    remedy: str | None
    cause: str | None
    ordered: str | None
    delivered: str | None


class Finding(Record):
    """One root cause, and the checks that show it."""

    cause: str
    status: Status
    host: str
    gpus: list[int]
    subjects: list[Subject] = []
    title: str
    message: str
    points_to: PointsTo
    remedy: str
    supports_return: SupportsReturn
    retest: str | None = None
    closed_by: str | None = None  # in words: what would close it
    run: str | None = None  # the run that measured it, where this one holds others,
    folder: str | None = None  # its folder, relative to this one's,
    report: str | None = None  # and its sealed report, if that shows the finding
    checks: list[int]  # positions in Verdict.checks, the telling one first


class GpuVerdict(Record):
    index: int
    verdict: Outcome = "accept"
    name: str | None = None
    model: str | None = None  # in the catalogue; None for a card that is judged by physics alone
    uuid: str | None = None
    serial: str | None = None
    pci_address: str | None = None
    vbios: str | None = None
    compute_capability: str | None = None
    memory_bytes: int | None = None
    sm_count: int | None = None
    module: int | None = None  # the id of an SXM module's place on its baseboard


class PartVerdict(Record):
    """The server itself, whose `kind` is `host`, or a drive, a tested folder or a port of it."""

    kind: str
    name: str
    verdict: Outcome = "accept"
    model: str | None = None
    serial: str | None = None
    uuid: str | None = None  # a port's GUID
    pci_address: str | None = None
    firmware: str | None = None
    description: str = ""  # its size or its rate, in words
    drives: list[str] = []  # beneath a folder, where known
    unused: bool = False  # a port that is not up, and need not be
    findings: list[int] = []  # positions in Verdict.findings of those that bear on it

    @property
    def subject(self) -> Subject:
        return Subject(**self.model_dump(include={"kind", "name", "serial", "uuid", "model"}))


class HostVerdict(Record):
    name: str
    verdict: Outcome
    driver_version: str | None = None
    gpus: list[GpuVerdict] = []
    parts: list[PartVerdict] = []


class Scope(Record):
    level: str
    stages: list[str]
    burn_s: float | None = None
    planned_s: float | None = None  # how long its plan takes on real hardware
    gpus_tested: int = 0
    gpus_seen: int = 0
    headline: str = ""
    not_tested: list[str] = []


class OrderRow(Record):
    host: str
    item: str
    ordered: str
    delivered: str
    status: Status


class OrderVerdict(Record):
    reference: str | None = None
    supplier: str | None = None
    return_by: date | None = None
    rows: list[OrderRow] = []


class TermResult(Record):
    """One term of the order, or one of the user's limits, over everything that it covers."""

    item: str
    source: Source
    required: str
    worst: str  # of what was measured
    where: str = ""  # the host and GPUs that gave it, unless all gave the same
    status: Status


class Closed(Record):
    """A failure or an error that no longer stands."""

    cause: str
    status: Status  # as it was found
    title: str
    message: str
    host: str
    cards: list[GpuVerdict] = []  # as they were then
    subjects: list[Subject] = []
    run: str  # that found it
    folder: str | None = None  # as in a finding
    report: str | None = None
    how: str  # in words: the repair or replacement, and the run that passed


class Repaired(Record):
    """A recorded repair that bears on this run. With `replaced_by`, of one part by another."""

    host: str = ""
    place: str = ""  # as in "GPU 3"
    serial: str | None = None
    replaced_by: str | None = None
    action: str | None = None
    day: date | None = None
    reference: str | None = None


class Change(Record):
    """Something other than a figure that differs from the previous run."""

    kind: ChangeKind
    host: str
    gpus: list[int] = []  # by this run's indices; empty for the host, or for a card that is gone
    subjects: list[Subject] = []
    item: str
    before: str
    after: str


class Compared(Record):
    """The previous run."""

    run: str
    origin: Origin
    started: datetime


class Verdict(Record):
    format: int = FORMAT
    run: str
    origin: Origin
    verdict: Outcome
    tool_version: str
    started: datetime
    finished: datetime
    operator: str | None = None
    parent: Parent | None = None
    scope: Scope
    order: OrderVerdict | None = None
    previous: Compared | None = None
    changes: list[Change] = []
    hosts: list[HostVerdict] = []
    terms: list[TermResult] = []
    repairs: list[Repaired] = []
    closed: list[Closed] = []
    findings: list[Finding] = []
    checks: list[Check] = []

    @model_validator(mode="before")
    @classmethod
    def _migrated(cls, data: Any) -> Any:
        checks = data.get("checks") if isinstance(data, dict) else None
        return (
            data | {"checks": list(map(with_fields, checks))} if isinstance(checks, list) else data
        )


def worst(statuses: Iterable[Status]) -> Status:
    return min(statuses, key=SEVERITY.index, default="skip")


def outcome_of(checks: Iterable[Check]) -> Outcome:
    """With nothing checked, nothing is accepted."""
    outcomes: dict[Status, Outcome] = {
        "fail": "reject",
        "warn": "accept_with_warnings",
        "waived": "accept_with_warnings",
        "pass": "accept",
    }
    return outcomes.get(worst(check.status for check in checks), "incomplete")
