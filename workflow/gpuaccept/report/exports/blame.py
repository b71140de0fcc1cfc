"""Which of a verdict's checks are one card's to show, and which may tell of another card."""

from collections.abc import Iterator

from gpuaccept.model.parts import Subject, parts_among
from gpuaccept.model.verdict import UNTROUBLED, Check, Finding, Verdict
from gpuaccept.report.picking import grouped
from gpuaccept.report.signing import is_of_other_parts

Topic = tuple[str | None, frozenset[int]]
"""A stage, and the pair that it measured: no GPU where it measured them all together."""


def topic_of(stage: str | None, gpus: list[int]) -> Topic:
    return stage, frozenset(gpus)


class Blame:
    """One host's checks by position, as they bear on its GPU `index`."""

    def __init__(self, verdict: Verdict, host: str, index: int) -> None:
        self.index = index
        self.checks = {at: c for at, c in enumerate(verdict.checks) if c.host in (host, "")}
        self.findings = [each for each in verdict.findings if each.host in (host, "")]
        self._holders = grouped((at, each) for each in self.findings for at in each.checks)
        cards = (gpu for each in verdict.hosts if each.name == host for gpu in each.gpus)
        self._is_alone = all(gpu.index == index for gpu in cards)
        self._is_whole_run = self._is_alone and len(verdict.hosts) == 1

    def names_others_only(self, finding: Finding) -> bool:
        return bool(finding.gpus) and self.index not in finding.gpus

    def is_knock_on(self, position: int) -> bool:
        """Whether a check is put down to other cards alone."""
        holders = self._holders.get(position, [])
        return bool(holders) and all(map(self.names_others_only, holders))

    def is_ours(self, position: int) -> bool:
        check, holders = self.checks[position], self._holders.get(position, [])
        if check.kind == "record" or check.gpus == [self.index]:
            return True
        if is_of_other_parts(check) or (check.gpus and self.index not in check.gpus):
            return False
        if not check.host:
            return self._is_whole_run and check.id not in ("waiver.unused", "waiver.expired")
        if check.status in UNTROUBLED or self._is_alone:
            return True
        return bool(holders) and all(self._blames_us(each, position) for each in holders)

    def _blames_us(self, finding: Finding, position: int) -> bool:
        """A finding of several cards brings its pairs and its telling check, and no more."""
        is_shared = self.checks[position].is_pair or position == finding.checks[0]
        return finding.gpus == [self.index] or (self.index in finding.gpus and is_shared)

    def topics(self, ours: bool) -> set[Topic]:
        """Where there was trouble beyond one card: that which is this card's, or the rest."""
        return {
            topic_of(check.stage, check.gpus if check.is_pair else [])
            for position, check in self._troubled()
            if len(check.gpus) != 1 and self.is_ours(position) == ours
        }

    def knock_on_stages(self) -> set[str | None]:
        """Those that another card's fault spoilt for this one."""
        own = ((at, check) for at, check in self._troubled() if check.gpus == [self.index])
        return {check.stage for at, check in own if self.is_knock_on(at)}

    def others_trouble(self) -> set[tuple[str | None, int]]:
        """The stages and other cards that had trouble of their own."""
        single = (check for _, check in self._troubled() if len(check.gpus) == 1)
        return {(check.stage, check.gpus[0]) for check in single if check.gpus != [self.index]}

    def troubled_parts(self) -> list[Subject]:
        missed = (each for each in self.checks.values() if each.status not in UNTROUBLED)
        return parts_among(part for check in missed for part in check.subjects)

    def _troubled(self) -> Iterator[tuple[int, Check]]:
        missed = ((at, c) for at, c in self.checks.items() if c.status not in UNTROUBLED)
        return ((at, check) for at, check in missed if not is_of_other_parts(check))
