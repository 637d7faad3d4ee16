"""A gpiozero pin factory whose pins another process works, over the socket that RIGPINS_SOCKET names.

    press 17 | release 17    close or open the switch (against the pin's pull)
    get 17                   read a pin, such as a light's

Each line is answered "ok <level> <monotonic seconds>" or "error <why>". Nothing is debounced.
"""

import os
import socketserver
import threading
import time
from pathlib import Path

from gpiozero.pins.mock import MockFactory


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        for line in self.rfile:
            try:
                reply = self.server.factory.command(*line.decode().split())
            except Exception as error:  # includes errors in the program's own callbacks
                reply = f"error {error!r}"
            self.wfile.write(reply.encode() + b"\n")


class RigFactory(MockFactory):
    def __init__(self):
        super().__init__(revision="c03114")  # a Pi 4B
        path = Path(os.environ["RIGPINS_SOCKET"])
        path.unlink(missing_ok=True)
        self._edge_lock = threading.Lock()  # lgpio also delivers edges one at a time
        self._server = socketserver.ThreadingUnixStreamServer(str(path), _Handler)
        self._server.daemon_threads = True
        self._server.factory = self
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def command(self, verb, name):
        if verb not in ("press", "release", "get"):
            raise ValueError(f"unknown command {verb}")
        pin = next((pin for info, pin in list(self.pins.items()) if name in info.names), None)
        if pin is None:
            raise LookupError(f"pin {name} is not in use")
        with self._edge_lock:
            when = time.monotonic()
            if verb != "get":
                high = (verb == "press") != (pin.pull == "up")
                pin.drive_high() if high else pin.drive_low()
            return f"ok {int(pin.state)} {when:.6f}"

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        super().close()
