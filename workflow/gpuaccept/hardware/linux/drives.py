"""NVMe drives, and the drives beneath a folder."""

import os
import re
from pathlib import Path

from gpuaccept.hardware.chassis import Folder
from gpuaccept.hardware.linux import pci
from gpuaccept.hardware.linux.files import entries, number, text
from gpuaccept.model.parts import Subject
from gpuaccept.model.server import Disk

_CONTROLLER, _NAMESPACE = r"nvme\d+", r"nvme\d+(c\d+)?n\d+"  # the c is one path of several
_NVME_CLASS, _SECTOR = "0x010802", 512


def controllers(root: Path) -> list[Path]:
    """One for each drive in this host: none over a fabric, and no second port of a drive."""
    subsystems = entries(root / "sys/class/nvme-subsystem")
    seconds = {each.name for system in subsystems for each in entries(system, _CONTROLLER)[1:]}
    return [
        path
        for path in entries(root / "sys/class/nvme", _CONTROLLER)
        if text(path / "transport") in (None, "pcie") and path.name not in seconds
    ]


def identity(path: Path) -> Disk:
    """What the kernel knows without asking the drive."""
    return Disk(
        name=path.name,
        model=text(path / "model") or None,
        serial=text(path / "serial") or None,
        pci_address=pci.address_of(path),
    )


def _described(path: Path, root: Path) -> Disk:
    disk = identity(path)
    sectors = sum(number(each / "size") or 0 for each in entries(path, _NAMESPACE))
    disk.firmware, disk.state = text(path / "firmware_rev") or None, text(path / "state")
    disk.size_bytes = sectors * _SECTOR or None
    sensors = [*entries(path, r"hwmon\d+"), *entries(path / "device/hwmon")]
    if disk.state == "live" and sensors and (milli := number(sensors[0] / "temp1_input")):
        disk.temperature_c = round(milli / 1000, 1)
    return disk.model_copy(update=pci.part_links(disk.pci_address, root))


def disks(root: Path) -> list[Disk] | None:
    """A drive that the driver could not start goes by its address. None if nothing can be seen."""
    found, on_bus = [_described(path, root) for path in controllers(root)], pci.devices(root)
    for path in on_bus if entries(root / "sys/bus/pci/drivers", "nvme") else ():
        is_drive = text(path / "class") == _NVME_CLASS and not (path / "physfn").exists()
        if is_drive and pci.driver(path) is None:
            found.append(Disk(name=path.name, pci_address=path.name, state="not started"))
    return found if found or on_bus else None


def _beneath(block: Path) -> list[Subject]:
    """Through partitions, RAID and the device mapper."""
    block = block.resolve()
    whole = block.parent if (block / "partition").exists() else block
    if members := entries(whole / "slaves"):
        return [drive for member in members for drive in _beneath(member)]
    if re.fullmatch(_NAMESPACE, whole.name):  # in its controller, or beside it in their subsystem
        return [identity([*entries(whole.parent, _CONTROLLER), whole.parent][0]).subject]
    model = text(whole / "device/model") or None
    return [Subject(kind="disk", name=whole.name, model=model)] if whole.exists() else []


def folder(path: str, root: Path) -> Folder:
    """By the innermost mount that holds it."""
    real, mounts = Path(os.path.realpath(path)), {}
    for line in (text(root / "proc/self/mountinfo") or "").split("\n"):
        if mount := re.match(r"\S+ \S+ (\S+) \S+ (\S+) .*? - (\S+)", line):
            point = re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), mount[2])
            mounts[Path(point)] = mount[1], mount[3]
    for each in (real, *real.parents):
        if each in mounts:
            device, filesystem = mounts[each]
            drives = _beneath(root / "sys/dev/block" / device)
            return Folder(filesystem, list(dict.fromkeys(drives)))
    return Folder(None, [])
