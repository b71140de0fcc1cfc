"""The census of a simulated card's SMs."""

import zlib

from gpuaccept.hardware.interface import CENSUS_UNITS, Census, SmResult, census_units
from gpuaccept.hardware.simulated.context import work
from gpuaccept.hardware.simulated.driver import Driver
from gpuaccept.hardware.simulated.spec import MachineSpec

_SIGNATURES = {unit: zlib.crc32(unit.encode()) * 0x1_0000_0001 for unit in CENSUS_UNITS}
_CYCLES = 30_000_000
_SPREAD = 0.002


def _units(driver: Driver) -> list[str]:
    capability = driver.board.card.device.compute_capability or "0"
    return census_units(round(10 * float(capability)))


def bad_units(spec: MachineSpec, driver: Driver) -> dict[int, str]:
    """By SM. A bad one is wrong in one unit, which its number picks."""
    units = _units(driver)
    faults = (f for f in spec.faults if (f.kind, f.gpu) == ("bad_sm", driver.board.index))
    return {fault.sm: units[fault.sm % len(units)] for fault in faults}


def take_census(
    spec: MachineSpec, driver: Driver, plant_on_sm: int | None, seed: int = 0
) -> Census:
    board, right = driver.board, {unit: _SIGNATURES[unit] + seed for unit in _units(driver)}
    cycles = _CYCLES * board.noise("fma")
    work([driver], "fma", cycles / (board.loaded_mhz * 1e6 * board.compute_speed("fma")))
    sms = [
        SmResult(sm, int(cycles * (1 + _SPREAD * board.chance.random())), dict(right))
        for sm in range(board.card.device.sm_count or 0)
    ]
    for sm, unit in bad_units(spec, driver).items():
        sms[sm].signatures[unit] += 64 + sm
    if plant_on_sm is not None and 0 <= plant_on_sm < len(sms):
        sms[plant_on_sm].signatures["fp32"] += 3
    del right["special function"]
    return Census(sms, right)
