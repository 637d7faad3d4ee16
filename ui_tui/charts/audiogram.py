"""The audiogram by convention: louder is lower, right is O and left is X, masked a triangle and a square."""

import math
from collections.abc import Mapping
from itertools import groupby

from rich.text import Text

from dsp.stimuli import EARS, OTHER, Ear
from firmware_app.records.audiogram import Point, ThresholdCurve
from firmware_app.records.result import EarResult
from ui_tui.charts.canvas import EAR_STYLES, FAINT, MARGIN, Canvas, FreqAxis, Plot, nearest

SYMBOLS: dict[Ear, str] = {"right": "O▲", "left": "X■"}
"""Unmasked, then masked."""

_SDS_IN_90_PERCENT = 1.645
_OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000, 16000)


def audiogram_chart(
    width: int, height: int, ears: Mapping[Ear, EarResult], measuring: Ear | None = None
) -> list[Text]:
    """The ear that is being measured is drawn with the 90% range of its threshold."""
    curve = ears[measuring].threshold_curve if measuring and measuring in ears else None
    points = [point for result in ears.values() for point in result.audiogram]
    edges = {ear: result.edge for ear, result in ears.items() if result.edge}
    legend = _legend(width, points, curve is not None)
    room = height - 1 - len(legend) - len(edges)
    if room < 5 or width < 20:
        return []

    plot = _empty_plot(width, room, len(edges), points)
    canvas = plot.canvas
    for y, (ear, edge) in enumerate(edges.items(), plot.top + plot.rows):
        x, label = plot.axis.x(edge.estimate_hz), f"{ear} edge"
        plot.upright(edge.estimate_hz, "│", EAR_STYLES[ear])
        if x + len(label) + 2 <= width:
            canvas.put(x, y, f"└ {label}", EAR_STYLES[ear])
        else:
            canvas.put(x - len(label) - 1, y, f"{label} ┘", EAR_STYLES[ear])
    for ear, result in ears.items():
        if not (curve and ear == measuring):
            _join(plot, result, EAR_STYLES[ear])
    if curve and measuring:
        _draw_range(plot, curve, EAR_STYLES[measuring])
    for ear, result in ears.items():
        taken = {plot.axis.x(point.freq_hz) for point in ears.get(OTHER[ear], EarResult()).audiogram}
        for point in result.audiogram:
            _draw_point(plot, ear, point, beside=ear == "left" and plot.axis.x(point.freq_hz) in taken)
    return canvas.lines() + legend


def _empty_plot(width: int, room: int, rows_below: int, points: list[Point]) -> Plot:
    levels_db_hl = [point.level_db_hl for point in points if point.level_db_hl is not None]
    top_db: float = 10 * math.floor(min([-10.0 if room > 12 else 0.0, *levels_db_hl]) / 10)
    bottom_db = 10 * math.ceil(max([100.0, *levels_db_hl]) / 10) + 10
    # A whole number of rows to 20 dB keeps the labels evenly spaced.
    rows_in_20_db = int((room - 1) * 20 / (bottom_db - top_db))
    step_db = 20 / rows_in_20_db if rows_in_20_db >= 2 else (bottom_db - top_db) / (room - 1)
    if rows_in_20_db >= 2:
        top_db = round(top_db / step_db - 1e-9) * step_db
    rows = min(room, nearest((bottom_db - top_db) / step_db) + 1)

    freqs_hz = [250, 8000, *(point.freq_hz for point in points)]
    canvas = Canvas(width, 1 + rows + rows_below)
    axis = FreqAxis(min(freqs_hz), max(freqs_hz), MARGIN + 1, width - 2)
    plot = Plot(canvas, axis, 1, rows, top_db, step_db)
    axis.label(canvas, 0)
    labels_db = range(0, bottom_db + 1, 20)
    plot.frame(labels_db)
    for level_db in labels_db:
        for freq_hz in set(_OCTAVES_HZ) & set(axis.ticks_hz()):
            plot.mark(freq_hz, level_db, "·", FAINT)
    return plot


def _draw_range(plot: Plot, curve: ThresholdCurve, style: str) -> None:
    sds_db = plot.samples(curve.freq_hz, curve.sd_db)
    for x, level_db in plot.samples(curve.freq_hz, curve.level_db_hl).items():
        reach_db = _SDS_IN_90_PERCENT * sds_db[x]
        for y in range(plot.y(level_db - reach_db), plot.y(level_db + reach_db) + 1):
            plot.canvas.put(x, y, "░", style)
    plot.line(curve.freq_hz, curve.level_db_hl, f"bold {style}")


def _join(plot: Plot, result: EarResult, style: str) -> None:
    """A no-response is no threshold, so no line leads to it or across it."""
    for missing, group in groupby(result.audiogram, lambda point: point.status == "no_response"):
        run = list(group)
        if not missing:
            plot.line([point.freq_hz for point in run], [point.level_db_hl or 0.0 for point in run], style)


def _draw_point(plot: Plot, ear: Ear, point: Point, beside: bool) -> None:
    """Where both ears have a point, the left one stands a column further on, so neither hides the other."""
    style = f"bold {EAR_STYLES[ear]}"
    x = plot.axis.x(point.freq_hz) + beside
    y = plot.y(1000.0 if point.level_db_hl is None else point.level_db_hl)
    if point.status == "no_response":
        y = min(y, plot.top + plot.rows - 2)
        plot.canvas.put(x, y + 1, "↓", style)
    elif point.status == "at_or_below":
        arrow_at = (x, y - 1) if y > plot.top else (x + (1 if ear == "left" else -1), y)
        plot.canvas.put(*arrow_at, "↑", style)
    plot.canvas.put(x, y, SYMBOLS[ear][point.masked], style)


def _legend(width: int, points: list[Point], with_range: bool) -> list[Text]:
    items = [Text.assemble((SYMBOLS[ear][0], EAR_STYLES[ear]), f" {ear}") for ear in EARS]
    if any(point.masked for point in points):
        items.append(Text.assemble(*((SYMBOLS[ear][1], EAR_STYLES[ear]) for ear in EARS), " masked"))
    if any(point.status == "no_response" for point in points):
        items.append(Text("↓ no response" if width > 44 else "↓ NR"))
    if any(point.status == "at_or_below" for point in points):
        items.append(Text("↑ or better"))
    if with_range:
        items.append(Text("░ 90% range"))
    lines = [items[0]]
    for item in items[1:]:
        if len(lines[-1]) + 2 + len(item) <= width:
            lines[-1] += Text("  ") + item
        else:
            lines.append(item)
    return lines
