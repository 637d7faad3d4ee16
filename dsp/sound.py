"""Rendered sound: pressure at the two eardrums, and the measures that the ceiling is set in."""

import math
from dataclasses import dataclass

import numpy as np

from dsp.scales import Floats
from dsp.stimuli import RATE_HZ

WINDOW_FRAMES = round(0.85 * RATE_HZ)
"""Noise is measured over the length of the paper's interval."""


@dataclass(frozen=True)
class Sound:
    """Pascals, `(frames, 2)`, left then right. `intervals` are the frames that a cue light marks.

    `by_bone` is the vibrator's wave, on the same scale: an RMS of 20 µPa is 0 dB HL.
    """

    signal_pa: Floats
    masker_pa: Floats
    intervals: tuple[slice, ...] = ()
    by_bone: Floats | None = None

    @property
    def duration_s(self) -> float:
        return len(self.signal_pa) / RATE_HZ


def silence(length: int) -> Floats:
    """Two channels, each of which lies whole in memory."""
    return np.zeros((length, 2), order="F")


def at_rate(wave: Floats, rate_hz: int) -> Floats:
    """Resampled through its spectrum, which is exact for a sound that starts and ends in silence."""
    if rate_hz == RATE_HZ:
        return wave
    step = RATE_HZ // math.gcd(RATE_HZ, rate_hz)
    length = step * math.ceil(len(wave) / step)
    new_length = length * rate_hz // RATE_HZ
    spectrum = np.fft.rfft(wave, length, axis=0)
    return np.asarray(np.fft.irfft(spectrum, new_length, axis=0) * new_length / length)


def peak(wave: Floats) -> float:
    return float(max(wave.max(), -wave.min()))


def loudest_rms(wave: Floats, window: int = WINDOW_FRAMES) -> float:
    """The highest RMS in any window, or that of the whole if it is shorter."""
    if len(wave) <= window:
        return float(np.sqrt(wave @ wave / len(wave)))
    energy = np.zeros(len(wave) + 1)
    np.cumsum(np.square(wave, out=energy[1:]), out=energy[1:])
    return float(np.sqrt((energy[window:] - energy[:-window]).max() / window))
