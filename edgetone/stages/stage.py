"""A stage is one test of one ear. It is told what was played and answered, and says what it would play next.

A stage is given what is `Known` of the ear, and reports that with its own findings added, which is what the
next stage is given. Both that and its `Trials` are frozen, so stages share nothing that can change.

What a stage has learned lies in its fields, and follows from the sounds that were played, whoever chose them.
A stage with a set course has a script as its plan from there: a generator that yields a function that makes
the next step. When the ceiling or the other ear's thresholds change, the script is begun again.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, Self, TypeVar

import msgspec
import numpy as np
from msgspec.structs import replace

from dsp.ear import map_db_spl
from dsp.noises import masker_band
from dsp.stimuli import OTHER, Ear, Tone
from edgetone.inference.attention import Attention
from edgetone.inference.belief import ChartFit
from edgetone.inference.cache import BeliefCache
from edgetone.inference.chart import Charted
from edgetone.model.profile import Profile
from edgetone.policy import Policy
from edgetone.priors import Priors
from edgetone.records.conduction import Conduction
from edgetone.records.findings import Acquaintance, EarFinding, Findings, Thresholds
from edgetone.records.request import ExamRequest, Test
from edgetone.records.result import EarResult, Estimate, Task, encode
from edgetone.sounds.steps import Answered, Question, Tracked
from edgetone.sounds.tracking import Sweep
from edgetone.sounds.trials import SENSATION_LEVEL_DB, Trials
from model_tables.tables import Tables

T = TypeVar("T")

Ask = Callable[[np.random.Generator], Question | Sweep]
Script = Generator[Ask, Any, T]
"""It is sent an `Answered` for a question, and a `Tracked` for a sweep."""


def fixed(step: Question | Sweep) -> Ask:
    return lambda _: step


def either(chance: float, first: Question, second: Question) -> Ask:
    return lambda rng: first if rng.random() < chance else second


class Known(Findings, frozen=True, kw_only=True):
    """One ear, as far as the exam has come, with all that a stage may need beside the findings."""

    request: ExamRequest
    ear: Ear
    seed: int
    tables: Tables
    priors: Priors
    policy: Policy
    beliefs: BeliefCache
    answers: tuple[Answered, ...] = ()
    dropped: tuple[list[Answered], ...] = ()
    """The answers that the stage in hand has lost, in each lapse."""

    @classmethod
    def given(
        cls, request: ExamRequest, ear: Ear, seed: int, tables: Tables, priors: Priors, policy: Policy
    ) -> "Known":
        """Before the first sound."""
        points = request.audiograms.get(ear, ())
        origin = request.origins.get(ear) if points or request.bone.get(ear) else None
        return cls(
            result=EarResult(points, bone=request.bone.get(ear, ()), audiogram_origin=origin),
            thresholds=Thresholds(points) if points else None,
            request=request,
            ear=ear,
            seed=seed,
            tables=tables,
            priors=priors,
            policy=policy,
            beliefs=BeliefCache(priors),
        )

    @property
    def findings(self) -> Findings:
        """As they will read back from a log."""
        own = Findings(**{name: getattr(self, name) for name in Findings.__struct_fields__})
        return msgspec.json.decode(encode(own), type=Findings)

    @property
    def profile(self) -> Profile | None:
        """None until there is an audiogram to build on."""
        return _profile(self.thresholds) if self.thresholds else None

    @property
    def conduction(self) -> Conduction:
        own = replace(self.request.supplied(self.ear), air=self.result.audiogram, bone=self.result.bone)
        return own.credible(self.request.supplied(OTHER[self.ear]))

    @property
    def charted(self) -> Charted:
        return Charted(self.conduction, self.result.threshold_curve)

    @property
    def chart_fit(self) -> ChartFit:
        return self.beliefs.chart_fit(self.charted)

    @property
    def refused(self) -> bool:
        return self.verdict is not None and self.verdict.refused

    @property
    def usable(self) -> bool:
        """Whether a further test has something to build on."""
        return self.profile is not None and not self.refused

    def adding(
        self, warnings: Iterable[EarFinding] = (), deviations: Iterable[EarFinding] = (), **fields: Any
    ) -> "Known":
        """A field that is not one of this class is one of `result`."""
        own = {name: fields.pop(name) for name in fields.keys() & set(self.__struct_fields__)}
        return replace(
            self,
            result=replace(self.result, **fields),
            warnings=(*self.warnings, *warnings),
            deviations=(*self.deviations, *deviations),
            **own,
        )


@lru_cache(8)
def _profile(thresholds: Thresholds) -> Profile:
    return Profile.of(thresholds.points, thresholds.curve, thresholds.shadowed_hz)


@dataclass(frozen=True)
class Outlook:
    """Where a running stage stands. `interim` is its estimate of the edge so far."""

    test: Test
    task: Task
    time_left_s: float
    practice: bool = False
    interim: Estimate | None = None


@dataclass(frozen=True)
class Ending:
    """With no `verdict`, the ear's stays as it was."""

    verdict: EarFinding | None = None


class Stage(ABC):
    """`tests` are those that it stands for, and `answers` its own."""

    tests: ClassVar[tuple[Test, ...]]
    minds_the_room = False
    """Whether it plans again when the room's noise changes. The others play far above it."""

    def __init__(self, known: Known, trials: Trials) -> None:
        self.known = known
        self.trials = trials
        self.answers: list[Answered] = []
        self.attention = Attention.of(known.listener)

    # What a stage must say

    @classmethod
    @abstractmethod
    def usual_s(cls, known: Known) -> float:
        """How long it is likely to take, before it has begun."""

    @abstractmethod
    def begin(self, trials: Trials | None = None) -> Self:
        """Plan from here, under these limits."""

    @abstractmethod
    def take_in(self, entries: Sequence[Answered | Tracked]) -> None: ...

    @property
    @abstractmethod
    def ending(self) -> Ending | None:
        """None while it has more to ask."""

    @abstractmethod
    def propose(self, rng: np.random.Generator) -> Question | Sweep: ...

    @abstractmethod
    def conclude(self) -> None:
        """The log goes on to a later stage, so this one ends with what its answers support."""

    @abstractmethod
    def outlook(self) -> Outlook: ...

    @abstractmethod
    def report(self, verdict: EarFinding | None) -> Known:
        """`self.known` with what this stage has found so far. It changes nothing."""

    # What it may say

    @classmethod
    def wanted(cls, known: Known) -> bool:
        return known.usable and cls.asked(known.request)

    @classmethod
    def asked(cls, request: ExamRequest) -> bool:
        return any(test in request.tests for test in cls.tests)

    @classmethod
    def prepare(cls, known: Known) -> bool:
        """Do a little of the work that beginning would take. False once there is none left."""
        return False

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        """By default, whether a clear tone can be played in a narrow noise of its own level."""
        if not (known.profile and known.profile.raises_question(freq_hz)):
            return False
        tone = Tone(freq_hz, float(known.profile.at(freq_hz)) + SENSATION_LEVEL_DB)
        return trials.allows(tone, (masker_band(freq_hz, tone.level_db_hl + float(map_db_spl(freq_hz))),))

    def cost_of(self, trials: Trials) -> tuple[EarFinding, ...]:
        """What these limits would do to the work in hand."""
        return ()

    def chance_of_yes(self, question: Question) -> float | None:
        return None

    def work_ahead(self, question: Question) -> bool:
        """Do a little of the work that either answer would take. False once there is none left."""
        return False

    def snapshot(self) -> bytes:
        """Whatever would spare a rebuilt stage some work."""
        return b""

    @property
    def lapse(self) -> int:
        """How many of the latest answers must be dropped, because the patient was not listening.

        If they had yet to show that they ever were, the answers before the spell may be lucky guesses.
        """
        spell = self.attention.spell
        return len(self.answers) if spell and self.attention.wanted_bits else spell

    @property
    def remark(self) -> str:
        """For the technician before the next question, as a code of `words.REMARKS`."""
        return ""

    def so_far(self) -> EarFinding | None:
        """The verdict that the answers support if no more can be had. It changes nothing."""
        return None

    def replan(self, trials: Trials, listener: Acquaintance) -> None:
        self.begin(trials)

    def summed_up(self, verdict: EarFinding | None) -> Known:
        known = self.report(verdict)
        return replace(known, answers=(*known.answers, *self.answers), verdict=verdict or known.verdict)


class ScriptedStage(Stage):
    _ending: Ending | None = None

    @abstractmethod
    def script(self) -> Script[EarFinding | None]:
        """Returns the ear's verdict, or None to leave that as it is."""

    def learn(self, answered: Answered) -> None:
        """Called for each answer, before the script goes on."""

    @property
    def ending(self) -> Ending | None:
        return self._ending

    def begin(self, trials: Trials | None = None) -> Self:
        self.trials = trials or self.trials
        self._running, self._ending = self.script(), None
        self._resume(None)
        return self

    def replan(self, trials: Trials, listener: Acquaintance) -> None:
        if not self._ending:
            self.known = self.known.adding(listener=listener)
            self.begin(trials)

    def propose(self, rng: np.random.Generator) -> Question | Sweep:
        return self._asking(rng)

    def take_in(self, entries: Sequence[Answered | Tracked]) -> None:
        for entry in entries:
            if isinstance(entry, Answered):
                chance = entry.question.predicted_yes or self.chance_of_yes(entry.question)
                self.attention = self.attention.told(0.5 if chance is None else round(chance, 4), entry.heard)
                self.answers.append(entry)
                self.learn(entry)
            if not self._ending:
                self._resume(entry)

    def conclude(self) -> None:
        self._ending = self._ending or Ending(self.so_far())

    def _resume(self, entry: Answered | Tracked | None) -> None:
        try:
            self._asking = self._running.send(entry)
        except StopIteration as end:
            self._ending = Ending(end.value)
