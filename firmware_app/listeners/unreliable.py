"""Listeners whose answers must not be believed."""

import numpy as np

from dsp.scales import to_power
from firmware_app.listeners import Listener


class Guesser:
    """Says yes at a fixed rate, whatever is played: 1 is always, 0 never, and 0.5 a coin."""

    def __init__(self, yes_rate: float, rng: np.random.Generator) -> None:
        self._yes_rate = yes_rate
        self._rng = rng

    def hears(self, signal_pa: np.ndarray, masker_pa: np.ndarray, rate_hz: int) -> bool:
        return bool(self._rng.random() < self._yes_rate)


class EarphonesOff:
    """A listener whose earphones fall out after some questions."""

    def __init__(self, listener: Listener, questions: int, loss_db: float = 60.0) -> None:
        self._listener = listener
        self._questions_left = questions
        self._gain = float(np.sqrt(to_power(-loss_db)))

    def hears(self, signal_pa: np.ndarray, masker_pa: np.ndarray, rate_hz: int) -> bool:
        self._questions_left -= 1
        gain = 1.0 if self._questions_left >= 0 else self._gain
        return self._listener.hears(signal_pa * gain, masker_pa * gain, rate_hz)
