"""Cards and links that slow down or stop for only part of a burn."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from gpuaccept.hardware.interface import HardwareError
from gpuaccept.hardware.simulated.board import Board
from gpuaccept.hardware.simulated.traffic import SimulatedTraffic
from gpuaccept.judge import judge
from gpuaccept.pipeline.resuming import kept_evidence
from gpuaccept.pipeline.simulation import simulate
from gpuaccept.stages.burn import Burn
from gpuaccept.stages.memory import PatternTest, RestingPattern
from judge.runs import artifact, check, inventory, resumed, run_of, scale, told


@pytest.fixture
def now(monkeypatch):
    """The burn's phase, when that began, and its cycle."""
    state, phase = SimpleNamespace(phase=None, began=0, cycle=0), Burn._phase

    @contextmanager
    def watched(self, name):
        state.phase, state.began = name, self._now()
        state.cycle += name == "signed"
        with phase(self, name):
            yield
        state.phase = None

    monkeypatch.setattr(Burn, "_phase", watched)
    return state


def slow_down(monkeypatch, when):
    throttle = Board._throttle
    monkeypatch.setattr(
        Board, "_throttle", lambda board, load: throttle(board, load) * (0.1 if when(board) else 1)
    )


def burn(length="60s", base="h100", gpus="0"):
    return simulate(base, stages="burn", burn=length, gpus=gpus)


@pytest.mark.parametrize(
    ("phase", "rate"), [("signed", "signed"), ("memory", "memory_rate"), ("steady", "throughput")]
)
def test_the_first_cycle_counts_as_much_as_the_last(monkeypatch, now, phase, rate):
    slow_down(monkeypatch, lambda board: (now.phase, now.cycle) == (phase, 1))
    assert check(judge(burn("6m")), f"burn.{rate}.dips").status == "fail"


def test_a_card_that_slows_only_under_both_loads_is_noticed(monkeypatch, now):
    assert check(judge(burn()), "burn.both").status == "pass"
    slow_down(monkeypatch, lambda board: now.phase == "both")
    assert told(judge(burn())) == [("slow_compute", "warn", [0])]


@pytest.mark.parametrize("phase", ["both", "types", "steady", "steps"])
@pytest.mark.parametrize(("frozen_s", "status"), [(1, "pass"), (8, "warn"), (40, "error")])
def test_one_freeze_is_judged_by_its_length(monkeypatch, now, phase, frozen_s, status):
    freezes = [frozen_s]
    usual = Burn._attend

    def attend(self):
        if now.phase == phase and freezes:
            self.session.machine.sleep(freezes.pop())
        usual(self)

    monkeypatch.setattr(Burn, "_attend", attend)
    assert check(judge(burn()), "burn.wait").status == status


def freeze_once(monkeypatch, owner, method):
    usual, freezes = getattr(owner, method), [100]

    def frozen(self, *given, **named):
        if freezes:
            self.session.machine.sleep(freezes.pop())
        return usual(self, *given, **named)

    monkeypatch.setattr(owner, method, frozen)


@pytest.mark.parametrize("where", [(RestingPattern, "read"), (PatternTest, "_read")])
def test_a_freeze_between_the_loads_is_incomplete_until_it_is_resumed(monkeypatch, where):
    freeze_once(monkeypatch, *where)
    run = burn()
    assert (judge(run).verdict, told(judge(run))[0][0]) == ("incomplete", "stood_still")
    assert kept_burns(run) == []


@pytest.mark.parametrize("where", [(RestingPattern, "write"), (Burn, "_fma")])
def test_slow_setting_up_does_not_use_up_the_burn(monkeypatch, where):
    freeze_once(monkeypatch, *where)
    run = burn()
    phases = [m for m in artifact(run, "burn").measurements if m.metric == "burn.phase"]
    assert 50 <= sum(m.value for m in phases if m.parameters["phase"] != "setup") < 55
    assert judge(run).verdict == "accept"


def test_a_stored_burn_without_curves_shows_a_dip_in_its_figure_s_own_samples():
    run = burn("120s")
    evidence = artifact(run, "burn")
    evidence.measurements = [m for m in evidence.measurements if m.metric != "curve.signed"]
    assert check(judge(run), "burn.signed.dips").status == "pass"
    [signed] = [m for m in evidence.measurements if m.metric == "burn.signed"]
    signed.samples[2:4] = [0.3 * signed.value] * 2
    assert check(judge(run), "burn.signed.dips").status == "fail"


@pytest.mark.parametrize("after_s", [0.02, 20, 50])
@pytest.mark.parametrize(
    ("is_ring", "finding"),
    [(False, ("slow_host_copy", "warn", [0])), (True, ("p2p_slow", "warn", [0, 1]))],
)
def test_a_link_that_stops_carrying_data_is_noticed(monkeypatch, now, after_s, is_ring, finding):
    odometer = SimulatedTraffic._odometer

    def stopping(self):
        via = self._routes[0].via
        if not via or isinstance(via.place, int) != is_ring or self._gpu.index:
            return odometer(self)
        first = vars(self).setdefault("first", odometer(self))
        return min(odometer(self), first + self._rate * after_s)

    monkeypatch.setattr(SimulatedTraffic, "_odometer", stopping)
    assert told(judge(burn(base="hgx-h100", gpus="0,1"))) == [finding]


def kept_burns(run, **changes):
    kept = kept_evidence(run, inventory(run), run.settings.model_copy(update=changes))
    return [each.gpu for each in kept if each.stage == "burn"]


def test_a_dip_before_a_crash_rejects_and_survives_resuming(monkeypatch, now):
    def crash(self, end):
        raise HardwareError("cuda_error", "the launch failed")

    slow_down(monkeypatch, lambda b: now.phase == "steady" and 3 < b.clock.now - now.began < 9)
    monkeypatch.setattr(Burn, "_steps", crash)
    run = burn()
    assert artifact(run, "burn").outcome == "failed"
    assert judge(run).verdict == resumed(run, stages="query").verdict == "reject"


@pytest.mark.parametrize(
    "metric", ["burn.throughput", "burn.signed", "burn.memory_rate", "burn.fma"]
)
def test_a_slow_burn_is_kept_on_resuming_and_a_shorter_one_does_not_close_it(metric):
    run = run_of(stages="burn")
    scale(run, metric, 0.1)
    assert (kept_burns(run), resumed(run, burn=5).verdict) == ([0], "reject")
    assert [each.status for each in resumed(run).closed] == ["fail"]
