"""One card's pack, and redacted copies, of runs that hold other cards' faults and other runs."""

import re
import zipfile
from urllib.parse import unquote

import pytest

from gpuaccept.archive.folder import copy_run, create_run, find_run, load_run, load_verdict
from gpuaccept.judge import judge
from gpuaccept.model.run import Parent
from gpuaccept.model.verdict import UNTROUBLED, Repaired
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.finished import exporting
from gpuaccept.report.exports.one_gpu import narrow
from gpuaccept.report.exports.redaction import Redactor

BAD_SM = {"kind": "bad_sm", "gpu": 1, "sm": 7}
NARROW_LINK = {"kind": "pcie_link", "gpu": 2, "width": 8}
CORRUPT = {"kind": "p2p_corrupt", "gpu": 0, "peer": 1}
WAIVER = {"check": "pcie.*", "who": "ops", "expires": "2999-01-01"}


@pytest.fixture
def host(filed, measured):
    """A sealed run of four cards."""

    def make(name, number, *faults, stages="compute", **machine):
        machine = {"host": f"node0{number}", "unit": number, "faults": list(faults)} | machine
        return filed(name, measured("a100-pcie", {"stages": stages}, **machine))

    return make


@pytest.fixture
def zipped(cli, results):
    """An export's folder, and all its names and text."""

    def export(run, *words):
        status, said = cli("export", run, "-o", "out.zip", *words)
        assert status == 0, said
        with zipfile.ZipFile("out.zip") as archive:
            text = "".join(name + archive.read(name).decode() for name in archive.namelist())
        folder = find_run("out.zip", results)
        assert dead_links(folder) == []
        return folder, text

    return export


def dead_links(folder):
    return [
        link
        for page in folder.rglob("report.html")
        for link in re.findall(r'<a href="([^#"][^"]*)"', page.read_text())
        if not (page.parent / unquote(link)).is_file()
    ]


def cards(folder):
    return load_verdict(folder).hosts[0].gpus


def troubled(verdict):
    return [check for check in verdict.checks if check.status not in UNTROUBLED]


def test_a_pack_holds_nothing_of_other_hosts(cli, host, zipped, write_yaml):
    runs = [host(f"r{n}", n, NARROW_LINK, stages="bandwidth") for n in (1, 2, 3)]
    serials = [gpu.serial for run in runs for gpu in cards(run)]
    lines = [
        {"model": "A100 PCIe 80GB", "count": 4, "hosts": "node[01-04]"},
        {"model": "H100 SXM", "count": 8, "hosts": "other9"},
    ]
    note = [*serials, "1659999999999"]
    order = write_yaml(
        "order.yaml", {"hosts": "node[01-04],other9", "gpus": lines, "serials": note}
    )
    waivers = [
        WAIVER | {"reason": "a private matter", "scope": {"hosts": "node01"}},
        WAIVER
        | {"reason": "as on node03", "scope": {"hosts": "node[02-03]", "gpus": serials[6::4]}},
    ]
    cli(
        "merge", *runs, "--order", order, "--waivers", write_yaml("w.yaml", waivers), "--run", "all"
    )
    pack, text = zipped("all", "--gpu", "node02:2")
    secrets = ["node01", "node03", "node04", "node[", "other9", "H100 SXM", "private", *note]
    assert [secret for secret in secrets if secret in text] == [serials[6]]
    [waiver] = load_run(pack).criteria.waivers
    assert (waiver.reason, waiver.scope.hosts) == ("as on withheld", "node02")
    assert load_verdict(pack).terms == []


@pytest.mark.parametrize(("gpu", "causes"), [(2, ["pcie_link"]), (3, []), (0, ["p2p_corrupt"])])
def test_a_pack_holds_nothing_of_other_cards_faults(
    filed, measured, zipped, write_yaml, gpu, causes
):
    line = {"model": "A100 PCIe 80GB", "count": 4, "pcie": "Gen4 x16"}
    given = {"stages": "p2p,bandwidth,allreduce", "order": write_yaml("o.yaml", {"gpus": [line]})}
    whole = load_verdict(filed(run=measured("a100-pcie", given, faults=[CORRUPT, NARROW_LINK])))
    assert "allreduce.data" in {check.id for check in troubled(whole)}
    pack, text = zipped("run", "--gpu", gpu)
    verdict, evidence = load_verdict(pack), load_run(pack).evidence
    assert [finding.cause for finding in verdict.findings] == causes
    assert verdict.verdict == ("reject" if causes else "accept")
    assert all(gpu in check.gpus and len(check.gpus) < 3 for check in troubled(verdict))
    assert "allreduce" not in {each.stage for each in evidence}
    assert not (pack / "logs" / "allreduce.log").exists()
    wrong = {tuple(record.gpus) for each in evidence for record in each.integrity if record.errors}
    assert wrong == ({(0, 1), (1, 0)} if gpu == 0 else set())
    widths = {s.pcie_width for e in evidence for h in e.health.values() for s in h.samples}
    assert (8 in widths, "Gen4 x8" in text) == (gpu == 2, gpu == 2)
    assert [row.status for row in verdict.order.rows].count("fail") == (gpu == 2)


def test_a_check_that_two_findings_share_is_in_neither_cards_pack(measured):
    run = measured(
        "a100-pcie", {"stages": "compute,allreduce"}, faults=[BAD_SM, BAD_SM | {"gpu": 2}]
    )
    verdict = judge(run)
    shared = next(at for at, check in enumerate(verdict.checks) if check.id == "allreduce.data")
    verdict.checks[shared].status = "fail"
    machine = verdict.hosts[0]
    for finding in verdict.findings:
        finding.checks = [at for at in finding.checks if at != shared]
    for blamed, is_kept in ((1, True), (2, False)):
        next(f for f in verdict.findings if f.gpus == [blamed]).checks.append(shared)
        pack, own = narrow(run, verdict, machine, machine.gpus[1])
        assert ("allreduce.data" in {check.id for check in troubled(own)}) == is_kept
        assert ("allreduce" in {each.stage for each in pack.evidence}) == is_kept


def renumber(run, order):
    """As after a reboot that found the same cards in another order."""
    devices = {each.gpu: each.device for each in run.evidence if each.device}
    names = {n: (device.serial, device.uuid) for n, device in devices.items()}
    for index, card in enumerate(run.evidence[0].inventory.cards):
        card.serial, card.uuid = devices[index].serial, devices[index].uuid = names[order[index]]
    return run


def test_a_pack_has_the_run_that_shows_the_failure_where_the_card_then_was(
    cli, host, filed, measured, zipped, results
):
    bad = cards(host("monday", 1, BAD_SM))[1]
    again = measured("a100-pcie", {"stages": "compute"}, host="node01", unit=1)
    filed("tuesday", renumber(again, [0, 3, 2, 1]))
    assert cli("merge", "monday", "tuesday", "--run", "all")[0] == 3
    pack, _ = zipped("all", "--gpu", "node01:3")
    name = "evidence/node01/gpu1/compute.json"
    assert (pack / name).read_bytes() == (results / "monday" / name).read_bytes()
    verdict = load_verdict(pack)
    assert [(gpu.index, gpu.serial, gpu.verdict) for gpu in cards(pack)] == [
        (1, bad.serial, "reject")
    ]
    assert [finding.gpus for finding in verdict.findings] == [[1]]
    assert cli("judge", "out.zip")[0] == 3


@pytest.mark.parametrize("is_recorded", [False, True])
def test_a_card_that_has_left_is_packed_by_its_serial(cli, host, zipped, write_yaml, is_recorded):
    old, new = cards(host("monday", 1, BAD_SM)), cards(host("tuesday", 1, unit=9))
    repairs = write_yaml("repairs.yaml", [{"host": "node01", "replaced": "baseboard"}])
    cli("merge", "monday", "tuesday", "--run", "all", *["--repairs", repairs] * is_recorded)
    pack, text = zipped("all", "--gpu", old[1].serial)
    assert [gpu.serial for gpu in old + new if gpu.serial in text] == [old[1].serial]
    verdict = load_verdict(pack)
    assert (verdict.verdict, [f.cause for f in verdict.findings]) == ("reject", ["bad_sm"])
    assert [each.serial for each in verdict.repairs] == [old[1].serial] * is_recorded
    assert cli("judge", "out.zip")[0] == 3


def test_a_card_that_only_the_fleet_found_slow_is_not_accepted_from_its_pack(
    cli, filed, measured, zipped, results
):
    slow = [{"kind": "slow_compute", "gpu": gpu, "factor": 0.85} for gpu in range(4)]
    for name, number, unit in (("a", 1, 1), ("b", 2, 2), ("monday", 3, 3), ("tuesday", 3, 9)):
        machine = {"host": f"node0{number}", "unit": unit, "faults": slow * (unit == 3)}
        filed(name, measured("a100-pcie", {"stages": "compute"}, **machine))
    cli("merge", "a", "b", "monday", "tuesday", "--run", "all")
    monday = load_verdict(results / "monday")
    assert monday.verdict != "reject"
    pack, _ = zipped("all", "--gpu", monday.hosts[0].gpus[0].serial)
    assert load_verdict(pack).verdict == "reject"
    assert cli("judge", "out.zip")[0] == 4


def test_a_redacted_fleet_keeps_the_failure_of_an_earlier_run(cli, host, zipped):
    serials = [gpu.serial for gpu in cards(host("monday", 1, BAD_SM))]
    host("tuesday", 1)
    assert cli("merge", "monday", "tuesday", "--run", "all")[0] == 3
    copy, text = zipped("all", "--redact")
    assert [secret for secret in ("node01", *serials) if secret in text] == []
    assert (copy / "earlier" / "redacted-host-1" / "001" / "SHA256SUMS").is_file()
    assert (cli("verify", "out.zip")[0], cli("judge", "out.zip")[0]) == (0, 3)


def test_a_redacted_fleet_keeps_its_repairs_and_its_closed_findings(cli, host, zipped, write_yaml):
    old, new = cards(host("monday", 1, BAD_SM)), cards(host("tuesday", 1, unit=9))
    serials = {"serial": [c.serial for c in old], "replaced_by": [c.serial for c in new]}
    repairs = write_yaml("repairs.yaml", [serials | {"host": "node[01-02]"}])
    assert cli("merge", "monday", "tuesday", "--repairs", repairs, "--run", "all")[0] == 0
    copy, text = zipped("all", "--redact")
    assert [gpu.serial for gpu in old + new if gpu.serial in text] == []
    assert "node0" not in text and "node[" not in text
    [closed] = load_verdict(copy).closed
    assert closed.report == "earlier/redacted-host-1/001/report.html"
    assert cli("judge", "out.zip")[0] == 0


def test_a_resumed_run_is_packed_and_redacted_with_the_run_that_it_resumed(
    cli, host, measured, zipped, results
):
    monday = host("monday", 1, BAD_SM)
    again = measured("a100-pcie", {"stages": "compute"}, host="node01", unit=1)
    again.info.name, again.info.parent = "resumed", Parent(run="monday", relation="resumed")
    folder = create_run(results, again)
    copy_run(monday, folder / "earlier" / "node01" / "001")
    assert finish_run(folder).verdict == "reject"
    assert 'href="earlier/node01/001/report.html"' in (folder / "report.html").read_text()
    pack, _ = zipped("resumed", "--gpu", "1")
    name = "evidence/node01/gpu1/compute.json"
    assert (pack / name).read_bytes() == (monday / name).read_bytes()
    assert cli("judge", "out.zip")[0] == 3
    assert "node01" not in zipped("resumed", "--redact")[1]
    assert cli("judge", "out.zip")[0] == 3


def test_a_redacted_fleet_keeps_what_it_was_compared_with(cli, filed, measured, zipped):
    for name, faults in (("old", []), ("new", [{"kind": "slow_memory", "gpu": 0, "factor": 0.88}])):
        filed(name, measured(host="node01", faults=faults))
        assert cli("merge", name, "--run", f"{name}-fleet")[0] == 0
    assert cli("compare", "old-fleet", "new-fleet", "--run", "both")[0] == 3
    assert "node01" not in zipped("both", "--redact")[1]
    assert cli("judge", "out.zip")[0] == 3


def test_redaction_covers_repairs_and_the_folders_of_earlier_runs(measured):
    run = measured(host="earlier", faults=[NARROW_LINK | {"gpu": 0}])
    verdict = judge(run)
    serial = verdict.hosts[0].gpus[0].serial
    verdict.repairs = [Repaired(serial=f"00{serial}", replaced_by="1659999999999")]
    verdict.repairs[0].host = "rack[1-2]"
    verdict.repairs[0].action = "swapped for 1659999999999"
    verdict.findings[0].report = "earlier/earlier/001/report.html"
    copy = Redactor(verdict, [run]).copy(verdict)
    [repair] = copy.repairs
    assert repair.host == "redacted-host-2,redacted-host-3"
    assert repair.serial == copy.hosts[0].gpus[0].serial == "redacted-serial-1"
    assert repair.replaced_by == "redacted-serial-2" and repair.action.endswith(repair.replaced_by)
    assert copy.findings[0].report == "earlier/redacted-host-1/001/report.html"


def test_a_fleets_pdf_links_to_no_file(cli, host, monkeypatch, tmp_path):
    monkeypatch.setattr(exporting, "render_pdf", lambda page, paper: page.encode())
    cli("merge", host("a", 1), host("b", 2, BAD_SM), "--run", "all")
    assert cli("export", "all", "-o", "all.pdf")[0] == 0
    assert re.findall(r'<a href="([^#])', (tmp_path / "all.pdf").read_text()) == []
