"""What the runner needs of a sound card and of the patient's box."""

import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Protocol

from dsp.gate import DELAY_FRAMES, Samples
from dsp.sound import Sound
from firmware_app.errors import Fault
from firmware_app.store.rows import MixerState

if TYPE_CHECKING:
    from firmware_app.hardware.box import KeyboardBox
    from firmware_app.hardware.microphone import AlsaMicrophone
    from firmware_app.hardware.simulated import SimulatedBox

ButtonName = Literal["yes", "no"]
BUTTONS: tuple[ButtonName, ButtonName] = ("yes", "no")


@dataclass(frozen=True)
class Press:
    """One button alone, at the monotonic time when its contact first closed."""

    button: ButtonName
    at_s: float


class PressSink(Protocol):
    """Where a box reports to. Any thread may call these, and they return at once."""

    def pressed(self, press: Press) -> None: ...

    def pressed_both(self) -> None: ...


class Playback:
    """One unbroken sound on its way to the card. While `more` is set, blocks are still to be added.

    The output alone sets `played` (frames that have left the card), `ended_s` and `broken`.
    """

    def __init__(self, blocks: Iterable[Samples], more: bool = False) -> None:
        self.blocks = deque(blocks)
        self.frames = sum(map(len, self.blocks))
        self.more = more
        self.played = 0
        self.ended_s: float | None = None
        self.broken = False
        self.cancelled = False

    @property
    def over(self) -> bool:
        return self.cancelled or self.broken or self.ended_s is not None

    def cue(self, sound: Sound) -> int | None:
        """Which of the sound's intervals is leaving the card, counted back from the last, which is -1."""
        frame = self.played - DELAY_FRAMES
        spans = enumerate(sound.intervals, -len(sound.intervals))
        return next((number for number, span in spans if span.start <= frame < span.stop), None)

    def add(self, block: Samples, more: bool = True) -> None:
        self.frames += len(block)
        self.blocks.append(block)
        self.more = more


class Output:
    """The card, playing one sound at a time.

    Any thread may `hold` it: the sound is cut, and no other starts until each hold has been released.
    So a stop never waits for the runner, and the runner cannot undo one that it has yet to hear of.
    """

    problem: Fault | None = None
    identity = ""
    speed = 1.0
    """Seconds of sound that the card takes in a second."""
    takes_time = True
    has_vibrator = False

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changed = threading.Event()
        self._holds = 0
        self._current: Playback | None = None

    def play(self, playback: Playback) -> None:
        self.cancel()
        with self._lock:
            playback.cancelled = self._holds > 0
            self._current = playback
        self._changed.set()

    def cancel(self) -> None:
        with self._lock:
            if self._current:
                self._current.cancelled = True
        self._changed.set()

    def hold(self) -> None:
        with self._lock:
            self._holds += 1
        self.cancel()

    def release(self) -> None:
        with self._lock:
            self._holds -= 1

    def rest(self, duration_s: float) -> None:
        """Let the card play this much quiet, from now, before the next sound."""
        raise NotImplementedError

    def poll(self) -> None:
        """Bring the current playback up to date, if the output has no thread that does."""

    def mend(self) -> None:
        """Try a card that has a `problem` again, and wait for the outcome."""

    def alive(self) -> bool:
        return True

    def read_mixer(self) -> MixerState:
        return {}

    def write_mixer(self, state: MixerState) -> None:
        """Set what can be set. Only reading it back tells whether that worked."""

    def mixer_differences(self, stored: MixerState) -> list[str]:
        """The controls that are not as they were stored."""
        return []

    def close(self) -> None:
        self.cancel()


class Box:
    """The two buttons and the cue lights. A box that has no pins or lights keeps these defaults."""

    problem: Fault | None = None
    has_lights = False
    presses: dict[ButtonName, int]

    def mend(self) -> None:
        """Claim the pins, if they are not yet claimed."""

    def alive(self) -> bool:
        """False once a thread that reads the buttons has died or hangs."""
        return True

    def chatter(self) -> Fault | None:
        """Names a button that chatters, until it has been still for a while."""
        return None

    def held_since_s(self, button: ButtonName) -> float | None:
        raise NotImplementedError

    def show(self, interval: int | None = None, answer: bool = False, hold: bool = False) -> None:
        """Light these cues and no others. `interval` counts back from the last, which is -1.

        `answer` invites one press, and `hold` invites YES to be held and let go any number of times.
        """

    def show_all(self) -> None:
        """Every light, for the daily check."""

    def close(self) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class Devices:
    """Only a simulation has `ears`, and only a bench with a keyboard for its buttons has `keys`."""

    output: Output
    box: Box
    ears: "SimulatedBox | None" = None
    keys: "KeyboardBox | None" = None
    microphone: "AlsaMicrophone | None" = None
