"""Run random sequences of commands on simulated hosts, against an independent model of the ledger.

    python benchmarks/random_deliveries.py [--sequences 10000] [--jobs 2] [--first-seed 0]

The model and the rules are in tests/ledger/sequences.py. The exit status is 1 if any sequence
breaks a rule. A folder in memory, as with TMPDIR=/dev/shm, makes it faster.
"""

import argparse
import gc
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from ledger.sequences import SEEN, run_sequences

BATCH = 100


def batch(seed: int) -> tuple[Counter[tuple[str, object]], str | None]:
    SEEN.clear()
    try:
        run_sequences(BATCH, seed)
    except Exception:
        return SEEN.copy(), f"Seed {seed}: {traceback.format_exc()}"
    return SEEN.copy(), None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--first-seed", type=int, default=0)
    asked = parser.parse_args()
    seeds = range(asked.first_seed, asked.first_seed + -(-asked.sequences // BATCH))
    seen: Counter[tuple[str, object]] = Counter()
    start, broken = time.monotonic(), 0
    with ProcessPoolExecutor(asked.jobs, initializer=gc.set_threshold, initargs=(50_000,)) as pool:
        for counts, failure in pool.map(batch, seeds):
            seen += counts
            broken += failure is not None
            done = seen["sequences", "ended"]
            print(failure or f"{done} sequences, {time.monotonic() - start:.0f} s", flush=True)
            if done >= asked.sequences:  # Hypothesis makes some more than it is asked for
                pool.shutdown(cancel_futures=True)
                break
    for (what, how), count in sorted(seen.items(), key=str):
        print(f"{count:>8}  {what}: {how}")
    print(f"{broken} batches of simulated sequences broke a rule.")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
