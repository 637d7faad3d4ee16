"""One ear's thresholds by bone, with the vibrator on the forehead and both earphones on.

Each tone is chosen together with the other ear's masker, for what it would settle of this cochlea's threshold
and of whether there is a gap. The stage ends when no tone is worth its seconds, so an ear with no gap is soon
done.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.special import expit

from dsp.noises import summed_db_spl
from dsp.room import RAISED_WITHIN_DB
from dsp.scales import Floats
from dsp.stimuli import OTHER, Interval, Intervals, Tone
from edgetone.decision.findings import note
from edgetone.model.listener import kinds_in_a_new_stage
from edgetone.records.audiogram import NORMAL_DB_HL, Point
from edgetone.records.conduction import GAP_DB
from edgetone.records.findings import EarFinding
from edgetone.records.result import Purpose
from edgetone.sounds.steps import Answered, Question
from edgetone.sounds.trials import Trials, masker
from edgetone.stages.audiogram.stage import LEAD_S, PULSE_S, QUESTION_S
from edgetone.stages.bone.belief import FREQS_HZ, LEVELS_DB_HL, UNMASKED, BoneBelief, Tones, quantile_db_hl
from edgetone.stages.listening import Tally
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage

# All tuned, for a mean error of 4 dB in 20 questions.
_USUAL_QUESTIONS, _MOST_TONES, _MOST_QUESTIONS = 19, 32, 45
_WEIGHTS, _IF_NORMAL = np.array([1, 1, 1, 0.25]), 0.6
_A_GAP_DB, _WORTH_A_TONE = 16.0, 3.0
_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
_EASY_DB, _EASY_CHANCE = 12.0, 0.85
_MASKER_MARGINS_DB, _COST_A_DB = (5.0, 15.0, 30.0), 0.001
_CATCH_EVERY, _TONES_FOR_A_MISS = 8, (3, 3, 3, 1)
_OPEN_DB = 22.0  # between the 10th and the 90th percentile
_BRACKET_DB = 14.0  # unless a tone this near under it was missed, a threshold is only what the prior expects
_LOWEST_DB_HL = -10.0
_STRAY_YESES = 1


class _Choice(NamedTuple):
    at: int
    level_db_hl: float
    masker_db_hl: float
    gain: float
    chance: float


class BoneConduction(ScriptedStage):
    tests = ("bone",)
    minds_the_room = True

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        self.belief = BoneBelief(trials, kinds_in_a_new_stage(known.listener))

    @classmethod
    def wanted(cls, known: Known) -> bool:
        return super().wanted(known) and not known.result.bone

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _USUAL_QUESTIONS * QUESTION_S * (not known.result.bone)

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        return False

    @property
    def remark(self) -> str:
        return "" if self.answers or self.trials.other_conduction.bone else "bone"

    def script(self) -> Script[EarFinding | None]:
        self.belief = BoneBelief(self.trials, kinds_in_a_new_stage(self.known.listener))
        for answered in self.answers:
            self.learn(answered)
        vars(self).pop("_choices", None)
        while (self._next_tone() or not self._believed) and len(self.answers) < _MOST_QUESTIONS:
            yield self._next_question
        return None

    def learn(self, answered: Answered) -> None:
        vars(self).pop("_choices", None)
        if played := _played(answered.question):
            room_db_hl = float(self.trials.room_db_hl(FREQS_HZ[played[0]], answered.room))
            self.belief.tell(*played, room_db_hl, answered.heard)

    def chance_of_yes(self, question: Question) -> float:
        if not (played := _played(question)):
            return self.belief.false_alarm
        yes = self.belief.yes(*played, float(self.trials.room_db_hl(FREQS_HZ[played[0]])))
        return float((yes[0] * self.belief.joint[played[0]]).sum())

    def outlook(self) -> Outlook:
        return Outlook("bone", "tones", QUESTION_S * max(_USUAL_QUESTIONS - len(self.answers), 2))

    def report(self, verdict: EarFinding | None) -> Known:
        """Nothing until it has ended, since a gap that is half measured may not be there."""
        if not self.ending or verdict:
            return self.known
        if not self._believed:
            return self.known.adding([note("bone_unproven", **Tally.of(self.answers)._asdict())])
        points = [self._point(at) for at in range(len(FREQS_HZ)) if self._tones_at(at)]
        heard = sum(a.heard for a in self.answers if a.judged.tone) > _STRAY_YESES
        if not heard and all(point.status == "no_response" for point in self.trials.other_conduction.bone):
            return self.known.adding([note("bone_unheard")])
        shared_hz = [point.freq_hz for point, shared in points if shared]
        return self.known.adding(
            [note("bone_dilemma", freq_hz=shared_hz)] if shared_hz else [],
            bone=tuple(point for point, _ in points),
            bone_source="measured",
            proven=True,
            listener=replace(self.known.listener, proven=True, lapses=0),
        )

    def _point(self, at: int) -> tuple[Point, bool]:
        """And whether it is only the better cochlea's, because no masking can tell the two apart."""
        tones, freq_hz = self._tones_at(at), int(FREQS_HZ[at])
        masked = any(tone.masker_db_hl > UNMASKED for tone, _ in tones)
        low_db_hl, level_db_hl, high_db_hl = quantile_db_hl(self.belief.own[at], _QUANTILES[::2]).tolist()
        missed_db_hl = max((tone.level_db_hl.item() for tone, heard in tones if not heard), default=None)
        most_db_hl = self._most_db_hl(at)
        if level_db_hl > most_db_hl and low_db_hl > most_db_hl - 5 and missed_db_hl is not None:
            return Point(freq_hz, missed_db_hl, "no_response", masked), False
        if self._in_the_rooms_noise(at):
            return Point(freq_hz, round(high_db_hl, 0), "at_or_below", masked), False
        heard_db_hl = min((tone.level_db_hl.item() for tone, heard in tones if heard), default=most_db_hl)
        bracketed = (_LOWEST_DB_HL if missed_db_hl is None else missed_db_hl) >= level_db_hl - _BRACKET_DB
        better = np.minimum.outer(*[np.arange(len(LEVELS_DB_HL))] * 2)
        better_db_hl = quantile_db_hl(
            np.bincount(better.ravel(), self.belief.joint[at].ravel()) * 1.0, 0.5
        ).item()
        is_open = high_db_hl - low_db_hl > _OPEN_DB or not bracketed
        if shared := is_open and better_db_hl < level_db_hl - _BRACKET_DB / 2:
            level_db_hl = better_db_hl
        elif not bracketed:
            return Point(freq_hz, heard_db_hl, "at_or_below", masked), False
        level_db_hl = round(min(max(level_db_hl, _LOWEST_DB_HL), most_db_hl), 0) + 0.0
        return Point(freq_hz, level_db_hl, masked=masked and not shared), shared

    def _in_the_rooms_noise(self, at: int) -> bool:
        """The room reaches the cochlea by air, so it masks the vibrator only where it masks the earphone."""
        return bool(self.belief.air_db_hl[at] < self.trials.room_db_hl(FREQS_HZ[at]) + RAISED_WITHIN_DB)

    def _tones_at(self, at: int) -> list[tuple[Tones, bool]]:
        played = ((_played(answered.question), answered.heard) for answered in self.answers)
        return [(each[1], heard) for each, heard in played if each and each[0] == at]

    def _most_db_hl(self, at: int) -> float:
        return float(np.floor(self.trials.gentle.max_by_bone_db_hl(int(FREQS_HZ[at]))))

    def _next_tone(self) -> _Choice | None:
        """The best, while that is worth asking, and then one wherever a threshold that matters has no
        miss."""
        best = max(self._choices, key=lambda choice: choice.gain)
        if best.gain > _WORTH_A_TONE and len(self.answers) < _MOST_TONES:
            return best
        answers = [[heard for _, heard in self._tones_at(at)] for at in range(len(FREQS_HZ))]
        owed = [
            all(heard) and len(heard) < most for heard, most in zip(answers, _TONES_FOR_A_MISS, strict=True)
        ]
        return max(
            (each for each in self._choices if owed[each.at]), key=lambda each: each.gain, default=None
        )

    @property
    def _believed(self) -> bool:
        """Where no tone can be made clear, only an earlier stage can show that the patient listens."""
        can_show = any(choice.chance > _EASY_CHANCE for choice in self._choices)
        return self.attention.trusted or (not can_show and self.known.listener.proven)

    def _next_question(self, rng: np.random.Generator) -> Question:
        tally, choice = Tally.of(self.answers), self._next_tone()
        purpose: Purpose = "scored"
        if not choice or self.attention.away_now > 0.2:
            clear = [each for each in self._choices if each.chance > _EASY_CHANCE]
            choice = max(clear or self._choices, key=lambda each: each.gain if clear else each.chance)
            purpose = "easy" if clear and rng.random() < 0.5 else "catch"
        elif rng.random() < len(self.answers) / _CATCH_EVERY - tally.catch_trials:
            purpose = "catch"
        freq_hz = float(FREQS_HZ[choice.at])
        noises = (masker(freq_hz, choice.masker_db_hl),) if choice.masker_db_hl > UNMASKED else ()
        tone = None if purpose == "catch" else Tone(freq_hz, choice.level_db_hl)
        intervals = (Interval(tone, (), noises, PULSE_S, by_bone=True),)
        return Question(
            "bone", "tones", purpose, Intervals(self.trials.ear, intervals, round(rng.uniform(*LEAD_S), 2))
        )

    @cached_property
    def _choices(self) -> list[_Choice]:
        return [choice for at in range(len(FREQS_HZ)) for choice in self._choices_at(at)]

    def _choices_at(self, at: int) -> list[_Choice]:
        """A tone's gain is the cut in the variance of the threshold, and of whether the gap counts as one."""
        belief, freq_hz, most_db_hl = self.belief, float(FREQS_HZ[at]), self._most_db_hl(at)
        own, joint, air_db_hl = belief.own[at], belief.joint[at].astype(np.float32), belief.air_db_hl[at]
        wanted_db_hl = quantile_db_hl(own, _QUANTILES)
        wanted_db_hl = np.append(
            wanted_db_hl, max(wanted_db_hl[-2], self.trials.room_db_hl(freq_hz).item()) + _EASY_DB
        )
        levels_db_hl = np.unique(wanted_db_hl.round().clip(_LOWEST_DB_HL, most_db_hl))[:, None]
        at_0_db_hl = masker(freq_hz, 0.0)
        loudest_db_hl = (
            self.trials.gentle.max_noise_db_spl(OTHER[self.trials.ear], at_0_db_hl) - at_0_db_hl.level_db_spl
        )
        maskers_db_hl = levels_db_hl + joint.sum(axis=0) @ belief.others_gap_db[at] + _MASKER_MARGINS_DB
        maskers_db_hl = np.hstack(
            [0 * levels_db_hl + UNMASKED, np.floor(maskers_db_hl.clip(0, loudest_db_hl))]
        )
        tones = Tones(*(part.ravel() for part in np.broadcast_arrays(levels_db_hl, maskers_db_hl)))

        yes_and_own = (belief.yes(at, tones, self.trials.room_db_hl(freq_hz).item()) * joint).sum(axis=2)
        chance = yes_and_own.sum(axis=1)
        level_db_hl = LEVELS_DB_HL.clip(_LOWEST_DB_HL, most_db_hl + 5)
        targets: Floats = np.array([level_db_hl, _A_GAP_DB * expit((air_db_hl - level_db_hl - GAP_DB) / 2)])
        targets -= (targets @ own)[:, None]
        gain = ((yes_and_own @ targets.T) ** 2).sum(axis=1) / (chance * (1 - chance))
        gain *= (
            _WEIGHTS[at]
            * (1 if air_db_hl > NORMAL_DB_HL else _IF_NORMAL)
            * (not self._in_the_rooms_noise(at) or _IF_NORMAL)
        )
        gain *= 1 - _COST_A_DB * (tones.masker_db_hl.clip(-30) + 30)
        return [_Choice(at, *each) for each in np.column_stack([*tones, gain, chance]).tolist()]


def _played(question: Question) -> tuple[int, Tones] | None:
    """The frequency's place, and the tone with its masker."""
    interval = question.trial.judged
    if not (tone := interval.tone):
        return None
    at_0_db_spl = masker(tone.freq_hz, 0.0).level_db_spl
    masker_db_hl = summed_db_spl(interval.other_ear) - at_0_db_spl if interval.other_ear else UNMASKED
    at = int(np.abs(FREQS_HZ - tone.freq_hz).argmin())
    return at, Tones(np.array([tone.level_db_hl]), np.array([masker_db_hl]))
