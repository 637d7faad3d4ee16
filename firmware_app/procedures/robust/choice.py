"""Which masker to play next: the one whose answer should most narrow the edge."""

import numpy as np

from dsp.scales import Floats, to_db, to_power
from dsp.stimuli import Ten
from firmware_app.procedures.robust.hypotheses import Ears, EarSpace

SAMPLE = 1200
QUANTILES = np.array([0.15, 0.32, 0.5, 0.68, 0.85])
"""At each frequency the levels tried are these quantiles of the predicted masked threshold."""

_ANCHORS_DB_SPL = (60.0, 90.0)
_NEARLY_EQUAL = 0.85
_QUIETER_BY_DB = 6.0
"""Among nearly equal trials, one that is this much louder is e times less likely."""

_FAR_PLACES = 8
"""An edge further than this from the median counts as this far, or a few strays would set every trial."""

_EASY_BY_SPREADS = 2.5
_LOWEST_DB_SPL = 20.0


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

    def informative(
        self, ears: Ears, most_db_spl: Floats, allowed: np.ndarray, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The fall in the edge's variance that a yes or no brings is cov(yes, edge)² / var(yes)."""
        growth = _Growth(self, ears)
        ranked = np.sort(growth.threshold_db_spl(), axis=0)[(QUANTILES * len(ears.place)).astype(int)]
        level_db_spl = np.minimum(np.maximum(ranked.round(), _LOWEST_DB_SPL), most_db_spl).astype(np.float32)
        yes = ears.yes_probability(growth.margin_db(level_db_spl).reshape(len(ears.place), -1))
        edge = np.clip(ears.place - np.median(ears.place), -_FAR_PLACES, _FAR_PLACES).astype(np.float32)
        edge -= edge.mean()
        mean = yes.mean(axis=0)
        gain = ((edge @ yes) ** 2 / (mean * (1 - mean))).reshape(level_db_spl.shape) * allowed

        good = np.flatnonzero((gain >= _NEARLY_EQUAL * gain.max()) & allowed)
        levels = level_db_spl.ravel()[good].astype(float)
        chance = np.exp((levels.min() - levels) / _QUIETER_BY_DB)
        pick = rng.choice(len(good), p=chance / chance.sum())
        return float(self.centre_cam[good[pick] % len(self.centre_cam)]), float(levels[pick])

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
        """By hypothesis, level and frequency."""
        masker_db = self._quiet_db[:, None] + self._rate[:, None] * (level_db_spl - _ANCHORS_DB_SPL[0])
        return np.asarray(self._signal_db[:, None] - to_db(to_power(masker_db) + self._floor[:, None]))
