"""Everything that deviceQuery and nvidia-smi tell of one GPU."""

import ctypes
from typing import Any

import pynvml as nv
from pydantic import JsonValue

from gpuaccept.hardware.cuda import sysfs
from gpuaccept.hardware.cuda.nvml import Reader, scaled
from gpuaccept.model.inventory import Device, Link, NvLink, pci_address

_COMPUTE_MODES = {0: "default", 1: "exclusive thread", 2: "prohibited", 3: "exclusive process"}
_NVLINK_VERSIONS = {1: "1.0", 2: "2.0", 3: "2.2", 4: "3.0", 5: "3.1", 6: "4.0", 7: "5.0", 8: "6.0"}
_NVLINK_CAPABILITIES = ("p2p", "system memory", "p2p atomics", "system atomics", "sli bridge")
_NVLINK_REMOTES = {0: "gpu", 2: "switch"}
_NVLINK_SPEED, _NVLINK_COMMON_SPEED, _RECOVERY_ACTION = 164, 90, 230
_FABRIC_STATES = {1: "not started", 2: "in progress", 3: "completed"}
_RECOVERY_ACTIONS = {
    0: "none",
    1: "reset the GPU",
    2: "reboot",
    3: "drain peer traffic",
    4: "drain and reset the GPU",
    5: "recover the IMEX domain",
    6: "reset the GPU's PCIe bus",
    7: "reboot",
}
_VIRTUALISATION = {0: "none", 1: "pass-through", 2: "vGPU", 3: "vGPU host", 4: "vSGA host"}
_NOT_KEPT = ("name", "uuid", "luid", "luidDeviceNodeMask")  # CuPy cuts the UUID at a zero byte


def _temperature(reader: Reader, threshold: int, name: str) -> float | None:
    value = reader.get("TemperatureThreshold", threshold, name=name)
    return value if value and 60 <= value <= 130 else None  # some parts give an offset instead


def _flag(value: int | None) -> bool | None:
    return None if value is None else bool(value)


def essentials(reader: Reader, cuda: dict[str, Any]) -> Device:
    """The part that is quick to read. `cuda` is cudaGetDeviceProperties."""
    return Device(
        name=reader.get("Name") or cuda["name"].decode(errors="replace"),
        pci_address=reader.address,
        compute_capability=f"{cuda['major']}.{cuda['minor']}",
        sm_count=cuda["multiProcessorCount"],
        memory_bytes=cuda["totalGlobalMem"],
        memory_bus_bits=cuda["memoryBusWidth"] or None,
        l2_bytes=cuda["l2CacheSize"],
        sm_clock_mhz=cuda["clockRate"] / 1e3 or None,
        memory_clock_mhz=cuda["memoryClockRate"] / 1e3 or None,
        fp64_ratio=cuda["singleToDoublePrecisionPerfRatio"] or None,
        max_threads_per_sm=cuda["maxThreadsPerMultiProcessor"],
        integrated=bool(cuda["integrated"]),
        watchdog=bool(cuda["kernelExecTimeoutEnabled"]),
        compute_mode=_COMPUTE_MODES.get(cuda["computeMode"]),
        display_active=_flag(reader.get("DisplayActive")),
        shutdown_temperature_c=_temperature(reader, 0, "ShutdownTemperature"),
        slowdown_temperature_c=_temperature(reader, 1, "SlowdownTemperature"),
        max_memory_temperature_c=_temperature(reader, 2, "MaxMemoryTemperature"),
    )


def describe(reader: Reader, cuda: dict[str, Any]) -> Device:
    get = reader.get
    device = essentials(reader, cuda)
    device.uuid, device.serial = get("UUID"), get("Serial")
    device.part_number, device.vbios = get("BoardPartNumber"), get("VbiosVersion")
    device.inforom, device.inforom_valid = get("InforomImageVersion"), _inforom_valid(reader)
    if pci := get("PciInfo"):
        device.pci_id = f"{pci.pciDeviceId >> 16:04x}"
        device.pci_subsystem_id = f"{pci.pciSubSystemId:08x}"
    device.module_id = get("ModuleId")
    device.cuda_cores = get("NumGpuCores")
    device.bar1_bytes = getattr(get("BAR1MemoryInfo"), "bar1Total", None)
    device.max_sm_clock_mhz = get("MaxClockInfo", nv.NVML_CLOCK_SM, name="MaxSmClock")
    offsets = {"sm": get("GpcClkVfOffset"), "memory": get("MemClkVfOffset")}
    device.clock_offsets_mhz = {name: mhz for name, mhz in offsets.items() if mhz is not None}
    device.c2c = _flag(getattr(get("C2cModeInfoV"), "isC2cEnabled", None))
    device.ecc, device.ecc_pending = map(_flag, get("EccMode") or (None, None))
    device.ecc_default = _flag((get("DefaultEccMode") or [None])[0])
    device.mig, device.mig_pending = map(_flag, get("MigMode") or (None, None))
    device.fabric_state = fabric_state(reader)
    if (action := reader.fields(_RECOVERY_ACTION)[0]) is not None:
        device.recovery_action = _RECOVERY_ACTIONS.get(action, f"recovery action {action}")
    device.power_limit_w = scaled(get("EnforcedPowerLimit"), 1e3)
    device.default_power_limit_w = scaled(get("PowerManagementDefaultLimit"), 1e3)
    device.numa_node = sysfs.numa_node(reader.address)
    _read_pcie(reader, device)
    device.nvlinks = nvlinks(reader)
    device.processes = reader.processes()
    for process in device.processes:
        process.name = _process_name(process.pid)
    device.earlier_xids = sysfs.logged_xids(reader.address)
    kept = {key: value for key, value in cuda.items() if key not in _NOT_KEPT}
    device.readings = {
        "nvml": _status(reader),
        "cuda": {key: list(v) if isinstance(v, tuple) else v for key, v in kept.items()},
    }
    device.unavailable = dict(reader.unavailable)
    if device.earlier_xids is None:
        device.unavailable["KernelLog"] = "not readable by this user"
    if device.numa_node is None:
        device.unavailable["NumaNode"] = "the kernel gives none"
    return device


def _read_pcie(reader: Reader, device: Device) -> None:
    get = reader.get
    card, slot, device.path_link = sysfs.links(reader.address)
    allowed = Link(generation=get("MaxPcieLinkGeneration"), width=get("MaxPcieLinkWidth"))
    device.card_link = Link(
        generation=get("GpuMaxPcieLinkGeneration") or card.generation, width=card.width
    )
    # NVML's width can be the card's, where the slot has fewer lanes. Its generation is sound.
    device.slot_link = sysfs.narrowest(allowed, Link(width=slot.width), Link(width=card.width))
    device.idle_link = Link(
        generation=get("CurrPcieLinkGeneration"), width=get("CurrPcieLinkWidth")
    )


def _status(reader: Reader) -> dict[str, JsonValue]:
    get = reader.get
    memory, state = get("MemoryInfo"), get("PerformanceState")
    limits = get("PowerManagementLimitConstraints")
    firmware = get("GspFirmwareVersion") or None  # the one text that the binding leaves as bytes
    sample = reader.sample().model_dump(exclude={"t", "phase", "pcie_generation", "pcie_width"})
    return sample | {
        "performance_state": None if state is None else f"P{state}",
        "fan_percent": get("FanSpeed"),
        "persistence_mode": _flag(get("PersistenceMode")),
        "display_attached": _flag(get("DisplayMode")),
        "memory_total_bytes": memory and memory.total,
        "memory_used_bytes": memory and memory.used,
        "max_memory_clock_mhz": get("MaxClockInfo", nv.NVML_CLOCK_MEM, name="MaxMemoryClock"),
        "power_limit_range_w": limits and [limit / 1e3 for limit in limits],
        "virtualisation": _VIRTUALISATION.get(get("VirtualizationMode")),
        "module_id": get("ModuleId"),
        "minor_number": get("MinorNumber"),
        "gsp_firmware": firmware and firmware.decode(errors="replace"),
    }


def _process_name(pid: int) -> str | None:
    try:
        return str(nv.nvmlSystemGetProcessName(pid))
    except (nv.NVMLError, UnicodeDecodeError):
        return None


def _inforom_valid(reader: Reader) -> bool | None:
    try:
        nv.nvmlDeviceValidateInforom(reader.handle)
    except nv.NVMLError as error:
        if error.value == nv.NVML_ERROR_CORRUPTED_INFOROM:
            return False
        reader.unavailable["ValidateInforom"] = str(error)
        return None
    return True


def fabric_state(reader: Reader) -> str | None:
    for call, info in (
        ("GpuFabricInfoV", nv.c_nvmlGpuFabricInfo_v2_t()),
        ("GpuFabricInfo", nv.c_nvmlGpuFabricInfo_t()),  # all that older drivers have
    ):
        if reader.get(call, ctypes.byref(info)) is not None:
            state = _FABRIC_STATES.get(info.state)
            return "failed" if state == "completed" and info.status else state
    return None


def nvlinks(reader: Reader) -> list[NvLink] | None:
    links = []
    for number in range(reader.nvlink_count() or nv.NVML_NVLINK_MAX_LINKS):
        state = reader.get("NvLinkState", number)
        if state is None:
            continue
        link = NvLink(link=number, active=state != 0)  # the third state, asleep, is healthy
        links.append(link)
        if not link.active:
            continue
        link.version = _NVLINK_VERSIONS.get(reader.get("NvLinkVersion", number))
        own, common = reader.fields((_NVLINK_SPEED, number), _NVLINK_COMMON_SPEED)
        link.speed_gbs = scaled(own or common or None, 1e3)
        if (remote := reader.get("NvLinkRemoteDeviceType", number)) is not None:
            link.remote = _NVLINK_REMOTES.get(remote, "other")  # type: ignore[assignment]
        if pci := reader.get("NvLinkRemotePciInfo", number):
            link.remote_address = pci_address(pci.busId)
        link.capabilities = [
            name
            for capability, name in enumerate(_NVLINK_CAPABILITIES)
            if reader.get("NvLinkCapability", number, capability)
        ]
    if links:
        reader.unavailable.pop("NvLinkState", None)  # only the numbers past the last link failed
    return links or None
