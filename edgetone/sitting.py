"""An exam's log, and the stages that it drives. Both ears' thresholds come first, and then each ear in turn.

The log is told, and never asked: an entry goes to the stage that it names, whatever this version would have
played. When a stage ends, its findings are logged too. So a log rebuilds its exam after a crash, on another
processor and under a later version, and only the stage in hand is worked out again.
"""

import dataclasses
from collections.abc import Iterable, Iterator
from itertools import chain, takewhile

import numpy as np
from msgspec.structs import asdict, replace

from dsp.calibration import Calibration
from dsp.comfort import under_known, under_stopped
from dsp.limits import Limits
from dsp.room import RoomNoise
from dsp.stimuli import ANSWER_GAP_S, OTHER, PERIOD_S, Ceiling, Ear, Interval
from edgetone.decision.findings import note
from edgetone.policy import Policy
from edgetone.priors import Priors
from edgetone.records.audiogram import STANDARD_FREQS_HZ
from edgetone.records.findings import Acquaintance, EarFinding
from edgetone.records.request import ExamRequest, Test
from edgetone.records.result import EarResult, Progress
from edgetone.sounds.steps import (
    Answered,
    AttentionLost,
    BreakTaken,
    CeilingChanged,
    ChartFailed,
    EarSkipped,
    Entry,
    FinishedEarly,
    Previewed,
    Question,
    StageEnded,
    StageRepeated,
    Step,
    TooLoud,
    Tracked,
    trial_rows,
)
from edgetone.sounds.tracking import Sweep
from edgetone.sounds.trials import Previews, Trials
from edgetone.stages.audiogram.stage import Audiometry, next_to_measure
from edgetone.stages.checks import Recheck
from edgetone.stages.course import STAGES, Course, Terms
from edgetone.stages.listening import Tally
from edgetone.stages.stage import Known, Stage
from edgetone.stages.summing_up import in_words, sentences
from edgetone.words import REMARKS
from model_tables.tables import shipped_tables

_REMARKED = {AttentionLost: "lapse", ChartFailed: "remeasure"}
_MOST_LAPSES = 3  # chosen: by then, asking again is no kindness


class ExamError(ValueError):
    """The exam was asked for something that it cannot do. Nothing has changed."""


class Sitting:
    """`propose` changes nothing and `record` everything. `stage` is the one that asks next.

    `answers` counts the questions answered, and `duration_s` is the time that they and their sounds took.
    """

    def __init__(
        self, request: ExamRequest, calibration: Calibration, seed: int, priors: Priors, policy: Policy
    ) -> None:
        self.request, self.seed, self.priors, self.policy = request, seed, priors, policy
        known = (under_known(ear, levels) for ear, levels in request.uncomfortable.items() if levels)
        self.limits = Limits(calibration, request.ceiling, tuple(dict.fromkeys((*request.comfort, *known))))
        self.room = RoomNoise(calibration.earphone.fit, request.intake.room_noise_dba)
        self.log: list[Entry] = []
        self.answers = 0
        self.duration_s = 0.0
        self.stage: Stage | None = None
        self._turn = 0
        self._doubted: Ear | None = None
        self._previews = Previews()
        self._listener = Acquaintance()
        self._rechecks: list[Recheck] = []
        self._given = {
            ear: Known.given(request, ear, seed, shipped_tables(), priors, policy) for ear in OTHER
        }
        self._courses = {ear: Course(self._given[ear]) for ear in request.ears}

    def propose(self) -> Step | None:
        """The next step, or None when the exam is over."""
        step = self.next_step()
        return step and (self._previews.before(step) or step)

    def next_step(self) -> Question | Sweep | None:
        """Leaving out any preview of its noise."""
        if not self.stage:
            return None
        step = self.stage.propose(np.random.default_rng([self.seed, self._turn]))
        if isinstance(step, Question):
            return replace(step, predicted_yes=_rounded(self.stage.chance_of_yes(step)))
        return step

    def chance_of_yes(self, question: Question) -> float | None:
        """For a question that was chosen elsewhere, and whose answer will be taken in next."""
        course = self._course_for(question.trial.ear, question.stage)
        return _rounded(course.running.chance_of_yes(question)) if course and course.running else None

    def record(self, entry: Entry) -> None:
        if isinstance(entry, Answered | Tracked) and not self.stage:
            raise ExamError("the exam is over")
        if isinstance(entry, StageRepeated) and not self.can_repeat(entry.ear, entry.stage):
            raise ExamError(f"the {entry.ear} ear has no {entry.stage} stage to repeat")
        self.take_in([entry])
        self.move_on()

    def take_in(self, entries: Iterable[Entry]) -> None:
        """Only `move_on` then works out what follows from them."""
        for entry in entries:
            match entry:
                case Answered() | Tracked():
                    self._tell(entry)
                case StageEnded():
                    self._end_stage(entry)
                case AttentionLost():
                    self._listener = replace(self._listener, lapses=self._listener.lapses + 1)
                    self._courses[entry.ear].drop_answers(entry.answers, self._listener)
                    self._courses[entry.ear].events.append(
                        note("lapse", lost=entry.answers, answers=self.answers)
                    )
                case ChartFailed():
                    self._measure_afresh(entry.ear)
                case Previewed():
                    self._previews.played(entry.preview)
                    self.duration_s += entry.preview.swell.duration_s + ANSWER_GAP_S
                case CeilingChanged():
                    self.limits = dataclasses.replace(self.limits, ceiling=entry.ceiling)
                    self._replan(self.request.ears)
                case TooLoud():
                    self.limits = dataclasses.replace(self.limits, comfort=self.limits.comfort + entry.limits)
                    self._replan(self.request.ears)
                case StageRepeated():
                    self._repeat(entry.ear, entry.stage)
                case EarSkipped():
                    self._cut_short([entry.ear], "skipped")
                case FinishedEarly():
                    self._cut_short(self.request.ears, "finished_early")
                case BreakTaken():
                    self._note_break(entry.duration_s)
            self.log.append(entry)

    def move_on(self) -> None:
        """To the stage that asks next, logging the end of each on the way."""
        verdict = next((r.ending.verdict for r in self._rechecks if r.ending and r.ending.verdict), None)
        for each in self._courses.values():
            if each.ahead and (each.cut or verdict):
                self._log_end(each, each.if_cut_short() if each.cut else each.ended(verdict), last=True)
        self._rechecks = [recheck for recheck in self._rechecks if not recheck.ending and self._open()]
        self.stage = None
        while not self.stage and (course := self._next_course()):
            stage = self._stage_of(course)
            if stage.lapse or stage.ending:
                self._wind_up(course, stage)
            elif course is self._next_course():
                course.begun.add(stage.outlook().test)
                self.stage = stage
        self.stage = self._rechecks[0] if self._rechecks else self.stage

    def conclude(self, ear: Ear) -> None:
        """End every stage that this ear has left, with what its answers support."""
        self._pass_on_to(self._courses[ear], None)

    def work_ahead(self) -> bool:
        """Spend a few milliseconds, while a sound plays, on work that would hold up a later trial.

        It changes no question, and need not be called. False once there is nothing left to do.
        """
        if self.stage and isinstance(step := self.next_step(), Question) and self.stage.work_ahead(step):
            return True
        return any(course.work_ahead() for course in self._open().values())

    @property
    def remark(self) -> str:
        """What the technician should do before the next sound, if anything."""
        if not self.stage:
            return ""
        since = takewhile(lambda entry: not isinstance(entry, Answered), reversed(self.log))
        codes = (_REMARKED[type(entry)] for entry in since if type(entry) in _REMARKED)
        return REMARKS.get(next(codes, self.stage.remark), "")

    def snapshot(self) -> bytes:
        """Some megabytes that spare the stage in hand its work, if a rebuilt exam is offered them."""
        running = (course.running for course in self._open().values() if course.running)
        return next(filter(None, (stage.snapshot() for stage in running)), b"")

    def offer(self, snapshot: bytes) -> None:
        for known in self._given.values():
            known.beliefs.snapshot = snapshot

    def quieter_than(self, ear: Ear, heard: Interval) -> TooLoud:
        """The entry for a sound that the patient found too loud. After silence, it is the last sound's."""
        answered = (entry.question.trial for entry in reversed(self.log) if isinstance(entry, Answered))
        for side, sounds in chain([(ear, heard)], ((trial.ear, trial.sounds) for trial in answered)):
            if limits := under_stopped(side, sounds, self._trials(side).gentle.comfort):
                return TooLoud(limits)
        raise ExamError("no sound has been played yet")

    def can_repeat(self, ear: Ear, stage: Test) -> bool:
        return ear in self._courses and stage in self._courses[ear].begun

    def can_skip(self, ear: Ear) -> bool:
        return ear in self._open()

    def cost_of(self, ceiling: Ceiling) -> tuple[str, ...]:
        """What the rest of the exam would lose under this ceiling, in sentences. It changes nothing."""
        costs: list[EarFinding] = []
        for ear, course in self._open().items():
            before = self._trials(ear)
            after = dataclasses.replace(before, limits=dataclasses.replace(self.limits, ceiling=ceiling))
            known = course.now() if course.measuring else course.known
            costs += course.running.cost_of(after) if course.running else ()
            for kind in self._still_to_run(course):
                if lost_hz := tuple(
                    freq_hz
                    for freq_hz in STANDARD_FREQS_HZ
                    if not (course.measuring and known.profile and known.profile.vague_at(freq_hz))
                    if kind.can_test(known, before, freq_hz) and not kind.can_test(known, after, freq_hz)
                ):
                    costs.append(note("would_lose", ear=ear, test=kind.tests[-1], freq_hz=lost_hz))
        return sentences(costs)

    def progress(self) -> Progress | None:
        if not self.stage:
            return None
        left_s = sum(recheck.outlook().time_left_s for recheck in self._rechecks)
        for course in self._open().values():
            for kind in self._still_to_run(course):
                running = course.running if isinstance(course.running, kind) else None
                left_s += running.outlook().time_left_s if running else kind.usual_s(course.known)
        at = self.stage.outlook()
        fraction = round(self.duration_s / max(self.duration_s + left_s, 1.0), 3)
        return Progress(
            self.stage.known.ear,
            at.test,
            at.task,
            at.practice,
            fraction,
            round(left_s),
            at.interim,
            self.remark,
        )

    def results(self, stopped: bool = False) -> dict[Ear, EarResult]:
        known = {ear: c.if_stopped() if stopped else c.now() for ear, c in self._courses.items()}
        listened = any(each.proven for each in known.values())
        rows = trial_rows(self.request, self.log)
        return {
            ear: replace(
                in_words(known[ear].adding(deviations=course.events), self._trials(ear), listened),
                trials=rows[ear],
            )
            for ear, course in self._courses.items()
        }

    def salvage(self, entries: Iterable[Entry]) -> None:
        """For a log that cannot be worked out: no stage is run, and its answers and ended stages still
        stand."""
        for entry in entries:
            if isinstance(entry, Answered):
                self.duration_s += entry.question.trial.duration_s + ANSWER_GAP_S + entry.response_s
                self.log.append(entry)
            elif isinstance(entry, StageRepeated | CeilingChanged | TooLoud):
                self.take_in([entry])
            elif isinstance(entry, StageEnded) and entry.ear in self._courses:
                self._courses[entry.ear].closed = replace(self._given[entry.ear], **asdict(entry.findings))

    # Which stage is next

    def _open(self) -> dict[Ear, Course]:
        return {ear: course for ear, course in self._courses.items() if course.ahead and not course.cut}

    def _still_to_run(self, course: Course) -> Iterator[type[Stage]]:
        for kind in course.ahead:
            if course.measuring if kind is Audiometry else kind.asked(self.request):
                yield kind

    def _next_course(self) -> Course | None:
        """The better ear goes first, unless the request fixes the order."""
        for course in self._open().values():
            while course.ahead and not course.entries and not course.ahead[0].wanted(course.known):
                course.past.append(course.known)
        courses = list(self._open().values())
        if measuring := [course for course in courses if course.measuring]:
            stages = [
                c.running for c in measuring if isinstance(c.running, Audiometry) and not c.running.ending
            ]
            unsettled = [course for course in measuring if course.running not in stages]
            return unsettled[0] if unsettled else self._courses[next_to_measure(stages).known.ear]
        if not self.request.keep_ear_order:
            courses.sort(key=lambda course: _mean_db_hl(course.past[0]))
        return min(courses, key=lambda course: not course.by_bone, default=None)

    def _audiometry(self, ear: Ear) -> Known:
        """Thresholds by air and by bone guide the masking only once they are finished and valid."""
        past = self._courses[ear].past if ear in self._courses else []
        return past[:2][-1] if past else self._given[ear]

    def _trials(self, ear: Ear) -> Trials:
        own, other = self._audiometry(ear), self._audiometry(OTHER[ear])
        doubted = self._doubted == other.ear and other.result.audiogram_source == "supplied"
        return Trials(
            ear,
            self.limits,
            None if doubted else other.profile,
            own.conduction,
            other.conduction,
            own.profile,
            self.request.intake.discomfort,
            self.room.planned_for,
        )

    def _terms(self, ear: Ear) -> Terms:
        return Terms(self._trials(ear), self._listener)

    def _stage_of(self, course: Course) -> Stage:
        """The one in hand, or else the next."""
        course.open(self._terms(course.given.ear))
        assert course.running
        return course.running

    def _replan(self, ears: Iterable[Ear]) -> None:
        for ear in (ear for ear in ears if ear in self._courses):
            self._courses[ear].replan(self._terms(ear))
            for recheck in self._rechecks:
                if recheck.known.ear == ear and not recheck.ending:
                    recheck.begin(self._trials(ear))

    # Taking entries in

    def _tell(self, entry: Answered | Tracked) -> None:
        self._turn += 1
        step = entry.sweep if isinstance(entry, Tracked) else entry.question
        if isinstance(entry, Tracked):
            self.duration_s += len(entry.held) * PERIOD_S + ANSWER_GAP_S
        else:
            self.answers += 1
            self.duration_s += entry.question.trial.duration_s + ANSWER_GAP_S + entry.response_s
            self._previews.played(entry.question)
            if self.room.tell(entry.room):
                self._replan(ear for ear, c in self._open().items() if c.ahead[0].minds_the_room)
            if entry.spoilt:
                return
        ear = step.ear if isinstance(step, Sweep) else step.trial.ear
        rechecks = [recheck for recheck in self._rechecks if not recheck.ending]
        if rechecks and (rechecks[0].known.ear, "tones") == (ear, step.task):
            rechecks[0].take_in([entry])
            return
        self._rechecks = []
        if course := self._course_for(ear, step.stage):
            course.entries.append(entry)
            course.begun.add(step.stage)

    def _course_for(self, ear: Ear, test: Test) -> Course | None:
        """With this test's stage in hand, or None if the ear has no use for it.

        A record, or a log from before 0.5.0, does not say where the earlier stages ended.
        """
        course = self._courses[ear]
        for other in self._open().values():
            if test != "audiogram":
                self._pass_on_to(other, "bone" if test == "bone" else "ten")
            while other is not course and (stage := other.running) and stage.ending:
                self._log_end(other, stage.summed_up(stage.ending.verdict))
        if not (self._pass_on_to(course, test) and (course.entries or course.ahead[0].wanted(course.known))):
            return None
        course.open(self._terms(ear))
        return course

    def _pass_on_to(self, course: Course, test: Test | None) -> bool:
        """End the stages before this test's. False if the ear is past it."""
        if test and not any(test in kind.tests for kind in course.ahead):
            return False
        while course.ahead and test not in course.ahead[0].tests:
            if course.entries or course.ahead[0].wanted(course.known):
                stage = self._stage_of(course)
                stage.conclude()
                self._log_end(course, stage.summed_up(stage.ending.verdict if stage.ending else None))
            else:
                course.past.append(course.known)
        return True

    def _wind_up(self, course: Course, stage: Stage) -> None:
        """A stage has ended, or must go back."""
        ear, verdict = course.given.ear, None if stage.lapse or not stage.ending else stage.ending.verdict
        if stage.lapse and course.lapses < _MOST_LAPSES:
            self.take_in([AttentionLost(ear, stage.lapse)])
        elif stage.lapse:
            code = "stopped_hearing" if stage.attention.heard_nothing else "guessing"
            self._log_end(course, stage.summed_up(Tally.of(stage.answers).verdict(code)))
        elif verdict and verdict.code == "chart_fails" and "audiogram" in self.request.tests:
            self.take_in([ChartFailed(ear)])
        else:
            self._log_end(course, stage.summed_up(verdict))

    def _measure_afresh(self, ear: Ear) -> None:
        """Whatever came with the wrong audiogram may be wrong too, so the other ear's no longer guides the
        masking."""
        given, other = self._given[ear], OTHER[ear]
        result = EarResult(audiogram_origin=given.result.audiogram_origin, replaced=given.result.audiogram)
        request = replace(given.request, bone={})
        self._given[ear] = replace(given, request=request, result=result, thresholds=None)
        self._doubted = other
        events, lapses = self._courses[ear].events, self._courses[ear].lapses
        self._courses[ear] = Course(self._given[ear], events=events, lapses=lapses)
        self._listener = Acquaintance(lapses=self._listener.lapses)
        self._replan([other])

    def _log_end(self, course: Course, known: Known, last: bool = False) -> None:
        self.take_in([StageEnded(known.ear, course.ahead[0].tests[0], known.findings, last)])

    def _end_stage(self, entry: StageEnded) -> None:
        course = self._courses[entry.ear]
        if not self._pass_on_to(course, entry.stage):
            return
        measuring, asked = course.measuring or course.by_bone, len(course.entries) > 1
        course.end_stage(entry.findings, entry.last)
        if not entry.last:
            course.begun.add(entry.stage)
            if asked:
                self._listener = Acquaintance() if course.known.refused else course.known.listener
            self._replan([OTHER[entry.ear]] if measuring else [])

    def _repeat(self, ear: Ear, test: Test) -> None:
        course, kinds = self._courses[ear], STAGES[self.request.method]
        first = next(index for index, kind in enumerate(kinds) if test in kind.tests)
        course.drop_stage()
        course.past, course.closed, course.cut = course.past[:first], None, False
        self._listener = Acquaintance()
        course.begun -= {later for kind in kinds[first:] for later in kind.tests}
        course.events.append(note("repeated", test=test, answers=self.answers))
        self._turn += 1
        if test == "audiogram":
            self._replan([OTHER[ear]])

    def _cut_short(self, ears: Iterable[Ear], code: str) -> None:
        for ear, course in self._open().items():
            if ear in ears:
                course.events.append(note(code, answers=self.answers))
                course.cut = True
        if any(not recheck.ending for recheck in self._rechecks):
            self._plan_rechecks()

    def _note_break(self, duration_s: float | None) -> None:
        self._previews, self._listener = Previews(), Acquaintance()
        self._plan_rechecks()
        for course in self._open().values():
            if len(course.entries) == 1:
                course.drop_stage()
            code = "break_untimed" if duration_s is None else "break" if duration_s >= 60 else "break_short"
            course.events.append(note(code, minutes=round((duration_s or 0.0) / 60), answers=self.answers))

    def _plan_rechecks(self) -> None:
        """Of the ears that are still open or, if too little is known of those, of one that is done."""
        asked = (entry.question.stage for entry in reversed(self.log) if isinstance(entry, Answered))
        test = next(asked, self.request.tests[0])
        rechecks = [
            Recheck(
                course.now() if course.measuring else course.closed or course.known, self._trials(ear), test
            )
            for ear, course in self._courses.items()
        ]
        possible = [recheck for recheck in rechecks if recheck.known.usable and recheck.bounds()]
        chosen = [recheck for recheck in possible if recheck.known.ear in self._open()] or possible
        self._rechecks = [recheck.begin() for recheck in chosen]


def _mean_db_hl(known: Known) -> float:
    return float(known.profile.at(STANDARD_FREQS_HZ).mean()) if known.profile else 0.0


def _rounded(chance: float | None) -> float | None:
    return None if chance is None else round(chance, 4)
