"""A microphone's calibration file, and uncomfortable levels as they are typed."""

import numpy as np
import pytest

from edgetone.files import FormatError
from edgetone.files.readings import load_response_db
from ui_tui.supplied import lowest, parse_uncomfortable

FREQS_HZ = np.geomspace(20, 20_000, 600)
MINIDSP = '"Sens Factor =-0.9dB, AGain =18dB, SERNO: 7000000"\n"Auto-generated 90-degree calibration file"\n'


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("header", "row", "point"),
    [
        (MINIDSP, "{:.3f}\t{:.2f}\r\n", "."),
        ("*1000Hz\t-40.5\n\n", "{:.2f}  {:.2f}  12.5\n", "."),
        ("Hz,dB\n", "{:.2f},{:.2f}\n", "."),
        ("Hz,dB\n", '"{:.2f}","{:.2f}"\n', "."),
        ("", "{:.2f}, {:.2f}\n", "."),
        ("Hz;dB\n", "{:.3f};{:.2f}\n", ","),
    ],
)
def test_a_tilt_of_a_decibel_an_octave_is_read_from_any_layout(tmp_path, header, row, point, encoding):
    rows = "".join(row.format(hz, np.log2(hz / 1000)).replace(".", point) for hz in FREQS_HZ)
    (tmp_path / "mic.txt").write_text(header + rows, encoding)
    assert load_response_db(tmp_path / "mic.txt") == pytest.approx(range(-3, 4), abs=0.03)


def test_a_file_that_leaves_an_octave_out_is_refused(tmp_path):
    (tmp_path / "mic.txt").write_text("".join(f"{hz} 0\n" for hz in FREQS_HZ[FREQS_HZ < 5000]))
    with pytest.raises(FormatError, match="8000 Hz"):
        load_response_db(tmp_path / "mic.txt")


def test_uncomfortable_levels_as_people_type_them():
    for text in (
        "500=90,2000=100",
        "500 = 90; 2k: 100",
        " 500Hz=90 2kHz=100 ",
        "500 Hz = 90 dB, 2 kHz = 100 dB HL",
    ):
        assert parse_uncomfortable("left", text) == {"left": {500: 90, 2000: 100}}
    assert parse_uncomfortable("both", "85") == {"right": {1000: 85}, "left": {1000: 85}}
    for text in ("90 100", "500=", "loud"):
        with pytest.raises(ValueError, match="no uncomfortable levels"):
            parse_uncomfortable("left", text)


def test_one_typed_level_lowers_a_files_at_every_frequency():
    from_file = {"right": {500: 80, 2000: 110}, "left": {500: 95}}
    joined = lowest(from_file, parse_uncomfortable("right", "90"))
    assert joined == {"right": {500: 80, 1000: 90, 2000: 90}, "left": {500: 95}}
