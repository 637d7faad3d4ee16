"""The console against real daemons: one with a simulated patient, and one on the pretend card and pins."""

import json

import numpy as np
from pypdf import PdfReader

from dsp.stimuli import CHANNEL, Ceiling
from firmware_app.protocol import Exams, GetPatient, ListExams, Patient
from firmware_app.records.demo import DEMO_EDGE_HZ
from tests.console.driving import console
from tests.rig.bench import DITHER, NO, YES
from ui_tui.link import Link

PATIENT = "P[/]1 ü"


async def instruct_until_done(technician):
    """Reads out every card of every task. Returns the first card of each."""
    told = []
    while True:
        await technician.until(
            lambda: "patient: 1 of" in technician.screen or "Findings" in technician.screen
        )
        if "Findings" in technician.screen:
            return told
        status = technician.app.status
        told.append(status.progress.task)
        for _ in range(int(technician.screen.partition("patient: 1 of ")[2][0])):
            await technician.press("enter")
        await technician.until(
            lambda before=status: (
                technician.app.status.answers != before.answers or technician.app.status.state == "idle"
            )
        )
        await technician.pilot.pause(0.05)


async def test_from_a_patient_in_a_bed_to_a_filed_report_and_back_to_nothing(make_simulated, tmp_path):
    daemon = make_simulated().launch()
    async with console(Link(daemon.socket)) as technician:
        technician.app.folders["reports"] = tmp_path
        await technician.sees("SIMULATED", "Never done")
        await technician.press("n", *PATIENT, "enter", *"AB", "enter", "right", "ctrl+n")
        assert await instruct_until_done(technician) == ["tones", "tone_in_noise", "three_sounds"]

        result = daemon.record().ears["right"]
        assert result.audiogram_source == "measured"
        assert DEMO_EDGE_HZ / 1.5 < result.edge.estimate_hz < DEMO_EDGE_HZ * 1.5
        edge = f"{result.edge.estimate_hz} Hz"
        await technician.sees(f"RIGHT Dead region, edge {edge}", PATIENT, "SIMULATED")

        await technician.press("e", "enter")
        await technician.sees("Saved")
        (report,) = tmp_path.iterdir()
        text = PdfReader(report).pages[0].extract_text()
        assert all(words in text for words in (PATIENT, str(result.edge.estimate_hz), "SIMULATED"))

        await technician.press("e", "enter")
        await technician.sees("Replace the file?")
        await technician.press("enter")
        await technician.sees("File name")
        await technician.press("down", "left", "up", "enter")
        await technician.sees("Saved", ".json")
        assert json.loads(report.with_suffix(".json").read_text())["intake"]["examiner"] == "AB"

        # A second exam starts from the first one's audiogram, and is stopped before its first sound.
        await technician.press("escape", "n", *PATIENT, "down", "down", "right", "down", "left", "ctrl+n")
        await technician.sees("which exam?")
        await technician.press("enter")
        await technician.sees("From exam 1")
        await technician.press("enter")
        await technician.sees("Exam 2", "rushing noise")
        assert daemon.record().ears["right"].audiogram_source == "supplied"
        await technician.press("ctrl+x")
        await technician.sees("UNFINISHED")

        await technician.press("escape", "h", *"[/]")
        await technician.sees("2 exams", f"Edge {edge}")
        await technician.press("down", "c")
        await technician.sees(edge, "Stopped: no result")
        await technician.press("escape", "d")
        await technician.sees("erases 2 exams")
        await technician.press("P", "enter")
        await technician.sees("Nothing was done")
        assert daemon.ask(ListExams(), Exams).total == 2
        await technician.press("ctrl+u", *PATIENT, "enter")
        await technician.sees("Deleted 2 exams", "0 exams")
        assert daemon.ask(ListExams(), Exams).total == 0


async def test_the_daily_check_goes_by_what_the_card_played_and_the_pins_did(make_bench):
    bench = make_bench().launch()
    async with console(Link(bench.socket)) as technician:
        await technician.sees("None, so no patient can be tested", "edgetone calibrate")
        bench.calibrate()
        await technician.sees("HDA200", "► C Daily check")
        await technician.press("enter", *"AB")
        keys = ["enter"]
        for number in (1, 2):
            await technician.until(lambda: not bench.status().message and not bench.sounding())
            start = bench.frames
            await technician.press(*keys)
            await technician.sees(f"Sound {number} of 2")
            await technician.until(
                lambda start=start: bench.frames > start and np.abs(bench.played(start)).max() > 20 * DITHER
            )
            right = np.abs(bench.played(start)).max(axis=0).argmax() == CHANNEL["right"]
            keys = ["down"] * (1 if right else 2) + ["enter"]
        await technician.press(*keys, "down", "enter")
        await technician.sees("Press YES")
        bench.tap(YES)
        await technician.sees("Press NO")
        await technician.pilot.pause(0.2)  # any sooner, a second tap is a bounce of the first
        bench.tap(YES)
        await technician.sees("every light")
        await technician.until(bench.lit)
        await technician.press("down", "enter")
        await technician.until(lambda: not bench.lit())
        await technician.press("down", "enter")
        await technician.sees("it FAILED", "swapped or shorted")
        assert bench.status().health.problems == ("the last daily check failed: no button",)


async def test_an_exam_at_the_bedside_through_a_crash_to_the_stop_key(make_bench):
    bench = make_bench(speed=2).launch().calibrate()
    async with console(Link(bench.socket)) as technician:
        app = technician.app
        await technician.sees("HDA200")
        await technician.press("n", "P", "ctrl+n")
        await technician.sees("three soft beeps")
        await technician.press("b")
        bench.answer(NO)
        await technician.sees("1 answer")

        await technician.press("t")
        await technician.sees("Who answers?")
        await technician.press("down", "enter")
        await technician.sees("ANSWER NOW")
        await technician.press("y")
        await technician.sees("2 answers")
        trials = [trial for result in bench.record().ears.values() for trial in result.trials]
        assert [(t.heard, t.answered_by) for t in trials] == [(False, "patient"), (True, "technician")]

        await technician.press("c")
        await technician.sees("Change the ceiling")
        await technician.press(*"80", "enter", "enter", "enter")
        await technician.sees("The ceiling is now", "Ceiling 80 dB HL")
        assert bench.ask(GetPatient("P"), Patient).ceiling == Ceiling(80, 100)

        bench.kill()
        await technician.sees("NO DAEMON", "out of date")
        bench.launch()
        await technician.sees("PAUSED", "interrupted", "2 answers")
        assert "NO DAEMON" not in technician.screen

        await technician.press("r")
        await technician.sees("Repeat which stage?")
        await technician.press("enter")
        await technician.until(lambda: any(result.deviations for result in app.status.record.ears.values()))
        await technician.press("enter")
        await technician.sees("Show the patient")
        await technician.until(lambda: not app.screen.jobs)
        await technician.press("b")
        await technician.until(lambda: app.status.state == "running")

        await technician.press("ctrl+c")
        await technician.sees("Close the console?")
        await technician.press("ctrl+x")
        await technician.sees("Stopped: the sound is off")
        assert bench.record().state == "stopped"
        assert bench.silent()
