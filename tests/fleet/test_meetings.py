"""How a fleet's hosts come together, with no scheduler."""

import time

import pytest

from fleet.fleets import SLOW_INTERFACE, named, write_machines
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.seal import verify
from gpuaccept.pipeline.fleet.meetings import next_group
from gpuaccept.pipeline.fleet.work import host_notes

RUN = ["gpuaccept", "run", "--simulate", "machines", "--stages", "internode", "--interface", "eth0"]
RUN += ["--results", "runs"]


@pytest.mark.parametrize(
    ("waiting", "most", "guests", "group"),
    [
        ("abcde", None, "", "abcde"),
        ("abcdefgh", 7, "", "abcd"),
        ("abcd", 3, "", "abc"),
        ("d", 3, "abc", "abd"),
        ("d", None, "abc", "abd"),
        ("d", 2, "abc", "ad"),
    ],
)
def test_a_group_is_never_too_large_and_has_three_if_it_may(waiting, most, guests, group):
    assert next_group(list(waiting), most, lambda: list(guests)) == list(group)


def met_by(fleet, host):
    [found] = (e.attendance for e in load_run(fleet / "hosts" / host).evidence if e.attendance)
    return found.met


@pytest.mark.slow
def test_the_last_host_has_guests_that_passed(call, tmp_path):
    write_machines(tmp_path, [], [], [], [SLOW_INTERFACE])
    status, output = call(*RUN, "--run", "fleet", "--nodes-at-once", "3")
    assert status == 3, output
    fleet = tmp_path / "runs" / "fleet"
    assert named(load_verdict(fleet)) == [("n4", "slow_path", "fail", "eth0")]
    assert verify(fleet / "hosts" / "n1").intact
    assert [met_by(fleet, host) for host in ("n1", "n4")] == [
        ["n1", "n2", "n3"],
        ["n1", "n2", "n4"],
    ]


@pytest.mark.slow
def test_hosts_go_on_without_one_that_is_down_and_one_that_dies(launch, tmp_path):
    write_machines(tmp_path, [], [SLOW_INTERFACE], [], [], [])
    words = [*RUN, "--hosts", "n[1-5]", "--run", "fleet", "--queue-wait", "8s", "--timeout", "12s"]
    first, *others = (launch(*words, "--host", f"n{number}") for number in (1, 2, 3, 4))
    fleet = tmp_path / "runs" / "fleet"
    while host_notes(fleet, "n1").read("open") is None:
        assert first.poll() is None
        time.sleep(0.01)
    first.kill()
    for process in others:
        output, _ = process.communicate(timeout=200)
        assert (process.returncode, "Verdict: REJECT" in output) == (3, True), output
    assert sorted(named(load_verdict(fleet))) == [
        ("n1", "job_failed", "error"),
        ("n2", "slow_path", "fail", "eth0"),
        ("n5", "not_scheduled", "error"),
    ]
    assert verify(fleet).intact


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (["--host", "n1"], "the hosts meet under the run's name"),
        (["--host", "n7", "--run", "fleet"], "n7 is not among the fleet's hosts"),
    ],
)
def test_a_host_that_cannot_meet_the_others_is_bad_usage(call, tmp_path, words, told):
    write_machines(tmp_path, [], [])
    status, output = call(*RUN, "--hosts", "n[1-2]", *words)
    assert (status, told in output) == (2, True), output
