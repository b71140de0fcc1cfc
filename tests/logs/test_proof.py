"""What a log proves, and that none of it is dropped in silence."""

import zipfile

import pytest
from typer.testing import CliRunner

from gpuaccept.cli import app
from gpuaccept.logs import reading
from gpuaccept.model.errors import UsageError
from gpuaccept.model.imported import import_notes
from logs import printing
from logs.printing import EVERY_TOOL, NAME, Imported

TABLE = printing.smi_table([NAME] * 2)
RING, PEERS = printing.nccl(gpus=2), printing.simple_p2p()
UNREAD = {("import.unread_text", "warn")}


def notes(*logs):
    return import_notes(Imported(*logs).evidence[0])


def test_no_line_of_a_known_tool_is_left_over():
    assert (
        notes("".join(f"ops@n1:~$ ./{n}\n{text}" for n, text in EVERY_TOOL.items())).passages == []
    )


@pytest.mark.parametrize(
    "line",
    [
        "memtest: 14 errors found in block 3",
        "Test 7 [Random number sequence] FAILED",
        "GPU 0 failed twice last night.",
        "RuntimeError: CUDA error: unspecified launch failure",
        "Mismatches: 12",
        "stat of device 'a' failed: No such file or directory",
        "The test did not finish: error 700",
        "Triad: 1380.2 GB/s",
        "fryer: all GPUs PASSED",
        "| stress | Failed |",
        "[  812.000001] mce: [Hardware Error]: Machine check events logged",
        "[  812.000001] NVRM: The NVIDIA probe routine failed for 1 device(s).",
        "Mar  4 09:15:00 n1 nv-fabricmanager[12]: detected NVSwitch fatal error 20034 on fid 0",
        "GPU 3 is not detected",
        "Overall: did not pass",
        "No errors on GPU 0, but GPU 1 failed",
        "ECC errors: 0 0 0 14",
        "GPU Memory  Fail - GPU: 0",
        "Couldn't connect to the server",
        "State: Down",
    ],
)
def test_text_like_a_failure_or_a_test_warns_wherever_it_stands(line):
    for known in (TABLE, printing.smi_query(), printing.smi_xml(), printing.nvbandwidth()):
        for log in (f"{known}{line}\n", f"{line}\n{known}"):
            assert Imported(log).troubles() == UNREAD, log


@pytest.mark.parametrize(
    "line",
    [
        "Dear buyer, no errors were found, and nothing failed.",
        "Please tell us if any test fails.",
        "We did not see any failures or Xid errors.",
        "All 8 cards ran for 24 h without errors, and we measured 24 GB/s on the host link.",
        "Did you see errors?",
        "ops@node1:~$ dmesg | grep -i error",
        "errors: 0, failed: 0",
        "12 tests run, 0 failed",
        "Wrote error.log",
        "We have not found any errors, and no card is missing.",
        "ECC errors were not observed.",
        "Tell us if a card is not detected.",
        "Failed: 0 / 12",
        "Route Unhealthy : False, I read",
        "Errors per GPU: 0 0 0 0",
        "All tests passed with no errors.",
        "[    4.100000] blk_update_request: I/O error, dev fd0, sector 0",
        "Link 0: FEC Errors - 0: 9123123",
        "[    4.100000] nvidia: module verification failed: signature missing",
        "Mar  4 09:15:00 node1 systemd[1]: Failed to start Daily apt upgrade.",
    ],
)
def test_prose_prompts_and_a_boot_s_noise_are_shown_and_do_not_warn(line):
    found = Imported(f"{TABLE}{line}\nRegards\n")
    [passage] = import_notes(found.evidence[0]).passages
    assert not found.troubles()
    assert (passage.line, passage.lines) == (TABLE.count("\n") + 1, 2)
    assert passage.unread_text == [" ".join(line.split()), "Regards"]


def test_a_failure_is_found_among_a_tool_s_lines_and_deep_in_a_long_passage():
    within = printing.smi_query().replace("    PCI\n", "selftest FAILED\n    PCI\n")
    assert Imported(within).troubles() == UNREAD
    found = notes(TABLE + "a word\n" * 500 + "it crashed\n" + "a word\n" * 500)
    assert found.unread_lines == 1001 and "it crashed" in found.passages[0].unread_text


@pytest.mark.parametrize("tool", ["dcgm4", "gpu-burn", "hpl", "ibstat", "perftest", "lspci"])
def test_another_program_s_failure_warns_in_the_midst_of_a_tool_s_lines(tool):
    lines = printing.SUPPLIERS_TOOLS[tool].splitlines(keepends=True)
    lines.insert(len(lines) // 2, "memtest: 14 errors found\n")
    assert Imported(TABLE + "".join(lines)).troubles() >= UNREAD


def test_a_kernel_log_without_nvidia_s_driver_is_a_file_like_any_other():
    quiet = "[    1.000000] usb 1-1: new device\n"
    assert not Imported(TABLE, quiet).troubles()
    assert Imported(TABLE, f"{quiet}[    2.000000] mce: [Hardware Error]\n").troubles() == UNREAD


def test_a_kernel_line_that_names_no_gpu_is_not_lost_among_those_that_do():
    log = TABLE + printing.xid(43) + "NVRM: fallen off the bus and is not responding.\n"
    assert Imported(log).troubles() == UNREAD


def test_too_many_runs_of_tools_are_refused(monkeypatch):
    monkeypatch.setattr(reading, "MAX_BLOCKS", 3)
    with pytest.raises(UsageError, match="log2: more than the limit of 3 runs"):
        Imported(TABLE * 2, TABLE * 2)


def test_the_report_shows_dates_printed_figures_and_unread_lines_which_exports_drop(tmp_path):
    log = f"From <x>Examplecorp</x>: it failed\nTue Mar  4 09:15:00 2025\n{TABLE}{PEERS}"
    place = ["--results", str(tmp_path)]
    CliRunner().invoke(app, ["import", "-", "--run", "log", *place], input=log)
    page = (tmp_path / "log/report.html").read_text()
    for words in ("dated 2025-03-04", "printed 244.17 GB/s", "From &lt;x&gt;Examplecorp"):
        assert words in page
    for options in (["--redact"], ["--gpu", "0"]):
        target = tmp_path / f"{len(options)}.zip"
        done = CliRunner().invoke(app, ["export", "log", *options, "-o", str(target), *place])
        assert done.exit_code == 0, done.output
        with zipfile.ZipFile(target) as archive:
            assert not any(b"Examplecorp" in archive.read(name) for name in archive.namelist())


@pytest.mark.parametrize(
    ("log", "date"),
    [
        (
            printing.smi_query().replace("Driver", "Timestamp : Sun Feb  2 10:00:00 2025\nDriver"),
            "2025-02-02",
        ),
        (printing.xid(43, stamp="2025-06-07T08:09:10+0000 n1 kernel: "), "2025-06-07"),
        (printing.xid(43, stamp="Mar  4 09:15:00 n1 kernel: "), "Mar 4"),
        ("Linux n1 6.8.0 #1 SMP Tue Mar 12 04:52:03 UTC 2019 x86_64\n" + TABLE, None),
    ],
    ids=lambda value: "log" if value and "\n" in value else value,
)
def test_a_log_s_date_is_its_own(log, date):
    assert [source.date for source in notes(log).sources] == [date]


@pytest.mark.parametrize(
    ("log", "stage"),
    [
        (TABLE + PEERS.replace("Test passed\n", ""), "p2p"),
        (RING.partition("# Out")[0], "allreduce"),
        (printing.nccl(gpus=2, wrong="N/A"), "allreduce"),
        (RING.replace("validation: 1", "validation: 0"), "allreduce"),
        (f"$ NCCL_P2P_DISABLE=1 ./all_reduce_perf -g 2\n{RING}", "allreduce"),
        ("$ ./nvbandwidth -s\n" + printing.nvbandwidth(), "bandwidth"),
        ("$ ./p2pBandwidthLatencyTest --sm_copy\n" + printing.p2p_test(), "p2p"),
        ("$ ./p2pBandwidthLatencyTest --numElems=1000\n" + printing.p2p_test(), "p2p"),
        (printing.sweep("Unknown"), "sweep"),
        (printing.sweep().replace(" - OK", ""), "sweep"),
        (TABLE.partition("| Processes")[0], "query"),
        ("$ nvidia-smi -i 0\n" + printing.smi_table(), "query"),
    ],
    ids=lambda value: "log" if "\n" in value else value,
)
def test_a_log_that_is_cut_unchecked_or_of_another_method_proves_no_stage(log, stage):
    assert Imported(log, stages=stage).verdict().verdict == "incomplete"


def test_another_tool_s_count_makes_up_for_a_table_s_end():
    found = Imported(TABLE.partition("| Processes")[0], printing.topo(), stages="query")
    assert found.verdict().verdict == "accept"


def one_slow(rate):
    return lambda a, b: rate if 3 in (a, b) else 270


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (printing.nvbandwidth(8, peer=one_slow(180)), "fail"),
        (printing.nvbandwidth(8, peer=one_slow(230)), "warn"),
        (printing.p2p_test(8, one_slow(230)), "pass"),
        (printing.p2p_test(8, one_slow(150)), "fail"),
    ],
    ids=lambda value: "log" if "\n" in value else value,
)
def test_rates_prove_nvlink_and_each_tool_has_its_scatter(log, status):
    checks = Imported(log).verdict().checks
    [check] = [c for c in checks if c.id == "p2p.bandwidth.siblings" and c.gpus == [0, 3]]
    assert check.status == status


def test_a_board_lacks_a_gpu_or_peer_access():
    assert Imported(printing.smi_table([NAME] * 7)).troubles() == {("board.gpus", "warn")}
    assert not Imported(printing.smi_table([NAME] * 4)).troubles()
    assert ("p2p.access", "warn", 0, 1) in Imported(printing.p2p_test(access=False)).troubles()


def test_no_figure_is_compared_with_itself():
    assert not [check for check in Imported(PEERS).verdict().checks if check.against]
    log = printing.nvbandwidth()
    checks = Imported(log).verdict(Imported(f"Here it is again:\n{log}").run).checks
    assert {check.status for check in checks if check.against == "previous" and check.unit} == {
        "skip"
    }
    assert all("repeats" not in each.context for each in Imported(log, log).measurements)
