"""A phoneme's score: how like the normal ear's neurogram at 65 dB SPL the listener's is."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from msgspec import Struct

from edgetone_lab.spif.cochlea import NORMAL, Cochlea
from edgetone_lab.spif.nal_rp import NO_GAIN, Gains
from edgetone_lab.spif.nerve import Floats
from edgetone_lab.spif.neurogram import frames_within
from edgetone_lab.spif.nsim import Constants, nsim
from edgetone_lab.spif.simulator import Job, Simulator
from edgetone_lab.spif.speech import Word

REFERENCE_DB_SPL = 65.0
NORMAL_PRT_DB_SPL = 15.0


class Scoring(Struct, frozen=True):
    """`averaged`: the reference is the mean of many presentations, and the score the mean NSIM of many.

    `less_silence`: each phoneme's score is what it has over silence of the same length.
    """

    name: str
    constants: Constants
    averaged: bool
    less_silence: bool


PAPER = Scoring("paper", "printed", averaged=False, less_silence=False)
CORRECTED = Scoring("corrected", "negligible", averaged=True, less_silence=True)
SCORINGS = {scoring.name: scoring for scoring in (CORRECTED, PAPER)}


@dataclass(frozen=True, eq=False)
class Listener:
    """An ear, perhaps with a hearing aid, perhaps dead from `edge_hz` upward."""

    cochlea: Cochlea = NORMAL
    aid_db: Gains = field(default_factory=lambda: NO_GAIN)
    edge_hz: float | None = None

    @property
    def silent_channels(self) -> tuple[int, ...]:
        edge_hz = self.edge_hz or np.inf
        return tuple(i for i, channel in enumerate(self.cochlea) if channel.silent or channel.cf_hz > edge_hz)


@dataclass(frozen=True, eq=False)
class Trial:
    """Words played to a listener at one level. Without a level, the silence control."""

    listener: Listener
    words: Sequence[Word]
    level_db_spl: float | None


class Scorer:
    """Channels are independent, so a dead region is applied here, to neurograms that living ears share."""

    def __init__(self, simulator: Simulator, scoring: Scoring, seed: int) -> None:
        self.simulator = simulator
        self.scoring = scoring
        self.seed = seed
        self._baselines: dict[tuple[Word, tuple[int, ...]], Floats] = {}

    def prepare(self, trials: Iterable[Trial]) -> None:
        self.simulator.prepare(job for trial in trials for job in self._jobs(trial))

    def scores(self, trial: Trial) -> Floats:
        """By word and phoneme position."""
        silent = trial.listener.silent_channels
        scores = np.array([self._similarity(self._heard(trial, word), silent) for word in trial.words])
        if self.scoring.less_silence:
            scores -= [self._baseline(word, silent) for word in trial.words]
        return scores

    def _jobs(self, trial: Trial) -> Iterator[Job]:
        for word in trial.words:
            yield self._reference(word)
            yield self._heard(trial, word)
            if self.scoring.less_silence:
                yield Job("baseline", word, self.seed)

    def _reference(self, word: Word) -> Job:
        return Job("reference", word, self.seed, REFERENCE_DB_SPL)

    def _heard(self, trial: Trial, word: Word) -> Job:
        if trial.level_db_spl is None:
            return Job("control", word, self.seed)
        return Job("test", word, self.seed, trial.level_db_spl, trial.listener.cochlea, trial.listener.aid_db)

    def _baseline(self, word: Word, silent: tuple[int, ...]) -> Floats:
        if (word, silent) not in self._baselines:
            self._baselines[word, silent] = self._similarity(Job("baseline", word, self.seed), silent)
        return self._baselines[word, silent]

    def _similarity(self, job: Job, silent: tuple[int, ...]) -> Floats:
        used = slice(None if self.scoring.averaged else 1)
        reference = self.simulator.neurograms(self._reference(job.word))[used].mean(axis=0)
        heard = self.simulator.neurograms(job)[used]
        heard[:, list(silent)] = 0.0
        phonemes = [frames_within(*span_s) for span_s in job.word.spans_s]
        constants = self.scoring.constants
        return np.array(
            [nsim(reference[:, f], heard[..., f], constants).mean() for f in phonemes], np.float64
        )
