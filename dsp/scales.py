"""Hz, Cam, dB and pascals.

The ERB_N constants are the unrounded ones of ANSI S3.4-2007. They reproduce the Cam and Hz pairs
that the dead-region paper quotes; the rounded set (24.7, 21.4, 0.00437) is 0.03 Cam off.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import PchipInterpolator

Floats = NDArray[np.floating[Any]]

REFERENCE_PA = 20e-6
_NEPERS_PER_DB = math.log(10) / 10


def erb_hz(freq_hz: ArrayLike) -> Floats:
    return np.asarray(24.673 * (0.004368 * np.asarray(freq_hz) + 1))


def to_cam(freq_hz: ArrayLike) -> Floats:
    return np.asarray(21.366 * np.log10(0.004368 * np.asarray(freq_hz) + 1))


def to_hz(cam: ArrayLike) -> Floats:
    return np.asarray((10 ** (np.asarray(cam) / 21.366) - 1) / 0.004368)


def to_power(level_db: ArrayLike) -> Floats:
    return np.asarray(np.exp(np.asarray(level_db) * _NEPERS_PER_DB))


def to_db(power: ArrayLike) -> Floats:
    """No power at all reads as -300 dB."""
    return np.asarray(10 * np.log10(np.maximum(power, 1e-30)))


def to_pa(level_db_spl: float) -> float:
    return float(REFERENCE_PA * 10 ** (level_db_spl / 20))


def to_db_spl(rms_pa: float) -> float:
    return float(to_db((rms_pa / REFERENCE_PA) ** 2))


def curve_through(values: dict[float, float]) -> Callable[[ArrayLike], Floats]:
    """A shape-preserving curve (PCHIP) through a table by frequency, held level beyond its ends."""
    freqs_hz = sorted(values)
    spline = PchipInterpolator(freqs_hz, [values[freq_hz] for freq_hz in freqs_hz])
    return lambda freq_hz: np.asarray(spline(np.clip(freq_hz, freqs_hz[0], freqs_hz[-1])))
