"""The page that is signed, and where a fleet's page leads."""

import copy
import io
from datetime import date

import pytest
from pypdf import PdfReader

from gpuaccept.model.fleet import Departed, HostRun, Overview
from gpuaccept.model.parts import Subject
from gpuaccept.model.verdict import Check, Closed, Finding, HostVerdict, Repaired, TermResult
from gpuaccept.model.waivers import Waiver
from gpuaccept.report import signing, words
from gpuaccept.report.exports.markdown import as_markdown
from gpuaccept.report.fleet import render_fleet
from gpuaccept.report.html import render_report
from gpuaccept.report.pdf import render_pdf
from gpuaccept.report.terminal import print_summary
from report.pages import HOSTILE, Parsed, poisoned

WAIVER = Waiver(
    check="pcie.*", reason="The riser is on order", who="A. Buyer", expires="2999-01-01"
)
TERM = TermResult(
    item="Memory read",
    source="order",
    required="at least 3000 GB/s",
    worst="3051 GB/s",
    where="n2, GPU 6",
    status="pass",
)
REPAIR = Repaired(
    host="n2",
    place="GPU 4",
    serial="1650000000001",
    replaced_by="1650000000009",
    day=date(2027, 1, 12),
    reference="RMA-7781",
)


def finding(host, gpus, claim="yes", status="fail", **more):
    told = {"cause": "bad_sm", "title": "A fault", "message": "Seen.", "remedy": "Mend it."}
    where = {"host": host, "gpus": gpus, "points_to": "card", "checks": [0]}
    return Finding(**(told | where | more), status=status, supports_return=claim)


def fleet_of(report, count):
    """The run, verdict and overview of `count` accepted hosts of eight cards."""
    card = report.verdict.hosts[0].gpus[0]
    hosts = [
        HostVerdict(
            name=f"n{host}",
            verdict="accept",
            gpus=[
                card.model_copy(update={"index": n, "serial": f"16{host:09}0{n}", "module": n + 1})
                for n in range(8)
            ],
        )
        for host in range(1, count + 1)
    ]
    runs = [
        HostRun(
            host=host.name,
            run=f"{host.name}-run",
            started=report.verdict.started,
            level="standard",
            verdict="accept",
            sealed="accept",
            report=f"hosts/{host.name}/report.html",
        )
        for host in hosts
    ]
    update = {"run": "the fleet", "hosts": hosts, "findings": []}
    return report.run, report.verdict.model_copy(update=update, deep=True), Overview(runs=runs)


def reject(verdict, host, gpus, claim="yes", **more):
    machine = next(each for each in verdict.hosts if each.name == host)
    verdict.verdict = machine.verdict = "reject"
    for index in gpus:
        machine.gpus[index].verdict = "reject"
    verdict.findings.append(finding(host, gpus, claim, **more))


def settled(verdict):
    """With a term, a repair, a closed finding and a waiver that is not the run's own."""
    host = verdict.hosts[-1]
    old = host.gpus[0].model_copy(update={"index": 4, "serial": REPAIR.serial})
    told = {"cause": "bad_sm", "status": "fail", "title": "A bad SM", "message": "SM 77 is wrong."}
    where = {"host": "n2", "cards": [old], "run": "monday", "report": "earlier/n 2/001/report.html"}
    verdict.closed = [Closed(**told, **where, how="replaced, and tuesday passed")]
    verdict.terms, verdict.repairs = [TERM], [REPAIR]
    verdict.checks.append(
        Check(id="pcie.width", status="waived", host=host.name, gpus=[0], waiver=WAIVER)
    )
    return verdict


@pytest.fixture
def fleet(reported):
    return fleet_of(reported("accepted"), 3)


def hrefs(page):
    return [attrs["href"] for tag, attrs in Parsed(page).elements if tag == "a"]


@pytest.mark.parametrize("kind", ["host", "fleet"])
def test_all_that_is_signed_for_comes_before_the_signatures(reported, fleet, kind):
    run, verdict, overview = fleet
    if kind == "host":
        verdict = copy.deepcopy(reported("eight").verdict)
        verdict.hosts[0].gpus[0].module = 1
        page = render_report(reported("eight").run, settled(verdict))
    else:
        page = render_fleet(run, settled(verdict), overview)
    text = Parsed(page).sections["summary"].partition("Sign-off")[0]
    host = verdict.hosts[-1]
    wanted = [
        "Memory read at least 3000 GB/s 3051 GB/s n2, GPU 6 ✓Pass",
        "n2, GPU 4 1650000000001 Replaced by 1650000000009 2027-01-12 RMA-7781",
        "n2, GPU 4 (1650000000001) A bad SM. SM 77 is wrong. monday Replaced, and tuesday passed.",
        f"{host.name}, GPU 0 ({host.gpus[0].serial}) pcie.width A. Buyer The riser is on order",
        f"{host.gpus[0].pci_address}, module 1",
        *(gpu.serial for each in verdict.hosts for gpu in each.gpus),
    ]
    assert [each for each in wanted if each not in text] == []
    assert (words.NO_ORDER in text) == (kind == "fleet")
    assert "earlier/n%202/001/report.html" in hrefs(page)


def test_markdown_has_what_is_signed_for(fleet):
    verdict = settled(fleet[1])
    reject(verdict, "n1", [2], closed_by="its replacement")
    text = as_markdown(verdict)
    for wanted in (
        "| Memory read | at least 3000 GB/s | 3051 GB/s | n2, GPU 6 | pass |",
        "| n2 | GPU 4 | 1650000000001 | Replaced by 1650000000009 | 2027-01-12 | RMA-7781 |",
        "| monday | replaced, and tuesday passed |",
        "| pcie.width | A. Buyer | The riser is on order | 2999-01-01 |",
        "- **What closes it:** Its replacement.",
        ", module 3\n",
        "| Reject | Send back |",
        words.NO_ORDER,
    ):
        assert wanted in text


def test_the_terminal_tells_the_module_what_closes_a_finding_and_what_was_closed(fleet, capsys):
    verdict = settled(fleet[1])
    verdict.closed *= 7
    reject(verdict, "n1", [2], closed_by="its replacement")
    print_summary(verdict, "report.html")
    text = capsys.readouterr().out
    assert ", module 3\n" in text and "  Closes  Its replacement.\n" in text
    line = "CLOSED    n2, GPU 4 (1650000000001): A bad SM. Replaced, and tuesday passed.\n"
    assert text.count(line) == 5 and "2 more closed findings" in text


def test_only_a_card_that_failed_goes_back(fleet):
    verdict = fleet[1]
    reject(verdict, "n1", [0, 1], "if_it_persists")
    reject(verdict, "n1", [0])
    reject(verdict, "n1", [2], "no")
    reject(verdict, "n1", [], points_to="order")
    cards = verdict.hosts[0].gpus
    cards[3].verdict, cards[4].verdict = "incomplete", "accept_with_warnings"
    cards[5].verdict = "reject"  # by a symptom of another card's fault
    verdict.findings += [finding("n1", [4], status="waived"), finding("n2", [], status="missing")]
    fates = signing.fates(verdict)
    assert [signing.FATES[fates["n1", index]] for index in range(7)] == [
        "Send back",
        "Repair and test again; send back if it fails again",
        "Keep; test again once the cause is put right",
        "Not tested in full",
        "Keep",
        "Keep; test again once the cause is put right",
        "Keep",
    ]
    kept = signing.kept_cards(verdict)
    assert {host: [gpu.index for gpu in kept[host]] for host in kept} == {
        "n1": [4, 6, 7],
        "n3": [*range(8)],
    }
    text = Parsed(render_fleet(*fleet)).sections["summary"]
    assert "GPU 0: Send backGPU 1: Repair and test again; send back" in text
    assert "Take it up with the supplier" in text and "Not tested in full: n1, n2." in text


def test_a_failed_part_or_a_card_that_left_has_its_words_too(fleet):
    _, verdict, overview = fleet
    reject(verdict, "n1", [], subjects=[Subject(kind="disk", name="nvme0", serial="S1")])
    card = verdict.hosts[1].gpus[0].model_copy(update={"serial": "GONE-1"})
    told = {"title": "Hot", "message": "Very.", "supports_return": "if_it_persists"}
    overview.departed = [Departed(host="n2", run="monday", card=card, **told)]
    text = Parsed(render_fleet(*fleet)).sections["summary"]
    assert "disk nvme0 S1 A fault. Seen. Send back" in text
    assert "No replacement is recorded. Repair and test again; send back" in text


def test_a_hosts_cards_say_which_go_back(reported):
    report = reported("eight")
    cards, text = report.verdict.hosts[0].gpus, report.text("summary")
    assert f"Send back {cards[5].serial}" in text and f"Keep {cards[0].serial}" in text
    assert f"send back if it fails again {cards[3].serial}" in text


def test_a_hosts_finding_says_what_closes_it_and_leads_to_its_run(reported):
    verdict = copy.deepcopy(reported("eight").verdict)
    first = verdict.findings[0]
    first.closed_by, first.run, first.report = "its replacement", "monday", "earlier/x/report.html"
    page = render_report(reported("eight").run, verdict)
    assert "What closes it: Its replacement." in Parsed(page).sections["findings"]
    assert '<a href="earlier/x/report.html">monday</a>' in page


def test_a_fleet_never_leads_to_a_report_that_it_overrules(fleet):
    _, verdict, overview = fleet
    shows = "earlier/n2/001/report.html"
    reject(verdict, "n1", [0])
    reject(verdict, "n2", [0], run="monday", report=shows)
    reject(verdict, "n3", [0])
    overview.runs[0].verdict = "reject"  # by the fleet's criteria: its sealed page is green
    overview.runs[2].sealed = "reject"
    green = {"counts": False, "report": "earlier/n3/001/report.html", "sealed": "accept"}
    overview.runs.append(overview.runs[2].model_copy(update=green))
    page = render_fleet(*fleet)
    links = {link for link in hrefs(page) if link.startswith("#host-") or link[0] != "#"}
    assert links == {"#host-1", "#host-2", "#host-3", shows, "hosts/n3/report.html"}
    assert all(f'id="host-{number}"' in page for number in (1, 2, 3))
    assert Parsed(page).sections["findings"].count('own report says "Accept" and does not') == 2


@pytest.mark.parametrize("count", [2, 640])
def test_every_retest_and_accepted_serial_is_on_a_fleets_page_under_5_mb(reported, count):
    run, verdict, overview = fleet_of(reported("accepted"), count)
    for host in verdict.hosts:
        retest = f"gpuaccept run --gpus {host.gpus[0].serial} --stages compute"
        reject(verdict, host.name, [0], retest=retest, closed_by="its replacement")
    page = render_fleet(run, verdict, overview)
    sections = Parsed(page).sections
    assert len(page.encode()) < 5_000_000
    assert all(each.retest in sections["findings"] for each in verdict.findings)
    assert "gpuaccept merge 'the fleet' RETEST" in sections["findings"]
    assert sections["findings"].count("What closes it: Its replacement.") == count
    accepted = set(sections["summary"].partition("Accepted cards")[2].split())
    cards = [gpu for host in verdict.hosts for gpu in host.gpus]
    assert all((gpu.serial in accepted) == (gpu.index != 0) for gpu in cards)


def test_a_finding_about_a_hosts_runs_cites_them_and_not_the_latest_survey(fleet, tmp_path):
    _, verdict, overview = fleet
    verdict.checks = [Check(id="fleet.departed", status="warn", host="n2", kind="fleet")]
    verdict.findings = [finding("n2", [], status="warn")]
    overview.runs.append(overview.runs[1].model_copy(update={"counts": False}))
    (survey := tmp_path / "hosts/n2/evidence/n2/inventory.json").parent.mkdir(parents=True)
    survey.touch()
    page = render_fleet(*fleet, folder=tmp_path)
    assert "#retests-n2-runs" in hrefs(page) and '<tr id="retests-n2-runs"><th>n2<' in page
    assert survey.name not in page


def test_hostile_text_stays_text_on_a_fleets_page(fleet):
    run, verdict, overview = fleet
    reject(settled(verdict), "n1", [0], retest="a", closed_by="b", run="c", report="d")
    verdict, overview = poisoned(verdict), poisoned(overview)
    verdict.operator = HOSTILE
    page = Parsed(render_fleet(run, verdict, overview))
    assert not {tag for tag, _ in page.elements} & {"script", "img", "u"}
    assert not any(name.startswith("on") for _, attrs in page.elements for name in attrs)


@pytest.mark.usefixtures("needs_weasyprint")
def test_a_fleets_pdf_is_signed_before_its_detail_begins(reported):
    run, verdict, overview = fleet_of(reported("accepted"), 24)
    pdf = PdfReader(io.BytesIO(render_pdf(render_fleet(run, settled(verdict), overview))))
    texts = [page.extract_text() for page in pdf.pages]
    last = next(number for number, text in enumerate(texts) if "Signature" in text)
    signed = "".join(texts[: last + 1])
    assert all(gpu.serial in signed for host in verdict.hosts for gpu in host.gpus)
    assert "at least 3000 GB/s" in signed and "Hosts and GPUs" not in signed
    assert "Hosts and GPUs" in texts[last + 1]
