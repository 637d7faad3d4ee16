"""The socket's messages. Each is a four-byte length, big-endian, and then `[VERSION, message]` in msgpack.

A client sends a request and gets one reply, or `Refusal`. After `Watch` it gets a `Status` at every
change, and only the latest if it reads slowly. This module imports no numpy, so that clients start fast.
"""

import struct
from typing import Any, Literal, TypeVar, cast

import msgpack
import msgspec
from msgspec import Struct

from dsp.earphones import Reading
from dsp.stimuli import Ceiling, Ear
from edgetone.records.audiogram import Audiograms, Origin
from edgetone.records.request import ExamRequest, Test
from edgetone.records.result import ExamRecord, ExamSummary, Progress, Task, plain_number

VERSION = 1
DEFAULT_SOCKET = "/run/edgetone/control.sock"
HEADER = struct.Struct(">I")
MAX_REQUEST_BYTES = 256 * 1024
MAX_REPLY_BYTES = 8 * 1024 * 1024
RESTORE_CHUNK_BYTES = 192 * 1024


class ProtocolError(ValueError):
    """Bytes that are not a message of this version."""


class Message(Struct, frozen=True, tag=True):
    pass


# Requests. Those that name no reply get the new `Status`, once the change is stored and in force.


class GetStatus(Message, frozen=True):
    """The `Status` without its `record`."""


class Watch(Message, frozen=True):
    """A `Status` now and at every change, with its `record`. The connection carries nothing else."""


class Start(Message, frozen=True):
    """A ceiling above the default, or above the patient's lowered one, needs `confirmed`.

    A level that is left at the default gives way to the lowered one, unless the ceiling is `exact_ceiling`.
    After a failed daily check an exam needs `override_check`, and its record says so.
    """

    request: ExamRequest
    confirmed: bool = False
    override_check: bool = False
    exact_ceiling: bool = False


class Pause(Message, frozen=True):
    pass


class Resume(Message, frozen=True):
    """Go on after a pause, a wait for instructions or a mended fault, or take up the parked `exam`.

    `Unfinished.resume` says when the `patient` must be named. One that is named must be the exam's.
    """

    patient: str | None = None
    exam: str | None = None
    override_check: bool = False


class Park(Message, frozen=True):
    """Set the open exam aside, and free the appliance for another patient."""


class Skip(Message, frozen=True):
    """Leave the ear under test, with what its answers support, and go on to the other."""


class Finish(Message, frozen=True):
    """End the open exam, or the parked `exam`, with what the answers so far support."""

    exam: str | None = None


class Stop(Message, frozen=True):
    """Silence at once. An exam ends as `stopped`, and keeps its answers."""


class SetCeiling(Message, frozen=True):
    """Any rise needs `confirmed`. A lowered ceiling applies at once, and is remembered for the patient."""

    ceiling: Ceiling
    confirmed: bool = False


class TooLoud(Message, frozen=True):
    """Pause, and keep sounds like the last one softer, in this exam and in the patient's later ones."""


class GetCeilingCost(Message, frozen=True):
    """`CeilingCost`: what the open exam would lose under this ceiling. Nothing changes."""

    ceiling: Ceiling


class RepeatStage(Message, frozen=True):
    ear: Ear
    stage: Test


class EnterAnswer(Message, frozen=True):
    """The technician answers for the patient. `question` is the `Status.question` that is open."""

    question: int
    heard: bool


class SetTechnicianAnswers(Message, frozen=True):
    enabled: bool


class ListExams(Message, frozen=True):
    """`Exams`, newest first. `search` is any part of a patient ID, and `patient` a whole one."""

    search: str = ""
    patient: str | None = None
    limit: int = 200
    offset: int = 0
    study: str | None = None
    visit: str | None = None


class GetExam(Message, frozen=True):
    """`OneExam`."""

    exam: str


class ReadExams(Message, frozen=True):
    """`ExamPage`: ended exams numbered above `after`, oldest first. The dates are ISO 8601."""

    after: int = 0
    study: str | None = None
    since: str | None = None
    until: str | None = None


class Move(Message, frozen=True):
    """File an exam under the right ID. The dose and the remembered ceiling follow. Replies `OneExam`."""

    exam: str
    to: str
    by: str
    reason: str


class Void(Message, frozen=True):
    """Mark an ended exam as not to be used. It stays stored, and its dose still counts. Replies `OneExam`."""

    exam: str
    by: str
    reason: str


class Comment(Message, frozen=True):
    """Add a typed comment to any exam. Replies `OneExam`."""

    exam: str
    text: str
    by: str = ""


class GetPatient(Message, frozen=True):
    """`Patient`."""

    patient: str


class DeletePatient(Message, frozen=True):
    """`Deleted`."""

    patient: str


class Calibrate(Message, frozen=True):
    """Store a calibration, with the card and mixer as they are now. Replies `Calibrations`.

    Readings that differ widely from those in force, or between the ears, need `confirm_change`.
    """

    earphone: str
    coupler: str | None
    readings: tuple[Reading, ...]
    floor_dbfs: float | None = None
    confirm_change: bool = False


class CalibrateVibrator(Message, frozen=True):
    """Add to the calibration in force what a full-scale sine gives, by frequency. Replies `Calibrations`."""

    full_scale_db_hl: dict[int, float]


class CalibrateMicrophone(Message, frozen=True):
    """Add the microphone, in a steady noise that the meter beside it is reading. Replies `Calibrations`.

    `response_db` is how much too high it reads in each octave, by its maker's file.
    """

    response_db: tuple[float, ...]
    meter_dba: float


class ListCalibrations(Message, frozen=True):
    """`Calibrations`."""


class PlayReference(Message, frozen=True):
    """A steady tone for the sound level meter, until `Stop`, another tone, or `duration_s` has passed.

    With no `ear`, it is for the vibrator.
    """

    ear: Ear | None
    freq_hz: float
    level_dbfs: float
    duration_s: float = 60.0


class Practise(Message, frozen=True):
    """One calibrated turn at a task, outside any exam and under the `patient`'s ceiling and daily dose.

    No ID is stored, but the dose is added to that of the patient's next exam on that day.
    `Status.practice` follows it. With no `task` it is the practice's loudest sound, and takes no answer.
    """

    ear: Ear
    task: Task | None
    level_db_hl: float
    freq_hz: float = 500.0
    present: bool = True
    patient: str | None = None


class PressKey(Message, frozen=True):
    """A key of the patient's, each time that it strikes or repeats, where the buttons are a keyboard."""

    button: Literal["yes", "no"]


class StartCheck(Message, frozen=True):
    """Begin the daily check, which `Status.check` then follows. `Stop` abandons it, and nothing is logged."""

    examiner: str = ""


class AnswerCheck(Message, frozen=True):
    """One of the `answers` of the step with this `number`. The last step's answer logs the check."""

    number: int
    answer: str


class PlayCheck(Message, frozen=True):
    """Three calibrated pulses at a comfortable level."""

    ear: Ear


class SetLights(Message, frozen=True):
    """All the lights on, or all off."""

    on: bool


class LogCheck(Message, frozen=True):
    """Store a daily check that was done in some other way: whether each named item passed."""

    items: dict[str, bool]
    examiner: str = ""


class Diagnose(Message, frozen=True):
    """`Diagnosis`."""


class ReadBackup(Message, frozen=True):
    """`BackupChunk`. Offset 0 takes a consistent copy, which this connection then reads on from."""

    offset: int = 0
    even_if_damaged: bool = False


class Restore(Message, frozen=True):
    """A backup in order, on one connection, `RESTORE_CHUNK_BYTES` at a time. Each part gets `Restored`.

    After the last, the backup is checked, and adds to the database what is missing or damaged there.
    """

    offset: int
    data: bytes
    total_bytes: int
    even_if_damaged: bool = False


Request = (
    GetStatus | Watch | Start | Pause | Resume | Stop | Park | Skip | Finish | SetCeiling | GetCeilingCost
    | RepeatStage | EnterAnswer | SetTechnicianAnswers | ListExams | GetExam | ReadExams | Move | Void
    | Comment | GetPatient | DeletePatient | Calibrate | ListCalibrations | PlayReference | Practise
    | PressKey | StartCheck | AnswerCheck | PlayCheck | SetLights | LogCheck | Diagnose | ReadBackup | Restore
    | TooLoud | CalibrateVibrator | CalibrateMicrophone
)  # fmt: skip

# Replies


class CalibrationSummary(Struct, frozen=True):
    """`lowest_db_hl` is the highest, over ears and frequencies, of the lowest level that can be played."""

    earphone: str
    coupler: str
    calibrated_at: str
    card: str
    lowest_db_hl: float
    overdue: bool
    vibrator: bool = False
    microphone: bool = False


class RoomNow(Struct, frozen=True):
    """`lowest_db_hl` has, by frequency, the lowest threshold that the earphones can measure in this noise."""

    level_dba: int
    typed: bool
    lowest_db_hl: dict[int, int]


class Health(Struct, frozen=True):
    """`presses` counts each button's presses since the daemon started. `problems` is all that is wrong.

    `last_check` puts the last daily check into words. While `check_failed`, exams need `override_check`.
    `cannot_start` is empty, or says why no exam could start, whatever is confirmed.
    `keyboard`: the patient's keys are to be sent as `PressKey`.
    """

    calibration: CalibrationSummary | None = None
    checked_at: str | None = None
    check_passed: bool = False
    checked_today: bool = False
    has_lights: bool = False
    presses: dict[Literal["yes", "no"], int] = {}
    problems: tuple[str, ...] = ()
    check_failed: bool = False
    last_check: str = ""
    cannot_start: str = ""
    keyboard: bool = False
    room: RoomNow | None = None


class Unfinished(Struct, frozen=True):
    """An exam that is open or parked. `why` is a sentence on a `resume` that is not `freely`."""

    exam: str
    patient: str
    started_at: str
    answers: int
    resume: Literal["freely", "with_id", "never"] = "freely"
    why: str = ""


class CheckStep(Struct, frozen=True):
    """A step of the daily check, out of `steps`. The daemon plays its sound and works the lights.

    The answer `again`, where it is offered, repeats the sound. A step with no `answers` waits for a
    press on the patient's box, and moves on by itself.
    """

    number: int
    steps: int
    question: str
    answers: tuple[str, ...]


class DailyCheck(Struct, frozen=True):
    """`step` is None once the check is logged. `faults` then has each item's, or "" where it passed."""

    step: CheckStep | None
    faults: dict[str, str] = {}
    passed: bool = False
    verdict: str = ""


class PracticeTurn(Struct, frozen=True):
    """`heard` is the answer to a question, and `held` says for each pulse of a sweep whether YES was down."""

    state: Literal["sounding", "asking", "done", "stopped"]
    heard: bool | None = None
    held: tuple[bool, ...] = ()


class Site(Struct, frozen=True):
    """From the settings: the names for a report, and the folder of the clinic's own instruction cards."""

    clinic: str = ""
    box: str = ""
    instructions_dir: str = ""
    contact: str = ""


class Status(Message, frozen=True):
    """`exam`, `answers` and `record` stay with the last exam once the daemon is idle again.

    `instructing`: a guided exam is paused so that the patient can be told about `progress.task`.
    `question` numbers the open answer window, and is None outside one.
    `open` is the exam that holds the appliance. `check` is the daily check under way, or just logged.
    """

    state: Literal["idle", "running", "paused", "fault"]
    exam: str | None = None
    answers: int = 0
    message: str = ""
    simulated: bool = False
    instructing: bool = False
    technician_answers: bool = False
    question: int | None = None
    progress: Progress | None = None
    health: Health = Health()
    record: ExamRecord | None = None
    open: Unfinished | None = None
    parked: tuple[Unfinished, ...] = ()
    check: DailyCheck | None = None
    practice: PracticeTurn | None = None
    site: Site = Site()


Confirmation = Literal["confirmed", "confirm_change", "override_check", "patient"]


class Refusal(Message, frozen=True):
    """`needs` names the field of the request that would lift it: a yes, or for `patient` the typed ID.

    `question` is what to ask the technician for it, once `message` and the lines of `details` are shown.
    """

    message: str
    needs: Confirmation | None = None
    question: str = ""
    details: tuple[str, ...] = ()


class CeilingCost(Message, frozen=True):
    """A sentence for each thing that could no longer be measured. With none, nothing is lost."""

    costs: tuple[str, ...]


class Exams(Message, frozen=True):
    exams: tuple[ExamSummary, ...]
    total: int


class OneExam(Message, frozen=True, tag="Exam"):
    record: ExamRecord


class ExamPage(Message, frozen=True):
    """`after` is for the next `ReadExams`, and None at the end. `damaged` exams could not be read."""

    records: tuple[ExamRecord, ...]
    after: int | None
    damaged: tuple[str, ...] = ()


class Patient(Message, frozen=True):
    """`ceiling` is the lowered one that this patient's exams start from, if there is one.

    `audiograms` are each ear's latest that may be reused, and `origins` their own dates and sources.
    `bone` and `air_bone_gap_ears` are remembered by ear. All four are named as in an exam's request.
    """

    exams: int
    ceiling: Ceiling | None
    audiograms: Audiograms = {}
    origins: dict[Ear, Origin] = {}
    bone: Audiograms = {}
    air_bone_gap_ears: tuple[Ear, ...] = ()


class Deleted(Message, frozen=True):
    """`found`: the ID was stored at all. `uncleaned` names damaged copies of the database that keep it.

    `other_spellings` are IDs that differ only in their capitals. Their exams were kept.
    """

    exams: int
    found: bool = True
    uncleaned: tuple[str, ...] = ()
    other_spellings: tuple[str, ...] = ()


class Calibrations(Message, frozen=True):
    """Newest first; the first is in force."""

    history: tuple[CalibrationSummary, ...]


Part = Literal[
    "daemon", "card", "pins", "tables", "calibration", "disk", "clock", "database", "last fault",
    "daily check", "microphone",
]  # fmt: skip


class Finding(Struct, frozen=True):
    part: Part
    ok: bool
    detail: str
    remedy: str = ""


class Diagnosis(Message, frozen=True):
    """All that `doctor` shows. A client adds nothing, unless the daemon cannot be reached."""

    findings: tuple[Finding, ...]


class BackupChunk(Message, frozen=True):
    data: bytes
    total_bytes: int


class Restored(Message, frozen=True):
    """Once `done`: how many `exams` the database now has, and the file that keeps it if it was damaged.

    `carried_over`: it still knew whose every exam was, so no lowered ceiling, dose or correction is lost.
    Of the backup's exams, some were `added` (and `renumbered`, if their numbers were taken), some `updated`
    a copy that was damaged or behind, some had been `erased`, and some `differ` from the copy that stays.
    Some exams were `deleted_elsewhere`, on the box that made the backup, and stay here all the same.
    """

    done: bool
    exams: int = 0
    kept_as: str = ""
    carried_over: bool = False
    added: int = 0
    renumbered: bool = False
    updated: int = 0
    erased: int = 0
    differ: int = 0
    deleted_elsewhere: int = 0


Reply = (
    Status | Refusal | CeilingCost | Exams | OneExam | ExamPage | Patient | Deleted | Calibrations
    | Diagnosis | BackupChunk | Restored
)  # fmt: skip

_Confirmable = TypeVar("_Confirmable", bound=Message)


def confirming(request: _Confirmable, needs: Confirmation, given: bool | str = True) -> _Confirmable:
    """The request again, with what its refusal `needs`."""
    return msgspec.structs.replace(request, **{needs: given})


def encode(message: Request | Reply) -> bytes:
    plain = msgspec.to_builtins(message, builtin_types=(bytes,), str_keys=True, enc_hook=plain_number)
    body: bytes = msgpack.packb([VERSION, plain])
    return HEADER.pack(len(body)) + body


def body_size(header: bytes, limit_bytes: int) -> int:
    size: int = HEADER.unpack(header)[0]
    if size > limit_bytes:
        raise ProtocolError(f"a message is {limit_bytes} bytes at most")
    return size


def decode_request(body: bytes) -> Request:
    return cast(Request, _decode(body, Request))


def decode_reply(body: bytes) -> Reply:
    return cast(Reply, _decode(body, Reply))


def _decode(body: bytes, kind: Any) -> object:
    try:
        version, message = msgspec.convert(msgpack.unpackb(body), tuple[int, dict[str, Any]])
        if version == VERSION:
            return msgspec.convert(message, kind, builtin_types=(bytes,), str_keys=True)
    except (ValueError, TypeError, msgspec.ValidationError, msgpack.UnpackException) as error:
        raise ProtocolError(f"not a valid message: {error}") from None
    raise ProtocolError(
        f"the other end speaks protocol {version}, not {VERSION}: restart both after an upgrade"
    )
