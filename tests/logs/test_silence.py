"""Files, ports and words that must neither pass in silence nor raise a false alarm."""

import pytest

from gpuaccept.model.imported import import_notes
from gpuaccept.report.exports.redaction import Redactor
from logs import printing
from logs.printing import NAME, Imported, xid
from logs.test_suppliers import TABLE, outcome

WARNED = "accept_with_warnings"
UP, DOWN = "ACTIVE", "DOWN"


@pytest.mark.parametrize(
    ("text", "lines", "verdict"),
    [
        ("", 0, "accept"),
        ("Dear buyer,\nthe logs are attached.\n", 2, "accept"),
        ("fryer: 3 errors on card 1\n", 1, WARNED),
        ("Triad: 1380.2 GB/s\n", 1, WARNED),
        ("Unidirectional P2P=Enabled Bandwidth Matrix (GB/s)\n", 0, WARNED),
    ],
)
def test_a_file_that_no_reader_knows_is_unread_text_beside_others(text, lines, verdict):
    for logs, name in (((TABLE, text), "log2"), ((text, TABLE), "log1")):
        found = Imported(*logs, stages="query")
        assert found.verdict().verdict == verdict
        assert import_notes(found.evidence[0]).unread_lines == lines
        assert any("Nothing in" in c.message and name in c.message for c in found.checks("skip"))


@pytest.mark.parametrize(
    "line",
    [
        "Result: NG",
        "| Burn-in | NOK |",
        "Fan 3: bad",
        "GPU 2 is dead.",
        "Card 4 is defective",
        "| Overall Health | Warning |",
        "U U D D U U",
        "GPU 1 Thermal violations totaling 9.0 seconds",
        "1024 256 float max -1 12.8 0.08 0.14 0",
        "LinkState:..........Down",
        "NVML: Unable to retrieve NVLink information as all links are inActive",
        "NVRM: GPU does not have the necessary power cables connected.",
        "[ 9.000001] NVRM: Assertion failed: Reset required [NV_ERR_RESET_REQUIRED]",
        "[  +0.000008] pcieport 0000:00:03.0: AER: device recovery failed",
    ],
)
def test_other_words_for_a_failure_warn(line):
    assert outcome(f"{TABLE}{line}\n")[0] == outcome(TABLE, f"{line}\n")[0] == WARNED


@pytest.mark.parametrize(
    "line",
    [
        "Result (OK/NG): OK",
        "OK: 8, NG: 0",
        "Started syslog-ng for NG-RAN",
        "No card is defective.",
        "RX errors 0 dropped 0 overruns 0",
        "DevCtl: Report errors: Correctable- Non-Fatal- Fatal-",
        "U U U U _ _",
        "Thermal violations: 0",
        "networks, this configuration will fail.",
        "[  +0.000008] nvidia: module verification failed",
    ],
)
def test_their_healthy_likes_do_not(line):
    assert outcome(TABLE, f"{line}\n") == ("accept", set())


@pytest.mark.parametrize("tool", [printing.ibv_devinfo, printing.rdma_link, printing.ibdev2netdev])
def test_a_port_that_is_down_warns_unless_it_may_be_unused(tool):
    for states in ([UP, UP, UP, DOWN], [DOWN]):
        assert outcome(TABLE + tool(states)) == (WARNED, {("port_down",)})
    assert outcome(TABLE + tool([UP, UP, DOWN, DOWN])) == ("accept", set())


def test_infiniband_without_addresses_is_no_fault():
    log = printing.ibdev2netdev([DOWN] * 2) + "mlx5_2 port 1 ==> eth0 (Up)\n"
    assert outcome(TABLE + log) == ("accept", set())


def test_only_ports_with_rates_hold_the_network_stage():
    brief, asked = printing.ibv_devinfo(verbose=False), {"stages": "query,network"}
    assert outcome(TABLE, brief, **asked)[0] == "incomplete"
    assert outcome(TABLE, printing.ibdev2netdev(), **asked)[0] == "incomplete"
    for logs in ([printing.ibv_devinfo()], [brief, printing.ibstat()]):
        found = Imported(TABLE, *logs, **asked)
        assert found.verdict().verdict == "accept"
        ports = found.evidence[-1].network.ports
        assert [(port.model, port.rate_gbps) for port in ports] == [("MT4123", 200)] * 2


def test_virtual_functions_of_two_chips_may_differ_in_firmware():
    log = printing.ibstat([("Active", 200)] * 3).replace("MT4123", "MT4126")
    assert outcome(TABLE, log.replace("20.39", "22.35", 1))[0] == "accept"
    assert outcome(TABLE, log.replace("20.39", "20.35", 1))[0] == WARNED


@pytest.mark.parametrize(
    ("number", "verdict", "cards"),
    [(43, WARNED, 2), (31, WARNED, 2), (48, "reject", 2), (79, "reject", 3)],
)
def test_an_xid_of_a_gpu_that_no_other_log_lists_adds_only_a_lost_card(number, verdict, cards):
    found = Imported(TABLE, xid(number, gpu=5), stages="query")
    assert (found.verdict().verdict, len(found.devices)) == (verdict, cards)
    [check] = (c for c in found.verdict().checks if c.id == "health.xid")
    assert f"Xid {number}" in check.message and "0000:67:00.0" in check.message


def test_such_a_gpu_hides_no_switch_s_error():
    log = xid(43, gpu=5) + "SXid (PCI:0000:c3:00.0): 20034, Fatal, Link 12\n"
    assert ("switch_fault",) in outcome(TABLE, log)[1]


def dcgm(own, gpu, message):
    table = printing.dcgm_table(status=gpu, message=message)
    row = next(line for line in table.splitlines() if "| memory " in line)
    return TABLE + table.replace(row, row.replace(gpu, own))


@pytest.mark.parametrize(
    ("own", "gpu", "message", "verdict", "cause"),
    [
        ("Warn", "Fail", "Something is odd", WARNED, "test_warned"),
        ("Fail", "Skip", "Enforced power limit on GPU 1 is low", "incomplete", "tool_failed"),
        ("Fail", "Fail", "Detected XID 31. Look this XID up", "reject", "test_failed"),
        ("Fail", "Fail", "Recovery action: 3. End persistence mode", "reject", "needs_reset"),
    ],
)
def test_dcgm_4_s_rows_are_read_together(own, gpu, message, verdict, cause):
    found, findings = outcome(dcgm(own, gpu, message))
    assert (found, {each[0] for each in findings}) == (verdict, {cause})


def test_redaction_takes_addresses_from_a_tool_s_message_and_leaves_versions():
    addresses = ("10.20.30.40", "fd00:12::3:ff22", "::ffff:10.20.30.41")
    said = f"No host engine at {' or '.join(addresses)}."
    found = Imported(printing.smi_table([NAME] * 2) + printing.dcgm_json(4, "pcie", "Fail", said))
    run = found.run
    run.evidence[0].inventory.libraries["cublas"] = "12.4.5.8"
    verdict = found.verdict()
    assert all(each in repr([verdict, run]) for each in addresses)
    copy = repr(Redactor(verdict, [run]).copy([verdict, run]))
    assert "10.20.30" not in copy and "ff22" not in copy
    assert "12.4.5.8" in copy and "0000:17:00.0" in copy


@pytest.mark.parametrize(
    ("failure", "healthy"),
    [
        ("Item 7 is incorrect", "Incorrect Configuration : N/A"),
        ("Checked 900 values: 3 wrong results", "Wrong results: 0"),
        ("The test did not complete", "The test did complete"),
        ("GPU 3 stopped responding", "No GPU stopped responding"),
        ("Solid Bits : testing 12FAILURE: 0x1 != 0x0", "Solid Bits : ok"),
        ("\u6d4b\u8bd5FAILED", "\u6d4b\u8bd5OK"),
        ("Pending : Yes", "Pending : No"),
        ("Reset Required : Yes", "Reset Required : No"),
        ("SRAM Threshold Exceeded : Yes", "SRAM Threshold Exceeded : No"),
        ("Double Bit ECC : 12", "Double Bit ECC : 0"),
        ("media_errors : 512", "media_errors : 0"),
        ("critical_warning : 0x4", "critical_warning : 0"),
        ("Critical Warning: 0x04", "Critical Warning: 0x00"),
        ("Critical Comp. Temperature Time: 9", "Critical Comp. Temperature Time: 0"),
        ("Status : Upper Critical", "Upper critical : 50.000"),
        ("9 | Power Supply AC lost | Asserted", "9 | Presence detected | Asserted"),
        (
            "[ 9.000001] pcieport 0000:00:03.1: PCIe Bus Error: severity=Correctable",
            "[ 9.000001] pcieport 0000:00:03.1: AER: enabled with IRQ 27",
        ),
        (
            "[ 9.000001] NVRM: poll: Timed out waiting for FSP command queue",
            "[ 9.000001] NVRM: GPU0 Assertion failed: status == NV_OK",
        ),
        (
            "May 1 10:00:01 n1 systemd[1]: nvidia-fabricmanager.service: Main process exited",
            "May 1 10:00:01 n1 systemd[1]: motd-news.service: Main process exited",
        ),
        (
            "May 1 10:00:01 n1 nhc[41]: GPU 1 has uncorrectable errors",
            "May 1 10:00:01 n1 nhc[41]: GPU 1 has no errors: PASS",
        ),
    ],
)
def test_a_line_that_was_picked_from_a_tool_s_output_warns_only_of_a_failure(failure, healthy):
    assert outcome(TABLE, f"{failure}\n") == (WARNED, {("text_unread",)})
    assert outcome(TABLE, f"{healthy}\n") == ("accept", set())
