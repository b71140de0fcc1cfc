"""The kernel log of an import. It has no "during the run", so every line counts as such."""

from collections import defaultdict
from collections.abc import Iterator

from gpuaccept.judge.case import HostCase
from gpuaccept.judge.checks.fabric import switch_status
from gpuaccept.judge.rules import rules
from gpuaccept.model.imported import KernelEvent
from gpuaccept.model.inventory import SwitchError
from gpuaccept.model.metrics import QUERY
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check, Status


def check_events(host: HostCase, events: list[KernelEvent]) -> Iterator[Check]:
    by_gpu: dict[int | str, list[KernelEvent]] = defaultdict(list)
    for event in events:
        if event.unlisted:
            by_gpu[event.address].append(event)
        elif event.gpu is None:
            yield _sxid(host, event)
        elif event.gpu in host.gpus:
            by_gpu[event.gpu].append(event)
    for own in by_gpu.values():
        needs_reset = any(rules().xid(each.number).cause == "needs_reset" for each in own)
        for event in own:
            status, message, cause = _xid(event, needs_reset)
            yield host.check(
                "health.xid",
                status,
                "Xid events",
                message,
                gpus=[] if event.gpu is None else [event.gpu],
                stage=QUERY,
                topic="health",
                cause=cause,
            )


def _told(event: KernelEvent) -> str:
    return (
        f"at {event.address}, in {counted(event.lines, 'line')} ({event.file}, line {event.line})"
    )


def _xid(event: KernelEvent, needs_reset: bool) -> tuple[Status, str, str]:
    """One that may be fatal was so if it says that, ended a program, or led to a reset."""
    kind = rules().xid(event.number)
    message = f"Xid {event.number} ({kind.meaning}) {_told(event)}."
    proofs = {
        "The driver calls it fatal.": event.fatal,
        "It is the cause that Xid 45 names for ending a program.": event.behind,
        "The driver then asked for a recovery.": needs_reset and event.fatal is None,
    }
    proof = next((words for words, holds in proofs.items() if holds), None)
    if kind.may_be_fatal and proof:
        return "fail", f"{message} {proof}", kind.cause
    return kind.status, message + " Xid 45 names it as its cause." * event.behind, kind.cause


def _sxid(host: HostCase, event: KernelEvent) -> Check:
    status = switch_status(
        SwitchError(number=event.number, switch=event.address, fatal=event.fatal)
    )
    is_fatal = status == "fail"
    return host.check(
        "health.sxid",
        status,
        "NVSwitch errors",
        f"{'The fatal ' * is_fatal}SXid {event.number} on the NVSwitch {_told(event)}.",
        topic="health",
        cause="switch_fault" if is_fatal else "switch_errors",
    )
