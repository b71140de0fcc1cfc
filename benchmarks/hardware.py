"""Measures gpuaccept against its targets and other tools, on a machine with one GPU.

The tools are nvbandwidth, cuda-stream (BabelStream), gpu_burn, ncu, compute-sanitizer
and PyTorch. A part whose tool is missing is "not measured"; the rest still run.

Everything is kept in OUTPUT as it happens: runs/, each command's output in raw/, results.json and
results.md. No command runs twice, so the same OUTPUT adds parts, or redraws the table with no GPU.
The exit status is 0 only if every target was met.
"""

import argparse
import json
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

from card import detection, frameworks, network, speed, stages, tools, verdicts
from card.bench import Bench, NotMeasured
from card.table import Row, markdown
from gpuaccept.archive.files import write_atomic
from gpuaccept.archive.folder import list_runs, load_info
from gpuaccept.model.errors import UsageError

Part = Callable[[Bench], Iterator[Row]]
_PARTS: tuple[Part, ...] = (
    *(speed.quick, speed.standard, speed.ceilings, speed.burn, speed.babelstream),
    *(tools.occupancy, tools.sanitizer, verdicts.busy, speed.pytorch, speed.repeats),
    *(verdicts.limit, verdicts.order, verdicts.compare, verdicts.stored),
    *(detection.corruption, detection.soak, stages.site, stages.workers, stages.pairs),
    *(stages.board, stages.ranks, network.hosts),
    *(frameworks.training, frameworks.flipped, frameworks.parallel, frameworks.unfit),
)
PARTS = {part.__name__: part for part in _PARTS}


def rows_of(name: str, bench: Bench) -> Iterator[Row]:
    try:
        yield from PARTS[name](bench)
    except Exception as error:  # one part's failure must not cost the others their turn
        if not isinstance(error, NotMeasured | UsageError):
            traceback.print_exc()
        yield Row(name, "it runs", str(error) or type(error).__name__)


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="parts:\n"
        + "".join(f"  {name:12} {part.__doc__}\n" for name, part in PARTS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("output", type=Path, metavar="OUTPUT")
    parser.add_argument(
        "--parts",
        nargs="+",
        choices=PARTS,
        default=list(PARTS),
        metavar="PART",
        help="default: all",
    )
    parser.add_argument("--peers", type=Path, metavar="DIR", help="has the tools; before PATH")
    parser.add_argument(
        "--budget", type=float, default=float("inf"), metavar="S", help="seconds for everything"
    )
    parser.add_argument("--simulate", metavar="MACHINE", help="rehearse on a simulated machine")
    return parser.parse_args()


def main() -> int:
    given = arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no peer is left running
    folder = given.output.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    bench = Bench(folder, given.peers, given.simulate, time.monotonic() + given.budget)
    origins = {load_info(run).origin for run in list_runs(folder / "runs")}
    simulated = bool(given.simulate) or "simulated" in origins
    heading = "SIMULATED: a rehearsal, and no figure is a card's.\n\n" if simulated else ""
    rows: list[Row] = []
    for name in given.parts:
        rows += rows_of(name, bench)
        records = [row._asdict() | {"result": row.result} for row in rows]
        results = {"simulated": simulated, "rows": records}
        write_atomic(folder / "results.json", json.dumps(results, indent=1))
        write_atomic(folder / "results.md", heading + markdown(rows))
    print(heading + markdown(rows), end="")
    return 0 if all(row.met for row in rows if row.target) else 1


if __name__ == "__main__":
    sys.exit(main())
