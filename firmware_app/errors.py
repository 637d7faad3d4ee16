"""The ways in which the daemon says no. The text of each is a whole message for the technician."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from edgetone.records.request import checked_text, patient_id
from firmware_app.protocol import Confirmation

log = logging.getLogger(__name__)


class Declined(Exception):
    """A request that cannot be met. Nothing has changed. The rest is as in the protocol's `Refusal`."""

    def __init__(
        self,
        message: str,
        needs: Confirmation | None = None,
        question: str = "",
        details: tuple[str, ...] = (),
    ) -> None:
        super().__init__(message)
        self.needs = needs
        self.question = question
        self.details = details


class Fault(Exception):
    """Something is broken. An exam falls silent until it is mended and resumed."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}: {remedy}")
        self.cause = cause
        self.remedy = remedy


class Bug(Fault):
    """An error that nobody foresaw. Its own text may quote a patient's data, so that is left out."""

    def __init__(self, error: Exception) -> None:
        cause = f"the daemon met an error of its own ({type(error).__name__}; its log says where)"
        super().__init__(cause, "resume, or stop")


@contextmanager
def declining() -> Iterator[None]:
    """A value that the library refuses is declined, with its message."""
    try:
        yield
    except ValueError as error:
        raise Declined(str(error)) from None


typed_id, typed_text = declining()(patient_id), declining()(checked_text)


def as_fault(error: Exception) -> Fault:
    """An error that nobody foresaw is logged by its kind and place."""
    if isinstance(error, Fault):
        return error
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return Bug(error)
