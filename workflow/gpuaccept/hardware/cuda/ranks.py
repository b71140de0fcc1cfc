"""A process for each GPU, as training programs have. The stage's own process only directs them."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any, NamedTuple, Self

from gpuaccept.hardware.interface import (
    Buffer,
    Exchange,
    Joining,
    RanksStopped,
    patience_s,
    silent_ranks,
)
from gpuaccept.model.inventory import Card, Problem

_PROGRAM = ("-P", "-m", "gpuaccept.hardware.cuda.rank")
_LEAVING_S, _DYING_S = 3.0, 10.0  # a process that is stuck in the driver may never die
_TO_START = 2  # times the usual patience: a cold driver and a slow file system take their time
_NVLS = re.compile(r"nvls\.cc:\d+.*NCCL WARN.*")
Call = tuple[Any, ...]
"""A method of `rank.Rank`, and its arguments."""


class _Process:
    def __init__(self, gpu: int, environment: Mapping[str, str]) -> None:
        self.gpu = gpu
        self.line, theirs = Pipe()
        self._printed = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, *_PROGRAM, str(theirs.fileno()), str(os.getpid())],
                stdin=subprocess.DEVNULL,
                stdout=self._printed,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                env=environment,
            )

    def has_ended(self, by: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(max(by - time.monotonic(), 0))
        return self.process.returncode is not None

    def death(self) -> RanksStopped:
        self.has_ended(time.monotonic() + _LEAVING_S)
        status = self.process.returncode or 0
        how = f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else "crashed"
        return RanksStopped("crashed", f"the rank on GPU {self.gpu} {how}", [self.gpu], self.gpu)

    def printed(self) -> str:
        with self._printed:
            self._printed.seek(0)
            return self._printed.read()


def _environment(rank: int, share_a_card: bool) -> dict[str, str]:
    """Ranks meet on loopback. NCCL admits two to one card only if it takes them for two hosts'."""
    found = {"NCCL_SOCKET_IFNAME": "lo", **os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    if found.get("NCCL_DEBUG", "").upper() not in ("INFO", "TRACE"):
        found["NCCL_DEBUG"] = "WARN"  # or its errors give no reason
    return found | ({"NCCL_HOSTID": f"rank{rank}"} if share_a_card else {})


class _FarGpu:
    """Passes each call on to the `Gpu` of a rank."""

    def __init__(self, ranks: "ProcessRanks", index: int) -> None:
        self.index, self._ranks = index, ranks

    def __getattr__(self, method: str) -> Any:
        return partial(self._call, method)

    def _call(self, *call: Any) -> Any:
        return self._ranks.ask({self.index: ("on_gpu", *call)})[0]


class _FarCollective(NamedTuple):
    ranks: "ProcessRanks"
    gpus: Sequence[int]

    def run(
        self, exchange: Exchange, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int
    ) -> float:
        ends = zip(self.gpus, outputs, inputs, strict=True)
        calls = {gpu: ("run", exchange, out, source, repeats) for gpu, out, source in ends}
        return float(max(self.ranks.ask(calls)))

    def allreduce(self, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int) -> float:
        return self.run("all-reduce", outputs, inputs, repeats)

    def close(self) -> None:
        self.ranks.ask(dict.fromkeys(self.gpus, ("leave",)))


class ProcessRanks:
    def __init__(self, cards: Sequence[Card], deadline: float) -> None:
        self._cards, self._deadline = list(cards), deadline
        self._processes: dict[int, _Process] = {}
        self.gpus: dict[int, Any] = {c.index or 0: _FarGpu(self, c.index or 0) for c in cards}

    def environment(self, rank: int) -> dict[str, str]:
        return _environment(rank, len({c.pci_address for c in self._cards}) < len(self._cards))

    def patience_s(self) -> float:
        return patience_s(self._deadline - time.monotonic())

    def __enter__(self) -> Self:
        try:
            for rank, gpu in enumerate(self.gpus):
                self._processes[gpu] = _Process(gpu, self.environment(rank))
            self.ask({gpu: ("open", self._cards, gpu) for gpu in self.gpus}, _TO_START)
        except BaseException as error:
            self.__exit__(None, error, None)
            raise
        return self

    def join(self, groups: Sequence[Sequence[int]]) -> list[_FarCollective]:
        names = self.ask({group[0]: ("name_a_group",) for group in groups})
        self.ask(
            {
                gpu: ("join", Joining(name, rank, len(group)))
                for group, name in zip(groups, names, strict=True)
                for rank, gpu in enumerate(group)
            }
        )
        return [_FarCollective(self, group) for group in groups]

    def ask(self, calls: Mapping[int, Call], patience: float = 1) -> list[Any]:
        """Each GPU's answer. Every rank is listened to, since any one's death stops the others."""
        allowed = patience * self.patience_s()
        give_up, answers = time.monotonic() + allowed, dict[int, Any]()
        for gpu, call in calls.items():
            with suppress(OSError):  # its death is heard below
                self._processes[gpu].line.send(call)
        lines = {each.line: each for each in self._processes.values()}
        while silent := [gpu for gpu in calls if gpu not in answers]:
            if not (ready := wait(list(lines), max(give_up - time.monotonic(), 0))):
                raise silent_ranks(silent, allowed)
            answers |= {each.gpu: _answer(each) for line, each in lines.items() if line in ready}
            for gpu, answer in answers.items():
                if isinstance(answer, Problem):
                    raise self._trouble(gpu, answer, answers)
        return [answers[gpu] for gpu in calls]

    def _trouble(self, gpu: int, problem: Problem, answers: dict[int, Any]) -> RanksStopped:
        """An error is a rank's own if it alone has one, unless it is NCCL's, which may pass on
        another's. A rank may also report another's death before we hear of it."""
        time.sleep(0.2)
        answers |= {n: _answer(each) for n, each in self._processes.items() if each.line.poll()}
        troubled = sum(isinstance(answer, Problem) for answer in answers.values())
        culprit = gpu if troubled == 1 and problem.code != "nccl_error" else None
        message = f"{problem.message} (from the rank on GPU {gpu})"
        return RanksStopped(problem.code, message, [gpu], culprit)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        """Asks them to leave, so that NCCL takes its kernels off the GPUs, and kills the rest."""
        processes = list(self._processes.values())
        for end, seconds in ((signal.SIGTERM, _LEAVING_S), (signal.SIGKILL, _DYING_S)):
            for each in processes:
                each.process.send_signal(end)
            by = time.monotonic() + seconds
            processes = [each for each in processes if not each.has_ended(by)]
        for each in self._processes.values():
            each.line.close()
            printed = each.printed()
            sys.stdout.writelines(f"GPU {each.gpu}: {x}\n" for x in printed.splitlines() if x)
            nvls = _NVLS.search(printed)
            if nvls and isinstance(error, RanksStopped) and error.problem.code == "nccl_error":
                message = f"{error.problem.message}: {nvls[0]:.300}"
                error.problem = Problem(code="nvls_error", message=message)


def _answer(rank: _Process) -> Any:
    try:
        return rank.line.recv()
    except (EOFError, OSError):
        raise rank.death() from None
