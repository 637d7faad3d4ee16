"""The guided calibration, by a technician who reads a modelled meter."""

import json
import math

import click
import pytest

from edgetone.files.cells import number
from edgetone.files.readings import load_readings
from edgetone.records.audiogram import STANDARD_FREQS_HZ
from firmware_app.protocol import (
    Calibrate,
    Calibrations,
    CalibrationSummary,
    ListCalibrations,
    PlayReference,
    Refusal,
    Stop,
)
from tests.commands.scripted import edgetone, refusal
from ui_tui.commands import dialogue, meter
from ui_tui.commands.meter import SILENCE, UNIT

STORED = CalibrationSummary("HDA200", "IEC60318-1", "2026-01-08T14:02:11+00:00", "dac", 4.5, False)


def full_scale_db_spl(ear, freq_hz):
    return 120 + (ear == "left") - round(abs(freq_hz - 1000) / 1000, 1)


TRUE_READINGS = {
    (ear, freq_hz): round(full_scale_db_spl(ear, freq_hz) - 40, 1)
    for ear in ("right", "left")
    for freq_hz in STANDARD_FREQS_HZ
}


class Technician:
    """Types what the meter shows, after the `slips` for that tone. An exception among them is raised."""

    def __init__(self, daemon, monkeypatch):
        self.daemon = daemon
        self.noise_db_spl = -30.0
        self.limit_db_spl = 200.0
        self.slips = {}
        self.replies = {"nobody's head": ["yes"], "'store'": ["store"], "again?": ["no"]}
        self.on_coupler = None
        daemon.on[Calibrate] = Calibrations((STORED,))
        monkeypatch.setattr(click, "prompt", self.answer)

    def answer(self, question, **_):
        if "meter reads" in question:
            return self.read()
        if "Seat the" in question:
            self.on_coupler = "right" if "RIGHT" in question else "left"
        for words, replies in self.replies.items():
            if words in question:
                return replies.pop(0)
        return ""

    def read(self):
        tone = self.daemon.received(PlayReference)[-1]
        assert tone.ear == self.on_coupler
        if slips := self.slips.get((tone.ear, tone.freq_hz, tone.level_dbfs)):
            if isinstance(slip := slips.pop(0), str):
                return slip
            raise slip
        level_db_spl = min(self.limit_db_spl, full_scale_db_spl(tone.ear, tone.freq_hz) + tone.level_dbfs)
        return f"{10 * math.log10(10 ** (level_db_spl / 10) + 10 ** (self.noise_db_spl / 10)):.1f}"

    def calibrate(self):
        return self.daemon.edgetone("calibrate", "--earphone", "hda 200")

    def sent(self):
        request = self.daemon.received(Calibrate)[-1]
        assert {reading.level_dbfs for reading in request.readings} == {-40}
        return {(reading.ear, reading.freq_hz): reading.coupler_db_spl for reading in request.readings}


@pytest.fixture
def technician(daemon, monkeypatch):
    return Technician(daemon, monkeypatch)


def test_every_ear_and_frequency_is_stored_as_read_and_the_tone_ends(technician, daemon):
    assert technician.calibrate().exit_code == 0
    assert technician.sent() == TRUE_READINGS
    assert daemon.received(PlayReference)[-1] == SILENCE


# Noise adds more than 1 dB to a tone that is less than 5.9 dB above it. The right ear gives 120 dB at 0 dBFS.
@pytest.mark.parametrize(("noise_db_spl", "floor_dbfs"), [(-30, -130), (13, -100), (16, -90), (40, -70)])
def test_the_lowest_valid_level_is_the_last_step_clear_of_the_noise(
    noise_db_spl, floor_dbfs, technician, daemon
):
    technician.noise_db_spl = noise_db_spl
    technician.calibrate()
    assert daemon.received(Calibrate)[0].floor_dbfs == floor_dbfs


@pytest.mark.parametrize("fault", [{"limit_db_spl": 86}, {"noise_db_spl": 50}])
def test_an_output_that_is_not_linear_is_not_stored(fault, technician, daemon):
    vars(technician).update(fault)
    assert "not linear" in refusal(technician.calibrate())
    assert not daemon.received(Calibrate)


def test_typos_are_asked_again_and_cost_nothing(technician, daemon):
    technician.slips = {
        ("right", 1000, -40): ["800", "-80", "8o", "nan", ""],
        ("right", 1000, -60): ["50"],
        ("right", 500, -40): ["7.95"],
        ("left", 2000, -40): ["90"],
    }
    assert technician.calibrate().exit_code == 0
    assert technician.sent() == TRUE_READINGS
    assert daemon.received(Calibrate)[0].floor_dbfs == -130


def test_a_slip_in_the_first_reading_is_caught_by_the_linearity_check(technician):
    technician.slips = {("right", 1000, -40): ["70"]}
    technician.replies["again?"] = ["yes"]
    assert technician.calibrate().exit_code == 0
    assert technician.sent() == TRUE_READINGS


def test_a_slip_in_the_first_ear_is_pointed_out_and_can_be_measured_again(technician):
    technician.slips = {("right", 2000, -40): ["89"]}
    technician.replies["'store'"] = ["", "99", "6", "store"]
    assert "9 dB apart" in technician.calibrate().stderr
    assert technician.sent() == TRUE_READINGS


def test_a_refusal_by_the_daemon_loses_no_reading(technician, daemon):
    tones = iter([Refusal("the card is unplugged")])
    stores = iter([Refusal("the disk is full"), Calibrations((STORED,))])
    daemon.on[PlayReference] = lambda tone: (
        next(tones, daemon.status) if tone.ear == "left" else daemon.status
    )
    daemon.on[Calibrate] = lambda _: next(stores)
    technician.replies["'store'"] = ["store", "store"]
    result = technician.calibrate()
    assert result.exit_code == 0
    assert "unplugged" in result.stderr
    assert "disk is full" in result.stderr
    assert technician.sent() == TRUE_READINGS


def test_giving_up_silences_the_tone_and_hands_over_a_readings_file(technician, daemon, tmp_path):
    technician.slips = {("left", 250, -40): [click.Abort()]}
    told = refusal(technician.calibrate())
    table = told[told.index("ear,freq_hz") : told.index("Error")]
    (tmp_path / "readings.csv").write_text(table)
    assert len(load_readings(tmp_path / "readings.csv")) == len(STANDARD_FREQS_HZ) + 1
    assert daemon.received(PlayReference)[-1] == SILENCE
    assert not daemon.received((Calibrate, Stop))


def test_nothing_is_played_until_the_earphones_are_on_nobodys_head(technician, daemon):
    technician.replies["nobody's head"] = ["", "no"]
    refusal(technician.calibrate())
    assert not daemon.received(PlayReference)


def test_the_coupler_is_asked_for_where_it_matters(technician, daemon):
    technician.replies |= {"Which earphone": ["DD", "er3a"], "Which coupler": ["ha", "ha-2"]}
    daemon.edgetone("calibrate")
    request = daemon.received(Calibrate)[0]
    assert (request.earphone, request.coupler) == ("ER3A", "HA-2_rigid_tube")


@pytest.mark.parametrize("text", ["84.5", "84,5", "84.5 dB", "+84.5dB SPL"])
def test_a_reading_as_people_type_it(text):
    assert number(text, UNIT) == 84.5


def test_an_a_weighted_reading_is_not_taken():
    assert number("84.5 dBA", UNIT) is None


def test_readings_from_a_file(daemon, tmp_path):
    daemon.on[Calibrate] = Calibrations((STORED,))
    path = tmp_path / "readings.csv"
    path.write_text("ear,freq_hz,level_dbfs,coupler_db_spl\nright,1000,-40,80.5\n")
    assert "--earphone" in refusal(daemon.edgetone("calibrate", "--readings", path))
    assert "coupler: name one of" in refusal(
        daemon.edgetone("calibrate", "--readings", path, "--earphone", "ER3A")
    )
    result = daemon.edgetone(
        "calibrate", "--readings", path, "--earphone", "TDH-39", "--floor", -110, "--json"
    )
    assert json.loads(result.stdout)["card"] == "dac"
    (request,) = daemon.received(Calibrate)
    assert (request.earphone, request.floor_dbfs, request.readings[0].coupler_db_spl) == ("TDH39", -110, 80.5)


def test_the_history_marks_the_calibration_in_force(daemon):
    daemon.on[ListCalibrations] = Calibrations((STORED, STORED))
    lines = daemon.edgetone("calibrate", "--history").stdout.splitlines()
    assert [line[:8] for line in lines] == ["In force", "Earlier "]


def readings_file(path, level_dbfs=-40, left_db=0):
    rows = [
        f"{ear},{freq_hz},{level_dbfs},{level_db_spl + left_db * (ear == 'left')}"
        for (ear, freq_hz), level_db_spl in TRUE_READINGS.items()
    ]
    path.write_text("\n".join(["ear,freq_hz,level_dbfs,coupler_db_spl", *rows]))
    return path


def test_a_wide_change_is_shown_and_needs_confirming(make_bench, tmp_path):
    bench = make_bench().launch()

    def calibrate(*options, **change):
        path = readings_file(tmp_path / "readings.csv", **change)
        return edgetone(
            "--socket", bench.socket, "calibrate", "--earphone", "HDA200", "--readings", path, *options
        )

    assert "left earphone reads lower than the other: by 19 dB" in refusal(calibrate(left_db=-20))
    assert calibrate().exit_code == 0
    told = refusal(calibrate(level_dbfs=-20))
    assert all(words in told for words in ("louder", "by 20 dB", "--confirm-change"))
    assert len(bench.ask(ListCalibrations(), Calibrations).history) == 1
    assert calibrate("--confirm-change", level_dbfs=-20).exit_code == 0


def test_the_guided_calibration_shows_a_wide_change_and_a_no_loses_no_reading(
    technician, daemon, monkeypatch
):
    monkeypatch.setattr(dialogue, "can_ask", lambda: True)
    doubt = Refusal("these differ", "confirm_change", "Store them anyway?", ("Louder by 20 dB.",))
    daemon.on[Calibrate] = lambda request: Calibrations((STORED,)) if request.confirm_change else doubt
    technician.replies |= {"'store'": ["store", "store"], "anyway?": ["no", "yes"]}
    result = technician.calibrate()
    assert (result.exit_code, result.stderr.count("Louder by 20 dB.")) == (0, 2)
    assert [request.confirm_change for request in daemon.received(Calibrate)] == [False, False, True]
    assert technician.sent() == TRUE_READINGS


def test_a_rehearsal_needs_no_appliance_and_leaves_one_alone(technician, daemon, monkeypatch):
    shown = []
    monkeypatch.setattr(meter, "note", shown.append)
    technician.read = lambda: next(line for line in reversed(shown) if "pretend" in line).split()[-1]
    result = daemon.edgetone("calibrate", "--rehearse", "--earphone", "HDA200")
    assert result.stdout.startswith("Rehearsed, not kept"), result.stderr
    assert "Linear down to -120 dBFS" in result.stderr  # 10 dB SPL, the last step clear of a noise of 0
    assert not daemon.requests
