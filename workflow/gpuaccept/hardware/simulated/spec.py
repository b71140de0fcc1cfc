"""The machine file, and the machine that it comes to once its base is filled in."""

import random
import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from gpuaccept.hardware.simulated.faults import Fault, misfit
from gpuaccept.hardware.simulated.fittings import disk_name, port_name
from gpuaccept.hardware.simulated.parts import MACHINES, Hardware
from gpuaccept.model.documents import read_form, validate
from gpuaccept.model.errors import UsageError, suggest
from gpuaccept.model.hostnames import FolderName
from gpuaccept.model.record import StrictInput, one_of


@cache
def shipped_machines() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in MACHINES.glob("*.yaml")))


Base = Annotated[str, AfterValidator(lambda name: one_of(name, shipped_machines(), "machine"))]

_Part = Annotated[int | str, Field(union_mode="left_to_right")]  # a GPU, or nvme2 or mlx5_1


class MachineFile(StrictInput):
    base: Base | None = None
    hardware: Hardware | None = None
    host: FolderName | None = None
    seed: int | None = Field(default=None, ge=0)
    unit: int | None = Field(default=None, ge=0)
    replaced: dict[_Part, Annotated[int, Field(ge=0)]] = {}  # and the unit that each is from
    driver_version: str | None = None
    faults: list[Fault] = []

    @field_validator("driver_version")
    @classmethod
    def _a_version(cls, text: str) -> str:
        if not re.fullmatch(r"[0-9]{3,4}(\.[0-9]{1,3}){1,2}", text):
            raise ValueError(f"'{text}' is not a driver version such as 580.178.04")
        return text

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.base is None) == (self.hardware is None):
            names = ", ".join(shipped_machines())
            raise ValueError(f"give either 'base' (one of {names}) or 'hardware'")
        return self


@dataclass(frozen=True)
class MachineSpec:
    hardware: Hardware
    host: str = "simulated"
    seed: int = 0
    unit: int = 0
    driver_version: str = "580.178.04"
    faults: tuple[Fault, ...] = ()
    replaced: tuple[tuple[int | str, int], ...] = ()

    def built(self, *part: object) -> random.Random:
        """What chance decided about a part when this unit was made."""
        return random.Random(f"{self.hardware.host.product} {self.unit} {part}")

    def origin_of(self, part: int | str) -> "MachineSpec":
        """The unit that a GPU, a disk or a port's card was made for."""
        unit = dict(self.replaced).get(part)
        return self if unit is None else replace(self, unit=unit)

    def on_part(self, kind: str, number: int) -> Fault | None:
        """A fault of a NUMA node, a disk or a port."""
        return next((f for f in self.faults if f.kind == kind and f.part[1] == number), None)

    def has(self, kind: str, gpu: int = 0) -> Fault | None:
        return next((f for f in self.faults if (f.kind, f.gpu) == (kind, gpu)), None)

    def is_gone(self, gpu: int) -> bool:
        """Whether the driver does not list it."""
        return bool(self.has("missing_gpu", gpu) or self.has("gpu_absent", gpu))


def read_machine(source: str | dict[str, Any]) -> MachineSpec:
    """From a shipped machine's name, a machine file's path, or such a file's content."""
    if isinstance(source, dict):
        return _resolve(validate(MachineFile, source, "machine"), "machine")
    if source.lower() in shipped_machines():
        return _shipped(source.lower())
    if not re.search(r"[./\\]", source):
        raise UsageError(
            f"simulate: unknown machine '{source}'. {suggest(source, shipped_machines())}"
        )
    return _resolve(read_form(MachineFile, Path(source)), source)


@cache
def _shipped(name: str) -> MachineSpec:
    path = MACHINES / f"{name}.yaml"
    return replace(_resolve(read_form(MachineFile, path), str(path)), host=name)


def _resolve(file: MachineFile, where: str) -> MachineSpec:
    base = MachineSpec(file.hardware) if file.hardware else _shipped(str(file.base))
    faults = list(base.faults)
    for number, fault in enumerate(file.faults):
        if problem := misfit(fault, base.hardware) or _repeated(fault, faults):
            raise UsageError(f"{where}: faults[{number}]: {fault.kind}: {problem}")
        faults.append(fault)
    given = file.model_dump(include={"host", "seed", "unit", "driver_version"}, exclude_none=True)
    fitted = base.hardware.server
    parts: list[int | str] = [*range(len(base.hardware.gpus))]
    parts += map(disk_name, range(len(fitted.each_disk)))
    parts += map(port_name, range(len(fitted.each_port)))
    for part in (part for part in file.replaced if part not in parts):
        noun = "GPU" if isinstance(part, int) else "disk or port"
        raise UsageError(f"{where}: replaced: there is no {noun} {part}")
    return replace(base, faults=tuple(faults), replaced=tuple(file.replaced.items()), **given)


def _repeated(fault: Fault, earlier: list[Fault]) -> str | None:
    """A GPU can have several bad bits, SMs or peers, and hang in several stages."""

    def identity(each: Fault) -> tuple[object, ...]:
        return each.kind, each.part, each.at, each.bit, each.sm, each.peer, each.stage

    if identity(fault) not in map(identity, earlier):
        return None
    noun, number = fault.part
    return f"{'the host' if noun == 'host' else f'{noun} {number}'} has it already"
