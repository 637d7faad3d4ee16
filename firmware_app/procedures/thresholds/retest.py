"""The retest at the end of an ear: has the threshold at one frequency moved since it was measured?

A tone above the first threshold and one below it come first. If either answer surprises, more tones
follow the threshold to where it now is.
"""

import numpy as np

from dsp.scales import Floats
from firmware_app.procedures.thresholds.belief import SPREAD_DB, Belief, yes_chance
from firmware_app.procedures.thresholds.prior import LEVELS_DB_HL

REJECTED_SHIFT_DB = 10.0
"""NHANES rejects an audiogram whose two thresholds at 1 kHz differ by more than this."""

FEWEST_TONES = 3
_MOST_TONES = 10
_SHIFTS_DB = np.arange(-39.0, 40, 2)
_SHIFT_PRIOR = sum(
    share / sd_db * np.exp(-0.5 * (_SHIFTS_DB / sd_db) ** 2) for share, sd_db in ((0.94, 3.5), (0.06, 20.0))
)
_NOW_DB_HL = _SHIFTS_DB[:, None] + LEVELS_DB_HL


class Retest:
    def __init__(self, belief: Belief, node: int) -> None:
        self.node = node
        self.tones = 0
        self._bracket_db = float(np.clip(2 * belief.kinds @ SPREAD_DB, 7, 14))
        weights = np.multiply.outer(_SHIFT_PRIOR, belief.joint[node])
        self._weights: Floats = weights / weights.sum()

    def next_db_hl(self) -> float:
        now_db_hl = float((self._weights.sum(axis=2) * _NOW_DB_HL).sum())
        return now_db_hl + self._bracket_db * {0: 1, 1: -1}.get(self.tones, 0)

    def tell(self, level_db_hl: float, heard: bool) -> None:
        chance = yes_chance(level_db_hl - _NOW_DB_HL)
        self._weights *= chance if heard else 1 - chance
        self._weights /= self._weights.sum()
        self.tones += 1

    @property
    def shift_db(self) -> float:
        """Positive when hearing seems worse than before."""
        return float(self._weights.sum(axis=(1, 2)) @ _SHIFTS_DB)

    @property
    def done(self) -> bool:
        return self.tones >= (_MOST_TONES if 0.1 < self._chance_moved < 0.95 else FEWEST_TONES)

    @property
    def failed(self) -> bool:
        return self._chance_moved > 0.75

    @property
    def _chance_moved(self) -> float:
        return float(self._weights[np.abs(_SHIFTS_DB) > REJECTED_SHIFT_DB].sum())
