"""Are the healthy simulated machines accepted, over many values of `seed` and `unit`?

Their servers and ports are also judged against an order, and in a fleet of three.
"""

import sys

from trial_runner import parser, run_all, trials

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--values", type=int, default=200)
    args = options.parse_args()
    machines = [
        {"base": base, "seed": number, "unit": number}
        for base in args.machines
        for number in range(args.values)
    ]
    sys.exit(bool(run_all(trials.try_healthy, machines, args.jobs)))
