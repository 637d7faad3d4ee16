"""Békésy tracking: one sweep of a Fast PTC, a pulse at a time.

The masker waits at its first frequency while its level climbs from a quiet start, and glides only once
it has hidden the tone or reached the ceiling. So the climb is no part of the tuning curve.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from dsp.stimuli import PERIOD_S, Band, Ear, Noise, Pulse, Tone

RATE_DB_PER_S = 2.0  # Sek et al. (2005)

# Chosen: long enough to be no slip of the hand, and short at the loudest level.
AT_CEILING_S = 4.0
AT_FLOOR_S = 8.0
LONGEST_CLIMB_S = 45.0

_STEP_DB = RATE_DB_PER_S * PERIOD_S

Ending = Literal["complete", "ceiling", "floor"]


class Sweep(Struct, frozen=True, tag="sweep"):
    """The masker glides from `start_hz` to `end_hz` in `duration_s`, and rises in level while YES is held."""

    ear: Ear
    tone: Tone
    start_hz: float
    end_hz: float
    start_db_spl: float
    max_db_spl: float
    duration_s: float
    noises: tuple[Noise, ...] = ()
    other_ear: tuple[Noise, ...] = ()
    practice: bool = False
    stage: Literal["ptc"] = "ptc"
    task: Literal["tracking"] = "tracking"
    min_db_spl: float = 15.0


def sweep_band(signal_hz: float, centre_hz: float, level_db_spl: float) -> Band:
    """A fifth of the signal frequency wide, and 320 Hz at most (Sek et al. 2005)."""
    half_hz = min(0.2 * signal_hz, 320.0) / 2
    return Band(centre_hz - half_hz, centre_hz + half_hz, level_db_spl)


class Tracker:
    """`next_pulse` changes nothing, and gives None once the sweep has an `ending`.

    `glide` has the masker of each pulse since its frequency began to move, and whether YES was held.
    """

    def __init__(self, sweep: Sweep) -> None:
        self.sweep = sweep
        self.glide: list[tuple[Band, bool]] = []
        self.ending: Ending | None = None
        self._held: list[bool] = []
        self._gliding = False
        self._glide_pulses = max(2, round(sweep.duration_s / PERIOD_S))
        self._level_db_spl = min(sweep.start_db_spl, sweep.max_db_spl)
        self._pulses_at_limit = 0

    @classmethod
    def replayed(cls, sweep: Sweep, held: Iterable[bool]) -> "Tracker":
        tracker = cls(sweep)
        for each in held:
            tracker.tell(each)
        return tracker

    @property
    def held(self) -> tuple[bool, ...]:
        return tuple(self._held)

    @property
    def fraction(self) -> float:
        """How much of the glide is over."""
        return len(self.glide) / self._glide_pulses

    def next_pulse(self) -> Pulse | None:
        sweep = self.sweep
        return (
            None
            if self.ending
            else Pulse(sweep.ear, sweep.tone, self._masker(), sweep.noises, sweep.other_ear)
        )

    def tell(self, held: bool) -> None:
        """Whether YES was held for the pulse that `next_pulse` gives. After the end it is ignored."""
        if self.ending:
            return
        sweep = self.sweep
        at_ceiling = held and self._level_db_spl >= sweep.max_db_spl
        at_floor = not held and self._level_db_spl <= sweep.min_db_spl
        # One missed pulse may be a slip. Two after a press mean that the masker has hidden the tone.
        hidden = not held and self._held[-2:] == [True, False]
        overdue = len(self._held) * PERIOD_S >= LONGEST_CLIMB_S
        self._gliding = self._gliding or hidden or at_ceiling or overdue
        if self._gliding:
            self.glide.append((self._masker(), bool(held)))
        self._held.append(bool(held))

        moved_db_spl = self._level_db_spl + (_STEP_DB if held else -_STEP_DB)
        self._level_db_spl = min(max(moved_db_spl, sweep.min_db_spl), sweep.max_db_spl)
        self._pulses_at_limit = self._pulses_at_limit + 1 if at_ceiling or at_floor else 0
        if self._pulses_at_limit >= round((AT_CEILING_S if at_ceiling else AT_FLOOR_S) / PERIOD_S):
            self.ending = "ceiling" if at_ceiling else "floor"
        elif len(self.glide) == self._glide_pulses:
            self.ending = "complete"

    def _masker(self) -> Band:
        sweep = self.sweep
        share = len(self.glide) / (self._glide_pulses - 1)
        centre_hz = sweep.start_hz * (sweep.end_hz / sweep.start_hz) ** share
        return sweep_band(sweep.tone.freq_hz, centre_hz, self._level_db_spl)
