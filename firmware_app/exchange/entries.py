"""The audiograms in a file, one entry to a patient and date, and the choice among them."""

from msgspec import Struct

from firmware_app.records.audiogram import Audiograms


class Entry(Struct, frozen=True):
    """`patient` and `date` are as the file spells them, and empty where it gives none."""

    patient: str
    date: str
    audiograms: Audiograms

    @property
    def label(self) -> str:
        return ", ".join(filter(None, (self.patient, self.date))) or "no patient ID or date"
