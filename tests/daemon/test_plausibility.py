import pytest
from msgspec.structs import replace

from dsp.earphones import Reading
from firmware_app.appliance.plausibility import check_readings
from firmware_app.errors import Declined
from tests.rig.bench import READINGS

ROWS = [replace(reading, row=row) for row, reading in enumerate(READINGS, 2)]

SLIPS = {
    "point moved left": lambda r: replace(r, coupler_db_spl=r.coupler_db_spl / 10),
    "point moved right": lambda r: replace(r, coupler_db_spl=r.coupler_db_spl * 10),
    "tens digit too low": lambda r: replace(r, coupler_db_spl=r.coupler_db_spl - 20),
    "tens digit too high": lambda r: replace(r, coupler_db_spl=r.coupler_db_spl + 20),
    "level without its zero": lambda r: replace(r, level_dbfs=-4.0),
    "level without its sign": lambda r: replace(r, level_dbfs=40.0),
    "reading with a sign": lambda r: replace(r, coupler_db_spl=-r.coupler_db_spl),
    "kilohertz": lambda r: replace(r, freq_hz=r.freq_hz / 1000),
    "not a number": lambda r: replace(r, coupler_db_spl=float("nan")),
}


@pytest.mark.parametrize("slip", SLIPS)
def test_a_slip_in_any_row_is_refused_by_that_row(slip):
    for index, reading in enumerate(ROWS):
        with pytest.raises(Declined, match=f"^row {reading.row} "):
            check_readings([*ROWS[:index], SLIPS[slip](reading), *ROWS[index + 1 :]])


def test_a_real_earphone_that_falls_off_steeply_is_taken():
    # The HDA 280's data sheet, at 4 V, with 15 dB less drive on the right and 21 on the left.
    sheet = {125: 143, 250: 144, 500: 144, 1000: 145, 2000: 138, 3000: 133, 4000: 137, 6000: 132, 8000: 122}
    readings = [
        Reading(ear, freq_hz, -40, level_db - 40 - less_db)
        for ear, less_db in (("right", 15), ("left", 21))
        for freq_hz, level_db in sheet.items()
    ]
    assert check_readings(readings) is None


def test_levels_that_do_not_follow_the_drive_are_refused():
    check_readings([*ROWS, Reading("right", 1000, -60, 65.4, 30)])
    with pytest.raises(Declined, match=r"^row 30 .*out of line with row 4"):
        check_readings([*ROWS, Reading("right", 1000, -60, 71, 30)])


def test_an_earphone_that_was_off_the_coupler_is_refused():
    weak = [replace(r, coupler_db_spl=r.coupler_db_spl - 30) if r.ear == "left" else r for r in ROWS]
    with pytest.raises(Declined, match=r"left.*weaker"):
        check_readings(weak)
