"""An exam in progress: the procedure, its log and its dose, kept in step.

An entry is committed first and used second, so the procedure never knows an answer that the log does not.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from dsp.calibration import simulated_readings
from dsp.dose import daily_fraction
from dsp.gate import Gate
from dsp.render import Renderer
from dsp.sound import Sound
from dsp.stimuli import EARS, Ceiling, Ear
from edgetone import Exam, __version__
from edgetone.advice.plan import flagged
from edgetone.records.request import ExamRequest
from edgetone.records.result import ExamRecord, ExamState, Task
from edgetone.sounds.steps import Answered, BreakTaken, CeilingChanged, Entry, OwnEntry, Tracked
from firmware_app.appliance import clock
from firmware_app.appliance.resuming import Standing
from firmware_app.appliance.upkeep import calibration_from
from firmware_app.store.file import Damage
from firmware_app.store.rows import Held, LogLine, Noted, Opened, Stamp, StoredCalibration
from firmware_app.store.store import Store

DOSE_PAUSES = (0.5, 1.0)
"""Shares of the daily limit. The technician may go on past the first, and never past the second."""
_ANSWERS_A_SNAPSHOT = 8
"""More would slow a resume, and fewer would wear the card."""


class Hold(Exception):
    """The exam must pause. The text tells the technician why."""


class Logbook:
    """What a log says beside the procedure's entries: how the exam went at the bedside."""

    def __init__(self, opened: Opened, lines: Sequence[LogLine] = ()) -> None:
        self.opened = opened
        self.answers = 0
        self.ceiling = opened.request.ceiling
        self.technician_answers = opened.request.technician_answers
        self.seen = Stamp(opened.started_at)
        self.warnings = list(opened.warnings)
        self._by_technician = 0
        self._objections = 0
        for line in lines:
            self.count(line)

    def count(self, line: LogLine) -> None:
        match line:
            case Answered():
                self.answers += 1
                self._by_technician += line.by == "technician"
            case CeilingChanged():
                self.ceiling = line.ceiling
            case Stamp():
                self.seen = line
            case Noted("warning"):
                self.warnings.append(line.text)
            case Noted("both_buttons"):
                self._objections += 1
            case Noted("technician_answers" | "patient_answers"):
                self.technician_answers = line.event == "technician_answers"

    def stamped(self, record: ExamRecord, number: int, dose: dict[Ear, float]) -> ExamRecord:
        """The procedure's record, with what only the appliance knows."""
        opened, warnings = self.opened, [*self.warnings, *record.warnings]
        if self._by_technician:
            warnings.append(
                f"The technician entered {self._by_technician} of the {self.answers} answers for the patient."
            )
        if self._objections:
            times = "once" if self._objections == 1 else f"{self._objections} times"
            warnings.append(f"The patient stopped the sound {times}, by pressing both buttons.")
        return replace(
            record,
            exam=str(number),
            simulated=opened.simulated,
            started_at=opened.started_at,
            calibrated_at=opened.calibration.calibrated_at,
            dose_percent=round(100 * max(dose.values()), 2),
            warnings=tuple(warnings),
            clinic=opened.clinic,
            box=opened.box,
            clock_wrong=opened.clock_wrong,
        )


def _rebuilt(opened: Opened, lines: Sequence[LogLine]) -> Exam:
    entries = (line for line in lines if isinstance(line, Entry))
    procedure = Exam.from_log(opened.request, calibration_from(opened.calibration), opened.seed, entries)
    procedure.version = opened.version
    return procedure


class WorkAhead:
    """What an exam does while a sound plays, on a thread of its own so that no light or button waits.

    It works out what either answer would lead to, and keeps a snapshot for a restart. Neither is needed.
    The exam belongs to one thread at a time: to this one from `start` until it is `stopped`.
    """

    def __init__(self, exam: Exam, snapshot: Path) -> None:
        self._exam, self._snapshot = exam, snapshot
        self._saved_at = exam.answers
        self._stop = threading.Event()
        self._thread: threading.Thread | None = None
        with suppress(OSError):
            exam.offer(snapshot.read_bytes())

    def start(self, in_real_time: bool) -> None:
        self.stopped()
        self._stop.clear()
        self._thread = threading.Thread(target=self._work, args=[in_real_time], name="ahead", daemon=True)
        self._thread.start()

    def stopped(self) -> Exam:
        if self._thread:
            self._stop.set()
            self._thread.join()
        return self._exam

    def _work(self, in_real_time: bool) -> None:
        exam = self._exam
        if exam.answers >= self._saved_at + _ANSWERS_A_SNAPSHOT and (snapshot := exam.snapshot()):
            self._saved_at = exam.answers
            with suppress(OSError):
                self._snapshot.touch(0o600)
                self._snapshot.write_bytes(snapshot)
        while in_real_time and not self._stop.is_set() and exam.work_ahead():
            pass


class OpenExam:
    """`record` and `progress` are as of the last `refresh`. The patient was last told about `instructed`,
    and the exam last paused for a remark when it had `remarked_after` answers."""

    def __init__(
        self, store: Store, opened: Opened, lines: Sequence[LogLine], file: Callable[[], int]
    ) -> None:
        """`file` gives the exam's number. It is called once the procedure has taken the request."""
        self.opened = opened
        self._ahead = WorkAhead(_rebuilt(opened, lines), store.snapshot_path)
        self._entries_stored = len(self.procedure.log)
        self.procedure.move_on()
        self.renderer = Renderer(self.procedure.limits.calibration)
        self.gate = Gate(self.procedure.limits.calibration, self.procedure.limits.comfort)
        self.number = file()
        self.logbook = Logbook(opened, lines)
        self.rng = np.random.default_rng([opened.seed, len(lines)])
        self.instructed: Task | None = None
        self.remarked_after = -1
        self.dose_spent = False
        self._store = store
        self._dose_warned = False
        self.look_up_patient()
        self.refresh()

    @classmethod
    def begin(cls, store: Store, opened: Opened, remember: Ceiling | None) -> "OpenExam":
        seen = clock.stamp()
        return cls(store, opened, [seen], lambda: store.begin(opened, seen, remember=remember))

    @classmethod
    def reopen(cls, store: Store, number: int) -> "OpenExam":
        return cls(store, *store.log(number), lambda: number)

    @property
    def procedure(self) -> Exam:
        return self._ahead.stopped()

    def work_ahead(self, in_real_time: bool) -> None:
        self._ahead.start(in_real_time)

    @property
    def standing(self) -> Standing:
        return _standing(self.number, self.record.patient, self.logbook, parked=False)

    def commit(self, *lines: LogLine, remember: Ceiling | None = None) -> None:
        """The presses of a sweep must not hold its sound up, so they reach the disk with the sweep itself."""
        if any(isinstance(line, Answered | Tracked | BreakTaken) for line in lines):
            lines = (*lines, clock.stamp())
        self._store_ends()
        self._store.append(self.number, *lines, remember=remember, durable=not isinstance(lines[0], Held))
        for line in lines:
            self.logbook.count(line)
        self.stale |= not isinstance(lines[0], Held)

    def tell(self, *lines: LogLine, remember: Ceiling | None = None) -> None:
        self.commit(*lines, remember=remember)
        for line in lines:
            if isinstance(line, Entry):
                self.procedure.record(line)
        self.gate.comfort = self.procedure.limits.comfort

    def _store_ends(self) -> None:
        """What the stages have found can be worked out again, so it waits for the next answer's sync."""
        log = self.procedure.log
        if ends := [entry for entry in log[self._entries_stored :] if isinstance(entry, OwnEntry)]:
            self._store.append(self.number, *ends, durable=False)
        self._entries_stored = len(log)

    def refresh(self) -> None:
        self._store_ends()
        self.record, self.progress, self.stale = self.record_as("running"), self.procedure.progress(), False

    def record_as(self, state: ExamState) -> ExamRecord:
        record = self.logbook.stamped(self.procedure.record_as(state), self.number, self._dose)
        return flagged(self._store.amended(record), self._earlier)

    def look_up_patient(self) -> None:
        """The day's dose and the earlier audiograms, which a move or a void may have changed."""
        self._dose = self._store.exposure(self.number, clock.today())
        self._earlier = self._store.earlier(self._store.summary(self.number))
        self.dose_spent = False

    def permit(self, sound: Sound) -> dict[Ear, float]:
        """The dose that this sound would add, unless the exam must pause first."""
        dose = daily_fraction(sound)
        after = {ear: self._dose[ear] + dose[ear] for ear in EARS}
        half, whole = DOSE_PAUSES
        if max(after.values()) > whole:
            self.dose_spent = True
            raise Hold("The noise dose has reached the whole daily limit. Stop, and test on another day.")
        if max(after.values()) > half and not self._dose_warned:
            self._dose_warned = True
            raise Hold("The noise dose has reached half the daily limit. Give a rest, then resume or stop.")
        return dose

    def book(self, dose: dict[Ear, float]) -> None:
        """A sound counts whole from its start, even if it is then cut short or the daemon is killed."""
        self._store.add_exposure(self.number, clock.today(), dose)
        self._dose = {ear: self._dose[ear] + dose[ear] for ear in EARS}


def stored_standing(store: Store, number: int, parked: bool) -> Standing:
    summary = store.summary(number)
    try:
        return _standing(number, summary.patient, Logbook(*store.log(number)), parked)
    except Damage:
        answers = sum(isinstance(line, Answered) for line in store.salvage(number)[1])
        return Standing(number, summary.patient, summary.started_at, answers, clock.stamp(), None, parked)


def salvaged_record(store: Store, number: int, why: str) -> tuple[ExamRecord, int]:
    """A stopped exam whose stage in hand cannot be scored: the stages that ended, and the answers left.

    A parked one keeps what had been found when it was set aside.
    """
    with suppress(Damage):
        if parked := store.result(number):
            warnings = (*parked[0].warnings, f"{why} It was ended as it stood when it was parked.")
            return replace(parked[0], state="stopped", warnings=warnings), parked[1]
    opened, lines = store.salvage(number)
    answers = [line for line in lines if isinstance(line, Answered)]
    if opened is None:
        summary = store.summary(number)
        card = StoredCalibration("HDA200", "", simulated_readings(), -140, "", "", {}, 0)
        ears = tuple(ear for ear in EARS if any(each.question.trial.ear == ear for each in answers))
        request = ExamRequest(summary.patient, ears or EARS, summary.method)
        opened = Opened(request, 0, card, summary.simulated, summary.started_at, __version__, ())
    procedure = _rebuilt(opened, [])
    procedure.salvage(line for line in lines if isinstance(line, Entry))
    dose = store.exposure(number, opened.started_at[:10])
    record = Logbook(opened, lines).stamped(procedure.record_as("stopped"), number, dose)
    warning = f"{why} It was ended with its answers and the stages that it had finished: repeat the exam."
    record = store.amended(replace(record, warnings=(*record.warnings, warning)))
    return flagged(record, store.earlier(record)), len(answers)


def _standing(number: int, patient: str, logbook: Logbook, parked: bool) -> Standing:
    opened = logbook.opened
    return Standing(
        number, patient, opened.started_at, logbook.answers, logbook.seen, opened.calibration, parked
    )
