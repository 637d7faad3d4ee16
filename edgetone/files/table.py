"""Rows of cells, alike from CSV, from a workbook or from JSON records."""

import csv
import io
import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice, starmap
from pathlib import Path
from typing import Any

from msgspec import Struct

from edgetone.files.cells import MAX_COLUMNS, cell_text, check_shape
from edgetone.files.text import ZIP_SIGNATURE, FormatError, check_markup, decode, quoted, read_bytes

HEADER_WITHIN_ROWS = 100
SEPARATORS = "\t;,|"

WORKBOOK_SIGNATURES = (ZIP_SIGNATURE, b"\xd0\xcf\x11\xe0")

_R_HEADER = re.compile(r'"[^"\n]*"( "[^"\n]*")+\r?\n')
_CONTENT = re.compile(r"\S")


class Row(Struct, frozen=True, gc=False):
    """`number` is the line of the file on which the row starts. JSON records count from 1."""

    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def place(self, column: int, heading: str = "") -> str:
        return f"row {self.number}, column {column + 1}" + (f" ({quoted(heading)})" if heading else "")

    def check_width(self, width: int) -> None:
        """Refuses cells beyond the last heading: everything before them may have slipped."""
        for column in range(width, len(self.cells)):
            if self.cells[column]:
                raise FormatError(
                    f"{self.place(column)}: {quoted(self.cells[column])} has no heading. Check the row for "
                    "an extra separator, or for a decimal comma that needs quotes"
                )


def table_rows(path: Path, is_heading: Callable[[str], bool], scale: int = 1) -> Iterator[Row]:
    """The rows that hold anything. `is_heading` knows the expected headings, and so the separator or sheet.

    A text file may be `scale` times the usual limits on bytes, rows and cells.
    """
    data = read_bytes(path, scale)
    if data.startswith(WORKBOOK_SIGNATURES):
        return iter(max(sheet_rows(data).values(), key=lambda rows: _headings(rows, is_heading), default=[]))
    text = decode(data)
    return record_rows(json_documents(text)) if is_json(text) else text_rows(text, is_heading, scale)


def sheet_rows(data: bytes) -> dict[str, list[Row]]:
    from edgetone.files.workbook import read_sheets

    return {name: list(starmap(Row, rows)) for name, rows in read_sheets(data).items()}


def text_rows(text: str, is_heading: Callable[[str], bool], scale: int = 1) -> Iterator[Row]:
    """Split at the separator that brings out the most headings in one row.

    Counting separators would be misled by titles and by decimal commas.
    """
    check_shape(max(text.count("\n"), text.count("\r")), 1, scale)
    separator = max(SEPARATORS, key=lambda mark: _headings(_split(text[:100_000], mark), is_heading))
    if _R_HEADER.match(text):
        separator = " "
    rows, width = _split(text, separator), 0
    if _has_row_names(text[:100_000], separator):
        header = next(rows)
        rows = chain([Row(header.number, ["", *header.cells])], rows)
    for count, row in enumerate(rows, 1):
        if not any(row.cells[MAX_COLUMNS:]):
            del row.cells[MAX_COLUMNS:]
        width = max(width, len(row.cells))
        check_shape(count, width, scale)
        yield row


def _has_row_names(text: str, separator: str) -> bool:
    """R's `write.table` begins each row with a name that has no heading. It quotes the name, or counts."""
    rows: list[Row] = []
    with suppress(FormatError):
        rows += islice(_split(text, separator), HEADER_WITHIN_ROWS)
    if len(text) >= 100_000:
        del rows[-1:]  # It may be cut short.
    if not any(row.cells[-1] for row in rows):  # Every line ends in a separator.
        rows = [Row(row.number, row.cells[:-1]) for row in rows]
    if len(rows) < 2 or any(len(row.cells) != len(rows[0].cells) + 1 for row in rows[1:]):
        return False
    names, lines = [row.cells[0] for row in rows[1:]], text.splitlines()
    is_overfull = any(row.cells[-1] for row in rows[1:])
    if all(lines[row.number - 1].startswith('"') for row in rows):
        has_bare_figure = re.search(rf"[{separator}]-?\d", lines[rows[1].number - 1])
        return len(set(names)) == len(names) and bool(is_overfull or (has_bare_figure and names[0].isdigit()))
    # A decimal comma would make a row longer too.
    return is_overfull and separator != "," and names == [str(n) for n in range(1, len(rows))]


def _headings(rows: Iterable[Row], is_heading: Callable[[str], bool]) -> int:
    most = 0
    with suppress(FormatError):
        for row in islice(rows, HEADER_WITHIN_ROWS):
            most = max(most, sum(map(is_heading, filter(None, row.cells[:1000]))))
    return most


def _split(text: str, separator: str) -> Iterator[Row]:
    file = io.StringIO(text, newline=None)
    reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        start, offset = reader.line_num, file.tell()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error:
            # Quotes that close on their line, as in `"Bob" Lee`, swallow no other row.
            file.seek(offset)
            line = file.readline()
            if reader.line_num > start + 1 or line.count('"') % 2 or len(line) > csv.field_size_limit():
                raise FormatError(
                    f"row {start + 1}: a quotation mark is out of place, or a cell is far too long"
                ) from None
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        cells[:] = map(sys.intern, map(str.strip, cells))  # A survey has millions, and few that differ.
        if any(cells):
            yield Row(start + 1, cells)


def is_json(text: str) -> bool:
    """A table's title may open with a bracket too, as in `[Audiogram]`."""
    return bool(re.match(r"\s*(//.*\s*)?(\{|\[\s*[\[\]{])", text[:10_000]))


def json_documents(text: str) -> list[dict[str, Any]]:
    """Takes one object, an array of them, or several in a row."""
    check_markup(text, "{[")
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_int=_integer)
    documents, end = [], 0
    while start := _CONTENT.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            raise FormatError(f"the JSON is damaged or cut short at {place}: {error.msg}") from None
        except RecursionError:
            raise FormatError("the JSON is nested too deeply") from None
        documents += value if isinstance(value, list) else [value]
    if not all(isinstance(document, dict) for document in documents):
        raise FormatError("the JSON holds something other than objects at its top level")
    return documents


def _integer(digits: str) -> float:
    return int(digits) if len(digits) < 19 else float(digits)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    for key, value in pairs if len(found) < len(pairs) else ():
        if found[key] is not value and found[key] != value:
            raise FormatError(f"the JSON gives two different values for {quoted(key)} in one object")
    return found


def record_rows(documents: list[dict[str, Any]]) -> Iterator[Row]:
    """One row a record, under a header of all their keys."""
    records, headings = [], dict[str, str]()
    for record in (record for document in documents for record in _records(document, {})):
        records.append(record)
        headings |= record
        check_shape(len(records), len(headings))
    names = sorted(headings, key=bool)
    rows = chain([names], ([record.get(name, "") for name in names] for record in records))
    return (Row(number, cells) for number, cells in enumerate(rows) if any(cells))


def _records(document: dict[str, Any], outer: dict[str, str], depth: int = 1) -> Iterator[dict[str, str]]:
    """`{"right": {"500": 20}}` has the column `right 500`. Records in a list inherit its name and owner.

    Lists of figures beside a list of frequencies are columns.
    """
    record, lists, series, fields = dict(outer), [], {}, list(document.items())
    for name, value in fields:
        if len(name) > 200 or depth > 32:
            raise FormatError("the JSON is nested too deeply, or a key is far too long")
        if isinstance(value, dict):
            fields += [(f"{name} {key}", inner) for key, inner in value.items()]
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            lists.append((name, value))
        elif not isinstance(value, list):
            record[name] = cell_text(value)
        else:
            series[name] = value
    if count := next((len(values) for name, values in series.items() if "freq" in name.lower()), 0):
        beside = {name: values for name, values in series.items() if len(values) == count}
        check_shape(count, len(beside) + len(record))
        lists.append(
            ("", [dict(zip(beside, row, strict=True)) for row in zip(*beside.values(), strict=True)])
        )
    if not lists:
        yield record
    for name, items in lists:
        for item in items:
            yield from _records(item, record | {"": f"{record.get('', '')} {name}".strip()}, depth + 1)
