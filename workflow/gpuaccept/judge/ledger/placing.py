"""A check that stands, moved to where its parts are now, with the test that is owed for it."""

from dataclasses import dataclass, field

from gpuaccept.judge.ledger.closing import Trouble, closing_of
from gpuaccept.judge.ledger.entries import Entry
from gpuaccept.judge.ledger.requirements import lack_in_all, required
from gpuaccept.judge.ledger.sites import index_in
from gpuaccept.model.parts import label_of
from gpuaccept.model.verdict import SEVERITY, Check
from gpuaccept.model.wording import listed, name_gpus


@dataclass
class Open:
    check: Check
    entry: Entry  # the run that measured it, or else the host's latest
    efforts: dict[str, float] = field(default_factory=dict)  # by stage; none if no test would help
    troubles: list[Trouble] = field(default_factory=list)  # that it stands for


def indices_now(trouble: Trouble) -> list[int]:
    found = (index_in(trouble.home.seen, part) for part in trouble.now if part.kind == "gpu")
    return [index for index in found if index is not None]


def dated(check: Check, trouble: Trouble, more: str = "") -> Check:
    """With the run that it is from, unless that is its host's latest."""
    entry, home = trouble.entry, trouble.home
    if entry is home.latest:
        return check
    where = "" if entry.host == home.name else f" of {entry.host}"
    message = f"{check.message} That was in run {entry.name}{where}{more}."
    return check.model_copy(update={"run": entry.name, "message": message})


def place(trouble: Trouble) -> Open:
    check, entry, home, stage = trouble.check, trouble.entry, trouble.home, trouble.spec.name
    plan, gpus = trouble.estate.plan, indices_now(trouble)
    wanted = required(home, plan)
    is_gap = closing_of(check) == "proof"
    effort = wanted.get(stage, trouble.effort if is_gap else 0)
    efforts = {stage: effort if is_gap else max(effort, trouble.effort)}
    has_new_card = trouble.is_replaced and bool(trouble.gpus)
    if closing_of(check) == "replacement" or has_new_card or check.id == "gpu.present":
        efforts = wanted | efforts
    if entry is home.latest:
        return Open(check, entry, efforts, [trouble])
    later = trouble.later_runs()
    moved: dict[str, object] = {"host": home.name, "gpus": gpus if check.gpus else []}
    moved["is_pair"] = check.is_pair and len(gpus) == 2
    moved["suspects"] = check.suspects if (home.name, gpus) == (entry.host, check.gpus) else []
    moved["subjects"] = [part for part in trouble.now if part.kind != "gpu"] or [
        part.on_host(home.name) for part in check.subjects
    ]
    if check.kind == "data" and later:
        moved["id"] = f"{check.id}.earlier"
    if check.kind == "stage" and not lack_in_all(home, plan, stage, gpus, wanted.get(stage, 0)):
        moved["kind"] = "other"  # a waiver of it leaves no gap
    more = f", as {name_gpus(check.gpus)}" if check.gpus and gpus != check.gpus else ""
    if trouble.is_replaced and closing_of(check) != "proof":
        more += f", before {listed(map(label_of, trouble.now))} took its place"
        waiting = {"status": "missing", "cause": "not_retested"}
        moved |= waiting if check.status != "warn" else {}
    if later and (why := trouble.why_not_passed(later[-1])):
        more += f"; run {later[-1].name} {why}"
    elif later:
        more += f", and the pass in run {later[-1].name} does not close it"
    return Open(dated(check.model_copy(update=moved), trouble, more), entry, efforts, [trouble])


def once_each(standing: list[Open]) -> list[Open]:
    """Of one check that several runs missed, the worst and latest, owing the most that any does."""
    found: dict[tuple[object, ...], list[Open]] = {}
    for each in standing:
        check = each.check
        key = check.host, check.test, check.about, check.cause
        found.setdefault(key if each.troubles else (*key, check.message), []).append(each)
    kept = []
    for same in found.values():
        told = max(same, key=lambda e: (-SEVERITY.index(e.check.status), e.entry.age))
        for other in (each for each in same if each.entry is not told.entry):
            told.troubles += other.troubles
            for stage, effort in other.efforts.items():
                told.efforts[stage] = max(effort, told.efforts.get(stage, 0))
        kept += [each for each in same if each.entry is told.entry]
    return kept
