"""The exports for other programs."""

import csv
import io
import json
import random
from xml.etree import ElementTree

import msgspec
import pytest
from fhir.resources.R4B.bundle import Bundle
from msgspec.structs import replace

from edgetone.files import read_audiogram
from edgetone.records.audiogram import STANDARD_FREQS_HZ, Point
from edgetone.records.result import EarResult, ExamRecord
from tests import sample_records as samples
from tests.report.reading import AMENDMENTS, TWO_EDGED
from ui_tui.document import Letterhead
from ui_tui.report import export


def random_audiogram(rng, most):
    points = []
    for freq_hz in sorted(rng.sample([*STANDARD_FREQS_HZ, *range(101, 20_000, 613)], rng.randint(1, most))):
        status = rng.choice(["threshold", "no_response", "at_or_below"])
        levels_db_hl = [0.0, 120.0, rng.uniform(-20, 130), *([None] if status == "no_response" else [])]
        points.append(Point(freq_hz, rng.choice(levels_db_hl), status, rng.random() < 0.5))
    return tuple(points)


def resources(record, kind, *letterhead):
    data = export(record, "fhir", *letterhead)
    Bundle.model_validate_json(data)
    return [e["resource"] for e in json.loads(data)["entry"] if e["resource"]["resourceType"] == kind]


def rows(record):
    return list(csv.DictReader(io.StringIO(export(record, "csv").decode("utf-8-sig"))))


@pytest.mark.parametrize("format", ["json", "noah", "fhir"])
def test_air_bone_the_patient_and_the_audiograms_own_date_read_back(format, tmp_path):
    rng = random.Random(3)
    for i, patient in enumerate(["P[/]1", "=1+1", "<b>", "Müller", "--> & ]]>", '张伟 "x"'] * 2):
        ears = {
            ear: EarResult(
                random_audiogram(rng, 30), bone=random_audiogram(rng, 5), audiogram_origin=samples.ORIGIN
            )
            for ear in rng.sample(["right", "left"], i % 2 + 1)
        }
        (path := tmp_path / "exam").write_bytes(export(samples.exam_of(ears, patient=patient), format))
        read = read_audiogram(path, patient)
        assert read.patient == patient
        assert read.air == {ear: result.audiogram for ear, result in ears.items()}
        assert read.bone == {ear: result.bone for ear, result in ears.items()}
        assert {origin.measured_on for origin in read.origins.values()} == {"2025-11-03"}


def test_json_holds_the_whole_record():
    assert msgspec.json.decode(export(samples.longest(), "json"), type=ExamRecord) == samples.longest()


def test_noah_never_has_a_masking_frequency_without_its_level():
    trial = samples.stored_by_first_release().ears["right"].trials[0]
    played = replace(trial, stage="audiogram", tone_hz=2000.0, tone_db_hl=80.0, other_ear_db_spl=62.0)
    trials = (replace(played, other_ear_db_spl=99.0, counted=False), played)
    ears = {"right": EarResult(samples.STEEP, "measured", trials=trials), "left": TWO_EDGED}
    root = ElementTree.fromstring(export(samples.exam_of(ears, amendments=AMENDMENTS), "noah"))
    masking = {
        (p.findtext("{*}MaskingFrequency"), p.findtext("{*}MaskingLevel"))
        for p in root.iterfind(".//{*}TonePoints")
    }
    assert masking == {(None, None), ("2000", "62.0")}
    outputs = [output.text for output in root.iterfind(".//{*}StimulusSignalOutput")]
    assert outputs == ["AirConductorRight", "AirConductorLeft", "BoneConductorLeft"]


def test_fhir_names_the_exam_everywhere_and_a_void_replaces_what_was_sent():
    exam = samples.exam_of({"right": TWO_EDGED, "left": TWO_EDGED})
    (report,) = resources(exam, "DiagnosticReport")
    assert report["identifier"] == [{"system": "urn:ietf:rfc:3986", "value": f"urn:uuid:{samples.UID}"}]
    sent = resources(exam, "Observation")
    voided = resources(replace(exam, void=True, amendments=AMENDMENTS), "Observation")
    assert len({each["id"] for each in sent}) == len(sent)
    assert [each["id"] for each in voided] == [each["id"] for each in sent]
    assert ({each["status"] for each in sent}, {each["status"] for each in voided}) == (
        {"final"},
        {"entered-in-error"},
    )


@pytest.mark.parametrize(("origin", "date"), [(samples.ORIGIN, "2025-11-03"), (None, None)])
def test_fhir_dates_supplied_thresholds_with_their_own_date_or_none(origin, date):
    found = resources(samples.exam_of({"right": replace(TWO_EDGED, audiogram_origin=origin)}), "Observation")
    thresholds = [each for each in found if "threshold" in each["code"]["text"]]
    assert len(thresholds) == 10 + 3 + 2  # Air, bone and their panels.
    assert {(each.get("effectiveDateTime"), "device" in each) for each in thresholds} == {(date, False)}


def test_fhir_keeps_bone_out_of_the_air_panel():
    found = resources(samples.exam_of({"right": TWO_EDGED}), "Observation")
    methods = {f"urn:uuid:{each['id']}": each.get("method", {}).get("text", "") for each in found}
    routes = {
        each["code"]["coding"][0]["code"]: {methods[m["reference"]].split()[0] for m in each["hasMember"]}
        for each in found
        if "hasMember" in each
    }
    assert routes == {"89015-2": {"Air"}, "100652-7": {"Bone"}}


def test_fhir_gives_a_program_the_exact_figures_and_the_typed_name():
    exam = samples.exam_of({"right": TWO_EDGED})
    found = {each["code"]["text"]: each for each in resources(exam, "Observation")}
    figures = {
        c["code"]["text"]: c["valueQuantity"]["value"] for c in found["Cochlear dead region"]["component"]
    }
    assert (figures["Edge frequency"], figures["Upper edge frequency"]) == (1183, 3412)
    assert (figures["Stretch 3, dead, from"], figures["Stretch 3, dead, to"]) == (1266, 3160)
    beyond = found["TEN(HL) test at 2000 Hz"]["component"][-1]["valueQuantity"]
    assert (beyond["comparator"], beyond["value"]) == (">", 100)
    (patient,) = resources(exam, "Patient", Letterhead(name="Zoë Ng", born="1950-03-14"))
    assert (patient["name"], patient["birthDate"]) == ([{"text": "Zoë Ng"}], "1950-03-14")


def test_the_csv_has_a_row_a_trial_and_says_which_count():
    exam = samples.stored_by_first_release()
    right = exam.ears["right"]
    trials = (replace(right.trials[0], counted=False), *right.trials[1:])
    table = rows(replace(exam, ears={"right": replace(right, trials=trials), "left": TWO_EDGED}))
    assert [row["counted"] for row in table] == ["false", *["true"] * (len(trials) - 1), ""]
    assert table[-1]["audiogram"] == "supplied (clinic.csv), measured 2025-11-03"


@pytest.mark.parametrize(
    ("patient", "cell"), [("=1+1", "'=1+1"), ("a;@b", "a;'@b"), ("Müller, A", "Müller, A")]
)
def test_a_spreadsheet_takes_the_patient_as_text(patient, cell):
    assert rows(samples.record(None, patient=patient))[0]["patient"] == cell
