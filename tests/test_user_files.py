"""Orders, delivery notes and waivers, as people and spreadsheets write them."""

from datetime import date

import openpyxl
import pytest

from gpuaccept.model.bundle import CONFIG
from gpuaccept.model.delivery_note import read_serials
from gpuaccept.model.documents import read_form
from gpuaccept.model.errors import UsageError
from gpuaccept.model.limits import Baseline
from gpuaccept.model.order import OrderInForce, read_order
from gpuaccept.model.user_config import gather
from gpuaccept.model.waivers import read_waivers

SERIALS = ["1650123000001", "0320123000002"]
A, B = SERIALS
LINE = "gpus: [{model: H100 SXM, count: 8}]\n"


@pytest.fixture
def file(tmp_path):
    def write(text, name="file.yaml", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (f"serial\n{A}\n{B}\n", "utf-8"),
        (f"{A}\r\n{B}\r\n\r\n", "utf-8-sig"),
        (f"Lieferschein 4711;;\n;;\nPos;Größe;SERIAL NO.\n1;80;{A}\n;;\n2;80;{B}\n", "cp1252"),
        (f"Item\tS/N\r\nH100\t{A}\r\nH100\t{B}\r\nTotal: 2\t\r\n", "utf-16"),
        (f'sep=;\nModel;Serial number\nH100, SXM;="{A}"\nH100, SXM;\'{B}\n', "utf-8"),
        (f"Server serial,GPU0 serial,GPU1 serial\nS4829134,{A},{B}\n", "utf-8"),
        (f'Serial numbers of order 12\nQty,Serials\n2,"{A}\n{B}"\n', "utf-8"),
        (f"Item,Serial\nH100,{A}\nRail kit,n/a\nItem,Serial\nH100,{B}\nPage 2 of 2,\n", "utf-8"),
        (f"Item,Serial\nH100,S/N: {A}\nH100,SN {B}\n", "utf-8"),
    ],
)
def test_a_note_as_spreadsheets_save_it(file, text, encoding):
    assert read_serials(file(text, "note.csv", encoding)) == SERIALS


def test_a_workbook_with_numbers_titles_and_several_sheets(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Terms of delivery"])
    sheet = book.create_sheet()
    for row in (["Delivery note"], [], ["Item", "Serial"], ["H100", int(A)], [], ["H100", B]):
        sheet.append(row)
    book.save(tmp_path / "note.xlsx")
    assert read_serials(tmp_path / "note.xlsx") == SERIALS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            f"Item,Serial\nH100,{A}\nH100,1.65E+12\n",
            r"row 3: a spreadsheet has rounded .* 1\.65E\+12",
        ),
        ("Item;Serial\nH100;1,65012E+12\n", "rounded"),
        (f"Item,Serial\nH100,{A}\nH100,16501?3000\n", "row 3: .* is not a serial number"),
        (f"Item,Code\nH100,{A}\n", "no serial numbers found"),
        ("", "no serial numbers found"),
        ("PK\x03\x04 cut short", "not a readable .xlsx"),
    ],
)
def test_a_note_that_cannot_be_trusted_is_refused_by_name(file, text, message):
    with pytest.raises(UsageError, match=message):
        read_serials(file(text, "note.csv"))


def test_an_order_survives_being_stored_without_its_files():
    order = read_order(CONFIG / "examples" / "order.yaml")
    assert len(order.serials) == 8 and order.order.return_by == date(2027, 1, 31)
    stored = OrderInForce.model_validate_json(order.model_dump_json())
    assert stored.model_dump() == order.model_dump()


@pytest.mark.parametrize(
    ("line", "model"),
    [
        ("model: nvidia h100-sxm5", "H100 SXM"),
        ("model: 4090", "RTX 4090"),
        ("model: A100 SXM, memory: 40GB", "A100 SXM 40GB"),
        ("model: A10G", "A10G"),
    ],
)
def test_model_names_as_people_type_them(file, line, model):
    assert read_order(file(f"gpus: {{{line}, count: 1}}")).order.gpus[0].model == model


@pytest.mark.parametrize("link", ["{generation: 5, width: 16}", "Gen5 x16", "PCIe 5.0 x16"])
def test_a_link_as_data_sheets_write_it(file, link):
    pcie = read_order(file(f"gpus: [{{model: L4, count: 1, pcie: {link}}}]")).order.gpus[0].pcie
    assert (pcie.generation, pcie.width) == (5, 16)


@pytest.mark.parametrize("serials", [f"[{A}, {B}]", f"{A}, {B}", f"{A} {B}"])
def test_serials_in_the_order_itself_keep_their_zeros(file, serials):
    assert read_order(file(f"{LINE}serials: {serials}")).serials == SERIALS


def test_versions_are_not_read_as_numbers(file):
    assert read_order(file(LINE + "driver: 580.10", encoding="utf-16")).order.driver == "580.10"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gpus: [{model: H100, count: 8}]", "ambiguous: .*H100 NVL, H100 PCIe, H100 SXM"),
        ("gpus: [{model: H100 SMX, count: 8}]", "Did you mean 'H100 SXM'"),
        ("gpus: [{model: H100 SXM}]", r"gpus\[0\]\.count: this key is required"),
        ("gpus: [{model: H100 SXM, count: 0}]", r"gpus\[0\]\.count"),
        ("gpus: [{model: H100 SXM, count: 8, memory: 80}]", "needs a unit"),
        ("gpus: [{model: H100 SXM, count: 8, nvlink: 18}]", "Did you mean 'nvlinks'"),
        ("gpus: [{model: H100 SXM, count: 8, pcie: fast}]", "Gen5 x16"),
        ("reference: PO-1", "gpus: this key is required"),
        (LINE + LINE, "line 2: duplicate key 'gpus'"),
        (LINE + "driver: newest", "not a version"),
        (LINE + "driver: ','", "not a version"),
        (LINE + "serials: 1.65E+12", "spreadsheet"),
        (LINE + "serials: ''", "name a delivery note"),
        ("gpus: {model: L4, count: 1, power_limit: 0 W}", "power_limit: must be above zero"),
        ("```yaml\n" + LINE + "```", "line 1: .*Markdown"),
        (LINE + "driver: >=580.65", "line 2: .*quote"),
        (LINE + "return_by: 01/02/2027", "year-month-day"),
        (LINE + "return_by: 2027-02-30", "return_by"),
        (LINE + "hosts: gpu[01-", "not a set"),
        (LINE + "serials: absent.csv", "absent.csv: cannot read"),
        (LINE + "serials: []", "serials"),
        (LINE + "serials: [1.65E+12]", "rounded"),
        ("", "empty"),
    ],
)
def test_a_bad_order_gets_one_message(file, text, message):
    with pytest.raises(UsageError, match=message):
        read_order(file(text))


WAIVER = "check: pcie.link, reason: a riser is on order, who: ops, expires: 2027-03-31"


@pytest.mark.parametrize("text", [f"waivers: [{{{WAIVER}}}]", f"- {{{WAIVER}}}", f"{{{WAIVER}}}"])
def test_waivers_with_or_without_their_heading(file, text):
    (waiver,) = read_waivers(file(text))
    assert (waiver.check, waiver.expires) == ("pcie.link", date(2027, 3, 31))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- {check: pcie.link, reason: r, who: ops}", "expires: this key is required"),
        ("- {check: pcie.link, reason: '', who: ops, expires: 2027-03-31}", "reason"),
        (f"- {{{WAIVER}, scope: {{gpu: 3}}}}", "Did you mean 'gpus'"),
        (f"- {{{WAIVER}, scope: {{gpus: []}}}}", "gpus"),
        ("- check: *\n", "quote"),
    ],
)
def test_a_bad_waiver_gets_one_message(file, text, message):
    with pytest.raises(UsageError, match=message):
        read_waivers(file(text))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("metric: memory.raed, fail_below: 1 GB/s", "Did you mean 'memory.read'"),
        ("metric: memory.read, fail_below: 3100", "needs a unit"),
        ("metric: memory.read, fail_below: 3100 Gb/s", "wrong unit"),
        ("metric: memory.read, expected: 3100 GB/s", "go together"),
        ("metric: launch.latency, warn_above: 60%", "has no ceiling"),
        ("metric: memory.read", "give 'expected'"),
        ("metric: memory.read, fail_below: 3 TB/s, warn_below: 2 TB/s", "never be reached"),
        ("metric: memory.read, fail_below: 90%, fail_above: 80%", "no figure could pass"),
    ],
)
def test_a_bad_limit_gets_one_message(file, limit, message):
    with pytest.raises(UsageError, match=message):
        read_form(Baseline, file(f"limits: [{{{limit}}}]"))


def test_an_empty_config_file_does_not_pass_for_the_defaults(file, tmp_path):
    with pytest.raises(UsageError, match="empty"):
        gather([file("")], {}, tmp_path)
