"""The kernel's small files. One that is absent or refuses to be read gives None."""

import re
from pathlib import Path

ROOT = Path("/")


def text(path: Path) -> str | None:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:
        return None


def number(path: Path) -> int | None:
    found = text(path) or ""
    return int(found) if found.isdecimal() else None


def field(path: Path, name: str) -> str | None:
    match = re.search(rf"^{name}\s*[:=]\s*\"?(.*?)\"?$", text(path) or "", re.MULTILINE)
    return match[1] if match else None


def memory(meminfo: Path, name: str) -> int | None:
    """Bytes, from the host's meminfo or a NUMA node's."""
    found = field(meminfo, rf"(?:Node \d+ )?{re.escape(name)}")
    return int(found.split()[0]) * 1024 if found else None


def numbers_in(ranges: str | None) -> set[int]:
    """'0-2,8' as {0, 1, 2, 8}."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", ranges or "")
    return {n for first, last in spans for n in range(int(first), int(last or first) + 1)}


def entries(folder: Path, pattern: str = ".*") -> list[Path]:
    """Those whose whole name matches, with nvme2 before nvme10."""

    def order(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(9), path.name)

    try:
        return sorted((p for p in folder.iterdir() if re.fullmatch(pattern, p.name)), key=order)
    except OSError:
        return []


def numbered(folder: Path, prefix: str = "") -> dict[int, Path]:
    return {int(p.name.removeprefix(prefix)): p for p in entries(folder, rf"{prefix}\d+")}
