"""Families of simulated cochlea. Each turns a sound into the power of tone and noise at its living places.

Inner hair cell loss changes no ratio of signal to noise, so in all of them it only sets the threshold.
"""

from abc import ABC, abstractmethod
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from dsp.ear import map_db_spl
from dsp.scales import REFERENCE_PA, Floats, erb_hz, to_cam, to_db, to_power
from dsp.stimuli import Ten
from firmware_app.listeners.heard import BAND_HZ, Heard, described
from model_tables.excitation import Rule, broadening, filter_gains, middle_ear_db, normal_slope, roex

_MIDDLE_EAR = to_power(middle_ear_db(BAND_HZ))


class Cochlea(ABC):
    """Arrays are by living place. `efficiency_db` is the ratio of signal to noise that is just heard."""

    threshold: Floats
    efficiency_db: Floats

    @abstractmethod
    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        """The power of the tone and of the noise."""


@cache
def _around_each_band() -> Floats:
    """The filters that give the level per ERB_N."""
    return roex(np.abs(BAND_HZ / BAND_HZ[:, None] - 1) * normal_slope(BAND_HZ)[:, None])


def _at_threshold(place_hz: Floats, loss_db: Floats) -> Floats:
    return to_power(loss_db + map_db_spl(place_hz) + middle_ear_db(place_hz))


class RoexCochlea(Cochlea):
    """Moore & Glasberg (2004), computed directly, with slopes of its own."""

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
        self.threshold = _at_threshold(place_hz, loss_db)
        self.efficiency_db = np.zeros(len(place_hz))

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        heard = heard.filtered(_MIDDLE_EAR)
        bands = heard.noisy_bands
        power = heard.noise_power[bands]
        per_erb_db = to_db(np.append(heard.tone_power, _around_each_band()[bands, bands] @ power))
        freq_hz = np.append(heard.tone_hz, BAND_HZ[bands])
        gains = filter_gains(self._place_hz, freq_hz, per_erb_db, self._lower, self._upper, self._rule)
        return gains[:, 0] * heard.tone_power, gains[:, 1:] @ power


_CHEN_MIDDLE_EAR_DB = {
    20: -33.2, 25: -28.2, 31.5: -23.2, 40: -19.4, 50: -16.3, 63: -13.3, 80: -10.2, 100: -8, 125: -6.1,
    160: -4.7, 200: -3.5, 250: -2.8, 315: -2.4, 400: -1.9, 500: -1.8, 630: -2.1, 750: -2.5, 800: -2.3,
    1000: -2.6, 1250: -3.7, 1500: -5.5, 1600: -6.7, 2000: -11.4, 2500: -14.5, 3000: -11.5, 3150: -11,
    4000: -10.5, 5000: -10.8, 6000: -12.8, 6300: -13.6, 8000: -16.5, 9000: -15.8, 10000: -15,
    11200: -16.9, 12500: -18.8, 14000: -20.7, 15000: -21.9, 16000: -22.3,
}  # fmt: skip


def _chen_middle_ear(freq_hz: Floats) -> Floats:
    return to_power(np.interp(freq_hz, list(_CHEN_MIDDLE_EAR_DB), list(_CHEN_MIDDLE_EAR_DB.values())))


class ChenCochlea(Cochlea):
    """Chen, Hu, Glasberg & Moore (2011), with the constants of Chen's code in the Auditory Modeling Toolbox.

    Each place has a broad passive filter and a sharp active one. The passive filter's output sets the
    active one's gain, and outer hair cell loss takes that gain away.
    """

    def __init__(self, place_hz: Floats, loss_db: Floats, ohc_loss_db: Floats) -> None:
        self._place_hz = place_hz[:, None]
        self._max_gain_db = np.maximum(place_hz / (0.0191 * place_hz + 1.1) - ohc_loss_db, 0)
        self._band_filters = self._filters(BAND_HZ)
        at_threshold = to_power(loss_db + map_db_spl(place_hz)) * _chen_middle_ear(place_hz)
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
        return np.asarray(roex(np.stack([passive, active]) * deviation) * _chen_middle_ear(freq_hz))

    def _gain(self, passive: Floats) -> Floats:
        x_db, most_db = np.maximum(to_db(passive), 0), self._max_gain_db
        share = 1 - expit(0.05 * (x_db - 100 + most_db)) + expit(0.05 * (most_db - 100))
        return to_power(np.clip(most_db * share - 0.003 * np.maximum(x_db - 30, 0) ** 2, -20, most_db))


class CompressiveBank(Cochlea):
    """A filter bank in which the power through a first filter, its drive, sets each filter's shape.

    Damage and level move such a filter's peak. A place is named, as an edge is in the clinic, by the
    frequency that it now hears best, so each filter is shifted until it peaks there at its threshold.
    Excitation is referred back to the input at that frequency, so a margin is in dB of sound.
    `width` multiplies the bandwidths.
    """

    _NEAR = 2 ** np.linspace(-0.6, 0.6, 97)
    _SHIFTS = 5

    def __init__(self, place_hz: Floats, loss_db: Floats, ohc_loss_db: Floats, width: float = 1.0) -> None:
        self.ohc_loss_db, self.width = ohc_loss_db[:, None], width
        self.threshold = _at_threshold(place_hz, loss_db)
        self.efficiency_db = np.zeros(len(place_hz))
        best_hz = place_hz[:, None]
        self.centre_hz = best_hz
        for _ in range(self._SHIFTS):
            drive = self.fixed(best_hz)[0] * self.threshold[:, None]
            peak = self.gains(self.fixed(best_hz * self._NEAR), drive).argmax(axis=1)
            self.centre_hz = self.centre_hz / self._NEAR[peak, None]
        self._at_best = self.fixed(best_hz)
        self._at_bands = self.fixed(BAND_HZ[None])

    @abstractmethod
    def fixed(self, freq_hz: Floats) -> Floats:
        """What does not depend on level, by part, place and frequency. Part 0 is the first filter."""

    @abstractmethod
    def gains(self, fixed: Floats, drive: Floats) -> Floats:
        """The power gain by place and frequency."""

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        heard = heard.filtered(_MIDDLE_EAR)
        bands = heard.noisy_bands
        power = np.concatenate([[0.0, heard.tone_power], heard.noise_power[bands]])
        at_tone = self.fixed(np.array([[heard.tone_hz]]))
        fixed = np.concatenate([self._at_best, at_tone, self._at_bands[..., bands]], axis=-1)
        gains = self.gains(fixed, (fixed[0] @ power)[:, None])
        return gains[:, 1] * heard.tone_power / gains[:, 0], gains[:, 2:] @ power[2:] / gains[:, 0]


class GammachirpCochlea(CompressiveBank):
    """The compressive gammachirp: a passive gammachirp, then a high-pass step that rises with level.

    The constants are those of Patterson, Unoki & Irino (2003), from Irino's filterbank (GCFB v2.34). As
    there, outer hair cell loss flattens the step, and the gain at 100 dB is kept.
    """

    _ORDER, _B1, _C1, _B2, _C2 = 4, 1.81, -2.96, 2.17, 2.20
    _RATIO, _RATIO_PER_DB, _PASSIVE_DB = 0.466, 0.0109, 100.0

    def fixed(self, freq_hz: Floats) -> Floats:
        tangent = (freq_hz - self.centre_hz) / (self._B1 * self.width * erb_hz(self.centre_hz))
        passive = self._chirp(tangent) / self._chirp(np.array(self._C1 / self._ORDER))
        return np.stack(np.broadcast_arrays(passive, freq_hz))

    def gains(self, fixed: Floats, drive: Floats) -> Floats:
        passive, freq_hz = fixed
        peak_hz = self.centre_hz + self._C1 / self._ORDER * self._B1 * self.width * erb_hz(self.centre_hz)

        def step(at_hz: Floats, level_db: Floats | float) -> Floats:
            middle_hz = (self._RATIO + self._RATIO_PER_DB * level_db) * peak_hz
            return np.asarray(np.arctan((at_hz - middle_hz) / (self._B2 * self.width * erb_hz(middle_hz))))

        loud = step(peak_hz, self._PASSIVE_DB)
        most_db = to_db(np.exp(2 * self._C2 * (step(peak_hz, 0.0) - loud)))
        health = np.maximum(1 - self.ohc_loss_db / most_db, 0)
        now = step(freq_hz, np.clip(to_db(drive), 0, self._PASSIVE_DB))
        return np.asarray(passive * np.exp(2 * self._C2 * health * (now - loud)))

    def _chirp(self, tangent: Floats) -> Floats:
        return np.asarray(np.exp(2 * self._C1 * np.arctan(tangent)) / (1 + tangent**2) ** self._ORDER)


# Each is 10^p0 * CF^m. Lopez-Poveda & Meddis's regression, from the Auditory Modeling Toolbox.
_LINEAR_HZ, _LINEAR_WIDTH_HZ, _LINEAR_GAIN = (-0.06762, 1.01679), (0.03728, 0.78563), (4.20405, -0.47909)
_ACTIVE_HZ, _ACTIVE_WIDTH_HZ = (-0.05252, 1.01650), (-0.03193, 0.77426)
_A, _B, _EXPONENT = (1.40298, 0.81916), (1.61912, -0.81867), 0.25
_STAPES_M_S_PER_PA = 1.4e-4  # as in the Brian simulator's DRNL


class DrnlCochlea(CompressiveBank):
    """The dual-resonance nonlinear cochlea of Lopez-Poveda & Meddis (2001). No method is tuned on it.

    Each place sums the power of a linear path and a compressive one. (With their phases, a damaged place can
    have two peaks, and an edge no one frequency.) The compression is taken as one gain, set by the power that
    reaches it. Outer hair cell loss lowers that path's gain for quiet sounds.
    """

    def fixed(self, freq_hz: Floats) -> Floats:
        band, low = self._sections(freq_hz, _LINEAR_HZ, _LINEAR_WIDTH_HZ)
        linear = self._value(_LINEAR_GAIN) ** 2 * band**2 * low**4
        band, low = self._sections(freq_hz, _ACTIVE_HZ, _ACTIVE_WIDTH_HZ)
        return np.stack([band**3, linear, band**6 * low**3])

    def gains(self, fixed: Floats, drive: Floats) -> Floats:
        peak_m_s = np.sqrt(2 * drive + 1e-30) * REFERENCE_PA * _STAPES_M_S_PER_PA
        quiet = self._value(_A) * to_power(-self.ohc_loss_db / 2)
        gain = np.minimum(quiet, self._value(_B) * peak_m_s ** (_EXPONENT - 1))
        return np.asarray(fixed[1] + gain**2 * fixed[2])

    def _value(self, regression: tuple[float, float]) -> Floats:
        return np.asarray(10 ** regression[0] * self.centre_hz ** regression[1])

    def _sections(
        self, freq_hz: Floats, centre: tuple[float, float], width: tuple[float, float]
    ) -> tuple[Floats, Floats]:
        """Power gains: a first-order gammatone, and a second-order Butterworth low-pass at its centre."""
        centre_hz = self._value(centre)
        s, damping = 1j * freq_hz / centre_hz, self.width * self._value(width) / centre_hz
        at_centre = (1j + damping) / ((1j + damping) ** 2 + 1)
        return abs((s + damping) / ((s + damping) ** 2 + 1) / at_centre) ** 2, 1 / (1 + s.imag**4)


LOWEST_RATIO, HIGHEST_RATIO = 0.5, 1.6
"""The maskers of the measured curves, as ratios to the probe's frequency."""


class MeasuredFilter(NamedTuple):
    """Each skirt is a power law, with its attenuation where the measured range ends and a tail begins."""

    lower_db: float
    lower_power: float
    upper_db: float
    upper_power: float
    tail_db_an_octave: float = 40.0


class MeasuredCochlea(Cochlea):
    """The filters of a person's tuning curves, which do not change with level, between their probes.

    At an efficiency of 0, each place's threshold in a TEN is the TEN's level.
    """

    def __init__(self, place_hz: Floats, loss_db: Floats, filters: dict[float, MeasuredFilter]) -> None:
        self._place_hz = place_hz[:, None]
        probes_hz = sorted(filters)
        figures = np.log([filters[probe_hz] for probe_hz in probes_hz]).T
        self._figures = [
            np.exp(np.interp(np.log(self._place_hz), np.log(probes_hz), each)) for each in figures
        ]
        self._bands = self._gains(BAND_HZ)
        at_0_db_hl = map_db_spl(place_hz) + middle_ear_db(place_hz)
        self.threshold = to_power(loss_db + at_0_db_hl)
        wide_ten = described(None, [Ten(0.0, 50.0, 10_000.0)])
        self.efficiency_db = at_0_db_hl - to_db(self.excitation(wide_ten)[1])

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        tone_gain = self._gains(np.array([heard.tone_hz]))[:, 0]
        return tone_gain * heard.tone_power, self._bands @ heard.noise_power

    def _gains(self, freq_hz: Floats) -> Floats:
        lower_db, lower_power, upper_db, upper_power, tail_db = self._figures
        ratio = freq_hz / self._place_hz
        within = np.clip(ratio, LOWEST_RATIO, HIGHEST_RATIO)
        down_db = lower_db * (np.maximum(1 - within, 0) / (1 - LOWEST_RATIO)) ** lower_power
        down_db += upper_db * (np.maximum(within - 1, 0) / (HIGHEST_RATIO - 1)) ** upper_power
        return to_power(middle_ear_db(freq_hz) - down_db - tail_db * np.abs(np.log2(ratio / within)))
