"""A site's own stages. The commands really run; the machines are simulated."""

import json
import os
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest

from gpuaccept import api
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.seal import verify
from gpuaccept.judge import judge
from gpuaccept.judge.baseline import baseline_text
from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.errors import UsageError
from gpuaccept.model.settings import make_settings
from gpuaccept.model.user_config import gather
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.finished.exporting import export_run
from gpuaccept.pipeline.finished.learning import learn_baseline
from gpuaccept.pipeline.fleet.jobs import hosts_to_measure
from gpuaccept.pipeline.fleet.merging import merge_runs
from gpuaccept.pipeline.plan import make_plan
from gpuaccept.pipeline.simulation import simulate
from gpuaccept.stages import programs
from judge.runs import check, told
from waiting import is_gone

RMAX = {"hpl.rmax": {"pattern": r"^W\S+ .* (\S+)$", "unit": "GFLOP/s"}}
LIMIT = [{"metric": "hpl.rmax", "fail_below": "30 TFLOP/s"}]


def site(script, metrics=RMAX, **more):
    stage = {"command": ["sh", "-c", script], "metrics": metrics} | more
    return {"site_stages": {"hpl": stage}, "stages": ["hpl"]}


def printing(figure, **more):
    return site(f"echo 'WR00 9 {figure}'; echo PASSED", **more)


def verdict_of(given, machine="h100"):
    return judge(simulate(machine, **given))


@pytest.mark.parametrize(
    ("figure", "verdict"), [("3.1e+04", "accept"), ("2.9e4", "reject"), ("0", "reject")]
)
def test_a_figure_passes_or_fails_by_its_limit(figure, verdict):
    found = verdict_of(printing(figure) | {"limits": LIMIT})
    assert (found.verdict, check(found, "hpl.rmax").value) == (verdict, float(figure))
    assert [gpu.verdict for gpu in found.hosts[0].gpus] == ["accept"]


@pytest.mark.parametrize(
    ("given", "cause", "status"),
    [
        (site("echo 'WR 1 5e4'; exit 3"), "command_failed", "error"),
        (site("echo 'WR 1 5e4'; kill -9 $$"), "command_failed", "error"),
        (site("echo 'WR 1 5e4'; sleep 60", timeout="0.2s"), "command_hung", "error"),
        (site("", command=["./absent"]), "command_failed", "error"),
        (site("echo nothing"), "not_measured", "error"),
        *(
            (printing(text), "not_measured", "error")
            for text in ("nan", "1e999", "3,5", "N/A", "1_0")
        ),
        (site("echo 'WR 1 5e4'", expect="PASSED"), "command_rejects", "fail"),
        (site("echo 'WR 1 5e4'; echo FAILED; exit 1", forbid="FAILED"), "command_rejects", "fail"),
    ],
)
def test_what_goes_wrong_never_passes(given, cause, status):
    assert told(verdict_of(given)) == [(cause, status, [])]


@pytest.mark.parametrize(
    ("output", "value"),
    [
        ('[1/3] warming\n{"a": {"b": [1, 2.5]}}\ndone', 2.5),
        ('{"a": {"b": [0, 1]}}\n{\n "a":\n  {"b": [0, "-7"]}\n}', -7),
        ('{"a": {"b": [0, true]}}', None),
        ('{"a": {"b": [0, NaN]}}', None),
        ('{"a": 1}', None),
        ('{"a": {"b": [0, 1]}}\n{"a": {"b": [0, nan]}}', None),
    ],
)
def test_figures_from_json(output, value):
    given = site(f"echo noise >&2; printf %s {shlex.quote(output)}", {"hpl.x": {"json": "a.b.1"}})
    found = check(verdict_of(given), "hpl.x")
    assert (found.value, found.status) == (value, "error" if value is None else "skip")


@pytest.mark.parametrize(
    ("take", "value"), [("last", 2), ("first", 3), ("lowest", 1), ("highest", 3)]
)
def test_one_of_several_matches_is_taken(take, value):
    given = site(r"printf 't 3\r\nt 1\rt 2\n'", {"hpl.x": {"pattern": r"^t (\d)$", "take": take}})
    assert check(verdict_of(given), "hpl.x").value == value


def test_each_gpu_sees_only_itself_and_is_held_against_its_siblings():
    script = "case $CUDA_VISIBLE_DEVICES in *,*) exit 1;; esac; "
    script += "[ $GPUACCEPT_GPUS = 2 ] && echo 9 || echo 4"
    metrics = {"hpl.time": {"pattern": r"(\d+)", "unit": "s", "better": "lower"}}
    verdict = verdict_of(site(script, metrics, per="gpu"), "a100-pcie")
    assert told(verdict) == [("limit_missed", "fail", [2])]


def test_a_count_of_zero_is_a_figure():
    limits = [{"metric": "hpl.errors", "fail_above": "0"}]
    for count, verdict in ((0, "accept"), (2, "reject")):
        given = site(f"echo {count}", {"hpl.errors": {"pattern": r"(\d+)", "compare": False}})
        assert verdict_of(given | {"limits": limits}).verdict == verdict


def test_it_belongs_to_every_level_but_quick():
    given = {"site_stages": printing(1)["site_stages"]}
    planned = {
        level: make_settings(given | {"level": level}) for level in ("quick", "standard", "burn-in")
    }
    assert [level for level, each in planned.items() if "hpl" in each.planned_stages] == [
        "standard",
        "burn-in",
    ]
    assert all(each.runs_its_level for each in planned.values())


def test_a_stage_of_the_host_runs_when_the_driver_is_broken():
    verdict = verdict_of(
        printing(1) | {"limits": LIMIT}, {"base": "h100", "faults": [{"kind": "driver_mismatch"}]}
    )
    assert (verdict.verdict, check(verdict, "hpl.rmax").status) == ("reject", "fail")


def test_counters_are_watched_and_leaving_gpus_out_hides_nothing(make_run):
    first = make_run(simulate="rtx4090-pair", limits=LIMIT, **printing(1))
    [evidence] = [each for each in load_run(first).evidence if each.stage == "hpl"]
    assert all(evidence.health[gpu].before and evidence.health[gpu].after for gpu in (0, 1))
    assert api.judge(first, gpus="0").verdict == "reject"


@pytest.mark.parametrize(
    ("better", "figure", "status"),
    [("higher", 70, "fail"), ("higher", 0, "fail"), ("lower", 70, "pass"), ("lower", 130, "fail")],
)
def test_it_is_compared_with_the_previous_run_and_a_baseline(
    make_run, tmp_path, better, figure, status
):
    metrics = {"hpl.rmax": RMAX["hpl.rmax"] | {"better": better}}
    first = make_run(simulate="h100", **printing(100, metrics=metrics))
    (baseline := tmp_path / "baseline.yaml").write_text(baseline_text(learn_baseline([first])[0]))
    against = {"previous": str(first), "baseline": str(baseline)}
    verdict = load_verdict(
        make_run(simulate="h100", **printing(figure, metrics=metrics), **against)
    )
    assert [check(verdict, id).status for id in ("hpl.rmax", "hpl.rmax.previous")] == [status] * 2
    assert (
        load_verdict(make_run(simulate="h100", stages="query", baseline=str(baseline))).verdict
        != "reject"
    )


def test_a_slow_host_stands_out_in_a_fleet(make_run, write_yaml, tmp_path):
    runs = [
        make_run(
            simulate=write_yaml(f"{n}.yaml", {"base": "h100", "unit": n}),
            host=f"n{n}",
            **printing(figure),
        )
        for n, figure in enumerate((100, 101, 99, 60), 1)
    ]
    fleet = merge_runs(list(map(str, runs)), {"results": str(tmp_path / "runs")})
    verdict = finish_run(fleet)
    assert [(f.host, f.cause, f.status) for f in verdict.findings] == [
        ("n4", "host_limit_missed", "fail")
    ]
    assert "hpl.rmax" in (fleet / "report.html").read_text()
    limits = [{"metric": "hpl.rmax", "fail_below": "100 GFLOP/s"}]
    assert [host.verdict for host in api.judge(fleet, limits=limits).hosts] == [
        "accept",
        "accept",
        "reject",
        "reject",
    ]


def test_a_stored_command_never_runs_unless_it_is_given_again(make_run, tmp_path):
    given = site(f"echo ran >> {tmp_path / 'trace'}; echo 'WR 1 1'")
    first = make_run(simulate="h100", until="hpl", **given)
    resumed = make_run(resume=first.name)
    partly = make_run(resume=resumed.name, site_stages={"hpl": {"timeout": "5s"}})
    judged = make_run(evidence=first.name)
    finish_run(merge_runs([str(resumed)], {"results": str(tmp_path / "runs")}))
    assert not (tmp_path / "trace").exists()
    assert [told(load_verdict(each))[0][0] for each in (resumed, partly, judged)] == [
        "command_not_given",
        "command_not_given",
        "no_evidence",
    ]
    done = make_run(resume=partly.name, site_stages=given["site_stages"])
    assert [load_verdict(each).verdict for each in (done, make_run(resume=done.name))] == [
        "accept"
    ] * 2
    assert (tmp_path / "trace").read_text() == "ran\n"


def test_a_failure_is_not_lost_by_resuming_or_by_dropping_the_stage(make_run):
    first = make_run(simulate="h100", **site("echo 'WR 1 1'", expect="PASSED"))
    assert load_verdict(make_run(resume=first.name)).verdict == "reject"
    other = load_verdict(make_run(resume=first.name, **printing(1, expect="PASSED")))
    assert other.verdict == "reject" and "ran another hpl test" in other.findings[0].message
    assert api.judge(first, site_stages={"hpl": None}, stages="query").verdict == "reject"


def test_a_new_command_runs_where_the_old_one_s_failure_was_waived(make_run, write_yaml):
    waiver = {"check": "hpl.rmax", "reason": "known", "who": "ops", "expires": "2099-01-01"}
    waivers = write_yaml("waivers.yaml", {"waivers": [waiver]})
    first = make_run(simulate="h100", limits=LIMIT, waivers=waivers, **printing(1))
    assert load_verdict(first).verdict == "accept_with_warnings"
    assert load_verdict(make_run(resume=first.name, **site("exit 1"))).verdict == "incomplete"


def test_a_forbidden_word_rejects_though_the_run_is_killed(launch, make_run, tmp_path):
    script = f"if mkdir '{tmp_path}/once'; then echo FAILED; sleep 300; else echo FAILED; fi"
    given = site(script, forbid="FAILED") | {"simulate": "h100", "run": "killed"}
    (tmp_path / "site.yaml").write_text(json.dumps(given | {"results": str(tmp_path / "runs")}))
    process = launch("snakemake", "--configfile", "site.yaml")
    while not any("command_rejects" in f.read_text() for f in tmp_path.rglob("hpl.json")):
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(signal.SIGTERM)
    process.wait()
    assert load_verdict(tmp_path / "runs/killed").verdict == "reject"
    assert (
        load_verdict(make_run(resume="killed", site_stages=given["site_stages"])).verdict
        == "reject"
    )


def test_the_output_is_kept_up_to_a_size_and_a_flood_is_ended(monkeypatch, capsys):
    monkeypatch.setattr(programs, "KEPT_AT_EACH_END", 1000)
    monkeypatch.setattr(programs, "MOST_READ", 2**21)
    assert programs.run_program(["seq", "20000"], None, os.environ, 30).text.count("\n") == 19999
    log = capsys.readouterr().out
    assert log.startswith("1\n2\n") and log.endswith("\n20000\n\n") and len(log) < 2100
    assert programs.run_program(["yes"], None, os.environ, 30).stopped_for == "size"


@pytest.mark.parametrize("ending", ["exit 0", "trap '' TERM; sleep 60"])
def test_its_whole_process_group_is_ended(monkeypatch, ending):
    monkeypatch.setattr(programs, "_GRACE_S", 0.1)
    script = f"(trap '' TERM; sleep 60) & echo $!; {ending}"
    assert is_gone(int(programs.run_program(["sh", "-c", script], None, os.environ, 0.5).text))


def test_through_snakemake_it_runs_beside_its_config_and_dies_with_the_run(launch, tmp_path):
    (folder := tmp_path / "site").mkdir()
    script = (
        'echo "${OMP_NUM_THREADS-unset} $1" > seen; sleep 300 & echo $! > new; mv new pid; wait'
    )
    (folder / "run me.sh").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "run me.sh").chmod(0o755)
    stages = {"my-test": {"command": ["./run me.sh", " $(id); {x} "]}}
    (folder / "site.yaml").write_text(json.dumps({"site_stages": stages, "simulate": "h100"}))
    process = launch("snakemake", "my-test", "--configfile", "site/site.yaml")
    while not (folder / "pid").exists():
        assert process.poll() is None, process.communicate()
        time.sleep(0.05)
    process.send_signal(signal.SIGKILL)
    assert is_gone(int((folder / "pid").read_text()))
    threads = os.environ.get("OMP_NUM_THREADS", "unset")
    assert (folder / "seen").read_text() == f"{threads}  $(id); {{x}} \n"


def test_a_site_s_words_stay_text_and_its_retest_runs(make_run, call, tmp_path):
    title = "<script>=1+1"
    metrics = {"hpl.rmax": RMAX["hpl.rmax"] | {"title": title}}
    folder = make_run(simulate="h100", limits=LIMIT, **printing(1, title=title, metrics=metrics))
    page = (folder / "report.html").read_text()
    assert "&lt;script&gt;=1+1" in page and "<script" not in page
    for kind in ("csv", "junit", "ocp", "markdown"):
        assert "hpl.rmax" in export_run(folder, kind, tmp_path / kind).read_text()
    redacted = export_run(folder, "zip", tmp_path / "r.zip", redact=True)
    assert api.judge(redacted).verdict == "reject"
    assert call(*shlex.split(load_verdict(folder).findings[0].retest))[0] == 3


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ({"hpl": {"command": "./run.sh -n 4"}}, "write a list"),
        ({"burn": {"command": ["x"]}}, "gpuaccept's own"),
        ({"../x": {"command": ["x"]}}, "a letter first"),
        ({"hpl": {"command": ["x"], "metrics": {"memory.read": {"json": "a"}}}}, "gpuaccept's own"),
        ({"hpl": {"command": ["x"], "metrics": {"a.b": {"pattern": "x"}}}}, "brackets"),
        ({"hpl": {"command": ["x"], "metrics": {"a.b": {"pattern": "(x"}}}}, "not a regular"),
        ({"hpl": {"command": ["x"], "metrics": {"a.b": {"unit": "s"}}}}, "either 'pattern' or"),
        ({"hpl": {"comand": ["x"]}}, "Did you mean 'command'"),
    ],
)
def test_a_mistake_in_the_config_is_named(stages, message):
    with pytest.raises(UsageError, match=message):
        make_settings({"site_stages": stages})


def test_bits_are_never_taken_for_bytes():
    given = site("", {"net.rate": {"json": "a", "unit": "Gb/s"}})
    assert make_settings(given | {"limits": [{"metric": "net.rate", "fail_below": "3 Gb/s"}]})
    with pytest.raises(UsageError, match="wrong unit"):
        make_settings(given | {"limits": [{"metric": "net.rate", "fail_below": "3 GB/s"}]})


@pytest.mark.parametrize(
    ("name", "output", "verdict"),
    [
        (
            "hpl",
            "WR0 92160 1024 1 1 11.1 4.7e+04 ( 4.7e+04)\n||Ax-b||= 0.0003 ...... PASSED",
            "accept",
        ),
        ("hpl", "WR11C2R4 92160 1024 1 1 31.1 1.6e+04\n||Ax-b||= 0.0003 ...... PASSED", "reject"),
        (
            "nccl-tests",
            "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 471.3 \n#",
            "accept",
        ),
        (
            "nccl-tests",
            "# Out of bounds values : 2 FAILED\n# Avg bus bandwidth    : 471.3",
            "reject",
        ),
        ("dcgmi-diag", "| Denylist | Pass |\n| GPU Memory | Pass - All |", "accept"),
        ("dcgmi-diag", "| Denylist | Pass |\n| GPU Memory | Fail - GPU: 0 |", "reject"),
    ],
)
def test_the_shipped_examples_read_their_tools_output(name, output, verdict):
    given = gather([CONFIG / "examples" / f"{name}.yaml"], {}, Path.cwd())
    [(stage, entry)] = given["site_stages"].items()
    entry["command"] = [sys.executable, "-c", f"print({output!r})"]
    assert verdict_of(given | {"stages": [stage]}).verdict == verdict


def test_attached_files_are_sealed_and_passed_on(make_run, tmp_path):
    for name in ("a/rack.jpg", "b/rack.jpg"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(name)
    first = make_run(simulate="h100", stages="query", attach=[str(tmp_path / "a/rack.jpg")])
    second = make_run(evidence=first.name, attach=str(tmp_path / "b/rack.jpg"))
    held = {path.name: path.read_text() for path in (second / "attachments").iterdir()}
    assert held == {"rack.jpg": "a/rack.jpg", "2-rack.jpg": "b/rack.jpg"}
    assert "attachments/2-rack.jpg" in (second / "report.html").read_text()
    (second / "attachments/rack.jpg").write_text("another")
    assert verify(second).changed == ["attachments/rack.jpg"]
    with pytest.raises(UsageError, match="attach: no readable file"):
        make_run(simulate="h100", attach="absent.jpg")


def test_one_stream_does_not_cut_into_a_line_of_the_other():
    script = "printf 'WR 1 1'; sleep 0.1; echo warning >&2; sleep 0.1; printf 200"
    assert check(verdict_of(site(script)), "hpl.rmax").value == 1200


def test_evidence_proves_only_the_command_that_gave_it(make_run):
    first = make_run(simulate="h100", limits=LIMIT, **printing("4e4"))
    with pytest.raises(UsageError, match="another command or other patterns"):
        api.judge(first, **printing("4e4", forbid="PASSED"))
    slow = make_run(resume=first.name, **printing("1e4"))
    assert check(load_verdict(slow), "hpl.rmax").value == 1e4
    assert load_verdict(make_run(resume=slow.name, limits=[], **site("exit 1"))).verdict == "reject"


def test_a_fleet_measures_a_changed_command_again(make_run, tmp_path):
    fleet = merge_runs([str(make_run(simulate="h100", **printing(1)))], {"results": str(tmp_path)})
    finish_run(fleet)
    plans = (make_plan({"resume": str(fleet)} | given) for given in ({}, printing(1), printing(2)))
    assert list(map(hosts_to_measure, plans)) == [[], [], ["h100"]]


@pytest.mark.slow
def test_in_a_fleet_another_command_does_not_clear_a_failure(call, make_run, tmp_path):
    (tmp_path / "hosts").mkdir()
    (tmp_path / "hosts/n1.yaml").write_text("base: h100")
    results = {"results": str(tmp_path / "runs")}
    host = make_run(
        simulate=str(tmp_path / "hosts/n1.yaml"), host="n1", limits=LIMIT, **printing(1)
    )
    assert finish_run(merge_runs([str(host)], results | {"run": "first"})).verdict == "reject"
    given = printing("4e4") | {"resume": "first", "run": "second", "simulate": "hosts"}
    (tmp_path / "site.yaml").write_text(json.dumps(given | results))
    assert call("snakemake", "--configfile", "site.yaml")[0] == 3
    verdict = load_verdict(tmp_path / "runs/second")
    assert verdict.verdict == "reject"
    assert any("ran another hpl test" in check.message for check in verdict.checks)


def test_a_run_resumes_once_its_driver_is_mended(make_run, write_yaml):
    machine = write_yaml("m.yaml", {"base": "h100", "faults": [{"kind": "driver_mismatch"}]})
    first = make_run(simulate=machine, **printing(1))
    write_yaml("m.yaml", {"base": "h100"})
    assert load_verdict(make_run(resume=first.name, **printing(1))).verdict == "accept"


def test_a_redacted_run_names_no_path_or_host_and_still_opens(make_run, tmp_path):
    metrics = {"fs.rate": {"pattern": r"^/scratch/secret:\s+(\S+)", "unit": "items /sec"}}
    (tmp_path / "run.json").write_text("not a run")
    folder = make_run(
        simulate="h100",
        host="node77",
        attach=str(tmp_path / "run.json"),
        limits=[{"metric": "fs.rate", "fail_below": "9 items /sec"}],
        **site("echo /scratch/secret: 5", metrics, title="On node77"),
    )
    redacted = api.open_run(export_run(folder, "zip", tmp_path / "r.zip", redact=True))
    texts = [path.read_text() for path in redacted.folder.rglob("*") if path.is_file()]
    assert not any("secret" in text or "node77" in text for text in texts)
    assert api.judge(redacted).verdict == "reject"
