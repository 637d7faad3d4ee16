"""A speech threshold predicted from the audiogram: the level at which an ear does as well as a normal ear
does at its own threshold in quiet. One criterion serves every ear, fitting and noise."""

from collections.abc import Callable
from functools import cache

import numpy as np
from msgspec import Struct

from dsp.scales import Floats
from edgetone_lab.spif import SpifError
from edgetone_lab.spif.aid import Aid, gain_at_db
from edgetone_lab.spif.curve import Material, Provenance
from edgetone_lab.spif.scoring import NORMAL_PRT_DB_SPL, Scorer, SpeechListener, WordTrial
from edgetone_lab.spif.stimulus import Noise

LEVELS_DB_SPL = (-10, 110)
ABOUT_THE_ERROR = (
    "The error is only that of the words. Unaided people differed from such a prediction by about 3 dB, and "
    "no aided ear or dead region has been compared."
)

_CLEAR = 3.0
"""A phoneme's score levels off at this many times the criterion, so that loud vowels cannot stand in for
every consonant. It was chosen on nine people, and any value from 2 up did about as well."""

_FIRST_WORDS, _FIRST_STEP_DB, _STEP_DB = 4, 10, 5
_USUAL_SNR_DB = -10


class SpeechThreshold(Struct, frozen=True):
    """`threshold_db_spl` is None if no level gives half the phonemes. `standard_error_db` is over words."""

    threshold_db_spl: float | None
    standard_error_db: float | None
    noise_db_spl: float | None
    aid: Aid
    notes: list[str]
    provenance: Provenance
    simulated: bool = True


def predict_threshold(
    scorer: Scorer, listener: SpeechListener, material: Material, noise: Noise | None
) -> SpeechThreshold:
    words, to_hear = material.test_words, listener.without_dead_channels()
    normal = WordTrial(SpeechListener(), words, NORMAL_PRT_DB_SPL)
    scorer.prepare([normal])
    at_threshold = scorer.scores(normal)
    if (scale := _CLEAR * float(at_threshold.mean())) <= 0:
        raise SpifError("A normal ear hears too little of these words to set a criterion. Use more --lists.")

    @cache
    def excess(level_db_spl: int, count: int) -> Floats:
        """By word: how much better than the normal ear this one does."""
        trial = WordTrial(to_hear, words[:count], level_db_spl, noise)
        scorer.prepare([trial])
        right = np.tanh(scorer.scores(trial) / scale) - np.tanh(at_threshold[:count] / scale)
        return np.asarray(right.mean(axis=1))

    found, notes = None, [ABOUT_THE_ERROR]
    if listener.most_percent > 50:
        start_db_spl = _first_guess_db_spl(listener, noise)
        rough = _crossing(lambda level: excess(level, _FIRST_WORDS), start_db_spl, _FIRST_STEP_DB)
        start_db_spl = rough[0] if rough else LEVELS_DB_SPL[1]
        found = _crossing(lambda level: excess(level, len(words)), start_db_spl, _STEP_DB)
    if not found:
        notes = [
            f"This ear does not get half the phonemes right at any level up to {LEVELS_DB_SPL[1]} dB SPL."
        ]
    level_db_spl, error_db = found or (None, None)
    return SpeechThreshold(
        level_db_spl,
        error_db,
        noise.level_db_spl if noise else None,
        listener.aid,
        notes + listener.notes,
        material.provenance(scorer),
    )


def _first_guess_db_spl(listener: SpeechListener, noise: Noise | None) -> float:
    """It only saves time."""
    losses_db = [
        channel.wanted_loss_db - float(gain_at_db(listener.aid.usual_db, channel.cf_hz))
        for number, channel in enumerate(listener.cochlea)
        if number not in listener.silent_channels
    ]
    in_quiet_db_spl = NORMAL_PRT_DB_SPL + float(np.percentile(losses_db, 25))
    return max(in_quiet_db_spl, noise.level_db_spl + _USUAL_SNR_DB) if noise else in_quiet_db_spl


def _crossing(
    excess: Callable[[int], Floats], start_db_spl: float, step_db: int
) -> tuple[float, float] | None:
    """The level at which the excess passes zero, and its standard error, by steps from the start."""
    lowest, highest = LEVELS_DB_SPL
    level = min(max(_STEP_DB * round(start_db_spl / _STEP_DB), lowest), highest)
    step_db = step_db if excess(level).mean() < 0 else -step_db
    while (following := min(max(level + step_db, lowest), highest)) != level:
        before, after = excess(level), excess(following)
        if (before.mean() < 0) != (after.mean() < 0):
            share = float(before.mean() / (before.mean() - after.mean()))
            at_crossing = before + share * (after - before)
            db_a_unit = abs((following - level) / (after.mean() - before.mean()))
            error_db = db_a_unit * at_crossing.std() / max(len(before) - 1, 1) ** 0.5
            return round(level + share * (following - level), 1), round(float(error_db), 1)
        level = following
    return (float(lowest), 0.0) if step_db < 0 else None
