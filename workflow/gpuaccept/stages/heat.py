"""Keeps a long load from driving a card to its shutdown."""

from gpuaccept.hardware.interface import Gpu, HardwareError
from gpuaccept.stages.session import Session

_SHUTDOWN_MARGIN_C = 3


def mind_temperature(session: Session, gpu: Gpu) -> float | None:
    """The GPU's latest temperature. Near its shutdown temperature, this stops the stage."""
    sample = session.monitor.latest.get(gpu.index)
    degrees, shutdown = sample.temperature_c if sample else None, gpu.device.shutdown_temperature_c
    if degrees and shutdown and degrees >= shutdown - _SHUTDOWN_MARGIN_C:
        message = f"stopped at {degrees:.0f} °C; it shuts down at {shutdown:.0f} °C"
        raise HardwareError("too_hot", message)
    return degrees
