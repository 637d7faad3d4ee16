"""`edgetoned`: the only owner of the sound card, the buttons and the database.

The main thread serves the socket, the runner's thread runs the exam, and the card and the buttons
have a thread each. A broken part is a `fault`, not an exit, so that `edgetone doctor` can name it.
"""

import argparse
import asyncio
import contextlib
import fcntl
import gc
import logging
import os
import signal
import socket
import stat
import sys
from functools import partial
from pathlib import Path
from typing import IO

from threadpoolctl import threadpool_limits

from firmware_app.appliance.runner import Runner
from firmware_app.appliance.upkeep import checked_tables
from firmware_app.config import Config, load_config
from firmware_app.errors import Declined, Fault
from firmware_app.hardware.devices import open_devices
from firmware_app.server import Server, bind
from firmware_app.store.file import Database
from firmware_app.store.store import Store

log = logging.getLogger("edgetoned")

SWITCH_INTERVAL_S = 0.001
"""A stop passes through two threads, and each may have to wait this long for one that computes."""

_SUPERVISE_S = 1.0
_SHUTDOWN_S = 5.0


def main() -> None:
    parser = argparse.ArgumentParser(prog="edgetoned", description="The Edgetone appliance's daemon.")
    parser.add_argument("--config", type=Path, required=True, metavar="FILE", help="the settings, in TOML")
    parser.add_argument("--check", action="store_true", help="only load the settings and the tables")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="edgetoned: %(message)s")
    try:
        config = load_config(arguments.config)
        if arguments.check:
            checked_tables()
        else:
            run(config)
    except (Declined, Fault) as error:
        sys.exit(f"edgetoned: {error}")


def run(config: Config) -> None:
    os.umask(0o077)
    state_dir, socket_path = Path(config.state_dir), Path(config.socket)
    try:
        lock = _claim(state_dir)
    except OSError as error:
        raise Declined(f"cannot use the state directory {state_dir}: {error.strerror}") from None
    try:
        listener = bind(socket_path)
    except OSError as error:
        raise Declined(f"cannot listen on {socket_path}: {error.strerror or error}") from None
    with lock, listener:
        try:
            _run(config, Database(state_dir), listener)
        finally:
            socket_path.unlink(missing_ok=True)


def _run(config: Config, database: Database, listener: socket.socket) -> None:
    threadpool_limits(1)
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    store = Store(database, simulated=config.simulation is not None)
    runner = Runner(config, store, partial(open_devices, config))
    runner.start()
    gc.freeze()  # a full collection over the imported libraries would stall the card's thread
    try:
        asyncio.run(_serve(runner, listener))
    finally:
        runner.close(_SHUTDOWN_S)
        store.close()


def _claim(state_dir: Path) -> IO[str]:
    """Lock the directory, and close the data to other users. The lock dies with the process."""
    state_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = (state_dir / "lock").open("a")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        raise Declined(f"another daemon is already using {state_dir}") from None
    # A directory that is named by mistake, such as /var/lib or /tmp, must stay open to those who share it.
    if not (state_dir.stat().st_mode & stat.S_ISVTX or any(path.is_dir() for path in state_dir.iterdir())):
        state_dir.chmod(0o700)
    return lock


async def _serve(runner: Runner, listener: socket.socket) -> None:
    ending = asyncio.Event()

    def end() -> None:
        runner.shut_down()
        ending.set()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, end)
    server = Server(runner)
    listening = await server.listen(listener)
    _notify("READY=1")
    log.info("ready%s", ", with a simulated patient" if runner.status.simulated else "")
    try:
        await _supervise(runner, ending)
    finally:
        _notify("STOPPING=1")
        listening.close()
        server.close()


async def _supervise(runner: Runner, ending: asyncio.Event) -> None:
    """Feed the watchdog only while the runner makes progress, so that a hang ends in a restart."""
    watchdog_s = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
    beats = -1
    while not ending.is_set():
        if not runner.alive():
            raise Declined("a thread of the daemon has died or hung")
        if watchdog_s and runner.beats != beats:
            beats = runner.beats
            _notify("WATCHDOG=1")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(ending.wait(), min(_SUPERVISE_S, (watchdog_s or 4) / 4))


def _notify(message: str) -> None:
    """To systemd, if it has named a socket."""
    address = os.environ.get("NOTIFY_SOCKET")
    if address:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, contextlib.suppress(OSError):
            target = "\0" + address[1:] if address.startswith("@") else address
            sender.sendto(message.encode(), socket.MSG_DONTWAIT, target)


if __name__ == "__main__":
    main()
