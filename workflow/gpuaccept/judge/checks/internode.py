"""What the rates between hosts do not say: the way that NCCL took, and who took part."""

from collections.abc import Iterator
from functools import partial

from gpuaccept.judge.case import Case, HostCase
from gpuaccept.model.evidence import Evidence, Measurement
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.network import SOCKETS
from gpuaccept.model.parts import name_parts
from gpuaccept.model.units import counted
from gpuaccept.model.verdict import Check


def check_internode(case: Case) -> Iterator[Check]:
    for host in case.hosts:
        for evidence in (each for each in host.evidence if each.attendance):
            yield _attendance(host, evidence)
            for found in evidence.measurements:
                if found.metric == "internode.send" and not found.skipped:
                    yield from _port(host, evidence.stage, found)
                elif found.metric == "internode.allreduce" and not found.skipped:
                    yield from _ring(host, evidence.stage, found)


def _attendance(host: HostCase, evidence: Evidence) -> Check:
    """A host that stayed away has a finding of its own, and is no fault of those that came."""
    assert evidence.attendance
    met, absent, lost = (getattr(evidence.attendance, key) for key in ("met", "absent", "lost"))
    message = f"It met {counted(len(met) - 1, 'other host')}."
    message += f" {fold_hosts(absent)} never arrived." if absent else ""
    message += f" {fold_hosts(lost)} stopped answering." if lost else ""
    return host.check("internode.hosts", "pass", "Hosts that met", message, stage=evidence.stage)


def _ring(host: HostCase, stage: str, found: Measurement) -> Iterator[Check]:
    if found.context.get("rdma") and (transport := found.context.get("transport")):
        check = partial(host.check, "internode.ring_path", title="The ring's path", stage=stage)
        if transport == SOCKETS:
            yield check("fail", message="In the ring NCCL fell back to TCP.", cause="tcp_fallback")
        else:
            yield check("pass", message=f"In the ring NCCL used its {transport} transport.")


def _port(host: HostCase, stage: str, found: Measurement) -> Iterator[Check]:
    facts, port = found.context, name_parts(found.subjects)
    check = partial(host.check, subjects=found.subjects, stage=stage, source="physics")
    path = partial(check, "internode.path", title="NCCL's path")
    transport = facts.get("transport")
    if transport == SOCKETS and facts.get("rdma"):
        message = f"NCCL fell back to TCP, and did not use {port}."
        yield path("fail", message=message, cause="tcp_fallback")
    elif transport:
        how = "TCP" if transport == SOCKETS else f"its {transport} transport"
        how += ", straight from the GPU's memory" if facts.get("gpudirect") else ""
        yield path("pass", message=f"NCCL used {port} by {how}.")
    elif found.value is not None:
        message = f"NCCL's log does not show that the data went through {port}."
        yield path("error", message=message, cause="not_measured")
    reach = partial(check, "internode.reach", title="Reach between hosts")
    if stalled := facts.get("stalled_with"):
        message = f"Transfers through {port} did not finish with {stalled}, which passed otherwise"
        yield reach("fail", message=f"{message}: {facts.get('stall')}.", cause="no_path")
    elif partners := facts.get("bad_only_with"):
        message = f"Transfers between {port} and {partners} were twice far too slow, or stalled."
        message += " Each end passed with others."
        yield reach("warn", message=message, cause="bad_route")
    elif partners := facts.get("hung_with"):
        message = f"A transfer between {port} and {partners} stopped: {facts.get('stall')}."
        yield reach("warn", message=f"{message} Others passed.", cause="stalled_once")
    elif found.value is not None:
        yield reach("pass", message=f"Data passed between {port} and {facts.get('partner')}.")
