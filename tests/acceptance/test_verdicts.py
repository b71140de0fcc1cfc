"""A sample of the trials, from simulated machine to verdict."""

import pytest

from acceptance.part_trials import OF_PARTS
from acceptance.trials import EXPECTED, HEALTHY, part_variants, try_faulty, try_healthy, variants
from gpuaccept.hardware.simulated.faults import FAULTS, HOST_FAULTS, PART_FAULTS

SMALL = ("rtx4090-pair", "container", "workstation", "hgx-h100", "pcie-switched", "gh200")
"""Each fault goes on the first that it fits."""


def test_there_are_fourteen_healthy_machines_and_an_expectation_for_every_fault():
    assert len(HEALTHY) == 14 and {*EXPECTED, *OF_PARTS} == FAULTS.keys()


@pytest.mark.parametrize("base", HEALTHY)
def test_a_healthy_machine_is_accepted(base):
    assert try_healthy({"base": base, "seed": len(base), "unit": len(base)}) == []


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_fault_gives_its_verdict_and_blames_no_other_gpu(kind):
    gpu = 0 if kind in (*HOST_FAULTS, "c2c_links_down") else 1
    base, fault = next((base, fault) for base in SMALL for fault in variants(kind, base, gpu))
    assert try_faulty({"base": base, "faults": [fault]}) == []


@pytest.mark.parametrize("kind", PART_FAULTS)
def test_a_fault_of_a_server_or_a_port_is_named_alone_by_an_order_and_in_a_fleet(kind):
    fault = part_variants(kind, "a100-pcie")[-1]
    assert try_faulty({"base": "a100-pcie", "faults": [fault]}) == []


@pytest.mark.parametrize(
    ("base", "faults"),
    [
        ("h100", [{"kind": "stuck_bit", "at": 0, "bit": 0, "value": 0}]),
        ("wsl", [{"kind": "stuck_bit", "at": 1, "bit": 63, "value": 1}]),
        ("wsl", [{"kind": "falls_off_bus", "stage": "memory"}]),
        ("wsl", [{"kind": "stuck_bit", "value": 0}]),
        ("wsl", [{"kind": "stuck_bit", "value": 1}]),
        (
            "rtx4090-pair",
            [{"kind": "hang", "stage": "p2p"}, {"kind": "falls_off_bus", "gpu": 1}],
        ),
        ("gb10", [{"kind": "wrong_results", "after_s": 55}]),
        ("unlisted", [{"kind": "slow_compute"}]),
        ("workstation", [{"kind": "hang", "gpu": 1, "stage": "query"}]),
        ("container", [{"kind": "falls_off_bus", "gpu": 0, "stage": "p2p"}]),
        ("container", [{"kind": "slow_memory", "gpu": 0}, {"kind": "busy", "gpu": 1}]),
        ("a100-pcie", [{"kind": "missing_gpu", "gpu": 1}, {"kind": "bad_sm", "gpu": 3}]),
        ("a100-pcie", [{"kind": "mixed_vbios", "gpu": 0}, {"kind": "crash", "gpu": 2}]),
        ("a100-pcie", [{"kind": "p2p_corrupt", "gpu": gpu, "peer": 3} for gpu in (0, 2)]),
        ("a100-pcie", [{"kind": "slow_allreduce", "gpu": gpu} for gpu in (0, 2)]),
        (
            "pcie-switched",
            [{"kind": "slow_allreduce", "gpu": 7}, {"kind": "shared_uplink", "gpu": 6}],
        ),
        ("hgx-h100-faulty", []),
        ("hgx-h100", [{"kind": "missing_dimm", "node": 1}]),
        ("hgx-h100", [{"kind": "port_down", "port": 7}]),
        ("hgx-h100", [{"kind": "port_slow", "port": 0}]),
        ("hgx-h100", [{"kind": "port_aer", "port": 8, "fatal": True}]),
        ("hgx-b300", [{"kind": "slow_path", "port": 3}]),
        ("gh200", [{"kind": "port_slow"}]),
        ("pcie-switched", [{"kind": "disk_missing", "disk": 1}]),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(f["kind"] for f in value),
)
def test_awkward_faults_and_pairs_of_faults(base, faults):
    assert try_faulty({"base": base, "faults": faults}) == []
