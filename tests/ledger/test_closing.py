"""Doing what the reports print closes a delivery."""

import csv
import shlex
from itertools import pairwise

import pytest

from gpuaccept.archive.folder import load_verdict
from gpuaccept.model.errors import UsageError
from gpuaccept.model.repairs import read_repairs
from gpuaccept.pipeline.finished.exporting import export_run
from gpuaccept.pipeline.finished.standing import standing_of
from gpuaccept.pipeline.fleet.jobs import hosts_to_measure
from gpuaccept.pipeline.plan import make_plan
from ledger.workshop import causes, closed, outcome, told

PLAN = {"stages": "p2p,bandwidth,memory,compute,allreduce,burn", "burn": "2s"}
BANDWIDTH = {"stages": "bandwidth"}
ORDER = {"gpus": {"model": "A100 PCIe 80GB", "count": 4}}
SLOW = {"kind": "slow_memory", "gpu": 1, "factor": 0.5}


def retest_of(run):
    return shlex.split(load_verdict(run).findings[0].retest)


RETESTED = [  # each with the stages that it shows in, or that its retest may need
    (SLOW, "bandwidth,memory"),
    ({"kind": "pcie_link", "gpu": 2}, PLAN["stages"]),
    ({"kind": "pcie_replays", "gpu": 2}, "bandwidth,burn"),
    ({"kind": "slow_compute", "gpu": 3, "factor": 0.8}, "compute,burn"),
    ({"kind": "p2p_slow", "gpu": 0, "peer": 1}, "p2p,allreduce"),
    ({"kind": "p2p_corrupt", "gpu": 0, "peer": 1}, "p2p,allreduce,burn"),
    ({"kind": "nvlinks_down", "gpu": 0}, "p2p"),
    ({"kind": "power_brake"}, "compute,burn"),
    ({"kind": "power_limit"}, "compute"),
    ({"kind": "mixed_vbios"}, "memory"),
    ({"kind": "remap_pending"}, "memory"),
    ({"kind": "falls_off_bus", "stage": "memory"}, "memory,allreduce,burn"),
    ({"kind": "missing_gpu", "gpu": 3}, "memory,allreduce"),
    ({"kind": "hang", "stage": "p2p"}, "p2p"),
    ({"kind": "crash", "stage": "allreduce"}, "memory,allreduce"),
    ({"kind": "busy"}, "memory,allreduce"),
    ({"kind": "driver_mismatch"}, "memory,allreduce"),
]


@pytest.mark.parametrize(("fault", "stages"), RETESTED, ids=[each["kind"] for each, _ in RETESTED])
def test_the_printed_retest_shows_the_fault_while_it_lasts_and_then_closes_it(shop, fault, stages):
    shop.machine("n1")
    shop.machine("n2", fault)
    plan = PLAN | {"stages": stages}
    order = {"order": ORDER} if fault["kind"] in ("missing_gpu", "driver_mismatch", "busy") else {}
    fleet = shop.merge(shop.run("n1", **plan), shop.run("n2", **plan), **order)
    assert outcome(fleet) != "accept"
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == outcome(fleet)
    shop.machine("n2")
    repairs = [{"host": "n2", "action": "Reseated", "date": shop.next_day()}]
    done = shop.merge(fleet, *shop.retests(fleet), repairs=repairs)
    assert (outcome(done), told(done)) == ("accept", set())
    assert closed(done) >= {
        cause for host, cause, status in told(fleet) if host and status == "fail"
    }
    assert hosts_to_measure(make_plan({"resume": str(done)})) == []


def test_a_host_that_is_only_slow_beside_the_fleet_has_a_retest_that_closes_it(shop):
    slow = [{"kind": "slow_compute", "gpu": gpu, "factor": 0.85} for gpu in range(4)]
    for host, faults in (("n1", []), ("n2", []), ("n3", slow)):
        shop.machine(host, *faults)
    fleet = shop.merge(*(shop.run(host, stages="compute") for host in shop.machines))
    assert (
        told(fleet)
        == told(shop.merge(fleet, *shop.retests(fleet)))
        == {("n3", "slow_host", "fail")}
    )
    shop.machine("n3")
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == "accept"


def test_the_retest_has_the_regression_limits_and_the_passes(shop):
    shop.machine("n1", base="h100")
    given = {"stages": "bandwidth,memory", "memory_passes": 3}
    before = shop.run("n1", **given)
    shop.machine("n1", SLOW | {"gpu": 0, "factor": 0.96})
    after = shop.run("n1", previous=str(before), regression={"memory.*": {"limit": "3%"}}, **given)
    assert [outcome(run) for run in (after, *shop.retests(after))] == ["reject", "reject"]
    shop.machine("n1", {"kind": "crash", "stage": "memory"})
    assert retest_of(shop.run("n1", **given))[-2:] == ["--memory-passes", "3"]


def test_the_retest_of_a_sites_own_level_runs(shop):
    levels = {"night": {"stages": "memory,burn", "burn": "3s", "memory_passes": 2}}
    shop.machine("n1", {"kind": "driver_mismatch"})
    first = shop.run("n1", level="night", levels=levels, host="rack4")
    shop.machine("n1")
    assert outcome(shop.merge(first, *shop.retests(first))) == "accept"


def test_an_order_may_demand_a_burn(shop):
    shop.machine("n1")
    first = shop.run("n1", order=ORDER | {"burn": "3s"}, stages="burn", burn="2s")
    assert told(first) == {("n1", "burn_short", "missing")}
    [term] = (each for each in load_verdict(first).terms if each.item == "Burn")
    assert (term.required, term.worst, term.status) == ("3 s", "2 s", "missing")
    assert outcome(shop.resume(first, burn="3s")) == "accept"
    alone = (shop.run("n1", gpus=str(gpu), stages="burn", burn="3s") for gpu in range(4))
    assert outcome(shop.merge(first, *alone)) == "incomplete"
    fleet = shop.merge(first, *shop.retests(first))
    assert outcome(fleet) == "accept"
    assert [each.worst for each in load_verdict(fleet).terms if each.item == "Burn"] == ["3 s"]


@pytest.fixture
def delivered(shop):
    """Two hosts against a delivery note. A card of the first has a stuck bit."""
    shop.machine("n1", {"kind": "stuck_bit", "gpu": 1})
    shop.machine("n2")
    order = ORDER | {"hosts": "n[1-2]", "serials": shop.serials("n1") + shop.serials("n2")}
    runs = (shop.run(host, stages="p2p,memory") for host in shop.machines)
    return shop.merge(*runs, order=order), shop.serials("n1")


@pytest.mark.parametrize("record", ["baseboard", "with its serials", "card by card"])
def test_the_delivery_note_follows_a_replaced_baseboard(shop, delivered, record):
    fleet, old = delivered
    shop.machine("n1", unit=9)
    new, board = shop.serials("n1"), {"host": "n1", "replaced": "baseboard"}
    [retest] = shop.retests(fleet)
    unrecorded = shop.merge(fleet, retest)
    assert {"serial_not_on_note", "rejected_and_gone"} <= causes(unrecorded)
    repairs = {
        "baseboard": [board],
        "with its serials": [board | {"replaced_by": new[::-1]}],
        "card by card": [{"serial": a, "replaced_by": b} for a, b in zip(old, new, strict=True)],
    }
    verdict = load_verdict(shop.merge(unrecorded, repairs=repairs[record]))
    assert verdict.verdict == "accept"
    assert [(each.serial, each.replaced_by) for each in verdict.repairs] == [
        *zip(old, new, strict=True)
    ]
    assert [[card.serial for card in each.cards] for each in verdict.closed] == [[old[1]]]


def test_only_the_failed_card_of_a_board_that_left_is_to_be_returned(shop, delivered):
    fleet, old = delivered
    shop.machine("n1", unit=9)
    order = ORDER | {"serials": shop.serials("n1") + shop.serials("n2")}
    again = shop.merge(fleet, *shop.retests(fleet), order=order)
    assert outcome(again) == "accept_with_warnings"
    overview = (again / "overview.json").read_text()
    assert [serial for serial in old if serial in overview] == [old[1]]


def test_a_record_does_not_stand_in_for_the_new_card_or_its_test(shop, delivered):
    fleet, old = delivered
    shop.machine("n1", replaced={1: 9})
    repairs = [{"serial": old[1], "replaced_by": shop.serials("n1")[1]}]
    assert "memory_errors" in causes(shop.merge(fleet, repairs=repairs))
    brief = shop.merge(fleet, shop.run("n1", stages="memory"), repairs=repairs)
    assert told(brief) == {("n1", "less_tested", "missing")}
    mistyped = [{"serial": old[1], "replaced_by": "1650000000009"}]
    assert "replacement_unseen" in causes(shop.merge(brief, repairs=mistyped))
    assert outcome(shop.merge(brief, *shop.retests(brief))) == "accept"


def test_a_failure_follows_its_card_to_another_host(shop, delivered):
    fleet, _ = delivered
    shop.machine("n1", replaced={1: 2})
    shop.machine("n2", replaced={1: 1})
    swapped = shop.merge(fleet, *(shop.run(host, stages="p2p,memory") for host in shop.machines))
    assert told(swapped) == {("n2", "memory_errors", "fail")}
    [finding] = load_verdict(swapped).findings
    assert (swapped / finding.report).samefile(swapped / "earlier/n1/001/report.html")


def test_a_waiver_that_is_needed_no_more_leaves_a_plain_accept(shop):
    shop.machine("n1", SLOW)
    waivers = [{"check": "memory.*", "reason": "known", "who": "ops", "expires": "2030-01-01"}]
    fleet = shop.merge(shop.run("n1", **BANDWIDTH), waivers=waivers)
    shop.machine("n1")
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == "accept"


def test_fleets_with_different_plans_ask_for_both_in_either_order(shop):
    for host in ("n1", "n2"):
        shop.machine(host)
    plans = {"n1": BANDWIDTH, "n2": {"stages": "memory"}}
    fleets = [shop.merge(shop.run(host, **plan), **plan) for host, plan in plans.items()]
    expected = {(host, "less_tested", "missing") for host in plans}
    assert told(shop.merge(*fleets)) == told(shop.merge(*fleets[::-1])) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("{serial: 1}", "give the 'action'"),
        ("{action: Reseated}", "give the 'serial' of the part, or the 'host'"),
        ("{serial: 1.65E+12, replaced_by: 2}", "a spreadsheet has rounded"),
        ("{serial: [1, 2], replaced_by: 3}", "one 'serial' for each"),
        ("{serial: 1, replaced_by: 01}", "cannot replace itself"),
        ("[{serial: 1, replaced_by: 2}, {serial: 1, replaced_by: 3}]", "1 is replaced by two"),
        ("{replaced: baseboard}", "give the 'host'"),
        ("{host: n1, action: x, date: 12/01/2027}", "date"),
        ("{host: n1, actoin: x}", "unknown key 'actoin'"),
    ],
)
def test_a_bad_record_is_refused_with_its_reason(tmp_path, text, message):
    (tmp_path / "repairs.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_repairs(tmp_path / "repairs.yaml")


def test_exports_state_the_limits_that_were_applied(shop):
    shop.machine("n1")
    own, agreed = ([{"metric": "memory.read", "fail_below": f"{n} GB/s"}] for n in (111, 222))
    first = shop.run("n1", stages="bandwidth,memory", limits=own)
    fleet = shop.merge(first, shop.run("n1", stages="memory"), limits=agreed)
    for gpu in (None, "2"):
        rows = csv.DictReader(export_run(fleet, "csv", shop.folder / "a.csv", gpu).open())
        limits = [row["fail_below"] for row in rows if row["check"] == "memory.read"]
        assert limits == ["222.0"] * (1 if gpu else 4)


def test_history_says_what_is_open_against_a_card_whose_last_run_passed(shop, delivered):
    fleet, old = delivered
    shop.machine("n1")
    shop.retests(fleet)
    assert list(standing_of(shop.results, old[1])) == ["Open: Memory loses data (run run001)"]
    assert list(standing_of(shop.results, old[3])) == ["No failure in its own runs is open."]
    shop.merge(fleet, repairs=[{"serial": old[1], "replaced_by": "1650000000009"}])
    assert list(standing_of(shop.results, old[1]))[-1] == "Replaced by 1650000000009"


def test_a_new_baseboard_closes_a_missing_gpu_and_takes_its_place_on_the_note(shop):
    shop.machine("n1")
    order = ORDER | {"serials": shop.serials("n1")}
    runs = [shop.run("n1", **BANDWIDTH)]
    for faults, unit in (([{"kind": "missing_gpu", "gpu": 3}], 1), ([], 9)):
        shop.machine("n1", *faults, unit=unit)
        runs.append(shop.run("n1", **BANDWIDTH))
    repairs = [{"host": "n1", "replaced": "baseboard"}]
    assert outcome(shop.merge(*runs, order=order, repairs=repairs)) == "accept"
    assert closed(shop.merge(*runs[1:], repairs=repairs)) == {"missing_gpu"}


def test_a_card_may_come_back_from_repair_in_place_of_its_loan(shop):
    runs, serials = [], []
    for faults, replaced in (([SLOW], {}), ([], {1: 9}), ([], {})):
        shop.machine("n1", *faults, replaced=replaced)
        runs.append(shop.run("n1", **BANDWIDTH))
        serials.append(shop.serials("n1")[1])
    repairs = [{"serial": old, "replaced_by": new} for old, new in pairwise(serials)]
    assert outcome(shop.merge(*runs, repairs=repairs)) == "accept"


def test_a_lost_gpu_that_has_moved_is_repaired_where_it_is(shop):
    shop.machine("n1", {"kind": "falls_off_bus", "stage": "bandwidth"})
    first = shop.run("n1", **BANDWIDTH)
    shop.machine("n1", replaced={0: 2})
    shop.machine("n2", replaced={0: 1})
    fleet = shop.merge(first, *(shop.run(host, **BANDWIDTH) for host in shop.machines))
    assert told(fleet) == {("n2", "gpu_lost", "fail")}
    assert outcome(shop.merge(fleet, repairs=[{"host": "n2", "action": "Reseated"}])) == "accept"


def test_a_fleet_of_some_cards_says_so_among_its_terms(shop):
    shop.machine("n1")
    fleet = shop.merge(shop.run("n1", **BANDWIDTH), order=ORDER, gpus="0")
    assert load_verdict(fleet).terms[0].worst == "4, of which 3 not tested"


@pytest.mark.parametrize(
    ("more", "verdict"),
    [
        ({}, "incomplete"),
        ({"date": "2026-03-03"}, "incomplete"),
        ({"replaced_by": "1650000000009"}, "incomplete"),
        ({"date": "2026-02-20"}, "accept"),
    ],
)
def test_a_new_baseboard_must_have_been_tested(shop, more, verdict):
    shop.machine("n1")
    run, repairs = shop.run("n1", **BANDWIDTH), [{"host": "n1", "replaced": "baseboard"} | more]
    assert {outcome(command(run, repairs=repairs)) for command in (shop.merge, shop.judge)} == {
        verdict
    }


def test_a_sibling_is_no_replacement_and_an_unknown_serial_is_told(shop, delivered):
    fleet, old = delivered
    shop.machine("n1", replaced={1: 9})
    repairs = [
        {"serial": old[1], "replaced_by": old[0]},
        {"serial": "123456", "action": "Reseated"},
    ]
    again = shop.merge(fleet, *shop.retests(fleet), repairs=repairs)
    assert "replacement_unseen" in causes(again)
    assert "On record as repaired, and in no run: 123456" in load_verdict(again).scope.not_tested


@pytest.mark.parametrize("more", [{"burn": "2s"}, {"gpus": ORDER["gpus"] | {"peer_access": True}}])
def test_a_retest_against_the_order_can_pass_by_itself(shop, more):
    shop.machine("n1", SLOW | {"factor": 0.92})
    order = ORDER | {"limits": [{"metric": "memory.read", "fail_below": "1700 GB/s"}]} | more
    first = shop.run("n1", order=order, stages="p2p,bandwidth,burn", burn="2s")
    assert list(map(outcome, shop.retests(first))) == ["reject"]
    shop.machine("n1")
    [retest] = shop.retests(first)
    assert outcome(retest) == outcome(shop.merge(first, retest)) == "accept"


def test_a_waiver_of_a_new_card_is_not_stale_once_its_paths_failure_is_closed(shop):
    shop.machine("n1", {"kind": "p2p_corrupt", "gpu": 0, "peer": 1})
    first, old = shop.run("n1", stages="p2p"), shop.serials("n1")[0]
    shop.machine("n1", replaced={0: 9})
    new = shop.serials("n1")[0]
    waiver = {"check": "p2p.data", "reason": "known", "who": "ops", "expires": "2030-01-01"}
    given = {
        "waivers": [waiver | {"scope": {"gpus": [new]}}],
        "repairs": [{"serial": old, "replaced_by": new}],
    }
    assert outcome(shop.merge(first, shop.run("n1", stages="p2p"), **given)) == "accept"


def test_no_retest_names_a_card_that_is_on_record_as_replaced(shop):
    shop.machine("n1")
    first, old = shop.run("n1", gpus="1,2,3", **BANDWIDTH), shop.serials("n1")[0]
    shop.machine("n1", replaced={0: 9})
    repairs = [{"serial": old, "replaced_by": shop.serials("n1")[0]}]
    fleet = shop.merge(first, order=ORDER, repairs=repairs)
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == "accept"
