"""Working the console as a technician does: press keys, and read the screen."""

import asyncio
import time
from concurrent.futures import Future
from contextlib import asynccontextmanager

from textual.events import Key
from textual.keys import _character_to_key

from firmware_app.protocol import Refusal, Status
from ui_tui.client import Refused
from ui_tui.console import ConsoleApp
from ui_tui.link import Link

PATIENCE_S = 90.0


class ScriptedLink(Link):
    """A daemon that holds still. `replies` has a reply, or a function of the request, by kind of request."""

    def __init__(self, status=None, replies=None, trouble=""):
        super().__init__(None)
        self.status, self.replies, self.trouble = status, replies or {}, trouble
        self.requests = []

    def open(self, changed):
        self._changed = changed
        changed()

    def publish(self, status):
        self.status = status
        self._changed()

    def received(self, kind):
        return [request for request in self.requests if isinstance(request, kind)]

    def send(self, request, expected):
        self.requests.append(request)
        reply = self.replies.get(type(request), self.status or Status("idle"))
        reply = reply(request) if callable(reply) else reply
        future = Future()
        if isinstance(reply, Refusal):
            future.set_exception(Refused(reply.message))
        else:
            assert isinstance(reply, expected), f"no reply is scripted for {request}"
            future.set_result(reply)
        return future


class Technician:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys):
        """Pilot's own `press` waits for the process to fall idle, which on a busy machine takes a second."""
        for key in keys:
            self.app.post_message(_key_event(key))
            await self.settle()

    async def type(self, text):
        await self.press(*text)

    async def settle(self):
        for _ in range(3):
            await self.pilot._wait_for_screen()

    async def until(self, condition, what="the condition"):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := condition()):
            assert time.monotonic() < deadline, f"never saw {what}:\n{self.screen}"
            await asyncio.sleep(0.02)
        return found

    async def sees(self, *texts):
        """Waits until the screen holds all the texts, wherever its lines break."""
        await self.until(lambda: all(text in " ".join(self.screen.split()) for text in texts), repr(texts))
        await self.settle()


def _key_event(key):
    if key == "space":
        return Key("space", " ")
    return Key(_character_to_key(key), key) if len(key) == 1 else Key(key, None)


@asynccontextmanager
async def console(link, size=(80, 24), true_edge_hz=None):
    async with ConsoleApp(link, true_edge_hz).run_test(size=size) as pilot:
        yield Technician(pilot)
