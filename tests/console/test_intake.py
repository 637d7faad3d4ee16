"""What the intake asks the daemon for, and what it refuses to."""

import pytest
from msgspec.structs import replace

from dsp.stimuli import Ceiling
from firmware_app.protocol import Exam, GetExam, Refusal, Start
from firmware_app.records.audiogram import Point
from firmware_app.records.request import ExamRequest, Intake
from tests import sample_records as samples
from tests.console.driving import console
from tests.console.scenes import link

TO_SOURCE = ("down",) * 3


async def started(technician):
    return (await technician.until(lambda: technician.app.link.received(Start)))[-1]


async def test_every_field_reaches_the_daemon_however_fast_it_is_typed():
    async with console(link()) as technician:
        await technician.press(
            "n", *" P[/]1", "enter", *"Müller", "enter", "left", "enter", "enter",
            "left", "space", "enter",  # the Fast PTC
            "space", "left", "space", "enter",  # tinnitus and an air-bone gap
            "right", "enter", *"32,5", "enter", "enter", "right", "enter", *"95", "enter", "enter", "enter",
        )  # fmt: skip
        assert await started(technician) == Start(
            ExamRequest(
                "P[/]1",
                ("left",),
                "published",
                ("audiogram", "screen", "edge", "ptc"),
                ceiling=Ceiling(95, 100),
                intake=Intake("Müller", True, False, True, 32.5, "right"),
                guided=True,
            )
        )


async def test_bad_fields_are_named_and_nothing_starts():
    daemon = link()
    async with console(daemon) as technician:
        await technician.press("n", "ctrl+n")
        await technician.sees("Type the patient's ID")
        await technician.press("P", "up", "up", *"120", "ctrl+n")
        await technician.sees("noise ceiling is a number from 40 to 110")
        await technician.press("ctrl+u", *"90", *["up"] * 4, "x", "ctrl+n")
        await technician.sees("room noise is a number")
        assert not daemon.received(Start)

        daemon.replies[Start] = Refusal("the card [is] gone")
        await technician.press("backspace", "ctrl+n")
        await technician.sees("The card [is] gone", "Noise ceiling 90")


async def test_a_remembered_ceiling_is_offered_and_only_raised_after_a_confirmation():
    daemon = link()
    daemon.replies[Start] = Refusal("not now")
    async with console(daemon) as technician:
        await technician.press("n", *"P-104", "ctrl+n")
        await technician.sees("Not now")
        assert (daemon.requests[-1].request.ceiling, daemon.requests[-1].confirmed) == (
            Ceiling(100, 90),
            False,
        )

        await technician.press("up", "up", *"100", "ctrl+n")
        await technician.sees("Raise this patient's ceiling?")
        await technician.press("enter")
        await technician.sees("Room noise")
        assert len(daemon.received(Start)) == 1

        await technician.press("ctrl+n")
        await technician.sees("Raise this patient's ceiling?")
        await technician.press("down", "enter")
        await technician.sees("Not now")
        assert (daemon.requests[-1].request.ceiling, daemon.requests[-1].confirmed) == (Ceiling(), True)


async def test_one_patients_ceiling_does_not_stay_for_another():
    async with console(link()) as technician:
        await technician.press("n", *"P-104")
        await technician.sees("Noise ceiling 90")
        await technician.press("ctrl+u", *"p-104")
        await technician.sees("Noise ceiling 100", "did you mean P-104?")


async def test_a_typed_audiogram_keeps_its_marks_refuses_a_slip_and_survives_going_back():
    daemon = link()
    async with console(daemon) as technician:
        await technician.press("n", "P", *TO_SOURCE, "right", "ctrl+n")
        await technician.sees("will be measured")
        await technician.press(*"-5", "enter", *"450", "ctrl+n")
        await technician.sees("Right ear, 500 Hz: '450' is not a hearing level")
        await technician.press("backspace", "m", "enter", "enter", *">90", "enter", *"nr", "down", *"7,5")
        await technician.press("escape", "ctrl+n")
        await technician.sees("4 points given")
        assert not daemon.received(Start)
        await technician.press("ctrl+n")
        assert (await started(technician)).request.audiograms == {
            "right": (
                Point(250, -5.0),
                Point(500, 45.0, masked=True),
                Point(1000, 90.0, "no_response"),
                Point(1500, None, "no_response"),
            ),
            "left": (Point(1500, 7.5),),
        }


async def test_a_file_of_several_patients_needs_a_choice_and_another_patient_a_confirmation(tmp_path):
    (tmp_path / "bad[1].csv").write_text("ear,500,1000\nright,20,888\n")
    (tmp_path / "ward.csv").write_text("patient,ear,125,1000\nQ,right,10,30\nP,right,20,40\n")
    async with console(link()) as technician:
        technician.app.folders["audiograms"] = tmp_path
        await technician.press("n", "P", *TO_SOURCE, "right", "right", "ctrl+n")
        await technician.sees("► bad[1].csv")
        await technician.press("enter")
        await technician.sees("888")
        await technician.press("w", "enter")
        await technician.sees("Which audiogram?", "► P")
        await technician.press("down", "enter")
        await technician.sees("Is this the same patient?")
        await technician.press("down", "enter")
        await technician.sees("2 points given")
        await technician.press("enter")
        assert (await started(technician)).request.audiograms == {
            "right": (Point(125, 10.0), Point(1000, 30.0))
        }


@pytest.mark.parametrize("outcome, state", [("inconclusive", "finished"), (None, "stopped")])
async def test_an_unreliable_or_unfinished_audiogram_is_not_taken_over(outcome, state):
    ears = {
        "right": samples.measured(samples.ear_result(outcome)),
        "left": samples.ear_result("not_indicated"),
    }
    daemon = link()
    daemon.replies[GetExam] = Exam(replace(samples.record(state=state), ears=ears))
    async with console(daemon) as technician:
        await technician.press("n", *"P-104", *TO_SOURCE, "left", "ctrl+n")
        await technician.sees("which exam?")
        await technician.press("enter")
        await technician.sees("Right will be measured", "From exam 12")
        await technician.press("enter")
        assert (await started(technician)).request.audiograms == {"left": samples.MILD}


async def test_a_simulated_audiogram_is_not_offered_for_a_real_exam():
    async with console(link()) as technician:
        await technician.press("n", *"DEMO", *TO_SOURCE, "left", "ctrl+n")
        await technician.sees("DEMO has no earlier exam")
