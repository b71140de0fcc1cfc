import io

import pytest
from pypdf import PdfReader

from report.browser import CHROMIUM, chromium

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browse(reported, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")

    def show(name, width):
        path = folder / f"{name}.html"
        path.write_text(reported(name).html, encoding="utf-8")
        page.open(path, width)
        return page

    with chromium(folder / "profile") as page:
        yield show


@pytest.mark.parametrize("name", ["eight", "upgraded", "hostile"])
def test_it_fits_a_phone_and_asks_for_nothing(browse, name):
    page = browse(name, 360)
    root = "document.documentElement"
    assert page.evaluate(f"{root}.scrollWidth - {root}.clientWidth") == 0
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
    pages = PdfReader(io.BytesIO(browse("delivered", 1280).pdf(8.5, 11, "1-2"))).pages
    first, second = (page.extract_text() for page in pages)
    assert "Signature" in first and "The evidence" in second
    assert "SIMULATED" in first and "SIMULATED" in second


def test_with_findings_page_one_says_what_goes_back_and_the_evidence_waits(browse):
    pages = PdfReader(io.BytesIO(browse("eight", 1280).pdf(8.5, 11, "1-3"))).pages
    texts = [page.extract_text() for page in pages]
    signed = next(number for number, text in enumerate(texts) if "Signature" in text)
    assert "Send back" in texts[0] and "The evidence" in texts[signed + 1]
