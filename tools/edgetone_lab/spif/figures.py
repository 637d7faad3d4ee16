"""The speech tests' figures. Each says that it is simulated, and what its percentages rest on."""

import textwrap
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import spectrogram

from dsp.scales import REFERENCE_PA
from edgetone_lab.spif.cochlea import CFS_HZ
from edgetone_lab.spif.curve import BY_CONSTRUCTION, NO_GROUND, SpeechCurve
from edgetone_lab.spif.fitting import FittingComparison
from edgetone_lab.spif.neurogram import FRAME_S
from edgetone_lab.spif.scoring import REFERENCE_DB_SPL, SCORINGS
from edgetone_lab.spif.simulator import NeurogramJob, Simulator
from edgetone_lab.spif.speech import Word
from edgetone_lab.spif.summary import condition
from edgetone_lab.spif.validation import Validation

_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#666666")
_MARKERS = "os^"
_TICKS_HZ = (250, 500, 1000, 2000, 4000, 8000)


def neurogram_figure(simulator: Simulator, word: Word, seed: int) -> Figure:
    """Like the paper's Figure 1: a word, its spectrogram, and a normal ear's neurograms at three levels."""
    jobs = [NeurogramJob("test", word, seed, level_db_spl) for level_db_spl in (REFERENCE_DB_SPL, 30, 15)]
    simulator.prepare(jobs)
    figure = Figure(figsize=(7, 9), layout="constrained")
    wave, spectrum, *rows = figure.subplots(5, sharex=True)
    pressure_pa = word.samples / word.rms * REFERENCE_PA * 10 ** (REFERENCE_DB_SPL / 20)
    wave.plot(np.arange(len(pressure_pa)) / word.rate_hz, pressure_pa, color="black", linewidth=0.5)
    wave.set(ylabel="Pa", xlim=(0, len(pressure_pa) / word.rate_hz))
    wave.set_title(f'"{word.name}" at {REFERENCE_DB_SPL:g} dB SPL', parse_math=False)
    for phoneme, (start_s, end_s) in zip(word.phonemes, word.spans_s, strict=True):
        wave.text(
            start_s + 0.005, 0.85, f"/{phoneme}/", transform=wave.get_xaxis_transform(), parse_math=False
        )
        wave.vlines([start_s, end_s], 0, 1, color="grey", linewidth=0.8, transform=wave.get_xaxis_transform())

    size = round(2 * FRAME_S * word.rate_hz)
    freqs_hz, times_s, power = spectrogram(
        pressure_pa, word.rate_hz, "hamming", size, size // 2, scaling="spectrum"
    )
    level_db = 10 * np.log10(power[1:] / REFERENCE_PA**2 + 1e-3)
    mesh = spectrum.pcolormesh(times_s, freqs_hz[1:], level_db, vmin=0, vmax=70, cmap="magma")
    figure.colorbar(mesh, ax=spectrum, label="dB SPL", aspect=10)
    spectrum.set(title="Spectrogram", ylabel="Frequency (Hz)")
    for axes, job in zip(rows, jobs, strict=True):
        neurogram = simulator.neurograms(job)[0]
        mesh = axes.pcolormesh(
            (np.arange(neurogram.shape[1]) + 1) * FRAME_S, CFS_HZ, neurogram, vmin=0, vmax=350
        )
        axes.set(title=f"Simulated neurogram at {job.level_db_spl:g} dB SPL", ylabel="CF (Hz)")
    figure.colorbar(mesh, ax=rows, label="Spikes/s a fibre", aspect=36, extend="max")
    for axes in (spectrum, *rows):
        axes.set(yscale="log", ylim=(235, 8400))
        axes.set_yticks(_TICKS_HZ, [str(tick) for tick in _TICKS_HZ])
        axes.minorticks_off()
    rows[-1].set_xlabel("Time (s)")
    return figure


def curve_figure(curve: SpeechCurve) -> Figure:
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    _draw_curves(left, {"listener": curve}, f"Simulated speech test, {curve.provenance.scoring} scoring")
    _draw_scores(right, curve, "Scores by phoneme position")
    _caption(figure, f"{BY_CONSTRUCTION} {NO_GROUND}")
    return figure


def validation_figure(validation: Validation) -> Figure:
    """Like the paper's Figure 2 (b) and (c), with a row for each scoring."""
    figure = Figure(figsize=(12, 8.5), layout="constrained")
    for (left, right), (scoring, curves) in zip(
        figure.subplots(2, 2), validation.curves.items(), strict=True
    ):
        _draw_curves(left, curves, f"Simulated speech tests, {scoring} scoring")
        _draw_scores(right, curves["unaided"], f"Moderate loss unaided, {scoring} scoring")
    _caption(figure, f"{BY_CONSTRUCTION} Bars are one standard error.")
    return figure


def fitting_figure(comparison: FittingComparison) -> Figure:
    """The mean scores, since only they need no measured threshold."""
    figure = Figure(figsize=(11, 5.2), layout="constrained")
    axes = figure.subplots()
    for i, model in enumerate(comparison.model_ears):
        rows = model.fittings
        places = np.arange(len(rows)) + 0.12 * (i - (len(comparison.model_ears) - 1) / 2)
        scores, errors = [row.score for row in rows], [row.score_error for row in rows]
        axes.errorbar(
            places, scores, errors, fmt=_MARKERS[i], color=_COLOURS[i], capsize=3, label=model.title
        )
    names = [
        "\n".join(textwrap.wrap(f"{row.fitting} {row.band}", 13, break_on_hyphens=False)) for row in rows
    ]
    axes.set_xticks(range(len(names)), names, fontsize=9, parse_math=False)
    axes.set(
        xlabel="Fitting, and where its gain is cut",
        ylabel=f"Mean {_score_name(comparison.provenance.scoring)}",
    )
    axes.set_ylim(bottom=min(0.0, axes.get_ylim()[0]))
    axes.grid(alpha=0.3)
    axes.legend()
    exam = f"{'SIMULATED exam' if comparison.simulated_exam else 'exam'} {comparison.exam[:30]}"
    speech = f"Simulated speech at {comparison.level_db_spl:g} dB SPL {condition(comparison.noise_db_spl)}"
    figure.suptitle(f"{speech}: {exam}, {comparison.ear} ear", parse_math=False)
    normal = f"A normal ear scores {comparison.normal_score:.2f}."
    caveats = f" See the {len(comparison.notes)} note(s) printed with the result." if comparison.notes else ""
    _caption(figure, f"Bars are one standard error. {normal} {NO_GROUND}{caveats}")
    return figure


def _draw_curves(axes: Axes, curves: Mapping[str, SpeechCurve], title: str) -> None:
    for (name, curve), colour, marker in zip(curves.items(), _COLOURS, _MARKERS, strict=False):
        levels = curve.levels_db_spl
        label = f"{name.capitalize()}, PRT {curve.prt_db_spl:g}"
        axes.errorbar(
            levels,
            curve.percent_correct,
            curve.standard_error,
            fmt=marker,
            color=colour,
            capsize=3,
            label=label,
        )
        axes.hlines(curve.silence_percent, min(levels) - 2, max(levels) + 2, colour, ":")
        axes.plot(curve.prt_db_spl, 50, "x", color=colour)
        if curve.fit:
            grid = np.linspace(min(*levels, curve.prt_db_spl), max(levels), 200)
            axes.plot(grid, curve.fit.percent(grid), color=colour, linewidth=1)
    axes.plot([], [], ":", color="black", label="Silence control")
    axes.plot([], [], "x", color="black", label="PRT (an input)")
    axes.set(title=title, xlabel="Speech level (dB SPL)", ylabel="Phonemes right (%)", ylim=(-3, 103))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.06), fontsize=9)


def _draw_scores(axes: Axes, curve: SpeechCurve, title: str) -> None:
    """Boxes span the quartiles, and whiskers the extremes."""
    order = np.argsort(curve.levels_db_spl)
    for i, ((position, breakdown), colour) in enumerate(
        zip(curve.by_position.items(), _COLOURS, strict=True)
    ):
        least, lower, median, upper, most = np.array(breakdown.scores)[order].T
        places = np.arange(len(order)) + 0.2 * (i - 1.5)
        axes.vlines(places, least, most, colour, linewidth=0.7)
        axes.bar(places, upper - lower, 0.17, lower, color=colour, label=position.capitalize(), zorder=2)
        axes.hlines(median, places - 0.085, places + 0.085, "white", zorder=3)
    axes.axhline(curve.nprt, color="black", linestyle="--", linewidth=1, label="NPRT")
    axes.set_xticks(range(len(order)), [f"{curve.levels_db_spl[i]:g}" for i in order])
    axes.set(title=title, xlabel="Speech level (dB SPL)", ylabel=_score_name(curve.provenance.scoring))
    axes.margins(y=0.15)
    axes.legend(ncols=5, fontsize=9, loc="upper center", columnspacing=1)


def _score_name(scoring: str) -> str:
    return "NSIM over silence" if SCORINGS[scoring].less_silence else "NSIM"


def _caption(figure: Figure, text: str) -> None:
    figure.supxlabel(textwrap.fill(text, 150), fontsize=9)
