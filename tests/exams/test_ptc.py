"""The Fast PTC, on a hand that follows a known tuning curve, and once on a cochlea through the sound."""

import numpy as np
import pytest

from dsp.calibration import simulated_calibration
from dsp.limits import Limits
from dsp.scales import to_cam
from dsp.stimuli import PERIOD_S, Ceiling, Tone
from edgetone import Policy, Priors
from edgetone.records.findings import Signal
from edgetone.sounds.steps import Tracked
from edgetone.sounds.tracking import Tracker
from edgetone.sounds.trials import Trials
from edgetone.stages.ptc.stage import FastPtc
from edgetone.stages.stage import Known
from firmware_app.listeners.tracking import HumanHand
from tests.exams.running import DEAD, audiogram, examine, patient, request

SIGNAL = Tone(2000, 75)
RNG = np.random.default_rng(0)


def v_shaped(tip_hz, tip_db_spl=65, slope_db=40):
    return lambda band: band.level_db_spl < tip_db_spl + slope_db * abs(np.log2(band.centre_hz / tip_hz))


def track(holds, lowest_hz=None, highest_hz=None):
    """The result, and each sweep's tracker. `holds` is given the masker and the number of the sweep."""
    given = Known.given(request({"right": audiogram({2000: 65})}), "right", 0, None, Priors(), Policy())
    known = given.adding(signal=Signal(SIGNAL, lowest_hz, highest_hz))
    ptc = FastPtc(known, Trials("right", Limits(simulated_calibration(), Ceiling()))).begin()
    trackers = []
    while not ptc.ending:
        sweep = ptc.propose(RNG)
        trackers.append(tracker := Tracker(sweep))
        while pulse := tracker.next_pulse():
            tracker.tell(holds(pulse.masker, len(trackers)))
        ptc.take_in([Tracked(sweep, tracker.held)])
    return ptc.report(None).result.ptc, trackers


def test_the_papers_settings_and_its_three_tips():
    result, (practice, up, down) = track(lambda band, _: v_shaped(1500)(band))
    assert practice.sweep.practice
    assert (up.sweep.start_hz, up.sweep.duration_s, down.sweep.end_hz) == (1000, 240, 1000)
    assert SIGNAL.freq_hz < up.sweep.end_hz == down.sweep.start_hz
    assert [(noise.high_hz, noise.level_db_spl) for noise in up.sweep.noises] == [(200, 40)]
    assert np.abs(np.diff([band.level_db_spl for band, _ in up.glide])) / PERIOD_S == pytest.approx(2)
    assert {round(band.high_hz - band.low_hz) for band, _ in up.glide} == {320}
    assert (result.tip_hz, result.moving_average_tip_hz) == pytest.approx((1500, 1500), rel=0.02)
    assert result.quadratic_tip_hz == pytest.approx(1500, rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_slow_hand_that_loses_the_tone_still_finds_the_tip(seed):
    hand = HumanHand(None, np.random.default_rng(seed), losses_per_min=0.5)
    result, _ = track(lambda band, _: hand.follow(v_shaped(1400)(band)))
    assert result.tip_hz == pytest.approx(1400, rel=0.06)


def test_the_sweeps_reach_below_an_edge_that_is_far_down():
    result, _ = track(lambda band, _: v_shaped(800, 50, 25)(band), lowest_hz=750)
    assert result.tip_hz == pytest.approx(800, rel=0.03)


def test_the_sweeps_reach_above_an_edge_that_lies_over_the_signal():
    result, _ = track(lambda band, _: v_shaped(3200, 62, 18)(band), highest_hz=3300)
    assert result.tip_hz == pytest.approx(3200, rel=0.03)


@pytest.mark.parametrize(
    ("holds", "why"),
    [
        (lambda band, _: band.level_db_spl < 80, "No clear tip"),
        (lambda band, _: False, "not heard"),
        (lambda band, _: True, "reached the ceiling"),
    ],
)
def test_no_clear_tip_is_a_result(holds, why):
    result, _ = track(holds)
    assert (result.tip_hz, result.moving_average_tip_hz, result.quadratic_tip_hz) == (None, None, None)
    assert why in result.note


@pytest.mark.parametrize("seed", range(5))
def test_a_random_hand_gets_no_tip(seed):
    rng = np.random.default_rng(seed)
    assert track(lambda *_: rng.random() < 0.5)[0].tip_hz is None


def test_a_few_seconds_at_the_ceiling_end_a_sweep():
    for tracker in track(lambda *_: True)[1]:
        at_ceiling = [band for band, _ in tracker.glide if band.level_db_spl == tracker.sweep.max_db_spl]
        assert tracker.sweep.max_db_spl < 100
        assert 2 <= len(at_ceiling) * PERIOD_S <= 5


def test_an_erratic_sweep_is_repeated():
    def holds(band, sweep):
        wandering = sweep == 2 and 1200 < band.centre_hz < 1300
        return not wandering and v_shaped(1500)(band)

    result, _ = track(holds)
    assert [(sweep.direction, sweep.used) for sweep in result.sweeps] == [
        ("up", False),
        ("up", True),
        ("down", True),
    ]
    assert result.tip_hz == pytest.approx(1500, rel=0.02)


def test_the_tip_of_a_dead_ear_lies_at_its_edge():
    result, _ = examine(patient(DEAD), tests=("screen", "edge", "ptc"))
    assert abs(to_cam(result.ptc.tip_hz) - to_cam(DEAD.edge_hz)) < 1
