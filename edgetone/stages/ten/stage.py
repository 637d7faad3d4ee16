"""At each frequency: the threshold in quiet, the TEN's level, the masked threshold, and the verdict.

A patient who hears nothing scores like a dead region, and a guesser can score like anything. So the first
threshold is followed by a test for a guesser, and each dead frequency and the whole test by tones in quiet.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from dsp.limits import Limits
from dsp.stimuli import Ceiling, Noise, Ten, Tone
from edgetone import words
from edgetone.decision.findings import alive_by_ten, note, painted, refusal, verdict
from edgetone.model.listener import FALSE_ALARMS, kinds_in_a_new_stage
from edgetone.records.findings import Acquaintance, EarFinding
from edgetone.records.result import Stretch, TenRow, WhyUnknown
from edgetone.sounds.steps import Answered, Question
from edgetone.sounds.trials import ONE_SOUND_S, SENSATION_LEVEL_DB, Trials
from edgetone.stages.checks import closing_lead, earn_trust, still_hears
from edgetone.stages.listening import Tally
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage, either, fixed
from edgetone.stages.ten.belief import TenBelief, bell
from edgetone.stages.ten.rule import (
    CRITERION_DB,
    LOUDEST_TEN_DB_HL,
    clinical_ten_db_hl,
    dead_from_db_hl,
)

# All tuned on simulated listeners, for masked thresholds within 2.5 dB in 100 questions.
_QUESTIONS_A_FREQUENCY = 12
_QUESTIONS_FOR_CHECKS = 14
_MOST_CONTROLS = 40
_CATCH_SHARE = 0.08
_QUIET_TONES = (2, 8)
_MASKED_TONES = (4, 14)
_QUIET_ERROR_DB = 2.4
_FAR_UNDER_TEN_ERROR_DB = 3.5
_MASKED_ERROR_DB = 1.5
_VAGUE_DB = 5.0
_OPEN_CHANCE = (0.1, 0.9)
_BORDERLINE_DB = 2.0
_LARGEST_RISE_DB = 10.0
_HEADROOM_DB = 2.0
_OFF_AUDIOGRAM_DB = 15.0
_OUTDATED_SHARE = {"supplied": 0.15, "measured": 0.03}
_OUTDATED_SD_DB = 16.0
_LIVE_OVER_TEN = (0.6, 2.0, 3.5)  # as (share, mean, standard deviation) in dB over the TEN
_DEAD_OVER_TEN = (0.37, 14.0, 11.0)
_ANYWHERE = (0.03, 0.0, 25.0)

_TO_NEIGHBOUR = 1.23  # just over halfway to the next frequency, as a ratio

_WHY_UNKNOWN: dict[str, WhyUnknown] = {
    "row_too_loud": "ceiling",
    "row_comfort": "ceiling",
    "row_too_severe": "ceiling",
    "row_no_response": "ceiling",
    "row_other_ear": "other_ear",
    "row_not_tested": "not_tested",
}


@dataclass
class _Row:
    """`why` is the code of the note that says why it has no verdict. A dead one is `done` once checked."""

    freq_hz: int
    quiet_db_hl: float | None = None
    ten_db_hl: float | None = None
    masked_db_hl: float | None = None
    masked_above_db_hl: float | None = None
    why: str = ""
    done: bool = False

    @property
    def over_criterion_db(self) -> float | None:
        masked_db_hl = self.masked_above_db_hl if self.masked_db_hl is None else self.masked_db_hl
        if self.why or masked_db_hl is None or self.quiet_db_hl is None or self.ten_db_hl is None:
            return None
        return masked_db_hl - dead_from_db_hl(self.quiet_db_hl, self.ten_db_hl)

    @property
    def verdict(self) -> Literal["dead", "not_dead", "inconclusive"]:
        over_db = self.over_criterion_db
        return "inconclusive" if over_db is None else "dead" if over_db >= 0 else "not_dead"


def _ten_for(trials: Trials, freq_hz: float, quiet_db_hl: float) -> Ten | None:
    """The rule's level or, if the limits forbid that, the highest that they allow down to the threshold.

    They must leave room for a tone that is loud enough to meet the criterion.
    """
    for level_db_hl in range(round(clinical_ten_db_hl(quiet_db_hl)), math.ceil(quiet_db_hl) - 1, -1):
        ten = Ten(float(level_db_hl))
        if trials.allows(Tone(freq_hz, level_db_hl + CRITERION_DB + _HEADROOM_DB), (ten,)):
            return ten
    return None


class TenTest(ScriptedStage):
    tests = ("ten",)

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        assert known.profile
        self._profile = profile = known.profile
        self._rows = [_Row(freq_hz) for freq_hz in sorted(set(known.request.ten_freqs_hz))]
        self._thresholds = TenBelief(kinds_in_a_new_stage(known.listener))
        share = _OUTDATED_SHARE[profile.source]
        for row in self._rows:
            mean_db_hl, sd_db = float(profile.at(row.freq_hz)), float(profile.sd_at(row.freq_hz))
            prior = bell((1 - share, mean_db_hl, sd_db), (share, mean_db_hl, max(sd_db, _OUTDATED_SD_DB)))
            self._thresholds.add((row.freq_hz, None), prior)

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _planned_questions(known) * ONE_SOUND_S

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        if not (known.profile and freq_hz in known.request.ten_freqs_hz):
            return False
        return _ten_for(trials, freq_hz, float(known.profile.at(freq_hz))) is not None

    def script(self) -> Script[EarFinding | None]:
        for row in self._rows:
            if not row.done and (refused := (yield from self._test(row))):
                return refused
            row.done = True
        if clear := self._clear_tone():
            yield fixed(self.trials.single("ten", "catch", clear))
            if not (yield from still_hears(self.trials, "ten", clear, closing_lead(Tally.of(self.answers)))):
                return refusal("stopped_hearing")
            if not (yield from earn_trust(self, "ten", clear)):
                return Tally.of(self.answers).verdict()
        return self._summary()

    def chance_of_yes(self, question: Question) -> float:
        if tone := question.trial.judged.tone:
            self._expect(question, tone)
            return self._thresholds.chance_of_yes(_key(question), tone.level_db_hl)
        return float(self._thresholds.kinds @ FALSE_ALARMS)

    def learn(self, answered: Answered) -> None:
        if tone := answered.judged.tone:
            self._expect(answered.question, tone)
            self._thresholds.tell(_key(answered.question), tone.level_db_hl, answered.heard)
        else:
            self._thresholds.tell_silence(answered.heard)

    def _expect(self, question: Question, tone: Tone) -> None:
        """A log may hold a sound that this version would not have played."""
        self._thresholds.add(_key(question), bell((1.0, tone.level_db_hl, _ANYWHERE[2])))

    def so_far(self) -> EarFinding | None:
        return self._positive() if self.attention.proven else None

    def outlook(self) -> Outlook:
        left = sum(not row.done for row in self._rows) * _QUESTIONS_A_FREQUENCY
        questions = max(1, min(left + 3, _planned_questions(self.known) - len(self.answers)))
        return Outlook("ten", "tone_in_noise", questions * ONE_SOUND_S)

    def report(self, verdict: EarFinding | None) -> Known:
        if verdict and verdict.refused:
            rows = [_Row(row.freq_hz, why="row_unreliable") for row in self._rows]
        else:
            rows = [self._as_reported(row) for row in self._rows]
        flagged = {
            "ten_borderline": [
                row
                for row in rows
                if row.masked_db_hl and abs(row.over_criterion_db or 0.0) <= _BORDERLINE_DB
                if not row.why
            ],
            "ten_off_audiogram": [
                row for row in rows if abs(self._off_audiogram_db(row)) > _OFF_AUDIOGRAM_DB
            ],
        }
        lowered_hz = [
            row.freq_hz
            for row in rows
            if row.ten_db_hl and row.ten_db_hl < clinical_ten_db_hl(row.quiet_db_hl or 0.0)
        ]
        open_ = [
            Stretch(
                round(row.freq_hz / _TO_NEIGHBOUR),
                round(row.freq_hz * _TO_NEIGHBOUR),
                "unknown",
                _WHY_UNKNOWN.get(row.why, "answers"),
            )
            for row in rows
            if row.verdict != "not_dead"
        ]
        alive = alive_by_ten(self._profile, [(row.freq_hz, row.verdict == "not_dead") for row in rows])
        return self.known.adding(
            [note(code, freq_hz=[row.freq_hz for row in each]) for code, each in flagged.items() if each],
            [note("ten_lowered", freq_hz=lowered_hz)] if lowered_hz else [],
            ten=tuple(
                TenRow(
                    row.freq_hz,
                    row.quiet_db_hl,
                    row.ten_db_hl,
                    row.masked_db_hl,
                    row.verdict,
                    row.masked_above_db_hl,
                    words.note(row.why) if row.why else "",
                )
                for row in rows
            ),
            map=painted([*open_, *alive]),
            proven=self.known.proven or self.attention.proven,
            listener=Acquaintance(
                tuple(self._thresholds.kinds.tolist()), self.attention.proven, self.known.listener.practised
            ),
        )

    def _test(self, row: _Row) -> Script[EarFinding | None]:
        """Returns a refusal, if the answers call for one."""
        if row.quiet_db_hl is None:
            if refused := (yield from self._find_quiet(row)):
                return refused
            if row.quiet_db_hl is None:
                return None
        clear = Tone(float(row.freq_hz), row.quiet_db_hl + SENSATION_LEVEL_DB)
        if self.trials.allows(clear) and not (yield from earn_trust(self, "ten", clear)):
            tally = Tally.of(self.answers)
            if tally.catch_trials + tally.clear_trials >= _MOST_CONTROLS:
                return tally.verdict()
        if not (ten := _ten_for(self.trials, row.freq_hz, row.quiet_db_hl)):
            row.why = self._why_out_of_reach(row.freq_hz, row.quiet_db_hl)
            return None
        if row.ten_db_hl != ten.level_db_hl or row.over_criterion_db is None:
            yield from self._find_masked(row, row.quiet_db_hl, ten)
        if row.verdict == "dead" and not (yield from still_hears(self.trials, "ten", clear, 1)):
            return refusal("stopped_hearing")
        return None

    def _find_quiet(self, row: _Row) -> Script[EarFinding | None]:
        """The first tone is one that should be heard, so that the patient knows what to listen for."""
        freq_hz, key, belief = float(row.freq_hz), (row.freq_hz, None), self._thresholds
        most_db_hl = math.floor(self.trials.limits.max_tone_db_hl(self.trials.ear, freq_hz))
        given_db_hl = float(self._profile.at(freq_hz))
        if given_db_hl > most_db_hl:
            responded = self._profile.responded_at(freq_hz)
            row.why = self._why_out_of_reach(freq_hz, given_db_hl) if responded else "row_no_response"
            return None
        first_db_hl = round(given_db_hl + SENSATION_LEVEL_DB * bool(self._profile.responded_at(freq_hz)))
        while len(played := self._played(key)) < _QUIET_TONES[1]:
            heard = any(answer for _, answer in played)
            # Far under the TEN, the threshold in quiet decides nothing.
            far = clinical_ten_db_hl(belief.median_db_hl(key) + _LARGEST_RISE_DB) == clinical_ten_db_hl(0.0)
            sure = belief.error_db(key, most_db_hl) <= (_FAR_UNDER_TEN_ERROR_DB if far else _QUIET_ERROR_DB)
            if len(played) >= _QUIET_TONES[0] and sure and (heard or played[-1][0] >= most_db_hl):
                break
            level_db_hl = self._next_db_hl(key, most_db_hl) if played else first_db_hl
            if played and not heard:
                level_db_hl = max(level_db_hl, played[-1][0] + _LARGEST_RISE_DB / 2)
            yield fixed(self.trials.single("ten", "scored", Tone(freq_hz, float(level_db_hl))))

        found_db_hl = belief.median_db_hl(key)
        found = found_db_hl <= most_db_hl and any(answer for _, answer in played)
        loudest_db_hl = max(level_db_hl for level_db_hl, _ in played)
        if min(found_db_hl if found else np.inf, loudest_db_hl) > given_db_hl + _OFF_AUDIOGRAM_DB:
            if clear := self._clear_tone():
                if not (yield from still_hears(self.trials, "ten", clear, 2)):
                    return refusal("stopped_hearing")
            elif not found:
                return refusal("not_heard_in_quiet", freq_hz=freq_hz, level_db_hl=loudest_db_hl)
        row.quiet_db_hl, row.why = (float(round(found_db_hl)), "") if found else (None, "row_no_response")
        return None

    def _find_masked(self, row: _Row, quiet_db_hl: float, ten: Ten) -> Script[None]:
        freq_hz, key, belief = float(row.freq_hz), (row.freq_hz, ten.level_db_hl), self._thresholds
        noises: tuple[Noise, ...] = (ten,)
        parts = (_LIVE_OVER_TEN, _DEAD_OVER_TEN, _ANYWHERE)
        belief.add(key, bell(*((share, ten.level_db_hl + over_db, sd_db) for share, over_db, sd_db in parts)))
        most_db_hl = math.floor(self.trials.limits.max_tone_db_hl(self.trials.ear, freq_hz, noises))
        dead_db_hl = dead_from_db_hl(quiet_db_hl, ten.level_db_hl)
        while len(played := self._played(key)) < _MASKED_TONES[1]:
            error_db = belief.error_db(key, most_db_hl)
            open_ = _OPEN_CHANCE[0] < belief.chance_above(key, dead_db_hl - 0.5) < _OPEN_CHANCE[1]
            settled = error_db <= _MASKED_ERROR_DB and not open_
            if len(played) >= _MASKED_TONES[0] and (settled or (self._spent() and error_db <= _VAGUE_DB)):
                break
            tone = Tone(freq_hz, self._next_db_hl(key, most_db_hl))
            yield either(
                _CATCH_SHARE,
                self.trials.single("ten", "catch", tone, noises),
                self.trials.single("ten", "scored", tone, noises),
            )

        found_db_hl = float(round(belief.median_db_hl(key)))
        missed_db_hl = max((level_db_hl for level_db_hl, heard in played if not heard), default=-np.inf)
        beyond = found_db_hl > most_db_hl or not any(heard for _, heard in played)
        row.ten_db_hl, row.why = ten.level_db_hl, ""
        row.masked_db_hl, row.masked_above_db_hl = (None, missed_db_hl) if beyond else (found_db_hl, None)
        if belief.error_db(key, most_db_hl) > _VAGUE_DB or (beyond and missed_db_hl < dead_db_hl):
            row.masked_db_hl, row.masked_above_db_hl, row.why = None, None, "row_vague"
        elif row.verdict == "not_dead":
            too_good = self._off_audiogram_db(row) < -_OFF_AUDIOGRAM_DB
            crossed = too_good and self.trials.could_cross(Tone(freq_hz, quiet_db_hl))
            if crossed or not self.trials.masking(Tone(freq_hz, found_db_hl)).sufficient:
                row.why = "row_other_ear"

    def _next_db_hl(self, key: tuple[int, float | None], most_db_hl: float) -> float:
        """No tone is much louder than the loudest before it, or than the TEN."""
        before_db_hl = [level_db_hl for level_db_hl, _ in self._played(key)] or [key[1] or 0.0]
        top_db_hl = min(most_db_hl, math.floor(max(before_db_hl) + _LARGEST_RISE_DB))
        least_db_hl = math.ceil(self.trials.limits.min_tone_db_hl(self.trials.ear, key[0]))
        levels_db_hl = np.arange(top_db_hl, min(least_db_hl, top_db_hl) - 1, -1.0)
        near = np.argsort(np.abs(levels_db_hl - self._thresholds.median_db_hl(key)), kind="stable")[:21]
        return self._thresholds.best_db_hl(key, levels_db_hl[near], most_db_hl)

    def _played(self, key: tuple[int, float | None]) -> list[tuple[float, bool]]:
        return [
            (tone.level_db_hl, answered.heard)
            for answered in self.answers
            if (tone := answered.judged.tone) and _key(answered.question) == key
        ]

    def _spent(self) -> bool:
        """Whether going on here would take questions that the later frequencies and the close need."""
        later = sum(not row.done for row in self._rows) - 1
        return len(self.answers) + later * (_QUESTIONS_A_FREQUENCY - 1) + 7 >= _planned_questions(self.known)

    def _clear_tone(self) -> Tone | None:
        """At the first threshold that was found, since a slip after it would have raised the later ones."""
        found = [(row.freq_hz, row.quiet_db_hl) for row in self._rows if row.quiet_db_hl is not None]
        tones = [Tone(float(freq_hz), level_db_hl + SENSATION_LEVEL_DB) for freq_hz, level_db_hl in found]
        return next((tone for tone in tones if self.trials.allows(tone)), None)

    def _why_out_of_reach(self, freq_hz: float, quiet_db_hl: float) -> str:
        if quiet_db_hl > LOUDEST_TEN_DB_HL:
            return "row_too_severe"
        usual = Trials(self.trials.ear, Limits(self.trials.limits.calibration, Ceiling()))
        return "row_comfort" if _ten_for(usual, freq_hz, quiet_db_hl) else "row_too_loud"

    def _off_audiogram_db(self, row: _Row) -> float:
        known = row.quiet_db_hl is not None and self._profile.covers(row.freq_hz)
        if not (known and self._profile.responded_at(row.freq_hz)):
            return 0.0
        return (row.quiet_db_hl or 0.0) - float(self._profile.at(row.freq_hz))

    def _as_reported(self, row: _Row) -> _Row:
        if not row.done:
            return _Row(row.freq_hz, why="row_not_tested")
        if row.verdict != "inconclusive" and not self.attention.proven:
            return _Row(row.freq_hz, why="row_unproven")
        return row

    def _positive(self) -> EarFinding | None:
        dead_hz = [row.freq_hz for row in self._rows if row.done and row.verdict == "dead"]
        return verdict("inconclusive", "ten_positive", freq_hz=dead_hz) if dead_hz else None

    def _summary(self) -> EarFinding | None:
        """The ear's verdict, unless a screen is to give it."""
        if {"screen", "edge"} & set(self.known.request.tests):
            return None
        if positive := self._positive():
            return positive
        passed_hz = [row.freq_hz for row in self._rows if row.verdict == "not_dead"]
        if not (open_hz := [row.freq_hz for row in self._rows if row.freq_hz not in passed_hz]):
            return verdict("no_dead_region_found", "passed", freq_hz=passed_hz)
        out_of_reach = all(_WHY_UNKNOWN.get(row.why) == "ceiling" for row in self._rows)
        return verdict("untestable" if out_of_reach else "inconclusive", "ten_open", freq_hz=open_hz)


def _planned_questions(known: Known) -> int:
    return len(set(known.request.ten_freqs_hz)) * _QUESTIONS_A_FREQUENCY + _QUESTIONS_FOR_CHECKS


def _key(question: Question) -> tuple[int, float | None]:
    """Which threshold a tone bears on: its frequency, and the level of its TEN if it has one."""
    interval = question.trial.judged
    assert interval.tone
    return round(interval.tone.freq_hz), interval.ten.level_db_hl if interval.ten else None
