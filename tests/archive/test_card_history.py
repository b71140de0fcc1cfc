"""`history` over a whole archive, and for one card."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from gpuaccept import api
from gpuaccept.archive.folder import create_run, load_info, load_verdict
from gpuaccept.archive.history import resolve_previous
from gpuaccept.archive.seal import seal, verify
from gpuaccept.archive.search import runs_of_card
from gpuaccept.archive.zips import write_zip
from gpuaccept.model.errors import UsageError

NARROW = [{"kind": "pcie_link", "gpu": 1, "width": 8}]


def zipped(folder, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        write_zip(folder, folder.name, file)
    return path


def serials(folder):
    return [gpu.serial for gpu in load_verdict(folder).hosts[0].gpus]


def rows(results, serial=None, **more):
    return [(e.place, e.made, e.state) for e in api.history(results, serial=serial, **more)]


@pytest.fixture
def bad(filed, measured):
    return filed("bad", measured("container", host="n1", faults=NARROW))


@pytest.fixture
def delivery(bad, filed, measured, cli, results):
    """A fleet whose host n1 was replaced. Returns the serials of the cards that left."""
    filed("other", measured("container", host="n2", unit=2))
    filed("new", measured("container", host="n1", unit=3))
    cli("merge", "bad", "other", "new", "--run", "fleet")
    return serials(bad)


def test_the_result_is_the_card_s_own(bad, cli, results):
    cli("judge", "bad", "--run", "again")
    cli("merge", "again", "--run", "fleet")
    for serial, state in zip(serials(bad), ("accept", "reject"), strict=True):
        assert rows(results, serial) == [
            ("bad", "measured", state),
            ("again", "judged again", state),
            ("fleet", "merged", state),
        ]
    said = cli("history", "--serial", serials(bad)[1])[1]
    assert "GPU 1, " in said and "judged again from bad" in said


def test_a_resumed_run_a_left_out_card_and_an_extract_are_told_apart(make_run, cli, tmp_path):
    first = make_run(simulate="container", stages="query", run="a")
    make_run(resume="a", run="b")
    make_run(simulate="container", stages="query", run="c", gpus="1")
    cli("export", first, "--gpu", "0", "-o", first.parent / "pack.zip")
    assert sorted(rows(first.parent, serials(first)[0])) == [
        ("a", "measured", "accept"),
        ("b", "resumed", "accept"),
        ("c", "measured", "left out"),
        ("pack.zip", "extracted", "accept"),
    ]
    assert [run.name for run in runs_of_card(first.parent, serials(first)[0]).runs] == list("abc")


def test_a_fleet_that_measured_is_no_merge(delivery, results):
    (results / "fleet/logs/n1").mkdir()
    (results / "fleet/logs/n1/job.log").touch()
    zipped(results / "fleet", results.parent / "zips/fleet.zip")
    assert rows(results.parent / "zips")[0][:2] == ("fleet.zip", "measured")


def test_copies_of_a_run_are_one_row(delivery, results):
    zipped(results / "bad", results / "a/bad.zip")
    zipped(results / "fleet", results / "a/fleet.zip")
    shutil.copytree(results / "bad", results / "a/b/bad")
    expected = [("bad", "measured", "reject"), ("fleet", "merged", "absent")]
    assert rows(results, delivery[1]) == expected
    assert sorted(row[0] for row in rows(results)) == ["bad", "fleet", "new", "other"]
    assert runs_of_card(results, delivery[1]) == ([results / "bad"], [results / "fleet"])


def test_a_card_that_left_is_found_in_a_zip_of_which_little_is_unpacked(
    delivery, results, monkeypatch
):
    archive = results.parent / "archive"
    zipped(results / "fleet", archive / "2026/fleet.zip")
    opened, real = [], zipfile.ZipFile.open
    monkeypatch.setattr(
        zipfile.ZipFile, "open", lambda z, m: opened.append(m.filename) or real(z, m)
    )
    assert [(e.folder, e.made) for e in api.history(archive)] == [
        (archive / "2026/fleet.zip", "merged")
    ]
    assert all(name.count("/") == 1 for name in opened)
    assert rows(archive, delivery[1]) == [
        ("2026/fleet.zip/earlier/n1/001", "measured", "reject"),
        ("2026/fleet.zip", "merged", "absent"),
    ]
    assert not [name for name in opened if "/gpu0/" in name or name.endswith("n2/verdict.json")]
    (run,), (fleet,) = runs_of_card(archive, delivery[1])
    assert load_info(run).name == "bad" and verify(run).intact and verify(fleet).intact


def test_earlier_runs_may_nest(delivery, results, cli):
    archive = results.parent / "archive"
    shutil.copytree(results / "other", outer := archive / "outer")
    shutil.copytree(results / "new", outer / "earlier/n1/001")
    shutil.copytree(results / "bad", outer / "earlier/n1/001/earlier/n1/001")
    (outer / "SHA256SUMS").unlink()
    seal(outer)
    place = "outer/earlier/n1/001/earlier/n1/001"
    assert rows(archive, delivery[0]) == [(place, "measured", "accept")]
    assert rows(archive, delivery[0], host="n2") == []
    assert f"bad in {place}" in cli("history", "--results", archive, "--serial", delivery[0])[1]


def test_what_was_skipped_is_said(bad, filed, measured, results, cli, tmp_path):
    (results / "<b>cut.zip").write_bytes(zipped(bad, tmp_path / "bad.zip").read_bytes()[:900])
    (filed("damaged") / "verdict.json").write_text("{")
    for name in ("surveyed", "blind"):
        run = measured("container", host="n1")
        run.info.name, run.evidence = name, run.evidence if name == "surveyed" else []
        create_run(results, run)
    skipped = []
    assert rows(results, serials(bad)[0], on_skip=skipped.append) == [
        ("bad", "measured", "accept"),
        ("surveyed", "measured", "unfinished"),
    ]
    reasons = ("run blind: it did not finish", "damaged/verdict.json: damaged", "nor a whole zip")
    assert all(reason in text for reason, text in zip(reasons, skipped, strict=True))
    status, said = cli("history", "--serial", "1", "--html", tmp_path / "index.html")
    assert (status, said.count("Skipped "), "No runs" in said) == (0, 3, True)
    assert "&lt;b&gt;cut.zip" in (tmp_path / "index.html").read_text()


def test_a_closed_folder_is_named_and_a_loop_of_links_ends(bad, results, monkeypatch):
    (results / "loop").symlink_to(results)
    (results / "closed").mkdir()

    def listing(path, real=Path.iterdir):  # modes do not stop root
        if path.name == "closed":
            raise PermissionError(13, os.strerror(13))
        return real(path)

    monkeypatch.setattr(Path, "iterdir", listing)
    skipped = []
    assert rows(results, on_skip=skipped.append) == [("bad", "measured", "reject")]
    assert skipped == [f"{results / 'closed'}: cannot open it: Permission denied"]


def test_last_is_never_in_a_subfolder_or_a_zip(filed, results):
    zipped(filed(), results / "run.zip")
    (results / "old").mkdir()
    (results / "run").rename(results / "old/run")
    assert rows(results) == [("old/run", "measured", "accept")]
    with pytest.raises(UsageError, match="no accepted"):
        resolve_previous("last", results, "h100", None, "simulated")
