"""Whether the host is a virtual machine, whose buses are invented."""

from pathlib import Path

from gpuaccept.hardware.linux import files
from gpuaccept.hardware.linux.files import ROOT

_HYPERVISORS = ("QEMU", "Xen", "VMware, Inc.")
# How a guest's DMI vendor or product begins. Clouds give their bare metal some of these too.
_GUEST_NAMES = (
    "Alibaba Cloud",
    "Amazon EC2",
    "Google Compute Engine",
    "KVM",
    "KubeVirt",
    "OpenStack",
    "Virtual Machine",  # Hyper-V, and so Azure
)


def _named_as_guest(vendor: str, root: Path) -> bool:
    tree = root / "sys/firmware/devicetree/base"
    if (tree / "hypervisor").exists() or "dummy-virt" in (files.text(tree / "compatible") or ""):
        return True
    product = files.text(root / "sys/class/dmi/id/product_name") or ""
    named = vendor.startswith(_GUEST_NAMES) or product.startswith(_GUEST_NAMES)
    return named and ".metal" not in product


def virtualisation(root: Path = ROOT) -> str:
    if "microsoft" in (files.text(root / "proc/sys/kernel/osrelease") or "").lower():
        return "wsl"
    vendor = files.text(root / "sys/class/dmi/id/sys_vendor") or ""
    flags = (files.field(root / "proc/cpuinfo", "flags") or "").split()
    guest = "hypervisor" in flags if flags else _named_as_guest(vendor, root)  # Arm has no flags
    if guest or vendor in _HYPERVISORS:
        return files.text(root / "sys/hypervisor/type") or vendor or "hypervisor"
    return "none"
