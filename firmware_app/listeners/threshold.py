"""A listener who is no more than an audiogram. No cochlea limits how steep that can be."""

import numpy as np

from dsp.ear import map_db_spl
from dsp.scales import to_db
from dsp.stimuli import CHANNEL, Ear
from firmware_app.listeners.cochlea import analyse
from firmware_app.listeners.patient import Habits


class ThresholdListener:
    """Hears with one ear and ignores every noise. Thresholds are joined by lines over log frequency."""

    def __init__(
        self,
        thresholds_db_hl: dict[float, float],
        habits: Habits,
        rng: np.random.Generator,
        ear: Ear = "right",
    ) -> None:
        self._octaves = np.log2(sorted(thresholds_db_hl))
        self._levels_db_hl = [thresholds_db_hl[freq_hz] for freq_hz in sorted(thresholds_db_hl)]
        self._habits = habits
        self._rng = rng
        self._channel = CHANNEL[ear]

    def threshold_db_hl(self, freq_hz: float) -> float:
        return float(np.interp(np.log2(freq_hz), self._octaves, self._levels_db_hl))

    def hears(self, signal_pa: np.ndarray, masker_pa: np.ndarray, rate_hz: int) -> bool:
        heard = analyse(signal_pa[:, self._channel], np.zeros(1), rate_hz)
        if not heard.tone_power:
            return self._habits.decide(-np.inf, self._rng)
        level_db_hl = float(to_db(heard.tone_power) - map_db_spl(heard.tone_hz))
        return self._habits.decide(level_db_hl - self.threshold_db_hl(heard.tone_hz), self._rng)
