"""What reaches a simulated ear: one tone and the spectrum of a noise.

There are two routes to it, which agree: `analyse` measures a waveform, and `described` works it out from
the sound's description, many times faster.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import fft

from dsp.ear import map_db_spl, ten_density_db
from dsp.noises import band_bins
from dsp.scales import REFERENCE_PA, Floats, to_cam, to_db, to_hz, to_power
from dsp.stimuli import RATE_HZ, Band, Noise, Tone

_BAND_CAM = 0.1  # a tenth of the narrowest filter
_EDGES_CAM = np.arange(1.5, 36.01, _BAND_CAM)
_EDGES_HZ = to_hz(_EDGES_CAM)
BAND_HZ = to_hz(_EDGES_CAM[:-1] + _BAND_CAM / 2)
BAND_CAM = to_cam(BAND_HZ)
_TEN_DENSITY = to_power(ten_density_db(BAND_HZ))

_FRAMES_A_BLOCK = 1200  # 25 ms, so that each pulse has several blocks between its ramps


@dataclass(frozen=True)
class Heard:
    """Powers are re 20 µPa at the eardrum; `noise_power` is by `BAND_HZ`.

    A tone that is `by_bone` has the power of one by air that a sound middle ear would hear as well.
    """

    tone_hz: float
    tone_power: float
    noise_power: Floats
    by_bone: bool = False

    @classmethod
    def tone(cls, freq_hz: float, level_db_spl: float) -> "Heard":
        return cls(freq_hz, float(to_power(level_db_spl)), np.zeros(len(BAND_HZ)))

    @property
    def tone_db_hl(self) -> float:
        return float(to_db(self.tone_power) - map_db_spl(self.tone_hz))

    @property
    def noisy_bands(self) -> slice:
        """From the first band with any noise to speak of, to the last."""
        bands = np.flatnonzero(self.noise_power > 1e-9 * self.noise_power.max())
        return slice(bands[0], bands[-1] + 1) if len(bands) else slice(0, 0)

    def without_noise(self) -> "Heard":
        return Heard(self.tone_hz, self.tone_power, np.zeros(len(BAND_HZ)))

    def scaled(self, gain: float) -> "Heard":
        return Heard(self.tone_hz, gain * self.tone_power, gain * self.noise_power)

    def filtered(self, band_gain: Floats) -> "Heard":
        tone_gain = float(np.interp(self.tone_hz, BAND_HZ, band_gain))
        return Heard(self.tone_hz, tone_gain * self.tone_power, band_gain * self.noise_power)

    def __add__(self, other: "Heard") -> "Heard":
        tone_hz = self.tone_hz if self.tone_power else other.tone_hz
        return Heard(tone_hz, self.tone_power + other.tone_power, self.noise_power + other.noise_power)


def described(tone: Tone | None, noises: Iterable[Noise]) -> Heard:
    noise_power = sum(map(_spectrum, noises), np.zeros(len(BAND_HZ)))
    if tone is None:
        return Heard(1000.0, 0.0, noise_power)
    return Heard(tone.freq_hz, float(to_power(tone.level_db_hl + map_db_spl(tone.freq_hz))), noise_power)


def _spectrum(noise: Noise) -> Floats:
    bins = band_bins(noise)
    edges_hz = np.clip(_EDGES_HZ, bins.start - 0.5, bins.stop - 0.5)
    width_hz = edges_hz[1:] - edges_hz[:-1]
    if isinstance(noise, Band):
        return np.asarray(width_hz * to_power(noise.level_db_spl) / (bins.stop - bins.start))
    return np.asarray(width_hz * _TEN_DENSITY * to_power(noise.level_db_hl))


def analyse(signal_pa: Floats, masker_pa: Floats, rate_hz: int = RATE_HZ) -> Heard:
    """One ear's tone, at the level of its steady part, and its noise."""
    size = fft.next_fast_len(len(signal_pa), real=True)
    tone_hz, tone_power, noise_power = 1000.0, 0.0, np.zeros(len(BAND_HZ))
    if signal_pa.any():
        tone_hz = float(np.abs(fft.rfft(signal_pa.astype(np.float32), size)).argmax() * rate_hz / size)
        whole = len(signal_pa) // _FRAMES_A_BLOCK * _FRAMES_A_BLOCK
        blocks = np.mean(signal_pa[:whole].reshape(-1, _FRAMES_A_BLOCK) ** 2, axis=1)
        tone_power = float(np.median(blocks[blocks > 0.8 * blocks.max()])) / REFERENCE_PA**2
    if masker_pa.any():
        power = np.abs(fft.rfft(masker_pa.astype(np.float32), size)) ** 2
        summed = np.bincount(_band_of_bin(size, rate_hz), power, len(BAND_HZ) + 2)[1:-1]
        noise_power = summed * 2 / (size * len(masker_pa) * REFERENCE_PA**2)
    return Heard(tone_hz, tone_power, noise_power)


@cache
def _band_of_bin(size: int, rate_hz: int) -> np.ndarray:
    return np.asarray(np.searchsorted(_EDGES_HZ, fft.rfftfreq(size, 1 / rate_hz)))
