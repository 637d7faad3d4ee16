"""The priors' figures, fitted to measurements on people."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, product
from statistics import fmean

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict
from scipy.special import logsumexp, softmax

from dsp.scales import Floats, erb_hz
from edgetone.files import FormatError
from edgetone.model.filter import NORMAL_SLOPE, Skirt, loss_term
from edgetone.model.listener import psychometric
from edgetone.priors import Normal, SkirtPrior
from edgetone_lab.people.reading import ToneTrial, TuningCurve

POINT_SD_DB = 2.5
"""The error of one masker level."""

_LOG_POWERS = np.linspace(-0.9, 0.9, 7)
_GRID = np.array(list(product(np.linspace(-3.5, 1.0, 31), _LOG_POWERS, _LOG_POWERS))).T
_TIPS_DB = np.linspace(-6, 6, 7)
_ROUNDS, _FEWEST_CURVES = 40, 20
_LEAST_LOG_POWER_SD = 0.2  # seven points a curve cannot tell a smaller spread from none

_THRESHOLDS_DB, _SPREADS_DB = np.arange(-10, 120, 0.5), np.geomspace(0.5, 12, 16)
_WELL_MASKED_DB = 10.0


class FilterFit(Struct, frozen=True):
    """`shared_by_places` is the share of a log slope's variance that one ear's places have in common, and
    `shared_by_skirts` the correlation between the two sides of one filter."""

    people: int
    curves: int
    lower: SkirtPrior
    upper: SkirtPrior
    shared_by_places: float
    shared_by_skirts: float


class ListenerFit(Struct, frozen=True):
    """Each list has the 10th, 50th and 90th percentile. `need_db` is how much more than the listener with the
    best hearing a listener needs in noise, where the noise and not the loss sets the threshold."""

    answers: int
    false_alarms_in_quiet: list[float]
    false_alarms_in_noise: list[float]
    spread_db: list[float]
    need_db: list[float]


class Fit(Struct, frozen=True):
    filters: FilterFit
    listeners: ListenerFit | None

    def described(self) -> str:
        """The skirts are written as `Priors` takes them."""
        lines = [f"{name} = {value}" for name, value in asdict(self.filters).items()]
        if self.listeners:
            lines += ["", "The listeners, as the 10th, 50th and 90th percentile:"]
            lines += [f"{name} = {value}" for name, value in asdict(self.listeners).items()]
        return "\n".join(lines)


def attenuation_db(skirt: Skirt, probe_hz: float, ratios: Floats) -> Floats:
    """By whatever the skirt varies over, and then by ratio."""
    skirt = Skirt(*(np.asarray(each)[..., None] for each in skirt))
    return np.asarray(-10 / np.log(10) * skirt.log_gain(np.abs(ratios - 1) * probe_hz / erb_hz(probe_hz)))


def fit_filters(curves: Sequence[TuningCurve]) -> FilterFit:
    """By expectation-maximisation, with each curve's log slope, top and tail integrated over a grid."""
    curves = [curve for curve in curves if curve.shows_a_filter]
    if len(curves) < _FEWEST_CURVES:
        raise FormatError(
            f"the fit needs {_FEWEST_CURVES} curves with a level under masker_1 and a masker on each side, "
            f"and has {len(curves)}"
        )
    log_likelihood = np.array([_log_likelihoods(curve) for curve in curves])  # curve, side, tip, grid
    design = np.column_stack([np.ones(len(curves)), loss_term(np.array([c.loss_db for c in curves]))])
    mean, sd, fits = np.zeros((len(curves), 2, 3)), np.ones((2, 3)), np.zeros((2, 2))
    for _ in range(_ROUNDS):
        log_prior = -0.5 * (((_GRID - mean[..., None]) / sd[..., None]) ** 2).sum(axis=2)
        joint = log_likelihood + log_prior[:, :, None]
        tip = softmax(logsumexp(joint, axis=3).sum(axis=1) - 0.5 * (_TIPS_DB / POINT_SD_DB) ** 2, axis=1)
        posterior = np.einsum("ct,cstg->csg", tip, softmax(joint, axis=3))
        expected = posterior @ _GRID.T
        fits = np.linalg.lstsq(design, expected[..., 0])[0]
        mean[:] = expected.mean(axis=0)
        mean[..., 0] = design @ fits
        variance = (posterior @ _GRID.T**2 - 2 * expected * mean + mean**2).mean(axis=0)
        sd = np.maximum(np.sqrt(variance), _LEAST_LOG_POWER_SD)

    def prior(side: int) -> SkirtPrior:
        slope = Normal(_rounded(fits[0, side]), _rounded(sd[side, 0]))
        top, tail = (Normal(_rounded(mean[0, side, part]), _rounded(sd[side, part])) for part in (1, 2))
        return SkirtPrior(slope, _rounded(fits[1, side]), top, tail)

    residual = expected[..., 0] - mean[..., 0]
    ears = [(curve.person, curve.ear) for curve in curves]
    pairs = np.array([(a, b) for a, b in combinations(range(len(curves)), 2) if ears[a] == ears[b]], int)
    by_places = (residual[pairs[:, 0]] * residual[pairs[:, 1]]).mean() / residual.var() if pairs.size else 0.0
    people = len({curve.person for curve in curves})
    by_skirts = np.corrcoef(residual.T)[0, 1]
    return FilterFit(people, len(curves), prior(0), prior(1), _rounded(by_places), _rounded(by_skirts))


def _log_likelihoods(curve: TuningCurve) -> list[Floats]:
    """For each side, by tip level and grid point. The errors are Student's, since attention can lapse."""
    skirt = Skirt(NORMAL_SLOPE * np.exp(_GRID[0]), np.exp(_GRID[1]), np.exp(_GRID[2]))
    sides = []
    for side in (curve.ratios < 1, curve.ratios > 1):
        predicted_db = attenuation_db(skirt, curve.probe_hz, curve.ratios[side]) + _TIPS_DB[:, None, None]
        z = (curve.above_tip_db[side] - predicted_db) / POINT_SD_DB
        sides.append(-2.5 * np.log1p(z**2 / 4).sum(axis=-1))
    return sides


def fit_listeners(trials: Sequence[ToneTrial]) -> ListenerFit:
    """Each listener's threshold and spread in each condition are those of greatest likelihood."""
    tones, silences = defaultdict(list), defaultdict(list)
    for trial in trials:
        if trial.present:
            tones[trial.listener, trial.freq_hz, trial.in_noise].append((trial.level_db, trial.said_yes))
        else:
            silences[trial.listener, trial.in_noise].append(trial.said_yes)
    threshold_db, spreads_db = dict[tuple[str, float, bool], float](), list[float]()
    for condition, answers in tones.items():
        level_db, yes = np.array(answers).T
        chance = psychometric(level_db - _THRESHOLDS_DB[:, None, None], _SPREADS_DB[:, None], 0.02, 0.02)
        log_likelihood = np.log(np.where(yes, chance, 1 - chance)).sum(axis=2)
        best = np.unravel_index(log_likelihood.argmax(), log_likelihood.shape)
        threshold_db[condition] = float(_THRESHOLDS_DB[best[0]])
        spreads_db.append(float(_SPREADS_DB[best[1]]))

    in_quiet = defaultdict(list)
    for (listener, _, in_noise), level in threshold_db.items():
        if not in_noise:
            in_quiet[listener].append(level)
    best_ear = min(in_quiet, key=lambda listener: np.mean(in_quiet[listener]), default="")
    need_db = [
        level - threshold_db[best_ear, freq_hz, True]
        for (listener, freq_hz, in_noise), level in threshold_db.items()
        if in_noise and listener != best_ear and (best_ear, freq_hz, True) in threshold_db
        if level - threshold_db.get((listener, freq_hz, False), np.inf) >= _WELL_MASKED_DB
    ]
    rates = [
        [fmean(yes) for (_, noisy), yes in silences.items() if noisy == noise] for noise in (False, True)
    ]
    return ListenerFit(len(trials), *map(_percentiles, [rates[0], rates[1], spreads_db, need_db]))


def _percentiles(values: Sequence[float]) -> list[float]:
    return list(np.percentile(values, [10, 50, 90]).round(3).tolist()) if len(values) else []


def _rounded(figure: float) -> float:
    return round(float(figure), 2)
