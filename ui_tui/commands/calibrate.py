"""`calibrate`: from a file of readings, or guided with a sound level meter; and the history."""

from pathlib import Path

import click
from msgspec.structs import replace

from dsp.earphones import RETSPL_DB, find_earphone
from dsp.stimuli import LOUDEST_BY_BONE_DB_HL
from edgetone.files import cells
from edgetone.files.readings import load_readings, load_response_db
from firmware_app.protocol import (
    Calibrate,
    CalibrateMicrophone,
    CalibrateVibrator,
    Calibrations,
    CalibrationSummary,
    ListCalibrations,
)
from ui_tui.client import Client
from ui_tui.commands.dialogue import ask_choice, ask_confirming, ask_text, command
from ui_tui.commands.guided_calibration import LEVEL_DBFS, GuidedCalibration
from ui_tui.commands.meter import SILENCE, Expected, Meter
from ui_tui.commands.output import PATH, Failure, json_option, note, print_json, say
from ui_tui.words import local_time


@command
@click.option("--earphone", metavar="NAME", help=f"One of {', '.join(RETSPL_DB)}.")
@click.option("--coupler", metavar="NAME", help="Needed for an earphone that has several, as the ER3A does.")
@click.option(
    "--readings", type=PATH, metavar="FILE", help="A table of ear, freq_hz, level_dbfs and coupler_db_spl."
)
@click.option("--floor", type=float, metavar="DBFS", help="With --readings: the lowest level found linear.")
@click.option(
    "--confirm-change", is_flag=True, help="Accept readings that differ widely from those in force."
)
@click.option("--rehearse", is_flag=True, help="Go through the guided calibration with a pretend meter.")
@click.option("--vibrator", is_flag=True, help="Add the bone vibrator, guided, after the earphones.")
@click.option(
    "--microphone", type=PATH, metavar="FILE", help="Add the room's microphone, with its maker's file."
)
@click.option("--history", is_flag=True, help="List the calibrations, and change nothing.")
@json_option
def calibrate(
    daemon: Client,
    earphone: str | None,
    coupler: str | None,
    readings: Path | None,
    floor: float | None,
    confirm_change: bool,
    rehearse: bool,
    vibrator: bool,
    microphone: Path | None,
    history: bool,
    as_json: bool,
) -> None:
    """Calibrate the earphones, guided or from a file of readings, or add the vibrator or microphone."""
    of_earphones = any((earphone, coupler, readings, floor is not None, confirm_change, rehearse))
    if sum(map(bool, (history, vibrator, microphone, of_earphones))) > 1:
        raise Failure("--history, --vibrator and --microphone are each given alone")
    if history:
        _print_history(daemon.ask(ListCalibrations(), Calibrations).history, as_json)
        return
    if vibrator or microphone:
        stored = daemon.ask(_microphone(microphone) if microphone else _vibrator(daemon), Calibrations)
    elif readings:
        if rehearse:
            raise Failure("--rehearse is for the guided calibration, so it takes no --readings")
        if not earphone:
            raise Failure(f"--readings needs --earphone, one of {', '.join(RETSPL_DB)}")
        found = find_earphone(earphone, coupler)
        request = Calibrate(found.name, found.coupler, load_readings(readings), floor, confirm_change)
        stored = ask_confirming(daemon, request, Calibrations)
    elif floor is not None:
        raise Failure("--floor goes with --readings: the guided calibration measures it")
    elif rehearse:
        from ui_tui.commands.demo import simulated_daemon

        with simulated_daemon(speed=1, seed=0) as pretend:
            stored = _guided(pretend, earphone, coupler, confirm_change)
    else:
        stored = _guided(daemon, earphone, coupler, confirm_change)
    if as_json:
        print_json(stored.history[0])
    else:
        say(f"{'Rehearsed, not kept' if rehearse else 'Stored and in force'}: {_spelled(stored.history[0])}")
    for part in ("vibrator", "microphone"):
        if any(getattr(each, part) for each in stored.history[1:2]) and not getattr(stored.history[0], part):
            note(f"The {part} went with the old calibration. Add it again: edgetone calibrate --{part}")
    if not rehearse:
        note("Leave the amplifier's gain as it is. Next: edgetone check")


def _guided(daemon: Client, name: str | None, coupler: str | None, confirmed: bool) -> Calibrations:
    status = daemon.get_status()
    if status.open:  # The daemon would say so only after a long dialogue.
        raise Failure(f"exam {status.exam} is under way: let it finish, or use edgetone park or stop")
    if status.simulated:
        note("This is a rehearsal on a SIMULATED daemon. Nothing sounds: type what the pretend meter shows.")
    try:
        name = name or ask_choice("Which earphone?", list(RETSPL_DB))
        if not coupler and len(couplers := list(RETSPL_DB.get(name.upper(), ()))) > 1:
            coupler = ask_choice("Which coupler?", couplers)
    except click.Abort:
        raise Failure("no earphone was named, so nothing was changed") from None
    earphone = find_earphone(name, coupler)
    procedure = GuidedCalibration(daemon, earphone, Meter(daemon, pretend=status.simulated), confirmed)
    try:
        return procedure.run()
    except (click.Abort, KeyboardInterrupt):
        _hand_over(procedure)
        raise Failure("the calibration was not finished. The one in force, if any, is unchanged") from None
    except Failure:
        _hand_over(procedure)
        raise


def _vibrator(daemon: Client) -> CalibrateVibrator:
    daemon.tell(replace(SILENCE, ear=None))  # so that a box which cannot drive one says so at once
    note(
        "Put the vibrator on the artificial mastoid. For each tone, type its level in dB HL on the forehead: "
        "the force level that the meter shows, less the forehead's reference on the mastoid's certificate."
    )
    meter, full_scale_db_hl = Meter(daemon, pretend=False), {}
    expected = Expected(40.0, 25.0, "from the usual vibrators and amplifiers", "dB HL")
    for freq_hz in LOUDEST_BY_BONE_DB_HL:
        level_db_hl = meter.read(None, freq_hz, LEVEL_DBFS, expected)
        full_scale_db_hl[freq_hz] = level_db_hl - LEVEL_DBFS
        expected = Expected(level_db_hl, 15.0, f"as at {freq_hz} Hz", "dB HL")
    return CalibrateVibrator(full_scale_db_hl)


def _microphone(path: Path) -> CalibrateMicrophone:
    response_db = load_response_db(path)
    note(
        "Hold the meter beside the microphone in a steady, broad noise, such as a fan's. Set it to A and "
        "slow."
    )
    while (meter_dba := cells.number(ask_text("The meter reads, in dB(A):"), r"db ?\(?a?\)?")) is None:
        note("  Type a number, such as 68.5")
    return CalibrateMicrophone(response_db, meter_dba)


def _hand_over(procedure: GuidedCalibration) -> None:
    if not procedure.readings:
        return
    floor = "" if procedure.floor_dbfs is None else f" and --floor {procedure.floor_dbfs:g}"
    note(f"\nThe readings so far. Completed in a file, they can be stored with --readings FILE{floor}:")
    note("ear,freq_hz,level_dbfs,coupler_db_spl")
    for reading in procedure.readings:
        note(f"{reading.ear},{reading.freq_hz:g},{reading.level_dbfs:g},{reading.coupler_db_spl:g}")


def _print_history(history: tuple[CalibrationSummary, ...], as_json: bool) -> None:
    if as_json:
        print_json(history)
    elif not history:
        note("There is no calibration yet.")
    else:
        say(f"{'OVERDUE ' if history[0].overdue else 'In force'}  {_spelled(history[0])}")
        for earlier in history[1:]:
            say(f"Earlier   {_spelled(earlier)}")


def _spelled(calibration: CalibrationSummary) -> str:
    return (
        f"{local_time(calibration.calibrated_at)}, {calibration.earphone} on {calibration.coupler}, "
        f"card {calibration.card}, lowest valid level {round(calibration.lowest_db_hl)} dB HL"
        f"{', vibrator' * calibration.vibrator}{', microphone' * calibration.microphone}"
    )
