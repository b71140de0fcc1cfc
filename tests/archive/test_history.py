import re
from urllib.parse import unquote

import pytest

from gpuaccept.archive.folder import create_run, load_verdict
from gpuaccept.archive.history import resolve_previous
from gpuaccept.model.errors import UsageError

OLD, NEW = "580.178.04", "590.48.01"


@pytest.fixture
def archive(filed, measured, results):
    """Named so that their names are not in order of time."""
    filed("z first", measured(host="gpu01"))
    filed("y-upgraded", measured(host="gpu01", driver_version=NEW))
    filed(
        "x-rejected", measured(host="gpu01", faults=[{"kind": "pcie_link", "gpu": 0, "width": 8}])
    )
    filed("w-other", measured(host="gpu02", unit=2))
    (filed("v-damaged") / "verdict.json").write_text("{")
    unfinished = measured(host="gpu01")
    unfinished.info.name = "u-unfinished"
    create_run(results, unfinished)
    (results / "notes").mkdir()
    return results


def names(said):
    return re.findall(r"(?m)^[u-z][ -]\w+", said)


def test_last_is_the_hosts_latest_accepted_run(archive):
    assert resolve_previous("last", archive, "gpu01", NEW, "simulated").name == "y-upgraded"
    assert resolve_previous("last-driver", archive, "gpu01", NEW, "simulated").name == "z first"
    for ref, host, origin, reason in (
        ("last-driver", "gpu02", "simulated", f"other than {OLD}"),
        ("last", "gpu03", "simulated", "of host gpu03"),
        ("last", "gpu01", "measured", "no accepted run"),
        ("z first", "gpu01", "measured", "is simulated"),
        ("u-unfinished", "gpu01", "simulated", "did not finish"),
    ):
        with pytest.raises(UsageError, match=reason):
            resolve_previous(ref, archive, host, OLD, origin)


def test_evidence_that_is_judged_again_does_not_find_itself(cli, archive):
    assert cli("compare", "last", "y-upgraded", "--run", "compared")[0] == 0
    assert load_verdict(archive / "compared").previous.run == "z first"


def test_a_live_run_takes_last_driver(filed, make_run, write_yaml, results):
    filed("before")
    machine = write_yaml("upgraded.yaml", {"base": "h100", "driver_version": NEW})
    folder = make_run(
        simulate=machine, stages="bandwidth", previous="last-driver", results=str(results)
    )
    verdict = load_verdict(folder)
    assert (verdict.verdict, verdict.previous.run) == ("accept", "before")
    assert (verdict.changes[0].before, verdict.changes[0].after) == (OLD, NEW)


def test_history_lists_every_run_by_date_and_filters(cli, archive):
    status, said = cli("history")
    assert status == 0
    assert names(said) == [
        "v-damaged",
        "z first",
        "y-upgraded",
        "x-rejected",
        "w-other",
        "u-unfinished",
    ]
    assert re.search(rf"2026-01-02 00:00 +gpu01 +1 x H100 SXM +{NEW} +accept +simulated", said)
    card = load_verdict(archive / "w-other").hosts[0].gpus[0]
    spellings = card.serial, f"{card.serial[:4]} {card.serial[4:]}", card.uuid
    for words in (("--host", "gpu[02-09]"), *(("--serial", each) for each in spellings)):
        assert names(cli("history", *words)[1]) == ["w-other"]
    assert "No runs of host gpu1 " in cli("history", "--host", "gpu1")[1]
    assert cli("history", "--host", "gpu[")[0] == 2


def test_the_index_links_to_every_report_and_escapes(cli, archive, tmp_path):
    (archive / "w-other").rename(archive / '<b>"#1%')
    page = tmp_path / "site" / "index.html"
    assert cli("history", "--html", page)[0] == 0
    html = page.read_text()
    links = set(re.findall(r'<a href="([^#"]+)"', html))
    assert len(links) == 5
    assert all((page.parent / unquote(link)).is_file() for link in links)
    assert "&lt;b&gt;&#34;#1%" in html and '<b>"' not in html
    assert "SIMULATED" in html and "Unreadable" in html
