from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import norm

from dsp.ear import map_db_spl
from dsp.scales import to_cam
from dsp.stimuli import Ten
from edgetone.inference.attention import entropy_bits
from edgetone.stages.published.model import estimate_spread_db, hit_probability
from firmware_app.listeners.simple import EarphonesOff, Guesser
from tests.exams.running import DEAD, LIVE, audiogram, examine, patient, true_audiograms


@pytest.fixture(scope="module")
def exam():
    return examine(patient(replace(DEAD, edge_only=True)), true_audiograms(patient(DEAD)), method="published")


def scored_maskers(answers):
    questions = [a.question for a in answers if (a.question.stage, a.question.purpose) == ("edge", "scored")]
    return [question.trial.judged.noises[0] for question in questions]


def test_the_papers_count_of_each_kind_of_trial(exam):
    assert Counter((a.question.stage, a.question.purpose) for a in exam[1]) == {
        ("screen", "check"): 1,
        ("screen", "scored"): 10,
        ("screen", "catch"): 10,
        ("edge", "practice"): 4,
        ("edge", "scored"): 100,
        ("edge", "catch"): 20,
    }


def test_the_three_intervals(exam):
    for answered in exam[1][21:]:
        signal, noise, both = answered.question.trial.intervals
        assert (signal.tone.level_db_hl, signal.noises, noise.tone) == (75, (), None)
        assert noise.noises == both.noises and both.noises[1] == Ten(35)
        assert both.tone == (None if answered.question.purpose == "catch" else signal.tone)


def test_the_grid_and_then_jumps_of_over_two_cams(exam):
    result, answers = exam
    signal_hz = result.search.signal_hz
    maskers = scored_maskers(answers)
    below_cam = to_cam(signal_hz) - to_cam([masker.centre_hz for masker in maskers])
    above_db = [masker.level_db_spl - 75 - map_db_spl(signal_hz) for masker in maskers]
    assert below_cam[:16] == pytest.approx([2] * 8 + [4] * 8, abs=0.01)
    assert above_db[:16] == pytest.approx([-20, -9, -6, -3, 0, 3, 6, 9] * 2, abs=0.01)
    centres_cam = to_cam([answered.question.trial.judged.noises[0].centre_hz for answered in answers[-84:]])
    assert min(abs(a - b) for a, b in pairwise(centres_cam)) > 2


def test_the_edge_and_its_fitting_limit(exam):
    result = exam[0]
    assert result.outcome == "dead_region"
    assert to_cam(result.edge.estimate_hz) == pytest.approx(to_cam(1000), abs=0.3)
    assert result.fitting_limit.estimate_hz == pytest.approx(1.7 * result.edge.estimate_hz, abs=1)
    assert 1.5 < result.reliability.spread_db < 5


def test_where_thresholds_recover_the_region_is_not_said_to_run_up():
    points = [point for point in true_audiograms(patient(DEAD))["right"] if point.freq_hz <= 2000]
    result, _ = examine(patient(DEAD), {"right": (*points, *audiogram({4000: 50}))}, method="published")
    assert (result.outcome, result.fitting_limit, "recover" in result.reason) == ("dead_region", None, True)


def test_a_grid_trial_over_the_ceiling_is_lowered_and_recorded():
    result, answers = examine(patient(DEAD), method="published", ceiling=(100, 90))
    assert max(masker.level_db_spl for masker in scored_maskers(answers)) == pytest.approx(90, abs=0.5)
    assert "Grid trial 8 was lowered" in " ".join(result.deviations)


def test_a_live_ear_passes_all_three_frequencies():
    result, _ = examine(patient(LIVE), method="published")
    # Its threshold at 4 kHz is about 80 dB HL, where the TEN would pass the ceiling.
    assert (result.outcome, result.map[-1].state) == ("inconclusive", "unknown")
    assert [(s.level_db_hl, s.ten_db_hl, s.tone_trials, s.catch_trials) for s in result.screen] == [
        (75, 65, 10, 10),
        (80, 70, 10, 10),
        (85, 75, 10, 10),
    ]


@pytest.mark.parametrize(("misses", "verdict"), [(5, "passed"), (6, "positive")])
def test_fifteen_right_is_a_pass(misses, verdict):
    class Misses:
        left = misses

        def hears(self, signal_pa, masker_pa, rate_hz):
            self.left -= bool(signal_pa.any() and masker_pa.any())
            return signal_pa.any() and (self.left < 0 or not masker_pa.any())

    result, _ = examine(Misses(), true_audiograms(patient(LIVE)), method="published", tests=("screen",))
    assert result.screen[0].verdict == verdict


@pytest.mark.parametrize("yes_rate", [0, 0.5, 1])
def test_a_guesser_is_inconclusive(yes_rate):
    guesser = Guesser(yes_rate, np.random.default_rng(0))
    assert examine(guesser, true_audiograms(patient(DEAD)), method="published")[0].outcome == "inconclusive"


def test_earphones_that_fall_out_in_the_screen_are_not_a_dead_region():
    listener = EarphonesOff(patient(LIVE), 3)
    assert examine(listener, true_audiograms(patient(LIVE)), method="published")[0].outcome == "inconclusive"


def test_equation_1_and_entropy():
    assert hit_probability(np.array([-99.0, 0, 3, 99])) == pytest.approx([0.01, 0.5, 0.8345, 0.99], abs=1e-4)
    assert entropy_bits(np.array([0, 0.11, 0.5])) == pytest.approx([0, 0.5, 1], abs=1e-3)


@pytest.mark.parametrize("spread_db", [2, 5, 10])
def test_the_spread_is_recovered_despite_lapses(spread_db):
    rng = np.random.default_rng(0)
    above_db = rng.normal(0, 2.5 * spread_db, 1000)
    heard = (rng.random(1000) < norm.cdf((1 - above_db) / spread_db)) ^ (rng.random(1000) < 0.01)
    assert estimate_spread_db(above_db, heard) == pytest.approx(spread_db, rel=0.2)
