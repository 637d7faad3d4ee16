"""Whose audiogram a file gives, and what `edgetone audiogram` says of it."""

import json

import pytest
from click.testing import CliRunner

from edgetone.files import FormatError, read_audiogram
from tests.files.notation import notes, read
from ui_tui.commands.audiogram import audiogram

CLINIC = (
    "patient,name,date,ear,1000 / P-1,Ann,2026-01-02,R,10 / P-1,Ann,2026-03-04,R,20 / "
    "Mu\u0308\u200cl,Bo,2026-05-06 09:00,R,30"
)
COMPOSED = "Mü\u200cl"


def test_an_entry_is_chosen_by_patient_name_date_label_or_number():
    choices = {
        COMPOSED: 30,
        " Bo ": 30,
        "2026-03-04": 20,
        "2026-05-06": 30,
        "P-1, 2026-01-02": 10,
        "#2": 20,
        "#3": 30,
    }
    for choose, level in choices.items():
        assert read(CLINIC, choose) == f"R 1000={level}"


@pytest.mark.parametrize(
    ("patient", "choose", "message"),
    [
        (None, None, "holds 3 audiograms.*'#1' P-1, 2026-01-02; '#2' P-1, 2026-03-04; '#3' M"),
        (None, "P-1", "2 audiograms match 'P-1'.*'#2' P-1, 2026-03-04$"),
        (None, "2", "no audiogram in the file matches"),
        (None, "P-", "no audiogram in the file matches"),
        ("P-1", None, "holds 2 audiograms of 'P-1'"),
        ("p-1", None, "names 'P-1', .*not 'p-1'.*--choose"),
        ("P-1", "2026-05-06", "no audiogram in the file matches"),
    ],
)
def test_anything_but_one_match_is_refused(patient, choose, message):
    with pytest.raises(FormatError, match=message):
        read(CLINIC, choose, patient)


def test_the_patients_own_entry_needs_no_choice():
    assert read(CLINIC, patient=COMPOSED) == "R 1000=30"
    assert read("ear,1000 / R,10", patient="P-104") == "R 1000=10"


def test_someone_elses_audiogram_is_taken_only_by_name_and_the_record_says_so_without_naming_them():
    table = "id,ear,1000 / P-999,R,10"
    with pytest.raises(FormatError, match="names 'P-999', not 'P-104'"):
        read(table, patient="P-104")
    said = notes(table, "P-999", "P-104")
    assert "another name or ID" in said and "P-999" not in said


def test_a_numeric_id_is_never_taken_for_an_entry_number():
    survey = "id,ear,1000\n" + "".join(f"{number},R,{number % 100}\n" for number in range(2, 300, 2))
    assert (read(survey, "4"), read(survey, "#4")) == ("R 1000=4", "R 1000=8")
    with pytest.raises(FormatError, match=r"matches '5'.*and 144 more$"):
        read(survey, "5")


def test_the_command_shows_bone_source_and_notes_and_its_json_reads_back(tmp_path):
    table, copy = tmp_path / "ward.csv", tmp_path / "copy.json"
    table.write_text("id,date,R500,R1000,RBC500,age\nA,2026-01-02,50,130,15,70\nB,2026-01-02,888,5,5,60\n")

    def run(*arguments):
        return CliRunner().invoke(audiogram, [str(table), *arguments]).output

    shown = " ".join(run("--patient", "A").split())
    for expected in ("Patient A", "air-bone gap", "(ward.csv), measured 2026-01-02", "the column 'age'"):
        assert expected in shown
    copy.write_text(run("--choose", "A", "--json"))
    point = json.loads(copy.read_text())["ears"]["right"]["audiogram"][0]
    assert point == {"freq_hz": 500, "level_db_hl": 50, "status": "threshold", "masked": False}
    assert read_audiogram(copy, "A") == read_audiogram(table, "A")
    first, second = json.loads(run("--list", "--json"))
    assert (first["choose"], first["label"], first["ears"]) == ("#1", "A, 2026-01-02", ["right"])
    assert "'888'" in second["fault"]
