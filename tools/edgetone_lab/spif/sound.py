"""A word's way to the eardrum: its level in the free field, the hearing aid, and the outer ear."""

import math

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft, rfftfreq
from scipy.signal import resample_poly

from edgetone_lab.spif import nerve
from edgetone_lab.spif.nal_rp import Gains
from edgetone_lab.spif.nerve import Floats
from edgetone_lab.spif.speech import Word

OUTER_EAR_DB: Gains = {
    125: 0.0, 250: 0.2, 500: 0.6, 750: 1.5, 1000: 2.7, 1500: 6.4, 2000: 12.2,
    2500: 17.4, 3000: 16.4, 4000: 14.7, 5000: 10.8, 6000: 6.6, 8000: 1.6,
}  # fmt: skip
"""Free field to eardrum: a public filter's approximation to Wiener & Ross (1946), not their own table."""

_GUARD_S = 0.1


def at_eardrum(word: Word, level_db_spl: float, aid_db: Gains) -> Floats:
    """Pascals at the model's rate. The filters have no phase, so the phoneme boundaries stay put."""
    common = math.gcd(nerve.RATE_HZ, word.rate_hz)
    samples = resample_poly(word.samples, nerve.RATE_HZ // common, word.rate_hz // common)
    size = next_fast_len(len(samples) + round(_GUARD_S * nerve.RATE_HZ), real=True)
    log_freqs = np.log(np.maximum(rfftfreq(size, 1 / nerve.RATE_HZ), 1.0))
    gain_db = level_db_spl + sum(
        np.interp(log_freqs, np.log(list(gains)), list(gains.values())) for gains in (aid_db, OUTER_EAR_DB)
    )
    filtered: Floats = irfft(rfft(samples, size) * 10 ** (gain_db / 20), size)[: len(samples)]
    return filtered * nerve.REFERENCE_PA / word.rms
