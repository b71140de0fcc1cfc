"""The catalogue of stages, metrics and integrity tests: what evidence may hold."""

from dataclasses import dataclass
from typing import Literal

Scope = Literal["gpu", "pair", "ring", "host"]  # in a ring, a GPU and whichever one comes next

STAGES = ("query", "p2p", "bandwidth", "sweep", "memory", "compute", "allreduce", "burn")
HOST_STAGES = ("allreduce",)  # one artifact for the host; the others have one for each GPU
INVENTORY = "inventory"  # the survey of the host that precedes the stages
GEMM_TYPES = ("fp64", "fp32", "tf32", "fp16", "bf16", "fp8")


@dataclass(frozen=True)
class Metric:
    """A figure. Its `kind` says how it is judged:

    - `headline` and `figure` have one measurement for each GPU, pair or host, and take limits.
      A finished stage that lacks one is `missing` it. Headline rates are also compared between
      runs and hosts, and learnt by baselines.
    - `detail` feeds charts and other checks, and may have many measurements.

    A new one takes `since` one above `REVISION`, so that older evidence is not `missing` it.
    """

    name: str
    stage: str
    unit: str
    title: str
    method: str
    kind: Literal["headline", "figure", "detail"] = "figure"
    scope: Scope = "gpu"
    ceiling: str | None = None  # the hardware property that bounds it: see judge/ceilings.py
    higher_is_better: bool = True
    since: int = 1


@dataclass(frozen=True)
class DataTest:
    """An integrity test. A finished stage that lacks it is `missing` it; `since` as above."""

    name: str
    stage: str
    title: str
    method: str
    scope: Scope = "gpu"
    since: int = 1

    def method_in(self, revision: int) -> str:
        """A report must not credit old evidence with checks that came later."""
        return _FIRST_METHODS.get(self.name, self.method) if revision == 1 else self.method


_PINNED = "Copies of 512 MiB of pinned host memory, allocated on the GPU's NUMA node"
_STREAM = "16 bytes a thread over arrays of up to 2 GiB; bytes read plus bytes written"
_PEER = "Copy-engine transfers of 256 MiB"
_GEMM = "cuBLAS product of 8192 x 8192 matrices of seeded normal data"
_ROUTES = (
    "Every output is compared with its twin from rotated operands, on normal, wide and "
    "single-term data, and with the exact answer on whole numbers"
)

# fmt: off
_METRICS = (
    Metric("p2p.bandwidth", "p2p", "GB/s", "Peer copy",
           f"{_PEER}, peer access on", "headline", "pair", "peer"),
    Metric("p2p.bidirectional", "p2p", "GB/s", "Peer copy, both ways",
           f"{_PEER}, peer access on; the sum of both directions", scope="pair"),
    Metric("p2p.latency", "p2p", "us", "Peer latency",
           "Time for each of up to 200 queued 16-byte copies, peer access on",
           scope="pair", higher_is_better=False),
    Metric("p2p.staged", "p2p", "GB/s", "Staged copy",
           f"{_PEER} through the host, peer access off", scope="pair"),
    Metric("p2p.staged_bidirectional", "p2p", "GB/s", "Staged copy, both ways",
           f"{_PEER} through the host; the sum of both directions", scope="pair"),
    Metric("p2p.staged_latency", "p2p", "us", "Staged latency",
           "Time for each of up to 200 queued 16-byte copies, peer access off",
           scope="pair", higher_is_better=False),

    Metric("pcie.h2d", "bandwidth", "GB/s", "Host to device", _PINNED, "headline", ceiling="pcie"),
    Metric("pcie.d2h", "bandwidth", "GB/s", "Device to host", _PINNED, "headline", ceiling="pcie"),
    Metric("pcie.bidirectional", "bandwidth", "GB/s", "Host copies, both ways",
           f"{_PINNED}; the sum of both directions", ceiling="pcie_duplex"),
    Metric("pcie.pageable_h2d", "bandwidth", "GB/s", "Host to device, pageable",
           "Copies of 64 MiB of ordinary host memory"),
    Metric("pcie.pageable_d2h", "bandwidth", "GB/s", "Device to host, pageable",
           "Copies of 64 MiB of ordinary host memory"),
    Metric("pcie.generation", "bandwidth", "", "PCIe generation under load",
           "The highest generation sampled during the pinned copies", "detail"),
    Metric("pcie.width", "bandwidth", "lanes", "PCIe width under load",
           "The highest width sampled during the pinned copies", "detail"),
    Metric("curve.h2d", "bandwidth", "GB/s", "Host to device by size",
           "Pinned copies of 4 KiB to 64 MiB", "detail"),
    Metric("curve.d2h", "bandwidth", "GB/s", "Device to host by size",
           "Pinned copies of 4 KiB to 64 MiB", "detail"),
    Metric("memory.read", "bandwidth", "GB/s", "Memory read",
           "A kernel that reads up to 2 GiB and compares every word", "headline", ceiling="memory"),
    Metric("memory.write", "bandwidth", "GB/s", "Memory write",
           f"a = pattern, {_STREAM}", "headline", ceiling="memory"),
    Metric("memory.copy", "bandwidth", "GB/s", "Memory copy",
           f"a = b, {_STREAM}", "headline", ceiling="memory"),
    Metric("memory.triad", "bandwidth", "GB/s", "Memory triad",
           f"a = b + 3c in fp32, {_STREAM}", "headline", ceiling="memory"),

    Metric("sweep.time", "sweep", "us", "Kernel time by launch shape",
           "Median time of one launch; achieved occupancy from warp lifetimes", "detail"),
    Metric("sweep.best", "sweep", "us", "Best launch shape",
           "The fastest shape whose result was right", "detail"),
    Metric("launch.latency", "sweep", "us", "Launch latency",
           "Time for each of 200 queued empty kernels", higher_is_better=False),

    Metric("memtest.coverage", "memory", "%", "Memory covered",
           "Bytes tested, as a share of the memory that CUDA reports", "headline"),
    Metric("memtest.rate", "memory", "GB/s", "Memory test rate",
           "Bytes written and read by all patterns, over their kernel time", ceiling="memory"),

    *(Metric(f"fma.{name}", "compute", "TFLOP/s", f"FMA {name}",
             "Chains of fused multiply-adds in registers, on every SM", "headline",
             ceiling=f"fma.{name}") for name in ("fp32", "fp64")),
    *(Metric(f"gemm.{name}", "compute", "TFLOP/s", f"GEMM {name}",
             f"{_GEMM}, sustained: the mean over the third second of load", "headline",
             ceiling=f"gemm.{name}") for name in GEMM_TYPES),
    *(Metric(f"burst.{name}", "compute", "TFLOP/s", f"GEMM {name}, burst",
             f"{_GEMM}, in the first products after a pause", "detail") for name in GEMM_TYPES),
    Metric("census.cycles", "compute", "cycles", "Cycles by SM",
           "Cycles that each SM took for the same work; the samples are in SM order", "detail"),

    Metric("allreduce.busbw", "allreduce", "GB/s", "All-reduce",
           "NCCL fp32 sum of up to 1 GiB over all GPUs; bytes over time, times 2(n-1)/n",
           "headline", "host", "collective"),
    Metric("curve.allreduce", "allreduce", "GB/s", "All-reduce by size",
           "Bus bandwidth from 64 KiB up", "detail", "host"),

    Metric("burn.throughput", "burn", "TFLOP/s", "Burn throughput",
           "Checked products in the later half of the steady phase, all GPUs loaded", "headline",
           ceiling="gemm"),
    Metric("burn.power", "burn", "W", "Burn power",
           "Median power in the later half of the steady phase", ceiling="power"),
    Metric("burn.signed", "burn", "TFLOP/s", "Signed load",
           "Products that each SM signs, in the later half of that phase", ceiling="gemm", since=2),
    Metric("burn.signed_power", "burn", "W", "Signed load's power",
           "Median power in the later half of the signed load", ceiling="power", since=2),
    Metric("burn.fma", "burn", "TFLOP/s", "FMA fp32, in the burn",
           "As fma.fp32, briefly, before the first phase", ceiling="fma.fp32", since=2),
    Metric("burn.memory_rate", "burn", "GB/s", "Burn memory stream",
           "Bytes written plus bytes read and verified, in the later half of the memory phase",
           ceiling="memory", since=2),
    Metric("burn.temperature", "burn", "C", "Burn temperature",
           "The highest GPU temperature sampled", higher_is_better=False),
    Metric("burn.memory_temperature", "burn", "C", "Burn memory temperature",
           "The highest memory temperature sampled", higher_is_better=False, since=2),
    Metric("burn.check_cost", "burn", "%", "Cost of checking",
           "The share of the large products' GPU time that goes to comparing and checksums",
           "detail"),
    Metric("burn.phase", "burn", "s", "Time in each phase",
           "Over all cycles; the context has the products and bytes that it verified", "detail",
           since=2),
    Metric("curve.burn", "burn", "TFLOP/s", "Throughput over time",
           "Checked products in each interval of the steady phase; context.t is seconds into the "
           "stage", "detail"),
)

_DATA_TESTS = (
    DataTest("p2p.data", "p2p", "Peer data",
             "A pattern unique to the pair is copied, then read by a kernel on each side, and "
             "verified on the host", "pair"),
    DataTest("pcie.data", "bandwidth", "Host copy data",
             "Every timed batch of copies is verified on the device, and one copy by the CPU"),
    DataTest("memory.data", "bandwidth", "Bandwidth kernel data",
             "Every timed batch of kernels is verified on the device"),
    DataTest("sweep.data", "sweep", "Sweep results",
             "Every launch shape's output is compared with the host's"),
    DataTest("memtest.data", "memory", "Memory patterns",
             "Own address, walking bits, moving inversions and seeded random over free memory"),
    DataTest("fma.data", "compute", "FMA results",
             "Every thread's result is compared with the host's exact answer, for whole numbers "
             "and for full mantissas"),
    DataTest("gemm.data", "compute", "GEMM results",
             f"{_ROUTES}; a grid of them with a wider product on the host"),
    DataTest("census.data", "compute", "SM census",
             "The same integer, fp32, fp64, special-function and shared-memory work, and every "
             "tensor type, on every SM, compared by signature and with the host's exact answer"),
    DataTest("allreduce.data", "allreduce", "All-reduce results",
             "Every rank's sum is verified on the device", "host"),
    DataTest("burn.data", "burn", "Burn results",
             "On new operands four times a second, every output is compared with its twin from "
             "rotated operands, and every repeat by checksum"),
    DataTest("burn.types", "burn", "Burn results, every type",
             f"On new operands every 20 ms. {_ROUTES}", since=2),
    DataTest("burn.signatures", "burn", "Signed load's results",
             "Every SM folds the same products into a signature, which must be the majority's",
             since=2),
    DataTest("burn.census", "burn", "SM census, hot", "The SM census after each steady phase"),
    DataTest("burn.stream", "burn", "Memory stream",
             "Every word that the stream writes is read back and compared", since=2),
    DataTest("burn.resting", "burn", "Resting memory",
             "A pattern lies in all free memory during the load, and is then read back", since=2),
    DataTest("burn.memory", "burn", "Memory patterns, hot", "A memory pass after each stream"),
    DataTest("burn.host_copies", "burn", "Host copies under load",
             "New patterns go to the host and back throughout the burn; bytes are for one way",
             since=2),
    DataTest("burn.ring", "burn", "Peer copies under load",
             "New patterns go to the next GPU and back throughout the burn; bytes are for one way",
             "ring", since=2),
)

_FIRST_METHODS = {
    "pcie.data": "Every timed batch of copies is verified on the device",
    "fma.data": "Every thread's result is compared with the host's exact answer",
    "gemm.data": "A grid of elements against a higher-precision host product; all of them for NaN, "
                 "and by checksum against the first product",
    "census.data": "The same integer, fp32, fp64, special-function, shared-memory and fp16 tensor "
                   "work on every SM, compared by signature and with the host's exact answer",
    "burn.data": "Every product's checksum is compared with that of the card's first product",
    "burn.memory": "A memory pass after the steady phase",
}
# fmt: on

METRICS = {metric.name: metric for metric in _METRICS}
DATA_TESTS = {test.name: test for test in _DATA_TESTS}
REVISION = max(max(each.since for each in _METRICS), max(each.since for each in _DATA_TESTS))
"""Of this catalogue. Stages note it in their evidence."""
JUDGED_METRICS = {name: metric for name, metric in METRICS.items() if metric.kind != "detail"}
