"""Hz, Cam, dB and pascals.

The ERB_N constants are the unrounded ones of ANSI S3.4-2007. They reproduce the Cam and Hz pairs
that the dead-region paper quotes; the rounded set (24.7, 21.4, 0.00437) is 0.03 Cam off.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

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
    """A shape-preserving curve (PCHIP) through a table by frequency, held level beyond its ends.

    scipy has the same curve, but importing it would cost the daemon an eighth of its memory.
    """
    freqs_hz, levels = np.array(sorted(values.items()), float).T
    width, secant = np.diff(freqs_hz), np.diff(levels) / np.diff(freqs_hz)
    slope = _monotone_slopes(width, secant)
    cubic = (slope[:-1] + slope[1:] - 2 * secant) / width**2
    square = (secant - slope[:-1]) / width - cubic * width

    def curve(freq_hz: ArrayLike) -> Floats:
        held_hz = np.clip(freq_hz, freqs_hz[0], freqs_hz[-1])
        piece = np.searchsorted(freqs_hz[1:-1], held_hz, side="right")
        x = held_hz - freqs_hz[piece]
        return np.asarray(levels[piece] + x * (slope[piece] + x * (square[piece] + x * cubic[piece])))

    return curve


def _monotone_slopes(width: Floats, secant: Floats) -> Floats:
    """At each point, a weighted harmonic mean of the secants beside it (Fritsch & Butland 1984)."""
    if len(secant) == 1:
        return secant.repeat(2)
    before, after = 2 * width[1:] + width[:-1], width[1:] + 2 * width[:-1]
    product = secant[:-1] * secant[1:]
    inner = np.zeros(len(product))
    np.divide((before + after) * product, before * secant[1:] + after * secant[:-1], inner, where=product > 0)

    def end(last: int, next_to_last: int) -> float:
        """A parabola's slope, kept from overshooting."""
        share = width[last] / (width[last] + width[next_to_last])
        slope = secant[last] + share * (secant[last] - secant[next_to_last])
        return float(np.clip(slope, min(0, 3 * secant[last]), max(0, 3 * secant[last])))

    return np.concatenate([[end(0, 1)], inner, [end(-1, -2)]])
