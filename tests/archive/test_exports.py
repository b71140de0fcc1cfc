import csv
import io
import json
import re
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from archive.deliveries import contents, rows
from gpuaccept.archive.folder import find_run, load_verdict
from gpuaccept.archive.seal import seal_digest, verify
from gpuaccept.judge import judge
from gpuaccept.pipeline.finished import exporting
from gpuaccept.report.exports.handing_on import stamped
from gpuaccept.report.exports.junit import as_junit
from gpuaccept.report.exports.markdown import as_markdown
from gpuaccept.report.exports.ocp import as_ocp
from gpuaccept.report.exports.redaction import Redactor
from gpuaccept.report.exports.table import as_csv
from released import FORMAT_1

NARROW_LINK = {"kind": "pcie_link", "gpu": 2, "width": 8}
CRASH = {"kind": "crash", "gpu": 3, "stage": "bandwidth"}
HOSTILE = "=1+1;@SUM(A1) <img src=x> ]]> | *a* [b](http://c) `d` &amp; @all\n# e\x1b[2J\x00 é"
TEXT_FORMATS = ("csv", "junit", "ocp", "markdown")


@pytest.fixture
def faulty(measured):
    settings = {"stages": "p2p,bandwidth"}
    return measured("a100-pcie", settings, host="gpu07.lab.example", faults=[NARROW_LINK, CRASH])


@pytest.fixture
def hostile(measured):
    run = measured(faults=[NARROW_LINK | {"gpu": 0}])
    run.settings.operator = run.evidence[1].device.name = run.evidence[1].device.serial = HOSTILE
    return judge(run)


def test_csv_has_every_check_with_its_card_and_limit(faulty):
    verdict = judge(faulty)
    table = rows(as_csv(verdict))
    assert Counter((row["check"], row["status"]) for row in table) == Counter(
        (check.id, check.status) for check in verdict.checks
    )
    [row] = (row for row in table if (row["check"], row["status"]) == ("pcie.h2d", "fail"))
    assert (row["serial"], row["origin"]) == (verdict.hosts[0].gpus[2].serial, "simulated")
    assert float(row["value"]) < float(row["fail_below"])


def test_junit_tells_failures_from_errors_and_skips(faulty):
    verdict = judge(faulty)
    root, counts = (
        ElementTree.fromstring(as_junit(verdict)),
        Counter(c.status for c in verdict.checks),
    )
    for tag, total, expected in (
        ("failure", "failures", counts["fail"]),
        ("error", "errors", counts["error"] + counts["missing"]),
        ("skipped", "skipped", counts["skip"]),
        ("testcase", "tests", len(verdict.checks)),
    ):
        assert len(root.findall(f".//{tag}")) == int(root.get(total)) == expected > 0
        assert sum(int(suite.get(total)) for suite in root) == expected
    cases = {(case.get("classname"), case.get("name")) for case in root.iter("testcase")}
    assert len(cases) == len(verdict.checks)


@pytest.mark.parametrize(
    ("faults", "status", "result"),
    [
        ([], "COMPLETE", "PASS"),
        ([NARROW_LINK], "COMPLETE", "FAIL"),
        ([CRASH], "ERROR", "NOT_APPLICABLE"),
    ],
)
def test_ocp_ends_as_the_verdict_does_and_names_the_card(measured, faults, status, result):
    verdict = judge(measured("a100-pcie", faults=faults))
    records = [json.loads(line) for line in as_ocp(verdict).splitlines()]
    assert [record["sequenceNumber"] for record in records] == list(range(len(records)))
    assert records[-1]["testRunArtifact"]["testRunEnd"] == {"status": status, "result": result}
    assert records[0]["timestamp"] == f"{verdict.started:%Y-%m-%dT%H:%M:%SZ}"
    cards = records[1]["testRunArtifact"]["testRunStart"]["dutInfo"]["hardwareInfos"]
    serials = {card["hardwareInfoId"]: card["serialNumber"] for card in cards}
    found = [record.get("testStepArtifact", {}).get("diagnosis") for record in records]
    blamed = {serials[each["hardwareInfoId"]] for each in found if each and each["type"] == "FAIL"}
    assert blamed == ({verdict.hosts[0].gpus[2].serial} if result == "FAIL" else set())


def test_markdown_tells_each_finding_with_its_card_and_command(faulty):
    verdict = judge(faulty)
    text = as_markdown(verdict)
    assert text.startswith("# GPU acceptance test: Reject\n\n**SIMULATED")
    assert text.count("\n### ") == len(verdict.findings) == 2
    assert verdict.findings[0].retest in text
    assert verdict.hosts[0].gpus[2].serial in text.partition("## Cards")[0]


def test_text_stays_text_in_a_spreadsheet(hostile):
    text = as_csv(hostile)
    assert rows(text)[-1]["serial"].startswith("'=1+1;'@SUM")
    for delimiter in ",;":
        cells = (cell for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row)
        assert not any(cell.lstrip().startswith(("=", "@", "+")) for cell in cells)
    assert "\x1b" not in text and "\0" not in text


def test_text_stays_text_in_xml_and_markdown(hostile):
    shown = HOSTILE.replace("\x1b", r"\x1b").replace("\0", r"\x00")
    root = ElementTree.fromstring(as_junit(hostile))
    assert root.find(".//property[@name='serial']").get("value") == shown
    page = MarkdownIt("commonmark").enable("table").render(as_markdown(hostile))
    tree = ElementTree.fromstring(f"<page>{page}</page>")
    assert not {"img", "a", "em"} & {element.tag for element in tree.iter()}
    assert len(tree.findall("h1")) == 1
    assert [cell.text for cell in tree.iter("td")].count(shown.replace("\n", " ")) == 2


@pytest.mark.parametrize("kind", [*TEXT_FORMATS, "zip"])
def test_an_export_says_simulated_and_leaves_the_run_alone(cli, filed, kind):
    folder = filed()
    assert cli("export", "run", "--format", kind, "--output", "out")[0] == 0
    assert "simulated" in contents("out").lower()
    assert verify(folder).intact


def test_pdf_is_made_from_the_sealed_page_unless_it_is_redacted(cli, filed, measured, monkeypatch):
    target = (
        "gpuaccept.pipeline.finished.exporting.render_pdf"  # which the report's tests run for real
    )
    monkeypatch.setattr(target, lambda page, paper: f"{paper} {page}".encode())
    page = (filed(run=measured(host="gpu07")) / "report.html").read_text()
    assert cli("export", "run", "--output", "run.pdf", "--paper", "letter")[0] == 0
    before, _, after = re.split(r'(<p class="note seal">.*</p>)', page)
    assert contents("run.pdf").startswith(f"Letter {before}")
    assert contents("run.pdf").endswith(after)
    assert cli("export", "run", "--output", "run.pdf", "--redact")[0] == 0
    assert "gpu07" in page and "gpu07" not in contents("run.pdf")


def test_exports_that_would_lose_or_launder_something_are_refused(cli, filed):
    folder = filed()
    Path("link").symlink_to(folder)
    assert cli("export", "run", "--format", "zip")[0] == 0
    for words, reason in (
        (("run", "-f", "csv", "-o", folder / "new/checks.csv"), "inside the sealed run"),
        (("run", "-f", "csv", "-o", "link/report.html"), "inside the sealed run"),
        (("run", "-f", "zip"), "exists already"),
        (("run.zip", "-o", "run.zip", "--redact"), "would replace"),
        (("run", "-f", "junnit"), "Did you mean 'junit'"),
        (("run",), "give --format"),
        (("run", "--gpu", "4"), "It has GPU 0"),
        (("run", "-f", "csv", "-o", "run.zip/x"), "cannot write"),
    ):
        status, said = cli("export", *words)
        assert (status, reason in said) == (2, True), said
    assert verify(folder).intact
    (folder / "report.html").write_text("forged")
    status, said = cli("export", "run", "-o", "run.csv")
    assert (status, "changed: report.html" in said) == (2, True)
    assert not Path("run.csv").exists()


def test_redaction_leaves_no_identifier_in_any_format(cli, filed, measured, results, write_yaml):
    machine = {"host": "gpu07.lab.example", "faults": [NARROW_LINK]}
    old = filed("gpu07-before", measured("a100-pcie", host="old-name", unit=3))
    line = {"model": "A100 PCIe 80GB", "count": 4, "hosts": "gpu[07-09].lab.example"}
    order = write_yaml("secret order.yaml", {"gpus": [line], "serials": ["1659999999999"]})
    run = measured(
        "a100-pcie",
        {"order": order, "operator": "night-shift", "account": "secret-grant"},
        **machine,
    )
    host = run.evidence[0].inventory
    host.serial, host.environment = "CHASSIS-42", {"LD_PRELOAD": "/opt/secret/lib.so"}
    cards = [gpu for each in (judge(run), load_verdict(old)) for gpu in each.hosts[0].gpus]
    secrets = [text for gpu in cards for text in (gpu.serial, gpu.uuid[4:12])]
    secrets += ["gpu07", "gpu09", "gpu[", "lab.example", "old-name", "1659999999999", "CHASSIS-42"]
    secrets += ["secret", "night-shift", str(results.parents[1]), host.boot_id]
    filed("gpu07-after", run, previous=old)
    for kind in (*TEXT_FORMATS, "zip"):
        assert cli("export", "gpu07-after", "-f", kind, "-o", "shared", "--redact")[0] == 0
        text = contents("shared")
        assert [secret for secret in secrets if secret in text] == [], kind
        assert "redacted-serial-" in text
    assert cli("verify", "shared")[0] == 0
    assert cli("judge", "shared", "--run", "again")[0] == 3
    outcomes = (
        Counter((c.id, c.status) for c in load_verdict(results / name).checks)
        for name in ("again", "gpu07-after")
    )
    assert next(outcomes) == next(outcomes)


def test_redaction_knows_paths_from_prose_and_a_host_from_our_words(measured):
    run = measured(host="memory", settings={"results": "/srv/GPU archive/runs"})
    run.evidence[0].inventory.unavailable = reasons = {"serial": "needs root (error 13)"}
    verdict = judge(run)
    redactor = Redactor(verdict, [run])
    assert redactor.copy(run).evidence[0].inventory.unavailable == reasons
    assert [check.id for check in redactor.copy(verdict).checks] == [c.id for c in verdict.checks]
    kept = "50 GB/s, 1 / 2, n/a, /proc/cpuinfo, https://example.org/a"
    assert redactor.text(kept) == kept
    for path in ("/srv/GPU archive/runs/x.log", "~/a", r"C:\Users\ops\a.txt", "/home/ops"):
        assert redactor.text(f"in ({path}), then") == "in ([path]), then"
    assert redactor.text('File "/home/an ops/x.py", line 3') == 'File "[path]", line 3'


def test_one_cards_pack_is_a_run_that_proves_its_fault_and_shows_no_other_card(
    cli, filed, faulty, results
):
    cards = load_verdict(filed(run=faulty)).hosts[0].gpus
    assert cli("export", "run", "--gpu", cards[2].serial)[0] == 0
    text = contents("run-gpu2.zip")
    assert [gpu.index for gpu in cards if gpu.serial in text or gpu.uuid in text] == [2]
    pack = find_run("run-gpu2.zip", results)
    verdict = load_verdict(pack)
    assert verify(pack).intact
    assert [finding.cause for finding in verdict.findings] == ["pcie_link"]
    assert {verdict.checks[place].status for place in verdict.findings[0].checks} <= {
        "fail",
        "warn",
    }
    command = re.search(r"grep .*", (pack / "EXTRACT.txt").read_text())[0]
    checked = subprocess.run(command, shell=True, cwd=pack, capture_output=True, check=True)
    assert checked.stdout.count(b": OK") == 2  # its p2p record saw GPU 3, and is cut
    assert cli("judge", "run-gpu2.zip")[0] == 3


def test_beside_sound_cards_all_of_a_cards_evidence_is_as_sealed(cli, filed, measured, results):
    run = measured("a100-pcie", {"stages": "p2p,bandwidth"}, host="n1", faults=[NARROW_LINK])
    folder = filed(run=run)
    assert cli("export", "run", "--gpu", "2")[0] == 0
    pack = find_run("run-gpu2.zip", results)
    for name in (f"evidence/n1/gpu2/{stage}.json" for stage in ("query", "p2p", "bandwidth")):
        assert (pack / name).read_bytes() == (folder / name).read_bytes()
        assert name in (pack / "EXTRACT.txt").read_text()


@pytest.mark.parametrize("kind", [*TEXT_FORMATS, "pdf"])
def test_an_export_states_the_seals_digest_unless_it_is_redacted(cli, filed, monkeypatch, kind):
    monkeypatch.setattr(exporting, "render_pdf", lambda page, paper: page.encode())
    digest = seal_digest(filed())
    for words in ((), ("--gpu", "0")):
        assert cli("export", "run", "-f", kind, "-o", "out", *words)[0] == 0
        assert digest in contents("out")
    assert cli("export", "run", "-f", kind, "-o", "out", "--redact")[0] == 0
    assert digest not in contents("out") and "withheld in a redacted copy" in contents("out")


def test_a_page_of_the_first_release_gets_the_digest_above_its_signatures(cli, monkeypatch):
    monkeypatch.setattr(exporting, "render_pdf", lambda page, paper: page.encode())
    old = FORMAT_1 / "run"
    assert cli("export", old, "-o", "old.pdf")[0] == 0
    page = contents("old.pdf")
    assert page.index("Sign-off") < page.index(seal_digest(old)) < page.index("The delivery is")
    assert "sha256:1" in stamped("<p>This report could not be drawn.</p>", "sha256:1")


def test_a_card_that_failed_with_a_peer_is_not_accepted_from_its_pack(cli, filed, measured):
    fault = {"kind": "p2p_corrupt", "gpu": 0, "peer": 1}
    filed(run=measured("rtx4090-pair", {"stages": "p2p"}, faults=[fault]))
    assert cli("export", "run", "--gpu", "0")[0] == 0
    status, output = cli("judge", "run-gpu0.zip")
    assert status == 3 and "p2p.data" in output


def test_an_innocent_cards_pack_is_not_rejected(cli, filed, faulty):
    filed(run=faulty)
    assert cli("export", "run", "--gpu", "gpu07.lab.example:0", "-o", "0.csv", "--redact")[0] == 0
    assert {row["verdict"] for row in rows(contents("0.csv"))} == {"accept"}


def test_a_fleet_is_exported_and_learnt_from(cli, filed, measured, results):
    for unit, faults in ((1, []), (2, [NARROW_LINK | {"gpu": 0}]), (3, [])):
        filed(f"r{unit}", measured(host=f"node0{unit}", unit=unit, faults=faults))
    assert cli("merge", "r1", "r2", "r3", "--hosts", "node[01-04]", "--run", "fleet")[0] == 3
    serials = [gpu.serial for host in load_verdict(results / "fleet").hosts for gpu in host.gpus]
    assert cli("export", "fleet", "-o", "fleet.csv")[0] == 0
    table = rows(contents("fleet.csv"))
    assert [row["serial"] for row in table if row["check"] == "pcie.h2d"] == serials
    assert "HOST:INDEX" in cli("export", "fleet", "--gpu", "0")[1]
    for host, status in (("node01", 0), ("node02", 3)):
        assert cli("export", "fleet", "--gpu", f"{host}:0", "-o", "card.zip")[0] == 0
        assert sum(serial in contents("card.zip") for serial in serials) == 1
        assert cli("judge", "card.zip")[0] == status
    assert cli("export", "fleet", "--redact", "-o", "shared.zip")[0] == 0
    assert not any(secret in contents("shared.zip") for secret in (*serials, "node0", "node["))
    assert (cli("verify", "shared.zip")[0], cli("judge", "shared.zip")[0]) == (0, 3)
    assert "median of 2 figures from 2 cards" in cli("baseline", "fleet", "-o", "-")[1]
    assert re.search(r"fleet .* node01 .* accept", cli("history", "--serial", serials[0])[1])
