"""Other programs' files: audiograms and calibration readings in, exams out. Nothing here imports numpy."""

import csv

from firmware_app.exchange.entries import Entry
from firmware_app.exchange.errors import FormatError
from firmware_app.exchange.files import read_file
from firmware_app.records.audiogram import Audiograms, Point

__all__ = ["Entry", "FormatError", "read_audiograms", "read_entries", "read_file"]


def read_entries(data: bytes) -> list[Entry]:
    entries: dict[str, Entry] = {}
    try:
        for row in csv.DictReader(data.decode("utf-8-sig").splitlines()):
            patient, ear = row.pop("id", ""), row.pop("ear").lower()
            points = tuple(
                Point(int(freq), None, "no_response") if cell == "NR" else Point(int(freq), float(cell))
                for freq, cell in row.items()
                if cell
            )
            entry = entries.setdefault(patient, Entry(patient, "", {}))
            entry.audiograms["right" if ear.startswith("r") else "left"] = points
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        raise FormatError(f"this is not an audiogram: {error}") from None
    if not entries:
        raise FormatError("the file holds no audiogram")
    return list(entries.values())


def read_audiograms(data: bytes, choose: str | None = None) -> Audiograms:
    entries = [entry for entry in read_entries(data) if choose in (None, entry.patient)]
    if len(entries) != 1:
        raise FormatError("the file holds several audiograms: choose one")
    return entries[0].audiograms
