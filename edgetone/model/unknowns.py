"""An ear as a row of unknowns, and the priors as a Gaussian over that row for each hypothesis.

A row begins with the `TRAITS`, which hold for the whole ear. Then come the weights of the cosines that make
up each of the `CURVES` along the cochlea.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import accumulate, product
from typing import NamedTuple

import numpy as np

from dsp.scales import Floats, to_cam
from edgetone.model.regions import NOWHERE_CAM, Cell, cells
from edgetone.priors import FilterKind, LossPrior, Normal, Priors

TRAITS = (
    "start_cam", "end_cam", "lower_slope", "lower_top", "lower_tail", "lower_cutoff", "lower_by_level",
    "upper_slope", "upper_top", "upper_tail", "upper_cutoff", "upper_by_level", "towards_models",
    "efficiency_db", "narrow_noise_db", "beats_db", "summing", "gap_db", "gap_tilt", "worse_than_chart_db",
    "worst_loss_db",
)  # fmt: skip
EDGES = slice(0, 2)
_SAME_IN_EVERY_HYPOTHESIS = (
    "efficiency_db", "narrow_noise_db", "beats_db", "summing", "gap_tilt", "lower_by_level", "upper_by_level",
)  # fmt: skip

CURVE_CAM = np.arange(4, 149) / 4
"""The places at which a curve along the cochlea is held."""

_ORDERS = {
    "loss_db": range(15),
    "ripple_db": range(2, 16),
    "lower_slope": range(1, 4),
    "upper_slope": range(1, 4),
    "efficiency_db": range(1, 3),
}
_ENDS = list(accumulate(map(len, _ORDERS.values()), initial=len(TRAITS)))
SIZE = _ENDS[-1]
CURVES = {name: slice(*_ENDS[number : number + 2]) for number, name in enumerate(_ORDERS)}

_ALONG = (np.arange(len(CURVE_CAM)) + 0.5) / len(CURVE_CAM)
COSINES = {
    name: np.cos(np.pi * np.outer(_ALONG, orders), dtype=np.float32) for name, orders in _ORDERS.items()
}
"""By place and order."""

_BROAD_CAM, _LOCAL_CAM, _RIPPLE_CAM, _SHAPE_CAM = 7.0, 2.5, 1.5, 6.0  # how far along the cochlea each holds
_WORST_LOSS_SD_DB = 4.0
_HIGHEST_SEVERE_EDGE_CAM = 22.0  # with a higher edge, that prior would stand in for a severe living ear


@dataclass(frozen=True)
class Ears:
    """Some ears. Each `unknowns` row is standard normal beforehand, about its hypothesis's `centre`."""

    unknowns: Floats
    centre: Floats
    spread: Floats

    def at(self, index: np.ndarray) -> "Ears":
        return Ears(self.unknowns[index], self.centre[index], self.spread[index])

    @cached_property
    def values(self) -> Floats:
        return np.asarray(self.centre + self.spread * np.clip(self.unknowns, -5, 5), np.float32)


class Hypotheses(NamedTuple):
    """Each has a dead pattern, a kind of loss, a kind of filter, and a gap or none. `kind` is "" if it
    lives."""

    kind: np.ndarray
    chance: Floats
    centre: Floats
    spread: Floats


def hypotheses(priors: Priors, chance_of_gap: float, measured: bool) -> Hypotheses:
    """With the less likely answer on the gap, only the commoner ears are tried."""
    gaps = sorted([(chance_of_gap, priors.gap_db), (1 - chance_of_gap, priors.no_gap_db)], reverse=True)
    worse_db = priors.worse_than_measured_db if measured else priors.worse_than_supplied_db
    rows, kinds, chances = [], [], []
    for (gap_share, gap_db), in_full in zip(gaps, (True, False), strict=True):
        way_in = {"gap_db": gap_db, "worse_than_chart_db": worse_db}
        for kind, chance, loss, filters, some in _groups(priors, in_full):
            made = np.repeat(_row(priors, way_in, loss, filters)[None], len(some), axis=0)
            made[:, 0, EDGES], made[:, 1, EDGES] = np.hsplit(np.array(some), [2])
            rows.append(made)
            kinds += [kind] * len(some)
            chances += [gap_share * chance * filters.share / len(some)] * len(some)
    centre, spread = np.concatenate(rows).astype(np.float32).transpose(1, 0, 2)
    return Hypotheses(np.array(kinds), np.array(chances), centre, spread)


def _groups(priors: Priors, in_full: bool) -> Iterator[tuple[str, float, LossPrior, FilterKind, list[Cell]]]:
    """Hypotheses that differ only in their edges, with their chance together."""
    either = (priors.like_either,)
    filter_kinds = (priors.like_people, priors.like_models) if in_full else either
    usual_losses = priors.normal_loss, priors.impaired_loss
    losses = *usual_losses, priors.odd_loss, priors.rising_loss, priors.severe_living_loss
    for (loss, share), filters in product(zip(losses, priors.loss_shares, strict=True), filter_kinds):
        yield "", priors.alive * share, loss, filters, [Cell(NOWHERE_CAM, NOWHERE_CAM, 0.01)]
    beside, severe = priors.loss_beside_a_region, priors.dead_above * priors.severe_share
    for filters in filter_kinds:
        yield "above", priors.dead_above - severe, beside, filters, cells("above")
        yield "below", priors.dead_below, beside, filters, cells("below")
    if in_full:
        yield "between", priors.dead_between, beside, *either, cells("between")
        yield "both_ends", priors.dead_at_both_ends, beside, *either, cells("both_ends")
        low_edges = [cell for cell in cells("above") if cell.start_cam < _HIGHEST_SEVERE_EDGE_CAM]
        yield "above", severe, priors.severe_loss, *either, low_edges


def _row(priors: Priors, way_in: dict[str, Normal], loss: LossPrior, filters: FilterKind) -> Floats:
    """Each unknown's mean and standard deviation. A skirt's are departures from its `Filter`'s."""
    traits = {name: getattr(priors, name) for name in _SAME_IN_EVERY_HYPOTHESIS} | way_in
    traits["towards_models"] = filters.towards_models
    traits["worst_loss_db"] = Normal(loss.worst_db, _WORST_LOSS_SD_DB)
    variances = {
        "loss_db": _variances("loss_db", _BROAD_CAM) * loss.broad_sd_db**2
        + _variances("loss_db", _LOCAL_CAM) * loss.local_sd_db**2,
        "ripple_db": _variances("ripple_db", _RIPPLE_CAM) * filters.ripple_db**2,
        "efficiency_db": _variances("efficiency_db", _SHAPE_CAM) * priors.efficiency_along_cochlea_db**2,
    }
    for side, skirt in (("lower", priors.lower), ("upper", priors.upper)):
        slope_sd, shared = skirt.log_slope.sd * filters.spread, priors.shared_by_places
        traits[f"{side}_slope"] = Normal(0, slope_sd * shared**0.5)
        variances[f"{side}_slope"] = _variances(f"{side}_slope", _SHAPE_CAM) * slope_sd**2 * (1 - shared)
        traits[f"{side}_top"] = Normal(0, skirt.log_top.sd)
        traits[f"{side}_tail"] = Normal(0, skirt.log_tail.sd)
        traits[f"{side}_cutoff"] = Normal(0, priors.cutoff_log_sd)

    row = np.zeros((2, SIZE))
    for name, normal in traits.items():
        row[:, TRAITS.index(name)] = normal
    for name, variance in variances.items():
        row[1, CURVES[name]] = np.sqrt(variance)
    line_db = np.interp(CURVE_CAM, to_cam([500, 8000]), [loss.at_500_hz_db, loss.at_8_khz_db])
    row[0, CURVES["loss_db"]] = _weights_of("loss_db") @ line_db
    return row


def _weights_of(curve: str) -> Floats:
    """By order and place: what turns a curve into the weights of its cosines."""
    return np.asarray(COSINES[curve].T / (COSINES[curve] ** 2).sum(axis=0)[:, None])


@cache
def _variances(curve: str, length_cam: float) -> Floats:
    """Of the cosines' weights, for a Gaussian process of unit variance and squared-exponential covariance."""
    covariance = np.exp(-0.5 * ((CURVE_CAM[:, None] - CURVE_CAM) / length_cam) ** 2)
    weights = _weights_of(curve)
    return np.asarray(((weights @ covariance) * weights).sum(axis=1))
