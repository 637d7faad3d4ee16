"""Which masker to play next: the one whose answer should most narrow the edge."""

import numpy as np

from dsp.scales import Floats, to_db, to_power
from dsp.stimuli import Ten
from firmware_app.procedures.robust.hypotheses import Ears, EarSpace

QUANTILES = np.array([0.03, 0.1, 0.22, 0.36, 0.5, 0.64, 0.78, 0.9, 0.97])
"""At each frequency the levels on offer are these quantiles of the predicted masked threshold."""

_ANCHORS_DB_SPL = (60.0, 90.0)
_NEARLY_EQUAL = 0.85
_QUIETER_BY_DB = 6.0
"""Among nearly equal trials, one that is this much louder is e times less likely."""

_FAR_PLACES = 8
"""An edge further than this from the median counts as this far, or a few strays would set every trial."""

_NEGLIGIBLE = 1e-12
"""Smaller weights would become denormal numbers, which are slow."""

_EASY_BY_SPREADS = 2.5
_LOWEST_DB_SPL = 20.0


class Menu:
    """The maskers on offer, with every hypothesis's chance of a yes to each.

    It is made once for each renewal of the hypotheses. A choice then costs one matrix product.
    """

    def __init__(self, chooser: "Chooser", ears: Ears, most_db_spl: Floats) -> None:
        growth = _Growth(chooser, ears)
        ranked = np.sort(growth.threshold_db_spl(), axis=0)[(QUANTILES * len(ears.place)).astype(int)]
        levels = np.minimum(np.maximum(ranked.round(), _LOWEST_DB_SPL), most_db_spl).astype(np.float32)
        self._level_db_spl = levels.ravel().astype(float)
        self._centre_cam = chooser.centre_cam
        self._yes = np.empty((levels.size, len(ears.place)), np.float32, order="F")
        for row, part in zip(levels, np.split(self._yes, len(levels)), strict=True):
            part[:] = ears.yes_probability(growth.margin_db(row)).T
        self._place = ears.place

    def informative(
        self, weight: Floats, allowed: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The fall in the edge's variance that a yes or no brings is cov(yes, edge)² / var(yes)."""
        median = np.searchsorted(np.bincount(self._place, weight).cumsum(), 0.5)
        edge = np.clip(self._place - median, -_FAR_PLACES, _FAR_PLACES)
        kept = np.where(weight > _NEGLIGIBLE, weight, 0)
        mean, covariance = (self._yes @ w.astype(np.float32) for w in (kept, kept * (edge - weight @ edge)))
        allowed = np.tile(allowed, len(QUANTILES))
        gain = covariance**2 / (mean * (1 - mean)) * allowed

        good = np.flatnonzero((gain >= _NEARLY_EQUAL * gain.max()) & allowed)
        levels = self._level_db_spl[good]
        chance = np.exp((levels.min() - levels) / _QUIETER_BY_DB)
        pick = rng.choice(len(good), p=chance / chance.sum())
        return float(self._centre_cam[good[pick] % len(self._centre_cam)]), float(levels[pick])


class Chooser:
    """Excitation in dB grows almost linearly with masker level, so two look-ups a frequency predict all."""

    def __init__(self, space: EarSpace, centre_cam: Floats, background: Ten) -> None:
        self.centre_cam = centre_cam
        self._quiet, self._loud = (space.maskers(centre_cam, level) for level in _ANCHORS_DB_SPL)
        self._background = space.ten(background)
        self.signal_gain_db = 0.0

    def thresholds_db_spl(self, ears: Ears) -> Floats:
        """The tuning curve of each hypothesis."""
        return _Growth(self, ears).threshold_db_spl()

    def easy(self, ears: Ears, rng: np.random.Generator) -> tuple[float, float]:
        """A masker near the tip that nine hypotheses in ten would hear through with ease."""
        easy_db_spl = self.thresholds_db_spl(ears) - _EASY_BY_SPREADS * ears.spread_db[:, None]
        level_db_spl = np.quantile(easy_db_spl, 0.1, axis=0)
        centre = rng.choice(np.argsort(level_db_spl)[: len(level_db_spl) // 2])
        return float(self.centre_cam[centre]), max(_LOWEST_DB_SPL, round(float(level_db_spl[centre]), 0))


class _Growth:
    def __init__(self, chooser: Chooser, ears: Ears) -> None:
        self._signal_db = ears.signal_db[:, None] + chooser.signal_gain_db
        self._quiet_db = chooser._quiet.noise_db(ears)
        self._rate = np.maximum(
            (chooser._loud.noise_db(ears) - self._quiet_db) / np.ptp(_ANCHORS_DB_SPL).item(), 1
        )
        self._floor = to_power(chooser._background.noise_db(ears)) + to_power(ears.threshold_db)[:, None]

    def threshold_db_spl(self) -> Floats:
        signal = to_power(self._signal_db)
        needed_db = to_db(np.maximum(signal - self._floor, 0.1 * signal))
        return np.asarray(_ANCHORS_DB_SPL[0] + (needed_db - self._quiet_db) / self._rate)

    def margin_db(self, level_db_spl: Floats) -> Floats:
        """By hypothesis and frequency, for one level at each frequency."""
        masker_db = self._quiet_db + self._rate * (level_db_spl - _ANCHORS_DB_SPL[0])
        return np.asarray(self._signal_db - to_db(to_power(masker_db) + self._floor))
