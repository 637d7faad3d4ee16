"""What lies around a table's columns: names, titles, whose a row is, and what was said of an earlier file."""

import hashlib
import json
import re
import tomllib

import pytest
from click.testing import CliRunner

from edgetone.files import FormatError, Mapping, Mappings, Unsettled, read_audiogram
from tests.files.notation import labels, load, read, spelled
from tests.files.test_workbooks_and_limits import xlsx
from ui_tui.commands.audiogram import audiogram
from ui_tui.supplied import mappings_folder, read_mapped

WHOLE = "id,R500,R1000,L500,L1000 / A,{},{},{},{}".format
PLAIN, PLAIN_READ = WHOLE(20, 45, 25, 50), "R 500=20 1000=45 L 500=25 1000=50"


class Clinic:
    """One user's files, read as the commands read them."""

    def __init__(self, path):
        self._path = path

    def save(self, table, name="table.csv"):
        path = self._path / name
        path.write_bytes(table if isinstance(table, bytes) else table.replace(" / ", "\n").encode())
        return path

    def printed(self, table, name="table.csv"):
        return CliRunner().invoke(audiogram, [str(self.save(table, name)), "--columns"]).stdout

    def edit(self, table, answers, name="table.csv"):
        """The documented way: print every guess, and change a few lines."""
        text = self.printed(table, name)
        for key, meaning in answers.items():
            text, count = re.subn(rf'(?m)^"{re.escape(key)}" = "[^"]*"', f'"{key}" = "{meaning}"', text)
            assert count == 1, text
        return self.save(text.encode(), "edited.toml")

    def read(self, table, answers=None, name="table.csv", choose=None, patient=None):
        mapping = None if answers is None else self.edit(table, answers, name)
        return spelled(read_mapped(self.save(table, name), choose, patient, mapping).air)


@pytest.fixture
def clinic(tmp_path):
    return Clinic(tmp_path)


# Remembered mappings

NO_EAR = "500,1000,xyz / 20,45,"
RIGHT = {"500": "threshold right 500 Hz air", "1000": "threshold right 1000 Hz air"}
LEFT = {"500": "threshold left 500 Hz", "1000": "threshold left 1000 Hz"}


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (f"Left ear / {NO_EAR}", "b.csv"),
        (f"Audiogram of the left side, after surgery / {NO_EAR}", "b.csv"),
        (f"{NO_EAR}left", "b.csv"),
        (NO_EAR, "P104_L.csv"),
        (xlsx(Left=NO_EAR), "b.xlsx"),
        (xlsx(LeftEarAnn=NO_EAR), "b.xlsx"),
    ],
    ids=range(6),
)
def test_a_remembered_ear_is_asked_about_when_the_file_names_the_other(clinic, table, name):
    assert clinic.read(NO_EAR, RIGHT) == clinic.read(f"Right ear / {NO_EAR}") == "R 500=20 1000=45"
    with pytest.raises(Unsettled, match="the mapping names one ear"):
        clinic.read(table, name=name)
    assert clinic.read(table, LEFT, name) == "L 500=20 1000=45"


def test_a_remembered_air_does_not_outrank_the_file(clinic):
    clinic.read(NO_EAR, RIGHT)
    with pytest.raises(FormatError, match="only bone conduction"):
        clinic.read(f"Bone conduction / {NO_EAR}")
    for table, name in ((NO_EAR, "bone.csv"), (f"{NO_EAR}BC", "b.csv")):
        with pytest.raises(Unsettled):
            clinic.read(table, name=name)


FIRST = "ear,500,1000,q500,xyz / R,20,45,1,{}".format
IGNORED = {"q500": "ignore"}


@pytest.mark.parametrize(("before", "now"), [("AC", "BC"), ("", "aided"), ("", "P-999")])
@pytest.mark.parametrize("how", ["left as guessed", "passed again", "said", "version 0.4"])
def test_what_was_true_of_one_files_column_is_not_assumed_of_the_next(clinic, how, before, now):
    mapping = None
    if how == "version 0.4":
        remember_as_version_0_4(FIRST(before), {"ear": "ear", "q500": "ignore", "xyz": "ignore"})
    else:
        answers = IGNORED | {"xyz": "other test"} if how == "said" else IGNORED
        assert clinic.read(FIRST(before), answers) == clinic.read(FIRST(before)) == "R 500=20 1000=45"
        mapping = clinic.edit(FIRST(before), answers) if how == "passed again" else None
    with pytest.raises(Unsettled, match="'xyz'"):
        read_mapped(clinic.save(FIRST(now)), None, "P-104", mapping)
    assert '"xyz" = "?"' in clinic.printed(FIRST(now))
    answers = IGNORED | {"xyz": "ignore"}
    assert clinic.read(FIRST(now), answers) == clinic.read(FIRST(now), patient="P-104") == "R 500=20 1000=45"


def remember_as_version_0_4(table, columns):
    headings = sorted(table.partition(" / ")[0].lower().split(","))
    name = hashlib.sha256(json.dumps(headings).encode()).hexdigest()[:12]
    mappings_folder().mkdir(parents=True)
    lines = "".join(f'"{key}" = "{meaning}"\n' for key, meaning in columns.items())
    (mappings_folder() / f"{name}.toml").write_text(f"[columns]\n{lines}[codes]\n")


def test_an_answer_that_version_0_4_remembered_holds_but_not_against_the_file(clinic):
    table = "hid,500,1000 / 7,20,45"
    remember_as_version_0_4(table, {"hid": "patient", **RIGHT})
    assert clinic.read(table, patient="7") == "R 500=20 1000=45"
    with pytest.raises(Unsettled, match="'Left ear' the other"):
        clinic.read(f"Left ear / {table}")


def test_a_guess_that_version_0_4_remembered_is_asked_about(clinic):
    remember_as_version_0_4("Nr,ear,500", {"Nr": "no response", "ear": "ear", "500": "threshold 500 Hz"})
    with pytest.raises(Unsettled, match="may not be true of 'Nr'"):
        clinic.read("Nr,ear,500 / 1,R,20")


def test_only_the_lines_that_were_changed_are_remembered(clinic):
    clinic.read(FIRST("AC"), IGNORED)
    (path,) = mappings_folder().iterdir()
    assert json.loads(path.read_text())["columns"] == IGNORED


def test_a_files_own_legend_outranks_a_code_from_a_mapping():
    mappings = Mappings(Mapping(codes={"999": "not tested"}))
    assert spelled(load("ear,500,1000 / R,20,999 / 999 = no response", mappings=mappings).air).endswith("=NR")


# The names of files and sheets

OTHER_CURVES = [
    "bone_conduction", "BoneCond", "PureToneBCUMsk", "PureToneACAid", "aided", "P104 aided 2026", "BC 2026",
    "boneconduction", "AIDEDTHRESHOLDS", "puretonebc", "P104-BC", "ACAid2026", "with aids", "SoundField_Ann",
    "L_Smith_bone", "UCL",
]  # fmt: skip


@pytest.mark.parametrize("name", OTHER_CURVES)
def test_a_name_that_says_another_curve_is_never_read_as_unaided_air(clinic, name):
    for table, file in ((PLAIN, f"{name}.csv"), (xlsx(**{name: PLAIN}), "a.xlsx")):
        with pytest.raises(FormatError, match=f"only bone conduction|{name}"):
            clinic.read(table, name=file)


@pytest.mark.parametrize(
    "name",
    ["unaided", "not aided", "abc", "hearing aid users", "9f3bc71e-0bc4-4b71-8bc1-0123456789bc", "Left"],
)
def test_other_names_ask_nothing(clinic, name):
    assert clinic.read(PLAIN, name=f"{name}.csv") == PLAIN_READ


@pytest.mark.parametrize(
    "table", ["R500,RBC500 / 20,5", "ear,type,500 / R,AC,20 / R,BC,5", "ear,AC 500,AC 1k / R,20,"]
)
def test_a_files_name_asks_nothing_where_the_table_says_which_is_which(clinic, table):
    assert clinic.read(table, name="air and bone.csv") == "R 500=20"


def test_a_name_or_title_in_doubt_is_explained_for_itself_alone(clinic):
    assert clinic.read(PLAIN, {"Mr Bone.csv": "ignore"}, "Mr Bone.csv") == PLAIN_READ
    assert clinic.read(PLAIN, name="Mr Bone.csv") == PLAIN_READ
    with pytest.raises(Unsettled, match=r"the file's name 'bone\.csv'"):
        clinic.read(PLAIN, name="bone.csv")
    assert clinic.read(f"Air and bone conduction / {PLAIN}", {"Air and bone conduction": "air"}) == PLAIN_READ
    with pytest.raises(FormatError, match=r"'bnoe' is no meaning for 'bone\.csv'"):
        clinic.read(PLAIN, {"bone.csv": "bnoe"}, "bone.csv")


BLOCK = "{} / ear,500,1000 / R,{},{}".format
AIR, BONE = BLOCK("Air", 20, 45), BLOCK("Bone", 5, 10)


@pytest.mark.parametrize("name", ["aided", "P104 aided", "soundfield", "dB SPL", "UCL"])
@pytest.mark.parametrize("blocks", [AIR, f"{BONE} / {AIR}", f"{BLOCK('Speech', 5, 5)} / {BONE} / {AIR}"])
def test_no_block_ends_what_a_name_or_a_title_over_it_says(clinic, name, blocks):
    files = [(xlsx(**{name: blocks}), "a.xlsx"), (f"{name} / Examiner: Bo / {blocks}", "a.csv")]
    files += [(blocks, f"{name}.csv"), (xlsx(Data=blocks), f"{name}.xlsx")]
    for table, file in files:
        with pytest.raises(Unsettled, match=f"{name}.* may mean that it is not"):
            clinic.read(table, name=file)


def test_the_answer_about_a_name_holds_for_all_its_blocks(clinic):
    table = f"{BONE} / {AIR}"
    assert clinic.read(table, {"aided.csv": "ignore"}, "aided.csv") == "R 500=20 1000=45"
    with pytest.raises(FormatError, match="no unaided air-conduction thresholds, only the figures under"):
        clinic.read(table, {"aided.csv": "aided"}, "aided.csv")


def test_only_unaided_ends_an_aided_block():
    aided = f"{BLOCK('Aided', 0, 0)} / {BONE}"
    with pytest.raises(Unsettled, match="'Aided' in row 1"):
        read(f"{aided} / {AIR}")
    assert read(f"{aided} / {BLOCK('Unaided air', 20, 45)}") == "R 500=20 1000=45"
    assert spelled(load(f"{AIR} / {aided}").bone) == "R 500=5 1000=10"
    with pytest.raises(FormatError, match="only bone conduction"):
        read(xlsx(Bone=f"{BLOCK('Aided', 0, 0)} / {BLOCK('Unaided', 5, 10)}"))


def test_a_name_outlasts_a_patients_line(clinic):
    book = xlsx(Air=f"Patient: A / {AIR}", Bone=BLOCK("Patient: A", 5, 10))
    assert spelled(load(book).bone) == "R 500=5 1000=10"
    with pytest.raises(Unsettled, match="the file's name"):
        clinic.read(book, name="aided.xlsx")


def curve_sheets(*names):
    tables = (WHOLE(45, 55, 5, 10), WHOLE(70, 85, "", ""), WHOLE(5, 10, 0, 5))
    return xlsx(**dict(zip(names, tables, strict=True)))


@pytest.mark.parametrize(
    ("names", "answers"),
    [
        (("PureToneACUMsk", "PureToneACMsk", "PureToneBCUMsk"), {}),
        (("air_unmasked", "air_masked", "bone"), {}),
        (("AC 2026", "AC masked 2026", "BC 2026"), {}),
        (("AC Ann", "AC masked Ann", "BC Ann"), {"BC Ann": "bone"}),
        (("Hava", "Maskeli", "Kemik"), {"Hava": "air", "Maskeli": "air masked", "Kemik": "bone"}),
    ],
)
def test_a_sheet_for_each_curve_makes_one_audiogram(clinic, names, answers):
    book = curve_sheets(*names)
    mapping = clinic.edit(book, answers, "a.xlsx") if answers else None
    supplied = read_audiogram(clinic.save(book, "a.xlsx"), patient="A", mapping=mapping)
    assert spelled(supplied.air) == "R 500=70m 1000=85m L 500=5 1000=10"
    assert spelled(supplied.bone) == "R 500=5 1000=10 L 500=0 1000=5"


def test_sheets_of_one_curve_and_different_years_stay_apart():
    book = xlsx(**{"AC 2025": WHOLE(20, 25, "", ""), "AC 2026": WHOLE("", "", 30, 35)})
    assert labels(book) == ["A, 2025", "A, 2026"]


# Whose, and when

ACCOUNTS = "AccNumber,date,R500,L500 / 1041,2026-03-14,20,25 / 1042,2026-03-16,30,35"


def test_a_date_never_fetches_another_patients_audiogram(clinic):
    for choose in ("2026-03-14", "#1"):
        with pytest.raises(Unsettled, match="'AccNumber' may give the patient's ID"):
            clinic.read(ACCOUNTS, choose=choose, patient="1042")
    assert clinic.read(ACCOUNTS, {"AccNumber": "patient"}, patient="1042") == "R 500=30 L 500=35"
    for patient, message in (("1042", "no audiogram in the file matches"), ("1043", "not '1043'")):
        with pytest.raises(FormatError, match=message):
            clinic.read(ACCOUNTS, choose="2026-03-14", patient=patient)
    assert clinic.read(ACCOUNTS, choose="1041, 2026-03-14", patient="1043") == "R 500=20 L 500=25"


@pytest.mark.parametrize(
    ("table", "column"),
    [
        ("Hosp No,Surname,ear,500 / A-1,Lee,R,20 / A-2,Lee,L,40", "Hosp No"),
        ("Hosp No,Patient,ear,500 / 1,Lee,R,20 / 2,Lee,L,40", "Hosp No"),
        ("Surname,Imie,ear,500 / Lee,Ann,R,20 / Lee,Bo,L,40", "Imie"),
        ("Surname,DOB,ear,500 / Lee,1950-01-01,R,20 / Lee,1961-02-02,L,40", "DOB"),
        ("Surname,xyz,R500,L500 / Lee,17,20, / Lee,23,,40", "xyz"),
        ("Surname,xyz,ear,freq,level / Lee,17,R,500,20 / Lee,23,L,500,40", "xyz"),
        ("Surname,xyz,ear,500 / " + "Wu,,R,5 / " * 300 + "Lee,17,R,20 / Lee,23,L,40", "xyz"),
    ],
    ids=range(7),
)
def test_two_patients_of_one_name_are_asked_about(clinic, table, column):
    with pytest.raises(Unsettled, match=f"'{column}' may"):
        clinic.read(table, patient="Lee")
    first = next(row for row in table.split(" / ") if "Lee" in row).split(",")
    chosen = first[table.split(",").index(column)]
    assert clinic.read(table, {column: "visit"}, choose=chosen, patient="Lee") == "R 500=20"


def test_two_patients_of_one_name_in_titles_are_kept_apart():
    table = "Name: Lee,Hosp No: A-1 / ear,500 / R,20 / Name: Lee,Hosp No: A-2 / ear,500 / L,40"
    assert (labels(table), read(table, "#1")) == (["Lee", "Lee"], "R 500=20")


def test_one_patient_with_a_number_beside_the_name_asks_nothing():
    assert read("Hosp No,Surname,ear,500 / A-1,Lee,R,20 / A-1,Lee,L,40", patient="Lee") == "R 500=20 L 500=40"


@pytest.mark.parametrize("number", ["9002/49", "49"])
def test_a_number_beside_the_names_is_asked_about_when_it_is_wanted(clinic, number):
    table = f"name,hn,R500,L500 / Ann,{number}1,5,10 / Bo,{number},20,25"
    for wanted in ({"choose": number}, {"patient": number}):
        with pytest.raises(Unsettled, match="'hn'"):
            clinic.read(table, **wanted)
    assert clinic.read(table, {"hn": "patient"}, patient=number) == "R 500=20 L 500=25"


@pytest.mark.parametrize("heading", ["Date seen xyz", "xyz"])
def test_a_date_column_in_doubt_is_asked_about_and_its_dates_are_not_offered(clinic, heading):
    table = f"id,{heading},R500,L500 / A,2025-01-02,20,25 / A,2026-03-04,30,35"
    for choose in (None, "2026-03-04", "A, 2026-03-04"):
        with pytest.raises(Unsettled, match=f"'{heading}' may give the day") as refusal:
            clinic.read(table, choose=choose, patient="A")
        assert "2025-01-02" not in str(refusal.value)
    assert clinic.read(table, {heading: "date"}, choose="2026-03-04") == "R 500=30 L 500=35"


# Headers that are not understood


@pytest.mark.parametrize(
    ("table", "column", "meaning"),
    [
        ("Frequency,Stimulus,Ear,Masked / 500,10,right,0 / 1000,20,right,0", "Stimulus", "threshold"),
        ("n,Frequency,xyz,Ear / 1,500,10,right / 2,1000,20,right", "xyz", "threshold"),
        ("id,xyz,value / P-1,RIGHT EAR 500 HZ,10 / P-1,RIGHT EAR 1000 HZ,20", "xyz", "frequency"),
    ],
)
def test_rows_of_levels_are_never_taken_for_the_header(clinic, table, column, meaning):
    with pytest.raises(Unsettled, match=f"'{column}'"):
        clinic.read(table)
    columns = tomllib.loads(clinic.printed(table))["columns"]
    assert (list(columns), columns[column]) == (table.partition(" / ")[0].split(","), "?")
    assert clinic.read(table, {column: meaning}) == "R 500=10 1000=20"


def test_a_row_of_another_observation_is_explained_by_a_code():
    mapping = Mapping({"xyz": "frequency"}, {"xyz": {"reception threshold": "ignore"}})
    table = "xyz,value / right 500 Hz,10 / RECEPTION THRESHOLD,25"
    assert spelled(load(table, mappings=Mappings(mapping)).air) == "R 500=10"


@pytest.mark.parametrize("endings", [("", ""), (": ho", ": va")])
def test_prefixes_that_are_ears_make_one_audiogram(clinic, endings):
    table = "id,Hö500,Hö1000,Vä500,Vä1000 / A,20,45,25,50"
    assert '"Hö500" = "threshold 500 Hz"' in clinic.printed(table)
    ears = zip(("Hö", "Vä"), ("right", "left"), endings, strict=True)
    answers = {f"{p}{hz}": f"threshold {ear} {hz} Hz{end}" for p, ear, end in ears for hz in (500, 1000)}
    assert clinic.read(table, answers) == clinic.read(table) == PLAIN_READ
