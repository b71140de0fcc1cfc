"""The launch sweep: for each GPU and kernel, every launch shape's time and occupancy."""

from dataclasses import dataclass

from gpuaccept.model.evidence import Measurement
from gpuaccept.model.metrics import stage_of
from gpuaccept.report.host import HostView
from gpuaccept.report.picking import drawable, grouped


@dataclass(frozen=True)
class Shape:
    block: str
    grid: str
    microseconds: float | None
    length: float  # of its bar, in per cent of the kernel's slowest shape
    gbs: float | None
    theoretical: float | None
    achieved: float | None
    speedup: float | None
    best: bool
    why_not: str | None


@dataclass(frozen=True)
class Kernel:
    name: str
    size: str
    host_microseconds: float | None
    fits_l2: bool
    shapes: list[Shape]


@dataclass(frozen=True)
class Sweeps:
    by_gpu: dict[int, list[Kernel]]
    in_full: list[int]  # the first GPU of each kind, and any with trouble
    side_by_side: dict[str, dict[str, dict[int, Shape]]]  # by kernel, block and GPU


def sweeps(host: HostView) -> Sweeps | None:
    if not (by_gpu := _kernels(host)):
        return None
    names = {gpu.index: gpu.name for gpu in host.gpus}
    firsts = [same[0] for same in grouped((names.get(gpu), gpu) for gpu in by_gpu).values()]
    table: dict[str, dict[str, dict[int, Shape]]] = {}
    for gpu, kernels in by_gpu.items():
        for kernel in kernels:
            for shape in kernel.shapes:
                table.setdefault(kernel.name, {}).setdefault(shape.block, {})[gpu] = shape
    in_full = [gpu for gpu in by_gpu if gpu in firsts or host.troubled(stage_of("sweep.time"), gpu)]
    return Sweeps(by_gpu, in_full, table)


def _kernels(host: HostView) -> dict[int, list[Kernel]]:
    by_gpu = grouped((each.gpus[0], each) for each in host.measurements("sweep.time") if each.gpus)
    return {
        gpu: [
            _kernel(same, [each.parameters for each in host.measurements("sweep.best", [gpu])])
            for same in grouped((each.parameters.get("kernel"), each) for each in timed).values()
        ]
        for gpu, timed in by_gpu.items()
    }


def _number(measurement: Measurement, key: str) -> float | None:
    value = measurement.context.get(key)
    return value if drawable(value) else None


def _kernel(timed: list[Measurement], best: list[object]) -> Kernel:
    slowest = max([0, *(each.value for each in timed if drawable(each.value))]) or 1
    shapes = [
        Shape(
            str(each.parameters.get("block", "")),
            str(each.parameters.get("grid", "")),
            each.value if drawable(each.value) else None,
            round(100 * max(each.value, 0) / slowest, 1) if drawable(each.value) else 0,
            _number(each, "gbs"),
            _number(each, "theoretical_occupancy"),
            _number(each, "achieved_occupancy"),
            _number(each, "speedup"),
            each.parameters in best,
            each.error or each.skipped,
        )
        for each in timed
    ]
    return Kernel(
        str(timed[0].parameters.get("kernel", "kernel")),
        str(timed[0].parameters.get("size", "")),
        next(filter(None, (_number(each, "host_us") for each in timed)), None),
        any(each.context.get("fits_l2") for each in timed),
        shapes,
    )
