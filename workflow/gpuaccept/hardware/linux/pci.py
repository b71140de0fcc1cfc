"""A device's place on the PCI bus, its link and its error counts."""

import re
from collections.abc import Iterable
from pathlib import Path

from gpuaccept.hardware.linux.files import entries, text
from gpuaccept.hardware.linux.guests import virtualisation
from gpuaccept.model.inventory import Link, pci_address

_GENERATIONS = {"2.5": 1, "5": 2, "8": 3, "16": 4, "32": 5, "64": 6, "128": 7}
_AER_KINDS = ("correctable", "nonfatal", "fatal")


def device(address: str, root: Path) -> Path:
    return root / "sys/bus/pci/devices" / address


def devices(root: Path) -> list[Path]:
    return sorted(entries(root / "sys/bus/pci/devices"))


def _on_the_bus(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if pci_address(path.name) == path.name]


def bridges(address: str, root: Path) -> list[Path]:
    """From the slot up to the root port."""
    return _on_the_bus(device(address, root).resolve().parents)


def address_of(member: Path) -> str | None:
    """Of the function that a member of a class, such as class/nvme/nvme0, belongs to."""
    path = (member / "device").resolve()
    return next((each.name for each in _on_the_bus([path, *path.parents])), None)


def driver(path: Path) -> str | None:
    return (path / "driver").readlink().name if (path / "driver").is_symlink() else None


def _link(path: Path, which: str) -> Link:
    speed = (text(path / f"{which}_link_speed") or "").split(" ")[0].removesuffix(".0")
    width = text(path / f"{which}_link_width") or ""
    lanes = int(width) if width in ("1", "2", "4", "8", "16", "32") else None
    return Link(generation=_GENERATIONS.get(speed), width=lanes)


def most(path: Path) -> Link:
    return _link(path, "max")


def narrowest(*links: Link) -> Link:
    return Link(
        generation=min(filter(None, (link.generation for link in links)), default=None),
        width=min(filter(None, (link.width for link in links)), default=None),
    )


def part_links(address: str | None, root: Path) -> dict[str, Link]:
    """The three links of a Disk or a Port. A guest's are invented, and so are left out."""
    if address is None or virtualisation(root) != "none":
        return {}
    path = device(address, root)
    own, slot = most(path), narrowest(*map(most, bridges(address, root)[:1]))
    allowed = narrowest(own, slot) if slot.generation and slot.width else Link()
    return {"link": _link(path, "current"), "own_link": own, "slot_link": allowed}


def aer_total(ends: Iterable[Path], kinds: Iterable[str]) -> int | None:
    texts = [text(end / f"aer_dev_{kind}") or "" for kind in kinds for end in ends]
    totals = [int(n) for each in texts for n in re.findall(r"^TOTAL_ERR_\w+ (\d+)", each, re.M)]
    return sum(totals) if totals else None


def aer_counts(address: str | None, root: Path) -> dict[str, int]:
    """The port that a card sits in counts with the card's first function, and so only once."""
    if address is None:
        return {}
    ends = [device(address, root), *bridges(address, root)[: address.endswith(":00.0")]]
    totals = {f"aer_{kind}": aer_total(ends, [kind]) for kind in _AER_KINDS}
    return {name: total for name, total in totals.items() if total is not None}
