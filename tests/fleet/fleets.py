"""Simulated hosts, and what the tests read of their fleets."""

import json
from datetime import UTC, datetime, timedelta

from gpuaccept.judge import judge
from gpuaccept.judge.fleet.members import summarise
from gpuaccept.judge.fleet.verdict import judge_fleet
from gpuaccept.model.fleet import Roster
from gpuaccept.model.parts import parts_among
from gpuaccept.model.run import Criteria, Run
from gpuaccept.pipeline.simulation import simulate_fleet
from simulations import simulated

SLOW_INTERFACE = {"kind": "slow_path", "port": 0, "factor": 0.25}  # of a host with no other port


def host_run(number, *faults, base="h100", day=0, given=None, **machine):
    """The run of host n<number>, by default of its own unit, `day` days into the delivery."""
    machine = {"base": base, "host": f"n{number}", "unit": number, "seed": number} | machine
    run = simulated(machine | {"faults": list(faults)}, **(given or {"stages": "bandwidth"}))
    run.info.name = f"{machine['host']}-unit{machine['unit']}-day{day}"
    run.info.started = run.info.finished = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(days=day)
    return run


def met(*faults, base="a100-pcie", seed=0, **given):
    """The runs of hosts n1, n2 and so on, tested together. Each has a list of `faults`."""
    machines = {
        f"n{n}": {"base": base, "unit": seed + n, "seed": seed + n, "faults": list(own)}
        for n, own in enumerate(faults, 1)
    }
    return list(simulate_fleet(machines, **({"stages": "network,internode"} | given)).values())


def write_machines(folder, *faults):
    """The folder `machines`, of hosts n1, n2 and so on. Each has a list of `faults`."""
    (folder / "machines").mkdir()
    for n, own in enumerate(faults, 1):
        machine = {"base": "h100", "unit": n, "seed": n, "faults": own}
        (folder / "machines" / f"n{n}.yaml").write_text(json.dumps(machine))


def as_a_fleet(runs, **criteria):
    """The verdict on one run of each host."""
    for run in runs:
        run.criteria = Criteria(**criteria)
    members = [summarise(run, judge(run), run.evidence[0].host, None, True) for run in runs]
    return judge_fleet(Run(runs[0].info, runs[0].settings, runs[0].criteria), Roster(), members)[0]


def serial_of(run, gpu=0):
    return run.evidence[0].inventory.cards[gpu].serial


def outcomes(verdict):
    return {host.name: host.verdict for host in verdict.hosts}


def told(verdict):
    return [(finding.host, finding.cause, finding.status) for finding in verdict.findings]


def named(verdict):
    """As `told`, with the parts that each finding names."""
    return [
        (f.host, f.cause, f.status, *(part.name for part in parts_among(f.subjects)))
        for f in verdict.findings
    ]
