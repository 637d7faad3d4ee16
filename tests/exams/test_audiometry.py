from itertools import takewhile

import numpy as np
import pytest

from dsp.stimuli import Ceiling
from edgetone.model.listener import yes_chance
from edgetone.records.audiogram import STANDARD_FREQS_HZ
from edgetone.records.request import ExamRequest, Intake
from edgetone.sounds.steps import Answered
from edgetone.stages.audiogram.belief import CurveBelief
from edgetone.stages.audiogram.prior import LEVELS_DB_HL, node_at
from edgetone_lab.simulate import run_exam
from firmware_app.listeners.patient import Habits, SimulatedEar
from firmware_app.listeners.simple import EarphonesOff, Guesser, ThresholdListener
from tests.exams.running import NORMAL, patient

SLOPING = {250: 20, 1000: 30, 4000: 70, 8000: 75}


def listener(thresholds, seed=0, **habits):
    return ThresholdListener(thresholds, Habits(**{"spread_db": 2, **habits}), np.random.default_rng(seed))


def measure(hearer, seed=0, ears=("right",), **more):
    """Each ear's result, and the questions with their answers."""
    answers = []
    record = run_exam(
        ExamRequest("P", ears, tests=("audiogram",), **more),
        hearer,
        seed,
        lambda _, entry: isinstance(entry, Answered) and answers.append(entry),
    )
    return record.ears, answers


def by_freq(result):
    return {point.freq_hz: point for point in result.audiogram}


def test_an_answer_updates_its_frequency_by_bayes_rule_and_draws_follow_the_belief():
    belief, node = CurveBelief(), node_at(2000)
    belief.tell_tone(node_at(1000), 50, False)
    expected = belief.joint[node] * yes_chance(60 - LEVELS_DB_HL)
    belief.tell_tone(node, 60, True)
    assert belief.joint[node] == pytest.approx(expected / expected.sum())
    cells, _ = belief.draw(4000, np.random.default_rng(0))
    assert LEVELS_DB_HL[cells].mean(axis=1) == pytest.approx(belief.marginal @ LEVELS_DB_HL, abs=1.5)


@pytest.mark.parametrize(
    "thresholds", [SLOPING, {1000: 5}, {250: 75, 4000: 30}, {2000: 15, 4000: 65, 8000: 20}, {1000: 85}]
)
def test_an_audiogram_of_any_shape(thresholds):
    hearer = listener(thresholds)
    ears, answers = measure(hearer)
    points = by_freq(ears["right"])
    errors_db = [abs(points[f].level_db_hl - hearer.threshold_db_hl(f)) for f in STANDARD_FREQS_HZ]
    assert np.mean(errors_db) < 3.5 and max(errors_db) <= 12
    assert len(answers) <= 52
    assert ears["right"].reliability.catch_trials >= 4
    assert abs(ears["right"].reliability.retest_shift_db) < 5


@pytest.mark.parametrize("f65_hz", [850, 1700, 2400])
def test_a_fall_of_145_db_an_octave_is_followed(f65_hz):
    ears, _ = measure(listener({f65_hz * 2 ** (-45 / 145): 20, f65_hz * 2 ** (55 / 145): 120}))
    curve = ears["right"].threshold_curve
    found_hz = np.interp(65, np.maximum.accumulate(curve.level_db_hl), curve.freq_hz)
    assert abs(np.log2(found_hz / f65_hz)) < 0.15


@pytest.mark.parametrize("seed", range(3))
def test_tones_start_soft_and_never_jump_far_above_the_threshold(seed):
    rng = np.random.default_rng(seed)
    hearer = listener({250: rng.uniform(20, 90), 1000: rng.uniform(20, 90), 8000: rng.uniform(20, 110)}, seed)
    _, answers = measure(hearer, seed)
    tones = [tone for answered in answers if (tone := answered.question.trial.judged.tone)]
    assert (tones[0].freq_hz, tones[0].level_db_hl) == (1000, 40)
    assert max(tone.level_db_hl - hearer.threshold_db_hl(tone.freq_hz) for tone in tones) < 35
    assert np.std([answered.question.trial.lead_s for answered in answers]) > 0.15


def test_the_ends_of_the_range_are_results_of_their_own():
    hearer = listener({500: -30, 1000: 30, 2000: 50, 4000: 110}, lapse_rate=0)
    ears, _ = measure(hearer, ceiling=Ceiling(80, 100))
    points = by_freq(ears["right"])
    assert (points[250].status, points[250].level_db_hl) == ("at_or_below", -10)
    assert (points[6000].status, points[6000].level_db_hl) == ("no_response", 80)


@pytest.mark.parametrize("yes_rate", [0.2, 0.5, 0.8, 1])
def test_a_guesser_gets_no_audiogram(yes_rate):
    result = measure(Guesser(yes_rate, np.random.default_rng(0)))[0]["right"]
    assert (result.audiogram, result.outcome) == ((), "inconclusive")


def test_a_listener_who_never_says_yes_leaves_no_audiogram():
    result = measure(Guesser(0, np.random.default_rng(0)))[0]["right"]
    assert (result.audiogram, result.reusable, result.reliability.grade) == ((), False, "poor")
    assert "No tone was heard" in result.reason


def test_a_deaf_ear_has_no_responses_once_the_other_has_shown_that_the_patient_listens():
    ears, _ = measure(patient(SimulatedEar({1000: 125}), NORMAL), ears=("right", "left"))
    assert [point.status for point in ears["right"].audiogram] == ["no_response"] * 10
    assert (ears["right"].reusable, ears["left"].reusable) == (False, True)


@pytest.mark.parametrize(("questions", "loss_db"), [(12, 25), (25, 25), (30, 60)])
def test_an_earphone_that_slips_gives_no_audiogram(questions, loss_db):
    result = measure(EarphonesOff(listener(SLOPING), questions, loss_db))[0]["right"]
    assert (result.audiogram, result.outcome) == ((), "inconclusive")


@pytest.mark.parametrize("told", [None, "left"])
def test_the_better_ear_is_measured_first_and_casts_no_shadow(told):
    hearer = patient(SimulatedEar({1000: 80}), NORMAL, attenuation_db=40, spread_db=2)
    ears, answers = measure(hearer, ears=("right", "left"), intake=Intake(better_ear=told))
    later = list(takewhile(lambda answered: answered.question.trial.ear == "right", reversed(answers)))
    assert len(later) >= len(ears["right"].trials) - 6
    assert answers[0].question.trial.ear == (told or "right")
    for point in ears["right"].audiogram:
        assert point.masked
        assert point.level_db_hl == pytest.approx(hearer.threshold_db_hl("right", point.freq_hz), abs=8)
    catches = [a.question.trial for a in later if a.question.purpose == "catch"]
    assert 2 * sum(bool(trial.judged.other_ear) for trial in catches) > len(catches)
