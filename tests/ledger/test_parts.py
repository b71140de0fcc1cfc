"""Servers, drives and ports stay in the ledger, and leave it, as cards do."""

import shlex

import pytest

from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.stages.invitation import invitation
from ledger.workshop import causes, closed, outcome, told
from released import FORMAT_1

OWN = {"stages": "server,network", "disks": ["/scratch0", "/scratch1"]}
BETWEEN = {"stages": "network,internode"}
ALL = OWN | {"stages": "server,network,internode"}
ORDER = {
    "gpus": {"model": "A100 PCIe 80GB", "count": 4},
    "server": {"cores": 64, "memory": "512 GB", "disks": {"count": 2}},
    "network": {"count": 2, "rate": "200 Gb/s"},
}
HOSTS = ("n1", "n2", "n3", "n4")
WHO = {"reason": "known", "who": "ops", "expires": "2030-01-01"}


def delivery(shop, *faults, hosts=HOSTS, **given):
    """The faults are n3's."""
    for host in hosts:
        shop.machine(host, *(faults if host == "n3" else ()))
    return shop.together(*hosts, **(BETWEEN | given))


def flags(run):
    words = shlex.split(load_verdict(run).findings[0].retest)[2:]
    return dict(zip(words[::2], words[1::2], strict=True))


def retested(shop, fleet, **given):
    return shop.merge(fleet, *shop.retests(fleet), **given)


@pytest.mark.parametrize(
    ("fault", "given"),
    [
        ({"kind": "missing_dimm"}, {}),
        ({"kind": "missing_dimm"}, {"order": ORDER}),
        ({"kind": "ram_errors"}, {}),
        ({"kind": "fewer_cores"}, {}),
        ({"kind": "disk_missing", "disk": 1}, {}),
        ({"kind": "disk_missing", "disk": 1}, {"order": ORDER}),
        ({"kind": "disk_link"}, {}),
        ({"kind": "slow_disk", "disk": 1}, {}),
        ({"kind": "corrupt_disk"}, {}),
        ({"kind": "no_fio"}, {}),
        ({"kind": "port_down", "port": 1}, {}),
        ({"kind": "port_down", "port": 1}, {"order": ORDER}),
        ({"kind": "port_slow"}, {}),
        ({"kind": "port_errors"}, {}),
        ({"kind": "port_driverless"}, {}),
        ({"kind": "port_firmware"}, {}),
        ({"kind": "slow_path", "port": 1}, {"order": ORDER}),
        ({"kind": "dead_path"}, {}),
        ({"kind": "corrupt_path"}, {}),
        ({"kind": "tcp_fallback"}, {}),
    ],
    ids=lambda value: value.get("kind", "ordered" if value else "fleet"),
)
def test_the_printed_retest_shows_a_parts_fault_while_it_lasts_and_then_closes_it(
    shop, fault, given
):
    is_of_network = any(word in fault["kind"] for word in ("port", "path", "tcp"))
    plan = BETWEEN if is_of_network and not given else ALL
    fleet = delivery(shop, fault, hosts=HOSTS[:3], **plan, **given)
    assert {host for host, *_ in told(fleet)} == {"n3"}
    assert told(retested(shop, fleet)) == told(fleet)
    shop.machine("n3")
    repairs = [{"host": "n3", "action": "Reseated", "date": shop.next_day()}]
    done = retested(shop, fleet, repairs=repairs)
    if fault["kind"] in ("port_down", "port_driverless"):  # it has yet to carry anything
        assert told(done) == {("n3", "not_between_hosts", "missing")}
        done = retested(shop, done)
    assert (outcome(done), told(done)) == ("accept", set())
    assert bool(closed(done)) == (not outcome(fleet).startswith("accept"))


def test_a_ports_retest_is_a_small_fleet_with_sound_partners_and_a_folders_has_its_disks(shop):
    shop.machine("n0", {"kind": "port_slow"})
    for host in HOSTS:
        shop.machine(host, *([{"kind": "slow_path"}] if host == "n3" else []))
    findings = load_verdict(shop.together("n0", *HOSTS, **BETWEEN)).findings
    [retest] = (each.retest for each in findings if each.host == "n3")
    assert retest.endswith(" --hosts n3,n1,n2 --stages network,internode")
    shop.machine("n1", {"kind": "slow_disk"})
    assert flags(shop.run("n1", **OWN))["--disks"] == '["/scratch0", "/scratch1"]'


def test_a_pass_that_leaves_the_part_out_closes_nothing(shop):
    fleet = delivery(shop, {"kind": "slow_path"}, {"kind": "slow_disk", "disk": 1}, **ALL)
    shop.machine("n3")
    lesser = [
        shop.run("n3", stages="server,network", disks=["/scratch0"]),
        shop.run("n3", stages="internode"),
        shop.together("n1", "n2", **BETWEEN),
    ]
    assert told(shop.merge(fleet, *lesser)) == told(fleet)
    assert causes(fleet) == {"slow_path", "slow_disk"}


@pytest.mark.parametrize("kind", ["corrupt_path", "corrupt_disk", "ram_errors"])
def test_wrong_data_is_closed_by_no_pass_without_a_repair(shop, kind):
    fleet = delivery(shop, {"kind": kind}, hosts=HOSTS[:3], **ALL)
    shop.machine("n3")
    passed = retested(shop, fleet)
    assert told(passed) == told(fleet)
    elsewhere = [{"host": "n1", "action": "Reseated"}]
    assert outcome(shop.merge(passed, repairs=elsewhere)) == "reject"


def test_a_port_that_is_replaced_by_its_guid_needs_proof_between_hosts(shop):
    fleet, old = delivery(shop, {"kind": "corrupt_path"}), shop.parts("n3")["mlx5_0"]
    shop.machine("n3", replaced={"mlx5_0": 9})
    as_ibstat = "0x" + old.uuid.replace(":", "")
    repairs = [{"serial": as_ibstat, "replaced_by": shop.parts("n3")["mlx5_0"].uuid}]
    assert "replacement_unseen" in causes(shop.merge(fleet, repairs=repairs))
    listed = shop.merge(fleet, shop.run("n3", stages="network"), repairs=repairs)
    assert told(listed) == {("n3", "not_retested", "missing")}
    done = retested(shop, listed)
    assert (outcome(done), closed(done)) == ("accept", {"path_corrupt"})
    assert [row.place for row in load_verdict(done).repairs] == ["port mlx5_0"]


def test_a_spoiling_port_that_leaves_with_no_record_does_not_condemn_its_successor(shop):
    fleet, old = delivery(shop, {"kind": "corrupt_path"}), shop.parts("n3")["mlx5_0"]
    shop.machine("n3", replaced={"mlx5_0": 9})
    [finding] = load_verdict(retested(shop, fleet)).findings
    assert (finding.cause, old.uuid in finding.message) == ("rejected_and_gone", True)


def test_a_port_that_was_skipped_for_its_gpu_is_owed_once_that_is_replaced(shop):
    stuck, dead = {"kind": "stuck_bit", "at": 0.01, "value": 1}, {"kind": "dead_path"}
    fleet, old = delivery(shop, stuck, dead, stages="memory,network,internode"), shop.serials("n3")
    assert causes(fleet) == {"memory_errors"}
    shop.machine("n3", dead, replaced={0: 9})
    repairs = [{"serial": old[0], "replaced_by": shop.serials("n3")[0]}]
    swapped = shop.merge(fleet, shop.run("n3", stages="memory,network"), repairs=repairs)
    assert told(swapped) == {("n3", "not_between_hosts", "missing")}
    assert told(retested(shop, swapped)) == {("n3", "no_path", "fail")}


def test_a_skipped_stage_closes_no_transfer_that_never_ended(shop):
    fleet = delivery(shop, {"kind": "dead_path"}, hosts=("n1", "n3"))
    token = invitation.set("`nodes_at_once` is 1")
    alone = [shop.run(host, in_fleet=True, **BETWEEN) for host in ("n1", "n3")]
    invitation.reset(token)
    assert causes(shop.merge(fleet, *alone)) == {"path_untested"}


@pytest.mark.parametrize(("kind", "cause"), [("corrupt_path", "path_corrupt"), ("slow_path",) * 2])
def test_a_retest_among_more_hosts_names_the_end_and_clears_the_other(shop, kind, cause):
    pair = delivery(shop, {"kind": kind}, hosts=("n1", "n3"))
    assert {host for host, *_ in told(pair)} == {"n1", "n3"}
    merged = shop.merge(pair, delivery(shop, {"kind": kind}))
    assert told(merged) == {("n3", cause, "fail")}


def test_a_sound_port_that_is_swapped_needs_proof_too(shop):
    fleet = delivery(shop)
    shop.machine("n3", replaced={"mlx5_1": 9})
    swapped = shop.merge(fleet, shop.run("n3", stages="network"))
    assert told(swapped) == {("n3", "not_between_hosts", "missing")}
    assert "mlx5_1" in load_verdict(swapped).findings[0].message
    assert outcome(retested(shop, swapped)) == "accept"


@pytest.mark.parametrize("kind", ["disk_dead", "corrupt_disk"])
def test_a_drive_that_is_replaced_by_its_serial_needs_its_folder_tested(shop, kind):
    shop.machine("n1", {"kind": kind, "disk": 1})
    first, old = shop.run("n1", **OWN), shop.parts("n1")["nvme1"]
    shop.machine("n1", replaced={"nvme1": 9})
    repairs = [{"serial": old.serial, "replaced_by": shop.parts("n1")["nvme1"].serial}]
    assert not outcome(
        shop.merge(first, shop.run("n1", stages="server"), repairs=repairs)
    ).startswith("accept")
    done = retested(shop, first, repairs=repairs)
    assert (outcome(done), closed(done)) == ("accept", causes(first))


def test_a_failed_drive_that_leaves_with_no_record_stays_on_the_return_list(shop):
    shop.machine("n1", {"kind": "disk_link"})
    first = shop.run("n1", **OWN)
    shop.machine("n1", replaced={"nvme0": 9})
    assert told(retested(shop, first)) == {("n1", "rejected_and_gone", "warn")}


def test_a_failure_follows_its_drive_to_another_host(shop):
    shop.machine("n1", {"kind": "disk_link"}, unit=1)
    shop.machine("n2", unit=2)
    before = [shop.run(host, stages="server") for host in ("n1", "n2")]
    shop.machine("n1", replaced={"nvme0": 2})
    shop.machine("n2", {"kind": "disk_link"}, replaced={"nvme0": 1})
    after = [shop.run(host, stages="server") for host in ("n1", "n2")]
    assert told(shop.merge(*before, *after)) == {("n2", "disk_link", "fail")}


@pytest.mark.parametrize("by", ["name", "uuid"])
def test_a_waiver_excuses_the_port_that_it_names_and_no_other(shop, by):
    fleet = delivery(shop, *({"kind": "slow_path", "port": port} for port in (0, 1)))

    def waived(*ports):
        subjects = [getattr(shop.parts("n3")[port], by) for port in ports]
        waiver = {"check": "internode", "scope": {"hosts": "n3", "subjects": subjects}} | WHO
        return load_verdict(shop.judge(fleet, waivers=[waiver]))

    statuses = {f.subjects[0].name: f.status for f in waived("mlx5_0").findings}
    assert statuses == {"mlx5_0": "waived", "mlx5_1": "fail"}
    assert waived("mlx5_0", "mlx5_1").verdict == "accept_with_warnings"


def test_a_waiver_excuses_what_only_the_fleet_expects(shop):
    fleet = delivery(shop, {"kind": "port_down", "port": 1})
    waiver = {"check": "fleet.port", "scope": {"hosts": "n3", "subjects": ["mlx5_1"]}} | WHO
    assert told(shop.judge(fleet, waivers=[waiver])) == {("n3", "port_down", "waived")}


def test_resuming_keeps_a_drives_failure_until_it_is_mended(shop):
    shop.machine("n1", {"kind": "disk_link"})
    first = shop.run("n1", **OWN)
    shop.machine("n1")
    assert (told(shop.resume(first)), shop.done) == (told(first), [])
    repairs = [{"serial": shop.parts("n1")["nvme0"].serial, "action": "Reseated"}]
    shop.next_day()
    mended = shop.resume(first, repairs=repairs)
    assert (outcome(mended), closed(mended)) == ("accept", {"disk_link"})


def test_resuming_lists_the_parts_again_after_a_replacement_or_a_crash(shop):
    shop.machine("n1")
    first, old = shop.run("n1", **OWN), shop.parts("n1")["nvme0"]
    shop.machine("n1", replaced={"nvme0": 9})
    repairs = [{"serial": old.serial, "replaced_by": shop.parts("n1")["nvme0"].serial}]
    assert outcome(shop.resume(first, repairs=repairs)) == "accept"
    shop.machine("n1", {"kind": "crash", "stage": "sweep"})
    crashed = shop.run("n1", stages="sweep,server,network")
    shop.machine("n1", {"kind": "port_link"}, {"kind": "disk_link"})
    assert causes(shop.resume(crashed)) == {"port_link", "disk_link"}


@pytest.mark.parametrize("faults", [[], [{"kind": "corrupt_path"}]], ids=["sound", "corrupt"])
def test_a_resumed_host_meets_the_others_anew_and_keeps_its_failures(shop, faults):
    first = delivery(shop, *faults)
    shop.machine("n3")
    again = shop.together(*HOSTS, resume={"n3": first / "hosts/n3"}, **BETWEEN)
    then, now = (
        next(each for each in load_run(fleet / "hosts/n3").evidence if each.attendance)
        for fleet in (first, again)
    )
    assert now.started > then.started and told(again) == told(first)


def test_a_host_that_is_resumed_alone_keeps_its_proof_between_hosts(shop):
    assert outcome(shop.resume(delivery(shop) / "hosts/n3")) == "accept"


def test_a_host_with_no_port_owes_no_test_between_hosts(shop):
    shop.machine("n9", base="h100")
    for host in HOSTS[:2]:
        shop.machine(host)
    fleet = shop.together("n1", "n2", "n9", **BETWEEN)
    assert (
        outcome(fleet) == outcome(shop.merge(fleet, shop.run("n9", stages="network"))) == "accept"
    )


def test_a_host_that_joins_later_owes_one(shop):
    fleet = delivery(shop)
    shop.machine("n5")
    joined = shop.merge(fleet, shop.run("n5", stages="network"))
    assert told(joined) == {("n5", "not_between_hosts", "missing")}
    assert outcome(retested(shop, joined)) == "accept"


def test_the_retest_of_an_interface_names_it(shop):
    for host in HOSTS[:3]:
        shop.machine(host, *([{"kind": "slow_path"}] if host == "n3" else []), base="h100")
    fleet = shop.together(*HOSTS[:3], **BETWEEN, interface="eth0")
    assert told(fleet) == {("n3", "slow_path", "fail")} and flags(fleet)["--interface"] == "eth0"
    shop.machine("n3")
    assert outcome(retested(shop, fleet)) == "accept"


def test_a_test_between_hosts_adds_to_what_their_own_runs_were_asked(shop):
    for host in HOSTS[:3]:
        shop.machine(host)
    own = [shop.run(host, stages="sweep" if host == "n3" else "bandwidth") for host in HOSTS[:3]]
    between = shop.together(*HOSTS[:3], **BETWEEN)
    lacking = {("n3", "less_tested", "missing")}
    assert told(shop.merge(*own)) == lacking
    assert told(shop.merge(*own, between)) == told(shop.merge(shop.merge(*own), between)) == lacking


def test_a_run_of_the_first_release_is_not_missing_the_later_stages(shop):
    frozen = FORMAT_1 / "run"
    for again in (shop.judge(frozen), shop.merge(frozen)):
        verdict = load_verdict(again)
        assert verdict.verdict == outcome(frozen) == "accept_with_warnings"
        assert "The network, CPUs, RAM and disks" in verdict.scope.not_tested
