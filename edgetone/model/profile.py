"""An ear's threshold at any frequency, with its uncertainty, from points or from a measured curve."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from dsp.scales import Floats
from edgetone.records.audiogram import SEVERE_DB_HL, Audiogram, Point, ThresholdCurve, recovery_hz

VAGUE_DB = 7.5
"""With a larger standard deviation, a threshold could well be off by more than 10 dB."""

_POINT_SD_DB = 3.5  # retest error with steps of 5 dB
_NO_RESPONSE_SD_DB = 12.0  # tuned
_BEYOND_LAST_TRIED_DB = 5.0  # one audiometric step
_WIDEST_GAP_OCTAVES = 1.6  # chosen: 1000 and 3000 Hz speak for what lies between, and 1000 and 4000 do not
_BEND_DB_AN_OCTAVE, _BEND_OF_SLOPE = 6.0, 0.3  # tuned: the error of a straight line between points
_SHADOW_OCTAVES = 0.25  # halfway to the next standard frequency


@dataclass(frozen=True)
class Profile:
    """Straight lines over log frequency, held level beyond the ends.

    A no-response is no threshold. It only shapes the line on the way to it, as a level just beyond
    the highest tried, and `responded` is false there. At `shadowed_hz` the other ear may have heard
    the tone, so that hearing may be any amount worse.
    """

    freq_hz: Floats
    level_db_hl: Floats
    sd_db: Floats
    responded: np.ndarray
    source: Literal["supplied", "measured"] = "supplied"
    points: Audiogram = ()
    shadowed_hz: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, points: Audiogram, curve: ThresholdCurve | None = None, shadowed_hz: tuple[int, ...] = ()
    ) -> "Profile":
        responded = np.array([point.status != "no_response" for point in points])
        given = cls(
            np.array([float(point.freq_hz) for point in points]),
            np.array([_shaping_level_db_hl(point) for point in points]),
            np.where(responded, _POINT_SD_DB, _NO_RESPONSE_SD_DB),
            responded,
            points=points,
        )
        if curve is None:
            return given
        freq_hz, level_db_hl, sd_db = map(np.array, (curve.freq_hz, curve.level_db_hl, curve.sd_db))
        near_response = given._line(freq_hz, responded.astype(float)) >= 0.5
        return cls(freq_hz, level_db_hl, sd_db, near_response, "measured", points, shadowed_hz)

    def at(self, freq_hz: ArrayLike) -> Floats:
        return self._line(freq_hz, self.level_db_hl)

    def sd_at(self, freq_hz: ArrayLike) -> Floats:
        """Between points, a steep stretch can bend either way; beyond the ends, little is known."""
        octave, known = np.log2(freq_hz), np.log2(self.freq_hz)
        gap = np.abs(np.asarray(octave)[..., None] - known).min(axis=-1)
        slope_db = np.abs(self.at(2 ** (octave + 0.05)) - self.at(2 ** (octave - 0.05))) / 0.1
        return np.asarray(
            np.hypot(self._line(freq_hz, self.sd_db), gap * (_BEND_DB_AN_OCTAVE + _BEND_OF_SLOPE * slope_db))
        )

    def vague_at(self, freq_hz: float) -> bool:
        return bool(self.sd_at(freq_hz) > VAGUE_DB)

    def responded_at(self, freq_hz: ArrayLike) -> np.ndarray:
        """Whether the threshold here rests on responses alone."""
        return self._line(freq_hz, self.responded.astype(float)) > 1 - 1e-6

    @property
    def severe(self) -> bool:
        return bool((self.level_db_hl >= SEVERE_DB_HL).any())

    def covers(self, freq_hz: ArrayLike) -> np.ndarray:
        """Whether the audiogram has points at this frequency, or near enough on both sides of it."""
        octave = np.concatenate([[-99], np.log2(self.freq_hz), [99]])
        below = octave[np.searchsorted(octave, np.log2(freq_hz) + 1e-9) - 1]
        above = octave[np.searchsorted(octave, np.log2(freq_hz) - 1e-9)]
        return np.asarray(above - below <= _WIDEST_GAP_OCTAVES)

    def raises_question(self, freq_hz: ArrayLike) -> np.ndarray:
        """Whether the threshold here is severe, or may be for all that the audiogram shows."""
        apart = np.abs(np.log2(np.asarray(freq_hz, float)[..., None] / np.array(self.shadowed_hz)))
        unanswered = self._line(freq_hz, self.responded.astype(float)) < 0.5
        doubtful = unanswered | ~self.covers(freq_hz) | (apart <= _SHADOW_OCTAVES).any(axis=-1)
        return np.asarray(doubtful | (self.at(freq_hz) >= SEVERE_DB_HL))

    def recovers_above(self, freq_hz: float) -> bool:
        return recovery_hz(self.points, freq_hz) is not None

    def best_near_db_hl(self, freq_hz: float) -> float | None:
        """The lowest threshold within half an octave, or None where the ear was not tested."""
        if not self.freq_hz[0] / 1.5 <= freq_hz <= self.freq_hz[-1] * 1.5:
            return None
        return float(self.at(freq_hz * 2 ** np.linspace(-0.5, 0.5, 9)).min())

    def _line(self, freq_hz: ArrayLike, values: Floats) -> Floats:
        return np.asarray(np.interp(np.log2(freq_hz), np.log2(self.freq_hz), values))


def _shaping_level_db_hl(point: Point) -> float:
    return point.stated_db_hl + (_BEYOND_LAST_TRIED_DB if point.status == "no_response" else 0.0)
