"""The socket's messages. Each is a four-byte length, big-endian, and then `[VERSION, message]` in msgpack.

A client sends a request and gets one reply, or `Refusal`. After `Watch` it gets a `Status` at every
change, and only the latest if it reads slowly. This module imports no numpy, so that clients start fast.
"""

import struct
from typing import Any, Literal, cast

import msgpack
import msgspec
from msgspec import Struct

from dsp.readings import Reading
from dsp.stimuli import Ceiling, Ear
from firmware_app.records.request import ExamRequest, Test
from firmware_app.records.result import ExamRecord, ExamSummary, Progress

VERSION = 1
DEFAULT_SOCKET = "/run/edgetone/control.sock"
HEADER = struct.Struct(">I")
MAX_REQUEST_BYTES = 256 * 1024
MAX_REPLY_BYTES = 8 * 1024 * 1024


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
    """A ceiling above the default needs `confirmed`."""

    request: ExamRequest
    confirmed: bool = False


class Pause(Message, frozen=True):
    pass


class Resume(Message, frozen=True):
    """Go on after a pause, a wait for instructions or a mended fault."""


class Stop(Message, frozen=True):
    """Silence at once. An exam ends as `stopped`, and keeps its answers."""


class SetCeiling(Message, frozen=True):
    """A rise above the default needs `confirmed`. A lowered ceiling is remembered for the patient."""

    ceiling: Ceiling
    confirmed: bool = False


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


class GetExam(Message, frozen=True):
    """`Exam`."""

    exam: str


class GetPatient(Message, frozen=True):
    """`Patient`."""

    patient: str


class DeletePatient(Message, frozen=True):
    """`Deleted`."""

    patient: str


class Calibrate(Message, frozen=True):
    """Store a calibration, with the card and mixer as they are now. Replies `Calibrations`."""

    earphone: str
    coupler: str | None
    readings: tuple[Reading, ...]
    floor_dbfs: float | None = None


class ListCalibrations(Message, frozen=True):
    """`Calibrations`."""


class PlayReference(Message, frozen=True):
    """A steady tone for the sound level meter, until `Stop`, another tone, or `duration_s` has passed."""

    ear: Ear
    freq_hz: float
    level_dbfs: float
    duration_s: float = 60.0


class PlayCheck(Message, frozen=True):
    """Three calibrated pulses at a comfortable level, for the daily check."""

    ear: Ear


class SetLights(Message, frozen=True):
    """For the daily check: all the lights on, or all off."""

    on: bool


class LogCheck(Message, frozen=True):
    """Store a daily check: whether each named item passed."""

    items: dict[str, bool]
    examiner: str = ""


class Diagnose(Message, frozen=True):
    """`Diagnosis`."""


class ReadBackup(Message, frozen=True):
    """`BackupChunk`. Offset 0 takes a consistent copy, which this connection then reads on from."""

    offset: int = 0


Request = (
    GetStatus | Watch | Start | Pause | Resume | Stop | SetCeiling | RepeatStage | EnterAnswer
    | SetTechnicianAnswers | ListExams | GetExam | GetPatient | DeletePatient | Calibrate | ListCalibrations
    | PlayReference | PlayCheck | SetLights | LogCheck | Diagnose | ReadBackup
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


class Health(Struct, frozen=True):
    """`presses` counts each button's presses since the daemon started, for the daily check."""

    calibration: CalibrationSummary | None = None
    checked_at: str | None = None
    check_passed: bool = False
    checked_today: bool = False
    has_lights: bool = False
    presses: dict[Literal["yes", "no"], int] = {}
    problems: tuple[str, ...] = ()


class Status(Message, frozen=True):
    """`exam`, `answers` and `record` stay with the last exam once the daemon is idle again.

    `instructing`: a guided exam is paused so that the patient can be told about `progress.task`.
    `question` numbers the open answer window, and is None outside one.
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


class Refusal(Message, frozen=True):
    message: str


class Exams(Message, frozen=True):
    exams: tuple[ExamSummary, ...]
    total: int


class Exam(Message, frozen=True):
    record: ExamRecord


class Patient(Message, frozen=True):
    """`ceiling` is the lowered one that this patient's exams start from, if there is one."""

    exams: int
    ceiling: Ceiling | None


class Deleted(Message, frozen=True):
    exams: int


class Calibrations(Message, frozen=True):
    """Newest first; the first is in force."""

    history: tuple[CalibrationSummary, ...]


class Finding(Struct, frozen=True):
    part: Literal["card", "pins", "tables", "calibration", "disk", "clock", "database"]
    ok: bool
    detail: str
    remedy: str = ""


class Diagnosis(Message, frozen=True):
    findings: tuple[Finding, ...]


class BackupChunk(Message, frozen=True):
    data: bytes
    total_bytes: int


Reply = Status | Refusal | Exams | Exam | Patient | Deleted | Calibrations | Diagnosis | BackupChunk


def plain_number(scalar: Any) -> object:
    """An `enc_hook` for msgspec, which does not know the scalars that numpy's sums leave in a result."""
    return scalar.item()


def encode(message: Request | Reply) -> bytes:
    plain = msgspec.to_builtins(message, builtin_types=(bytes,), enc_hook=plain_number)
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
            return msgspec.convert(message, kind, builtin_types=(bytes,))
    except (ValueError, TypeError, msgspec.ValidationError, msgpack.UnpackException) as error:
        raise ProtocolError(f"not a valid message: {error}") from None
    raise ProtocolError(
        f"the other end speaks protocol {version}, not {VERSION}: restart both after an upgrade"
    )
