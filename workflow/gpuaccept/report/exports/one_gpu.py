"""A run cut down to one card: the evidence for its return, with nothing of other cards or hosts."""

from dataclasses import replace

from gpuaccept.model.equipment import OF_CARDS, SERVER
from gpuaccept.model.errors import UsageError
from gpuaccept.model.hostnames import in_host_set
from gpuaccept.model.inventory import Card
from gpuaccept.model.order import OrderInForce
from gpuaccept.model.parts import goes_by
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.verdict import GpuVerdict, HostVerdict, PartVerdict, Verdict
from gpuaccept.model.wording import name_gpus
from gpuaccept.report.exports.blame import Blame
from gpuaccept.report.exports.card_evidence import card_evidence
from gpuaccept.report.exports.card_verdict import card_verdict
from gpuaccept.report.exports.withholding import WITHHELD, Withholder


def find_gpu(verdict: Verdict, word: str) -> tuple[HostVerdict, GpuVerdict]:
    """The card that `word` names: an index, serial, UUID or PCI address, after `HOST:` or not."""
    cards = [(host, gpu) for host in verdict.hosts for gpu in host.gpus]
    found = [
        (host, gpu)
        for host, gpu in cards
        if Card(**gpu.model_dump()).answers_to(word.removeprefix(f"{host.name}:"))
    ]
    if len(found) == 1:
        return found[0]
    if found:
        host, gpu = found[0]
        raise UsageError(
            f"--gpu {word} fits {len(found)} cards: write HOST:INDEX, as in {host.name}:{gpu.index}"
        )
    known = name_gpus(gpu.index for _, gpu in cards) or "no GPU"
    raise UsageError(f"--gpu {word}: run {verdict.run} has no such card. It has {known}.")


def narrow(
    run: Run, verdict: Verdict, host: HostVerdict, gpu: GpuVerdict, then: Verdict | None = None
) -> tuple[Run, Verdict]:
    """`then` is the verdict of the evidence's own run, which shows faults since closed too."""
    withholder = Withholder(run, verdict, host.name, gpu)
    blames = [Blame(each, host.name, gpu.index) for each in (verdict, then) if each]
    own = card_verdict(verdict, host, gpu)
    settings: dict[str, object] = {"gpus": [str(gpu.index)], "hosts": None, "disks": []}
    planned = run.settings.planned_stages
    catalogue = run.settings.catalogue
    if others := {name for name in planned if catalogue.spec(name).subject not in OF_CARDS}:
        settings["stages"] = [name for name in planned if name not in others]
    evidence = [
        each for each in run.evidence if each.host == host.name and each.stage not in others
    ]
    extract = replace(
        run,
        settings=run.settings.model_copy(update=settings),
        criteria=own_criteria(run.criteria, own, host.name, gpu),
        evidence=card_evidence(evidence, blames),
    )
    pack, own = withheld(withholder, extract, own)
    for record, before in zip(pack.evidence, extract.evidence, strict=True):
        record.part_health = before.part_health  # left only in records that can stay as sealed
    return pack, own


def withheld(withholder: Withholder, extract: Run, own: Verdict) -> tuple[Run, Verdict]:
    own = withholder.copy(own)
    own.scope.not_tested = [gap for gap in own.scope.not_tested if WITHHELD not in gap]
    for finding in own.findings:
        finding.retest = None if WITHHELD in (finding.retest or "") else finding.retest
    return withholder.copy(extract), own


def own_criteria(
    whole: Criteria, own: Verdict, host: str, part: GpuVerdict | PartVerdict
) -> Criteria:
    """Only the waivers that excused this part, and no repair."""
    waivers = {each.model_dump_json(): each for check in own.checks if (each := check.waiver)}
    return Criteria(
        baseline=whole.baseline and whole.baseline.model_copy(update={"provenance": {}}),
        order=whole.order and _order(whole.order, host, part),
        waivers=list(waivers.values()),
    )


def _order(whole: OrderInForce, host: str, part: GpuVerdict | PartVerdict) -> OrderInForce | None:
    """The lines that cover the host, and the part's own entry in the delivery note.

    The terms that count drives and ports are the server's: no other pack could meet them.
    """
    lines = [
        line.model_copy(update={"hosts": None})
        for line in whole.order.gpus
        if in_host_set(host, line.hosts) and in_host_set(host, whole.order.hosts)
    ]
    serials = whole.serials and [each for each in whole.serials if goes_by(part, each)]
    terms = whole.order.model_copy(update={"hosts": None, "gpus": lines, "serials": serials})
    if not (isinstance(part, PartVerdict) and part.kind == SERVER):
        terms = terms.model_copy(update={"server": [], "network": []})
    return OrderInForce(order=terms, serials=serials) if lines else None
