"""The parts that show what the stages detect on a real card, and that a healthy one passes."""

from collections.abc import Iterator

from card import ours
from card.bench import Bench, NotMeasured
from card.corrupt import BAD_SM
from card.table import Row
from gpuaccept.model.metrics import GEMM_TYPES

_SETTING_UP_S = 12
_TRIALS = {  # the length of the burn, and the tests of which one must fail
    **{f"lowest_bit_{name}": (1, {"burn.types"}) for name in GEMM_TYPES},
    "one_sm": (1, {"burn.signatures"}),
    "one_product": (10, {"burn.data", "burn.types"}),
    "resting_memory": (10, {"burn.resting"}),
    "host_copy": (10, {"burn.host_copies"}),
    "rare_values": (10, {"burn.types"}),  # fewer products than in 60 s, so harder to find
}
_SOAK_S = 300


def _trial(bench: Bench, fault: str) -> Row:
    burn_s, tests = _TRIALS[fault]
    named = [BAD_SM] if fault == "one_sm" else []
    target = f"rejected by {' or '.join(sorted(tests))}" + "".join(f", SM {sm}" for sm in named)
    try:
        run = ours.corrupted(bench, fault, burn_s + _SETTING_UP_S, stages="burn", burn=f"{burn_s}s")
    except NotMeasured as reason:
        return Row(fault, target, str(reason))
    wrong = [record for record in run.integrity if record.errors]
    sms = sorted({sm for record in wrong for sm in record.sms})
    first = min((record.after_s for record in wrong if record.after_s is not None), default=None)
    found = sorted({record.test for record in wrong})
    text = f"{run.outcome}: {', '.join([*found, *(f'SM {sm}' for sm in sms)])}"
    text += "" if first is None else f", after {first:g} s"
    met = run.verdict.verdict == "reject" and not tests.isdisjoint(found) and sms == named
    return Row(fault, target, text, "", met, first)


def corruption(bench: Bench) -> Iterator[Row]:
    """Results spoilt on the card, beneath the stages: see corrupt.py."""
    if bench.simulate:
        raise NotMeasured("a simulated card computes nothing, so it cannot show detection")
    for fault in _TRIALS:
        yield _trial(bench, fault)


def soak(bench: Bench) -> Iterator[Row]:
    """Five minutes of burn on a healthy card."""
    run = ours.measure(bench, "soak", _SOAK_S + _SETTING_UP_S, stages="burn", burn=f"{_SOAK_S}s")
    errors, products = (
        sum(getattr(r, name) for r in run.integrity) for name in ("errors", "products")
    )
    text = f"{run.outcome}: {errors} wrong, {products:,} products"
    met = not errors and run.output.status == 0
    yield Row(f"a burn of {_SOAK_S} s", "accepted, no wrong result", text, "", met, products)
