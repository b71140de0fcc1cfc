"""What a fleet asks of Slurm and makes of its answers, which are scripted here."""

import os
import sys

import pytest

from fleet.fleets import host_run, told
from gpuaccept.archive.folder import create_run
from gpuaccept.archive.seal import verify
from gpuaccept.model.errors import UsageError
from gpuaccept.model.settings import make_settings
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.fleet.jobs import host_notes, hosts_to_measure, start_fleet, work_folder
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.slurm import cluster as slurm
from gpuaccept.slurm import watch as watching
from gpuaccept.slurm.watch import Watch

SINFO = """\
n1|debug|idle|gpu:h100:6(S:0),gpu:l4:2(S:1),shard:64|10:00|none
n1|main*|idle|gpu:h100:6(S:0),gpu:l4:2(S:1),shard:64|infinite|none
n2|debug|allocated|(null)|10:00|none
n3|main*|draining|gpu:8|infinite|fan | tray
n4|main*|idle*|gpu:8|infinite|none
"""


@pytest.fixture
def answers(monkeypatch):
    """What each Slurm command prints, and under `asked` the commands that were given."""
    script = {"sinfo": SINFO, "scontrol": "", "scancel": "", "asked": []}

    def ask(*command):
        script["asked"].append(command)
        return script[command[0]]

    monkeypatch.setattr(slurm, "ask", ask)
    return script


@pytest.fixture
def plan(tmp_path):
    return lambda **given: make_plan({"results": str(tmp_path), **given})


def test_each_node_is_asked_for_all_its_gpus_and_for_time_to_burn(answers):
    hosts = ["n1", "n2", "n3", "n4", "n5"]
    nodes, refused = slurm.survey(hosts, make_settings({"burn": "8h"}))
    assert nodes["n1"][:3] == ("n1", "main", 8)
    assert 8 * 60 < nodes["n1"].minutes < 10 * 60
    assert nodes["n2"][:4] == ("n2", "debug", 0, 10)
    assert refused == {
        "n3": "Slurm has node n3 as draining: fan | tray",
        "n4": "Slurm has node n4 as idle and not responding",
        "n5": "node n5 is unknown to Slurm, or in no partition",
    }


@pytest.mark.parametrize("key", ["partition", "reservation"])
def test_a_name_that_slurm_does_not_know_is_bad_usage(answers, key):
    with pytest.raises(UsageError, match=f"{key}: Slurm has no {key} 'mian'"):
        slurm.survey(["n1"], make_settings({key: "mian"}))


def test_stuck_and_dead_nodes_are_incomplete_with_slurms_reason_and_resumed(answers, plan):
    first = plan(hosts="n[1-3]", simulate="h100", stages="bandwidth", run="first")
    folder = start_fleet(first)
    for number in (1, 2):
        run = host_run(number)
        if number == 2:  # it died after the query
            run.evidence, run.info.finished = run.evidence[:2], None
        made = create_run(host_notes(folder, f"n{number}").folder / "runs", run)
        if number == 1:
            finish_run(made)
            host_notes(folder, "n1").write("result", "accept")
    answers["sinfo"] = "down*|Not responding\n"
    answers["squeue"] = (
        "1|COMPLETED|ours_n1|None\n2|NODE_FAIL|ours_n2|NodeDown\n"
        "3|PENDING|ours_n3|ReqNodeNotAvail\n4|PENDING|theirs_n3|Priority\n"
    )
    first.settings.queue_wait = 0
    Watch(folder, first.settings, ["n1", "n2", "n3"], "ours_").look(now=True)
    assert [words[-1] for words in answers["asked"] if words[0] == "scancel"] == ["3"]

    verdict = finish_run(folder)
    assert told(verdict) == [("n2", "job_failed", "error"), ("n3", "not_scheduled", "error")]
    died, stuck = (finding.message for finding in verdict.findings)
    assert "NODE_FAIL (job 2: NodeDown); the node is down*: Not responding" in died
    assert "ReqNodeNotAvail" in stuck
    assert verify(folder / "hosts" / "n2").intact
    assert not work_folder(folder).exists()
    assert hosts_to_measure(plan(resume="first")) == ["n2", "n3"]
    assert hosts_to_measure(plan(resume="first", level="standard")) == ["n1", "n2", "n3"]


@pytest.fixture
def show(answers, tmp_path):
    """Lets a watch see n1's job in each of some states, and returns what n1 is blamed for."""
    watch = Watch(tmp_path / "fleet", make_settings({}), ["n1"], "ours_")
    answers["sinfo"] = ""

    def states(*states, cancel=False):
        for state in states:
            answers["squeue"] = f"7|{state}|ours_n1|None\n" if state else ""
            watch.look(cancel, now=True)
        return host_notes(watch.folder, "n1").read("problem") or None

    states.watch = watch
    return states


@pytest.mark.parametrize(
    "state",
    ["SIGNALING", "STOPPED", "STAGE_OUT", "RESV_DEL_HOLD", "EXPEDITING", "SPECIAL_EXIT", "NOVEL"],
)
def test_a_job_in_any_but_a_final_state_is_alive(show, answers, state):
    assert show("RUNNING", state) is None
    assert show.watch.alive == ["7"]
    assert "was stopped" in show(state, cancel=True)
    assert ("scancel", "7") in answers["asked"]


@pytest.mark.parametrize(
    "state",
    ["CANCELLED", "FAILED", "TIMEOUT", "DEADLINE", "PREEMPTED", "BOOT_FAIL", "OUT_OF_MEMORY"],
)
def test_an_ending_outlasts_slurms_memory_of_it(show, state):
    assert show("RUNNING", state, None) == f"Slurm ended its job as {state} (job 7)"
    assert (show.watch.jobs["n1"].state, show.watch.alive) == (state, [])


@pytest.mark.parametrize("ending", ["NODE_FAIL", "PREEMPTED", None])
@pytest.mark.parametrize("then", ["REQUEUED", "PENDING", "RUNNING"])
def test_an_ending_is_withdrawn_when_the_job_comes_back(show, capsys, ending, then):
    assert (ending or "FORGOTTEN") in show("RUNNING", ending)
    assert show(then) is None
    assert show.watch.alive == ["7"]
    assert "TIMEOUT" in show("TIMEOUT")
    assert "".join(capsys.readouterr()).count("[1/1] n1: Slurm ended") == 2


def test_what_a_job_said_of_itself_is_not_withdrawn(show):
    host_notes(show.watch.folder, "n1").write("problem", "its disk is full")
    assert show("FAILED", "PENDING", "RUNNING") == "its disk is full"


def test_a_stopped_job_stays_so_while_it_lingers(show):
    show("RUNNING", cancel=True)
    assert "was stopped" in show("RUNNING", "COMPLETING", "CANCELLED")


@pytest.mark.parametrize("state", ["PENDING", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"])
def test_each_stay_in_the_queue_has_its_own_wait(show, answers, monkeypatch, state):
    for minutes, seen in ((0, "PENDING"), (20, "RUNNING"), (60, state), (89, state)):
        monkeypatch.setattr(watching.time, "monotonic", lambda now=60 * minutes: now)
        assert show(seen) is None
    monkeypatch.setattr(watching.time, "monotonic", lambda: 60 * 90)
    assert "still in Slurm's queue" in show(state, "CANCELLED")
    assert answers["asked"].count(("scancel", "--state=PENDING", "7")) == 1


def test_a_job_that_starts_as_its_wait_runs_out_is_not_blamed(show):
    show.watch.settings.queue_wait = 0
    assert "still in Slurm's queue" in show("PENDING")
    assert show("RUNNING") is None


FILTERS = ["SQUEUE_NAMES", "SINFO_PARTITION", "SACCT_FORMAT", "SCANCEL_QOS", "SCONTROL_LOCAL"]
KEPT = ["SLURM_CONF", "SLURM_CLUSTERS", "SBATCH_QOS"]


@pytest.fixture
def variables(monkeypatch):
    for name in FILTERS + KEPT:
        monkeypatch.setenv(name, "other")
    return {*FILTERS, *KEPT}


def test_the_user_s_filters_do_not_reach_a_command(variables):
    seen = slurm.ask(sys.executable, "-c", "import os; print(*os.environ)").split()
    assert variables & set(seen) == set(KEPT)


def test_the_user_s_filters_do_not_reach_the_executor(variables, answers):
    slurm.survey(["n1"], make_settings({}))
    assert variables & set(os.environ) == set(KEPT)
