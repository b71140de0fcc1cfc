"""The phases of a burn, as its samples and records name them."""

from typing import NamedTuple


class Phase(NamedTuple):
    title: str
    load: str
    is_unbroken: bool = True  # the GPU never idles in it


PHASES = {
    "signed": Phase("Signed load", "Products in shared memory, which each SM signs"),
    "both": Phase("Tensor and memory", "cuBLAS products beside the memory stream"),
    "memory": Phase("Memory stream", "New patterns, written and read back"),
    "hot": Phase("Hot checks", "The resting pattern, a memory pass and the SM census"),
    "types": Phase("Every type", "cuBLAS products in each type: normal, wide and whole numbers"),
    "steady": Phase("Steady", "Large cuBLAS products of normal data"),
    "pulses": Phase("Pulses", "The signed load for 2, 5 or 20 ms, then as long idle", False),
    "steps": Phase("Steps", "Large products for 1 s, then as long idle", False),
}
