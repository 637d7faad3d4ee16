"""The cochlea of Chen, Hu, Glasberg & Moore (2011), which the appliance does not fit.

Each place has a broad passive filter and a sharp active one. The passive filter's output sets the
active one's gain, and outer hair cell loss takes that gain away. Inner hair cell loss changes no
ratio of signal to noise, so here it only sets the threshold.
"""

import numpy as np

from dsp.ear import map_db_spl
from dsp.scales import Floats, to_cam, to_db, to_power
from firmware_app.listeners.cochlea import BAND_HZ, Heard
from model_tables.excitation import roex

_MIDDLE_EAR_DB = {
    20: -33.2, 25: -28.2, 31.5: -23.2, 40: -19.4, 50: -16.3, 63: -13.3, 80: -10.2, 100: -8, 125: -6.1,
    160: -4.7, 200: -3.5, 250: -2.8, 315: -2.4, 400: -1.9, 500: -1.8, 630: -2.1, 750: -2.5, 800: -2.3,
    1000: -2.6, 1250: -3.7, 1500: -5.5, 1600: -6.7, 2000: -11.4, 2500: -14.5, 3000: -11.5, 3150: -11,
    4000: -10.5, 5000: -10.8, 6000: -12.8, 6300: -13.6, 8000: -16.5, 9000: -15.8, 10000: -15,
    11200: -16.9, 12500: -18.8, 14000: -20.7, 15000: -21.9, 16000: -22.3,
}  # fmt: skip


def _middle_ear(freq_hz: Floats) -> Floats:
    return to_power(np.interp(freq_hz, list(_MIDDLE_EAR_DB), list(_MIDDLE_EAR_DB.values())))


def _logistic(u: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-u)))


class ChenCochlea:
    def __init__(self, place_hz: Floats, loss_db: Floats, ohc_loss_db: Floats) -> None:
        self._place_hz = place_hz[:, None]
        self._max_gain_db = np.maximum(place_hz / (0.0191 * place_hz + 1.1) - ohc_loss_db, 0)
        self._band_filters = self._filters(BAND_HZ)
        at_threshold = to_power(loss_db + map_db_spl(place_hz)) * _middle_ear(place_hz)
        self.threshold = at_threshold * (1 + self._gain(at_threshold))
        self.efficiency_db = 6.51 * (to_cam(place_hz) / to_cam(1000) - 1) ** 2 - 1.93

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        """Signal and masker set the gain together, and then pass through the same filter."""
        tone = self._filters(np.array([heard.tone_hz]))[..., 0] * heard.tone_power
        noise = self._band_filters @ heard.noise_power
        gain = self._gain(tone[0] + noise[0])
        return tone[0] + gain * tone[1], noise[0] + gain * noise[1]

    def _filters(self, freq_hz: Floats) -> Floats:
        """Passive and active, by place and frequency, the middle ear included."""
        place_hz = self._place_hz
        below, deviation = freq_hz < place_hz, np.abs(freq_hz / place_hz - 1)
        passive = np.where(below, place_hz / (0.1084 * place_hz + 2.3301), 15.0)
        active = np.where(below, place_hz / (0.0272 * place_hz + 5.4365), 27.9)
        return np.asarray(roex(np.stack([passive, active]) * deviation) * _middle_ear(freq_hz))

    def _gain(self, passive: Floats) -> Floats:
        x_db, most_db = np.maximum(to_db(passive), 0), self._max_gain_db
        share = 1 - _logistic(0.05 * (x_db - 100 + most_db)) + _logistic(0.05 * (most_db - 100))
        return to_power(np.clip(most_db * share - 0.003 * np.maximum(x_db - 30, 0) ** 2, -20, most_db))
