"""`run` starts an exam and follows it in plain lines; `watch` follows one that is under way."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from dsp.stimuli import EARS, Ceiling, Ear
from firmware_app.protocol import GetPatient, GetStatus, Patient, Start, Status
from firmware_app.records.request import Intake
from ui_tui.client import DaemonError, ask
from ui_tui.commands import ceilings
from ui_tui.commands.dialogue import hangup_interrupts
from ui_tui.commands.exam_options import build_request, exam_options
from ui_tui.commands.follow import Narrator, follow_through_restarts, take_keys
from ui_tui.commands.output import Failure, json_option, note, print_json, say
from ui_tui.commands.state import state_line, unfinished
from ui_tui.commands.summary import describe

INTERRUPTED = 130


@click.command()
@click.option("--patient", required=True, metavar="ID", help="The patient's ID.")
@exam_options
@click.option("--tone-ceiling", type=float, metavar="DB_HL", help="The loudest tone.  [default: 100]")
@click.option("--noise-ceiling", type=float, metavar="DB_SPL", help="The loudest noise.  [default: 100]")
@ceilings.confirm_option
@click.option("--examiner", default="", metavar="NAME", help="Who gives the exam.")
@click.option("--tinnitus", is_flag=True, help="The patient has tinnitus.")
@click.option("--discomfort", is_flag=True, help="The patient finds loud sounds uncomfortable.")
@click.option("--air-bone-gap", is_flag=True, help="The patient has a known air-bone gap.")
@click.option("--better-ear", type=click.Choice(EARS, case_sensitive=False), help="As the patient says.")
@click.option("--room-noise", type=float, metavar="DBA", help="The room's measured noise level.")
@click.option("--guided", is_flag=True, help="Wait before each new task, to instruct the patient.")
@json_option
@click.pass_obj
def run(
    socket: Path,
    /,
    tone_ceiling: float | None,
    noise_ceiling: float | None,
    confirmed: bool,
    examiner: str,
    tinnitus: bool,
    discomfort: bool,
    air_bone_gap: bool,
    better_ear: Ear | None,
    room_noise: float | None,
    as_json: bool,
    **exam: Any,
) -> None:
    """Run an exam, and print its result.

    The exam belongs to the daemon: Ctrl-C or a closed terminal leaves it running. At a terminal, Enter
    pauses it. The exit status is 0 for any outcome, and 1 for a refusal or a stopped exam.
    """
    try:
        intake = Intake(examiner.strip(), tinnitus, discomfort, air_bone_gap, room_noise, better_ear)
    except ValueError as error:
        raise Failure(str(error)) from None
    request = build_request(**exam, intake=intake)
    remembered = ask(socket, GetPatient(request.patient), Patient).ceiling
    usual = remembered or Ceiling()
    ceiling = ceilings.changed(usual, tone_ceiling, noise_ceiling)
    ceilings.confirm_rise(ceiling, usual, "this patient's own" if remembered else "the default", confirmed)
    with _leaving_the_exam_be(socket):
        started = ask(socket, Start(replace(request, ceiling=ceiling), ceiling.exceeds(usual)), Status)
        simulated = "SIMULATED exam" if started.simulated else "Exam"
        note(f"{simulated} {started.exam} has started. Ceilings: {ceilings.spelled(ceiling)}.")
        _follow_and_print(socket, str(started.exam), as_json)


@click.command()
@json_option
@click.pass_obj
def watch(socket: Path, as_json: bool) -> None:
    """Follow the exam under way, and print its result."""
    now = ask(socket, GetStatus(), Status)
    if not unfinished(now):
        last = f": the last one is shown by edgetone show {now.exam}" if now.exam else ""
        raise Failure(f"no exam is under way{last}")
    with _leaving_the_exam_be(socket):
        note(f"Following {'SIMULATED exam' if now.simulated else 'exam'} {now.exam}.")
        _follow_and_print(socket, str(now.exam), as_json)


def _follow_and_print(socket: Path, exam: str, as_json: bool) -> None:
    narrator = Narrator()
    if take_keys(socket):
        note("Enter pauses. Type r and Enter to resume, or stop and Enter to end the exam.")
        narrator = Narrator("type r and Enter")
    record = follow_through_restarts(socket, exam, narrator)
    if as_json:
        print_json(record)
    else:
        say(describe(record))
    if record.state == "stopped":
        raise Failure(f"exam {exam} was stopped before its end. Its answers are kept")


@contextmanager
def _leaving_the_exam_be(socket: Path) -> Iterator[None]:
    """On an interruption, says what state the exam is left in."""
    try:
        with hangup_interrupts():
            yield
    except KeyboardInterrupt:
        try:
            now = ask(socket, GetStatus(), Status)
        except DaemonError:
            note("\nThe daemon cannot be reached. It comes back paused, with every stored answer.")
        else:
            note(f"\n{state_line(now)}")
            if now.state == "running":
                note("THE SOUND GOES ON. To silence it: edgetone pause")
            if unfinished(now):
                note("To follow the exam again: edgetone watch. To end it: edgetone stop")
        raise click.exceptions.Exit(INTERRUPTED) from None
