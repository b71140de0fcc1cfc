"""Which of a verdict's parts a subject is, and what is said of drives and ports everywhere."""

from collections.abc import Iterable

from gpuaccept.model.evidence import Evidence, Measurement
from gpuaccept.model.network import Network, Port
from gpuaccept.model.parts import Subject, is_same_part
from gpuaccept.model.stages import StageSpec, shipped_catalogue
from gpuaccept.model.units import show_bytes
from gpuaccept.model.verdict import PartVerdict

SERVER, DISK, FOLDER, PORT, NETWORK_CARD = "host", "disk", "folder", "port", "network_card"
OF_THE_NETWORK = (PORT, NETWORK_CARD)
OF_CARDS = ("gpu", "host")  # the subjects of the stages that test GPUs


def stages_of_parts(alone: bool = False) -> list[str]:
    """The shipped stages whose evidence lists other parts or, unless `alone`, other hosts."""
    return [
        name
        for name, spec in shipped_catalogue().stages.items()
        if spec.subject not in OF_CARDS and not (alone and spec.spans_hosts)
    ]


def parts_in(evidence: Evidence) -> list[Subject]:
    """The drives and ports that it lists."""
    disks = evidence.server.disks if evidence.server else None
    ports = evidence.network.ports if evidence.network else []
    return [*(disk.subject for disk in disks or ()), *(port.subject for port in ports)]


def is_part(part: PartVerdict, subject: Subject) -> bool:
    """Whether a subject of its host is that part, under whichever name."""
    return part.kind == subject.kind and is_same_part(part, subject, part.name == subject.name)


def find_part(parts: Iterable[PartVerdict], subject: Subject) -> PartVerdict | None:
    """Of those that share a serial, the one of that name."""
    same = (part for part in parts if is_part(part, subject))
    return max(same, key=lambda part: part.name == subject.name, default=None)


def numbered(part: Subject) -> str | None:
    return f"serial {part.serial}" if part.serial else part.uuid and f"GUID {part.uuid}"


def locked_memory(network: Network) -> str | None:
    limit = network.locked_memory_bytes
    return None if limit is None else "unlimited" if limit == -1 else show_bytes(limit)


def drives_of(folder: Measurement) -> list[str]:
    """The names of those beneath the folder that was measured."""
    return str(folder.context.get("drives") or "").split()


def tests_folders(spec: StageSpec) -> bool:
    return any(metric.of == FOLDER for metric in spec.metrics.values())


def drive_size(size: int | None) -> str | None:
    """In decimal units, as drives are sold."""
    if not size:
        return None
    return f"{round(size / 1e12, 2):g} TB" if size >= 1e12 else f"{size / 1e9:.3g} GB"


def line_rate(port: Port) -> str | None:
    """A port that is down shows a rate that means nothing."""
    return f"{port.rate_gbps:g} Gb/s" if port.rate_gbps and port.state != "DOWN" else None
