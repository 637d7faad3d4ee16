"""A patient's edges over time: a row for each exam and ear, with the intervals on one frequency axis."""

from collections.abc import Sequence

from rich.text import Text

from dsp.stimuli import EARS
from firmware_app.records.result import ExamSummary
from ui_tui import phrases
from ui_tui.charts.audiogram import SYMBOLS
from ui_tui.charts.canvas import EAR_STYLES, Canvas, FreqAxis

_TEXT_COLUMNS = 42


def trend_chart(width: int, exams: Sequence[ExamSummary]) -> list[Text]:
    """`exams` come oldest first."""
    edges = [summary.edge for exam in exams for summary in exam.ears.values() if summary.edge]
    axis = FreqAxis(
        min((edge.low_hz for edge in edges), default=500) / 1.3,
        max((edge.high_hz for edge in edges), default=4000) * 1.3,
        _TEXT_COLUMNS,
        max(width - 1, _TEXT_COLUMNS + 1),
    )
    lines: list[Text] = []
    for ear in EARS:
        tested = [exam for exam in exams if ear in exam.ears]
        if not tested:
            continue
        canvas = Canvas(width, len(tested) + 2)
        if any(exam.ears[ear].edge for exam in tested):
            axis.label(canvas, 0)
        canvas.put(0, 0, f"{ear.capitalize()} ear", f"bold {EAR_STYLES[ear]}")
        for y, exam in enumerate(tested, 1):
            summary = exam.ears[ear]
            canvas.put(0, y, f"{phrases.day(exam.started_at):<10} {exam.exam:>5}")
            canvas.put(17, y, "SIM" if exam.simulated else "", "bold yellow")
            if edge := summary.edge:
                canvas.put(21, y, f"{edge.estimate_hz:>4} Hz ({edge.low_hz}-{edge.high_hz})")
                freqs_hz = (edge.low_hz, edge.estimate_hz, edge.high_hz)
                axis.span(canvas, y, freqs_hz, SYMBOLS[ear][0], EAR_STYLES[ear])
            else:
                canvas.put(21, y, phrases.outcome(summary.outcome, exam.state))
            if exam.method == "published":
                canvas.put(16, y, "*")
        lines += canvas.lines()
    return lines
