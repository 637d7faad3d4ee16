"""Whatever the ceilings, calibration, audiogram and answers, nothing passes the ceiling or clips.

Every sound goes through the gate, and its samples are then measured by a meter that the product has no
part in. A refusal at the gate fails the test too: procedures must keep within the limits themselves.
"""

import numpy as np
import pytest
from scipy.interpolate import pchip_interpolate

from dsp.calibration import Calibration
from dsp.earphones import RETSPL_DB, Reading, find_earphone
from dsp.gate import DELAY_FRAMES, Gate, GateStream
from dsp.render import Renderer
from dsp.sound import Sound
from dsp.stimuli import Ceiling
from dsp.sweep import SweepRenderer
from edgetone import Exam
from edgetone.records.request import TESTS, ExamRequest, Intake
from edgetone.sounds.steps import Answered, CeilingChanged, Preview, Previewed, Question, Tracked
from edgetone.sounds.tracking import Tracker
from tests.dsp import meter
from tests.exams.running import NR, audiogram

MEASURED_ONE_IN = 10
"""Every step is checked against the limits. Rendering is slow, so only some are measured too."""


def between(table, freq_hz):
    """Down to 125 Hz, since a noise around a tone of 250 Hz reaches below the meter's own tables."""
    return pchip_interpolate(list(table), list(table.values()), np.clip(freq_hz, min(table), 8000))


class Booth:
    def __init__(self, rng):
        name = rng.choice(list(RETSPL_DB))
        earphone = find_earphone(name, rng.choice(list(RETSPL_DB[name])))
        strength_db = rng.uniform(105, 140)
        self.full_scale = {
            e: {f: strength_db + rng.normal(0, 3) for f in meter.FREQS} for e in ("left", "right")
        }
        self.retspl = dict(sorted(earphone.retspl_db.items()))
        readings = [
            Reading(e, f, -30, spl - 30) for e, row in self.full_scale.items() for f, spl in row.items()
        ]
        by_bone = {f: rng.uniform(60, 100) for f in (500, 1000, 2000, 4000)}
        self.calibration = Calibration(earphone, readings, vibrator_db_hl=by_bone)
        self.renderer, self.gate, self.rng = Renderer(self.calibration), Gate(self.calibration), rng

    def measure(self, sound, ceiling):
        assert np.abs(self.gate.admit(sound, ceiling, self.rng)).max() < 2**23
        nothing = np.zeros_like(sound.signal_pa)
        tone = self.gate.admit(Sound(sound.signal_pa, nothing), ceiling, self.rng)
        noise = self.gate.admit(Sound(nothing, sound.masker_pa), ceiling, self.rng)
        freq_hz = np.fft.rfftfreq(len(tone), 1 / meter.RATE)
        for ear, full_scale in self.full_scale.items():
            to_hl_db = meter.between(full_scale, freq_hz) - between(self.retspl, freq_hz)

            def filtered(samples, gain_db, ear=ear):
                spectrum = np.fft.rfft(meter.channel(samples, ear)) * 10 ** (gain_db / 20)
                return np.fft.irfft(spectrum, len(samples))[DELAY_FRAMES:-DELAY_FRAMES]

            assert 20 * np.log10(np.abs(filtered(tone, to_hl_db)).max()) <= ceiling.tone_db_hl + 0.1
            at_eardrum = filtered(noise, to_hl_db + between({125: 23.2} | meter.MAP, freq_hz))
            assert meter.dbfs(at_eardrum[-40_800:]) <= ceiling.noise_db_spl
            assert 20 * np.log10(np.abs(at_eardrum).max() * np.sqrt(2)) <= ceiling.noise_db_spl + 15


def random_request(rng, ceiling):
    def points():
        levels = np.clip(rng.uniform(10, 70) + np.cumsum(rng.normal(6, 8, 10)), -10, 120)
        return audiogram(
            {f: NR if level > 110 else level for f, level in zip(meter.FREQS, levels, strict=True)}
        )

    return ExamRequest(
        "P",
        ("right",),
        "published" if rng.random() < 0.3 else "robust",
        TESTS,
        {ear: points() for ear in ("right", "left") if rng.random() < 0.75},
        ceiling,
        Intake(air_bone_gap=bool(rng.random() < 0.2)),
    )


def answer(question, threshold_db_hl, rng):
    """One who fails the screen and then hears through any masker is driven to the loudest sounds."""
    tone = question.trial.judged.tone
    if not tone or rng.random() < 0.03:
        return False
    if question.stage in ("audiogram", "bone"):
        return bool(tone.level_db_hl > threshold_db_hl + 25 * np.log2(tone.freq_hz / 1000))
    if question.stage in ("ten", "screen"):
        return not question.trial.judged.noises and (question.purpose == "check" or bool(rng.random() < 0.6))
    return True


@pytest.mark.parametrize("seed", range(4))
def test_no_sound_passes_the_ceiling(seed):
    rng = np.random.default_rng(seed)
    booth = Booth(rng)
    ceiling = Ceiling(*rng.choice([70.0, 90.0, 100.0, 110.0], 2, p=[0.1, 0.25, 0.4, 0.25]).tolist())
    exam = Exam.from_log(random_request(rng, ceiling), booth.calibration, seed)
    exam.move_on()
    threshold_db_hl = rng.uniform(30, 75)
    for _ in range(900):
        if not (step := exam.propose()):
            break
        ceiling = exam.limits.ceiling
        if rng.random() < 0.015:
            exam.record(CeilingChanged(Ceiling(*rng.uniform(rng.choice([40, 88, 88]), 110, 2).tolist())))
        elif isinstance(step, Preview):
            booth.measure(booth.renderer.swell(step.swell, rng), ceiling)
            exam.record(Previewed(step))
        elif isinstance(step, Question):
            assert all(exam.limits.allows("right", interval) for interval in step.trial.intervals)
            if rng.integers(MEASURED_ONE_IN) == 0:
                booth.measure(booth.renderer.interval("right", step.trial.judged, rng), ceiling)
            exam.record(Answered(step, answer(step, threshold_db_hl, rng)))
        else:
            tracker, renderer, stream = (
                Tracker(step),
                SweepRenderer(booth.renderer, rng),
                GateStream(booth.gate),
            )
            while pulse := tracker.next_pulse():
                if pulse.masker.level_db_spl >= step.max_db_spl:
                    stream.admit(renderer.render(pulse), ceiling, rng)
                tracker.tell(True)
            exam.record(Tracked(step, tracker.held))
    assert exam.propose() is None
    assert exam.results()["right"].outcome
