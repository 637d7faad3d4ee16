"""Which tone teaches most: each candidate's expected cut in the error of the whole audiogram.

Curves drawn from the posterior show how an answer would move the threshold at every frequency. The
standard frequencies count most, and so does a steep stretch on its way through the levels at which the
dead-region test sets its signal.
"""

from dataclasses import dataclass

import numpy as np

from dsp.scales import Floats
from edgetone.model.listener import SPREAD_DB, yes_chance
from edgetone.stages.audiogram.belief import CurveBelief, Ints
from edgetone.stages.audiogram.history import ToneReach
from edgetone.stages.audiogram.prior import FREQS_HZ, GRID_DB, LEVELS_DB_HL, OCTAVES, STANDARD

# All tuned on simulated listeners with the audiograms of a survey, for a mean error of 3 dB.
_DRAWS = 400
_QUANTILES = (0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9)
_EASY_ABOVE_DB = (9.0, 13.0, 17.0)
_BEYOND_REACH_DB = 7.5
_SLOPE_ZONE_DB_HL = (35.0, 85.0)
_STEEP_DB_PER_OCTAVE = (25.0, 60.0)
_SLOPE_WEIGHT = 0.6
_READING_SPREADS, _BEST_TONES, _LEAST_CUT_DB, _SLOPE_WORTH = 1.3, 8, 1.2, 3.0
_WORTH_A_TONE = 0.17

_WEIGHTS = np.full(len(FREQS_HZ), 0.02)
_WEIGHTS[STANDARD] = np.where(np.isin(FREQS_HZ[STANDARD], (250, 750, 1500)), 0.5, 1.0)

_ABOVE_DB = np.arange(-150, 150.1, 0.5)
_YES = yes_chance(_ABOVE_DB).astype(np.float32)


@dataclass(frozen=True)
class Candidates:
    """Flat arrays, one entry a tone. `gain` is 1 for the most informative."""

    node: Ints
    level_db_hl: Floats
    chance_of_yes: Floats
    gain: Floats


def candidates(
    belief: CurveBelief, reach: ToneReach, warranted_db_hl: Floats, rng: np.random.Generator
) -> Candidates:
    median_db_hl = belief.quantile_db_hl(0.5)
    wanted_db_hl = [*map(belief.quantile_db_hl, _QUANTILES), *(median_db_hl + up for up in _EASY_ABOVE_DB)]
    cells, kinds = belief.draw(_DRAWS, rng)
    curves_db_hl = LEVELS_DB_HL[cells]
    targets, weights = _targets(curves_db_hl, reach)
    wanted = (weights.reshape(2, -1).sum(axis=0) > _WORTH_A_TONE) & reach.playable
    nodes = np.flatnonzero(wanted if wanted.any() else reach.playable)
    levels_db_hl = np.clip(np.round(wanted_db_hl), reach.low_db_hl, warranted_db_hl).T[nodes]

    exact = _YES[_row(levels_db_hl[:, :, None] - LEVELS_DB_HL)]
    chance = np.einsum("nclk,nlk->nc", exact, belief.joint[nodes].astype(np.float32)).ravel().astype(float)

    at = _row(levels_db_hl)[:, :, None] * _YES.shape[1]
    at = at + (kinds - np.rint(2 * curves_db_hl[nodes]).astype(int) * _YES.shape[1])[:, None, :]
    yes = _YES.take(at).reshape(-1, _DRAWS)

    targets -= targets.mean(axis=1, keepdims=True)
    sd_db = np.sqrt((targets**2).mean(axis=1) + GRID_DB**2 / 4)
    drawn_chance = yes.mean(axis=1)
    variance_cut = (yes @ targets.T.astype(np.float32) / _DRAWS) ** 2
    # Between the cut in variance and the cut in SD: large errors count more, but not by their square.
    gain = variance_cut @ (weights / np.sqrt(sd_db)) / (drawn_chance * (1 - drawn_chance)) + 1e-9
    return Candidates(np.repeat(nodes, len(wanted_db_hl)), levels_db_hl.ravel(), chance, gain / gain.max())


def worth_a_tone(belief: CurveBelief, reach: ToneReach) -> bool:
    """Whether the next tones would cut the error enough for their seconds.

    A tone at its threshold tells about as much as one reading whose error is a little over the spread.
    """
    sd_db = belief.sd_db(*measurable_db_hl(reach))
    weights = _WEIGHTS + _SLOPE_WORTH * _slope_weights(belief.quantile_db_hl(0.5)[:, None])
    cut_db = sd_db * (1 - 1 / np.hypot(1, sd_db / (_READING_SPREADS * belief.kinds @ SPREAD_DB)))
    return bool(np.sort(weights * cut_db)[-_BEST_TONES:].mean() > _LEAST_CUT_DB)


def measurable_db_hl(reach: ToneReach) -> tuple[Floats, Floats]:
    """Just how far beyond the instrument's reach a threshold lies, or under the room's noise, is not worth a
    trial."""
    lowest_db_hl = np.maximum(reach.low_db_hl, reach.room_db_hl - _BEYOND_REACH_DB / 2)
    return lowest_db_hl - _BEYOND_REACH_DB / 2, reach.high_db_hl + _BEYOND_REACH_DB


def _slope_weights(curves_db_hl: Floats) -> Floats:
    """By frequency, the share of these curves that fall steeply through the zone there."""
    slope = np.gradient(curves_db_hl, OCTAVES, axis=0)
    inside = (curves_db_hl > _SLOPE_ZONE_DB_HL[0]) & (curves_db_hl < _SLOPE_ZONE_DB_HL[1])
    return np.asarray(_SLOPE_WEIGHT * (inside * np.interp(slope, _STEEP_DB_PER_OCTAVE, (0, 1))).mean(axis=1))


def _targets(curves_db_hl: Floats, reach: ToneReach) -> tuple[Floats, Floats]:
    low_db_hl, high_db_hl = measurable_db_hl(reach)
    measurable = np.clip(curves_db_hl, low_db_hl[:, None], high_db_hl[:, None])
    on_slope = np.clip(measurable, *_SLOPE_ZONE_DB_HL)
    weights = np.concatenate([_WEIGHTS, _slope_weights(measurable) * (FREQS_HZ < 5000)])
    return np.concatenate([measurable, on_slope]), weights


def _row(above_db: Floats) -> Ints:
    return np.asarray(np.rint(2 * (above_db - _ABOVE_DB[0])), np.intp)
