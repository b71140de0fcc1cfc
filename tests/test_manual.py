"""The manual is current, and its links lead somewhere."""

import re

from gpuaccept.manual.pages import DOCS, generated


def test_the_generated_pages_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert stale == [], "run: python -m gpuaccept.manual"


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text("utf-8"))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_a_file_and_its_heading():
    broken = []
    for page in (DOCS.parent / "README.md", *DOCS.glob("*.md")):
        links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
        for name, anchor in links:
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, name, anchor))
    assert broken == []
