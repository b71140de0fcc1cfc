"""The `Machine` of the interface, as one fresh process of one stage sees a simulated host."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from gpuaccept.hardware.interface import HardwareError, PeerPath, Route, Transfer
from gpuaccept.hardware.simulated import inventory, links, server
from gpuaccept.hardware.simulated.board import Board
from gpuaccept.hardware.simulated.chassis import SimulatedChassis
from gpuaccept.hardware.simulated.clock import Clock
from gpuaccept.hardware.simulated.collective import SimulatedCollective as SimulatedCollective
from gpuaccept.hardware.simulated.collective import SimulatedRanks
from gpuaccept.hardware.simulated.context import AddressSpace, work
from gpuaccept.hardware.simulated.driver import Driver
from gpuaccept.hardware.simulated.gpu import SimulatedGpu
from gpuaccept.hardware.simulated.links import Flow
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.hardware.simulated.traffic import SimulatedTraffic
from gpuaccept.hardware.simulated.wires import SimulatedWires
from gpuaccept.model.health import Counters, Sample
from gpuaccept.model.inventory import Device, Host, Problem, Process, SwitchError
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.network import Network
from gpuaccept.model.stages import shipped_catalogue

_CONTEXT_S = 0.3
_HOST_LATENCY_S, _DIRECT_LATENCY_S, _STAGED_LATENCY_S = 2.2e-6, 2.6e-6, 16e-6
_DUPLEX_HOST, _DUPLEX_DIRECT, _DUPLEX_STAGED = 0.82, 0.98, 0.69  # of the one-way rate, each way


class _Copy(NamedTuple):
    flow: Flow
    latency: float
    noise: float


class SimulatedMachine:
    """`earlier` are the stages that ran before `stage`, and whose damage remains."""

    def __init__(self, spec: MachineSpec, stage: str, earlier: Sequence[str] = ()) -> None:
        self._spec, self._stage, self._earlier = spec, stage, tuple(earlier)
        self._clock = Clock(1000.0 * (1 + len(earlier)))
        self._problem = inventory.host_problem(spec)
        self._space, self._rates = AddressSpace(spec), links.Rates(spec)
        self._drivers: dict[int, Driver] = {}
        self._gpus: dict[int, SimulatedGpu] = {}
        self._confined: Sequence[int] | None = None
        self._node: int | None = None  # that the process is bound to
        self._nodes: dict[int, int | None] = {}  # of host buffers, by address
        self._hung: set[int] = set()
        self._chassis: SimulatedChassis | None = None
        self.port_traffic: Counter[str] = Counter()  # bytes between hosts, by port

    def now(self) -> float:
        return self._clock.now

    def sleep(self, seconds: float) -> None:
        self._clock.advance(seconds)

    def every(self, seconds: float, action: Callable[[], None]) -> AbstractContextManager[None]:
        return self._clock.every(seconds, action)

    def survey(self) -> Host:
        return inventory.survey(self._spec)

    def _driver(self, index: int) -> Driver:
        if index not in self._drivers:
            spec = self._spec
            if self._problem and self._problem.code == "driver_mismatch":
                raise HardwareError(self._problem.code, self._problem.message)
            if not 0 <= index < len(spec.hardware.gpus) or spec.is_gone(index):
                raise HardwareError("gpu_lost", "the driver has lost the GPU: Not Found")
            board = Board(spec, index, self._stage, self._clock)
            self._drivers[index] = Driver(spec, board, self._stage, self._earlier)
        return self._drivers[index]

    def _present(self, index: int) -> Driver:
        driver = self._driver(index)
        driver.require_present()
        return driver

    def _in_cuda(self, index: int) -> Driver:
        driver = self._present(index)
        if self._problem:
            raise HardwareError(self._problem.code, self._problem.message)
        if self._confined is not None and index not in self._confined:
            raise HardwareError("cuda_error", f"CUDA does not list GPU {index}")
        return driver

    def describe(self, index: int) -> Device:
        driver = self._in_cuda(index)
        if self._stage == QUERY:
            driver.strike()
        self.sleep(_CONTEXT_S)
        return inventory.describe(self._spec, driver)

    def counters(self, index: int) -> Counters:
        return self._driver(index).counters()

    def sample(self, index: int) -> Sample:
        return self._present(index).board.sample()

    def processes(self, index: int) -> list[Process]:
        return self._driver(index).processes()

    def new_xids(self, index: int) -> list[int] | None:
        return self._driver(index).new_xids()

    def switch_errors(self) -> list[SwitchError] | None:
        return inventory.switch_errors(self._spec, self._earlier, list(self._drivers.values()))

    def confine(self, indices: Sequence[int]) -> None:
        """The first is the process's own GPU. The processes of a stage run in rising order."""
        self._confined = tuple(indices)
        if shipped_catalogue().spec(self._stage).is_per_gpu:
            for index in indices[1:]:
                self._driver(index).leave_faults_to_its_worker(already=index < indices[0])

    def bind(self, index: int) -> bool | None:
        node, hardware = self._present(index).board.slot.numa_node, self._spec.hardware
        if "sysfs" in hardware.lacks:
            return None
        if node is None or hardware.allowed_nodes is None or node in hardware.allowed_nodes:
            self._node = node
            return True
        return False

    def open(self, index: int) -> SimulatedGpu:
        if index not in self._gpus:
            driver = self._in_cuda(index)
            self.sleep(_CONTEXT_S)
            driver.has_context = True
            self._gpus[index] = SimulatedGpu(
                self._spec, driver, self._space, self._direct_rate, self._pin
            )
        return self._gpus[index]

    def _pin(self, address: int) -> None:
        self._nodes[address] = self._node

    def _direct_rate(self, source: int, target: int) -> float:
        return self._rates.peer(self._present(source).board, self._present(target).board, True)

    def has_context(self, index: int) -> bool:
        return index in self._gpus

    def is_exclusive(self, index: int) -> bool:
        self._present(index)
        return inventory.essentials(self._spec, index).compute_mode != "default"

    def offers_peer_access(self, source: int, target: int) -> bool:
        self._in_cuda(source)
        self._in_cuda(target)
        return links.offers_peer_access(self._spec, source, target)

    def peer_path(self, source: int, target: int) -> PeerPath:
        self._present(source)
        self._present(target)
        return links.peer_path(self._spec, source, target)

    def copy(self, transfers: Sequence[Transfer], repeats: int = 1) -> float:
        return max(self.copy_each(transfers, repeats))

    def copy_each(self, transfers: Sequence[Transfer], repeats: int = 1) -> list[float]:
        drivers: list[Driver] = []
        for index, target, source in transfers:
            gpu = self.open(index)
            ends = [self.open(b.place) for b in (source, target) if isinstance(b.place, int)]
            for driver in (end.driver for end in (gpu, *ends)):
                if driver not in drivers:
                    driver.require_usable()
                    drivers.append(driver)
            peer = next((end.index for end in ends if end is not gpu), index)
            content = self._space.block(source, gpu.driver).read(source.size)
            block = self._space.block(target, gpu.driver, source.size)
            if not (peer in gpu.peers and peer in gpu.lossy_peers):
                block.write(source.size, content)
        times = [repeats * seconds for seconds in self._times(transfers)]
        work(drivers, "copy", max(times))
        return times

    def _times(self, transfers: Sequence[Transfer], duplex: bool = False) -> list[float]:
        """Of one copy each. A GPU that both sends and receives loses a little either way."""
        ends = [(source.place, target.place) for _, target, source in transfers]
        senders, receivers = ({end[side] for end in ends} for side in (0, 1))
        busy = senders & receivers if len(transfers) > 1 else set()
        copies = [self._alone(each, duplex or each.gpu in busy) for each in transfers]
        rates = self._rates.shared([each.flow for each in copies])
        return [
            each.latency + transfer.source.size / rate * each.noise
            for each, transfer, rate in zip(copies, transfers, rates, strict=True)
        ]

    def _alone(self, transfer: Transfer, duplex: bool) -> _Copy:
        index, target, source = transfer
        gpu = self._gpus[index]
        if isinstance(source.place, str) or isinstance(target.place, str):
            board, to_host = gpu.board, isinstance(target.place, str)
            host = target if to_host else source
            pinned = host.place == "pinned"
            near = board.slot.numa_node in (None, self._nodes.get(host.address))
            rate = self._rates.host(board, to_host, pinned, near) * (_DUPLEX_HOST if duplex else 1)
            noise = board.noise("host" if pinned and not duplex else "contended")
            flow = Flow(rate, self._rates.to_or_from_host(index, to_host))
            return _Copy(flow, _HOST_LATENCY_S * board.noise("latency"), noise)
        board, far = self.open(source.place).board, self.open(target.place).board
        if board is far:
            rate = board.memory_rate("copy") / (4 if duplex else 2)
            return _Copy(Flow(rate, []), _DIRECT_LATENCY_S, board.noise("memory"))
        direct = (far if board is gpu.board else board).index in gpu.peers
        flow = self._rates.between(board, far, direct)
        if duplex:
            flow = flow._replace(rate=flow.rate * (_DUPLEX_DIRECT if direct else _DUPLEX_STAGED))
        latency = (_DIRECT_LATENCY_S if direct else _STAGED_LATENCY_S) * board.noise("latency")
        return _Copy(flow, latency, board.noise("peer" if direct else "host"))

    def traffic(
        self, index: int, routes: Sequence[Route], seed: int, most_rate: float | None = None
    ) -> SimulatedTraffic:
        gpu, (buffers, via) = self.open(index), routes[0]
        rate = None
        if via:
            there = Transfer(index, via, buffers[0].first(via.size))
            lap_s = self._times([there], duplex=True)[0] / there.source.size  # and back meanwhile
            rate = min(1 / lap_s / (len(buffers) - 1), most_rate or math.inf)
        return SimulatedTraffic(self._space, self.open, gpu, routes, rate)

    def collective(self, indices: Sequence[int]) -> SimulatedCollective:
        drivers = [self.open(index).driver for index in indices]
        boards = [driver.board for driver in drivers]
        if len(boards) == 1:
            return SimulatedCollective(self._space, drivers, boards[0].memory_rate("copy"), False)
        ring = zip(indices, [*indices[1:], indices[0]], strict=True)
        lossy = any(links.loses_data(self._spec, *hop) for hop in ring)
        rates = self._rates.collectives(boards)
        return SimulatedCollective(self._space, drivers, rates["all-reduce"], lossy, rates)

    @contextmanager
    def ranks(self, indices: Sequence[int], deadline: float) -> Iterator[SimulatedRanks]:
        gpus = {index: self.open(index) for index in indices}
        yield SimulatedRanks(gpus, self.collective, deadline, self._hung)

    def chassis(self) -> SimulatedChassis:
        self._chassis = self._chassis or SimulatedChassis(
            self._spec, self._stage, self._earlier, self._clock, self.port_traffic
        )
        return self._chassis

    def network(self) -> Network:
        return server.network(self._spec)

    def wires(self) -> SimulatedWires:
        return SimulatedWires(self._spec, self._space, self.open, self.port_traffic)

    def diagnose(self, error: Exception) -> Problem | None:
        if isinstance(error, MemoryError):
            return Problem(code="out_of_memory", message=str(error) or "MemoryError")
        return None
