"""The exam from outside: its order, and what ordinary interruptions do to it."""

import numpy as np
import pytest

from dsp.noises import summed_db_spl
from dsp.scales import to_cam
from dsp.stimuli import OTHER, Ceiling
from edgetone.records.request import METHODS, ExamRequest
from edgetone.sounds.steps import (
    Answered,
    BreakTaken,
    CeilingChanged,
    EarSkipped,
    FinishedEarly,
    Previewed,
    StageRepeated,
)
from edgetone_lab.simulate import new_exam, present, run_exam
from firmware_app.listeners.patient import SimulatedEar
from firmware_app.listeners.simple import Guesser
from tests.exams.running import DEAD, LIVE, NORMAL, STEADY, patient, request, run_until, true_audiograms

RNG = np.random.default_rng(0)


def after(answers, ear=DEAD, method="published", **options):
    """An exam of the right ear after so many answers, and its patient. The published screen takes 21."""
    listener = patient(ear)
    exam = new_exam(request(true_audiograms(listener), method, **options), 0)
    run_until(exam, listener, lambda: exam.answers == answers)
    return exam, listener


def test_from_nothing_to_an_outcome_for_both_ears():
    entries = []
    both = ExamRequest("P", ("right", "left"))
    record = run_exam(
        both, patient(DEAD, NORMAL, attenuation_db=45, **STEADY), 0, lambda _, entry: entries.append(entry)
    )
    right, left = record.ears["right"], record.ears["left"]
    assert (right.outcome, left.outcome) == ("dead_region", "not_indicated")
    assert right.edge.estimate_hz == pytest.approx(1000, rel=0.15)

    answers = [entry.question.trial for entry in entries if isinstance(entry, Answered)]
    previews = sum(isinstance(entry, Previewed) for entry in entries)
    sound_s = sum(trial.duration_s for trial in answers) + 3 * previews
    assert record.duration_s == pytest.approx(sound_s + 0.5 * len(entries) + len(answers), abs=0.1)
    assert sorted(row.number for row in right.trials + left.trials) == list(range(1, len(answers) + 1))

    loudest = {}
    for entry in entries:
        sound = entry.preview.swell if isinstance(entry, Previewed) else entry.question.trial.judged
        ear = sound.ear if isinstance(entry, Previewed) else entry.question.trial.ear
        for side, noises in ((ear, sound.noises), (OTHER[ear], sound.other_ear)):
            if noises and isinstance(entry, Answered):
                assert summed_db_spl(noises) <= max(75, loudest[side] + 10), "a noise began unannounced"
            if noises:
                loudest[side] = max(loudest.get(side, 0), summed_db_spl(noises))
    assert loudest.keys() == {"right", "left"}


@pytest.mark.parametrize(("keep", "first"), [(False, "left"), (True, "right")])
def test_the_better_ear_goes_first_unless_the_order_is_fixed(keep, first):
    audiograms = true_audiograms(patient(DEAD, LIVE))
    both = ExamRequest("P", ("right", "left"), "published", audiograms=audiograms, keep_ear_order=keep)
    assert new_exam(both, 0).progress().ear == first


def test_a_fixed_order_measures_one_whole_audiogram_first():
    both = ExamRequest("P", ("right", "left"), tests=("audiogram",), keep_ear_order=True)
    ears = run_exam(both, patient(LIVE, NORMAL), 0).ears
    assert ears["right"].trials[-1].number < ears["left"].trials[0].number


def test_the_requests_seed_wins():
    def trials(given, **options):
        exam = new_exam(request({}, **options), given)
        run_until(exam, patient(LIVE), lambda: exam.answers == 12)
        return exam.results()["right"].trials

    assert trials(1, seed=7) == trials(7) != trials(1)


def test_a_fixed_signal_serves_the_screen_the_search_and_the_ptc():
    exam, listener = after(0, signal_hz=1400, tests=("screen", "edge", "ptc"))
    run_until(exam, listener, lambda: exam.progress().stage == "ptc")
    result = exam.results()["right"]
    assert {row.tone_hz for row in result.trials} == {1400, None}
    assert (result.outcome, result.ptc.signal_hz) == ("dead_region", 1400)


def test_the_audiogram_alone_has_no_outcome():
    result = run_exam(request({}, tests=("audiogram",)), patient(LIVE), 0).ears["right"]
    assert (result.outcome, len(result.audiogram), result.reusable) == (None, 10, True)


def test_an_invalid_audiogram_is_not_screened():
    result = run_exam(request({}), Guesser(0.5, RNG), 0).ears["right"]
    assert (result.outcome, result.audiogram, result.reliability.grade) == ("inconclusive", (), "poor")
    assert {row.stage for row in result.trials} == {"audiogram"}


def test_a_repeated_stage_starts_with_practice_and_its_old_answers_no_longer_count():
    exam, listener = after(30)
    exam.record(StageRepeated("right", "edge"))
    assert exam.progress().practice
    run_until(exam, listener)
    result = exam.results()["right"]
    assert [row.number for row in result.trials if not row.counted] == list(range(22, 31))
    assert result.reliability.catch_trials == 10 + 20
    assert result.outcome == "dead_region" and "afresh" in result.deviations[-1]
    with pytest.raises(ValueError, match="no ptc stage"):
        exam.record(StageRepeated("right", "ptc"))


# A lowered ceiling


def test_a_lower_tone_ceiling_moves_the_signal_down_and_the_search_goes_on():
    exam, listener = after(60)
    assert "quieter signal" in exam.cost_of(Ceiling(70, 100))[0]
    assert exam.cost_of(Ceiling(90, 100)) == ()
    exam.record(CeilingChanged(Ceiling(70, 100)))
    run_until(exam, listener)
    result = exam.results()["right"]
    assert (result.outcome, result.search.scored_trials) == ("dead_region", 100)
    assert max(row.tone_db_hl or 0 for row in result.trials[60:]) <= 70
    assert abs(to_cam(result.edge.estimate_hz) - to_cam(1000)) < 0.5


@pytest.mark.parametrize(("answers", "outcome"), [(30, "untestable"), (130, "dead_region")])
def test_a_ceiling_that_ends_the_search_keeps_what_was_learned(answers, outcome):
    exam, _ = after(answers)
    assert "would end" in exam.cost_of(Ceiling(45, 100))[0]
    exam.record(CeilingChanged(Ceiling(45, 100)))
    result = exam.results()["right"]
    assert (exam.propose(), result.outcome, bool(result.edge)) == (None, outcome, outcome == "dead_region")
    assert result.reliability.grade != "poor"


@pytest.mark.parametrize("ceiling", [Ceiling(100, 80), Ceiling(60, 100)])
@pytest.mark.parametrize("answers", [0, 8, 30])
def test_a_ceiling_under_the_screen_neither_jams_it_nor_blames_the_patient(answers, ceiling):
    exam, _ = after(answers, LIVE)
    assert "could no longer test" in exam.cost_of(ceiling)[0]
    exam.record(CeilingChanged(ceiling))
    run_until(exam, patient(LIVE))
    result = exam.results()["right"]
    assert result.outcome == ("inconclusive" if answers > 21 else "untestable")
    assert result.reliability.grade != "poor" and "ceiling" in result.reason + result.next_step


def test_the_cost_of_a_ceiling_names_no_frequency_that_is_not_yet_known():
    exam = new_exam(ExamRequest("P", ("right", "left")), 0)
    run_until(exam, patient(LIVE), lambda: exam.answers == 2)
    assert exam.cost_of(Ceiling(80, 100)) == ("The audiogram could not measure a threshold above 80 dB HL.",)


# Skip, finish and stop


@pytest.mark.parametrize("method", METHODS)
def test_skipping_one_ear_leaves_the_other_its_test(method):
    listener = patient(DEAD, LIVE)
    exam = new_exam(ExamRequest("P", ("right", "left"), method, audiograms=true_audiograms(listener)), 0)
    run_until(exam, listener, lambda: exam.answers == 3)
    exam.record(EarSkipped("left"))
    assert (exam.can_skip("left"), exam.can_skip("right")) == (False, True)
    run_until(exam, listener)
    right, left = exam.results().values()
    assert (right.outcome, left.outcome, len(left.trials)) == ("dead_region", "inconclusive", 3)


@pytest.mark.parametrize(
    ("ear", "answers", "outcome", "said"),
    [
        (DEAD, 10, "inconclusive", "ended before"),
        (DEAD, 30, "inconclusive", "was positive"),
        (DEAD, 110, "dead_region", "appears dead"),
        (LIVE, 50, "inconclusive", "ended before"),
    ],
)
def test_finishing_now_gives_what_the_answers_support(ear, answers, outcome, said):
    exam, _ = after(answers, ear)
    exam.record(FinishedEarly())
    result = exam.results()["right"]
    assert (exam.propose(), result.outcome, bool(result.edge)) == (None, outcome, outcome == "dead_region")
    assert said in result.reason and "finished early" in result.deviations[-1]


@pytest.mark.parametrize(("answers", "said"), [(30, "was positive"), (110, "suggest a dead region")])
def test_a_search_that_is_stopped_says_what_is_known(answers, said):
    result = after(answers)[0].results(stopped=True)["right"]
    assert (result.outcome, result.edge, result.fitting_limit) == ("inconclusive", None, None)
    assert said in result.reason


def test_an_unfinished_audiogram_shows_only_what_was_measured():
    listener, exam, most = patient(LIVE), new_exam(request({}, tests=("audiogram",)), 0), 0
    while step := exam.propose():
        result = exam.results(stopped=True)["right"]
        assert not result.reusable
        if exam.answers <= 5:
            assert (result.audiogram, result.threshold_curve, result.reliability.grade) == (
                (),
                None,
                "unknown",
            )
        for point in result.audiogram:
            assert point.level_db_hl == pytest.approx(
                listener.threshold_db_hl("right", point.freq_hz), abs=13
            )
            assert not point.masked or any(
                t.other_ear_db_spl for t in result.trials if t.tone_hz == point.freq_hz
            )
        most = max(most, len(result.audiogram))
        exam.record(present(step, listener, RNG))
    assert most >= 8


# A break


@pytest.mark.parametrize("method", METHODS)
def test_after_a_break_the_same_patient_goes_on(method):
    exam, listener = after(10, method=method)
    exam.record(BreakTaken(45 * 60))
    assert exam.progress().task == "tones"
    run_until(exam, listener)
    result = exam.results()["right"]
    assert result.outcome == "dead_region" and "break of 45 min" in result.deviations[-1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "stranger", [patient(NORMAL), patient(LIVE), patient(SimulatedEar({1000: 95})), Guesser(1, RNG)]
)
def test_after_a_break_someone_else_gets_no_result(method, stranger):
    exam, _ = after(10, method=method)
    exam.record(BreakTaken(None))
    run_until(exam, stranger)
    result = exam.results()["right"]
    assert (result.outcome, result.edge, "After the break" in result.reason) == ("inconclusive", None, True)
    assert {stretch.state for stretch in result.map} == {"unknown"}


def test_a_break_before_an_audiogram_checks_the_ear_that_is_done():
    listener = patient(LIVE, NORMAL)
    both = ExamRequest("P", ("left", "right"), tests=("audiogram",), keep_ear_order=True)
    exam = new_exam(both, 0)
    run_until(exam, listener, lambda: exam.progress().ear == "right")
    exam.record(BreakTaken(3600))
    run_until(exam, patient(LIVE))
    left, right = exam.results().values()
    assert (left.reusable, right.outcome, right.audiogram) == (True, "inconclusive", ())


@pytest.mark.parametrize(("ear", "outcome"), [(LIVE, None), (NORMAL, "inconclusive")])
def test_a_break_early_in_an_audiogram_checks_what_is_known_so_far(ear, outcome):
    exam = new_exam(request({}, tests=("audiogram",)), 0)
    run_until(exam, patient(LIVE), lambda: exam.answers == 16)
    exam.record(BreakTaken(3600))
    run_until(exam, patient(ear, seed=1))
    result = exam.results()["right"]
    assert (result.outcome, "After the break" in result.reason) == (outcome, bool(outcome))
