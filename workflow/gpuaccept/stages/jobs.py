"""One stage on one GPU: its declaration, and what happens inside a stage's process."""

import importlib
import traceback
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial

from gpuaccept.hardware.interface import Halt, HardwareError, Machine
from gpuaccept.model.effort import fixed_seconds, stage_seconds
from gpuaccept.model.evidence import IN_PROGRESS, REVISION_NOTE, Evidence, evidence_path
from gpuaccept.model.health import Health
from gpuaccept.model.inventory import Card, Host, Problem, SwitchError
from gpuaccept.model.metrics import INVENTORY, REVISION
from gpuaccept.model.settings import Settings
from gpuaccept.model.stages import StageSpec
from gpuaccept.model.units import show_duration
from gpuaccept.stages.monitor import Monitor
from gpuaccept.stages.part_health import count_after, count_before
from gpuaccept.stages.session import Session, Stage, Turn

UNFINISHED = Problem(code="interrupted", message="the stage did not finish")
BETWEEN_HOSTS_S = 3600  # a large fleet may have a port that hangs on every rail, in every round
_SHORTEST_DEADLINE_S = 120  # a cold driver and a slow file system take their time
_PATIENCE = 12  # times the expected duration: cards differ that much in speed
Save = Callable[[bool], None]
"""Writes the evidence as it stands: at once if the argument is true, or else when it is due."""
Meet = Callable[[], None]
"""Waits for the other processes of the round."""


@dataclass(frozen=True)
class Job:
    stage: str
    gpu: int | None
    host: Host
    settings: Settings
    connect: Callable[[], Machine]  # called in the stage's own process
    alongside: Sequence[int] = ()  # the other GPUs of its round
    handed_on: dict[str, Evidence] = field(default_factory=dict, compare=False)

    @property
    def spec(self) -> StageSpec:
        return self.settings.catalogue.spec(self.stage)

    @property
    def cards(self) -> list[Card]:
        return ready_cards(self.host)

    @property
    def subject(self) -> list[int]:
        if self.gpu is None:
            return [] if self.spec.reach == "none" else [card.index or 0 for card in self.cards]
        return [self.gpu]

    @property
    def leads(self) -> bool:
        """Whether it does for its round what must be done once a host."""
        return all((self.gpu or 0) < other for other in self.alongside)

    @property
    def label(self) -> str:
        return self.stage if self.gpu is None else f"gpu{self.gpu}-{self.stage}"

    @property
    def evidence_path(self) -> str:
        return evidence_path(self.host.name, self.gpu, self.stage)

    @property
    def log_path(self) -> str:
        return f"logs/{self.label}.log"

    @property
    def expected_s(self) -> float:
        """For its whole stage."""
        return stage_seconds(self.spec, self.settings, len(self.cards))

    @property
    def deadline_s(self) -> float:
        if site := self.settings.site_stages.get(self.stage):
            return site.timeout + _SHORTEST_DEADLINE_S  # it ends its command itself
        if self.spec.spans_hosts:
            return BETWEEN_HOSTS_S  # it ends its ranks itself, and `timeout` is for each transfer
        fixed_s = fixed_seconds(self.spec, self.settings)
        turns = len(self.cards) if self.spec.holds == "path" else 1
        allowed = max(_SHORTEST_DEADLINE_S, _PATIENCE * (self.expected_s - fixed_s) / (turns or 1))
        return fixed_s + (self.settings.timeout or allowed)

    def blank_evidence(self) -> Evidence:
        """What is true of the stage until it ends."""
        return Evidence(
            stage=self.stage,
            host=self.host.name,
            gpu=self.gpu,
            outcome="failed",
            problem=UNFINISHED,
            started=datetime.now(UTC),  # finer than a second: the ledger orders by it
            alongside=list(self.alongside),
            log=self.log_path,
            notes={IN_PROGRESS: True, REVISION_NOTE: REVISION},
        )

    def timed_out(self) -> Problem:
        limit = show_duration(self.deadline_s)
        return Problem(code="timeout", message=f"killed at its deadline of {limit}")


def ready_cards(host: Host) -> list[Card]:
    return [] if host.problem else [card for card in host.cards if card.state == "ready"]


def rounds(
    stage: str, host: Host, settings: Settings, connect: Callable[[], Machine]
) -> list[list[Job]]:
    """A stage's jobs. Those of one round run at the same time."""
    spec, cards = settings.catalogue.spec(stage), ready_cards(host)
    if spec.least_gpus and not cards:
        return []
    if not spec.is_per_gpu:
        return [[Job(stage, None, host, settings, connect)]]
    first = Job(stage, None, host, settings, connect)
    jobs = [replace(first, gpu=card.index) for card in cards]  # with one `handed_on`
    return [as_round(jobs)] if spec.starts_together else [[job] for job in jobs]


def as_round(jobs: Sequence[Job]) -> list[Job]:
    gpus = [job.gpu for job in jobs if job.gpu is not None]
    return [replace(job, alongside=[gpu for gpu in gpus if gpu != job.gpu]) for job in jobs]


def load_stage(spec: StageSpec) -> Stage:
    """A module has `run(session)`, and may have `does_not_apply(cards)`, which gives a reason."""
    if spec.origin == "unknown":  # a stored run never chooses the code that we import
        raise HardwareError("unknown_stage", f"this version has no stage '{spec.name}'")
    module = importlib.import_module(spec.module)

    def does_not_apply(cards: Sequence[Card]) -> str | None:
        too_few = alone(cards) if len(cards) < spec.least_gpus else None
        return too_few or getattr(module, "does_not_apply", lambda cards: None)(cards)

    seconds = partial(stage_seconds, spec)
    ways = spec.reach, spec.starts_together, spec.needs_idle, spec.sample_every_s
    return Stage(module.run, seconds, *ways, does_not_apply)


def alone(cards: Sequence[Card]) -> str | None:
    return "only one GPU is under test" if len(cards) < 2 else None


def conclude(evidence: Evidence, problem: Problem | None) -> None:
    evidence.notes.pop(IN_PROGRESS, None)
    evidence.problem = problem
    evidence.outcome = "ok" if not problem else "skipped" if problem.code == "skipped" else "failed"


def cut_off(evidence: Evidence, problem: Problem) -> None:
    """Conclude what its own process did not. A problem that it had already saved stands."""
    found = None if evidence.problem == UNFINISHED else evidence.problem
    conclude(evidence, found or problem)


def execute(
    job: Job, evidence: Evidence, save: Save, meet: Meet = lambda: None, turn: Turn = nullcontext
) -> None:
    """Run the job in this process, and leave its result in `evidence`."""
    machine = job.connect()
    start = machine.now()
    try:
        if job.stage == INVENTORY:
            evidence.inventory = machine.survey()
            problem = None
        elif reason := (stage := load_stage(job.spec)).does_not_apply(job.cards):
            problem = Problem(code="skipped", message=reason)
        else:
            problem = _watched(job, stage, machine, evidence, save, meet, turn)
    except Exception as error:
        problem = _diagnosis(machine, error)
    evidence.duration_s = round(machine.now() - start, 3)
    conclude(evidence, problem)


def _diagnosis(machine: Machine, error: Exception) -> Problem:
    problem = error.problem if isinstance(error, HardwareError) else machine.diagnose(error)
    if not isinstance(error, HardwareError):
        traceback.print_exception(error)  # to the stage's log
    return problem or Problem(code="bug", message=f"{type(error).__name__}: {error}")


def _watched(
    job: Job, stage: Stage, machine: Machine, evidence: Evidence, save: Save, meet: Meet, turn: Turn
) -> Problem | None:
    subject = job.subject
    others = [card.index or 0 for card in job.cards if card.index not in subject]
    reach = subject if stage.reach in ("own", "none") else subject + others
    if reach:
        machine.confine(reach)
    monitor = Monitor(machine, reach, subject, job.expected_s)
    evidence.health = monitor.health
    evidence.follows_on = True
    monitor.begin()
    if job.leads:
        count_before(machine, evidence)
    logged = machine.switch_errors() if reach else None
    evidence.prior_switch_errors = _logged_since(job.host.switch_errors, logged)
    loaded = monitor.loaded_by_others() if stage.needs_idle else []

    def obstacle(gpu: int) -> Problem | None:
        if monitor.health[gpu].lost:
            return Problem(code="gpu_lost", message=f"GPU {gpu} has fallen off the bus")
        busy = f"GPU {gpu} is busy: {monitor.health[gpu].busy}"
        return Problem(code="busy", message=busy) if gpu in loaded else None

    def tick() -> None:
        monitor.poll()
        save(False)

    problem = next(filter(None, map(obstacle, subject)), None)
    peers = {gpu: getattr(obstacle(gpu), "message", None) for gpu in reach[len(subject) :]}
    present = [gpu for gpu in reach if not monitor.health[gpu].lost]
    if stage.reach == "ring":
        for gpu in (gpu for gpu, why in peers.items() if not why and machine.is_exclusive(gpu)):
            peers[gpu] = f"the compute mode of GPU {gpu} admits one process"
        monitor.leave_neighbours()
    save(True)
    if problem is None:
        if present != reach:  # CUDA would hide every GPU that is listed after a lost one
            machine.confine(present)
        meet()  # none loads a GPU, or opens one, before all have looked at it
        session = Session(
            machine, job.settings, evidence, monitor, subject, peers, lambda: save(True), meet
        )
        session.turn, session.handed_on, session.leads = turn, job.handed_on, job.leads
        session.deadline = machine.now() - monitor.elapsed + job.deadline_s
        session.cards = [card for card in job.cards if card.index in subject]
        try:
            with machine.every(stage.sample_every_s, tick):
                stage.run(session)
        except Exception as error:
            problem = _diagnosis(machine, error)
    monitor.end()
    count_after(machine, evidence)
    if logged is not None:
        evidence.switch_errors = _logged_since(logged, machine.switch_errors())
    partners = _lost_partners(machine, evidence) if problem else {}
    return blame(job, partners | monitor.health, problem)


def _logged_since(
    then: list[SwitchError] | None, now: list[SwitchError] | None
) -> list[SwitchError] | None:
    """By time too, since a reading of a flooded log holds only some of its events."""
    if then is None or now is None:
        return None
    known = {(each.t, each.switch, each.number) for each in then}
    last = max((each.t or 0 for each in then), default=0)
    return [e for e in now if (e.t, e.switch, e.number) not in known and (e.t or last) >= last]


def _lost_partners(machine: Machine, evidence: Evidence) -> dict[int, Health]:
    """Those in a ring, which this process uses and does not watch."""
    lost = {}
    for gpu in {gpu for each in evidence.integrity for gpu in each.gpus} - evidence.health.keys():
        try:
            machine.counters(gpu)
        except HardwareError as error:
            lost[gpu] = Health(lost=error.problem.code == "gpu_lost")
    return lost


def blame(job: Job, health: dict[int, Health], problem: Problem | None) -> Problem | None:
    """A lost GPU explains whatever error came with it, and a neighbour is not to blame for it."""
    lost = [gpu for gpu, each in health.items() if each.lost]
    if job.gpu in lost:
        return Problem(code="gpu_lost", message="the GPU has fallen off the bus")
    if lost and problem and problem.code != "too_hot":
        return Problem(code="peer_lost", message=f"GPU {lost[0]} fell off the bus")
    return problem


def post_mortem(job: Job, evidence: Evidence) -> None:
    """Read the counters and the kernel log, which a crashed or killed process could not."""
    machine = job.connect()
    count_after(machine, evidence)
    if evidence.prior_switch_errors is not None:
        logged = [*(job.host.switch_errors or ()), *evidence.prior_switch_errors]
        evidence.switch_errors = _logged_since(logged, machine.switch_errors())
    for gpu, health in evidence.health.items():
        try:
            health.after = machine.counters(gpu)
        except HardwareError as error:
            health.lost = health.lost or error.problem.code == "gpu_lost"
    conclude(evidence, blame(job, evidence.health, evidence.problem))


def run_in_process(job: Job) -> Evidence:
    """For simulated machines, which cannot hang or crash a real process."""
    evidence = job.blank_evidence()
    try:
        execute(job, evidence, lambda at_once: None)
    except Halt as halt:
        crash = Problem(code="crashed", message="the process crashed")
        cut_off(evidence, job.timed_out() if halt.how == "timeout" else crash)
        post_mortem(job, evidence)
    evidence.log = None
    return evidence
