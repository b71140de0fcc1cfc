"""Takes the other cards' and hosts' names out of the text of one card's pack."""

import re
from collections.abc import Iterator
from typing import TypeVar

from gpuaccept.model.parts import goes_by
from gpuaccept.model.run import Run
from gpuaccept.model.verdict import GpuVerdict, Verdict
from gpuaccept.report.exports.redaction import HOST_RANGE, VOCABULARY, short_name
from gpuaccept.report.exports.rewriting import rewritten, whole_words

T = TypeVar("T")
WITHHELD = "withheld"
_SHORTEST = 5  # anything shorter is more likely a figure


class Withholder:
    def __init__(self, run: Run, verdict: Verdict, host: str, gpu: GpuVerdict) -> None:
        ids = {each for each in _card_names(run, verdict) if each and len(each) >= _SHORTEST}
        self._cards = whole_words((each for each in ids if not goes_by(gpu, each)), re.IGNORECASE)
        self._own = {host, short_name(host)}
        names = {each.name for each in verdict.hosts}
        names |= {each.host for each in verdict.closed} | {each.host for each in verdict.repairs}
        self._hosts = whole_words({*names, *map(short_name, names), *self._own} - {""})

    def _without_hosts(self, text: str) -> str:
        text = HOST_RANGE.sub(WITHHELD, text)
        return self._hosts.sub(lambda name: name[0] if name[0] in self._own else WITHHELD, text)

    def text(self, text: str) -> str:
        return self._without_hosts(self._cards.sub(WITHHELD, text))

    def _field(self, key: str, text: str) -> str:
        """Our own words, a mapping's keys and a site's patterns name no host."""
        is_ours = key in ("", "log", "pattern", "expect", "forbid") or VOCABULARY.fullmatch(key)
        return self._cards.sub(WITHHELD, text) if is_ours else self.text(text)

    def copy(self, records: T) -> T:
        return rewritten(records, self._field)


def _card_names(run: Run, verdict: Verdict) -> Iterator[str | None]:
    for card in (card for each in run.evidence if each.inventory for card in each.inventory.cards):
        yield from (card.serial, card.uuid)
    cards = [gpu for host in verdict.hosts for gpu in host.gpus]
    for gpu in cards + [gpu for each in verdict.closed for gpu in each.cards]:
        yield from (gpu.serial, gpu.uuid)
    for repair in verdict.repairs:
        yield from (repair.serial, repair.replaced_by)
    if run.criteria.order:
        yield from run.criteria.order.serials or ()
