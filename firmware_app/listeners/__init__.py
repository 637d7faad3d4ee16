"""Simulated patients, who hear the rendered sound."""

from importlib import import_module
from typing import Protocol

import numpy as np


class Listener(Protocol):
    def hears(self, signal_pa: np.ndarray, masker_pa: np.ndarray, rate_hz: int) -> bool:
        """Both arrays are `(frames, 2)`, left then right, in pascals, and span the judged interval."""


def load_listener(name: str) -> Listener:
    """Import `MODULE:FACTORY` and call the factory. Raises `ValueError` with a message for the user."""
    module, _, factory = name.partition(":")
    if not module or not factory:
        raise ValueError(f"give the listener as MODULE:FACTORY, not {name!r}")
    try:
        listener: Listener = getattr(import_module(module), factory)()
    except Exception as error:  # the user's own code, which may raise anything
        raise ValueError(f"cannot make the listener {name}: {type(error).__name__}: {error}") from error
    if not callable(getattr(listener, "hears", None)):
        raise ValueError(f"the listener that {name} makes has no method hears(signal_pa, masker_pa, rate_hz)")
    return listener
