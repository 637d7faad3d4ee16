"""What the earphones do between exams: a calibration tone, the daily check or a practice, one at a time."""

import math
from functools import partial

import numpy as np

from dsp.calibration import Calibration
from dsp.dose import daily_fraction
from dsp.gate import Samples, reference_tone
from dsp.limits import Limits
from dsp.sound import Sound
from dsp.stimuli import EARS, RATE_HZ, Ceiling
from firmware_app.appliance import clock
from firmware_app.appliance.check import CLEAR_DB_HL, Check, beeps
from firmware_app.appliance.patients import comfort
from firmware_app.appliance.practising import Practice
from firmware_app.appliance.upkeep import Upkeep, calibration_from
from firmware_app.errors import Declined, declining, typed_text
from firmware_app.hardware.ports import Devices, Playback, Press
from firmware_app.protocol import AnswerCheck, LogCheck, PlayCheck, PlayReference, Practise, StartCheck
from firmware_app.store.store import Store

REFERENCE_RANGE_S = (0.1, 600.0)

_LONGEST_WHOLE_S = 3


class Between:
    """Only the runner's thread calls this, and starts nothing here while an exam is open."""

    def __init__(self, devices: Devices, upkeep: Upkeep, store: Store) -> None:
        self.check: Check | None = None
        self.practice = Practice(devices)
        self._devices, self._upkeep, self._store = devices, upkeep, store
        self._tone: tuple[Playback, str] | None = None

    @property
    def sounding(self) -> bool:
        """Whether a sound is playing, or may start by itself. Any thread may ask."""
        check, turn = self.check, self.practice.turn
        return bool(self._tone or (check and not check.done) or (turn and turn.state == "sounding"))

    def message(self) -> str:
        """What is being played, if anything."""
        if self._tone:
            self._devices.output.poll()
            playback, message = self._tone
            if not playback.over:
                return message
        self._tone = None
        return ""

    def advance(self) -> float | None:
        """How soon to call again, if anything is in a hurry."""
        if self.check:
            self.check.tick()
        return self.practice.advance()

    def cancel(self) -> None:
        """A check that is abandoned is not logged."""
        self.check = None
        self.practice.cancel()
        self._devices.output.cancel()
        self._devices.box.show()

    def press(self, press: Press) -> None:
        self.practice.press(press)
        if self.check:
            self.check.press(press)

    def press_both(self) -> None:
        self.practice.cancel()
        if self.check:
            self.check.press_both()

    def play_reference(self, request: PlayReference) -> None:
        if request.ear is None:
            self._upkeep.require_vibrator(calibrated=False)
            self._upkeep.ready_calibration()  # the vibrator's levels hold for the mixer as that sets it
        self._play(reference_blocks(request, np.random.default_rng()), "Playing a calibration tone.")

    def play_check(self, request: PlayCheck) -> None:
        self._play(beeps(request.ear, CLEAR_DB_HL, self._calibration()), "Playing a check tone.")

    def practise(self, request: Practise) -> None:
        if self._upkeep.failure:
            raise Declined(f"{self._upkeep.failure} Mend it and run `edgetone check` before any practice")
        limits, patient = Limits(self._calibration(), Ceiling()), request.patient
        if patient is not None:
            kept = comfort(patient, self._store, self._devices.ears is not None)
            limits = Limits(limits.calibration, self._store.patient(patient).ceiling, kept)
        self.cancel()
        self.practice.start(request, limits, partial(self._book, patient))

    def start_check(self, request: StartCheck) -> None:
        examiner, calibration = typed_text("examiner", request.examiner), self._calibration()
        self.cancel()
        devices = self._devices
        self.check = Check(examiner, calibration, devices.output, devices.box, devices.ears is None)

    def answer_check(self, request: AnswerCheck) -> None:
        check = self.check
        if check is None:
            raise Declined("no daily check is under way")
        if problem := self._devices.output.problem:
            raise Declined(str(problem))
        check.answer(request)
        if check.done:
            self.check = None  # so that it is never shown as logged unless it was
            items = {item: not fault for item, fault in check.faults.items()}
            self._upkeep.log_check(LogCheck(items, check.examiner))
            self.check = check

    def _book(self, patient: str | None, sounds: list[Sound]) -> None:
        if patient is None:
            return
        today = clock.today()
        parts = [*map(daily_fraction, sounds), self._store.practised(patient, today)]
        dose = {ear: sum(part.get(ear, 0.0) for part in parts) for ear in EARS}
        if any(dose[ear] + stored > 1 for ear, stored in self._store.dose(patient, today).items()):
            raise Declined("this patient's noise dose has reached the whole daily limit")
        self._store.set_practised(patient, today, dose)

    def _calibration(self) -> Calibration:
        return calibration_from(self._upkeep.ready_calibration())

    def _play(self, blocks: list[Samples], message: str) -> None:
        self.check = None
        self.practice.cancel()
        self._tone = Playback(blocks), message
        self._devices.output.play(self._tone[0])


def reference_blocks(request: PlayReference, rng: np.random.Generator) -> list[Samples]:
    """A long tone is a whole number of hertz, so that its middle second can be repeated without a seam."""
    low_s, high_s = REFERENCE_RANGE_S
    if not low_s <= request.duration_s <= high_s:
        raise Declined(f"a calibration tone lasts {low_s:g} to {high_s:g} s")
    repeats = max(0, math.ceil(request.duration_s - _LONGEST_WHOLE_S))
    freq_hz = float(np.rint(request.freq_hz))
    with declining():
        tone = reference_tone(request.ear, freq_hz, request.level_dbfs, request.duration_s - repeats, rng)
    first, looped, rest = (Samples(part) for part in np.split(tone, [RATE_HZ // 2, RATE_HZ * 3 // 2]))
    return [block for block in (first, *[looped] * (repeats + 1), rest) if len(block)]
