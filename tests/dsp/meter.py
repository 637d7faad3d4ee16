"""An earphone and a sound level meter that share no code with the product: card samples in, levels out."""

import numpy as np
from scipy.interpolate import pchip_interpolate

from dsp.earphones import Reading

RATE = 48_000
FREQS = (250, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000)
MAP = dict(zip(FREQS, (13.3, 7, 5.9, 5.7, 9, 11.6, 10.3, 9.7, 13.1, 15.3), strict=True))
HDA200 = dict(zip(FREQS, (18, 11, 6, 5.5, 5.5, 4.5, 2.5, 9.5, 17, 17.5), strict=True))
HDA200 = dict(sorted((HDA200 | {400: 13.5, 630: 8, 1250: 6, 2500: 3, 3150: 4, 5000: 14}).items()))
FULL_SCALE = {
    "left": dict(zip(FREQS, (126, 125, 124, 124, 121, 119, 121, 123, 126, 127), strict=True)),
    "right": dict(zip(FREQS, (122, 123, 125, 126, 125, 124, 122, 122, 123, 125), strict=True)),
}
READINGS = tuple(
    Reading(ear, f, -35.0, spl - 35.0) for ear in FULL_SCALE for f, spl in FULL_SCALE[ear].items()
)


def between(table, freq_hz):
    return pchip_interpolate(list(table), list(table.values()), np.clip(freq_hz, 250, 8000))


def channel(samples, ear):
    return samples[:, 0 if ear == "left" else 1] / 2**23


def dbfs(wave):
    return 10 * np.log10(2 * np.mean(wave**2))


def spectrum(wave):
    """Frequencies, and the power at each re a full-scale sine."""
    return np.fft.rfftfreq(len(wave), 1 / RATE), 4 * np.abs(np.fft.rfft(wave)) ** 2 / len(wave) ** 2


def hearing_level_spectrum(wave, ear):
    freq_hz, power = spectrum(wave)
    return freq_hz, power * 10 ** ((between(FULL_SCALE[ear], freq_hz) - between(HDA200, freq_hz)) / 10)


def eardrum_db_spl(wave, ear):
    freq_hz, power = hearing_level_spectrum(wave, ear)
    return 10 * np.log10(power @ 10 ** (between(MAP, freq_hz) / 10))
