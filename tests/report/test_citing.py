"""Each finding leads to its evidence, and a comparison begins with what dropped."""

import re
from copy import deepcopy
from urllib.parse import unquote

import pytest
import yaml
from markupsafe import Markup

from gpuaccept.judge import judge
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.inventory import SwitchError
from gpuaccept.model.verdict import AppliedLimit, Check
from gpuaccept.report.citing import READINGS, row_id
from gpuaccept.report.html import render_report
from gpuaccept.report.sections import labels
from gpuaccept.report.sections.comparison import comparison
from report.pages import Parsed, Reported, imported


def cited(page):
    """The targets of each finding's links."""
    lines = re.findall(r'<p class="cited">.*?</p>', page, re.DOTALL)
    return [[unquote(each) for each in re.findall(r'href="([^"]*)"', line)] for line in lines]


def beside(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("eight", "#figures-hgx-h100-faulty-pcie-h2d"),
        ("eight", "#peers-hgx-h100-faulty-p2p-data"),
        ("eight", "#census-hgx-h100-faulty-5"),
        ("lost", "#stages-rtx4090-pair-burn"),
        ("upgraded", "#comparison-memory-read"),
    ],
)
def test_every_finding_cites_its_page_and_no_file_that_is_not_there(reported, name, place):
    report = reported(name)
    found = cited(report.html)
    assert len(found) == len(report.verdict.findings) and all(found)
    targets = {target for each in found for target in each}
    assert place in targets and all(target.startswith("#") for target in targets)


def shown_at(page, target):
    """The text of the row, group or section that a link leads to."""
    start = re.search(rf'<(\w+)[^>]* id="{target[1:]}"', page)
    end = page.index("</table>" if start[1] == "h3" else f"</{start[1]}>", start.end())
    return " ".join(Markup(page[start.start() : end].replace("<t", " <t")).striptags().split())


def test_a_link_leads_to_the_row_of_the_part_or_reading_at_fault(reported, tmp_path):
    report = reported("parts")
    folder = beside(tmp_path, *(each.path for each in report.run.evidence))
    page = render_report(report.run, report.verdict, folder=folder)
    links = dict(zip((each.title for each in report.verdict.findings), cited(page), strict=True))
    expected = {
        "A drive's PCIe link trained below what drive and slot allow": "^nvme1 ✕Fail .* Gen4 x2",
        "A port's link has errors": "^port mlx5_1 ✕Fail link_downed",
        "The power limit is below the default": "^Power and cooling Power limit .* GPU 3: 180 W",
        "The GPU's firmware halted or timed out": "Xids during the run .* GPU 2: 119",
    }
    for title, text in expected.items():
        assert re.search(text, shown_at(page, links[title][0])), title
    watcher = next(e for e in report.run.evidence if e.stage == "burn" and e.part_health)
    assert links["A port's link has errors"][1:] == [watcher.path]


def test_readings_are_cited_by_groups_and_causes_that_exist():
    declared = yaml.safe_load((CONFIG / "causes.yaml").read_text("utf-8"))
    assert READINGS.keys() <= labels.DEVICE.keys()
    assert {cause for causes in READINGS.values() for cause in causes} <= declared.keys()


def test_a_term_leads_to_its_own_row_of_the_order(reported):
    page = reported("eight").html
    [target] = (each for links in cited(page) for each in links if each.startswith("#order"))
    assert shown_at(page, target) == "PCIe link, GPU 3 Gen5 x16 Gen5 x8 ✕Fail"


def test_a_switchs_error_is_shown_where_its_finding_leads(reported):
    run = deepcopy(reported("accepted").run)
    burn = next(each for each in run.evidence if each.stage == "burn")
    burn.switch_errors = [SwitchError(switch="0000:05:00.0", number=20034, fatal=True)]
    page = Reported(run, judge(run)).html
    [[target]] = cited(page)
    assert "SXid 20034 on 0000:05:00.0" in shown_at(page, target)


def test_names_in_other_alphabets_have_rows_of_their_own():
    assert len({row_id("rails", name) for name in ("узел", "хост", "a/b", "a b", "a-b")}) == 5


def test_a_finding_cites_the_files_of_the_run_that_measured_it(reported, tmp_path):
    report = reported("upgraded")
    verdict = report.verdict.model_copy(deep=True)
    own = ["evidence/h100/gpu0/bandwidth.json", "logs/gpu0-bandwidth.log"]
    earlier = [f"earlier/h100/001/{name}" for name in own]
    folder = beside(tmp_path / "run", *own, *earlier, *(f"../{name}" for name in own))

    def targets():
        return cited(render_report(report.run, verdict, folder=folder))[0]

    assert targets()[-2:] == own
    verdict.findings[0].folder = "earlier/h100/001"
    for check in verdict.checks:
        check.run = "monday"
    assert targets()[1:] == earlier and targets()[0].startswith("#checks-")
    verdict.findings[0].folder = ".."
    assert len(targets()) == 1


@pytest.mark.parametrize(("name", "is_linked"), [("logs/a.txt", True), ("logs/a.html", False)])
def test_an_imported_log_is_linked_unless_a_browser_would_run_it(tmp_path, name, is_linked):
    report = imported(name)
    page = render_report(report.run, report.verdict, folder=beside(tmp_path, name))
    assert (name in cited(page)[0]) == is_linked and "#logs" in cited(page)[0]
    assert f"The imported logs; {name}" in Parsed(page).sections["findings"]


def test_a_comparison_shows_drops_before_gains_and_a_longer_time_is_a_drop(reported):
    def moved(metric, values):
        told = {"status": "pass", "against": "previous", "limit": AppliedLimit(expected=100)}
        return [Check(id=metric, metric=metric, value=value, **told) for value in values]

    base = reported("upgraded")
    checks = [
        *moved("memory.read", range(110, 120)),
        *moved("p2p.bandwidth", [*range(110, 120), 99, 98]),
        *moved("p2p.latency", [70, 101, 103]),
    ]
    verdict = base.verdict.model_copy(update={"checks": checks, "findings": []})
    shown = [[move.check.value for move in each.moves[:3]] for each in comparison(verdict).figures]
    assert shown == [[103, 101, 70], [98, 99, 119], [119, 118, 117]]
    text = Reported(base.run, verdict).text("comparison")
    assert "Every drop is shown" in text and "None dropped" in text and "worst" not in text


def test_page_one_says_that_the_driver_changed(reported):
    assert "The driver changed 580.178.04 → 590.48.01" in reported("upgraded").text("summary")
    assert "driver changed" not in reported("accepted").text("summary")
