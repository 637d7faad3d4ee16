"""The spectra and overall levels of the noises, at the eardrum."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from dsp.ear import ten_density_db
from dsp.scales import Floats, erb_hz, to_db, to_power
from dsp.stimuli import RATE_HZ, Band, Noise, Ten

_WHOLE_TEN = Ten(0.0)
_TEN_SPECTRUM = to_power(ten_density_db(np.arange(RATE_HZ // 2 + 1)))


def band_bins(noise: Noise) -> slice:
    """The 1 Hz components that make up a noise."""
    return slice(max(1, round(noise.low_hz)), round(noise.high_hz) + 1)


def ten_power_per_hz(ten: Ten = _WHOLE_TEN) -> Floats:
    """This TEN(HL) at 0 dB HL per ERB_N, at each of its `band_bins`, as power re 20 µPa."""
    return _TEN_SPECTRUM[band_bins(ten)]


def ten_overall_db(ten: Ten = _WHOLE_TEN) -> float:
    """How far a TEN's overall dB SPL lies above its dB HL per ERB_N."""
    return float(to_db(ten_power_per_hz(ten).sum()))


def masker_edges_hz(centre_hz: ArrayLike) -> tuple[Floats, Floats]:
    """The Smart DRT's masker: one ERB_N or 200 Hz wide, whichever is more, and centred linearly."""
    half_hz = np.maximum(200.0, erb_hz(centre_hz)) / 2
    return np.subtract(centre_hz, half_hz), np.add(centre_hz, half_hz)


def masker_band(centre_hz: float, level_db_spl: float) -> Band:
    low_hz, high_hz = masker_edges_hz(centre_hz)
    return Band(float(low_hz), float(high_hz), level_db_spl)


def level_db_spl(noise: Noise) -> float:
    return noise.level_db_spl if isinstance(noise, Band) else noise.level_db_hl + ten_overall_db(noise)


def summed_db_spl(noises: Iterable[Noise]) -> float:
    return float(to_db(sum(10 ** (level_db_spl(noise) / 10) for noise in noises)))
