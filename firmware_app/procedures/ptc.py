"""The Fast PTC (Sek et al. 2005): a short practice, then the masker sweeps up in frequency and down again.

A sweep that is erratic, or has no minimum, is repeated once. One that meets the ceiling before it has
found the curve starts again further in, where a quieter masker may do.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from dsp.ear import map_db_spl
from dsp.stimuli import OTHER, Band, Noise, Tone
from dsp.sweep import EBB_DB
from firmware_app.procedures.presenter import Presenter
from firmware_app.procedures.steps import Tracked
from firmware_app.procedures.tracking import Sweep, Tracker, sweep_band
from firmware_app.procedures.tuning_curve import Flaw, Tips, Track, find_tips, read_track
from firmware_app.records.result import Curve, Ptc, PtcSweep

LOW_PASS_NOISE = Band(20.0, 200.0, 40.0)
"""The paper's, to hide difference tones."""

SWEEP_S = 240.0
PRACTICE_S = 20.0

_TOP = 1.2
_OCTAVES_PER_S = np.log2(2 * _TOP) / SWEEP_S
_BELOW_LOWEST = 1.3
_LOWEST_BAND_EDGE_HZ = 100.0
_PRACTICE_AT = (0.8, 0.85)
_START_DB_SPL = 50.0
_START_UNDER_SIGNAL_DB = 25.0
_LEAST_ROOM_DB = 10.0
_CLEAR_OF_CEILING_DB = 3.0
_FURTHER_UP = 2**0.25
_FURTHER_DOWN = 2**0.08
_FURTHER_OUT = 2**0.5
_SHORTEST_OCTAVES = 0.2
_USUAL_CLIMB_S = 15.0
_TRIES = 2

Direction = Literal["up", "down"]

_FLAWS: dict[Flaw, str] = {
    "unheard": "the tone was not heard even with the masker at its quietest",
    "unmasked": "the masker reached the ceiling without hiding the tone",
    "erratic": "the tracking was erratic",
}


@dataclass(frozen=True)
class _Run:
    direction: Direction
    track: Track


class FastPtc:
    """`lowest_hz` is the lowest that the edge is thought to lie. The sweeps then reach below it."""

    def __init__(self, presenter: Presenter, signal: Tone, lowest_hz: float | None = None) -> None:
        self._presenter = presenter
        self._signal = signal
        self._signal_db_spl = signal.level_db_hl + float(map_db_spl(signal.freq_hz))
        self._floor_hz = _LOWEST_BAND_EDGE_HZ - sweep_band(signal.freq_hz, 0.0, 0.0).low_hz
        self._low_hz = max(self._floor_hz, min(signal.freq_hz / 2, (lowest_hz or np.inf) / _BELOW_LOWEST))
        self._high_hz = signal.freq_hz * _TOP
        self._stage: Direction | Literal["practice", "done"] = "practice"
        self._tries = 0
        self._runs: list[_Run] = []
        self._used: dict[Direction, _Run] = {}
        self._tips = Tips()
        self._masked_enough = True

    def propose(self, rng: np.random.Generator) -> Sweep | None:
        """A sweep has no random part; the generator is taken as by every procedure."""
        return self._next_sweep()

    def record(self, tracked: Tracked) -> None:
        if self._stage == "done":
            return
        tracker = Tracker.replayed(tracked.sweep, tracked.held)
        self._tries += 1
        if self._stage == "practice":
            if tracker.ending != "floor":
                self._begin("up")
            elif self._tries == _TRIES:
                self._give_up("unheard")
            return
        self._masked_enough &= self._presenter.masking(self._signal).sufficient
        run = _Run(self._stage, read_track(tracker))
        self._runs.append(run)
        if run.track.usable:
            self._used[run.direction] = run
        if run.track.flaw == "unmasked":
            self._move_in(run.direction, tracker)
        elif run.track.flaw is None or self._tries == _TRIES:
            self._finish(run, tracker)
        elif run.track.flaw == "no_minimum" and run.track.lowest_octave < run.track.grid.mean():
            self._low_hz = max(self._floor_hz, self._low_hz / _FURTHER_OUT)

    def time_left_s(self) -> float:
        """With no repeats."""
        if self._next_sweep() is None:
            return 0.0
        sweeps = 1 if self._stage == "down" else 2
        practice_s = (PRACTICE_S + _USUAL_CLIMB_S) * (self._stage == "practice")
        return practice_s + sweeps * (self._duration_s() + _USUAL_CLIMB_S)

    def result(self) -> Ptc:
        tips = self._tips
        if self._stage != "done" and self._next_sweep() is None:
            tips = Tips(doubt="the ceiling leaves no room for the tone and its masker")
        notes = [f"No clear tip: {tips.doubt}."] if tips.doubt else []
        if not self._masked_enough:
            notes.append("The other ear could not be masked enough, and may have heard the tone.")
        return Ptc(
            signal_hz=round(self._signal.freq_hz),
            signal_db_hl=self._signal.level_db_hl,
            signal_db_spl=round(self._signal_db_spl, 1),
            tip_hz=tips.reference_hz,
            moving_average_tip_hz=tips.moving_average_hz,
            quadratic_tip_hz=tips.quadratic_hz,
            note=" ".join(notes),
            sweeps=tuple(
                PtcSweep(run.direction, _curve(run.track), self._used.get(run.direction) is run)
                for run in self._runs
                if len(run.track.octave)
            ),
        )

    def _begin(self, stage: Direction) -> None:
        self._stage, self._tries = stage, 0

    def _give_up(self, flaw: Flaw) -> None:
        self._stage, self._tips = "done", Tips(doubt=_FLAWS[flaw])

    def _move_in(self, direction: Direction, tracker: Tracker) -> None:
        self._tries -= 1
        stopped_hz = tracker.glide[-1][0].centre_hz
        if direction == "up":
            self._low_hz = stopped_hz * _FURTHER_UP
        else:
            self._high_hz = stopped_hz / _FURTHER_DOWN
        if self._high_hz < self._low_hz * 2**_SHORTEST_OCTAVES:
            self._give_up("unmasked")

    def _finish(self, run: _Run, tracker: Tracker) -> None:
        if run.direction not in self._used:
            self._give_up(run.track.flaw or "erratic")
        elif run.direction == "up":
            # The way down starts where the way up was last clear of the ceiling.
            octave, level_db_spl = self._used["up"].track.moving_average
            near_db_spl = max(tracker.sweep.max_db_spl - _CLEAR_OF_CEILING_DB, level_db_spl.min())
            if level_db_spl[-1] > near_db_spl:
                clear_hz = float(2 ** octave[level_db_spl <= near_db_spl][-1])
                self._high_hz = max(clear_hz, self._low_hz * 2**_SHORTEST_OCTAVES)
            self._begin("down")
        else:
            up, down = self._used["up"].track, self._used["down"].track
            self._stage, self._tips = "done", find_tips(up, down, self._signal.freq_hz, self._signal_db_spl)

    def _duration_s(self) -> float:
        return min(SWEEP_S, float(round(np.log2(self._high_hz / self._low_hz) / _OCTAVES_PER_S)))

    def _next_sweep(self) -> Sweep | None:
        if self._stage == "done":
            return None
        signal, presenter, practice = self._signal, self._presenter, self._stage == "practice"
        start_hz, end_hz = (
            (self._high_hz, self._low_hz) if self._stage == "down" else (self._low_hz, self._high_hz)
        )
        if practice:
            start_hz, end_hz = (signal.freq_hz * ratio for ratio in _PRACTICE_AT)
        highest_db_spl = min(
            presenter.limits.max_noise_db_spl(
                presenter.ear, sweep_band(signal.freq_hz, centre_hz, 0.0), (signal, LOW_PASS_NOISE)
            )
            for centre_hz in np.geomspace(start_hz, end_hz, 12)
        )
        max_db_spl = float(np.floor(10 * (highest_db_spl - EBB_DB)) / 10)
        start_db_spl = float(
            round(min(_START_DB_SPL, max(25.0, self._signal_db_spl - _START_UNDER_SIGNAL_DB)))
        )
        if max_db_spl < start_db_spl + _LEAST_ROOM_DB or not presenter.allows(signal, (LOW_PASS_NOISE,)):
            return None
        return Sweep(
            ear=presenter.ear,
            tone=signal,
            start_hz=round(start_hz, 1),
            end_hz=round(end_hz, 1),
            start_db_spl=start_db_spl,
            max_db_spl=max_db_spl,
            duration_s=PRACTICE_S if practice else self._duration_s(),
            noises=(LOW_PASS_NOISE,),
            other_ear=tuple(map(self._with_room_to_ebb, presenter.masking(signal).noises)),
            practice=practice,
        )

    def _with_room_to_ebb(self, noise: Noise) -> Noise:
        if not isinstance(noise, Band):
            return noise
        most_db_spl = self._presenter.limits.max_noise_db_spl(OTHER[self._presenter.ear], noise) - EBB_DB
        return Band(noise.low_hz, noise.high_hz, min(noise.level_db_spl, most_db_spl))


def _curve(track: Track) -> Curve:
    return Curve(
        tuple(np.round(2**track.octave, 1).tolist()), tuple(np.round(track.level_db_spl, 1).tolist())
    )
