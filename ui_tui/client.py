"""The daemon's socket, as the commands and the console use it."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from edgetone.records.result import ExamRecord, ExamSummary
from firmware_app import protocol
from firmware_app.protocol import Refusal, Reply, Request, Status

R = TypeVar("R", bound=Reply)

REPLY_TIMEOUT_S = 30.0
WHOLE_DATABASE_TIMEOUT_S = 300.0
"""For a request that reads or rewrites every stored exam, on a Pi."""
REPLAY_TIMEOUT_S = 120.0
"""For a request that may first replay an exam's answers, on a Pi. `Stop` never waits so long."""


class DaemonError(Exception):
    """Its text is a whole message for the user."""


class Refused(DaemonError):
    """The daemon said no. `refusal` tells whether a confirmation would lift it."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        self.refusal = refusal


class Unreachable(DaemonError):
    """The daemon is not there, or went away."""


class Connection:
    """One conversation. `close` from another thread ends a wait with `Unreachable`."""

    def __init__(self, path: Path, timeout_s: float | None = REPLY_TIMEOUT_S) -> None:
        self._path = path
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(timeout_s)
        try:
            with self._errors():
                self._socket.connect(str(path))
        except Unreachable:
            self._socket.close()
            raise

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    def close(self) -> None:
        if self._socket.fileno() >= 0:
            self._socket.shutdown(socket.SHUT_RDWR)

    def ask(self, request: Request, expected: type[R]) -> R:
        with self._errors():
            self._socket.sendall(protocol.encode(request))
        return self._receive(expected)

    def watch(self) -> Iterator[Status]:
        yield self.ask(protocol.Watch(), Status)
        self._socket.settimeout(None)
        while True:
            yield self._receive(Status)

    def _receive(self, expected: type[R]) -> R:
        with self._errors():
            size = protocol.body_size(self._read(protocol.HEADER.size), protocol.MAX_REPLY_BYTES)
            reply = protocol.decode_reply(self._read(size))
        if isinstance(reply, Refusal):
            raise Refused(reply)
        if not isinstance(reply, expected):
            raise Unreachable(f"the daemon sent {type(reply).__name__} in place of {expected.__name__}")
        return reply

    def _read(self, size: int) -> bytes:
        data = bytearray()
        while len(data) < size:
            chunk = self._socket.recv(size - len(data))
            if not chunk:
                raise ConnectionResetError("it closed the connection")
            data += chunk
        return bytes(data)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except PermissionError:
            raise Unreachable(f"no permission to use {self._path}: join the daemon's group") from None
        except (OSError, protocol.ProtocolError) as error:
            cause = getattr(error, "strerror", None) or error
            raise Unreachable(
                f"cannot reach the daemon at {self._path} ({cause}): is edgetoned running?"
            ) from None


def ask(path: Path, request: Request, expected: type[R]) -> R:
    timeout_s = REPLY_TIMEOUT_S
    if isinstance(request, protocol.Diagnose | protocol.DeletePatient):
        timeout_s = WHOLE_DATABASE_TIMEOUT_S
    elif isinstance(request, protocol.Start | protocol.Resume | protocol.Finish):
        timeout_s = REPLAY_TIMEOUT_S
    with Connection(path, timeout_s) as connection:
        return connection.ask(request, expected)


class Client:
    """The requests that many flows make, of the daemon at `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def ask(self, request: Request, expected: type[R]) -> R:
        return ask(self.path, request, expected)

    def tell(self, request: Request) -> Status:
        return self.ask(request, Status)

    def get_status(self) -> Status:
        return self.tell(protocol.GetStatus())

    def get_exam(self, exam: str) -> ExamRecord:
        return self.ask(protocol.GetExam(exam), protocol.OneExam).record

    def get_patient(self, patient: str) -> protocol.Patient:
        return self.ask(protocol.GetPatient(patient), protocol.Patient)

    def list_exams(self, query: protocol.ListExams, most: int | None = None) -> list[ExamSummary]:
        """All pages, newest first. An exam that starts meanwhile pushes a row onto the next page too."""
        found: dict[str, ExamSummary] = {}
        while True:
            page = self.ask(query, protocol.Exams)
            found.update((exam.exam, exam) for exam in page.exams)
            query = replace(query, offset=query.offset + len(page.exams))
            if not page.exams or query.offset >= page.total or (most and len(found) >= most):
                return list(found.values())[:most]
