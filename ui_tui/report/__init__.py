"""An exam as a file. Importing this is cheap: the writers are loaded when one is asked for."""

import re
from collections.abc import Callable
from datetime import date
from typing import NamedTuple

import msgspec

from edgetone.files import FormatError
from edgetone.files.cells import iso_date
from edgetone.records.request import checked_text
from edgetone.records.result import ExamRecord
from firmware_app.protocol import Site
from ui_tui.document import NO_LETTERHEAD, Letterhead
from ui_tui.instructions import Language, load_language


class Format(NamedTuple):
    suffix: str
    label: str
    about: str


FORMATS = {
    "pdf": Format(".pdf", "PDF", "The report for the patient's file."),
    "patient": Format(".patient.pdf", "Patient", "A page for the patient and their family."),
    "note": Format(".txt", "Note", "A paragraph to paste into the patient's notes."),
    "noah": Format(".xml", "Noah", "The audiogram, as XML for Noah."),
    "fhir": Format(".fhir.json", "FHIR", "An R4 bundle for a health record."),
    "csv": Format(".csv", "CSV", "Every trial, for a spreadsheet."),
    "json": Format(".json", "JSON", "The whole exam, for a program."),
}
PRINTED_FORMATS = ("pdf", "patient")
NAMED_FORMATS = (*PRINTED_FORMATS, "fhir")
"""Those with a place for the patient's name and date of birth."""

_MOST_NAME_CHARS = 100


def export(
    record: ExamRecord, format: str, letterhead: Letterhead = NO_LETTERHEAD, language: Language | None = None
) -> bytes:
    """`language` is that of the patient's page."""
    if format == "pdf":
        from ui_tui.report.pdf import exam_pdf

        return exam_pdf(record, letterhead)
    if format == "patient":
        from ui_tui.report.patient_page import patient_pdf

        return patient_pdf(record, language or load_language(), letterhead)
    from ui_tui.report import fhir, noah, trials_csv
    from ui_tui.text import write_note

    writers: dict[str, Callable[[], bytes]] = {
        "note": lambda: write_note(record),
        "noah": lambda: noah.write_noah(record),
        "fhir": lambda: fhir.write_fhir(record, letterhead),
        "csv": lambda: trials_csv.write_trials(record),
        "json": lambda: msgspec.json.format(msgspec.json.encode(record)) + b"\n",
    }
    return writers[format]()


def file_stem(*records: ExamRecord) -> str:
    """Of one exam, or of a follow-up. It is safe on any file system."""
    last = records[-1]
    patient = re.sub(r"[^\w-]+", "_", last.patient)[:40].strip("-")
    void = "VOID-" if last.void else ""
    simulated = "SIMULATED-" if any(record.simulated for record in records) else ""
    return f"{void}{simulated}{patient}-{'follow-up' if len(records) > 1 else 'exam'}-{last.exam}"


def typed_letterhead(site: Site, name: str = "", born: str = "") -> Letterhead:
    """The name and date of birth go into the one file, and never to the daemon."""
    born_on = iso_date(born)
    if born.strip() and not "" < born_on <= date.today().isoformat():
        raise FormatError("give the date of birth as 1950-03-14 or 14 March 1950, and not in the future")
    name = checked_text("name", name, _MOST_NAME_CHARS)
    return Letterhead(site.clinic, site.box, name, born_on, site.contact)
