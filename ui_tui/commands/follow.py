"""Following an exam to its end in plain lines, through pauses, faults and restarts of the daemon."""

import os
import select
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from edgetone.records.result import ExamRecord
from firmware_app.protocol import Finish, Park, Pause, Request, Resume, Skip, Status, Stop, TooLoud
from ui_tui import words
from ui_tui.client import Client, Connection, DaemonError, Refused, Unreachable
from ui_tui.commands.output import note
from ui_tui.keys import TICK_S, in_background, relaying_keys

RETRY_S = 0.5
ANSWERS_A_LINE = 5
_ROOM_STEP_DB = 6

_LEFT = ("finished", "stopped", "parked")
_LINES: dict[str, Request] = {
    "loud": TooLoud(),
    "stop": Stop(),
    "park": Park(),
    "skip": Skip(),
    "finish": Finish(),
}


class Narrator:
    """Says what has changed from one status to the next. `resume_with` is the key that ends a short pause."""

    def __init__(self, resume_with: str = "") -> None:
        self._resume_with = resume_with
        self._state: tuple[str, str] = ("running", "")
        self._place: object = None
        self._remark = self._said_in_pause = ""
        self._question: int | None = None
        self._room_dba = -_ROOM_STEP_DB
        self._cautioned: set[str] = set()

    def tell(self, status: Status) -> None:
        if (status.state, status.message) != self._state:
            self._state = (status.state, status.message)
            note(words.state_line(status))
            if status.state != "running":
                self._said_in_pause = status.message
                note(f"Waiting. {self._way_on(status)}")
        if (room := status.health.room) and abs(room.level_dba - self._room_dba) >= _ROOM_STEP_DB:
            self._room_dba = room.level_dba
            note(f"Room: {words.room(room)}.")
        if status.health.keyboard and status.question not in (None, self._question):
            self._question = status.question
            note("ANSWER: Y or N")
        if status.state == "running" and (progress := status.progress):
            place = (progress.ear, progress.stage, progress.practice, status.answers // ANSWERS_A_LINE)
            if place != self._place:
                self._place = place
                note(words.progress_line(progress))
            if progress.remark != self._remark and progress.remark not in self._said_in_pause:
                note(progress.remark)
            self._remark = progress.remark
        for caution in _cautions(status.record) if status.record else ():
            if caution not in self._cautioned:
                self._cautioned.add(caution)
                note(caution)

    def _way_on(self, status: Status) -> str:
        exam = status.open
        if exam is None or exam.resume == "freely":
            return f"To go on: {self._resume_with or 'edgetone resume'}"
        return f"{exam.why} Next: {words.next_command(exam, parked=False)}"

    def lost(self, error: Unreachable) -> None:
        if self._state[0] != "lost":
            self._state = ("lost", "")
            note(
                f"Lost contact: {error}\nEvery answer so far is stored. Waiting for the daemon to come back."
            )


def _cautions(record: ExamRecord) -> list[str]:
    advice = {ear: result.reliability.advice for ear, result in record.ears.items()}
    return [
        *(f"Warning: {warning}" for warning in record.warnings),
        *(f"Advice, {ear} ear: {text}" for ear, text in advice.items() if text),
    ]


def follow(daemon: Client, exam: str, narrator: Narrator) -> ExamRecord:
    """The exam once it is finished, stopped or parked. Raises `Unreachable` if the daemon goes away."""
    with Connection(daemon.path) as connection:
        for status in connection.watch():
            if _has_ended(exam, status):
                break
            narrator.tell(status)
    return daemon.get_exam(exam)


def _has_ended(exam: str, status: Status) -> bool:
    if status.exam is None:
        return status.state != "fault"  # A daemon that cannot read its database knows of no exam.
    return status.open is None or status.open.exam != exam


def follow_through_restarts(daemon: Client, exam: str, narrator: Narrator) -> ExamRecord:
    while True:
        try:
            record = follow(daemon, exam, narrator)
            if record.state in _LEFT:
                return record
        except Unreachable as error:
            narrator.lost(error)
        time.sleep(RETRY_S)


@contextmanager
def taking_keys(daemon: Client, keyboard: bool) -> Iterator[Narrator]:
    """Lets the technician steer the exam from this terminal. With `keyboard`, it is the patient's too."""
    if keyboard:
        note("The patient answers with Y and N. Space pauses, r resumes, and o is for too loud.")
        with relaying_keys(daemon, {" ": Pause(), "r": Resume(), "o": TooLoud()}):
            yield Narrator("press r")
    elif _terminal_is_ours():
        note(f"Enter pauses. Type r and Enter to resume, or one of: {', '.join(_LINES)}.")
        with in_background(partial(_obey_line, daemon)):
            yield Narrator("type r and Enter")
    else:
        yield Narrator()


def _terminal_is_ours() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _obey_line(daemon: Client) -> None:
    """Whatever is typed in haste makes silence, and loses nothing."""
    if not select.select([0], [], [], TICK_S)[0]:
        return
    if not (line := os.read(0, 1024)):
        raise EOFError
    word, _, patient = line.decode(errors="replace").strip().partition(" ")
    request = _LINES.get(word.lower(), Pause()) if not patient else Pause()
    try:
        daemon.tell(Resume(patient or None) if word.lower() in ("r", "resume") else request)
    except DaemonError as error:
        needs_id = isinstance(error, Refused) and error.refusal.needs == "patient"
        note(f"{error}\nType r, a space, the patient's ID and Enter." if needs_id else str(error))
