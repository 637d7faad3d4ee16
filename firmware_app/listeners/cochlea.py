"""What a simulated cochlea is given: the spectrum of the rendered sound, and nothing else."""

from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np
from scipy import fft

from dsp.scales import REFERENCE_PA, Floats, to_cam, to_hz

_BAND_CAM = 0.1
_EDGES_CAM = np.arange(1.5, 36.01, _BAND_CAM)
BAND_HZ = to_hz(_EDGES_CAM[:-1] + _BAND_CAM / 2)

_FRAMES_A_BLOCK = 1200


@dataclass(frozen=True)
class Heard:
    """Powers are re 20 µPa at the eardrum; `noise_power` is by `BAND_HZ`."""

    tone_hz: float
    tone_power: float
    noise_power: Floats

    def with_leak(self, other: "Heard", gain: float) -> "Heard":
        """This ear's sound, with what the skull carries over from the other."""
        tone_hz = self.tone_hz if self.tone_power else other.tone_hz
        return Heard(
            tone_hz, self.tone_power + gain * other.tone_power, self.noise_power + gain * other.noise_power
        )


class Cochlea(Protocol):
    """Arrays are by surviving place. `efficiency_db` is the ratio of signal to noise that is just heard."""

    @property
    def threshold(self) -> Floats: ...

    @property
    def efficiency_db(self) -> Floats: ...

    def excitation(self, heard: Heard) -> tuple[Floats, Floats]:
        """The power of the tone and of the noise."""


def analyse(signal_pa: Floats, masker_pa: Floats, rate_hz: int) -> Heard:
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
    return np.searchsorted(_EDGES_CAM, to_cam(fft.rfftfreq(size, 1 / rate_hz)))
