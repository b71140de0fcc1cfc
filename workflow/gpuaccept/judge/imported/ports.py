"""What a listing of ports leaves in doubt, beyond the checks of measured ones."""

from collections.abc import Iterator

from gpuaccept.judge.case import NETWORK_STAGE, Case, HostCase
from gpuaccept.judge.imported.reading import is_asked_for
from gpuaccept.model.verdict import Check
from gpuaccept.model.wording import listed


def check_logged_ports(case: Case, host: HostCase) -> Iterator[Check]:
    """A port that is down may be unused, but nobody sends a listing of only those as proof."""
    ports = host.network.ports if host.network else []
    if ports and not host.port_lines and all(port.state == "DOWN" for port in ports):
        message = f"Every port that the logs show is down: {listed(p.name for p in ports)}."
        yield host.check(
            "import.ports_down", "warn", "Ports", message, stage=NETWORK_STAGE, cause="port_down"
        )
    unrated = [port.name for port in ports if port.is_active and not port.rate_gbps]
    if unrated and is_asked_for(case, NETWORK_STAGE):
        message = f"The logs hold no rate of {listed(unrated)}, as ibstat would give."
        yield host.check(
            "import.port_rate",
            "missing",
            "Ports",
            message,
            stage=NETWORK_STAGE,
            cause="not_in_logs",
        )
