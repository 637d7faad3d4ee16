"""What an ear's answers amount to: points, curve, and whether they can be trusted."""

import numpy as np
from msgspec import Struct

from dsp.stimuli import Tone
from firmware_app.procedures.thresholds.belief import SPREAD_DB
from firmware_app.procedures.thresholds.ear_test import EarTest, Fault
from firmware_app.procedures.thresholds.prior import FREQS_HZ, STANDARD
from firmware_app.records.audiogram import Audiogram, Point, PointStatus, ThresholdCurve

_NOTABLE_SHIFT_DB = 5.0
_MANY_FALSE_ALARMS = 0.12

_PROBLEMS: dict[Fault, str] = {
    "random": "The answers did not follow the tones",
    "lost": "The answers stopped following the tones partway through",
    "unproven": "The answers were too inconsistent to give thresholds",
    "shifted": "The thresholds moved by more than 10 dB during the test",
}


class MeasuredAudiogram(Struct, frozen=True):
    """With a `problem` there are no points and no curve.

    While the test runs, `points` has the standard frequencies at which a tone has been played.
    An ear that `heard_nothing` has no problem, and "no response" at every point.
    """

    points: Audiogram = ()
    curve: ThresholdCurve | None = None
    problem: str = ""
    heard_nothing: bool = False
    warnings: tuple[str, ...] = ()
    retest_shift_db: float | None = None
    false_alarms: int = 0
    catch_trials: int = 0
    missed_easy: int = 0
    easy_trials: int = 0
    spread_db: float | None = None


def report(test: EarTest) -> MeasuredAudiogram:
    valid = test.fault is None and test.questions > 0
    done = test.phase == "done"
    points = _points(test) if valid else ()
    return MeasuredAudiogram(
        points=points,
        curve=_curve(test) if valid else None,
        problem=_problem(test, test.fault) if test.fault else "",
        heard_nothing=valid and done and test.heard_nothing,
        warnings=_warnings(test, points) if valid and done else (),
        retest_shift_db=round(test.retest.shift_db, 1) + 0.0 if test.retest and done else None,
        false_alarms=test.false_alarms,
        catch_trials=test.catch_trials,
        missed_easy=test.missed_easy,
        easy_trials=test.easy_trials,
        spread_db=round(float(test.belief.kinds @ SPREAD_DB), 1)
        if valid and done and not test.heard_nothing
        else None,
    )


def _curve(test: EarTest) -> ThresholdCurve:
    columns = FREQS_HZ, test.belief.quantile_db_hl(0.5), test.belief.sd_db()
    return ThresholdCurve(*(tuple(np.round(column, 1).tolist()) for column in columns))


def _points(test: EarTest) -> Audiogram:
    reach, history = test.reach, test.history
    median_db_hl = test.belief.quantile_db_hl(0.5)
    points = []
    for node in STANDARD[history.tones[STANDARD] > 0]:
        missed_db_hl, heard_db_hl = history.loudest_missed_db_hl[node], history.quietest_heard_db_hl[node]
        # The ceiling may have been higher when these tones were played.
        top_db_hl = max(
            reach.high_db_hl[node], missed_db_hl, heard_db_hl if np.isfinite(heard_db_hl) else -np.inf
        )
        status: PointStatus = "threshold"
        level_db_hl = np.clip(median_db_hl[node], reach.low_db_hl[node], top_db_hl)
        if median_db_hl[node] > top_db_hl and np.isfinite(missed_db_hl):
            status, level_db_hl = "no_response", missed_db_hl
        elif median_db_hl[node] <= reach.low_db_hl[node] and np.isfinite(heard_db_hl):
            status, level_db_hl = "at_or_below", heard_db_hl
        tone = Tone(float(FREQS_HZ[node]), float(round(level_db_hl)))
        points.append(
            Point(int(tone.freq_hz), tone.level_db_hl, status, bool(test.presenter.masking(tone).noises))
        )
    return tuple(points)


def _problem(test: EarTest, fault: Fault) -> str:
    return (
        f"{_PROBLEMS[fault]} (YES to {test.false_alarms} of {test.catch_trials} silent trials, "
        f"NO to {test.missed_easy} of {test.easy_trials} easy tones). "
        "Check the earphones, instruct the patient again and repeat the audiogram."
    )


def _warnings(test: EarTest, points: Audiogram) -> tuple[str, ...]:
    if test.heard_nothing:
        return ("No tone was heard. Check the earphone, and that the patient understood the task.",)
    warnings = []
    thresholds = [point for point in points if point.status == "threshold"]
    unmasked = [
        p.freq_hz
        for p in thresholds
        if not test.presenter.masking(Tone(p.freq_hz, p.level_db_hl or 0.0)).sufficient
    ]
    if unmasked:
        warnings.append(
            f"The other ear could not be masked enough at {_listed(unmasked)}, "
            "where hearing may be worse than shown."
        )
    if uncertain := test.uncertain_hz():
        warnings.append(f"The threshold may be off by more than 10 dB at {_listed(uncertain)}.")
    if test.retest and abs(test.retest.shift_db) > _NOTABLE_SHIFT_DB:
        warnings.append(
            f"The threshold at {FREQS_HZ[test.retest.node]:.0f} Hz "
            f"moved by {test.retest.shift_db:+.0f} dB at the retest."
        )
    if test.false_alarms > 1 and test.belief.chance_of_false_alarm() > _MANY_FALSE_ALARMS:
        warnings.append(
            f"The patient answered YES to {test.false_alarms} of {test.catch_trials} silent trials "
            "in the audiogram."
        )
    return tuple(warnings)


def _listed(freqs_hz: list[int]) -> str:
    return f"{', '.join(map(str, freqs_hz))} Hz"
