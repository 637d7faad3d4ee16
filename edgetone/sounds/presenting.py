"""An exam's steps as waveforms, for a rig that plays pascals and is not the appliance."""

from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from dsp.calibration import Calibration
from dsp.dose import daily_fraction
from dsp.gate import Barred, Gate, check_levels
from dsp.limits import Limits
from dsp.render import Renderer
from dsp.scales import Floats
from dsp.sound import Sound, at_rate, peak, silence
from dsp.stimuli import ANSWER_GAP_S, EARS, RATE_HZ, Ear, Interval, Pulse, Tone
from dsp.sweep import SweepRenderer
from dsp.synthesis import frames
from edgetone.records.result import Task
from edgetone.sounds.steps import Preview, Question
from edgetone.sounds.tracking import Sweep, Tracker

_RATES_HZ = (44_100, 48_000, 88_200, 96_000)


class Presenter:
    """Renders one exam's sounds, and adds up their `dose` as shares of the NIOSH daily limit."""

    def __init__(self, calibration: Calibration) -> None:
        self.renderer = Renderer(calibration)
        self.calibration, self.calibrated = calibration, False
        self.dose = dict.fromkeys(EARS, 0.0)

    @cached_property
    def gate(self) -> Gate:
        if not self.calibrated:
            raise Barred("samples are for a calibrated card: give the exam its `calibration`")
        return Gate(self.calibration)

    def admit(self, sounds: list[Sound], limits: Limits) -> list[Sound]:
        """The sounds, once each has passed the gate's own measure of its levels."""
        for sound in sounds:
            check_levels(sound, limits.ceiling, limits.comfort)
        doses = [self.dose, *map(daily_fraction, sounds)]
        dose = {ear: sum(each[ear] for each in doses) for ear in EARS}
        if max(dose.values()) > 1:
            raise Barred("the noise dose has reached the whole daily limit: finish the exam")
        self.dose = dose
        return sounds


class Trial:
    """One sound to play, which takes one answer.

    `task` says what the listener is asked. For `tones`, `tone_in_noise` and `three_sounds` it is whether the
    last sound held the beeps. For `tracking` (a Fast PTC) each trial is half a second of one continuous
    sound: play them with no gap, and answer whether YES is being held.

    `tone` is the judged tone, or None in a catch trial. If the trial is `by_bone`, the tone is for the
    vibrator, on the audiogram's scale, and the waveforms in pascals hold only the masking.
    """

    ear: Ear
    task: Task
    tone: Tone | None
    by_bone: bool
    sounds: Interval

    def __init__(
        self,
        step: Question | Sweep,
        presenter: Presenter,
        limits: Limits,
        preview: Preview | None,
        seed: list[int],
    ) -> None:
        self.ear = step.trial.ear if isinstance(step, Question) else step.ear
        self.task = step.task
        self.tone = step.trial.judged.tone if isinstance(step, Question) else step.tone
        self.by_bone = isinstance(step, Question) and step.trial.judged.by_bone
        self.preview = preview
        """A noise that is first brought up gradually, so that the listener can object. It opens the sound."""
        self._presenter, self._limits = presenter, limits
        # The judged interval's noise is the same whether or not the rest is rendered.
        self._judged_rng, self._other_rng = np.random.default_rng(seed).spawn(2)
        self._tails: dict[int, Floats] = {}

    def __repr__(self) -> str:
        tone = f"{self.tone.freq_hz:g} Hz at {self.tone.level_db_hl:g} dB HL" if self.tone else "no tone"
        return f"<Trial: {self.ear} ear, {self.task}, {tone}>"

    @property
    def onsets_s(self) -> tuple[float, ...]:
        """When each interval starts in the waveform, for lights. The last is the one to be judged."""
        starts_s = accumulate((sound.duration_s for sound in self._sounds), initial=0.0)
        return tuple(
            start_s for start_s, sound in zip(starts_s, self._sounds, strict=False) if sound.intervals
        )

    def waveform_pa(self) -> Floats:
        """The whole trial, as `(frames, 2)` pascals at the left and right eardrums, at `RATE_HZ`."""
        return np.ascontiguousarray(
            np.concatenate([each.signal_pa + each.masker_pa for each in self._admitted])
        )

    def samples(self, rate_hz: int = RATE_HZ) -> Floats:
        """The whole trial for the calibrated card: `(frames, 2)` float32, of which 1 is full scale.

        A trial by bone has a third column, for the vibrator. It raises ValueError rather than clip. The
        equaliser delays the sound by 21 ms.
        """
        if rate_hz not in _RATES_HZ:
            raise Barred(f"the sample rate is one of {', '.join(map(str, _RATES_HZ))} Hz")
        gate, sounds = self._presenter.gate, self._admitted
        signal_pa, by_bone = np.concatenate([each.signal_pa for each in sounds]), self._judged.by_bone
        if by_bone is not None:
            by_bone = np.pad(by_bone, (len(signal_pa) - len(by_bone), 0))
        whole = Sound(signal_pa, np.concatenate([each.masker_pa for each in sounds]), by_bone=by_bone)
        drive = self._joined(at_rate(gate.equalise(whole, self._limits.ceiling), rate_hz), rate_hz, whole)
        if not peak(drive) < 1:
            raise Barred("the sound would clip")
        return np.ascontiguousarray(drive, np.float32)

    def judged_pa(self) -> tuple[Floats, Floats]:
        """The tone and the noises of the part that is judged, as a listener's `hears` takes them."""
        check_levels(self._judged, self._limits.ceiling, self._limits.comfort)
        return self._judged.signal_pa.copy(), self._judged.masker_pa.copy()

    @cached_property
    def _sounds(self) -> list[Sound]:
        swell = self._presenter.renderer.swell(self.preview.swell, self._other_rng) if self.preview else None
        return [*([swell, _pause(ANSWER_GAP_S)] if swell else []), *self._before(), self._judged]

    @cached_property
    def _admitted(self) -> list[Sound]:
        return self._presenter.admit(self._sounds, self._limits)

    def _joined(self, drive: Floats, rate_hz: int, sound: Sound) -> Floats:
        return drive

    @cached_property
    def _judged(self) -> Sound:
        raise NotImplementedError

    def _before(self) -> list[Sound]:
        return []


class QuestionTrial(Trial):
    def __init__(self, question: Question, *setting: Any) -> None:
        super().__init__(question, *setting)
        self.question, self.sounds = question, question.trial.sounds

    @cached_property
    def _judged(self) -> Sound:
        return self._presenter.renderer.interval(self.ear, self.question.trial.judged, self._judged_rng)

    def _before(self) -> list[Sound]:
        trial, presenter = self.question.trial, self._presenter
        sounds = [_pause(trial.lead_s)] if trial.lead_s else []
        for interval in trial.intervals[:-1]:
            sounds += [
                presenter.renderer.interval(self.ear, interval, self._other_rng),
                _pause(trial.gap_s),
            ]
        return sounds


class PulseTrial(Trial):
    """The next pulse of a sweep, which goes on from the pulse `before` it if there is one."""

    def __init__(self, before: "PulseTrial | None", sweep: Sweep, *setting: Any) -> None:
        super().__init__(sweep, *setting)
        self._tails_before = before._tails if before else {}
        self.tracker: Tracker = before.tracker if before else Tracker(sweep)
        self._sweep: SweepRenderer = (
            before._sweep if before else SweepRenderer(self._presenter.renderer, self._judged_rng)
        )
        self._pulse: Pulse | None = self.tracker.next_pulse()
        self.sounds = self._pulse.sounds if self._pulse else Interval(None)

    @cached_property
    def _judged(self) -> Sound:
        assert self._pulse
        return self._sweep.render(self._pulse)

    def _joined(self, drive: Floats, rate_hz: int, sound: Sound) -> Floats:
        """What the equaliser adds after a pulse belongs to the start of the next."""
        if (tail := self._tails_before.get(rate_hz)) is not None:
            drive[: len(tail)] += tail
        drive, self._tails[rate_hz] = np.split(drive, [round(sound.duration_s * rate_hz)])
        return drive


def _pause(duration_s: float) -> Sound:
    return Sound(silence(frames(duration_s)), silence(frames(duration_s)))
