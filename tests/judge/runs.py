"""Simulated runs to edit, and ways to read their verdicts."""

from datetime import timedelta

from gpuaccept.judge import judge
from gpuaccept.judge.case import Case
from gpuaccept.judge.ledger.entries import entry_of
from gpuaccept.model.limits import Limit
from gpuaccept.model.order import Order, OrderInForce
from simulations import simulated


def run_of(base="h100", *faults, **settings):
    return simulated({"base": base, "faults": list(faults)}, **({"burn": "10s"} | settings))


def artifact(run, stage, gpu=0):
    return next(e for e in run.evidence if e.stage == stage and e.gpu == gpu)


def inventory(run):
    return artifact(run, "inventory", None).inventory


def device(run, gpu=0):
    return artifact(run, "query", gpu).device


def change(record, **fields):
    for name, value in fields.items():
        setattr(record, name, value)


def figure(run, metric, *gpus):
    found = (each for evidence in run.evidence for each in evidence.measurements)
    return next(each for each in found if each.metric == metric and each.gpus == list(gpus or [0]))


def scale(run, metric, factor, *gpus):
    figure(run, metric, *gpus).value *= factor


def with_limits(run, *limits):
    run.settings.limits = [Limit(**limit) for limit in limits]
    return run


def with_order(run, *lines, serials=None, **more):
    run.criteria.order = OrderInForce(order=Order(gpus=list(lines), **more), serials=serials)
    return run


def check(verdict, id, *gpus):
    found = [
        each for each in verdict.checks if each.id == id and (not gpus or each.gpus == list(gpus))
    ]
    assert len(found) == 1, found
    return found[0]


def told(verdict):
    """Each finding's cause, status and GPUs."""
    return [(finding.cause, finding.status, finding.gpus) for finding in verdict.findings]


def by_gpu(verdict):
    return [gpu.verdict for gpu in verdict.hosts[0].gpus]


def resumed(earlier, **changes):
    """The verdict of measuring a healthy machine again under other settings, after `earlier`."""
    case = Case(earlier)
    entry = entry_of(case, case.hosts[0], judge(earlier).checks)
    given = {"stages": earlier.settings.stages, "burn": earlier.settings.burn_s} | changes
    later = run_of(earlier.settings.simulate, **given)
    later.info.started = earlier.info.started + timedelta(days=1)
    for evidence in later.evidence:
        evidence.started = later.info.started
    return judge(later, earlier=[entry])
