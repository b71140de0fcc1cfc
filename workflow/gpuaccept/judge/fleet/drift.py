"""Versions and settings that differ between hosts which should be alike."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.checks.siblings import SETTINGS, Setting
from gpuaccept.model.fleet import Variants
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check

_DRIVER = Setting("Driver", "driver_version", str, "mixed_driver")
_OF_A_PRODUCT = {
    "fleet.bios": Setting("BIOS", "bios", str, "mixed_hosts"),
    "fleet.kernel": Setting("Kernel", "kernel", str, "mixed_hosts"),
    "fleet.iommu": Setting("IOMMU mode", "iommu", str, "mixed_hosts"),
    "fleet.numa_nodes": Setting("Number of NUMA nodes", "numa_nodes", str, "mixed_hosts"),
}


class Topic(NamedTuple):
    """One setting, among the hosts or cards that should share it."""

    id: str
    setting: Setting
    among: str
    design: object = None


def _readings(host: HostCase) -> Iterator[tuple[Topic, Any, list[int]]]:
    if survey := host.inventory:
        yield Topic("fleet.driver", _DRIVER, "all hosts"), survey.driver_version, []
        for id, setting in _OF_A_PRODUCT.items() if survey.product else ():
            yield Topic(id, setting, str(survey.product)), getattr(survey, setting.field), []
    for gpu in host.gpus.values():
        if device := gpu.queried:
            design = device.part_number, device.pci_subsystem_id  # makers' boards differ by right
            for id, setting in SETTINGS.items():
                topic = Topic(id.replace("siblings", "fleet"), setting, str(device.name), design)
                yield topic, getattr(device, setting.field), [gpu.index]


def judge_drift(hosts: Sequence[HostCase]) -> tuple[list[Check], list[Variants]]:
    topics: dict[Topic, dict[Any, dict[str, list[int]]]] = defaultdict(dict)
    for host in hosts:
        for topic, value, gpus in _readings(host):
            if value is not None:
                topics[topic].setdefault(value, {}).setdefault(host.name, []).extend(gpus)
    checks: list[Check] = []
    variants = []
    for topic, values in topics.items():
        if len({host for having in values.values() for host in having}) < 2:
            continue
        ranked = {
            topic.setting.show(value): having
            for value, having in sorted(values.items(), key=_commonness, reverse=True)
        }
        checks += _odd_ones(topic, ranked)
        names = {value: list(having) for value, having in ranked.items()}
        variants.append(Variants(item=topic.setting.title, among=topic.among, hosts=names))
    return checks, variants


def _commonness(entry: tuple[Any, dict[str, list[int]]]) -> tuple[int, Any]:
    """In a tie, the odd one is the older, the lower or the one that is off."""
    value, having = entry
    return sum(len(gpus) or 1 for gpus in having.values()), value


def _odd_ones(topic: Topic, ranked: dict[str, dict[str, list[int]]]) -> Iterator[Check]:
    (usual, alike), *odd = ranked.items()
    title, others = topic.setting.title, f"{usual} in {counted(len(alike), 'host')}"
    agreed = Check(
        id=topic.id,
        status="pass",
        title=f"{title}, against the fleet",
        stage=QUERY,
        source="fleet",
        message=f"{title} is {others}.",
        cause=topic.setting.cause,
    )
    if not odd:
        yield agreed
    for value, having in odd:
        differs = {"status": "warn", "message": f"{title} is {value}, against {others}."}
        for host, gpus in having.items():
            yield agreed.model_copy(update=differs | {"host": host, "gpus": gpus})
