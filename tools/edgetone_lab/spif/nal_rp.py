"""The NAL-RP hearing-aid prescription (Byrne & Dillon 1986; Byrne, Parkinson & Newall 1990, 1991).

The constants are those of openMHA's implementation, which cites these papers.
"""

import numpy as np

from firmware_app.records.audiogram import Audiogram

Gains = dict[int, float]
"""Insertion gain in dB, by frequency in Hz."""

FREQS_HZ = (250, 500, 1000, 1500, 2000, 3000, 4000, 6000)
NO_GAIN: Gains = dict.fromkeys(FREQS_HZ, 0.0)
PROFOUND_DB_HL = 120.0

_SHAPE_DB = (-17, -8, 1, 1, -1, -2, -2, -2)
_PROFOUND_CORRECTION_DB = {  # by the loss at 2 kHz
    95: (4, 3, 0, -1, -2, -2, -2, -2),
    100: (6, 4, 0, -2, -3, -3, -3, -3),
    105: (8, 5, 0, -3, -5, -5, -5, -5),
    110: (11, 7, 0, -3, -6, -6, -6, -6),
    115: (13, 8, 0, -4, -8, -8, -8, -8),
    120: (15, 9, 0, -5, -9, -9, -9, -9),
}


def prescribe(audiogram: Audiogram) -> Gains:
    """The formula has no place for a no-response. It gets the last row of the profound table."""
    points = sorted(audiogram, key=lambda point: point.freq_hz)
    levels_db_hl = [
        max(PROFOUND_DB_HL, point.level_db_hl or 0.0) if point.status == "no_response" else point.level_db_hl
        for point in points
    ]
    losses_db = np.interp(
        np.log(FREQS_HZ), np.log([point.freq_hz for point in points]), np.array(levels_db_hl, dtype=float)
    )
    loss_db = dict(zip(FREQS_HZ, losses_db, strict=True))
    mean_db = (loss_db[500] + loss_db[1000] + loss_db[2000]) / 3
    corrections_db = [
        np.interp(loss_db[2000], list(_PROFOUND_CORRECTION_DB), column, left=0.0)
        for column in zip(*_PROFOUND_CORRECTION_DB.values(), strict=True)
    ]
    gains_db = 0.15 * mean_db + 0.2 * max(0.0, mean_db - 60) + 0.31 * losses_db + _SHAPE_DB + corrections_db
    return {
        freq_hz: round(max(0.0, float(gain)), 1) for freq_hz, gain in zip(FREQS_HZ, gains_db, strict=True)
    }


def limited(gains_db: Gains, limit_hz: float) -> Gains:
    """The same gain up to the limit, and none from a sixth of an octave above it."""
    last_hz = round(limit_hz)
    last_db = float(np.interp(np.log(last_hz), np.log(list(gains_db)), list(gains_db.values())))
    below = {freq_hz: gain_db for freq_hz, gain_db in gains_db.items() if freq_hz < last_hz}
    return below | {last_hz: round(last_db, 1), round(last_hz * 2 ** (1 / 6)): 0.0}
