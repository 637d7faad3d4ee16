"""Facts about the normal ear that turn dB HL into pressure, and pressure into exposure."""

import numpy as np
from numpy.typing import ArrayLike

from dsp.scales import Floats, curve_through, erb_hz, to_db
from dsp.stimuli import Tone

# Minimum audible pressure, dB SPL at the eardrum: the table in the audiogram code of the paper's
# authors (cambridge-mlg/BALaudiogram, after Glasberg & Moore 2006).
map_db_spl = curve_through({
    125: 23.2, 250: 13.3, 500: 7, 750: 5.9, 1000: 5.7, 1500: 9, 2000: 11.6, 3000: 10.3, 4000: 9.7,
    6000: 13.1, 8000: 15.3,
})  # fmt: skip

# ANSI S3.4-2007.
diffuse_field_to_eardrum_db = curve_through({
    20: 0, 25: 0, 31.5: 0, 40: 0, 50: 0, 63: 0, 80: 0, 100: 0, 125: 0.1, 160: 0.3, 200: 0.4, 250: 0.5,
    315: 1, 400: 1.6, 500: 1.7, 630: 2.2, 750: 2.7, 800: 2.9, 1000: 3.8, 1250: 5.3, 1500: 6.8,
    1600: 7.2, 2000: 10.2, 2500: 14.9, 3000: 14.5, 3150: 14.4, 4000: 12.7, 5000: 10.8, 6000: 8.9,
    6300: 8.7, 8000: 8.5, 9000: 6.2, 10000: 5, 11200: 4.5, 12500: 4, 14000: 3.3, 15000: 2.6, 16000: 2,
})  # fmt: skip

# K, the signal-to-noise ratio at the auditory filter's output at masked threshold
# (Moore, Glasberg & Baer 1997, figure 9).
_K_DB = {
    50: 13.5, 63: 10, 80: 7.2, 100: 4.9, 125: 3.1, 160: 1.6, 200: 0.4, 250: -0.4, 315: -1.2, 400: -1.85,
    500: -2.4, 630: -2.7, 750: -2.85, 800: -2.9, 1000: -3,
}  # fmt: skip


def ten_density_db(freq_hz: ArrayLike) -> Floats:
    """Spectrum level, in dB SPL per Hz at the eardrum, of a TEN(HL) of 0 dB HL per ERB_N."""
    freq_hz = np.asarray(freq_hz)
    k_db = np.interp(freq_hz, list(_K_DB), list(_K_DB.values()))
    return np.asarray(map_db_spl(freq_hz) - to_db(erb_hz(freq_hz)) - (k_db + 3))


def tone_db_spl(tone: Tone) -> float:
    return tone.level_db_hl + float(map_db_spl(tone.freq_hz))
