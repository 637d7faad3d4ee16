"""The daily check: each earphone, each button, the lights and the leads, one question at a time."""

import random
from typing import ClassVar, NamedTuple

from rich.table import Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.widgets import Static

from dsp.stimuli import EARS, OTHER, Ear
from firmware_app.protocol import LogCheck, PlayCheck, SetLights, Status
from firmware_app.records.request import MAX_NAME_CHARS
from ui_tui.screens.page import Page, job
from ui_tui.widgets.bars import key
from ui_tui.widgets.fields import Line, row
from ui_tui.widgets.panel import Words
from ui_tui.widgets.rows import Rows


class _Step(NamedTuple):
    """`answers` gives the remedy for each answer, and none for the one that passes."""

    item: str
    question: str
    answers: dict[str, str]
    ear: Ear | None = None
    button: str | None = None


def _earphone(ear: Ear, number: int) -> _Step:
    answers = {
        "Nowhere": "Check the plug and the lead, then use Diagnose.",
        "Right ear only": "",
        "Left ear only": "",
        "Both ears": "In both ears. Check the plug and any adapter.",
    }
    answers[f"{OTHER[ear].capitalize()} ear only"] = "Swapped with the other. Red goes on the right ear."
    return _Step(
        f"{ear} earphone", f"Sound {number} of 2: three beeps. Where did you hear them?", answers, ear=ear
    )


def _button(name: str) -> _Step:
    answers = {"I pressed it, and nothing happened": "Check the button's lead, then use Diagnose."}
    return _Step(f"{name} button", f"Press {name.upper()} on the patient's box.", answers, button=name)


def _steps(status: Status, rng: random.Random) -> list[_Step]:
    """The ears come in an order that is not announced, so that a swap cannot be overlooked."""
    steps = [_earphone(ear, number) for number, ear in enumerate(rng.sample(EARS, 2), 1)]
    question = "Were the beeps clean and alike in loudness, with no hum, crackle or click?"
    steps.append(
        _Step("sound quality", question, {"No": "Look at the leads, plugs and cushions.", "Yes": ""})
    )
    if not status.simulated:
        steps += [_button("yes"), _button("no")]
    if status.health.has_lights:
        steps.append(
            _Step("lights", "Is every light on the box lit?", {"No": "Check the lights' wiring.", "Yes": ""})
        )
    answers = {"No": "Replace the part. A new earphone needs calibrating.", "Yes": ""}
    return [*steps, _Step("leads", "Are the leads, plugs and cushions clean and whole?", answers)]


class CheckScreen(Page[None]):
    """Nothing is logged unless every question is answered."""

    BINDINGS: ClassVar[list[BindingType]] = [key("p", "play", "Play again")]

    heading = "Daily check"

    def __init__(self, rng: random.Random) -> None:
        super().__init__()
        self._steps = _steps(self.status, rng)
        self._remedies: dict[str, str] = {}
        self._step: _Step | None = None
        self._logged = False
        self._presses = self.status.health.presses
        self._list = Static(id="checklist")
        self._question = Words(classes="question")
        self._answers = Rows(id="answers")
        self._examiner = Line(self.console.examiner, id="examiner", max_length=MAX_NAME_CHARS)
        self._name_row = row("Your name", self._examiner)

    def body(self) -> ComposeResult:
        yield self._list
        yield self._question
        yield self._name_row
        yield self._answers

    def on_mount(self) -> None:
        self._answers.display = False
        self._question.show("Put the headphones on yourself, red on the right ear. Then press Enter.")

    def on_unmount(self) -> None:
        if self._step and self._step.item == "lights":
            self.console.link.send(SetLights(False), Status)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "play" or bool(self._step and self._step.ear)

    def show(self, status: Status) -> None:
        presses = status.health.presses
        pressed = {name for name, count in presses.items() if count > self._presses.get(name, 0)}
        self._presses = presses
        if self._step and self._step.button and pressed:
            wrong = "The other one answered: swapped or shorted wires."
            self._answer("" if pressed == {self._step.button} else wrong)
        table = Table.grid(padding=(0, 2))
        for step in self._steps:
            table.add_row(*self._row(step))
        self._list.update(table)

    def on_input_submitted(self) -> None:
        self.console.examiner = self._examiner.value.strip()
        self._name_row.display = False
        self._answers.display = True
        self._answers.focus()
        self._advance()

    def on_rows_chosen(self, message: Rows.Chosen) -> None:
        if self._step:
            self._answer(list(self._step.answers.values())[message.index])
        elif self._logged:
            self.close()
        else:
            self._log()

    @job
    async def action_play(self) -> None:
        if self._step and self._step.ear:
            await self.command(PlayCheck(self._step.ear))

    def _row(self, step: _Step) -> tuple[Text, Text, Text]:
        remedy = self._remedies.get(step.item)
        name = f"{step.button.upper()} button" if step.button else step.item.capitalize()
        if remedy is None:
            # Naming the earphone that sounds would put the answer in the technician's mouth.
            return Text("--".ljust(6)), Text("Earphone" if step.ear else name), Text()
        if remedy:
            return Text("FAILED", "bold yellow"), Text(name), Text(remedy)
        return Text("ok".ljust(6), "bright_green"), Text(name), Text()

    def _answer(self, remedy: str) -> None:
        assert self._step
        self._remedies[self._step.item] = remedy
        self._advance()

    def _advance(self) -> None:
        was_lit = bool(self._step and self._step.item == "lights")
        self._step = step = next((step for step in self._steps if step.item not in self._remedies), None)
        self._question.show(step.question if step else "")
        self._answers.show([Text(answer) for answer in step.answers] if step else [], 0)
        if was_lit or (step and step.item == "lights"):
            self._set_lights(on=not was_lit)
        if step is None:
            self._log()
        self.action_play()
        self.redraw()

    @job
    async def _set_lights(self, on: bool) -> None:
        await self.command(SetLights(on))

    @job
    async def _log(self) -> None:
        items = {item: not remedy for item, remedy in self._remedies.items()}
        self._answers.show([Text("Store the check")], 0)
        await self.command(LogCheck(items, self.console.examiner))
        self._logged = True
        passed = all(items.values())
        verdict = "passed." if passed else "FAILED. Mend it and check again before testing a patient."
        self._question.show(f"The check is logged: it {verdict}")
        self._answers.show([Text("Back to the home screen")], 0)
