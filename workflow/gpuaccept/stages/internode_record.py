"""What a host keeps of its meeting with others: its own ports' results, and its own faults."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from gpuaccept.model.evidence import Integrity
from gpuaccept.model.hostnames import fold_hosts
from gpuaccept.model.network import Port
from gpuaccept.model.wording import listed
from gpuaccept.stages.crossings import Side
from gpuaccept.stages.pairing import End, Standings, end_of, line_of
from gpuaccept.stages.session import Facts, Session

EITHER_END = "either end may have spoilt it"
_DIRECTIONS = ("internode.send", "internode.receive")
_RING = "internode.allreduce"


class Seen(NamedTuple):
    """One pairing of one of the host's ports."""

    round: int
    partner: End
    ours: Side
    theirs: Side | None  # none if that host stopped answering

    def receiver(self, metric: str) -> Side | None:
        return self.theirs if metric == _DIRECTIONS[0] else self.ours

    def rate(self, metric: str) -> float:
        side = self.receiver(metric)
        return median(side.rates) if side and side.rates else 0

    @property
    def is_wrong(self) -> bool:
        return self.ours.is_wrong or bool(self.theirs and self.theirs.is_wrong)

    @property
    def trouble(self) -> str:
        """Why it gave no rate."""
        ours, theirs, is_rdma = self.ours, self.theirs, self.partner.is_rdma
        if ours.fell_back(is_rdma):
            return "NCCL fell back to TCP"
        if ours.fault:
            return ours.fault.message
        if theirs is None:
            return f"{self.partner.host} stopped answering"
        if theirs.fault or theirs.fell_back(is_rdma):
            return f"{self.partner.host} {'lost its rank' if theirs.fault else 'fell back to TCP'}"
        return f"with {self.partner}, {ours.stall or theirs.stall or 'the data was wrong'}"


def _way(port: Port, side: Side) -> Facts:
    link = {f"pcie_{key}": value for key, value in port.slot_link}
    way = {"transport": side.transport, "gpudirect": side.gpudirect}
    return {"rdma": bool(port.device), **way, **link}


def record_port(
    session: Session,
    port: Port,
    standings: Standings,
    seen: Sequence[Seen],
    is_alone: bool,
    facts: Mapping[str, int],
) -> None:
    """Its figures are its best with any partner, whose fault is then not held against it."""
    end, about = end_of(session.evidence.host, port), [port.subject]
    if not seen:
        why = "no other host has a port like it" if is_alone else "it had no partner left"
        skip_port(session, port, why, is_a_gap=not is_alone)
        return
    for metric in _DIRECTIONS:
        for each in seen:
            context: Facts = {"round": each.round, "partner": str(each.partner)}
            context |= {"direction": metric.rpartition(".")[2], **facts}
            context |= {"was_wrong": True} if each.is_wrong else {}
            _record(session, "internode.pair", port, each, metric, context)
        best = max(seen, key=lambda e: (e.rate(metric), e.ours.fell_back(end.is_rdma), e.round))
        context = {
            "partner": str(best.partner),
            "partner_passed": standings.is_witness(end, best.partner),
            "line_gbps": line_of(end, best.partner),
            **facts,
            **_way(port, best.ours),
            **_failures(end, standings),
        }
        _record(session, metric, port, best, metric, context)
    _add_data(session, session.tally("internode.data", subjects=about).record, end, standings, seen)


def skip_port(session: Session, port: Port, why: str, is_a_gap: bool = False) -> None:
    session.tally("internode.data", subjects=[port.subject]).record.skipped = why
    for metric in _DIRECTIONS:
        found = session.record(metric, None, subjects=[port.subject])
        found.skipped, found.error = (None, why) if is_a_gap else (why, None)


def _record(
    session: Session, metric: str, port: Port, seen: Seen, direction: str, context: Facts
) -> None:
    """Figures through a GPU far from the port are compared only with their like."""
    side, is_far = seen.receiver(direction), port.nearest_gpu not in (None, context["gpu"])
    parameters: Facts = {"line_gbps": port.rate_gbps, **({"far_gpu": True} if is_far else {})}
    rates = side.rates if side and side.rates else None
    found = session.record(metric, rates, parameters, context, subjects=[port.subject])
    found.error = None if rates else seen.trouble


def _failures(end: End, standings: Standings) -> Facts:
    """Whom it never reached though they passed, failed with twice and only, or once hung with."""
    trials = standings.trials[end]
    stalls = [each for each in trials if each.stall and standings.has_passed(each.partner)]
    if stalls and not any(each.sent and each.received for each in trials):
        partners = listed(dict.fromkeys(str(each.partner) for each in stalls))
        return {"stalled_with": partners, "stall": stalls[-1].stall}
    disputed = [str(trial.partner) for trial in standings.disputes(end)]
    twice = dict.fromkeys(partner for partner in disputed if disputed.count(partner) > 1)
    if twice:
        return {"bad_only_with": listed(twice)}
    hung = {str(trial.partner): trial.stall for trial in standings.hiccups(end)}
    return {"hung_with": listed(hung), "stall": [*hung.values()][-1]} if hung else {}


def _add_data(
    session: Session, right: Integrity, end: End, standings: Standings, seen: Sequence[Seen]
) -> None:
    """Wrong data counts against the port that spoilt it, whichever end received it."""
    trials = {trial.round: trial for trial in standings.trials[end]}
    for each in seen:
        trial = trials.get(each.round)
        is_ours = standings.blames(end, trial) if trial else True
        for way, side in (("received from", each.ours), ("sent to", each.theirs)):
            if not (side and (found := side.data)):
                continue
            if not found.errors and found.planted_found is not None:
                right.checked_bytes += found.checked_bytes
                right.planted_found = found.planted_found and right.planted_found is not False
            elif found.errors and is_ours:
                told = {
                    "test": right.test,
                    "subjects": right.subjects,
                    "part": f"what it {way} {each.partner}",
                    "detail": None if standings.is_spoiler(end) else EITHER_END,
                }
                session.evidence.integrity.append(found.model_copy(update=told))
    if not right.checked_bytes:
        right.skipped = "no transfer was right and whole"


def skip_ring(session: Session, has_passed: bool, is_sound: bool) -> None:
    why = "a port of the host did not pass in pairs" if is_sound else "the host failed another test"
    why = "no other host with the same GPUs and ports passed" if has_passed else why
    session.skip(_RING, why)
    session.tally("internode.sums").record.skipped = why


def record_ring(
    session: Session,
    ports: Sequence[Port],
    sides: Mapping[str, Side | None],
    size: int,
    over_nvswitch: bool,
) -> None:
    ours, gpus = sides[session.evidence.host] or Side(), session.subject
    context: Facts = {
        "hosts": len(sides),
        "bytes": size,
        "line_gbps": ports[0].rate_gbps,
        "lines": min(len(ports), len(gpus)),
        "all_lines": len(ports),
        "gpu": gpus[0],
        "over_nvswitch": over_nvswitch,
        **_way(ports[0], ours),
    }
    parameters: Facts = {"gpus": len(gpus), "ports": len(ports), "line_gbps": ports[0].rate_gbps}
    rates = [rate / 8 for rate in ours.rates] or None
    found = session.record(_RING, rates, parameters, context)
    if not (rates or ours.is_wrong):
        gone = fold_hosts(host for host, side in sides.items() if side is None or side.fault)
        found.error = f"{gone} dropped out of the ring" if gone else f"in the ring, {ours.stall}"
    data = ours.data
    if not (data and (rates or data.errors)):
        data = Integrity(test="", skipped="the ring did not finish")
    session.evidence.integrity.append(
        data.model_copy(update={"test": "internode.sums", "gpus": gpus})
    )
