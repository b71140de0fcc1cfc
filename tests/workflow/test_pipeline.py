"""Starting, resuming and judging again."""

import json

import pytest

from gpuaccept.archive.files import read_record, write_record
from gpuaccept.archive.folder import load_run, load_verdict
from gpuaccept.archive.seal import verify
from gpuaccept.model.errors import UsageError
from gpuaccept.model.evidence import Evidence
from gpuaccept.model.settings import _defaults
from gpuaccept.model.user_config import anchor, config_text, gather
from gpuaccept.stages.jobs import IN_PROGRESS

QUICK = {"simulate": "h100", "stages": ["bandwidth"]}
WRONG_ORDER = {"gpus": [{"model": "L4", "count": 1}]}
IMPOSSIBLE = [{"metric": "memory.read", "fail_below": "3340 GB/s"}]


def evidence_bytes(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.glob("evidence/**/*.json")}


def causes(folder):
    return {finding.cause for finding in load_verdict(folder).findings}


def test_judging_again_copies_the_evidence_and_leaves_the_run_alone(make_run):
    first = make_run(**QUICK, operator="day shift")
    second = make_run(evidence=first.name, limits=IMPOSSIBLE)
    old, new = load_verdict(first), load_verdict(second)
    assert (old.verdict, new.verdict) == ("accept", "reject")
    assert (new.started, new.operator, new.origin) == (old.started, "day shift", "simulated")
    assert evidence_bytes(second) == evidence_bytes(first)
    assert verify(first).intact and verify(second).intact
    assert load_verdict(make_run(evidence=str(second))).verdict == "reject"


def test_the_stored_order_holds_when_its_file_is_gone(make_run, write_yaml, tmp_path):
    order = write_yaml("order.yaml", {"gpus": [{"model": "H200 SXM", "count": 1}]})
    first = make_run(**QUICK, order=order)
    (tmp_path / "order.yaml").unlink()
    assert load_verdict(make_run(evidence=first.name)).verdict == "reject"
    assert load_verdict(make_run(evidence=first.name, order=None)).verdict == "accept"


@pytest.mark.parametrize("more", [{"level": "standard"}, {"stages": "bandwidth,burn"}])
def test_asking_more_of_old_evidence_is_incomplete(make_run, more):
    first = make_run(**QUICK)
    assert load_verdict(make_run(evidence=first.name, **more)).verdict == "incomplete"


@pytest.mark.parametrize("key", ["evidence", "resume"])
@pytest.mark.parametrize("unsealed", [False, True])
def test_altered_evidence_never_passes_nor_does_what_is_made_from_it(make_run, key, unsealed):
    first = make_run(**QUICK)
    path = first / "evidence/h100/gpu0/bandwidth.json"
    path.write_text(json.dumps(json.loads(path.read_text())))
    if unsealed:
        (first / "SHA256SUMS").unlink()
    second = make_run(**{key: first.name})
    assert load_verdict(second).verdict == "incomplete"
    assert causes(make_run(evidence=second.name)) == {"altered"}


def test_a_host_can_be_named_afterwards(make_run):
    second = make_run(evidence=make_run(**QUICK).name, host="gpu07")
    assert [(h.name, h.verdict) for h in load_verdict(second).hosts] == [("gpu07", "accept")]


def test_a_level_that_was_cut_down_is_not_named_in_the_headline(make_run):
    folder = make_run(simulate="h100", levels={"standard": {"stages": ["query"]}})
    assert load_verdict(folder).scope.headline == "Covers 1 GPU, by query only"


def test_a_folder_does_not_hide_the_word_last(tmp_path):
    (tmp_path / "last").mkdir()
    assert anchor({"previous": "last"}, [tmp_path]) == {"previous": "last"}
    assert anchor({"previous": "./last"}, [tmp_path]) == {"previous": str(tmp_path / "last")}


def test_resuming_names_the_damaged_evidence_that_it_measures_again(make_run, capsys):
    first = make_run(until="sweep", simulate="h100", stages=["bandwidth", "sweep"])
    (first / "evidence/h100/gpu0/bandwidth.json").write_text("")
    assert load_verdict(make_run(resume=first.name)).verdict == "accept"
    assert "gpu0/bandwidth.json: damaged" in capsys.readouterr().err


def test_a_blank_key_keeps_the_stored_order_and_an_empty_one_drops_it(
    make_run, write_yaml, tmp_path
):
    first = make_run(**QUICK, order=write_yaml("order.yaml", WRONG_ORDER))
    site = tmp_path / "site.yaml"
    for text, verdict in (("order:", "reject"), (config_text({"order": None}), "accept")):
        site.write_text(text)
        again = make_run(evidence=first.name, **gather([site], {}, tmp_path))
        assert load_verdict(again).verdict == verdict


def test_an_order_that_is_written_into_the_defaults_holds(make_run, write_yaml, monkeypatch):
    monkeypatch.setitem(_defaults(), "order", write_yaml("order.yaml", WRONG_ORDER))
    assert load_verdict(make_run(**QUICK)).verdict == "reject"


def test_a_name_in_use_is_refused(make_run):
    make_run(**QUICK, run="mine")
    with pytest.raises(UsageError, match="'mine' is in use"):
        make_run(**QUICK, run="mine")


def test_a_simulated_run_cannot_become_a_measured_one(make_run):
    with pytest.raises(UsageError, match="is simulated"):
        make_run(resume=make_run(**QUICK).name, simulate=None)


def test_an_unwritable_results_folder_is_told_first(make_run, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(UsageError, match="results: cannot write"):
        make_run(**QUICK, results=str(tmp_path / "file" / "runs"))


def test_resuming_keeps_what_finished_and_measures_the_rest(make_run):
    first = make_run(simulate="h100", level="quick", until="sweep")
    before = evidence_bytes(first)
    second = make_run(resume=first.name)
    assert load_verdict(second).verdict == "accept"
    assert evidence_bytes(first) == before
    kept = {k: v for k, v in before.items() if k.name != "inventory.json"}
    assert kept.items() < evidence_bytes(second).items()
    assert (second / "logs/gpu0-bandwidth.log").is_file()


@pytest.mark.parametrize("kind", ["hang", "crash"])
def test_a_stage_that_hangs_or_crashes_costs_only_itself(make_run, write_yaml, kind):
    fault = {"kind": kind, "gpu": 1, "stage": "bandwidth"}
    machine = write_yaml("m.yaml", {"base": "rtx4090-pair", "faults": [fault]})
    first = make_run(simulate=machine, level="quick")
    failed = [(e.stage, e.gpu, e.log) for e in load_run(first).evidence if e.outcome == "failed"]
    assert failed == [("bandwidth", 1, "logs/gpu1-bandwidth.log")]
    assert [gpu.verdict for gpu in load_verdict(first).hosts[0].gpus] == ["accept", "incomplete"]
    write_yaml("m.yaml", {"base": "rtx4090-pair"})
    assert load_verdict(make_run(resume=first.name)).verdict == "accept"


def test_resuming_does_not_wipe_a_drop_since_the_previous_run(make_run, write_yaml):
    slow = {"base": "h100", "faults": [{"kind": "slow_compute", "factor": 0.9}]}
    given = {"stages": "compute", "regression": {"fma.*": {"limit": "8%"}}}
    before = make_run(simulate="h100", **given)
    first = make_run(simulate=write_yaml("box.yaml", slow), previous=before.name, **given)
    failed = {each.id for each in load_verdict(first).checks if each.status == "fail"}
    assert failed == {"fma.fp32.previous", "fma.fp64.previous"}
    write_yaml("box.yaml", {"base": "h100"})
    assert load_verdict(make_run(resume=first.name)).verdict == "reject"
    assert load_verdict(make_run(resume=first.name, seed=5)).closed[0].cause == "regression"


def test_resuming_does_not_wipe_wrong_data(make_run, write_yaml):
    fault = {"kind": "wrong_results", "gpu": 0, "after_s": 5}
    first = make_run(
        simulate=write_yaml("m.yaml", {"base": "h100", "faults": [fault]}), stages="burn"
    )
    write_yaml("m.yaml", {"base": "h100"})
    assert load_verdict(make_run(resume=first.name, burn="90s")).verdict == "reject"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"driver_version": "590.48.01"}, "driver has changed"),
        ({"unit": 2}, "GPUs under test have"),
    ],
)
def test_resuming_is_refused_after_a_change(make_run, write_yaml, tmp_path, change, message):
    first = make_run(simulate=write_yaml("m.yaml", {"base": "h100"}), until="bandwidth")
    write_yaml("m.yaml", {"base": "h100"} | change)
    with pytest.raises(UsageError, match=message):
        make_run(resume=first.name)
    assert list((tmp_path / "runs").iterdir()) == [first]


@pytest.mark.parametrize(("rebooted", "verdict"), [(True, "incomplete"), (False, "accept")])
def test_a_burn_that_the_machine_did_not_survive_stays_an_error(make_run, rebooted, verdict):
    first = make_run(simulate="h100", stages="burn", until="burn")
    burn = Evidence(stage="burn", host="h100", gpu=0, outcome="failed", notes={IN_PROGRESS: True})
    write_record(first / burn.path, burn)
    survey = read_record(Evidence, first / "evidence/h100/inventory.json")
    survey.inventory.boot_id += "-before the power cut" * rebooted
    write_record(first / survey.path, survey)
    second = make_run(resume=first.name)
    assert load_verdict(second).verdict == verdict
    assert causes(make_run(resume=second.name)) == ({"died"} if rebooted else set())


def test_a_power_cut_while_gpus_work_together_stays_an_error(make_run):
    first = make_run(simulate="rtx4090-pair", stages="compute", until="query")
    survey = read_record(Evidence, next(first.glob("evidence/*/inventory.json")))
    survey.inventory.boot_id += "-before the power cut"
    write_record(first / survey.path, survey)
    for gpu in (0, 1):
        cut = Evidence(stage="compute", host=survey.host, gpu=gpu, outcome="failed")
        cut.notes, cut.alongside = {IN_PROGRESS: True}, [1 - gpu]
        write_record(first / cut.path, cut)
    second = make_run(resume=first.name)
    assert load_verdict(second).verdict == "incomplete" and "died" in causes(second)


def test_gpus_are_chosen_by_index_uuid_or_address(make_run):
    whole = load_run(make_run(simulate="a100-pcie", stages="query"))
    [cards] = [each.inventory.cards for each in whole.evidence if each.inventory]
    gpus = f"0,{cards[1].uuid},{cards[3].pci_address.upper()}"
    verdict = load_verdict(make_run(simulate="a100-pcie", stages="query", gpus=gpus))
    assert [gpu.index for gpu in verdict.hosts[0].gpus] == [0, 1, 3]
    assert (verdict.verdict, verdict.scope.gpus_tested, verdict.scope.gpus_seen) == ("accept", 3, 4)
