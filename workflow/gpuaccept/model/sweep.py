"""A kernel of the launch sweep, as config declares it."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from gpuaccept.model.bundle import KERNELS
from gpuaccept.model.record import StrictInput, Words, one_of
from gpuaccept.model.units import Share

Dims = tuple[int, int]
REFERENCES = {"add": 2, "subtract": 2, "multiply": 2, "maximum": 2, "minimum": 2, "copy": 1}
"""The NumPy functions that a kernel may be checked against, and the inputs that each reads."""


def _dims(value: object) -> object:
    """'32x16' as (32, 16), and '256' as (256, 1)."""
    parts = value if isinstance(value, list | tuple) else str(value).lower().split("x")
    if not 1 <= len(parts) <= 2 or not all(str(p).strip().isdecimal() and int(p) for p in parts):
        raise ValueError(f"'{value}' is not a size such as 256 or 32x16")
    return (*map(int, parts), 1)[:2]


class SweepKernel(StrictInput):
    """`kernel(const float* a, const float* b, float* out, int nx, int ny)` in a .cu file."""

    source: str
    kernel: str = Field(pattern=r"^[A-Za-z_]\w*$")
    size: Annotated[Dims, BeforeValidator(_dims, json_schema_input_type=str | int | list[int])]
    blocks: Words = Field(min_length=1)
    thread_per: Literal["element", "column"] = "element"
    reference: str = "add"
    tolerance: Share | None = None  # none: the result must equal the host's

    @field_validator("reference")
    @classmethod
    def _known_reference(cls, name: str) -> str:
        return one_of(name, REFERENCES, "reference")

    @model_validator(mode="after")
    def _launchable(self) -> Self:
        if math.prod(self.size) > 2**28:
            raise ValueError("size: at most 268,435,456 elements")
        for _, block in self.launches():
            if math.prod(block) > 1024:
                raise ValueError(f"blocks: {block[0]}x{block[1]} has more than 1024 threads")
        return self

    @property
    def path(self) -> Path:
        """A bare name is a shipped kernel's."""
        return KERNELS / self.source

    @property
    def bytes_moved(self) -> int:
        return 4 * math.prod(self.size) * (REFERENCES[self.reference] + 1)

    def launches(self) -> list[tuple[Dims, Dims]]:
        """The grid and the block of each launch shape."""
        nx, ny = self.size
        rows = ny if self.thread_per == "element" else 1
        blocks: list[Dims] = [_dims(text) for text in self.blocks]  # type: ignore[misc]
        return [((-(-nx // x), -(-rows // y)), (x, y)) for x, y in blocks]
