"""The trials on offer at one turn, each with what it is expected to settle of the map.

Candidates are drawn from the belief itself: an ear, one of its edges, a signal in its dead stretch, a masker
near the edge, and the level at which that ear would be at threshold. A candidate's worth is the fall in the
variance of "this place is dead", summed over the places that matter. That one measure first settles whether
there is a region, and then narrows its edges.

A catch trial is a candidate like any other. It is worth much where a yes may have been a yes to the noise, so
the noises that have drawn a yes are offered again, alone.
"""

from collections.abc import Sequence

import numpy as np

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_db, to_hz, to_power
from dsp.stimuli import Band, Interval, Intervals, Noise, Ten, Tone
from edgetone.choice.menu import NOISE_CAM, SIGNALS_CAM, SIGNALS_HZ, Menu, Pick, narrow_hz
from edgetone.inference.belief import Mixture
from edgetone.inference.ep import Margins
from edgetone.model.regions import END, LOGISTIC, MAP_STEP_CAM, START
from edgetone.model.sounds import SILENT_DB, Sounds, band_gain_db
from edgetone.model.unknowns import EDGES, TRAITS

# All tuned, but for the paper's 10 dB SL within `_SENSATION_DB`.
_SENSATION_DB, _STRONG_SENSATION_DB, _STRONG_SHARE = (7.0, 15.0), 22.0, 0.25
_SOFTEST_DB = 4.0
_MOST_CATCHES = 8
_CANDIDATES = 70
_CELLS = 24
_FURTHEST_CAM = 8.5
_MASKER_CAM = (-4.5, 5.0)  # from the edge, into the dead stretch
_LEVEL_STEPS_DB = np.array([-14.0, -4.0, 0.0, 4.0, 9.0, 14.0], np.float32)[:, None]
_AS_GOOD = 0.9
_SAME_SIGNAL_BONUS = 1.05
_LOAD_THAT_HALVES = 3.0  # a trial's load is 1 for each sound that is at the limit of comfort
_BACKGROUND_DB_HL = (5.0, 25.0)
_BACKGROUND_UNDER_DB = 15.0
_BACKGROUND_FROM_HZ = 250.0  # lower than the clinical TEN, since difference tones fall there
_SHARES = {"narrow": 0.65, "ten": 0.2, "quiet": 0.15}
_DOWN_THE_SKIRT_DB, _LEAST_DEPTH_CAM = 11.0, (2.2, 4.2)
_EFFICIENCY = TRAITS.index("efficiency_db")


class Offers:
    """`worth` and `chance`, of a yes, have an entry for each trial. `matters` weighs each of `MAP_CAM`.

    `lured` are the earlier trials in noise that drew a yes.
    """

    def __init__(
        self,
        menu: Menu,
        now: Mixture,
        matters: Floats,
        rng: np.random.Generator,
        last_hz: float | None,
        lured: Sequence[Intervals],
    ) -> None:
        self._menu, self._matters = menu, matters
        self._cells = cells = self._contenders(now)
        self._catches = [
            Pick(cue, trial.judged.noises, False) for trial in lured if (cue := trial.intervals[0].tone)
        ]
        self._catches = self._catches[-_MOST_CATCHES:]
        silent = Sounds.played([Interval(None, pick.noises) for pick in self._catches])
        unheard = np.full((len(cells.weight), len(self._catches)), SILENT_DB)
        self.worth, self.chance = self._worth(cells.yes(silent, Margins(unheard, 0 * unheard))[0], [])
        self._load = np.zeros(len(self._catches))  # a softer noise would show less of a loud one
        self._appeal = np.ones(len(self._catches))
        if drawn := self._draw(cells, matters, rng):
            self._add(*drawn, last_hz)

    @property
    def is_catch(self) -> np.ndarray:
        return np.arange(len(self.worth)) < len(self._catches)

    def best(self, merit: Floats) -> Pick | None:
        """Of the trials that have about as much merit as the best, the quietest. None if none can be
        played."""
        score = merit * self._appeal / (1 + self._load / _LOAD_THAT_HALVES)
        good = score >= _AS_GOOD * score.max(initial=0)
        for at in np.lexsort((np.where(good, self._load, -score), ~good)).tolist():
            if score[at] <= 0:
                break
            pick = self._pick(at)._replace(worth=float(self.worth[at]), chance=float(self.chance[at]))
            if self._menu.reach.trials.allows(pick.tone, pick.noises):
                return pick
        return None

    def _pick(self, at: int) -> Pick:
        if at < len(self._catches):
            return self._catches[at]
        step, index = divmod(at - len(self._catches), _CANDIDATES)
        tone = Tone(float(self._freq_hz[index]), float(np.round(self._tone_db_hl[step, index])))
        return Pick(tone, _noises(self._sounds.at((index,)), float(_LEVEL_STEPS_DB[step, 0])))

    def _add(self, signal: np.ndarray, sounds: Sounds, last_hz: float | None) -> None:
        """Each candidate at every step of level: of its noise or, in quiet, of its tone."""
        cells, reach, quiet = self._cells, self._menu.reach, sounds.noise_db == SILENT_DB
        step_db = np.where(quiet, -_LEVEL_STEPS_DB, _LEVEL_STEPS_DB)
        self._sounds, self._freq_hz = sounds, SIGNALS_HZ[signal]
        self._tone_db_hl = sounds.tone_db + step_db * quiet
        (mean_db, variance), covariance, gradient = cells.fits.predicted(self._menu.belief.model, sounds)
        by_level = np.where(quiet, 1, gradient[..., _EFFICIENCY] / cells.fits.spread[:, None, _EFFICIENCY])
        with_edges = covariance[..., EDGES] * cells.fits.spread[:, None, EDGES]
        steps = len(_LEVEL_STEPS_DB)
        margin = Margins(np.hstack(mean_db + by_level * step_db[:, None]), np.tile(variance, steps))
        yes, slope, _ = cells.yes(Sounds(*(np.tile(column, steps) for column in sounds)), margin)
        edges_move = [slope * np.tile(with_edges[..., side], steps) for side in (START, END)]
        worth, chance = self._worth(yes, edges_move)

        limits, ear, tone_db_hl = reach.trials.limits, reach.trials.ear, self._tone_db_hl
        spare_db = self._loudest_noise_db(sounds) - sounds.noise_db - step_db
        most_db_hl = limits.comfortable_db_spl(ear, self._freq_hz, self._freq_hz) - map_db_spl(self._freq_hz)
        load = to_power(-spare_db) + to_power(tone_db_hl - most_db_hl)
        appeal = np.where(self._freq_hz == last_hz, _SAME_SIGNAL_BONUS, 1) * (spare_db > 1)
        appeal *= (reach.softest_db_hl[signal] <= tone_db_hl) & (tone_db_hl <= reach.loudest_db_hl[signal])
        self.worth, self.chance = np.append(self.worth, worth), np.append(self.chance, chance)
        self._load, self._appeal = np.append(self._load, load), np.append(self._appeal, appeal)

    def _worth(self, yes: Floats, with_edges: list[Floats]) -> tuple[Floats, Floats]:
        """An answer moves the cells' weights, and within each cell the edges that it covaries with."""
        cells = self._cells
        chance, past = cells.weight @ yes, cells.edges.past_edge
        moves = past * (1 - past) * (LOGISTIC / cells.edges.sd_cam)[..., None] * np.array([[-1], [1]])
        causes = np.concatenate([cells.weight[:, None] * part for part in (yes - chance, *with_edges)])
        effects = np.concatenate([cells.edges.dead_if, moves[:, START], moves[:, END]])[: len(causes)]
        together = (effects * self._matters) @ effects.T * MAP_STEP_CAM
        return ((together @ causes) * causes).sum(axis=0) / (chance * (1 - chance)), chance

    def _contenders(self, now: Mixture) -> Mixture:
        """The cells that are likely, or that disagree with the rest about places that matter."""
        dead = np.float32(now.edges.dead / now.weight.sum())
        apart_cam = np.abs(now.edges.dead_if - dead) @ self._matters * MAP_STEP_CAM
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
        ears, inward = cells.fits.ears.at(cell), 1 - 2 * side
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
        menu, reach = self._menu, self._menu.reach
        signal = np.argmin(outside_cam + 0.2 * rng.random(outside_cam.shape) + 99 * ~menu.usable, axis=1)
        freq_hz, threshold_db_hl = SIGNALS_HZ[signal], self._menu.threshold_db_hl[signal]
        most_db = np.where(rng.random(_CANDIDATES) < _STRONG_SHARE, _STRONG_SENSATION_DB, _SENSATION_DB[1])
        least_db = np.where(most_db > _SENSATION_DB[1], _SENSATION_DB[1], _SENSATION_DB[0])
        sensation_db = rng.uniform(least_db, most_db)
        tone_db_hl = np.round(threshold_db_hl + sensation_db)
        tone_db_hl = np.clip(tone_db_hl, reach.softest_db_hl[signal], reach.loudest_db_hl[signal])

        low_hz, high_hz = narrow_hz(edge_cam + inward * rng.uniform(*_MASKER_CAM, _CANDIDATES))
        # A band of TEN ends near the edge, and mostly reaches from there into the dead stretch.
        outer_cam = edge_cam - inward * rng.uniform(-1.5, 3, _CANDIDATES)
        width_cam = rng.choice([-1, 1, 1, 1], _CANDIDATES) * rng.uniform(2.5, 7, _CANDIDATES)
        ends_cam = np.sort([outer_cam, outer_cam + inward * width_cam], axis=0)
        low_cam = np.where(narrow, to_cam(low_hz), np.clip(ends_cam[0], NOISE_CAM[0], NOISE_CAM[1] - 2))
        high_cam = np.where(narrow, to_cam(high_hz), np.clip(ends_cam[1], NOISE_CAM[0] + 2, NOISE_CAM[1]))
        under_db = np.interp(edge_cam, SIGNALS_CAM, self._menu.threshold_db_hl) - _BACKGROUND_UNDER_DB
        background_db = np.clip(5 * np.floor(under_db / 5), *_BACKGROUND_DB_HL)
        sounds = Sounds.of(
            *Sounds.tones(freq_hz, tone_db_hl)[:2],
            low_cam, high_cam, SILENT_DB, narrow, np.where(narrow, background_db, SILENT_DB), 0, 0, 0,
        )  # fmt: skip
        masked = self._menu.at_threshold(ears, sounds)
        at_threshold_db_hl = np.round(threshold_db_hl + rng.normal(-1, 3, _CANDIDATES))
        # Where no noise may be loud enough to hide the tone, the tone comes down towards its threshold.
        short_db = np.maximum(masked.noise_db - self._loudest_noise_db(masked) + 3, 0)
        softest_db_hl = np.minimum(threshold_db_hl + _SOFTEST_DB, tone_db_hl)
        softer_db_hl = np.maximum(tone_db_hl - short_db, softest_db_hl)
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
            np.interp(edge_cam + inward * cam, SIGNALS_CAM, self._menu.threshold_db_hl)
            for cam in (0, furthest_cam)
        )
        share = _DOWN_THE_SKIRT_DB / np.maximum(inside_db - at_edge_db, _DOWN_THE_SKIRT_DB)
        return np.asarray(np.maximum(share * furthest_cam, nearest_cam))

    def _loudest_noise_db(self, sounds: Sounds) -> Floats:
        limits, ear = self._menu.reach.trials.limits, self._menu.reach.trials.ear
        comfortable_db_spl = limits.comfortable_db_spl(ear, to_hz(sounds.low_cam), to_hz(sounds.high_cam))
        most_db_spl = np.minimum(limits.ceiling.noise_db_spl, comfortable_db_spl)
        return np.asarray(most_db_spl - (_overall_db_spl(sounds) - sounds.noise_db))


def _overall_db_spl(sounds: Sounds) -> Floats:
    """Each noise's overall level: exactly for a narrow one, and nearly for a TEN."""
    low_hz, high_hz = to_hz(sounds.low_cam), to_hz(sounds.high_cam)
    middle_cam, width_cam = (sounds.low_cam + sounds.high_cam) / 2, sounds.high_cam - sounds.low_cam
    ten_db = map_db_spl(to_hz(middle_cam)) + to_db(width_cam)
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
