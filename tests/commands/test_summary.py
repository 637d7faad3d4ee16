import pytest

from firmware_app.records.request import Intake
from firmware_app.records.result import OUTCOME_TITLES
from tests.sample_records import EVERY_KIND_OF_POINT, OUTCOMES, longest, record
from ui_tui.commands.summary import audiogram_lines, describe


def words(exam):
    return " ".join(describe(exam).split())


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_an_outcome_comes_with_its_reason_and_only_a_dead_region_with_an_edge(outcome):
    exam = record(outcome)
    text = words(exam)
    assert f"Right ear: {OUTCOME_TITLES[outcome]}" in text
    assert exam.ears["right"].reason in text
    assert exam.ears["right"].next_step in text
    assert ("90% interval" in text) == (outcome == "dead_region")


def test_only_a_simulated_exam_is_marked_so_on_its_first_line():
    assert describe(record(simulated=True)).startswith("SIMULATED")
    assert "simulated" not in describe(record()).casefold()


def test_a_stopped_exam_claims_no_result():
    text = words(record(None, state="stopped"))
    assert "stopped before its end" in text
    assert "Right ear: No outcome" in text


def test_no_response_never_reads_as_a_threshold():
    cells = " ".join(audiogram_lines(EVERY_KIND_OF_POINT)).split("dB HL")[1].split()[:10]
    assert cells == ["<=-10", "17.5", "<=30m", "45", "80m", ">100m", ">100", "NRm", "NR", ">70"]


def test_every_warning_and_deviation_of_the_longest_record_is_shown():
    exam = longest()
    text = words(exam)
    for result in exam.ears.values():
        assert all(line in text for line in (*exam.warnings, *result.warnings, *result.deviations))


def test_users_text_stays_text():
    text = describe(record(patient="P[/]1\x1b[2J", intake=Intake(examiner="[bold]AB")))
    assert "P[/]1\\x1b[2J" in text
    assert "[bold]AB" in text
