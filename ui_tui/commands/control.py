"""The quick commands: `status`, `pause`, `resume`, `stop` and `ceiling`."""

from pathlib import Path

import click

from firmware_app.protocol import GetStatus, Pause, Resume, SetCeiling, Status, Stop
from ui_tui.client import Connection, ask
from ui_tui.commands import ceilings
from ui_tui.commands.output import Failure, json_option, print_json, say
from ui_tui.commands.state import last_check, progress_line, state_line, unfinished
from ui_tui.commands.summary import local_time


@click.command()
@json_option
@click.pass_obj
def status(socket: Path, as_json: bool) -> None:
    """Say what the appliance is doing."""
    now = ask(socket, GetStatus(), Status)
    if as_json:
        names = ("state", "exam", "answers", "message", "simulated", "progress", "health")
        print_json({name: getattr(now, name) for name in names} | {"unfinished": unfinished(now)})
        return
    say(state_line(now))
    if now.progress and unfinished(now):
        say(progress_line(now.progress))
    health = now.health
    if now.simulated:
        say("SIMULATED: this daemon has no sound card, and tests no person.")
    else:
        if calibration := health.calibration:
            overdue = ", OVERDUE" if calibration.overdue else ""
            say(f"Calibration: {calibration.earphone}, {local_time(calibration.calibrated_at)}{overdue}.")
        say(f"Daily check: {last_check(health)}.")
    for problem in health.problems:
        if problem != now.message:
            say(f"Problem: {problem}")


@click.command()
@click.pass_obj
def pause(socket: Path) -> None:
    """Silence the exam until it is resumed."""
    say(state_line(ask(socket, Pause(), Status)))


@click.command()
@click.pass_obj
def resume(socket: Path) -> None:
    """Go on after a pause or a mended fault."""
    now = ask(socket, Resume(), Status)
    if now.state == "fault":
        raise Failure(state_line(now))
    say(state_line(now))


@click.command()
@click.pass_obj
def stop(socket: Path) -> None:
    """Silence at once, and end the exam. Its answers are kept."""
    say(state_line(ask(socket, Stop(), Status)))


@click.command()
@click.option("--tone", type=float, metavar="DB_HL", help="The loudest tone.")
@click.option("--noise", type=float, metavar="DB_SPL", help="The loudest noise, overall, at the eardrum.")
@ceilings.confirm_option
@click.pass_obj
def ceiling(socket: Path, tone: float | None, noise: float | None, confirmed: bool) -> None:
    """Show or change the ceilings of the exam under way.

    A lowered ceiling is remembered for the patient. Any rise needs a confirmation.
    """
    with Connection(socket) as connection:
        now = next(connection.watch())
    if now.record is None or not unfinished(now):
        raise Failure("no exam is under way: give --tone-ceiling or --noise-ceiling to edgetone run")
    wanted = ceilings.changed(now.record.ceiling, tone, noise)
    if wanted != now.record.ceiling:
        ceilings.confirm_rise(wanted, now.record.ceiling, "those in force", confirmed)
        ask(socket, SetCeiling(wanted, confirmed=wanted.exceeds(now.record.ceiling)), Status)
    say(f"Exam {now.exam}: {ceilings.spelled(wanted)}.")
