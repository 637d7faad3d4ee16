import numpy as np
import pytest

from dsp.calibration import Calibration, simulated_calibration
from dsp.earphones import Reading, find_earphone
from dsp.gate import Barred, Gate, GateStream, reference_tone
from dsp.noises import masker_band
from dsp.render import Renderer
from dsp.sound import Sound
from dsp.stimuli import Ceiling, Interval, Tone
from tests.dsp import meter

RNG = np.random.default_rng(0)
GATE = Gate(simulated_calibration())


def render(interval):
    return Renderer(simulated_calibration()).interval("left", interval, np.random.default_rng(0))


@pytest.mark.parametrize("freq_hz", [250, 1000, 6000, 8000])
def test_a_tone_may_reach_the_ceiling_but_not_pass_it(freq_hz):
    GATE.admit(render(Interval(Tone(freq_hz, 80))), Ceiling(80, 100), RNG)
    with pytest.raises(Barred, match="tone in the left ear"):
        GATE.admit(render(Interval(Tone(freq_hz, 80.2))), Ceiling(80, 100), RNG)


def test_noises_count_as_their_sum_in_either_ear():
    one, another = masker_band(800, 88), masker_band(2000, 88)
    GATE.admit(render(Interval(None, (one,), (another,))), Ceiling(100, 90), RNG)
    with pytest.raises(Barred, match="noise in the right ear"):
        GATE.admit(render(Interval(None, (), (one, another))), Ceiling(100, 90), RNG)


@pytest.mark.parametrize("part", ["signal_pa", "masker_pa"])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "not finite"), (np.inf, "not finite"), (40.0, "peak")]
)
def test_one_bad_sample_is_refused(part, value, message):
    sound = render(Interval(Tone(1000, 60), (masker_band(800, 60),)))
    getattr(sound, part)[20_000, 0] = value
    with pytest.raises(Barred, match=message):
        GATE.admit(sound, Ceiling(), RNG)


def test_a_sound_that_would_clip_is_refused_not_turned_down():
    weak = [Reading(r.ear, r.freq_hz, -10.0, 80.0) for r in meter.READINGS]
    gate = Gate(Calibration(find_earphone("HDA200"), weak))
    gate.admit(render(Interval(Tone(1000, 84))), Ceiling(), RNG)
    with pytest.raises(Barred, match="clip"):
        gate.admit(render(Interval(Tone(1000, 85))), Ceiling(), RNG)


def test_a_stream_in_blocks_is_the_same_as_the_whole():
    sound, stream = render(Interval(Tone(1000, 70), (masker_band(800, 70),))), GateStream(GATE)
    blocks = [Sound(sound.signal_pa[s], sound.masker_pa[s]) for s in (slice(0, 21_000), slice(21_000, None))]
    streamed = np.concatenate([*(stream.admit(block, Ceiling(), RNG) for block in blocks), stream.close(RNG)])
    assert np.abs(streamed - GATE.admit(sound, Ceiling(), RNG)).max() <= 2


def test_a_reference_tone_has_its_level_and_a_cap():
    samples = reference_tone("right", 1000, -40, 1.0, RNG)
    assert meter.dbfs(meter.channel(samples, "right")[4800:-4800]) == pytest.approx(-40, abs=0.01)
    for level_dbfs in (-29.0, np.nan):
        with pytest.raises(Barred):
            reference_tone("right", 1000, level_dbfs, 1.0, RNG)
