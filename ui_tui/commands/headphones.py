"""Where the practice sounds: this computer's own headphones, or the appliance's calibrated ones.

Volume goes in steps, of which 0 is silence. Each side plays one turn at a time, and `poll` follows it.
"""

import time
from collections.abc import Generator
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from dsp.calibration import simulated_calibration
from dsp.render import Renderer
from dsp.scales import Floats
from dsp.sound import loudest_rms, peak
from dsp.stimuli import CHANNEL, EARS, PERIOD_S, RATE_HZ, Ear, Tone
from edgetone.records.result import Task
from firmware_app import practice
from firmware_app.held_key import HeldKey
from firmware_app.protocol import Pause, PracticeTurn, Practise, PressKey, Refusal, Status
from ui_tui.client import Client, DaemonError, Refused
from ui_tui.commands.output import Failure

Said = Literal["yes", "no"]

STEP_DB = 5.0
HIGHEST_PEAK_DBFS = -6.0
COMPUTER_STEPS = 13
FIRST_DB_HL = 20.0

_RENDERED_DB_HL = 60.0
_LOUDNESS_FRAMES = RATE_HZ // 10
_TAIL_FRAMES = RATE_HZ // 5
"""Silence after each sound, by the end of which the sound has left the device's buffers."""

_STALL_S = 5.0


class OwnHeadphones:
    """The default output, at an unknown level. No turn has a higher peak or RMS than the loudest sound."""

    lights, keyboard = False, True

    def __init__(self, ear: Ear | None, freq_hz: float) -> None:
        from ui_tui.commands.sound_output import SoundOutput

        self._ears = (ear,) if ear else EARS
        self._tone, self._rng = Tone(freq_hz, _RENDERED_DB_HL), np.random.default_rng()
        self._renderer = Renderer(simulated_calibration())
        self._loudest = self._render(None, True)
        self._unplayed: list[NDArray[np.float32]] = []
        self._frames = 0
        self._fed_s = 0.0
        self._task: Task | None = None
        self._turn = PracticeTurn("done")
        self._keys: dict[Said, HeldKey] = {"yes": HeldKey(), "no": HeldKey()}
        self._held: list[bool] = []
        self.output = SoundOutput(self._feed())

    def volume(self, step: int) -> str:
        return f"{step} of {COMPUTER_STEPS}"

    def start(self, task: Task | None, present: bool, step: int) -> None:
        """Raises `Refused` for a volume that cannot be played, as the daemon does."""
        if step > COMPUTER_STEPS:
            raise Refused(Refusal("that is the highest volume"))
        wave = self._held_under_loudest(self._render(task, present)) if task else self._loudest
        gain = 10 ** ((HIGHEST_PEAK_DBFS - STEP_DB * (COMPUTER_STEPS - step)) / 20) / peak(self._loudest)
        samples = np.zeros((len(wave) + _TAIL_FRAMES, 2), np.float32)
        for ear in self._ears:
            samples[: len(wave), CHANNEL[ear]] = wave * gain
        self._task, self._turn, self._held = task, PracticeTurn("sounding"), []
        self._frames, self._fed_s, self._unplayed = len(samples), time.monotonic(), [samples]

    def poll(self) -> PracticeTurn:
        now_s, sounding = time.monotonic(), self._turn.state == "sounding"
        if self.output.switched() or (sounding and now_s - self._fed_s > _STALL_S):
            self._unplayed = []
            raise Failure(
                f"{self.output.name} has been unplugged or switched, so the practice has ended. "
                "Plug the headphones in, and start it again"
            )
        if not sounding:
            return self._turn
        left = len(self._unplayed[0])
        while len(self._held) < (self._frames - left) // round(PERIOD_S * RATE_HZ):
            self._held.append(self._keys["yes"].held_since_s(now_s) is not None)
        if not left:
            asks = self._task not in (None, "tracking")
            self._turn = PracticeTurn("asking") if asks else PracticeTurn("done", held=tuple(self._held))
        return self._turn

    def key(self, button: Said) -> None:
        now_s, key = time.monotonic(), self._keys[button]
        both = key.joins(self._keys["no" if button == "yes" else "yes"], now_s)
        key.seen(now_s)
        if both:
            self._unplayed, self._turn = [], PracticeTurn("stopped")
        elif self._turn.state == "asking" and not key.repeating:
            self._turn = PracticeTurn("done", button == "yes")

    def close(self) -> None:
        self.output.close()

    def _render(self, task: Task | None, present: bool) -> Floats:
        sounds = practice.sounds(task, present, "left", self._tone, self._renderer, self._rng)
        return np.concatenate([(each.signal_pa + each.masker_pa)[:, CHANNEL["left"]] for each in sounds])

    def _held_under_loudest(self, wave: Floats) -> Floats:
        """A draw of noise can have a higher peak than a louder one had."""
        rms_over = loudest_rms(wave, _LOUDNESS_FRAMES) / loudest_rms(self._loudest, _LOUDNESS_FRAMES)
        return wave / max(1.0, rms_over, peak(wave) / peak(self._loudest))

    def _feed(self) -> Generator[bytes, int, None]:
        """Runs in the device's thread. Each sound has a list of its own, so an old one cannot come back."""
        frames = yield b""
        while True:
            block, unplayed = np.zeros((frames, 2), np.float32), self._unplayed
            if unplayed:
                taken, unplayed[0] = unplayed[0][:frames], unplayed[0][frames:]
                block[: len(taken)] = taken
            self._fed_s = time.monotonic()
            frames = yield block.tobytes()


class CalibratedEarphones:
    """The daemon plays, under the patient's ceiling, and reads the buttons. Typed keys also answer."""

    def __init__(self, daemon: Client, status: Status, ear: Ear, freq_hz: float, patient: str | None) -> None:
        self.lights, self.keyboard = status.health.has_lights, status.health.keyboard
        self._daemon, self._ear, self._freq_hz, self._patient = daemon, ear, freq_hz, patient
        self._turn = self._typed = PracticeTurn("done")
        self._started = False

    def volume(self, step: int) -> str:
        return f"{self._level_db_hl(step):g} dB HL"

    def start(self, task: Task | None, present: bool, step: int) -> None:
        request = Practise(self._ear, task, self._level_db_hl(step), self._freq_hz, present, self._patient)
        self._daemon.tell(request)
        self._started, self._turn, self._typed = True, PracticeTurn("sounding"), PracticeTurn("asking")

    def poll(self) -> PracticeTurn:
        if self._started:
            turn = self._daemon.get_status().practice or PracticeTurn("stopped")
            self._turn = self._typed if turn.state == "asking" else turn
        return self._turn

    def key(self, button: Said) -> None:
        if self.keyboard:
            self._daemon.tell(PressKey(button))
        elif self._turn.state == "asking":
            self._typed = PracticeTurn("done", button == "yes")

    def close(self) -> None:
        """Only a turn of its own is silenced: someone may have started an exam meanwhile."""
        with suppress(DaemonError):
            turn = self._daemon.get_status().practice
            if self._started and turn and turn.state in ("sounding", "asking"):
                self._daemon.tell(Pause())

    @staticmethod
    def _level_db_hl(step: int) -> float:
        return FIRST_DB_HL + STEP_DB * (step - 1)


Headphones = OwnHeadphones | CalibratedEarphones
