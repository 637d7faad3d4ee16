"""The model and the posterior, each against another route to the same answer."""

import numpy as np
import pytest
from scipy.special import ndtr
from scipy.stats import norm

from dsp.noises import masker_band
from dsp.scales import to_cam, to_db, to_hz
from dsp.stimuli import Interval, Ten, Tone
from edgetone import Priors
from edgetone.inference.belief import ChartFit
from edgetone.inference.chart import Charted
from edgetone.inference.ep import Margins, Posterior, Sites, Tilted
from edgetone.inference.listener import CONFUSED, SPREAD_IN_NOISE_DB, STEADY, Responses
from edgetone.model.ear import EarModel
from edgetone.model.filter import Skirt
from edgetone.model.regions import MAP_CAM, MAP_HZ, NOWHERE_CAM
from edgetone.model.sounds import Sounds
from edgetone.model.unknowns import CURVES, SIZE, TRAITS, Ears, hypotheses
from edgetone.records.conduction import Conduction
from edgetone.records.findings import Acquaintance
from firmware_app.listeners import at_the_ears
from firmware_app.listeners.patient import Habits, SimulatedEar, SimulatedPatient
from model_tables.excitation import level_factor
from tests.exams.running import NR, audiogram

MODEL = EarModel(Priors())
STEEP = audiogram({250: 45, 500: 50, 1000: 50, 1500: 65, 2000: 85, 3000: NR, 4000: NR, 8000: NR})


def flat_ear(loss_db=50.0, start_cam=NOWHERE_CAM, end_cam=NOWHERE_CAM, **traits):
    """An ear with one loss at every place, and nothing else but these traits."""
    centre = np.zeros((1, SIZE))
    named = {"start_cam": start_cam, "end_cam": end_cam, "worst_loss_db": 200, "towards_models": 1} | traits
    for name, value in named.items():
        centre[0, TRAITS.index(name)] = value
    centre[0, CURVES["loss_db"].start] = loss_db
    return Ears(np.zeros((1, SIZE)), centre, hypotheses(Priors(), 0.06, False).spread[12:13])


def first_belief(points=STEEP):
    fit = ChartFit(Priors(), Charted(Conduction(points)))
    fit.edges()
    return fit.belief(Acquaintance())


def told(belief, interval, heard, crosses=0.0):
    sound = Sounds.played([interval], crosses)
    return belief.after(sound, belief.attention.told(belief.chance_of_yes(sound), bool(heard)))


def probit(cavity, heard, spread_db=4.0):
    sd_db = np.sqrt(cavity.variance + spread_db**2)
    first = norm.pdf(cavity.mean / sd_db) / sd_db
    return Tilted.of_answers(heard, ndtr(cavity.mean / sd_db), first, -cavity.mean / sd_db**2 * first)


def margin_db(ear, *intervals):
    return MODEL.margin_db(ear, Sounds.played(intervals))[0]


def test_a_plain_skirt_is_the_rounded_exponential_and_has_its_area():
    """W = (1 + pg) exp(-pg), whose integral is 2 / p (Patterson et al. 1982)."""
    skirt, distance = Skirt(np.array(2.0), 1.0, 1.0), np.array([0.5, 1, 3])
    assert np.exp(skirt.log_gain(distance)) == pytest.approx((1 + 2 * distance) * np.exp(-2 * distance))
    assert skirt.area(np.array(0.0), np.array(50.0)) == pytest.approx(2 / 2, rel=0.03)


def test_a_living_place_hears_a_tone_at_its_loss_and_in_a_ten_at_the_tens_level():
    tones = [Interval(Tone(freq_hz, 50)) for freq_hz in (1000, 2000)]
    assert margin_db(flat_ear(), *tones) == pytest.approx([0, 0], abs=1)
    masked = Interval(Tone(1000, 70), (Ten(70),))
    assert margin_db(flat_ear(20.0, efficiency_db=3), masked) == pytest.approx([-3], abs=1)


@pytest.mark.parametrize(
    ("edges_cam", "signal_cam", "tip_cam"),
    [
        ((NOWHERE_CAM,) * 2, 21, 21),
        ((18, NOWHERE_CAM), 21, 18),
        ((-NOWHERE_CAM, 18), 15, 18),
        ((22, 18), 15, 18),
    ],
)
def test_the_best_masker_lies_at_the_place_that_hears_the_tone(edges_cam, signal_cam, tip_cam):
    centres_cam = np.arange(13, 25, 0.5)
    tone = Tone(float(to_hz(signal_cam)), 70)
    masked = [Interval(tone, (masker_band(freq_hz, 70),)) for freq_hz in to_hz(centres_cam)]
    assert centres_cam[margin_db(flat_ear(30.0, *edges_cam), *masked).argmin()] == pytest.approx(
        tip_cam, abs=1
    )


@pytest.mark.parametrize(
    ("edges_cam", "signal_cam", "signal_db_hl", "maskers_cam", "masker_db_spl"),
    [
        ((14, NOWHERE_CAM), 17, 80, [11, 13, 15], 70),
        ((14, NOWHERE_CAM), 17, 80, [17, 18, 18.5], 90),  # these reach the edge by their lowest part
        ((-NOWHERE_CAM, 14), 7.5, 74, [12.5, 13.5, 14.5], 80),  # this tone is best heard far above the edge
    ],
)
def test_the_model_can_be_a_roex_cochlea(edges_cam, signal_cam, signal_db_hl, maskers_cam, masker_db_spl):
    """The simulated patient integrates Moore & Glasberg's filters over every band, at every place."""
    edges_hz = [float(to_hz(cam)) if abs(cam) < NOWHERE_CAM else None for cam in edges_cam]
    direct = SimulatedEar({1000: 40}, edges_hz[0], upper_edge_hz=edges_hz[1], ohc_share=0.75, powers_add=True)
    patient = SimulatedPatient({"right": direct}, Habits(), np.random.default_rng(0))

    # Its filters are twice as wide as normal, and 25 dB over threshold the lower side is flatter still.
    flatter = level_factor(40 + 25 + 3.6)
    ear = flat_ear(
        40.0, *edges_cam, lower_slope=np.log(flatter / 2) + 0.85, upper_slope=np.log(1 / 2) + 0.6,
        upper_top=-0.2, upper_tail=-0.1, lower_by_level=1, efficiency_db=to_db(1 + 1 / flatter),
    )  # fmt: skip
    tone = Tone(float(to_hz(signal_cam)), signal_db_hl)
    masked = [Interval(tone, (masker_band(freq_hz, masker_db_spl),)) for freq_hz in to_hz(maskers_cam)]
    directly_db = [patient.margin_db(at_the_ears("right", each)) for each in masked]
    assert margin_db(ear, *masked) == pytest.approx(directly_db, abs=2.5)


def test_a_gap_weakens_each_sound_at_its_own_frequency():
    """The gap is 30 dB at 18 Cam, and falls by 1.5 dB a Cam. Tone and noise lie 4 Cam apart."""
    masked = Interval(Tone(float(to_hz(22)), 110), (masker_band(float(to_hz(18)), 110),))
    level, sloping = (flat_ear(0.0, 18, gap_db=30, gap_tilt=tilt) for tilt in (0, -0.5))
    assert margin_db(sloping, masked) - margin_db(level, masked) == pytest.approx([6], abs=0.5)


def test_the_gradient_foretells_a_small_change_in_the_ear():
    rng, ear = np.random.default_rng(1), flat_ear(50.0, 18)
    sounds = Sounds.played([Interval(Tone(2000, 80), (masker_band(f, 75),)) for f in range(900, 2000, 100)])
    intercept_db, gradient = MODEL.linearised(ear, sounds)
    for _ in range(10):
        moved = 0.05 * rng.standard_normal((1, SIZE))
        truth_db = MODEL.margin_db(Ears(moved, ear.centre, ear.spread), sounds)[0]
        assert np.abs(truth_db - intercept_db[0]).max() > 0.2
        assert intercept_db[0] + gradient[0] @ moved[0] == pytest.approx(truth_db, abs=0.3)


def test_an_answer_moves_a_margin_as_numerical_integration_says():
    """The listener's curve for a margin that is known, averaged by hand over one that is not."""
    grid_db, kinds = np.linspace(-60, 60, 2001), np.eye(10)[[1]] * 0.7 + np.eye(10)[[2]] * 0.3
    tones = Sounds.tones(np.full(len(grid_db), 1000), 50)
    yes = Responses(np.array([STEADY]), tones).mixed(Margins(grid_db[None], 0 * grid_db[None]), kinds)[0][0]
    for mean_db, variance, heard in [(3.0, 25.0, True), (3.0, 25.0, False), (-6.0, 9.0, True)]:
        prior = np.exp(-0.5 * (grid_db - mean_db) ** 2 / variance)
        posterior = prior * (yes if heard else 1 - yes)
        cavity = Margins(np.array([[mean_db]]), np.array([[variance]]))
        tilted = Responses(np.array([STEADY]), tones.at(slice(1))).tilted(cavity, kinds, np.array([heard]))
        assert tilted.normaliser.item() == pytest.approx(posterior.sum() / prior.sum(), abs=0.015)
        moved_db = np.average(grid_db, weights=posterior) - mean_db
        assert variance * tilted.slope.item() == pytest.approx(moved_db, rel=0.2)


@pytest.mark.parametrize(("answers", "unknowns"), [(3, 5), (8, 3)])
def test_expectation_propagation_agrees_with_importance_sampling(answers, unknowns):
    rng = np.random.default_rng(0)
    intercept, gradient = rng.normal(0, 2, (1, answers)), rng.normal(0, 3, (1, answers, unknowns))
    heard = intercept[0] + gradient[0] @ rng.standard_normal(unknowns) > 0
    sites = Sites(*np.zeros((2, 1, answers)))
    for _ in range(30):
        posterior = Posterior(intercept, gradient, sites)
        sites = Sites.matching(posterior.cavity, probit(posterior.cavity, heard))

    drawn = rng.standard_normal((200_000, unknowns))
    weight = ndtr(np.where(heard, 1, -1) * (intercept + drawn @ gradient[0].T) / 4).prod(axis=1)
    assert posterior.mean[0] == pytest.approx(weight @ drawn / weight.sum(), abs=0.03)
    assert posterior.covariance[0] == pytest.approx(np.cov(drawn.T, aweights=weight), abs=0.03)
    log_evidence = posterior.log_evidence(probit(posterior.cavity, heard))
    assert log_evidence[0] == pytest.approx(np.log(weight.mean()), abs=0.05)


@pytest.mark.parametrize("edge_hz", [800, 1300])
def test_the_belief_is_near_that_of_importance_sampling(edge_hz):
    """Ears drawn from the belief before the answers are weighted by their exact likelihood."""
    belief = first_belief()
    rng, before = np.random.default_rng(0), belief.now
    drawn = rng.choice(len(before.weight), 30_000, p=before.weight)
    roots = np.linalg.cholesky(before.fits.covariance + 1e-5 * np.eye(SIZE))
    ears = before.fits.ears.at(drawn)
    ears.unknowns[:] += [roots[each] @ rng.standard_normal(SIZE) for each in drawn]

    weight, spread_db = (
        np.ones(len(drawn)),
        rng.choice([2.5, 6, 10, 24], len(drawn), p=[0.5, 0.27, 0.18, 0.05]),
    )
    for centre_hz in (700, 900, 1100, 1400, 1700):
        interval = Interval(Tone(1800, 90), (masker_band(centre_hz, 80),))
        sound = Sounds.played([interval])
        heard = abs(np.log(centre_hz / edge_hz)) > 0.2
        yes = 0.05 + 0.9 * ndtr(MODEL.margin_db(ears, sound)[:, 0] / spread_db)
        weight *= yes if heard else 1 - yes
        belief = told(belief, interval, heard)
    start_cam, end_cam = ears.values[:, :1], ears.values[:, 1:2]
    above, below = start_cam < MAP_CAM, end_cam > MAP_CAM
    dead = np.where(end_cam < start_cam - 2, above | below, above & below) & (start_cam < 50)
    low = to_cam(3000) > MAP_CAM
    assert belief.now.edges.dead[low] == pytest.approx((weight @ dead / weight.sum())[low], abs=0.15)


def test_the_order_of_the_answers_hardly_matters():
    """Filtering alone depends on it. The refit to all the answers removes that, and learns the listener."""
    rng = np.random.default_rng(0)
    centres_hz, levels_db = rng.uniform(700, 1900, 40), rng.uniform(55, 95, 40)
    intervals = [
        Interval(Tone(1800, 85), (masker_band(*pair),)) for pair in zip(centres_hz, levels_db, strict=True)
    ]
    heard = margin_db(flat_ear(50.0, 16.5), *intervals) > 0
    edges_cam = []
    for order in (np.argsort(centres_hz), np.argsort(-centres_hz)):
        belief = first_belief()
        for at in order:
            belief = told(belief, intervals[at], heard[at])
        edges_cam.append(np.interp(0.5, belief.finished.now.edges.edge_below(0), MAP_CAM))
        assert (belief.listener * SPREAD_IN_NOISE_DB).sum() < 4
    assert edges_cam == pytest.approx([16.5, 16.5], abs=0.5)
    assert edges_cam[0] == pytest.approx(edges_cam[1], abs=0.25)


def test_a_yes_that_the_other_ear_could_give_says_nothing_of_this_one():
    def dead_after(crosses):
        belief = first_belief()
        before = belief.now.edges.dead
        belief = told(belief, Interval(Tone(2000, 90), (Ten(85),)), True, crosses)
        return np.abs(belief.now.edges.dead - before).max()

    assert dead_after(crosses=1.0) < 0.05 < dead_after(crosses=0.0)


def test_yeses_in_noise_show_a_place_alive_only_if_the_noise_alone_draws_none():
    """Six yeses are 1 in 64 for a dead ear that says yes to noise half the time, and three yeses in six to
    the noise alone are under 1 in 1000 for a listener with the usual false alarms."""
    sloping = audiogram({250: 30, 500: 35, 1000: 45, 2000: 65, 3000: 80, 4000: 85, 8000: 90})
    noise, found = (Ten(74, 1000, 2500),), {}
    for lured in (False, True):
        belief = first_belief(sloping)
        for turn in range(6):
            belief = told(belief, Interval(Tone(3500, 92), noise), True)
            belief = told(belief, Interval(None, noise), lured and turn % 2)
        belief = belief.finished
        found[lured] = belief.listener[CONFUSED].sum(), np.interp(3500, MAP_HZ, belief.now.edges.dead)
    assert found[False][0] < 0.05 and found[True][0] > 0.5
    assert found[True][1] > 2 * found[False][1]


def test_the_audiogram_alone_never_makes_a_region_near_certain():
    """As sure as this audiogram makes the fit, the test must be able to say otherwise."""
    cliff = audiogram({250: 10, 500: 10, 1000: 15, 1500: 50, 2000: 90, 3000: NR, 4000: NR, 8000: NR})
    fitted = ChartFit(Priors(), Charted(Conduction(cliff))).edges().dead.max()
    begun = first_belief(cliff).now.edges.dead.max()
    assert 1 - fitted < (1 - begun) / 5


def test_a_place_with_a_great_loss_begins_in_doubt_however_gently_the_audiogram_slopes():
    gentle = audiogram({250: 45, 500: 50, 1000: 55, 2000: 60, 4000: 65, 8000: 65})
    fitted = ChartFit(Priors(), Charted(Conduction(gentle))).edges().dead
    assert np.interp(4000, MAP_HZ, first_belief(gentle).now.edges.dead) > 1.5 * np.interp(
        4000, MAP_HZ, fitted
    )


@pytest.mark.parametrize("spread_db", [3, 10, 25])
def test_the_spread_is_recovered(spread_db):
    rng, belief = np.random.default_rng(0), first_belief(audiogram({250: 30, 1000: 30, 8000: 30}))
    for margin in rng.uniform(-25, 25, 70):
        interval = Interval(Tone(1000, 70 + margin), (Ten(70),))
        belief = told(belief, interval, rng.random() < ndtr(margin / spread_db))
    assert np.exp((belief.listener * np.log(SPREAD_IN_NOISE_DB)).sum()) == pytest.approx(spread_db, rel=0.45)
