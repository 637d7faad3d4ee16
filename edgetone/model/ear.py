"""The model of an ear: how far a tone lies above its threshold, and how each unknown would change that.

It is the power-spectrum model of masking (Patterson & Moore 1986). A tone is heard at whichever living place
has the best ratio of the tone's excitation to that of the noise plus the place's own floor. That one rule
gives the audiogram, the TEN test and the tuning curve, wherever the cochlea is dead.

A noise's excitation is divided by the filter's area, so the efficiency is simply how far above a TEN a living
place's threshold lies, however wide its filter. A loud noise flattens the filter, and so masks a little more.
"""

import math

import numpy as np
from scipy.special import expit

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_hz
from dsp.stimuli import TEN_HIGH_HZ, TEN_LOW_HZ
from edgetone.model.filter import (
    NORMAL_THRESHOLD_DB,
    PER_CAM,
    SIDES,
    USUAL_SENSATION_DB,
    Filter,
    Skirt,
    Traits,
)
from edgetone.model.sounds import Sounds
from edgetone.model.unknowns import COSINES, CURVE_CAM, CURVES, SIZE, TRAITS, Ears
from edgetone.priors import Priors, SkirtPrior
from model_tables.excitation import middle_ear_db

_LIVING_CAM = (2.5, 35.5)
_OFFSETS_CAM = np.array([0, -1, -2.6, -5, 0.001, 1.1, 2.8, 5.2, 9, 15], np.float32)[:, None, None]
"""The places that are tried, from the tone's own or, if that is dead, from each edge."""

_STEPS = {"edges": 0.15, "loss_db": 2.0} | {
    f"{side}_{part}": 0.15 for side in SIDES for part in Skirt._fields
}
"""What the filter depends on. Its derivatives are taken by these steps, and all others by formula."""

_STEP_SIZES = np.array([*_STEPS.values()], np.float32)
_LARGEST_CHANGE = 2.3  # in nepers: a step that changes more has leapt to another place

_NEPERS = math.log(10) / 10
_TEN_CAM = to_cam([TEN_LOW_HZ, TEN_HIGH_HZ]).tolist()
_WAY_IN_DB = np.float32(map_db_spl(to_hz(CURVE_CAM)) + middle_ear_db(to_hz(CURVE_CAM)) - NORMAL_THRESHOLD_DB)
"""How much more than at 1 kHz a tone of 0 dB HL excites its own place."""


class EarModel:
    """Sounds are a row that every ear hears, or a column with one for each ear."""

    def __init__(self, priors: Priors) -> None:
        self._people = {"lower": priors.lower, "upper": priors.upper}

    def margin_db(self, ears: Ears, sounds: Sounds) -> Floats:
        """By ear and sound."""
        values = ears.values
        heard = _Excitation(self._people, _traits(values), _curves(values), sounds, _OFFSETS_CAM)
        return np.asarray(heard.margin_db.max(axis=0))

    def attenuation_db(self, ears: Ears, place_hz: float, loss_db: float, freq_hz: Floats) -> Floats:
        """By ear and frequency: a tuning curve near threshold, were this place to have this loss."""
        values, place_cam, loss = ears.values, to_cam([place_hz]), np.array([loss_db])
        local = {side: _curves(values)[f"{side}_slope"][:, _node(place_cam)] for side in SIDES}
        filter_ = Filter(self._people, _traits(values), local, place_cam, loss)
        return np.asarray(-filter_.log_gain(to_cam(freq_hz), loss + USUAL_SENSATION_DB) / _NEPERS)

    def linearised(self, ears: Ears, sounds: Sounds) -> tuple[Floats, Floats]:
        """Near these ears, a margin is the first array plus the second, its gradient, times the unknowns."""
        values = ears.values
        trait, curves = _traits(values), _curves(values)
        best = _Excitation(self._people, trait, curves, sounds, _OFFSETS_CAM).margin_db.argmax(axis=0)

        # One copy of the ears as they are, and one for each step, at each sound's best place.
        steps = np.eye(len(_STEPS) + 1, len(_STEPS), -1, np.float32) * _STEP_SIZES
        varied = trait | {name: trait[name] + steps[:, at, None, None] for at, name in enumerate(_STEPS)}
        heard = _Excitation(self._people, varied, curves, sounds, _OFFSETS_CAM.ravel()[best])
        by = heard.derivatives_db()

        gradient = np.empty((*best.shape, SIZE), np.float32)
        for at, name in enumerate(TRAITS):
            gradient[..., at] = by[name]
        at_place, at_noise = _node(heard.place_cam[0]), _node(heard.noise_cam[0])
        for name, columns in CURVES.items():
            if name == "ripple_db":
                of_noise = COSINES[name][at_noise] * by["efficiency_db"][..., None]
                gradient[..., columns] = COSINES[name][_node(sounds.tone_cam)] + of_noise
            else:
                gradient[..., columns] = COSINES[name][at_place] * by[name][..., None]
        gradient *= ears.spread[:, None]
        unknowns = np.clip(ears.unknowns, -5, 5).astype(np.float32)
        return heard.margin_db[0] - (gradient @ unknowns[..., None])[..., 0], gradient


class _Excitation:
    """The logarithms of the tone's and the noise's excitation and of the floor, at some places.

    Arrays run by offset or step, ear and sound. `nearest_cam` is the noise's nearest part to the place, and
    `noise_cam` is where its level is stated: there too for a TEN, and at the centre of a narrow noise.
    """

    def __init__(
        self, people: dict[str, SkirtPrior], trait: Traits, curves: Traits, sounds: Sounds, offset_cam: Floats
    ) -> None:
        self._trait, self._sounds = trait, sounds
        edges_cam = trait["start_cam"] + trait["edges"], trait["end_cam"] + trait["edges"]
        self.place_cam = place_cam = _living_place(sounds.tone_cam, offset_cam, *edges_cam)
        first = np.arange(len(curves["loss_db"]))[:, None] * len(CURVE_CAM)
        position = (place_cam - float(CURVE_CAM[0])) * 4
        node = position.astype(np.intp) + first
        loss_db = curves["loss_db"].take(node)
        loss_db += (curves["loss_db"].take(node + 1) - loss_db) * (position - np.floor(position))
        self._loss_db = _soft_min(loss_db + trait["loss_db"], trait["worst_loss_db"], 3.0)
        local = {side: curves[f"{side}_slope"].take(node) for side in SIDES}
        self._filter = Filter(people, trait, local, place_cam, self._loss_db)
        self.floor = _NEPERS * (self._loss_db + _WAY_IN_DB.take(node - first))

        self._tone_db = sounds.tone_db + sounds.charted * trait["worse_than_chart_db"]
        self._tone_db = self._tone_db - (1 - sounds.by_bone) * self._gap_db(sounds.tone_cam)
        arriving_db = self._tone_db + curves["ripple_db"].take(_node(sounds.tone_cam) + first)
        self.tone = self._filter.log_gain(sounds.tone_cam, self._tone_db) + _NEPERS * arriving_db

        self.nearest_cam = np.minimum(np.maximum(place_cam, sounds.low_cam), sounds.high_cam)
        inset_cam = sounds.narrow * (sounds.high_cam - sounds.low_cam) / 2
        self.noise_cam = np.clip(place_cam, sounds.low_cam + inset_cam, sounds.high_cam - inset_cam)
        self._noise_db = sounds.noise_db - self._gap_db(self.noise_cam)
        self._beating = sounds.narrow * np.exp(-0.5 * (sounds.low_cam + inset_cam - sounds.tone_cam) ** 2)
        self.noise = self.floor - 30
        if not sounds.in_quiet:
            way_in_db = curves["ripple_db"].take(_node(self.noise_cam) + first)
            level_db = self._noise_db + way_in_db + sounds.narrow * trait["narrow_noise_db"]
            level_db -= self._beating * trait["beats_db"]
            power = np.exp(_NEPERS * level_db + PER_CAM * (place_cam - self.noise_cam))
            power *= self._filter.share(sounds.low_cam, sounds.high_cam, self.nearest_cam, self._noise_db)
            in_background = (place_cam > _TEN_CAM[0]) & (place_cam < _TEN_CAM[1])
            power += np.exp(_NEPERS * (sounds.background_db - self._gap_db(place_cam))) * in_background
            efficiency_db = trait["efficiency_db"] + curves["efficiency_db"].take(node)
            self.noise = np.log(power + 1e-20) + _NEPERS * efficiency_db
        self.margin_db = self._margin_db(trait["summing"])

    def derivatives_db(self) -> Traits:
        """Of the margin by each trait. The first axis has the ears as they are, and then the `_STEPS`."""
        trait, sounds, filter_ = self._trait, self._sounds, self._filter
        steps = _STEP_SIZES[:, None, None] * _NEPERS

        def by_step(part: Floats) -> Traits:
            changes = np.clip(part[1:] - part[0], -_LARGEST_CHANGE, _LARGEST_CHANGE)
            return dict(zip(_STEPS, changes / steps, strict=True))

        tone, noise, floor = map(by_step, (self.tone, self.noise, self.floor))
        in_noise = expit((self.noise[0] - self.floor[0]) * np.exp(trait["summing"]))  # its share of masking
        by = {name: tone[name] - in_noise * noise[name] - (1 - in_noise) * floor[name] for name in _STEPS}

        place_cam, noise_cam = self.place_cam[0], self.noise_cam[0]
        at_start = np.abs(place_cam - trait["start_cam"]) < np.abs(place_cam - trait["end_cam"])
        by["start_cam"], by["end_cam"] = by["edges"] * at_start, by["edges"] * ~at_start
        flattening = [_first(filter_.flattening(level_db)) for level_db in (self._tone_db, self._noise_db)]
        cutoffs_db = (
            filter_.cutoffs_db(sounds.tone_cam, self._tone_db),
            filter_.cutoffs_db(self.nearest_cam, self._noise_db),
        )
        for at, side in enumerate(SIDES):
            slope = f"{side}_slope"
            by[f"{side}_by_level"] = tone[slope] * flattening[0] - in_noise * noise[slope] * flattening[1]
            by[f"{side}_cutoff"] = in_noise * cutoffs_db[1][at][0] - cutoffs_db[0][at][0]
        by["towards_models"] = sum(by[name] * _first(each) for name, each in filter_.to_models.items())

        by_air = 1 - sounds.by_bone
        tilt = in_noise * _tilt(noise_cam) - by_air * _tilt(sounds.tone_cam)
        return by | {
            "efficiency_db": -in_noise,
            "narrow_noise_db": -in_noise * sounds.narrow,
            "beats_db": in_noise * self._beating,
            "summing": (self._margin_db(trait["summing"] + 0.1, 0) - self.margin_db[0]) * 10,
            "gap_db": in_noise - by_air + tilt * trait["gap_tilt"],
            "gap_tilt": tilt * trait["gap_db"],
            "worse_than_chart_db": sounds.charted,
            "worst_loss_db": -(1 - in_noise) * (1 - floor["loss_db"]),
        }

    def _margin_db(self, summing: Floats, at: int | slice = slice(None)) -> Floats:
        return np.asarray(
            (self.tone[at] + _soft_min(-self.noise[at], -self.floor[at], np.exp(-summing))) / _NEPERS
        )

    def _gap_db(self, cam: Floats) -> Floats:
        """Each sound is weakened at its own frequency."""
        return np.asarray(np.maximum(self._trait["gap_db"], -20) * (1 + self._trait["gap_tilt"] * _tilt(cam)))


def _first(steps: Floats | float) -> Floats | float:
    return steps if isinstance(steps, float) else steps[0]


def _tilt(cam: Floats) -> Floats:
    return np.asarray((cam - 18) / 10)


def _traits(values: Floats) -> Traits:
    """`loss_db` is an addition to the loss at every place, and `edges` one to both edges."""
    additions: Traits = dict.fromkeys(("loss_db", "edges"), np.zeros(1, np.float32))
    return {name: values[:, at, None] for at, name in enumerate(TRAITS)} | additions


def _curves(values: Floats) -> Traits:
    curves = {name: values[:, columns] @ COSINES[name].T for name, columns in CURVES.items()}
    return curves | {"ripple_db": curves["ripple_db"] + _WAY_IN_DB}


def _living_place(tone_cam: Floats, offset_cam: Floats, start_cam: Floats, end_cam: Floats) -> Floats:
    """A place that falls in a dead stretch gives way to the edge on the way there."""
    island = (end_cam < start_cam - 0.5) & (start_cam < 45)
    lowest_cam, highest_cam = np.where(island, end_cam, 0), np.where(island, start_cam, 40)
    dead = (tone_cam > start_cam) & (tone_cam < end_cam)
    upward = ((offset_cam > 0) & (end_cam < _LIVING_CAM[1])) | (start_cam < 0)
    from_cam = np.where(
        dead, np.where(upward, end_cam, start_cam), np.clip(tone_cam, lowest_cam, highest_cam)
    )
    place_cam = np.clip(from_cam + offset_cam, lowest_cam, highest_cam)
    in_the_way = (place_cam > start_cam) & (place_cam < end_cam)
    place_cam = np.where(in_the_way, np.where(from_cam <= start_cam, start_cam, end_cam), place_cam)
    return np.asarray(np.clip(place_cam, *_LIVING_CAM))


def _node(cam: Floats) -> np.ndarray:
    """The nearest of `CURVE_CAM`."""
    return np.asarray(
        (np.minimum(cam, float(CURVE_CAM[-1])) * 4 - (float(CURVE_CAM[0]) * 4 - 0.5)).astype(np.intp)
    )


def _soft_min(value: Floats, limit: Floats | float, over: Floats | float) -> Floats:
    return np.asarray(
        np.minimum(value, limit) - over * np.log(1 + np.exp(-np.minimum(np.abs(value - limit) / over, 30)))
    )
