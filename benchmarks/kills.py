"""SIGKILL at random moments of exams on the rig. Every acknowledged answer must be there afterwards.

An answer is acknowledged when its light goes dark and `status` counts it. Half of the kills are aimed
at the milliseconds in which a press is being committed.
"""

import argparse
import threading
import time
from contextlib import suppress

import numpy as np

from benchmarks.common import bench_of
from firmware_app import protocol
from firmware_app.hardware.debounce import BOUNCE_S
from firmware_app.listeners.demo import demo_patient
from tests.rig.bench import NO, YES
from tests.rig.listener import hears
from tests.rig.process import wait_for
from ui_tui.client import Unreachable


def answer_until_killed(bench, patient, acknowledged, kill_after_press_s):
    """Returns the answer that was given and not acknowledged, if any."""
    pending, heard_to = [], bench.frames
    with suppress(OSError, ValueError, Unreachable):
        while wait_for(lambda: bench.lit() or (bench.status().state == "idle" and "over")) != "over":
            pending = [hears(patient, bench.played(max(heard_to, bench.frames - 400_000)))]
            heard_to = bench.frames
            bench.tap(YES if pending[0] else NO)
            if kill_after_press_s is not None:
                threading.Timer(kill_after_press_s, bench.process.kill).start()
            bench.until(lambda status: status.answers > len(acknowledged))
            acknowledged.append(pending.pop())
            wait_for(lambda: not bench.lit() or bench.status().question)
    return pending


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills, rng, patient = parser.parse_args().kills, np.random.default_rng(0), demo_patient(0)
    acknowledged, edges, checked, in_flight = [], [], 0, [0, 0]
    with bench_of(speed=10) as bench:
        bench.start()
        for kill in range(kills):
            aimed = kill % 2 == 1
            timer = threading.Timer(5 if aimed else rng.uniform(0, 2), bench.process.kill)
            timer.start()
            delay_s = BOUNCE_S + rng.uniform(-0.002, 0.006) if aimed else None
            pending = answer_until_killed(bench, patient, acknowledged, delay_s)
            bench.process.wait()
            timer.cancel()
            bench.kill()
            (bench.folder / "played.raw").unlink()
            status, ear = bench.launch().status(), bench.record().ears["right"]
            stored = [trial.heard for trial in ear.trials]
            assert stored in (acknowledged, acknowledged + pending), f"kill {kill} lost or changed an answer"
            assert status.answers == len(stored)
            in_flight[len(stored) > len(acknowledged)] += len(pending)
            acknowledged = stored
            if status.state == "idle":
                edges.append(ear.edge and ear.edge.estimate_hz)
                checked, acknowledged = checked + len(stored), []
                bench.start()
            else:
                assert status.state == "paused", status.message
                bench.ask(protocol.Resume())
        answer_until_killed(bench, patient, acknowledged, None)
        time.sleep(0.1)
        ear = bench.record().ears["right"]
        assert [trial.heard for trial in ear.trials] == acknowledged
        edges.append(ear.edge and ear.edge.estimate_hz)
    print(f"{kills} kills, {checked + len(acknowledged)} answers, none lost or changed")
    print(f"pressed but not yet acknowledged: {in_flight[1]} were stored, {in_flight[0]} were asked again")
    print(f"the exams finished with these edges, in Hz: {edges}")


if __name__ == "__main__":
    main()
