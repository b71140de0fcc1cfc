"""Random sequences of commands on two hosts, against a model that shares no code with the judge.

The model knows what really happened, and says what a run may not accept.
benchmarks/random_deliveries.py runs it at length.
"""

import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)

from gpuaccept.archive.folder import load_verdict
from gpuaccept.model.errors import UsageError
from ledger.shortcuts import shortcuts
from ledger.workshop import open_workshop

HOSTS, STAGES, TOGETHER = ("n1", "n2"), ("p2p", "bandwidth", "memory", "burn"), ("p2p", "burn")
SHORT_S, LONG_S = 1, 2
PAIR = {
    "host": {"product": "Pair", "virtualisation": "none", "iommu": "off"},
    "gpus": [{"card": "a100-pcie-80gb", "address": f"0000:{bus}:00.0"} for bus in (17, 31)],
    "peer_access": True,
}
ORDER = {"gpus": {"model": "A100 PCIe 80GB", "count": 2}}
FAULTS = {  # the stage that is sure to show each, and what closes it
    "slow_memory": ("bandwidth", "pass"),
    "hang": ("burn", "pass"),
    "p2p_corrupt": ("p2p", "repair"),
    "stuck_bit": ("memory", "replacement"),
}
SEEN = Counter()
"""How often each command ended in each verdict, to show that the sequences reach them all."""


class Measured(NamedTuple):
    day: int
    host: str
    stage: str
    cards: tuple[str, ...]  # that were tested
    present: tuple[str, ...]
    burn_s: float
    faults: tuple[tuple[str, str], ...]  # that it must have shown, each with its card


class Mended(NamedTuple):
    day: int
    host: str
    card: str | None  # that was replaced


@dataclass(frozen=True)
class Known:
    """All that went into a run's folder."""

    folder: Path
    measured: frozenset[Measured]
    mended: frozenset[Mended] = frozenset()
    waived: frozenset[str] = frozenset()
    stages: tuple[str, ...] = STAGES
    burn_s: float = SHORT_S
    places: tuple[int, ...] = (0, 1)
    is_fleet: bool = False

    def cards(self, host):
        return max(each for each in self.measured if each.host == host).present

    @property
    def hosts(self):
        return {each.host for each in self.measured}

    def in_scope(self):
        return {self.cards(host)[place] for host in self.hosts for place in self.places}

    def is_proved(self, host, stage, cards, after=-1, burn_s=0, but=None):
        return any(
            (each.host, each.stage) == (host, stage)
            and each.day > after
            and set(each.cards) >= set(cards)
            and (stage != "burn" or each.burn_s >= burn_s)
            and not any(k in ("hang", but) and c in cards for k, c in each.faults)
            for each in self.measured
        )

    def unproved(self):
        for host in self.hosts:
            cards = [self.cards(host)[place] for place in self.places]
            for stage in self.stages:
                for some in [cards] if stage in TOGETHER else [[card] for card in cards]:
                    if not self.is_proved(host, stage, some, burn_s=self.burn_s):
                        yield host, stage, some

    def open_failures(self):
        """Each with the cards that it touches now."""
        for found in self.measured:
            now = dict(zip(found.present, self.cards(found.host), strict=True))
            for kind, card in found.faults:
                closing = FAULTS[kind][1]
                touched = list(now.values()) if closing == "repair" else [card]
                company = [now[each] for each in found.cards] if found.stage in TOGETHER else [card]
                repairs = [m.day for m in self.mended if m.host == found.host and m.day > found.day]
                since = min(repairs, default=1e9) if closing == "repair" else found.day
                passed = self.is_proved(found.host, found.stage, company, since, found.burn_s, kind)
                is_closed = closing != "replacement" and passed
                if not is_closed and self.in_scope() & set(touched):
                    yield kind, touched

    def check(self, command):
        verdict = load_verdict(self.folder).verdict
        SEEN[command, verdict] += 1
        if verdict.startswith("accept"):
            assert not list(self.unproved())
            for kind, cards in self.open_failures():
                assert kind != "hang" and self.waived & set(cards) and verdict != "accept"
        return self


def summary(folder):
    verdict = load_verdict(folder)
    findings = sorted((f.host, f.cause, f.status, f.gpus) for f in verdict.findings)
    return verdict.verdict, findings, [[gpu.verdict for gpu in h.gpus] for h in verdict.hosts]


hosts, places, picks = st.sampled_from(HOSTS), st.sampled_from((0, 1)), st.integers(0, 11)
faults = st.tuples(hosts, st.sampled_from(list(FAULTS)), places)
stage_lists = st.sampled_from([STAGES, *((stage,) for stage in STAGES)])
burns, flags = st.sampled_from((SHORT_S, LONG_S)), st.booleans()


class Delivery(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack = ExitStack()
        self.shop = self.stack.enter_context(
            open_workshop(self.stack.enter_context(tempfile.TemporaryDirectory()))
        )
        self.stack.enter_context(shortcuts())
        self.faults = {host: set() for host in HOSTS}
        self.swapped = {host: {} for host in HOSTS}
        self.day, self.runs, self.mended, self.records = 0, [], set(), []
        self.is_consistent = False
        for host in HOSTS:
            self._build(host)

    def _build(self, host):
        more = {"hang": {"stage": "burn"}, "slow_memory": {"factor": 0.5}}
        faults = [{"kind": k, "gpu": g} | more.get(k, {}) for k, g in sorted(self.faults[host])]
        self.shop.machine(host, *faults, base=None, hardware=PAIR, replaced=self.swapped[host])

    def _tomorrow(self):
        self.day += 1
        return self.shop.next_day()

    def _measured(self, host):
        present = tuple(self.shop.serials(host))
        return frozenset(
            Measured(
                self.day,
                host,
                stage,
                tuple(present[gpu] for gpu in gpus),
                present,
                burn_s,
                tuple(
                    (kind, present[gpu])
                    for kind, gpu in sorted(self.faults[host])
                    if FAULTS[kind][0] == stage and gpu in gpus
                    if kind != "p2p_corrupt" or len(gpus) == 2
                ),
            )
            for stage, gpus, burn_s in self.shop.done
        )

    def _keep(self, known, command):
        self.is_consistent = False
        self.runs.append(known.check(command))
        self.is_consistent = True

    def _pick(self, pick):
        return self.runs[-1 - pick % len(self.runs)]

    @initialize(number=st.integers(0, 2**32))
    def deliver(self, number):
        """Plain chance makes the usual story: a faulty host, perhaps work on it, and a retest.

        Hypothesis alone favours its first choices, and would seldom bring a failure near closing.
        """
        chance = random.Random(number)
        self.ends_by_closing = chance.random() < 0.5
        self.ordered = chance.choice([{}, {"order": ORDER}])
        host = chance.choice(HOSTS)
        for kind in chance.sample(list(FAULTS), chance.choice([0, 1, 1, 1, 2])):
            self.fault((host, kind, chance.randrange(2)))
        self.run(host, STAGES, chance.choice([SHORT_S, LONG_S]), None)
        if chance.random() < 0.2:
            self.judge_a_subset(0, chance.randrange(2))
        if chance.random() < 0.8:
            self.symptoms_vanish(host)
        if chance.random() < 0.4:
            self.repair(host, chance.choice([None, 0, 1]))
        stages = chance.choice([STAGES, (chance.choice(STAGES),)])
        self.run(host, stages, chance.choice([SHORT_S, LONG_S]), chance.choice([None, None, 0, 1]))
        self.merge([0, len(self.runs) - 1], with_repairs=True)

    @rule(fault=faults)
    def fault(self, fault):
        self.faults[fault[0]].add(fault[1:])
        self._build(fault[0])

    @rule(host=hosts)
    def symptoms_vanish(self, host):
        """With nobody mending anything, as intermittent faults do."""
        self.faults[host].clear()
        self._build(host)

    @rule(host=hosts, place=st.none() | places)
    def repair(self, host, place):
        day, before = self._tomorrow(), self.shop.serials(host)
        if place is None:
            self.faults[host] = {each for each in self.faults[host] if each[0] == "stuck_bit"}
            record = {"host": host, "action": "Reseated", "date": day}
        else:
            self.faults[host] = {each for each in self.faults[host] if each[1] != place}
            self.swapped[host][place] = 100 + self.day
        self._build(host)
        if place is not None:
            record = {"serial": before[place], "replaced_by": self.shop.serials(host)[place]}
        self.records.append(record)
        self.mended.add(Mended(self.day, host, None if place is None else before[place]))

    @rule(host=hosts, stages=stage_lists, burn_s=burns, subset=st.none() | places)
    def run(self, host, stages, burn_s, subset):
        self._tomorrow()
        given = self.ordered | ({} if subset is None else {"gpus": str(subset)})
        folder = self.shop.run(host, stages=list(stages), burn=burn_s, **given)
        known = Known(folder, self._measured(host), stages=stages, burn_s=burn_s)
        self._keep(known if subset is None else replace(known, places=(subset,)), "run")

    @rule(pick=picks, stages=st.none() | stage_lists, burn_s=burns, with_repairs=flags)
    def resume(self, pick, stages, burn_s, with_repairs):
        runs = [each for each in self.runs if not each.is_fleet]
        known = runs[-1 - pick % len(runs)]
        self._tomorrow()
        given = {"stages": list(stages or known.stages), "burn": burn_s}
        if with_repairs and self.records:
            given["repairs"], known = self.records, replace(known, mended=frozenset(self.mended))
        try:
            folder = self.shop.resume(known.folder, **given)
        except UsageError as error:
            assert "GPUs under test have changed" in str(error)
            return
        measured = known.measured | self._measured(*known.hosts)
        changes = {"measured": measured, "stages": stages or known.stages, "burn_s": burn_s}
        self._keep(replace(known, folder=folder, **changes), "resume")

    @rule(pick=picks, place=places)
    def judge_a_subset(self, pick, place):
        known = self._pick(pick)
        folder = self.shop.judge(known.folder, gpus=str(place))
        self._keep(replace(known, folder=folder, places=(place,)), "subset")

    @rule(pick=picks, place=places)
    def waive(self, pick, place):
        """By index alone, which is the scope that could spread. Only a rejected card gets one."""
        known = self._pick(pick)
        gpus = (gpu for host in load_verdict(known.folder).hosts for gpu in host.gpus)
        given, waived = {}, known.waived
        if any((gpu.index, gpu.verdict) == (place, "reject") for gpu in gpus):
            terms = {"reason": "known", "who": "ops", "expires": "2030-01-01"}
            given["waivers"] = [{"check": "*", "scope": {"gpus": [place]}} | terms]
            waived |= {known.cards(host)[place] for host in known.hosts}
        folder = self.shop.judge(known.folder, **given)
        self._keep(replace(known, folder=folder, waived=waived), "waive" if given else "judge")

    @rule(picked=st.lists(picks, min_size=2, max_size=3), with_repairs=flags)
    def merge(self, picked, with_repairs):
        self._keep(self._merged(list(map(self._pick, picked)), with_repairs), "merge")

    def _merged(self, parts, with_repairs):
        given = {"order": ORDER, "stages": list(STAGES), "burn": SHORT_S}
        mended = frozenset().union(*(each.mended for each in parts))
        if with_repairs and self.records:
            given["repairs"], mended = self.records, frozenset(self.mended)
        return Known(
            self.shop.merge(*(each.folder for each in parts), **given),
            frozenset().union(*(each.measured for each in parts)),
            mended,
            frozenset().union(*(each.waived for each in parts)),
            is_fleet=True,
        )

    def teardown(self):
        with self.stack:
            if self.is_consistent:
                self._close() if self.ends_by_closing else self._merge_all_in_two_ways()
                SEEN["sequences", "ended"] += 1

    def _merge_all_in_two_ways(self):
        at_once = self._merged(self.runs, True).check("merge")
        half = len(self.runs) // 2
        if half:
            later = self._merged(self.runs[half:][::-1], False).check("merge")
            in_steps = self._merged([later, *self.runs[:half][::-1]], True)
            assert summary(in_steps.folder) == summary(at_once.folder)
            SEEN["sequences", "merged in two ways"] += 1

    def _close(self):
        """Mend everything, then do only what the reports print."""
        fleet = self._merged(self.runs, True).check("merge")
        for host in fleet.hosts:
            shown = {c for each in fleet.measured for k, c in each.faults if k == "stuck_bit"}
            findings = (f for f in load_verdict(fleet.folder).findings if f.host == host)
            asked = {
                gpu for f in findings if "replacement" in (f.closed_by or "") for gpu in f.gpus
            }
            for place, card in enumerate(self.shop.serials(host)):
                is_asked = place in asked and card == fleet.cards(host)[place]
                if card in shown or is_asked or ("stuck_bit", place) in self.faults[host]:
                    self.repair(host, place)
            self.repair(host, None)
        folder = self.shop.merge(fleet.folder, repairs=self.records)
        for rounds in range(3):
            if load_verdict(folder).verdict == "accept":
                SEEN["closed after rounds of retests", rounds] += 1
                return
            self._tomorrow()
            folder = self.shop.merge(folder, *self.shop.retests(folder))
        raise AssertionError(summary(folder))


def run_sequences(count, number, steps=5):
    """`number` seeds them."""
    limits = settings(
        max_examples=count,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(seed(number)(Delivery), settings=limits)
