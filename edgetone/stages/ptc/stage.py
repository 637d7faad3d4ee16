"""The Fast PTC (Sek et al. 2005): a short practice, then the masker sweeps up in frequency and down again.

A sweep that is erratic, or has no minimum, is repeated once. One that meets the ceiling before it has
found the curve starts again further in, where a quieter masker may do.
"""

from typing import Literal

import numpy as np
from msgspec.structs import replace

from dsp.ear import tone_db_spl
from dsp.stimuli import OTHER, Band, Noise, Tone
from dsp.sweep import EBB_DB
from edgetone import words
from edgetone.decision.findings import note
from edgetone.records.findings import EarFinding, Signal
from edgetone.records.result import Ptc, PtcSweep
from edgetone.sounds.steps import Tracked
from edgetone.sounds.tracking import Sweep, Tracker, sweep_band
from edgetone.sounds.trials import SENSATION_LEVEL_DB, Trials
from edgetone.stages.ptc.tuning_curve import Reversals, Tips, TrackFlaw, find_tips, read_track
from edgetone.stages.published.plan import CROSSINGS_DB_HL, plan
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage, fixed

LOW_PASS_NOISE = Band(20.0, 200.0, 40.0)
"""The paper's, to hide difference tones."""

SWEEP_S = 240.0  # the paper's
_TOP = 1.2  # the paper's sweeps end "just above" the signal
_OCTAVES_PER_S = np.log2(2 * _TOP) / SWEEP_S

# The rest were tuned on simulated listeners.
PRACTICE_S = 20.0
_USUAL_S = 500.0
_HIGHEST_CENTRE_HZ = 10_000.0
_BEYOND_TIP = 1.3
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


def _signal_for(known: Known, trials: Trials) -> Signal | None:
    """The request's, or else the one that an earlier stage suggests. With no such stage, it is at f65."""
    if not (known.usable and known.profile):
        return None
    freq_hz: float | None = known.request.signal_hz
    if not freq_hz and not {"screen", "edge"} & set(known.request.tests):
        sites = plan(known.profile, trials, CROSSINGS_DB_HL[:1], known.request.always_test)
        freq_hz = None if isinstance(sites, EarFinding) else sites[0].freq_hz
    if not freq_hz:
        return known.signal
    tone = Tone(float(freq_hz), round(float(known.profile.at(freq_hz)), 3) + SENSATION_LEVEL_DB)
    return replace(known.signal, tone=tone) if known.signal else Signal(tone)


class FastPtc(ScriptedStage):
    """The sweeps reach beyond the lowest and the highest frequency at which the tip is thought to lie."""

    tests = ("ptc",)

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        self._phase: Direction | Literal["practice", "done"] = "practice"
        self._tries = 0
        self._runs: list[tuple[Direction, Reversals]] = []
        self._used: dict[Direction, Reversals] = {}
        self._tips = Tips()
        self._masked_enough = True
        signal = _signal_for(known, trials)
        self._possible = bool(signal and trials.allows(signal.tone))
        if signal:
            self._signal = tone = signal.tone
            self._floor_hz = _LOWEST_BAND_EDGE_HZ - sweep_band(tone.freq_hz, 0.0, 0.0).low_hz
            lowest_hz = min(tone.freq_hz / 2, (signal.lowest_hz or np.inf) / _BEYOND_TIP)
            highest_hz = max(tone.freq_hz * _TOP, (signal.highest_hz or 0.0) * _BEYOND_TIP)
            self._low_hz, self._high_hz = max(self._floor_hz, lowest_hz), min(_HIGHEST_CENTRE_HZ, highest_hz)

    @classmethod
    def wanted(cls, known: Known) -> bool:
        """Also where it cannot run, so as to say so."""
        return cls.asked(known.request)

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _USUAL_S

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        """It tests one frequency, for which `cost_of` speaks."""
        return False

    def cost_of(self, trials: Trials) -> tuple[EarFinding, ...]:
        return () if self._next_sweep(trials) else (note("would_end_ptc", ear=trials.ear),)

    def script(self) -> Script[None]:
        while self._possible and self._phase != "done":
            if sweep := self._next_sweep(self.trials):
                self._read((yield fixed(sweep)))
            else:
                self._phase, self._tips = "done", Tips(doubt=note("ptc_no_room"))

    def outlook(self) -> Outlook:
        """With no repeats."""
        practice, sweeps = self._phase == "practice", 1 if self._phase == "down" else 2
        left_s = (PRACTICE_S + _USUAL_CLIMB_S) * practice + sweeps * (self._duration_s() + _USUAL_CLIMB_S)
        return Outlook("ptc", "tracking", left_s, practice)

    def report(self, verdict: EarFinding | None) -> Known:
        if not self._possible:
            return self.known.adding([note("no_ptc")])
        tips = self._tips
        notes = [tips.doubt, None if self._masked_enough else note("ptc_other_ear")]
        ptc = Ptc(
            signal_hz=round(self._signal.freq_hz),
            signal_db_hl=round(self._signal.level_db_hl, 1),
            signal_db_spl=round(tone_db_spl(self._signal), 1),
            tip_hz=tips.reference_hz,
            moving_average_tip_hz=tips.moving_average_hz,
            quadratic_tip_hz=tips.quadratic_hz,
            note=" ".join(words.note(each.code, each.figures) for each in notes if each),
            sweeps=tuple(
                PtcSweep(direction, track.curve, self._used.get(direction) is track)
                for direction, track in self._runs
                if len(track.octave)
            ),
        )
        return self.known.adding(ptc=ptc)

    def _read(self, tracked: Tracked) -> None:
        assert self._phase != "done"
        tracker = Tracker.replayed(tracked.sweep, tracked.held)
        self._tries += 1
        if self._phase == "practice":
            if tracker.ending != "floor":
                self._turn_to("up")
            elif self._tries == _TRIES:
                self._give_up("unheard")
            return
        self._masked_enough &= self.trials.masking(self._signal).sufficient
        direction, track = self._phase, read_track(tracker)
        self._runs.append((direction, track))
        if track.usable:
            self._used[direction] = track
        if track.flaw == "unmasked":
            self._move_in(direction, tracker)
        elif track.flaw is None or self._tries == _TRIES:
            self._finish(direction, track, tracker)
        elif track.flaw == "no_minimum" and track.lowest_octave < track.grid.mean():
            self._low_hz = max(self._floor_hz, self._low_hz / _FURTHER_OUT)

    def _turn_to(self, stage: Direction) -> None:
        self._phase, self._tries = stage, 0

    def _give_up(self, flaw: TrackFlaw) -> None:
        self._phase, self._tips = "done", Tips(doubt=note(f"ptc_{flaw}"))

    def _move_in(self, direction: Direction, tracker: Tracker) -> None:
        self._tries -= 1
        stopped_hz = tracker.glide[-1][0].centre_hz
        if direction == "up":
            self._low_hz = stopped_hz * _FURTHER_UP
        else:
            self._high_hz = stopped_hz / _FURTHER_DOWN
        if self._high_hz < self._low_hz * 2**_SHORTEST_OCTAVES:
            self._give_up("unmasked")

    def _finish(self, direction: Direction, track: Reversals, tracker: Tracker) -> None:
        if direction not in self._used:
            self._give_up(track.flaw or "erratic")
        elif direction == "up":
            # The way down starts where the way up was last clear of the ceiling.
            octave, level_db_spl = self._used["up"].moving_average
            near_db_spl = max(tracker.sweep.max_db_spl - _CLEAR_OF_CEILING_DB, level_db_spl.min())
            if level_db_spl[-1] > near_db_spl:
                clear_hz = float(2 ** octave[level_db_spl <= near_db_spl][-1])
                self._high_hz = max(clear_hz, self._low_hz * 2**_SHORTEST_OCTAVES)
            self._turn_to("down")
        else:
            up, down = self._used["up"], self._used["down"]
            self._phase, self._tips = "done", find_tips(up, down, self._signal)

    def _duration_s(self) -> float:
        return min(SWEEP_S, float(round(np.log2(self._high_hz / self._low_hz) / _OCTAVES_PER_S)))

    def _next_sweep(self, trials: Trials) -> Sweep | None:
        signal, practice = self._signal, self._phase == "practice"
        start_hz, end_hz = (
            (self._high_hz, self._low_hz) if self._phase == "down" else (self._low_hz, self._high_hz)
        )
        if practice:
            start_hz, end_hz = (signal.freq_hz * ratio for ratio in _PRACTICE_AT)
        highest_db_spl = min(
            trials.limits.max_noise_db_spl(
                trials.ear, sweep_band(signal.freq_hz, centre_hz, 0.0), (signal, LOW_PASS_NOISE)
            )
            for centre_hz in np.geomspace(start_hz, end_hz, 12)
        )
        max_db_spl = float(np.floor(10 * (highest_db_spl - EBB_DB)) / 10)
        under_signal_db_spl = tone_db_spl(signal) - _START_UNDER_SIGNAL_DB
        start_db_spl = float(round(min(_START_DB_SPL, max(25.0, under_signal_db_spl))))
        if max_db_spl < start_db_spl + _LEAST_ROOM_DB or not trials.allows(signal, (LOW_PASS_NOISE,)):
            return None
        return Sweep(
            ear=trials.ear,
            tone=signal,
            start_hz=round(start_hz, 1),
            end_hz=round(end_hz, 1),
            start_db_spl=start_db_spl,
            max_db_spl=max_db_spl,
            duration_s=PRACTICE_S if practice else self._duration_s(),
            noises=(LOW_PASS_NOISE,),
            other_ear=tuple(_with_room_to_ebb(noise, trials) for noise in trials.masking(signal).noises),
            practice=practice,
        )


def _with_room_to_ebb(noise: Noise, trials: Trials) -> Noise:
    if not isinstance(noise, Band):
        return noise
    most_db_spl = trials.limits.max_noise_db_spl(OTHER[trials.ear], noise) - EBB_DB
    return Band(noise.low_hz, noise.high_hz, min(noise.level_db_spl, most_db_spl))
