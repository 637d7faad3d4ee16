"""The grid in which thresholds are typed, by air and bone. A cell takes whatever a cell of a file does."""

from rich.text import Text
from textual import events
from textual.message import Message

from dsp.stimuli import EARS, Ear
from edgetone.files import FormatError, cells
from edgetone.records.audiogram import STANDARD_FREQS_HZ, Audiograms, Point
from ui_tui.charts.canvas import EAR_STYLES
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.panel import Lines

_LABEL_COLUMNS = 6
_CELL_COLUMNS = 7
_ROWS = [(ear, bone) for bone in (False, True) for ear in EARS]
_TYPED = frozenset("0123456789.,-+<>=nrm")


class ThresholdGrid(Lines, can_focus=True):
    """The cursor cannot leave a cell that does not read as a level.

    Textual's DataTable cannot be typed in, and tells of hidden columns only by a scroll bar.
    """

    BINDINGS = keys(
        key("left", "move(0, -1)", "Cell", "Arrows"),
        key("right", "move(0, 1)"),
        key("up", "move(-1, 0)"),
        key("down", "move(1, 0)"),
        key("enter,space", "next", "Next cell", "Enter"),
        key("backspace", "erase(False)"),
        key("delete", "erase(True)"),
    )

    class Changed(Message):
        def __init__(self, error: str = "") -> None:
            super().__init__()
            self.error = error

    def __init__(self, air: Audiograms, bone: Audiograms) -> None:
        super().__init__()
        self.styles.height = 1 + len(_ROWS)
        self._first = self._row = self._column = 0
        self._typing: str | None = None
        self._take(air, bone)

    def audiograms(self, bone: bool = False) -> Audiograms:
        """Without the cell that is being typed: see `commit`."""
        rows = {ear: self._points[ear, bone] for ear in EARS}
        return {ear: tuple(row[freq_hz] for freq_hz in sorted(row)) for ear, row in rows.items() if row}

    def load(self, air: Audiograms, bone: Audiograms) -> None:
        self._take(air, bone)
        self.redraw()
        self.post_message(self.Changed())

    def commit(self) -> bool:
        """Whether the cell that was being typed is now in the audiogram."""
        if self._typing is None:
            return True
        (ear, bone), freq_hz = self._cursor
        try:
            level = cells.level(self._typing)
            if level:
                self._points[ear, bone][freq_hz] = level.at(freq_hz)
            else:
                self._points[ear, bone].pop(freq_hz, None)
        except FormatError as error:
            route = " by bone" if bone else ""
            self.post_message(self.Changed(f"{ear.capitalize()} ear{route}, {freq_hz} Hz: {error}."))
            return False
        self._typing = None
        self.redraw()
        self.post_message(self.Changed())
        return True

    def on_key(self, event: events.Key) -> None:
        if event.character and event.character.lower() in _TYPED:
            event.stop()
            self._typing = ((self._typing or "") + event.character.upper().replace("M", "m"))[:_CELL_COLUMNS]
            self.redraw()

    def on_blur(self) -> None:
        self.commit()

    def action_erase(self, whole: bool) -> None:
        self._typing = "" if whole else (self._typing or "")[:-1]
        if not self._typing:
            self.commit()
        self.redraw()

    def action_move(self, rows: int, columns: int) -> None:
        if not self.commit():
            return
        if not 0 <= self._row + rows < len(_ROWS):
            self.screen.focus_next()
            return
        self._row += rows
        self._column = min(max(self._column + columns, 0), len(self._freqs_hz) - 1)
        self.redraw()

    def action_next(self) -> None:
        if self._column < len(self._freqs_hz) - 1:
            self.action_move(0, 1)
        elif self._row == len(EARS) - 1:  # Most audiograms end here. The arrows lead on to bone conduction.
            self.action_move(len(_ROWS), 0)
        else:
            self.action_move(1, -self._column)

    def lines(self) -> list[Text]:
        room = max((self.size.width - _LABEL_COLUMNS - 2) // _CELL_COLUMNS, 1)
        self._first = max(min(self._first, self._column), self._column - room + 1)
        freqs_hz = self._freqs_hz[self._first : self._first + room]
        before = "◄" if self._first else " "
        after = " ►" if self._first + room < len(self._freqs_hz) else ""
        lines = [Text(f"Hz   {before}" + "".join(f"{f:>{_CELL_COLUMNS}}" for f in freqs_hz) + after)]
        for ear, bone in _ROWS:
            name = f"{ear[0].upper()} bone" if bone else ear.capitalize()
            line = Text.assemble((name.ljust(_LABEL_COLUMNS), f"bold {EAR_STYLES[ear]}"))
            for freq_hz in freqs_hz:
                here = ((ear, bone), freq_hz) == self._cursor
                point = self._points[ear, bone].get(freq_hz)
                text = self._typing if here and self._typing else point.text if point else "·"
                line.append(text.rjust(_CELL_COLUMNS), "reverse" if here and self.has_focus else "")
            lines.append(line)
        return lines

    @property
    def _cursor(self) -> tuple[tuple[Ear, bool], int]:
        return _ROWS[self._row], self._freqs_hz[self._column]

    def _take(self, air: Audiograms, bone: Audiograms) -> None:
        self._points: dict[tuple[Ear, bool], dict[int, Point]] = {
            (ear, by_bone): {point.freq_hz: point for point in (bone if by_bone else air).get(ear, ())}
            for ear, by_bone in _ROWS
        }
        self._freqs_hz = sorted(set(STANDARD_FREQS_HZ).union(*self._points.values()))
        self._row, self._column, self._typing = 0, 0, None
