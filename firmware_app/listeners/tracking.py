"""A listener's hand on the YES button in a Fast PTC."""

from collections import deque

import numpy as np

from dsp.sound import Sound
from dsp.stimuli import PERIOD_S, RATE_HZ, Pulse
from firmware_app.listeners import DirectListener, Listener

# A guess at an attentive hand: no source gives these.
_REACTION_S = (0.3, 0.9)
_LOSSES_PER_MIN = 0.15
_MEAN_LOSS_S = 6.0
_PULSES_TO_BE_SURE = 2


class TrackingHand:
    """Holds YES for exactly the pulses that the listener hears."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener

    def held(self, sound: Sound) -> bool:
        return self.follow(bool(self._listener.hears(sound.signal_pa, sound.masker_pa, RATE_HZ)))

    def held_pulse(self, pulse: Pulse) -> bool:
        """The same from the description, for a `DirectListener` only."""
        assert isinstance(self._listener, DirectListener)
        return self.follow(self._listener.hears_interval(pulse.ear, pulse.sounds))

    def follow(self, heard: bool) -> bool:
        return heard


class HumanHand(TrackingHand):
    """Moves after two like pulses and a reaction time, and now and then loses the tone for some seconds."""

    def __init__(
        self, listener: Listener, rng: np.random.Generator, losses_per_min: float = _LOSSES_PER_MIN
    ) -> None:
        super().__init__(listener)
        self._rng = rng
        self._loss_chance = losses_per_min * PERIOD_S / 60
        self._on_the_way = deque([False] * round(rng.uniform(*_REACTION_S) / PERIOD_S))
        self._last_heard: deque[bool] = deque(maxlen=_PULSES_TO_BE_SURE)
        self._means_to_hold = False
        self._lost_for_s = 0.0

    def follow(self, heard: bool) -> bool:
        self._lost_for_s -= PERIOD_S
        if self._rng.random() < self._loss_chance:
            self._lost_for_s = self._rng.exponential(_MEAN_LOSS_S)
        self._last_heard.append(heard and self._lost_for_s <= 0)
        if self._last_heard.count(not self._means_to_hold) == _PULSES_TO_BE_SURE:
            self._means_to_hold = not self._means_to_hold
        self._on_the_way.append(self._means_to_hold)
        return self._on_the_way.popleft()
