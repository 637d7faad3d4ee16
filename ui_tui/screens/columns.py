"""What each column of a table is taken for, beside the audiogram that this gives."""

from pathlib import Path

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal

from edgetone.files import FormatError, Mapping, Mappings, Supplied, list_entries, propose
from edgetone.files.columns import LEVELS, UNSETTLED, Column
from edgetone.files.entries import ask_before_offering
from edgetone.files.text import quoted
from edgetone.records.result import EarResult
from ui_tui.charts.audiogram import audiogram_chart
from ui_tui.link import off_loop
from ui_tui.screens.page import Page, job
from ui_tui.supplied import mappings_folder
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.fields import Rows, TextLine, row
from ui_tui.widgets.panel import Panel, Words
from ui_tui.words import plain

_HOW = (
    "Type a meaning, such as: patient, date, ear, ignore, right 500 masked, no response left 4000. "
    "Explain a code: SO = no response. A title may be air, bone, masked, left or ignore."
)


class ColumnsScreen(Page[Mappings]):
    BINDINGS = keys(
        key("up", "move(-1)", "Column", "↑↓", first=True),
        key("down", "move(1)", first=True),
        key("ctrl+n", "submit", "Use and remember"),
    )

    heading = "The table's columns"

    def __init__(self, path: Path, patient: str, known: Mappings) -> None:
        super().__init__()
        self._path, self._patient, self._known = path, patient, known
        self._mapping = Mapping()
        self._columns: dict[str, Column] = {}
        self._names: list[str] = []
        """Of the rows: each column's key, and then each title."""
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
        try:
            self._mapping = self._with_answer(message.value)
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
        return Mappings(self._mapping, "confirmed in the console", mappings_folder())

    def _with_answer(self, typed: str) -> Mapping:
        mapping, name = self._mapping, self._names[self._rows.index]
        if self._rows.index >= len(self._columns):
            return Mapping(mapping.columns, mapping.codes, mapping.titles | {name: typed.strip()})
        column, own = self._columns[name], mapping.codes.get(name)
        code, is_code, meaning = (part.strip() for part in typed.partition("="))
        if not is_code:
            return replace(mapping, columns=mapping.columns | {name: column.meaning(typed).phrase})
        if column.role in LEVELS:  # Its code holds for every level.
            return replace(mapping, codes=mapping.codes | {code: meaning})
        return replace(
            mapping, codes=mapping.codes | {name: (own if isinstance(own, dict) else {}) | {code: meaning}}
        )

    @job
    async def _read(self) -> None:
        self._problem = "the table has not been read"
        source = self._mappings if self._columns else self._known
        proposed, self._columns = await off_loop(lambda: propose(self._path, source))
        self._mapping, self._names = proposed.answers(), [*proposed.columns, *proposed.titles]
        title, supplied, self._problem = await off_loop(self._preview)
        ears = {ear: EarResult(air, bone=supplied.bone.get(ear, ())) for ear, air in supplied.air.items()}
        self._chart.draw(audiogram_chart, ears, title=title[:30])

        rows = [*proposed.columns.items(), *proposed.titles.items()]
        lines = [f"{plain(name)[-17:]:<17} {said.removeprefix('threshold ')}" for name, said in rows]
        asked = (
            at for at, (name, said) in enumerate(rows) if said == UNSETTLED and quoted(name) in self._problem
        )
        self._rows.show([Text(line.replace("\n", " ")) for line in lines], next(asked, self._rows.index))
        self._show_column()
        if self._problem:
            self.complain(self._problem)
        else:
            self.say("")

    def _preview(self) -> tuple[str, Supplied, str]:
        """Whose audiogram is shown, that audiogram, and why there is none."""
        try:
            entries = list_entries(self._path, self._mappings)
            ask_before_offering(entries, self._patient)
            entry = next((each for each in entries if each.is_of(self._patient)), entries[0])
            return entry.label, entry.read(), ""
        except FormatError as error:
            return "No audiogram", Supplied(), error.args[0]

    def _show_column(self) -> None:
        if self._rows.index < len(self._columns):
            column = self._columns[self._names[self._rows.index]]
            codes = "".join(f"; {code} = {meaning}" for code, meaning in column.codes)
            self._holds.show(plain(f"{column.name} holds {column.example or 'nothing'}{codes}")[:150])
        elif self._names:
            self._holds.show(
                plain(f"{self._names[self._rows.index][:100]!r} is a title, or names a sheet or file")
            )
