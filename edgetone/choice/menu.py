"""Which sound to play next: the one that is expected to settle most of the map.

Candidates are drawn from the belief itself: an ear, one of its edges, a signal in its dead stretch, a masker
near the edge, and the level at which that ear would be at threshold. A candidate's worth is the fall in the
variance of "this place is dead", summed over the places that matter. That one measure first settles whether
there is a region, and then narrows its edges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dsp.ear import map_db_spl
from dsp.noises import masker_edges_hz, ten_overall_db
from dsp.scales import Floats, to_cam, to_db, to_hz, to_power
from dsp.stimuli import TEN_HIGH_HZ, Band, Noise, Ten, Tone
from edgetone.inference.belief import EarBelief, Mixture
from edgetone.inference.ep import Margins
from edgetone.model.profile import Profile
from edgetone.model.regions import END, LOGISTIC, MAP_CAM, MAP_STEP_CAM, START
from edgetone.model.sounds import SILENT_DB, Sounds, band_gain_db
from edgetone.model.unknowns import EDGES, TRAITS, Ears
from edgetone.records.result import WhyUnknown
from edgetone.sounds.trials import SENSATION_LEVEL_DB, Trials

SIGNALS_HZ = np.round(to_hz(np.linspace(to_cam(250), to_cam(TEN_HIGH_HZ), 50)))
SIGNALS_CAM = to_cam(SIGNALS_HZ)
LEAST_SENSATION_DB = 5.0

# All tuned, but for the paper's 10 dB SL within `_SENSATION_DB`.
_SENSATION_DB, _STRONG_SENSATION_DB, _STRONG_SHARE = (7.0, 15.0), 22.0, 0.25
_CLEAR_DB, _SOFTEST_DB = 15.0, 4.0
_NEAR_CHART_OCTAVES = (-0.25, 0.0, 0.25, 0.5, 0.75)
_SPEAKS_FOR_CAM = 1.0
_CANDIDATES = 70
_CELLS = 12
_FURTHEST_CAM = 8.5
_MASKER_CAM = (-4.5, 5.0)  # from the edge, into the dead stretch
_LEVEL_STEPS_DB = np.array([-4.0, 0.0, 4.0, 9.0, 14.0], np.float32)[:, None]
_AS_GOOD = 0.9
_SAME_SIGNAL_BONUS = 1.05
_LOUD_DB_SPL = 95.0
_NOISE_CAM = (4.0, 33.2)
_BACKGROUND_DB_HL = (5.0, 25.0)
_BACKGROUND_UNDER_DB = 15.0
_BACKGROUND_FROM_HZ = 250.0  # lower than the clinical TEN, since difference tones fall there
_EASY_DB, _EASY_HALF_CAM = 3.0, 2.5
_SHARES = {"narrow": 0.65, "ten": 0.2, "quiet": 0.15}
_DOWN_THE_SKIRT_DB, _LEAST_DEPTH_CAM = 11.0, (2.2, 4.2)
_EFFICIENCY = TRAITS.index("efficiency_db")


@dataclass(frozen=True)
class Pick:
    """`worth` is in Cam of the map's variance."""

    tone: Tone
    noises: tuple[Noise, ...] = ()
    worth: float = 0.0


class Reach:
    """At each of `SIGNALS_HZ`: the loudest tone under the ceiling, and the loudest that the other ear's
    masking allows as well. Far from the audiogram's points no level is known to be bearable."""

    def __init__(self, trials: Trials, profile: Profile) -> None:
        self.trials = trials
        self.charted_db_hl = profile.at(SIGNALS_HZ)
        self.charted = np.asarray(
            np.any([profile.covers(SIGNALS_HZ * 2**octaves) for octaves in _NEAR_CHART_OCTAVES], axis=0)
        )
        limits, freqs_hz = trials.limits, SIGNALS_HZ.tolist()
        self.softest_db_hl = np.ceil([limits.min_tone_db_hl(trials.ear, freq_hz) for freq_hz in freqs_hz])
        self.ceiling_db_hl = np.floor([limits.max_tone_db_hl(trials.ear, freq_hz) for freq_hz in freqs_hz])
        self.loudest_db_hl = np.array(list(map(self._maskable_db_hl, freqs_hz, self.ceiling_db_hl.tolist())))

    def _maskable_db_hl(self, freq_hz: float, level_db_hl: float) -> float:
        if self.trials.masking(Tone(freq_hz, level_db_hl)).sufficient:
            return level_db_hl
        good_db_hl = -20.0
        while level_db_hl - good_db_hl > 1:
            middle_db_hl = (good_db_hl + level_db_hl) // 2
            if self.trials.masking(Tone(freq_hz, middle_db_hl)).sufficient:
                good_db_hl = middle_db_hl
            else:
                level_db_hl = middle_db_hl
        return good_db_hl


class Menu:
    """The sounds on offer to the belief as it stands."""

    def __init__(self, belief: EarBelief, reach: Reach) -> None:
        self._belief = belief
        self._reach = reach

    @cached_property
    def threshold_db_hl(self) -> Floats:
        """At each of `SIGNALS_HZ`, erring on the high side where the ears disagree."""
        cells = self._belief.now.likeliest(6)
        charted_db_hl = self._reach.charted_db_hl
        margin_db = self._belief.model.margin_db(cells.ears, Sounds.tones(SIGNALS_HZ, charted_db_hl))
        level_db_hl = np.clip(charted_db_hl - margin_db, -20, 140)
        mean_db_hl = cells.weight @ level_db_hl
        return np.asarray(mean_db_hl + 0.5 * np.sqrt(cells.weight @ (level_db_hl - mean_db_hl) ** 2))

    @cached_property
    def usable(self) -> np.ndarray:
        """Which of `SIGNALS_HZ` can be made audible, in this ear alone."""
        return np.asarray(self._room_db >= LEAST_SENSATION_DB)

    @cached_property
    def _room_db(self) -> Floats:
        return np.asarray(
            self._reach.loudest_db_hl
            - np.maximum(self.threshold_db_hl, self._reach.softest_db_hl)
            - 200 * ~self._reach.charted
        )

    def out_of_reach(self) -> list[WhyUnknown | None]:
        """For each of `MAP_CAM`, why no signal can be played at or near it."""
        apart_cam = np.abs(MAP_CAM[:, None] - SIGNALS_CAM)
        reachable = np.asarray((apart_cam[:, self.usable] <= _SPEAKS_FOR_CAM).any(axis=1))
        too_loud = self._reach.ceiling_db_hl - self.threshold_db_hl < LEAST_SENSATION_DB
        why: list[WhyUnknown] = [
            "ceiling" if loud and charted else "other_ear" if charted and not usable else "not_tested"
            for loud, charted, usable in zip(too_loud, self._reach.charted, self.usable, strict=True)
        ]
        return [
            None if near else why[at] for near, at in zip(reachable, apart_cam.argmin(axis=1), strict=True)
        ]

    def informative(self, matters: Floats, rng: np.random.Generator, last_hz: float | None) -> Pick | None:
        """Of the sounds that tell about as much as the best, the quietest. None if none can be played.

        `matters` weighs each of `MAP_CAM`.
        """
        cells = self._contenders(matters)
        drawn = self._draw(cells, matters, rng) if self.usable.any() else None
        if drawn is None:
            return None
        signal, sounds = drawn
        quiet = sounds.noise_db == SILENT_DB
        step_db = np.where(quiet, -_LEVEL_STEPS_DB, _LEVEL_STEPS_DB)
        tone_db_hl = sounds.tone_db + step_db * quiet
        noise_db_spl = _overall_db_spl(sounds) + step_db

        worth = self._worth(cells, matters, sounds, quiet, step_db)
        power = to_power(noise_db_spl) * 2 + to_power(tone_db_hl + map_db_spl(SIGNALS_HZ[signal]))
        score = worth / np.sqrt(1 + power / to_power(_LOUD_DB_SPL))
        score *= np.where(SIGNALS_HZ[signal] == last_hz, _SAME_SIGNAL_BONUS, 1)
        score *= noise_db_spl < self._reach.trials.limits.ceiling.noise_db_spl - 0.5
        score *= (tone_db_hl <= self._reach.loudest_db_hl[signal]) & (
            tone_db_hl >= self._reach.softest_db_hl[signal]
        )
        good = score >= _AS_GOOD * score.max()
        for best in np.lexsort((np.where(good, power, -score).ravel(), ~good.ravel())):
            at = step, index = np.unravel_index(best, score.shape)
            if score[at] <= 0:
                break
            freq_hz = float(SIGNALS_HZ[signal[index]])
            tone = Tone(freq_hz, float(np.round(tone_db_hl[at])))
            noises = _noises(sounds.at((index,)), float(step_db[step, index]))
            if self._reach.trials.allows(tone, noises):
                return Pick(tone, noises, float(worth[at]))
        return None

    def signal(self, near_hz: float, sensation_db: float = SENSATION_LEVEL_DB) -> Tone:
        """A tone this far above its threshold, as near to this frequency as one can be."""
        short_db = np.maximum(sensation_db - self._room_db, 0)
        signal = int(np.argmin(short_db + np.abs(SIGNALS_CAM - to_cam(near_hz)) * 0.5))
        return self._tone(signal, self.threshold_db_hl[signal] + sensation_db)

    def clear(self, near_hz: float, louder_db: float = 0.0) -> Pick:
        """A tone in quiet that should be heard."""
        return Pick(self.signal(near_hz, _CLEAR_DB + louder_db))

    def easy(self, near_hz: float) -> Pick:
        """The same, in a noise that is audible and yet too weak to hide it."""
        tone = self.clear(near_hz, _EASY_DB).tone
        return self._in_ten(tone, tone.level_db_hl - _CLEAR_DB)

    def tuning_curve_db_spl(self, tone: Tone, centre_cam: Floats) -> Floats:
        """The narrow masker's level that would just hide the tone from the likeliest ear."""
        low_hz, high_hz = _narrow_hz(centre_cam)
        sounds = Sounds.tones(np.full(len(centre_cam), tone.freq_hz), tone.level_db_hl)._replace(
            low_cam=to_cam(low_hz), high_cam=to_cam(high_hz), narrow=np.ones(len(centre_cam))
        )
        ears = self._belief.now.likeliest(1).ears.at(np.zeros(len(centre_cam), int))
        return np.asarray(self._at_threshold(ears, sounds).noise_db - band_gain_db(low_hz, high_hz))

    def _tone(self, signal: int, level_db_hl: float) -> Tone:
        reach = self._reach
        level_db_hl = min(max(round(level_db_hl), reach.softest_db_hl[signal]), reach.loudest_db_hl[signal])
        return Tone(float(SIGNALS_HZ[signal]), float(level_db_hl))

    def _in_ten(self, tone: Tone, level_db_hl: float) -> Pick:
        cam = np.clip(to_cam(tone.freq_hz) + np.array([-_EASY_HALF_CAM, _EASY_HALF_CAM]), *_NOISE_CAM)
        shape, trials = Ten(0.0, *np.round(to_hz(cam)).tolist()), self._reach.trials
        most_db_hl = trials.limits.max_noise_db_spl(trials.ear, shape, (tone,)) - ten_overall_db(shape)
        ten = Ten(float(np.floor(min(level_db_hl, most_db_hl))), shape.low_hz, shape.high_hz)
        return Pick(tone, (ten,) if ten.level_db_hl > -20 and trials.allows(tone, (ten,)) else ())

    def _contenders(self, matters: Floats) -> Mixture:
        """The cells that are likely, or that disagree with the rest about places that matter."""
        now = self._belief.now
        apart_cam = np.abs(now.edges.dead_if - now.edges.dead.astype(np.float32)) @ matters * MAP_STEP_CAM
        return now.at(np.argsort(-now.weight * (0.1 + np.minimum(apart_cam, 3)), kind="stable")[:_CELLS])

    def _draw(
        self, cells: Mixture, matters: Floats, rng: np.random.Generator
    ) -> tuple[np.ndarray, Sounds] | None:
        """Each candidate's signal, and its sounds."""
        doubt = (cells.edges.past_edge * (1 - cells.edges.past_edge)) @ matters
        doubt += 3.0 * cells.edges.has_edge * (cells.edges.dead_if @ matters > 1)[:, None]
        chance = np.sqrt(cells.weight)[:, None] * np.minimum(doubt, 6)
        if chance.sum() < 1e-6:
            return None
        cell, side = np.divmod(rng.choice(chance.size, _CANDIDATES, p=(chance / chance.sum()).ravel()), 2)
        ears, inward = cells.ears.at(cell), 1 - 2 * side
        edge_cam = cells.edges.mean_cam[cell, side]
        edge_cam = edge_cam + cells.edges.sd_cam[cell, side] * rng.standard_normal(_CANDIDATES)
        kind = rng.choice(list(_SHARES), _CANDIDATES, p=list(_SHARES.values()))
        narrow, quiet = kind == "narrow", kind == "quiet"

        # Anywhere usable within reach of the edge, or else as near to that as can be.
        depth_cam = (SIGNALS_CAM - edge_cam[:, None]) * inward[:, None]
        nearest_cam = np.where(quiet, -2.0, self._least_depth_cam(edge_cam, inward))[:, None]
        width_cam = np.diff(cells.edges.mean_cam[cell])
        furthest_cam = np.where(width_cam > 0, np.minimum(0.6 * width_cam, _FURTHEST_CAM), _FURTHEST_CAM)
        outside_cam = np.maximum(np.maximum(nearest_cam - depth_cam, depth_cam - furthest_cam), 0)
        signal = np.argmin(outside_cam + 0.2 * rng.random(outside_cam.shape) + 99 * ~self.usable, axis=1)
        freq_hz, threshold_db_hl = SIGNALS_HZ[signal], self.threshold_db_hl[signal]
        most_db = np.where(rng.random(_CANDIDATES) < _STRONG_SHARE, _STRONG_SENSATION_DB, _SENSATION_DB[1])
        least_db = np.where(most_db > _SENSATION_DB[1], _SENSATION_DB[1], _SENSATION_DB[0])
        sensation_db = rng.uniform(least_db, most_db)
        tone_db_hl = np.clip(
            np.round(threshold_db_hl + sensation_db),
            self._reach.softest_db_hl[signal],
            self._reach.loudest_db_hl[signal],
        )

        low_hz, high_hz = _narrow_hz(edge_cam + inward * rng.uniform(*_MASKER_CAM, _CANDIDATES))
        # A band of TEN ends near the edge, and mostly reaches from there into the dead stretch.
        outer_cam = edge_cam - inward * rng.uniform(-1.5, 3, _CANDIDATES)
        width_cam = rng.choice([-1, 1, 1, 1], _CANDIDATES) * rng.uniform(2.5, 7, _CANDIDATES)
        ends_cam = np.sort([outer_cam, outer_cam + inward * width_cam], axis=0)
        low_cam = np.where(narrow, to_cam(low_hz), np.clip(ends_cam[0], _NOISE_CAM[0], _NOISE_CAM[1] - 2))
        high_cam = np.where(narrow, to_cam(high_hz), np.clip(ends_cam[1], _NOISE_CAM[0] + 2, _NOISE_CAM[1]))
        under_db = np.interp(edge_cam, SIGNALS_CAM, self.threshold_db_hl) - _BACKGROUND_UNDER_DB
        background_db = np.clip(5 * np.floor(under_db / 5), *_BACKGROUND_DB_HL)
        sounds = Sounds.of(
            *Sounds.tones(freq_hz, tone_db_hl)[:2],
            low_cam, high_cam, SILENT_DB, narrow, np.where(narrow, background_db, SILENT_DB), 0, 0, 0,
        )  # fmt: skip
        masked = self._at_threshold(ears, sounds)
        at_threshold_db_hl = np.round(threshold_db_hl + rng.normal(-1, 3, _CANDIDATES))
        # Where no noise may be loud enough to hide the tone, the tone comes down towards its threshold.
        short_db = np.maximum(masked.noise_db - self._loudest_noise_db(masked), 0)
        softer_db_hl = np.maximum(
            tone_db_hl - short_db, np.minimum(threshold_db_hl + _SOFTEST_DB, tone_db_hl)
        )
        noise_db = masked.noise_db - short_db + rng.uniform(-2, 2, _CANDIDATES)
        return signal, Sounds.of(*sounds._replace(
            tone_db=np.where(quiet, at_threshold_db_hl, np.round(softer_db_hl)),
            noise_db=np.where(quiet, SILENT_DB, noise_db),
        ))  # fmt: skip

    def _least_depth_cam(self, edge_cam: Floats, inward: np.ndarray) -> Floats:
        """A signal near the edge promises more, but misleads when the filter's top is unusual. So it lies
        down the skirt, which is further away where the thresholds rise slowly."""
        nearest_cam, furthest_cam = _LEAST_DEPTH_CAM
        at_edge_db, inside_db = (
            np.interp(edge_cam + inward * cam, SIGNALS_CAM, self.threshold_db_hl) for cam in (0, furthest_cam)
        )
        share = _DOWN_THE_SKIRT_DB / np.maximum(inside_db - at_edge_db, _DOWN_THE_SKIRT_DB)
        return np.asarray(np.maximum(share * furthest_cam, nearest_cam))

    def _at_threshold(self, ears: Ears, sounds: Sounds) -> Sounds:
        """Each sound with its noise at the level that just hides its tone from its own ear."""
        noise_db = sounds.tone_db + 25
        for _ in range(2):
            tried = Sounds.of(*sounds._replace(noise_db=noise_db))
            margin_db = self._belief.model.margin_db(ears, tried.at((slice(None), None)))[:, 0]
            noise_db = np.clip(noise_db + margin_db, 10, 125)
        return sounds._replace(noise_db=noise_db)

    def _loudest_noise_db(self, sounds: Sounds) -> Floats:
        ceiling_db_spl = self._reach.trials.limits.ceiling.noise_db_spl
        return np.asarray(ceiling_db_spl - 3 - (_overall_db_spl(sounds) - sounds.noise_db))

    def _worth(
        self, cells: Mixture, matters: Floats, sounds: Sounds, quiet: np.ndarray, step_db: Floats
    ) -> Floats:
        """By step of level and candidate."""
        (mean_db, variance), covariance, gradient = self._belief.predicted(cells, sounds)
        by_level = np.where(quiet, 1, gradient[..., _EFFICIENCY] / cells.ears.spread[:, None, _EFFICIENCY])
        rule = self._belief.listener.next_rule(sounds)
        yes, slope, _ = rule.yes(Margins(mean_db + by_level * step_db[:, None], variance))
        overall = np.einsum("c,lcs->ls", cells.weight, yes)

        # An answer moves the cells' weights, and within each cell its edges.
        past, weight = cells.edges.past_edge, cells.weight[:, None]
        moves = past * (1 - past) * (LOGISTIC / cells.edges.sd_cam)[..., None] * np.array([[-1], [1]])
        with_edges = covariance[..., EDGES] * cells.ears.spread[:, None, EDGES]
        causes = np.concatenate(
            [
                weight * (yes - overall[:, None]),
                *(weight * slope * with_edges[..., side] for side in (START, END)),
            ],
            axis=1,
        )
        effects = np.concatenate([cells.edges.dead_if, moves[:, START], moves[:, END]])
        together = ((effects * matters) @ effects.T * MAP_STEP_CAM).astype(np.float32)
        return np.asarray(((together @ causes) * causes).sum(axis=1) / (overall * (1 - overall)))


def _narrow_hz(centre_cam: Floats) -> tuple[Floats, Floats]:
    return masker_edges_hz(to_hz(np.clip(centre_cam, _NOISE_CAM[0] + 1.5, _NOISE_CAM[1] - 0.5)))


def _overall_db_spl(sounds: Sounds) -> Floats:
    """Each noise's overall level: exactly for a narrow one, and nearly for a TEN."""
    low_hz, high_hz = to_hz(sounds.low_cam), to_hz(sounds.high_cam)
    ten_db = map_db_spl(to_hz((sounds.low_cam + sounds.high_cam) / 2)) + to_db(
        sounds.high_cam - sounds.low_cam
    )
    return np.asarray(sounds.noise_db + np.where(sounds.narrow, -band_gain_db(low_hz, high_hz), ten_db))


def _noises(sound: Sounds, step_db: float) -> tuple[Noise, ...]:
    if sound.noise_db == SILENT_DB:
        return ()
    low_hz, high_hz = np.round(to_hz([sound.low_cam, sound.high_cam])).tolist()
    level_db = float(sound.noise_db) + step_db
    if not sound.narrow:
        return (Ten(round(level_db, 0), low_hz, high_hz),)
    band = Band(low_hz, high_hz, round(level_db - float(band_gain_db(low_hz, high_hz)), 0))
    return band, Ten(float(sound.background_db), _BACKGROUND_FROM_HZ)
