"""Small dialogs: yes or no, one of a list, a word typed to confirm, and what the daemon wants confirmed."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any

from rich.text import Text
from textual.widget import Widget

from firmware_app.protocol import Request, Resume, Status, Unfinished, confirming
from ui_tui.client import Refused
from ui_tui.screens.page import Dialog, Page, T, job
from ui_tui.widgets.fields import FormButton, Rows, TextLine, row
from ui_tui.widgets.panel import Words
from ui_tui.words import local_time, sentence

_MOST_ROWS = 10
_AGREEMENTS = {"confirmed": "Raise the ceiling", "override_check": "Test in spite of the failed check"}


class PickOne(Dialog[int]):
    """Gives the index of the row that was chosen, or None."""

    def __init__(self, question: str, text: str, labels: Sequence[str], index: int = 0) -> None:
        rows = Rows()
        rows.show([Text(label.replace("\n", " ")) for label in labels], index)
        rows.styles.height = min(len(labels), _MOST_ROWS)
        more = f"  ({len(labels):,} in all: the list scrolls)" if len(labels) > _MOST_ROWS else ""
        super().__init__(question, text, rows, Words(more))

    def on_option_list_option_selected(self, message: Rows.OptionSelected) -> None:
        self.close(message.option_index)


class Confirm(PickOne):
    """True if the action was chosen. The cursor starts on Cancel, so a hasty Enter agrees to nothing."""

    def __init__(self, question: str, text: str, action: str) -> None:
        super().__init__(question, text, ["Cancel", action])


class Form(Dialog[T]):
    """Rows to fill in, and a button that runs `submit`. It gives the result, or stays open on None."""

    def __init__(
        self,
        question: str,
        text: str,
        rows: Iterable[Widget],
        button: str,
        submit: Callable[[Page[T]], Awaitable[T | None]],
    ) -> None:
        super().__init__(question, text, *rows, row("", FormButton(button)))
        self._submit = submit

    @job
    async def action_submit(self) -> None:
        if (result := await self._submit(self)) is not None:
            self.close(result)


class AskId(Dialog[str]):
    """Gives the patient's ID as it was typed, or None."""

    def __init__(self, question: str, text: str) -> None:
        super().__init__(question, text, row("Patient ID", TextLine(id="typed")))

    def on_input_submitted(self, message: TextLine.Submitted) -> None:
        self.close(message.value.strip() or None)


class _Resuming(Dialog[Status]):
    """Takes the ID, which it never shows, and holds the keys until the daemon has resumed the exam."""

    shows_exam = True

    def __init__(self, request: Resume, why: str) -> None:
        self._request, self._typed = request, TextLine(id="typed")
        text = f"{why}\nType the ID of the patient who is wearing the earphones now."
        super().__init__("Resume the exam?", text, row("Patient ID", self._typed))
        self.heading = "Resuming"

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """A request that has been sent cannot be cancelled."""
        return action != "back" or not self.jobs

    @job
    async def on_input_submitted(self, message: TextLine.Submitted) -> None:
        if not (patient := message.value.strip()):
            return
        self._typed.disabled = True
        self.refresh_bindings()
        try:
            request = confirming(self._request, "patient", patient)
            resumed = await ask_confirming(self, request, "Resuming the exam. Please wait...")
        finally:
            self._typed.disabled, self._typed.value = False, ""
            self._typed.focus()
        self.close(resumed)


def unnamed(exam: Unfinished) -> str:
    """For wherever the ID is about to be asked for."""
    return f"Exam {exam.exam}, begun {local_time(exam.started_at)}"


async def resume(page: Page[Any], exam: Unfinished | None, request: Resume) -> Status | None:
    """The ID is asked for at once: typed while the daemon was asked, its letters would be commands."""
    if exam is None or exam.resume != "with_id":
        return await ask_confirming(page, request)
    page.say("")
    resumed: Status | None = await page.ask_user(_Resuming(request, f"{unnamed(exam)}. {exam.why}"))
    return resumed


async def ask_confirming(page: Page[Any], request: Request, meanwhile: str = "") -> Status | None:
    """Asks the daemon, and the technician for whatever it wants confirmed. None if they decline."""
    while True:
        page.say(meanwhile)
        try:
            return await page.ask(request, Status)
        except Refused as error:
            refusal = error.refusal
            if refusal.needs is None or getattr(request, refusal.needs):
                raise
        text = "\n".join(map(sentence, (refusal.message, *refusal.details)))
        if refusal.needs == "patient" and isinstance(request, Resume):
            resumed: Status | None = await page.ask_user(_Resuming(request, text))
            return resumed
        if not await page.ask_user(Confirm(refusal.question, text, _AGREEMENTS.get(refusal.needs, "Yes"))):
            return None
        request = confirming(request, refusal.needs)
