"""What every screen has: the title with the stop key, word of the daemon, a line for messages, the keys."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, cast

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import Screen
from textual.widget import Widget

from edgetone.records.result import ExamRecord
from firmware_app.protocol import GetExam, OneExam, Request, Status
from ui_tui.client import DaemonError, R
from ui_tui.widgets.bars import key, key_bar, keys, title_bar
from ui_tui.widgets.panel import Panel, Words
from ui_tui.words import plain, sentence, whose

if TYPE_CHECKING:
    from ui_tui.console import ConsoleApp

T = TypeVar("T")
P = ParamSpec("P")
S = TypeVar("S", bound="Page[Any]")


def job(method: Callable[Concatenate[S, P], Coroutine[Any, Any, None]]) -> Callable[Concatenate[S, P], None]:
    """Runs a screen's method beside the keyboard. A refusal, or a bad value or file, ends it with a message.

    A second call while the first is under way is dropped, so a key pressed twice starts one exam.
    """

    @wraps(method)
    def start(page: S, /, *args: P.args, **kwargs: P.kwargs) -> None:
        async def run() -> None:
            try:
                await method(page, *args, **kwargs)
            except (DaemonError, ValueError) as error:
                page.complain(str(error))
            except Exception as error:  # The stop key must outlive a fault in, say, a report's writer.
                page.complain(f"the console met an error of its own ({type(error).__name__}: {error})")
            finally:
                page.jobs.discard(method.__name__)

        if method.__name__ not in page.jobs:
            page.jobs.add(method.__name__)
            page.run_worker(cast("Callable[[], Any]", run))

    return start


class Page(Screen[T]):
    BINDINGS = keys(key("escape", "back", "Back"))

    heading = ""
    shows_exam = False
    """Whether the screen itself tells of the exam that is under way. Any other gets a banner."""
    shows_simulated = False
    """Whether it shows a simulated exam. On a simulated daemon every screen is marked so."""

    def __init__(self) -> None:
        super().__init__()
        self.jobs: set[str] = set()
        self._title_bar = Panel(id="title")
        self._banner = Words(id="banner")
        self._notice = Words(id="notice")
        self._keys = Words(id="keys")
        self._ready = False
        self.console = cast("ConsoleApp", self.app)
        self.link = self.console.link

    @property
    def status(self) -> Status:
        return self.console.status

    def body(self) -> ComposeResult:
        raise NotImplementedError

    def show(self, status: Status) -> None:
        """Called when the screen comes to the front, and at every change of the daemon's status."""

    def compose(self) -> ComposeResult:
        yield self._title_bar
        yield self._banner
        with Vertical(id="body"):
            yield from self.body()
        yield self._notice
        yield self._keys

    def on_mount(self) -> None:
        self._ready = True
        self.bindings_updated_signal.subscribe(self, lambda _: self._show_keys())
        self.redraw()

    def on_screen_resume(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        if self._ready and self.is_attached:
            self.show(self.status)
            self._title_bar.draw(title_bar, self.heading, self.shows_simulated or self.status.simulated)
            self._banner.show(self._banner_text())
            self._show_keys()

    def say(self, text: str) -> None:
        self._notice.show(Text(plain(text), "bold"))

    def complain(self, text: str) -> None:
        self._notice.show(Text(f"! {sentence(text)}", "bold yellow"))

    async def ask(self, request: Request, expected: type[R]) -> R:
        return await asyncio.wrap_future(self.link.send(request, expected))

    async def get_exam(self, exam: str) -> ExamRecord:
        return (await self.ask(GetExam(exam), OneExam)).record

    async def command(self, request: Request) -> None:
        self.say("")
        await self.ask(request, Status)

    async def ask_user(self, dialog: "Page[Any]") -> Any:
        return await self.app.push_screen_wait(dialog)

    def close(self, result: T | None = None) -> None:
        """Does nothing once another screen is in front, as after two quick presses of a key."""
        if self.is_active:
            self.dismiss(result)

    def action_back(self) -> None:
        self.close()

    def _banner_text(self) -> str:
        link, status = self.link, self.status
        if self.console.stop_warning:
            return plain(self.console.stop_warning)
        if link.trouble:
            stale = " What you see is out of date." if link.status else ""
            return f"NO DAEMON, trying again.{stale}\n{sentence(link.trouble)}"
        if status.state == "idle" or self.shows_exam:
            return ""
        if not status.open:
            return f"Fault: {plain(status.message)}"
        state = "halted by a fault" if status.state == "fault" else status.state
        return f"Exam {status.exam} is {state}: {whose(status.open)}."

    def _show_keys(self) -> None:
        bindings = [active.binding for active in self.active_bindings.values() if active.enabled]
        self._keys.show(key_bar(self.size.width, bindings))


class Dialog(Page[T]):
    """A question in a box. It keeps the title of the screen that asks it, and its mark as simulated."""

    BINDINGS = keys(key("escape", "back", "Cancel"))

    def __init__(self, question: str, text: str, *widgets: Widget) -> None:
        super().__init__()
        self.widgets = [Words(question, classes="question"), Words(text, classes="paragraph"), *widgets]
        asker = self.app.screen
        self.heading = asker.heading if isinstance(asker, Page) else ""
        self.shows_simulated = isinstance(asker, Page) and asker.shows_simulated

    def body(self) -> ComposeResult:
        yield Vertical(*self.widgets, id="box")
