"""The auditory filter at a place: two skirts, which loss and level flatten, and a cutoff beyond each."""

import math
from typing import NamedTuple

import numpy as np

from dsp.scales import Floats
from edgetone.priors import SkirtPrior
from model_tables.excitation import level_factor, threshold_excitation_db

SIDES = ("lower", "upper")
PER_CAM = math.log(10) / 21.366
"""The logarithm of ERB_N rises by this for each Cam."""

NORMAL_THRESHOLD_DB = float(threshold_excitation_db(1000))

Traits = dict[str, Floats]

NORMAL_SLOPE = 4.0  # a normal ear's, in ERB_N from the filter's centre
_TEN_DB_DOWN = 3.89  # the value of pg where a skirt is 10 dB down
_WIDEST_PG = 5.0  # a band's further part adds 2% at most

# The logarithms of the slope, top and tail in the models of simultaneous masking, at a loss of 40 dB.
_MODELS = {"lower": (-0.85, 0.0, 0.0), "upper": (-0.6, 0.2, 0.1)}
_MODELS_PER_10_DB = -0.16
_MEASURED_RATIOS = 0.5, 1.6
_CUTOFF_DB_AN_OCTAVE = 38.0  # chosen, since no curve shows it
_MODEL_CUTOFFS = {"lower": 5.0, "upper": 15.0}  # dB an octave at first, for each ERB_N below the place
_CUTOFF_ERBS = 1.5  # about how much of a noise gets through beyond a skirt's end
USUAL_SENSATION_DB = 25.0  # the level at which a skirt's prior holds, as tuning curves are measured near it
_ERBS = 1 / (24.673 * 0.004368)
"""A distance in ERB_N, for each unit of the ratio of two frequencies' ERB_N less one."""


def loss_term(loss_db: Floats | float) -> Floats:
    """What a skirt's `per_10_db` multiplies. Past 55 dB the outer hair cells have little more to lose."""
    return np.asarray((np.clip(loss_db, 0, 55) - 40) / 10)


class Skirt(NamedTuple):
    """One side: the rounded exponential (1 + pg) exp(-pg) of Patterson, Nimmo-Smith, Weber & Milroy (1982).

    `top` and `tail` are powers on pg above and below the point 10 dB down. Both are 1 in a roex, but measured
    filters are rounder or more pointed at the top, and shallower or steeper in the tail. A model that cannot
    bend to them settles on a wrong edge, and every further answer makes it surer.
    """

    slope: Floats
    top: Floats | float
    tail: Floats | float

    def log_gain(self, distance: Floats) -> Floats:
        pg = self._pg(distance)
        return np.asarray(np.log(1 + pg) - pg)

    def area(self, near: Floats, far: Floats) -> Floats:
        """The integral of the gain between two distances, with pg taken as linear between them."""
        far = np.minimum(far, near + _WIDEST_PG / self.slope)
        inner = np.minimum(self._pg(near), 60)
        span = np.maximum(self._pg(far) - inner, 0.01)
        return np.asarray(
            (far - near) * np.exp(-inner) * (2 + inner - (2 + inner + span) * np.exp(-span)) / span
        )

    def _pg(self, distance: Floats) -> Floats:
        log_pg = np.log(distance * self.slope * (1 / _TEN_DB_DOWN) + 1e-9)
        power = np.minimum(log_pg, 0) * self.top + np.maximum(log_pg, 0) * self.tail
        return np.asarray(_TEN_DB_DOWN * np.exp(np.minimum(power, 4)))


class Filter:
    """`local` is each slope's own departure at this place. `to_models` leads from people's figures to those
    of the models."""

    def __init__(
        self, people: dict[str, SkirtPrior], trait: Traits, local: Traits, place_cam: Floats, loss_db: Floats
    ) -> None:
        self._trait = trait
        self._per_erb = np.exp(-PER_CAM * place_cam) * _ERBS
        self._erbs_to_0_hz = _ERBS - self._per_erb
        self._usual_level = _log_level_factor(loss_db + USUAL_SENSATION_DB)
        self._skirts: list[Skirt] = []
        self.to_models: dict[str, Floats | float] = {}
        self._cutoffs_db_an_octave: list[Floats] = []
        loss = loss_term(loss_db)
        for side, prior in people.items():
            slope, top, tail = _MODELS[side]
            means = Skirt(
                prior.log_slope.mean + prior.per_10_db * loss, prior.log_top.mean, prior.log_tail.mean
            )
            models = Skirt(slope + _MODELS_PER_10_DB * loss, top, tail)
            logs: list[Floats] = []
            for part, mean, model in zip(Skirt._fields, means, models, strict=True):
                name = f"{side}_{part}"
                self.to_models[name] = model - mean
                logs.append(mean + trait["towards_models"] * self.to_models[name] + trait[name])
            log_slope = logs[0] + local[side]
            self._skirts.append(Skirt(NORMAL_SLOPE * np.exp(log_slope), np.exp(logs[1]), np.exp(logs[2])))
            # A model's skirt just runs on, so its cutoff is as steep as its slope.
            running_on = np.log(_MODEL_CUTOFFS[side] / _CUTOFF_DB_AN_OCTAVE * self._erbs_to_0_hz) + log_slope
            self.to_models[f"{side}_cutoff"] = running_on
            log_cutoff = trait["towards_models"] * running_on + trait[f"{side}_cutoff"]
            self._cutoffs_db_an_octave.append(_CUTOFF_DB_AN_OCTAVE * np.exp(log_cutoff))

    def log_gain(self, cam: Floats, level_db: Floats) -> Floats:
        """For a tone."""
        distance, (lower, upper) = self._distance(cam), self._at_level(level_db)
        above = distance > 0
        skirt = Skirt(*(np.where(above, *pair) for pair in zip(upper, lower, strict=True)))
        lowest, highest = ((ratio - 1) * self._erbs_to_0_hz for ratio in _MEASURED_RATIOS)
        within = np.abs(np.minimum(np.maximum(distance, lowest), highest))
        return np.asarray(skirt.log_gain(within) - self._cutoff(cam, level_db))

    def share(self, low_cam: Floats, high_cam: Floats, nearest_cam: Floats, level_db: Floats) -> Floats:
        """What it passes of a band, as a share of what it passes of an endless noise at the usual level."""
        low, high = self._distance(low_cam), self._distance(high_cam)
        passed, whole = [], []
        for ratio, usual, skirt, near, far in zip(
            _MEASURED_RATIOS, self._skirts, self._at_level(level_db), (-high, low), (-low, high), strict=True
        ):
            knee = abs(ratio - 1) * self._erbs_to_0_hz
            width, near = np.maximum(far, 0) - np.maximum(near, 0), np.minimum(np.maximum(near, 0), knee)
            passed.append(skirt.area(near, np.minimum(near + width, knee + _CUTOFF_ERBS)))
            whole.append(usual.area(np.zeros(1, np.float32), knee + _CUTOFF_ERBS))
        return np.asarray(
            (passed[0] + passed[1]) / (whole[0] + whole[1]) * np.exp(-self._cutoff(nearest_cam, level_db))
        )

    def flattening(self, level_db: Floats) -> Floats:
        """What this level would add to the logarithm of a normal ear's lower slope."""
        return np.asarray(_log_level_factor(level_db) - self._usual_level)

    def cutoffs_db(self, cam: Floats, level_db: Floats) -> list[Floats]:
        """The fall on each side, beyond the range over which people's filters were measured.

        People's is taken to be straight over octaves. Where it is a model's skirt running on, it is straight
        over frequency, so that the lower side levels off, and level flattens it as it does the skirt.
        """
        octaves = np.log2(1 + self._distance(cam) / self._erbs_to_0_hz)
        lowest, highest = map(math.log2, _MEASURED_RATIOS)
        bend = math.log(2) * np.clip(self._trait["towards_models"], 0.01, 1)
        below, above = np.minimum(octaves - lowest, 0), np.maximum(octaves - highest, 0)
        flattening = self._trait["towards_models"] * self.flattening(level_db)
        return [
            np.abs(np.expm1(bend * beyond) / bend)
            * db_an_octave
            * np.exp(self._trait[f"{side}_by_level"] * flattening)
            for side, beyond, db_an_octave in zip(
                SIDES, (below, above), self._cutoffs_db_an_octave, strict=True
            )
        ]

    def _cutoff(self, cam: Floats, level_db: Floats) -> Floats:
        return np.asarray(np.add(*self.cutoffs_db(cam, level_db)) * (math.log(10) / 10))

    def _distance(self, cam: Floats) -> Floats:
        return np.asarray(np.exp(PER_CAM * cam) * self._per_erb - _ERBS)

    def _at_level(self, level_db: Floats) -> list[Skirt]:
        flattening = self.flattening(level_db)
        return [
            Skirt(skirt.slope * np.exp(self._trait[f"{side}_by_level"] * flattening), skirt.top, skirt.tail)
            for side, skirt in zip(SIDES, self._skirts, strict=True)
        ]


def _log_level_factor(level_db_hl: Floats) -> Floats:
    return np.asarray(
        np.log(level_factor(np.minimum(np.maximum(level_db_hl + NORMAL_THRESHOLD_DB, 20), 115)))
    )
