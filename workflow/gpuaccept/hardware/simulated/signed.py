"""The signed load on a simulated card. A signature follows from its seed, and from a bad SM."""

from collections.abc import Sequence

import numpy as np

from gpuaccept.hardware.interface import MOST_LAUNCHES, Signatures
from gpuaccept.hardware.simulated.census import bad_units
from gpuaccept.hardware.simulated.context import work
from gpuaccept.hardware.simulated.driver import Driver
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.hardware.simulated.workloads import require_type

_ROUND_FLOPS = 2.0**24  # in one SM
_OVER_CUBLAS = {"warpgroup MMA": 1.2, "mma.sync": 1.0}


class SimulatedSigned:
    def __init__(self, spec: MachineSpec, driver: Driver, precision: str) -> None:
        require_type(driver, precision)
        device = driver.board.card.device
        self.method = "warpgroup MMA" if device.compute_capability == "9.0" else "mma.sync"
        self._driver, self._precision = driver, precision
        self._sms = np.arange(device.sm_count or 0)
        self._bad = [sm for sm, unit in bad_units(spec, driver).items() if "tensor" in unit]

    def run(
        self,
        seeds: Sequence[int],
        rounds: int,
        period_s: float = 0,
        plant_on_sm: int | None = None,
    ) -> Signatures:
        if len(seeds) > MOST_LAUNCHES:
            raise ValueError(f"at most {MOST_LAUNCHES} launches at a time")
        flops = _ROUND_FLOPS * rounds * len(seeds) * len(self._sms)
        busy = self._driver.board.gemm_seconds(self._precision, flops / _OVER_CUBLAS[self.method])
        seconds = max(busy, period_s * (len(seeds) - 1) + busy / len(seeds))
        work([self._driver], "pulsed" if period_s else "gemm", seconds, len(seeds))
        values = np.add.outer(
            [seed % 2**32 * 7919 + rounds for seed in seeds], np.zeros_like(self._sms)
        )
        values[:, self._bad] += 64
        if plant_on_sm is not None:
            values[:, plant_on_sm] += 3
        return Signatures(seconds, flops, np.broadcast_to(self._sms, values.shape), values)

    def close(self) -> None:
        self._driver.require_usable()
