"""The cochlea of Moore & Glasberg (2004), computed directly, with slopes of its own."""

from functools import cache

import numpy as np

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_db, to_power
from firmware_app.listeners.cochlea import BAND_HZ, Heard
from model_tables.excitation import Rule, broadening, filter_gains, middle_ear_db, normal_slope, roex

_NEGLIGIBLE = 1e-9


@cache
def _bands() -> tuple[Floats, Floats]:
    """The middle ear's gain in each band, and the filters that give the level per ERB_N around each."""
    around = roex(np.abs(BAND_HZ / BAND_HZ[:, None] - 1) * normal_slope(BAND_HZ)[:, None])
    return to_power(middle_ear_db(BAND_HZ)), around


class RoexCochlea:
    def __init__(
        self,
        place_hz: Floats,
        loss_db: Floats,
        ohc_loss_db: Floats,
        lower_factor: float = 1.0,
        upper_factor: float = 1.0,
        rule: Rule = "A",
    ) -> None:
        self._place_hz = place_hz
        self._lower = lower_factor / broadening(place_hz, ohc_loss_db)
        self._upper = upper_factor / broadening(place_hz, ohc_loss_db)
        self._rule = rule
        self.threshold = to_power(loss_db + map_db_spl(place_hz) + middle_ear_db(place_hz))
        self.efficiency_db = np.zeros(len(place_hz))

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        tone_power = heard.tone_power * to_power(middle_ear_db([heard.tone_hz]))
        tone = self._gains(np.array([heard.tone_hz]), tone_power) @ tone_power
        middle_ear, around = _bands()
        power = heard.noise_power * middle_ear
        present = power > power.max() * _NEGLIGIBLE
        return tone, self._gains(BAND_HZ[present], (around @ power)[present]) @ power[present]

    def _gains(self, freq_hz: Floats, power_per_erb: Floats) -> Floats:
        return filter_gains(
            self._place_hz, freq_hz, to_db(power_per_erb), self._lower, self._upper, self._rule
        )
