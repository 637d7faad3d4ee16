"""Moves, voids and erasures, and what follows them."""

import pytest
from msgspec.structs import replace

from dsp.stimuli import Ceiling
from edgetone.advice.history import open_gap
from edgetone.records.audiogram import Origin
from edgetone.records.request import Intake
from firmware_app.errors import Declined
from firmware_app.protocol import Deleted
from firmware_app.store import tables
from tests.store.stored import (
    DAY,
    add_exam,
    amend,
    backup_of,
    keep_copy,
    opened,
    put_back,
    specimen,
    sql,
    traces,
)
from ui_tui.words import deletion_line


@pytest.fixture
def store(tmp_path):
    with opened(tmp_path) as store:
        yield store


def test_the_dose_the_ceiling_and_the_gap_follow_a_move_and_the_result_is_not_rewritten(store):
    own = add_exam(store, "Right", Ceiling(95, 80), dose=0.1)
    other = add_exam(store, "Wrong", dose=0.02)
    moved = add_exam(store, "Wrong", Ceiling(85, 100), dose=0.3, intake=Intake(air_bone_gap_ears=("left",)))
    before, rows = store.result(moved)[0], sql(store.database.path, "SELECT * FROM results")
    amend(store, moved, "move", "Typed in haste", to="Right")
    assert store.patient("Right") == (2, Ceiling(85, 80)) and open_gap(store.history("Right"), "left")
    assert store.patient("Wrong") == (1, Ceiling()) and not open_gap(store.history("Wrong"), "left")
    assert [store.exposure(exam, DAY)["right"] for exam in (own, other)] == pytest.approx([0.4, 0.02])
    after = store.result(moved)[0]
    assert replace(after, patient="Wrong", amendments=(), cautions=before.cautions) == before
    assert [(a.kind, a.by, a.text, a.from_patient) for a in after.amendments] == [
        ("move", "AB", "Typed in haste", "Wrong")
    ]
    assert store.log(moved)[0].request.patient == after.patient == "Right"
    assert sql(store.database.path, "SELECT * FROM results") == rows


def test_a_moved_ceiling_binds_over_a_later_one_until_a_rise_is_confirmed_for_this_patient(store):
    moved = add_exam(store, "Wrong", Ceiling(70, 100))
    add_exam(store, "Right", Ceiling(90, 100))
    amend(store, moved, "move", to="Right")
    assert store.patient("right").ceiling == Ceiling(70, 100)
    add_exam(store, "Right", Ceiling(95, 100))
    assert store.patient("Right").ceiling == Ceiling(95, 100)


def test_a_void_keeps_the_dose_and_what_was_lowered_and_drops_a_rise_and_a_gap(store):
    first = add_exam(store, "P", Ceiling(80, 100))
    exam = add_exam(store, "P", Ceiling(100, 85), dose=0.2, intake=Intake(air_bone_gap=True))
    amend(store, exam, "void")
    assert store.patient("P") == (2, Ceiling(80, 85)) and not open_gap(store.history("P"), "right")
    assert store.exposure(first, DAY)["right"] == 0.2
    assert [each.void for each in store.exams()[0]] == [True, False]
    assert [each.exam for each in store.history("P")] == ["1"]


def test_an_amendment_that_makes_no_sense_changes_nothing(store):
    exam = add_exam(store, "P")
    amend(store, exam, "void")
    for kind, text, to in [
        ("void", "Again", ""),
        ("move", "Same", " P "),
        ("move", "Nobody", ""),
        ("move", " ", "Q"),
        ("comment", "\x1b[2J", ""),
        ("comment", "x" * 1001, ""),
    ]:
        with pytest.raises(Declined):
            amend(store, exam, kind, text, to)
    assert (store.summary(exam).patient, len(store.result(exam)[0].amendments)) == ("P", 1)


def test_several_exams_wait_parked_over_a_restart(tmp_path):
    with opened(tmp_path) as store:
        for patient in "ABC":
            exam = add_exam(store, patient, end=False, request={"study": "Pilot", "visit": patient})
            store.park(replace(specimen()[2], exam=str(exam)), 4)
        store.unpark(2)
    with opened(tmp_path) as store:
        assert [(each.patient, each.state) for each in store.unfinished()] == [
            ("A", "parked"),
            ("B", "paused"),
            ("C", "parked"),
        ]
        assert (store.result(2), store.result(3)[0].patient, store.verify()) == (None, "C", 3)
        assert [each.exam for each in store.exams(study="pilot", visit="C")[0]] == ["3"]


def test_erasing_an_id_spares_an_exam_that_was_moved_away_and_leaves_the_id_nowhere(store, tmp_path):
    origin = Origin("mrn-4711.csv", notes=("The rows of MRN-4711 were merged.",))
    ears = {"right": replace(specimen()[2].ears["right"], audiogram_origin=origin, warnings=origin.notes)}
    add_exam(store, "MRN-4711")
    moved = add_exam(store, "MRN-4711", request={"origins": {"right": origin}}, ears=ears)
    amend(store, moved, "move", "Was typed as MRN-4711, not 47110", to="MRN-4712")
    keep_copy(store)
    assert len(traces(tmp_path, "MRN-4711")) >= 2
    assert store.erase("MRN-4711") == Deleted(1)
    assert not traces(tmp_path, "MRN-4711")
    record = store.result(moved)[0]
    assert (record.patient, record.amendments[0].text) == ("MRN-4712", "Was typed as [erased], not 47110")
    assert replace(record.ears["right"], audiogram_origin=None, warnings=()) == replace(
        specimen()[2].ears["right"], warnings=()
    )
    assert store.verify() == 1
    assert store.erase("MRN-4711") == Deleted(0, found=False)


def test_erasing_reaches_a_kept_copy_that_has_the_exam_under_its_former_id(tmp_path):
    with opened(tmp_path, "format-1-twins.db") as store:
        amend(store, 3, "move", to="Somebody")
        assert store.erase("Somebody").exams == 1
    assert not traces(tmp_path, "Somebody")
    assert sql(next(tmp_path.glob("*kept*")), "SELECT id FROM exams") == [(1,), (2,)]


def test_a_damaged_kept_copy_that_holds_the_id_is_named(store, tmp_path):
    add_exam(store, "MRN-4711")
    kept = keep_copy(store)
    kept.write_bytes(b"\0" * 100 + kept.read_bytes()[100:])
    assert store.erase("MRN-4711").uncleaned == (str(kept),)


def test_no_erased_id_lingers_in_pages_that_were_rearranged(store, tmp_path):
    exams = [add_exam(store, f"MRN-{number:03}x", ears={}) for number in range(60)]
    for exam in exams[::-1]:
        amend(store, exam, "comment", "y" * (exam * 37 % 400 + 1))
    for number in range(0, 60, 3):
        store.erase(f"MRN-{number:03}x")
        assert not any(f"MRN-{number:03}x".encode() in path.read_bytes() for path in tmp_path.iterdir())
    assert store.verify() == 40


def test_erasing_finds_an_exam_that_only_kept_copies_have_under_whichever_id(tmp_path):
    with opened(tmp_path / "old") as old, opened(tmp_path / "box") as store:
        mine, not_mine = add_exam(old, "Typo-1"), add_exam(old, "MRN-4711")
        keep_copy(old, 1)
        amend(old, mine, "move", to="MRN-4711")
        amend(old, not_mine, "move", to="Another")
        keep_copy(old, 2)
        for path in (tmp_path / "old").glob("*kept*"):
            path.rename(tmp_path / "box" / path.name)
        assert store.erase("MRN-4711").found
        assert not traces(tmp_path / "box", "Typo-1") + traces(tmp_path / "box", "MRN-4711")
        assert put_back(store, backup_of(old)).added == 1
        assert [each.patient for each in store.exams()[0]] == ["Another"]


def test_erasing_names_an_id_in_other_capitals(store):
    for patient in ("ZQ-2002", "zq-2002"):
        add_exam(store, patient)
    assert "zq-2002 were kept" in deletion_line(store.erase("ZQ-2002"))
    assert store.patient("zq-2002").exams == 1


def test_a_dose_and_a_ceiling_that_an_earlier_restore_carried_over_still_count(store):
    exam = add_exam(store, "P", dose=0.1)
    with store.database.writing() as db:
        ledger = tables.ledger(db)
        lowered = tables.KeptCeiling(Ceiling(80, 85), 5, only_lowers=True)
        ledger.carried.append(tables.Carried("p", "dropped", lowered, {DAY: (0.3, 0.0)}))
        tables.put_ledger(db, ledger)
    assert store.exposure(exam, DAY)["right"] == pytest.approx(0.4)
    assert store.patient("P").ceiling == Ceiling(80, 85)
