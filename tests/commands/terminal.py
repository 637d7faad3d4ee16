"""`edgetone` at a pseudo-terminal of its own."""

import fcntl
import os
import signal
import termios

from tests.commands.scripted import spawn


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Terminal:
    def __init__(self, *args, **options):
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (30, 100))
        self._unread = b""
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.process = spawn(*args, **ends, start_new_session=True, preexec_fn=_take_terminal, **options)
        os.close(slave)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.hang_up()
        self.process.kill()
        self.process.wait()

    def hang_up(self):
        if self._master is not None:
            os.close(self._master)
            self._master = None

    def expect(self, words):
        while words.encode() not in self._unread:
            try:
                self._unread += os.read(self._master, 65536)
            except OSError:
                raise AssertionError(f"{words!r} never came, only: {self._unread[-2000:]}") from None
        self._unread = self._unread.partition(words.encode())[2]

    def answer(self, words, line):
        self.expect(words)
        self.type(line)

    def type(self, line):
        os.write(self._master, f"{line}\n".encode())
