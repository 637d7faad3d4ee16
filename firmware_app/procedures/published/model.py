"""The paper's model of an ear, with two unknowns: the edge, and the OHC loss there (equations 1 to 4)."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import entr, ndtr

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_db, to_hz
from dsp.stimuli import Ten, Tone
from firmware_app.procedures.profile import Profile
from firmware_app.procedures.search import Belief, noises_of, places_cam
from firmware_app.procedures.steps import Answered
from model_tables.excitation import MAX_OHC_LOSS_DB, broadening, max_ohc_loss_db, threshold_excitation_db
from model_tables.tables import Tables

SPREAD_DB = 3.0
LAPSE_RATE = 0.01

_OHC_LOSS_DB = np.linspace(0, MAX_OHC_LOSS_DB, 25)
_CURVE_LEVELS_DB_SPL = np.arange(-10.0, 131, 10)


def hit_probability(margin_db: Floats) -> Floats:
    """Equation 1, scaled to lie between 0.01 and 0.99."""
    return np.asarray(LAPSE_RATE + (1 - 2 * LAPSE_RATE) * ndtr(margin_db / SPREAD_DB))


def entropy_bits(probability: Floats) -> Floats:
    return np.asarray((entr(probability) + entr(1 - probability)) / float(np.log(2)))


class PaperModel:
    """A grid of hypotheses, of which only those that the prior allows are kept, as one flat list."""

    def __init__(self, tables: Tables, signal: Tone, profile: Profile) -> None:
        self._tables = tables
        self._signal = signal
        self._backgrounds: dict[Ten, Floats] = {}
        self._place_cam = places_cam(signal.freq_hz)
        place_hz = to_hz(self._place_cam)
        loss_db = np.maximum(profile.at(place_hz), 0)[:, None]
        self._sharpness = 1 / broadening(place_hz[:, None], _OHC_LOSS_DB)
        level_db_spl = signal.level_db_hl + float(map_db_spl(signal.freq_hz))
        self._signal_db = tables.tone_db(place_hz, signal.freq_hz, level_db_spl, self._sharpness)
        self._floor_db = loss_db + threshold_excitation_db(place_hz)[:, None]

        possible = np.minimum(loss_db, max_ohc_loss_db(place_hz)[:, None]) + 1e-9 >= _OHC_LOSS_DB
        # The signal was heard in quiet, so it excites some place at or below the edge above its threshold.
        audible = np.logical_or.accumulate(possible & (self._signal_db > self._floor_db), axis=0)
        audible[-1] = True
        self._kept = possible & audible
        self._place = np.nonzero(self._kept)[0]
        self.posterior = np.full(len(self._place), 1 / len(self._place))

    def margin_db(self, centre_cam: ArrayLike, level_db_spl: ArrayLike, ten: Ten) -> Floats:
        """E_sig less the greater of E_noise and the threshold, by hypothesis and masker."""
        place_cam = self._place_cam[:, None]
        if ten not in self._backgrounds:
            background = self._tables.ten(place_cam, ten.level_db_hl, self._sharpness)
            self._backgrounds[ten] = background.lower + background.upper
        masker = self._tables.band(place_cam, centre_cam, level_db_spl, self._sharpness)
        noise_db = to_db(masker.lower + masker.upper + self._backgrounds[ten])
        margin_db = self._signal_db[:, None] - np.maximum(noise_db, self._floor_db[:, None])
        return np.asarray(margin_db.transpose(0, 2, 1)[self._kept])

    def update(self, answered: Answered) -> None:
        """Equations 2 and 3."""
        interval = answered.question.trial.judged
        tone, (band, ten) = interval.tone, noises_of(interval)
        assert tone and band and ten
        margin_db = self.margin_db(to_cam([band.centre_hz]), band.level_db_spl, ten)[:, 0]
        hit = hit_probability(margin_db + (tone.level_db_hl - self._signal.level_db_hl))
        self.posterior *= hit if answered.heard else 1 - hit
        self.posterior /= self.posterior.sum()

    def belief(self) -> Belief:
        return Belief.of(self._place_cam, self._place, self.posterior)

    def tuning_curve_db_spl(self, centre_cam: Floats) -> Floats:
        """The masker level whose excitation equals E_sig, for the most likely pair of edge and OHC loss."""
        place, ohc = np.argwhere(self._kept)[self.posterior.argmax()]
        growth_db = self._tables.band_db(
            self._place_cam[place], centre_cam[:, None], _CURVE_LEVELS_DB_SPL, self._sharpness[place, [ohc]]
        )
        signal_db = self._signal_db[place, ohc]
        return np.array([np.interp(signal_db, row, _CURVE_LEVELS_DB_SPL) for row in growth_db[..., 0]])
