"""The command that tests a finding's GPUs again, against whatever they missed."""

import json
import shlex

from gpuaccept.judge.case import Case
from gpuaccept.model.metrics import QUERY, stage_of
from gpuaccept.model.verdict import Check, Source


def retest_command(case: Case, host: str, gpus: list[int], checks: list[Check]) -> str | None:
    if not host:
        return None
    settings = case.run.settings
    telling = [check for check in checks if check.cause == checks[0].cause]
    sources = {check.source for check in telling}
    named = {check.stage or (QUERY if check.source == "order" else None) for check in telling}
    if any(check.id in ("order.pcie", "order.peer_access") for check in telling):
        named |= {stage_of("pcie.width"), stage_of("p2p.bandwidth")}
    declared = case.catalogue.stages.values()
    specs = [] if None in named else [spec for spec in declared if spec.name in named]
    efforts = [(spec.effort, settings.effort(spec)) for spec in specs if spec.effort]
    options = {
        "simulate": settings.simulate if case.run.info.origin == "simulated" else None,
        "host": settings.host if "order" in sources else None,
        "gpus": ",".join(_subset(case, host, gpus, telling)),
        "stages": ",".join(spec.name for spec in specs),
        "level": settings.level if not specs or any(not e.is_time for e, _ in efforts) else None,
        **{effort.setting: f"{amount:g}s" for effort, amount in efforts if effort.is_time},
        "site-stages": _site_stages(case, [spec.name for spec in specs], sources),
        "seed": _seed(case, host, telling),
        "order": settings.order if "order" in sources else None,
        "baseline": settings.baseline if "baseline" in sources else None,
        "previous": _previous(case) if "previous" in sources else None,
        "limits": _limits(case, telling) if "config" in sources else None,
    }
    words = [word for key, value in options.items() if value for word in (f"--{key}", value)]
    return shlex.join(["gpuaccept", "run", *words])


def _site_stages(case: Case, stages: list[str], sources: set[Source | None]) -> str | None:
    """In full, so that whoever runs the line sees the commands. Files may have limits on any."""
    declared = {
        name: stage.model_dump(mode="json", exclude_defaults=True, exclude={"from_stored_run"})
        for name, stage in case.run.settings.site_stages.items()
        if stage and (name in stages or sources & {"order", "baseline"})
    }
    return json.dumps(declared) if declared else None


def _subset(case: Case, host: str, gpus: list[int], checks: list[Check]) -> list[str]:
    """By UUID, since indices may change at a reboot. Some checks need the other GPUs too."""
    tested = next((each.gpus for each in case.hosts if each.name == host), {})
    specs = [case.catalogue.spec(check.stage) for check in checks]
    alone = not any(spec.is_shared or spec.full_load for spec in specs) or (
        len(gpus) > 1 and all(spec.is_shared and spec.is_per_gpu for spec in specs)
    )
    by_itself = any(c.source != "siblings" and c.id != "order.count" for c in checks)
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
    missed = {check.metric for check in checks}
    limits = [limit for limit in case.run.settings.limits if limit.metric in missed]
    return json.dumps([limit.model_dump(mode="json", exclude_none=True) for limit in limits])
