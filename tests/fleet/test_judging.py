"""The checks that only a whole fleet can answer."""

import pytest

from fleet.fleets import host_run, outcomes, serial_of, told
from gpuaccept.judge import judge
from gpuaccept.judge.fleet.members import summarise
from gpuaccept.judge.fleet.verdict import judge_fleet
from gpuaccept.model.fleet import Roster
from gpuaccept.model.order import Order, OrderInForce
from gpuaccept.model.run import Criteria, Run
from gpuaccept.model.waivers import Waiver
from gpuaccept.report.fleet import render_fleet

COMPUTE = {"stages": "compute"}
MEMORY = {"stages": "memory"}
SLOW = {"kind": "slow_memory", "gpu": 0, "factor": 0.5}
STUCK = {"kind": "stuck_bit", "gpu": 0, "at": 0.5, "bit": 3}


def judged(*runs, replaced=(), expected=(), **criteria):
    members = []
    for run in (*replaced, *runs):
        run.criteria = Criteria(**criteria)
        counts = any(run is each for each in runs)
        members.append(summarise(run, judge(run), run.evidence[0].host, "report.html", counts))
    fleet = Run(runs[0].info, runs[0].settings, Criteria(**criteria))
    verdict, overview = judge_fleet(fleet, Roster(expected=list(expected)), members)
    assert all(verdict.checks[f.checks[0]].host == f.host for f in verdict.findings)
    return verdict, render_fleet(fleet, verdict, overview)


def order(serials=None, **terms):
    terms = {"gpus": {"model": "H100 SXM", "count": 1}} | terms
    return OrderInForce(order=Order.model_validate(terms), serials=serials)


def waiver(check, **scope):
    return Waiver(check=check, scope=scope, reason="known", who="ops", expires="2030-01-01")


def test_healthy_hosts_of_two_models_are_accepted():
    pairs = [host_run(number, base="rtx4090-pair") for number in (4, 5)]
    verdict, _ = judged(host_run(1), host_run(2), host_run(3), *pairs)
    assert verdict.verdict == "accept"
    assert sum(check.id == "memory.read.fleet" for check in verdict.checks) == 2
    assert [len(host.gpus) for host in verdict.hosts] == [1, 1, 1, 2, 2]


def test_a_host_that_is_slow_on_every_card_is_found():
    faults = [{"kind": "slow_compute", "gpu": gpu, "factor": 0.85} for gpu in range(4)]
    healthy = [host_run(number, base="a100-pcie", given=COMPUTE) for number in (1, 2)]
    slow = host_run(3, *faults, base="a100-pcie", given=COMPUTE)
    assert judge(slow).verdict != "reject"
    verdict, page = judged(*healthy, slow)
    assert outcomes(verdict) == {"n1": "accept", "n2": "accept", "n3": "reject"}
    assert told(verdict) == [("n3", "slow_host", "fail")]
    gemm = [c for c in verdict.checks if c.id == "gemm.bf16.fleet"]
    assert [(c.host, c.gpus, c.source) for c in gemm] == [("n3", [n], "fleet") for n in range(4)]
    returns = page[page.index("Return list") : page.index("Accepted cards")]
    assert serial_of(slow, 1) in returns
    assert serial_of(healthy[0]) not in returns
    other = host_run(3, unit=4, day=1, base="a100-pcie", given=COMPUTE)
    _, page = judged(*healthy, other, replaced=[slow])
    assert serial_of(slow, 1) in page[page.index("Return list") : page.index("Accepted cards")]


def test_one_slow_card_only_warns_at_the_same_margin():
    fault = {"kind": "slow_compute", "gpu": 0, "factor": 0.86}
    runs = [host_run(1, given=COMPUTE), host_run(2, given=COMPUTE)]
    verdict, _ = judged(*runs, host_run(3, fault, given=COMPUTE))
    assert {(c.host, c.status) for c in verdict.checks if c.id == "gemm.bf16.fleet"} == {
        ("n3", "warn")
    }


def test_the_odd_driver_and_vbios_warn():
    odd = host_run(2)
    odd.evidence[1].device.vbios = "96.00.00.00.01"
    verdict, page = judged(host_run(1), odd, host_run(3, driver_version="590.48.01"))
    assert told(verdict) == [("n2", "mixed_vbios", "warn"), ("n3", "mixed_driver", "warn")]
    assert "590.48.01" in page[page.index("Versions and settings") :]


def test_one_machine_under_two_names_is_incomplete():
    verdict, _ = judged(host_run(1), host_run(2, unit=1), host_run(3))
    assert outcomes(verdict) == {"n1": "incomplete", "n2": "incomplete", "n3": "accept"}
    assert serial_of(host_run(1)) in verdict.findings[0].message


def test_two_cards_with_one_serial_are_rejected():
    first, clone = host_run(1), host_run(2)
    clone.evidence[1].device.serial = serial_of(first)
    assert {cause for _, cause, _ in told(judged(first, clone)[0])} == {"cloned_serial"}


def test_expected_hosts_match_with_or_without_their_domain():
    verdict, _ = judged(host_run(1, host="N1.example.org"), expected=["n1", "n10", "n2"])
    assert list(outcomes(verdict).items()) == [
        ("N1.example.org", "accept"),
        ("n2", "incomplete"),
        ("n10", "incomplete"),
    ]


def test_the_order_counts_hosts_and_serials():
    runs = [host_run(number) for number in (1, 2, 3)]
    serials = list(map(serial_of, runs))
    whole, _ = judged(*runs, order=order(serials, hosts="n[1-3]"))
    assert whole.verdict == "accept"
    assert [(row.ordered, row.delivered) for row in whole.order.rows] == [
        ("3", "3"),
        ("3 serial numbers", "3 found"),
    ]
    short, _ = judged(*runs[:2], order=order(serials, hosts="n[1-3]"))
    assert (short.verdict, outcomes(short)["n3"]) == ("incomplete", "incomplete")
    assert short.order.rows[0].delivered == "2; not counted in n3"
    lacking, _ = judged(*runs, order=order([*serials, "4711"], hosts="n[1-3]"))
    assert told(lacking) == [("", "serial_not_found", "fail")]
    assert "4711" in lacking.findings[0].message


def test_a_note_longer_than_the_fleet_is_not_accepted():
    runs = [host_run(number) for number in (1, 2, 3)]
    assert judged(*runs[:2], order=order(list(map(serial_of, runs))))[0].verdict == "reject"


@pytest.mark.parametrize(
    ("latest", "expected"),
    [
        ({1: 1, 2: 2}, {"n1": "reject", "n2": "accept"}),
        ({1: 2, 2: 1}, {"n1": "accept_with_warnings", "n2": "reject"}),
        ({1: 3, 2: 2}, {"n1": "accept_with_warnings", "n2": "accept"}),
    ],
    ids=["left in place", "moved", "replaced"],
)
def test_wrong_data_stays_with_its_serial(latest, expected):
    runs = [host_run(host, unit=unit, day=1, given=MEMORY) for host, unit in latest.items()]
    verdict, _ = judged(*runs, replaced=[host_run(1, STUCK, given=MEMORY)])
    assert outcomes(verdict) == expected
    assert all(
        host.gpus[0].verdict == "reject" for host in verdict.hosts if host.verdict == "reject"
    )


def test_only_a_waiver_excuses_earlier_wrong_data():
    earlier, latest = host_run(1, STUCK, given=MEMORY), host_run(1, day=1, given=MEMORY)
    verdict, _ = judged(latest, replaced=[earlier], waivers=[waiver("memtest.data")])
    assert told(verdict) == [("n1", "memory_errors", "waived")]


def test_a_retest_clears_a_slow_link():
    earlier = host_run(1, {"kind": "pcie_link", "gpu": 0, "width": 4})
    assert judge(earlier).verdict == "reject"
    assert judged(host_run(1, day=1), replaced=[earlier])[0].verdict == "accept"


def test_a_retest_of_one_card_leaves_the_proof_of_the_others():
    part = host_run(1, base="rtx4090-pair", day=1, given={"stages": "bandwidth", "gpus": "0"})
    verdict, _ = judged(part, replaced=[host_run(1, base="rtx4090-pair")])
    assert (verdict.verdict, verdict.scope.gpus_tested) == ("accept", 2)


@pytest.mark.parametrize("fault", [STUCK, SLOW], ids=["wrong data", "slow"])
def test_a_rejected_card_that_is_gone_stays_on_the_return_list(fault):
    given = MEMORY if fault is STUCK else None
    earlier = host_run(1, fault, given=given)
    verdict, page = judged(host_run(1, unit=3, day=1, given=given), replaced=[earlier])
    assert verdict.verdict == "accept_with_warnings"
    [warning] = [check for check in verdict.checks if check.id == "fleet.departed"]
    assert serial_of(earlier) in warning.message
    assert serial_of(earlier) in page[page.index("Return list") : page.index("Accepted cards")]


def test_a_card_that_passed_before_it_left_is_not_returned():
    replaced = [host_run(1, SLOW), host_run(1, day=1)]
    verdict, _ = judged(host_run(1, unit=3, day=2), replaced=replaced)
    assert {cause for _, cause, _ in told(verdict)} == {"host_replaced"}


@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ({}, {"stages": "query"}, "That was in run n1-unit1-day0."),
        ({"gpus": "0"}, {"gpus": "1"}, "That was in run n1-unit1-day0."),
        (
            {"limits": [{"metric": "pcie.h2d", "fail_below": "99 GB/s"}]},
            {},
            "run n1-unit1-day1 measured 2",
        ),
    ],
)
def test_a_retest_that_could_not_show_the_failure_does_not_clear_it(before, after, why):
    faults, base, given = [SLOW] * ("limits" not in before), "rtx4090-pair", {"stages": "bandwidth"}
    earlier = host_run(1, *faults, base=base, given=given | before)
    verdict, _ = judged(host_run(1, base=base, day=1, given=given | after), replaced=[earlier])
    assert (verdict.verdict, verdict.hosts[0].verdict) == ("reject", "reject")
    assert why in verdict.findings[0].message


def test_a_waiver_is_stale_only_if_no_host_needs_it():
    runs = host_run(1), host_run(2), host_run(3, driver_version="590.48.01")
    verdict, _ = judged(*runs, waivers=[waiver("fleet.driver"), waiver("gemm.*")])
    assert told(verdict) == [("", "stale_waiver", "warn"), ("n3", "mixed_driver", "waived")]
    assert "gemm.*" in verdict.findings[0].message
    assert outcomes(verdict)["n1"] == "accept"


def test_text_from_a_card_stays_text_on_the_page():
    run = host_run(1, {"kind": "slow_memory", "gpu": 0, "factor": 0.5})
    run.evidence[1].device.serial = '"><script>alert(1)</script>'
    _, page = judged(run, host_run(2))
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert "SIMULATED" in page


def test_wrong_data_stays_with_a_card_that_the_retest_leaves_out():
    part = host_run(1, base="rtx4090-pair", day=1, given=MEMORY | {"gpus": "1"})
    verdict, _ = judged(part, replaced=[host_run(1, STUCK, base="rtx4090-pair", given=MEMORY)])
    assert ("n1", "memory_errors", "fail") in told(verdict)


@pytest.mark.parametrize(("driver", "outcome"), [("580.178.04", "reject"), ("590.1", "warnings")])
def test_a_card_must_agree_with_other_hosts_that_have_its_software(driver, outcome):
    odd = host_run(3, given=COMPUTE, driver_version=driver)
    digests = odd.evidence[-1].integrity[-1].digests
    digests["seed 0, wide"] = "0" * 16
    verdict, _ = judged(host_run(1, given=COMPUTE), host_run(2, given=COMPUTE), odd)
    assert [each.endswith(outcome) for each in outcomes(verdict).values()] == [False, False, True]
    assert (("n3", "cards_disagree", "fail") in told(verdict)) == (outcome == "reject")


def test_results_that_no_other_card_gave_are_remembered_after_a_retest():
    odd, others = host_run(3, given=COMPUTE), [host_run(n, given=COMPUTE) for n in (1, 2)]
    odd.evidence[-1].integrity[-1].digests["seed 0, wide"] = "0" * 16
    verdict, _ = judged(*others, host_run(3, day=1, seed=9, given=COMPUTE), replaced=[odd])
    assert told(verdict) == [("n3", "cards_disagree", "fail")]


def test_the_released_questions_are_answered_by_the_ledger():
    from gpuaccept.judge.fleet import attendance, rejections, retests

    runs = host_run(1, STUCK, given=MEMORY), host_run(1, day=1, seed=9, given=MEMORY)
    old, new = (summarise(run, judge(run), "n1", None, run is runs[1]) for run in runs)
    assert [c.id for c in retests.check_retests([new], [old])] == ["memtest.data.earlier"]
    [finding], [card] = judge(runs[0]).findings, old.verdict.hosts[0].gpus
    failure = rejections.Failure(old, finding, old.missed[0], card)
    assert len(rejections.follow_rejections([old, new], [failure])[0]) == 1
    assert len(retests.whereabouts(old, card, retests.cards_present([new]))) == 1
    assert [c.cause for c in attendance.check_levels(host_run(1), [new])] == ["less_tested"]
