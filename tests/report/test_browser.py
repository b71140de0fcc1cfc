import io

import pytest
from pypdf import PdfReader

from gpuaccept.archive.history import Entry
from gpuaccept.report.fleet import render_fleet
from gpuaccept.report.index import render_index
from report.browser import CHROMIUM, chromium
from report.pages import imported, poisoned
from report.test_signing import fleet_of, reject, settled

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browse(reported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")

    def html_of(name):
        if name == "imported":
            return imported("logs/a.txt").html
        if name == "index":
            verdicts = [reported(each).verdict for each in ("eight", "hostile")]
            runs = [Entry(folder, v.verdict, finished=v.finished, hosts=v.hosts) for v in verdicts]
            return render_index(runs, folder / "index.html")
        if name == "fleet":
            run, verdict, overview = fleet_of(reported("accepted"), 3)
            reject(settled(verdict), "n1", [0], retest="a", closed_by="b", run="c")
            return render_fleet(run, poisoned(verdict), poisoned(overview))
        return reported(name).html

    def show(name, width):
        path = folder / f"{name}.html"
        path.write_text(html_of(name), encoding="utf-8")
        page.open(path, width)
        return page

    with chromium(folder / "profile") as page:
        yield show


@pytest.mark.parametrize("name", ["eight", "upgraded", "hostile", "imported", "index", "fleet"])
def test_it_reads_at_any_width_light_or_dark_and_asks_for_nothing(browse, name):
    page = browse(name, 360 if name == "hostile" else 390)
    assert page.faults() == []
    asked = {each["request"]["url"] for each in page.seen("Network.requestWillBeSent")}
    assert asked - {"data:,", "about:blank"} == {page.evaluate("location.href")}
    assert page.seen("Log.entryAdded") == []  # as a blocked request would be
    assert page.evaluate("document.scripts.length") == 0


def test_every_link_lands_below_the_notice_that_stays_on_screen(browse):
    landings = browse("eight", 1280).evaluate("""
        [...document.links].map(link => {
            link.click();
            const notice = document.querySelector('.origin').getBoundingClientRect();
            const top = document.querySelector(':target').getBoundingClientRect().top;
            return [document.querySelectorAll(link.hash).length, notice.top,
                    top >= notice.bottom && top < innerHeight];
        })""")
    assert len(landings) > 15 and all(each == [1, 0, True] for each in landings)


def test_a_healthy_host_of_eight_with_an_order_is_signed_on_page_one_of_letter(browse):
    page = browse("delivered", 1280)
    page.prefer("dark")
    pages = PdfReader(io.BytesIO(page.pdf(8.5, 11, "1-2"))).pages
    first, second = (page.extract_text() for page in pages)
    assert "Signature" in first and "1. Delivered beside ordered" in second.split("2. Fig")[0]
    inks = {tuple(colour) for colour, op in pages[0].get_contents().operations if op == b"rg"}
    assert (0.1059, 0.1412, 0.1882) in inks  # the light page's, whatever the screen is
    assert "SIMULATED" in first and "SIMULATED" in second


def test_with_findings_page_one_says_what_goes_back_and_the_evidence_waits(browse):
    pages = PdfReader(io.BytesIO(browse("eight", 1280).pdf(8.5, 11, "1-3"))).pages
    texts = [page.extract_text() for page in pages]
    signed = next(number for number, text in enumerate(texts) if "Signature" in text)
    assert "Send back" in texts[0] and "The evidence" in texts[signed + 1]
