"""Ask and tell: the steps that an exam proposes, and the entries that it is told.

The entries are also the exam's log, and so part of the stored format: a field added later needs a default.
"""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from dsp.noises import masker_band, summed_db_spl
from dsp.room import Room, dba
from dsp.stimuli import (
    TEN_HIGH_HZ,
    TEN_LOW_HZ,
    Band,
    Ceiling,
    Comfort,
    Ear,
    Interval,
    Intervals,
    Noise,
    Swell,
    Ten,
    Tone,
)
from edgetone.records.findings import Findings
from edgetone.records.request import TESTS, ExamRequest, Method, Test
from edgetone.records.result import AnsweredBy, Purpose, Task, TrialRow
from edgetone.sounds.tracking import Sweep

NOMINAL_RESPONSE_S = 1.0
"""What an answer is taken to cost, in a simulation and in the estimate of the time left."""


class Question(Struct, frozen=True, tag="question"):
    """Was the tone in the trial's last interval? `predicted_yes` is the chance of a yes, as then believed."""

    stage: Test
    task: Task
    purpose: Purpose
    trial: Intervals
    predicted_yes: float | None = None


class Preview(Struct, frozen=True, tag="preview"):
    """A noise brought up gradually before its first use. It takes no answer."""

    stage: Test
    task: Task
    swell: Swell


Step = Question | Preview | Sweep


class Answered(Struct, frozen=True, tag="answered"):
    """`at` is an ISO 8601 time by the appliance's clock. No procedure reads it.

    `room` is what a microphone read during the judged sound. An answer that a sudden noise `spoilt` is kept,
    but no stage is told it.
    """

    question: Question
    heard: bool
    response_s: float = NOMINAL_RESPONSE_S
    by: AnsweredBy = "patient"
    at: str = ""
    room: Room | None = None
    spoilt: bool = False

    @property
    def judged(self) -> Interval:
        return self.question.trial.judged

    @property
    def purpose(self) -> Purpose:
        return self.question.purpose


class Previewed(Struct, frozen=True, tag="previewed"):
    preview: Preview


class Tracked(Struct, frozen=True, tag="tracked"):
    """A whole sweep: for each pulse, whether YES was held."""

    sweep: Sweep
    held: tuple[bool, ...]


class CeilingChanged(Struct, frozen=True, tag="ceiling"):
    ceiling: Ceiling


class TooLoud(Struct, frozen=True, tag="too_loud"):
    """The patient stopped a sound, here or in an `earlier` exam. These limits keep the next ones under it."""

    limits: Comfort
    earlier: bool = False


class StageRepeated(Struct, frozen=True, tag="repeat"):
    """The stage starts afresh for this ear, practice included, and so do those that follow it."""

    ear: Ear
    stage: Test


class EarSkipped(Struct, frozen=True, tag="skip"):
    """No more is played to this ear. Its result is what the answers so far support."""

    ear: Ear


class FinishedEarly(Struct, frozen=True, tag="finish"):
    """No more is played to either ear. The result is what the answers so far support."""


class BreakTaken(Struct, frozen=True, tag="break"):
    """The earphones may have been off, or on someone else, so hearing in quiet is checked before going on.

    `duration_s` is None if the clock cannot tell, as after a reboot.
    """

    duration_s: float | None = None


class AttentionLost(Struct, frozen=True, tag="lapse"):
    """The exam's own entry: this ear's last so many answers count for nothing, and its stage asks again."""

    ear: Ear
    answers: int


class ChartFailed(Struct, frozen=True, tag="remeasure"):
    """The exam's own entry: the supplied audiogram is not this ear's, so the ear begins again from
    nothing."""

    ear: Ear


class StageEnded(Struct, frozen=True, tag="ended"):
    """The exam's own entry: what a stage found, which is never worked out again. If `last`, it ends the
    ear."""

    ear: Ear
    stage: Test
    findings: Findings
    last: bool = False


OwnEntry = StageEnded | AttentionLost | ChartFailed
Entry = (
    Answered | Previewed | Tracked | CeilingChanged | StageRepeated | EarSkipped | FinishedEarly | BreakTaken
    | TooLoud | OwnEntry
)  # fmt: skip


def restarts_from(stage: Test, method: Method) -> Test:
    """The robust screen and search are one belief, so neither is repeated without the other."""
    return "screen" if (stage, method) == ("edge", "robust") else stage


def trial_rows(request: ExamRequest, entries: Iterable[Entry]) -> dict[Ear, tuple[TrialRow, ...]]:
    """Every answer in a log, by ear. It runs no procedure, so it serves for a log that no longer replays."""
    rows: dict[Ear, list[TrialRow]] = {ear: [] for ear in request.ears}
    number = 0
    for entry in entries:
        if isinstance(entry, Answered):
            number += 1
            rows[entry.question.trial.ear].append(_trial_row(number, entry))
        elif isinstance(entry, AttentionLost | ChartFailed | StageRepeated):
            own = rows[entry.ear]
            lost = [row.number for row in own if row.counted]
            if isinstance(entry, AttentionLost):
                lost = lost[-entry.answers :]
            elif isinstance(entry, StageRepeated):
                dropped = TESTS[TESTS.index(restarts_from(entry.stage, request.method)) :]
                lost = [row.number for row in own if row.stage in dropped]
            rows[entry.ear] = [replace(row, counted=False) if row.number in lost else row for row in own]
    return {ear: tuple(ear_rows) for ear, ear_rows in rows.items()}


def _trial_row(number: int, answered: Answered) -> TrialRow:
    question, interval = answered.question, answered.judged
    tone, band, ten = interval.tone, interval.band, interval.ten
    return TrialRow(
        number,
        question.stage,
        question.purpose,
        round(tone.freq_hz, 1) if tone else None,
        round(tone.level_db_hl, 1) if tone else None,
        round(band.centre_hz, 1) if band else None,
        round(band.level_db_spl, 1) if band else None,
        round(ten.level_db_hl, 1) if ten else None,
        round(summed_db_spl(interval.other_ear), 1) if interval.other_ear else None,
        answered.heard,
        round(answered.response_s, 3),
        answered.by,
        counted=not answered.spoilt,
        masker_width_hz=round(band.high_hz - band.low_hz, 1) if band else None,
        ten_low_hz=round(ten.low_hz, 1) if ten else None,
        ten_high_hz=round(ten.high_hz, 1) if ten else None,
        predicted_yes=question.predicted_yes,
        at=answered.at,
        room_dba=round(dba(answered.room), 1) if answered.room else None,
    )


def answered_from(ear: Ear, row: TrialRow) -> Answered:
    """The judged interval of a stored trial. A row that gives no widths had the paper's masker and the whole
    TEN."""
    noises: list[Noise] = []
    if row.masker_hz is not None and row.masker_db_spl is not None:
        half_hz = (row.masker_width_hz or 0.0) / 2
        band = Band(row.masker_hz - half_hz, row.masker_hz + half_hz, row.masker_db_spl)
        noises.append(band if half_hz else masker_band(row.masker_hz, row.masker_db_spl))
    if row.ten_db_hl is not None:
        noises.append(Ten(row.ten_db_hl, row.ten_low_hz or TEN_LOW_HZ, row.ten_high_hz or TEN_HIGH_HZ))
    tone = Tone(row.tone_hz, row.tone_db_hl) if row.tone_hz and row.tone_db_hl is not None else None
    other = () if row.other_ear_db_spl is None else (masker_band(row.tone_hz or 1000, row.other_ear_db_spl),)
    trial = Intervals(ear, (Interval(tone, tuple(noises), other),))
    task: Task = "tones" if row.stage == "audiogram" else "three_sounds"
    return Answered(
        Question(row.stage, task, row.purpose, trial), row.heard, row.response_s, row.answered_by, row.at
    )
