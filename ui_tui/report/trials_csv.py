"""Every trial of an exam as a table for a spreadsheet or a statistics program."""

import csv
import io
import unicodedata
from collections.abc import Iterable

from msgspec.structs import astuple

from edgetone.advice.plan import plan_of
from edgetone.records.result import ExamRecord, TrialRow
from ui_tui import words
from ui_tui.document.exam import amendment, provenance

_EXAM_COLUMNS = ("exam", "patient", "started_at", "method", "state", "simulated", "notice")
_LAST_COLUMNS = ("uid", "void", "amendments", "audiogram", "plan")


def write_trials(record: ExamRecord) -> bytes:
    """Each row repeats the exam, so that rows stay marked when files are joined or filtered.

    An ear without trials has one row with the trial's columns empty.
    """
    exam = (record.exam, record.patient, record.started_at, record.method, record.state, record.simulated)
    first = (*exam, " ".join([*words.marks(record), *record.cautions]))
    amendments = " | ".join(f"{f.label}: {f.text}" for f in map(amendment, record.amendments))
    last = (record.uid, record.void, amendments)
    plan = words.headline(plan_of(record))
    no_trial = (None,) * len(TrialRow.__struct_fields__)
    rows = [
        (*first, ear, *trial, *last, provenance(result) if result.audiogram else "", plan)
        for ear, result in words.ears(record)
        for trial in [astuple(trial) for trial in result.trials] or [no_trial]
    ]
    header = (*_EXAM_COLUMNS, "ear", *TrialRow.__struct_fields__, *_LAST_COLUMNS)
    return csv_file([header, *(rows or [(*first, None, *no_trial, *last, "", plan)])])


def csv_file(rows: Iterable[Iterable[object]]) -> bytes:
    """Excel needs a byte-order mark to take a file for UTF-8. Other programs are better off without one."""
    text = csv_text(map(csv_cell, row) for row in rows)
    return text.encode("utf-8" if text.isascii() else "utf-8-sig")


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return round(value, 3)
    if not isinstance(value, str):
        return value
    # A spreadsheet runs a cell that opens like a formula, and in some countries it starts a cell at ";".
    return ";".join(f"'{part}" if _is_formula(part) else part for part in value.split(";"))


def _is_formula(text: str) -> bool:
    return unicodedata.normalize("NFKC", text).lstrip().lstrip('"').startswith(("=", "+", "-", "@"))
