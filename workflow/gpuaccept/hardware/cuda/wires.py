"""Ranks that reach other hosts through NCCL, and what its log says of the way that they took."""

import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from gpuaccept.hardware.cuda.ranks import Call, ProcessRanks
from gpuaccept.hardware.interface import Buffer, Joining, RanksStopped
from gpuaccept.hardware.wires import Stalled, Way, no_end
from gpuaccept.model.inventory import Card
from gpuaccept.model.network import ETHERNET, SOCKETS, Port

INTERFACES = Path("/sys/class/net")
_ONLY_THE_PORTS = {
    "NCCL_ALGO": "Ring",  # between two hosts a tree would beat the wire
    "NCCL_CROSS_NIC": "0",
    "NCCL_IB_MERGE_NICS": "0",
    "NCCL_MNNVL_ENABLE": "0",
    "NCCL_PXN_DISABLE": "1",
    "NCCL_DEBUG": "INFO",
    "NCCL_DEBUG_SUBSYS": "INIT,NET",
}
_CHANNELS = "8"  # of one transfer: NCCL's usual two do not fill a fast port
_CHOSEN = re.compile(r"NCCL INFO Using network (.+)")
_TAKEN = re.compile(r" via NET/([^/\n]+)/\d+(\S*)")
_VERBS_DEVICES = re.compile(r"NET/IB : Using (\[0\].*)")
_VERBS_PORT = re.compile(r"\d\](\S+?)(?:_dma)?:(\d+)/")  # a card with Data Direct gains the suffix


def way_in(log: str, ports: Sequence[Port]) -> Way:
    """Sockets count as soon as they are chosen, since a host that chose verbs cannot join them."""
    taken = _TAKEN.findall(log)
    if SOCKETS in {*map(str.strip, _CHOSEN.findall(log)), *(name for name, _ in taken)}:
        return Way(SOCKETS, False)
    listed = " ".join(_VERBS_DEVICES.findall(log))
    opened = {f"{device}:{number}" for device, number in _VERBS_PORT.findall(listed)}
    if not taken or opened - set(map(_verbs_name, ports)):
        return Way()
    return Way(taken[0][0], any("GDRDMA" in suffix for _, suffix in taken))


def _verbs_name(port: Port) -> str:
    return f"{port.device}:{port.number}"


def variables_for(ports: Sequence[Port], meet_on: str | None) -> dict[str, str]:
    """RDMA is not forced, so that NCCL falls back here if it would in the users' jobs."""
    found = _ONLY_THE_PORTS | ({"NCCL_SOCKET_IFNAME": f"={meet_on}"} if meet_on else {})
    if not ports[0].device:
        return found | {"NCCL_NET": SOCKETS, "NCCL_SOCKET_IFNAME": f"={ports[0].name}"}
    only = {"NCCL_IB_HCA": "=" + ",".join(map(_verbs_name, ports))}  # or mlx5_1 is also mlx5_10
    return found | only | {"NCCL_NCHANNELS_PER_NET_PEER": _CHANNELS}


class NcclCrossing(ProcessRanks):
    def __init__(
        self,
        cards: Sequence[Card],
        ports: Sequence[Port],
        patience_s: float,
        meet_on: str | None,
        logs: Path,
    ) -> None:
        super().__init__(cards, 0)
        self._ports, self._patience_s, self._meet_on, self._logs = ports, patience_s, meet_on, logs
        self._place, self._log = 0, ""

    def environment(self, rank: int) -> dict[str, str]:
        own = {"PYTHONPATH": os.pathsep.join(sys.path), "NCCL_DEBUG_FILE": f"{self._logs}/{rank}"}
        return dict(os.environ) | variables_for(self._ports, self._meet_on) | own

    def patience_s(self) -> float:
        return self._patience_s

    def offer(self, is_first: bool) -> str:
        return self.ask({min(self.gpus): ("name_a_group",)})[0].hex() if is_first else ""

    def _across(self, calls: Mapping[int, Call]) -> list[Any]:
        """For calls that wait on other hosts, so that silence is not the ranks' own fault."""
        try:
            return self.ask(calls)
        except RanksStopped as stop:
            if stop.problem.code == "timeout":
                raise no_end(self._patience_s) from None
            if stop.problem.code == "nccl_error":
                raise Stalled(stop.problem.message) from None
            raise

    def join_hosts(self, offers: Sequence[str], place: int) -> None:
        name, each, self._place = bytes.fromhex(offers[0]), len(self.gpus), place
        ranks = enumerate(self.gpus, place * each)
        self._across({g: ("join", Joining(name, rank, each * len(offers))) for rank, g in ranks})

    def send(self, sender: int, output: Buffer, source: Buffer, repeats: int) -> float:
        is_ours = sender == self._place
        call = "transfer", source if is_ours else output, 1 - self._place, is_ours, repeats
        return float(max(self._across(dict.fromkeys(self.gpus, call))))

    def allreduce(self, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int) -> float:
        ends = zip(self.gpus, outputs, inputs, strict=True)
        calls = {gpu: ("run", "all-reduce", *held, repeats) for gpu, *held in ends}
        return float(max(self._across(calls)))

    def leave(self) -> None:
        self._across(dict.fromkeys(self.gpus, ("leave",)))

    def read_log(self) -> str:
        if self._logs.is_dir():
            files = sorted(self._logs.iterdir())
            self._log = "".join(file.read_text("utf-8", "replace") for file in files)
        return self._log

    def way(self) -> Way:
        return way_in(self.read_log(), self._ports)


class CudaWires:
    def __init__(self, cards: Mapping[int | None, Card]) -> None:
        self._cards = cards

    def interface(self, name: str) -> Port | None:
        """The speed that a virtual interface shows is no line's."""
        folder = INTERFACES / name
        if not folder.is_dir():
            return None
        is_up = (folder / "operstate").read_text().strip() in ("up", "unknown")
        has_line = is_up and any((folder / part).exists() for part in ("device", "bonding"))
        try:
            megabits = int((folder / "speed").read_text()) if has_line else 0
        except OSError:  # its driver does not say
            megabits = 0
        state, rate = "ACTIVE" if is_up else "DOWN", megabits / 1e3 if megabits > 0 else None
        return Port(name=name, interface=name, state=state, rate_gbps=rate, link_layer=ETHERNET)

    @contextmanager
    def crossing(
        self, gpus: Sequence[int], ports: Sequence[Port], patience_s: float, meet_on: str | None
    ) -> Iterator[NcclCrossing]:
        cards = [self._cards[gpu] for gpu in gpus]
        with tempfile.TemporaryDirectory(prefix="gpuaccept-") as logs:
            ranks = NcclCrossing(cards, ports, patience_s, meet_on, Path(logs))
            try:
                with ranks:
                    yield ranks
            finally:
                lines = dict.fromkeys(ranks.read_log().splitlines())
                telling = (x for x in lines if re.search("WARN|NET/.* : |Using network| 00/. ", x))
                sys.stdout.writelines(f"{ports[0].name}: {line}\n" for line in telling)
