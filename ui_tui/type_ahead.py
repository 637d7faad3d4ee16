"""Keys typed ahead of a busy console, handed over one at a time.

Textual sends each key to the focused widget at once, but acts on Enter or an arrow later. When keys come
in a burst, "20", Enter, "25" would all land in one cell, and keys meant for a new screen would be lost.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from textual.app import App
from textual.events import Event
from textual.message_pump import MessagePump

_ROUNDS = 3
"""A key runs an action, which may send a message, which may move the focus or open a screen."""


class TypeAhead:
    def __init__(self, app: App[Any], deliver: Callable[[Event], Awaitable[None]]) -> None:
        self._app, self._deliver = app, deliver
        self.waiting: asyncio.Queue[Event] = asyncio.Queue()

    async def run(self) -> None:
        while True:
            self._app.call_later(self._deliver, await self.waiting.get())
            await _caught_up(self._app)
            for _ in range(_ROUNDS):
                screen = self._app.screen
                await _caught_up(screen)
                for node in (screen.focused or screen).ancestors_with_self:
                    await _caught_up(node)
            self.waiting.task_done()


async def _caught_up(node: MessagePump) -> None:
    """Returns once the node has handled every message that it holds now, or has been removed."""
    done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    if node.call_later(done.set_result, None) and node._task:
        await asyncio.wait([done, node._task], return_when=asyncio.FIRST_COMPLETED)
