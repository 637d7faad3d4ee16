import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from msgspec.structs import replace

from dsp.stimuli import Ceiling
from edgetone.records.result import Progress
from firmware_app.protocol import (
    CeilingCost,
    GetCeilingCost,
    GetStatus,
    Health,
    Pause,
    Refusal,
    Resume,
    SetCeiling,
    Status,
    Stop,
    Unfinished,
    Watch,
)
from tests.commands.scripted import edgetone, refusal, spawn
from tests.console.scenes import live
from ui_tui.cli import main

PROGRESS = Progress("right", "edge", "three_sounds", False, 0.5, 100)
OPEN = Unfinished("7", "P-104", "2026-03-14T09:26:53+00:00", 12)
RUNNING = Status("running", "7", 12, record=replace(live().record, ceiling=Ceiling(90, 85)), open=OPEN)


def test_every_command_is_listed_and_has_help():
    listing = edgetone("--help").stdout
    for name in main.list_commands(None):
        assert f"\n  {name} " in listing
        assert edgetone(name, "--help").exit_code == 0


def test_version():
    assert version("edgetone") in edgetone("--version").stdout


def test_the_console_refuses_to_open_without_a_terminal(daemon):
    assert "needs a terminal" in refusal(daemon.edgetone())


@pytest.mark.parametrize(
    "command",
    [
        "status --json", "pause", "resume", "stop", "watch", "ceiling", "exams", "show 1", "check",
        "calibrate", "run --patient P --ear left", "export 1 --format json --output out",
        "delete --patient P", "backup out", "park", "finish", "void 1 --by A --reason B",
    ],
)  # fmt: skip
def test_without_a_daemon_there_is_one_message_and_no_file(command, short_path, monkeypatch):
    monkeypatch.chdir(short_path)
    assert "is edgetoned running?" in refusal(edgetone("--socket", "none", *command.split()))
    assert not list(short_path.iterdir())


@pytest.mark.parametrize("command", ["status", "stop", "pause"])
def test_the_quick_commands_load_nothing_heavy(command, daemon):
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ui_tui", "--socket", daemon.path, command],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in trace.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "scipy", "rich", "textual", "matplotlib", "asyncio", "sqlite3"}


def test_status_as_json(daemon):
    daemon.status = Status("fault", "7", 12, "The card is unplugged.", progress=PROGRESS, open=OPEN)
    shown = json.loads(daemon.edgetone("status", "--json").stdout)
    assert (shown["state"], shown["exam"], shown["answers"]) == ("fault", "7", 12)
    assert (shown["message"], shown["unfinished"]) == ("The card is unplugged.", True)
    assert daemon.requests == [GetStatus()]


def test_a_fault_between_exams_is_not_the_last_exams(daemon):
    daemon.status = Status("fault", "7", 12, "the card is unplugged")
    assert not json.loads(daemon.edgetone("status", "--json").stdout)["unfinished"]
    assert daemon.edgetone("status").stdout.startswith("Fault. The last exam")


def test_status_names_problems_and_a_check_that_is_due(daemon):
    daemon.status = Status(
        "idle", health=Health(problems=("There is no calibration.",), last_check="never done, due today")
    )
    shown = daemon.edgetone("status").stdout
    assert "There is no calibration." in shown
    assert "never done, due today" in shown


@pytest.mark.parametrize(
    ("command", "request_"), [("pause", Pause()), ("resume", Resume()), ("stop", Stop())]
)
def test_a_control_is_one_request(command, request_, daemon):
    assert daemon.edgetone(command).exit_code == 0
    assert daemon.requests == [request_]


def test_resume_fails_while_the_fault_lasts(daemon):
    daemon.status = Status("fault", "7", 12, "The YES button is stuck.")
    assert "YES button is stuck" in refusal(daemon.edgetone("resume"))


def test_a_refusal_cannot_drive_the_terminal(daemon):
    daemon.on[Pause] = Refusal("no \x1b]0;title\x07 exam \x9b2J \u202e")
    assert refusal(daemon.edgetone("pause")).strip().isprintable()


def test_lowering_one_ceiling_keeps_the_other_and_says_its_cost(daemon):
    daemon.on[Watch] = RUNNING
    daemon.on[GetCeilingCost] = CeilingCost(("2 kHz cannot be tested.",))
    assert "2 kHz" in daemon.edgetone("ceiling", "--noise", 70, "--dry-run").stdout
    assert "Cost: 2 kHz" in daemon.edgetone("ceiling", "--noise", 70).stderr
    assert daemon.received(SetCeiling) == [SetCeiling(Ceiling(90, 70), confirmed=False)]


@pytest.mark.parametrize(
    "command",
    ["show {}", "delete --patient {}", "exams --search {}", "resume --patient {}", "comment 1 {}",
     "move 1 --to P --by {} --reason R", "check --examiner {}"],
)  # fmt: skip
def test_a_byte_that_is_not_utf_8_is_named(command, daemon):
    assert "not UTF-8" in refusal(daemon.edgetone(*command.format("M\udcfcller").split()))
    assert not daemon.requests


def test_a_language_that_is_not_utf_8_is_refused_with_those_on_offer(daemon):
    assert "the languages are de, en" in refusal(daemon.edgetone("cards", "--language", "M\udcfcller"))
    assert daemon.requests == [GetStatus()]


def test_audiogram_needs_no_daemon(audiogram_file):
    ears = json.loads(edgetone("audiogram", audiogram_file, "--json").stdout)["ears"]
    right = ears["right"]["audiogram"]
    assert right[2] == {"freq_hz": 1000, "level_db_hl": 45.0, "status": "threshold", "masked": False}
    assert right[5] == {"freq_hz": 8000, "level_db_hl": None, "status": "no_response", "masked": False}
    assert [point["freq_hz"] for point in ears["left"]["audiogram"]] == [250, 500, 1000, 4000, 8000]
    assert "20 25 45 80 100 NR" in " ".join(edgetone("audiogram", audiogram_file).stdout.split())


def test_a_file_of_several_audiograms_is_listed_and_chosen_from(tmp_path):
    path = tmp_path / "clinic.csv"
    path.write_text("id,ear,500,1000\nA,right,10,15\nB,right,60,70\n")
    assert "2 audiograms" in refusal(edgetone("audiogram", path))
    listed = json.loads(edgetone("audiogram", path, "--list", "--json").stdout)
    assert [row["label"] for row in listed] == ["A", "B"]
    chosen = json.loads(edgetone("audiogram", path, "--choose", listed[1]["choose"], "--json").stdout)
    assert chosen["ears"]["right"]["audiogram"][0]["level_db_hl"] == 60


def test_a_full_disk_under_the_output_is_one_message(audiogram_file):
    with Path("/dev/full").open("w") as full, spawn("audiogram", audiogram_file, stdout=full) as process:
        assert process.stderr.read() == "Error: cannot write the output: No space left on device\n"
    assert process.returncode == 1


def test_a_missing_audiogram_file_is_named(tmp_path):
    assert "gone.csv" in refusal(edgetone("audiogram", tmp_path / "gone.csv"))
