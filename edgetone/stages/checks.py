"""Tones in quiet, which show that the earphone is on, the patient is listening, and it is the same ear."""

from collections.abc import Iterator, Sequence

import numpy as np

from dsp.stimuli import Tone
from edgetone.decision.findings import refusal
from edgetone.inference.attention import Attention
from edgetone.records.audiogram import STANDARD_FREQS_HZ
from edgetone.records.findings import Acquaintance, EarFinding
from edgetone.records.request import Test
from edgetone.records.result import Task
from edgetone.sounds.steps import Answered
from edgetone.sounds.trials import ONE_SOUND_S, Trials
from edgetone.stages.listening import Tally
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage, Stage, either, fixed

# Tuned on simulated listeners, so that one with a spread of 10 dB seldom fails a check.
_LOUDER_AFTER_MISS_DB = 5.0
_LOUDEST_CHECK_DB = 10.0
_MOST_CHECKS = 10
_FAILING_LEAD = 3
_MOST_EXTRA_TRIALS = 20
_USUAL_ERRORS = 0.06
_CLEARLY_DB = 13.0
_SURE_SDS = 2.5
_WORST_CHECKED_DB_HL = 90.0  # so that the tone under it is bearable for a normal ear too


def still_hears(trials: Trials, stage: Test, tone: Tone, lead: int, task: Task | None = None) -> Script[bool]:
    """Until yes leads no by `lead`, or no leads by three.

    After a miss the tone is a little louder: that helps a listener with a wide spread, and not one whose
    earphone is off.
    """
    score, level_db_hl = 0, tone.level_db_hl
    for _ in range(_MOST_CHECKS):
        answered = yield fixed(trials.single(stage, "check", Tone(tone.freq_hz, level_db_hl), task=task))
        score += 1 if answered.heard else -1
        if not -_FAILING_LEAD < score < lead:
            break
        if not answered.heard:
            level_db_hl = min(level_db_hl + _LOUDER_AFTER_MISS_DB, tone.level_db_hl + _LOUDEST_CHECK_DB)
    return score >= lead


def hears_too_well(
    trials: Trials, stage: Test, threshold: Tone, task: Task | None = None, noes: int = 2
) -> Script[bool]:
    """A tone clearly below this threshold, until yes leads by three or no by `noes`.

    One is enough only where several tones are tried: otherwise a single lapse would pass.
    """
    tone, score = Tone(threshold.freq_hz, threshold.level_db_hl - _CLEARLY_DB), 0
    question = trials.single(stage, "scored" if trials.allows(tone) else "catch", tone, task=task)
    for _ in range(_MOST_CHECKS):
        score += 1 if (yield fixed(question)).heard else -1
        if not -noes < score < _FAILING_LEAD:
            break
    return score >= _FAILING_LEAD


def closing_lead(tally: Tally) -> int:
    """A patient who says yes to silence could pass a short check with the earphone off."""
    return 4 if tally.false_alarms else 2


def on_controls(answers: Sequence[Answered], also_clear: Sequence[Answered]) -> Attention:
    """For a stage with no model of the ear: the judge, told only the trials whose right answer is known."""
    attention = Attention.of(Acquaintance())
    for answered in answers:
        if answered.purpose == "catch":
            attention = attention.told(_USUAL_ERRORS, answered.heard)
        elif answered.purpose == "check" or answered in also_clear:
            attention = attention.told(1 - _USUAL_ERRORS, answered.heard)
    return attention


def earn_trust(stage: Stage, test: Test, tone: Tone) -> Script[bool]:
    """Clear tones and silence in random order, until the stage's answers could not be a guesser's."""
    clear = Tone(tone.freq_hz, tone.level_db_hl + _LOUDER_AFTER_MISS_DB)
    for _ in range(_MOST_EXTRA_TRIALS):
        if stage.attention.trusted:
            break
        so_far = Tally.of(stage.answers)
        yield either(
            0.75 if so_far.catch_trials < so_far.clear_trials else 0.25,
            stage.trials.single(test, "catch", clear),
            stage.trials.single(test, "check", clear),
        )
    return stage.attention.trusted


class Recheck(ScriptedStage):
    """After a break: are the best, a middling and the worst threshold still where they were?

    The quiet tones come first, since whoever now wears the earphones may hear far better.
    Its trials are booked under `test`, the one that was interrupted.
    """

    tests = ()

    def __init__(self, known: Known, trials: Trials, test: Test) -> None:
        super().__init__(known, trials)
        self._test = test

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return 7 * ONE_SOUND_S

    def bounds(self) -> list[tuple[Tone, Tone]]:
        """The least and the most that each threshold to be checked can be, if a clear tone is in reach."""
        usable = [pair for pair in self._known_bounds() if self.trials.allows(_clearly_above(pair[1]))]
        usable.sort(key=lambda pair: pair[0].level_db_hl)
        return [usable[rank] for rank in np.unique(np.linspace(0, len(usable) - 1, 3, dtype=int)) if usable]

    def script(self) -> Script[EarFinding | None]:
        for least in [*(least for least, _ in self.bounds()), *self._beyond()]:
            if (yield from hears_too_well(self.trials, self._test, least, "tones", noes=1)):
                return refusal("better_after_break", ear=self.known.ear, freq_hz=least.freq_hz)
        for _, most in self.bounds():
            # A louder try could reach an ear that is 20 dB worse, so each is at the one level.
            score, question = 0, self.trials.single(self._test, "check", _clearly_above(most), task="tones")
            while -_FAILING_LEAD < score < 1:
                score += 1 if (yield fixed(question)).heard else -1
            if score < 0:
                return refusal("worse_after_break", ear=self.known.ear, freq_hz=most.freq_hz)
        return None

    def _known_bounds(self) -> Iterator[tuple[Tone, Tone]]:
        """The two are one but for a vague threshold. After a no-response the most is beyond any tone."""
        profile = self.known.profile
        for freq_hz in map(float, STANDARD_FREQS_HZ):
            if not (profile and profile.covers(freq_hz)):
                continue
            level_db_hl, sd_db = round(float(profile.at(freq_hz))), float(profile.sd_at(freq_hz))
            doubt_db = max(0, round(_SURE_SDS * sd_db - _CLEARLY_DB))
            least = Tone(freq_hz, float(level_db_hl - doubt_db))
            if not profile.responded_at(freq_hz):
                yield least, Tone(freq_hz, np.inf)
            elif doubt_db <= _CLEARLY_DB:
                yield least, Tone(freq_hz, float(level_db_hl + doubt_db))

    def _beyond(self) -> list[Tone]:
        """The first two thresholds that are too high for a clear tone, as in a dead region."""
        return [
            Tone(least.freq_hz, min(least.level_db_hl, _WORST_CHECKED_DB_HL))
            for least, most in self._known_bounds()
            if not self.trials.allows(_clearly_above(most))
        ][:2]

    def outlook(self) -> Outlook:
        left_s = self.usual_s(self.known) - len(self.answers) * ONE_SOUND_S
        return Outlook(self._test, "tones", max(left_s, ONE_SOUND_S))

    def report(self, verdict: EarFinding | None) -> Known:
        return self.known


def _clearly_above(threshold: Tone) -> Tone:
    return Tone(threshold.freq_hz, threshold.level_db_hl + _CLEARLY_DB)
