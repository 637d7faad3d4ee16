"""What each column of a table is taken for, beside the audiogram that this gives."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import Horizontal

from edgetone.files import FormatError, Mapping, Mappings, Supplied, Unsettled, list_entries, list_layouts
from edgetone.files.columns import UNSETTLED, Column
from edgetone.files.mapping import keys
from edgetone.records.result import EarResult
from ui_tui import mappings
from ui_tui.charts.audiogram import audiogram_chart
from ui_tui.link import off_loop
from ui_tui.screens.page import Page, job
from ui_tui.widgets.bars import key
from ui_tui.widgets.fields import TextLine, row
from ui_tui.widgets.panel import Panel, Words
from ui_tui.widgets.rows import Rows
from ui_tui.words import plain

_HOW = (
    "Type a meaning, such as: patient, date, ear, ignore, right 500 masked, no response left 4000. "
    "Or explain a code: SO = no response."
)


class ColumnsScreen(Page[Mappings]):
    BINDINGS: ClassVar[list[BindingType]] = [
        key("up", "move(-1)", "Column", "↑↓", first=True),
        key("down", "move(1)", first=True),
        key("ctrl+n", "submit", "Use and remember"),
    ]

    heading = "The table's columns"

    def __init__(self, path: Path, patient: str, known: Mappings) -> None:
        super().__init__()
        self._path, self._patient, self._known = path, patient, known
        self._mapping = Mapping()
        self._columns: dict[str, tuple[Column, str]] = {}
        self._problem = ""
        self._rows = Rows(id="columns")
        self._rows.can_focus = False
        self._chart = Panel(classes="chart")
        self._holds = Words()
        self._typed = TextLine(id="meaning", classes="long")

    def body(self) -> ComposeResult:
        with Horizontal():
            yield self._rows
            yield self._chart
        yield self._holds
        yield row("Meaning", self._typed)
        yield Words(_HOW)

    def on_mount(self) -> None:
        self._read()

    def action_move(self, step: int) -> None:
        self._rows.action_move(step)
        self._show_column()

    def on_input_submitted(self, message: TextLine.Submitted) -> None:
        if self.jobs or not (self._columns and message.value.strip()):
            return
        name, (column, _) = list(self._columns.items())[self._rows.index]
        code, is_code, meaning = (part.strip() for part in message.value.partition("="))
        try:
            if is_code:
                self._mapping = self._mapping.with_code(name, column, code, meaning)
            else:
                phrase = column.meaning(message.value).phrase
                self._mapping = Mapping(self._mapping.columns | {name: phrase}, self._mapping.codes)
        except FormatError as error:
            self.complain(str(error))
            return
        self._typed.value = ""
        self._read()

    def action_submit(self) -> None:
        if self._problem:
            self.complain(self._problem)
        elif not self.jobs:
            self.close(self._mappings)

    @property
    def _mappings(self) -> Mappings:
        return Mappings(self._mapping, "confirmed in the console", mappings.folder())

    @job
    async def _read(self) -> None:
        self._problem = "the table has not been read"
        source = self._mappings if self._columns else self._known
        layouts = await off_loop(lambda: list_layouts(self._path, source))
        self._columns = {}
        for layout in layouts:
            self._mapping = layout.proposal(self._mapping)
            for name, column in zip(keys(layout.headings), layout.columns, strict=True):
                self._columns.setdefault(name, (column, layout.example(column)))
        title, supplied, self._problem = await off_loop(self._preview)
        ears = {ear: EarResult(air, bone=supplied.bone.get(ear, ())) for ear, air in supplied.air.items()}
        self._chart.draw(audiogram_chart, ears, title=title[:30])

        columns = self._columns.values()
        lines = [
            f"{plain(name)[-17:]:<17} {column.phrase.removeprefix('threshold ')}".replace("\n", " ")
            for name, (column, _) in self._columns.items()
        ]
        asked = [at for at, (column, holds) in enumerate(columns) if holds and column.phrase == UNSETTLED]
        self._rows.show(list(map(Text, lines)), asked[0] if asked and self._problem else self._rows.index)
        self._show_column()
        if self._problem:
            self.complain(self._problem)
        else:
            self.say("")

    def _preview(self) -> tuple[str, Supplied, str]:
        """Whose audiogram is shown, that audiogram, and why there is none."""
        try:
            entries = list_entries(self._path, self._mappings)
            entries[0].file.ask_whose(self._patient)
            entry = next((each for each in entries if each.is_of(self._patient)), entries[0])
            return entry.label, entry.read(), ""
        except FormatError as error:
            return "No audiogram", Supplied(), error.problem if isinstance(error, Unsettled) else str(error)

    def _show_column(self) -> None:
        if self._columns:
            column, holds = list(self._columns.values())[self._rows.index]
            codes = "".join(f"; {code} = {meaning}" for code, meaning in column.codes)
            self._holds.show(plain(f"{column.name} holds {holds or 'nothing'}{codes}")[:150])
