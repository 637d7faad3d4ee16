"""One ear's audiogram, from the first comfortable tone to the verdict on its answers.

It goes through four phases: `opening`, up from a comfortable level at 1 kHz until a tone is heard;
`mapping`, the most informative tones, with catch trials and easy tones strewn among them; `retest`; and
`confirming`, more catch trials and easy tones for as long as it is open whether the patient is listening.
"""

from typing import Literal

import numpy as np

from dsp.scales import Floats
from dsp.stimuli import Tone, Trial
from firmware_app.procedures.presenter import Presenter
from firmware_app.procedures.steps import Answered, Question
from firmware_app.procedures.thresholds import retest
from firmware_app.procedures.thresholds.attention import (
    DISPROOF_BITS,
    DOUBT_BITS,
    LOST_BITS,
    PROOF_BITS,
    Attention,
)
from firmware_app.procedures.thresholds.belief import Belief
from firmware_app.procedures.thresholds.choice import (
    WEIGHTS,
    Candidates,
    candidates,
    measurable_db_hl,
    slope_weights,
)
from firmware_app.procedures.thresholds.history import (
    COMFORTABLE_DB_HL,
    LARGEST_RISE_DB,
    History,
    Reach,
    reach_of,
)
from firmware_app.procedures.thresholds.prior import FREQS_HZ, OCTAVES, STANDARD, node_at
from firmware_app.records.result import Purpose

PULSE_S = 0.25
LEAD_S = (0.0, 0.8)

PLANNED_QUESTIONS = 48
USUAL_LIMIT = 50
"""Only a listener whose answers are still in doubt is asked more."""

MOST_QUESTIONS = 80

_AT_1_KHZ = node_at(1000)
_FEWEST_CATCH_TRIALS = 4
_PRECISE_DB = 2.3
_WORST_DB = 3.5
_BITS_A_CONTROL = 0.8
_BITS_FROM_RETEST = 0.5
_ONE_LAPSE_BITS = 4.0
_EVIDENCE_WORTH = 0.7
_EASY_CHANCE = 0.88
_STRAY_YES_SHARE = 0.1

Phase = Literal["opening", "mapping", "retest", "confirming", "done"]
Fault = Literal["random", "lost", "shifted", "unproven"]


class EarTest:
    """`fault` is set only with the phase `done`."""

    def __init__(self, presenter: Presenter) -> None:
        self.presenter = presenter
        self.belief = Belief()
        self.history = History()
        self.attention = Attention()
        self.retest: retest.Retest | None = None
        self.phase: Phase = "opening"
        self.fault: Fault | None = None
        self.questions = 0
        self.catch_trials = self.false_alarms = self.easy_trials = self.missed_easy = 0

    @property
    def reach(self) -> Reach:
        return reach_of(self.presenter.limits, self.presenter.ear)

    @property
    def heard_nothing(self) -> bool:
        """No threshold is within reach, and any yes was a stray."""
        few_yeses = self.history.yeses + self.false_alarms <= _STRAY_YES_SHARE * self.questions
        beyond = self.belief.quantile_db_hl(0.5) > self.history.loudest_missed_db_hl
        return bool(
            few_yeses and (beyond & (self.history.tones > 0))[STANDARD].all() and not self._in_reach().any()
        )

    def questions_left(self) -> float:
        if self.phase == "done":
            return 0.0
        to_retest = retest.FEWEST_TONES - (self.retest.tones if self.retest else 0)
        planned = PLANNED_QUESTIONS - self.questions if self.phase in ("opening", "mapping") else 0
        return max(1.0, planned, max(0, to_retest) + self._controls_needed())

    def propose(self, rng: np.random.Generator) -> Question:
        reach = self.reach
        warranted_db_hl = self.history.warranted_db_hl(self.belief, reach)
        if self.phase == "opening" and reach.playable[_AT_1_KHZ]:
            return self._question("scored", _AT_1_KHZ, self._opening_db_hl(), rng)
        if self.phase == "retest" and self.retest and reach.playable[self.retest.node]:
            node = self.retest.node
            level_db_hl = np.clip(
                round(self.retest.next_db_hl()), reach.low_db_hl[node], warranted_db_hl[node]
            )
            return self._question("scored", node, level_db_hl, rng)

        choice = candidates(self.belief, reach, warranted_db_hl, rng)
        worth = choice.gain + _EVIDENCE_WORTH * self.attention.promise_bits(choice.chance_of_yes) * (
            self._controls_needed() > 0
        )
        best = int(np.where(choice.chance_of_yes < _EASY_CHANCE, worth, worth - 9).argmax())
        if self.phase == "confirming":
            return self._control(choice, best, rng)

        owed = self._owed()
        room = PLANNED_QUESTIONS - retest.FEWEST_TONES - self.questions
        controls = self._controls_needed() if self.history.yeses else 0.0
        if owed and (len(owed) + controls >= room or self._precise()):
            node = max(owed, key=lambda node: choice.gain[choice.node == node].max())
            return self._question("scored", node, min(owed[node], warranted_db_hl[node]), rng)
        if rng.random() < min(
            1.4 * controls / max(1, room - len(owed)), 0.3 + 0.6 * self.questions / PLANNED_QUESTIONS
        ):
            return self._control(choice, best, rng)
        return self._question("scored", choice.node[best], choice.level_db_hl[best], rng)

    def record(self, answered: Answered) -> None:
        tone, heard = answered.question.trial.judged.tone, answered.heard
        self.questions += 1
        if tone is None:
            self.catch_trials += 1
            self.false_alarms += heard
            self.attention.tell(self.belief.chance_of_false_alarm(), heard)
            self.belief.tell_silence(heard)
        else:
            node = node_at(tone.freq_hz)
            if answered.question.purpose == "easy":
                self.easy_trials += 1
                self.missed_easy += not heard
            # Until the ear has been placed, a surprise says more about the prior than about the listener.
            if self.phase != "opening":
                self.attention.tell(self.belief.chance_of_yes(node, tone.level_db_hl), heard)
            if self.phase == "retest" and self.retest and node == self.retest.node:
                self.retest.tell(tone.level_db_hl, heard)
            self.belief.tell_tone(node, tone.level_db_hl, heard)
            self.history.tell(node, tone.level_db_hl, heard)
        self._advance()

    def _advance(self) -> None:
        at_top = self.history.loudest_missed_db_hl[_AT_1_KHZ] >= self.reach.high_db_hl[_AT_1_KHZ]
        if self.phase == "opening" and (self.history.yeses or at_top or not self.reach.playable[_AT_1_KHZ]):
            self.phase = "mapping"
        if self.phase == "mapping" and self._mapped():
            in_reach = STANDARD[self._in_reach()]
            if len(in_reach):
                self.retest = retest.Retest(self.belief, int(in_reach[np.abs(OCTAVES[in_reach]).argmin()]))
            self.phase = "retest" if self.retest else "done" if self.heard_nothing else "confirming"
        if self.phase == "retest" and self.retest and self.retest.done:
            self.phase = "confirming"
        if self.phase == "confirming" and self._proven():
            self.phase = "done"
        if not self.heard_nothing:
            self.fault = self._fault()
        if self.fault or self.questions >= MOST_QUESTIONS:
            self.phase = "done"

    def _fault(self) -> Fault | None:
        if self.attention.bits <= DISPROOF_BITS and self.history.yeses:
            return "random"
        if self.attention.slipped_bits >= LOST_BITS and self.history.yeses:
            return "lost"
        if self.retest and self.retest.done and self.retest.failed:
            return "shifted"
        return "unproven" if self.questions >= MOST_QUESTIONS and self.phase != "done" else None

    def _mapped(self) -> bool:
        room = PLANNED_QUESTIONS - retest.FEWEST_TONES - self.questions
        if self._owed():
            return (
                room <= PLANNED_QUESTIONS - USUAL_LIMIT
                and bool(self.history.tones[STANDARD].all())
                and not self.heard_nothing
            )
        return room <= 0 or self._precise()

    def _proven(self) -> bool:
        excused_bits = _ONE_LAPSE_BITS * (self.questions >= USUAL_LIMIT)
        return (
            self.attention.proven
            and self.attention.slipped_bits <= DOUBT_BITS + excused_bits
            and self.catch_trials >= _FEWEST_CATCH_TRIALS
        )

    def _precise(self) -> bool:
        sd_db = self.belief.sd_db(*measurable_db_hl(self.reach))
        weights = WEIGHTS + slope_weights(self.belief.quantile_db_hl(0.5)[:, None])
        return bool(
            np.average(sd_db, weights=weights) <= _PRECISE_DB
            and (sd_db * weights.clip(0, 1)).max() <= _WORST_DB
        )

    def _controls_needed(self) -> float:
        to_come_bits = _BITS_FROM_RETEST * (self.retest is None)
        short_bits = max(
            (PROOF_BITS - to_come_bits - self.attention.bits) * (not self.attention.proven),
            self.attention.slipped_bits - DOUBT_BITS,
        )
        return max(0.0, short_bits / _BITS_A_CONTROL, _FEWEST_CATCH_TRIALS - self.catch_trials)

    def _in_reach(self) -> np.ndarray:
        """By standard frequency: a tone has been heard, and the threshold seems to lie under the ceiling."""
        heard = np.isfinite(self.history.quietest_heard_db_hl) & self.reach.playable
        return np.asarray((heard & (self.belief.quantile_db_hl(0.5) <= self.reach.high_db_hl))[STANDARD])

    def _owed(self) -> dict[int, float]:
        """Tones that the report needs: one at each standard frequency, and one at any limit claimed."""
        reach, history = self.reach, self.history
        median_db_hl: Floats = self.belief.quantile_db_hl(0.5)
        owed = (
            (history.tones == 0)
            | (median_db_hl > reach.high_db_hl) & (history.loudest_missed_db_hl < reach.high_db_hl)
            | (median_db_hl <= reach.low_db_hl) & (history.quietest_heard_db_hl > reach.low_db_hl)
        ) & reach.playable
        level_db_hl = np.clip(np.round(median_db_hl), reach.low_db_hl, reach.high_db_hl)
        return {int(node): float(level_db_hl[node]) for node in STANDARD if owed[node]}

    def _opening_db_hl(self) -> float:
        missed_db_hl = self.history.loudest_missed_db_hl[_AT_1_KHZ]
        rise_db = LARGEST_RISE_DB if missed_db_hl < 80 else LARGEST_RISE_DB / 2
        wanted_db_hl = max(COMFORTABLE_DB_HL, missed_db_hl + rise_db)
        return float(np.clip(wanted_db_hl, self.reach.low_db_hl[_AT_1_KHZ], self.reach.high_db_hl[_AT_1_KHZ]))

    def _control(self, choice: Candidates, best: int, rng: np.random.Generator) -> Question:
        """A catch trial or an easy tone, by what each is likely to prove."""
        promise_bits = self.attention.promise_bits(choice.chance_of_yes)
        is_easy = choice.chance_of_yes >= min(_EASY_CHANCE, choice.chance_of_yes.max() - 0.02)
        easy = int(np.where(is_easy, choice.gain + promise_bits / _BITS_A_CONTROL, -9).argmax())
        catch_bits = float(self.attention.promise_bits(self.belief.chance_of_false_alarm()))
        catch_bits += 0.3 * (self.catch_trials < _FEWEST_CATCH_TRIALS)
        if catch_bits + rng.normal(0, 0.2) > promise_bits[easy] + _BITS_A_CONTROL * choice.gain[easy]:
            return self._question("catch", choice.node[best], choice.level_db_hl[best], rng)
        purpose: Purpose = "easy" if choice.chance_of_yes[easy] >= _EASY_CHANCE else "scored"
        return self._question(purpose, choice.node[easy], choice.level_db_hl[easy], rng)

    def _question(
        self, purpose: Purpose, node: int, level_db_hl: float, rng: np.random.Generator
    ) -> Question:
        tone = Tone(float(FREQS_HZ[node]), float(level_db_hl))
        interval = self.presenter.interval(tone, present=purpose != "catch", pulse_s=PULSE_S)
        trial = Trial(self.presenter.ear, (interval,), round(float(rng.uniform(*LEAD_S)), 2))
        return Question("audiogram", "tones", purpose, trial)
