"""Ask and tell: the steps that an exam proposes, and the entries that it is told.

The entries are also the exam's log, and so part of the stored format: telling a fresh exam the same
entries rebuilds its state.
"""

from msgspec import Struct

from dsp.stimuli import Ceiling, Ear, Swell, Trial
from firmware_app.procedures.tracking import Sweep
from firmware_app.records.request import Test
from firmware_app.records.result import AnsweredBy, Purpose, Task

NOMINAL_RESPONSE_S = 1.0
"""What an answer is taken to cost, in a simulation and in the estimate of the time left."""


class Question(Struct, frozen=True, tag="question"):
    """Was the tone in the trial's last interval?"""

    stage: Test
    task: Task
    purpose: Purpose
    trial: Trial


class Preview(Struct, frozen=True, tag="preview"):
    """A noise brought up gradually before its first use. It takes no answer."""

    stage: Test
    task: Task
    swell: Swell


Step = Question | Preview | Sweep


class Answered(Struct, frozen=True, tag="answered"):
    question: Question
    heard: bool
    response_s: float = NOMINAL_RESPONSE_S
    by: AnsweredBy = "patient"


class Previewed(Struct, frozen=True, tag="previewed"):
    preview: Preview


class Tracked(Struct, frozen=True, tag="tracked"):
    """A whole sweep: for each pulse, whether YES was held."""

    sweep: Sweep
    held: tuple[bool, ...]


class CeilingChanged(Struct, frozen=True, tag="ceiling"):
    ceiling: Ceiling


class StageRepeated(Struct, frozen=True, tag="repeat"):
    """The stage starts afresh for this ear, practice included, and so do those that follow it."""

    ear: Ear
    stage: Test


Entry = Answered | Previewed | Tracked | CeilingChanged | StageRepeated
