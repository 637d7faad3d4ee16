"""`export-all`: every exam that has ended, as tables for a statistics program or a spreadsheet."""

import codecs
import io
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
from msgspec.structs import replace

from edgetone.files.cells import iso_date
from edgetone.files.text import listed
from edgetone.records.request import checked_text
from edgetone.records.result import ExamRecord
from firmware_app.protocol import ExamPage, ReadExams
from ui_tui.client import WHOLE_DATABASE_TIMEOUT_S, Client, Connection
from ui_tui.commands.dialogue import command
from ui_tui.commands.output import PATH, Failure, note, write
from ui_tui.report.deliver import save, whole_files
from ui_tui.report.study_tables import DICTIONARY, TABLES, StudyTables
from ui_tui.words import count

_NAMES = (*TABLES, DICTIONARY)
_MOST_NAMED = 10


def _day(text: str) -> str:
    if not (day := iso_date(text)):
        raise ValueError("write the day as 2026-03-31")
    return day


@command
@click.option("--output", required=True, metavar="FOLDER", help="Where to write, or - for standard output.")
@click.option("--study", metavar="NAME", help="Only this study's exams.")
@click.option("--since", type=_day, metavar="DATE", help="Only exams begun on or after this day.")
@click.option("--until", type=_day, metavar="DATE", help="Only exams begun on or before this day.")
@click.option(
    "--pseudonymise", "--pseudonymize", is_flag=True, help="Leave out IDs, dates, typed text and order."
)
@click.option("--key", type=PATH, metavar="FILE", help="Write what each code stands for.")
@click.option("--table", type=click.Choice(_NAMES), help="The one table for --output -.  [default: ears]")
@click.option("--force", is_flag=True, help="Replace tables that are already there.")
def export_all(
    daemon: Client,
    output: str,
    study: str | None,
    since: str | None,
    until: str | None,
    pseudonymise: bool,
    key: Path | None,
    table: str | None,
    force: bool,
) -> None:
    """Write every exam that has ended as tidy tables, with a data dictionary.

    There is a row an ear, a threshold, a trial, a stretch of the map and a TEN(HL) frequency.
    """
    folder = None if output == "-" else Path(output)
    if table and folder:
        raise Failure("--table chooses the table for --output -: a folder gets them all")
    if key and not pseudonymise:
        raise Failure("--key is for --pseudonymise")
    if since and until and since > until:
        raise Failure("--since is later than --until")
    study = None if study is None else checked_text("study's name", study)
    _check_places(folder, key, force)
    damaged: list[str] = []
    key = key and key.resolve()  # A link is followed, or it would leave the older key behind.
    with Connection(daemon.path, WHOLE_DATABASE_TIMEOUT_S) as connection:
        records = _records(connection, ReadExams(0, study, since, until), damaged)
        if folder:
            tables = write_tables(folder, records, pseudonymise, key)
        else:
            tables = StudyTables([table or "ears"], records, io.BytesIO(), pseudonymise)
            if key:  # First, since what is printed cannot be taken back.
                save(tables.key(), key, replace=True)
            for piece in tables.table(table or "ears"):
                write(piece)
    _report(tables.counts, folder, pseudonymise)
    if damaged:
        named = listed(damaged, _MOST_NAMED)
        raise Failure(f"the tables lack {count(len(damaged), 'damaged exam')} ({named}): run edgetone doctor")


def write_tables(
    folder: Path, records: Iterable[ExamRecord], pseudonymise: bool = False, key: Path | None = None
) -> StudyTables:
    """Neither a table nor the key is put in place unless every one is."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with whole_files(_paths(folder, key)) as files, tempfile.TemporaryFile(dir=folder) as scratch:
        tables = StudyTables(_NAMES, records, scratch, pseudonymise)
        for name, file in zip(_NAMES, files, strict=False):
            # Excel needs a byte-order mark to take a file for UTF-8. Other programs are better off without.
            file.write(b"" if all(map(bytes.isascii, tables.table(name))) else codecs.BOM_UTF8)
            file.writelines(tables.table(name))
        if key:
            files[-1].write(tables.key())
    return tables


def _paths(folder: Path | None, key: Path | None) -> list[Path]:
    return [folder / f"{name}.csv" for name in _NAMES if folder] + ([key] if key else [])


def _records(connection: Connection, request: ReadExams, damaged: list[str]) -> Iterator[ExamRecord]:
    while True:
        page = connection.ask(request, ExamPage)
        damaged += page.damaged
        yield from page.records
        if page.after is None:
            return
        request = replace(request, after=page.after)


def _check_places(folder: Path | None, key: Path | None, force: bool) -> None:
    if folder and folder.exists() and not folder.is_dir():
        raise Failure(f"{str(folder)!r} is not a folder")
    if folder and key and key.resolve().is_relative_to(folder.resolve()):
        raise Failure("the key undoes the pseudonyms, so it does not belong in the folder of tables")
    for path in _paths(folder, key):
        if path.exists() and not path.is_file():
            raise Failure(f"{str(path)!r} is not a file")
        if os.path.lexists(path) and not force:
            raise Failure(f"{str(path)!r} exists: choose another place, or replace it with --force")


def _report(counts: Counter[str], folder: Path | None, pseudonymise: bool) -> None:
    marks = [f", {counts[mark.lower()]} {mark}" for mark in ("void", "SIMULATED") if counts[mark.lower()]]
    note(f"Wrote {count(counts['exams'], 'exam')} to {folder or 'standard output'}{''.join(marks)}.")
    if not counts["exams"]:
        note("No exam that has ended matches, so the tables have only their headings.")
    elif not pseudonymise:
        note("The tables hold patients' IDs and are not encrypted.")
