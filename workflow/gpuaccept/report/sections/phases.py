"""The burn's phases: what each loaded, how hot it ran, and what was verified in it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from gpuaccept.model.health import Sample
from gpuaccept.model.phases import PHASES, Phase
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import drawable, grouped, sampled


@dataclass(frozen=True)
class PhaseRow:
    phase: Phase
    seconds: float
    verified: Counter[str]  # over all GPUs
    peak_power: float | None
    hottest: float | None
    hottest_memory: float | None


def phase_rows(host: HostView, samples: Mapping[int, list[Sample]]) -> list[PhaseRow]:
    accounts = grouped(
        (each.parameters.get("phase"), each) for each in host.measurements("burn.phase")
    )
    taken = grouped((each.phase, each) for of_gpu in samples.values() for each in of_gpu)
    rows = []
    for name in (name for name in PHASES if name in accounts):
        verified: Counter[str] = Counter()
        for account in accounts[name]:
            verified.update({key: n for key, n in account.context.items() if isinstance(n, int)})
        seconds = max((each.value for each in accounts[name] if drawable(each.value)), default=0)
        fields = ("power_w", "temperature_c", "memory_temperature_c")
        peaks = (max(sampled(taken.get(name, []), field), default=None) for field in fields)
        rows.append(PhaseRow(PHASES[name], seconds, verified, *peaks))
    return rows
