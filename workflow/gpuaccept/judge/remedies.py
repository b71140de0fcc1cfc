"""Fits a cause's remedy to the part, the machine and the run that it was found in."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from gpuaccept.judge.case import Case, HostCase, surveyed
from gpuaccept.judge.links import NVLINK_PATHS, peer_copies
from gpuaccept.judge.recognition import identify, is_module
from gpuaccept.judge.rules import Cause, Circumstance
from gpuaccept.model.effort import full_load_seconds
from gpuaccept.model.inventory import Device, Host
from gpuaccept.model.verdict import Check

SOAKED_S = 15 * 60
CIRCUMSTANCES: dict[Circumstance, str] = {
    "module": "The GPUs are SXM modules or superchips",
    "integrated": "The GPUs are part of the processor",
    "guest": "The machine is a virtual one, other than WSL",
    "out_of_reach": "Any of those three: there is no card that the user could reseat",
    "one_gpu": "Only one GPU was tested",
    "nvlink": "NVLink joins the GPUs",
    "pcie": "No NVLink joins them",
    "iommu_direct": "The IOMMU is off, or passes through",
    "acs_off": "No bridge redirects peer traffic",
    "no_container": "The run was not in a container",
    "stock_clocks": "The GPUs report no clock offset",
    "nccl_defaults": "No `NCCL_` variable is set, besides those for its log",
    "nccl_p2p_off": "`NCCL_P2P_DISABLE` is 1",
    "nccl_debug": "`NCCL_DEBUG` is INFO or TRACE",
    "burn_in": "The level burn-in ran",
    "heat_soaked": f"The burn was of {SOAKED_S // 60} minutes or more",
}

Facts = Iterator[tuple[Circumstance, object]]
"""Each holds only if it is known to: for an unknown, the general advice stands."""


def fitted_remedy(
    cause: Cause, case: Case, host: str, gpus: Sequence[int], checks: Sequence[Check]
) -> str:
    """What to do about `checks`, which blame `gpus`; with none, the host as a whole."""
    facts = [] if case.is_imported else list(_of_run(case))
    for found in (each for each in case.hosts if each.name == host):
        facts += [*_of_parts(found, gpus), *_of_paths(found, checks)]
        if found.inventory:
            facts += _of_host(found.inventory)
            facts += () if case.is_imported else _of_variables(found.inventory.environment)
    known = {name for name, holds in facts if holds}
    if known & {"module", "integrated", "guest"}:
        known.add("out_of_reach")
    return cause.advice(known, () if case.is_imported else case.run.settings.planned_stages)


def _of_run(case: Case) -> Facts:
    settings = case.run.settings
    yield "burn_in", settings.level == "burn-in" and settings.runs_its_level
    yield "heat_soaked", (full_load_seconds(settings) or 0) >= SOAKED_S


def _of_host(host: Host) -> Facts:
    yield "guest", host.virtualisation not in (None, "none", "wsl")
    yield "iommu_direct", host.iommu in ("off", "passthrough")
    yield "acs_off", host.acs_redirect == []
    yield "no_container", host.container is False


def _of_variables(variables: dict[str, str]) -> Facts:
    nccl = [name for name in variables if name.startswith("NCCL_")]
    yield "nccl_defaults", all(name.startswith("NCCL_DEBUG") for name in nccl)
    yield "nccl_p2p_off", variables.get("NCCL_P2P_DISABLE") == "1"
    yield "nccl_debug", variables.get("NCCL_DEBUG", "").upper() in ("INFO", "TRACE")


def _of_parts(host: HostCase, gpus: Sequence[int]) -> Facts:
    cards = [card for card in host.cards if card.index in gpus] or host.cards
    devices = [gpu.device if (gpu := host.gpu_of(card)) else surveyed(card) for card in cards]
    if devices:
        yield "module", all(map(is_module, devices))
        yield "integrated", all(map(_is_integrated, devices))
        offsets = [device.clock_offsets_mhz for device in devices]
        yield "stock_clocks", all(each and not any(each.values()) for each in offsets)


def _is_integrated(device: Device) -> bool:
    model = identify(device)
    return bool(device.integrated or (model and model.host_link == "integrated"))


def _of_paths(host: HostCase, checks: Sequence[Check]) -> Facts:
    """Of the pairs that the checks name, or else of all."""
    pairs = {(c.gpus[0], c.gpus[1]) for c in checks if c.is_pair} or permutations(host.gpus, 2)
    linked = {_is_linked(host, *pair) for pair in pairs}
    yield "one_gpu", len(host.gpus) == 1
    yield "nvlink", linked == {True}
    yield "pcie", linked == {False}


def _is_linked(host: HostCase, source: int, target: int) -> bool | None:
    """Whether NVLink joins them: as measured or, failing that, as their models must be."""
    if not {source, target} <= host.gpus.keys():
        return None
    for copy in peer_copies(host.gpus[source]):
        if copy.gpus[1] == target and (path := copy.context.get("path", "unknown")) != "unknown":
            return path in NVLINK_PATHS
    models = [host.gpus[index].model for index in (source, target)]
    if any(model and not model.nvlinks for model in models):
        return False
    return all(model and model.nvlink_kind == "board" for model in models) or None
