"""The robust method from outside: whole exams of simulated patients, against the truth."""

from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pytest

from dsp.scales import to_cam
from dsp.stimuli import Ceiling
from edgetone import RATE_HZ, Exam, Policy, Priors
from edgetone.inference.belief import ChartFit
from edgetone.inference.chart import Charted
from edgetone.model.regions import MAP_HZ
from edgetone.records.conduction import Conduction
from edgetone.sounds.steps import CeilingChanged, EarSkipped, FinishedEarly
from edgetone_lab.simulate import new_exam, run_exam
from firmware_app.listeners.cochleae import MeasuredFilter
from firmware_app.listeners.patient import SimulatedEar
from firmware_app.listeners.simple import EarphonesOff, Guesser, SwappedButtons
from tests.exams.running import (
    DEAD,
    LIVE,
    NORMAL,
    STEADY,
    audiogram,
    examine,
    patient,
    request,
    run_until,
    true_audiograms,
)

EARS = {
    "steep": (DEAD, "dead_region"),
    "severe": (SimulatedEar({250: 62, 750: 70}, 750), "dead_region"),
    "low": (SimulatedEar({1500: 30, 4000: 30}, upper_edge_hz=1500), "apical_dead_region"),
    "shallow_low": (SimulatedEar({1000: 40, 2000: 30, 4000: 25}, upper_edge_hz=1200), "apical_dead_region"),
    "two_edged": (SimulatedEar({250: 20, 1000: 35, 4000: 35}, 1000, upper_edge_hz=4000), "dead_region"),
    "island": (SimulatedEar({900: 40, 2200: 45}, 2200, upper_edge_hz=900), "dead_region"),
    "live": (LIVE, "no_dead_region_found"),
    "rising": (SimulatedEar({500: 60, 4000: 25}), "no_dead_region_found"),
    "flat": (SimulatedEar({1000: 75}), "no_dead_region_found"),
    "mixed": (SimulatedEar({500: 15, 4000: 50}, conductive_db={1000: 30}), "no_dead_region_found"),
}


@cache
def examined(name):
    return examine(patient(EARS[name][0], spread_db=2.0))


def states(result):
    return {stretch.state for stretch in result.map}


def state_at(result, freq_hz):
    return next(stretch.state for stretch in result.map if stretch.low_hz <= freq_hz < stretch.high_hz)


@pytest.mark.parametrize("name", EARS)
def test_every_shape_gets_its_outcome_its_edges_and_a_true_map(name):
    (ear, outcome), (result, _) = EARS[name], examined(name)
    assert result.outcome == outcome
    for found, true_hz in (
        (result.edge, ear.edge_hz),
        (result.upper_edge or result.island_from, ear.upper_edge_hz),
    ):
        assert (found is None) == (true_hz is None)
        assert not found or to_cam(found.estimate_hz) == pytest.approx(to_cam(true_hz), abs=1.0)
    assert (result.fitting_limit is not None) == (name in ("steep", "severe", "island"))
    assert len(result.regions) == len(ear.dead_hz)

    assert (result.map[0].low_hz, result.map[-1].high_hz) == (250, 8000)
    assert all(below.high_hz == above.low_hz for below, above in pairwise(result.map))
    assert all(bool(stretch.why) == (stretch.state == "unknown") for stretch in result.map)
    for freq_hz in (500, 1000, 2000, 3000):
        if any(start_hz * 1.3 < freq_hz < end_hz / 1.3 for start_hz, end_hz in ear.dead_hz):
            assert state_at(result, freq_hz) == "dead"
        elif not any(start_hz / 1.3 < freq_hz < end_hz * 1.3 for start_hz, end_hz in ear.dead_hz):
            assert state_at(result, freq_hz) == "alive"


@pytest.mark.parametrize("name", EARS)
def test_the_task_is_one_task_and_its_first_sound_is_the_signal_alone(name):
    for answered in examined(name)[1]:
        assert answered.question.task == "three_sounds"
        *before, judged = answered.question.trial.intervals
        assert len(before) == 2 * bool(judged.noises)
        if before:
            cue, noise = before
            assert not cue.noises and noise.tone is None and noise.noises == judged.noises
            assert cue.other_ear == noise.other_ear == judged.other_ear
            assert judged.tone in (cue.tone, None)


@pytest.mark.parametrize("ear", [DEAD, LIVE])
def test_the_audiogram_alone_makes_no_place_dead_or_alive(ear):
    listener = patient(ear)
    exam = new_exam(request(true_audiograms(listener)), 0)
    run_until(exam, listener, lambda: exam.answers == 2)
    exam.record(FinishedEarly())
    result = exam.results()["right"]
    assert result.outcome == "inconclusive"
    assert states(result) == {"unknown"}


def test_a_mild_ear_is_tested_only_on_request():
    mild = SimulatedEar({500: 20, 4000: 35})
    result, answers = examine(patient(mild))
    assert (result.outcome, answers, states(result)) == ("not_indicated", [], {"unknown"})
    result, _ = examine(patient(mild, spread_db=2.0), always_test=True)
    assert (result.outcome, state_at(result, 2000)) == ("no_dead_region_found", "alive")


def test_an_ear_with_no_severe_threshold_is_tested_if_its_audiogram_leaves_doubt():
    result, _ = examine(patient(SimulatedEar({250: 5, 3000: 10}, 3000), spread_db=2.0))
    assert result.outcome == "dead_region"


def test_what_the_ceiling_hides_is_unknown_and_says_so():
    result, _ = examine(patient(LIVE, spread_db=2.0), ceiling=(70, 100))
    assert result.outcome == "untestable"
    assert next(s.why for s in result.map if s.low_hz <= 4000 < s.high_hz) == "ceiling"
    assert state_at(result, 750) == "alive"


@pytest.mark.parametrize(("answers", "tone_db_hl"), [(25, 72), (35, 40)])
def test_a_lowered_ceiling_keeps_what_was_learned_and_the_search_goes_on(answers, tone_db_hl):
    listener = patient(DEAD, spread_db=2.0)
    exam = new_exam(request(true_audiograms(listener)), 0)
    run_until(exam, listener, lambda: exam.answers == answers)
    exam.record(CeilingChanged(Ceiling(tone_db_hl, 85)))
    run_until(exam, listener)
    result = exam.results()["right"]
    assert to_cam(result.edge.estimate_hz) == pytest.approx(to_cam(1000), abs=1.0)
    assert all((row.tone_db_hl or 0) <= tone_db_hl for row in result.trials[answers:])


@pytest.mark.parametrize("yes_rate", [0.0, 0.5, 1.0])
def test_a_guesser_gets_no_outcome_and_no_map(yes_rate):
    result, _ = examine(Guesser(yes_rate, np.random.default_rng(0)), true_audiograms(patient(DEAD)))
    assert (result.outcome, result.reliability.grade, states(result)) == ("inconclusive", "poor", {"unknown"})


@pytest.mark.parametrize("mishap", [EarphonesOff, SwappedButtons])
def test_earphones_that_fall_out_or_swapped_buttons_give_no_outcome(mishap):
    listener = patient(LIVE)
    result, _ = examine(mishap(listener, 8), true_audiograms(listener))
    assert result.outcome == "inconclusive"


@pytest.mark.parametrize(("ear", "right"), [(DEAD, "dead_region"), (LIVE, "no_dead_region_found")])
def test_a_vague_listener_gets_the_right_outcome_and_an_erratic_one_no_wrong_one(ear, right):
    assert examine(patient(ear, spread_db=7.0))[0].outcome == right
    for seed in (0, 1):
        result, _ = examine(patient(ear, seed=seed, spread_db=25.0), seed=seed)
        assert result.outcome in (right, "inconclusive")


def test_bone_thresholds_say_what_the_cochlea_hears():
    """A flat 85 dB HL could hide a region. With normal bone conduction it is all in the middle ear."""
    air, bone = (
        audiogram({500: 60, 1000: 75, 2000: 90, 4000: 100}),
        audiogram(dict.fromkeys((500, 1000, 2000, 4000), 10)),
    )

    def chance_dead(bone):
        return np.interp(3000, MAP_HZ, ChartFit(Priors(), Charted(Conduction(air, bone, True))).edges().dead)

    assert chance_dead(bone) < chance_dead(()) / 5


def test_a_flat_tuned_ear_is_asked_for_longer_and_gets_a_wider_interval_than_a_sharp_one():
    flat = replace(DEAD, cochlea="measured", filters={1000.0: MeasuredFilter(8, 1.2, 10, 1.2)})
    sharp, few = examine(patient(replace(DEAD, loss_db={1000: 20}), **STEADY))
    blunt, many = examine(patient(flat, **STEADY))
    assert len(few) < len(many)
    assert sharp.edge.high_hz / sharp.edge.low_hz < blunt.edge.high_hz / blunt.edge.low_hz
    assert blunt.edge.low_hz <= 1000 <= blunt.edge.high_hz


def test_a_study_can_ask_for_more_precision():
    listener, (usual, few) = patient(DEAD, spread_db=2.0), examined("steep")
    record = run_exam(request(true_audiograms(listener)), listener, 0, policy=Policy(worth_cam_per_s=0.0001))
    precise = record.ears["right"]
    assert len(precise.trials) > 1.3 * len(few)
    assert precise.edge.high_hz / precise.edge.low_hz < usual.edge.high_hz / usual.edge.low_hz


def test_a_normal_other_ear_does_not_hide_a_region():
    result, _ = examine(patient(DEAD, NORMAL, attenuation_db=40, spread_db=2.0))
    assert to_cam(result.edge.estimate_hz) == pytest.approx(to_cam(1000), abs=1.0)


def test_an_outdated_audiogram_is_noticed_and_the_edge_still_found():
    listener = patient(DEAD, spread_db=2.0)
    result, _ = examine(listener, true_audiograms(listener, shift_db=-25))
    assert to_cam(result.edge.estimate_hz) == pytest.approx(to_cam(1000), abs=1.0)
    assert result.replaced and result.audiogram_source == "measured"


@pytest.mark.parametrize("false_alarm", [False, True])
def test_tones_missed_from_the_start_count_against_the_audiogram_and_not_the_patient(false_alarm):
    listener = patient(DEAD, spread_db=2.0)
    exam = Exam(["right"], true_audiograms(listener, shift_db=-35), seed=3, always_test=True)
    while trial := exam.next_trial():
        exam.answer((false_alarm and not exam.answers) or listener.hears(*trial.judged_pa(), RATE_HZ))
    assert exam.result().ears["right"].outcome == "dead_region"


def test_working_ahead_changes_no_question():
    listener = patient(DEAD, spread_db=2.0)
    eager, plain = (Exam(["right", "left"], true_audiograms(listener), seed=1) for _ in range(2))
    steps = sum(1 for _ in iter(eager.work_ahead, False))
    assert steps > 5
    for exam in (eager, plain):
        exam.record(EarSkipped(exam.progress().ear))
    assert eager.propose() == plain.propose()
    assert eager.belief(eager.progress().ear) == plain.belief(plain.progress().ear)


def test_the_ten_test_alone_feeds_the_map():
    result, answers = examine(patient(SimulatedEar({250: 25, 1500: 40}, 1500), spread_db=2.0), tests=("ten",))
    assert {answered.question.stage for answered in answers} == {"ten"}
    assert state_at(result, 3000) == "dead"
    assert result.edge.low_hz / 1.15 < 1500 < result.edge.high_hz * 1.15


def test_a_disagreement_with_the_ten_test_is_stated():
    """A living ear that needs a high signal-to-noise ratio meets the criterion at every frequency."""
    poor_in_noise = SimulatedEar({1000: 58}, ohc_share=0.95, efficiency_db=7)
    result, _ = examine(
        patient(poor_in_noise, spread_db=2.0), tests=("ten", "screen", "edge"), ten_freqs_hz=(1000, 2000)
    )
    assert "dead" in {row.verdict for row in result.ten}
    assert "dead" not in states(result)
    assert any("The tests disagree" in warning for warning in result.warnings)
