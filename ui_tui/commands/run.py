"""`run` starts an exam and follows it in plain lines; `watch` follows one that is under way."""

from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource
from msgspec.structs import replace

from dsp.stimuli import EARS, Ceiling
from edgetone.records.request import ONSETS, ExamRequest, Intake
from edgetone.records.result import ExamRecord
from firmware_app.protocol import Start, Status
from ui_tui import words
from ui_tui.client import Client, DaemonError
from ui_tui.commands.dialogue import (
    ask_confirming,
    ask_text,
    can_ask,
    command,
    confirm_option,
    override_option,
)
from ui_tui.commands.exam_options import build_request, exam_options
from ui_tui.commands.follow import follow_through_restarts, taking_keys
from ui_tui.commands.output import PATH, Failure, json_option, note, one_of, print_json, say
from ui_tui.repeats import after_moves, study_so_far
from ui_tui.text import describe

INTERRUPTED = 130
_FIXED_BY_A_PROTOCOL = ("method", "tests", "ten_frequencies", "always_test")


@command
@click.option("--patient", required=True, metavar="ID", help="The patient's ID.")
@exam_options
@click.option("--tone-ceiling", type=float, metavar="DB_HL", help="The loudest tone.  [default: 100]")
@click.option("--noise-ceiling", type=float, metavar="DB_SPL", help="The loudest noise.  [default: 100]")
@confirm_option
@override_option
@click.option("--examiner", default="", metavar="NAME", help="Who gives the exam.")
@click.option(
    "--onset",
    type=one_of(ONSETS),
    default="unknown",
    help="How the loss came on or last worsened. rapid: over 4 to 90 days. sudden: over 3 days or less, "
    "in the past 30 days. sudden_earlier: the same, longer ago.",
)
@click.option(
    "--sign",
    "signs",
    type=one_of(words.SIGNS),
    multiple=True,
    help="facial: droop or numbness on the side of the loss. infection: a painful, discharging ear in "
    "someone immunocompromised. one_sided_tinnitus: or pulsatile. May be repeated.",
)
@click.option(
    "--tuning-fork",
    type=one_of(words.FORK),
    default="not_done",
    help="Rinne's test: normal, or the ears in which the fork is louder on the bone.",
)
@click.option("--otoscopy", type=one_of(words.OTOSCOPY), default="not_done")
@click.option("--tinnitus", is_flag=True, help="The patient has tinnitus.")
@click.option("--discomfort", is_flag=True, help="The patient finds loud sounds uncomfortable.")
@click.option(
    "--forget-too-loud", is_flag=True, help="Lift the limits from sounds that were too loud before."
)
@click.option(
    "--air-bone-gap",
    type=one_of([*EARS, "both"]),
    is_flag=False,
    flag_value="both",
    help="A known air-bone gap: in both ears, unless one is named.",
)
@click.option("--better-ear", type=one_of(EARS), help="As the patient says.")
@click.option(
    "--room-noise", "room_noise_dba", type=float, metavar="DBA", help="The room's measured noise level."
)
@click.option("--guided", is_flag=True, help="Wait before each new task, to instruct the patient.")
@click.option(
    "--protocol",
    type=PATH,
    metavar="FILE",
    help="A study's protocol, which fixes the tests and their repeats.",
)
@click.option("--visit", metavar="LABEL", help="The visit of that study.")
@json_option
def run(
    daemon: Client,
    tone_ceiling: float | None,
    noise_ceiling: float | None,
    confirmed: bool,
    override_check: bool,
    air_bone_gap: str | None,
    protocol: Path | None,
    visit: str | None,
    as_json: bool,
    **exam: Any,
) -> None:
    """Run an exam, and print its result.

    The exam belongs to the daemon: Ctrl-C or a closed terminal leaves it running. At a terminal, Enter
    pauses it. The exit status is 0 for any outcome, and 1 for a refusal or a stopped or parked exam.
    """
    gap_ears = tuple(ear for ear in EARS if ear == air_bone_gap)
    asked = {name: exam.pop(name) for name in Intake.__struct_fields__ if name in exam}
    asked["examiner"] = asked["examiner"].strip()
    intake = Intake(air_bone_gap=air_bone_gap == "both", air_bone_gap_ears=gap_ears, **asked)
    if protocol:
        requests = _by_protocol(daemon, protocol, visit, exam | {"intake": intake})
    elif visit is None:
        chosen = click.get_current_context().get_parameter_source("tests") != ParameterSource.DEFAULT
        if not chosen and words.has_vibrator(daemon.get_status()):
            exam["tests"] += ",bone"
        requests = [build_request(**exam, intake=intake)]
    else:
        raise Failure("--visit labels a visit of a study: give --protocol too")
    _note_supplied(requests[0])
    records: list[ExamRecord] = []
    try:
        for number, planned in enumerate(requests, 1):
            if records and not _goes_on(records[-1], f"Repeat {number} of {len(requests)}"):
                break
            request = after_moves(planned, [daemon.get_exam(record.exam) for record in records])
            # Asked anew for each repeat: the ceiling may have been lowered during the last.
            usual = daemon.get_patient(request.patient).ceiling or Ceiling()
            ceiling = usual.changed(tone_ceiling, noise_ceiling)
            if records:
                ceiling = ceiling.lowered_to(records[-1].ceiling)
            if request is not planned:
                ceiling = ceiling.lowered_to(usual)  # A rise was confirmed for the old ID, if at all.
                note(
                    f"An exam was moved to {request.patient}. The repeat follows, and measures its audiogram."
                )
            start = Start(replace(request, ceiling=ceiling), confirmed, override_check, exact_ceiling=True)
            started = ask_confirming(daemon, start, Status)
            opening = f"of patient {request.patient} has started. Ceilings: {words.ceiling(ceiling)}."
            records.append(_follow(daemon, started, opening, as_json))
            if records[-1].state != "finished":
                break
    finally:
        if as_json and records:
            print_json(records if len(requests) > 1 else records[0])
    _require_finished(records[-1])


def _goes_on(last: ExamRecord, repeat: str) -> bool:
    """Whoever finishes an exam expects silence, so only a key may then start the next."""
    if last.finished_early and not can_ask():
        note(f"\n{repeat} is not started, since exam {last.exam} was finished early.")
        return False
    note(f"\n{repeat}.")
    if can_ask():
        ask_text("Let the patient rest, and refit the earphones. Then press Enter.")
    return True


def _by_protocol(daemon: Client, path: Path, visit: str | None, options: dict[str, Any]) -> list[ExamRequest]:
    from edgetone.files.study_protocol import load_protocol

    source = click.get_current_context().get_parameter_source
    if given := [name for name in _FIXED_BY_A_PROTOCOL if source(name) != ParameterSource.DEFAULT]:
        raise Failure(f"the protocol decides that: leave out --{given[0].replace('_', '-')}")
    study = load_protocol(path)
    if options["ear"] is None and study.ears:
        options["ear"] = "both" if len(study.ears) > 1 else study.ears[0]
    return study.requests(build_request(**options), visit or "", study_so_far(daemon, study))


def _note_supplied(request: ExamRequest) -> None:
    """What the exam takes from the file, while there is time to stop it."""
    for ear, points in request.audiograms.items():
        bone = request.bone.get(ear, ())
        by_bone = f" and {len(bone)} by bone" if bone else ""
        if request.conduction(ear).shows_gap:
            by_bone += ", with an air-bone gap"
        origin = words.origin(request.origins.get(ear))
        note(f"{ear.capitalize()} ear: {words.count(len(points), 'threshold')} by air{by_bone}; {origin}.")
    for ear, levels in request.uncomfortable.items():
        note(f"{ear.capitalize()} ear: sounds stay under {words.levels(levels)}.")
    if "bone" in request.tests:
        note("The vibrator must be on the patient's forehead, with both earphones on.")
    for text in dict.fromkeys(text for origin in request.origins.values() for text in origin.notes):
        note(f"Note on the file: {text}")


@command
@json_option
def watch(daemon: Client, as_json: bool) -> None:
    """Follow the exam under way, and print its result."""
    now = daemon.get_status()
    if not now.open:
        last = f": the last one is shown by edgetone show {now.exam}" if now.exam else ""
        raise Failure(f"no exam is under way{last}")
    record = _follow(daemon, now, f"of {words.whose(now.open)}, is being followed.", as_json)
    if as_json:
        print_json(record)
    _require_finished(record)


def _follow(daemon: Client, now: Status, opening: str, as_json: bool) -> ExamRecord:
    try:
        note(f"{'SIMULATED exam' if now.simulated else 'Exam'} {now.exam} {opening}")
        if urgent := words.urgent_step(now):
            note(urgent)
        with taking_keys(daemon, now.health.keyboard) as narrator:
            record = follow_through_restarts(daemon, str(now.exam), narrator)
    except KeyboardInterrupt:
        _say_how_it_is_left(daemon)
        raise click.exceptions.Exit(INTERRUPTED) from None
    if not as_json:
        say(describe(record))
    return record


def _require_finished(record: ExamRecord) -> None:
    if record.state == "parked":
        raise Failure(
            f"exam {record.exam} is parked. To take it up: edgetone resume --exam {record.exam} --patient ID"
        )
    if record.state == "stopped":
        raise Failure(f"exam {record.exam} was stopped before its end. Its answers are kept")


def _say_how_it_is_left(daemon: Client) -> None:
    try:
        now = daemon.get_status()
    except DaemonError:
        note("\nThe daemon cannot be reached. It comes back paused, with every stored answer.")
        return
    note(f"\n{words.state_line(now)}")
    if now.state == "running":
        note("THE SOUND GOES ON. To silence it: edgetone pause")
    if now.open:
        note("To follow the exam again: edgetone watch. To end it: edgetone stop")
