import numpy as np
import pytest

from dsp.noises import summed_db_spl
from dsp.stimuli import Ceiling
from edgetone_lab.simulate import new_exam, present, run_exam
from firmware_app.listeners.unreliable import Guesser
from firmware_app.procedures.steps import Answered, CeilingChanged, Previewed, StageRepeated
from firmware_app.records.request import ExamRequest
from tests.procedures.running import DEAD, LIVE, NORMAL, patient, request, true_audiograms

RNG = np.random.default_rng(0)


def run_until(exam, listener, reached=lambda: False):
    while not reached() and (step := exam.propose()):
        exam.record(present(step, listener, RNG))


@pytest.fixture
def searching():
    listener = patient(DEAD)
    exam = new_exam(request(true_audiograms(listener)), 0)
    run_until(exam, listener, lambda: exam.progress().stage == "edge" and not exam.progress().practice)
    return exam, listener


def test_from_nothing_to_an_outcome_for_both_ears():
    entries = []
    both = ExamRequest("P", ("right", "left"))
    record = run_exam(
        both, patient(DEAD, NORMAL, attenuation_db=45), 0, lambda _, entry: entries.append(entry)
    )
    right, left = record.ears["right"], record.ears["left"]
    assert (right.outcome, left.outcome) == ("dead_region", "not_indicated")
    assert right.edge.estimate_hz == pytest.approx(1000, rel=0.1)

    answers = [entry.question.trial for entry in entries if isinstance(entry, Answered)]
    previews = sum(isinstance(entry, Previewed) for entry in entries)
    sound_s = sum(trial.duration_s for trial in answers) + 3 * previews
    assert record.duration_s == pytest.approx(sound_s + 0.5 * len(entries) + len(answers), abs=0.1)
    assert sorted(row.number for row in right.trials + left.trials) == list(range(1, len(answers) + 1))


def test_the_better_ear_goes_first():
    audiograms = true_audiograms(patient(DEAD, LIVE))
    assert new_exam(ExamRequest("P", ("right", "left"), audiograms=audiograms), 0).progress().ear == "left"


def test_no_noise_starts_unannounced_or_far_above_what_came_before():
    entries, loudest = [], {}
    run_exam(request({}), patient(DEAD, NORMAL), 0, lambda _, entry: entries.append(entry))
    for entry in entries:
        sound = entry.preview.swell if isinstance(entry, Previewed) else entry.question.trial.judged
        for side, noises in (("own", sound.noises), ("other", sound.other_ear)):
            if noises and isinstance(entry, Answered):
                assert summed_db_spl(noises) <= max(75, loudest[side] + 10)
            if noises:
                loudest[side] = max(loudest.get(side, 0), summed_db_spl(noises))
    assert loudest.keys() == {"own", "other"}


def test_a_ceiling_under_the_signal_ends_the_search_without_an_edge(searching):
    exam, _ = searching
    exam.record(CeilingChanged(Ceiling(70, 100)))
    result = exam.results()["right"]
    assert (exam.propose(), result.outcome, result.edge) == (None, "untestable", None)


def test_a_repeated_stage_starts_with_practice_and_keeps_its_old_answers_on_record(searching):
    exam, listener = searching
    before = exam.results()["right"].trials
    exam.record(StageRepeated("right", "edge"))
    assert exam.progress().practice
    run_until(exam, listener)
    result = exam.results()["right"]
    assert result.trials[: len(before)] == before
    assert result.outcome == "dead_region" and "afresh" in result.deviations[0]
    with pytest.raises(ValueError, match="no ptc stage"):
        exam.record(StageRepeated("right", "ptc"))


def test_an_invalid_audiogram_is_not_screened():
    result = run_exam(request({}), Guesser(0.5, RNG), 0).ears["right"]
    assert (result.outcome, result.audiogram, result.screen) == ("inconclusive", (), ())


def test_the_audiogram_alone_has_no_outcome():
    result = run_exam(request({}, tests=("audiogram",)), patient(LIVE), 0).ears["right"]
    assert result.outcome is None and len(result.audiogram) >= 10
