"""Times an exam on this computer and its sound card. `edgetone-measure` runs it, in the daemon's place.

The daemon's own runner and player test a simulated patient, with a scratch database on the data's disk.
The card is given zeros in place of every sample, so nothing can be heard.
"""

import argparse
import gc
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from msgspec.structs import replace

from dsp.gate import Samples
from dsp.stimuli import ANSWER_GAP_S, RATE_HZ
from edgetone.records.request import ExamRequest
from firmware_app.appliance.requests import ROUTES
from firmware_app.appliance.runner import Runner
from firmware_app.config import Config, Simulation, load_config
from firmware_app.daemon import SWITCH_INTERVAL_S
from firmware_app.demo_ears import DEMO_AUDIOGRAMS
from firmware_app.errors import Declined
from firmware_app.hardware.alsa import Stream
from firmware_app.hardware.player import Player
from firmware_app.hardware.ports import Devices, PressSink
from firmware_app.hardware.simulated import SimulatedBox
from firmware_app.listeners.demo import demo_patient
from firmware_app.protocol import Refusal, Request, Resume, Start
from firmware_app.store.backups import Transfer
from firmware_app.store.file import Database
from firmware_app.store.store import Store

STOPS = 5
_POLL_S = 0.05


class _Card(Player):
    answered_s: float | None = None
    underruns = 0

    def __init__(self, config: Config) -> None:
        self.pauses_s: list[float] = []
        self.dropped = threading.Event()
        super().__init__(config.audio.device, config.audio.channels)

    @property
    def sounding(self) -> bool:
        live = self._live
        return live is not None and 0 < live.played < live.frames / 2

    def _write(self, stream: Stream, samples: Samples) -> int:
        return super()._write(stream, Samples(0 * samples))

    def _feed(self, stream: Stream) -> None:
        super()._feed(stream)
        if self.answered_s and self._live and self._live.played:
            self.pauses_s.append(self._moved_s - self._live.played / RATE_HZ - self.answered_s)
            self.answered_s = None

    def _forget_stream(self) -> None:
        self.underruns += self._live_from is not None
        super()._forget_stream()
        self.dropped.set()


class _Patient(SimulatedBox):
    def __init__(self, card: _Card, sink: PressSink) -> None:
        self._card = card
        super().__init__(demo_patient, 1.0, sink)

    def _press(self) -> None:
        self._card.answered_s = time.monotonic()
        super()._press()


def _examine(runner: Runner, store: Store, card: _Card, trials: int) -> list[float]:
    """Returns how long each stop took, from the press of both buttons until the card's queue was dropped."""

    def tell(request: Request) -> None:
        reply = runner.submit(ROUTES[type(request)], request, Transfer(store.database)).result()
        if isinstance(reply, Refusal):
            raise Declined(reply.message)

    def wait() -> None:
        time.sleep(_POLL_S)
        if runner.status.state != "running":
            raise Declined(f"the exam did not go on: {runner.status.message}")

    tell(Start(ExamRequest("measurement", ("right", "left"), audiograms=DEMO_AUDIOGRAMS)))
    while len(card.pauses_s) < trials:
        wait()
    stops_s = []
    for _ in range(STOPS):
        while not card.sounding:
            wait()
        card.dropped.clear()
        pressed_s = time.monotonic()
        runner.pressed_both()
        card.dropped.wait()
        stops_s.append(time.monotonic() - pressed_s)
        tell(Resume())
    return stops_s


def measure(config: Config, trials: int) -> None:
    card = _Card(config)

    def open_devices(sink: PressSink) -> Devices:
        patient = _Patient(card, sink)
        return Devices(card, patient, ears=patient)

    if card.problem:
        raise Declined(str(card.problem))
    with tempfile.TemporaryDirectory(dir=config.state_dir) as folder:
        store = Store(Database(Path(folder)), simulated=True)
        runner = Runner(replace(config, simulation=Simulation()), store, open_devices)
        runner.start()
        gc.freeze()
        try:
            stops_s = _examine(runner, store, card, trials)
        finally:
            runner.close(timeout_s=5)
            store.close()
    print(f"Pause between trials: {_spread(card.pauses_s)}. It is meant to be {1000 * ANSWER_GAP_S:.0f} ms.")
    print(f"Underruns: {card.underruns}, on {card.identity}.")
    print(f"Time to stop: {_spread(stops_s)}, without the buttons' and the DAC's own delays.")


def _spread(times_s: list[float]) -> str:
    return f"median {1000 * statistics.median(times_s):.0f} ms, worst {1000 * max(times_s):.0f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(prog="edgetone-measure", description="Time a silent exam on this board.")
    parser.add_argument("--config", type=Path, default="/etc/edgetone/edgetone.toml", metavar="FILE")
    parser.add_argument("--trials", type=int, choices=range(1, 61), default=60, metavar="1..60")
    arguments = parser.parse_args()
    sys.setswitchinterval(SWITCH_INTERVAL_S)
    print(f"Timing {arguments.trials} silent trials and {STOPS} stops, at some 5 s each.", file=sys.stderr)
    try:
        measure(load_config(arguments.config), arguments.trials)
    except Declined as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit("Nothing was measured.")


if __name__ == "__main__":
    main()
