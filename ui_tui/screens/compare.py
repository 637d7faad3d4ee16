"""One patient's edges over time."""

from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType

from firmware_app.protocol import Exams, ListExams
from firmware_app.records.result import ExamSummary
from ui_tui.charts.trend import trend_chart
from ui_tui.screens.page import Page, job
from ui_tui.widgets.bars import key
from ui_tui.widgets.panel import Reader, Words


class CompareScreen(Page[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "scroll(-1)", "Scroll", "↑↓"),
        key("down", "scroll(1)"),
    ]

    def __init__(self, patient: str) -> None:
        super().__init__()
        self.heading = f"Edges of {patient}"
        self._patient = patient
        self._exams: list[ExamSummary] = []
        self._chart = Reader()
        self._note = Words(id="words")

    @property
    def simulated(self) -> bool:
        return self.status.simulated or any(exam.simulated for exam in self._exams)

    def body(self) -> ComposeResult:
        self._chart.border_title = "Date, exam, and the edge with its 90% interval"
        yield self._chart
        yield self._note

    def on_mount(self) -> None:
        self._load()

    def on_resize(self) -> None:
        self._draw()

    def action_scroll(self, lines: int) -> None:
        self._chart.move(lines)

    @job
    async def _load(self) -> None:
        found = await self.console.link.ask(ListExams(patient=self._patient), Exams)
        self._exams = list(reversed(found.exams))
        notes = ["Where two intervals overlap, the exams do not show that the edge has moved."]
        if any(exam.method == "published" for exam in found.exams):
            notes.append("* By the published method, whose intervals are too narrow for many ears.")
        if found.total > len(found.exams):
            notes.append(f"These are the latest {len(found.exams)} of {found.total} exams.")
        self._note.show("\n".join(notes))
        self._draw()
        self.redraw()

    def _draw(self) -> None:
        if self._exams:
            self._chart.show(Text("\n").join(trend_chart(self.size.width - 2, self._exams)))
