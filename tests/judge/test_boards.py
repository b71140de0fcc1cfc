"""Whole boards: their GPUs, links and fabric, and what one card does not say."""

from datetime import timedelta

import pytest

from gpuaccept.judge import judge
from gpuaccept.judge.case import Case
from gpuaccept.judge.ledger.entries import entry_of
from gpuaccept.model.evidence import REVISION_NOTE
from gpuaccept.model.inventory import Link, NvLink, Problem, SwitchError
from gpuaccept.model.repairs import Repair
from judge.runs import (
    artifact,
    by_gpu,
    change,
    check,
    device,
    figure,
    inventory,
    run_of,
    told,
    with_order,
)

RECOVERING = "route recovery in progress"
FATAL = SwitchError(number=20034, switch="0000:05:00.0", fatal=True, t=7.5)


def board(*faults, base="hgx-h100"):
    return run_of(base, *faults, stages="query")


def snapshots(run, gpu, *stages):
    for evidence in run.evidence:
        if (health := evidence.health.get(gpu)) and (not stages or evidence.stage in stages):
            yield from (health.before, health.after)


def keep(run, count):
    del inventory(run).cards[count:]
    run.evidence = [each for each in run.evidence if (each.gpu or 0) < count]
    return run


def wired_directly(down_to=None):
    """A board of four, with six links from each GPU to each other."""
    run = keep(board(), 4)
    for gpu in range(4):
        peers = [other for other in range(4) if other != gpu]
        for link in device(run, gpu).nvlinks:
            peer = peers[link.link // 6]
            change(link, remote="gpu", remote_address=device(run, peer).pci_address)
            link.active = down_to not in (gpu, peer)
    return run


def unlist(run, name="NVIDIA X900"):
    for card in inventory(run).cards:
        change(card, name=name, pci_id="3fff")
        change(device(run, card.index), name=name, pci_id="3fff")
    return run


@pytest.mark.parametrize("base", ["hgx-h100", "hgx-b200", "cloud-h100"])
def test_a_gpu_that_reports_no_links_beside_siblings_that_do(base):
    run = board({"kind": "nvlinks_absent", "gpu": 1}, base=base)
    assert told(judge(run)) == [("nvlinks_down", "fail", [1])]
    verdict = judge(with_order(run, {"model": device(run).name, "count": 8, "nvlinks": 18}))
    assert (check(verdict, "order.nvlinks", 1).status, len(verdict.findings)) == ("fail", 1)


def test_a_board_that_reports_no_links_is_rejected_unless_in_a_guest():
    run = board(*({"kind": "nvlinks_absent", "gpu": gpu} for gpu in range(8)))
    assert by_gpu(judge(run)) == ["reject"] * 8
    inventory(run).virtualisation = "kvm"
    assert judge(run).verdict == "accept"


@pytest.mark.parametrize(
    ("name", "state", "verdict"),
    [
        ("NVIDIA X900", "completed", "reject"),
        ("NVIDIA X900 SXM7", None, "accept_with_warnings"),
        ("NVIDIA X900", "not started", "accept"),
    ],
)
def test_unlisted_cards_with_every_link_down(name, state, verdict):
    run = unlist(board(), name)
    for gpu in range(8):
        links = [NvLink(link=number, active=False) for number in range(18)]
        change(device(run, gpu), nvlinks=links, fabric_state=state)
    assert judge(run).verdict == verdict


def test_seven_gpus_warn_whichever_are_tested():
    run = board({"kind": "gpu_absent", "gpu": 3})
    assert told(judge(run)) == [("board_short", "warn", [])]
    run.settings.gpus = ["0"]
    assert told(judge(run)) == [("board_short", "warn", [])]


@pytest.mark.parametrize("partial", [{"virtualisation": "kvm"}, {"container": True}])
def test_part_of_a_board_is_right_in_a_guest_or_a_container(partial):
    run = keep(board(), 7)
    change(inventory(run), **partial)
    assert judge(run).verdict == "accept"


def test_an_order_decides_the_count_and_a_card_left_out_is_counted():
    assert judge(with_order(keep(board(), 7), {"model": "H100", "count": 7})).verdict == "accept"
    assert check(judge(run_of("hgx-h100", stages="query", gpus="2")), "board.gpus").value == 8


def test_four_gpus_are_a_board_only_if_wired_to_each_other():
    assert told(judge(keep(board(), 4))) == [("board_short", "warn", [])]
    assert judge(wired_directly()).verdict == "accept"


@pytest.mark.parametrize(("state", "code"), [("unusable", "mig"), ("unusable", "cuda_error")])
def test_links_to_a_gpu_in_mig_mode_leave_its_neighbours_incomplete(state, code):
    run = wired_directly(down_to=3)
    change(inventory(run).cards[3], state=state, problem=Problem(code=code, message="MIG is on"))
    run.evidence = [each for each in run.evidence if each.gpu != 3]
    with_order(run, {"model": "H100", "count": 4, "nvlinks": 18})
    assert judge(run).verdict == "incomplete"
    assert ("far_end", "error", [0, 1, 2]) in told(judge(run))
    device(run, 0).nvlinks[0].active = False
    assert by_gpu(judge(run))[:2] == ["reject", "incomplete"]


def test_modules_whose_links_are_optional_may_be_on_an_adapter():
    run = keep(wired_directly(), 2)
    for gpu in (0, 1):
        change(device(run, gpu), name="Tesla V100-SXM2-16GB", pci_id="1db1", sm_count=80)
        change(device(run, gpu), compute_capability="7.0", memory_bytes=16 * 2**30)
        change(device(run, gpu), memory_bus_bits=4096, nvlinks=device(run, gpu).nvlinks[:6])
    assert judge(run).verdict == "accept"


def test_on_a_direct_board_only_the_gpu_without_links_is_rejected():
    assert by_gpu(judge(wired_directly(down_to=2))) == [*["incomplete"] * 2, "reject", "incomplete"]


@pytest.mark.parametrize(
    ("fields", "finding"),
    [
        ({"fabric_state": "not started"}, ("fabric_failed", "fail")),
        ({"fabric_state": None}, ("fabric_failed", "fail")),
        ({"fabric_status": "Insufficient Resources"}, ("fabric_failed", "fail")),
        ({"fabric_faults": ["unhealthy route"]}, ("fabric_degraded", "fail")),
        ({"fabric_faults": [RECOVERING, "degraded bandwidth"]}, ("fabric_degraded", "fail")),
        ({"fabric_faults": [RECOVERING]}, ("fabric_degraded", "warn")),
    ],
)
def test_one_gpus_place_in_the_fabric(fields, finding):
    run = board()
    change(device(run, 5), **fields)
    assert told(judge(run)) == [(*finding, [5])]


def test_a_board_on_which_no_gpu_has_registered():
    run = board()
    for gpu in range(8):
        device(run, gpu).fabric_state = "not started"
    assert told(judge(run)) == [("fabric_down", "fail", list(range(8)))]


DURING = [
    ({"nvlinks_up": 11}, "health.nvlinks_lost", "nvlink_errors", "fail"),
    ({"nvlinks_up": None}, "health.nvlinks_lost", "nvlink_errors", "fail"),
    ({"recovery_action": "reset the GPU"}, "health.recovery", "needs_reset", "fail"),
    ({"recovery_action": "drain and reset the GPU"}, "health.recovery", "needs_reset", "warn"),
    ({"fabric_faults": ["unhealthy route"]}, "health.fabric", "fabric_degraded", "fail"),
    ({"fabric_faults": [RECOVERING]}, "health.fabric", "fabric_degraded", "warn"),
]


@pytest.mark.parametrize(("fields", "id", "cause", "status"), DURING)
def test_what_appears_during_a_stage_counts_at_that_stage(fields, id, cause, status):
    run = run_of("container")
    for counters in (artifact(run, "compute", 1).health[1].after, *snapshots(run, 1, "burn")):
        change(counters, **fields)
    verdict = judge(run)
    assert told(verdict) == [(cause, status, [1])]
    assert check(verdict, id, 1).stage == "compute"


def test_links_to_a_gpu_that_fell_off_the_bus_are_not_held_against_its_partner():
    run = run_of("a100-pcie", {"kind": "falls_off_bus", "gpu": 1}, stages="burn")
    artifact(run, "burn").health[0].after.nvlinks_up = 0
    assert by_gpu(judge(run))[0] != "reject"


def test_lifetime_recoveries_warn():
    run = board()
    for counters in snapshots(run, 2):
        counters.nvlink_recoveries = 505
    assert told(judge(run)) == [("worn_link", "warn", [2])]


@pytest.mark.parametrize(
    ("code", "after", "status"),
    [
        (None, {}, "warn"),
        ("interrupted", {}, "warn"),
        ("out_of_memory", {}, "warn"),
        ("cuda_error", {}, "fail"),
        (None, {"nvlink_recoveries": 1}, "fail"),
        (None, {"recovery_action": "drain and reset the GPU"}, "fail"),
    ],
)
def test_an_nvlink5_xid_fails_only_with_harm(code, after, status):
    run = run_of("container", {"kind": "xid", "number": 145})
    burn = artifact(run, "burn")
    change(burn.health[0].after, **after)
    if code:
        change(burn, outcome="failed", problem=Problem(code=code, message="it ended"))
    assert check(judge(run), "health.xid", 0).status == status


@pytest.mark.parametrize(
    ("fields", "during", "before"),
    [
        ({}, [("switch_fault", "fail", [])], [("switch_errors", "warn", [])]),
        (
            {"number": 23001, "fatal": None},
            [("switch_fault", "fail", [])],
            [("switch_errors", "warn", [])],
        ),
        ({"number": 12028, "fatal": False}, [("switch_errors", "warn", [])], []),
        ({"number": 22013, "fatal": False}, [], []),
    ],
)
def test_an_sxid_is_told_once_though_every_worker_saw_it(fields, during, before):
    run, error = board(), FATAL.model_copy(update=fields)
    inventory(run).switch_errors = [error]
    assert told(judge(run)) == before
    inventory(run).switch_errors = []
    for gpu in range(8):
        artifact(run, "query", gpu).switch_errors = [error]
    verdict = judge(run)
    assert told(verdict) == during and check(verdict, "health.sxid").message.startswith("1 ")


def test_c2c_links():
    run = board(base="gh200")
    assert check(judge(run), "c2c.links").status == "pass"
    device(run).c2c_links.pop()
    assert told(judge(run)) == [("c2c_down", "fail", [0])]
    device(run).c2c_links = None
    assert judge(run).verdict == "accept"


@pytest.mark.parametrize("listed", [True, False])
def test_a_gen6_card_under_a_gen5_root(listed):
    run = board(base="hgx-b300") if listed else unlist(board(base="hgx-b300"))
    change(device(run, 0), slot_link=Link(generation=6, width=16))
    change(device(run, 1), slot_link=Link(generation=5, width=16))
    for gpu in (0, 1):
        device(run, gpu).path_link = Link(generation=5, width=16)
    assert judge(run).verdict == "accept"
    device(run).path_link.generation = 4
    assert told(judge(run)) == [("slow_slot", "warn", [0])]


def silence(run, gpu, name):
    for record in (
        device(run, gpu),
        *snapshots(run, gpu),
        *artifact(run, "query", gpu).health[gpu].samples,
    ):
        if name in type(record).model_fields:
            setattr(record, name, None)


@pytest.mark.parametrize(
    "name", ["ecc_uncorrected", "remap_failed", "nvlink_errors", "part_number", "temperature_c"]
)
def test_a_reading_that_only_one_card_withholds(name):
    run = board()
    silence(run, 6, name)
    verdict = judge(run)
    assert (
        told(verdict) == [("silent_reading", "warn", [6])] and name in verdict.findings[0].message
    )
    for gpu in range(8):
        silence(run, gpu, name)
    assert judge(run).verdict == "accept"


def test_silence_is_no_symptom_in_another_design_or_an_earlier_release():
    run = board()
    silence(run, 6, "repair_pending")
    device(run, 6).part_number = "692-2G520-0200-000"
    assert judge(run).verdict == "accept"
    run = board()
    silence(run, 6, "repair_pending")
    artifact(run, "query", 6).notes[REVISION_NOTE] = 1
    assert judge(run).verdict == "accept"


def test_an_unbridged_card_is_compared_only_with_unbridged_ones():
    run = board(base="a100-pcie")
    silence(run, 2, "nvlinks")
    assert told(judge(run)) == [("silent_reading", "warn", [2])]
    silence(run, 3, "nvlinks")
    assert judge(run).verdict == "accept"


@pytest.mark.parametrize(
    ("degrees", "reason", "speed", "status"),
    [
        (84, "sw_thermal", 1, "pass"),
        (88, "sw_thermal", 1, "warn"),
        (84, "sw_thermal", 0.95, "pass"),
        (84, "sw_thermal", 0.85, "warn"),
        (84, "sw_thermal", 0.76, "warn"),
        (84, "sw_thermal", 0.6, "fail"),
        (84, "hw_thermal", 1, "fail"),
        (70, "sw_thermal", 1, "fail"),
    ],
)
def test_a_card_at_its_target_temperature(degrees, reason, speed, status):
    run = run_of("rtx4090-pair", gpus="0")
    for sample in artifact(run, "burn").health[0].samples:
        change(sample, temperature_c=degrees, reasons=[reason])
    figure(run, "burn.throughput").value = speed * figure(run, "gemm.bf16").value
    assert told(judge(run)) == ([] if status == "pass" else [("overheating", status, [0])])


@pytest.mark.parametrize(("reasons", "status"), [([], "warn"), (["power_cap"], "pass")])
def test_a_clock_given_up_for_the_target_temperature(reasons, status):
    run = run_of("rtx4090-pair", stages="burn", burn="60s")
    steady = [s for s in artifact(run, "burn").health[0].samples if s.phase == "steady"]
    for sample in steady[len(steady) // 2 :]:
        change(sample, temperature_c=84, reasons=["sw_thermal", *reasons])
        change(sample, sm_clock_mhz=sample.sm_clock_mhz * 0.8, power_w=device(run).power_limit_w)
    assert check(judge(run), "health.thermal", 0).status == status


def test_the_temperature_warning_comes_before_the_driver_slows_the_card():
    run = run_of()
    artifact(run, "burn").health[0].samples[-1].temperature_c = 86
    assert told(judge(run)) == [("running_hot", "warn", [0])]


def spoil(run, what):
    query = artifact(run, "query")
    match what:
        case "count":
            keep(run, 7)
        case "sxid":
            query.switch_errors = [FATAL]
        case "old sxid":
            inventory(run).switch_errors = [FATAL]
        case "registration":
            query.device.fabric_status = "Insufficient Resources"
        case "silence":
            silence(run, 0, "serial")
        case "c2c":
            device(run).c2c_links[0].active = False
        case fields:
            change(query.health[0].after, **fields)


@pytest.mark.parametrize(
    ("what", "needs_repair"),
    [
        *((what, False) for what in ("count", "old sxid", "registration", "silence", "c2c")),
        *((fields, cause == "nvlink_errors") for fields, _, cause, _ in DURING),
        ("sxid", True),
    ],
    ids=str,
)
def test_the_ledger_closes_each(what, needs_repair):
    earlier, later = (board(base="gh200" if what == "c2c" else "hgx-h100") for _ in range(2))
    for run in (earlier, later):
        artifact(run, "query").switch_errors = []
    spoil(earlier, what)
    case, first = Case(earlier), judge(earlier)
    entry = entry_of(case, case.hosts[0], first.checks)
    later.info.started = earlier.info.started + timedelta(days=1)
    for evidence in later.evidence:
        evidence.started = later.info.started
    assert first.findings
    assert bool(judge(later, earlier=[entry]).findings) == needs_repair
    later.criteria.repairs = [Repair(host=case.hosts[0].name, action="Reseated the tray")]
    assert judge(later, earlier=[entry]).verdict == "accept"
