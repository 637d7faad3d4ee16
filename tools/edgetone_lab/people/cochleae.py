"""Simulated ears with people's filters: those that were measured, or ones drawn from the fitted figures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dsp.scales import Floats
from edgetone.model.filter import NORMAL_SLOPE, Skirt, loss_term
from edgetone.priors import PEOPLE_LOWER, PEOPLE_UPPER
from edgetone_lab.people.fitting import attenuation_db
from edgetone_lab.people.reading import TuningCurve
from firmware_app.listeners.cochleae import HIGHEST_RATIO, LOWEST_RATIO, MeasuredFilter
from firmware_app.listeners.patient import SimulatedEar

_POWERS = np.geomspace(0.6, 2.5, 12)[:, None]
_LEAST_DB = 2.0  # a skirt that seems flat or rises is within the error of its points
_PROBES_HZ = (250, 500, 1000, 2000, 4000, 6000)
_RATIOS = np.array([0.5, 0.7, 0.9, 1.1, 1.3, 1.6])
_SHARED_BY_PLACES = 0.4


def measured_ears(curves: Sequence[TuningCurve]) -> list[SimulatedEar]:
    """Each impaired ear that has two curves or more, with its own thresholds and no dead region."""
    by_ear = defaultdict(list)
    for curve in curves:
        by_ear[curve.person, curve.ear].append(curve)
    ears = []
    for own in by_ear.values():
        filters = {c.probe_hz: _through(c.ratios, c.above_tip_db) for c in own if c.shows_a_filter}
        if len(filters) > 1 and max(curve.loss_db for curve in own) > 30:
            loss_db = {curve.probe_hz: curve.loss_db for curve in own}
            ears.append(SimulatedEar(loss_db, cochlea="measured", filters=filters))
    return ears


def with_fitted_filters(ear: SimulatedEar, rng: np.random.Generator) -> SimulatedEar:
    """Filters for this ear's loss, as `fit-priors` says that people's vary."""
    known_hz, filters, shared = sorted(ear.loss_db), {}, rng.standard_normal(2)
    for probe_hz in _PROBES_HZ:
        loss_db = np.interp(np.log(probe_hz), np.log(known_hz), [ear.loss_db[hz] for hz in known_hz])
        z = np.sqrt(_SHARED_BY_PLACES) * shared + np.sqrt(1 - _SHARED_BY_PLACES) * rng.standard_normal(2)
        sides = []
        for people, own_z, ratios in zip((PEOPLE_LOWER, PEOPLE_UPPER), z, np.split(_RATIOS, 2), strict=True):
            log_slope = (
                people.log_slope.mean + people.log_slope.sd * own_z + people.per_10_db * loss_term(loss_db)
            )
            top, tail = np.exp([rng.normal(*people.log_top), rng.normal(*people.log_tail)])
            sides.append(attenuation_db(Skirt(NORMAL_SLOPE * np.exp(log_slope), top, tail), probe_hz, ratios))
        filters[float(probe_hz)] = _through(_RATIOS, np.concatenate(sides))
    return replace(ear, cochlea="measured", filters=filters)


def _through(ratios: Floats, above_tip_db: Floats) -> MeasuredFilter:
    """The power law that lies nearest to each skirt's points."""
    figures = []
    for side, end in ((ratios < 1, LOWEST_RATIO), (ratios > 1, HIGHEST_RATIO)):
        shapes = ((ratios[side] - 1) / (end - 1)) ** (_POWERS if side.sum() > 1 else np.array([[1.3]]))
        sizes_db = np.maximum(shapes @ above_tip_db[side] / (shapes**2).sum(axis=1), _LEAST_DB)
        best = ((sizes_db[:, None] * shapes - above_tip_db[side]) ** 2).sum(axis=1).argmin()
        figures += [float(min(sizes_db[best], 100)), float(_POWERS[best, 0]) if side.sum() > 1 else 1.3]
    return MeasuredFilter(*figures)
