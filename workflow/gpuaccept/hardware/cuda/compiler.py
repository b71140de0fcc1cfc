"""CUDA C++ to loadable code, through NVRTC. It needs no GPU and keeps no cache on disk."""

import re
from functools import cache

from cupy.cuda import nvrtc

from gpuaccept.hardware.interface import KernelRefused
from gpuaccept.model.bundle import KERNELS


def shipped_source(name: str) -> str:
    return (KERNELS / f"{name}.cu").read_text(encoding="utf-8")


def probed_source(source: str, kernel: str) -> str:
    """`source` with its kernels made device functions, and the occupancy probe around one."""
    inner = re.sub(r"__launch_bounds__\s*\([^)]*\)", "", source)
    inner = re.sub(r"\b__global__\b", "__device__ __forceinline__", inner)
    return f"{inner}\n#define SWEEP_KERNEL {kernel}\n{shipped_source('occupancy')}"


def _include_options(source: str) -> list[str]:
    if "#include" not in source:
        return []
    from cuda.pathfinder import find_nvidia_header_directory

    folders = {find_nvidia_header_directory(name) for name in ("cudart", "nvcc")}
    return [f"-I{folder}" for folder in folders if folder]


@cache
def compile_source(source: str, name: str, architecture: int) -> bytes:
    """Machine code; or, for a card newer than NVRTC, PTX that the driver finishes."""
    known = nvrtc.getSupportedArchs()
    older = [number for number in known if number <= architecture]
    if not older:
        raise KernelRefused(f"NVRTC builds for sm_{min(known)} and later, not sm_{architecture}")
    native = architecture in known
    target = f"sm_{architecture}" if native else f"compute_{max(older)}"
    if target == "sm_90":
        target += "a"  # with Hopper's own instructions
    program = nvrtc.createProgram(source, name, [], [])
    try:
        options = [f"-arch={target}", "--std=c++17", "-lineinfo", *_include_options(source)]
        nvrtc.compileProgram(program, options)
        return bytes(nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program))
    except nvrtc.NVRTCError:
        log = " ".join(nvrtc.getProgramLog(program).split())
        raise KernelRefused(f"{name} does not compile: {log:.600}") from None
    finally:
        nvrtc.destroyProgram(program)
