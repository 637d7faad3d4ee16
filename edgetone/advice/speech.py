"""Where speech carries its information: the one-third-octave bands of the Speech Intelligibility Index.

The figures are those of ANSI S3.5-1997, table 3, as several public implementations agree on them.
"""

import math

BANDS_HZ = (
    160, 200, 250, 315, 400, 500, 630, 800, 1000,
    1250, 1600, 2000, 2500, 3150, 4000, 5000, 6300, 8000,
)  # fmt: skip
IMPORTANCE = (
    0.0083, 0.0095, 0.0150, 0.0289, 0.0440, 0.0578, 0.0653, 0.0711, 0.0818,
    0.0844, 0.0882, 0.0898, 0.0868, 0.0844, 0.0771, 0.0527, 0.0364, 0.0185,
)  # fmt: skip
"""For average speech. They sum to one."""

SPECTRUM_DB = (
    32.41, 34.48, 34.75, 33.98, 34.59, 34.27, 32.06, 28.30, 25.01,
    23.00, 20.15, 17.32, 13.18, 11.55, 9.33, 5.31, 2.59, 1.13,
)  # fmt: skip
"""The level in each Hz of speech at a normal effort, which is `SPEECH_DB_SPL` overall."""

SPEECH_DB_SPL = 62.35


def importance_between(low_hz: float, high_hz: float) -> float:
    """The share of speech information. Within a band it is spread evenly over log frequency."""
    return _below(high_hz) - _below(low_hz)


def _below(freq_hz: float) -> float:
    bands = 3 * math.log2(max(freq_hz, 1) / 1000) + BANDS_HZ.index(1000) + 0.5
    return sum(share * min(max(bands - band, 0), 1) for band, share in enumerate(IMPORTANCE))
