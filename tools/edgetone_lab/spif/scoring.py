"""A phoneme's score: how like the normal ear's neurogram at 65 dB SPL the listener's is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from dsp.scales import Floats
from edgetone.advice.speech import importance_between
from edgetone.records.audiogram import Audiogram
from edgetone_lab.spif.aid import UNAIDED, Aid
from edgetone_lab.spif.cochlea import CFS_HZ, NORMAL, Channel, Channels, DeadRegion, fit_notes
from edgetone_lab.spif.neurogram import frames_within
from edgetone_lab.spif.simulator import NeurogramJob, Simulator, SpikeRole
from edgetone_lab.spif.speech import Word
from edgetone_lab.spif.stimulus import Noise

Image = NDArray[np.float32]
Constants = Literal["printed", "negligible"]

_SIGMA = 0.5  # ViSQOL's Gaussian window
_SIDE = float(np.exp(-0.5 / _SIGMA**2) / (1 + 2 * np.exp(-0.5 / _SIGMA**2)))

# Both are the paper's.
REFERENCE_DB_SPL = 65.0
NORMAL_PRT_DB_SPL = 15.0

_BOUNDS_HZ = [0, *np.sqrt(np.multiply(CFS_HZ[:-1], CFS_HZ[1:])), 20_000]
IMPORTANCE = np.array([importance_between(*band) for band in pairwise(_BOUNDS_HZ)])
"""Each channel's share of speech information."""

_FLETCHER_ERROR = 0.015
"""People get this share of phonemes wrong, raised to the power of the articulation index (Fletcher & Galt
1950, known second-hand)."""

# Listeners called normal are a little over 0 dB HL. Impaired ones need more speech than their thresholds
# explain (Plomp's distortion): in yes/no answers to tones in noise, some 4 dB more at a loss of 55 dB. Both
# figures are from Schädler and colleagues (Oldenburg 2020).
_NORMAL_DB_HL, _DISTORTION_PER_DB = 3.0, 4 / 55


class Scoring(Struct, frozen=True):
    """`averaged`: the reference is the mean of many presentations, and the score the mean NSIM of many.

    `less_silence`: each phoneme's score is what it has over silence, or over the noise alone.
    `calibrated`: the model has people's thresholds, and each channel counts by its importance for speech.
    """

    name: str
    constants: Constants
    averaged: bool
    less_silence: bool
    calibrated: bool = False


PAPER = Scoring("paper", "printed", averaged=False, less_silence=False)
CORRECTED = Scoring("corrected", "negligible", averaged=True, less_silence=True)
CALIBRATED = Scoring("calibrated", "negligible", averaged=True, less_silence=True, calibrated=True)
SCORINGS = {scoring.name: scoring for scoring in (CORRECTED, PAPER, CALIBRATED)}


@dataclass(frozen=True, eq=False)
class SpeechListener:
    """An ear, perhaps with a hearing aid, perhaps with a dead region.

    `distortion_db` is how much more speech it needs than its thresholds explain, in quiet and in noise alike.
    """

    cochlea: Channels = NORMAL
    aid: Aid = UNAIDED
    region: DeadRegion = field(default_factory=DeadRegion)
    distortion_db: float = 0.0

    @property
    def most_percent(self) -> float:
        """The phonemes that people get right from the living channels' band alone, at its best level."""
        lost = float(IMPORTANCE[list(self.silent_channels)].sum())
        return round(100 * (1 - _FLETCHER_ERROR ** max(1 - lost, 0)), 1) if lost else 100.0

    @property
    def notes(self) -> list[str]:
        return [*self.region.notes, *fit_notes(self.cochlea)]

    def without_dead_channels(self) -> "SpeechListener":
        """The same scores for less work, if no living ear is to share them."""
        silent = self.silent_channels
        cochlea = tuple(
            Channel(c.cf_hz, silent=True) if n in silent else c for n, c in enumerate(self.cochlea)
        )
        return replace(self, cochlea=cochlea)

    @property
    def silent_channels(self) -> tuple[int, ...]:
        return tuple(
            i for i, channel in enumerate(self.cochlea) if channel.silent or self.region.holds(channel.cf_hz)
        )


@dataclass(frozen=True, eq=False)
class WordTrial:
    """Words played to a listener at one level. Without a level, the control with no speech."""

    listener: SpeechListener
    words: Sequence[Word]
    level_db_spl: float | None
    noise: Noise | None = None


class Scorer:
    """Channels are independent, so a dead region is applied here, to neurograms that living ears share."""

    def __init__(self, simulator: Simulator, scoring: Scoring, seed: int) -> None:
        self.simulator = simulator
        self.scoring = scoring
        self.seed = seed
        self._baselines: dict[tuple[str, Word, tuple[int, ...]], Floats] = {}

    def listener(
        self, audiogram: Audiogram, aid: Aid = UNAIDED, region: DeadRegion | None = None
    ) -> SpeechListener:
        region = region or DeadRegion()
        if not self.scoring.calibrated:
            return SpeechListener(self.simulator.fit(audiogram), aid, region)
        cochlea = self.simulator.fit(audiogram, _NORMAL_DB_HL)
        living = [not (channel.silent or region.holds(channel.cf_hz)) for channel in cochlea]
        losses_db = [channel.model_loss_db for channel in cochlea]
        loss_db = float(np.average(losses_db, weights=IMPORTANCE * living + 1e-9))
        return SpeechListener(cochlea, aid, region, round(_DISTORTION_PER_DB * loss_db, 1))

    def prepare(self, trials: Iterable[WordTrial]) -> None:
        self.simulator.prepare(job for trial in trials for job in self._jobs(trial))

    def scores(self, trial: WordTrial) -> Floats:
        """By word and phoneme position."""
        silent = trial.listener.silent_channels
        scores = np.array([self._similarity(self._heard(trial, word), word, silent) for word in trial.words])
        if self.scoring.less_silence:
            scores -= [self._baseline(self._background(trial, word), word, silent) for word in trial.words]
        return scores

    def _jobs(self, trial: WordTrial) -> Iterator[NeurogramJob]:
        for word in trial.words:
            yield self._reference(word)
            yield self._heard(trial, word)
            if self.scoring.less_silence:
                yield self._background(trial, word)

    def _reference(self, word: Word) -> NeurogramJob:
        return NeurogramJob(
            "reference", word, self.seed, REFERENCE_DB_SPL, calibrated=self.scoring.calibrated
        )

    def _heard(self, trial: WordTrial, word: Word) -> NeurogramJob:
        if trial.level_db_spl is None:
            return replace(self._background(trial, word), role="control")
        return self._through(trial, "test", word, trial.level_db_spl - trial.listener.distortion_db)

    def _background(self, trial: WordTrial, word: Word) -> NeurogramJob:
        if trial.noise is None:
            return NeurogramJob("baseline", word, self.seed)
        return self._through(trial, "baseline", None, None)

    def _through(
        self, trial: WordTrial, role: SpikeRole, word: Word | None, level: float | None
    ) -> NeurogramJob:
        ear, calibrated = trial.listener, self.scoring.calibrated
        return NeurogramJob(role, word, self.seed, level, ear.cochlea, ear.aid, trial.noise, calibrated)

    def _baseline(self, job: NeurogramJob, word: Word, silent: tuple[int, ...]) -> Floats:
        if (key := (job.identity(), word, silent)) not in self._baselines:
            self._baselines[key] = self._similarity(job, word, silent)
        return self._baselines[key]

    def _similarity(self, job: NeurogramJob, word: Word, silent: tuple[int, ...]) -> Floats:
        used = slice(None if self.scoring.averaged else 1)
        reference = self.simulator.neurograms(self._reference(word))[used].mean(axis=0)
        heard = self.simulator.neurograms(job)[used, :, : reference.shape[1]]
        heard[:, list(silent)] = 0.0
        phonemes = [frames_within(*span_s) for span_s in word.spans_s]
        constants, weights = self.scoring.constants, IMPORTANCE[1:-1] if self.scoring.calibrated else None
        return np.array(
            [nsim(reference[:, f], heard[..., f], constants, weights).mean() for f in phonemes], np.float64
        )


def nsim(reference: Image, degraded: Image, constants: Constants, weights: Floats | None = None) -> Image:
    """Equation 1 of Hines & Harte, for each image of `degraded`: channel by frame, in spikes/s.

    The paper defines neither the 3 x 3 window's shape nor the range L, which here is the reference's.
    As printed, C1 = 0.01 L and C2 = (0.03 L)^2. The negligible constants are those of L = 1 spike/s.
    `weights` are of every channel but the first and the last.
    """
    span = max(1.0, float(np.ptp(reference))) if constants == "printed" else 1.0
    c1, c2 = 0.01 * span, (0.03 * span) ** 2
    # Single precision would lose a small variance beside the square of a large mean.
    r, d = reference.astype(np.float64), degraded.astype(np.float64)
    mean_r, mean_d = _local_mean(r), _local_mean(d)
    variance_r = np.maximum(_local_mean(r * r) - mean_r**2, 0)
    variance_d = np.maximum(_local_mean(d * d) - mean_d**2, 0)
    covariance = _local_mean(r * d) - mean_r * mean_d
    intensity = (2 * mean_r * mean_d + c1) / (mean_r**2 + mean_d**2 + c1)
    structure = (covariance + c2) / (np.sqrt(variance_r * variance_d) + c2)
    by_channel = (intensity * structure).mean(axis=-1)
    return np.asarray(np.average(by_channel, axis=-1, weights=weights), dtype=np.float32)


def _local_mean(image: NDArray[np.float64]) -> NDArray[np.float64]:
    """Only windows that lie wholly inside the image count, so a phoneme borrows nothing from the next."""
    rows = _SIDE * (image[..., :-2, :] + image[..., 2:, :]) + (1 - 2 * _SIDE) * image[..., 1:-1, :]
    return _SIDE * (rows[..., :-2] + rows[..., 2:]) + (1 - 2 * _SIDE) * rows[..., 1:-1]
