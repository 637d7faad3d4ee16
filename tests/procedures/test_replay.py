"""The log is the truth: its entries alone, read back from their stored form, rebuild the exam."""

import msgspec
import numpy as np
import pytest

from dsp.stimuli import Ceiling
from edgetone_lab.simulate import new_exam, present
from firmware_app.procedures.steps import CeilingChanged, Entry, StageRepeated
from firmware_app.records.request import ExamRequest
from tests.procedures.running import DEAD, LIVE, patient, true_audiograms


@pytest.mark.parametrize(("method", "measured"), [("robust", True), ("published", False)])
def test_replay_reaches_the_same_state_at_every_step(method, measured):
    listener = patient(DEAD, LIVE)
    audiograms = true_audiograms(listener)
    supplied = {"left": audiograms["left"]} if measured else audiograms
    request = ExamRequest("P", ("right", "left"), method, audiograms=supplied)
    live, rng, log = new_exam(request, 5), np.random.default_rng(0), []
    events = [StageRepeated("right", "edge"), CeilingChanged(Ceiling(95, 96))]
    while step := live.propose():
        searching = live.progress().stage == "edge" and len(log) % 9 == 0
        entry = events.pop() if events and searching else present(step, listener, rng)
        live.record(entry)
        log.append((msgspec.json.encode(entry), live.progress()))
    assert not events

    # This exam never proposes, and looks at nothing but its progress, which any change of state would show.
    replayed = new_exam(request, 5)
    for stored, progress in log:
        replayed.record(msgspec.json.decode(stored, type=Entry))
        assert replayed.progress() == progress
    assert msgspec.json.encode(replayed.results()) == msgspec.json.encode(live.results())
    assert live.results()["right"].outcome == "dead_region"


def test_proposing_changes_nothing():
    listener = patient(DEAD)
    exam = new_exam(ExamRequest("P", ("right",), audiograms=true_audiograms(listener)), 0)
    for _ in range(30):
        step = exam.propose()
        exam.results()
        assert exam.propose() == step
        exam.record(present(step, listener, np.random.default_rng(0)))
