"""The server, its drives and its ports on a host's page, and the fleet's map of rails."""

import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from archive.deliveries import FOLDER, having, hosts, part_of, rows
from gpuaccept.judge import judge
from gpuaccept.model.rails import Rail, RailMap, RailPort, RailRow
from gpuaccept.report import rails
from gpuaccept.report.exports.junit import as_junit
from gpuaccept.report.exports.markdown import as_markdown
from gpuaccept.report.exports.table import as_csv
from gpuaccept.report.terminal import print_summary
from report.pages import MARKUP, Parsed, Reported, poisoned
from simulations import simulated

FAULTY = having(
    {"kind": "missing_dimm", "node": 1},
    {"kind": "corrupt_disk", "disk": 3},
    {"kind": "disk_link", "disk": 5},
    {"kind": "port_down", "port": 2},
    {"kind": "slow_path", "port": 6},
    {"kind": "port_errors", "port": 7},
)


def of(run):
    return Reported(run, judge(run))


def faulty_run():
    return hosts(FAULTY, {}, {})[0]


@pytest.fixture(scope="module")
def faulty():
    return of(faulty_run())


def statuses(text, prefix):
    return re.findall(rf"\b({prefix}\d)(?: \w+)? .(Pass|Warn|Fail|Unused)", text)


def test_each_part_has_its_readings_and_its_status(faulty):
    server, network = faulty.text("server"), faulty.text("network")
    assert "8480C Sockets 2 Cores 112" in server and "BIOS 2.4.1" in server
    assert re.search(r"1 .Warn 112 945\.\d GiB [\d.]+ GB/s", server)
    drives = dict(statuses(server, "nvme"))
    assert drives == {f"nvme{n}": "Fail" if n in (3, 5) else "Pass" for n in range(8)}
    assert "Gen4 x2 of Gen4 x4" in server and "DIMMs: needs root" in server
    ports = [status for _, status in statuses(network, "mlx5_")]
    assert ports == ["Pass", "Pass", "Warn", *["Pass"] * 3, "Fail", "Fail", "Unused", "Unused"]
    labels = [part.serial or part.uuid for part in faulty.verdict.hosts[0].parts]
    for label in filter(None, labels):
        assert label in server + network and label in faulty.text("summary")


def test_transfers_show_each_partner_and_the_path(faulty):
    text = faulty.text("between")
    assert "Hosts that met node[1-3]" in text and "did not pass in pairs" in text
    assert re.search(
        r"mlx5_6 .Fail node\d mlx5_6 \d 1\d\d\.\d Gb/s 1\d\d\.\d Gb/s IB, GPUDirect", text
    )
    assert re.search(r"mlx5_7 .Fail symbol_error \d+ Between hosts", faulty.text("part-counters"))


def test_the_cover_and_the_terminal_keep_the_cards_and_send_the_drive_back(faulty, capsys):
    cover, drive = faulty.text("summary"), part_of(faulty.verdict, "node1", "nvme3")
    assert all(f"Accept Keep {gpu.serial}" in cover for gpu in faulty.verdict.hosts[0].gpus)
    assert re.search(rf"Reject Send back [^✓]*? nvme3 {drive.serial} at {drive.pci_address}", cover)
    assert cover.count("Send back") == 1
    print_summary(faulty.verdict, "report.html")
    said = capsys.readouterr().out
    assert re.findall(r"(nvme\d|mlx5_\d), .*: reject", said) == [
        "nvme3",
        "nvme5",
        "mlx5_6",
        "mlx5_7",
    ]
    assert f"disk nvme3: {drive.model}, serial {drive.serial}, PCI {drive.pci_address}" in said


def test_of_several_drives_beneath_a_bad_folder_none_is_kept_or_sent_back():
    run = faulty_run()
    for each in (each for evidence in run.evidence for each in evidence.measurements):
        if "drives" in each.context:
            each.context["drives"] = "nvme2 nvme3"
    cover = of(run).text("summary")
    assert re.search(r"2 . Drive .Reject Find which drive it is[^✓]* nvme2 [^✓]* nvme3 ", cover)
    assert "Send back" not in cover


def test_a_host_with_no_port_has_no_such_section(reported):
    assert {"server", "network", "between"} & reported("accepted").page.sections.keys() == {
        "server"
    }


def test_hostile_text_stays_text_on_the_page(faulty):
    page = Reported(poisoned(faulty.run), poisoned(faulty.verdict)).page
    assert not {tag for tag, _ in page.elements} & {"script", "img", "u"}
    assert not any(name.startswith("on") for _, attrs in page.elements for name in attrs)
    assert all(MARKUP in page.sections[name] for name in ("summary", "server", "network"))


def test_firmwares_text_stays_text_in_exports():
    run, text = faulty_run(), "=1+1 <img src=x> | [a](http://b)\x1b"
    for evidence in run.evidence:
        for disk in evidence.server.disks if evidence.server else ():
            disk.model = disk.firmware = text
            disk.serial = f"@{disk.serial}"
    verdict = judge(run)
    cells = [cell for row in rows(as_csv(verdict)) for cell in row.values()]
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert any(cell.startswith("'=1+1") for cell in cells)
    page = Parsed(MarkdownIt().enable("table").render(as_markdown(verdict)))
    assert not {tag for tag, _ in page.elements} & {"img", "a"}
    suites = ElementTree.fromstring(as_junit(verdict))
    assert any(each.get("value").startswith("=1+1 <img") for each in suites.iter("property"))
    assert FOLDER in as_markdown(verdict)


def rail_map(count, bad):
    def port(host, rail):
        is_bad = bad.get(host) == rail
        return RailPort(
            name=f"mlx5_{rail}",
            state="tested",
            status="fail" if is_bad else "pass",
            gbps=100 + host % 2 if is_bad else 370 + host % 10,
            line_gbps=400,
        )

    rows = [RailRow(host=f"n{h}", ports=[port(h, rail) for rail in range(8)]) for h in range(count)]
    return RailMap(rails=[Rail(name=f"mlx5_{rail}", line_gbps=400) for rail in range(8)], rows=rows)


@pytest.mark.parametrize(("count", "bad", "lines"), [(4, 1, 4), (512, 10, 11), (512, 128, 9)])
def test_a_large_map_joins_like_hosts_and_hides_no_bad_port(count, bad, lines):
    bad = {host * 3: host % 8 for host in range(bad)}
    drawn = rails.drawn(rail_map(count, bad))
    assert (len(drawn.rows), drawn.is_folded) == (lines, lines < count)
    assert sum(len(names) for names, _ in drawn.rows) == count
    marked = {
        (name, rail)
        for names, cells in drawn.rows
        for name in names
        for rail, cell in enumerate(cells)
        if cell.sign == "fail"
    }
    assert marked == {(f"n{host}", rail) for host, rail in bad.items()}
    if drawn.is_folded:
        assert drawn.rows[-1][1][0].text == "370\N{EN DASH}379"


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("switch_error", "reject"), ("slow_allreduce", "reject"), ("bad_sm", "accept")],
)
def test_a_fault_of_the_host_that_names_no_card_is_the_servers(fault, outcome):
    machine = {"base": "hgx-h100", "faults": [{"kind": fault}]}
    verdict = judge(simulated(machine, stages="server,allreduce,burn", burn="1s"))
    [server] = (part for part in verdict.hosts[0].parts if part.kind == "host")
    assert (verdict.verdict, server.verdict) == ("reject", outcome)
