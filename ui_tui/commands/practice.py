"""`practice`: hear each task and learn whether each answer was right. It measures and stores nothing."""

import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from dsp.stimuli import EARS, Ear
from edgetone.records.result import Task
from firmware_app.protocol import PracticeTurn
from ui_tui.client import Client, Refused
from ui_tui.commands.dialogue import command
from ui_tui.commands.output import Failure, note, say
from ui_tui.instructions import Language, load_language
from ui_tui.keys import PATIENT_KEYS, next_key, single_keys

if TYPE_CHECKING:
    from ui_tui.commands.headphones import Headphones

APPLIANCE_SETTINGS = Path("/etc/edgetone/edgetone.toml")
"""Where this exists the sound card may be the calibrated one, so only the daemon may play by default."""

FEEDBACK_S = 1.0
_TICK_S = 0.02
_ENTER = ("\n", "\r")
_NAMES: dict[Task, str] = {
    "tones": "Beeps in quiet (the audiogram)",
    "tone_in_noise": "Beeps in noise (the TEN test)",
    "three_sounds": "Three sounds (the search for an edge)",
    "tracking": "Tracking (the Fast PTC), cut short",
}


@command
@click.option("--task", "tasks", type=click.Choice(get_args(Task)), multiple=True, help="Only this task.")
@click.option("--ear", type=click.Choice(EARS), help="[default: right on the appliance, otherwise both]")
@click.option(
    "--freq", type=click.IntRange(250, 4000), default=500, show_default=True, metavar="HZ", help="The beeps."
)
@click.option("--patient", metavar="ID", help="On the appliance: keep to this patient's ceiling and dose.")
@click.option("--language", default="en", metavar="CODE", help="Of the patient's instructions.")
@click.option("--computer", is_flag=True, help="Use this computer's own output, even beside a daemon.")
def practice(
    daemon: Client,
    tasks: tuple[Task, ...],
    ear: Ear | None,
    freq: int,
    patient: str | None,
    language: str,
    computer: bool,
) -> None:
    """Hear each task through headphones, on any computer, or train a patient on the appliance."""
    from ui_tui.commands.headphones import CalibratedEarphones, OwnHeadphones  # numpy is slow to load

    on_appliance = not computer and any(map(os.path.exists, (daemon.path, APPLIANCE_SETTINGS)))
    status = daemon.get_status() if on_appliance else None
    cards = load_language(language, status.site.instructions_dir if status else "")
    headphones: Headphones
    if status:
        headphones = CalibratedEarphones(daemon, status, ear or "right", freq, patient)
        note(
            "This daemon is SIMULATED: nothing sounds, and its patient answers."
            if status.simulated
            else f"Practice on the appliance, calibrated, in the {ear or 'right'} ear."
        )
    elif patient:
        raise Failure("--patient is for the appliance, and no daemon is running here")
    else:
        headphones = OwnHeadphones(ear, freq)
        note(
            f"Practice on this computer's headphones ({headphones.output.name}). They are NOT CALIBRATED.\n"
            "Turn the computer's own volume to low or middle now, and then leave it alone."
        )
    note("This is no hearing test: it gives no threshold or outcome, and stores nothing. Q ends it.")
    lesson = _Lesson(headphones, cards)
    try:
        with closing(headphones), single_keys():
            lesson.run(tasks or get_args(Task))
    except (_Stopped, EOFError, KeyboardInterrupt):
        say("Stopped.")
    if lesson.marks:
        say(f"{sum(lesson.marks)} of {len(lesson.marks)} right. This says nothing about anyone's hearing.")


class _Stopped(Exception):
    pass


class _Lesson:
    """At a terminal keys are read all the time. From a pipe they are read only when one is wanted."""

    def __init__(self, headphones: "Headphones", cards: Language) -> None:
        self.marks: list[bool] = []
        self._headphones, self._cards = headphones, cards
        self._live = os.isatty(0)
        self._step = 0

    def run(self, tasks: tuple[Task, ...]) -> None:
        import numpy as np

        from firmware_app.practice import turns

        self._set_volume()
        headphones, told = self._headphones, set()
        for task in tasks:
            note(f"\n{_NAMES[task]}")
            for card in self._cards.cards(task, lights=headphones.lights, keyboard=headphones.keyboard):
                if card.words not in told:
                    note(card.words)
                    told.add(card.words)
            note("Press Enter to begin.")
            while self._wanted_key() not in _ENTER:
                pass
            for present in turns(task, np.random.default_rng()):
                note("Listen...")
                turn = self._play(task, present, self._step)
                self._mark_tracking(turn) if task == "tracking" else self._mark(turn, present)
                self._pause(FEEDBACK_S)

    def _set_volume(self) -> None:
        note(
            "\nFirst the volume, set on the loudest sound: beeps in a noise. Nothing later is louder.\n"
            "+ louder, once each sound has ended.  - quieter.  Space: again.  Enter: keep it.\n"
            "Volume: silent"
        )
        while True:
            key = self._wanted_key()
            if key in _ENTER:
                if self._step:
                    return
                note("Nothing has sounded yet: press +.")
            elif (change := {"+": 1, "=": 1, "-": -1, " ": 0}.get(key)) is not None:
                self._try_volume(max(0, self._step + change))

    def _try_volume(self, step: int) -> None:
        try:
            if step:
                self._play(None, True, step)
        except Refused as error:
            if step == 1 or step <= self._step:
                raise
            note(f"No louder: {error}.")
            return
        self._step = step
        note(f"Volume: {self._headphones.volume(step) if step else 'silent'}")

    def _play(self, task: Task | None, present: bool, step: int) -> PracticeTurn:
        self._poll()
        self._headphones.start(task, present, step)
        asked = False
        while (turn := self._poll()).state != "done":
            if turn.state == "asking" and not asked:
                note("ANSWER: were the beeps there? Y or N")
                asked = True
            self._take_key(wanted=asked and self._headphones.keyboard)
        return turn

    def _mark(self, turn: PracticeTurn, present: bool) -> None:
        truth = "the beeps were there" if present else "there were no beeps"
        if turn.heard is None:
            say(f"No answer: {truth}.")
            raise _Stopped
        self.marks.append(turn.heard == present)
        say(f"{'Right' if self.marks[-1] else 'Wrong'}: {truth}.")

    def _mark_tracking(self, turn: PracticeTurn) -> None:
        from firmware_app.practice import tracked_rightly

        held, let_go = tracked_rightly(turn.held)
        self.marks.append(held and let_go)
        if not held:
            say("Wrong: keep YES down for as long as the beeps go on.")
        elif not let_go:
            say("Wrong: let go of YES when the beeps are gone.")
        else:
            say("Right: YES was down with the beeps, and up without them.")

    def _pause(self, duration_s: float) -> None:
        until_s = time.monotonic() + duration_s
        while time.monotonic() < until_s:
            self._poll()
            self._take_key(wanted=False)

    def _poll(self) -> PracticeTurn:
        turn = self._headphones.poll()
        if turn.state == "stopped":
            raise _Stopped
        return turn

    def _wanted_key(self) -> str:
        while (key := self._take_key(wanted=True)) is None:
            self._poll()
        return key

    def _take_key(self, wanted: bool) -> str | None:
        if not (wanted or self._live):
            time.sleep(_TICK_S)
            return None
        key = next_key(_TICK_S)
        if key in ("q", "Q", "\x1b", "\x03", "\x18"):  # also Esc, Ctrl-C and the console's stop, Ctrl-X
            raise _Stopped
        if key in PATIENT_KEYS:
            self._headphones.key(PATIENT_KEYS[key])
        return key
