"""The daily check, by a technician who reports what a wired-up box would really do."""

from collections import Counter

import click
import pytest

from firmware_app.protocol import (
    CalibrationSummary,
    GetStatus,
    Health,
    LogCheck,
    PlayCheck,
    SetLights,
    Status,
)
from tests.commands.scripted import refusal
from ui_tui.commands import check

CALIBRATION = CalibrationSummary("HDA200", "IEC60318-1", "2026-01-08T14:02:11+00:00", "dac", -10, False)
SOUND_WIRING = {"left": "left", "right": "right", "YES": ["yes"], "NO": ["no"], "lights": True}


def do_check(daemon, monkeypatch, **faults):
    wiring = SOUND_WIRING | faults
    presses = Counter(yes=5, no=9)
    health = lambda: Health(CALIBRATION, has_lights=wiring["lights"] is not None, presses=dict(presses))  # noqa: E731
    daemon.on[GetStatus] = lambda _: Status("idle", health=health())

    def press(text=""):
        for button in ("YES", "NO"):
            if f"the {button} button" in text:
                presses.update(wiring[button])

    def answer(question, **_):
        if "which ear" in question:
            assert "left" not in question.partition("[")[0].casefold()
            return wiring[daemon.received(PlayCheck)[-1].ear]
        if "lights on" in question:
            if wiring["lights"] == "gives up":
                raise click.Abort
            return "y" if daemon.received(SetLights)[-1].on and wiring["lights"] else "n"
        if "off now" in question:
            return "n" if daemon.received(SetLights)[-1].on else "y"
        return "y"

    monkeypatch.setattr(check, "note", press)
    monkeypatch.setattr(check, "BUTTON_WAIT_S", 60 if wiring["YES"] and wiring["NO"] else 0.5)
    monkeypatch.setattr(click, "prompt", answer)
    return daemon.edgetone("check", "--examiner", "AB")


def test_a_sound_box_passes_and_is_logged(daemon, monkeypatch):
    assert do_check(daemon, monkeypatch).exit_code == 0
    (logged,) = daemon.received(LogCheck)
    assert logged.examiner == "AB"
    assert logged.items == dict.fromkeys(
        ["right earphone", "left earphone", "sound quality", "yes button", "no button", "lights"], True
    )


@pytest.mark.parametrize(
    ("faults", "failed", "words"),
    [
        ({"left": "right", "right": "left"}, {"left earphone", "right earphone"}, "swapped"),
        ({"left": "both", "right": "both"}, {"left earphone", "right earphone"}, "mono"),
        ({"left": "neither"}, {"left earphone"}, "no sound"),
        ({"YES": ["no"], "NO": ["yes"]}, {"yes button", "no button"}, "registered as NO"),
        ({"NO": ["yes", "no"]}, {"no button"}, "short"),
        ({"YES": [], "NO": []}, {"yes button", "no button"}, "no press"),
        ({"lights": False}, {"lights"}, "[lights]"),
    ],
)
def test_a_fault_fails_its_own_item_and_is_logged(faults, failed, words, daemon, monkeypatch):
    result = do_check(daemon, monkeypatch, **faults)
    assert result.exit_code == 1
    assert words in " ".join(result.stdout.split())
    (logged,) = daemon.received(LogCheck)
    assert {item for item, passed in logged.items.items() if not passed} == failed


def test_the_order_of_the_ears_cannot_be_learned(daemon, monkeypatch):
    for _ in range(15):
        do_check(daemon, monkeypatch, lights=None)
    ears = [played.ear for played in daemon.received(PlayCheck)]
    orders = {tuple(ears[start : start + 4]) for start in range(0, len(ears), 4)}
    assert len(orders) > 1  # by chance alone, false once in 6**14
    assert all(order.count("left") == 2 for order in orders)
    assert not daemon.received(SetLights)


def test_giving_up_logs_nothing_and_puts_the_lights_out(daemon, monkeypatch):
    assert "nothing was logged" in refusal(do_check(daemon, monkeypatch, lights="gives up"))
    assert not daemon.received(LogCheck)
    assert daemon.received(SetLights)[-1] == SetLights(False)


@pytest.mark.parametrize(
    ("status", "words"),
    [(Status("paused", "3"), "exam 3 is under way"), (Status("idle"), "edgetone calibrate")],
)
def test_nothing_is_played_during_an_exam_or_uncalibrated(status, words, daemon):
    daemon.status = status
    assert words in refusal(daemon.edgetone("check"))
    assert not daemon.received(PlayCheck)
