"""Serial numbers from a delivery note, as spreadsheets save it: CSV or xlsx."""

import csv
import io
import re
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from gpuaccept.model.documents import decode, read_bytes
from gpuaccept.model.errors import UsageError
from gpuaccept.model.units import MIB, show_bytes

MAX_UNPACKED = 64 * MIB
MAX_ROWS = 100_000
MAX_COLUMNS = 256
Rows = list[list[str]]

_HEADING = re.compile(r"\b(serials?|serial(number|no|nr)s?|s n|sn|seriennummer|serie)\b")
_OF_A_GPU = re.compile(r"\b(gpu\d*|card|board|module|accelerator)\b")
_OF_SOMETHING_ELSE = re.compile(r"\b(host|server|chassis|system|node|rack|psu|nic|cpu|disk)\b")
_SERIAL = re.compile(r"(?=.*\d)[A-Za-z0-9][A-Za-z0-9-]{5,}")
_ROUNDED = re.compile(r"\d([.,]\d+)?E\+?\d{1,2}", re.IGNORECASE)
_FORMATTED = re.compile(r"(\d{1,3}(?:[,. '’]\d{3})+|\d+)(?:[.,]0{1,2})?")  # noqa: RUF001
_LABEL = re.compile(r"\b(?:s/?n|serial(?: no\.?| number)?)[:#\s]+", re.IGNORECASE)
_NOT_A_SERIAL = re.compile(r"\D*|(sub)?total\b.*|page\b.*", re.IGNORECASE)


def read_serials(path: Path) -> list[str]:
    data = read_bytes(path)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise UsageError(f"{path}: an old or encrypted Excel file. Save it as .xlsx or CSV")
    if data.startswith(b"PK\x03\x04"):
        tables = _sheets(data, path)
    else:
        tables = _likeliest_table(decode(data, path), path)
    serials = [serial for rows in tables for serial in _serials(rows, path)]
    if not serials:
        raise UsageError(f"{path}: no serial numbers found. Put them under the heading 'serial'")
    return serials


def listed_serials(cells: list[str], where: str) -> list[str]:
    """Serials that an order lists itself."""
    serials = [serial for cell in cells for serial in _in_cell(cell, where)]
    if not serials:
        raise UsageError(f"{where}: name a delivery note, or list serial numbers")
    return serials


def _sheets(data: bytes, path: Path) -> list[Rows]:
    import openpyxl

    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise UsageError(f"{path}: unpacks past the limit of {show_bytes(MAX_UNPACKED)}")
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        tables = []
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # writers misstate them
            rows = islice(sheet.iter_rows(values_only=True), MAX_ROWS + 1)
            tables.append([[_cell_text(cell) for cell in row[:MAX_COLUMNS]] for row in rows])
    except UsageError:
        raise
    except Exception as error:  # openpyxl lets the errors of its parsers through
        raise UsageError(f"{path}: not a readable .xlsx file: {error}") from None
    return tables


def _cell_text(cell: object) -> str:
    if isinstance(cell, int | float) and abs(cell) >= 1e15:  # more digits than a cell keeps
        return f"{cell:.14E}"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


def _likeliest_table(text: str, path: Path) -> list[Rows]:
    """Split by the separator that gives the serials' heading row the most columns."""
    try:
        splits = [list(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ";\t,|"]
    except csv.Error as error:
        raise UsageError(f"{path}: not a readable CSV file: {error}") from None
    return [max(splits, key=lambda rows: len(rows[_heading(rows)[0]]) if _heading(rows)[1] else 0)]


def _heading(rows: Rows) -> tuple[int, list[int]]:
    """The row that heads the serials, and the columns that hold GPUs' serials."""
    found: tuple[int, list[int]] = (-1, [])
    for number, row in enumerate(rows[:100]):
        titles = ["" if re.search(r"\d{7}", cell) else _title(cell) for cell in row]
        columns = [i for i, title in enumerate(titles) if _HEADING.search(title)]
        own = [i for i in columns if _OF_A_GPU.search(titles[i])]
        columns = own or [i for i in columns if not _OF_SOMETHING_ELSE.search(titles[i])]
        if columns:
            found = (number, columns)  # a later row wins: titles may mention serials too
        elif found[1] and any(_looks_like_serial(row[i]) for i in found[1] if i < len(row)):
            break
    return found


def _title(cell: str) -> str:
    return re.sub(r"[\W_]+", " ", re.sub(r"(?i)(gpu\d*)", r"\1 ", cell)).lower().strip()


def _looks_like_serial(cell: str) -> bool:
    text = plain_serial(cell)
    return bool(_SERIAL.fullmatch(text) or _ROUNDED.fullmatch(text))


def plain_serial(cell: str) -> str:
    """Without the marks that keep a cell text, and without a number's grouping."""
    text = " ".join(cell.replace("\N{ZERO WIDTH SPACE}", "").split())
    text = _LABEL.sub("", text.lstrip("='").strip('"'))
    number = _FORMATTED.fullmatch(text)
    return re.sub(r"\D", "", number[1]) if number else text


def _serials(rows: Rows, path: Path) -> Iterator[str]:
    if len(rows) > MAX_ROWS:
        raise UsageError(f"{path}: more than the limit of {MAX_ROWS:,} rows")
    heading, columns = _heading(rows)
    if not columns:  # a bare list needs no heading
        cells = [cell for row in rows for cell in row if cell.strip()]
        if not all(map(_looks_like_serial, cells)) or any(len(row) > 1 for row in rows):
            return
        columns = [0]
    for number, row in enumerate(rows[heading + 1 :], start=heading + 2):
        if heading >= 0 and row == rows[heading]:  # repeated on every page
            continue
        for cell in (row[column] for column in columns if column < len(row)):
            yield from _in_cell(cell, f"{path}, row {number}", may_be_remark=_is_footer(row))


def _in_cell(cell: str, where: str, may_be_remark: bool = False) -> list[str]:
    text = plain_serial(cell)
    if _ROUNDED.fullmatch(text):
        raise UsageError(
            f"{where}: a spreadsheet has rounded the serial to {text}, and its digits are lost. "
            "Format the column as text and enter it again"
        )
    parts = re.split(r"[\s,;]+", text)
    if all(_SERIAL.fullmatch(part) for part in parts):
        return parts
    if not may_be_remark and not _NOT_A_SERIAL.fullmatch(text):
        raise UsageError(f"{where}: '{text:.60}' is not a serial number")
    return []


def _is_footer(row: list[str]) -> bool:
    """A total, or a remark: words with no long number among them."""
    line = " ".join(row)
    return not re.search(r"\d{7}", line) and (
        "total" in line.lower() or sum(bool(cell.strip()) for cell in row) == 1
    )
