"""A simulated patient: two cochleae, a skull between them, and a fallible yes or no."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.optimize import brentq

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_db, to_hz, to_power
from dsp.stimuli import OTHER, Ear
from edgetone.model.listener import psychometric
from firmware_app.listeners import DirectListener
from firmware_app.listeners.cochleae import (
    ChenCochlea,
    Cochlea,
    DrnlCochlea,
    GammachirpCochlea,
    MeasuredCochlea,
    MeasuredFilter,
    RoexCochlea,
)
from firmware_app.listeners.heard import BAND_CAM, BAND_HZ, Heard
from model_tables.excitation import Rule, max_ohc_loss_db

Family = Literal["roex", "chen", "gammachirp", "drnl", "measured"]

# Places run from 90 Hz to 9.7 kHz, closely enough that the best of them is within 0.3 dB of any between.
_LOWEST_PLACE_CAM = 3.0
_HIGHEST_PLACE_CAM = 35.0
_PLACE_STEP_CAM = 0.25
_THRESHOLD_RANGE_DB_HL = (-30.0, 130.0)

# The reach of each habit is our guess; no source gives one.
_BEATS_HZ = 200.0
_TINNITUS_CAM = 3.0
_NARROW_CAM = 2.0
_LOW_NOISE_HZ = 1500.0
_TONE_LIKE_DB_SL = 10.0
_TIRED_AFTER = 60


@dataclass(frozen=True)
class SimulatedEar:
    """`loss_db` is the loss of the cochlear place tuned to each frequency, not the audiogram: a tone may
    be heard at another place. The places above `edge_hz` and below `upper_edge_hz` are dead; with one of
    the two, all the way to the end; and with `upper_edge_hz` the lower, at both ends.
    `conductive_db` is lost on the way in, but not through the skull.

    `efficiency_db` is added to the signal-to-noise ratio that the cochlea needs. `ripple_db` is a gain on
    the way in, by Cam. With `powers_add`, noise and threshold mask together; without, the stronger alone.
    `edge_only` is the paper's assumption that the listener uses no other place. A `measured` cochlea has
    the `filters` of a person.
    """

    loss_db: dict[float, float]
    edge_hz: float | None = None
    cochlea: Family = "roex"
    ohc_share: float = 0.8
    efficiency_db: float = 0.0
    lower_factor: float = 1.0
    upper_factor: float = 1.0
    rule: Rule = "A"
    ripple_db: dict[float, float] | None = None
    powers_add: bool = False
    edge_only: bool = False
    upper_edge_hz: float | None = None
    conductive_db: dict[float, float] | None = None
    filters: dict[float, MeasuredFilter] | None = None

    @property
    def dead_hz(self) -> list[tuple[float, float]]:
        """Its dead stretches, from low to high."""
        start_hz, end_hz = self.edge_hz or 0.0, self.upper_edge_hz or np.inf
        if start_hz > end_hz:
            return [(0.0, end_hz), (start_hz, np.inf)]
        return [(start_hz, end_hz)] if self.edge_hz or self.upper_edge_hz else []


@dataclass(frozen=True)
class Habits:
    """A Gaussian CDF between the false-alarm rate and one less the lapse rate, and what disturbs it.

    - Drowsy: a spell starts at `spell_rate` a question and lasts `spell_questions` on average. In it the
      answer is yes at `spell_yes_rate`, whatever is played.
    - Tiring: every 60 questions the tone needs `tiring_db` more, and the spread grows by half of that.
    - Tinnitus passes for the tone at up to `tinnitus_rate`, the more the nearer the last tone was to it.
    - Beats with a noise that lies close around the tone make it up to `beats_db` easier to hear.
    - A noise of the kind `confused_by` passes for the tone at up to `confusion_rate`, when well audible.
    - In a noise the spread is at least `spread_in_noise_db`.
    """

    spread_db: float = 3.0
    false_alarm_rate: float = 0.01
    lapse_rate: float = 0.01
    spell_rate: float = 0.0
    spell_questions: float = 6.0
    spell_yes_rate: float = 0.0
    tiring_db: float = 0.0
    tinnitus_hz: float = 4000.0
    tinnitus_rate: float = 0.0
    beats_db: float = 0.0
    confusion_rate: float = 0.0
    confused_by: Literal["any", "narrow", "wide", "low", "high"] = "any"
    spread_in_noise_db: float = 0.0

    def decide(self, margin_db: float, rng: np.random.Generator) -> bool:
        """Yes or no, to a tone that is this far above its threshold."""
        return bool(
            rng.random() < psychometric(margin_db, self.spread_db, self.false_alarm_rate, self.lapse_rate)
        )


class SimulatedPatient(DirectListener):
    """Listens at whichever living place, in either ear, serves best. A missing ear is deaf."""

    def __init__(
        self,
        ears: dict[Ear, SimulatedEar],
        habits: Habits,
        rng: np.random.Generator,
        interaural_attenuation_db: float = 50.0,
    ) -> None:
        self._ears: dict[Ear, _Hearing] = {}
        for side, ear in ears.items():
            twin = self._ears.get(OTHER[side])
            self._ears[side] = twin if twin and twin.ear == ear else _Hearing(ear)
        self._habits = habits
        self._rng = rng
        self._leak = float(to_power(-interaural_attenuation_db))
        self._questions = 0
        self._dozing = False
        self._expected_hz = 1000.0

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        habits, rng = self._habits, self._rng
        tired_db = habits.tiring_db * self._questions / _TIRED_AFTER
        self._questions += 1
        if habits.spell_rate:
            self._dozing ^= rng.random() < (1 / habits.spell_questions if self._dozing else habits.spell_rate)
            if self._dozing:
                return bool(rng.random() < habits.spell_yes_rate)
        if (mistaken := self._tinnitus(heard) + self._confusion(heard)) and rng.random() < mistaken:
            return True
        if tired_db:
            habits = replace(habits, spread_db=habits.spread_db + tired_db / 2)
        if habits.spread_in_noise_db and any(
            each.tone_power and each.noise_power.any() for each in heard.values()
        ):
            habits = replace(habits, spread_db=max(habits.spread_db, habits.spread_in_noise_db))
        return habits.decide(self.margin_db(heard) - tired_db, rng)

    def margin_db(self, heard: dict[Ear, Heard]) -> float:
        """How far the tone is above its threshold in this sound."""
        best_db = -np.inf
        if any(sound.tone_power for sound in heard.values()):
            for ear in sorted(self._ears, key=lambda ear: -heard[ear].tone_power):
                hearing, sound = self._ears[ear], self._in_cochlea(ear, heard)
                # An ear that would do no better even in quiet is spared the work on the noise.
                if best_db == -np.inf or hearing.margin_db(sound.without_noise()) > best_db:
                    best_db = max(best_db, hearing.margin_db(sound, self._habits.beats_db))
        return best_db

    def threshold_db_hl(self, ear: Ear, freq_hz: float, bone: bool = False) -> float:
        """That ear's own threshold in quiet, or the end of the range that it lies beyond."""
        hearing, map_db = self._ears[ear], float(map_db_spl(freq_hz))

        def margin_db(level_db_hl: float) -> float:
            tone = Heard.tone(freq_hz, level_db_hl + map_db)
            return hearing.margin_db(tone if bone else tone.filtered(hearing.conduction))

        low, high = _THRESHOLD_RANGE_DB_HL
        if margin_db(high) < 0:
            return high
        return low if margin_db(low) > 0 else float(brentq(margin_db, low, high, xtol=0.02))

    def _in_cochlea(self, ear: Ear, heard: dict[Ear, Heard]) -> Heard:
        both = heard[ear].filtered(self._ears[ear].conduction) + heard[OTHER[ear]].scaled(self._leak)
        return replace(heard[ear], noise_power=both.noise_power) if heard[ear].by_bone else both

    def _tinnitus(self, heard: dict[Ear, Heard]) -> float:
        if not self._habits.tinnitus_rate:
            return 0.0
        self._expected_hz = next((s.tone_hz for s in heard.values() if s.tone_power), self._expected_hz)
        apart_cam = to_cam(self._expected_hz) - to_cam(self._habits.tinnitus_hz)
        return self._habits.tinnitus_rate * float(_bell(apart_cam / _TINNITUS_CAM))

    def _confusion(self, heard: dict[Ear, Heard]) -> float:
        """Goes by the right ear, which is the one that the cohorts and the demo examine."""
        power = heard["right"].noise_power
        if not (self._habits.confusion_rate and power.any()):
            return 0.0
        peak = power.argmax()
        near_peak = power[np.abs(BAND_CAM - BAND_CAM[peak]) <= _NARROW_CAM].sum()
        as_tone = Heard.tone(BAND_HZ[peak], float(to_db(near_peak))).filtered(self._ears["right"].conduction)
        audible = np.clip(self._ears["right"].margin_db(as_tone) / _TONE_LIKE_DB_SL, 0, 1)
        narrow = np.cov(BAND_CAM, aweights=power * (power > power[peak] / 10), ddof=0) < 1
        low = BAND_HZ[peak] < _LOW_NOISE_HZ
        kinds = {"any": True, "narrow": narrow, "wide": not narrow, "low": low, "high": not low}
        return float(self._habits.confusion_rate * audible * kinds[self._habits.confused_by])


def _bell(distance: Floats) -> Floats:
    return np.asarray(np.exp(-(distance**2) / 2))


def _over_log_hz(freq_hz: Floats, values: dict[float, float]) -> Floats:
    freqs_hz = sorted(values)
    return np.asarray(np.interp(np.log(freq_hz), np.log(freqs_hz), [values[f] for f in freqs_hz]))


def _living_places_cam(ear: SimulatedEar) -> Floats:
    """A place lies exactly on each edge."""
    if len(ear.dead_hz) > 1:
        low_cam, high_cam = to_cam([ear.dead_hz[0][1], ear.dead_hz[1][0]])
        return np.linspace(low_cam, high_cam, 2 + int((high_cam - low_cam) / _PLACE_STEP_CAM))
    parts = []
    if ear.edge_hz or not ear.upper_edge_hz:
        top_cam = float(to_cam(ear.edge_hz)) if ear.edge_hz else _HIGHEST_PLACE_CAM
        parts.append(np.arange(top_cam, _LOWEST_PLACE_CAM, -_PLACE_STEP_CAM))
    if ear.upper_edge_hz:
        parts.append(np.arange(float(to_cam(ear.upper_edge_hz)), _HIGHEST_PLACE_CAM, _PLACE_STEP_CAM))
    return np.concatenate([part[: 1 if ear.edge_only else None] for part in parts])


class _Hearing:
    def __init__(self, ear: SimulatedEar) -> None:
        self.ear = ear
        place_hz = to_hz(_living_places_cam(ear))
        loss_db = _over_log_hz(place_hz, ear.loss_db)
        places = place_hz, loss_db, np.clip(ear.ohc_share * loss_db, 0, max_ohc_loss_db(place_hz))
        self._cochlea: Cochlea
        if ear.cochlea == "roex":
            self._cochlea = RoexCochlea(*places, ear.lower_factor, ear.upper_factor, ear.rule)
        elif ear.cochlea == "measured":
            self._cochlea = MeasuredCochlea(place_hz, loss_db, ear.filters or {})
        elif ear.cochlea == "chen":
            self._cochlea = ChenCochlea(*places)
        else:
            bank = DrnlCochlea if ear.cochlea == "drnl" else GammachirpCochlea
            self._cochlea = bank(*places, width=(ear.lower_factor * ear.upper_factor) ** -0.5)
        self._efficiency = to_power(self._cochlea.efficiency_db + ear.efficiency_db)
        self.conduction = to_power(-_over_log_hz(BAND_HZ, ear.conductive_db or {1000: 0.0}))
        ripple_db = ear.ripple_db or {0.0: 0.0}
        self._ripple = to_power(np.interp(BAND_CAM, list(ripple_db), list(ripple_db.values())))

    def margin_db(self, heard: Heard, beats_db: float = 0.0) -> float:
        tone, noise = self._cochlea.excitation(heard.filtered(self._ripple))
        if beats_db and heard.noise_power.any():
            close = heard.noise_power @ _bell((BAND_HZ - heard.tone_hz) / _BEATS_HZ) / heard.noise_power.sum()
            noise = noise * to_power(-beats_db * close)
        combine = np.add if self.ear.powers_add else np.maximum
        return float(to_db((tone / combine(noise * self._efficiency, self._cochlea.threshold)).max()))
