"""What the burn makes of its load on the host, on simulated machines."""

import pytest

from gpuaccept.hardware.interface import HardwareError
from gpuaccept.hardware.simulated.chassis import SimulatedChassis
from gpuaccept.judge import judge
from gpuaccept.pipeline.simulation import simulate


def burnt(base, *faults, **settings):
    return simulate({"base": base, "faults": list(faults)}, stages="burn", burn="10s", **settings)


def loads(run):
    return [(e, each) for e in run.evidence for each in e.integrity if each.test == "burn.ram"]


def test_one_process_loads_the_cores_that_all_the_gpus_can_spare():
    [(evidence, record)] = loads(burnt("hgx-h100", gpus=[2, 5]))
    assert (evidence.gpu, evidence.notes["loaded_cores"]) == (2, 112 - 2 * 4)
    assert (record.checked_bytes > 0, record.errors, record.planted_found) == (True, 0, True)


def test_wrong_data_is_the_host_s_and_not_a_gpu_s():
    run = burnt("h100", {"kind": "ram_errors"})
    [failed] = [check for check in judge(run).checks if check.status == "fail"]
    assert (failed.id, failed.gpus) == ("burn.ram", [])
    assert 4 <= loads(run)[0][1].after_s < 8


def test_ram_that_the_gpu_shares_is_left_to_it():
    [(_, record)] = loads(burnt("gb10"))
    assert "shares the host's RAM" in record.skipped


@pytest.mark.parametrize(("gpu", "has_arithmetic"), [("h100", True), ("gh200", False)])
def test_a_load_that_fails_stops_no_gpu(monkeypatch, gpu, has_arithmetic):
    def refuse(self, gpus, seconds, seed, arithmetic):
        raise HardwareError("crashed", f"arithmetic: {arithmetic}")

    monkeypatch.setattr(SimulatedChassis, "load", refuse)
    run = burnt(gpu)
    [(evidence, record)] = loads(run)
    assert (evidence.outcome, record.error) == ("ok", f"arithmetic: {has_arithmetic}")
    assert [check.id for check in judge(run).checks if check.status == "error"] == ["burn.ram"]
