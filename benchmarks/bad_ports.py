"""Simulated fleets with bad ports: is every one named, and no other, within four rounds?

python benchmarks/bad_ports.py [--hosts 8 64] [--machine hgx-h100] [--hosts-in-all 1024]
"""

import argparse
import random
import sys
import time

from gpuaccept.judge import judge
from gpuaccept.judge.fleet.members import summarise
from gpuaccept.judge.fleet.verdict import judge_fleet
from gpuaccept.model.fleet import Roster
from gpuaccept.model.parts import parts_among
from gpuaccept.model.run import Run
from gpuaccept.pipeline.simulation import simulate, simulate_fleet

KINDS = ("slow_path", "slow_path", "dead_path", "corrupt_path", "port_slow")


def trial(machine: str, ports: list[str], hosts: int, seed: int) -> tuple[int, int, int, int]:
    """The bad ports, those missed, the findings of anything else, and the rounds."""
    chance = random.Random(f"{hosts} {seed}")
    faults: dict[int, list[dict[str, object]]] = {number: [] for number in range(hosts)}
    planted = set()
    for rail, port in enumerate(ports):
        count = hosts // 4 if seed % 2 == 0 else chance.randint(0, hosts // 4)
        for number in chance.sample(range(hosts), count):
            fault: dict[str, object] = {"kind": chance.choice(KINDS), "port": rail}
            if fault["kind"] == "slow_path":
                fault["factor"] = chance.uniform(0.05, 0.75)
            faults[number].append(fault)
            planted.add((f"n{number}", port))
    machines = {
        f"n{n}": {"base": machine, "unit": n, "seed": seed * hosts + n, "faults": own}
        for n, own in faults.items()
    }
    runs = simulate_fleet(machines, stages="network,internode")
    members = [summarise(run, judge(run), host, None, True) for host, run in runs.items()]
    verdict, _ = judge_fleet(Run(runs["n0"].info, runs["n0"].settings), Roster(), members)
    named = {
        (finding.host, name)
        for finding in verdict.findings
        for name in [part.name for part in parts_among(finding.subjects)] or [finding.cause]
    }
    rounds = max(e.attendance.rounds for e in runs["n0"].evidence if e.attendance)
    for host, what in sorted(named ^ planted):
        print(f"  seed {seed}: {host} {what} {'missed' if (host, what) in planted else 'accused'}")
    return len(planted), len(planted - named), len(named - planted), rounds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[8, 9, 16, 33, 64, 128, 256, 512])
    parser.add_argument("--machine", default="a100-pcie")
    parser.add_argument("--hosts-in-all", type=int, default=1024, help="over each size's trials")
    arguments = parser.parse_args()
    network = simulate(arguments.machine, stages="network").evidence[-1].network
    ports = [port.name for port in (network.ports if network else ()) if port.is_active]
    print("| Hosts | Fleets | Bad ports | Missed | Wrongly named | Most rounds | Time |")
    is_met = True
    for hosts in arguments.hosts:
        start, seeds = time.monotonic(), range(max(arguments.hosts_in_all // hosts, 1))
        found = [trial(arguments.machine, ports, hosts, seed) for seed in seeds]
        bad, missed, wrong = (sum(each[column] for each in found) for column in range(3))
        rounds, taken = max(each[3] for each in found), time.monotonic() - start
        print(f"| {hosts} | {len(found)} | {bad} | {missed} | {wrong} | {rounds} | {taken:.0f} s |")
        is_met &= not missed and not wrong and rounds <= 4
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
