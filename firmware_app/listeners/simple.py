"""Listeners with no cochlea of their own: an audiogram, a guesser, and what may befall another listener."""

import numpy as np

from dsp.scales import to_power
from dsp.stimuli import Ear
from firmware_app.listeners import DirectListener
from firmware_app.listeners.heard import Heard
from firmware_app.listeners.patient import Habits


class ThresholdListener(DirectListener):
    """Hears with the right ear, by lines through its thresholds, however steep. It ignores noise."""

    def __init__(
        self, thresholds_db_hl: dict[float, float], habits: Habits, rng: np.random.Generator
    ) -> None:
        self._octaves = np.log2(sorted(thresholds_db_hl))
        self._levels_db_hl = [thresholds_db_hl[freq_hz] for freq_hz in sorted(thresholds_db_hl)]
        self._habits = habits
        self._rng = rng

    def threshold_db_hl(self, freq_hz: float) -> float:
        return float(np.interp(np.log2(freq_hz), self._octaves, self._levels_db_hl))

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        own = heard["right"]
        return self._habits.decide(own.tone_db_hl - self.threshold_db_hl(own.tone_hz), self._rng)


class Guesser(DirectListener):
    """Says yes at a fixed rate, whatever is played: 1 is always, 0 never, and 0.5 a coin."""

    def __init__(self, yes_rate: float, rng: np.random.Generator) -> None:
        self._yes_rate = yes_rate
        self._rng = rng

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        return bool(self._rng.random() < self._yes_rate)


class GuessesAtFirst(DirectListener):
    """Tosses a coin for some questions, and then attends."""

    def __init__(self, listener: DirectListener, questions: int, rng: np.random.Generator) -> None:
        self._listener, self._questions_left, self._rng = listener, questions, rng

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        self._questions_left -= 1
        return bool(self._rng.random() < 0.5) if self._questions_left >= 0 else self._listener.answer(heard)


class SwappedButtons(DirectListener):
    """Presses the wrong button every time, after some questions."""

    def __init__(self, listener: DirectListener, questions: int = 0) -> None:
        self._listener = listener
        self._questions_left = questions

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        self._questions_left -= 1
        return self._listener.answer(heard) == (self._questions_left >= 0)


class EarphonesOff(DirectListener):
    """A listener whose earphones fall out after some questions."""

    def __init__(self, listener: DirectListener, questions: int, loss_db: float = 60.0) -> None:
        self._listener = listener
        self._questions_left = questions
        self._gain = float(to_power(-loss_db))

    def answer(self, heard: dict[Ear, Heard]) -> bool:
        self._questions_left -= 1
        gain = 1.0 if self._questions_left >= 0 else self._gain
        return self._listener.answer({ear: sound.scaled(gain) for ear, sound in heard.items()})
