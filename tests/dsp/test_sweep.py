"""A Fast PTC's sound, block by block through the gate, judged by the samples that the card would get."""

import numpy as np
import pytest

from dsp.gate import DELAY_FRAMES, Gate, GateStream
from dsp.stimuli import PERIOD_S, Band, Ceiling, Pulse, Tone
from dsp.sweep import SweepRenderer
from tests.dsp import meter
from tests.dsp.test_sound_at_the_card import CALIBRATION, RENDERER, seconds


def swept(tone, levels_db_spl):
    rng = np.random.default_rng(0)
    renderer, stream = SweepRenderer(RENDERER, rng), GateStream(Gate(CALIBRATION))
    maskers = [Band(900 + 2 * step, 1100 + 2 * step, level) for step, level in enumerate(levels_db_spl)]
    sounds = [*(renderer.render(Pulse("left", tone, masker)) for masker in maskers), renderer.close()]
    blocks = [*(stream.admit(sound, Ceiling(), rng) for sound in sounds), stream.close(rng)]
    return meter.channel(np.concatenate(blocks), "left")[DELAY_FRAMES:]


def test_the_masker_follows_its_level_from_pulse_to_pulse():
    levels_db_spl = 80 + 0.8 * np.abs(np.arange(-5, 7))
    wave = swept(Tone(1500, -10), levels_db_spl)
    played = [
        meter.eardrum_db_spl(seconds(wave, n * PERIOD_S, (n + 1) * PERIOD_S), "left") for n in range(12)
    ]
    assert played == pytest.approx(levels_db_spl, abs=0.2)


def test_the_sound_has_no_click_and_no_gap_at_its_seams():
    wave = swept(Tone(1500, 80), [90] * 30)
    freq_hz, power = meter.spectrum(wave)
    assert 10 * np.log10(power[(freq_hz < 400) | (freq_hz > 2100)].sum() / power.sum()) < -80
    seams = np.concatenate([seconds(wave, n * PERIOD_S, n * PERIOD_S + 0.04) for n in range(1, 30)])
    beside = np.concatenate([seconds(wave, n * PERIOD_S - 0.08, n * PERIOD_S) for n in range(1, 30)])
    assert meter.dbfs(seams) == pytest.approx(meter.dbfs(beside), abs=1)
