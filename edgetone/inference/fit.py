"""A Gaussian posterior for each hypothesis, and the two ways in which it is moved.

Within a hypothesis the margins are nearly linear in the unknowns, so its posterior is found by expectation
propagation, about a point that follows its mean. A new answer can also be taken in by assumed-density
filtering, which is far quicker, but never looks at the earlier answers again.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dsp.scales import Floats
from edgetone.inference.ep import Margins, Posterior, Sites, Tilted
from edgetone.model.ear import EarModel
from edgetone.model.sounds import Sounds
from edgetone.model.unknowns import SIZE, Ears, Hypotheses

# These set the fit's speed and steadiness, and not what it converges to.
_DAMPING = 0.7
_LONGEST_STEP = 3.0  # in standard deviations of the prior
_SHORTEST_STRIDE, _AFTER_A_SWING, _AFTER_NO_SWING = 0.15, 0.6, 1.3
_MOST_DISTANCE = 12.0


class Fits(NamedTuple):
    """Arrays run by hypothesis. The sites and their cavities then run by observation.

    `log_coupling` is the log evidence less each observation's own log normaliser. With the cavities, it gives
    the evidence under any likelihood near the one fitted. `distance` is how far the last pass was from rest.
    """

    centre: Floats
    spread: Floats
    mean: Floats
    covariance: Floats
    precision: Floats
    shift: Floats
    cavity_db: Floats
    cavity_variance: Floats
    log_coupling: Floats
    distance: Floats
    last_step: Floats
    stride: Floats

    @classmethod
    def unfitted(cls, prior: Hypotheses, sites: Sites) -> "Fits":
        count = len(prior.kind)
        precision, shift = (np.tile(part, (count, 1)) for part in sites)
        return cls(
            prior.centre,
            prior.spread,
            np.zeros((count, SIZE)),
            np.zeros((count, SIZE, SIZE), np.float32),
            precision,
            shift,
            np.zeros(shift.shape),
            np.ones(shift.shape),
            np.zeros(count),
            np.zeros(count),
            np.zeros((count, SIZE)),
            np.ones(count),
        )

    @property
    def ears(self) -> Ears:
        return Ears(self.mean, self.centre, self.spread)

    def cavity(self, observations: slice) -> Margins:
        return Margins(self.cavity_db[:, observations], self.cavity_variance[:, observations])

    def at(self, index: np.ndarray) -> "Fits":
        return Fits(*(part[index] for part in self))

    def put(self, index: np.ndarray, some: "Fits") -> None:
        for part, new in zip(self, some, strict=True):
            part[index] = new

    def predicted(self, model: EarModel, sounds: Sounds) -> tuple[Margins, Floats, Floats]:
        """By hypothesis and sound: the margin, and by unknown its covariance with it and its gradient."""
        intercept_db, gradient = model.linearised(self.ears, sounds)
        covariance = gradient @ self.covariance
        mean_db = intercept_db + (gradient @ self.mean[..., None].astype(np.float32))[..., 0]
        variance = np.maximum(np.einsum("hsu,hsu->hs", covariance, gradient), 0)
        return Margins(mean_db, variance), covariance, gradient

    def filtered(self, margin: Margins, covariance: Floats, tilted: Tilted) -> "Fits":
        """A copy with one more observation, by assumed-density filtering."""
        site = Sites.matching(margin, tilted)
        gain = np.sqrt(site.precision / (1 + site.precision * margin.variance))
        shrunk = covariance * gain.astype(np.float32)[..., None]
        return Fits(
            self.centre.copy(),
            self.spread.copy(),
            self.mean + _bounded(covariance[:, 0] * tilted.slope),
            self.covariance - shrunk.transpose(0, 2, 1) * shrunk,
            *map(np.hstack, zip(self[4:8], (*site, *margin), strict=True)),
            *(part.copy() for part in self[8:]),
        )

    def refitted(
        self, model: EarModel, sounds: Sounds, tilt: Callable[[Margins], Tilted], move_sites: bool = True
    ) -> "Fits":
        """After one damped pass of parallel EP.

        A hypothesis far from its best fit can promise much by extrapolation, so its evidence is taken where
        the margins were linearised.
        """
        sites = Sites(self.precision, self.shift)
        posterior = Posterior(*model.linearised(self.ears, sounds), sites)
        cavity = posterior.cavity
        tilted = tilt(cavity)
        distance = np.minimum(posterior.squared_distance(self.mean), _MOST_DISTANCE)
        log_coupling = posterior.log_evidence(tilted) - np.log(tilted.normaliser).sum(axis=1) - distance / 2
        pairs = zip(Sites.matching(cavity, tilted), sites, strict=True)
        more = Sites(*(_DAMPING * move_sites * (new - old) for new, old in pairs))
        step = _bounded(posterior.mean + _DAMPING * posterior.mean_after(more) - self.mean)
        # A hypothesis that swings between two places for a tone takes ever shorter steps, and comes to rest.
        swings = (step * self.last_step).sum(axis=1) < 0
        stride = np.clip(self.stride * np.where(swings, _AFTER_A_SWING, _AFTER_NO_SWING), _SHORTEST_STRIDE, 1)
        return Fits(
            self.centre,
            self.spread,
            self.mean + step * stride[:, None],
            posterior.covariance,
            self.precision + more.precision,
            self.shift + more.shift,
            *cavity,
            log_coupling,
            distance,
            step,
            stride,
        )


def _bounded(step: Floats) -> Floats:
    length = np.linalg.norm(step, axis=1, keepdims=True)
    return np.asarray(step * _LONGEST_STEP / np.maximum(length, _LONGEST_STEP))
