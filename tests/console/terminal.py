"""The console in a process of its own, at a pseudo-terminal."""

import os
import subprocess
import sys
import termios
from contextlib import contextmanager

from tests.rig.process import ROOT


@contextmanager
def console_at_terminal(daemon, size=(80, 24)):
    """The terminal is not the process's controlling one, so no SIGHUP tells of its end."""
    master, slave = os.openpty()
    termios.tcsetwinsize(slave, size[::-1])
    command = [sys.executable, "-m", "ui_tui", "--socket", daemon.socket]
    ends = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
    with (
        os.fdopen(master, "r+b", buffering=0) as terminal,
        subprocess.Popen(command, **ends, cwd=ROOT, start_new_session=True) as process,
    ):
        try:
            yield process, terminal, slave
        finally:
            process.kill()
            os.close(slave)


def read_until(terminal, *words):
    seen = b""
    while not all(each.encode() in seen for each in words):
        seen += terminal.read(65536)
    return seen
