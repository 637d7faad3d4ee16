"""When a table asks what a column means, and the mapping that answers. " / " is the end of a line."""

import json
import random
import tomllib

import pytest
from click.testing import CliRunner

from edgetone.files import FormatError, Mapping, Mappings, Unsettled, propose, read_audiogram
from tests.files.notation import labels, load, notes, read, saved, spelled
from tests.files.test_audiogram_table import BOTH, SAME, WHOLE, WITH_BONE
from ui_tui.cli import main
from ui_tui.commands.audiogram import audiogram

SCALE_OUT = "id,R500,R4000,L500,L4000,QR4000,QL4000 / A,20,110,25,-100,SO, / B,30,35,40,45,,"


def mapped(table, columns, codes=None, choose=None):
    return load(table, choose, mappings=Mappings(Mapping(columns, codes or {})))


@pytest.mark.parametrize(
    ("table", "choose", "patient", "named"),
    [
        (SCALE_OUT, "A", None, "'QR4000' .which holds 'SO'"),
        ("R500,R1000,R500 (Mask),R1000 (Mask) / 50,55,70,85", None, None, "'R500 .Mask.'"),
        ("ear,500,4000,lim_4000 / R,20,110,1", None, None, "'lim_4000'"),
        ("R500,R4000,R_nr_xyz / 20,110,4000", None, None, "'R_nr_xyz'"),
        ("freq,right,left,right xyz / 500,20,25, / 4000,110,60,!", None, None, "'right xyz'"),
        ("ear,freq,level,xyz / R,500,20, / R,4000,110,SO", None, None, "'xyz'"),
        (",hid,R500,L500 / 0,2,20,25 / 1,7,30,35", "2", None, "'hid' may"),
        ("Kennung,R500,L500 / 41,20,25", None, "3", "'Kennung' may"),
        ("R500,L500,xyz / 20,25,a91f / Total,25,Total", None, "c07b", "'xyz' may"),
        ("xyz,R500,L500 / Ann,20,25", None, "Bo", "'xyz' may"),
        ("ear,500,1000,xyz / R,20,25,a91f / L,30,35,c07b", None, None, "'xyz' may be of different people"),
        (
            "id,ear,500,xyz / A,R,20,2019-01-01 / A,L,30,2026-01-01",
            None,
            None,
            "'xyz' may be of different days",
        ),
        ("id,ear,500,Surgery date / A,R,20,1.2.2019 / A,L,30,1.2.2026", None, None, "different days"),
        ("xyz,ear,500 / Ann,R,20 / Bo,L,25", None, None, "'xyz' may be of different people"),
        ("ear,xyz,500 / R,BC,20", None, None, "'xyz' .which holds 'BC'"),
        ("ear,freq,level,xyz / R,500,20,aided / R,1k,30,aided", None, None, "'xyz' .which holds 'aided'"),
        ("id,visit,R500,L500 / A,BC,20,25", None, None, "'visit' .which holds 'BC'"),
        (f"id,Province,{WHOLE} / A,BC,20,45,25,NR", None, None, "'Province' .which holds 'BC'"),
        ("id,age,ear,500 / A,60,R,20 / A,60,L,25 / A,65,R,30", None, None, "'age' may be visits"),
        (
            "id,xyz,ear,freq,level / A,1,R,500,20 / A,1,R,1k,5 / A,2,R,500,30",
            None,
            None,
            "'xyz' may be visits",
        ),
    ],
)
def test_a_column_that_could_matter_stops_the_read_and_is_named(table, choose, patient, named):
    with pytest.raises(Unsettled, match=f"{named}.*--columns.*--mapping"):
        read(table, choose, patient)


def test_a_column_that_cannot_matter_asks_nothing():
    about = {f"q{number}": "1" for number in range(1, 601)}
    about |= {"income_2000": "5", "RightMake": "Acme", "Left dome": "open", "REAR_R_500": "70", "WRS_L": "NR"}
    about |= {"family_id": "77", "interview": "2026-01-02", "R_bone_500_xyz": "1"}
    assert (
        read(f"id,{WHOLE},{','.join(about)} / A,20,45,25,NR,{','.join(about.values())}", patient="A") == BOTH
    )
    assert read(SCALE_OUT, "B") == "R 500=30 4000=35 L 500=40 4000=45"
    assert read("Lp,ear,500,1000,valid / 1,R,20,45,yes / 2,L,25,NR,no", patient="P-1") == BOTH
    assert read(",hid,R500,L500 / 0,2,20,25 / 1,7,30,35", "#2") == "R 500=30 L 500=35"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ear,250,500,1000 / L,0.12,0.35,0.71", "too small to be hearing levels"),
        ("ear,250,500,1000 / L,0,1,3", "too small to be hearing levels"),
        ("id,R500,R1000 / A,20,5, / B,30,5,50", "row 2 is longer than the header, as is row 3"),
    ],
)
def test_a_table_in_doubt_is_refused(table, message):
    with pytest.raises(FormatError, match=message):
        read(table, "#1")


def test_what_is_not_ambiguous_just_reads():
    points = (
        "lineid,frequency,level,side,type,clientid / 1,500,20,R,htl,7 / 2,500,90,R,ucl,7 / 3,1000,50,R,htl,8"
    )
    assert (read(points, "7"), read(points, "8")) == ("R 500=20", "R 1000=50")
    assert labels("id,DateOfTest,R500,L500 / A,2023-04-18,20, / A,46163,,25") == [
        "A, 2023-04-18",
        "A, 2026-05-21",
    ]
    assert load("date,ear,500 / 24100,R,20").origins["right"].measured_on == ""  # Stata's count
    grouped = "Bed,Participant ID,Right Ear,,Left Ear, / Bed,Participant ID,500,1k,500,1k / 4,A,20,45,25,NR"
    assert read(grouped, patient="A") == BOTH
    felt = "ear,250,500,1000 / R,70 VT,vt,95"
    assert read(felt) == "R 250=>70 500=NR 1000=95" and "vibrotactile" in notes(felt)
    assert read("r_500,r_2000,r_500_nr___1,r_2000_nr___1 / 30,110,0,1") == "R 500=30 2000=>110"
    for mark in "\t, ":
        by_r = '"id","R500","R1000" / "1",2,20,30 / "2",5,40,'.replace(",", mark).replace(" / ", "\n")
        assert (read(by_r, "2"), read(by_r, "5")) == ("R 500=20 1000=30", "R 500=40")


@pytest.mark.parametrize("day", ["2026-05-21", "21.05.2026", "21 May 2026"])
def test_a_row_is_chosen_however_its_day_is_spelled_and_whatever_is_summed_below_it(day):
    table = f"HMAC,date,R500,L500 / a91f,2023-04-18,10,15 / a91f,{day},20,25 / Total,,30,40"
    assert read(table, "a91f, 2026-05-21") == read(table, "21/5/2026", "a91f") == "R 500=20 L 500=25"
    with pytest.raises(FormatError, match="not 'c07b'"):
        read(table, patient="c07b")


def test_an_empty_column_is_not_settled_for_the_files_that_follow():
    with saved("R500,L500,R500 mask,L500 mask / 20,50,,70") as path:
        assert propose(path, Mappings())[0].columns["R500 mask"] == "?"


def test_a_mapping_gives_roles_and_codes():
    flags = {"qr4000": "no response right 4 kHz"}
    assert spelled(mapped(SCALE_OUT, flags, {"-100": "not tested"}, "A").air) == "R 500=20 4000=>110 L 500=25"
    masked = mapped("R500,R1000,R500 (Mask) / 50,55,70", {"R500 (Mask)": "right 500 masked"})
    assert spelled(masked.air) == "R 500=70m 1000=55"
    columns = {"Kto": "patient", "Gdzie": "ear", "Co": "conduction", "A": "500 Hz", "B": "1000 Hz"}
    codes = {"Gdzie": {"p": "right", "w": "left"}, "Co": {"1": "air", "2": "bone"}}
    foreign = mapped("Tytul / Kto,Gdzie,Co,A,B / 7,P,1,20,45 / 7,W,1,25,NR / 7,P,2,5,", columns, codes, "7")
    assert (spelled(foreign.air), spelled(foreign.bone)) == (BOTH, "R 500=5")


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"R500": "thresold"}, "'thresold' is no meaning for the column 'R500'"),
        ({"R500": "threshold right left"}, "no meaning"),
        ({"R5000": "threshold right 500"}, "the file lacks: 'R5000'"),
    ],
)
def test_a_faulty_mapping_is_refused(columns, message):
    with pytest.raises(FormatError, match=message):
        mapped("R500,R1000 / 20,45", columns)


@pytest.mark.parametrize("table", SAME + WITH_BONE)
def test_the_proposed_mapping_reads_as_the_guess_did(table, tmp_path):
    with saved(table) as path:
        (tmp_path / "m").write_text(CliRunner().invoke(audiogram, [str(path), "--columns"]).stdout)
        guessed, confirmed = read_audiogram(path), read_audiogram(path, mapping=tmp_path / "m")
    assert (confirmed.air, confirmed.bone) == (guessed.air, guessed.bone)


def test_any_heading_survives_the_mappings_file(tmp_path):
    rng = random.Random(3)
    for _ in range(30):
        heading = "".join(rng.choices("ab\"\\#=[]\x1b\x7f.ü右😀'", k=6))
        with saved(json.dumps([{"R500": 20, "R1000": 45, heading: "x\n[codes]"}])) as path:
            proposed = propose(path, Mappings())[0]
            printed = CliRunner().invoke(audiogram, [str(path), "--columns"]).stdout
        assert printed.replace("\n", "").isprintable()
        (tmp_path / "m").write_text(printed, "utf-8")
        assert tomllib.loads(printed)["columns"] == proposed.columns and heading in proposed.columns
        assert Mapping.read(tmp_path / "m") == Mapping()


def test_a_mapping_that_worked_is_remembered_by_its_headings_and_named_in_the_record(tmp_path):
    first, second, edited = (tmp_path / name for name in ("first.csv", "second.csv", "ward.toml"))
    first.write_text("hid,R500,R1000\n7,20,45\n9,30,55\n")
    second.write_text("R1000;R500;HID\n60;35;12\n")

    def run(path, *arguments):
        return CliRunner().invoke(main, ["audiogram", str(path), *arguments, "--json"])

    proposed = CliRunner().invoke(audiogram, [str(first), "--columns"]).stdout
    assert """"hid" = "?"  # '7', '9'""" in proposed
    edited.write_text(proposed.replace('"hid" = "?"', '"hid" = "patient"'))
    assert run(first, "--choose", "8", "--mapping", str(edited)).exit_code == 1
    assert "'HID' may" in run(second, "--patient", "12").output
    given = json.loads(run(first, "--choose", "9", "--mapping", str(edited)).stdout)
    later = json.loads(run(second, "--patient", "12").stdout)
    assert later["patient"] == "12" and "a remembered mapping" in later["notes"][0]
    assert "the mapping 'ward.toml'" in given["ears"]["right"]["audiogram_origin"]["notes"][0]
    assert json.loads(run(second, "--columns").stdout)["columns"]["HID"] == "patient"
