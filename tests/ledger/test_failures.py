"""No command loses a failure: only a fair pass, a repair or a replacement closes one."""

import pytest

from gpuaccept.archive.files import read_record, write_record
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import IN_PROGRESS, Evidence
from gpuaccept.pipeline.fleet.jobs import start_fleet
from gpuaccept.pipeline.plan import make_plan
from ledger.workshop import causes, closed, outcome, told

SLOW = {"kind": "slow_memory", "gpu": 0, "factor": 0.5}
NARROW = {"kind": "pcie_link", "gpu": 0, "width": 8}
BAD_PAIR = {"kind": "p2p_corrupt", "gpu": 0, "peer": 1}
HUNG_BURN = {"kind": "hang", "gpu": 0, "stage": "burn"}
BANDWIDTH = {"stages": "bandwidth"}
BURN = {"stages": "bandwidth,burn", "burn": "2s"}
ORDER = {"gpus": {"model": "A100 PCIe 80GB", "count": 4}}
TOO_HIGH = [{"metric": "memory.read", "fail_below": "1930 GB/s"}]
LOW = [{"metric": "memory.read", "fail_below": "100 GB/s"}]
OTHER = [{"metric": "pcie.h2d", "fail_below": "1 GB/s"}]


def waiver(check="*", **scope):
    terms = {"reason": "known", "who": "ops", "expires": "2030-01-01"}
    return [{"check": check, "scope": scope} | terms]


def mended(shop, host="n1", **given):
    """A run on the next day, with the faults gone."""
    shop.machine(host)
    shop.next_day()
    return shop.run(host, **given)


def die_in_the_burn(shop, **given):
    """As a power cut leaves a run. The machine has another boot id when it is next seen."""
    run = shop.begin(simulate=shop.machine("n1"), **given)
    for path in run.glob("evidence/n1/gpu*/burn.json"):
        burn = read_record(Evidence, path)
        burn.outcome, burn.notes[IN_PROGRESS] = "failed", True
        write_record(path, burn)
    survey = read_record(Evidence, run / "evidence/n1/inventory.json")
    survey.inventory.boot_id += "-before"
    write_record(run / survey.path, survey)
    return run


@pytest.mark.parametrize(
    "narrowed",
    [
        {"gpus": "0,1,2"},
        {"gpus": "2,3"},
        {"order": {"gpus": {"model": "A100 PCIe 80GB", "count": 3}, "leave_out": "3"}},
    ],
)
@pytest.mark.parametrize(
    ("fault", "verdict"),
    [(BAD_PAIR, "reject"), ({"kind": "hang", "gpu": 0, "stage": "allreduce"}, "incomplete")],
)
def test_leaving_a_card_out_erases_nothing_that_touches_the_rest(shop, narrowed, fault, verdict):
    shop.machine("n1", fault)
    again = shop.judge(shop.run("n1", stages="allreduce"), **narrowed)
    assert outcome(again) == outcome(shop.merge(again)) == verdict


def test_leaving_a_card_out_does_hide_its_own_faults_and_their_symptoms(shop):
    shop.machine("n1", NARROW | {"gpu": 3})
    first = shop.run("n1", stages="p2p,bandwidth")
    assert (outcome(first), outcome(shop.judge(first, gpus="0,1,2"))) == ("reject", "accept")
    summed = shop.judge(shop.run("n1", stages="bandwidth,allreduce"), gpus="0,1,2")
    assert "pcie_link" not in causes(summed) and outcome(summed) != "reject"


def test_a_card_that_is_behind_its_siblings_is_so_when_judged_alone(shop):
    shop.machine("n1", SLOW | {"factor": 0.84})
    first = shop.run(
        "n1",
        limits=[
            {"metric": f"memory.{m}", "fail_below": "1 GB/s"}
            for m in ("read", "write", "copy", "triad")
        ],
        **BANDWIDTH,
    )
    assert {c.against for c in load_verdict(first).checks if c.status == "fail"} == {"siblings"}
    assert outcome(shop.judge(first, gpus="0")) == "reject"


@pytest.mark.parametrize("given_to", ["the fleet", "the run"])
def test_a_waiver_excuses_no_other_host_and_no_later_card(shop, given_to):
    for host in ("n1", "n2"):
        shop.machine(host, SLOW)
    own = {"waivers": waiver(gpus=[0])}
    first = shop.run("n1", **BANDWIDTH, **(own if given_to == "the run" else {}))
    fleet = shop.merge(first, **(own if given_to == "the fleet" else {}))
    assert outcome(fleet) == "accept_with_warnings"
    both = shop.merge(fleet, shop.run("n2", **BANDWIDTH))
    assert told(both) == {("n1", "slow_memory", "waived"), ("n2", "slow_memory", "fail")}
    assert outcome(shop.merge(fleet, shop.run("n1", **BANDWIDTH))) == "accept_with_warnings"
    shop.machine("n1", SLOW, replaced={0: 9})
    assert outcome(shop.merge(fleet, shop.run("n1", **BANDWIDTH))) == "reject"


@pytest.mark.parametrize(
    "scope", ["{gpus: }", "{gpus: ''}", "{hosts: , gpus: [0]}", "", "{subjects: [{name: }]}"]
)
def test_a_blank_scope_is_refused(shop, scope):
    shop.machine("n1", SLOW)
    text = f"check: '*'\nscope: {scope}\nreason: known\nwho: ops\nexpires: 2030-01-01\n"
    (shop.folder / "w.yaml").write_text(text)
    with pytest.raises(UsageError, match=r"waivers\[0\].scope"):
        shop.run("n1", waivers=str(shop.folder / "w.yaml"))


def test_a_stored_waiver_of_every_card_still_opens(shop):
    shop.machine("n1", SLOW)
    first = shop.run("n1", waivers=waiver(hosts="n1"), **BANDWIDTH)
    again = shop.run("n1", waivers=str(first / "waivers.json"), **BANDWIDTH)
    assert outcome(again) == "accept_with_warnings"


@pytest.mark.parametrize(
    ("fault", "cause", "a_repair_does"),
    [
        ({"kind": "ecc_error", "stage": "bandwidth"}, "ecc_error", False),
        ({"kind": "remap_failed"}, "remap_failed", False),
        ({"kind": "falls_off_bus", "stage": "bandwidth"}, "gpu_lost", True),
        ({"kind": "missing_gpu"}, "missing_gpu", True),
        (BAD_PAIR, "p2p_corrupt", True),
    ],
)
def test_a_pass_alone_does_not_close_damage(shop, fault, cause, a_repair_does):
    given = {"stages": "p2p,bandwidth"}
    shop.machine("n1", fault)
    first, day, old = shop.run("n1", **given), shop.next_day(), shop.serials("n1")
    again = mended(shop, **given)
    assert ("n1", cause, "fail") in told(shop.merge(first, again))
    repairs = [{"host": "n1", "action": "Reseated", "date": day}]
    repaired = shop.merge(first, again, repairs=repairs)
    assert outcome(repaired) == ("accept" if a_repair_does else "reject")
    shop.machine("n1", replaced={0: 9})
    gone = next(filter(None, set(old) - set(shop.serials("n1"))), "1650000000001")
    repairs = [{"serial": gone, "replaced_by": shop.serials("n1")[0]}]
    replaced = shop.merge(first, mended(shop, **given), repairs=repairs)
    assert (outcome(replaced), cause in closed(replaced)) == ("accept", True)


@pytest.mark.parametrize(
    ("day", "verdict"),
    [("2026-02-28", "reject"), ("2026-03-02", "accept"), ("2026-03-03", "reject")],
)
def test_a_repair_lies_between_the_failure_and_the_pass(shop, day, verdict):
    shop.machine("n1", BAD_PAIR)
    runs = shop.run("n1", stages="p2p"), mended(shop, stages="p2p")
    repair = {"host": "n1", "action": "Turned ACS off", "date": day}
    assert outcome(shop.merge(*runs, repairs=[repair])) == verdict
    assert outcome(shop.merge(*runs, repairs=[repair | {"host": "n2"}])) == "reject"


def test_a_repair_that_was_on_record_mends_no_later_failure(shop):
    shop.machine("n1", BAD_PAIR)
    repair = {"host": "n1", "action": "Reseated", "recorded": "2026-03-01T08:00:00Z"}
    runs = shop.run("n1", stages="p2p"), mended(shop, stages="p2p")
    assert outcome(shop.merge(*runs, repairs=[repair])) == "reject"


@pytest.mark.parametrize(
    ("retest", "verdict"),
    [
        (BANDWIDTH, "incomplete"),
        (BURN | {"burn": "1s"}, "incomplete"),
        (BURN | {"gpus": "0"}, "incomplete"),
        (BURN, "accept"),
    ],
)
def test_a_hung_burn_needs_one_as_long_of_all_the_cards(shop, retest, verdict):
    shop.machine("n1", HUNG_BURN)
    first = shop.run("n1", **BURN)
    assert outcome(shop.merge(first, mended(shop, **retest), **BANDWIDTH)) == verdict


def test_a_death_under_load_needs_a_repair_and_a_burn(shop):
    died, day = die_in_the_burn(shop, **BURN), shop.next_day()
    repairs = [{"host": "n1", "action": "Replaced a supply", "date": day}]
    brief, resumed = shop.run("n1", **BANDWIDTH), shop.resume(died)
    assert causes(resumed) == causes(shop.merge(died, resumed)) == {"died"}
    assert "died" in causes(shop.merge(died, brief, repairs=repairs, **BANDWIDTH))
    assert closed(shop.merge(resumed, repairs=repairs)) == {"died"}
    later = [repairs[0] | {"date": shop.next_day()}]
    assert outcome(shop.judge(resumed, repairs=later)) == "incomplete"
    assert outcome(shop.resume(resumed, repairs=later)) == "accept"


def test_an_earlier_pass_does_not_cover_a_burn_that_nobody_saw_end(shop):
    shop.machine("n1")
    first = shop.run("n1", **BURN)
    assert outcome(shop.merge(first, die_in_the_burn(shop, **BURN))) == "incomplete"


@pytest.mark.parametrize(("passes", "verdict"), [(1, "incomplete"), (8, "accept")])
def test_one_pass_does_not_clear_a_crash_at_eight(shop, passes, verdict):
    shop.machine("n1", {"kind": "crash", "stage": "memory"}, base="h100")
    first = shop.run("n1", stages="memory", memory_passes=8)
    again = mended(shop, stages="memory", memory_passes=passes)
    assert outcome(shop.merge(first, again, memory_passes=1)) == verdict


@pytest.mark.parametrize("limits", [[], OTHER, LOW])
def test_no_other_limit_clears_a_failure(shop, limits):
    shop.machine("n1")
    first = shop.run("n1", limits=TOO_HIGH, **BANDWIDTH)
    assert outcome(shop.merge(first, mended(shop, limits=limits, **BANDWIDTH))) == "reject"
    assert outcome(shop.resume(first, limits=limits)) == "reject"
    fleet = shop.merge(first, limits=limits)
    assert outcome(fleet) == outcome(shop.judge(fleet, limits=OTHER)) == "reject"


def test_a_looser_limit_in_the_retest_does_not_clear_a_shipped_one(shop):
    shop.machine("n1", SLOW, base="h100")
    loose = [
        {"metric": f"memory.{m}", "fail_below": "1 GB/s"}
        for m in ("read", "write", "copy", "triad")
    ]
    runs = shop.run("n1", **BANDWIDTH), shop.run("n1", limits=loose, **BANDWIDTH)
    assert (outcome(runs[1]), outcome(shop.merge(*runs))) == ("accept_with_warnings", "reject")


def test_judging_again_does_replace_the_limits_that_it_is_asked_to(shop):
    shop.machine("n1")
    first = shop.run("n1", limits=TOO_HIGH, **BANDWIDTH)
    for run in (first, shop.resume(first), shop.merge(first, limits=TOO_HIGH)):
        again = shop.judge(run, limits=LOW)
        assert outcome(again) == outcome(shop.merge(again)) == "accept"


def test_resuming_an_old_pass_does_not_make_it_the_newest(shop):
    shop.machine("n1")
    monday = shop.run("n1", **BANDWIDTH)
    shop.machine("n1", SLOW)
    shop.next_day()
    tuesday = shop.run("n1", **BANDWIDTH)
    shop.next_day()
    for copy in (shop.resume(monday), shop.judge(monday)):
        assert outcome(copy) == "accept"
        assert told(shop.merge(tuesday, copy)) == {("n1", "slow_memory", "fail")}


@pytest.mark.parametrize("stage", ["burn", "sweep"])
def test_a_card_that_comes_back_from_a_crash_at_x8_is_found(shop, stage):
    shop.machine("n1", {"kind": "crash", "stage": stage})
    first = shop.run("n1", stages=f"bandwidth,{stage}", burn="2s")
    shop.machine("n1", NARROW)
    assert ("n1", "pcie_link", "fail") in told(shop.resume(first))


def test_resuming_burns_all_the_cards_again_and_says_what_it_closed(shop):
    shop.machine("n1", HUNG_BURN)
    first = shop.run("n1", **BURN)
    shop.machine("n1")
    assert told(shop.resume(first, stages="query")) == {("n1", "timeout", "error")}
    resumed = shop.resume(shop.resume(first, burn="1s"), burn="2s")
    assert ("burn", (0, 1, 2, 3), 2) in shop.done
    assert (outcome(resumed), closed(resumed)) == ("accept", {"timeout"})


def test_a_stored_burn_of_one_card_after_the_others_is_no_burn_of_all(shop):
    run = shop.begin(simulate=shop.machine("n1"), **BURN)
    alone = read_record(Evidence, run / "evidence/n1/gpu0/burn.json")
    write_record(run / alone.path, alone.model_copy(update={"alongside": []}))
    assert causes(shop.judge(run)) == {"not_together"}
    assert outcome(shop.resume(run)) == "accept"


def test_resuming_keeps_a_rejection_or_says_what_closed_it(shop):
    shop.machine("n1", {"kind": "slow_compute", "factor": 0.5}, base="h100")
    first = shop.run("n1", stages="burn", burn="2s")
    shop.machine("n1")
    assert outcome(shop.resume(first)) == outcome(shop.resume(first, seed=1, burn="1s")) == "reject"
    longer = shop.resume(first, burn="3s")
    assert (outcome(longer), closed(longer)) == ("accept", {"slow_compute"})


def test_waived_wrong_data_stays_waived_after_a_longer_resume(shop):
    shop.machine("n1", {"kind": "stuck_bit"}, base="h100")
    first = shop.run("n1", stages="memory", waivers=waiver("memtest.data"))
    shop.machine("n1")
    assert told(shop.resume(first, memory_passes=2)) == {("n1", "memory_errors", "waived")}


def test_one_replay_in_a_stage_that_then_fails_does_not_stick(shop):
    first = shop.begin(simulate=shop.machine("n1", {"kind": "crash"}), **BANDWIDTH)
    crashed = read_record(Evidence, first / "evidence/n1/gpu0/bandwidth.json")
    crashed.health[0].after.pcie_replays += 1
    write_record(first / crashed.path, crashed)
    shop.machine("n1")
    assert outcome(shop.resume(first)) == "accept"


def test_a_retest_among_cards_as_slow_does_not_close_a_failure_against_siblings(shop):
    shop.machine("n1", *(SLOW | {"gpu": gpu, "factor": 0.86} for gpu in (0, 1)))
    runs = shop.run("n1", **BANDWIDTH), shop.run("n1", gpus="0,1", **BANDWIDTH)
    assert told(shop.merge(*runs)) == {("n1", "slow_memory", "fail")}


def test_a_limit_of_the_order_needs_a_figure_of_every_card(shop):
    shop.machine("n1")
    order = ORDER | {"limits": LOW}
    runs = shop.run("n1", stages="memory,sweep"), shop.run("n1", gpus="0", **BANDWIDTH)
    fleet = shop.merge(*runs, order=order)
    assert told(fleet) == {("n1", "less_tested", "missing")}
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == "accept"


def test_a_fleets_failure_outlasts_its_limit_until_it_is_judged_without(shop):
    shop.machine("n1")
    strict = shop.merge(shop.run("n1", **BANDWIDTH), limits=TOO_HIGH)
    loose = shop.merge(shop.merge(strict, limits=LOW))
    assert outcome(loose) == outcome(shop.judge(loose)) == "reject"
    assert outcome(shop.judge(loose, limits=LOW)) == "accept"


def test_another_previous_run_erases_no_regression(shop):
    shop.machine("n1", base="h100")
    good = shop.run("n1", **BANDWIDTH)
    shop.machine("n1", SLOW | {"factor": 0.93})
    dropped, as_slow = shop.run("n1", previous=str(good), **BANDWIDTH), shop.run("n1", **BANDWIDTH)
    for command in (shop.merge, shop.resume):
        made = command(dropped, previous=str(as_slow))
        assert outcome(made) == "reject"
        assert outcome(shop.judge(made, previous=str(as_slow))).startswith("accept")


def test_a_later_order_with_no_burn_does_not_lift_the_first_ones(shop):
    shop.machine("n1")
    short = shop.run("n1", order=ORDER | {"burn": "3s"}, **BURN)
    assert causes(shop.merge(short, shop.run("n1", order=ORDER, **BURN))) == {"burn_short"}


def test_a_resumed_fleets_waiver_excuses_no_host_that_joins(shop):
    machine = shop.machine("n1", SLOW)
    fleet = shop.merge(shop.run("n1", **BANDWIDTH), waivers=waiver(gpus=[0]))
    given = {"resume": str(fleet), "hosts": "n2", "simulate": machine, "results": str(shop.results)}
    [kept] = load_run(start_fleet(make_plan(given))).criteria.waivers
    assert kept.scope.hosts == "n1" and kept.scope.gpus[0].startswith("GPU-")


def test_a_waiver_for_hosts_to_come_holds_for_them_and_for_no_new_card(shop):
    for host in ("n1", "n2"):
        shop.machine(host, SLOW)
    fleet = shop.merge(shop.run("n1", **BANDWIDTH), waivers=waiver(hosts="n[1-2]", gpus=[0]))
    assert outcome(shop.merge(fleet, shop.run("n2", **BANDWIDTH))) == "accept_with_warnings"
    shop.machine("n1", SLOW, replaced={0: 9})
    assert outcome(shop.merge(fleet, shop.run("n1", **BANDWIDTH))) == "reject"


def test_a_hang_stays_in_its_slot_when_the_card_is_swapped(shop):
    shop.machine("n1", HUNG_BURN)
    first = shop.run("n1", **BURN)
    shop.machine("n1", replaced={0: 9})
    assert causes(shop.merge(first, shop.run("n1", **BURN | {"burn": 1}), burn=1)) == {"timeout"}
    assert closed(shop.merge(first, shop.run("n1", **BURN))) == {"timeout"}


def test_a_repair_of_a_card_does_not_account_for_its_being_swapped(shop):
    shop.machine("n1", {"kind": "stuck_bit"})
    first, old = shop.run("n1", stages="memory"), shop.serials("n1")[0]
    shop.machine("n1", replaced={0: 9})
    repairs = [{"serial": old, "action": "Reseated"}]
    assert causes(shop.merge(first, shop.run("n1", stages="memory"), repairs=repairs)) == {
        "rejected_and_gone"
    }


def test_a_subset_does_not_meet_an_order_for_all_the_cards(shop):
    for host in ("n1", "n2"):
        shop.machine(host)
    runs = shop.run("n1", **BURN), shop.run("n2", gpus="0", **BURN)
    fleet = shop.merge(*runs, order=ORDER)
    assert told(fleet) == {("n2", "less_tested", "missing")}
    rest = shop.merge(fleet, shop.run("n2", gpus="1,2,3", **BURN))
    assert "no burn stage of all its cards together" in load_verdict(rest).findings[0].message
    assert outcome(shop.merge(fleet, *shop.retests(fleet))) == "accept"


def test_a_fleet_that_was_narrowed_narrows_no_other_host(shop):
    shop.machine("n1")
    shop.machine("n2", SLOW | {"gpu": 2})
    fleet = shop.merge(shop.run("n1", **BANDWIDTH), gpus="0")
    assert outcome(shop.merge(fleet, shop.run("n2", **BANDWIDTH))) == "reject"


def test_a_pass_under_another_driver_is_no_proof(shop):
    shop.machine("n1")
    first = shop.run("n1", **BANDWIDTH)
    shop.machine("n1", driver_version="590.48.01")
    assert causes(shop.merge(first, shop.run("n1", stages="query"))) == {"less_tested"}


def test_a_limit_looser_than_the_orders_warns_and_shows_both(shop):
    shop.machine("n1")
    run = shop.run("n1", order=ORDER | {"limits": TOO_HIGH}, limits=LOW, **BANDWIDTH)
    for verdict in map(load_verdict, (run, shop.merge(run))):
        [finding] = verdict.findings
        assert (verdict.verdict, finding.cause) == ("accept_with_warnings", "looser_than_order")
        assert "100.0 GB/s by the settings, and below 1930 GB/s by the order" in finding.message
        terms = {t.required: (t.source, t.status) for t in verdict.terms if t.item == "Memory read"}
        assert terms == {
            "at least 1930 GB/s": ("order", "warn"),
            "at least 100.0 GB/s": ("config", "pass"),
        }
    stricter = shop.judge(run, order=ORDER | {"limits": [LOW[0] | {"fail_below": "50 GB/s"}]})
    assert outcome(stricter) == "accept"


def test_a_retest_under_a_laxer_order_does_not_clear_the_first_ones_terms(shop):
    shop.machine("n1")
    strict = {"gpus": ORDER["gpus"] | {"vbios": "1.0"}}
    runs = shop.run("n1", order=strict, **BANDWIDTH), mended(shop, order=ORDER, **BANDWIDTH)
    assert outcome(shop.merge(*runs)) == "reject"
    assert outcome(shop.merge(*runs, order=ORDER)) == "accept"


def test_a_retests_own_order_cannot_leave_a_failed_card_out(shop):
    shop.machine("n1", {"kind": "stuck_bit", "gpu": 1})
    three = {"gpus": ORDER["gpus"] | {"count": 3}, "leave_out": "1"}
    runs = [shop.run("n1", stages="memory", order=order) for order in (ORDER, three)]
    assert told(shop.merge(*runs)) == {("n1", "memory_errors", "fail")}
    assert outcome(shop.merge(*runs, order=three)) == "accept"


def test_a_failed_card_cannot_hide_in_a_slot_that_was_not_tested(shop):
    shop.machine("n1", {"kind": "stuck_bit", "gpu": 1})
    runs = [shop.run("n1", stages="memory")]
    shop.machine("n1", replaced={1: 2})
    shop.machine("n2", replaced={1: 1})
    runs += [shop.run("n1", stages="memory"), shop.run("n2", stages="memory", gpus="0")]
    assert ("n2", "memory_errors", "fail") in told(shop.merge(*runs))


def test_another_command_closes_a_sites_error_only_on_record(make_run, write_yaml):
    broken, sound = ({"hpl": {"command": [name]}} for name in ("false", "true"))
    first = make_run(simulate="h100", stages="hpl", site_stages=broken)
    second = make_run(resume=first.name, site_stages=sound)
    assert causes(second) == {"command_failed"}
    repairs = write_yaml("repairs.yaml", [{"host": "h100", "action": "Corrected the command"}])
    assert outcome(make_run(evidence=second.name, repairs=repairs)) == "accept"


def test_narrowing_does_not_let_a_lone_burn_close_a_hang_among_all(shop):
    shop.machine("n1", HUNG_BURN)
    fleet = shop.merge(shop.run("n1", **BURN), mended(shop, gpus="0", **BURN))
    narrowed = shop.judge(fleet, gpus="0")
    assert causes(narrowed) == {"timeout"}
    assert outcome(shop.merge(narrowed, *shop.retests(narrowed), gpus="0")) == "accept"
