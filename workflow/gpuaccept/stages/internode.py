"""internode: transfers between pairs of hosts on each rail, then a ring over those that passed.

All hosts take each step together. Rails take turns, since ports may share a GPU or an uplink.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from itertools import combinations
from statistics import median

from gpuaccept.hardware.interface import HardwareError, RanksStopped
from gpuaccept.hardware.wires import Crossing, Stalled
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.inventory import Problem
from gpuaccept.model.network import Attendance, Port, carrying_ports
from gpuaccept.model.record import Record
from gpuaccept.stages.crossings import Side, size_for, sum_in_a_ring, transfer_both_ways
from gpuaccept.stages.gathering import LeftBehind
from gpuaccept.stages.internode_record import Seen, record_port, record_ring, skip_port, skip_ring
from gpuaccept.stages.invitation import Company, Invitation, invitation
from gpuaccept.stages.pairing import (
    MOST_ROUNDS,
    End,
    Pair,
    Standings,
    Trial,
    end_of,
    line_of,
    rails_of,
)
from gpuaccept.stages.session import Session

_PATIENCE_S = 60.0  # NCCL takes about 30 s to give up on a dead link
_CALLS_IN_A_STEP = 10
_FOR_A_RING = 4  # times the patience: thousands of ranks are slow to join
Work = Callable[[Crossing, Side], None]


class Arrival(Record):
    ports: list[Port]
    gpus: list[str | None]  # their models
    is_sound: bool


def run(session: Session) -> None:
    ports, invited = _ports(session), invitation.get()
    if not ports:
        raise HardwareError("skipped", "the host has no active RDMA port, and no `interface`")
    if isinstance(invited, str):
        raise HardwareError("skipped", invited)
    if invited is None:
        raise HardwareError("no_partner", "it runs in a fleet, and this run has no other `hosts`")
    session.monitor.expect_programs()  # a rank may linger while the next one starts
    patience_s = session.settings.timeout or _PATIENCE_S
    try:
        with invited.company(patience_s) as company, session.phase("internode"):
            _Visit(session, company, patience_s, ports).make(invited)
    except LeftBehind:
        message = "it answered too late, and the other hosts went on without it"
        raise HardwareError("no_partner", message) from None


def _ports(session: Session) -> list[Port]:
    name = session.settings.interface
    ports = carrying_ports(session.machine.network().ports, name)
    if not name:
        return ports
    interface = session.machine.wires().interface(name)
    if not (interface and interface.is_active):
        raise HardwareError("no_interface", f"{name} is {'down' if interface else 'not there'}")
    return [*ports, interface]


@dataclass
class _Visit:
    session: Session
    company: Company
    patience_s: float
    ports: list[Port]
    present: Sequence[str] = ()
    standings: Standings = field(default_factory=Standings)
    seen: dict[End, list[Seen]] = field(default_factory=lambda: defaultdict(list))  # by own ports
    fallen_back: set[End] = field(default_factory=set)
    fault: Problem | None = None

    @property
    def host(self) -> str:
        return self.session.evidence.host

    def make(self, invited: Invitation) -> None:
        models = [card.name for card in self.session.cards]
        for port in [each for each in self.ports if self._gpu_for(each) in invited.spoilers]:
            why = f"GPU {self._gpu_for(port)}, beside it, gave wrong data in another test"
            skip_port(self.session, port, why)
            self.ports.remove(port)
        own = Arrival(ports=self.ports, gpus=models, is_sound=invited.is_sound)
        arrivals = self.company.exchange(own)
        self.present, absent = list(arrivals), [h for h in invited.hosts if h not in arrivals]
        attendance = self.session.evidence.attendance = Attendance(met=[*arrivals], absent=absent)
        if len(arrivals) < 2:
            why = f"{fold_hosts(absent)} never arrived" if absent else "no other host could come"
            raise HardwareError("no_partner", why)
        rails = rails_of({host: arrival.ports for host, arrival in arrivals.items()})
        while attendance.rounds < MOST_ROUNDS and self._round(attendance.rounds + 1, rails):
            attendance.rounds += 1
        for port in self.ports:
            end = end_of(self.host, port)
            number = next(number for number, rail in enumerate(rails) if end in rail)
            is_alone = len(rails[number]) < 2
            facts = {"rail": number, "gpu": self._gpu_for(port)}
            record_port(self.session, port, self.standings, self.seen[end], is_alone, facts)
        self.session.save()
        self._rings(arrivals, rails)
        attendance.lost = [host for host in arrivals if host not in self.present]
        if self.fault:
            raise HardwareError(self.fault.code, self.fault.message)

    def _round(self, number: int, rails: Sequence[Sequence[End]]) -> bool:
        """Returns whether any pair was left to try."""
        here = set(self.present)
        able = ([e for e in rail if e.host in here and e not in self.fallen_back] for rail in rails)
        planned = [pairs for rail in able if (pairs := self.standings.pairs(rail))]
        for pairs in planned:
            self._pairs(number, pairs)
        self.standings.settle()
        return bool(planned)

    def _gpu_for(self, port: Port) -> int:
        gpus = self.session.subject
        return port.nearest_gpu if port.nearest_gpu in gpus else gpus[0]

    def _pairs(self, number: int, pairs: Sequence[Pair]) -> None:
        pair = next((each for each in pairs if self.host in (each[0].host, each[1].host)), None)
        if pair is None:
            sides = self._step()
        else:
            hosts = [end.host for end in pair]
            place = hosts.index(self.host)
            end, partner = pair[place], pair[1 - place]
            port = next(each for each in self.ports if each.name == end.port)
            size, name = size_for(line_of(*pair)), f"{number} {pair[0]} {pair[1]}"
            work = partial(transfer_both_ways, place, size, name, end.is_rdma)
            sides = self._step(hosts, [self._gpu_for(port)], [port], work)
            self.seen[end].append(Seen(number, partner, sides[end.host], sides.get(partner.host)))
        for one, other in pairs:
            ours, theirs = sides.get(one.host), sides.get(other.host)
            ends = ((one, ours), (other, theirs))
            fallen = {end for end, side in ends if side and side.fell_back(end.is_rdma)}
            self.fallen_back |= fallen
            if ours and theirs and not (ours.fault or theirs.fault or fallen):
                sent, received = (median(s.rates) if s.rates else None for s in (theirs, ours))
                is_wrong, stall = ours.is_wrong or theirs.is_wrong, ours.stall or theirs.stall
                self.standings.enter(one, Trial(number, other, sent, received, is_wrong, stall))

    def _step(
        self,
        hosts: Sequence[str] = (),
        gpus: Sequence[int] = (),
        ports: Sequence[Port] = (),
        work: Work | None = None,
        patience: float = 1,
    ) -> dict[str, Side]:
        """Join `hosts` and do the work, or else only wait. Returns what every host saw."""
        side, crossing, offer, offers = Side(), None, None, None
        allowed_s, wires = patience * self.patience_s, self.session.machine.wires()
        try:
            with ExitStack() as ranks:
                if work:
                    meet_on = self.session.settings.interface
                    crossing = ranks.enter_context(wires.crossing(gpus, ports, allowed_s, meet_on))
                    offer = crossing.offer(hosts[0] == self.host)
                offers = self._exchange(Side(offer=offer), allowed_s)
                given = [offers[host].offer if host in offers else None for host in hosts]
                if work and crossing and None not in given:
                    crossing.join_hosts(list(map(str, given)), hosts.index(self.host))
                    work(crossing, side)
                    crossing.leave()
        except Stalled as stall:
            side.stall = str(stall)
        except RanksStopped as stop:
            side.fault, self.fault = stop.problem, self.fault or stop.problem
        if offers is None:
            self._exchange(Side(), allowed_s)
        if crossing:
            side.transport, side.gpudirect = crossing.way()
        return self._exchange(side, allowed_s)

    def _exchange(self, side: Side, allowed_s: float) -> dict[str, Side]:
        sides = self.company.exchange(side, _CALLS_IN_A_STEP * allowed_s)
        self.present = list(sides)
        return sides

    def _rings(self, arrivals: dict[str, Arrival], rails: Sequence[Sequence[End]]) -> None:
        """One for the hosts of each build. After a host drops out, the rest try once more."""
        builds = self._builds(arrivals, rails)
        ring = next((hosts for hosts in builds if self.host in hosts), [])
        gpus, ports, sides = self.session.subject, _fastest(self.ports), dict[str, Side]()
        size, left = size_for(sum(port.rate_gbps or 0 for port in ports)), list(ring)
        due = [hosts for hosts in builds if len(hosts) > 1]
        for _ in range(2):
            if not due:
                break
            if hosts := next((each for each in due if self.host in each), None):
                work, left = partial(sum_in_a_ring, len(hosts), size), hosts
                sides = found = self._step(hosts, gpus, ports, work, _FOR_A_RING)
            else:
                found = self._step(patience=_FOR_A_RING)
            rest = ([h for h in hosts if h in found and not found[h].fault] for hosts in due)
            due = [now for now, was in zip(rest, due, strict=True) if 1 < len(now) < len(was)]
        if len(ring) < 2:
            is_sound = arrivals[self.host].is_sound
            return skip_ring(self.session, bool(ring), is_sound)
        paths = {self.session.machine.peer_path(*pair) for pair in combinations(gpus, 2)}
        theirs = {host: sides.get(host) for host in left}
        return record_ring(self.session, ports, theirs, size, paths <= {"nvswitch"})

    def _builds(
        self, arrivals: dict[str, Arrival], rails: Sequence[Sequence[End]]
    ) -> list[list[str]]:
        """The hosts that passed, by their GPUs and rails: any other would hold a ring back."""
        rail_of = {end: number for number, rail in enumerate(rails) for end in rail}
        builds = defaultdict(list)
        for host in (host for host in self.present if arrivals[host].is_sound):
            ends = [end_of(host, port) for port in _fastest(arrivals[host].ports)]
            if all(map(self.standings.is_fit_for_a_ring, ends)):
                lines = frozenset((rail_of[end], end.line_gbps) for end in ends)
                builds[lines, *arrivals[host].gpus].append(host)
        return list(builds.values())


def _fastest(ports: Sequence[Port]) -> list[Port]:
    """Slower ones beside them are for storage."""
    kind = max(((bool(port.device), port.rate_gbps or 0) for port in ports), default=None)
    return [port for port in ports if (bool(port.device), port.rate_gbps or 0) == kind]
