"""Repairs, a site's stages and the order's server terms, as people type and paste them."""

import re

import pytest

from gpuaccept.model.errors import UsageError
from gpuaccept.model.order import read_order
from gpuaccept.model.repairs import read_repairs
from gpuaccept.model.settings import make_settings
from gpuaccept.model.user_config import gather, naming_files

SERIAL = "1650000000001"
BEGINNINGS = {
    "order": "gpus: [{model: H100 SXM, count: 8}]\n",
    "repairs": "- host: gpu03\n  date: 2027-01-12\n  ",
    "site": "site_stages:\n  hpl:\n    command: [./run]\n    ",
}
READERS = {
    "order": lambda path: read_order(path).order,
    "repairs": lambda path: read_repairs(path)[0],
    "site": lambda path: make_settings(gather([path], {}, path.parent)).site_stages["hpl"],
}


@pytest.fixture
def read(tmp_path):
    def reader(kind, text):
        (path := tmp_path / "file.yaml").write_text(f"{BEGINNINGS[kind]}{text}\n", "utf-8")
        return READERS[kind](path)

    return reader


@pytest.mark.parametrize(
    ("typed", "serials"),
    [
        (SERIAL, [SERIAL]),
        ("0323218012345", ["0323218012345"]),
        (f"{SERIAL}.0", [SERIAL]),
        ("1,650,000,000,001", [SERIAL]),
        (f'"\'{SERIAL}"', [SERIAL]),
        (f"S/N {SERIAL}", [SERIAL]),
        (f"\u201c{SERIAL}\u201d", [SERIAL]),
        (f"{SERIAL}; 1650000000002", [SERIAL, "1650000000002"]),
        (f"[{SERIAL}.0, 0200:b77c:318e:f1aa]", [SERIAL, "0200:b77c:318e:f1aa"]),
    ],
)
def test_a_pasted_serial_is_the_serial(read, typed, serials):
    assert read("repairs", f"action: Reseated\n  serial: {typed}").serial == serials


def test_a_number_sign_in_quotes_is_kept_and_a_comment_is_not(read):
    repair = read("repairs", "action: Reseated  #2 of three\n  reference: 'RMA #7781' # open")
    assert (repair.action, repair.reference) == ("Reseated", "RMA #7781")


@pytest.mark.parametrize("typed", ["24h", "24 h", "1 day", "86400s"])
def test_the_order_s_burn(read, typed):
    assert read("order", f"burn: {typed}").burn == 86400


@pytest.mark.parametrize("bios", ["2.10", '"2.10"', "\u201c2.10\u201d", "[2.10]"])
def test_a_server_s_terms(read, bios):
    [server] = read("order", f"server: {{bios: {bios}, memory: 2 TiB, cpu: Xeon X5690}}").server
    assert (server.bios, server.memory, server.cpu) == (["2.10"], 2048, "Xeon X5690")


@pytest.mark.parametrize("typed", ["'\\bFAILED\\b'", "\u201cFAILED\u201d", "|\n      FAILED"])
def test_a_forbidden_word_is_found_however_it_was_quoted(read, typed):
    assert re.search(read("site", f"forbid: {typed}").forbid, "1 test FAILED of 9")


@pytest.mark.parametrize("text", ["3.100 TB/s", "24.500 GB/s"])
def test_a_point_that_can_hardly_group_thousands_is_not_refused(tmp_path, text):
    limits = f"limits: [{{metric: memory.read, fail_below: {text}}}]"
    (path := tmp_path / "order.yaml").write_text(BEGINNINGS["order"] + limits)
    assert read_order(path).order.limits[0].fail_below == text


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("order", "burn: 24", "burn: '24' needs a unit, as in 24h"),
        ("order", "server: {memory: 2.000 GB}", "line 2: .* write 2000 GB or 2 GB"),
        ("order", "limits: [{metric: memory.read, fail_below: 3.100 GB/s}]", "3100 GB/s or 3.1 "),
        ("order", "server: {disks: {count: 8, size: 3,84 TB}}", "a comma ends a value"),
        ("order", "server: {bios: '>=2.10'}", "not one version"),
        ("order", "server: {bios: '2.10, 2.4'}", "not one version"),
        ("order", "server: {cpu: Xeon 8480C x2}", "has a count"),
        ("order", "network: {count: 8, firmware: 28.41.1000 or later}", "not one version"),
        ("order", "network: {count: 8, hosts: gpu[01-04]}", "put quotes around"),
        ("repairs", "action: Reseated\n  serial:", "a repair of the whole host"),
        ("repairs", "action: Reseated\n  serial: 1,65E+12", "has rounded '1,65E"),
        ("repairs", "action: Reseated\n  reference: RMA #7781", "line 4: .*'#7781' for a comment"),
        ("site", 'forbid: "\\bFAILED\\b"', "single quotes"),
        ("site", 'expect: "\\d+ PASSED"', "single quotes"),
    ],
)
def test_what_would_be_misread_is_refused_with_its_cause(read, kind, text, message):
    with pytest.raises(UsageError, match=message):
        read(kind, text)


@pytest.mark.parametrize(
    ("text", "typed", "message"),
    [
        ("site_stages: {hpl: {command: [a], timeout: soon}}", {}, "second.yaml: site_stages.hpl"),
        ("site_stage: {}", {}, "second.yaml: unknown key 'site_stage'"),
        ("burn: 1h", {"burn": "soon"}, "^config: burn"),
    ],
)
def test_a_mistake_in_the_settings_names_its_file(tmp_path, text, typed, message):
    files = [tmp_path / "first.yaml", tmp_path / "second.yaml"]
    files[0].write_text("level: quick")
    files[1].write_text(text)
    with pytest.raises(UsageError, match=message) as raised, naming_files(files, typed):
        make_settings(gather(files, typed, tmp_path))
    assert "first.yaml" not in str(raised.value)
