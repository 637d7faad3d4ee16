"""The robust method's one stage: it asks until the map is settled, and the patient has shown that they
listen.

A trial is the paper's: the tone alone, the noise alone, and then the noise with or without the tone. A trial
in quiet is the last of these alone, since silent intervals cannot be counted by ear. The next step follows
from the answers so far and from nothing else, and is worked out only when it is asked for.
"""

import copy
import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from msgspec.structs import replace

from dsp.stimuli import Interval, Intervals
from edgetone.choice.menu import Menu, Pick, Reach
from edgetone.choice.offers import Offers
from edgetone.choice.stopping import worth_asking, worth_of_places
from edgetone.decision.findings import from_audiogram, refusal, verdict
from edgetone.decision.reading import EarReading, in_doubt
from edgetone.inference.belief import EarBelief
from edgetone.inference.listener import CONFUSED, SPREAD_IN_NOISE_DB, kinds_in_quiet
from edgetone.model.regions import END, MAP_HZ, SPEECH, START
from edgetone.model.sounds import Sounds
from edgetone.records.findings import Acquaintance, EarFinding
from edgetone.records.request import Test
from edgetone.records.result import DEAD_OUTCOMES, Curve, Purpose, Region
from edgetone.sounds.steps import Answered, Question, Tracked
from edgetone.sounds.trials import ONE_SOUND_S, Trials
from edgetone.stages import chart_check, extras
from edgetone.stages.listening import WIDEST_SPREAD_DB, Tally
from edgetone.stages.stage import Ending, Known, Outlook, Stage

# Chosen: the noise alone is only a reminder, and the paper gives no gaps.
_REMINDER_PULSE_S, _GAP_S = 0.05, 0.2
_TRIAL_S = (
    ONE_SOUND_S
    + Interval(None).duration_s
    + Interval(None, pulse_s=_REMINDER_PULSE_S).duration_s
    + 2 * _GAP_S
)
_USUAL_QUESTIONS = 38

# All tuned.
_NOES_BEFORE_AN_EASY_TRIAL = 4
_YESES_BEFORE_SILENCE = 5  # only a no can tell a listener from someone who always says yes
_CONTROL_EVERY, _PLAIN = 6, 0.85
_CATCH_EVERY = 12  # whatever it is worth, since a patient who meets none soon says yes to everything
_MAYBE_AWAY = 0.15
_BITS_THAT_CAN_WAIT = 3.5  # the rest of the proof comes first, since a guess at a hard trial never shows
_SPARE_QUESTIONS = 25  # past the policy's most, for showing that the patient listens
_PROBE_AS_CHARTED = 0.9
_SHOWN_AGAIN_AFTER = (1, 3)  # yeses to a noise alone
_TOO_LIKELY_ERRATIC, _SURELY_ERRATIC = 0.7, 0.95
_LIKELY_CONFUSED = 0.7
_FEWEST_TO_JUDGE = 12


class _View:
    """A belief, the sounds that are on offer to it, and what it says of the ear."""

    def __init__(self, stage: "Regions", belief: EarBelief) -> None:
        self.belief, self.menu = belief, Menu(belief, stage.reach)
        played = [(a.judged, a.heard) for a in stage.scored]
        tones = [(each.tone, heard) for each, heard in played if each.tone and each.noises]
        tones = [(tone, heard) for tone, heard in tones if stage.trials.masking(tone).sufficient]
        heard_hz = [tone.freq_hz for tone, heard in tones if heard]
        self.wary = belief.now.wary(stage.known.policy.if_confused)
        self.reading = EarReading(
            belief.now.edges,
            self.wary.edges.dead,
            stage.known.policy,
            self.menu.out_of_reach(heard_hz),
            bool(tones),
            bool(heard_hz),
        )
        self.erratic = float((belief.listener * (SPREAD_IN_NOISE_DB > WIDEST_SPREAD_DB)).sum())
        caught = any(map(_yes_to_noise_alone, stage.scored))
        self.confused = caught and bool(belief.listener[CONFUSED].sum() > _LIKELY_CONFUSED)
        self.spread_db = float(np.exp((belief.listener * np.log(SPREAD_IN_NOISE_DB)).sum()))


class Regions(Stage):
    """`scored` has every answer that the belief takes in: those of the TEN test too, but no practice."""

    tests = ("screen", "edge")
    minds_the_room = True

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        assert known.profile
        self._profile = known.profile
        self.scored: list[Answered] = []
        self._sounds = Sounds.played([])
        self._latest: EarBelief | None = None
        self._concluded = False
        self._foreseen: dict[tuple[Intervals, bool], Regions] = {}
        for answered in known.answers:
            if answered.question.stage == "ten":
                self._tell(answered)

    @classmethod
    def wanted(cls, known: Known) -> bool:
        """After the TEN test alone it asks nothing, and speaks only if the answers point to a region."""
        return known.usable and (cls.asked(known.request) or bool(known.result.ten))

    @classmethod
    def prepare(cls, known: Known) -> bool:
        return next(known.chart_fit.fitting, False)

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _USUAL_QUESTIONS * _TRIAL_S

    def begin(self, trials: Trials | None = None) -> Self:
        self.trials = trials or self.trials
        self._forget("reach", "_probes")
        return self

    def take_in(self, entries: Sequence[Answered | Tracked]) -> None:
        for answered in (entry for entry in entries if isinstance(entry, Answered)):
            foreseen = self._foreseen.get((answered.question.trial, answered.heard))
            self._tell(answered)
            self.answers = [*self.answers, answered]
            self._forget()
            if foreseen and foreseen.attention == self.attention:
                vars(self).update(
                    {name: value for name, value in vars(foreseen).items() if name in _WORKED_OUT}
                )

    def work_ahead(self, question: Question) -> bool:
        for heard in (True, False):
            if not (future := self._foreseen.get((question.trial, heard))):
                future = copy.copy(self)
                future.take_in([Answered(question, heard)])
                future._belief()
                self._foreseen[question.trial, heard] = future
                return True
            if "_next" not in vars(future):
                return bool(future._next)
        return False

    def snapshot(self) -> bytes:
        known = self.known
        return (
            known.beliefs.snapshot_of(self._belief(), known.charted, known.listener) if self.answers else b""
        )

    @property
    def ending(self) -> Ending | None:
        return self._next if isinstance(self._next, Ending) else None

    def propose(self, rng: np.random.Generator) -> Question:
        assert isinstance(self._next, Question)
        return self._next

    def conclude(self) -> None:
        self._concluded = True
        self._forget()

    def chance_of_yes(self, question: Question) -> float:
        if question.predicted_yes is not None:
            return question.predicted_yes
        return round(self._belief().chance_of_yes(self._sound(question)), 4)

    @property
    def lapse(self) -> int:
        """While the audiogram is being checked, a surprise speaks against that first."""
        return min(super().lapse, len(self.answers)) if self._chart_holds is True else 0

    def so_far(self) -> EarFinding | None:
        if not (self._indicated and (self.answers or not self.asked(self.known.request))):
            return None
        if self.attention.spell:
            return Tally.of(self.answers).verdict()
        view = self._finished
        if view.erratic > _TOO_LIKELY_ERRATIC:
            return refusal("spread_too_wide", spread_db=max(view.spread_db, WIDEST_SPREAD_DB))
        found = view.reading.conclusion()
        if found.outcome in DEAD_OUTCOMES and not self._believed:
            near_hz = [edge.rounded().estimate_hz for edge in view.reading.edges]
            return verdict("inconclusive", "suggestive", freq_hz=near_hz)
        if found.outcome == "no_dead_region_found":
            return found if self._believed else None
        if found.outcome not in DEAD_OUTCOMES and view.confused:
            return verdict("inconclusive", "confused", left_hz=found.figures["left_hz"])
        return found

    def outlook(self) -> Outlook:
        reading = self._view.reading
        _, interim = max(map(reading.estimate, (START, END)), key=lambda pair: pair[0])
        left_s = max(_USUAL_QUESTIONS - len(self.answers), 4) * _TRIAL_S
        practice = isinstance(self._next, Question) and self._next.purpose == "practice"
        return Outlook(self._test, "three_sounds", left_s, practice, interim if self._narrowed else None)

    def report(self, verdict: EarFinding | None) -> Known:
        """Until the patient has shown that they listen, the map claims nothing."""
        if not self._indicated:
            return self.known.adding(chance_dead=Curve.of(MAP_HZ, self.known.chart_fit.edges().dead, 5))
        view = self._finished if verdict else self._view
        reading, believed = view.reading, self._believed or (self.attention.proven and not verdict)
        firm = verdict is not None and verdict.outcome in DEAD_OUTCOMES
        stretches = reading.map(alive=believed, dead=believed and (firm or not verdict))
        if not (self.asked(self.known.request) or verdict):
            stretches = self.known.result.map  # the TEN test's own, since the belief has nothing against it
        highest = reading.regions[-1] if reading.regions else Region(None, None)
        kinds = tuple(kinds_in_quiet(view.belief.listener).tolist())
        return self.known.adding(
            [*extras.disagreement(reading, self.known.result.ten), *(reading.also_suspect() if firm else ())],
            map=stretches,
            regions=reading.regions,
            edge=highest.start,
            upper_edge=highest.end,
            may_end=reading.may_end,
            confused=view.confused,
            search=extras.search(reading, view.menu, self.answers),
            signal=extras.ptc_signal(reading, view.menu, self._profile),
            spread_db=view.spread_db if len(self.scored) >= _FEWEST_TO_JUDGE else None,
            chance_dead=Curve.of(MAP_HZ, reading.posterior.dead, 5),
            proven=self.known.proven or self.attention.proven,
            listener=Acquaintance(
                kinds, self.attention.proven, practised=bool(self.answers) and self.attention.proven
            ),
        )

    # The belief, and what follows from it

    def _sound(self, question: Question) -> Sounds:
        judged = question.trial.judged
        return Sounds.played([judged], self.trials.masking(judged.tone).crosses if judged.tone else 0.0)

    def _tell(self, answered: Answered) -> None:
        if answered.purpose != "practice":
            self.attention = self.attention.told(self.chance_of_yes(answered.question), answered.heard)
            self.scored = [*self.scored, answered]
            self._sounds = self._sounds.joined(self._sound(answered.question))

    def _belief(self) -> EarBelief:
        known, attention = self.known, self.attention
        belief = self._latest or known.beliefs.restored(
            known.charted, known.listener, self._sounds, attention
        )
        belief = belief or known.chart_fit.belief(known.listener)
        for told in range(len(belief.attention.heard), len(attention.heard)):
            then = belief.attention.told(attention.chances[told], attention.heard[told])
            belief = belief.after(self._sounds.at(slice(told, told + 1)), then)
        self._latest = belief
        return belief

    @cached_property
    def reach(self) -> Reach:
        return Reach(dataclasses.replace(self.trials, limits=self.trials.gentle), self._profile)

    @cached_property
    def _view(self) -> _View:
        return _View(self, self._belief())

    @cached_property
    def _finished(self) -> _View:
        return _View(self, self._belief().finished)

    @cached_property
    def _indicated(self) -> bool:
        """An audiogram that is too short or doubtful has a verdict of its own, and a severe one is tested."""
        known, unremarkable = self.known, from_audiogram(self._profile)
        if not unremarkable or known.request.always_test or self.scored:
            return True
        return unremarkable.outcome == "not_indicated" and in_doubt(known.chart_fit.edges(), known.policy)

    @cached_property
    def _probes(self) -> list[chart_check.CheckTone]:
        """The TEN test measures thresholds in quiet itself."""
        supplied = self._profile.source == "supplied" and self.asked(self.known.request)
        return chart_check.probes(self._profile, self.reach) if supplied else []

    @property
    def _chart_holds(self) -> chart_check.CheckTone | bool:
        """Or the tone that its check needs next. Trials that were chosen elsewhere may have had no such
        check."""
        found = chart_check.next_probe(self._probes, self.answers, self.reach)
        checked_elsewhere = self._concluded and any(map(_in_noise, self.answers))
        return checked_elsewhere or found

    @property
    def _believed(self) -> bool:
        asked_nothing = self.known.proven and not self.asked(self.known.request)
        return asked_nothing or (self.attention.trusted and self._chart_holds is True)

    def _forget(self, *more: str) -> None:
        self._foreseen = {}
        for name in ("_view", "_finished", "_next", "_indicated", *more):
            vars(self).pop(name, None)

    # Asking

    @cached_property
    def _next(self) -> Question | Ending:
        if not self._indicated:
            return Ending(from_audiogram(self._profile))
        if not self.asked(self.known.request):
            reading = self._finished.reading
            return Ending(self.so_far() if reading.regions or reading.suspect.any() else None)
        if self._chart_holds is False:
            return Ending(refusal("chart_fails"))
        if not self._concluded and (question := self._question()):
            return question
        if self.answers and not (self.attention.proven or self._concluded) and self._view.menu.usable.any():
            return Ending(Tally.of(self.answers).verdict())
        return Ending(self.so_far() or self._finished.reading.left_open())

    def _question(self) -> Question | None:
        asked, most = len(self.answers), self.known.policy.most_questions
        if isinstance(probe := self._chart_holds, chart_check.CheckTone):
            question = self._asking("scored", Pick(probe.tone))
            return replace(
                question, predicted_yes=_PROBE_AS_CHARTED if probe.audible else 1 - _PROBE_AS_CHARTED
            )
        view = self._view
        if not view.menu.usable.any() or view.erratic > _SURELY_ERRATIC or asked >= most + _SPARE_QUESTIONS:
            return None
        if practice := self._practice():
            return practice
        if self.attention.away_now > _MAYBE_AWAY:
            return self._control_in_quiet()
        offers = self._offers(view)
        if self.attention.wanted_bits > _BITS_THAT_CAN_WAIT:
            return self._control(offers)
        if not (asked < most and self._wants_more(view, offers)):
            view = self._finished
            offers = self._offers(view)
            if not (asked < most and self._wants_more(view, offers)):
                return None if self.attention.trusted else self._control(offers)
        recent = self.answers[-_NOES_BEFORE_AN_EASY_TRIAL:]
        if len(recent) == _NOES_BEFORE_AN_EASY_TRIAL and not any(answered.heard for answered in recent):
            return self._control(offers, audible=True)
        uncaught = all(answered.judged.tone for answered in self.answers[-_CATCH_EVERY:])
        if uncaught and (catch := offers.best(offers.is_catch * (offers.worth + 1e-9))):
            return self._offered(catch)
        if all(1 - _PLAIN < chance < _PLAIN for chance in self.attention.chances[-_CONTROL_EVERY:]):
            return self._control(offers)
        return self._offered(offers.best(offers.worth) or view.menu.easy(self._near_hz))

    def _offers(self, view: _View) -> Offers:
        rng = np.random.default_rng(
            [self.known.seed, self.known.ear == "left", len(self.answers), view is self._view]
        )
        in_noise = [(a.question, a.heard) for a in self.answers if _in_noise(a)]
        lured = [question.trial for question, heard in in_noise if heard and question.purpose != "practice"]
        tried = [question.trial.judged.noises for question, _ in in_noise if question.purpose == "catch"]
        fewest = min((tried.count(trial.judged.noises) for trial in lured), default=0)
        lured = [trial for trial in lured if tried.count(trial.judged.noises) == fewest]
        return Offers(
            view.menu, view.wary, worth_of_places(view.reading, self._narrowed), rng, self._last_hz, lured
        )

    def _wants_more(self, view: _View, offers: Offers) -> bool:
        if view.reading.regions and "edge" not in self.known.request.tests:
            return False
        best = offers.best(offers.worth)
        if best and worth_asking(best.worth, _TRIAL_S, view.reading, self.known.policy):
            return True
        # Nothing is alive until a tone has been heard in noise.
        in_noise = sum(map(_in_noise, self.scored))
        return not (view.reading.regions or view.reading.heard_in_noise) and in_noise < _FEWEST_TO_JUDGE

    def _control(self, offers: Offers, audible: bool = False) -> Question:
        """Of the trials whose answer is plain to one who listens, the one that teaches most."""
        if self.attention.wanted_bits and not audible and all(self.attention.heard[-_YESES_BEFORE_SILENCE:]):
            return self._control_in_quiet()
        plain = (offers.chance > _PLAIN) | (offers.is_catch & (offers.chance < 1 - _PLAIN) & (not audible))
        if self.attention.wanted_bits and not audible:
            merit = self.attention.promise_bits(offers.chance) * (
                1 + offers.worth / (offers.worth.max(initial=0) + 1e-9)
            )
        else:
            merit = offers.worth + 1e-9
        pick = offers.best(plain * merit)
        return self._offered(pick, "easy") if pick else self._control_in_quiet(audible)

    def _control_in_quiet(self, audible: bool = False) -> Question:
        """A clear tone, or silence if the latest answers were yeses."""
        view = self._view
        silent = not audible and sum(self.attention.heard[-3:]) > 1
        return self._asking("catch" if silent else "check", view.menu.clear(self._near_hz, view.spread_db))

    @property
    def remark(self) -> str:
        """After some of the yeses to a noise alone, the patient is shown the difference again."""
        return "confused" if self._lured(self.answers) else ""

    def _lured(self, answers: Sequence[Answered]) -> bool:
        lured = list(filter(_yes_to_noise_alone, answers))
        return len(lured) in _SHOWN_AGAIN_AFTER and lured[-1] is answers[-1]

    def _practice(self) -> Question | None:
        """The beeps in a noise, and then the noise alone: at first, and again after a `remark`.

        The first time the patient has not been told what comes, so the noise alone is a true catch trial.
        """
        done = list(self.answers)
        while done and done[-1].purpose == "practice":
            done.pop()
        first = not (self.known.listener.practised or any(map(_in_noise, done)))
        if (shown := len(self.answers) - len(done)) >= 2 or not (first or self._lured(done)):
            return None
        easy = self._view.menu.easy(self._near_hz)
        purpose: Purpose = "catch" if shown and first and easy.noises else "practice"
        return self._asking(purpose, easy, present=not shown)

    def _offered(self, pick: Pick, if_plain: Purpose = "scored") -> Question:
        return self._asking(
            "catch" if not pick.present else if_plain if pick.chance > _PLAIN else "scored", pick
        )

    def _asking(self, purpose: Purpose, pick: Pick, present: bool = True) -> Question:
        if not pick.noises:
            return self.trials.single(
                self._test, purpose if present else "catch", pick.tone, task="three_sounds"
            )
        question = self.trials.three_sounds(self._test, purpose, pick.tone, pick.noises, present)
        cue, noise, judged = question.trial.intervals
        intervals = cue, replace(noise, pulse_s=_REMINDER_PULSE_S), judged
        return replace(question, trial=Intervals(self.known.ear, intervals, gap_s=_GAP_S))

    @property
    def _narrowed(self) -> bool:
        """Whether a region has been found, now or earlier."""
        return any(a.question.stage == "edge" for a in self.answers) or bool(self._view.reading.regions)

    @property
    def _test(self) -> Test:
        return "edge" if "edge" in self.known.request.tests and self._narrowed else "screen"

    @property
    def _last_hz(self) -> float | None:
        cues = (a.question.trial.intervals[0].tone for a in reversed(self.answers) if _in_noise(a))
        return next((cue.freq_hz for cue in cues if cue), None)

    @property
    def _near_hz(self) -> float:
        """Where the test is at work, or will begin."""
        doubtful = self._view.reading.posterior.dead * SPEECH > 0.2
        return self._last_hz or float(MAP_HZ[np.argmax(doubtful)].clip(500, 2000))


_WORKED_OUT = ("_latest", "_view", "_finished", "_next")


def _in_noise(answered: Answered) -> bool:
    return bool(answered.judged.noises)


def _yes_to_noise_alone(answered: Answered) -> bool:
    return answered.heard and answered.purpose == "catch" and _in_noise(answered)
