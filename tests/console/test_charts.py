import random

import pytest
from msgspec.structs import replace

from firmware_app.records.audiogram import Point, ThresholdCurve
from firmware_app.records.result import Curve, EarResult, Estimate
from tests import sample_records as samples
from tests.console.scenes import TASKS
from ui_tui import instructions
from ui_tui.charts.audiogram import audiogram_chart
from ui_tui.charts.letters import large_text
from ui_tui.charts.tuning import ptc_chart, search_chart


def plain(lines):
    return [line.plain for line in lines]


def row_of(lines, level_db):
    return next(y for y, line in enumerate(lines) if line.startswith(f"{level_db:>3}┤"))


def column_of(lines, label):
    return next(line for line in lines if line.startswith(" Hz")).index(f" {label}") + 1


@pytest.mark.parametrize("size", [(38, 15), (60, 28), (90, 45)])
def test_a_threshold_stands_at_its_frequency_and_level_and_both_ears_show(size):
    same = (Point(1000, 40.0), Point(4000, 80.0, masked=True))
    lines = plain(audiogram_chart(*size, {"right": EarResult(same), "left": EarResult(same)}))
    assert lines[row_of(lines, 40)][column_of(lines, "1k") :].startswith("OX")
    assert lines[row_of(lines, 80)][column_of(lines, "4k") :].startswith("▲■")
    assert row_of(lines, 0) < row_of(lines, 40) < row_of(lines, 80)


def test_no_symbol_hides_another_in_any_standard_audiogram():
    rng = random.Random(1)
    for _ in range(100):
        ears = {
            ear: EarResult(samples.audiogram(*(rng.randrange(-10, 115, 5) for _ in range(10))))
            for ear in ("right", "left")
        }
        lines = plain(audiogram_chart(rng.randrange(38, 90), rng.randrange(15, 40), ears))
        chart = "".join(line for line in lines if line[3] in "│┤")
        missing = sum(point.status == "no_response" for result in ears.values() for point in result.audiogram)
        assert (chart.count("O"), chart.count("X"), chart.count("↓")) == (10, 10, missing)


def test_a_no_response_has_an_arrow_and_no_line():
    points = (Point(500, 20.0), Point(2000, 100.0, "no_response"), Point(8000, 60.0))
    lines = plain(audiogram_chart(60, 16, {"right": EarResult(points)}))
    assert lines[row_of(lines, 100) + 1][column_of(lines, "2k")] == "↓"
    assert not set("'-.") & set("".join(line[4:] for line in lines[1:-1]))


def test_the_range_of_a_threshold_shrinks_with_its_uncertainty():
    def shaded_rows(sd_db):
        curve = ThresholdCurve((250.0, 8000.0), (50.0, 50.0), (sd_db, sd_db))
        lines = plain(audiogram_chart(60, 27, {"right": EarResult(threshold_curve=curve)}, "right"))
        return sum("░░" in line for line in lines)

    # Rows are 5 dB apart, and 90% lies within 1.645 standard deviations: 20 dB, then 5 dB, either side.
    assert (shaded_rows(12.0), shaded_rows(3.0)) == (8, 2)


def test_the_belief_peaks_over_its_frequency():
    result = EarResult(search=samples.search(tip_hz=1000, spread_octaves=0.03))
    lines = plain(search_chart(80, 30, result))
    belief = lines[next(row for row, line in enumerate(lines) if "Belief" in line) :]
    top = next(line for line in belief if "█" in line)
    assert abs(top.index("█") - column_of(lines, "1k")) <= 1


@pytest.mark.parametrize("interim", [None, Estimate(1180, 1090, 1270)])
def test_a_belief_is_never_called_an_edge(interim):
    text = "\n".join(plain(search_chart(60, 20, samples.ear_result("inconclusive"), interim)))
    assert "Edge" not in text
    assert "a finding" in text


def test_the_trials_of_a_search_that_was_repeated_are_left_out():
    result = samples.ear_result()
    earlier = samples.trials(tip_hz=600)
    assert search_chart(80, 24, replace(result, trials=earlier + result.trials)) == search_chart(
        80, 24, result
    )
    assert search_chart(80, 24, replace(result, trials=earlier)) != search_chart(80, 24, result)


def test_the_ptc_carries_the_edge():
    result = replace(samples.ear_result(with_ptc=True), edge=Estimate(1000, 900, 1100))
    lines = plain(ptc_chart(80, 20, result))
    assert lines[0][column_of(lines, "1k")] == "│"
    assert "edge 1000 Hz" in lines[-1]


def test_every_chart_stays_within_any_room():
    whole = samples.measured(samples.ear_result(with_ptc=True))
    nothing = Curve((), ())
    begun = replace(
        whole,
        audiogram=samples.EVERY_KIND_OF_POINT,
        search=replace(whole.search, belief=nothing, tuning_curve=nothing),
        ptc=replace(whole.ptc, sweeps=(), tip_hz=None),
        trials=(),
    )
    rng = random.Random(2)
    for _ in range(60):
        width, height = rng.randrange(1, 200), rng.randrange(1, 60)
        for result in (whole, begun, EarResult()):
            for lines in (
                audiogram_chart(width, height, {"right": result, "left": whole}, "right"),
                search_chart(width, height, result),
                ptc_chart(width, height, result),
            ):
                assert len(lines) <= height
                assert width < 41 or all(line.cell_len <= width for line in lines)


@pytest.mark.parametrize("task", TASKS.values())
@pytest.mark.parametrize("lights", [True, False])
@pytest.mark.parametrize("technician", [True, False])
def test_every_instruction_is_in_large_letters_on_the_smallest_terminal(task, lights, technician):
    cards = instructions.cards(task, lights=lights, technician=technician)
    for card in cards:
        lines = plain(large_text(80, 15, card.lines))
        assert "█" in "".join(lines)
        assert len(lines) <= 15
        assert max(map(len, lines)) <= 80
    words = " ".join(card.words for card in cards)
    assert "other ear" in words
    assert ("both buttons" in words) != technician
