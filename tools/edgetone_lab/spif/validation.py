"""The experiment of Hines & Harte: three listeners at all their levels, under both scorings."""

from msgspec import Struct

from edgetone.records.audiogram import Audiogram, Point
from edgetone_lab.spif import nal_rp
from edgetone_lab.spif.aid import Aid
from edgetone_lab.spif.cochlea import Channels
from edgetone_lab.spif.curve import Material, SpeechCurve, curve_trials, measure_curve
from edgetone_lab.spif.scoring import (
    CORRECTED,
    NORMAL_PRT_DB_SPL,
    PAPER,
    Scorer,
    Scoring,
    SpeechListener,
)
from edgetone_lab.spif.simulator import Simulator

MODERATE_LOSS: Audiogram = tuple(
    Point(freq_hz, level_db_hl)
    for freq_hz, level_db_hl in {
        250: 37.5,
        500: 40,
        1000: 45,
        2000: 35,
        4000: 42.5,
        6000: 55,
        8000: 60,
    }.items()
)
"""The paper's Table I."""

# The paper's three listeners.
PRTS_DB_SPL = {"normal": NORMAL_PRT_DB_SPL, "unaided": 54.0, "aided": 42.0}
LEVELS_DB_SPL = {"normal": range(5, 51, 5), "unaided": range(55, 101, 5), "aided": range(35, 76, 5)}

STEPS = (
    PAPER,
    Scoring("negligible constants", "negligible", averaged=False, less_silence=False),
    Scoring("less silence", "printed", averaged=False, less_silence=True),
    Scoring("negligible constants, less silence", "negligible", averaged=False, less_silence=True),
    Scoring("averaged", "printed", averaged=True, less_silence=False),
    Scoring("averaged, negligible constants", "negligible", averaged=True, less_silence=False),
    Scoring("averaged, less silence", "printed", averaged=True, less_silence=True),
    CORRECTED,
)
"""Every mix of the three changes that lead from the paper's scoring to the default."""

STEP_LEVELS_DB_SPL = (5, 15, 40)


class ScoringStep(Struct, frozen=True):
    """The normal ear under one scoring, at `STEP_LEVELS_DB_SPL`."""

    scoring: str
    silence_percent: float
    percent_correct: list[float]


class Validation(Struct, frozen=True):
    """`curves` is by scoring, then by listener."""

    curves: dict[str, dict[str, SpeechCurve]]
    steps: list[ScoringStep]
    cochlea: Channels


def validate(simulator: Simulator, material: Material, seed: int) -> Validation:
    cochlea = simulator.fit(MODERATE_LOSS)
    listeners = {
        "normal": SpeechListener(),
        "unaided": SpeechListener(cochlea),
        "aided": SpeechListener(cochlea, Aid.linear(nal_rp.prescribe(MODERATE_LOSS))),
    }
    tests = {name: (ear, material, PRTS_DB_SPL[name], LEVELS_DB_SPL[name]) for name, ear in listeners.items()}
    scorers = {step: Scorer(simulator, step, seed) for step in STEPS}
    scorers[CORRECTED].prepare(trial for test in tests.values() for trial in curve_trials(*test))
    curves = {
        scoring.name: {name: measure_curve(scorers[scoring], *test) for name, test in tests.items()}
        for scoring in (CORRECTED, PAPER)
    }
    steps = []
    for scoring, scorer in scorers.items():
        curve = measure_curve(scorer, listeners["normal"], material, NORMAL_PRT_DB_SPL, STEP_LEVELS_DB_SPL)
        steps.append(ScoringStep(scoring.name, curve.silence_percent, curve.percent_correct))
    return Validation(curves, steps, cochlea)
