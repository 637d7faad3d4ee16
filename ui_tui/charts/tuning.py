"""Tuning curves: the search's trials on the fitted curve over the belief about the edge, and the Fast PTC."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise, takewhile

from rich.text import Text

from firmware_app.records.result import Curve, EarResult, Estimate, TrialRow
from ui_tui.charts.canvas import FAINT, MARGIN, Canvas, FreqAxis, Plot, interpolate

_CURVE = "cyan"
_BELIEF = "yellow"
_ANSWERS = {
    frozenset({True}): ("y", "bright_green"),
    frozenset({False}): ("n", "bright_magenta"),
    frozenset({True, False}): ("*", "default"),
}
_SWEEPS = {"up": (">", "bright_green"), "down": ("<", "bright_cyan")}


def search_chart(width: int, height: int, result: EarResult, interim: Estimate | None = None) -> list[Text]:
    """Only `result.edge` is called an edge. `interim` is the estimate of a search that is still running."""
    search = result.search
    if search is None or height < 10 or width < 24:
        return []
    fitted = search.tuning_curve
    tip_db_spl = min(fitted.values, default=search.signal_db_spl)
    trials = [
        (row.masker_hz, row.masker_db_spl, row.heard)
        for row in _latest_run(result.trials)
        if search.scored_trials and row.purpose in ("scored", "easy")
        if row.masker_hz is not None and row.masker_db_spl is not None
        # An easy trial that was heard far under the curve says nothing, and would flatten the picture.
        if not (row.purpose == "easy" and row.heard and row.masker_db_spl < tip_db_spl - 10)
    ]
    canvas = Canvas(width, height - 2)
    belief_rows = max(2, (height - 5) // 4)
    plot = _masker_plot(
        canvas,
        height - 5 - belief_rows,
        [search.signal_hz, *fitted.freq_hz, *(trial[0] for trial in trials), *_likely_hz(search.belief)],
        [tip_db_spl, search.signal_db_spl, *(t[1] for t in trials)],
    )
    plot.thick_line(fitted.freq_hz, fitted.values, _CURVE)
    answers: dict[tuple[int, int], set[bool]] = defaultdict(set)
    for freq_hz, level_db_spl, heard in trials:
        answers[plot.axis.x(freq_hz), plot.y(level_db_spl)].add(heard)
    for (x, y), given in answers.items():
        canvas.put(x, y, *_ANSWERS[frozenset(given)])
    plot.mark(search.signal_hz, search.signal_db_spl, "S", "bold reverse")

    canvas.put(MARGIN - 1, plot.rows, "├" + "─" * width, FAINT)
    canvas.put(MARGIN, plot.rows, "Belief about the edge", "bold")
    _draw_belief(plot, search.belief, plot.rows + 1, belief_rows)
    rule_y = plot.rows + 1 + belief_rows
    plot.axis.rule(canvas, rule_y)
    if shown := result.edge or interim:
        plot.axis.span(canvas, rule_y, (shown.low_hz, shown.estimate_hz, shown.high_hz), "╪", _BELIEF)

    legend = Text.assemble(
        _ANSWERS[frozenset({True})], " heard  ", _ANSWERS[frozenset({False})], " not  * both  ",
        ("▄", _CURVE), " fit  ", ("S", "bold reverse"), " signal",
    )  # fmt: skip
    return [*canvas.lines(), legend, _caption(result.edge, interim)]


def ptc_chart(width: int, height: int, result: EarResult) -> list[Text]:
    ptc, edge = result.ptc, result.edge
    if ptc is None or height < 8 or width < 24:
        return []
    freqs_hz = [freq_hz for sweep in ptc.sweeps for freq_hz in sweep.track.freq_hz]
    levels_db_spl = [level for sweep in ptc.sweeps for level in sweep.track.values]
    canvas = Canvas(width, height - 2)
    plot = _masker_plot(
        canvas,
        height - 4,
        [ptc.signal_hz, *freqs_hz, *((edge.low_hz, edge.high_hz) if edge else ())],
        [ptc.signal_db_spl, *levels_db_spl],
    )
    plot.axis.rule(canvas, plot.rows)
    if edge:
        plot.upright(edge.estimate_hz, "│", _BELIEF)
        plot.axis.span(canvas, plot.rows, (edge.low_hz, edge.estimate_hz, edge.high_hz), "╪", _BELIEF)
    for sweep in sorted(ptc.sweeps, key=lambda sweep: sweep.used):
        glyph, style = _SWEEPS[sweep.direction] if sweep.used else ("·", FAINT)
        for freq_hz, level_db_spl in zip(sweep.track.freq_hz, sweep.track.values, strict=True):
            plot.mark(freq_hz, level_db_spl, glyph, style)
    plot.mark(ptc.signal_hz, ptc.signal_db_spl, "S", "bold reverse")
    if not ptc.sweeps:
        canvas.put(MARGIN + 1, plot.rows // 2, "A sweep is drawn when it ends.", "bold")
    if ptc.tip_hz:
        canvas.put(plot.axis.x(ptc.tip_hz), plot.rows - 1, "T", "bold reverse")

    legend = Text.assemble(_SWEEPS["up"], " up  ", _SWEEPS["down"], " down  ")
    if not all(sweep.used for sweep in ptc.sweeps):
        legend.append("· not used  ")
    legend += Text.assemble(("S", "bold reverse"), " signal")
    caption = Text.assemble(("T", "bold reverse"), f" tip {ptc.tip_hz} Hz  ") if ptc.tip_hz else Text()
    if edge:
        caption.append(f"│ edge {edge.estimate_hz} Hz", f"bold {_BELIEF}")
    return [*canvas.lines(), legend, caption]


def _masker_plot(canvas: Canvas, rows: int, freqs_hz: Sequence[float], levels_db: Sequence[float]) -> Plot:
    """The ends move in coarse steps, so that the picture holds still as trials are added."""
    low_hz = 1000 * 2 ** (math.floor(4 * math.log2(min(*freqs_hz, max(freqs_hz) / 2.5) / 1000)) / 4)
    high_hz = 1000 * 2 ** (math.ceil(4 * math.log2(max(freqs_hz) * 1.02 / 1000)) / 4)
    top_db = 10 * math.ceil(max(levels_db) / 10)
    bottom_db = min(5 * math.floor(min(levels_db) / 5), top_db - 30)
    axis = FreqAxis(low_hz, high_hz, MARGIN, canvas.width - 1)
    plot = Plot(canvas, axis, 0, rows, top_db, (bottom_db - top_db) / (rows - 1))
    label_step_db = 10 * math.ceil(-plot.step_db * 1.9 / 10)
    plot.frame(range(top_db, bottom_db - 1, -label_step_db))
    return plot


def _latest_run(trials: Sequence[TrialRow]) -> Iterator[TrialRow]:
    """A search opens with practice, so trials before the last practice belong to one that was repeated."""
    return takewhile(
        lambda row: row.purpose != "practice", (t for t in reversed(trials) if t.stage == "edge")
    )


def _likely_hz(belief: Curve) -> list[float]:
    """The frequencies that the chart must show: all but the lowest 2% of the belief."""
    total = sum(belief.values)
    below = accumulate(belief.values)
    return [freq_hz for freq_hz, mass in zip(belief.freq_hz, below, strict=True) if mass > 0.02 * total]


def _draw_belief(plot: Plot, belief: Curve, top: int, rows: int) -> None:
    """Each column's bar is the probability that falls in it, in half cells."""
    for y in range(top, top + rows):
        plot.canvas.put(MARGIN - 1, y, "│", FAINT)
    xs = [plot.axis.exact(freq_hz) for freq_hz in belief.freq_hz]
    if len(xs) < 2:
        return
    bounds = [1.5 * xs[0] - xs[1] / 2, *((a + b) / 2 for a, b in pairwise(xs)), 1.5 * xs[-1] - xs[-2] / 2]
    below = [0.0, *accumulate(belief.values)]
    masses = {
        x: interpolate(x + 0.5, bounds, below) - interpolate(x - 0.5, bounds, below)
        for x in plot.axis.columns
    }
    most = max(masses.values()) or 1.0
    for x, mass in masses.items():
        halves = round(2 * rows * mass / most)
        for row in range((halves + 1) // 2):
            plot.canvas.put(x, top + rows - 1 - row, "█" if halves > 2 * row + 1 else "▄", _BELIEF)
        if halves == 0 and mass > 0.02 * most:
            plot.canvas.put(x, top + rows - 1, "_", _BELIEF)


def _caption(edge: Estimate | None, interim: Estimate | None) -> Text:
    if edge:
        return Text(f"Edge {edge.estimate_hz} Hz (90%: {edge.low_hz}-{edge.high_hz})", f"bold {_BELIEF}")
    if interim:
        return Text(f"So far {interim.low_hz}-{interim.high_hz} Hz: not yet a finding", _BELIEF)
    return Text("A belief is not a finding: no edge given")
