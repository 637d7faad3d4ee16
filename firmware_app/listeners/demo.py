"""The demo's patient: a dead region in the right ear, and a sloping loss without one in the left."""

import numpy as np

from firmware_app.listeners.patient import Habits, Patient, SimulatedEar
from firmware_app.records.demo import DEMO_EDGE_HZ

_HABITS = Habits(spread_db=2.5)


def demo_patient(seed: int = 0, habits: Habits = _HABITS) -> Patient:
    right = SimulatedEar({250: 20, 500: 25, 1000: 35, 1500: 45}, DEMO_EDGE_HZ, efficiency_db=-1.0)
    left = SimulatedEar(
        {250: 20, 500: 25, 1000: 35, 2000: 55, 4000: 70, 8000: 80}, ohc_share=0.7, efficiency_db=-2.0
    )
    return Patient({"right": right, "left": left}, habits, np.random.default_rng(seed))
