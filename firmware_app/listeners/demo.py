"""The demo's made-up patients. No left ear has a dead region."""

from dataclasses import replace

import numpy as np

from firmware_app.demo_ears import DEMO_PATIENTS
from firmware_app.listeners.cochleae import MeasuredFilter
from firmware_app.listeners.patient import Habits, SimulatedEar, SimulatedPatient
from firmware_app.listeners.ward import OnAWard

_HABITS = Habits(spread_db=2.5)


def demo_patient(seed: int = 0, habits: Habits = _HABITS) -> SimulatedPatient:
    """A steep loss, dead above an edge."""
    right = SimulatedEar({250: 20, 500: 25, 1000: 35, 1500: 45}, efficiency_db=-1.0)
    left = SimulatedEar(
        {250: 20, 500: 25, 1000: 35, 2000: 55, 4000: 70, 8000: 80}, ohc_share=0.7, efficiency_db=-2.0
    )
    return _patient("steep", right, left, seed, habits)


def severe_patient() -> SimulatedPatient:
    """A candidate for an implant, dead above a low edge."""
    return _patient("severe", SimulatedEar({250: 68, 750: 78}), SimulatedEar({250: 65, 1000: 75, 4000: 88}))


def rising_patient() -> SimulatedPatient:
    """Dead below an edge."""
    left = SimulatedEar({250: 55, 500: 50, 1000: 40, 3000: 20})
    return _patient("rising", SimulatedEar({1000: 45, 4000: 25}), left)


def two_edged_patient(habits: Habits = _HABITS) -> SimulatedPatient:
    right = SimulatedEar({250: 20, 1000: 50, 4000: 55, 6000: 35, 8000: 30})
    return _patient("two-edged", right, SimulatedEar({250: 20, 2000: 50, 8000: 25}), habits=habits)


def island_patient() -> SimulatedPatient:
    """Dead at both ends, with an island of hearing between."""
    left = SimulatedEar({250: 50, 1000: 40, 2000: 45, 8000: 70})
    return _patient("island", SimulatedEar({800: 42, 2000: 45}), left)


def flat_tuned_patient() -> SimulatedPatient:
    """Dead above an edge, with filters as flat as those of many impaired ears."""
    filters = {500.0: MeasuredFilter(16, 1.2, 20, 1.2), 2000.0: MeasuredFilter(12, 1.1, 16, 1.1)}
    right = SimulatedEar({250: 30, 500: 35, 1500: 50}, cochlea="measured", filters=filters)
    return _patient("flat-tuned", right, SimulatedEar({250: 30, 1000: 45, 4000: 65}))


def mixed_patient() -> OnAWard:
    """Alive throughout, behind a conductive loss, and on a noisy ward."""
    cochlea = SimulatedEar({250: 10, 1000: 20, 4000: 55})
    patient = _patient("mixed", replace(cochlea, conductive_db={500: 40, 4000: 25}), cochlea)
    return OnAWard(patient, 55.0, "circumaural", np.random.default_rng(0))


def confused_patient() -> SimulatedPatient:
    """The two-edged ear, in someone who takes any loud noise for the tone half the time."""
    return two_edged_patient(replace(_HABITS, confusion_rate=0.5))


def _patient(
    name: str, right: SimulatedEar, left: SimulatedEar, seed: int = 0, habits: Habits = _HABITS
) -> SimulatedPatient:
    truth = DEMO_PATIENTS[name]
    right = replace(right, edge_hz=truth.edge_hz, upper_edge_hz=truth.upper_edge_hz)
    return SimulatedPatient({"right": right, "left": left}, habits, np.random.default_rng(seed))
