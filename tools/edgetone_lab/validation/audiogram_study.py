"""The active-learning audiogram, beside the clinic's manual procedure on the same ears."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from dsp.scales import Floats
from edgetone.model.profile import Profile
from edgetone.records.audiogram import SEVERE_DB_HL, Audiogram
from edgetone.records.request import ExamRequest
from edgetone.records.result import EarResult
from edgetone_lab.cohorts import YES_RATES, draw_habits, true_levels
from edgetone_lab.simulate import run_exam
from edgetone_lab.validation.hughson_westlake import HughsonWestlake
from edgetone_lab.validation.markdown import picture, table
from edgetone_lab.workers import run_all
from firmware_app.listeners.simple import Guesser, ThresholdListener

Truth = dict[float, float]

_REQUEST = ExamRequest("simulated", ("right",), tests=("audiogram",))
_SURVEY_HZ = (500, 1000, 2000, 3000, 4000, 6000, 8000)
_MEASURABLE_DB_HL = (-10.0, 100.0)
_NEAR_OCTAVES = 0.15
_FINE_HZ = np.geomspace(250, 8000, 1001)


@dataclass(frozen=True)
class Measured:
    """One ear by both procedures."""

    truth: Truth
    ours: EarResult
    duration_s: float
    manual: Audiogram
    manual_tones: int


def study(ears: int, seed: int, folder: Path, survey: Sequence[Audiogram]) -> str:
    """`survey` holds ears that the prior was not fitted to. Without any, the ears are synthetic."""
    rng = np.random.default_rng(seed)
    if survey:
        truths = [true_levels(survey[index]) for index in rng.permutation(len(survey))[:ears]]
        source = "surveyed ears that the prior was not fitted to"
    else:
        truths, source = [_sloping_ear(rng) for _ in range(ears)], "synthetic ears"
    usual = run_all(partial(measure, seed), list(enumerate(truths)), "Audiograms")
    steep = run_all(partial(measure, seed), [(ears + n, steep_ear(rng)) for n in range(ears)], "Steep ears")
    guessers = [(seed + number, rate) for rate in YES_RATES.values() for number in range(ears // 2)]
    believed = sum(run_all(_gets_thresholds, guessers, "Guessers"))

    valid = [each for each in usual if each.ours.audiogram]
    ours = np.concatenate([_errors_db(each.ours.audiogram, each.truth) for each in valid])
    manual = np.concatenate([_errors_db(each.manual, each.truth) for each in valid])
    within, manual_within = np.mean(ours <= 10), np.mean(manual <= 10)
    questions = np.mean([len(each.ours.trials) for each in usual])
    tones = np.mean([each.manual_tones for each in usual])
    curve, manual_points = np.mean([_f65_is_near(each) for each in steep], axis=0)
    rows = [
        ("Mean error", f"{ours.mean():.2f} dB", f"{manual.mean():.2f} dB"),
        ("Within 10 dB", f"{within:.1%}", f"{manual_within:.1%}"),
        (
            "Questions",
            f"{questions:.1f} ({np.mean([e.duration_s for e in usual]) / 60:.1f} min)",
            f"{tones:.1f}",
        ),
        ("Refused", f"{len(usual) - len(valid)} of {len(usual)}", ""),
        ("Steep ears: f65 within 0.15 octave", f"{curve:.1%}", f"{manual_points:.1%}"),
        ("Guessers given thresholds", f"{believed} of {len(guessers)}", ""),
    ]
    return f"""## The audiogram

{len(usual)} {source}, and {len(steep)} that fall by 40 to 145 dB an octave.

{table(("", "Edgetone", "Hughson-Westlake"), rows)}

{picture(_examples(seed), folder, "audiograms", "Six measured audiograms")}
"""


def measure(seed: int, ear: tuple[int, Truth]) -> Measured:
    number, truth = ear
    rng = np.random.default_rng([seed, number])
    listener = ThresholdListener(truth, draw_habits(rng), rng)
    record = run_exam(_REQUEST, listener, int(rng.integers(2**31)))
    manual = HughsonWestlake(listener)
    return Measured(truth, record.ears["right"], record.duration_s, manual.audiogram(), manual.tones)


def steep_ear(rng: np.random.Generator) -> Truth:
    f65_hz, slope_db = float(np.exp(rng.uniform(np.log(600), np.log(4500)))), rng.uniform(40, 145)
    levels_db_hl = (rng.uniform(0, 45), rng.uniform(80, 120))
    return {f65_hz * 2 ** ((level - SEVERE_DB_HL) / slope_db): level for level in levels_db_hl}


def _sloping_ear(rng: np.random.Generator) -> Truth:
    """Level up to a knee and then sloping, with some roughness from one frequency to the next."""
    above_knee = np.maximum(np.log2(np.array(_SURVEY_HZ) / 1000) - rng.uniform(-1, 1.5), 0)
    levels_db_hl = rng.gamma(2.5, 10) + rng.gamma(2, 8) * above_knee + rng.normal(0, 4, len(_SURVEY_HZ))
    return dict(zip(_SURVEY_HZ, levels_db_hl.tolist(), strict=True))


def _gets_thresholds(guesser: tuple[int, float]) -> bool:
    seed, yes_rate = guesser
    record = run_exam(_REQUEST, Guesser(yes_rate, np.random.default_rng([seed, 1])), seed)
    return any(point.status != "no_response" for point in record.ears["right"].audiogram)


def _errors_db(points: Audiogram, truth: Truth) -> Floats:
    """A no-response counts as the level at which it was given."""
    low, high = _MEASURABLE_DB_HL
    true = {freq_hz: level for freq_hz, level in truth.items() if low <= level <= high}
    return np.array([abs((p.level_db_hl or 0.0) - true[p.freq_hz]) for p in points if p.freq_hz in true])


def _true_db_hl(truth: Truth) -> Floats:
    return np.asarray(np.interp(np.log(_FINE_HZ), np.log(list(truth)), list(truth.values())))


def _f65_is_near(each: Measured) -> list[bool]:
    """By our curve, and by the manual points. An audiogram that was refused is a miss."""

    def near(profile: Profile) -> bool:
        found, true = (
            np.argmax(db >= SEVERE_DB_HL) for db in (profile.at(_FINE_HZ), _true_db_hl(each.truth))
        )
        return bool(abs(np.log2(_FINE_HZ[found] / _FINE_HZ[true])) <= _NEAR_OCTAVES)

    points = each.ours.audiogram
    return [
        bool(points) and near(Profile.of(points, each.ours.threshold_curve)),
        near(Profile.of(each.manual)),
    ]


def _examples(seed: int) -> Figure:
    """Always synthetic, so that the page shows nobody's own audiogram."""
    rng = np.random.default_rng(seed)
    ears = [measure(seed, (n, make(rng))) for n, make in enumerate([_sloping_ear] * 3 + [steep_ear] * 3)]
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    figure.suptitle("Six synthetic ears, with the 90% range of the measured threshold", fontsize="medium")
    panels = figure.subplots(2, 3, sharex=True, sharey=True).ravel()
    for axes, each in zip(panels, ears, strict=False):
        axes.semilogx(_FINE_HZ, _true_db_hl(each.truth), color="#D55E00", label="true")
        if curve := each.ours.threshold_curve:
            level_db_hl, reach_db = np.array(curve.level_db_hl), 1.645 * np.array(curve.sd_db)
            axes.fill_between(curve.freq_hz, level_db_hl - reach_db, level_db_hl + reach_db, color="0.85")
            axes.plot(curve.freq_hz, level_db_hl, color="black", label="measured")
        for heard, marker, label in ((True, "o", "yes"), (False, "x", "no")):
            tones = [(t.tone_hz, t.tone_db_hl) for t in each.ours.trials if t.tone_hz and t.heard == heard]
            axes.plot(*zip(*tones, strict=True), marker, color="#0072B2", markersize=4, label=label)
    panels[0].set_ylim(125, -15)
    panels[0].set_xticks([250, 500, 1000, 2000, 4000, 8000], ["250", "500", "1k", "2k", "4k", "8k"])
    panels[0].minorticks_off()
    panels[-1].legend(frameon=False)
    figure.supxlabel("Frequency (Hz)", fontsize="medium")
    figure.supylabel("Level (dB HL)", fontsize="medium")
    return figure
