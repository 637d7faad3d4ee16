"""A simulated patient: two cochleae, a skull between them, and a fallible yes or no."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_db, to_hz, to_power
from dsp.stimuli import CHANNEL, EARS, OTHER, Ear
from firmware_app.listeners.chen import ChenCochlea
from firmware_app.listeners.cochlea import BAND_HZ, Cochlea, Heard, analyse
from firmware_app.listeners.roex import RoexCochlea
from model_tables.excitation import Rule, max_ohc_loss_db

_LOWEST_PLACE_CAM = 3.0
_HIGHEST_PLACE_CAM = 35.0
_PLACE_STEP_CAM = 0.25
_THRESHOLD_RANGE_DB_HL = (-30.0, 130.0)


@dataclass(frozen=True)
class SimulatedEar:
    """`loss_db` is the loss of the cochlear place tuned to each frequency, not the audiogram: a tone may
    be heard at another place. Every place above `edge_hz` is dead.

    `efficiency_db` is added to the signal-to-noise ratio that the cochlea needs. `ripple_db` is a gain on
    the way in, by Cam. With `powers_add`, noise and threshold mask together; without, the stronger alone.
    `edge_only` is the paper's assumption that the listener uses no other place.
    """

    loss_db: dict[float, float]
    edge_hz: float | None = None
    cochlea: Literal["roex", "chen"] = "roex"
    ohc_share: float = 0.8
    efficiency_db: float = 0.0
    lower_factor: float = 1.0
    upper_factor: float = 1.0
    rule: Rule = "A"
    ripple_db: dict[float, float] | None = None
    powers_add: bool = False
    edge_only: bool = False


@dataclass(frozen=True)
class Habits:
    """The psychometric function: a Gaussian CDF between the false-alarm rate and one less the lapse rate."""

    spread_db: float = 3.0
    false_alarm_rate: float = 0.01
    lapse_rate: float = 0.01

    def decide(self, margin_db: float, rng: np.random.Generator) -> bool:
        """Yes or no, to a tone that is this far above its threshold."""
        reach = 1 - self.false_alarm_rate - self.lapse_rate
        return bool(rng.random() < self.false_alarm_rate + reach * ndtr(margin_db / self.spread_db))


class Patient:
    """Listens at whichever surviving place, in either ear, serves best. A missing ear is deaf."""

    def __init__(
        self,
        ears: dict[Ear, SimulatedEar],
        habits: Habits,
        rng: np.random.Generator,
        interaural_attenuation_db: float = 50.0,
    ) -> None:
        self._ears = {side: _Hearing(ear) for side, ear in ears.items()}
        self._habits = habits
        self._rng = rng
        self._leak = float(to_power(-interaural_attenuation_db))

    def hears(self, signal_pa: np.ndarray, masker_pa: np.ndarray, rate_hz: int) -> bool:
        margin_db = -np.inf
        if signal_pa.any():
            margin_db = self.margin_db(
                {
                    ear: analyse(signal_pa[:, CHANNEL[ear]], masker_pa[:, CHANNEL[ear]], rate_hz)
                    for ear in EARS
                }
            )
        return self._habits.decide(margin_db, self._rng)

    def margin_db(self, heard: dict[Ear, Heard]) -> float:
        """How far the tone is above its threshold in this sound."""
        return max(
            hearing.margin_db(heard[ear].with_leak(heard[OTHER[ear]], self._leak))
            for ear, hearing in self._ears.items()
        )

    def threshold_db_hl(self, ear: Ear, freq_hz: float) -> float:
        """That ear's own threshold in quiet, or the end of the range that it lies beyond."""
        map_db, quiet = float(map_db_spl(freq_hz)), np.zeros(len(BAND_HZ))

        def margin_db(level_db_hl: float) -> float:
            return self._ears[ear].margin_db(Heard(freq_hz, float(to_power(level_db_hl + map_db)), quiet))

        low, high = _THRESHOLD_RANGE_DB_HL
        if margin_db(high) < 0:
            return high
        return low if margin_db(low) > 0 else float(brentq(margin_db, low, high, xtol=0.02))


class _Hearing:
    def __init__(self, ear: SimulatedEar) -> None:
        self._ear = ear
        top_cam = float(to_cam(ear.edge_hz)) if ear.edge_hz else _HIGHEST_PLACE_CAM
        place_cam = np.arange(top_cam, _LOWEST_PLACE_CAM, -_PLACE_STEP_CAM)[: 1 if ear.edge_only else None]
        place_hz = to_hz(place_cam)
        freqs_hz = sorted(ear.loss_db)
        loss_db = np.interp(np.log(place_hz), np.log(freqs_hz), [ear.loss_db[f] for f in freqs_hz])
        ohc_loss_db = np.clip(ear.ohc_share * loss_db, 0, max_ohc_loss_db(place_hz))
        self._cochlea: Cochlea = (
            ChenCochlea(place_hz, loss_db, ohc_loss_db)
            if ear.cochlea == "chen"
            else RoexCochlea(place_hz, loss_db, ohc_loss_db, ear.lower_factor, ear.upper_factor, ear.rule)
        )
        self._efficiency = to_power(self._cochlea.efficiency_db + ear.efficiency_db)
        self._band_ripple = self._ripple(BAND_HZ)

    def margin_db(self, heard: Heard) -> float:
        tone_power = heard.tone_power * float(self._ripple(np.array(heard.tone_hz)))
        tone, noise = self._cochlea.excitation(
            Heard(heard.tone_hz, tone_power, heard.noise_power * self._band_ripple)
        )
        combine = np.add if self._ear.powers_add else np.maximum
        return float(to_db((tone / combine(noise * self._efficiency, self._cochlea.threshold)).max()))

    def _ripple(self, freq_hz: Floats) -> Floats:
        ripple_db = self._ear.ripple_db or {0.0: 0.0}
        return to_power(np.interp(to_cam(freq_hz), list(ripple_db), list(ripple_db.values())))
