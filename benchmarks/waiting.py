"""How long a patient waits: for the next sound after an answer, and for an exam to come back after a crash.

Both are the processor time of the daemon's own threads, so that a busy machine does not count. The exam is
the demo patient's, with both ears and from no audiogram.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.memory import usage
from edgetone.records.request import METHODS
from firmware_app import protocol
from firmware_app.hardware.simulated import SimulatedOutput
from tests.daemon.inside import inside
from tests.rig.process import simulated


class Timed(SimulatedOutput):
    """The gap starts with `rest`, and the next sound is ready at `play`.

    Sounds run at ten times their speed, so that as little work fits into one as on a Pi.
    """

    def __init__(self):
        super().__init__(speed=10)
        self.gaps_s, self._rested_s = [], 0.0

    def rest(self, duration_s):
        self._rested_s = time.thread_time()
        super().rest(duration_s)

    def play(self, playback):
        self.gaps_s.append(time.thread_time() - self._rested_s)
        super().play(playback)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=METHODS, default=METHODS[0])
    exam = {"ears": ("right", "left"), "audiograms": {}, "method": parser.parse_args().method}
    threadpool_limits(1)
    card = Timed()
    with tempfile.TemporaryDirectory() as folder, inside(Path(folder), output=card) as appliance:
        appliance.start(**exam)
        answers = appliance.until(lambda status: status.state == "idle", timeout_s=600).answers
        trials = [trial for ear in appliance.record().ears.values() for trial in ear.trials]
    median_ms, p99_ms, worst_ms = 1000 * np.percentile(card.gaps_s[1:], [50, 99, 100])
    print(f"from an answer to the next sound, chosen, made and through the gate ({answers} answers):")
    print(f"  median {median_ms:.0f} ms, p99 {p99_ms:.0f} ms, worst {worst_ms:.0f} ms, in a gap of 500 ms")

    with simulated() as daemon:
        daemon.launch().start(**exam, technician_answers=True)
        for trial in sorted(trials, key=lambda trial: trial.number)[:-1]:
            daemon.enter(trial.heard)
        daemon.kill()
        killed_s = time.monotonic()
        if daemon.launch().ask(protocol.Resume()).answers != answers - 1:
            sys.exit("an answer was lost")
        daemon.until_asked()
        wall_s, (_, cpu_s) = time.monotonic() - killed_s, usage(daemon.process.pid)
    print(f"from a kill before the last answer to its question: {cpu_s:.1f} s ({wall_s:.1f} s by the clock)")


if __name__ == "__main__":
    main()
