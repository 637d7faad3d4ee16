"""The paper's model of an ear, with two unknowns: the edge, and the OHC loss there (equations 1 to 4)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from dsp.ear import tone_db_spl
from dsp.scales import Floats, to_cam, to_db, to_hz
from dsp.stimuli import Interval, Ten, Tone
from edgetone.model.listener import psychometric
from edgetone.model.profile import Profile
from edgetone.records.result import Estimate
from edgetone.sounds.steps import Answered
from model_tables.excitation import MAX_OHC_LOSS_DB, broadening, max_ohc_loss_db, threshold_excitation_db
from model_tables.tables import Tables

SPREAD_DB = 3.0  # the paper's
LAPSE_RATE = 0.01  # the paper's

# The paper names no grids. These were chosen.
PLACE_STEP_CAM = 0.1
DEEPEST_SHIFT_CAM = 12.0
_LOWEST_EDGE_CAM = 3.5
_SPREADS_DB = np.geomspace(0.5, 60, 50)
_MIDPOINTS_DB = np.arange(-8.0, 8.1)
_OHC_LOSS_DB = np.linspace(0, MAX_OHC_LOSS_DB, 25)
_CURVE_LEVELS_DB_SPL = np.arange(-10.0, 131, 10)
_OUTLIER_SPREADS = 3.0  # the paper's


def hit_probability(margin_db: Floats) -> Floats:
    """Equation 1, scaled to lie between 0.01 and 0.99."""
    return psychometric(margin_db, SPREAD_DB, LAPSE_RATE, LAPSE_RATE)


def places_cam(signal_hz: float) -> Floats:
    """The edges that are considered, rising to the signal itself."""
    signal_cam = float(to_cam(signal_hz))
    count = int(min(DEEPEST_SHIFT_CAM, signal_cam - _LOWEST_EDGE_CAM) / PLACE_STEP_CAM)
    return signal_cam - PLACE_STEP_CAM * np.arange(count, -1, -1.0)


@dataclass(frozen=True)
class EdgeBelief:
    """The probability of each edge, in bins of `PLACE_STEP_CAM`. The last bin is at the signal."""

    place_cam: Floats
    probability: Floats

    def quantile_cam(self, share: float) -> float:
        tops = np.append(self.place_cam[0] - PLACE_STEP_CAM / 2, self.place_cam + PLACE_STEP_CAM / 2)
        cumulative = np.append(0, np.cumsum(self.probability + 1e-12))
        return float(min(np.interp(share, cumulative, tops), self.place_cam[-1]))

    @property
    def mode_cam(self) -> float:
        return float(self.place_cam[self.probability.argmax()])

    @property
    def estimate(self) -> Estimate:
        """The mode, as in the paper's figure 2, with the central 90%, widened to hold it if need be."""
        mode_cam = self.mode_cam
        cams = (mode_cam, min(self.quantile_cam(0.05), mode_cam), max(self.quantile_cam(0.95), mode_cam))
        return Estimate(*(round(float(to_hz(cam))) for cam in cams))


class PaperModel:
    """A grid of hypotheses, of which only those that the prior allows are kept, as one flat list."""

    def __init__(self, tables: Tables, signal: Tone, profile: Profile) -> None:
        self._tables = tables
        self._backgrounds: dict[Ten, Floats] = {}
        self._place_cam = places_cam(signal.freq_hz)
        place_hz = to_hz(self._place_cam)
        loss_db = np.maximum(profile.at(place_hz), 0)[:, None]
        self._sharpness = 1 / broadening(place_hz[:, None], _OHC_LOSS_DB)
        self.play(signal)
        self._floor_db = loss_db + threshold_excitation_db(place_hz)[:, None]

        possible = np.minimum(loss_db, max_ohc_loss_db(place_hz)[:, None]) + 1e-9 >= _OHC_LOSS_DB
        # The signal was heard in quiet, so it excites some place at or below the edge above its threshold.
        audible = np.logical_or.accumulate(possible & (self._signal_db > self._floor_db), axis=0)
        audible[-1] = True
        self._kept = possible & audible
        self._place = np.nonzero(self._kept)[0]
        self.posterior = np.full(len(self._place), 1 / len(self._place))

    def play(self, signal: Tone) -> None:
        """The hypotheses and their posterior stay as they are."""
        self._signal = signal
        place_hz = to_hz(self._place_cam)
        self._signal_db = self._tables.tone_db(place_hz, signal.freq_hz, tone_db_spl(signal), self._sharpness)

    def margin_db(self, centre_cam: ArrayLike, level_db_spl: ArrayLike, ten: Ten) -> Floats:
        """E_sig less the greater of E_noise and the threshold, by hypothesis and masker."""
        place_cam = self._place_cam[:, None]
        if ten not in self._backgrounds:
            self._backgrounds[ten] = self._tables.ten(place_cam, ten.level_db_hl, self._sharpness)
        masker = self._tables.band(place_cam, centre_cam, level_db_spl, self._sharpness)
        noise_db = to_db(masker + self._backgrounds[ten])
        margin_db = self._signal_db[:, None] - np.maximum(noise_db, self._floor_db[:, None])
        return np.asarray(margin_db.transpose(0, 2, 1)[self._kept])

    def hit(self, interval: Interval) -> Floats:
        """By hypothesis."""
        tone, band, ten = interval.tone, interval.band, interval.ten
        assert tone and band and ten
        margin_db = self.margin_db(to_cam([band.centre_hz]), band.level_db_spl, ten)[:, 0]
        return hit_probability(margin_db + (tone.level_db_hl - self._signal.level_db_hl))

    def update(self, answered: Answered) -> None:
        """Equations 2 and 3."""
        hit = self.hit(answered.judged)
        self.posterior *= hit if answered.heard else 1 - hit
        self.posterior /= self.posterior.sum()

    def belief(self) -> EdgeBelief:
        """The posterior, summed over all but the edge."""
        marginal = np.bincount(self._place, self.posterior, len(self._place_cam))
        return EdgeBelief(self._place_cam, marginal.astype(float))

    def tuning_curve_db_spl(self, centre_cam: Floats) -> Floats:
        """The masker level whose excitation equals E_sig, for the most likely pair of edge and OHC loss."""
        place, ohc = np.argwhere(self._kept)[self.posterior.argmax()]
        growth = self._tables.band(
            self._place_cam[place], centre_cam[:, None], _CURVE_LEVELS_DB_SPL, self._sharpness[place, [ohc]]
        )
        signal_db = self._signal_db[place, ohc]
        return np.array([np.interp(signal_db, row, _CURVE_LEVELS_DB_SPL) for row in to_db(growth[..., 0])])


def estimate_spread_db(above_curve_db: Floats, heard: np.ndarray) -> float:
    """Fit a Gaussian CDF to the answers against masker level re the fitted tuning curve, as for figure 5.

    A Gaussian process with a linear kernel and a constant mean is a probit regression, fitted here by
    maximum likelihood with the lapses of equation 1. Answers over three spreads on the wrong side are
    dropped, and the fit is repeated.
    """
    agreement_db = np.where(heard, 1, -1) * (_MIDPOINTS_DB[:, None] - above_curve_db)
    log_likelihood = np.log(hit_probability(agreement_db * (SPREAD_DB / _SPREADS_DB[:, None, None])))
    kept = np.full(len(heard), True)
    while True:
        spread, midpoint = divmod(int((log_likelihood @ kept).argmax()), len(_MIDPOINTS_DB))
        outliers = kept & (agreement_db[midpoint] < -_OUTLIER_SPREADS * _SPREADS_DB[spread])
        if not outliers.any():
            return float(_SPREADS_DB[spread])
        kept &= ~outliers
