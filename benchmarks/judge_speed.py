"""Times the judge on simulated hosts of 8 and 32 GPUs: its CPU time must be linear in the pairs."""

import statistics
import sys
import time

from gpuaccept.judge import judge
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.documents import read_yaml
from gpuaccept.model.run import Run
from gpuaccept.pipeline.simulation import simulate

ROUNDS = 15
PAIRS = 32 * 31 / (8 * 7)


def run_of(gpus: int) -> Run:
    slots = [{"card": "h100-sxm", "address": f"{n + 1:02x}:00.0"} for n in range(gpus)]
    hardware = read_yaml(CONFIG / "machines/hgx-h100.yaml")["hardware"] | {"gpus": slots}
    run = simulate({"hardware": hardware}, stages="p2p")
    assert judge(run).scope.gpus_tested == gpus
    return run


def seconds_each(run: Run, times: int) -> float:
    start = time.process_time()
    for _ in range(times):
        judge(run)
    return (time.process_time() - start) / times


def main() -> int:
    small, large = run_of(8), run_of(32)
    # In turn and for equally long, so that a machine whose speed drifts slows both alike.
    rounds = [(seconds_each(small, round(PAIRS)), seconds_each(large, 1)) for _ in range(ROUNDS)]
    few, many = map(statistics.median, zip(*rounds, strict=True))
    growth = statistics.median(second / first for first, second in rounds)
    print(f"SIMULATED. 56 pairs: {few:.3f} s. 992 pairs: {many:.3f} s.")
    print(f"{PAIRS:.1f} times the pairs cost {growth:.1f} times the CPU.")
    return 0 if growth <= 1.15 * PAIRS else 1


if __name__ == "__main__":
    sys.exit(main())
