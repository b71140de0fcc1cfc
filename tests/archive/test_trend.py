"""gpuaccept trend: what it reads of an archive, and what it shows."""

import json
import re
import shutil
import sys
from itertools import pairwise

import pytest

from gpuaccept import api
from gpuaccept.archive.folder import load_run
from gpuaccept.archive.skimming import skim_run
from gpuaccept.judge.trends.readings import host_readings
from gpuaccept.report.trends.page import render_trends
from released import FORMAT_1
from report.browser import CHROMIUM, chromium
from years import file_month, slowed

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def machine(month, **more):
    """GPU 1 declines, and a new driver in month 3 slows both."""
    step, driver = (0.98, "590.48.01") if month >= 3 else (1, "580.178.04")
    faults = slowed({0: step, 1: step * (1 - 0.008 * month)})
    return {"base": "rtx4090-pair", "host": "n1", "driver_version": driver, "faults": faults} | more


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("months")
    for month in range(7):
        file_month(folder, month, machine(month), stages="bandwidth", previous=None)
    return folder


def cards(trends):
    return [trend for trend in trends if trend.timeline.part.kind == "gpu"]


def points(trends):
    return {
        (trend.timeline.part.uuid, figure.series.metric.name): [
            (point.when.run, point.value) for point in figure.series.points
        ]
        for trend in trends
        for figure in trend.figures
    }


def test_it_opens_on_the_declining_card_and_names_the_drivers_step(archive, cli, tmp_path):
    status, printed = cli("trend", "--html", "trend.html")
    answer, _, origin, _, _, _, first, end = printed.splitlines()[:8]
    assert (status, answer, end) == (0, "1 card is declining.", "")
    assert "SIMULATED" in origin and first.startswith("n1 GPU 1 (simulated)")
    assert re.search(r"Driver 580.178.04 -> 590.48.01 .* 2 cards of n1 +.*Memory write -2", printed)
    page = (tmp_path / "trend.html").read_text()
    assert re.search("<h2>(.*?)</h2>", page)[1] == "Declining"
    assert "<polyline" in page and "SIMULATED" in page and "http" not in page.split("<body>")[1]


def test_one_card_has_every_figure(archive, cli):
    uuid = cards(api.trends())[1].timeline.part.uuid
    printed = cli("trend", "--serial", uuid)[1]
    assert re.search(r"Memory read +7 .* declining", printed)
    assert re.search(r"Host copies, both ways +7 .* not judged", printed) and "GPU 0" not in printed


def test_a_measurement_counts_once_wherever_it_lies(archive, cli, make_run):
    before = points(api.trends())
    cli("judge", "n1-1", "--run", "again")
    cli("merge", "n1-2", "n1-3", "--run", "fleet")
    make_run(results=str(archive), resume="n1-0", run="resumed")
    (archive / "old").mkdir()
    for how in ([], ["--redact"], ["--gpu", "1"]):
        assert cli("export", "n1-4", "-f", "zip", "-o", archive / "old", *how)[0] == 0
    assert cli("export", "fleet", "-f", "zip", "-o", archive / "old")[0] == 0
    shutil.copytree(archive / "n1-6", archive / "old" / "copy")
    for name in ("n1-2", "n1-3", "n1-4", "fleet"):
        shutil.rmtree(archive / name)
    skipped = []
    assert points(api.trends(on_skip=skipped.append)) == before and not skipped


def test_one_cards_pack_hides_no_other_card_of_a_redacted_run(archive, cli, tmp_path):
    (tmp_path / "sent").mkdir()
    for name, how in (("one.zip", "--gpu=1"), ("all.zip", "--redact")):
        assert cli("export", "n1-4", how, "-o", tmp_path / "sent" / name)[0] == 0
    found = cards(api.trends(tmp_path / "sent"))
    assert sorted(trend.timeline.part.name for trend in found if trend.figures) == ["0", "1"]


def test_the_answer_agrees_with_a_declining_card_that_has_left(archive, cli):
    file_month(archive, 7, machine(7, replaced={1: 9}), stages="bandwidth", previous=None)
    assert cli("trend")[1].startswith("Only 1 card that has left was declining.")


def test_what_was_expected_is_drawn_as_a_step(archive):
    page = render_trends(cards(api.trends())[1:], "", [])
    lines = re.findall(r'<polyline[^>]* points="([^"]*)"', page)
    drawn = [[tuple(map(float, each.split(","))) for each in line.split()] for line in lines]
    expected = next(line for line in drawn if len({y for _, y in line}) == 2)
    assert all(a[1] == b[1] or abs(a[0] - b[0]) < 0.2 for a, b in pairwise(expected))


def test_what_cannot_be_trusted_is_named_and_skipped(archive, cli):
    path = next((archive / "n1-1").rglob("bandwidth.json"))
    path.write_text(path.read_text().replace('"value": 9', '"value": 8'))
    cli("judge", "n1-1", "--run", "laundered")
    (archive / "n1-2" / "verdict.json").unlink()
    (archive / "n1-3" / "SHA256SUMS").unlink()
    (archive / "cut.zip").write_bytes(b"PK")
    status, printed = cli("trend")
    assert status == 0 and "in 4 runs" in printed
    for reason in (
        "run n1-1: it does not match its seal (changed: evidence/",
        "run laundered: it was made from an altered run",
        "run n1-2: it does not match its seal (missing: verdict.json)",
        "run n1-3: it did not finish",
        "cut.zip: not a run folder",
    ):
        assert reason in printed


def test_a_card_is_followed_to_another_host_and_its_replacement_starts_afresh(archive):
    given = {"stages": "bandwidth", "previous": None}
    file_month(archive, 7, machine(7, replaced={1: 9}), **given)
    lives = [(len(t.timeline.visits), t.timeline.has_left) for t in cards(api.trends())]
    assert lives == [(8, False), (7, True), (1, False)]
    file_month(archive, 8, machine(8, host="n2", unit=2, replaced={1: 0}), **given)
    moved, _ = sorted(cards(api.trends(host="n2")), key=lambda t: -len(t.timeline.visits))
    assert [visit.part.host for visit in moved.timeline.visits] == ["n1"] * 7 + ["n2"]
    assert moved.declines and moved.marks[-1].differences[0].item == "Host name"


def test_other_origins_and_other_parameters_do_not_mix(archive, cli):
    def as_real(run):
        run.info.origin = "measured"

    def smaller(run):
        for found in (found for each in run.evidence for found in each.measurements):
            found.parameters = found.parameters | {"bytes": 2**20}

    for month, edit in ((7, as_real), (8, smaller)):
        file_month(archive, month, machine(month), edit, stages="bandwidth", previous=None)
    found = {
        (trend.timeline.origin, len(figure.series.points))
        for trend in api.trends()
        for figure in trend.figures
    }
    assert found == {("simulated", 7), ("simulated", 1), ("measured", 1)}
    assert "Memory read (1 MiB, simulated)" in cli("trend")[1]


def test_counters_are_summed_over_their_resets(results):
    def counting(boot, replays, rows):
        def edit(run):
            run.evidence[0].inventory.boot_id = boot
            for health in (health for each in run.evidence for health in each.health.values()):
                for counters in (health.before, health.after):
                    counters.pcie_replays, counters.remapped_rows = replays, rows

        return edit

    seen = [("a", 100, 1), ("a", 150, 1), ("a", 20, 1), ("b", 70, 3), ("c", 0, 3)]
    for month, each in enumerate(seen):
        file_month(results, month, {"base": "h100"}, counting(*each), stages="query", previous=None)
    counts = {count.title: count for count in api.trends()[0].counts}
    assert [total for _, total in counts["PCIe replays"].totals] == [100, 150, 170, 240, 240]
    assert [total for _, total in counts["Remapped rows"].totals] == [1, 1, 1, 3, 3]
    assert counts["Remapped rows"].is_rising


def test_drives_ports_servers_and_a_sites_figures(results, cli, tmp_path):
    for month in range(5):
        metrics = {"job.time": {"pattern": r"(\S+)", "unit": "s", "better": "lower"}}
        (tmp_path / "job.txt").write_text(f"print({10 + 0.5 * month})")

        def edit(run, month=month):
            run.evidence[0].inventory.serial = "SERVER1"
            for each in run.evidence:
                for disk in each.server.disks if each.server and month >= 3 else ():
                    disk.firmware = "2.0"
                for health in (h for h in each.part_health if h.subject.name == "mlx5_1"):
                    health.before["link_downed"] = health.after["link_downed"] = month

        site = {"job": {"command": [sys.executable, str(tmp_path / "job.txt")], "metrics": metrics}}
        given = {"stages": "server,network,job", "gpus": "0", "site_stages": site}
        last = file_month(results, month, {"base": "hgx-h100"}, edit, **given)
    verdict = api.open_run(last).verdict
    [check] = (check for check in verdict.checks if check.cause == "host_creep")
    assert (check.id, check.limit.warn_above) == ("job.time.creep", pytest.approx(1.075 * 10.5))
    parts = {part.name: part for part in verdict.hosts[0].parts}
    assert re.search(r"link_downed +0 +\+4", cli("trend", "--serial", parts["mlx5_1"].uuid)[1])
    assert re.search(
        r"Disk firmware \S+ -> 2.0", cli("trend", "--serial", parts["nvme2"].serial)[1]
    )
    server = cli("trend", "--serial", "SERVER1")[1]
    assert "1 part is declining" in server and "NUMA node 1" in server and "GPU 0" not in server


def test_runs_of_the_first_release_are_read(results, cli):
    for name in ("h100", "h200", "run"):
        shutil.copytree(FORMAT_1 / name, results / name)
    skipped = []
    models = [trend.timeline.part.model for trend in cards(api.trends(on_skip=skipped.append))]
    assert sorted(models) == ["H100 SXM", "H100 SXM", "H200 SXM"] and not skipped
    assert cli("trend")[1].startswith("No figure can be judged")


@pytest.mark.parametrize("indent", [1, 2, None])
def test_skimming_reads_what_loading_does(results, reseal, indent):
    folder = file_month(results, 0, {"base": "rtx4090-pair"}, level="quick")
    for path in folder.glob("evidence/**/*.json"):
        path.write_text(json.dumps(json.loads(path.read_text()), indent=indent))
    reseal(folder)
    for every_figure in (False, True):
        run, hosts = skim_run(folder, every_figure)
        whole = host_readings(load_run(folder), hosts, every_figure)
        assert host_readings(run, hosts, every_figure) == whole and whole[0].parts[0].readings


def test_bad_input(archive, cli):
    for words, status, text in (
        (["--host", "n[1"], 2, "--host"),
        (["--serial", " "], 2, "--serial is empty"),
        (["--html", archive / "n1-0" / "page.html"], 2, "inside the sealed run"),
        (["--results", archive / "n1-0" / "run.json"], 2, "cannot list its runs"),
        (["--results", archive / "n1-0"], 2, f"the folder that holds them, such as {archive}"),
        (["--serial", "42", "--html", "none.html"], 0, "No figures of the part 42 in"),
        (["--results", "nowhere"], 0, "No figures in"),
    ):
        ended, printed = cli("trend", *words)
        assert ended == status and text in printed, words


@pytest.fixture
def hostile(archive):
    def edit(run):
        run.evidence[0].inventory.driver_version = HOSTILE
        for device in (each.device for each in run.evidence if each.device):
            device.serial = HOSTILE

    file_month(archive, 7, machine(7), edit, stages="bandwidth", previous=None)


def test_text_stays_text(hostile, cli, tmp_path):
    printed = cli("trend", "--html", "trend.html")[1]
    page = (tmp_path / "trend.html").read_text()
    assert "alert(1)" in printed and "alert(1)" in page
    assert "\x1b" not in printed + page and "<script" not in page


def test_the_page_of_a_large_archive_stays_small(archive):
    page = render_trends(api.trends() * 1000, "", [])
    assert len(page) < 400_000 and "988 more parts" in page


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_reads_on_a_phone(hostile, cli, tmp_path):
    cli("trend", "--html", "trend.html")
    with chromium(tmp_path / "profile") as page:
        page.open(tmp_path / "trend.html", 390)
        assert page.faults() == []
        assert page.seen("Log.entryAdded") == []
