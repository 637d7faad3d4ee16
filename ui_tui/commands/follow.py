"""Following an exam to its end in plain lines, through pauses, faults and restarts of the daemon."""

import os
import threading
import time
from contextlib import suppress
from pathlib import Path

from firmware_app.protocol import Exam, GetExam, Pause, Request, Resume, Status, Stop
from firmware_app.records.result import ExamRecord
from ui_tui.client import Connection, DaemonError, Unreachable, ask
from ui_tui.commands.output import note
from ui_tui.commands.state import progress_line, state_line

RETRY_S = 0.5
ANSWERS_A_LINE = 5

_ENDED = ("finished", "stopped")


class Narrator:
    """Says what has changed from one status to the next. `resume_with` tells how to go on after a pause."""

    def __init__(self, resume_with: str = "edgetone resume") -> None:
        self._resume_with = resume_with
        self._state: tuple[str, str] = ("running", "")
        self._place: object = None
        self._cautioned: set[str] = set()

    def tell(self, status: Status) -> None:
        if (status.state, status.message) != self._state:
            self._state = (status.state, status.message)
            note(state_line(status))
            if status.state != "running":
                note(f"Waiting. To go on: {self._resume_with}")
        if status.state == "running" and (progress := status.progress):
            place = (progress.ear, progress.stage, progress.practice, status.answers // ANSWERS_A_LINE)
            if place != self._place:
                self._place = place
                note(progress_line(progress))
        for caution in _cautions(status.record) if status.record else ():
            if caution not in self._cautioned:
                self._cautioned.add(caution)
                note(caution)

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


def follow(socket: Path, exam: str, narrator: Narrator) -> ExamRecord:
    """The exam once it is finished or stopped. Raises `Unreachable` if the daemon goes away."""
    with Connection(socket) as connection:
        for status in connection.watch():
            if _has_ended(exam, status):
                break
            narrator.tell(status)
    return ask(socket, GetExam(exam), Exam).record


def _has_ended(exam: str, status: Status) -> bool:
    if status.exam is None:
        return status.state != "fault"  # A daemon that cannot read its database knows of no exam.
    ended = status.record is not None and status.record.state in _ENDED
    return status.exam != exam or status.state == "idle" or ended


def follow_through_restarts(socket: Path, exam: str, narrator: Narrator) -> ExamRecord:
    while True:
        try:
            record = follow(socket, exam, narrator)
            if record.state in _ENDED:
                return record
        except Unreachable as error:
            narrator.lost(error)
        time.sleep(RETRY_S)


def take_keys(socket: Path) -> bool:
    """Lets the technician pause, resume and stop from this terminal, if it is one and is ours to read."""
    try:
        if os.tcgetpgrp(0) != os.getpgrp():
            return False
    except OSError:
        return False
    threading.Thread(target=_obey_lines, args=(socket,), daemon=True).start()
    return True


def _obey_lines(socket: Path) -> None:
    """Whatever is typed in haste makes silence, and loses nothing."""
    requests: dict[bytes, Request] = {b"r": Resume(), b"resume": Resume(), b"stop": Stop()}
    with suppress(OSError):
        while line := os.read(0, 1024):
            try:
                ask(socket, requests.get(line.strip().lower(), Pause()), Status)
            except DaemonError as error:
                note(str(error))
