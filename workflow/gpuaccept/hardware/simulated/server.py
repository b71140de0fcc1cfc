"""What a simulated server and its ports say of themselves, in the shape of hardware/linux."""

from gpuaccept.hardware.chassis import NEEDS_ROOT
from gpuaccept.hardware.simulated.fittings import PcieLink, disk_name, port_name
from gpuaccept.hardware.simulated.spec import MachineSpec
from gpuaccept.model.inventory import Link
from gpuaccept.model.network import INFINIBAND, DriverlessCard, Network, Port
from gpuaccept.model.server import Disk, NumaNode, Server
from gpuaccept.model.units import GIB, MIB

_KEPT_FROM_FIRST_NODE = 400 * MIB  # by the firmware, and for the kernel's own image
_UNCABLED_GBPS = {True: 10, False: 40}  # what mlx5 says of a port that is down: is it InfiniBand?
_OTHER_BIOS, _OTHER_DISK_FIRMWARE, _OTHER_PORT_FIRMWARE = "1.9.0", "EX090Q", "28.36.1010"
_DEFAULT_LOCKED_BYTES = 8 * MIB


def cpus_and_ram(spec: MachineSpec) -> Server:
    host, fitted = spec.hardware.host, spec.hardware.server
    count, fewer = host.numa_nodes or 1, spec.has("fewer_cores")
    cores = (host.cpu_count or count) // count // fitted.threads_per_core
    cores = max(round(cores * (fewer.factor if fewer else 1)), 1)
    share = (host.memory_bytes or GIB) // count
    absent = [bool(spec.on_part("missing_dimm", number)) for number in range(count)]
    sizes = [share - share // fitted.dimms * lacks for lacks in absent]
    sizes[0] -= _KEPT_FROM_FIRST_NODE // 2 * (count > 1)
    sizes[-1] += _KEPT_FROM_FIRST_NODE // 2 * (count > 1)
    dimms = count * fitted.dimms - sum(absent)
    return Server(
        cpu=host.cpu,
        sockets=fitted.sockets or count,
        cores=cores * count,
        threads=cores * count * fitted.threads_per_core,
        memory_bytes=sum(sizes),
        fitted_memory_bytes=dimms * fitted.dimm_gib * GIB if fitted.dimm_gib else None,
        bios=_OTHER_BIOS if spec.has("other_bios") else host.bios,
        nodes=[
            NumaNode(number=number, memory_bytes=size, cpus=cores * fitted.threads_per_core)
            for number, size in enumerate(sizes)
        ],
    )


def describe(spec: MachineSpec) -> Server:
    server = cpus_and_ram(spec)
    if "sysfs" in spec.hardware.lacks:
        server.unavailable["disks"] = "the kernel shows no PCI bus"
    else:
        server.disks = list(disks(spec).values())
    if server.bios is None:
        server.unavailable["bios"] = "no DMI table"
    if server.fitted_memory_bytes is None:
        server.unavailable["fitted_memory_bytes"] = "the kernel shows no memory map"
    if not spec.hardware.server.ecc:
        server.unavailable["memory_controllers"] = "the kernel shows none"
    server.unavailable |= NEEDS_ROOT
    return server


def _links(most: PcieLink, is_halved: object) -> dict[str, Link]:
    whole = Link(generation=most.generation, width=most.width)
    trained = Link(generation=most.generation, width=most.width // 2 if is_halved else most.width)
    return {"link": trained, "own_link": whole, "slot_link": whole.model_copy()}


def disks(spec: MachineSpec) -> dict[int, Disk]:
    """By their numbers, which they keep when one is missing."""
    found = {}
    for number, kind in enumerate(spec.hardware.server.each_disk):
        if spec.on_part("disk_missing", number):
            continue
        made = spec.origin_of(disk_name(number)).built("disk", number)
        is_old = spec.on_part("disk_firmware", number)
        found[number] = Disk(
            name=disk_name(number),
            model=f"Example NVMe {kind.terabytes:g}TB",
            serial=f"EXD{made.randrange(10**10):010}",
            firmware=_OTHER_DISK_FIRMWARE if is_old else kind.firmware,
            size_bytes=round(kind.terabytes * 1e12) + 755_982_336,
            state="dead" if spec.on_part("disk_dead", number) else "live",
            temperature_c=made.randrange(31, 42),
            pci_address=f"0002:{number + 1:02x}:00.0",
            **_links(kind.link, spec.on_part("disk_link", number)),
        )
    return found


def ports(spec: MachineSpec) -> dict[int, Port]:
    """Every one that is fitted, with a driver or not."""
    found = {}
    for number, (kind, gpu) in enumerate(spec.hardware.server.each_port):
        made = spec.origin_of(port_name(number)).built("port", number)
        is_infiniband = kind.link_layer == INFINIBAND
        is_up = not (kind.unused or spec.on_part("port_down", number))
        rate = kind.gbps / (2 if spec.on_part("port_slow", number) else 1)
        is_old = spec.on_part("port_firmware", number)
        found[number] = Port(
            name=port_name(number),
            device=port_name(number),
            state="ACTIVE" if is_up else "DOWN",
            physical_state="LinkUp" if is_up else "Polling" if is_infiniband else "Disabled",
            rate_gbps=rate if is_up else _UNCABLED_GBPS[is_infiniband],
            link_layer=kind.link_layer,
            firmware=_OTHER_PORT_FIRMWARE if is_old else kind.firmware,
            model=kind.model,
            guid=":".join(["0200", *(f"{made.getrandbits(16):04x}" for _ in range(3))]),
            interface=f"{'ib' if is_infiniband else 'ens'}{number}",
            pci_address=f"0003:{number + 1:02x}:00.0",
            numa_node=spec.hardware.gpus[gpu].numa_node,
            nearest_gpu=None if spec.is_gone(gpu) else gpu,
            **_links(kind.link, spec.on_part("port_link", number)),
        )
    return found


def network(spec: MachineSpec) -> Network:
    found = Network(
        locked_memory_bytes=_DEFAULT_LOCKED_BYTES if spec.has("low_locked_memory") else -1
    )
    for number, port in ports(spec).items():
        if spec.on_part("port_driverless", number):
            card = DriverlessCard(pci_address=port.pci_address or "", pci_id="15b3:1021")
            found.driverless.append(card)
        else:
            found.ports.append(port)
    if found.ports:
        found.gpudirect = "none" if spec.has("no_gpudirect") else "nvidia_peermem"
    return found
