"""Small dialogs: yes or no, one of a list, a word typed to confirm."""

from collections.abc import Sequence

from rich.text import Text
from textual.app import ComposeResult

from ui_tui.screens.page import Dialog
from ui_tui.widgets.fields import Line, row
from ui_tui.widgets.panel import Words
from ui_tui.widgets.rows import Rows

_MOST_ROWS = 10


class Pick(Dialog[int]):
    """Gives the index of the row that was chosen, or None."""

    def __init__(self, question: str, text: str, rows: Sequence[str], index: int = 0) -> None:
        super().__init__(question)
        self._text = text
        self._rows = Rows([Text(label) for label in rows], index)
        self._rows.styles.height = min(len(rows), _MOST_ROWS)

    def content(self) -> ComposeResult:
        yield Words(self._text, classes="paragraph")
        yield self._rows
        if len(self._rows.rows) > _MOST_ROWS:
            yield Words(f"  ({len(self._rows.rows):,} in all: the list scrolls)")

    def on_rows_chosen(self, message: Rows.Chosen) -> None:
        self.close(message.index)


class Confirm(Pick):
    """True if the action was chosen. The cursor starts on Cancel, so a hasty Enter agrees to nothing."""

    def __init__(self, question: str, text: str, action: str) -> None:
        super().__init__(question, text, ["Cancel", action])


class ConfirmByTyping(Dialog[bool]):
    def __init__(self, question: str, text: str, label: str, expected: str) -> None:
        super().__init__(question)
        self._text, self._label, self._expected = text, label, expected

    def content(self) -> ComposeResult:
        yield Words(self._text, classes="paragraph")
        yield row(self._label, Line(id="typed"))

    def on_input_submitted(self, message: Line.Submitted) -> None:
        if message.value.strip() == self._expected.strip():
            self.close(True)
        else:
            self.complain(f"That is not {self._expected}. Nothing was done.")
