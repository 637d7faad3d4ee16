"""The report's two charts: the audiogram as clinics draw it, and the tuning curve with its trials.

Shape, not colour alone, carries every meaning, since reports are copied and faxed.
"""

import math
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter
from matplotlib.transforms import blended_transform_factory

from dsp.stimuli import Ear
from firmware_app.records.audiogram import Audiogram, Point
from firmware_app.records.result import EarResult
from ui_tui.report.sheet import GREY, INK, RULE

COLOURS: dict[Ear, str] = {"right": "#c8102e", "left": "#0b4ea2"}
TINTS: dict[Ear, str] = {"right": "#fbeaec", "left": "#e8f0fa"}
DB_PER_OCTAVE = 20
RECOVERED_DB_HL = 65
"""Under this a threshold no longer suggests a dead region (Schlittenlacher, Turner & Moore, 2018)."""

_MARKERS = {("right", False): "o", ("right", True): "^", ("left", False): "x", ("left", True): "s"}
_MARGIN_OCTAVES = 0.4
_OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000, 16000)
_HALF_OCTAVES_HZ = (750, 1500, 3000, 6000, 12000)
_LABEL_PT = 6.5


def symbol(ear: Ear, masked: bool) -> dict[str, Any]:
    return {
        "marker": _MARKERS[ear, masked],
        "markersize": 6,
        "markeredgewidth": 1.1,
        "markerfacecolor": "white",
        "color": COLOURS[ear],
        "linestyle": "none",
    }


def audiogram_limits(points: Audiogram) -> tuple[tuple[float, float], tuple[float, float]]:
    """The usual 125 to 8000 Hz and -10 to 120 dB HL, widened to hold every point and its arrow."""
    freqs_hz = [125, 8000, *(point.freq_hz for point in points)]
    levels_db_hl = [0.0, 110.0, *(point.level_db_hl or 0 for point in points)]
    return (
        (min(freqs_hz) * 2**-_MARGIN_OCTAVES, max(freqs_hz) * 2**_MARGIN_OCTAVES),
        (10 * math.floor(min(levels_db_hl) / 10) - 10, 10 * math.ceil(max(levels_db_hl) / 10) + 10),
    )


def audiogram_aspect(points: Audiogram) -> float:
    """The width over the height at which an octave is as long as 20 dB."""
    (low_hz, high_hz), (top_db_hl, bottom_db_hl) = audiogram_limits(points)
    return math.log2(high_hz / low_hz) * DB_PER_OCTAVE / (bottom_db_hl - top_db_hl)


def draw_audiogram(axes: Axes, ear: Ear, result: EarResult, points: Audiogram) -> None:
    """`points` are those of every ear on the page, which share their axes."""
    limits_hz, (top_db_hl, bottom_db_hl) = audiogram_limits(points)
    _frame(axes, limits_hz, _OCTAVES_HZ, "Hearing level (dB HL)")
    axes.set_xticks([f for f in _HALF_OCTAVES_HZ if f < limits_hz[1]], minor=True)
    axes.grid(which="minor", color=RULE, linewidth=0.35, linestyle=(0, (3, 3)))
    axes.xaxis.tick_top()
    axes.set_xlabel("Frequency (Hz)", size=_LABEL_PT, labelpad=3)
    axes.xaxis.set_label_position("top")
    axes.tick_params(which="both", length=0)
    axes.set_yticks(range(int(top_db_hl), int(bottom_db_hl) + 1, 10))
    axes.set_ylim(bottom_db_hl, top_db_hl)
    axes.axhline(0, color=GREY, linewidth=0.7)
    _mark_region(axes, ear, result)

    # A line joins thresholds only, and breaks at a no-response.
    joined_db_hl = [math.nan if p.status == "no_response" else p.level_db_hl or 0 for p in result.audiogram]
    axes.plot(
        [p.freq_hz for p in result.audiogram], joined_db_hl, color=COLOURS[ear], linewidth=1.1, zorder=4
    )
    heard_hz = [point.freq_hz for point in result.audiogram if point.status != "no_response"]
    if (curve := result.threshold_curve) and heard_hz:
        # Beyond the last tone that was heard, the curve is only the model's guess.
        known = [heard_hz[0] <= round(freq_hz) <= heard_hz[-1] for freq_hz in curve.freq_hz]
        spans = list(zip(curve.level_db_hl, curve.sd_db, strict=True))
        upper, lower = [level - sd for level, sd in spans], [level + sd for level, sd in spans]
        axes.fill_between(
            curve.freq_hz, upper, lower, known, color=COLOURS[ear], alpha=0.15, linewidth=0, zorder=3
        )
    for point in result.audiogram:
        _draw_point(axes, ear, point, bottom_db_hl - 10)
    if not result.audiogram:
        axes.text(0.5, 0.5, "No thresholds", transform=axes.transAxes, ha="center", size=8, bbox=_backing())


def _draw_point(axes: Axes, ear: Ear, point: Point, unknown_db_hl: float) -> None:
    place = (point.freq_hz, unknown_db_hl if point.level_db_hl is None else point.level_db_hl)
    axes.plot(*place, **symbol(ear, point.masked), zorder=6, clip_on=False)
    if point.status != "threshold":
        slant_pt = -9 if ear == "right" else 9
        offset_pt = (slant_pt, -9) if point.status == "no_response" else (0, 12)
        arrow = {"arrowstyle": "<-,head_length=0.3,head_width=0.18", "color": COLOURS[ear], "linewidth": 0.9}
        arrow |= {"shrinkA": 0, "shrinkB": 3, "mutation_scale": 9}
        axes.annotate("", place, offset_pt, textcoords="offset points", arrowprops=arrow, zorder=5)


def region_end_hz(result: EarResult) -> float:
    """The last frequency before the thresholds recover, or infinity if they do not."""
    end_hz = max(result.search.signal_hz if result.search else 0, result.edge.high_hz if result.edge else 0)
    for point in result.audiogram:
        if point.freq_hz > end_hz:
            if point.status != "no_response" and (point.level_db_hl or 0) < RECOVERED_DB_HL:
                return end_hz
            end_hz = point.freq_hz
    return math.inf


def _mark_region(axes: Axes, ear: Ear, result: EarResult) -> None:
    if not (edge := result.edge):
        return
    across = blended_transform_factory(axes.transData, axes.transAxes)
    end_hz = min(region_end_hz(result), axes.get_xlim()[1])
    axes.axvspan(edge.estimate_hz, end_hz, **region_style(ear), zorder=0)
    axes.axvline(edge.estimate_hz, color=INK, linewidth=1, zorder=3)
    bar_hz = (edge.low_hz, edge.high_hz)
    axes.plot(
        bar_hz, (0.045, 0.045), transform=across, color=INK, linewidth=1, marker="|", markersize=5, zorder=7
    )
    on_left = edge.low_hz > 500
    axes.annotate(
        f"Edge {edge.estimate_hz} Hz",
        (edge.low_hz if on_left else edge.high_hz, 0.045),
        (-4 if on_left else 4, 0),
        xycoords=across,
        textcoords="offset points",
        ha="right" if on_left else "left",
        va="center",
        size=_LABEL_PT,
        bbox=_backing(),
    )
    if limit := result.fitting_limit:
        axes.axvline(limit.estimate_hz, color=INK, linewidth=0.9, linestyle=(0, (4, 2)), zorder=3)


def region_style(ear: Ear) -> dict[str, Any]:
    hatch_colour = {"right": "#e3a0aa", "left": "#9ab8dc"}[ear]
    return {"facecolor": TINTS[ear], "edgecolor": hatch_colour, "hatch": "////", "linewidth": 0}


def has_tuning(result: EarResult) -> bool:
    sweeps = result.ptc.sweeps if result.ptc else ()
    fitted = result.search is not None and bool(result.search.tuning_curve.freq_hz)
    return fitted or any(sweep.used and sweep.track.freq_hz for sweep in sweeps)


def draw_tuning(axes: Axes, ear: Ear, result: EarResult) -> None:
    colour = COLOURS[ear]
    if ptc := result.ptc:
        tracks = [sweep.track for sweep in ptc.sweeps if sweep.used]
        for i, track in enumerate(tracks):
            axes.plot(track.freq_hz, track.values, color="#8c8c8c", linewidth=0.5, label="_" * i + "Fast PTC")
    if search := result.search:
        curve = search.tuning_curve
        axes.plot(curve.freq_hz, curve.values, color=colour, linewidth=1.3, label="Fitted curve")
    for heard, marker, name in ((True, "o", "Heard"), (False, "v", "Not heard")):
        maskers = [
            (trial.masker_hz, trial.masker_db_spl)
            for trial in result.trials
            if trial.stage == "edge" and trial.purpose in ("scored", "easy") and trial.heard == heard
            if trial.masker_hz and trial.masker_db_spl is not None
        ]
        if maskers:
            style = {"markersize": 2.8, "markeredgewidth": 0.5, "markerfacecolor": "white" if heard else INK}
            axes.plot(*zip(*maskers, strict=True), marker, color=INK, label=name, **style)  # type: ignore[arg-type]
    signals = {(each.signal_hz, each.signal_db_spl) for each in (result.search, result.ptc) if each}
    axes.plot(*zip(*signals, strict=True), "*", color=colour, markersize=8, markeredgewidth=0, label="Signal")

    low_hz, high_hz = axes.dataLim.intervalx
    if edge := result.edge:
        low_hz = min(low_hz, edge.low_hz)
        axes.axvspan(edge.low_hz, edge.high_hz, color=TINTS[ear], linewidth=0, zorder=0)
        axes.axvline(edge.estimate_hz, color=INK, linewidth=0.8, label="Edge")
    if ptc and ptc.tip_hz:
        axes.axvline(ptc.tip_hz, color=GREY, linewidth=0.9, linestyle=":", label="PTC tip")
    limits_hz = (min(low_hz / 1.1, high_hz / 2.2), high_hz * 1.15)
    is_narrow = limits_hz[1] / limits_hz[0] < 6
    _frame(axes, limits_hz, _OCTAVES_HZ + (_HALF_OCTAVES_HZ if is_narrow else ()), "Masker (dB SPL)")
    axes.set_xticks([], minor=True)
    axes.set_xlabel("Masker frequency (Hz)", size=_LABEL_PT, labelpad=2)
    axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10], integer=True)
    axes.legend(
        loc="center left",
        bbox_to_anchor=(1.01, 0.5),
        fontsize=6,
        frameon=False,
        handlelength=1.3,
        handletextpad=0.5,
        labelspacing=0.35,
        borderaxespad=0.1,
    )


def _frame(axes: Axes, limits_hz: tuple[float, float], ticks_hz: tuple[int, ...], y_label: str) -> None:
    axes.set_xscale("log", base=2)
    shown_hz = [f for f in ticks_hz if limits_hz[0] <= f <= limits_hz[1]]
    axes.set_xticks(shown_hz, [f"{f / 1000:g}k" if f >= 1000 else str(f) for f in shown_hz])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(*limits_hz)
    axes.set_ylabel(y_label, size=_LABEL_PT, labelpad=2)
    axes.tick_params(labelsize=_LABEL_PT, length=0, pad=2.5)
    axes.grid(color=RULE, linewidth=0.35)
    axes.set_axisbelow(True)
    for spine in axes.spines.values():
        spine.set(linewidth=0.6, color=GREY)


def _backing() -> dict[str, Any]:
    return {"facecolor": "white", "linewidth": 0, "pad": 1}
