"""The daily check and the diagnosis, which the daemon leads and makes, and shutting the box down."""

import asyncio

from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from edgetone.records.request import MAX_NAME_CHARS
from firmware_app.protocol import (
    AnswerCheck,
    CheckStep,
    DailyCheck,
    Diagnose,
    Diagnosis,
    StartCheck,
    Status,
    Stop,
)
from ui_tui.screens.page import Page, job
from ui_tui.screens.questions import Confirm
from ui_tui.widgets.bars import SCROLLING, key, keys
from ui_tui.widgets.fields import Rows, TextLine, row
from ui_tui.widgets.panel import Reader, Words, marked
from ui_tui.words import plain, sentence

_AGAIN = "again"


class CheckScreen(Page[None]):
    BINDINGS = keys(key("p", "play", "Play again"))

    heading = "Daily check"

    def __init__(self) -> None:
        super().__init__()
        self._begun = False
        self._check: DailyCheck | None = None
        self._step: CheckStep | None = None
        self._question = Words(
            "The check takes about a minute, and needs a listener with normal hearing.", classes="question"
        )
        self._name_row = row(
            "Your name", TextLine(self.console.examiner, id="examiner", max_length=MAX_NAME_CHARS)
        )
        self._list = Static(id="checklist")
        self._answers = Rows(id="answers")

    def body(self) -> ComposeResult:
        self._answers.display = self._list.display = False
        yield self._list
        yield self._question
        yield self._name_row
        yield self._answers

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "play" or bool(self._step and _AGAIN in self._step.answers)

    def show(self, status: Status) -> None:
        if self._begun and status.check != self._check:
            self._show_check(status.check)

    @job
    async def on_input_submitted(self, message: TextLine.Submitted) -> None:
        self.console.examiner = message.value.strip()
        begun = await self.ask(StartCheck(self.console.examiner), Status)
        self._begun = self._answers.display = True
        self._name_row.display = False
        self._answers.focus()
        self._show_check(begun.check)

    def on_option_list_option_selected(self, message: Rows.OptionSelected) -> None:
        if not self._step:
            self.close()
        elif message.option_index:
            self._answer(self._step.answers[message.option_index - 1])
        elif len(self._step.answers) == 1:
            self._answer(self._step.answers[0])

    def action_play(self) -> None:
        self._answer(_AGAIN)

    def action_back(self) -> None:
        if self._step and not self.status.open:
            self.link.send(Stop(), Status)
        self.close()

    @job
    async def _answer(self, answer: str) -> None:
        if self._step:
            await self.command(AnswerCheck(self._step.number, answer))

    def _show_check(self, check: DailyCheck | None) -> None:
        """The cursor starts on no answer, so that a held Enter passes nothing."""
        self._check, self._step, rows = check, check.step if check else None, ["Back to the home screen"]
        if check is None:
            self._question.show("The check was broken off, and nothing was logged.")
        elif step := check.step:
            self._question.show(f"Step {step.number} of {step.steps}. {plain(step.question)}")
            answers = [answer.capitalize() for answer in step.answers]
            rows = ["Choose:", *answers] if len(answers) > 1 else answers
        else:
            self._question.show(sentence(check.verdict))
            facts = [(not fault, sentence(item), sentence(fault)) for item, fault in check.faults.items()]
            self._list.update(marked(facts))
            self._list.display = True
        self._answers.show([Text(label) for label in rows], 0)


class DiagnosisScreen(Page[None]):
    BINDINGS = keys(*SCROLLING, key("d", "diagnose", "Diagnose again"))

    heading = "Diagnosis"

    def body(self) -> ComposeResult:
        yield Reader()

    def on_mount(self) -> None:
        self.action_diagnose()

    def action_scroll(self, lines: int) -> None:
        self.query_one(Reader).move(lines)

    @job
    async def action_diagnose(self) -> None:
        self.say("Looking...")
        findings = (await self.ask(Diagnose(), Diagnosis)).findings
        details = (plain(f"{f.detail}\nRemedy: {f.remedy}" if f.remedy else f.detail) for f in findings)
        facts = [(f.ok, f.part.capitalize(), detail) for f, detail in zip(findings, details, strict=True)]
        self.query_one(Reader).show(marked(facts))
        self.say("Nothing is wrong." if all(each.ok for each in findings) else "")


class ShutDown(Confirm):
    def __init__(self) -> None:
        text = "An open exam is kept, and comes back paused.\nTake the earphones off first: a card can pop."
        super().__init__("Shut the box down?", text, "Shut down")

    def on_option_list_option_selected(self, message: Rows.OptionSelected) -> None:
        if message.option_index:
            message.prevent_default()
            self._power_off()

    @job
    async def _power_off(self) -> None:
        self.say("Shutting down. Unplug the box once its screen is dark.")
        systemctl = await asyncio.create_subprocess_exec(
            "systemctl", "--no-ask-password", "poweroff", stderr=asyncio.subprocess.PIPE
        )
        _, why = await systemctl.communicate()
        if systemctl.returncode:
            self.complain(f"the box was not shut down: {why.decode(errors='replace').strip()}")
