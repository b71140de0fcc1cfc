"""Simulated ports that reach other hosts. Each host tells the others what its end can carry."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from gpuaccept.hardware.interface import Buffer, Halt, RanksStopped, bus_share, silent_ranks
from gpuaccept.hardware.simulated import server
from gpuaccept.hardware.simulated.context import AddressSpace, work
from gpuaccept.hardware.simulated.faults import Fault
from gpuaccept.hardware.simulated.gpu import SimulatedGpu, weighted_sum
from gpuaccept.hardware.simulated.memory import Content
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.hardware.wires import Way, no_end
from gpuaccept.model.network import ETHERNET, SOCKETS, Port
from gpuaccept.model.record import Record

INTERFACE = "eth0"  # which every simulated host has
_INTERFACE_GBPS, _TCP_GBPS = 25, 18
_OF_THE_LINE = 0.94  # NCCL's maintainers give 46 to 48 GB/s for a port of 400 Gb/s
_SCATTER = 0.015  # between the joinings of one path
_LATENCY_S, _JOINING_S = 12e-6, 1.0
_SPOILT = {4096: 1 << 29}


class _End(Record):
    gbps: float
    transport: str
    is_direct: bool
    is_dead: bool
    spoils: bool


@dataclass
class SimulatedCrossing:
    gpus: dict[int, SimulatedGpu]
    space: AddressSpace
    own: _End
    ports: Sequence[Port]
    traffic: Counter[str]
    patience_s: float
    ends: list[_End] = field(default_factory=list)
    place: int = 0
    luck: float = 1

    def offer(self, is_first: bool) -> str:
        will_stop = any({"hang", "crash"} & set(g.driver.pending) for g in self.gpus.values())
        return self.own.model_copy(update={"is_dead": True} if will_stop else {}).model_dump_json()

    def join_hosts(self, offers: Sequence[str], place: int) -> None:
        self.ends, self.place = list(map(_End.model_validate_json, offers)), place
        board = next(iter(self.gpus.values())).board
        self.luck = min(board.chance.gauss(1, _SCATTER), 1 / _OF_THE_LINE)
        board.clock.advance(_JOINING_S)
        for index, gpu in self.gpus.items():
            try:
                gpu.driver.strike()
            except Halt as halt:
                if halt.how == "timeout":
                    raise silent_ranks([index], self.patience_s) from None
                message = f"the rank on GPU {index} crashed"
                raise RanksStopped("crashed", message, [index], index) from None
        if any(end.is_dead or end.transport != self.own.transport for end in self.ends):
            board.clock.advance(self.patience_s)
            raise no_end(self.patience_s)

    def send(self, sender: int, output: Buffer, source: Buffer, repeats: int) -> float:
        if sender != self.place:
            self._deliver([output], self._read([source])[0])
        return self._carry(source.size, repeats)

    def allreduce(self, outputs: Sequence[Buffer], inputs: Sequence[Buffer], repeats: int) -> float:
        hosts = len(self.ends)
        self._deliver(outputs, weighted_sum(self._read(inputs), [hosts] * len(inputs)))
        return self._carry(inputs[0].size * bus_share("all-reduce", hosts * len(inputs)), repeats)

    def _read(self, buffers: Sequence[Buffer]) -> list[Content]:
        held = zip(buffers, self.gpus.values(), strict=True)
        return [self.space.block(each, gpu.driver).read(each.size) for each, gpu in held]

    def _deliver(self, outputs: Sequence[Buffer], content: Content) -> None:
        if any(end.spoils for end in self.ends):
            content = Content(content.words, content.flips | _SPOILT)
        for output, gpu in zip(outputs, self.gpus.values(), strict=True):
            self.space.block(output, gpu.driver).write(output.size, content)

    def _carry(self, size: float, repeats: int) -> float:
        gpus = list(self.gpus.values())
        rate = min(end.gbps for end in self.ends) * 1e9 / 8 * self.luck
        for port in self.ports:
            self.traffic[port.name] += round(size * repeats / len(self.ports))
        seconds = repeats * (_LATENCY_S + size / rate) * gpus[0].board.noise("peer")
        return work([gpu.driver for gpu in gpus], "copy", seconds)

    def leave(self) -> None:
        self.ends = []

    def way(self) -> Way:
        return Way(self.own.transport, self.own.is_direct)


@dataclass
class SimulatedWires:
    """A fault's `port` counts the RDMA ports, and then the interface."""

    spec: MachineSpec
    space: AddressSpace
    open: Callable[[int], SimulatedGpu]
    traffic: Counter[str]

    def interface(self, name: str) -> Port | None:
        port = Port(name=name, state="ACTIVE", rate_gbps=_INTERFACE_GBPS, link_layer=ETHERNET)
        return port if name == INTERFACE else None

    def _fault(self, kind: str, port: Port) -> Fault | None:
        names = [each.name for each in server.ports(self.spec).values()]
        return self.spec.on_part(kind, [*names, INTERFACE].index(port.name))

    @contextmanager
    def crossing(
        self, gpus: Sequence[int], ports: Sequence[Port], patience_s: float, meet_on: str | None
    ) -> Iterator[SimulatedCrossing]:
        by_tcp = not ports[0].device or self.spec.has("tcp_fallback")
        rates = [
            (_TCP_GBPS if by_tcp else _OF_THE_LINE * (port.rate_gbps or 0))
            * (slow.factor if (slow := self._fault("slow_path", port)) else 1)
            for port in ports
        ]
        own = _End(
            gbps=min(rates) * (1 if by_tcp else min(len(ports), len(gpus))),
            transport=SOCKETS if by_tcp else "IB",
            is_direct=not (by_tcp or self.spec.has("no_gpudirect")),
            is_dead=any(self._fault("dead_path", port) for port in ports),
            spoils=any(self._fault("corrupt_path", port) for port in ports),
        )
        held = {index: self.open(index) for index in gpus}
        yield SimulatedCrossing(held, self.space, own, ports, self.traffic, patience_s)
