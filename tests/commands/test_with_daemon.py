"""The commands against the real daemon."""

import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dsp.stimuli import CHANNEL
from firmware_app.records.demo import DEMO_EDGE_HZ
from tests.commands.scripted import edgetone, read_until, refusal, spawn
from tests.commands.terminal import Terminal
from tests.rig.bench import ANSWER, FULL_SCALE_DB_SPL, INTERVALS, NO, READINGS, YES
from tests.rig.process import wait_for
from ui_tui.commands.meter import Expected, Meter

DEMO_CSV = (
    "ear,250,500,750,1000,1500,2000,3000,4000,6000,8000\n"
    "right,20,25,30,35,50,70,NR,NR,NR,NR\nleft,20,25,30,35,45,55,60,70,75,80\n"
)


def test_an_exam_outlasts_a_killed_daemon_and_is_then_listed_backed_up_and_deleted(make_simulated, tmp_path):
    daemon = make_simulated(speed=1).launch()

    def command(*args):
        result = edgetone("--socket", daemon.socket, *args)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    audiogram = tmp_path / "audiogram.csv"
    audiogram.write_text(DEMO_CSV)
    exam = ("--patient", "P[/]1", "--ear", "right", "--audiogram", audiogram, "--json")
    with spawn("--socket", daemon.socket, "run", *exam) as run:
        try:
            read_until(run.stderr, "min left")
            command("ceiling", "--noise", 99)
            daemon.kill()
            read_until(run.stderr, "Lost contact")
            daemon.settings = daemon.settings.replace("speed = 1", "speed = 0")
            daemon.launch()
            read_until(run.stderr, "is paused")
            command("resume")
            printed = json.loads(run.communicate()[0])
        finally:
            run.kill()
    assert run.returncode == 0
    assert printed["simulated"]
    assert printed["ceiling"]["noise_db_spl"] == 99
    assert printed["ears"]["right"]["edge"]["estimate_hz"] == pytest.approx(DEMO_EDGE_HZ, rel=0.2)
    assert json.loads(command("show", printed["exam"], "--json")) == printed
    assert "P[/]1" in command("exams", "--search", "[/]")

    command("backup", tmp_path / "backup.db")
    with closing(sqlite3.connect(tmp_path / "backup.db")) as copy:
        assert copy.execute("PRAGMA integrity_check").fetchone() == ("ok",)
    command("delete", "--patient", "P[/]1", "--yes")
    assert json.loads(command("exams", "--json")) == []


def test_a_technician_commissions_the_appliance(make_bench, tmp_path, monkeypatch):
    bench = make_bench(speed=1).launch()
    socket = ("--socket", bench.socket)
    assert edgetone(*socket, "doctor").stderr == "Error: something is wrong with: calibration\n"
    assert "not calibrated" in refusal(edgetone(*socket, "run", "--patient", "P", "--ear", "left"))

    def read_the_coupler(*_, **__):
        bench.until_sounding()
        bench.listen(0.1)
        peak = np.abs(bench.listen(0.1)[:, CHANNEL["left"]]).max()
        return f"{FULL_SCALE_DB_SPL['left'][2] + 20 * np.log10(peak):.1f}"

    monkeypatch.setattr("click.prompt", read_the_coupler)
    assert Meter(bench.socket).read("left", 1000, -40, Expected(80, 25, "")) == 82
    wait_for(lambda: not bench.sounding(), timeout_s=30)

    rows = [f"{r.ear},{r.freq_hz},{r.level_dbfs},{r.coupler_db_spl}" for r in READINGS]
    path = tmp_path / "readings.csv"
    calibrate = (*socket, "calibrate", "--earphone", "HDA200", "--readings", path)
    path.write_text("\n".join(["ear,freq_hz,level_dbfs,coupler_db_spl", "right,250,-40,8.6", *rows[1:]]))
    assert "row 2" in refusal(edgetone(*calibrate))
    path.write_text("\n".join(["ear,freq_hz,level_dbfs,coupler_db_spl", *rows]))
    assert edgetone(*calibrate).exit_code == 0
    assert edgetone(*socket, "doctor").exit_code == 0

    with Terminal(*socket, "check") as terminal:
        terminal.expect("Then press Enter")
        heard = ""
        for _ in range(4):
            start = bench.frames
            terminal.type(heard)
            terminal.expect("which ear?")
            bench.until(lambda status: not status.message)
            heard = "left" if np.abs(bench.played(start)).max(axis=0).argmax() == CHANNEL["left"] else "right"
        terminal.type(heard)
        terminal.answer("equally loud", "y")
        for name, pin in (("YES", YES), ("NO", NO)):
            terminal.expect(f"{name} button")
            bench.tap(pin, 0.1)
        terminal.expect("lights on?")
        terminal.type("y" if all(map(bench.lit, (ANSWER, *INTERVALS))) else "n")
        terminal.expect("off now?")
        terminal.type("n" if any(map(bench.lit, (ANSWER, *INTERVALS))) else "y")
        terminal.expect("The daily check passed")
    assert "Daily check: passed" in edgetone(*socket, "status").stdout
