import pytest

from dsp.earphones import Reading
from edgetone.files import FormatError
from edgetone.files.readings import load_readings

HEADER = "ear,freq_hz,level_dbfs,coupler_db_spl\n"


@pytest.fixture
def read_readings(tmp_path):
    def read(data):
        (tmp_path / "readings").write_bytes(data)
        return load_readings(tmp_path / "readings")

    return read


@pytest.mark.parametrize(
    ("text", "row"),
    [
        ('[{"ear": "left", "freq_hz": 1000, "level_dbfs": -30, "coupler_db_spl": 84.5}]', 1),
        (HEADER + "\n,,,\nLEFT, 1k, \u221230 dBFS, 84.5 dB SPL\nMeter: serial 123\n", 4),
        (
            "Calibration, March\r\n\r\n"
            "Coupler (dB SPL);Notes;Ear;Level (dBFS);Frequency (Hz)\r\n84,5;ok;L;-30,0;1.000\r\n",
            4,
        ),
        ("side\tkHz\tdBFS\tSPL\nL\t1\t-3.0E+01\t84.5", 2),
    ],
)
def test_readings_are_read_with_their_line(read_readings, text, row):
    assert read_readings(text.encode("utf-16")) == (Reading("left", 1000.0, -30.0, 84.5, row),)


def test_implausible_figures_are_left_to_the_daemon(read_readings):
    assert read_readings(f"{HEADER}right,50,30,845".encode()) == (Reading("right", 50.0, 30.0, 845.0, 2),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ear,freq_hz,level,coupler_db_spl\nleft,1000,-30,84", "no column 'level_dbfs'"),
        ("ear,freq_hz,level_dbfs,spl,spl\nleft,1000,-30,84,85", "more than one column 'coupler_db_spl'"),
        (",,,\n", "no column 'ear'"),
        (HEADER, "no readings"),
        (HEADER + "both,1000,-30,84", "row 2, column 1 .*'both' is not an ear"),
        (HEADER + "left,high,-30,84", "row 2, column 2 .*not a frequency"),
        (HEADER + "left,1000,nan,84", "row 2, column 3"),
        (HEADER + "left,1000,-30", "row 2, column 4 .*empty"),
        (HEADER.replace("\n", ",\n") + "left,1000,-30,84,5", "row 2, column 5: '5' has no heading"),
        (HEADER + "left,1000,-30,84\n" * 1001, "more than 1000 readings"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_fault_is_refused_with_its_place(read_readings, text, message):
    with pytest.raises(FormatError, match=message):
        read_readings(text.encode())
