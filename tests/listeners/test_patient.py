import numpy as np
import pytest

from dsp.noises import masker_band
from dsp.scales import to_cam, to_hz
from dsp.stimuli import RATE_HZ, Interval, Ten, Tone
from edgetone_lab.simulate import shared_renderer
from firmware_app.demo_ears import DEMO_PATIENTS
from firmware_app.listeners import DirectListener, at_the_ears, load_listener
from firmware_app.listeners.patient import Habits, SimulatedEar, SimulatedPatient
from firmware_app.listeners.simple import EarphonesOff, SwappedButtons

RNG = np.random.default_rng(0)
PERFECT = Habits(0.01, 0, 0)


class Spy(DirectListener):
    def answer(self, heard):
        self.heard = heard


def hears(patient, interval):
    sound = shared_renderer().interval("right", interval, RNG)
    return patient.hears(sound.signal_pa, sound.masker_pa, RATE_HZ)


@pytest.mark.parametrize("cochlea", ["roex", "chen", "gammachirp", "drnl"])
class TestEveryCochlea:
    def test_hears_a_rendered_tone_down_to_its_loss(self, cochlea):
        patient = SimulatedPatient({"right": SimulatedEar({1000: 40}, cochlea=cochlea)}, PERFECT, RNG)
        assert hears(patient, Interval(Tone(2000, 41)))
        assert not hears(patient, Interval(Tone(2000, 38.5)))

    def test_a_dead_region_fails_the_ten_test_and_a_live_ear_passes(self, cochlea):
        live, dead = (
            SimulatedPatient({"right": SimulatedEar({1000: 30}, edge_hz, cochlea)}, PERFECT, RNG)
            for edge_hz in (None, 1000)
        )
        assert hears(dead, Interval(Tone(1400, 80)))
        assert hears(live, Interval(Tone(1400, 80), (Ten(70),)))
        assert not hears(dead, Interval(Tone(1400, 80), (Ten(70),)))

    @pytest.mark.parametrize(
        ("edges_hz", "tone_hz"),
        [((1000, None), 1500), ((None, 1000), 600), ((1000, 5000), 1300), ((300, 1000), 750)],
    )
    def test_the_tuning_curves_tip_is_at_the_nearer_edge(self, cochlea, edges_hz, tone_hz):
        ear = SimulatedEar({1000: 30}, edges_hz[0], cochlea, upper_edge_hz=edges_hz[1])
        patient = SimulatedPatient({"right": ear}, PERFECT, RNG)
        tone = Tone(tone_hz, patient.threshold_db_hl("right", tone_hz) + 10)

        def masked_at_db_spl(offset_cam):
            centre_hz = float(to_hz(to_cam(1000) + offset_cam))
            sounds = ((db, Interval(tone, (masker_band(centre_hz, db),))) for db in np.arange(30, 100, 0.25))
            return next(db for db, sound in sounds if not patient.hears_interval("right", sound))

        assert masked_at_db_spl(0) < min(masked_at_db_spl(-2), masked_at_db_spl(2))

    def test_a_description_is_heard_as_its_rendered_waveform(self, cochlea):
        """A rendered noise differs a little from its mean spectrum, so a few tenths of a dB remain."""
        ear, rng = SimulatedEar({500: 20, 2000: 45}, 1800, cochlea, powers_add=True), np.random.default_rng(1)
        patient = SimulatedPatient({"left": ear, "right": SimulatedEar({1000: 5})}, PERFECT, rng, 45)
        for number in range(15):
            tone = Tone(rng.uniform(400, 3000), rng.uniform(50, 90))
            band = masker_band(tone.freq_hz * rng.uniform(0.6, 1.3), rng.uniform(50, 90))
            part = Ten(rng.uniform(40, 70), max(354, tone.freq_hz / 2), tone.freq_hz * 1.5)
            noises = [(), (band,), (Ten(60),), (part,), (band, Ten(35))][number % 5]
            interval = Interval(tone, noises, (Ten(40),) * (number % 2))
            rendered = Spy()
            sound = shared_renderer().interval("left", interval, rng)
            rendered.hears(sound.signal_pa, sound.masker_pa, RATE_HZ)
            direct_db = patient.margin_db(at_the_ears("left", interval))
            assert patient.margin_db(rendered.heard) == pytest.approx(direct_db, abs=0.6)


def test_a_loud_tone_crosses_to_the_good_ear_unless_that_is_masked():
    patient = SimulatedPatient({"left": SimulatedEar({1000: 0})}, PERFECT, RNG, interaural_attenuation_db=45)
    assert not hears(patient, Interval(Tone(1000, 43)))
    assert hears(patient, Interval(Tone(1000, 75)))
    assert not hears(patient, Interval(Tone(1000, 75), other_ear=(masker_band(1000, 50),)))


def test_a_conductive_loss_weakens_tone_and_noise_alike_but_not_what_comes_through_the_skull():
    ear = SimulatedEar({1000: 10}, conductive_db={1000: 40})
    patient = SimulatedPatient({"right": ear}, PERFECT, RNG, interaural_attenuation_db=45)
    thresholds = [patient.threshold_db_hl("right", 1000, bone) for bone in (False, True)]
    assert thresholds == pytest.approx([50, 10], abs=0.5)
    assert patient.hears_interval("right", Interval(Tone(1000, 78), (Ten(70),)))
    assert patient.hears_interval("left", Interval(Tone(1000, 57)))


def answers(interval, count=400, **habits):
    ears = {"right": SimulatedEar({1000: 30})}
    patient = SimulatedPatient(ears, Habits(1, 0, 0, **habits), np.random.default_rng(0))
    return np.array([patient.hears_interval("right", interval) for _ in range(count)])


def test_a_drowsy_patient_misses_in_runs():
    heard = answers(Interval(Tone(1000, 70)), 3000, spell_rate=0.05, spell_questions=5)
    assert 1 - heard.mean() == pytest.approx(0.05 / (0.05 + 1 / 5), abs=0.08)
    assert 1 - heard[1:][~heard[:-1]].mean() == pytest.approx(1 - 1 / 5, abs=0.07)


def test_a_tiring_patient_loses_a_faint_tone():
    heard = answers(Interval(Tone(1000, 38)), 240, tiring_db=6)
    assert heard[:15].all() and heard[-60:].mean() < 0.3


def test_tinnitus_passes_for_a_tone_near_its_pitch():
    near, far = (answers(Interval(Tone(hz, 0)), tinnitus_hz=4000, tinnitus_rate=0.5) for hz in (4000, 500))
    assert (near.mean(), far.mean()) == pytest.approx((0.5, 0), abs=0.1)


def test_beats_give_away_a_tone_inside_a_narrow_noise_only():
    for noise, helped in (masker_band(1000, 83), True), (Ten(75), False):
        assert not answers(Interval(Tone(1000, 65), (noise,)), 20).any()
        assert answers(Interval(Tone(1000, 65), (noise,)), 20, beats_db=15).all() == helped


def test_only_an_audible_noise_of_the_kind_named_is_mistaken_for_the_tone():
    noises = masker_band(1000, 80), masker_band(1000, 20), Ten(70)
    for kind, expected in ("any", [0.5, 0, 0.5]), ("narrow", [0.5, 0, 0]), ("wide", [0, 0, 0.5]):
        rates = [
            answers(Interval(None, (each,)), confusion_rate=0.5, confused_by=kind).mean() for each in noises
        ]
        assert rates == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("mishap", [SwappedButtons, EarphonesOff])
def test_a_mishap_comes_after_its_questions(mishap):
    listener = mishap(SimulatedPatient({"right": SimulatedEar({1000: 30})}, PERFECT, RNG), 2)
    heard = [listener.hears_interval("right", Interval(Tone(1000, 70))) for _ in range(4)]
    assert heard == [True, True, False, False]


@pytest.mark.parametrize(
    ("name", "message"),
    [("json", "MODULE:FACTORY"), ("no_such:f", "No module named"), ("builtins:dict", "no method")],
)
def test_a_bad_plug_in_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        load_listener(name)


@pytest.mark.parametrize("demo", DEMO_PATIENTS.values(), ids=DEMO_PATIENTS)
def test_the_demos_thresholds_are_its_listeners(demo):
    listener = load_listener(demo.listener)
    for ear, points in demo.audiograms.items():
        for point in points:
            true_db_hl = getattr(listener, "patient", listener).threshold_db_hl(ear, point.freq_hz)
            if point.status == "no_response":
                assert true_db_hl > point.level_db_hl
            else:
                assert true_db_hl == pytest.approx(point.level_db_hl, abs=3), (ear, point)
