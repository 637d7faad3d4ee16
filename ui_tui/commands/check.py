"""`check`: the guided daily check of left and right, both buttons and the lights."""

import random
import time
from pathlib import Path
from typing import Literal

import click

from dsp.stimuli import EARS, Ear
from firmware_app.protocol import GetStatus, LogCheck, PlayCheck, SetLights, Status
from firmware_app.records.request import Intake
from ui_tui.client import ask
from ui_tui.commands.dialogue import ask_choice, ask_text, ask_yes, hangup_interrupts
from ui_tui.commands.output import Failure, note, say
from ui_tui.commands.state import require_no_exam
from ui_tui.commands.summary import field

SOUNDS_AN_EAR = 2
BUTTON_WAIT_S = 20.0
_POLL_S = 0.05

Button = Literal["yes", "no"]
_BUTTONS: tuple[Button, Button] = ("yes", "no")


@click.command()
@click.option("--examiner", default="", metavar="NAME", help="Who does the check.")
@click.pass_obj
def check(socket: Path, examiner: str) -> None:
    """Do the daily check of earphones, buttons and lights.

    It takes about a minute, needs a listener with normal hearing, and is logged whether it passes or not.
    """
    try:
        Intake(examiner)
    except ValueError as error:
        raise Failure(str(error)) from None
    health = require_no_exam(socket).health
    if health.calibration is None:
        raise Failure("the check plays calibrated tones, and there is no calibration: run edgetone calibrate")
    try:
        with hangup_interrupts():
            faults = _check_earphones(socket, random.SystemRandom())
            faults |= {f"{button} button": _check_button(socket, button) for button in _BUTTONS}
            if health.has_lights:
                faults["lights"] = _check_lights(socket)
    except (click.Abort, KeyboardInterrupt):
        raise Failure("the check was not finished, so nothing was logged") from None
    ask(socket, LogCheck({item: not fault for item, fault in faults.items()}, examiner), Status)
    note()
    for item, fault in faults.items():
        say("\n".join(field(item, f"FAILED: {fault}" if fault else "passed")))
    if any(faults.values()):
        raise Failure("the daily check failed, and is logged so. Mend the cause and check again")
    say("The daily check passed, and is logged.")


def _check_earphones(socket: Path, rng: random.Random) -> dict[str, str]:
    """Each item's fault, or an empty text. The order is unannounced, so that a swap cannot be overlooked."""
    ask_text("Put the earphones on yourself, red on the right ear. Then press Enter.")
    order = rng.sample(EARS * SOUNDS_AN_EAR, len(EARS) * SOUNDS_AN_EAR)
    faults = {f"{ear} earphone": "" for ear in EARS}
    for number, ear in enumerate(order, 1):
        heard = "again"
        while heard == "again":
            ask(socket, PlayCheck(ear), Status)
            question = f"Sound {number} of {len(order)}: three beeps. In which ear?"
            heard = ask_choice(question, ("left", "right", "both", "neither", "again"))
        if heard != ear:
            faults[f"{ear} earphone"] = _earphone_fault(ear, heard)
    clean = ask_yes("Were the beeps equally loud, with no hum, crackle or click?")
    return faults | {"sound quality": "" if clean else "look at the leads, plugs and cushions"}


def _earphone_fault(ear: Ear, heard: str) -> str:
    if heard == "neither":
        return "no sound. Look at its plug and lead, and at the amplifier's power"
    if heard == "both":
        return "heard in both ears. Look for a mono adapter, a half-seated plug or a broken ground"
    return f"the {ear} channel was heard on the {heard}. The earphones are on backwards, or the leads swapped"


def _check_button(socket: Path, button: Button) -> str:
    before = ask(socket, GetStatus(), Status).health.presses
    note(f"Press and release the {button.upper()} button.")
    deadline = time.monotonic() + BUTTON_WAIT_S
    while time.monotonic() < deadline:
        presses = ask(socket, GetStatus(), Status).health.presses
        pressed = [each for each in _BUTTONS if presses.get(each, 0) > before.get(each, 0)]
        if pressed == [button]:
            return ""
        if len(pressed) > 1:
            return "both buttons registered. Look for a short between their wires"
        if pressed:
            return f"it registered as {pressed[0].upper()}. Compare the wiring with yes_pin and no_pin"
        time.sleep(_POLL_S)
    return f"no press in {BUTTON_WAIT_S:g} s. It is stuck, or its lead is loose"


def _check_lights(socket: Path) -> str:
    ask(socket, SetLights(True), Status)
    try:
        lit = ask_yes("Are all the lights on?")
    finally:
        ask(socket, SetLights(False), Status)
    dark = ask_yes("Are they all off now?")
    return "" if lit and dark else "compare their wiring with the [lights] settings"
