import gzip
import json

import pytest
from typer.testing import CliRunner

from gpuaccept.archive.seal import verify
from gpuaccept.cli import app
from gpuaccept.model.errors import UsageError
from gpuaccept.pipeline import importing
from logs import printing


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(*words, **options):
        return CliRunner().invoke(app, [*words, "--results", "runs"], **options)

    return invoke


def test_files_and_standard_input_make_a_sealed_run_that_keeps_them(command, tmp_path):
    originals = {"a": printing.device_query().encode("utf-16"), "b": printing.smi_query().encode()}
    for folder, data in originals.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "gpu log.txt").write_bytes(data)
    words = ("import", "a/gpu log.txt", "b/gpu log.txt", "-", "--run", "first")
    result = command(*words, input=printing.bandwidth_test())
    run = tmp_path / "runs/first"
    assert result.exit_code == 4
    assert "IMPORTED AND UNVERIFIED" in result.output
    assert verify(run).intact
    kept = {path.read_bytes() for path in (run / "logs").iterdir()}
    assert kept == {*originals.values(), printing.bandwidth_test().encode()}

    again = command("judge", "first", "--stages", "query,bandwidth", "--run", "second")
    assert again.exit_code == 0
    assert json.loads((tmp_path / "runs/second/verdict.json").read_text())["origin"] == "imported"


def test_a_fault_rejects_and_its_text_stays_text(command, tmp_path):
    log = printing.device_query(["<script>alert(1)</script>"]) + printing.smi_table(ecc="5")
    assert command("import", "-", "--run", "log", input=log).exit_code == 3
    page = (tmp_path / "runs/log/report.html").read_text()
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"RIFF\0\1\0\0WEBPVP8 " + bytes(range(256)), "bad.txt: it is not text"),
        (bytes(400), "bad.txt: it is not text"),
        ("Größe\n".encode() + b"caf\xe9\n", "bad.txt: its encoding is mixed"),
        (gzip.compress(b"text"), "give its text"),
        (b"x" * 5000, "larger than the limit"),
        (None, "bad.txt: cannot read it"),
    ],
)
def test_one_bad_file_stops_it_and_leaves_no_run(command, tmp_path, monkeypatch, data, words):
    monkeypatch.setattr(importing, "MAX_BYTES", 5000)
    (tmp_path / "good.txt").write_text(printing.device_query())
    if data is not None:
        (tmp_path / "bad.txt").write_bytes(data)
    error = command("import", "good.txt", "bad.txt").exception
    assert isinstance(error, UsageError) and words in str(error)
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ("Dear buyer, the GPUs are fine.\n", "no tool's output was recognised"),
        ("\nUnidirectional P2P=Enabled Bandwidth Matrix (GB/s)\n", "line 2 is from p2pBand"),
    ],
)
def test_files_in_which_nothing_at_all_is_read_make_no_run(command, tmp_path, text, words):
    (tmp_path / "a.txt").write_text(text)
    (tmp_path / "b.txt").write_text("Regards\n")
    for files in (["a.txt"], ["a.txt", "b.txt"]):
        error = command("import", *files).exception
        assert isinstance(error, UsageError) and str(error).startswith(f"a.txt: {words}")
        assert "Supported: deviceQuery" in str(error) and not (tmp_path / "runs").exists()
