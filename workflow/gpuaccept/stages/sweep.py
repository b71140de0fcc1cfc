"""sweep: the kernels of the config under each launch shape, and the cost of a launch."""

import statistics

from gpuaccept.hardware.interface import Gpu, KernelRefused, OutOfMemory, Sweep
from gpuaccept.model.bundle import KERNELS
from gpuaccept.model.evidence import Measurement
from gpuaccept.model.sweep import Dims, SweepKernel
from gpuaccept.stages.session import Facts, Session, Tally
from gpuaccept.stages.timing import MOST_QUEUED, microseconds, timed


def run(session: Session) -> None:
    gpu = session.open()
    if not session.settings.sweep_kernels:
        session.tally("sweep.data").record.skipped = "the config lists no kernel"
    for name, kernel in session.settings.sweep_kernels.items():
        with session.phase(name):
            _sweep(session, gpu, name, kernel)
    gpu.empty_kernels(MOST_QUEUED)
    seconds = [gpu.empty_kernels(MOST_QUEUED) / MOST_QUEUED for _ in range(5)]
    session.record("launch.latency", microseconds(seconds), {"launches": MOST_QUEUED})


def _text(dims: Dims) -> str:
    return str(dims[0]) if dims[1] == 1 else f"{dims[0]}x{dims[1]}"


def _sweep(session: Session, gpu: Gpu, name: str, kernel: SweepKernel) -> None:
    tally = session.tally("sweep.data", name)
    about: Facts = {"kernel": name, "size": _text(kernel.size)}
    try:
        sweep = gpu.sweep(kernel)
    except (KernelRefused, OutOfMemory) as error:
        tally.record.error = str(error)
        session.fail("sweep.time", str(error), about)
        return
    right: list[Measurement] = []
    for grid, block in kernel.launches():
        shape = about | {"grid": _text(grid), "block": _text(block)}
        try:
            times = microseconds(timed(sweep.shaped(grid, block), tally, batch_s=0.004))
        except KernelRefused as error:
            tally.record.error = f"blocks of {shape['block']}: {error}"
            session.fail("sweep.time", str(error), shape)
            continue
        measurement = session.record("sweep.time", times, shape)
        if times:
            seconds = statistics.median(times) / 1e6
            measurement.context = _figures(gpu, kernel, sweep, (grid, block), seconds)
            right.append(measurement)
    if right:
        best = min(right, key=lambda each: each.value or 0)
        session.record("sweep.best", best.samples, best.parameters, best.context)
    if tally.record.errors and kernel.path.parent != KERNELS:
        _doubt_the_kernel(tally)


def _figures(
    gpu: Gpu, kernel: SweepKernel, sweep: Sweep, shape: tuple[Dims, Dims], seconds: float
) -> Facts:
    theoretical, achieved = sweep.occupancy(*shape)
    return {
        "gbs": kernel.bytes_moved / seconds / 1e9,
        "fits_l2": kernel.bytes_moved <= (gpu.device.l2_bytes or 0),
        "theoretical_occupancy": 100 * theoretical,
        "achieved_occupancy": None if achieved is None else 100 * achieved,
        "host_us": sweep.host_seconds * 1e6,
        "speedup": sweep.host_seconds / seconds,
    }


def _doubt_the_kernel(tally: Tally) -> None:
    """A user's kernel may itself be wrong, so its errors do not condemn the card."""
    record = tally.record
    record.error = f"{record.errors:,} elements differ from the host's: check your kernel first"
    record.errors = 0
