"""Remedies fit the part and the machine, and modules are found by their id."""

import re
from itertools import product
from typing import get_args

import pytest

from gpuaccept.archive.folder import load_run
from gpuaccept.judge import judge
from gpuaccept.judge.case import Case
from gpuaccept.judge.findings import group_by_cause, make_findings
from gpuaccept.judge.recognition import is_module
from gpuaccept.judge.remedies import CIRCUMSTANCES, fitted_remedy
from gpuaccept.judge.rules import Circumstance, causes
from gpuaccept.model.inventory import Device
from gpuaccept.model.stages import shipped_catalogue
from judge.runs import change, device, inventory, run_of
from released import FORMAT_1

NARROW = {"kind": "pcie_link", "gpu": 0, "width": 8}
OF_SLOTS = r"riser|reseat|\bseat|its fan|another (slot|position)|swap slots|faster slot|bridges"
OF_PARTS = {  # DIMMs, drives and network cards are in slots on any machine
    *("part_limit_missed", "part_pcie_errors", "part_gone", "ram_corrected", "ram_short"),
    *("less_ram", "disk_link", "disks_missing", "port_slow", "port_link", "port_errors"),
    *("ports_missing", "slow_path"),
}


def remedy(run, cause, *gpus):
    case = Case(run)
    return fitted_remedy(causes()[cause], case, case.hosts[0].name, gpus, [])


def saying(run, pattern, *gpus):
    return {name for name in causes() if re.search(pattern, remedy(run, name, *gpus), re.I)}


def queried(base, **settings):
    return run_of(base, **({"stages": "query"} | settings))


@pytest.mark.parametrize("gpus", [(), (3,)])
def test_nobody_is_told_to_reseat_a_module(gpus):
    assert saying(queried("hgx-h100"), OF_SLOTS, *gpus) == OF_PARTS
    assert {"pcie_link", "overheating", "gpu_lost"} < saying(queried("a100-pcie"), OF_SLOTS, *gpus)
    assert saying(queried("gb10"), OF_SLOTS) == OF_PARTS


def test_a_guest_is_sent_to_whoever_runs_its_host():
    run = queried("a100-pcie")
    inventory(run).virtualisation = "KVM"
    assert saying(run, OF_SLOTS + "|BIOS profile|the BIOS|BMC|iommu=", 0) == {"acs", "job_failed"}
    assert "whoever runs its host" in remedy(run, "pcie_link", 0)
    assert "Reseat" in remedy(queried("wsl"), "pcie_link", 0)  # its user has the machine at hand


@pytest.mark.parametrize(
    ("base", "words", "module"),
    [("hgx-h100", "module id", 1), ("h100", "whoever runs", 1), ("a100-pcie", "Reseat", None)],
)
def test_a_finding_and_its_checks_have_the_fitted_remedy(base, words, module):
    verdict = judge(run_of(base, NARROW, stages="bandwidth"))
    (finding,) = verdict.findings
    assert words in finding.remedy and ("Reseat" in finding.remedy) == (module is None)
    assert {verdict.checks[at].remedy for at in finding.checks} == {finding.remedy}
    assert verdict.hosts[0].gpus[0].module == module


def test_the_survey_and_the_query_are_enough():
    run = run_of("hgx-h100", {"kind": "p2p_corrupt", "gpu": 6, "peer": 7}, NARROW, stages="p2p")
    inventory(run).iommu = "translating"
    whole = judge(run)
    run.evidence = [each for each in run.evidence if each.stage in ("inventory", "query")]
    for gpu in range(8):
        change(device(run, gpu), readings={}, nvlinks=None)
    findings = make_findings(Case(run), group_by_cause(whole.checks), whole.checks)
    assert [each.remedy for each in findings] == [each.remedy for each in whole.findings]
    assert findings and not any("iommu" in each.remedy for each in findings)


def test_a_module_that_the_driver_does_not_know_is_still_one():
    (finding,) = judge(
        run_of("hgx-h100", {"kind": "missing_gpu", "gpu": 2}, stages="query")
    ).findings
    assert "service the module" in finding.remedy and "Reseat" not in finding.remedy


@pytest.mark.parametrize(
    ("peer", "iommu", "acs", "advised"),
    [
        (2, "translating", None, {"iommu=pt", "ACS"}),
        (2, "passthrough", ["0000:00:01.0"], {"ACS"}),
        (2, None, [], {"iommu=pt"}),
        (2, "off", [], set()),
        (1, "translating", None, set()),  # bridged
    ],
)
def test_peer_settings_are_advised_only_where_they_could_help(peer, iommu, acs, advised):
    run = run_of("a100-pcie", {"kind": "p2p_corrupt", "gpu": 0, "peer": peer}, stages="p2p")
    change(inventory(run), iommu=iommu, acs_redirect=acs)
    (finding,) = judge(run).findings
    assert set(re.findall("iommu=pt|ACS", finding.remedy)) == advised


@pytest.mark.parametrize(
    ("variables", "cause", "words", "advised"),
    [
        ({}, "slow_allreduce", "Unset", False),
        ({"NCCL_ALGO": "Tree"}, "slow_allreduce", "Unset", True),
        ({}, "slow_allreduce", "NCCL_DEBUG", True),
        ({"NCCL_DEBUG": "info"}, "slow_allreduce", "NCCL_DEBUG", False),
        ({}, "allreduce_corrupt", "P2P_DISABLE", True),
        ({"NCCL_P2P_DISABLE": "1"}, "allreduce_corrupt", "P2P_DISABLE", False),
    ],
)
def test_nccl_s_variables_are_not_advised_as_they_are(variables, cause, words, advised):
    run = queried("a100-pcie")
    inventory(run).environment = variables
    assert (words in remedy(run, cause)) == advised


@pytest.mark.parametrize(
    ("offsets", "advised"), [({"sm": 0}, False), ({"sm": 90}, True), ({}, True)]
)
def test_stock_clocks_are_not_advised_at_stock_clocks(offsets, advised):
    run = queried("a100-pcie")
    device(run).clock_offsets_mhz = offsets
    assert ("stock clocks" in remedy(run, "memory_errors", 0)) == advised


def test_what_ran_is_not_advised():
    run = queried("a100-pcie")
    assert {"running_hot", "worn_memory"} < saying(run, "level burn-in")
    assert saying(run, "Run the stages") == {"staged_corrupt", "ring_corrupt"}
    change(run.settings, level="burn-in", stages=[])
    assert saying(run, "level burn-in|Run the stages") == set()


def test_every_cause_has_advice_for_every_machine():
    assert set(CIRCUMSTANCES) == set(get_args(Circumstance))
    stages = set(shipped_catalogue().stages)
    settings = set(CIRCUMSTANCES) - {"module", "integrated", "guest", "out_of_reach", "pcie"}
    kinds = product(((), ("module",), ("integrated",)), ((), ("guest",)), (set(), settings))
    for part, guest, made in kinds:
        known = {*part, *guest, *made, *(["out_of_reach"] if part or guest else [])}
        assert [name for name, cause in causes().items() if not cause.advice(known, stages)] == []
    assert all(step.unless_ran <= stages for cause in causes().values() for step in cause.steps)
    assert causes()["pcie_link"].remedy.startswith("Reseat the card")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"name": "Tesla V100-SXM2-32GB"}, True),
        ({"name": "NVIDIA H100 PCIe"}, False),
        ({"name": "NVIDIA H100 NVL"}, False),
        ({"name": "NVIDIA X900 SXM6"}, True),
        ({"name": "NVIDIA X900", "fabric_state": "completed"}, True),
        ({"name": "NVIDIA X900"}, False),
    ],
)
def test_which_gpus_are_modules(fields, expected):
    assert is_module(Device(module_id=1, **fields)) == expected


def test_a_stored_run_shows_the_module_id_of_its_readings():
    run = load_run(FORMAT_1 / "h100")
    assert judge(run).hosts[0].gpus[0].module == device(run).readings["nvml"]["module_id"] > 0
