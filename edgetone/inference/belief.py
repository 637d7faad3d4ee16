"""The posterior over a whole ear and its listener: a mixture of Gaussians, one for each hypothesis.

The hypotheses are weighed by their evidence. Every answer moves them all a little, and those that matter most
and have waited longest are then refitted to all the answers. Nothing is drawn at random, so the answers alone
decide the belief. A belief is never changed: an answer gives a new one, so both answers can be worked out
while the sound plays.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from dsp.scales import Floats
from edgetone.inference.attention import Attention, Spells
from edgetone.inference.chart import Charted, Readings
from edgetone.inference.ep import Margins, Tilted
from edgetone.inference.fit import Fits
from edgetone.inference.listener import CONFUSED, STEADY, TEMPERS, Responses, log_prior_of_kinds
from edgetone.model.ear import EarModel
from edgetone.model.profile import Profile
from edgetone.model.regions import MAP_HZ, SPEECH, EdgePosterior
from edgetone.model.sounds import Sounds
from edgetone.model.unknowns import EDGES, TRAITS, Hypotheses, hypotheses
from edgetone.priors import Priors
from edgetone.records.findings import Acquaintance

MODEL_ERROR_CAM = 0.15
"""Added to every edge's spread, since no unknown stands for the ways in which a real filter leaves our
family. That is a misfit in dB, so it moves the edge further where the filter is flatter than the models'."""
_PEOPLE_FLATTER, _MOST_FLATNESS = 0.46, 0.9  # differences in the logarithm of the slope
_BY_FLATNESS = 2.3

# How much fitting is done. All tuned, and in nats where they are not counts.
_REFITS_AN_ANSWER, _CLAIM_AN_ANSWER = 30, 0.8
_LAST_REFITS, _LAST_PASSES = 60, 4
_SITES_MOVE_FROM, _PASSES_FOR_ALL, _MOST_PASSES = 2, 4, 10
_AT_REST, _WORTH_FITTING, _RULED_OUT = 0.5, 9.0, 14.0
_BATCH = 40

# How far the audiogram is believed. All tuned.
_DISCOUNTED_SHARE, _MOST_DISCOUNT = 0.7, 5.0
_DOUBT_FROM_DB_HL, _MOST_DOUBT, _DOUBTED_PLACES = (30, 55), 4.0, 6


@dataclass(frozen=True)
class Mixture:
    """Some of the belief's hypotheses, with weights that sum to one, and the chance of each kind of
    listener."""

    fits: Fits
    tempers: np.ndarray
    weight: Floats
    kinds: Floats

    @cached_property
    def edges(self) -> EdgePosterior:
        return _edges(self.fits, self.weight)

    def at(self, index: np.ndarray) -> "Mixture":
        weight = self.weight[index]
        return Mixture(self.fits.at(index), self.tempers[index], weight / weight.sum(), self.kinds[index])

    def wary(self, caution: float) -> "Mixture":
        """With a confused listener's hypotheses counted so many times over, so the weights sum to more."""
        return replace(self, weight=self.weight * np.where(self.tempers == CONFUSED, caution, 1))

    def likeliest(self, count: int) -> "Mixture":
        return self.at(np.argsort(-self.weight, kind="stable")[:count])

    def yes(self, sounds: Sounds, margin: Margins) -> list[Floats]:
        """By hypothesis and sound: the chance that an attentive listener says yes, and its derivatives."""
        return Responses(self.tempers, sounds).mixed(margin, self.kinds)


class ChartFit:
    """The hypotheses fitted to an ear's audiogram alone. It is of use once `fitting` has run out."""

    def __init__(self, priors: Priors, charted: Charted) -> None:
        self.priors, self.charted = priors, charted
        self.prior: Hypotheses = hypotheses(priors, charted.chance_of_gap(priors), charted.curve is not None)
        self.model, self.readings = EarModel(priors), Readings(charted)
        self.fits = Fits.unfitted(self.prior, self.readings.first_sites())
        self.fitting = self._fit()

    @property
    def log_evidence(self) -> Floats:
        own = self.readings.tilted(self.fits.cavity(slice(None))).normaliser
        return np.asarray(self.fits.log_coupling + np.log(own).sum(axis=1))

    def edges(self) -> EdgePosterior:
        for _ in self.fitting:
            pass
        return _edges(self.fits, softmax(np.log(self.prior.chance) + self.log_evidence))

    def belief(self, listener: Acquaintance) -> "EarBelief":
        """For an ear that is to be tested. Each ear that the audiogram leaves possible meets every
        listener."""
        priors, kind = self.priors, self.prior.kind
        log_prior = self._discounted()
        doubt = self._doubt(log_prior)
        best = log_prior + doubt + self.log_evidence + self.fits.distance / 2
        kept = np.flatnonzero((best > best.max() - _RULED_OUT) | (kind == ""))
        confused = np.where(kind[kept] == "", priors.confused_if_alive, priors.confused_if_dead)
        shares = np.concatenate([1 - priors.vague - confused, np.full(len(kept), priors.vague), confused])
        index, tempers = np.tile(kept, len(TEMPERS)), np.repeat(TEMPERS, len(kept))
        # Doubt that no answer could lift would only leave living ears unknown: a narrow region, or a vague
        # listener, is much like a living ear. Catch trials can lift a doubt of the confused.
        testable = (tempers == CONFUSED) | ((tempers == STEADY) & np.isin(kind[index], ("above", "below")))
        log_prior = log_prior[index] + doubt[index] * testable + np.log(shares)
        log_prior = log_prior[:, None] + log_prior_of_kinds(listener)[tempers]
        state = self.fits.at(index), tempers, log_prior, np.zeros(len(index))
        return EarBelief(self.model, self.readings, Sounds.played([]), Attention.of(listener), *state)

    def _discounted(self) -> Floats:
        """The log prior, with the audiogram's odds for a region held down.

        No Gaussian process allows for every ear's audiogram, so a test must rest on its own answers.
        """
        log_prior, dead = np.log(self.prior.chance), self.edges().dead_if[:, SPEECH].max(axis=1) > 0.5
        log_joint = log_prior + self.log_evidence
        log_odds = logsumexp(log_joint[dead]) - logsumexp(log_joint[~dead])
        excess = max(log_odds - np.log(self.priors.most_odds_from_audiogram), 0)
        return np.asarray(log_prior - dead * min(excess * _DISCOUNTED_SHARE, _MOST_DISCOUNT))

    def _doubt(self, log_prior: Floats) -> Floats:
        """What must be added to it, for each place with a loss to begin in doubt.

        Then only answers about that place can show it to be alive.
        """
        dead_if, log_joint = self.edges().dead_if[:, SPEECH], log_prior + self.log_evidence
        loss_db_hl = Profile.of(self.charted.conduction.cochlear).at(MAP_HZ[SPEECH])
        least = self.priors.least_doubt * np.interp(loss_db_hl, _DOUBT_FROM_DB_HL, (0, 1))
        doubt = np.zeros(len(log_prior))
        for _ in range(_DOUBTED_PLACES):
            short = least / (softmax(log_joint + doubt) @ dead_if + 1e-9)
            place = short.argmax()
            doubt = np.minimum(doubt + dead_if[:, place] * np.log(max(short[place], 1)), _MOST_DOUBT)
        return doubt

    def _fit(self) -> Iterator[bool]:
        """A batch at a time. It goes on with the hypotheses that could still matter, until they rest."""
        index, fits = np.arange(len(self.prior.kind)), self.fits
        sounds, tilted = self.readings.sounds, self.readings.tilted
        for done in range(_MOST_PASSES):
            for batch in np.array_split(index, 1 + len(index) // _BATCH) if len(index) else ():
                fits.put(batch, fits.at(batch).refitted(self.model, sounds, tilted, done >= _SITES_MOVE_FROM))
                yield True
            if done + 1 >= _SITES_MOVE_FROM:
                at_best = self.log_evidence + fits.distance / 2 - self.log_evidence.max()
                restless = (fits.distance > _AT_REST) | (done < _PASSES_FOR_ALL)
                index = np.flatnonzero(restless & ((at_best > -_WORTH_FITTING) | (self.prior.kind == "")))


@dataclass(frozen=True)
class EarBelief:
    """`sounds` are those answered. `log_prior` runs by hypothesis and kind of listener.

    Each hypothesis has `waited` so many answers since it was last refitted.
    """

    model: EarModel
    readings: Readings
    sounds: Sounds
    attention: Attention
    fits: Fits
    tempers: np.ndarray
    log_prior: Floats
    waited: Floats

    @cached_property
    def every(self) -> Mixture:
        joint = self._log_joint
        return Mixture(self.fits, self.tempers, softmax(logsumexp(joint, axis=1)), softmax(joint, axis=1))

    @cached_property
    def now(self) -> Mixture:
        """Every hypothesis whose weight could matter."""
        return self.every.at(np.flatnonzero(self.every.weight > 1e-5))

    @property
    def listener(self) -> Floats:
        """The chance of each temper and kind."""
        now = self.now
        return np.array([(now.weight * (now.tempers == temper)) @ now.kinds for temper in TEMPERS])

    def chance_of_yes(self, sound: Sounds) -> float:
        margin, _, _ = self.now.fits.predicted(self.model, sound)
        return float(self.now.weight @ self.now.yes(sound, margin)[0][:, 0])

    def after(self, sound: Sounds, attention: Attention) -> "EarBelief":
        """`attention` has been told the answer to this sound."""
        margin, covariance, _ = self.fits.predicted(self.model, sound)
        responses = Responses(self.tempers, sound, Spells(*(part[-1:] for part in attention.spells)))
        tilted = responses.tilted(margin, self.every.kinds, np.array(attention.heard[-1:]))
        fits, sounds = self.fits.filtered(margin, covariance, tilted), self.sounds.joined(sound)
        new = replace(self, sounds=sounds, attention=attention, fits=fits, waited=self.waited + 1)
        new._refit(new._most_due(_REFITS_AN_ANSWER))
        return new

    @cached_property
    def finished(self) -> "EarBelief":
        """With the fit brought to rest, as it must be before a verdict."""
        new = replace(self, fits=self.fits.at(np.arange(len(self.waited))), waited=self.waited.copy())
        for _ in range(_LAST_PASSES):
            due = new._most_due(_LAST_REFITS)
            if len(restless := due[(new.waited[due] > 0) | (new.fits.distance[due] > _AT_REST / 4)]):
                new._refit(restless)
        return new

    @cached_property
    def _log_joint(self) -> Floats:
        """By hypothesis and kind of listener."""
        return self._log_joint_of(self.fits, slice(None))

    def _log_joint_of(self, fits: Fits, index: np.ndarray | slice) -> Floats:
        charted, answered = slice(len(self.readings)), slice(len(self.readings), None)
        of_chart = np.log(self.readings.tilted(fits.cavity(charted)).normaliser).sum(axis=1)
        responses = Responses(self.tempers[index], self.sounds, self.attention.spells)
        of_answers = responses.log_likelihood(fits.cavity(answered), np.array(self.attention.heard, bool))
        return np.asarray(self.log_prior[index] + (fits.log_coupling + of_chart)[:, None] + of_answers)

    def _most_due(self, count: int) -> np.ndarray:
        """A hypothesis that is far from rest, or has waited long, may be much likelier than it seems."""
        claim = logsumexp(self._log_joint, axis=1) + self.fits.distance / 2 + _CLAIM_AN_ANSWER * self.waited
        return np.argsort(-claim, kind="stable")[:count]

    def _refit(self, index: np.ndarray) -> None:
        """Only while the belief is being made."""
        responses = Responses(self.tempers[index], self.sounds, self.attention.spells)
        kinds, heard = softmax(self._log_joint[index], axis=1), np.array(self.attention.heard, bool)

        def tilt(cavity: Margins) -> Tilted:
            charted, answered = zip(*(np.hsplit(part, [len(self.readings)]) for part in cavity), strict=True)
            of_chart = self.readings.tilted(Margins(*charted))
            of_answers = responses.tilted(Margins(*answered), kinds, heard)
            return Tilted(*map(np.hstack, zip(of_chart, of_answers, strict=True)))

        some = self.fits.at(index).refitted(self.model, self.readings.sounds.joined(self.sounds), tilt)
        self.fits.put(index, some)
        self._log_joint[index], self.waited[index] = self._log_joint_of(some, index), 0


def _edges(fits: Fits, weight: Floats) -> EdgePosterior:
    values = fits.ears.values
    trait = dict(zip(TRAITS, values.T, strict=False))
    sharper = (trait["lower_slope"] + trait["upper_slope"]) / 2
    flatness = _PEOPLE_FLATTER * (1 - trait["towards_models"]) - sharper
    error_cam = MODEL_ERROR_CAM * np.exp(_BY_FLATNESS * np.clip(flatness, 0, _MOST_FLATNESS))
    variance = np.diagonal(fits.covariance, 0, 1, 2)[:, EDGES] * fits.spread[:, EDGES] ** 2
    return EdgePosterior(weight, values[:, EDGES], np.sqrt(np.maximum(variance, 0) + error_cam[:, None] ** 2))
