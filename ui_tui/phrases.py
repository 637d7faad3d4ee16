"""The console's words for stages, states and figures."""

import math

from firmware_app.records.request import Test
from firmware_app.records.result import OUTCOME_TITLES, ExamState, Outcome
from ui_tui.commands.output import plain
from ui_tui.commands.summary import local_time

STAGES: dict[Test, str] = {
    "audiogram": "Audiogram",
    "screen": "TEN screen",
    "edge": "Edge search",
    "ptc": "Fast PTC",
}

_WITHOUT_OUTCOME: dict[ExamState, str] = {
    "finished": "Not screened",
    "stopped": "Stopped: no result",
    "running": "In progress",
    "paused": "Paused",
    "fault": "Halted by a fault",
}


def outcome(found: Outcome | None, state: ExamState) -> str:
    return OUTCOME_TITLES[found] if found else _WITHOUT_OUTCOME[state]


def sentence(message: str) -> str:
    """A message of the daemon or of a reader, fit to show."""
    return plain(message[:1].upper() + message[1:])


def day(iso: str) -> str:
    return local_time(iso)[:10]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def time_left(duration_s: float) -> str:
    """An estimate, so it does not count seconds."""
    return "under 1 min left" if duration_s < 45 else f"about {math.ceil(duration_s / 60 - 0.5)} min left"
