"""network: the host's RDMA ports as they stand. It sends nothing."""

from gpuaccept.hardware.interface import HardwareError
from gpuaccept.stages.session import Session


def run(session: Session) -> None:
    network = session.evidence.network = session.machine.network()
    if not network.ports and not network.driverless:
        raise HardwareError("skipped", "the host has no RDMA port")
