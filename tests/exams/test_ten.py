import numpy as np
import pytest

from dsp.stimuli import Ceiling
from edgetone.model.listener import KIND_PRIOR, yes_chance
from edgetone.records.request import TEN_FREQS_HZ, Intake
from edgetone.sounds.steps import CeilingChanged, FinishedEarly
from edgetone.stages.ten.belief import LEVELS_DB_HL, TenBelief, bell
from edgetone.stages.ten.rule import clinical_ten_db_hl, dead_from_db_hl
from edgetone_lab.simulate import new_exam
from edgetone_lab.validation.ten_study import true_masked_db_hl
from firmware_app.listeners.patient import SimulatedEar
from firmware_app.listeners.simple import EarphonesOff, Guesser
from tests.exams.running import DEAD, NORMAL, examine, patient, request, run_until, true_audiograms

MODERATE = SimulatedEar({250: 25, 4000: 55}, ohc_share=0.6, efficiency_db=-2)
ALONE = {"method": "published", "tests": ("ten",)}


def rows(listener, audiograms=None, seed=0, **options):
    return {row.freq_hz: row for row in examine(listener, audiograms, seed, **ALONE, **options)[0].ten}


def test_the_manuals_rule_and_criterion():
    assert [clinical_ten_db_hl(quiet) for quiet in (10, 60, 70, 80, 88)] == [70, 70, 80, 90, 90]
    assert (dead_from_db_hl(40, 70), dead_from_db_hl(85, 80)) == (80, 95)


def test_an_answer_updates_its_threshold_by_bayes_rule():
    belief, prior = TenBelief(KIND_PRIOR), bell((1, 70, 8))
    belief.add("one", prior)
    belief.tell("one", 72, False)
    posterior = prior * ((1 - yes_chance(72 - LEVELS_DB_HL)) @ KIND_PRIOR)
    assert belief.chance_above("one", 75) == pytest.approx(
        posterior[LEVELS_DB_HL >= 75].sum() / posterior.sum()
    )


def test_masked_thresholds_within_2_5_db_in_100_questions():
    errors_db = []
    for seed in range(3):
        listener = patient(MODERATE, seed=seed)
        result, answers = examine(listener, seed=seed, **ALONE)
        assert [(row.freq_hz, row.ten_db_hl) for row in result.ten] == [(f, 70) for f in TEN_FREQS_HZ]
        assert (result.outcome, result.reliability.grade) == ("no_dead_region_found", "good")
        assert len(answers) <= 100
        errors_db += [row.masked_db_hl - true_masked_db_hl(listener, row.freq_hz, 70) for row in result.ten]
        for row in result.ten:
            assert row.quiet_db_hl == pytest.approx(listener.threshold_db_hl("right", row.freq_hz), abs=8)
    assert np.abs(errors_db).mean() < 2.5


@pytest.mark.parametrize("other", [DEAD, NORMAL])
def test_a_dead_ear_by_frequency_with_or_without_a_good_other_ear(other):
    found = rows(patient(DEAD, other, attenuation_db=45))
    assert [found[f].verdict for f in (500, 750, 1500)] == ["not_dead", "not_dead", "dead"]
    assert (found[4000].verdict, found[4000].ten_db_hl, found[4000].masked_db_hl) == (
        "inconclusive",
        None,
        None,
    )
    assert "No response" in found[4000].note


def test_a_severe_loss_gets_the_loudest_ten_that_the_ceiling_allows():
    """The whole TEN is about 23.5 dB above its level in one ERB_N."""
    severe = SimulatedEar({1000: 72}, ohc_share=0.5, efficiency_db=-3)
    usual, raised = (rows(patient(severe), ten_freqs_hz=(1000,), ceiling=(db, db))[1000] for db in (100, 110))
    assert usual.ten_db_hl == pytest.approx(76, abs=1) and usual.verdict == "not_dead"
    assert raised.ten_db_hl == raised.quiet_db_hl + 10
    beyond = rows(patient(SimulatedEar({1000: 84})), ten_freqs_hz=(1000,))[1000]
    assert (beyond.verdict, beyond.ten_db_hl, "ceiling" in beyond.note) == ("inconclusive", None, True)


def test_a_ceiling_that_is_lowered_for_comfort_keeps_the_rows_that_are_done():
    listener = patient(MODERATE)
    exam = new_exam(request(true_audiograms(listener), **ALONE), 0)
    run_until(exam, listener, lambda: exam.answers == 40)
    before = exam.results()["right"].ten
    assert "4000 Hz" in exam.cost_of(Ceiling(100, 72))[0]
    exam.record(CeilingChanged(Ceiling(100, 72)))
    run_until(exam, listener)
    result = exam.results()["right"]
    assert (result.ten[0], result.ten[0].verdict) == (before[0], "not_dead")
    assert (result.outcome, "lowered ceiling" in result.ten[-1].note) == ("inconclusive", True)


def test_finishing_early_leaves_the_rest_untested_and_clears_nothing():
    listener = patient(MODERATE)
    exam = new_exam(request(true_audiograms(listener), **ALONE), 0)
    run_until(exam, listener, lambda: exam.answers == 45)
    exam.record(FinishedEarly())
    result = exam.results()["right"]
    assert (result.outcome, result.ten[0].verdict, result.ten[-1].note) == (
        "inconclusive",
        "not_dead",
        "Not tested",
    )


@pytest.mark.parametrize(
    "listener",
    [Guesser(rate, np.random.default_rng(0)) for rate in (0, 0.3, 0.6, 1)]
    + [EarphonesOff(patient(MODERATE), questions) for questions in (5, 20, 50, 75)],
)
def test_a_guesser_or_a_fallen_earphone_gets_no_verdict(listener):
    result, _ = examine(listener, true_audiograms(patient(MODERATE)), **ALONE)
    assert {(row.verdict, row.masked_db_hl) for row in result.ten} == {("inconclusive", None)}
    assert (result.outcome, result.reliability.grade) == ("inconclusive", "poor")


def test_a_pass_that_may_be_the_other_ears_is_no_pass():
    given = {"right": true_audiograms(patient(MODERATE))["right"]}
    row = rows(patient(MODERATE), given, ten_freqs_hz=(2000,), intake=Intake(air_bone_gap=True))[2000]
    assert row.verdict == "inconclusive"


def test_a_positive_ten_test_is_not_overruled_by_a_mild_audiogram():
    poor_in_noise = patient(SimulatedEar({1000: 40}, efficiency_db=18))
    result, _ = examine(poor_in_noise, method="published", tests=("ten", "screen"), ten_freqs_hz=(1000,))
    assert (result.ten[0].verdict, result.outcome) == ("dead", "inconclusive")
