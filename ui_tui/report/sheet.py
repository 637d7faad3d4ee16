"""A page that is laid out first and drawn afterwards, so that a layout can be tried for size.

Positions are in points from the top left corner.
"""

from collections.abc import Callable, Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from ui_tui.report.fonts import Fonts

WIDTH_PT, HEIGHT_PT = 595.28, 841.89
LEADING = 1.28
INK, GREY, RULE = "#111111", "#555555", "#b4b4b4"

Box = tuple[float, float, float, float]
"""Left, top, width and height."""


class Sheet:
    def __init__(self, fonts: Fonts, size_pt: float) -> None:
        self.fonts = fonts
        self.size_pt = size_pt
        self._artists: list[Callable[[], Artist]] = []
        self._charts: list[tuple[Box, Callable[[Axes], None]]] = []

    def text(self, x: float, y: float, text: str, size_pt: float, bold: bool = False, **style: Any) -> None:
        """One line, whose top is at `y`."""
        style = {"color": INK, "size": size_pt, "weight": "bold" if bold else "normal", **style}
        self._artists.append(lambda: Text(x, y + 0.92 * size_pt, text, parse_math=False, **style))

    def line(self, xs: Sequence[float], ys: Sequence[float], **style: Any) -> None:
        style = {"color": RULE, "linewidth": 0.5, **style}
        self._artists.append(lambda: Line2D(xs, ys, **style))

    def rectangle(self, box: Box, **style: Any) -> None:
        style = {"linewidth": 0, **style}
        self._artists.append(lambda: Rectangle(box[:2], box[2], box[3], **style))

    def chart(self, box: Box, draw: Callable[[Axes], None]) -> None:
        self._charts.append((box, draw))

    def figure(self) -> Figure:
        figure = Figure(figsize=(WIDTH_PT / 72, HEIGHT_PT / 72))
        page = Affine2D().scale(1 / WIDTH_PT, -1 / HEIGHT_PT).translate(0, 1) + figure.transFigure
        for make in self._artists:
            figure.add_artist(make()).set_transform(page)
        for (x, y, width, height), draw in self._charts:
            draw(
                figure.add_axes(
                    (x / WIDTH_PT, 1 - (y + height) / HEIGHT_PT, width / WIDTH_PT, height / HEIGHT_PT)
                )
            )
        return figure


class Flow:
    """A column of a sheet that is filled from the top. `y` is where the next thing goes."""

    def __init__(self, sheet: Sheet, x: float, y: float, width: float) -> None:
        self.sheet, self.x, self.y, self.width = sheet, x, y, width

    def inset(self, margin_pt: float) -> "Flow":
        return Flow(self.sheet, self.x + margin_pt, self.y, self.width - 2 * margin_pt)

    def split(self, *shares: float, gutter_pt: float) -> list["Flow"]:
        unit_pt = (self.width - gutter_pt * (len(shares) - 1)) / sum(shares)
        return [
            Flow(self.sheet, self.x + unit_pt * sum(shares[:i]) + gutter_pt * i, self.y, unit_pt * share)
            for i, share in enumerate(shares)
        ]

    def join(self, flows: Sequence["Flow"]) -> None:
        """Continues under the longest of these."""
        self.y = max(flow.y for flow in flows)

    def gap(self, lines: float) -> None:
        self.y += lines * self.sheet.size_pt

    def rule(self, **style: Any) -> None:
        self.sheet.line((self.x, self.x + self.width), (self.y, self.y), **style)

    def paragraph(
        self, text: str, lead: str = "", *, scale: float = 1, bold: bool = False, color: str = INK
    ) -> None:
        """`lead` opens the first line in bold."""
        sheet, size_pt = self.sheet, scale * self.sheet.size_pt
        indent_pt = sheet.fonts.width_pt(f"{lead} ", size_pt, bold=True) if lead else 0
        if lead:
            sheet.text(self.x, self.y, lead, size_pt, bold=True, color=color)
        for line in sheet.fonts.wrap(text, self.width, size_pt, bold, indent_pt):
            sheet.text(self.x + indent_pt, self.y, line, size_pt, bold, color=color)
            self.y, indent_pt = self.y + LEADING * size_pt, 0

    def bullets(self, texts: Sequence[str]) -> None:
        indent_pt = self.sheet.size_pt
        for text in texts:
            self.sheet.text(self.x, self.y, "•", self.sheet.size_pt)
            item = Flow(self.sheet, self.x + indent_pt, self.y, self.width - indent_pt)
            item.paragraph(text)
            self.y = item.y

    def heading(self, text: str) -> None:
        self.gap(0.55)
        self.paragraph(text, bold=True)

    def table(self, headings: Sequence[str], rows: Sequence[Sequence[str]], scale: float = 0.95) -> None:
        """Right-aligned columns, spread over the width."""
        sheet, size_pt = self.sheet, scale * self.sheet.size_pt
        widths_pt = [
            max(sheet.fonts.width_pt(text, size_pt) for text in column)
            for column in zip(headings, *rows, strict=True)
        ]
        gap_pt = (self.width - sum(widths_pt)) / (len(widths_pt) - 1)
        for number, row in enumerate([headings, *rows]):
            for i, text in enumerate(row):
                right_pt = self.x + sum(widths_pt[: i + 1]) + i * gap_pt
                sheet.text(right_pt, self.y, text, size_pt, ha="right", color=INK if number else GREY)
            self.y += LEADING * size_pt
            if number == 0:
                self.rule()
                self.gap(0.15)
