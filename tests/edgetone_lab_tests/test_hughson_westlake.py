import numpy as np

from edgetone_lab.validation.hughson_westlake import HughsonWestlake
from firmware_app.listeners.patient import Habits
from firmware_app.listeners.simple import ThresholdListener


def test_a_perfect_listener_gets_the_next_step_above_each_threshold():
    rng = np.random.default_rng(0)
    listener = ThresholdListener({250: -20, 500: 12, 1000: 22, 2000: 47, 3000: 130}, Habits(0.01, 0, 0), rng)
    found = {p.freq_hz: (p.level_db_hl, p.status) for p in HughsonWestlake(listener).audiogram()}
    assert [found[freq_hz][0] for freq_hz in (250, 500, 1000, 1500, 2000)] == [-10, 15, 25, 40, 50]
    assert found[4000] == (100, "no_response")
    assert 750 not in found
