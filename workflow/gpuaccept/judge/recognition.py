"""Which model of the catalogue a card is, and what about it contradicts a model."""

import re
from functools import cache

from gpuaccept.judge.rules import rules
from gpuaccept.model.catalogue import GpuModel, find_models, name_words, shipped_models
from gpuaccept.model.inventory import Device, is_cut
from gpuaccept.model.units import show_bytes

_INCIDENTAL = re.compile(r"\d+gb|hbm\d?e?|gddr\d?x?|rtx|pcie")


@cache
def models_named(name: str | None) -> list[GpuModel]:
    """The models that a driver may mean by `name`. One that nvidia-smi cut short is no model's."""
    if is_cut(name):
        return []
    models, words = shipped_models(), name_words(name or "")
    exact = [model for model in models if words in map(name_words, model.driver_names)]
    return exact or find_models(name or "", models)


@cache
def models_with_id(pci_id: str | None) -> list[GpuModel]:
    return [model for model in shipped_models() if (pci_id or "").lower() in model.pci_ids]


def contradictions(device: Device, model: GpuModel) -> list[str]:
    """Each property that was read and is not the model's. A PCI id that no model has is not one."""
    found = []
    if device.compute_capability not in (None, model.compute_capability):
        found.append(
            f"compute capability {device.compute_capability}, not {model.compute_capability}"
        )
    if device.sm_count not in (None, model.sm_count):
        found.append(f"{device.sm_count} SMs, not {model.sm_count}")
    if device.memory_bytes and not model.holds(device.memory_bytes):
        found.append(f"{show_bytes(device.memory_bytes)} of memory, not {model.memory:g} GB")
    bus, wanted = device.memory_bus_bits, model.memory_bus_bits
    if bus and wanted and abs(bus / wanted - 1) > rules().bus_width_tolerance:
        found.append(f"a {bus}-bit memory bus, not {wanted}")
    owners = models_with_id(device.pci_id)
    if owners and all(owner.name != model.name for owner in owners):
        found.append(f"the PCI id of the {owners[0].name} ({device.pci_id})")
    return found


def nearest(device: Device, models: list[GpuModel]) -> GpuModel | None:
    return min(models, key=lambda model: len(contradictions(device, model)), default=None)


def identify(device: Device) -> GpuModel | None:
    """The model that the card is named as, unless it is a fake; else the one its silicon fits."""
    named = models_named(device.name)
    claimed = nearest(device, named)
    told_apart = len(named) == 1 or device.memory_bytes or device.pci_id
    if claimed and told_apart and len(contradictions(device, claimed)) < rules().fake_at:
        return claimed
    fitting = [m for m in models_with_id(device.pci_id) if not contradictions(device, m)]
    return fitting[0] if len(fitting) == 1 else None


@cache
def same_name(written: str, reported: str | None) -> bool:
    """Whether two names that the catalogue does not know are one model's."""

    def telling(name: str) -> set[str]:
        return {word for word in name_words(name) if not _INCIDENTAL.fullmatch(word)}

    def sizes(name: str) -> set[str]:
        return {word for word in name_words(name) if word.endswith("gb")}

    if not reported or not telling(written) or telling(written) != telling(reported):
        return False
    return len(sizes(written) | sizes(reported)) <= 1


@cache
def _meant_by(written: str) -> set[str]:
    return {model.name for model in find_models(written, shipped_models())}


def is_model(written: str, model: GpuModel | None, reported: str | None) -> bool:
    """Whether a name that someone wrote covers a card. 'H100' covers every H100."""
    return model.name in _meant_by(written) if model else same_name(written, reported)


def is_module(device: Device) -> bool:
    """Whether it is mounted on a board, as SXM modules and superchips are, and not in a slot."""
    if model := identify(device):
        return model.nvlink_kind == "board" or model.host_link == "c2c" or "sxm" in model.words
    on_switch = any(link.remote == "switch" for link in device.nvlinks or ())
    by_name = "sxm" in name_words(device.name or "")
    return by_name or on_switch or bool(device.c2c or device.fabric_state)
