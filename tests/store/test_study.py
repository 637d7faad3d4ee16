"""`edgetone-lab study`, on tables whose figures can be worked out by hand or are known by construction."""

import csv
import json
import math
import random
import re

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from scipy import stats

from dsp.scales import to_hz
from edgetone.records.result import EarResult, Estimate, ExamRecord, Ptc, Stretch, TenRow, TrialRow
from edgetone_lab.cli import main, simulate_study, study
from edgetone_lab.study.analysis import MethodReport
from edgetone_lab.study.figures import draw
from edgetone_lab.study.reading import read_study
from edgetone_lab.study.report import StudyReport, counted
from edgetone_lab.workers import limited_to
from ui_tui.commands.export_all import write_tables


def hz(cam):
    return round(float(to_hz(cam)))


def run(patient, cam=None, half=0.5, tip=None, visit="1", ten=(), trials=(), **exam):
    edge = cam and Estimate(hz(cam), hz(cam - half), hz(cam + half))
    stretches = (
        [(250, edge.low_hz, "alive"), (edge.high_hz, 8000, "dead")] if edge else [(250, 8000, "alive")]
    )
    ear = EarResult(
        outcome="dead_region" if cam else "no_dead_region_found",
        edge=edge,
        map=tuple(Stretch(*each) for each in stretches),
        ptc=None if tip is None else Ptc(3000, 80.0, 85.0, tip and hz(tip), None, None, "", ()),
        ten=tuple(TenRow(freq_hz, 60.0, 70.0, 75.0, verdict) for freq_hz, verdict in ten),
        trials=tuple(
            TrialRow(
                n,
                "edge",
                "scored",
                3000.0,
                80.0,
                *[None] * 4,
                heard,
                1.0,
                "patient",
                counted,
                predicted_yes=p,
            )
            for n, (p, heard, counted) in enumerate(trials)
        ),
    )
    exam = {"state": "finished", "method": "robust", "simulated": False, "duration_s": 240.0} | exam
    return ExamRecord(exam="", patient=patient, visit=visit, ears={"right": ear}, **exam)


def written(folder, records, pseudonymise=False):
    write_tables(folder, (replace(each, exam=str(n)) for n, each in enumerate(records, 1)), pseudonymise)
    return folder


def analysed(folder, *options):
    result = CliRunner().invoke(study, [str(folder), "--json", *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def near(value):
    return pytest.approx(value, abs=0.011)


TEN = [(1000, "not_dead"), (1500, "dead"), (2000, "dead"), (4000, "inconclusive")]
SMALL = [
    run("A", 20.0, tip=20.0, trials=[(0.8, True, True), (0.1, True, True), (0.5, False, False)]),
    run("A", 20.4, ten=TEN, duration_s=600.0),
    run("A", 22.0, visit="2"),
    run("B", 16.0, tip=17.0),
    run("B", 17.0),
    run("C", 18.0, tip=0),
    run("D", ten=[(1000, "not_dead"), (2000, "not_dead")]),
    run("D", visit="2", ten=[(3000, "inconclusive"), (500, "not_dead")]),
    run("A", 30.0, void=True),
    run("A", 10.0, simulated=True),
]


def test_the_figures_of_a_small_study_are_those_worked_out_by_hand(tmp_path):
    report = analysed(written(tmp_path, SMALL))
    assert (report["patients"], report["exams"], report["left_out"]) == (4, 8, {"void": 1, "simulated": 1})
    found = report["methods"]["robust"]
    ptc = found["ptc"]  # A's runs are 0 and 0.4 Cam above its tip, and B's 1 and 0 below
    assert (ptc["ears"], ptc["runs"], ptc["ears_without_a_tip"]) == (2, 4, 1)
    assert ptc["within_0_3_cam"] == {"count": 1, "of": 2, "share": 0.5, "share_95": None}
    assert (ptc["bias_cam"], ptc["rms_cam"]) == (near(-0.15), near(math.sqrt(1.16 / 4)))
    assert ptc["ratio"] == near((hz(20.4) / hz(20) * hz(16) / hz(17)) ** 0.25)
    assert ptc["bias_95_cam"][1] == pytest.approx(-0.15 + 12.706 * 0.35, abs=0.05)
    repeats = found["within_visit"]
    assert repeats["within_ear_sd_cam"] == near(math.sqrt((0.4**2 + 1) / 4))
    assert repeats["range_ratio"] == near(math.sqrt(hz(20.4) / hz(20) * hz(17) / hz(16)))
    assert [repeats[name]["share"] for name in ("repeat_inside_interval", "difference_within_intervals")] == [
        0.5
    ] * 2
    assert found["between_visits"]["within_ear_sd_cam"] == near(math.sqrt(2))
    ten = found["ten"]  # A's first edge is near 1750 Hz, so the TEN test's 1500 Hz disagrees
    assert (ten["runs"], ten["runs_that_used_those_answers"]) == (2, 1)
    assert (ten["table"]["alive"], ten["table"]["dead"]) == (
        {"dead": 1, "not_dead": 3, "inconclusive": 0},
        {"dead": 1, "not_dead": 0, "inconclusive": 1},
    )
    # Chance agreement is (1 * 2 + 4 * 3) / 25.
    assert (ten["frequencies_agree"]["share"], ten["kappa"]) == (near(4 / 5), near((0.8 - 0.56) / 0.44))
    assert (ten["ears_agree"]["of"], ten["edge_between_verdicts"]["count"]) == (2, 0)
    assert [found["minutes"][0][name] for name in ("median_minutes", "most_minutes")] == [4, 10]
    assert found["prediction"]["log_loss"] == near(-math.log(0.8 * 0.1) / 2)
    assert found["prediction"]["brier"] == near((0.2**2 + 0.9**2) / 2)
    assert re.search(r"kappa 0.55 \[too few ears\]", CliRunner().invoke(study, [str(tmp_path)]).output)
    assert report["comparison"] is None


@pytest.mark.parametrize(("repeats", "visits"), [(3, 1), (2, 3)])
def test_running_one_ear_more_often_adds_no_observation_and_no_weight(tmp_path, repeats, visits):
    def figures(folder, repeats, visits):
        records = [run("B", 16.0, tip=17.0, ten=TEN, duration_s=600.0), run("B", 18.0, duration_s=600.0)]
        for visit in map(str, range(visits)):
            records.append(run("A", 20.0, tip=20.0, ten=TEN, visit=visit))
            records += [run("A", 20.0, visit=visit)] * repeats
        truths = "".join(f"{n},right,{hz(20.2)},\n" for n in range(1, len(records) + 1))
        (written(folder, records) / "truth.csv").write_text(f"exam,ear,edge_hz,upper_edge_hz\n{truths}")
        found = analysed(folder)["methods"]["robust"]
        del found["ptc"]["runs"], found["ptc"]["limits_of_agreement_cam"]  # These describe single runs.
        del found["within_visit"]["within_ear_sd_cam"], found["within_visit"]["limit_95_cam"]
        return {name: found[name] for name in ("ptc", "ten", "within_visit", "minutes", "truth")}

    more = figures(tmp_path / "more", repeats, visits)
    assert more == figures(tmp_path / "fewer", 1, 1)
    assert sum(sum(row.values()) for row in more["ten"]["table"].values()) == 2 * len(TEN)
    assert more["truth"]["interval_holds"] == {"count": 1, "of": 2, "share": 0.5, "share_95": None}


@pytest.mark.parametrize(("stated_sd_cam", "inside", "covered"), [(0.4, 0.755, 0.90), (0.2, 0.439, 0.589)])
def test_known_errors_are_recovered_and_intervals_that_are_too_narrow_show(
    tmp_path, stated_sd_cam, inside, covered
):
    """Edges have a bias of 0.3 Cam and an SD of 0.4, and tips an SD of 0.3. It allows 4 standard errors."""
    rng, records = random.Random(1), []
    for patient in range(500):
        true = rng.uniform(14, 24)
        for tip in (rng.gauss(true, 0.3), None):
            records.append(run(f"P{patient}", rng.gauss(true + 0.3, 0.4), 1.645 * stated_sd_cam, tip))
    found = analysed(written(tmp_path, records, pseudonymise=True))["methods"]["robust"]
    assert found["ptc"]["bias_cam"] == pytest.approx(0.3, abs=0.08)
    assert found["ptc"]["limits_of_agreement_cam"] == pytest.approx([0.3 - 0.98, 0.3 + 0.98], abs=0.13)
    repeats = found["within_visit"]
    assert repeats["within_ear_sd_cam"] == pytest.approx(0.4, abs=0.05)
    assert repeats["repeat_inside_interval"]["share"] == pytest.approx(inside, abs=0.09)
    assert repeats["difference_within_intervals"]["share"] == pytest.approx(covered, abs=0.09)


def test_tables_that_a_spreadsheet_saved_again_give_the_same_figures(tmp_path):
    clean = analysed(written(tmp_path, SMALL))
    for path in tmp_path.iterdir():
        header, *rows = csv.reader(path.read_text("utf-8").splitlines())
        rows = [[cell.upper() if cell.isalpha() else cell.replace(".", ",") for cell in row] for row in rows]
        table = [
            ["Pilot study"],
            [],
            [name.title() for name in header[::-1]],
            *(row[::-1] for row in rows[::-1]),
            [""] * 3,
        ]
        with path.open("w", encoding="utf-16", newline="") as file:
            csv.writer(file, delimiter=";").writerows(table)
    again = analysed(tmp_path)
    assert again == clean


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("ears", lambda text: text.replace("edge_hz", "fe", 1), "one column headed edge_hz"),
        ("ears", lambda text: text.replace(f",{hz(20)},", ",high,"), "edge_hz..: .high. is not a"),
        ("ears", lambda text: text + text.splitlines()[1], "twice"),
        ("trials", lambda text: text.rstrip().rpartition("\n")[0], "export the tables again"),
        ("ten", lambda text: text.replace("not_dead", "fine"), "ten.csv: row 2"),
    ],
    ids=range(5),
)
def test_a_spoilt_table_is_refused_with_its_cause(tmp_path, name, spoil, cause):
    path = written(tmp_path, SMALL) / f"{name}.csv"
    path.write_text(spoil(path.read_text("utf-8")), "utf-8")
    result = CliRunner().invoke(main, ["study", str(tmp_path)], catch_exceptions=False)
    assert result.exit_code == 1 and re.search(cause, result.output)


def test_a_simulated_study_is_scored_again_from_its_tables_alone(tmp_path):
    (protocol := tmp_path / "p.toml").write_text('study = "s"\ntests = ["screen", "edge"]')
    folder = tmp_path / "study"
    with limited_to(1):
        made = CliRunner().invoke(
            simulate_study, [str(folder), "--protocol", str(protocol), "--patients", "3"]
        )
        assert made.exit_code == 0, made.output
        stored = analysed(folder)["methods"]["robust"]
        rows = list(csv.DictReader((folder / "ears.csv").read_text("utf-8-sig").splitlines()))
        with (folder / "ears.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            wrong = {"edge_hz": 6000, "edge_low_hz": 5900, "edge_high_hz": 6100}
            writer.writerows(row | wrong if row["edge_hz"] else row for row in rows)
        report = analysed(folder, "--rescore")
    again = report["rescored"]["robust"]
    assert report["simulated"] and report["methods"]["robust"]["truth"]["rms_cam"] > 3
    assert again["truth"]["edges"] and again["truth"]["rms_cam"] < 1.5
    assert again["truth"]["rms_cam"] == pytest.approx(stored["truth"]["rms_cam"], abs=0.4)
    assert again["prediction"]["log_loss"] < again["prediction"]["constant_log_loss"]


def test_a_name_that_opens_like_a_formula_comes_back_as_it_was(tmp_path):
    records = [run("A", 20.0, study="=pilot"), run("B", 20.0, study="'t Hooft")]
    assert analysed(written(tmp_path, records))["studies"] == ["'t Hooft", "=pilot"]


def test_a_share_of_ears_has_clopper_and_pearsons_interval_however_many_answers_each_gave(tmp_path):
    """Nine ears always agree and three never do."""
    records = [
        run(f"P{n}", 20.0, tip=20.0 if n < 9 else 22.0, trials=[(0.9, n < 9, True)] * 30) for n in range(12)
    ]
    found = analysed(written(tmp_path, records * 2))["methods"]["robust"]
    assert found["ptc"]["within_0_3_cam"]["share_95"] == near(stats.binomtest(9, 12).proportion_ci())
    assert found["prediction"]["right"]["share_95"] == near(stats.binomtest(9, 12).proportion_ci())
    assert found["within_visit"]["same_outcome"]["share_95"] == near([0.025 ** (1 / 12), 1])


def test_the_intervals_cover_the_truth_though_an_ears_runs_are_alike(tmp_path):
    """Each ear's tip is off by an SD of 0.4 Cam, and its two runs by 0.3. Half the TEN tests are negative."""
    rng, records, studies, ears = random.Random(2), [], 100, 12
    for patient in range(studies * ears):
        dead = rng.random() < 0.5
        verdict = "dead" if dead == (rng.random() < 0.85) else "not_dead"
        ten = [(freq_hz, verdict) for freq_hz in ((3000, 4000) if dead else (500, 750))]
        records.append(run(f"P{patient}", rng.gauss(20.2, 0.3), tip=rng.gauss(20, 0.4), ten=ten))
        records.append(run(f"P{patient}", rng.gauss(20.2, 0.3)))
    runs, hits = read_study(written(tmp_path, records)), []
    for start in range(0, len(runs), 2 * ears):
        own = runs[start : start + 2 * ears]
        found = MethodReport(own, own, used_ten=False)
        truths = [
            (found.ptc.bias_95_cam, 0.2),
            (found.ptc.limits_95_cam[0], 0.2 - 1.96 * 0.5),
            (found.ptc.limits_95_cam[1], 0.2 + 1.96 * 0.5),
            (found.ptc.rms_95_cam, math.hypot(0.2, 0.5)),
            (found.within_visit.within_ear_sd_95_cam, 0.3),
            (found.ten.kappa_95 or (-1, 1), 2 * 0.85 - 1),
        ]
        hits.append([(low <= true <= high, high - low) for (low, high), true in truths])
    coverage, width = np.mean(hits, axis=0).T
    assert min(coverage) >= 0.88
    assert all(width < [0.7, 1.3, 1.3, 0.6, 0.4, 1.2])  # An interval that is merely wide would cover too.


BOTH = [
    run("A", 20.0, tip=20.0, trials=[(0.9, True, True), (0.9, False, True), (0.1, False, True)]),
    run("A", 21.0, method="published", duration_s=600.0),
    run("A", 20.4),
    run("B", 17.5, method="published", duration_s=480.0),
    run("B", 16.0, tip=17.0),
    run("C", method="published"),
    run("C", 18.0),
    run("D", 18.0),
    run("D", 25.0, method="published", visit="2"),
]


def test_the_methods_are_compared_only_where_an_ear_had_both_in_one_visit(tmp_path):
    found = analysed(written(tmp_path, BOTH))["comparison"]
    assert found["first"] == {"robust": 1, "published": 2}
    assert (found["same_outcome"]["count"], found["same_outcome"]["of"]) == (2, 3)
    assert (found["edge_cam"]["ears"], found["edge_cam"]["mean"]) == (2, near((-0.8 - 1.5) / 2))
    assert found["distance_from_tip_cam"]["mean"] == near((-0.8 + 0.5) / 2)
    assert found["minutes"]["mean_95"] == near(stats.ttest_rel([4, 4, 4], [10, 8, 4]).confidence_interval())
    assert "Time, robust less published: -3.33 min" in CliRunner().invoke(study, [str(tmp_path)]).output
    rows = csv.DictReader((tmp_path / "ears.csv").read_text().splitlines())
    assert "".join(row["first_method"][0] for row in rows) == "rrrpppprp"


@pytest.mark.parametrize("simulated", [False, True])
def test_the_figures_show_the_runs_and_say_if_they_are_simulated(tmp_path, simulated):
    runs = read_study(written(tmp_path, [replace(each, simulated=simulated) for each in BOTH]))
    figures = draw(counted(runs), StudyReport(runs))
    assert ["SIMULATED" in figure.get_suptitle() for figure in figures.values()] == [simulated] * 3
    points = figures["bland-altman"].axes[0].lines[0].get_xydata()
    assert points == near(np.array([[20, 0], [20.2, 0.4], [16.5, -1]]))
    (bars,) = figures["repeats"].axes[0].collections
    assert np.array(bars.get_segments())[:, :, 1] == near(np.array([[-0.7, 0.3], [-0.3, 0.7]]))
    assert figures["calibration"].axes[0].lines[1].get_xydata().tolist() == [[0.1, 0], [0.9, 0.5]]


def test_figures_are_saved_even_with_nothing_to_show_and_a_bad_place_is_named(tmp_path):
    analysed(written(tmp_path, [run("A")]), "--figures", str(tmp_path / "new"))
    assert (
        sorted(path.read_bytes()[1:4] for path in (tmp_path / "new").iterdir()) == [b"PDF"] * 3 + [b"PNG"] * 3
    )
    result = CliRunner().invoke(main, ["study", str(tmp_path), "--figures", str(tmp_path / "ears.csv")])
    assert result.exit_code == 1 and "cannot write" in result.output


def test_simulated_patients_take_turns_to_begin_with_each_method(tmp_path):
    (protocol := tmp_path / "p.toml").write_text(
        'study = "s"\ntests = "screen"\nmethod = "robust, published"'
    )
    with limited_to(1):
        options = [str(tmp_path / "s"), "--protocol", str(protocol), "--patients", "2"]
        assert CliRunner().invoke(simulate_study, options).exit_code == 0
    rows = csv.DictReader((tmp_path / "s" / "ears.csv").read_text("utf-8-sig").splitlines())
    assert [row["method"] for row in rows] == ["robust", "published", "published", "robust"]
