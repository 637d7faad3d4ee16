"""What a person or a program finds in an export, and an ear with every new kind of finding."""

import io

from pypdf import PdfReader

from edgetone.records.audiogram import Point
from edgetone.records.result import Amendment, EarResult, Estimate, Stretch, TenRow
from tests import sample_records as samples
from ui_tui.document import NO_LETTERHEAD
from ui_tui.report import export
from ui_tui.text import describe

TWO_EDGED = EarResult(
    samples.audiogram(20, 25, 35, 45, 75, 90, 80, 60, 50, 50, masked_from_hz=1500),
    outcome="dead_region",
    reason="The tones between the edges were heard at other places.",
    edge=Estimate(1183, 1094, 1266),
    upper_edge=Estimate(3412, 3160, 3690),
    map=(
        Stretch(250, 1094, "alive"),
        Stretch(1094, 1266, "unknown", "edge"),
        Stretch(1266, 3160, "dead"),
        Stretch(3160, 3690, "unknown", "edge"),
        Stretch(3690, 6000, "alive"),
        Stretch(6000, 8000, "unknown", "ceiling"),
    ),
    ten=(
        TenRow(500, 25.0, 70.0, 72.0, "not_dead"),
        TenRow(1500, 75.0, 85.0, 98.0, "dead"),
        TenRow(2000, 90.0, 90.0, None, "dead", 100.0),
        TenRow(3000, 80.0, None, None, "inconclusive", note="The TEN was too loud for the patient."),
    ),
    bone=(Point(500, 0.0), Point(1000, 10.0, masked=True), Point(2000, 70.0, "no_response", masked=True)),
    air_bone_gap=True,
    audiogram_origin=samples.ORIGIN,
)
"""Written out, since the tests of layout need figures that they know."""

AMENDMENTS = (
    Amendment("move", "2026-03-14T10:00:00+00:00", "AB", "mistyped", "P-140"),
    Amendment("comment", "2026-03-14T10:02:00+00:00", "AB", "tired --> #late *$x$* <b>"),
    Amendment("void", "2026-03-14T11:00:00+00:00", "CD", "earphones reversed"),
)


def pages(pdf):
    return [page.extract_text() for page in PdfReader(io.BytesIO(pdf)).pages]


def squeezed(text):
    return "".join(text.split())


class Shown:
    """`in` ignores spaces and line breaks, which each format places as it likes."""

    def __init__(self, record, format, letterhead=NO_LETTERHEAD):
        data = describe(record).encode() if format == "text" else export(record, format, letterhead)
        self.text = " ".join(pages(data)) if format in ("pdf", "patient") else data.decode()

    def __contains__(self, words):
        return squeezed(words) in squeezed(self.text)

    def __repr__(self):
        return self.text
