"""A run that stopped just before its seal is not an altered one."""

import errno
import json
import os
from pathlib import Path

import pytest

from gpuaccept.archive.files import copy_files
from gpuaccept.archive.folder import load_info, load_verdict
from gpuaccept.archive.seal import is_sealed, list_files, seal, seal_problems, verify
from gpuaccept.pipeline.finish import finish_run
from gpuaccept.pipeline.fleet.merging import merge_runs

QUICK = {"simulate": "h100", "stages": "query"}
LAST_FILES = [
    "verdict.json",
    "report.html",
    "run.json",
    "signer.txt",
    "SHA256SUMS.sig",
    "SHA256SUMS",
]


@pytest.fixture
def stop(monkeypatch):
    """Finish a run, but leave the file `name` half written, as a kill or a full disk does."""

    def finish(folder, name):
        def replace(source, target, real=os.replace):
            if Path(target) == folder / name:
                (folder / ".0123456789ab.tmp").write_text("half")
                raise OSError(errno.ENOSPC, "No space left on device")
            real(source, target)

        with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
            patch.setattr(os, "replace", replace)
            finish_run(folder)
        with (folder / "logs/verdict.log").open("a") as log:
            log.write("gpuaccept: No space left on device\n")
        assert not is_sealed(folder)
        return folder

    return finish


@pytest.fixture
def unjudged(make_run, monkeypatch):
    def make(**given):
        with monkeypatch.context() as patch:
            patch.setitem(make_run.__globals__, "finish_run", lambda folder: None)
            return make_run(**QUICK, **given)

    return make


def merged(*runs):
    return merge_runs(list(map(str, runs)), {"results": str(runs[0].parent)})


def verdicts(make_run, folder):
    made = [make_run(**{key: str(folder)}) for key in ("resume", "evidence")]
    return {load_verdict(each).verdict for each in made} | {finish_run(merged(folder)).verdict}


@pytest.mark.parametrize("name", LAST_FILES)
def test_a_signed_run_has_its_true_verdict_wherever_it_stopped(
    make_run, unjudged, stop, ssh_key, name
):
    folder = stop(unjudged(sign_key=str(ssh_key()[0])), name)
    for key in ("resume", "evidence"):
        assert load_verdict(make_run(**{key: str(folder)})).verdict == "accept"
    was_judged = (folder / "verdict.json").exists()  # or else it is to be resumed first
    assert finish_run(merged(folder)).verdict == ("accept" if was_judged else "incomplete")


def test_so_has_one_whose_outputs_snakemake_then_deleted(make_run, unjudged, stop, cli):
    folder = stop(unjudged(), "SHA256SUMS")
    for name in ("verdict.json", "report.html"):
        assert verdicts(make_run, folder) == {"accept"}
        (folder / name).unlink()
    assert verdicts(make_run, folder) == {"accept"}
    status, said = cli("verify", folder)
    assert status == 3 and "stopped just before it was sealed" in said and "as it left them" in said


def test_a_run_that_stopped_sooner_is_said_not_to_have_finished(unjudged, stop):
    assert verify(stop(unjudged(), "run.json")).summary.endswith("the run did not finish")


def test_it_may_stop_again_while_it_is_finished_anew(unjudged, stop):
    folder = stop(unjudged(), "SHA256SUMS")
    for name in ("report.html", "SHA256SUMS"):
        assert seal_problems(stop(folder, name), load_info(folder)) == []
    assert finish_run(folder).verdict == "accept" and verify(folder).intact


def test_a_fleet_of_sealed_runs_is_told_from_an_altered_one(make_run, stop):
    fleet = stop(merged(make_run(**QUICK)), "SHA256SUMS")
    assert finish_run(merged(fleet)).verdict == "accept"
    assert load_verdict(make_run(evidence=str(fleet))).verdict == "accept"
    (fleet / "hosts/h100/SHA256SUMS").unlink()
    assert finish_run(merged(fleet)).verdict == "incomplete"


def edit_info(**fields):
    def edit(folder):
        info = json.loads((folder / "run.json").read_text())
        (folder / "run.json").write_text(json.dumps(info | fields))

    return edit


@pytest.mark.parametrize(
    "alter",
    [
        lambda folder: (folder / "verdict.json").write_text("{}"),
        lambda folder: (folder / "logs/added.log").touch(),
        lambda folder: (folder / "README.txt").unlink(),
        lambda folder: (folder / "README.txt").rename(folder / "README.md"),
        edit_info(started="2020-01-01T00:00:00Z"),
        edit_info(finished=None),
        edit_info(contents={}),
    ],
)
def test_a_changed_run_without_its_seal_never_passes(make_run, alter):
    folder = make_run(**QUICK)
    alter(folder)
    (folder / "SHA256SUMS").unlink()
    assert "the files are not as the run left them" in verify(folder).summary
    assert verdicts(make_run, folder) == {"incomplete"}


def test_finishing_it_anew_does_not_hide_a_change(unjudged, stop):
    folder = stop(unjudged(), "SHA256SUMS")
    (folder / "README.txt").unlink()
    assert finish_run(folder).verdict == "incomplete"


def test_a_copy_of_a_run_s_records_does_not_take_its_digests(make_run):
    folder = make_run(**QUICK, previous=str(make_run(**QUICK)))
    assert load_info(folder).contents and not load_info(folder / "previous").contents


def test_files_are_copied_sealed_and_verified_each_under_its_own_name(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    for host in ("n1", "n1-b", "n10"):
        (run := source / "hosts" / host).mkdir(parents=True)
        for number in range(4):
            (run / f"{number}.log").write_text(f"{host} {number}")
        seal(run)
    seal(source)
    (source / "link").symlink_to(source / "hosts")
    assert [name for name in list_files(source) if "link" in name] == ["link"]
    copy_files(source, copy, [*list_files(source), "absent"])
    assert verify(copy).summary == "15 files match the seal"
    (copy / "hosts/n10/3.log").write_text("other")
    (copy / "SHA256SUMS").unlink()
    seal(copy)
    assert verify(copy).differences == ["changed: hosts/n10/3.log"]
