"""NVRTC needs no GPU, so every kernel is compiled here for every architecture."""

import re

import pytest

from gpuaccept.hardware.interface import KernelRefused
from gpuaccept.model.bundle import KERNELS

pytest.importorskip("cupy", reason="the cuda13 or cuda12 extra is not installed")
from cupy.cuda import nvrtc

from gpuaccept.hardware.cuda.blas import PRECISIONS
from gpuaccept.hardware.cuda.compiler import compile_source, probed_source, shipped_source
from gpuaccept.hardware.cuda.signed import signed_source

FILES = sorted(path.stem for path in KERNELS.glob("*.cu"))
OLD_CARDS = [60, 70] if nvrtc.getVersion()[0] == 12 else []
ARCHITECTURES = [*OLD_CARDS, 75, 80, 89, 90, 100, 120]


def whole(name):
    """The probe is a kernel only once it is wrapped around another."""
    if name == "occupancy":
        return probed_source(shipped_source("sweep"), "matrix_add_columns")
    return shipped_source(name)


def architectures_for(name):
    """Plain C++ that compiles for the oldest and the newest does so for those between."""
    is_plain = not re.search(r"__CUDA_ARCH|\basm\b", whole(name))
    return [ARCHITECTURES[0], ARCHITECTURES[-1]] if is_plain else ARCHITECTURES


@pytest.mark.parametrize(
    ("name", "architecture"), [(name, each) for name in FILES for each in architectures_for(name)]
)
def test_every_kernel_compiles(name, architecture):
    binary = compile_source(whole(name), name, architecture)
    pattern = r"__global__ void (?:__launch_bounds__\(.*?\)\s+)?(\w+)"
    kernels = re.findall(pattern, shipped_source(name))
    assert binary.startswith(b"\x7fELF")
    assert kernels and all(f".text.{kernel}\0".encode() in binary for kernel in kernels)


@pytest.mark.parametrize(
    ("precision", "architecture"),
    [
        (name, card)
        for name, kind in PRECISIONS.items()
        for card in ARCHITECTURES
        if card >= kind.since
    ],
)
def test_the_signed_load_compiles_in_every_type_that_a_card_has(precision, architecture):
    name, source = signed_source(precision)
    assert b".text.signed_load\0" in compile_source(source, name, architecture)


@pytest.mark.parametrize("architecture", [80, 90, 100])
def test_registers_do_not_keep_the_fma_kernels_from_filling_an_sm(architecture):
    program = nvrtc.createProgram(shipped_source("fma"), "fma", [], [])
    nvrtc.compileProgram(program, [f"-arch=sm_{architecture}", "--ptxas-options=-v"])
    used = re.findall(r"Used (\d+) registers", nvrtc.getProgramLog(program))
    nvrtc.destroyProgram(program)
    assert len(used) == 2 and 2048 * max(map(int, used)) <= 2**16


def test_hopper_is_given_its_own_instructions():
    source = "#ifndef __CUDA_ARCH_FEAT_SM90_ALL\n#error no warpgroups\n#endif\n"
    assert compile_source(source + shipped_source("control"), "control", 90).startswith(b"\x7fELF")


def test_a_card_newer_than_nvrtc_gets_ptx():
    assert b".entry empty" in compile_source(shipped_source("control"), "control", 990)


def test_a_card_older_than_nvrtc_is_refused():
    with pytest.raises(KernelRefused, match="not sm_35"):
        compile_source(shipped_source("control"), "control", 35)


def test_a_compiler_error_is_quoted():
    with pytest.raises(KernelRefused, match=r"mine\.cu does not compile.*undeclared"):
        compile_source("__global__ void k() { undeclared(); }", "mine.cu", 90)
