"""Hosts with storage ports and boot drives, and parts that come and go between runs."""

import pytest

from gpuaccept.archive.folder import load_verdict
from gpuaccept.hardware.simulated import read_machine, server
from gpuaccept.model.server import Disk
from ledger.workshop import causes, closed, outcome, told

OWN = {"stages": "server,network"}
WITH_DISKS = OWN | {"disks": ["/scratch0", "/scratch1"]}
HGX = {"gpus": {"model": "H100 SXM", "count": 8}}
EIGHT_FAST = HGX | {"network": {"count": 8, "rate": "400 Gb/s"}}
COMPUTE = {"beside": list(range(8)), "gbps": 400}
DOWN = {"kind": "port_down", "port": 3}


def built(base="hgx-h100", host=(), **parts):
    hardware = read_machine(base).hardware.model_dump(mode="json", exclude_unset=True)
    hardware["server"] |= parts
    hardware["host"].update(host)
    return {"base": None, "hardware": hardware}


def three(shop, fault, build, **given):
    for host in ("n1", "n2", "n3"):
        shop.machine(host, *[fault] * (host == "n3"), **build)
    return shop.merge(*(shop.run(host, **OWN, **given) for host in ("n1", "n2", "n3")))


def failed_parts(run):
    failed = (finding for finding in load_verdict(run).findings if finding.status == "fail")
    return [part.name for finding in failed for part in finding.subjects if part.kind == "port"]


def test_a_storage_port_does_not_stand_in_for_a_compute_port(shop):
    shop.machine("n1", DOWN, **built(ports=[COMPUTE, {"beside": [0], "gbps": 400, "model": "B"}]))
    assert failed_parts(shop.run("n1", **OWN, order=EIGHT_FAST)) == ["mlx5_3"]


@pytest.mark.parametrize("fault", [DOWN, {"kind": "port_slow", "port": 3}])
def test_a_slower_storage_port_is_not_blamed_for_a_compute_port(shop, fault):
    build = built(ports=[COMPUTE, {"beside": [0], "gbps": 200}])
    assert failed_parts(three(shop, fault, build)) == ["mlx5_3"]
    alone = shop.run("n3", **OWN, order=EIGHT_FAST)
    assert (outcome(alone), failed_parts(alone)) == ("reject", [])
    shop.machine("n3")
    assert outcome(shop.merge(alone, *shop.retests(alone))) == "accept"


def test_a_cable_that_moves_to_a_spare_port_closes_the_orders_failure(shop):
    order = {"gpus": {"model": "A100 PCIe 80GB", "count": 4}, "network": {"count": 2}}
    pair = {"beside": [0, 2], "gbps": 200}
    shop.machine("n1", {"kind": "port_down"}, **built("a100-pcie", ports=[pair]))
    first = shop.run("n1", **OWN, order=order)
    shop.machine(
        "n1", {"kind": "port_down"}, **built("a100-pcie", ports=[pair, pair | {"beside": [1]}])
    )
    assert (outcome(first), outcome(shop.merge(first, *shop.retests(first)))) == (
        "reject",
        "accept",
    )


def test_what_an_order_leaves_unsaid_is_held_to_the_fleet(shop):
    order = HGX | {"network": {"count": 8}, "server": {"disks": {"count": 8}}}
    build = built(disks=[{"count": 8}, {"count": 2, "terabytes": 1.92}])
    slow, missing = {"kind": "port_slow", "port": 3}, {"kind": "disk_missing", "disk": 3}
    assert told(three(shop, slow, build, order=order)) == {("n3", "port_slow", "fail")}
    assert told(three(shop, missing, build, order=order)) == {("n3", "disks_missing", "warn")}


def test_no_repair_of_another_part_closes_wrong_data(shop):
    shop.machine("n1", {"kind": "ram_errors"}, {"kind": "corrupt_disk", "disk": 1})
    first, day = shop.run("n1", **WITH_DISKS), shop.next_day()
    shop.machine("n1", replaced=dict.fromkeys(range(4), 9))
    repairs = [
        {"serial": shop.parts("n1")["nvme0"].serial, "action": "Reseated", "date": day},
        {"host": "n1", "replaced": "baseboard", "date": day},
    ]
    merged = shop.merge(first, shop.run("n1", **WITH_DISKS), repairs=repairs)
    assert causes(merged) == {"ram_corrupt", "disk_corrupt"}


def test_a_drive_that_never_started_does_not_pass_by_vanishing(shop, monkeypatch):
    listed = server.disks

    def with_one_dead(spec):
        address = listed(spec)[1].pci_address
        return listed(spec) | {1: Disk(name=address, pci_address=address, state="not started")}

    shop.machine("n1")
    monkeypatch.setattr(server, "disks", with_one_dead)
    first = shop.run("n1", **OWN)
    monkeypatch.setattr(server, "disks", listed)
    for faults, verdict in (([{"kind": "disk_missing", "disk": 1}], "reject"), ([], "accept")):
        shop.machine("n1", *faults)
        assert outcome(shop.merge(first, *shop.retests(first))) == verdict


def test_a_port_that_flapped_does_not_pass_by_staying_down(shop):
    shop.machine("n1", {"kind": "port_flaps"})
    first = shop.run("n1", stages="network,burn", burn="5s")
    shop.machine("n1", {"kind": "port_down"})
    assert outcome(shop.merge(first, shop.run("n1", stages="burn", burn="5s"))) == "reject"


def test_what_a_host_loses_between_runs_warns_unless_a_repair_is_on_record(shop):
    shop.machine("n1")
    first = shop.run("n1", **OWN)
    shop.machine("n1", *({"kind": kind} for kind in ("disk_missing", "port_down", "fewer_cores")))
    runs = first, shop.run("n1", **OWN)
    assert causes(shop.merge(*runs)) == {"fewer_cpus", "disks_missing", "ports_missing"}
    assert outcome(shop.merge(*runs, repairs=[{"host": "n1", "action": "Refitted"}])) == "accept"


def test_a_numa_nodes_failure_closes_when_the_same_ram_passes_as_fewer_nodes(shop):
    def as_nodes(count):
        return built("a100-pcie", {"numa_nodes": count}, sockets=2, dimms=16 // count)

    shop.machine("n1", {"kind": "ram_errors", "node": 3}, **as_nodes(4))
    first, repair = shop.run("n1", **OWN), {"host": "n1", "action": "New DIMM"}
    shop.machine("n1", **as_nodes(2))
    merged = shop.merge(first, *shop.retests(first), repairs=[repair])
    assert (outcome(merged), closed(merged)) == ("accept", {"ram_corrupt"})


def test_the_retest_has_every_folder_that_is_owed_and_not_tested_follows_a_new_drive(shop):
    shop.machine("n1")
    first = shop.run("n1", **WITH_DISKS)
    shop.machine("n1", replaced={"nvme1": 9})
    runs = first, shop.run("n1", **OWN, disks=["/scratch0"])
    narrowed = load_verdict(shop.merge(*runs, disks=["/scratch0"]))
    assert any("nvme1" in line for line in narrowed.scope.not_tested)
    merged = shop.merge(*runs)
    assert outcome(merged) == "incomplete"
    assert outcome(shop.merge(merged, *shop.retests(merged))) == "accept"


def test_folders_that_are_asked_for_later_are_owed(shop):
    shop.machine("n1", {"kind": "corrupt_disk", "disk": 1})
    first = shop.run("n1", **OWN)
    assert causes(shop.merge(first, disks=["/scratch1"])) == {"less_tested"}
    assert causes(shop.resume(first, disks=["/scratch1"])) == {"disk_corrupt"}
