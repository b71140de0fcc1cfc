"""What a fleet run records besides its verdict: who was expected, and the fleet at a glance."""

from datetime import datetime

from gpuaccept.model.inventory import Problem
from gpuaccept.model.parts import Subject
from gpuaccept.model.rails import RailMap
from gpuaccept.model.record import FORMAT, Record
from gpuaccept.model.verdict import Check, GpuVerdict, Outcome, Status, SupportsReturn


class Remembered(Record):
    """A run's failure against limits that a fleet gave it, which another fleet might not."""

    run: str
    surveyed: datetime
    check: Check


class Roster(Record):
    """fleet.json. The order may expect further hosts."""

    format: int = FORMAT
    expected: list[str] = []
    problems: dict[str, Problem] = {}  # by host: why its job did not run to its end
    derived: list[str] = []  # of "plan" and "order": what was not given, but taken from the hosts
    own_waivers: list[str] = []  # hosts that joined after the fleet's waivers, and keep their own
    remembered: list[Remembered] = []  # from the fleets that it was made of


class HostRun(Record):
    """A host's own run, and its outcome before the fleet was considered."""

    host: str
    run: str
    started: datetime
    level: str
    verdict: Outcome
    report: str | None  # relative to the fleet's folder
    counts: bool = True  # False for all but its host's latest
    sealed: Outcome | None = None  # what its report says; `verdict` is by the fleet's criteria
    folder: str | None = None  # relative to the fleet's


class Departed(Record):
    """A card or machine that an earlier run rejected, and that no host's latest run shows."""

    host: str
    run: str
    card: GpuVerdict | None
    subjects: list[Subject] = []  # with no card: its other parts, if it was not the machine
    title: str
    message: str
    supports_return: SupportsReturn
    folder: str | None = None  # of that run, relative to the fleet's


class Outlier(Record):
    host: str
    gpus: list[int]
    subjects: list[Subject] = []
    value: float
    status: Status


class Spread(Record):
    """One metric over all the cards, pairs or hosts that compare."""

    metric: str
    title: str | None = None
    unit: str | None = None
    model: str
    median: float
    warn_below: float | None = None
    fail_below: float | None = None
    warn_above: float | None = None
    fail_above: float | None = None
    values: list[float]  # sorted
    outliers: list[Outlier] = []


class Variants(Record):
    """The hosts that have each value of a version or setting, the usual value first."""

    item: str
    among: str
    hosts: dict[str, list[str]]


class Overview(Record):
    """overview.json: what the fleet's page shows that verdict.json leaves out."""

    format: int = FORMAT
    tally: dict[Status, int] = {}  # of all checks
    runs: list[HostRun] = []
    departed: list[Departed] = []
    failures: list[Remembered] = []  # for the fleets that are made from this one
    spreads: list[Spread] = []
    variants: list[Variants] = []
    rails: list[RailMap] = []
    moves: dict[str, list[float]] = {}  # by metric: each change since the previous run, in per cent
