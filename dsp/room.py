"""A room's noise in octave bands, and the faintest tones that it leaves audible under an earphone.

This module imports no numpy, so that a client can show a room quickly.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import add, sub
from statistics import median_low

from dsp.earphones import Fit

OCTAVES_HZ = (125, 250, 500, 1000, 2000, 4000, 8000)
Room = tuple[float, ...]
"""dB SPL outside the earphones, in each of `OCTAVES_HZ`."""

_A_WEIGHTS_DB = (-16.1, -8.6, -3.2, 0.0, 1.2, 1.0, -1.1)
_WARD_DB = (0, 0, 0, 0, 0, -5, -10)  # level up to 2 kHz, and falling above (Busch-Vishniac et al. 2005)
_SILENT_DBA = 12.0  # less than any measuring microphone's own hiss

# ISO 8253-1, tables 2 and 3: the third-octave levels that allow 0 dB HL under a supra-aural earphone, and
# each earphone's attenuation. The limits lie within 3 dB of the level at which a noise just masks a tone.
_LIMITS_DB_SPL = (28, 19, 18, 23, 30, 36, 33)
ATTENUATION_DB: dict[Fit, tuple[int, ...]] = {
    "supra_aural": (3, 5, 7, 15, 26, 32, 24),
    "circumaural": (15, 16, 23, 29, 32, 46, 44),
    "insert": (33, 36, 38, 37, 33, 40, 43),
}
_THIRD_DB = 10 * math.log10(3)
_UPWARD_DB = 11.0  # how much less a band masks the octave above it, as between that table's columns

RAISED_WITHIN_DB = 13.0
"""A threshold this near to the room's may be the room's, since cushions leak and a real ear is masked more
than a perfect one. Tuned until a simulated ward gave no more false thresholds than a quiet room."""

_STEADY_OVER = 7  # readings, so that a noise which lasts for four has become the room
_NOTABLE_DB = 4.0
_SUDDEN_DB = 10.0  # chosen: about twice as loud


def dba(room: Room) -> float:
    return 10 * math.log10(sum(10 ** (level_db / 10) for level_db in map(add, room, _A_WEIGHTS_DB)))


def ward(level_dba: float) -> Room:
    """All that a sound level meter's one figure can say."""
    return tuple(band_db + level_dba - dba(_WARD_DB) for band_db in _WARD_DB)


def from_bands(levels_db_spl: Mapping[int, float]) -> Room | None:
    """None for a microphone that is silent. A band that is not given is as loud as the nearest that is."""
    given_hz = [hz for hz in OCTAVES_HZ if hz in levels_db_spl]
    if not given_hz or not all(db < 150 for db in levels_db_spl.values()):
        octaves = ", ".join(map(str, OCTAVES_HZ))
        raise ValueError(f"a room has levels under 150 dB SPL in the octaves at {octaves} Hz")
    nearest_hz = (min(given_hz, key=lambda given: abs(math.log(given / hz))) for hz in OCTAVES_HZ)
    room = tuple(round(max(float(levels_db_spl[hz]), -20.0), 1) for hz in nearest_hz)
    return room if dba(room) >= _SILENT_DBA else None


def masked_db_hl(room: Room, fit: Fit) -> tuple[float, ...]:
    """At each of `OCTAVES_HZ`, the threshold that this room would give an ear with perfect hearing."""
    more_db = map(sub, ATTENUATION_DB[fit], ATTENUATION_DB["supra_aural"])
    bands = zip(room, _LIMITS_DB_SPL, more_db, strict=True)
    own = [band_db - _THIRD_DB - limit_db - kept_out_db for band_db, limit_db, kept_out_db in bands]
    return own[0], *(max(level, below - _UPWARD_DB) for below, level in pairwise(own))


class RoomNoise:
    """The room through one exam. Until a microphone has read it, it is a ward of the level that was typed.

    `planned_for` follows the room as it is between its bangs, but only when that has changed notably.
    It is `listened_to` if the last trial had a reading.
    """

    def __init__(self, fit: Fit, typed_dba: float | None) -> None:
        self._fit = fit
        self._readings: list[Room] = []
        self._unread = 0
        self.listened_to = False
        self.planned_for = None if typed_dba is None else ward(typed_dba)

    def tell(self, reading: Room | None) -> bool:
        """Whether `planned_for` has changed."""
        self.listened_to = reading is not None
        if reading is None:
            self._unread += 1
            return False
        self._readings.append(reading)
        steady = _median(self._readings[-_STEADY_OVER:])
        if self.planned_for and max(map(abs, map(sub, steady, self.planned_for))) < _NOTABLE_DB:
            return False
        self.planned_for = steady
        return True

    def spoils(self, reading: Room | None) -> bool:
        """Whether a door or an alarm stood out from the room, and could be heard under the earphones."""
        if not (reading and self._readings and self.planned_for):
            return False
        pairs = zip(masked_db_hl(reading, self._fit), masked_db_hl(self.planned_for, self._fit), strict=True)
        return any(now_db_hl >= max(usual_db_hl + _SUDDEN_DB, 0) for now_db_hl, usual_db_hl in pairs)

    @property
    def overall_db_spl(self) -> dict[int, float]:
        """By octave, the median of every reading."""
        return {hz: round(db_spl, 1) for hz, db_spl in zip(OCTAVES_HZ, _median(self._readings), strict=False)}

    @property
    def missed(self) -> int:
        """How many trials had no reading, if others had."""
        return self._unread if self._readings else 0


def _median(readings: Sequence[Room]) -> Room:
    return tuple(map(median_low, zip(*readings, strict=True)))
