"""Error counters, Xids and lost GPUs: what changed during the run, and history apart."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from gpuaccept.judge.case import Case, GpuCase
from gpuaccept.judge.rules import CounterRule, Threshold, XidClass, rules
from gpuaccept.model.health import Sample
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.units import show
from gpuaccept.model.verdict import AppliedLimit, Check, Source
from gpuaccept.model.wording import listed


def check_health(case: Case) -> Iterator[Check]:
    for gpu in case.gpus:
        if gpu.watched:
            yield from _lost(gpu)
            for name, rule in rules().counters.items():
                yield _counter(gpu, name, rule)
            yield from _xids(gpu)
        yield from _earlier_xids(gpu)


def threshold_limit(rule: Threshold, scale: float = 1) -> AppliedLimit:
    limit = AppliedLimit()
    if rule.fail_above is not None:
        limit.fail_above, limit.fail_source = rule.fail_above * scale, "physics"
    if rule.warn_above is not None:
        limit.warn_above, limit.warn_source = rule.warn_above * scale, "physics"
    return limit


def _counter(gpu: GpuCase, name: str, rule: CounterRule) -> Check:
    topic = "history" if rule.reading == "history" else "health"
    check = partial(gpu.check, name, title=rule.title, cause=rule.cause, topic=topic)
    snapshots = [each for _, health in gpu.watched for each in (health.before, health.after)]
    readings = [
        value for each in snapshots if (value := getattr(each, rule.counter, None)) is not None
    ]
    rises = [(evidence, health.increase(rule.counter)) for evidence, health in gpu.watched]
    risen = [evidence for evidence, rise in rises if rise]
    increase = round(sum(rise or 0 for _, rise in rises))
    if not readings or (rule.reading == "increase" and all(rise is None for _, rise in rises)):
        return check(
            "skip", message="The card or its driver does not report this.", unreported=True
        )
    if rule.reading == "flag":
        value = int(any(readings))
        message = f"{rule.title}: {'yes' if value else 'no'}."
    elif rule.reading == "history":
        value = max(max(readings) - increase, 0)
        message = f"{rule.title}, before this run: {value:,}."
    else:
        value = increase
        stages = f", in {listed(dict.fromkeys(e.stage for e in risen), 8)}" if risen else ""
        message = f"{rule.title} during the run: {value:,}{stages}."
    minutes = sum(evidence.duration_s or 0 for evidence in risen) / 60
    limit = threshold_limit(rule, max(minutes, 1) if rule.per_minute else 1)
    status = limit.status_of(value)
    stage = max(rises, key=lambda rise: rise[1] or 0)[0].stage if risen else QUERY
    source: Source | None = None if status == "skip" else "physics"
    return check(status, message=message, value=value, limit=limit, source=source, stage=stage)


def telemetry(sample: Sample) -> str:
    readings = ((sample.power_w, "W"), (sample.temperature_c, "C"), (sample.sm_clock_mhz, "MHz"))
    return listed(show(value, unit) for value, unit in readings if value is not None)


def _lost(gpu: GpuCase) -> Iterator[Check]:
    for evidence, health in gpu.watched:
        if health.lost:
            raised = any(79 in (each.xids or []) for _, each in gpu.watched)
            message = f"It stopped answering in the {evidence.stage} stage"
            message += ", with Xid 79." if raised else " (look for Xid 79 in the kernel log)."
            if last := next(
                filter(None, map(telemetry, (health.samples or gpu.samples())[::-1])), ""
            ):
                message += f" The last telemetry was {last}."
            yield gpu.check(
                "health.lost", "fail", "On the bus", message, stage=evidence.stage, cause="gpu_lost"
            )
            return


def _named(numbers: list[int], kind: XidClass) -> str:
    return f"Xid {listed(sorted(set(numbers)))} ({kind.meaning})"


def _xids(gpu: GpuCase) -> Iterator[Check]:
    check = partial(gpu.check, "health.xid", title="Xid events")
    by_meaning: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for evidence, health in gpu.watched:
        for number in health.xids or []:
            by_meaning[rules().xid(number).meaning].append((number, evidence.stage))
    for events in by_meaning.values():
        (number, stage), numbers = events[0], [number for number, _ in events]
        kind = rules().xid(number)
        message = f"{_named(numbers, kind)}, first in the {stage} stage."
        yield check(kind.status, message=message, stage=stage, cause=kind.cause)
    if all(health.xids is None for _, health in gpu.watched):
        yield check("skip", message="The driver delivers no Xid events here.")
    elif not by_meaning:
        yield check("pass", message="None was raised during the run.")


def _earlier_xids(gpu: GpuCase) -> Iterator[Check]:
    if not gpu.queried:
        return
    check = partial(
        gpu.check, "history.xid", title="Xid events since boot", stage=QUERY, topic="history"
    )
    logged = gpu.queried.earlier_xids
    serious = [
        number for number in sorted(set(logged or [])) if rules().xid(number).status == "fail"
    ]
    if logged is None:
        yield check("skip", message="The kernel log is not readable by this user.", unreported=True)
    elif serious:
        names = listed(_named([number], rules().xid(number)) for number in serious)
        yield check("warn", message=f"The kernel log holds {names}.", cause="earlier_xid")
    else:
        harmless = f"only Xid {listed(sorted(set(logged)))}" if logged else "none"
        yield check("pass", message=f"The kernel log holds {harmless}.")
