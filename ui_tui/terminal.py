"""Textual's terminal driver, made fit for a slow line and for one that drops."""

import os
import select
import signal
import threading
from typing import TYPE_CHECKING, cast

from textual import events
from textual.drivers.linux_driver import LinuxDriver
from textual.message import Message

from ui_tui.widgets.bars import STOP_KEY

if TYPE_CHECKING:
    from ui_tui.console import ConsoleApp


class Terminal(LinuxDriver):
    _gone = False

    def start_application_mode(self) -> None:
        super().start_application_mode()  # type: ignore[no-untyped-call]
        for number in (signal.SIGHUP, signal.SIGTERM):
            self._loop.add_signal_handler(number, self._app.exit)
        threading.Thread(target=self._leave_on_hangup, daemon=True).start()

    def process_message(self, message: Message) -> None:
        """The stop goes out from the thread that reads keys: drawing can stall for seconds on a slow line."""
        if isinstance(message, events.Key) and message.key == STOP_KEY:
            cast("ConsoleApp", self._app).action_silence()
        else:
            super().process_message(message)

    def write(self, data: str) -> None:
        if not self._gone:
            super().write(data)

    def _leave_on_hangup(self) -> None:
        """Without this, a terminal that vanishes with no SIGHUP leaves the key thread spinning on it."""
        hangup = select.poll()
        hangup.register(self.fileno, select.POLLHUP)
        hangup.poll()
        self._gone = True
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            if not os.path.isfile(descriptor):  # noqa: PTH113 (a descriptor, not a path)
                os.dup2(nowhere, descriptor)
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._app.exit)
