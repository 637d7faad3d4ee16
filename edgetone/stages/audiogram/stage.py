"""One ear's audiogram, from the first comfortable tone to the verdict on its answers.

It goes through four phases: `opening`, up from a comfortable level at 1 kHz until a tone is heard;
`mapping`, the most informative tones, with controls strewn among them; `retest`; and `confirming`, more
controls for as long as it is open whether the patient is listening. A control is a catch trial or an
easy tone.
"""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import numpy as np

from dsp.scales import Floats
from dsp.stimuli import Intervals, Tone
from edgetone.decision.findings import note, refusal, verdict
from edgetone.inference.attention import Attention
from edgetone.model.listener import kinds_in_a_new_stage
from edgetone.model.profile import VAGUE_DB
from edgetone.records.audiogram import Audiogram, ThresholdCurve
from edgetone.records.findings import Acquaintance, EarFinding, Thresholds
from edgetone.records.result import Purpose
from edgetone.sounds.steps import Answered, Question
from edgetone.sounds.trials import Trials
from edgetone.stages.audiogram.belief import CurveBelief
from edgetone.stages.audiogram.choice import Candidates, candidates, measurable_db_hl, worth_a_tone
from edgetone.stages.audiogram.history import COMFORTABLE_DB_HL, LARGEST_RISE_DB, History, ToneReach, reach_of
from edgetone.stages.audiogram.prior import FREQS_HZ, OCTAVES, STANDARD, node_at
from edgetone.stages.audiogram.retest import FEWEST_TONES, SLIPPED_RATIO, Retest, slip_ratio
from edgetone.stages.listening import Tally
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage

PULSE_S = 0.25  # OSHA asks for 200 ms or more in pulsed audiometry
LEAD_S = (0.0, 0.8)  # chosen: uneven, so that there is no rhythm to answer to

# The rest were tuned on simulated listeners, for about the time of a manual audiogram.
PLANNED_QUESTIONS, _USUAL_QUESTIONS = 48, 37
_SAVED_BY_PROOF = 5
_SPARE_QUESTIONS = 2
"""Only a listener whose answers are still in doubt is asked more than these past the plan."""

MOST_QUESTIONS = 100

QUESTION_S = 2.9
_AT_1_KHZ = node_at(1000)
_TONES_TO_COMPARE = 6
_COMPARED = (FREQS_HZ >= 500) & (FREQS_HZ <= 4000)
_LONGEST_MAPPING = 80
_SMALLER_RISES_FROM_DB_HL = 80.0
_EARLY_QUESTIONS = 16
_EARLY_TONES_AT_1_KHZ = 3
_FEWEST_CATCH_TRIALS = 4
_MOST_STRAY_YESES = 2
_SETTLED_DB = 5.0
_SOME_PROOF_BITS = 4.0
_NOTABLE_SHIFT_DB = 5.0
_MANY_FALSE_ALARMS = 0.12
_EASY_CHANCE = 0.88
_BITS_A_CONTROL = 0.8
_WHEN_IN_DOUBT = 2.0
_GAIN_A_BIT = 0.7
"""What a bit of evidence that the patient listens is worth, beside the most informative tone."""

Phase = Literal["opening", "mapping", "retest", "confirming", "done"]
Flaw = Literal["audiogram_shifted", "audiogram_unproven"]


def next_to_measure(stages: Sequence["Audiometry"]) -> "Audiometry":
    """The better ear, because its thresholds decide when the other needs masking.

    When the intake does not say which that is, each gets its first few tones, which count for its audiogram.
    """
    request = stages[0].known.request
    if request.keep_ear_order:
        return stages[0]
    if request.intake.better_ear:
        return min(stages, key=lambda stage: stage.known.ear != request.intake.better_ear)
    return min(stages, key=lambda stage: stage.first_impression_db_hl)


class Audiometry(ScriptedStage):
    """A `flaw` ends the test."""

    tests = ("audiogram",)
    minds_the_room = True

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        self.belief = CurveBelief()
        self.history = History()
        self.tally = Tally.of([])
        self.retest: Retest | None = None
        self.phase: Phase = "opening"
        self.flaw: Flaw | None = None
        self.first_impression_db_hl = -np.inf
        self._planned = PLANNED_QUESTIONS
        self._early = self.belief.joint

    @classmethod
    def wanted(cls, known: Known) -> bool:
        return not known.result.audiogram

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _USUAL_QUESTIONS * QUESTION_S

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        return bool(known.profile and known.profile.at(freq_hz) <= trials.limits.ceiling.tone_db_hl)

    def cost_of(self, trials: Trials) -> tuple[EarFinding, ...]:
        most_db_hl = trials.limits.ceiling.tone_db_hl
        lowered = most_db_hl < self.trials.limits.ceiling.tone_db_hl
        return (note("would_cap_audiogram", level_db_hl=most_db_hl),) if lowered else ()

    def script(self) -> Script[EarFinding | None]:
        self._start_from_what_is_known()
        while self.phase != "done":
            if not self.reach.playable.any():
                return verdict("untestable", "no_playable_tone")
            yield self._next_question
            self._advance()
        if self.flaw:
            return self.tally.verdict(self.flaw)
        if self.heard_nothing:
            return refusal("nothing_heard", level_db_hl=self.history.loudest_missed_db_hl.max())
        return None

    def conclude(self) -> None:
        self.phase = "done"
        self.begin()

    def outlook(self) -> Outlook:
        to_retest = max(0, FEWEST_TONES - (self.retest.tones if self.retest else 0))
        planned = max(_USUAL_QUESTIONS - self.questions, 6) if self.phase in ("opening", "mapping") else 0
        return Outlook(
            "audiogram", "tones", QUESTION_S * max(1.0, planned, to_retest + self._controls_needed())
        )

    def report(self, verdict: EarFinding | None) -> Known:
        """Until it is done it has only settled thresholds, and none that a guesser could give."""
        known = self.known.adding(audiogram_source="measured")
        finished = self.phase == "done"
        if self.flaw or not (points := self.history.points(self.belief, self.reach)):
            return known
        if finished and self.heard_nothing:
            return known.adding([note("check_earphone")], audiogram=points)
        columns = FREQS_HZ, self.belief.quantile_db_hl(0.5), self.belief.sd_db()
        curve = ThresholdCurve(*(tuple(np.round(column, 1).tolist()) for column in columns))
        shadowed_hz = self._shadowed_hz(points)
        proven = self.attention.proven
        listener = Acquaintance(tuple(self.belief.kinds.tolist()), proven, known.listener.practised)
        known = known.adding(
            thresholds=Thresholds(points, curve, shadowed_hz), proven=proven, listener=listener
        )
        if not finished:
            sd_db = self.belief.sd_db(*measurable_db_hl(self.reach))
            points = tuple(point for point in points if sd_db[node_at(point.freq_hz)] <= _SETTLED_DB)
            if not points or self.attention.bits < _SOME_PROOF_BITS:
                return known
        return known.adding(
            self._warnings(shadowed_hz) if finished else [],
            audiogram=points,
            threshold_curve=curve,
            retest_shift_db=round(self.retest.shift_db, 1) + 0.0 if self.retest and finished else None,
        )

    @property
    def questions(self) -> int:
        return len(self.answers)

    @property
    def reach(self) -> ToneReach:
        return reach_of(self.trials)

    @property
    def heard_nothing(self) -> bool:
        """Every standard frequency has been missed at the ceiling, and any yes was a stray."""
        missed = (self.history.loudest_missed_db_hl >= self.reach.high_db_hl) | ~self.reach.playable
        strays = self.history.yeses + self.tally.false_alarms
        return bool(strays <= _MOST_STRAY_YESES and missed[STANDARD].all() and not self._measured().size)

    def _start_from_what_is_known(self) -> None:
        """Of the listener and the other ear, whose audiogram may have ended since this one began."""
        listener, other = self.known.listener, self.trials.other
        self.attention = dataclasses.replace(self.attention, proof_bits=Attention.of(listener).proof_bits)
        self.belief.start_from(kinds_in_a_new_stage(listener), other)
        self._planned = PLANNED_QUESTIONS - (_SAVED_BY_PROOF if listener.proven else 0)

    @property
    def _at_limit(self) -> bool:
        return self.questions >= self._planned + _SPARE_QUESTIONS

    @property
    def _catch_trials_owed(self) -> int:
        fewest = _FEWEST_CATCH_TRIALS // 2 if self.known.listener.proven else _FEWEST_CATCH_TRIALS
        return fewest - self.tally.catch_trials

    def uncertain_hz(self) -> list[int]:
        """The standard frequencies at which the threshold could well be off by more than 10 dB."""
        sd_db = self.belief.sd_db(*measurable_db_hl(self.reach))
        return [int(FREQS_HZ[node]) for node in STANDARD if sd_db[node] > VAGUE_DB]

    def _next_question(self, rng: np.random.Generator) -> Question:
        reach = self.reach
        if self.phase == "opening" and reach.playable[_AT_1_KHZ]:
            return self._question("scored", _AT_1_KHZ, self._opening_db_hl(), rng)
        warranted_db_hl = self.history.warranted_db_hl(self.belief, reach)
        if self.phase == "retest" and self.retest and reach.playable[node := self.retest.node]:
            return self._question("scored", node, min(self.retest.next_db_hl(), warranted_db_hl[node]), rng)

        choice = candidates(self.belief, reach, warranted_db_hl, rng)
        if self.phase == "confirming":
            return self._control(choice, rng)
        if self._early_tone_due():
            best = int((choice.gain + 2 * (choice.node == _AT_1_KHZ)).argmax())
            return self._question("scored", choice.node[best], choice.level_db_hl[best], rng)
        owed = self.history.owed(self.belief, reach)
        controls = self._controls_needed() if self.history.yeses else 0.0
        if owed and (len(owed) + controls >= self._room() or not worth_a_tone(self.belief, reach)):
            node = max(owed, key=lambda node: choice.gain[choice.node == node].max())
            return self._question("scored", node, min(owed[node], warranted_db_hl[node]), rng)
        # Controls run a little ahead of need, so that there is room to make up for a lapse.
        share = 1.4 * controls / max(1, self._room() - len(owed))
        if rng.random() < min(share, 0.3 + 0.6 * self.questions / self._planned):
            return self._control(choice, rng)
        best = self._best(choice)
        return self._question("scored", choice.node[best], choice.level_db_hl[best], rng)

    def chance_of_yes(self, question: Question) -> float:
        if tone := question.trial.judged.tone:
            return self.belief.chance_of_yes(node_at(tone.freq_hz), tone.level_db_hl)
        return self.belief.chance_of_false_alarm()

    def learn(self, answered: Answered) -> None:
        interval, heard = answered.judged, answered.heard
        tone = interval.tone
        self.tally = Tally.of(self.answers)
        if tone is None:
            self.belief.tell_silence(heard)
        else:
            node = node_at(tone.freq_hz)
            if self.phase == "retest" and self.retest and node == self.retest.node:
                self.retest.tell(tone.level_db_hl, heard)
            self.belief.tell_tone(node, tone.level_db_hl, heard)
            room_db_hl = self.trials.room_db_hl(tone.freq_hz, answered.room).item()
            self.history.tell(node, tone.level_db_hl, heard, bool(interval.other_ear), room_db_hl)
        if self.questions <= _EARLY_QUESTIONS:
            self._early = self.belief.joint
        if self.questions == _TONES_TO_COMPARE:
            self.first_impression_db_hl = float(self.belief.quantile_db_hl(0.5)[_COMPARED].mean())

    def _shadowed_hz(self, points: Audiogram) -> tuple[int, ...]:
        heard = [Tone(p.freq_hz, p.level_db_hl or 0.0) for p in points if p.status == "threshold"]
        return tuple(round(tone.freq_hz) for tone in heard if not self.trials.masking(tone).sufficient)

    def _warnings(self, shadowed_hz: tuple[int, ...]) -> list[EarFinding]:
        warnings = [note("unmasked", freq_hz=shadowed_hz)] if shadowed_hz else []
        if raised_hz := [
            FREQS_HZ[node] for node in STANDARD if self.history.in_the_rooms_noise(self.belief, node)
        ]:
            warnings.append(note("room_noise", freq_hz=raised_hz))
        if uncertain_hz := self.uncertain_hz():
            warnings.append(note("uncertain", freq_hz=uncertain_hz))
        if (retest := self.retest) and abs(retest.shift_db) > _NOTABLE_SHIFT_DB:
            warnings.append(note("retest_moved", freq_hz=FREQS_HZ[retest.node], shift_db=retest.shift_db))
        if self.tally.false_alarms > 1 and self.belief.chance_of_false_alarm() > _MANY_FALSE_ALARMS:
            warnings.append(note("false_alarms", **self.tally._asdict()))
        return warnings

    def _advance(self) -> None:
        if self.heard_nothing:
            self.phase = "done"
            return
        at_top = self.history.loudest_missed_db_hl[_AT_1_KHZ] >= self.reach.high_db_hl[_AT_1_KHZ]
        if self.phase == "opening" and (self.history.yeses or at_top or not self.reach.playable[_AT_1_KHZ]):
            self.phase = "mapping"
        if self.phase == "mapping" and self._mapped():
            if (measured := self._measured()).size:
                nearest_1_khz = int(measured[np.abs(OCTAVES[measured]).argmin()])
                self.retest = Retest(self._early, self.belief, nearest_1_khz)
            self.phase = "retest"
        if self.phase == "retest" and self._retested():
            self.phase = "confirming"
        if self.phase == "confirming" and self._mostly_uncertain() and self.questions < _LONGEST_MAPPING:
            self.phase = "mapping"  # a stray answer has unsettled the curve
        trusted = self.phase == "confirming" and self._trusted()
        self.flaw = self._flaw() or (
            None if trusted or self.questions < MOST_QUESTIONS else "audiogram_unproven"
        )
        if trusted or self.flaw:
            self.phase = "done"

    def _room(self) -> int:
        """The questions that are left for mapping."""
        return self._planned - FEWEST_TONES - self.questions

    def _early_tone_due(self) -> bool:
        """The retest needs an early threshold to compare with."""
        short = _EARLY_TONES_AT_1_KHZ - self.history.tones[_AT_1_KHZ]
        return bool(0 < _EARLY_QUESTIONS - self.questions <= 2 * short and _AT_1_KHZ in self._measured())

    def _mostly_uncertain(self) -> bool:
        return 2 * len(self.uncertain_hz()) > len(STANDARD)

    def _mapped(self) -> bool:
        if self.questions < _LONGEST_MAPPING and self._mostly_uncertain():
            return False
        if self.history.owed(self.belief, self.reach):
            at_limit = self.questions + FEWEST_TONES >= self._planned + _SPARE_QUESTIONS
            return at_limit and bool(self.history.tones[STANDARD].all())
        return self._room() <= 0 or not worth_a_tone(self.belief, self.reach)

    def _retested(self) -> bool:
        if not self.retest or not self.reach.playable[self.retest.node]:
            return True
        at_limit = self._at_limit and self.retest.tones >= FEWEST_TONES
        return self.retest.done or (at_limit and self.retest.chance_moved < 0.3)

    def _trusted(self) -> bool:
        return self.attention.trusted and self._catch_trials_owed <= 0

    def _flaw(self) -> Flaw | None:
        if not self.history.yeses + self.tally.false_alarms:
            return None
        if self.phase == "confirming" and self._mostly_uncertain():
            return "audiogram_unproven"
        return "audiogram_shifted" if self.retest and (self.retest.failed or self._slipped()) else None

    def _slipped(self) -> bool:
        """A slip looks like a lapse at first, so answers that were dropped are asked whether it was one."""
        curve_db_hl = self.belief.quantile_db_hl(0.5)

        def ratio(answers: Sequence[Answered], or_guessed: bool) -> float:
            tones = [answered.judged.tone for answered in answers]
            above_db = [t.level_db_hl - curve_db_hl[node_at(t.freq_hz)] if t else -np.inf for t in tones]
            return slip_ratio(np.array(above_db), np.array([each.heard for each in answers]), or_guessed)

        ratios = [ratio(self.answers, False), *(ratio(lost, True) for lost in self.known.dropped)]
        return max(ratios) > SLIPPED_RATIO

    def _controls_needed(self) -> float:
        in_doubt = _WHEN_IN_DOUBT * (self.attention.away_now > 0.1)
        return max(self.attention.wanted_bits / _BITS_A_CONTROL, self._catch_trials_owed, in_doubt)

    def _measured(self) -> np.ndarray:
        """The standard frequencies at which a tone has been heard and the threshold seems within reach."""
        heard = np.isfinite(self.history.quietest_heard_db_hl) & self.reach.playable
        measured = heard & (self.belief.quantile_db_hl(0.5) <= self.reach.high_db_hl)
        return np.asarray(STANDARD[measured[STANDARD]])

    def _opening_db_hl(self) -> float:
        missed_db_hl = float(self.history.loudest_missed_db_hl[_AT_1_KHZ])
        rise_db = LARGEST_RISE_DB if missed_db_hl < _SMALLER_RISES_FROM_DB_HL else LARGEST_RISE_DB / 2
        bearable_db_hl = self.reach.above_db_hl(np.array(missed_db_hl)).item()
        return max(COMFORTABLE_DB_HL, min(missed_db_hl + rise_db, bearable_db_hl))

    def _best(self, choice: Candidates) -> int:
        worth: Floats = choice.gain - 10 * (choice.chance_of_yes >= _EASY_CHANCE)
        if self.attention.wanted_bits > 0:
            worth += _GAIN_A_BIT * self.attention.promise_bits(choice.chance_of_yes)
        return int(worth.argmax())

    def _control(self, choice: Candidates, rng: np.random.Generator) -> Question:
        """A catch trial or an easy tone, by what each is likely to show."""
        worth = self.attention.promise_bits(choice.chance_of_yes) + _BITS_A_CONTROL * choice.gain
        is_easy = choice.chance_of_yes >= min(_EASY_CHANCE, choice.chance_of_yes.max() - 0.02)
        easy = int(np.where(is_easy, worth, -np.inf).argmax())
        catch_worth = float(self.attention.promise_bits(self.belief.chance_of_false_alarm()))
        catch_worth += 0.3 * (self._catch_trials_owed > 0) + rng.normal(0, 0.2)
        if catch_worth > worth[easy]:
            # The other ear gets the masker of the tone that would have been played.
            best = self._best(choice)
            return self._question("catch", choice.node[best], choice.level_db_hl[best], rng)
        purpose: Purpose = "easy" if choice.chance_of_yes[easy] >= _EASY_CHANCE else "scored"
        return self._question(purpose, choice.node[easy], choice.level_db_hl[easy], rng)

    def _question(
        self, purpose: Purpose, node: int, level_db_hl: float, rng: np.random.Generator
    ) -> Question:
        reach = self.reach
        level_db_hl = float(np.clip(round(level_db_hl), reach.low_db_hl[node], reach.high_db_hl[node]))
        tone = Tone(float(FREQS_HZ[node]), level_db_hl)
        interval = self.trials.interval(tone, present=purpose != "catch", pulse_s=PULSE_S)
        trial = Intervals(self.trials.ear, (interval,), round(float(rng.uniform(*LEAD_S)), 2))
        return Question("audiogram", "tones", purpose, trial)
