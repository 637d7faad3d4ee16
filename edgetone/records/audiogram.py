"""An audiogram: thresholds by ear, by air or by bone. A frequency that was not tested has no point."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from dsp.stimuli import Ear

PointStatus = Literal["threshold", "no_response", "at_or_below"]

STANDARD_FREQS_HZ = (250, 500, 750, 1000, 1500, 2000, 3000, 4000, 6000, 8000)
FREQ_RANGE_HZ = (100, 20_000)
LEVEL_RANGE_DB_HL = (-20.0, 130.0)
MAX_POINTS = 200

SEVERE_DB_HL = 65.0
"""From here a threshold raises the question of a dead region (Schlittenlacher, Turner & Moore 2018)."""

MODERATE_DB_HL = 60.0
"""One audiometric step better: a shallower dip is within the audiogram's error."""

NORMAL_DB_HL = 20.0
"""Hearing is normal up to here, by the usual clinical convention."""

_RECOVERY_DB = 20.0  # tuned: twice the retest error that clinics accept


class Point(Struct, frozen=True):
    """For `no_response` the level is the highest tried, if known; for `at_or_below`, the lowest."""

    freq_hz: int
    level_db_hl: float | None
    status: PointStatus = "threshold"
    masked: bool = False

    def __post_init__(self) -> None:
        if not FREQ_RANGE_HZ[0] <= self.freq_hz <= FREQ_RANGE_HZ[1]:
            raise ValueError(f"{self.freq_hz} Hz is not an audiometric frequency")
        if self.level_db_hl is None:
            if self.status != "no_response":
                raise ValueError(f"the threshold at {self.freq_hz} Hz has no level")
        elif not LEVEL_RANGE_DB_HL[0] <= self.level_db_hl <= LEVEL_RANGE_DB_HL[1]:
            raise ValueError(
                f"{self.level_db_hl:g} dB HL at {self.freq_hz} Hz is not a hearing level "
                f"({LEVEL_RANGE_DB_HL[0]:g} to {LEVEL_RANGE_DB_HL[1]:g})"
            )

    @property
    def text(self) -> str:
        """As a table's cell would have it."""
        sign = {"threshold": "", "no_response": ">", "at_or_below": "<="}[self.status]
        level = "NR" if self.level_db_hl is None else f"{sign}{round(self.level_db_hl, 1) + 0:g}"
        return f"{level}m" if self.masked else level

    @property
    def stated_db_hl(self) -> float:
        """The level, by air. A no-response of unknown level is taken to be one at `least_limit_db_hl`."""
        return least_limit_db_hl(self.freq_hz) if self.level_db_hl is None else self.level_db_hl

    @property
    def bounds_db_hl(self) -> tuple[float, float]:
        """The least and the most that the threshold can be."""
        return (
            -math.inf if self.status == "at_or_below" else self.stated_db_hl,
            math.inf if self.status == "no_response" else self.stated_db_hl,
        )


def least_limit_db_hl(freq_hz: float, by_bone: bool = False) -> float:
    """All that a no-response of unknown level proves: a level that any clinic's audiometer can play.

    The figures are chosen, a little under the limits of common instruments.
    """
    if by_bone:
        return 60.0 if 500 <= freq_hz <= 4000 else 35.0
    return 90.0 if 250 <= freq_hz <= 8000 else 70.0


Audiogram = tuple[Point, ...]
"""One ear's points, by rising frequency."""

Audiograms = dict[Ear, Audiogram]

Levels = Audiogram | Mapping[int, float | None]
"""An audiogram, or its thresholds in dB HL by frequency in Hz, with None for no response."""


def as_audiogram(levels: Levels) -> Audiogram:
    if not isinstance(levels, Mapping):
        return levels
    return tuple(
        Point(round(freq_hz), None, "no_response") if level is None else Point(round(freq_hz), float(level))
        for freq_hz, level in sorted(levels.items())
    )


def with_limits(bone: Audiogram) -> Audiogram:
    """Bone thresholds, with each no-response of unknown level at the least that it proves."""
    return tuple(
        replace(point, level_db_hl=least_limit_db_hl(point.freq_hz, by_bone=True))
        if point.level_db_hl is None
        else point
        for point in bone
    )


class Average(NamedTuple):
    """A pure-tone average. `comparator` is set where a no-response or a floor makes it only a bound."""

    level_db_hl: float
    comparator: str | None

    def __str__(self) -> str:
        return f"{self.comparator or ''}{round(self.level_db_hl)}"


def average(points: Audiogram, freqs_hz: tuple[int, ...] = (500, 1000, 2000, 4000)) -> Average | None:
    """None if a frequency was not tested, or if the points bound it from both sides."""
    used = [point for point in points if point.freq_hz in freqs_hz]
    bounds = {point.status for point in used} - {"threshold"}
    if len(used) < len(freqs_hz) or len(bounds) > 1:
        return None
    comparator = ">" if "no_response" in bounds else "<=" if bounds else None
    return Average(sum(point.stated_db_hl for point in used) / len(used), comparator)


def level_at(points: Audiogram, freq_hz: float) -> float | None:
    """The threshold on a line between the tones that were heard, and None beyond them."""
    return interpolated(heard_levels(points), freq_hz)


def recovery_hz(points: Audiogram, above_hz: float) -> int | None:
    """The first frequency above this one at which hearing is clearly better again, if there is one.

    Inside a region that is dead from an edge up, there is none.
    """
    worst_db_hl = interpolated(stated_levels(points), above_hz) or LEVEL_RANGE_DB_HL[0]
    for point in (point for point in points if point.freq_hz > above_hz):
        level_db_hl = point.stated_db_hl
        eased = level_db_hl < MODERATE_DB_HL and worst_db_hl >= SEVERE_DB_HL
        if point.status != "no_response" and (eased or level_db_hl <= worst_db_hl - _RECOVERY_DB):
            return point.freq_hz
        worst_db_hl = max(worst_db_hl, level_db_hl)
    return None


def stated_levels(points: Audiogram) -> list[tuple[int, float]]:
    return [(point.freq_hz, point.level_db_hl) for point in points if point.level_db_hl is not None]


def heard_levels(points: Audiogram) -> list[tuple[int, float]]:
    return stated_levels(tuple(point for point in points if point.status != "no_response"))


def interpolated(known: list[tuple[int, float]], freq_hz: float, beyond_octaves: float = 0) -> float | None:
    """A straight line over log frequency, held level for `beyond_octaves` past the ends."""
    if not known or not known[0][0] / 2**beyond_octaves <= freq_hz <= known[-1][0] * 2**beyond_octaves:
        return None
    low_hz, low = next((pair for pair in reversed(known) if pair[0] <= freq_hz), known[0])
    high_hz, high = next((pair for pair in known if pair[0] >= freq_hz), known[-1])
    if low_hz == high_hz:
        return low
    return low + (high - low) * math.log(freq_hz / low_hz) / math.log(high_hz / low_hz)


class Origin(Struct, frozen=True):
    """Where supplied thresholds came from.

    `measured_on` is an ISO 8601 date, or empty if unknown. `notes` say what was passed over or merged.
    """

    source: str = ""
    measured_on: str = ""
    notes: tuple[str, ...] = ()


class ThresholdCurve(Struct, frozen=True):
    """A measured audiogram between its points, with one standard deviation of uncertainty."""

    freq_hz: tuple[float, ...]
    level_db_hl: tuple[float, ...]
    sd_db: tuple[float, ...]
