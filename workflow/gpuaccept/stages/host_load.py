"""Loads the CPUs and RAM beside the GPUs' burn, so that supply and cooling meet the whole host."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from gpuaccept.hardware.chassis import HostLoad
from gpuaccept.hardware.interface import HardwareError, Unsupported
from gpuaccept.model.inventory import Device
from gpuaccept.model.parts import Subject
from gpuaccept.stages.session import Session, Tally

_COLLECT_EVERY_S = 2.0


@contextmanager
def host_load(session: Session, device: Device) -> Iterator[None]:
    """One process of a round runs it. Its trouble goes in its own record, and stops no GPU."""
    if not session.leads:
        yield
        return
    host = Subject(kind="host", name=session.evidence.host)
    tally = session.tally("burn.ram", timed=True, subjects=[host])
    with ExitStack() as running:
        load = _start(session, device, tally, running)
        collect = _collector(load, tally) if load else lambda: None
        try:
            with session.machine.every(_COLLECT_EVERY_S, collect):
                yield
        finally:
            running.close()
            collect()


def _start(session: Session, device: Device, tally: Tally, running: ExitStack) -> HostLoad | None:
    """A Grace CPU draws on its GPU's power budget, so there only the RAM is loaded."""
    if device.integrated:
        tally.record.skipped = "the GPU shares the host's RAM, which its own tests cover"
        return None
    gpus, settings = 1 + len(session.evidence.alongside), session.settings
    try:
        load = running.enter_context(
            session.machine.chassis().load(gpus, settings.burn_s, settings.seed, not device.c2c)
        )
    except Unsupported as reason:
        tally.record.skipped = str(reason)
    except HardwareError as error:
        tally.record.error = str(error)
    else:
        session.evidence.notes["loaded_cores"] = load.cores
        return load
    return None


def _collector(load: HostLoad, tally: Tally) -> Callable[[], None]:
    def collect() -> None:
        try:
            tally.add(load.collect())
        except HardwareError as error:
            tally.record.error = tally.record.error or str(error)
        tally.record.planted_found, tally.record.detail = load.planted_found, load.first_error

    return collect
