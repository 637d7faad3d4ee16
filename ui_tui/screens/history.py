"""The stored exams: search, reopen, compare, export, correct, and delete a patient's data."""

import unicodedata

from msgspec.structs import replace
from rich.cells import cell_len, set_cell_size
from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.content import Content

from dsp.stimuli import EARS
from edgetone.advice.cautions import distrusted
from edgetone.records.request import MAX_NAME_CHARS
from edgetone.records.result import EarSummary, ExamSummary, Outcome
from firmware_app.protocol import Deleted, DeletePatient, Exams, GetPatient, ListExams, Patient
from ui_tui import words
from ui_tui.screens.amend import amend
from ui_tui.screens.export import export_exam
from ui_tui.screens.page import Page, job
from ui_tui.screens.questions import AskId
from ui_tui.screens.result import CompareScreen
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.fields import Rows, TextLine, row
from ui_tui.widgets.panel import Words

PAGE_EXAMS = 100
_MOST_EXAMS = 500

_BRIEFLY: dict[Outcome, str] = {
    "dead_region": "Dead region",
    "apical_dead_region": "Dead low",
    "no_dead_region_found": "None found",
    "not_indicated": "Not indicated",
    "untestable": "Untestable",
    "inconclusive": "Inconclusive",
}


class HistoryScreen(Page[None]):
    """Exams are fetched a page at a time, as the cursor nears the end of those in hand."""

    BINDINGS = keys(
        key("down", "to_list", "To the list, to compare, export, correct or delete", first=True),
        key("c", "compare", "Compare"),
        key("e", "export", "Export"),
        key("a", "amend", "Amend"),
        key("d", "delete", "Delete patient"),
        key("s", "to_search", "Search"),
        key("slash", "to_search"),
        key("up", "up", first=True),
        key("end", "to_end", first=True),
    )

    heading = "History"

    def __init__(self) -> None:
        super().__init__()
        self.exams: list[ExamSummary] = []
        self.searched: str | None = None
        self._total = 0
        self._to_end = False
        self._search = TextLine(id="search", max_length=MAX_NAME_CHARS)
        self._count = Words(id="known")
        self._header = Words(id="header")
        self._rows = Rows(id="exams")

    def body(self) -> ComposeResult:
        yield row("Patient ID", self._search, self._count)
        yield self._header
        yield self._rows

    def on_mount(self) -> None:
        self._fetch()

    def on_resize(self) -> None:
        self._list(self._rows.index)

    def on_input_changed(self) -> None:
        self.say("")
        self._fetch()

    @on(TextLine.Submitted)
    @on(Rows.OptionSelected)
    @job
    async def _open(self) -> None:
        if exam := await self._selected():
            self.console.reopen(await self.get_exam(exam.exam))

    def on_option_list_option_highlighted(self) -> None:
        if self._rows.index < len(self.exams) - 1:
            self._to_end = False
        self._fetch()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("compare", "export", "amend", "delete"):
            return self.focused is self._rows and bool(self.exams)
        if action in ("to_search", "up", "to_end"):
            return self.focused is self._rows
        return action != "to_list" or self.focused is self._search

    def action_to_list(self) -> None:
        self._rows.focus()

    def action_to_search(self) -> None:
        self._search.focus()

    def action_up(self) -> None:
        if self._rows.index == 0:
            self._search.focus()
        self._rows.action_move(-1)

    def action_to_end(self) -> None:
        self._to_end = True
        self._rows.action_last()
        self._fetch()

    @job
    async def action_compare(self) -> None:
        if exam := await self._selected():
            self.app.push_screen(CompareScreen(exam.patient))

    @job
    async def action_export(self) -> None:
        if exam := await self._selected():
            await export_exam(self, await self.get_exam(exam.exam))

    @job
    async def action_amend(self) -> None:
        if (exam := await self._selected()) and (record := await amend(self, exam)):
            index = self.exams.index(exam)
            self.exams[index] = replace(exam, patient=record.patient, void=record.void)
            self._list(index)
            self.say(f"Exam {record.exam}: the {record.amendments[-1].kind} is on record.")

    @job
    async def action_delete(self) -> None:
        if not (exam := await self._selected()):
            return
        patient = exam.patient
        exams = words.count((await self.ask(GetPatient(patient), Patient)).exams, "exam")
        text = (
            f"This erases {exams} of patient {patient} from the appliance, for good. Reports and backups "
            "made earlier are not touched.\nTo confirm, type the patient's ID."
        )
        typed = await self.ask_user(AskId("Delete this patient's data?", text))
        if typed and unicodedata.normalize("NFC", typed) != patient:
            self.complain(f"That is not {patient}. Nothing was done.")
        elif typed:
            deleted = await self.ask(DeletePatient(patient), Deleted)
            self.searched = None
            await self._catch_up()
            self.say(words.deletion_line(deleted))

    @job
    async def _fetch(self) -> None:
        await self._catch_up()
        while len(self.exams) < self._total and (
            self._to_end or len(self.exams) < self._rows.index + PAGE_EXAMS // 2
        ):
            searched, offset = self.searched or "", len(self.exams)
            limit = _MOST_EXAMS if self._to_end else PAGE_EXAMS
            found = await self.ask(ListExams(searched, limit=limit, offset=offset), Exams)
            if searched == self.searched:
                # An exam that began since the last page shifts the rest down by one.
                known = {exam.exam for exam in self.exams}
                new = [exam for exam in found.exams if exam.exam not in known]
                self.exams += new
                self._total = found.total if new else len(self.exams)
                self._list(len(self.exams) if self._to_end else self._rows.index, kept=offset)
            await self._catch_up()

    async def _catch_up(self) -> None:
        """Returns once the list is that of the text in the search field."""
        while (wanted := self._search.value.strip()) != self.searched:
            found = await self.ask(ListExams(wanted, limit=PAGE_EXAMS), Exams)
            self.exams, self._total, self.searched = list(found.exams), found.total, wanted
            self._to_end = False
            self._count.show(words.count(found.total, "exam"))
            self._list(0)
            self.redraw()

    async def _selected(self) -> ExamSummary | None:
        await self._catch_up()
        return self.exams[self._rows.index] if self.exams else None

    def _list(self, index: int, kept: int = 0) -> None:
        """The first `kept` rows are as they were."""
        wide = self.size.width >= 100
        patient_cells = max(self.size.width - (88 if wide else 67), 8)

        def columns(exam: str, when: str, patient: str, right: str, left: str) -> str:
            if cell_len(patient) > patient_cells:
                patient = set_cell_size(patient, patient_cells - 2) + ".."
            when = when.ljust(16) if wide else when[:10].ljust(10)
            return f"{exam:>5} {when} {set_cell_size(patient, patient_cells)} {right:<16}{left:<16}"

        self._header.show(Text(f"  {columns('Exam', 'Date', 'Patient', 'Right', 'Left')}", "bold"))
        rows = []
        for exam in self.exams[kept:]:
            outcomes = (_outcome(exam.ears.get(ear)) for ear in EARS)
            line = columns(exam.exam, words.local_time(exam.started_at), exam.patient, *outcomes)
            rows.append(Content.assemble(line, (" ".join(_marks(exam, wide)), "bold ansi_yellow")))
        if not kept:
            self._rows.clear_options()
        self._rows.add_options(rows).highlighted = index


def _outcome(ear: EarSummary | None) -> str:
    if ear is None:
        return "-"
    lower_hz, upper_hz = words.edges_hz(ear)
    if ear.island_from:
        return "Dead both ends"
    if lower_hz:
        return f"Dead {lower_hz}-{upper_hz}" if upper_hz else f"Edge {lower_hz} Hz"
    if upper_hz:
        return f"Dead to {upper_hz} Hz"
    if distrusted(ear):
        return "Repeat advised"
    return _BRIEFLY[ear.outcome] if ear.outcome else "No outcome"


def _marks(exam: ExamSummary, wide: bool) -> list[str]:
    simulated = ["SIMULATED" if wide else "SIM"] if exam.simulated else []
    if exam.void:
        return ["VOID", *simulated]
    return simulated if exam.state == "finished" else [*simulated, exam.state]
