"""One step of an exam at the bedside: its sound, its lights, and the patient's answer.

A presentation is a generator. It yields how long the runner may wait for news before it calls again,
and returns the entry for the log. Closing it voids the step.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator

from dsp.gate import GateStream
from dsp.room import Room
from dsp.sound import Sound
from dsp.stimuli import ANSWER_GAP_S, PERIOD_S, RATE_HZ, Ear, Interval
from dsp.sweep import SweepRenderer
from edgetone.records.result import AnsweredBy
from edgetone.sounds.steps import (
    NOMINAL_RESPONSE_S,
    Answered,
    Entry,
    Preview,
    Previewed,
    Question,
    Step,
    Tracked,
)
from edgetone.sounds.tracking import Sweep, Tracker
from firmware_app.appliance import clock
from firmware_app.appliance.open_exam import Hold, OpenExam
from firmware_app.config import Buttons
from firmware_app.errors import Declined, Fault
from firmware_app.hardware.ports import BUTTONS, Devices, Playback, Press
from firmware_app.store.rows import Held, Noted

log = logging.getLogger(__name__)

Presentation = Generator[float, None, Entry]

SOUND_TICK_S = 0.004
ANSWER_TICK_S = 0.05
SWEEP_LEAD_S = 0.15
"""The button is read this long before a pulse's period ends, which leaves that long to make the next."""

MAX_UNDERRUNS = 8
"""In a row. The step is repeated after each until then."""

TECHNICIAN_PATIENCE = 4
"""A technician has to ask the patient, and gets this many times as long for an answer."""


class Underrun(Exception):
    """The card ran dry, so the patient did not hear what was meant."""


class Bedside:
    """`question` numbers the open answer window, and `swept_s` is how long a sweep has lasted.

    `played` has the last two sounds, each with the time when it began to leave the card.
    The last step ended at `silenced_s`.
    """

    def __init__(
        self, devices: Devices, settings: Buttons, read_room: Callable[[float], Room | None]
    ) -> None:
        self.played: deque[tuple[float, Ear, Interval]] = deque(maxlen=2)
        self.silenced_s = 0.0
        self._read_room = read_room
        self.question: int | None = None
        self.underruns = 0
        self.swept_s = 0.0
        self._output, self._box, self._ears = devices.output, devices.box, devices.ears
        self._step: Presentation | None = None
        self._settings = settings
        # A client that outlives a restart must not find its old number in use.
        self._questions = time.time_ns() // 1_000_000
        self._answers: list[tuple[float, bool, AnsweredBy]] = []
        self._tracking = False
        self._tracked_until_s = 0.0

    @property
    def busy(self) -> bool:
        return self._step is not None

    def require_hardware(self) -> None:
        self._output.mend()
        self._box.mend()
        if problem := self._output.problem or self._box.problem:
            raise Declined(str(problem))
        if all(self._box.held_since_s(button) is not None for button in BUTTONS):
            raise Declined("both buttons are held down or stuck: free them first")

    def require_buttons(self, technician_answers: bool) -> None:
        if not technician_answers and (fault := self.button_fault()):
            raise Fault(fault.cause, fault.remedy)

    def present(self, exam: OpenExam, step: Step) -> None:
        match step:
            case Question():
                self._step = self._ask(exam, step)
            case Preview():
                self._step = self._preview(exam, step)
            case Sweep():
                self._step = self._track(exam, step)

    def advance(self) -> float | Entry:
        """How long the runner may wait for news or, once the step is over, its entry for the log."""
        assert self._step
        try:
            return next(self._step)
        except StopIteration as done:
            entry: Entry = done.value
            return entry

    def void(self) -> None:
        """Drop the step in flight, if there is one. The exam will propose it again."""
        if self._step:
            self.clear()

    def clear(self) -> None:
        """Silence and darkness, and the start of the gap before the next sound."""
        if self._step:
            self._step.close()
            self.silenced_s = time.monotonic()
        self._step = None
        self.question, self.swept_s = None, 0.0
        self._answers.clear()
        self._output.cancel()
        self._box.show()
        self._output.rest(ANSWER_GAP_S)

    def ran_dry(self, exam: OpenExam) -> None:
        log.warning("the card ran dry: the step is repeated")
        self.clear()
        exam.commit(Noted("underrun"))
        self.underruns += 1
        if self.underruns >= MAX_UNDERRUNS:
            raise Fault("the sound card keeps running dry (underrun)", "stop other programs, then resume")

    def press(self, press: Press) -> None:
        """The first answer that was given after the sound had ended will count."""
        if self._step:
            self._answers.append((press.at_s, press.button == "yes", "patient"))

    def enter(self, question: int, heard: bool) -> None:
        if question != self.question:
            raise Declined("that question is not open")
        self._answers.append((time.monotonic(), heard, "technician"))

    def button_fault(self) -> Fault | None:
        """A button that chatters or is stuck. YES is rightly held through a sweep, so that does not count."""
        if chatter := self._box.chatter():
            return chatter
        for button in BUTTONS:
            since_s = self._box.held_since_s(button)
            if since_s is None or (button == "yes" and self._tracking):
                continue
            if time.monotonic() - max(since_s, self._tracked_until_s) > self._settings.stuck_s:
                return Fault(f"the {button.upper()} button is stuck or held down", "free it, then resume")
        return None

    def _ask(self, exam: OpenExam, question: Question) -> Presentation:
        trial = question.trial
        sound = exam.renderer.trial(trial, exam.rng)
        window_s = yield from self._play(exam, sound, trial.ear, trial.sounds)
        if self._ears:
            self._ears.heard_trial(sound, trial.judged)
        room = self._read_room(trial.judged.duration_s)
        self._questions += 1
        self.question = self._questions
        self._box.show(answer=True)
        patience_s = self._settings.answer_timeout_s * (
            TECHNICIAN_PATIENCE if exam.logbook.technician_answers else 1
        )
        deadline_s = time.monotonic() + patience_s
        while not (given := [answer for answer in self._answers if answer[0] >= window_s]):
            if time.monotonic() > deadline_s:
                raise Hold(f"Nobody answered for {patience_s:g} s. See to the patient, then resume.")
            yield ANSWER_TICK_S
        at_s, heard, by = given[0]
        response_s = NOMINAL_RESPONSE_S if exam.opened.simulated else round(at_s - window_s, 3)
        return Answered(
            question, heard, response_s, by, clock.instant(), room, exam.procedure.room.spoils(room)
        )

    def _preview(self, exam: OpenExam, preview: Preview) -> Presentation:
        swell = preview.swell
        sounds = Interval(None, swell.noises, swell.other_ear)
        yield from self._play(exam, exam.renderer.swell(swell, exam.rng), swell.ear, sounds)
        return Previewed(preview)

    def _play(
        self, exam: OpenExam, sound: Sound, ear: Ear, described: Interval
    ) -> Generator[float, None, float]:
        """Returns the time at which the sound had left the card."""
        playback = Playback([exam.gate.admit(sound, exam.logbook.ceiling, exam.rng)])
        exam.book(exam.permit(sound))
        self._output.play(playback)
        silent_frames = sound.intervals[0].start if sound.intervals else 0
        while self._ended_s(playback) is None and playback.played <= silent_frames:
            yield SOUND_TICK_S
        self.played.append((time.monotonic(), ear, described))
        lit = None
        while (ended_s := self._ended_s(playback)) is None:
            if (cue := playback.cue(sound)) != lit:
                self._box.show(interval=cue)
                lit = cue
            yield SOUND_TICK_S
        return ended_s

    def _track(self, exam: OpenExam, sweep: Sweep) -> Presentation:
        tracker = Tracker(sweep)
        self._tracking = True
        try:
            yield from self._sweep(exam, tracker)
        finally:
            self._tracking, self._tracked_until_s = False, time.monotonic()
        # A track made with a stuck button is not the patient's, so it is not logged until YES is let go.
        self._box.show()
        while self._box.held_since_s("yes") is not None:
            yield ANSWER_TICK_S
        return Tracked(sweep, tracker.held)

    def _sweep(self, exam: OpenExam, tracker: Tracker) -> Generator[float, None, None]:
        renderer, stream = SweepRenderer(exam.renderer, exam.rng), GateStream(exam.gate)
        playback = Playback([], more=True)

        def add(sound: Sound) -> None:
            dose = exam.permit(sound)
            playback.add(stream.admit(sound, exam.logbook.ceiling, exam.rng))
            exam.book(dose)  # after, so that a slow disk has a whole period before it starves the card

        self._output.play(playback)
        self._box.show(interval=-1, hold=True)
        pulses, held, logged = 0, False, False
        while pulse := tracker.next_pulse():
            sound = renderer.render(pulse)
            add(sound)
            self.played.append((time.monotonic(), pulse.ear, pulse.sounds))
            if self._ears:
                self._ears.heard_pulse(sound)
            if held != logged:
                exam.commit(Held(pulses - 1, held))
                logged = held
            lead = SWEEP_LEAD_S * (1 + self.underruns) * self._output.speed * RATE_HZ
            yield 0.0
            while self._ended_s(playback) is None and playback.frames - playback.played > lead:
                yield SOUND_TICK_S
            held = self._box.held_since_s("yes") is not None
            tracker.tell(held)
            pulses += 1
            self.swept_s = pulses * PERIOD_S
        add(renderer.close())
        playback.add(stream.close(exam.rng), more=False)
        while self._ended_s(playback) is None:
            yield SOUND_TICK_S

    def _ended_s(self, playback: Playback) -> float | None:
        self._output.poll()
        if playback.broken:
            raise Underrun
        return playback.ended_s
