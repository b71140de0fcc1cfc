"""A host's evidence cut down to one card."""

from collections.abc import Sequence

from gpuaccept.model.evidence import REVISION_NOTE, Evidence, Integrity, Measurement
from gpuaccept.model.inventory import Host, Problem
from gpuaccept.model.parts import parts_among, places
from gpuaccept.report.exports.blame import Blame, topic_of
from gpuaccept.report.exports.card_verdict import KNOCK_ON


class _Cutter:
    def __init__(self, blames: Sequence[Blame]) -> None:
        standing, self.index = blames[0], blames[0].index
        self.theirs = {topic for each in blames for topic in each.topics(ours=False)}
        self.theirs -= standing.topics(ours=True) - standing.topics(ours=False)
        self.spoilt = {stage for each in blames for stage in each.knock_on_stages()}
        trouble = {pair for each in blames for pair in each.others_trouble()}
        self.shared_trouble = {stage for stage, _ in trouble}
        blamed = {gpu for each in blames for finding in each.findings for gpu in finding.gpus}
        self.suspects = ({gpu for _, gpu in trouble} | blamed) - {self.index}
        self.troubled_parts = places(part for each in blames for part in each.troubled_parts())

    def cut(self, whole: Evidence) -> Evidence | None:
        """Sound drives' and ports' counters stay where that keeps the card's record as sealed."""
        if whole.server or whole.network or whole.attendance:
            return None
        part = self._of_the_card(whole)
        is_sound = all(each.subject.place not in self.troubled_parts for each in whole.part_health)
        if part and not (whole.gpu == self.index and is_sound and part == whole):
            part.part_health = []
        return part

    def _of_the_card(self, whole: Evidence) -> Evidence | None:
        """A log is kept only where the record beside it hides no other card's trouble."""
        part = self._without_others(whole)
        if whole.gpu is None:
            return self._of_the_host(part)
        if whole.gpu != self.index:
            return _only_transfers(part)
        if part.stage in self.spoilt and part.problem:
            part.problem = Problem(code=part.problem.code, message=KNOCK_ON)
        if part != whole or part.stage in self.spoilt:
            part.log = None
        return part

    def _without_others(self, whole: Evidence) -> Evidence:
        """The card's own record keeps what it saw of sound cards, so as to stay as sealed."""

        def is_kept(record: Measurement | Integrity) -> bool:
            if not (gpus := record.gpus):
                return whole.gpu in (None, self.index) and not parts_among(record.subjects)
            return self.index in gpus and topic_of(whole.stage, gpus) not in self.theirs

        part = whole.model_copy(deep=True)
        seen = part.health.keys() - self.suspects if whole.gpu == self.index else {self.index}
        part.health = {gpu: health for gpu, health in part.health.items() if gpu in seen}
        part.measurements = list(filter(is_kept, part.measurements))
        part.integrity = list(filter(is_kept, part.integrity))
        return part

    def _of_the_host(self, part: Evidence) -> Evidence | None:
        if part.inventory:
            leave_out_others(part.inventory, self.index)
            part.log = None if self.suspects else part.log
            return part
        doubtful = topic_of(part.stage, []) in self.theirs or part.stage in self.shared_trouble
        return None if doubtful else part


def card_evidence(evidence: Sequence[Evidence], blames: Sequence[Blame]) -> list[Evidence]:
    """`blames` are by the verdict that stands, then by that of the evidence's own run."""
    return [part for part in map(_Cutter(blames).cut, evidence) if part]


def leave_out_others(host: Host, index: int | None) -> None:
    for card in (card for card in host.cards if index is None or card.index != index):
        card.state, card.serial, card.uuid = "left_out", None, None
        card.problem = Problem(code="left_out", message="not part of this extract")


def _only_transfers(part: Evidence) -> Evidence | None:
    """How another card's stage went is its own affair."""
    part.log, part.problem, part.outcome = None, None, "ok"
    part.notes = {REVISION_NOTE: part.revision}
    return part if part.measurements or part.integrity else None
