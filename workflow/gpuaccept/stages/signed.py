"""The signed load: every SM does the same products, so one that differs names itself."""

from dataclasses import dataclass, field

import numpy as np

from gpuaccept.hardware.interface import Mismatches, Signatures, Signed
from gpuaccept.stages.session import Tally
from gpuaccept.stages.timing import repeats_for

_FIRST_ROUNDS = 64  # the same on every card, so that their signatures compare
_LAUNCH_S = 0.005  # other streams' kernels may have to wait for a launch to end


def usual_signatures(signed: Signatures) -> list[int | None]:
    """For each launch, the signature that most blocks gave, if more than half did."""
    middle = np.sort(signed.values)[:, signed.values.shape[1] // 2]
    votes = ((signed.values == middle[:, None]) & (signed.sms >= 0)).sum(axis=1)
    enough = 2 * votes > signed.values.shape[1]
    return [value if most else None for value, most in zip(middle.tolist(), enough, strict=True)]


def dissent(signed: Signatures) -> dict[int, list[int]]:
    """The launches whose blocks differ, by position, with the SMs that can be blamed."""
    differing = ((signed.values != signed.values[:, :1]) | (signed.sms < 0)).any(axis=1)
    usual = usual_signatures(signed) if differing.any() else []
    found = {}
    for launch in np.flatnonzero(differing).tolist():
        odd = signed.sms[launch][signed.values[launch] != usual[launch]].tolist()
        found[launch] = [] if usual[launch] is None else [sm for sm in odd if sm >= 0]
    return found


@dataclass
class SignedLoad:
    """Launches on new data, from `seed` on. `reached` are the SMs that have signed."""

    work: Signed
    tally: Tally
    seed: int
    reached: set[int] = field(default_factory=set)
    _round_s: float = 0

    def begin(self) -> None:
        """If the SMs agree on nothing from the start, the test is in doubt, and not the card."""
        record = self.tally.record
        first = self.work.run([self.seed], _FIRST_ROUNDS)
        self._round_s, record.method = first.seconds / _FIRST_ROUNDS, self.work.method
        [usual] = usual_signatures(first)
        if usual is None:
            record.error = "no signature had a majority of the SMs"
            return
        record.digests[f"seed {self.seed}"] = f"{usual % 2**64:016x}"
        sound = first.sms[0][first.values[0] == usual].tolist()
        victim = sound[len(sound) // 2]
        planted = self.work.run([self.seed], _FIRST_ROUNDS, plant_on_sm=victim)
        self.tally.planted(victim in dissent(planted).get(0, []))
        self._count(first)

    def run(self, seconds: float) -> float:
        """Returns TFLOP/s."""
        launches = repeats_for(seconds, _LAUNCH_S)
        rounds = self._rounds(_LAUNCH_S)
        signed = self.work.run(range(self.seed, self.seed + launches), rounds)
        self._round_s = signed.seconds / launches / rounds
        self._count(signed)
        return signed.flops / signed.seconds / 1e12

    def pulse(self, seconds: float, on_s: float) -> int:
        """Full load for `on_s` and as long idle, over and over. Returns how often."""
        launches = repeats_for(seconds, 2 * on_s)
        seeds = range(self.seed, self.seed + launches)
        self._count(self.work.run(seeds, self._rounds(on_s), period_s=2 * on_s))
        return launches

    def _rounds(self, seconds: float) -> int:
        return max(round(seconds / self._round_s), 1)

    def _count(self, signed: Signatures) -> None:
        record, wrong = self.tally.record, dissent(signed)
        self.reached.update(np.unique(signed.sms[signed.sms >= 0]).tolist())
        if not record.digests:
            wrong = {launch: sms for launch, sms in wrong.items() if sms}
        if wrong:
            record.sms = sorted({*record.sms, *(sm for sms in wrong.values() for sm in sms)})
            if not record.errors:
                record.seed = self.seed + min(wrong)
                record.detail = f"by {self.work.method}, first with seed {record.seed}"
        errors = sum(len(sms) or 1 for sms in wrong.values())
        self.tally.add(Mismatches(signed.values.nbytes, errors))
        self.seed += len(signed.values)
