"""What takes the focus: a form's one-line fields, and lists. Enter, Tab and Down lead to the next field."""

from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.containers import Horizontal
from textual.message import Message
from textual.reactive import reactive
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Button, Input, OptionList

from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.panel import Lines, Words

T = TypeVar("T")

_ONWARD = (
    key("up", "app.focus_previous", "Field", "↑↓"),
    key("down", "app.focus_next"),
    key("enter", "app.focus_next"),
)


def row(label: str, *parts: Widget | str) -> Horizontal:
    widgets = (Words(f" {part}", classes="unit") if isinstance(part, str) else part for part in parts)
    return Horizontal(Words(label or " ", classes="label"), *widgets, classes="row")


class TextLine(Input):
    """A line of text. The cursor does not blink, since every blink would cross the serial line."""

    BINDINGS = keys(key("enter", "submit", "Go"))

    def __init__(self, value: str = "", *, id: str, max_length: int = 0, classes: str | None = None) -> None:
        super().__init__(value, id=id, max_length=max_length, classes=classes, compact=True)
        self.cursor_blink = False


class Field(TextLine):
    BINDINGS = keys(*_ONWARD)


class Options(Lines, Generic[T], can_focus=True):
    """One of several values, by their labels.

    Textual's RadioSet marks the choice by colour, with a glyph that the Linux console lacks, and its arrows
    only point: a technician who moved on without Space would leave the wrong ear chosen.
    """

    BINDINGS = keys(*_ONWARD, key("left", "turn(-1)", "Choose", "←→"), key("right,space", "turn(1)"))

    class Turned(Message):
        pass

    def __init__(self, labels: Mapping[T, str], chosen: T | None = None, *, id: str) -> None:
        super().__init__(id=id)
        self._labels = labels
        self.value = chosen if chosen is not None and chosen in labels else next(iter(labels))

    def action_turn(self, step: int) -> None:
        values = list(self._labels)
        self.value = values[(values.index(self.value) + step) % len(values)]
        self.redraw()
        self.post_message(self.Turned())

    def lines(self) -> list[Text]:
        chosen = "reverse" if self.has_focus else "bold"
        parts = [
            Text(f"(*) {label}", chosen) if value == self.value else Text(f"( ) {label}")
            for value, label in self._labels.items()
        ]
        return [Text("  ").join(parts)]


class Wheel(Options[T]):
    """A choice among too many values to show at once. Textual's Select takes Up and Down for its menu."""

    def lines(self) -> list[Text]:
        style = "reverse" if self.has_focus else "bold"
        return [Text.assemble("◄ ", (self._labels[self.value], style), " ►")]


class Ticks(Lines, Generic[T], can_focus=True):
    """Any of several values, by their labels, on one line.

    Textual's Checkbox and SelectionList draw an X in every box, and show a tick by its colour.
    """

    BINDINGS = keys(
        *_ONWARD,
        key("left", "point(-1)", "Point", "←→"),
        key("right", "point(1)"),
        key("space", "tick", "Tick"),
    )

    class Ticked(Message):
        pass

    def __init__(self, labels: Mapping[T, str], *ticked: T, id: str) -> None:
        super().__init__(id=id)
        self._labels = labels
        self._index = 0
        self.ticked = set(ticked)

    def action_point(self, step: int) -> None:
        self._index = (self._index + step) % len(self._labels)
        self.redraw()

    def action_tick(self) -> None:
        self.ticked ^= {list(self._labels)[self._index]}
        self.redraw()
        self.post_message(self.Ticked())

    def lines(self) -> list[Text]:
        parts = []
        for index, (value, label) in enumerate(self._labels.items()):
            box, style = ("[x]", "bold") if value in self.ticked else ("[ ]", "")
            pointed_at = self.has_focus and index == self._index
            parts.append(Text(f"{box} {label}", "reverse" if pointed_at else style))
        return [Text("  ").join(parts)]


class FormButton(Button, inherit_bindings=False):
    """Runs its screen's `action_submit`."""

    BINDINGS = keys(*_ONWARD[:2], key("enter,space", "press", "Go", "Enter"))

    def __init__(self, label: str) -> None:
        super().__init__(Text(f"[ {label} ]"), id="submit", action="screen.submit", compact=True)
        self.active_effect_duration = 0


class Rows(OptionList):
    """Rows of one line each. The cursor stops at the ends, so that Up cannot lead from Cancel to Yes."""

    BINDINGS = keys(
        key("up", "move(-1)"),
        key("down", "move(1)", "Move", "↑↓"),
        key("enter", "select", "Choose"),
    )

    highlighted: reactive[int | None] = reactive(None, repaint=False)

    @property
    def index(self) -> int:
        return self.highlighted or 0

    def show(self, rows: Sequence[Text], index: int) -> None:
        if [option.prompt for option in self.options] != rows:
            self.clear_options().add_options(rows)
        self.highlighted = index

    def action_move(self, step: int) -> None:
        self.highlighted = self.index + step

    def on_mount(self) -> None:
        self.watch(self, "highlighted", self._repaint_rows, init=False)

    def _repaint_rows(self, left: int | None, reached: int | None) -> None:
        """A move of the cursor sends two rows, not the whole list, to spare a serial line."""
        self.refresh_line(left or 0)
        self.refresh_line(reached or 0)

    def render_line(self, y: int) -> Strip:
        """The cursor is a mark, which shows without colour and without the focus."""
        line = super().render_line(y)
        if self.scroll_offset.y + y != self.highlighted:
            return line
        if self.has_focus:
            return Strip([Segment(f"►{line.text[1:]}", self.rich_style + Style(reverse=True))])
        return Strip([Segment("►", self.rich_style), *line.crop(1)])
