"""What stages rely on, asked of the simulated side and of a real GPU alike.

Nothing here may cause a fatal error, an Xid or a hang: those rules are in test_simulated.py.
"""

from dataclasses import replace
from typing import get_args

import pytest

from gpuaccept.hardware import interface
from gpuaccept.hardware.interface import (
    CENSUS_UNITS,
    KEPT_OFFSETS,
    Data,
    HardwareError,
    KernelRefused,
    OutOfMemory,
    PeerPath,
    Route,
    Transfer,
    Unsupported,
    census_units,
)
from gpuaccept.hardware.patterns import KINDS, Pattern, random_pattern
from gpuaccept.model.health import CLOCK_REASONS
from gpuaccept.model.inventory import pci_address
from gpuaccept.model.metrics import GEMM_TYPES
from gpuaccept.model.sweep import SweepKernel
from gpuaccept.model.units import GIB, KIB, MIB

PATTERN, POISON = random_pattern(1), Pattern("constant", 0xFFF7_FFFF_FFFF_FFFF)
ADD = SweepKernel(source="sweep.cu", kernel="vector_add", size=2**21, blocks=[256])


def wrong(gpu, buffer, pattern):
    return gpu.check(buffer, pattern)[0].count


def assert_usable(gpu, allocate):
    buffer = allocate(4 * KIB)
    gpu.fill(buffer, PATTERN)
    assert wrong(gpu, buffer, PATTERN) == 0


def assert_honest(work):
    """A workload's check fails on poison and on a planted error, and passes after a run."""
    work.poison()
    assert work.mismatches().count > 0
    assert work.run(2) > 0
    right = work.mismatches()
    assert right.count == 0 < right.checked_bytes
    work.plant()
    assert work.mismatches().count == 1
    work.poison()
    work.run(1)
    assert work.mismatches().count == 0


def test_every_method_of_the_interface_is_implemented(machine, gpu):
    for protocol, given in ((interface.Machine, machine), (interface.Gpu, gpu)):
        names = [name for name in vars(protocol) if not name.startswith("_")]
        assert names
        assert [name for name in names if not callable(getattr(given, name, None))] == []


def test_the_survey_names_each_card(side, cards):
    host = side[1]
    assert host.problem is None
    assert host.driver_version and host.cuda_driver_version and host.libraries["cupy"]
    assert cards
    for field in ("index", "uuid", "pci_address"):
        assert len({getattr(card, field) for card in cards} - {None}) == len(cards)
    for card in cards:
        assert card.pci_address == pci_address(card.pci_address)
        assert card.uuid.startswith("GPU-") and len(card.pci_id) == 4


def test_the_description_agrees_with_the_survey_and_the_context(machine, cards, gpu):
    card, device = cards[0], machine.describe(cards[0].index)
    for field in ("name", "uuid", "serial", "pci_address", "pci_id"):
        assert getattr(device, field) == getattr(card, field)
    for field in ("name", "sm_count", "memory_bytes", "l2_bytes", "compute_capability"):
        assert getattr(device, field) and getattr(device, field) == getattr(gpu.device, field)
    assert device.readings["cuda"]["multiProcessorCount"] == device.sm_count
    assert device.readings["cuda"]["maxThreadsDim"] == [1024, 1024, 64]
    assert "performance_state" in device.readings["nvml"]
    assert (device.nvlinks is None) == ("NvLinkState" in device.unavailable)
    assert (device.earlier_xids is None) == ("KernelLog" in device.unavailable)
    assert type(device).model_validate_json(device.model_dump_json()) == device


def test_a_gpu_has_one_context(machine, cards, gpu):
    assert machine.open(cards[0].index) is gpu
    assert gpu.index == cards[0].index


def test_binding_says_whether_it_worked(machine, gpu):
    assert machine.bind(gpu.index) in (True, False, None)


def test_sleep_moves_the_clock(machine):
    start = machine.now()
    machine.sleep(0.05)
    assert 0.049 <= machine.now() - start < 5


def test_a_periodic_action_runs_only_within_its_block(machine):
    ticks = []
    with machine.every(0.02, lambda: ticks.append(machine.now())):
        machine.sleep(0.3)
    count = len(ticks)
    machine.sleep(0.06)
    assert 2 <= count == len(ticks)
    assert ticks == sorted(set(ticks))


def test_a_periodic_action_that_fails_is_raised_after_its_block(machine):
    finished = []
    with pytest.raises(ZeroDivisionError), machine.every(0.01, lambda: 1 / 0):
        machine.sleep(0.2)
        finished.append(True)
    assert finished


def test_load_shows_in_the_telemetry_and_raises_no_error(machine, gpu):
    listening = machine.new_xids(gpu.index)
    before, samples = machine.counters(gpu.index), []
    work = gpu.gemm("fp32", 4096, 4096)
    end = machine.now() + 1.5
    with machine.every(0.1, lambda: samples.append(machine.sample(gpu.index))):
        while machine.now() < end:
            work.run(8)
    work.close()
    assert max(sample.utilisation for sample in samples) >= 40
    assert samples[-1].sm_clock_mhz > 0 and 0 < samples[-1].temperature_c < 120
    assert set(samples[-1].reasons or ()) <= set(CLOCK_REASONS.values())
    after = machine.counters(gpu.index)
    for name, was in before:
        assert getattr(after, name) is None if was is None else getattr(after, name) >= was
    assert machine.new_xids(gpu.index) == (None if listening is None else [])
    assert {each.kind for each in machine.processes(gpu.index)} <= {"compute", "graphics"}


def test_allocation_takes_memory_and_release_returns_it(gpu):
    before = gpu.free_bytes()
    buffer = gpu.allocate(GIB)
    during = gpu.free_bytes()
    gpu.release(buffer)
    assert (buffer.place, buffer.size, buffer.origin) == (gpu.index, GIB, 0)
    assert 0 < before <= gpu.device.memory_bytes
    assert during <= before - GIB // 2 < gpu.free_bytes()


def test_running_out_of_memory_is_not_fatal(gpu, allocate):
    with pytest.raises(OutOfMemory):
        gpu.allocate(64 * gpu.device.memory_bytes // 16 * 16)
    assert_usable(gpu, allocate)


@pytest.mark.parametrize("host", [None, "pinned", "pageable"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_pattern_reads_back_and_its_inverse_does_not(gpu, allocate, kind, host):
    buffer, pattern = allocate(MIB + 16, host), Pattern(kind, 5)
    assert gpu.fill(buffer, pattern) > 0
    found, seconds = gpu.check(buffer, pattern)
    assert (found.count, found.checked_bytes, found.offsets) == (0, buffer.size, ())
    assert seconds > 0
    found, _ = gpu.check(buffer, ~pattern)
    assert (found.count, found.bits, found.offsets[0]) == (buffer.size // 8, 2**64 - 1, 0)
    assert len(found.offsets) <= KEPT_OFFSETS


@pytest.mark.parametrize("kind", KINDS)
def test_host_and_device_compute_the_same_pattern_beyond_32_bits(machine, gpu, allocate, kind):
    device, host = (replace(allocate(MIB, on), origin=70 * GIB) for on in (None, "pinned"))
    gpu.fill(device, Pattern(kind, 3))
    gpu.fill(host, POISON)
    machine.copy([Transfer(gpu.index, host, device)])
    assert wrong(gpu, host, Pattern(kind, 3)) == 0


def test_a_pattern_depends_on_the_origin(gpu, allocate):
    buffer = allocate(MIB)
    gpu.fill(buffer, Pattern("address"))
    assert wrong(gpu, replace(buffer, origin=32 * GIB), Pattern("address")) == MIB // 8


@pytest.mark.parametrize("host", [None, "pinned"])
@pytest.mark.parametrize(("offset", "bit"), [(0, 0), (3 * MIB + 40, 37), (9 * MIB - 8, 63)])
def test_a_flipped_bit_is_found_at_its_offset(gpu, allocate, host, offset, bit):
    buffer = replace(allocate(9 * MIB, host), origin=5 * GIB)
    gpu.fill(buffer, PATTERN)
    gpu.flip(buffer, offset, bit)
    found, _ = gpu.check(buffer, PATTERN, repeats=3)
    assert (found.count, found.offsets, found.bits) == (1, (5 * GIB + offset,), 1 << bit)
    gpu.flip(buffer, offset, bit)
    assert wrong(gpu, buffer, PATTERN) == 0


@pytest.mark.parametrize("descending", [False, True])
def test_a_moving_inversion_reports_and_then_overwrites(gpu, allocate, descending):
    buffer = allocate(9 * MIB)
    gpu.fill(buffer, PATTERN)
    gpu.flip(buffer, 4096, 2)
    found, _ = gpu.check(buffer, PATTERN, invert=True, descending=descending)
    assert found.offsets == (4096,)
    assert wrong(gpu, buffer, ~PATTERN) == 0


def test_work_on_the_first_part_of_a_buffer_leaves_the_rest(gpu, allocate):
    buffer = allocate(16 * MIB)
    gpu.fill(buffer, POISON)
    gpu.fill(buffer.first(4 * KIB), PATTERN)
    assert wrong(gpu, buffer.first(4 * KIB), PATTERN) == 0
    assert gpu.check(buffer, PATTERN)[0].offsets[0] == 4 * KIB


def test_a_time_is_for_all_repeats(gpu, allocate):
    buffer = allocate(512 * MIB)
    once, twenty = (min(gpu.fill(buffer, PATTERN, n) for _ in range(3)) for n in (1, 20))
    assert 10 * once < twenty < 40 * once
    assert 1e10 < 20 * buffer.size / twenty < 2e13
    gpu.empty_kernels(1)
    assert 2e-7 < gpu.empty_kernels(100) / 100 < 1e-3


def test_relay_copies_errors_too(gpu, allocate):
    target, source = allocate(9 * MIB), allocate(9 * MIB)
    gpu.fill(target, POISON)
    gpu.fill(source, PATTERN)
    gpu.flip(source, 5 * MIB + 8, 9)
    assert gpu.relay(target, source, 2) > 0
    assert gpu.check(target, PATTERN)[0].offsets == (5 * MIB + 8,)


def test_triad_is_exact_on_ramps(gpu, allocate):
    a, b, c = (allocate(9 * MIB) for _ in range(3))
    for buffer, pattern in ((a, POISON), (b, Pattern("ramp", 2)), (c, Pattern("ramp", 1))):
        gpu.fill(buffer, pattern)
    assert gpu.triad(a, b, c, 3, 2) > 0
    assert wrong(gpu, a, Pattern("ramp", 5)) == 0
    assert wrong(gpu, a, Pattern("ramp", 4)) > 0


@pytest.mark.parametrize("host", ["pinned", "pageable"])
@pytest.mark.parametrize("size", [16, 5 * MIB])
def test_copies_carry_data_to_the_host_and_back(machine, gpu, allocate, host, size):
    source, middle, target = allocate(size), allocate(size, host), allocate(size)
    gpu.fill(source, PATTERN)
    gpu.flip(source, size - 8, 13)
    for buffer in (middle, target):
        gpu.fill(buffer, POISON)
    assert machine.copy([Transfer(gpu.index, middle, source)], 2) > 0
    assert machine.copy([Transfer(gpu.index, target, middle)]) > 0
    for buffer in (middle, target):
        assert gpu.check(buffer, PATTERN)[0].offsets == (size - 8,)


def test_copies_run_both_ways_at_once(machine, gpu, allocate):
    inward = Transfer(gpu.index, allocate(16 * MIB), allocate(16 * MIB, "pinned"))
    outward = Transfer(gpu.index, allocate(16 * MIB, "pinned"), allocate(16 * MIB))
    for number, (_, target, source) in enumerate((inward, outward)):
        gpu.fill(source, random_pattern(number))
        gpu.fill(target, POISON)
    assert 1e8 < 4 * 16 * MIB / machine.copy([inward, outward], 4) < 1e12
    for number, transfer in enumerate((inward, outward)):
        assert wrong(gpu, transfer.target, random_pattern(number)) == 0


@pytest.mark.parametrize("far_end", [0, -1], ids=["one card", "the last card"])
def test_peer_copies_work_without_peer_access(machine, cards, gpu, allocate, far_end):
    peer = machine.open(cards[far_end].index)
    there = Transfer(gpu.index, allocate(5 * MIB, on=peer), allocate(5 * MIB))
    back = Transfer(peer.index, allocate(5 * MIB), allocate(5 * MIB, on=peer))
    for sender, receiver, transfer in ((gpu, peer, there), (peer, gpu, back)):
        sender.fill(transfer.source, PATTERN)
        receiver.fill(transfer.target, POISON)
    assert machine.copy([there, back], 2) > 0
    assert wrong(peer, there.target, PATTERN) == wrong(gpu, back.target, PATTERN) == 0
    assert machine.peer_path(gpu.index, peer.index) in get_args(PeerPath)


def test_a_card_is_not_its_own_peer(machine, gpu, allocate):
    assert not machine.offers_peer_access(gpu.index, gpu.index)
    with pytest.raises(Exception, match="cudaError") as caught:
        gpu.set_peer_access(gpu.index, True)
    error = caught.value
    problem = error.problem if isinstance(error, HardwareError) else machine.diagnose(error)
    assert problem.code == "cuda_error"
    assert_usable(gpu, allocate)


def test_a_kernel_reads_a_peer_once_access_is_on(machine, cards, gpu, allocate):
    offered = [card for card in cards if machine.offers_peer_access(gpu.index, card.index)]
    peer = machine.open(offered[0].index) if offered else gpu  # else one card is both ends
    ours, theirs = allocate(MIB), allocate(MIB, on=peer)
    gpu.fill(ours, POISON)
    peer.fill(theirs, PATTERN)
    if offered:
        gpu.set_peer_access(peer.index, True)
    gpu.relay(ours, theirs)
    if offered:
        gpu.set_peer_access(peer.index, False)
    assert wrong(gpu, ours, PATTERN) == 0


def test_a_collective_of_one_rank_sums_its_own_input(machine, gpu, allocate):
    output, source = allocate(5 * MIB), allocate(5 * MIB)
    gpu.fill(output, POISON)
    gpu.fill(source, Pattern("ramp", 3))
    collective = machine.collective([gpu.index])
    assert collective.allreduce([output], [source], 2) > 0
    collective.close()
    assert wrong(gpu, output, Pattern("ramp", 3)) == 0


def test_a_sweep_launch_is_checked_and_has_an_occupancy(gpu):
    sweep, (shape,) = gpu.sweep(ADD), ADD.launches()
    assert sweep.host_seconds > 0
    assert_honest(sweep.shaped(*shape))
    theoretical, achieved = sweep.occupancy(*shape)
    assert 0 < achieved <= 1.05 * theoretical <= 1.05
    assert sweep.occupancy((2**16, 1), (32, 1)).theoretical < theoretical


def test_a_grid_that_falls_short_leaves_poison(gpu):
    launch = gpu.sweep(ADD).shaped((2**12, 1), (256, 1))
    launch.poison()
    launch.run(1)
    assert launch.mismatches().count == 2**20


def test_a_refused_kernel_or_launch_is_not_fatal(gpu, allocate):
    with pytest.raises(KernelRefused, match="no_such_kernel"):
        gpu.sweep(ADD.model_copy(update={"kernel": "no_such_kernel"}))
    with pytest.raises(KernelRefused, match=r"absent\.cu"):
        gpu.sweep(ADD.model_copy(update={"source": "absent.cu"}))
    with pytest.raises(KernelRefused, match="refused"):
        gpu.sweep(ADD).shaped((1024, 1), (2048, 1)).run(1)
    assert_usable(gpu, allocate)


@pytest.mark.parametrize("precision", ["fp32", "fp64"])
def test_fma_is_checked(gpu, precision):
    work = gpu.fma(precision)
    assert_honest(work)
    assert work.check_mantissas(7).count == 0
    assert 1e10 < work.flops / work.run(1) < 1e15
    work.close()


@pytest.mark.parametrize("precision", GEMM_TYPES)
def test_gemm_is_checked_or_unsupported(gpu, precision):
    since = {"tf32": 8.0, "bf16": 8.0, "fp16": 7.0, "fp8": 8.9}.get(precision, 0)
    if float(gpu.device.compute_capability) < since:
        with pytest.raises(Unsupported):
            gpu.gemm(precision, 1024, 2048)
        return
    work = gpu.gemm(precision, 1024, 2048)
    assert work.flops == 2 * 1024 * 1024 * 2048
    assert work.against_reference.count == 0 < work.against_reference.checked_bytes
    assert 0 <= work.largest_error < 0.05
    assert_honest(work)
    products = work.run_checked(4)
    assert products.wrong == 0 < products.checking_seconds
    assert products.seconds > 0
    assert work.run_checked(4, plant=True).wrong == 1
    assert work.mismatches().count > 0  # it leaves poison behind
    work.close()


@pytest.mark.parametrize("data", get_args(Data))
@pytest.mark.parametrize("precision", GEMM_TYPES)
@pytest.mark.parametrize("shape", [(1024, 4096), (272, 144)])
def test_products_are_right_on_any_data_and_follow_from_their_seed(gpu, precision, data, shape):
    try:
        work = gpu.gemm(precision, *shape)
    except Unsupported:
        assert precision not in ("fp64", "fp32")
        return
    digests = []
    for seed in (5, 6, 5):
        work.renew(seed, data)
        products = work.run_checked(3)
        assert (products.wrong, products.found.count) == (0, 0)
        digests.append(products.digest)
    assert digests[0] == digests[2] != digests[1]
    assert work.run_checked(2, plant=True).found.count == 1
    work.close()


@pytest.mark.parametrize("precision", GEMM_TYPES)
def test_every_sm_signs_alike_but_the_one_with_a_planted_error(gpu, precision):
    try:
        work = gpu.signed(precision)
    except Unsupported:
        assert precision not in ("fp64", "fp32")
        return
    signed = work.run([1, 2, 1], 8)
    assert len(set(signed.sms[0])) == gpu.device.sm_count and signed.flops > 0
    [first], [second], [again] = map(set, signed.values)
    assert first == again != second
    victim = int(signed.sms[0, 5])
    planted = work.run([1], 8, plant_on_sm=victim)
    assert planted.sms[planted.values != first].tolist() == [victim]
    assert work.run([1, 2, 3], 8, period_s=0.02).seconds > 0.039
    work.close()


@pytest.mark.parametrize("via", ["nothing", "host", "card"])
def test_traffic_finds_its_planted_error_and_runs_until_stopped(machine, gpu, allocate, via):
    route = Route([allocate(8 * MIB)])
    if via != "nothing":
        ends = [allocate(8 * MIB) for _ in range(3)]
        route = Route(ends, allocate(4 * MIB, "pinned" if via == "host" else None))
    traffic = machine.traffic(gpu.index, [route], seed=1)
    assert traffic.prove().count == 1
    for _ in range(2):
        traffic.start()
        machine.sleep(0.1)
        traffic.stop()
        arrived = traffic.collect()
        assert arrived.count == 0 < arrived.checked_bytes
        machine.sleep(0.01)
        assert traffic.collect().checked_bytes == 0


def test_traffic_keeps_to_its_share_of_the_pace(machine, gpu, allocate):
    route = Route([allocate(MIB), allocate(MIB)], allocate(MIB, "pinned"))
    traffic = machine.traffic(gpu.index, [route], seed=1, most_rate=400 * MIB)
    arrived = []
    for share in (1, 0.1):
        traffic.pace(share)
        traffic.start()
        machine.sleep(0.2)
        traffic.stop()
        arrived.append(traffic.collect().checked_bytes)
    assert 0 < 3 * arrived[1] < arrived[0]


def test_the_census_has_new_data_for_each_seed_and_every_unit_of_the_card(gpu):
    first, second = (gpu.census(seed=seed) for seed in (1, 2))
    assert second.exact.items() <= second.sms[0].signatures.items()
    assert first.exact["fp32"] != second.exact["fp32"]
    units = census_units(round(10 * float(gpu.device.compute_capability)))
    assert list(first.sms[0].signatures) == units


def test_the_census_reaches_every_sm_and_all_agree(gpu):
    sms, exact = gpu.census()
    assert len({result.sm for result in sms}) == gpu.device.sm_count
    assert {"integer", "fp32", "fp64"} <= exact.keys() < sms[0].signatures.keys() <= {*CENSUS_UNITS}
    assert exact.items() <= sms[0].signatures.items()
    assert all(result.signatures == sms[0].signatures and result.cycles > 0 for result in sms)


def test_an_error_planted_in_the_census_names_its_sm(gpu):
    victim = sorted(result.sm for result in gpu.census().sms)[5]
    sms, exact = gpu.census(plant_on_sm=victim)
    assert [result.sm for result in sms if result.signatures["fp32"] != exact["fp32"]] == [victim]


def test_diagnosis_tells_our_bugs_from_the_machine_s_trouble(machine):
    assert machine.diagnose(KeyError("ours")) is None
    assert machine.diagnose(MemoryError()).code == "out_of_memory"
