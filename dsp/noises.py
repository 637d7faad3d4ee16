"""The spectra and overall levels of the noises, at the eardrum."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from dsp.ear import ten_density_db
from dsp.scales import Floats, erb_hz, to_db, to_power
from dsp.stimuli import TEN_HIGH_HZ, TEN_LOW_HZ, Band, Noise

TEN_BINS = slice(round(TEN_LOW_HZ), round(TEN_HIGH_HZ) + 1)


@cache
def ten_power_per_hz() -> Floats:
    """A TEN(HL) of 0 dB HL per ERB_N at each frequency of `TEN_BINS`, as power re 20 µPa."""
    return to_power(ten_density_db(np.arange(TEN_BINS.start, TEN_BINS.stop)))


@cache
def ten_overall_db() -> float:
    """How far a TEN's overall dB SPL lies above its dB HL per ERB_N."""
    return float(to_db(ten_power_per_hz().sum()))


def band_bins(band: Band) -> slice:
    """The 1 Hz components that make up a band."""
    return slice(max(1, round(band.low_hz)), round(band.high_hz) + 1)


def masker_band(centre_hz: float, level_db_spl: float) -> Band:
    """The Smart DRT's masker: one ERB_N or 200 Hz wide, whichever is more, and centred linearly."""
    half_hz = max(200.0, float(erb_hz(centre_hz))) / 2
    return Band(centre_hz - half_hz, centre_hz + half_hz, level_db_spl)


def level_db_spl(noise: Noise) -> float:
    return noise.level_db_spl if isinstance(noise, Band) else noise.level_db_hl + ten_overall_db()


def summed_db_spl(noises: Iterable[Noise]) -> float:
    return float(to_db(sum(10 ** (level_db_spl(noise) / 10) for noise in noises)))
