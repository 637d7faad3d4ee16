"""What a workbook's XML says and Calamine does not: formulas with no value, and an .ods's merged cells."""

import io
import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import iterparse

from edgetone.files.cells import check_shape
from edgetone.files.text import ZIP_SIGNATURE

Cell = tuple[int, int]
Span = tuple[Cell, Cell]


@dataclass
class Unseen:
    """Cells are a row and a column, from 0."""

    uncomputed: list[Cell] = field(default_factory=list)
    merged: list[Span] = field(default_factory=list)


def unseen_by_calamine(data: bytes) -> dict[str, Unseen]:
    """By the sheet's name."""
    sheets: dict[str, Unseen] = defaultdict(Unseen)
    if data.startswith(ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            names = archive.namelist()
            if "content.xml" in names:
                _read_ods(archive.read("content.xml"), sheets)
            elif "xl/workbook.xml" in names:
                _read_xlsx(archive, sheets)
    return sheets


def _read_xlsx(archive: zipfile.ZipFile, sheets: dict[str, Unseen]) -> None:
    links = {
        a["Id"]: a["Target"]
        for _, a, _ in _elements(archive.read("xl/_rels/workbook.xml.rels"), "Relationship")
    }
    for _, about, _ in _elements(archive.read("xl/workbook.xml"), "sheet"):
        target = links.get(about.get("id", ""), "")
        member = target[1:] if target.startswith("/") else f"xl/{target}"
        xml = archive.read(member) if member in archive.NameToInfo else b""
        row, column = 0, -1
        for tag, cell, element in _elements(xml, "row", "c") if re.search(rb"[<:]f[ >]", xml) else ():
            if tag == "row":
                row, column = int(cell.get("r", row + 1)), -1
                continue
            place = re.fullmatch(r"([A-Z]+)(\d+)", cell.get("r", ""))
            row, column = (int(place[2]) - 1, _column(place[1])) if place else (row, column + 1)
            parts = {_local(part.tag): part.text for part in element}
            is_empty_text = cell.get("t") == "str" and "v" in parts
            if "f" in parts and not (parts.get("v") or is_empty_text or "is" in parts):
                sheets[about["name"]].uncomputed.append((row, column))


def _read_ods(xml: bytes, sheets: dict[str, Unseen]) -> None:
    if not re.search(rb"-spanned=|:formula=", xml):
        return
    sheet, row, column, uncomputed = Unseen(), 0, 0, list[int]()
    for tag, about, element in _elements(xml, "table", "table-row", "table-cell", "covered-table-cell"):
        if tag == "table":
            sheets[about["name"]], sheet, row = sheet, Unseen(), 0
        elif tag == "table-row":
            after = row + int(about.get("number-rows-repeated", 1))
            if uncomputed:
                check_shape(after, uncomputed[-1])
                sheet.uncomputed += product(range(row, after), uncomputed)
            row, column, uncomputed = after, 0, []
        else:
            after = column + int(about.get("number-columns-repeated", 1))
            height, width = (int(about.get(f"number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if height * width > 1:
                sheet.merged.append(((row, column), (row + height - 1, column + width - 1)))
            if "formula" in about and "value-type" not in about and not len(element):
                check_shape(row, after)
                uncomputed += range(column, after)
            column = after


def _elements(xml: bytes, *tags: str) -> Iterator[tuple[str, dict[str, str], Element]]:
    """Each as it ends, with its tag and its attributes."""
    for _, element in iterparse(io.BytesIO(xml)):
        if (tag := _local(element.tag)) in tags:
            yield tag, {_local(name): value for name, value in element.items()}, element
            element.clear()


def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _column(letters: str) -> int:
    return sum(26**power * (ord(letter) - 64) for power, letter in enumerate(reversed(letters))) - 1
