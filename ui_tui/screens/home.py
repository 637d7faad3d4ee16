"""Home: is the appliance fit for a patient, and what is there to do?"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from rich.text import Text
from textual.app import ComposeResult
from textual.widgets import Static

from edgetone.records.audiogram import NORMAL_DB_HL
from firmware_app.protocol import Finish, GetPatient, Patient, Resume, Status, Unfinished
from ui_tui import words
from ui_tui.client import Refused
from ui_tui.repeats import after_moves
from ui_tui.screens.history import HistoryScreen
from ui_tui.screens.intake import IntakeScreen
from ui_tui.screens.page import Page, job
from ui_tui.screens.questions import PickOne, resume, unnamed
from ui_tui.screens.upkeep import CheckScreen, DiagnosisScreen
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.fields import Rows
from ui_tui.widgets.panel import MarkedLine, Words, marked


class _Item(NamedTuple):
    name: str
    """Its key, if it is one character long."""
    label: str
    detail: str
    run: Callable[[], object]


class HomeScreen(Page[None]):
    BINDINGS = keys(*(key(name, f"item('{name}')") for name in "rnschdlq123456789"), key("escape", "back"))

    heading = "Cochlear dead-region test"
    shows_exam = True

    def __init__(self) -> None:
        super().__init__()
        self._health = Static(id="health")
        self._menu = Rows(id="menu")
        self._items: list[_Item] = []
        self._suggested = ""
        self._facts: list[MarkedLine] = []

    def body(self) -> ComposeResult:
        self._health.border_title = "The appliance"
        self._menu.border_title = "What next"
        yield self._health
        yield self._menu
        yield Words(Text(f" {words.DISCLAIMER}", "dim"))

    def show(self, status: Status) -> None:
        if self.link.trouble:
            facts = [(False, "Daemon", "Not reached. To see why: systemctl status edgetoned")]
        else:
            facts = _facts(status) if self.link.status else [(True, "Daemon", "Connecting...")]
        if facts != self._facts:
            self._facts = facts
            self._health.update(marked(facts))

        held = self._items[self._menu.index].name if self._items else ""
        self._items = self._offer(status)
        names = [item.name for item in self._items]
        if (suggested := _suggestion(status)) != self._suggested or held not in names:
            held = self._suggested = suggested
        rows = [
            Text.assemble((f"{item.name.upper():<3}", "bold bright_cyan"), f"{item.label:<16}", item.detail)
            for item in self._items
        ]
        self._menu.show(rows, names.index(held))

    @job
    async def on_screen_resume(self) -> None:
        await self._follow_moves()

    def on_option_list_option_selected(self, message: Rows.OptionSelected) -> None:
        self._items[message.option_index].run()

    def action_item(self, name: str) -> None:
        for item in self._items:
            if item.name == name:
                item.run()

    def action_back(self) -> None:
        self.say("")

    on_screen_suspend = action_back

    def _offer(self, status: Status) -> list[_Item]:
        console, push, sound, record = self.console, self.app.push_screen, self._with_sound, status.record
        first, last = [], []
        if status.open:
            label = "Return to exam" if status.state == "running" else "Resume exam"
            first = [_Item("r", label, _about(status.open), lambda: console.follow(status.exam))]
        elif status.state == "fault":
            first = [_Item("r", "Try again", "Once the fault is mended", self._try_again)]
        elif record and record.state != "parked":
            about = f"Exam {record.exam}, patient {record.patient}"
            last = [_Item("l", "Last result", about, partial(self._open, record.exam))]
        repeats = console.repeats
        left = f"Next repeat for {repeats[0].patient}, {len(repeats)} left" if repeats else ""
        return [
            *first,
            _Item("n", "New exam", "Test a patient", lambda: sound(IntakeScreen)),
            *(
                _Item(str(number), "Parked exam", _about(exam), partial(self._take_up, exam))
                for number, exam in enumerate(status.parked, 1)
            ),
            *last,
            _Item("s", "Study exam", left or "By a protocol file", self._study),
            _Item("c", "Daily check", "Earphones, level, buttons, lights", lambda: sound(CheckScreen)),
            _Item("h", "History", "Reopen, compare, export, correct, delete", lambda: push(HistoryScreen())),
            _Item("d", "Diagnose", "What is wrong, and the remedy", lambda: push(DiagnosisScreen())),
            _Item("q", "Quit", "An exam goes on without the console", console.action_leave),
        ]

    @job
    async def _try_again(self) -> None:
        await self.command(Resume())

    @job
    async def _open(self, exam: str) -> None:
        self.console.reopen(await self.get_exam(exam))

    @job
    async def _take_up(self, exam: Unfinished) -> None:
        see, go_on, end = "See the answers so far", "Resume it", "Finish it, with what its answers support"
        rows = [see, end] if exam.resume == "never" else [go_on, see, end]
        text = f"{unnamed(exam)}, with {words.count(exam.answers, 'answer')}. {exam.why}"
        index = await self.ask_user(PickOne("A parked exam", text, rows))
        if index is None:
            return
        if rows[index] == go_on:
            if await resume(self, exam, Resume(exam=exam.exam)):
                self.console.follow(exam.exam)
            return
        if rows[index] == end:
            await self.command(Finish(exam.exam))
        self._open(exam.exam)

    @job
    async def _study(self) -> None:
        await self._follow_moves()
        if repeats := self.console.repeats:
            text = f"Patient {repeats[0].patient}, study {repeats[0].study}. Refit the earphones first."
            rows = ["Start the next repeat", "Drop the repeats that are left"]
            index = await self.ask_user(PickOne(f"{words.count(len(repeats), 'repeat')} left", text, rows))
            if index == 0:
                lowered = (await self.ask(GetPatient(repeats[0].patient), Patient)).ceiling
                ceiling = repeats[0].ceiling.lowered_to(lowered or repeats[0].ceiling)
                if await self.console.start(self, replace(repeats[0], ceiling=ceiling), repeat=True):
                    del repeats[0]
            elif index == 1:
                repeats.clear()
            self.redraw()
        else:
            self._with_sound(partial(IntakeScreen, study=True))

    async def _follow_moves(self) -> None:
        console = self.console
        if not console.repeats:
            return
        try:
            earlier = [await self.get_exam(exam) for exam in console.visit]
        except Refused as error:  # Its patient may have been deleted.
            console.repeats = []
            self.complain(f"the study's repeats are dropped: {error}")
        else:
            console.repeats[:] = [after_moves(request, earlier) for request in console.repeats]
        self.redraw()

    def _with_sound(self, screen: Callable[[], Page[None]]) -> None:
        """Spares the technician a form that the daemon would refuse."""
        link, status = self.link, self.status
        if link.trouble or not link.status:
            self.complain("This needs the daemon.")
        elif status.open:
            self.complain(f"Exam {status.exam} is not over. Press R, then park or finish it.")
        elif status.health.cannot_start:
            self.complain(status.health.cannot_start)
        else:
            self.app.push_screen(screen())


def _about(exam: Unfinished) -> str:
    return f"Exam {exam.exam}, {words.whose(exam)}"


def _suggestion(status: Status) -> str:
    health = status.health
    if status.open:
        return "r"
    if status.state == "fault":
        return "d"
    due = health.check_failed or not health.checked_today
    return "c" if due and health.calibration and not status.simulated else "n"


def _facts(status: Status) -> list[MarkedLine]:
    message, health = words.plain(status.message), status.health
    kept = words.count(status.answers, "answer")
    well, detail = {
        "idle": (True, "Simulating: no sound, and no real patient" if status.simulated else "Connected"),
        "running": (True, f"Exam {status.exam} is running"),
        "paused": (False, f"Exam {status.exam} is paused, with {kept} kept. {message}"),
        "fault": (False, f"Fault: {message}"),
    }[status.state]
    facts = [(well, "Daemon", detail)]
    if (calibration := health.calibration) and not status.simulated:
        named = f"{calibration.earphone}, {words.day(calibration.calibrated_at)}"
        remedy = ". Quit, and run: edgetone calibrate" if calibration.overdue else ""
        checked = health.checked_today and not health.check_failed
        facts.append((not calibration.overdue, "Calibration", named + remedy))
        facts.append((checked, "Daily check", words.sentence(health.last_check)))
    if room := health.room:
        facts.append((max(room.lowest_db_hl.values()) <= NORMAL_DB_HL, "Room", words.room(room)))
    return facts + [(False, "Problem", words.sentence(p)) for p in health.problems if p != status.message]
