"""A stand-in daemon on a real socket, whose replies a test scripts, and ways to run `edgetone` against it."""

import socketserver
import subprocess
import sys
import threading
from contextlib import suppress

from click.testing import CliRunner

from firmware_app import protocol
from firmware_app.protocol import Status
from ui_tui.cli import main

EDGETONE = [sys.executable, "-m", "ui_tui"]
HANG_UP = object()


class ScriptedDaemon(socketserver.ThreadingUnixStreamServer):
    """`on[kind]` is the reply to that kind of request, or a function from the request to the reply.

    A reply that is a list or a generator is sent item by item. Any other request gets `status`.
    """

    daemon_threads = True

    def __init__(self, path):
        super().__init__(str(path), _Handler)
        self.path = path
        self.status = Status("idle")
        self.on = {}
        self.requests = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def received(self, kind):
        return [request for request in self.requests if isinstance(request, kind)]

    def edgetone(self, *args, typed=None):
        return edgetone("--socket", self.path, *args, typed=typed)

    def spawn(self, *args, **options):
        return spawn("--socket", self.path, *args, **options)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while header := self.rfile.read(protocol.HEADER.size):
                request = protocol.decode_request(self.rfile.read(protocol.HEADER.unpack(header)[0]))
                self.server.requests.append(request)
                script = self.server.on.get(type(request), self.server.status)
                replies = script(request) if callable(script) else script
                for reply in [replies] if isinstance(replies, protocol.Message) else replies:
                    if reply is HANG_UP:
                        return
                    self.wfile.write(protocol.encode(reply))


def edgetone(*args, typed=None):
    """Runs the command in this process. An exception that would be a traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, args)), input=typed, catch_exceptions=False)


def spawn(*args, **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*EDGETONE, *map(str, args)], **pipes | options)


def read_until(stream, words):
    seen = ""
    for line in stream:
        seen += line
        if words in line:
            return seen
    raise AssertionError(f"{words!r} never came, only: {seen}")


def refusal(result):
    """The one message of a command that refused."""
    assert result.exit_code != 0
    assert result.stdout == ""
    assert result.stderr.count("Error: ") == 1
    return result.stderr
