"""The exam as the library offers it: a trial at a time, saved and loaded as JSON, and its record."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np
from msgspec import Struct

import edgetone
from dsp.calibration import Calibration, simulated_calibration, simulated_card
from dsp.earphones import Earphone, Reading
from dsp.room import from_bands
from dsp.stimuli import DEFAULT_CEILING_DB, EARS, Ceiling, Ear
from edgetone import words
from edgetone.advice.plan import flagged
from edgetone.policy import Policy
from edgetone.priors import Priors
from edgetone.records.audiogram import Levels, as_audiogram
from edgetone.records.request import (
    DEFAULT_TESTS,
    TEN_FREQS_HZ,
    ExamRequest,
    Method,
    Onset,
    Test,
    checked_request,
)
from edgetone.records.result import Curve, ExamRecord, ExamState, encode
from edgetone.sitting import ExamError, Sitting
from edgetone.sounds.presenting import Presenter, PulseTrial, QuestionTrial, Trial
from edgetone.sounds.steps import (
    NOMINAL_RESPONSE_S,
    Answered,
    CeilingChanged,
    Entry,
    FinishedEarly,
    Previewed,
    Question,
    TooLoud,
    Tracked,
)

_LONGEST_RESPONSE_S = 3600.0
_MOST_ENTRIES = 20_000  # fifty times the longest exam


class _Saved(Struct, frozen=True, tag="exam"):
    """`held` is a sweep that is under way. Unless it is `calibrated`, the readings are made up."""

    version: str
    request: ExamRequest
    seed: int
    earphone: Earphone
    readings: tuple[Reading, ...]
    floor_dbfs: float
    calibrated: bool
    priors: Priors
    policy: Policy
    log: list[Entry]
    dose: dict[Ear, float]
    held: tuple[bool, ...]
    vibrator_db_hl: dict[int, float] = {}


class Exam(Sitting):
    """A test for dead regions, of one ear or both.

    An audiogram maps each frequency in Hz to its threshold in dB HL, or to None for no response. An ear with
    none is measured. Give the other ear's too, since it decides the masking. The other options are those of
    `edgetone run`. The `earphone` says how much sound crosses the head. A `calibration` brings its own, keeps
    the sounds within its card's reach, and lets a trial give that card's `samples`.

    One `seed` and one series of answers give the same exam. `answers` counts the questions answered, and
    `duration_s` is the time that the exam takes as played.
    """

    def __init__(
        self,
        ears: Sequence[Ear],
        audiograms: Mapping[Ear, Levels] | None = None,
        *,
        bone: Mapping[Ear, Levels] | None = None,
        tests: Sequence[Test] = DEFAULT_TESTS,
        method: Method = "robust",
        tone_ceiling: float = DEFAULT_CEILING_DB,
        noise_ceiling: float = DEFAULT_CEILING_DB,
        confirm_ceiling: bool = False,
        ten_frequencies: Sequence[int] = TEN_FREQS_HZ,
        always_test: bool = False,
        air_bone_gap: Sequence[Ear] = (),
        onset: Onset = "unknown",
        uncomfortable: Mapping[Ear, Mapping[int, float]] | None = None,
        discomfort: bool = False,
        room_noise: float | None = None,
        earphone: str | Earphone = "HDA200",
        coupler: str | None = None,
        calibration: Calibration | None = None,
        seed: int | None = None,
        priors: Priors | None = None,
        policy: Policy | None = None,
    ) -> None:
        try:
            request = checked_request(
                patient="listener",
                ears=ears,
                method=method,
                tests=tests,
                audiograms={ear: as_audiogram(levels) for ear, levels in (audiograms or {}).items()},
                bone={ear: as_audiogram(levels) for ear, levels in (bone or {}).items()},
                ceiling=Ceiling(tone_ceiling, noise_ceiling),
                intake={
                    "air_bone_gap_ears": air_bone_gap,
                    "onset": onset,
                    "discomfort": discomfort,
                    "room_noise_dba": room_noise,
                },
                uncomfortable={
                    ear: {round(hz): float(db) for hz, db in levels.items()}
                    for ear, levels in (uncomfortable or {}).items()
                },
                always_test=always_test,
                ten_freqs_hz=ten_frequencies,
                seed=secrets.randbits(53) if seed is None else seed,
            )
            card = calibration or (
                simulated_card(earphone)
                if isinstance(earphone, Earphone)
                else simulated_calibration(earphone, coupler)
            )
        except (ValueError, TypeError, AttributeError) as error:
            raise ExamError(f"the exam cannot begin: {error}") from None
        if request.ceiling.exceeds(Ceiling()) and confirm_ceiling is not True:
            raise ExamError(f"a ceiling above {DEFAULT_CEILING_DB:g} dB needs confirm_ceiling=True")
        if "bone" in request.tests and not card.vibrator_db_hl:
            raise ExamError("the bone test needs a calibration with `vibrator_db_hl`")
        self._begin(request, card, 0, priors, policy)
        self._presenter.calibrated = calibration is not None
        self.move_on()

    @classmethod
    def from_log(
        cls,
        request: ExamRequest,
        calibration: Calibration,
        seed: int,
        log: Iterable[Entry] = (),
        priors: Priors | None = None,
        policy: Policy | None = None,
    ) -> Self:
        """The request's own seed comes first. Nothing is worked out until `move_on`."""
        exam = cls.__new__(cls)
        exam._begin(request, calibration, seed, priors, policy)
        exam.take_in(log)
        return exam

    def _begin(
        self, request: ExamRequest, card: Calibration, seed: int, priors: Priors | None, policy: Policy | None
    ) -> None:
        seed = seed if request.seed is None else request.seed
        super().__init__(request, card, seed, priors or Priors(), policy or Policy())
        self.version = edgetone.__version__
        """That under which the exam began."""
        self._presenter = Presenter(card)
        self._trial: Trial | None = None
        self._pulse: PulseTrial | None = None

    def to_json(self) -> str:
        """All that is needed to go on, at any point and on any machine."""
        card, presenter = self.limits.calibration, self._presenter
        saved = _Saved(
            self.version, self.request, self.seed, card.earphone, card.readings, card.floor_dbfs,
            presenter.calibrated, self.priors, self.policy, self.log, presenter.dose,
            self._pulse.tracker.held if self._pulse else (), card.vibrator_db_hl,
        )  # fmt: skip
        return encode(saved).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            saved = msgspec.json.decode(text, type=_Saved)
            if len(saved.log) > _MOST_ENTRIES:
                raise ValueError(f"its log has over {_MOST_ENTRIES:,} entries")
            card = Calibration(saved.earphone, saved.readings, saved.floor_dbfs, saved.vibrator_db_hl)
            exam = cls.from_log(saved.request, card, saved.seed, saved.log, saved.priors, saved.policy)
            exam.move_on()
        except (ValueError, TypeError, LookupError, msgspec.MsgspecError) as error:
            raise ExamError(f"that is not a saved exam: {error}") from None
        exam.version, exam._presenter.calibrated = saved.version, saved.calibrated
        exam._presenter.dose |= saved.dose
        for held in saved.held:
            exam.next_trial()
            exam.answer(held)
        return exam

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[str]]:
        return type(self).from_json, (self.to_json(),)

    def __repr__(self) -> str:
        at = self.progress()
        doing = f"at the {at.ear} ear's {at.stage}" if at else "finished"
        return f"<Exam: {' and '.join(self.request.ears)}, {self.answers} answers, {doing}>"

    def next_trial(self) -> Trial | None:
        """The sound to play now, or None when the exam is over. It stays the same until it is answered."""
        if self._trial:
            return self._trial
        if not (step := self._pulse.tracker.sweep if self._pulse else self.next_step()):
            return None
        preview, seed = None if self._pulse else self._previews.before(step), [self.seed, self._turn, 1]
        if isinstance(step, Question):
            self._trial = QuestionTrial(step, self._presenter, self.limits, preview, seed)
        else:
            self._pulse = PulseTrial(self._pulse, step, self._presenter, self.limits, preview, seed)
            self._trial = self._pulse
        return self._trial

    def answer(
        self,
        heard: bool,
        response_s: float = NOMINAL_RESPONSE_S,
        room_db_spl: Mapping[int, float] | None = None,
    ) -> None:
        """Whether the listener heard the beeps in the trial that `next_trial` gave, and how long they took.

        `room_db_spl` has octave-band levels outside the earphones during the judged sound, by Hz.
        """
        if not isinstance(heard, bool | np.bool_):
            raise ExamError(f"an answer is True or False, not {heard!r}")
        if not (isinstance(response_s, int | float | np.number) and 0 <= response_s <= _LONGEST_RESPONSE_S):
            raise ExamError(f"response_s is from 0 to {_LONGEST_RESPONSE_S:g} seconds, not {response_s!r}")
        try:
            room = None if room_db_spl is None else from_bands(room_db_spl)
        except (ValueError, TypeError, AttributeError) as error:
            raise ExamError(f"room_db_spl cannot be used: {error}") from None
        trial = self._waiting_trial()
        if trial.preview:  # only an answer shows that it was played
            self.take_in([Previewed(trial.preview)])
        self._trial = None
        if isinstance(trial, QuestionTrial):
            spoilt = self.room.spoils(room)
            self.record(Answered(trial.question, bool(heard), float(response_s), room=room, spoilt=spoilt))
        elif isinstance(trial, PulseTrial):
            trial.tracker.tell(bool(heard))
            if trial.tracker.ending:
                self.record(Tracked(trial.tracker.sweep, trial.tracker.held))

    def _waiting_trial(self) -> Trial:
        if not self._trial:
            why = "call next_trial() first" if self.stage else "the exam is over"
            raise ExamError(f"there is no trial to answer: {why}")
        return self._trial

    def record(self, entry: Entry) -> None:
        super().record(entry)
        self._trial = self._pulse = None

    def too_loud(self) -> None:
        """In place of an answer, if the listener stopped the sound. Later sounds near it will be softer."""
        trial = self._waiting_trial()
        self.record(self.quieter_than(trial.ear, trial.sounds))

    def lower_ceiling(self, tone_ceiling: float | None = None, noise_ceiling: float | None = None) -> None:
        """For a listener who finds it too loud. A trial that is waiting for its answer is withdrawn."""
        now = self.limits.ceiling
        try:
            lowered = now.changed(tone_ceiling, noise_ceiling)
        except ValueError as error:
            raise ExamError(str(error)) from None
        if lowered.exceeds(now):
            raise ExamError("a ceiling can only be lowered: start a new exam for a higher one")
        self.record(CeilingChanged(lowered))

    def finish(self) -> None:
        """End now, with what the answers so far support."""
        if self.stage:
            self.record(FinishedEarly())

    def belief(self, ear: Ear) -> Curve | None:
        """The chance that each frequency is dead, or None until the robust method has come to this ear."""
        if ear not in self._courses:
            raise ExamError(f"the exam does not test a {ear!r} ear")
        return self._courses[ear].now().chance_dead

    def result(self) -> ExamRecord:
        """The record that `edgetone show --json` prints. An ear has no outcome until it is done."""
        return flagged(self.record_as("running" if self.stage else "finished"))

    def record_as(self, state: ExamState) -> ExamRecord:
        """Before its flags and plan, which depend on the patient's history."""
        request, earphone, now = self.request, self.limits.calibration.earphone, edgetone.__version__
        stops = sum(isinstance(entry, TooLoud) and not entry.earlier for entry in self.log)
        unread = self.room.missed
        met = {"upgraded": self.version != now, "room_unread": unread, "too_loud": stops}
        figures = {"began": self.version, "now": now, "unread": unread, "stops": stops}
        return ExamRecord(
            exam="",
            patient=request.patient,
            state=state,
            method=request.method,
            simulated=False,
            duration_s=round(self.duration_s, 1),
            ears=self.results(stopped=state == "stopped"),
            tests=request.tests,
            intake=request.intake,
            ceiling=self.limits.ceiling,
            earphone=earphone.name,
            coupler=earphone.coupler,
            dose_percent=round(100 * max(self._presenter.dose[ear] for ear in EARS), 2),
            warnings=tuple(words.note(code, figures) for code, is_met in met.items() if is_met),
            version=now,
            study=request.study,
            visit=request.visit,
            seed=self.seed,
            finished_early=any(isinstance(entry, FinishedEarly) for entry in self.log),
            untested=request.untested,
            priors=self.priors,
            policy=self.policy,
            uncomfortable=request.uncomfortable,
            comfort=self.limits.comfort,
            room_db_spl=self.room.overall_db_spl,
        )
