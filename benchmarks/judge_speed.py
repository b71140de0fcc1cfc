"""Times the judge on simulated hosts of 8 and 32 GPUs: its CPU time must be linear in the pairs."""

import sys
import time

from gpuaccept.judge import judge
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.documents import read_yaml
from gpuaccept.pipeline.simulation import simulate

REPEATS = 5


def seconds_for(gpus: int) -> float:
    slots = [{"card": "h100-sxm", "address": f"{n + 1:02x}:00.0"} for n in range(gpus)]
    hardware = read_yaml(CONFIG / "machines/hgx-h100.yaml")["hardware"] | {"gpus": slots}
    run = simulate({"hardware": hardware}, stages="p2p")
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        verdict = judge(run)
        times.append(time.process_time() - start)
    assert verdict.scope.gpus_tested == gpus
    return min(times)


def main() -> int:
    few, many = seconds_for(8), seconds_for(32)
    pairs = 32 * 31 / (8 * 7)
    print(f"SIMULATED. 56 pairs: {few:.3f} s. 992 pairs: {many:.3f} s.")
    print(f"{pairs:.1f} times the pairs cost {many / few:.1f} times the CPU.")
    return 0 if many / few <= 1.15 * pairs else 1


if __name__ == "__main__":
    sys.exit(main())
