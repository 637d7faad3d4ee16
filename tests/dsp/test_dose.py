import numpy as np
import pytest

from dsp.dose import daily_fraction
from dsp.sound import Sound


@pytest.mark.parametrize(("freq_hz", "to_dba"), [(1000, -3.8 + 0.0), (250, -0.5 - 8.6), (4000, -12.7 + 1.0)])
def test_100_dba_uses_up_the_day_in_15_minutes(freq_hz, to_dba):
    """`to_dba` is the tabled A-weighting, less the gain from a diffuse field to the eardrum."""
    pressure = np.zeros((48_000, 2))
    rms_pa = 20e-6 * 10 ** ((100 - to_dba) / 20)
    pressure[:, 1] = rms_pa * np.sqrt(2) * np.sin(2 * np.pi * freq_hz * np.arange(48_000) / 48_000)
    dose = daily_fraction(Sound(np.zeros_like(pressure), pressure))
    assert dose["right"] * 15 * 60 == pytest.approx(1, rel=0.04)
    assert dose["left"] == 0
