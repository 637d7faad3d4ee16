"""The active-learning audiogram of one ear or two. `thresholds` has the model and the test of one ear.

The better ear goes first, because its thresholds decide when the other needs masking. When the intake
does not say which that is, each ear gets its first few tones, which count towards its audiogram.
"""

import numpy as np

from dsp.stimuli import OTHER, Ear
from firmware_app.procedures.presenter import Presenter
from firmware_app.procedures.profile import Profile
from firmware_app.procedures.steps import Answered, Question
from firmware_app.procedures.thresholds.ear_test import EarTest
from firmware_app.procedures.thresholds.prior import FREQS_HZ
from firmware_app.procedures.thresholds.report import MeasuredAudiogram, report

__all__ = ["Audiometry", "MeasuredAudiogram"]

_TONES_TO_COMPARE = 6
_COMPARED = (FREQS_HZ >= 500) & (FREQS_HZ <= 4000)


class Audiometry:
    """`presenters` has the ears to measure. With two, each one's result becomes the other's `other`."""

    def __init__(self, presenters: dict[Ear, Presenter], better_ear: Ear | None = None) -> None:
        self._presenters = presenters
        self._tests = {ear: EarTest(presenter) for ear, presenter in presenters.items()}
        self._results = {ear: MeasuredAudiogram() for ear in presenters}
        self._order = sorted(presenters, key=lambda ear: ear != better_ear)
        self._comparing = len(presenters) == 2 and better_ear is None

    @property
    def ear(self) -> Ear:
        """The ear under test or, once all is done, the last that was."""
        waiting = [ear for ear in self._order if not self.done(ear)] or self._order[-1:]
        if self._comparing:
            waiting = [ear for ear in waiting if self._tests[ear].questions < _TONES_TO_COMPARE] or waiting
        return waiting[0]

    def done(self, ear: Ear) -> bool:
        test = self._tests[ear]
        return test.phase == "done" or not test.reach.playable.any()

    def questions_left(self) -> float:
        return sum(test.questions_left() for ear, test in self._tests.items() if not self.done(ear))

    def result(self, ear: Ear) -> MeasuredAudiogram:
        if self.done(ear) and self._tests[ear].phase != "done":
            return MeasuredAudiogram(problem="No tone lies between the card's lowest level and the ceiling.")
        return self._results[ear]

    def propose(self, rng: np.random.Generator) -> Question | None:
        return None if self.done(self.ear) else self._tests[self.ear].propose(rng)

    def record(self, answered: Answered) -> None:
        ear = answered.question.trial.ear
        test = self._tests[ear]
        if test.phase == "done":
            return
        test.record(answered)
        result = self._results[ear] = report(test)
        # An ear that answered to nothing may only have misunderstood, so it is still masked as if normal.
        if self.done(ear) and result.points and not result.heard_nothing:
            self._tell_other(ear, Profile.of(result.points, result.curve))
        if self._comparing and all(
            test.questions >= _TONES_TO_COMPARE or test.fault for test in self._tests.values()
        ):
            self._comparing = False
            self._order.sort(key=lambda ear: self._tests[ear].belief.quantile_db_hl(0.5)[_COMPARED].mean())

    def restart(self, ear: Ear) -> None:
        """Forget this ear's answers, and measure it next."""
        self._tests[ear] = EarTest(self._presenters[ear])
        self._results[ear] = MeasuredAudiogram()
        self._tell_other(ear, None)
        self._order.sort(key=lambda each: each != ear)

    def _tell_other(self, ear: Ear, profile: Profile | None) -> None:
        if OTHER[ear] in self._presenters:
            self._presenters[OTHER[ear]].other = profile
