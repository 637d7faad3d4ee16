"""An ear with a region at each end is never shown as if it had one."""

import pytest
from msgspec.structs import replace

from edgetone.records.result import EarResult, Estimate, ExamRecord, Region, Stretch
from edgetone_lab.spif.cochlea import DeadRegion
from firmware_app.store.tables import summarise
from ui_tui import words
from ui_tui.text import describe

LOW, HIGH = Estimate(800, 700, 900), Estimate(2000, 1800, 2200)
MAP = Stretch(250, 700, "dead"), Stretch(700, 2200, "unknown", "edge"), Stretch(2200, 8000, "dead")
ISLAND = EarResult(outcome="dead_region", edge=HIGH, regions=(Region(None, LOW), Region(HIGH, None)), map=MAP)
EXAM = ExamRecord(
    exam="1",
    patient="P",
    state="finished",
    method="robust",
    simulated=True,
    duration_s=1,
    ears={"right": ISLAND},
)


def test_the_report_and_the_history_name_both_edges():
    text = " ".join(describe(EXAM).split())
    assert "800 Hz (90% interval 700 to 900 Hz)" in text and "2000 Hz (90% interval 1800 to 2200 Hz)" in text
    assert "gain down to about 450 Hz" in text
    assert words.edges(summarise(EXAM).ears["right"]) == "dead below 800 and above 2000 Hz"


@pytest.mark.parametrize("result", [ISLAND, replace(ISLAND, map=())])
def test_the_speech_model_is_dead_at_both_ends(result):
    region = DeadRegion.of(result)
    assert [region.holds(freq_hz) for freq_hz in (400, 750, 1200, 2100, 4000)] == [
        True,
        True,
        False,
        True,
        True,
    ]
