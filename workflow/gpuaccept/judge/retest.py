"""The command that tests a finding's GPUs again, against whatever they missed."""

import json
import shlex

from gpuaccept.judge.case import SHARED_STAGES, Case
from gpuaccept.model.metrics import STAGES
from gpuaccept.model.verdict import Check


def retest_command(case: Case, host: str, gpus: list[int], checks: list[Check]) -> str | None:
    if not host:
        return None
    settings = case.run.settings
    telling = [check for check in checks if check.cause == checks[0].cause]
    sources = {check.source for check in telling}
    named = {check.stage or ("query" if check.source == "order" else None) for check in telling}
    if any(check.id in ("order.pcie", "order.peer_access") for check in telling):
        named |= {"bandwidth", "p2p"}
    stages = [] if None in named else [stage for stage in STAGES if stage in named]
    options = {
        "simulate": settings.simulate if case.run.info.origin == "simulated" else None,
        "host": settings.host if "order" in sources else None,
        "gpus": ",".join(_subset(case, host, gpus, telling)),
        "stages": ",".join(stages),
        "level": settings.level if not stages or "memory" in stages else None,
        "burn": f"{settings.burn_s:g}s" if "burn" in stages else None,
        "seed": _seed(case, host, telling),
        "order": settings.order if "order" in sources else None,
        "baseline": settings.baseline if "baseline" in sources else None,
        "previous": _previous(case) if "previous" in sources else None,
        "limits": _limits(case, telling) if "config" in sources else None,
    }
    words = [word for key, value in options.items() if value for word in (f"--{key}", value)]
    return shlex.join(["gpuaccept", "run", *words])


def _subset(case: Case, host: str, gpus: list[int], checks: list[Check]) -> list[str]:
    """By UUID, since indices may change at a reboot. Some checks need the other GPUs too."""
    tested = next((each.gpus for each in case.hosts if each.name == host), {})
    alone = all(c.stage not in SHARED_STAGES and c.stage != "burn" for c in checks) or (
        len(gpus) > 1 and all(check.stage == "p2p" for check in checks)
    )
    by_itself = any(c.source != "siblings" and not c.id.startswith("order.count") for c in checks)
    if alone and by_itself and gpus and tested.keys() > set(gpus):
        return [tested[index].device.uuid or str(index) for index in gpus]
    return case.run.settings.gpus or []


def _seed(case: Case, host: str, checks: list[Check]) -> str | None:
    """That of the first wrong result, so that the retest begins with its data."""
    missed = {(check.id, *check.gpus) for check in checks}
    records = (r for each in case.run.evidence if each.host == host for r in each.integrity)
    seeds = (r.seed for r in records if r.errors and (r.test, *r.gpus) in missed)
    seed = next((seed for seed in seeds if seed is not None), case.run.settings.seed)
    return str(seed) if seed else None


def _previous(case: Case) -> str | None:
    """By the time of a retest, `last` may be this very run."""
    settings = case.run.settings
    if case.previous and settings.previous == "last":
        return f"{settings.results}/{case.previous.info.name}"
    return settings.previous


def _limits(case: Case, checks: list[Check]) -> str:
    missed = {check.id for check in checks}
    limits = [limit for limit in case.run.settings.limits if limit.metric in missed]
    return json.dumps([limit.model_dump(mode="json", exclude_none=True) for limit in limits])
