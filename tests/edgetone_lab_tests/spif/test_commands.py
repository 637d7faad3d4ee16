"""The commands, with the real model, on two recorded words of 75 ms."""

import json
import platform
import subprocess
import sys

import pytest
from click.testing import CliRunner

from edgetone_lab.cli import main
from edgetone_lab.spif import people, validation
from edgetone_lab.spif.commands import spif, spif_bench, spif_fitting, spif_people, spif_validate

from .material import needs_nerve, record

TABLE_ONE = {250: 37.5, 500: 40, 1000: 45, 2000: 35, 4000: 42.5, 6000: 55, 8000: 60}
POINTS = [
    {"freq_hz": hz, "level_db_hl": db, "status": "threshold", "masked": False} for hz, db in TABLE_ONE.items()
]
DEAD = {
    "audiogram": POINTS,
    "outcome": "dead_region",
    "reason": "",
    "warnings": [],
    "edge": {"estimate_hz": 1000, "low_hz": 900, "high_hz": 1100},
    "ptc": None,
}
LOW_DEAD = DEAD | {
    "outcome": "apical_dead_region",
    "edge": None,
    "upper_edge": DEAD["edge"],
    "map": [
        {"low_hz": 250, "high_hz": 900, "state": "dead"},
        {"low_hz": 900, "high_hz": 1100, "state": "unknown", "why": "edge"},
        {"low_hz": 1100, "high_hz": 3000, "state": "alive"},
        {"low_hz": 3000, "high_hz": 8000, "state": "unknown", "why": "ceiling"},
    ],
}
ALIVE = DEAD | {"outcome": "no_dead_region_found", "edge": None}
NORMAL_BONE = [{"freq_hz": hz, "level_db_hl": 0, "masked": True} for hz in (250, 500, 1000, 2000, 4000)]
IDEAL = "--aid-noise -100 --expansion 0,1 --max-output 150"


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spif")
    for seed in range(2):
        record(folder / "words", f"word{seed}", seed)
    return ["--speech", str(folder / "words"), "--cache", str(folder / "cache"), "--workers", "1"]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    row = ",".join(map(str, TABLE_ONE.values()))
    (tmp_path / "ears.csv").write_text(f"ear,{','.join(map(str, TABLE_ONE))}\nright,{row}\nleft{',NR' * 7}\n")
    for name, ears in {
        "exam": {"right": ALIVE, "left": DEAD},
        "alive": {"right": ALIVE},
        "low": {"right": LOW_DEAD},
        "gap": {"right": ALIVE | {"bone": NORMAL_BONE}},
        "room": {"right": ALIVE | {"audiogram": [POINTS[0] | {"status": "at_or_below"}, *POINTS[1:]]}},
    }.items():
        exam = {"exam": "12", "patient": "P-104", "state": "finished", "method": "robust", "simulated": True}
        (tmp_path / f"{name}.json").write_text(json.dumps(exam | {"duration_s": 391.5, "ears": ears}))


def run(command, line, options=()):
    result = CliRunner().invoke(command, [*line.split(), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def refusal(command, line):
    result = CliRunner().invoke(main, [command.name, *line.split()], catch_exceptions=False)
    assert result.exit_code != 0
    assert result.stdout == ""
    return result.stderr


@needs_nerve
def test_an_aided_ear(options, tmp_path):
    line = "--audiogram ears.csv --ear right --fitting nal-rp --prt 42 --levels 65,0"
    curve = json.loads(run(spif, f"{line} --json", options))
    assert curve["levels_db_spl"] == [65, 0]
    assert curve["percent_correct"] == [100, 0]
    assert curve["silence_percent"] == 0
    assert curve["gain_db"]["500"] == pytest.approx(10, abs=0.5)
    text = run(spif, f"{line} --figure curve.png", options)
    assert "Simulated" in text
    assert "by construction" in text
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


@needs_nerve
def test_gain_above_the_edge_helps_only_the_ear_that_is_alive_there(options, tmp_path):
    line = "exam.json --multiples 1.4 --level 42"
    comparison = json.loads(run(spif_fitting, f"{line} --json --figure fitting.svg", options))
    assert (comparison["ear"], comparison["edge_hz"]) == ("left", 1000)
    dead, alive = (
        {row["fitting"]: row["score"] for row in ear["fittings"]} for ear in comparison["model_ears"]
    )
    assert list(dead) == ["Unaided", "1.4 x edge", "NAL-RP"]
    assert dead["Unaided"] < dead["NAL-RP"] == pytest.approx(dead["1.4 x edge"], abs=0.02)
    assert alive["NAL-RP"] > alive["1.4 x edge"] + 0.05
    figure = (tmp_path / "fitting.svg").read_text()
    assert "SIMULATED exam 12" in figure
    assert "no ground for a fitting" in figure
    assert {row["percent_correct"] for ear in comparison["model_ears"] for row in ear["fittings"]} == {None}
    assert "P-104" not in figure


@needs_nerve
def test_a_low_frequency_region_is_fitted_from_above_and_the_unknown_is_scored_both_ways(options):
    comparison = json.loads(run(spif_fitting, "low.json --multiples 1.25 --level 42 --json", options))
    mapped, alive, worst = comparison["model_ears"]
    assert [(row["fitting"], row["from_hz"]) for row in mapped["fittings"][1:2]] == [("edge / 1.25", 800)]
    assert max(mapped["dead_cfs_hz"]) < 1000 < max(worst["dead_cfs_hz"])
    _, limited, full = ([ear["fittings"][i]["score"] for ear in (worst, mapped, alive)] for i in range(3))
    assert full == sorted(full)
    assert limited[1] == pytest.approx(full[1], abs=0.02)
    assert limited[2] < full[2]


@needs_nerve
def test_a_curve_from_an_exam_follows_its_map_unless_an_edge_is_given(options):
    def curve(more):
        return json.loads(run(spif, f"--prt 54 --levels 42 --json --audiogram {more}", options))

    mapped, typed, alive = (
        curve("low.json"),
        curve("alive.json --upper-edge 1000"),
        curve("low.json --edge 8000"),
    )
    assert mapped["by_position"] == typed["by_position"] != alive["by_position"]
    assert any("3000 to 8000 Hz unknown" in note for note in mapped["notes"])


@needs_nerve
def test_an_ear_without_an_edge_is_compared_unaided_and_aided(options):
    text = run(spif_fitting, "alive.json --level 42 --prt 54", options)
    assert "names no edge" in text
    assert "this ear unaided at its PRT of 54 dB SPL" in text
    assert "25 dB SPL of microphone noise" in text
    assert "x edge" not in text


@needs_nerve
def test_without_a_prt_the_threshold_is_predicted_and_a_loss_a_noise_and_an_aid_move_it(options):
    def threshold(more=""):
        return json.loads(run(spif, f"{more} --json", options))["threshold_db_spl"]

    impaired = "--audiogram ears.csv --ear right"
    assert threshold() == 15
    assert threshold(impaired) - 15 == pytest.approx(37.5, abs=6)  # its best two of 500 to 2000 Hz
    assert 45 < threshold("--noise 65") < 65
    assert 8 < threshold(impaired) - threshold(f"{impaired} --fitting nal-rp") < 22  # its gains
    assert threshold("--edge 400") is None
    assert "no ground for a fitting" in run(spif, "", options)


@needs_nerve
def test_a_real_aid_gives_a_normal_ear_nothing_in_quiet_and_an_ideal_one_its_gain(options, tmp_path):
    (tmp_path / "flat.csv").write_text("250,8000\n15,15\n")
    real, ideal = (
        json.loads(run(spif, f"--aid flat.csv {more} --json", options))["threshold_db_spl"]
        for more in ("", IDEAL)
    )
    assert ideal == pytest.approx(15 - 15, abs=3)
    assert real > 15


def with_plan(path, fitting, **ears):
    plan = {
        "urgency": "routine",
        "fitting": fitting,
        "flags": [],
        "steps": ["Look in the ear."],
        "ears": ears,
    }
    path.write_text(json.dumps(json.loads(path.read_text()) | {"plan": plan}))


@needs_nerve
def test_only_an_ear_whose_fitting_is_not_withheld_is_compared(options, tmp_path):
    with_plan(tmp_path / "exam.json", "provisional", right="provisional", left="withheld")
    assert "withholds the left ear's fitting, so none is compared. Look in" in refusal(
        spif_fitting, "exam.json"
    )
    assert "provisional. Look in the ear." in run(spif_fitting, "exam.json --ear right --level 42", options)


def test_an_export_without_a_plan_is_given_one(tmp_path):
    void = {"void": True}
    (tmp_path / "void.json").write_text(json.dumps(json.loads((tmp_path / "alive.json").read_text()) | void))
    assert "Base nothing on this exam" in refusal(spif_fitting, "void.json")


@needs_nerve
def test_gain_restores_an_ear_whose_loss_is_an_air_bone_gap_and_not_one_whose_loss_is_cochlear(
    options, tmp_path
):
    (tmp_path / "mirror.csv").write_text(
        "Hz,gain\n" + "".join(f"{hz},{db}\n" for hz, db in TABLE_ONE.items())
    )
    gap, cochlear = (
        json.loads(run(spif_fitting, f"{exam} --aid mirror.csv --json {IDEAL}", options))
        for exam in ("gap.json", "alive.json")
    )
    restored, amplified = (each["model_ears"][0]["fittings"][-1]["score"] for each in (gap, cochlear))
    assert restored == pytest.approx(gap["normal_score"], abs=0.05)  # 14 dB of the gap at 4 kHz is false
    assert amplified < restored - 0.05
    assert any("up to 45 dB, is taken as a loss on the way in" in note for note in gap["notes"])


@needs_nerve
def test_a_threshold_that_the_room_may_have_raised_is_named(options):
    assert "At 250 Hz the ear may hear better" in run(spif_fitting, "room.json --level 42", options)


@needs_nerve
def test_no_percentage_passes_what_people_get_from_the_living_band(options):
    curve = json.loads(run(spif, "--prt 15 --levels 65 --edge 1000 --json", options))
    # A third of the band importance lies below 1 kHz, and 1 - 0.015 ** (1 / 3) is 75%.
    assert curve["percent_correct"] == [curve["most_percent"]] == [pytest.approx(75, abs=3)]


@needs_nerve
def test_an_aids_own_table_is_compared_in_noise(options, tmp_path):
    (tmp_path / "own.csv").write_text("input,500,1000,4000\n50,18,28,30\n80,6,14,16\n")
    line = "alive.json --aid own.csv --compression 2 --lowering 1500,2 --level 50 --noise 35 --json"
    (ear,) = json.loads(run(spif_fitting, line, options))["model_ears"]
    scores = {row["fitting"]: row["score"] for row in ear["fittings"]}
    assert list(scores) == [
        "Unaided",
        "NAL-RP",
        "NAL-RP, 2:1",
        "NAL-RP, lowered",
        "Aid 1: own",
        "Aid 1: own, lowered",
    ]
    assert scores["Unaided"] < scores["NAL-RP"] < scores["NAL-RP, 2:1"]
    assert scores["Aid 1: own, lowered"] < scores["Aid 1: own"]


@needs_nerve
def test_people_are_compared_by_their_shift(options, tmp_path, monkeypatch):
    monkeypatch.setattr(people, "CUTOFFS_HZ", [1600])
    (tmp_path / "people.csv").write_text("who;500;1000;2000;Quiet_dB_SPL;noise_db_spl\n1;0;0;0;21;56,5\n")
    held = json.loads(run(spif_people, "--thresholds people.csv --json", options))
    quiet = held["shifts"]["quiet"]
    assert (quiet["measured"], quiet["predicted"], quiet["mean_error_db"]) == ([2], [0], -2)
    assert held["shifts"]["noise"]["rule_of_thumb_rms_error_db"] == 0
    assert [each["share"] for each in held["filtered"]] == pytest.approx([0.5, 0.5], abs=0.2)


@needs_nerve
def test_the_validation_writes_its_data_and_figures(options, tmp_path, monkeypatch):
    monkeypatch.setattr(validation, "LEVELS_DB_SPL", {"normal": [15], "unaided": [42], "aided": [42]})
    monkeypatch.setattr(validation, "STEP_LEVELS_DB_SPL", [15])
    monkeypatch.setattr(validation, "STEPS", [validation.PAPER, validation.CORRECTED])
    run(spif_validate, "--output out --json", options)
    curves = json.loads((tmp_path / "out/validation.json").read_text())["curves"]
    assert [curve["prt_db_spl"] for curve in curves["paper"].values()] == [15, 54, 42]
    unaided, aided = (
        curves["corrected"][name]["by_position"]["all"]["scores"][0][2] for name in ("unaided", "aided")
    )
    assert aided > unaided
    assert {path.name for path in (tmp_path / "out").glob("*.png")} == {"curves.png", "neurograms.png"}


@pytest.mark.parametrize(
    ("command", "line", "message"),
    [
        (spif, "--prt 15 --levels 20,loud", "'loud' is not a valid"),
        (spif, "--prt nan --levels 20", "not a number"),
        (spif, "--prt 15 --levels 200", "not in the range"),
        (spif, "--prt 15 --levels ,", "give 1 to 50 numbers"),
        (spif, "--prt 15 --levels 20 --lists 11", "lower --lists"),
        (spif, "--prt 15 --levels 20 --edge 2000 --upper-edge 900", "make that the higher"),
        (spif, "--prt 15 --levels 20 --fitting nal-rp", "add --audiogram"),
        (spif, "--prt 15 --levels 20 --figure a.doc", "must end in .png"),
        (spif, "--prt 15 --levels 20 --speech nowhere", "cannot read 'nowhere'"),
        (spif, "--prt 15 --levels 20 --audiogram nothing.csv", "nothing.csv"),
        (spif, "--prt 15 --levels 20 --audiogram ears.csv", "--ear right or --ear left"),
        (spif, "--prt 15 --levels 20 --audiogram alive.json --ear left", "no left ear"),
        (spif, "--prt 15 --levels 20 --audiogram ears.csv --ear left --lists 1", "no response at any"),
        (spif, "--prt 15", "add --levels"),
        (spif, "--scoring paper", "add --prt"),
        (spif, "--lowering 1500", "as in 1500,2.5"),
        (spif, "--compression 2", "add --fitting or --aid"),
        (spif, "--aid-noise 25", "add --fitting or --aid"),
        (spif, "--aid ears.csv --expansion 35", "as in 35,2"),
        (spif, "--aid ears.csv --expansion 35,0.5", "not in the range"),
        (spif_people, "--aided ears.csv", "all of --thresholds, --aided and --gains"),
        (spif_people, "--thresholds ears.csv", "quiet_db_spl, noise_db_spl"),
        (spif, "--aid ears.csv", "give its input level"),
        (spif_fitting, "ears.csv", "edgetone export EXAM --format json"),
        (spif_fitting, "alive.json --ear left", "Use --ear right"),
    ],
)
@needs_nerve
def test_refusals_name_the_remedy(command, line, message):
    assert message in refusal(command, line)


@needs_nerve
def test_missing_flite(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "sudo apt install flite" in refusal(spif, "--prt 15 --levels 20")


@pytest.mark.parametrize(
    ("module", "command", "line", "extra"),
    [
        ("pyzbc2014", spif, "--prt 15 --levels 20", "spif"),
        ("soundfile", spif, "--prt 15 --levels 20", "spif"),
        ("brucezilany", spif_bench, "", "bench"),
    ],
)
def test_a_missing_extra(monkeypatch, module, command, line, extra):
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setattr(platform, "machine", lambda: "x86_64")
    assert f"pip install '.[{extra}]'" in refusal(command, line)


def test_on_a_pi_the_refusal_does_not_send_the_user_to_pip(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyzbc2014", None)
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    assert "no build for ARM Linux" in refusal(spif, "--prt 15 --levels 20")


def test_listing_the_commands_loads_nothing_heavy():
    code = "import sys, edgetone_lab.spif.commands; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"scipy", "matplotlib", "pyzbc2014"} & set(loaded.split())
