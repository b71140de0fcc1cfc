"""Which ports are paired in each round, and whose fault a bad transfer is.

Every host works this out from the same trials, and so comes to the same. A good transfer clears
both its ends. A bad one accuses neither until each has met a port that passed.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gpuaccept.model.network import Port

MOST_ROUNDS = 4
_NEAR = 0.9  # of the usual rate: above any shipped limit, so that whatever misses one was retried
_FOR_A_RING = 0.82  # below any shipped limit, so that a host is left out only with a finding
_AT_THE_LINE = 0.8  # a usual rate below this may itself be that of bad pairs
_FAR_BEHIND = 0.75
_WITNESSES = 2  # ports that passed, which a suspect must fail with
_PARTNERS_IN_DOUBT = 3


class End(NamedTuple):
    host: str
    port: str
    line_gbps: float | None
    is_rdma: bool

    def __str__(self) -> str:
        return f"{self.host} {self.port}"


class Trial(NamedTuple):
    """One pairing, as one of its ends saw it. Rates are in Gb/s."""

    round: int
    partner: End
    sent: float | None = None
    received: float | None = None
    is_wrong: bool = False  # data was, either way
    stall: str | None = None  # why it did not finish


Pair = tuple[End, End]


def rails_of(hosts: Mapping[str, Sequence[Port]]) -> list[list[End]]:
    """The ports that are each other's like: by slot, else by name, else in order.

    Names shift when a card is missing, so the commonest layout sets the rails.
    """
    layouts = {host: tuple(p.pci_address or p.name for p in ports) for host, ports in hosts.items()}
    counts = Counter(layouts.values())
    likenesses: tuple[Callable[[Port], object], ...] = (
        lambda port: (port.pci_address or port.name, port.number),
        lambda port: port.name,
        lambda port: None,
    )
    firsts: list[Port] = []
    rails: list[dict[str, End]] = []
    for host in sorted(hosts, key=lambda host: (-counts[layouts[host]], -len(hosts[host]))):
        left = list(hosts[host])
        for likeness in likenesses:
            for first, rail in zip(firsts, rails, strict=True):
                like = (
                    p for p in left if (_kind(p), likeness(p)) == (_kind(first), likeness(first))
                )
                if host not in rail and (port := next(like, None)):
                    rail[host] = end_of(host, port)
                    left.remove(port)
        firsts += left
        rails += [{host: end_of(host, port)} for port in left]
    return [[rail[host] for host in hosts if host in rail] for rail in rails]


def _kind(port: Port) -> object:
    return port.link_layer, bool(port.device)


def end_of(host: str, port: Port) -> End:
    return End(host, port.name, port.rate_gbps, bool(port.device))


def line_of(one: End, other: End) -> float | None:
    return min(one.line_gbps, other.line_gbps) if one.line_gbps and other.line_gbps else None


def _unit(end: End) -> float:
    """What its rates are shares of. TCP follows the CPUs more than the line."""
    return end.line_gbps or 1 if end.is_rdma else 1


@dataclass
class Standings:
    """What the trials so far say of each port."""

    trials: dict[End, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    _usual: dict[bool, float] = field(default_factory=dict)  # by `is_rdma`
    _passed: set[End] = field(default_factory=set)

    def enter(self, end: End, trial: Trial) -> None:
        """For both its ends."""
        self.trials[end].append(trial)
        theirs = trial._replace(partner=end, sent=trial.received, received=trial.sent)
        self.trials[trial.partner].append(theirs)

    def settle(self) -> None:
        """After a round. The usual rate is the upper quartile: half of the pairs may be bad."""
        shares = defaultdict(list)
        for end, trials in self.trials.items():
            for trial in (each for each in trials if each.sent and each.received):
                slower = min(trial.sent or 0, trial.received or 0)
                shares[end.is_rdma].append(slower / min(_unit(end), _unit(trial.partner)))
        self._usual = {kind: sorted(each)[len(each) * 3 // 4] for kind, each in shares.items()}
        self._passed = {end for end in self.trials if self._reaches(end, _NEAR)}

    def _reaches(self, end: End, of_the_usual: float) -> bool:
        wanted = of_the_usual * self._usual.get(end.is_rdma, 1)
        return self._share(end) >= wanted and not self.is_spoiler(end)

    def is_fit_for_a_ring(self, end: End) -> bool:
        return self._reaches(end, _FOR_A_RING)

    def _share(self, end: End, without: End | None = None) -> float:
        """Its best rate in its worse direction."""
        trials = [each for each in self.trials[end] if each.partner != without]
        sent = max((each.sent or 0 for each in trials), default=0)
        return min(sent, max((each.received or 0 for each in trials), default=0)) / _unit(end)

    def is_spoiler(self, end: End) -> bool:
        """Whether data was wrong with several partners, of which one has a better record."""
        wrong = self._wrong_with(end)
        return len(wrong) > 1 and any(
            not self._was_right(end) or len(self._wrong_with(other)) == 1
            for other in filter(self._was_right, wrong)
        )

    def _was_right(self, end: End) -> bool:
        return any(trial.sent and trial.received for trial in self.trials[end])

    def _wrong_with(self, end: End) -> set[End]:
        return {trial.partner for trial in self.trials[end] if trial.is_wrong}

    def has_passed(self, end: End) -> bool:
        return end in self._passed

    def is_in_doubt(self, end: End) -> bool:
        """Whether the usual rate is no proof of a sound port."""
        is_known = end.is_rdma and end.line_gbps
        return not is_known or self._usual.get(end.is_rdma, 0) < _AT_THE_LINE

    def is_witness(self, end: End, partner: End) -> bool:
        """Whether the partner is known to be able to do better, or as well as any."""
        is_faster = _NEAR * self._share(partner, without=end) > self._share(end)
        return self.has_passed(partner) and (is_faster or not self.is_in_doubt(partner))

    def blames(self, end: End, trial: Trial) -> bool:
        """For wrong data. Where it never came again, either end may have spoilt it."""
        return trial.is_wrong and (self.is_spoiler(end) or not self.is_spoiler(trial.partner))

    def disputes(self, end: End) -> list[Trial]:
        """Its trials with a partner that it only ever failed with, though both pass with others."""

        def is_bad(trial: Trial) -> bool:
            share = min(trial.sent or 0, trial.received or 0) / min(
                map(_unit, (end, trial.partner))
            )
            return not trial.is_wrong and share < _FAR_BEHIND * self._usual[end.is_rdma]

        trials = [t for t in self.trials[end] if self._passed >= {end, t.partner}]
        cleared = {trial.partner for trial in trials if not is_bad(trial)}
        return [trial for trial in trials if trial.partner not in cleared]

    def hiccups(self, end: End) -> list[Trial]:
        """Its stalls that no bad port explains, nor a partner that stalled with more ports."""

        def stalls(one: End) -> list[Trial]:
            return [t for t in self.trials[one] if t.stall and self._passed >= {one, t.partner}]

        def breadth(one: End) -> int:
            return len({trial.partner for trial in stalls(one)})

        return [trial for trial in stalls(end) if breadth(trial.partner) <= breadth(end)]

    def pairs(self, rail: Sequence[End]) -> list[Pair]:
        """Of the next round on one rail, whose ports are in the order of their hosts."""
        met = {end: {trial.partner for trial in self.trials[end]} for end in rail}
        place = {end: number for number, end in enumerate(rail)}
        witnesses = {end: len(met[end] & self._passed) for end in rail}
        suspects = [e for e in rail if e not in self._passed and witnesses[e] < _WITNESSES]
        good, found, left = [end for end in rail if end in self._passed], [], []
        for end in sorted(suspects, key=witnesses.__getitem__):
            near = bisect_left(good, place[end], key=place.__getitem__)
            untried = (good[at] for at in _outwards(near, len(good)) if good[at] not in met[end])
            if partner := next((e for e in untried if _unit(e) >= _unit(end)), None):
                good.remove(partner)
                found.append((end, partner))
            else:
                left.append(end)
        free = set(good)
        for end in good:
            disputed = [trial.partner for trial in self.disputes(end) if end in free]
            if again := next((p for p in disputed if disputed.count(p) == 1 and p in free), None):
                found.append((end, again))
                free -= {end, again}
        unsure = [e for e in good if e in free and self.is_in_doubt(e)]
        left += [end for end in unsure if len(met[end]) < _PARTNERS_IN_DOUBT]
        left.sort(key=lambda end: (-_unit(end), bool(met[end]), place[end]))
        found += _among_themselves(left, met)
        busy = {end for pair in found for end in pair}
        for end in (end for end in left if end not in busy and not met[end]):
            if partner := next((e for e in good if e not in busy), None):  # all on slower lines
                busy.add(partner)
                found.append((end, partner))
        return found


def _outwards(start: int, count: int) -> Iterable[int]:
    """Near hosts first, since the links between switches may be fewer than the hosts'."""
    for step in range(count):
        yield from (at for at in (start - 1 - step, start + step) if 0 <= at < count)


def _among_themselves(ends: Sequence[End], met: Mapping[End, set[End]]) -> list[Pair]:
    found, waiting = [], list[End]()
    for end in ends:
        if partner := next((other for other in waiting if other not in met[end]), None):
            waiting.remove(partner)
            found.append((partner, end))
        else:
            waiting.append(end)
    return found
