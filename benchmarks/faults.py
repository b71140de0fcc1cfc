"""Does every simulated fault give its verdict, and blame no other part?

Alone: each fault, with ordinary and extreme parameters, on each GPU of each machine that it fits.
One of a server or its network is judged by itself, against an order and in a fleet of three.
In pairs: each two kinds of a GPU's on each machine with several GPUs, with drawn GPUs and
parameters. A fault is not paired with one that takes away the GPU or the stage that would show it.
Every trial has its own `seed` and `unit`.
"""

import itertools
import random
import sys

from gpuaccept.hardware.simulated import read_machine
from gpuaccept.hardware.simulated.faults import FAULTS, HOST_FAULTS, PART_FAULTS
from trial_runner import parser, run_all, trials


def alone(base, kinds):
    for kind in kinds:
        if kind in PART_FAULTS:
            yield from ([fault] for fault in trials.part_variants(kind, base))
            continue
        for gpu in range(len(read_machine(base).hardware.gpus)):
            yield from ([fault] for fault in trials.variants(kind, base, gpu))


def in_pairs(base, kinds, chance):
    places = list(itertools.permutations(range(len(read_machine(base).hardware.gpus)), 2))
    on_gpus = [kind for kind in FAULTS if kind not in (*HOST_FAULTS, *PART_FAULTS)]
    for pair in itertools.combinations_with_replacement(on_gpus, 2):
        if not set(pair) & set(kinds):
            continue
        for gpus in chance.sample(places, len(places)):
            choices = [trials.variants(k, base, gpu) for k, gpu in zip(pair, gpus, strict=True)]
            visible = [
                [one, other]
                for one, other in itertools.product(*choices)
                if not trials.is_masked(base, one, other) and not trials.is_masked(base, other, one)
            ]
            if visible:
                yield chance.choice(visible)
                break


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--kinds", nargs="+", default=list(FAULTS), choices=list(FAULTS))
    options.add_argument("--only", choices=["alone", "pairs"])
    options.add_argument("--sample", type=int, help="run only this many trials of each machine")
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    machines = []
    for base in args.machines:
        chance = random.Random(args.seed)  # so that machines can be run apart
        found = [] if args.only == "pairs" else [*alone(base, args.kinds)]
        found += [] if args.only == "alone" else in_pairs(base, args.kinds, chance)
        for faults in chance.sample(found, min(args.sample, len(found))) if args.sample else found:
            number = chance.randrange(10_000)
            machines.append({"base": base, "seed": number, "unit": number, "faults": faults})
    sys.exit(bool(run_all(trials.try_faulty, machines, args.jobs)))
