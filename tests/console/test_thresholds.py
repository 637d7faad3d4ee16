"""The audiogram's screen: the grid, a file, and an earlier exam."""

import pytest

from edgetone.records.audiogram import Origin, Point
from firmware_app.protocol import GetPatient, Patient, Start
from tests.console.driving import console
from tests.console.scenes import Scene, link, matches_snapshot

TO_SOURCE = ("n", "P", "down", "down", "down")
TO_GRID = " ".join((*TO_SOURCE, "right", "ctrl+n"))
SCENES = {
    "thresholds": Scene(f"{TO_GRID} 4 0 enter 5 5 enter > 9 0 down down left 1 0 enter", "air-bone gap"),
    "file": Scene(f"{TO_GRID} f", "Type a path"),
}


async def started(technician):
    return (await technician.until(lambda: technician.app.link.received(Start)))[-1].request


@pytest.mark.parametrize("name", SCENES)
async def test_the_screen_matches_its_snapshot(name):
    await matches_snapshot(name, SCENES[name])


async def test_a_typed_audiogram_keeps_its_marks_and_bone_refuses_a_slip_and_survives_going_back():
    async with console(link()) as technician:
        await technician.press(*TO_GRID.split())
        await technician.sees("will be measured")
        await technician.press(*"-5", "enter", *"450", "ctrl+n")
        await technician.sees("Right ear, 500 Hz: '450' is not a hearing level")
        await technician.press("backspace", "m", "enter", *"nr", "down", *"7,5", "down", *"20m")
        await technician.press("escape", "ctrl+n")
        await technician.sees("3 points given")
        await technician.press("ctrl+n")
        request = await started(technician)
    assert request.audiograms == {
        "right": (Point(250, -5.0), Point(500, 45.0, masked=True), Point(750, None, "no_response")),
        "left": (Point(750, 7.5),),
    }
    assert request.bone == {"right": (Point(750, 20.0, masked=True),)}
    assert request.origins["left"] == Origin("typed in")


async def test_another_patients_file_needs_a_confirmation_and_its_notes_reach_the_exam(tmp_path):
    (tmp_path / "bad[1].csv").write_text("ear,500,1000\nright,20,888\n")
    (tmp_path / "ward.csv").write_text("id,date,ear,125,1000\nQ,2026-01-02,right,10,130\nR,,right,20,40\n")
    async with console(link()) as technician:
        technician.app.folders["audiograms"] = tmp_path
        await technician.press(*TO_SOURCE, "right", "right", "ctrl+n")
        await technician.sees("► bad[1].csv")
        await technician.press("enter")
        await technician.sees("888")
        await technician.press("w", "enter")
        await technician.sees("Which audiogram?", "► Q")
        await technician.press("enter")
        await technician.sees("Is this the same patient?")
        await technician.press("down", "enter")
        await technician.sees("2 points given", "from 2026-01-02", "130 dB HL was read as no response")
        await technician.press("s")
        await technician.sees("(ward.csv)")
        await technician.press("enter", "ctrl+n")
        request = await started(technician)
    assert request.audiograms == {"right": (Point(125, 10.0), Point(1000, None, "no_response"))}
    assert len(request.origins["right"].notes) == 2


async def test_a_column_is_explained_once_and_can_be_corrected(tmp_path):
    (tmp_path / "ward.csv").write_text("id,R500,R4000,QR4000\nP,20,110,lim\n")
    for first_time in (True, False):
        async with console(link()) as technician:
            technician.app.folders["audiograms"] = tmp_path
            await technician.press(*TO_SOURCE, "right", "right", "ctrl+n")
            await technician.sees("► ward.csv")
            await technician.press("enter")
            if first_time:
                await technician.sees("► QR4000", "holds 'lim'", "No audiogram")
                await technician.press(*"no response 4k", "enter")
                await technician.sees("'lim' is not a status")
                await technician.press(*"lim=yes", "enter")
                await technician.sees("; lim = yes")
                await technician.press("ctrl+n")
            await technician.sees("2 points given", "mapping")
            await technician.press("c")
            await technician.sees("no response 4000 Hz", "right 500 Hz")
            await technician.press("escape", "ctrl+n")
            request = await started(technician)
        assert request.audiograms == {"right": (Point(500, 20.0), Point(4000, 110.0, "no_response"))}


async def test_an_earlier_audiogram_keeps_its_date_and_a_correction_is_recorded():
    daemon, origin = link(), Origin("exam 3", "2025-06-01")
    points = (Point(250, 20.0), Point(500, 30.0))
    origins, air = {"right": origin, "left": origin}, {"right": points, "left": points}
    daemon.replies[GetPatient] = Patient(1, None, air, origins, {"left": points[:1]})
    async with console(daemon) as technician:
        await technician.press(*TO_SOURCE, "left", "ctrl+n")
        await technician.sees("from 2025-06-01")
        await technician.press("tab", *"25", "ctrl+n")
        request = await started(technician)
    assert (request.origins["left"], request.bone) == (origin, {"left": points[:1]})
    assert request.origins["right"] == Origin("exam 3", "2025-06-01", ("Changed by hand before the exam.",))
