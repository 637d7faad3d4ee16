"""Other programs' files, read in: audiograms and calibration readings. Nothing here imports numpy."""

import gc
import io
import os
from pathlib import Path
from typing import IO

from edgetone.files.entries import Collector, FileEntry, Supplied, chosen
from edgetone.files.layout import Layout
from edgetone.files.mapping import Mapping, Mappings
from edgetone.files.text import (
    MAX_FILE_BYTES,
    ZIP_SIGNATURE,
    FormatError,
    Unsettled,
    check_size,
    decode,
    opened_zip,
    printable,
    read_folder,
    read_text,
    reading,
)

__all__ = [
    "FileEntry", "FormatError", "Mapping", "Mappings", "Supplied", "Unsettled", "list_entries",
    "list_layouts", "load_all", "read_audiogram", "read_text",
]  # fmt: skip


def read_audiogram(
    path: str | Path,
    choose: str | None = None,
    *,
    patient: str | None = None,
    mapping: str | Path | None = None,
) -> Supplied:
    """An audiogram from a file of any kind that Edgetone reads. Pass its `air` and `bone` to an `Exam`.

    Of several, `choose` picks one by patient ID, date, visit or `#N`. With a `patient`, one that the file
    gives to someone else is taken only if chosen. `mapping` is a file that says what a table's columns mean.
    Raises `FormatError`, whose text names the cause.
    """
    mappings = Mappings.from_file(Path(mapping) if mapping else None)
    return chosen(list_entries(Path(path), mappings), patient, choose).read(patient)


def load_all(path: Path) -> list[Supplied]:
    """Every audiogram of a survey."""
    return [entry.read() for entry in list_entries(path)]


def list_entries(path: Path, mappings: Mappings | None = None) -> list[FileEntry]:
    """The audiograms that a file offers, not yet judged. The content gives the format, not the name."""
    collector = Collector(printable(path.absolute().name)[:100], mappings or Mappings())
    gc.disable()  # A survey's million rows hold no cycles. Searching them again and again doubles the time.
    try:
        try:
            _collect(path, collector)
        finally:  # A mapping for another file is the likelier cause of any fault.
            if collector.layouts or collector.is_used:
                collector.mappings.check([layout.headings for layout in collector.layouts])
        return collector.entries()
    finally:
        gc.enable()


def list_layouts(path: Path, mappings: Mappings) -> list[Layout]:
    """Of the file's tables, whether or not they give an audiogram."""
    collector = Collector("", mappings)
    try:
        _collect(path, collector)
    except FormatError:
        if not collector.layouts:
            raise
    if not collector.layouts:
        raise FormatError("the file is no table, so it has no columns to map")
    return collector.layouts


def _collect(path: Path, collector: Collector) -> None:
    with reading(path):
        if path.is_dir():
            _read_text(read_folder(path), collector)
        else:
            with path.open("rb") as file:
                _read_file(file, collector)


def _read_file(file: IO[bytes], collector: Collector) -> None:
    from edgetone.files import apple
    from edgetone.files.table import WORKBOOK_SIGNATURES, sheet_rows

    data = file.read(MAX_FILE_BYTES + 1)
    if data.startswith(ZIP_SIGNATURE):
        with opened_zip(file if file.seekable() else io.BytesIO(data)) as archive:
            if not {"[Content_Types].xml", "xl/workbook.xml", "mimetype"} & set(archive.namelist()):
                if not (member := apple.find_export(archive)):
                    raise FormatError("the zip archive is no workbook and no Health export: unpack it first")
                with archive.open(member) as export:
                    apple.read_health_export(b"", export, member.file_size, collector)
                return
    if apple.is_health_export(data):
        apple.read_health_export(data, file, os.fstat(file.fileno()).st_size, collector)
        return
    check_size(len(data))
    if data.startswith(WORKBOOK_SIGNATURES):
        from edgetone.files.audiogram_table import read_workbook

        read_workbook(sheet_rows(data), collector)
    else:
        _read_text(decode(data), collector)


def _read_text(text: str, collector: Collector) -> None:
    from edgetone.files import apple, audiogram_table, audiometers, json_in, labels, table

    if apple.is_health_export(text[: apple.HEAD_BYTES].encode()):
        apple.read_health_export(text.encode(), io.BytesIO(), 0, collector)
    elif text.lstrip().startswith("<"):
        audiometers.read_xml(text, collector)
    elif table.is_json(text):
        json_in.read_json(text, collector)
    elif not audiogram_table.read_table(table.text_rows(text, labels.is_heading), collector):
        kind = Unsettled if collector.layouts else FormatError
        raise kind(f"the file is not an audiogram table, XML or JSON. {audiogram_table.NEEDS_HEADER}")
