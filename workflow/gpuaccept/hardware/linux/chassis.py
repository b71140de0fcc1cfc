"""The `Chassis` of a real host."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from gpuaccept.hardware.chassis import (
    NEEDS_ROOT,
    ErrorCounts,
    Folder,
    HostLoad,
    RamCopy,
    ScratchFile,
)
from gpuaccept.hardware.linux import counters, cpus, drives, fio, load, ram
from gpuaccept.hardware.linux.files import ROOT, text
from gpuaccept.model.server import Server

_WHY_NOT = {
    "cpu": "the kernel names none",
    "sockets": "the kernel shows no topology",
    "cores": "the kernel shows no topology",
    "fitted_memory_bytes": "the kernel shows no memory map",
    "bios": "no DMI table",
    "disks": "the kernel shows no PCI bus",
}


@dataclass
class LinuxChassis:
    allowed_cpus: set[int]
    root: Path = ROOT

    def describe(self) -> Server:
        root = self.root
        places, nodes = list(cpus.places(root).values()), cpus.nodes(root)
        usable = sum(node.memory_bytes or 0 for node in nodes)
        fitted = cpus.fitted_memory(root) or 0
        server = Server(
            cpu=cpus.model(root),
            sockets=len({socket for socket, _ in places if socket}) or None,
            cores=len({place for place in places if place[1]}) or None,
            threads=len(places) or None,
            memory_bytes=usable or None,
            fitted_memory_bytes=fitted if fitted >= usable > 0 else None,
            bios=text(root / "sys/class/dmi/id/bios_version") or None,
            nodes=nodes,
            disks=drives.disks(root),
        )
        lacking = {name: why for name, why in _WHY_NOT.items() if getattr(server, name) is None}
        if not counters.memory_controllers(root):
            lacking["memory_controllers"] = "the kernel shows none"
        server.unavailable = lacking | NEEDS_ROOT
        return server

    def error_counts(self) -> ErrorCounts:
        return counters.error_counts(self.root)

    @contextmanager
    def ram(self, node: int) -> Iterator[RamCopy]:
        yield ram.node_copy(node, self.allowed_cpus, self.root)

    def load(
        self, gpus: int, seconds: float, seed: int, arithmetic: bool
    ) -> AbstractContextManager[HostLoad]:
        cores = load.choose_cores(gpus, self.allowed_cpus, self.root)
        return load.running(cores, seconds, seed, arithmetic, self.root)

    def folder(self, path: str) -> Folder:
        return drives.folder(path, self.root)

    def scratch_file(self, path: str) -> AbstractContextManager[ScratchFile]:
        return fio.scratch_file(path, self.folder(path).filesystem)
