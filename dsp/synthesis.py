"""Waveforms of unit RMS: the pulsed tone, band noise and low-crest TEN.

Noises are made by an inverse FFT with a resolution of 1 Hz, so each is a one-second loop.
"""

from functools import cache

import numpy as np
from scipy import fft

from dsp.noises import TEN_BINS, ten_power_per_hz
from dsp.scales import Floats
from dsp.stimuli import PULSE_GAP_S, RAMP_S, RATE_HZ

_CLIP_AT_RMS = 1.4
_CLIP_PASSES = 200


def frames(duration_s: float) -> int:
    return round(duration_s * RATE_HZ)


@cache
def envelope(length: int) -> Floats:
    """One, between a Hann rise and a Hann fall."""
    ramp = np.sin(np.pi / 2 * (np.arange(frames(RAMP_S)) + 0.5) / frames(RAMP_S)) ** 2
    return np.concatenate([ramp, np.ones(length - 2 * len(ramp)), ramp[::-1]])


def pulse(freq_hz: float, pulse_s: float) -> Floats:
    length = frames(pulse_s)
    return np.asarray(
        np.sqrt(2) * np.sin(2 * np.pi * freq_hz / RATE_HZ * np.arange(length)) * envelope(length)
    )


def pulsed_tone(freq_hz: float, pulse_s: float) -> Floats:
    """Three pulses, with a gap before, between and after them."""
    gap = np.zeros(frames(PULSE_GAP_S))
    return np.concatenate([gap, *[pulse(freq_hz, pulse_s), gap] * 3])


def band_noise(bins: slice, rng: np.random.Generator) -> Floats:
    return _loop(bins, np.exp(2j * np.pi * rng.random(bins.stop - bins.start)))


def low_crest_ten(gain_per_pa: Floats, rng: np.random.Generator) -> Floats:
    """TEN(HL) as pressure at the eardrum, with phases that give it a low crest factor at the card.

    The published algorithm was not to be had. This one clips the waveform that the card will play,
    keeps the new phases, restores the magnitudes and repeats: the spectrum stays exact, and the crest
    factor falls from 12 dB to about 4.
    """
    at_eardrum = np.sqrt(ten_power_per_hz())
    at_card = at_eardrum * gain_per_pa[TEN_BINS]
    phasors = np.exp(2j * np.pi * rng.random(len(at_card)))
    for _ in range(_CLIP_PASSES):
        clipped = np.clip(_loop(TEN_BINS, at_card * phasors), -_CLIP_AT_RMS, _CLIP_AT_RMS)
        spectrum = fft.rfft(clipped)[TEN_BINS]
        phasors = spectrum / np.abs(spectrum)
    return _loop(TEN_BINS, at_eardrum * phasors)


def _loop(bins: slice, components: np.ndarray) -> Floats:
    spectrum = np.zeros(RATE_HZ // 2 + 1, complex)
    spectrum[bins] = components * (RATE_HZ / np.sqrt(2) / np.linalg.norm(components))
    return np.asarray(fft.irfft(spectrum, RATE_HZ))
