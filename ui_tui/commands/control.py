"""The quick commands, which show and steer the exam under way."""

import click

from firmware_app import protocol
from firmware_app.protocol import Finish, Park, Pause, Resume, SetCeiling, Skip, Status, Stop
from ui_tui import words
from ui_tui.client import Client, Connection
from ui_tui.commands.dialogue import (
    ask_confirming,
    ask_yes,
    can_ask,
    command,
    confirm_option,
    override_option,
)
from ui_tui.commands.output import Failure, json_option, note, print_json, say


@command
@json_option
def status(daemon: Client, as_json: bool) -> None:
    """Say what the appliance is doing."""
    now = daemon.get_status()
    if as_json:
        names = ("state", "exam", "answers", "message", "simulated", "progress", "health", "open", "parked")
        print_json({name: getattr(now, name) for name in names} | {"unfinished": now.open is not None})
        return
    say(words.state_line(now))
    if now.open and now.progress:
        say(words.progress_line(now.progress))
    if now.open and now.state != "running":
        say(f"{now.open.why} Next: {words.next_command(now.open, parked=False)}".strip())
    for exam in now.parked:
        say(f"Parked: exam {exam.exam}, {words.whose(exam)}. Next: {words.next_command(exam, parked=True)}")
    health = now.health
    if now.simulated:
        say("SIMULATED: this daemon has no sound card, and tests no person.")
    else:
        if calibration := health.calibration:
            when = words.local_time(calibration.calibrated_at)
            say(f"Calibration: {calibration.earphone}, {when}{', OVERDUE' if calibration.overdue else ''}.")
        say(f"Daily check: {health.last_check}.")
    if health.room:
        say(f"Room: {words.room(health.room)}.")
    for problem in health.problems:
        if problem != now.message:
            say(f"Problem: {problem}")


@command
def pause(daemon: Client) -> None:
    """Silence the exam until it is resumed."""
    say(words.state_line(daemon.tell(Pause())))


@command
@click.option("--patient", metavar="ID", help="Who is in the earphones. Needed after a long break.")
@click.option("--exam", metavar="EXAM", help="Take up this parked exam.")
@override_option
def resume(daemon: Client, patient: str | None, exam: str | None, override_check: bool) -> None:
    """Go on after a pause or a mended fault, or take up a parked exam."""
    now = ask_confirming(daemon, Resume(patient, exam, override_check), Status)
    if now.state == "fault":
        raise Failure(words.state_line(now))
    say(words.state_line(now))


@command
def stop(daemon: Client) -> None:
    """Silence at once, and end the exam. Its answers are kept."""
    say(words.state_line(daemon.tell(Stop())))


@command
def too_loud(daemon: Client) -> None:
    """Pause, and keep sounds like the last one softer for this patient."""
    say(words.state_line(daemon.tell(protocol.TooLoud())))


@command
def park(daemon: Client) -> None:
    """Set the exam aside, and free the appliance for another patient."""
    now = daemon.tell(Park())
    for exam in now.parked:
        if exam.exam == now.exam:
            say(
                f"Exam {exam.exam} is parked, with {words.count(exam.answers, 'answer')} "
                f"({words.whose(exam)})."
            )
            say(f"To take it up: {words.next_command(exam, parked=True)}")


@command
def skip(daemon: Client) -> None:
    """Leave the ear under test, with what its answers support."""
    now = daemon.tell(Skip())
    say(f"The ear is skipped. {words.state_line(now)}")
    if now.open and now.progress:
        say(words.progress_line(now.progress))


@command
@click.option("--exam", metavar="EXAM", help="End this parked exam.")
def finish(daemon: Client, exam: str | None) -> None:
    """End the exam now, with what the answers so far support."""
    ended = exam or daemon.get_status().exam
    daemon.tell(Finish(exam))
    say(f"Exam {ended} has ended. For its result: edgetone show {ended}")


@command
@click.option("--tone", type=float, metavar="DB_HL", help="The loudest tone.")
@click.option("--noise", type=float, metavar="DB_SPL", help="The loudest noise, overall, at the eardrum.")
@confirm_option
@click.option("--dry-run", is_flag=True, help="Only say what the new ceilings would cost.")
def ceiling(daemon: Client, tone: float | None, noise: float | None, confirmed: bool, dry_run: bool) -> None:
    """Show or change the ceilings of the exam under way.

    A lowered ceiling is remembered for the patient, and its cost is said first. A rise needs a confirmation.
    """
    with Connection(daemon.path) as connection:
        now = next(connection.watch())
    if now.record is None or not now.open:
        raise Failure("no exam is under way: give --tone-ceiling or --noise-ceiling to edgetone run")
    wanted = now.record.ceiling.changed(tone, noise)
    changed = wanted != now.record.ceiling
    costs = daemon.ask(protocol.GetCeilingCost(wanted), protocol.CeilingCost).costs if changed else ()
    if dry_run:
        say("\n".join(costs) or "Nothing would be lost.")
        return
    for cost in costs:
        note(f"Cost: {cost}")
    # A running exam gets quieter at once: nobody is kept in a sound that is too loud by a question.
    if costs and now.state != "running" and can_ask() and not confirmed and not ask_yes("Lower it?"):
        raise Failure("not confirmed, so nothing was changed")
    if changed:
        ask_confirming(daemon, SetCeiling(wanted, confirmed), Status)
    say(f"Exam {now.exam}: {words.ceiling(wanted)}.")
