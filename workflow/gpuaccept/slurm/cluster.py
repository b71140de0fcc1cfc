"""What Snakemake's executor does not ask Slurm: which nodes can run, and why a job did not."""

import getpass
import math
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from gpuaccept.model.effort import fixed_seconds, planned_specs, stage_seconds
from gpuaccept.model.errors import UsageError, suggest
from gpuaccept.model.settings import Settings

_PATIENCE_S = 60
_UNFIT = re.compile(r"down|drain|fail|inval|future|unknown|\*$")  # * is not responding
_USUAL_GPUS = 8  # of a node whose GPUs Slurm does not manage
_SLOWEST = 4  # times the expected duration, for slower cards
_SPARE_S = 15 * 60  # for a stage that hangs, and for the report
FORGOTTEN = "FORGOTTEN"  # our state for a job that Slurm no longer lists
_FINAL = (  # releases add live states, so any other counts as one
    *("COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "DEADLINE", "PREEMPTED", "NODE_FAIL"),
    *("BOOT_FAIL", "OUT_OF_MEMORY", "REVOKED", FORGOTTEN),
)
_WAITING = ("PENDING", "REQUEUE", "SPECIAL_EXIT", "RESV_DEL_HOLD", "EXPEDITING")
_FILTERS = ("SQUEUE_", "SINFO_", "SACCT_", "SCANCEL_", "SCONTROL_")  # variables that hide things


class Node(NamedTuple):
    """The request for one node's job."""

    name: str
    partition: str = ""
    gpus: int = 0
    minutes: int = 0
    account: str = ""  # only where slurmdbd knows of accounts
    longest_minutes: float = math.inf  # that its partition allows


class QueuedJob(NamedTuple):
    id: str
    state: str
    reason: str

    @property
    def has_ended(self) -> bool:
        return self.state in _FINAL

    @property
    def is_waiting(self) -> bool:
        return self.state.startswith(_WAITING)


def ask(*command: str) -> str:
    """What a Slurm command prints. If it fails, a UsageError has its last words."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)}
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_PATIENCE_S, env=env
        )
    except FileNotFoundError:
        raise UsageError(f"there is no {command[0]} here") from None
    except subprocess.TimeoutExpired:
        raise UsageError(f"{command[0]} gave no answer in {_PATIENCE_S} s") from None
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2] or done.stdout.strip().partition("\n")[0]
        raise UsageError(said or f"{command[0]} failed")
    return done.stdout


def _table(*command: str, columns: Sequence[str]) -> list[list[str]]:
    """Only the last column may hold free text."""
    lines = ask(*command, "--all", "--noheader", f"--format={'|'.join(columns)}").splitlines()
    rows = (line.split("|", len(columns) - 1) for line in lines)
    return [row for row in rows if len(row) == len(columns)]


def why_no_slurm() -> str | None:
    try:
        ask("scontrol", "ping")
    except UsageError as error:
        return str(error)
    return None


def survey(hosts: Sequence[str], settings: Settings) -> tuple[dict[str, Node], dict[str, str]]:
    """What each host's job asks for, and why the others can have none.

    It takes the user's filters out of the environment, where the executor's queries would get them.
    """
    for name in [name for name in os.environ if name.startswith(_FILTERS)]:
        del os.environ[name]
    if why := why_no_slurm():
        raise UsageError(
            f"hosts: Slurm does not answer ({why}). Without a scheduler, start this "
            "`gpuaccept run` on each of the hosts, or join their own runs with `gpuaccept merge`"
        )
    rows = defaultdict(list)
    for name, *row in _table("sinfo", "--Node", columns=("%N", "%P", "%T", "%G", "%l", "%E")):
        rows[name].append(row)
    partitions = {row[0].rstrip("*") for each in rows.values() for row in each}
    if settings.partition and settings.partition not in partitions:
        hint = suggest(settings.partition, sorted(partitions))
        raise UsageError(f"partition: Slurm has no partition '{settings.partition}'. {hint}")
    if settings.reservation:
        known = re.findall(r"ReservationName=(\S+)", ask("scontrol", "show", "reservation"))
        if settings.reservation not in known:
            raise UsageError(f"reservation: Slurm has no reservation '{settings.reservation}'")
    accounting = "accounting_storage/slurmdbd" in ask("scontrol", "show", "config")
    account = _known_account(settings.account) if accounting and settings.account else ""
    found = {host: _node(host, rows[host], settings) for host in hosts}
    nodes = {
        host: it._replace(account=account) for host, it in found.items() if isinstance(it, Node)
    }
    return nodes, {host: why for host, why in found.items() if isinstance(why, str)}


def _known_account(account: str) -> str:
    listing = ["show", "associations", f"user={getpass.getuser()}", "format=account"]
    known = sorted(set(ask("sacctmgr", "--noheader", "--parsable2", *listing).split()))
    if known and account.lower() not in known:
        raise UsageError(
            f"account: you have no Slurm account '{account}'. {suggest(account, known)}"
        )
    return account


def _node(name: str, rows: list[list[str]], settings: Settings) -> Node | str:
    if not rows:
        return f"node {name} is unknown to Slurm, or in no partition"
    rows = [row for row in rows if settings.partition in (None, row[0].rstrip("*"))]
    if not rows:
        return f"node {name} is not in Slurm's partition {settings.partition}"
    partition, state, gres, limit, reason = max(rows, key=lambda row: row[0].endswith("*"))
    if _UNFIT.search(state):
        state = state.replace("*", " and not responding")
        return f"Slurm has node {name} as {state}" + ("" if reason == "none" else f": {reason}")
    gpus = sum(map(int, re.findall(r"(?:^|,)gpu:(?:[^:,()]+:)*(\d+)(?=$|[,(])", gres)))
    wanted = settings.time_limit or min(_seconds(limit), _needed_s(settings, gpus or _USUAL_GPUS))
    return Node(name, partition.rstrip("*"), gpus, math.ceil(wanted / 60), "", _seconds(limit) / 60)


def _seconds(limit: str) -> float:
    """From [[DAYS-]HOURS:]MINUTES:SECONDS."""
    parts = reversed(re.findall(r"\d+", limit))
    return sum(int(n) * s for n, s in zip(parts, (1, 60, 3600, 86400), strict=False)) or math.inf


def _needed_s(settings: Settings, gpus: int) -> float:
    specs = [spec for spec in planned_specs(settings) if not spec.spans_hosts]
    fixed_s = sum(fixed_seconds(spec, settings) for spec in specs)
    work_s = sum(stage_seconds(s, settings, gpus) for s in specs if s.origin != "site") - fixed_s
    for spec in (spec for spec in specs if spec.origin == "site"):
        stage = settings.site_stages[spec.name]
        turns = gpus if spec.is_per_gpu and not spec.starts_together else 1
        fixed_s += turns * stage.timeout if stage else 0
    return fixed_s + _SLOWEST * work_s + max(_SPARE_S, settings.timeout or 0)


def placement(node: Node, settings: Settings) -> list[str]:
    """The deadline clears the queue even if our own process is gone."""
    deadline = node.minutes + math.ceil(settings.queue_wait / 60) + 2
    reservation = [f"--reservation={settings.reservation}"] if settings.reservation else []
    return [
        "--exclusive",
        f"--deadline=now+{deadline}minutes",
        *reservation,
        f"--nodelist={node.name}",
    ]


def request(node: Node, settings: Settings) -> list[str]:
    """All of it, in sbatch's words."""
    words = [f"--partition={node.partition}", f"--time={node.minutes}", "--mem=0"]
    words += [f"--gres=gpu:{node.gpus}"] if node.gpus else []
    words += [f"--account={settings.account}"] if settings.account else []
    return words + placement(node, settings)


def why_refused(node: Node, settings: Settings) -> str:
    """The executor keeps sbatch's words to itself, so ask again, submitting nothing."""
    try:
        ask("sbatch", "--test-only", *request(node, settings), "--wrap=true")
    except UsageError as error:
        return f"Slurm refused its job: {error}"
    return "Snakemake's executor could not submit its job, though Slurm would take it now"


def jobs_of(comment: str) -> dict[str, QueuedJob]:
    """This user's jobs whose comment starts so, by the rest of it. Needs no slurmdbd."""
    rows = _table("squeue", "--me", "--states=all", columns=("%i", "%T", "%k", "%r"))
    return {
        label.removeprefix(comment): QueuedJob(id, state, reason)
        for id, state, label, reason in rows
        if label.startswith(comment)
    }


def node_state(name: str) -> str:
    """Such as 'down*: Not responding', or nothing if Slurm has nothing against the node."""
    rows = _table("sinfo", "--Node", f"--nodes={name}", columns=("%T", "%E"))
    return next((f"{state}: {reason}" for state, reason in rows if reason != "none"), "")


def any_is_unfit(names: Sequence[str]) -> bool:
    rows = _table("sinfo", "--Node", f"--nodes={','.join(names)}", columns=("%T",))
    return any(_UNFIT.search(state) for [state] in rows)
