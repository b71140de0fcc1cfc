"""Quantities as people write them, and as we print them."""

import math
import re
from datetime import date
from typing import Annotated, NamedTuple

from pydantic import BeforeValidator, PlainSerializer

KIB, MIB, GIB = 2**10, 2**20, 2**30

# For each unit that we store: its spellings, and what each is worth in it.
_SPELLINGS: dict[str, dict[str, float]] = {
    "GB/s": {"GB/s": 1, "MB/s": 1e-3, "TB/s": 1e3, "GiB/s": GIB / 1e9, "MiB/s": MIB / 1e9},
    "TFLOP/s": {
        prefix + name: factor
        for prefix, factor in (("T", 1), ("G", 1e-3), ("P", 1e3))
        for name in ("FLOP/s", "FLOPS")
    },
    "us": {
        "us": 1,
        "\N{MICRO SIGN}s": 1,
        "\N{GREEK SMALL LETTER MU}s": 1,
        "ns": 1e-3,
        "ms": 1e3,
        "s": 1e6,
    },
    "W": {"W": 1, "kW": 1e3},
    "C": {"C": 1, "°C": 1},
    "MHz": {"MHz": 1, "GHz": 1e3},
    # Card memory is sold in binary gigabytes, whichever way the unit is written.
    "GB": {"GB": 1, "GiB": 1, "G": 1, "MB": 1 / KIB, "MiB": 1 / KIB, "TB": KIB, "TiB": KIB},
    "%": {"%": 1},
    "Gb/s": {
        prefix + name: factor
        for prefix, factor in (("G", 1), ("M", 1e-3), ("T", 1e3))
        for name in ("b/s", "bps", "bit/s", "b/sec", "b", "bit", "bE", "")
    },
}
_DISK_BYTES = {"TB": 1e12, "T": 1e12, "GB": 1e9, "G": 1e9, "TIB": GIB * KIB, "GIB": GIB}
_QUANTITY = re.compile(r"\s*(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(.*?)\s*")
_DURATION_PART = re.compile(r"(\d+(?:\.\d+)?)\s*([a-z]+)\s*")
_SECONDS = {
    name: seconds
    for names, seconds in (
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}
LONGEST_DURATION = 30 * 86400


class Bound(NamedTuple):
    """A limit's figure: in the metric's unit, or a share (0 to 1) of its ceiling."""

    amount: float
    is_share: bool


def parse_quantity(text: object, unit: str, signed: bool = False) -> float:
    """'3.1 TB/s' as 3100.0 for the unit 'GB/s'. The unit must be written."""
    if re.search(r"\d,\d", str(text)):
        raise ValueError(f"'{text}' has a comma: write decimals with a point, and no separators")
    match = _QUANTITY.fullmatch(str(text))
    if not match or not math.isfinite(float(match[1])) or (match[1][0] == "-" and not signed):
        raise ValueError(f"'{text}' is not a positive number with a unit, such as '10 {unit}'")
    number, written = float(match[1]), match[2]
    if written == unit:
        return number
    if not written:
        raise ValueError(f"'{text}' needs a unit: write '{match[1]} {unit}'")
    spellings = _SPELLINGS.get(unit) or next((s for s in _SPELLINGS.values() if unit in s), {})
    other = r"[a-zA-Z]i?B(?!E|IT)" if "Gb/s" in spellings else r"[A-Z]i?b/s"
    if not re.search(other, written):  # Gb/s is bits and GB/s is bytes: never read one as the other
        for spelling, factor in spellings.items():
            if spelling.lower() == written.lower():
                return number * factor / spellings[unit]
    raise ValueError(f"'{text}' has the wrong unit: use {unit or 'none'}")


def parse_disk_size(text: object) -> float:
    """'3.84 TB' in bytes. Unlike memory, disks are sold in decimal units."""
    match = _QUANTITY.fullmatch(str(text))
    unit = match[2] if match and match[2].upper() in _DISK_BYTES else "TB"
    return parse_quantity(text, unit) * _DISK_BYTES[unit.upper()]


def parse_share(text: object) -> float:
    """'10%' as 0.1."""
    return parse_quantity(text, "%") / 100


def parse_bound(text: str, unit: str, signed: bool = False) -> Bound:
    if unit != "%" and text.strip().endswith("%"):
        return Bound(parse_share(text), is_share=True)
    return Bound(parse_quantity(text, unit, signed), is_share=False)


def parse_duration(text: object) -> float:
    """'90s' or '1h30m' in seconds. A bare number is seconds."""
    written = str(text).strip().lower()
    if re.fullmatch(r"\d+(\.\d+)?", written):
        written += "s"
    parts = _DURATION_PART.findall(written)
    if not parts or _DURATION_PART.sub("", written) or any(u not in _SECONDS for _, u in parts):
        raise ValueError(f"'{text}' is not a duration such as 90s, 30m or 8h")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if not 0 < seconds <= LONGEST_DURATION:
        raise ValueError(f"'{text}' must be above zero and at most 30 days")
    return seconds


def _day(value: object) -> object:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ][\d:.]+Z?)?", value.strip())
    if not match:
        raise ValueError(f"'{value}' is not a date: write year-month-day, as in 2027-03-31")
    return date(*map(int, match.groups()))


def _written_as(unit: str, scale: float = 1) -> PlainSerializer:
    return PlainSerializer(lambda value: f"{value * scale:.10g}{unit}", return_type=str)


def _read_in(unit: str) -> BeforeValidator:
    return BeforeValidator(lambda text: parse_quantity(text, unit), json_schema_input_type=str)


Duration = Annotated[
    float, BeforeValidator(parse_duration, json_schema_input_type=str | float), _written_as("s")
]
Share = Annotated[
    float, BeforeValidator(parse_share, json_schema_input_type=str), _written_as("%", 100)
]
Day = Annotated[date, BeforeValidator(_day)]
Watts = Annotated[float, _read_in("W"), _written_as(" W")]
Gigabytes = Annotated[float, _read_in("GB"), _written_as(" GB")]
Bandwidth = Annotated[float, _read_in("GB/s"), _written_as(" GB/s")]
LineRate = Annotated[float, _read_in("Gb/s"), _written_as(" Gb/s")]
DiskSize = Annotated[
    float, BeforeValidator(parse_disk_size, json_schema_input_type=str), _written_as(" GB", 1e-9)
]


def show(value: float | None, unit: str = "") -> str:
    """A figure to three or four significant digits, with its unit."""
    if value is None:
        return "n/a"
    size = abs(value)
    whole = size >= 1000 or (isinstance(value, int) and not isinstance(value, bool))
    digits = f"{value:.0f}" if whole else f"{value:.1f}" if size >= 10 else f"{value:.3g}"
    return digits + unit if unit in ("%", "") else f"{digits} {'°C' if unit == 'C' else unit}"


def show_bytes(size: float | None) -> str:
    if size is None:
        return "n/a"
    for name, step in (("TiB", GIB * KIB), ("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if size >= step:
            return f"{round(size / step, 1):g} {name}"
    return f"{size:.0f} B"


def show_duration(seconds: float) -> str:
    if seconds < 180:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
