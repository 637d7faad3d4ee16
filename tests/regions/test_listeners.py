"""Whoever is answering, and whatever chart comes with them, the map stays true."""

from dataclasses import replace

import numpy as np
import pytest

from dsp.scales import to_cam
from edgetone import RATE_HZ, Exam
from edgetone.records.result import CLEAR_OUTCOMES
from edgetone_lab.validation.marking import Job, mark
from firmware_app.listeners.patient import SimulatedEar
from firmware_app.listeners.simple import GuessesAtFirst
from tests.exams.running import DEAD, LIVE, examine, patient, true_audiograms

BETWEEN = SimulatedEar({250: 20, 1000: 50, 4000: 55, 8000: 30}, 1000, upper_edge_hz=4000)


def test_a_patient_who_takes_the_noise_for_the_tone_is_seldom_mapped_alive():
    """Seven catch trials in a row can pass by luck. At a rate of 2%, two of six do so once in 170 times."""
    marks = [
        mark(Job(shape, 11, n, trouble="confused")) for shape in ("low_dead", "two_edged") for n in range(3)
    ]
    assert sum(each.outcome in CLEAR_OUTCOMES or each.false_alive_cam > 1 for each in marks) <= 1


def test_a_yes_to_a_noise_alone_brings_a_remark_and_the_difference_is_shown_again():
    listener = patient(BETWEEN, spread_db=2.0)
    exam, remarks = Exam(["right"], true_audiograms(listener), seed=1), []
    while (trial := exam.next_trial()) and len(remarks) < 2:
        if exam.remark or remarks:
            remarks.append((exam.progress().remark, trial.question.purpose, bool(trial.tone)))
        exam.answer(bool(trial.judged_pa()[1].any()) or listener.hears(*trial.judged_pa(), RATE_HZ))
    assert "The noise is not the beeps" in remarks[0][0]
    assert [each[1:] for each in remarks] == [("practice", True), ("practice", False)]


def test_a_patient_who_says_yes_to_every_noise_is_named_as_such():
    result, _ = examine(patient(BETWEEN, spread_db=2.0, confusion_rate=0.7))
    assert result.outcome != "no_dead_region_found" and result.reliability.grade in ("fair", "poor")


@pytest.mark.parametrize("seed", range(3))
def test_guesses_count_for_nothing_though_the_patient_attends_afterwards(seed):
    listener = patient(DEAD, spread_db=2.0)
    result, _ = examine(GuessesAtFirst(listener, 40, np.random.default_rng(seed)), true_audiograms(listener))
    assert not result.edge or to_cam(result.edge.estimate_hz) == pytest.approx(to_cam(1000), abs=1.0)
    assert not result.edge or sum(row.counted for row in result.trials[:40]) < 10


@pytest.mark.parametrize(
    ("ear", "charted", "outcome"),
    [(LIVE, replace(DEAD, edge_hz=700), "no_dead_region_found"), (DEAD, LIVE, "dead_region")],
)
def test_another_ears_audiogram_is_measured_afresh(ear, charted, outcome):
    supplied = true_audiograms(patient(charted))
    result, _ = examine(patient(ear, spread_db=2.0), supplied)
    assert (result.outcome, result.audiogram_source, result.replaced) == (
        outcome,
        "measured",
        supplied["right"],
    )


def test_without_leave_to_measure_a_wrong_audiogram_gives_no_verdict():
    result, _ = examine(
        patient(LIVE, spread_db=2.0), true_audiograms(patient(DEAD)), tests=("screen", "edge")
    )
    assert result.outcome == "inconclusive" and "supplied audiogram" in result.reason
