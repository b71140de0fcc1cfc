"""The order, the delivery note and waivers."""

from datetime import timedelta

import pytest

from gpuaccept.judge import judge
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.inventory import Problem
from gpuaccept.model.user_config import gather
from gpuaccept.model.waivers import Waiver
from gpuaccept.pipeline.simulation import simulate
from judge.runs import by_gpu, change, check, device, inventory, run_of, told, with_order

H100 = {"model": "H100 SXM", "count": 1}
A100S = {"model": "A100 PCIe 80GB", "count": 4}


def test_the_example_files_fit_the_simulated_machine(tmp_path):
    given = gather(
        [CONFIG / "examples" / "site.yaml"], {"level": "standard", "burn": "4s"}, tmp_path
    )
    verdict = judge(simulate("hgx-h100", **given))
    assert told(verdict) == [] and verdict.order.reference == "PO-2026-0412"
    rows = {row.item: (row.ordered, row.delivered, row.status) for row in verdict.order.rows}
    assert rows["NVLinks up, GPUs 0-7"] == ("18", "18", "pass")
    assert {row[2] for row in rows.values()} == {"pass"} and len(rows) == 11


def test_an_h100_is_rejected_against_an_order_for_an_h200():
    verdict = judge(with_order(run_of(), {"model": "H200 SXM", "count": 1}))
    assert told(verdict) == [("order_model", "fail", [0])] and by_gpu(verdict) == ["reject"]
    assert "ordered H200 SXM, delivered H100 SXM" in verdict.findings[0].message
    short = judge(with_order(run_of(), {"model": "H200 SXM", "count": 8}))
    assert "ordered 8, delivered 0" in short.findings[0].message


@pytest.mark.parametrize(
    ("term", "finding"),
    [
        ({"memory": "80 GB", "ecc": True, "power_limit": "700 W", "pcie": {"width": 8}}, None),
        ({"count": 2}, ("order_count", "fail", [])),
        ({"memory": "94 GB"}, ("order_mismatch", "fail", [0])),
        ({"ecc": False}, ("order_mismatch", "fail", [0])),
        ({"vbios": "96.00.00.00.00"}, ("order_mismatch", "fail", [0])),
        ({"power_limit": "500 W"}, ("order_mismatch", "fail", [0])),
        ({"pcie": {"generation": 6}}, ("order_pcie", "fail", [0])),
        ({"nvlinks": 18}, ("order_unverified", "error", [0])),  # the guest cannot read them
        ({"hosts": "gpu[01-04]"}, ("order_hosts", "error", [])),
    ],
)
def test_each_term_of_a_line(term, finding):
    assert told(judge(with_order(run_of(), H100 | term))) == ([finding] if finding else [])


@pytest.mark.parametrize(
    ("wanted", "met"),
    [
        *((text, True) for text in (">=580.65", "R580", "<=580", ">=570, <=580.178", "!=580.17")),
        *((text, False) for text in (">=580.200", "58", "<=580.177", ">=580, !=580.178")),
    ],
)
def test_the_driver(wanted, met):
    run = with_order(run_of(), H100, driver=wanted)
    inventory(run).driver_version = "580.178.04"
    assert judge(run).verdict == ("accept" if met else "reject")


def test_a_model_implies_its_memory():
    run = with_order(run_of(), H100)
    device(run).memory_bytes //= 2
    assert told(judge(run)) == [("order_mismatch", "fail", [0])]


def test_more_cards_than_ordered_is_a_mismatch():
    assert told(judge(with_order(run_of("a100-pcie"), A100S | {"count": 3}))) == [
        ("order_count", "fail", [])
    ]


def test_lines_of_one_model_take_the_cards_that_fit_them():
    plain, bridged = A100S | {"count": 2, "ecc": True}, A100S | {"count": 2, "nvlinks": 12}
    assert judge(with_order(run_of("a100-pcie"), plain, bridged)).verdict == "accept"
    verdict = judge(with_order(run_of("a100-pcie"), bridged | {"count": 4}))
    assert told(verdict) == [("order_nvlinks", "fail", [2, 3])]


def test_a_display_card_must_be_left_out_and_a_slow_slot_fails_only_against_the_order():
    line = {"model": "RTX 3090", "count": 1}
    small = device(run_of("workstation"), 0).name
    assert ("order_count", "fail", [0]) in told(judge(with_order(run_of("workstation"), line)))
    for more, findings in (
        ({}, [("slow_slot", "warn", [1])]),
        ({"pcie": {"generation": 3}}, []),
        ({"pcie": {"generation": 4}}, [("order_pcie", "fail", [1])]),
    ):
        run = with_order(run_of("workstation"), line | more, leave_out=small)
        assert told(judge(run)) == findings


def test_an_ordered_power_limit_is_no_warning():
    run = with_order(run_of(), H100 | {"power_limit": "500 W"})
    device(run).power_limit_w = 500
    assert judge(run).verdict == "accept"


def test_peer_access_that_was_ordered():
    line = {"model": "RTX 4090", "count": 2, "peer_access": True}
    assert judge(with_order(run_of("rtx4090-pair"), line)).findings[0].cause == "order_peer_access"
    untested = with_order(run_of("rtx4090-pair", stages="query"), line)
    assert judge(untested).verdict == "incomplete"


def test_an_unlisted_card_is_matched_by_its_whole_name():
    name = device(run_of("unlisted")).name
    for written, verdict in ((name.lower(), "accept"), (f"{name} Ti", "reject")):
        run = with_order(run_of("unlisted"), {"model": written, "count": 1})
        assert judge(run).verdict == verdict


def test_hidden_cards_that_the_order_calls_for_are_missing_unless_a_subset_was_asked_for():
    line = {"model": judge(run_of("container")).hosts[0].gpus[0].model}
    run = with_order(run_of("container"), line | {"count": 8})
    assert told(judge(run)) == [("hidden", "missing", [])]
    run.settings.gpus = ["0", "1"]
    assert judge(run).verdict == "accept"
    assert judge(with_order(run_of("container"), line | {"count": 2})).verdict == "accept"
    assert judge(with_order(run_of("container"), line | {"count": 9})).verdict == "reject"


def test_an_order_does_not_turn_broken_software_into_a_rejection():
    run = with_order(
        run_of("h100", {"kind": "driver_mismatch"}), H100, driver="580", serials=["1234567"]
    )
    assert told(judge(run)) == [("driver_mismatch", "error", [])]
    change(inventory(run), cards=[], problem=Problem(code="no_gpu", message="none was found"))
    assert told(judge(run)) == [("no_gpu", "error", [])]


def test_a_missing_card_is_one_finding_with_an_order():
    run = with_order(run_of("h100", {"kind": "missing_gpu"}), H100, serials=["1650000000001"])
    assert told(judge(run)) == [("missing_gpu", "fail", [0])]


def serials(run):
    return [card.serial for card in inventory(run).cards]


def test_a_serial_that_is_not_on_the_note_rejects_that_card():
    run = run_of("a100-pcie")
    note = [*serials(run)[:3], "1650000000001"]
    verdict = judge(with_order(run, A100S, serials=note))
    assert told(verdict) == [("serial_not_on_note", "fail", [3])]
    assert serials(run)[3] in verdict.findings[0].message


def test_a_serial_that_was_not_found_counts_only_when_all_hosts_are_judged():
    run = run_of("a100-pcie")
    host, own = inventory(run).name, serials(run)
    others = [f"165000000000{n}" for n in range(4)]
    for note, hosts, verdict in (
        (own + others, f"{host},gpu02", "accept"),
        (own + others, None, "accept"),
        (own + others, host, "reject"),
        (own + others[:1], None, "reject"),
        ([*own, "S482913X4A07712"], host, "accept"),  # the server's own
    ):
        assert judge(with_order(run, A100S, serials=note, hosts=hosts)).verdict == verdict


def test_leading_zeros_that_a_spreadsheet_dropped_still_match():
    run = with_order(run_of(), H100, serials=["321629104887"])
    device(run).serial = inventory(run).cards[0].serial = "0321629104887"
    assert judge(run).verdict == "accept"


def test_a_card_without_a_serial_is_left_to_its_label():
    line = {"model": "RTX 4090", "count": 2}
    run = with_order(run_of("rtx4090-pair"), line, serials=["SN2405001", "SN2405002"])
    assert told(judge(run)) == [("serial_unknown", "warn", [0, 1])]


def waived(run, check, days=0, **scope):
    expires = run.info.started.date() + timedelta(days=days)
    waiver = Waiver(
        check=check, scope=scope, reason="a riser is on order", who="ops", expires=expires
    )
    run.criteria.waivers.append(waiver)
    return judge(run)


def narrow():
    return run_of("a100-pcie", {"kind": "pcie_link", "width": 8}, gpus="0,1")


def test_a_waived_failure_stays_visible_and_is_at_best_a_warning():
    verdict = waived(narrow(), "pcie.*", gpus=device(narrow()).serial)
    link = check(verdict, "pcie.link", 0)
    assert (link.status, link.waived_status, link.waiver.who) == ("waived", "fail", "ops")
    assert told(verdict) == [("pcie_link", "waived", [0])]
    assert (verdict.verdict, by_gpu(verdict)) == (
        "accept_with_warnings",
        ["accept_with_warnings", "accept"],
    )


def test_a_waiver_covers_only_the_checks_that_it_names():
    verdict = waived(narrow(), "pcie.h2d")
    assert check(verdict, "pcie.h2d.siblings", 0).status == "waived"
    assert check(verdict, "pcie.link", 0).status == "fail" and verdict.verdict == "reject"


@pytest.mark.parametrize(
    ("scope", "report"),
    [
        ({"days": -1}, ("waiver.expired", "warn")),
        ({"gpus": "1"}, ("waiver.unused", "warn")),
        ({"hosts": "elsewhere"}, ("waiver.unused", "skip")),
    ],
)
def test_a_waiver_that_is_expired_or_misses_is_reported_and_excuses_nothing(scope, report):
    verdict = waived(narrow(), "pcie.*", **scope)
    assert verdict.verdict == "reject" and check(verdict, report[0]).status == report[1]


@pytest.mark.parametrize("kind", ["falls_off_bus", "ecc_error"])
def test_a_stage_that_a_waived_fault_stopped_is_still_not_measured(kind):
    assert waived(run_of("h100", {"kind": kind}), "*").verdict == "incomplete"


def test_what_was_not_measured_cannot_be_waived():
    verdict = waived(run_of("container", {"kind": "hang"}), "*")
    assert verdict.verdict == "incomplete" and check(verdict, "waiver.unused").status == "warn"
