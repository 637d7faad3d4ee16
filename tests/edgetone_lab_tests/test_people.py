"""Fitting the priors, on made-up people whose figures are known."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy.special import ndtr

from dsp.scales import erb_hz
from edgetone_lab.cli import main
from edgetone_lab.people.cochleae import measured_ears
from edgetone_lab.people.reading import read_curves
from edgetone_lab.validation import prior_study
from firmware_app.listeners.cochleae import MeasuredFilter
from firmware_app.listeners.patient import SimulatedEar
from tests.exams.running import patient

RATIOS = np.array([0.5, 0.7, 0.9, 1, 1.1, 1.3, 1.6])
LOWER, UPPER, PER_10_DB = -1.5, -0.9, -0.2


def curves_text(separator=","):
    """Plain roex skirts, with slopes that are log-normal about a line in the loss."""
    rng = np.random.default_rng(0)
    rows = [["group", "person", "ear", "probe_hz", "long_tone_db_spl", *(f"masker_{r:g}" for r in RATIOS)]]
    for person in range(40):
        loss_db = 0 if person < 6 else rng.uniform(20, 55)
        for probe_hz in (500, 1000, 2000):
            log_slope = (
                np.where(RATIOS < 1, *rng.normal([LOWER, UPPER], 0.3)) + PER_10_DB * (loss_db - 40) / 10
            )
            pg = 4 * np.exp(log_slope) * np.abs(RATIOS - 1) * probe_hz / erb_hz(probe_hz)
            levels_db = 30 + loss_db - 10 * np.log10((1 + pg) * np.exp(-pg)) + rng.normal(0, 1, 7)
            rows.append(
                ["IH" if loss_db else "NH", person, "R", probe_hz, round(10 + loss_db), *levels_db.round(1)]
            )
    return "\n".join(separator.join(map(str, row)) for row in rows)


@pytest.fixture
def curves(tmp_path):
    (tmp_path / "curves.csv").write_text(curves_text())
    return tmp_path / "curves.csv"


def fitted(*arguments):
    result = CliRunner().invoke(main, ["fit-priors", *map(str, arguments), "--everyone", "--json"])
    return json.loads(result.stdout) if result.exit_code == 0 else result.output


def test_the_fit_recovers_the_slopes_that_made_the_curves(curves):
    filters = fitted(curves)["filters"]
    for side, log_slope in (("lower", LOWER), ("upper", UPPER)):
        (mean, sd), per_10_db, (log_top, _), (log_tail, _) = filters[side]
        assert (mean, sd, log_top, log_tail) == pytest.approx((log_slope, 0.3, 0, 0), abs=0.15)
        assert per_10_db == pytest.approx(PER_10_DB, abs=0.05)


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_fit(curves, tmp_path):
    saved = tmp_path / "saved.csv"
    saved.write_text("Tuning curves\n\n" + curves_text(";").replace(".", ",").upper(), "utf-16")
    assert fitted(saved) == fitted(curves)


def test_the_listeners_figures_are_recovered(curves, tmp_path):
    rng, rows = np.random.default_rng(0), ["listener,task,hz,training,tone_db,tone_present,said_yes"]
    for listener, quiet_db, noise_db in (("a", 5, 60), ("b", 30, 64)):
        for task, threshold_db in (("quiet", quiet_db), ("noise", noise_db)):
            for level_db in threshold_db + rng.uniform(-10, 10, 400):
                present = rng.random() < 0.6
                yes = rng.random() < (ndtr((level_db - threshold_db) / 3) if present else 0.1)
                rows.append(f"{listener},{task},1000,0,{level_db:.1f},{present:d},{yes:d}")
    (tmp_path / "trials.csv").write_text("\n".join(rows))
    listeners = fitted(curves, "--trials", tmp_path / "trials.csv")["listeners"]
    assert (listeners["spread_db"][1], listeners["need_db"][1]) == pytest.approx((3, 4), abs=1)
    assert listeners["false_alarms_in_noise"][1] == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace("probe_hz", "hz"), "needs the columns"),
        (lambda text: text.replace("NH", "IH"), "no normal ear"),
        (lambda text: text.replace(",2000,", ",high,"), "not a number"),
        (lambda text: "\n".join(text.splitlines()[:9]), "needs 20 curves"),
    ],
)
def test_a_bad_table_gets_its_cause(curves, spoil, cause):
    curves.write_text(spoil(curves_text()))
    assert cause in fitted(curves)


def test_a_measured_cochlea_hears_past_its_edge_down_its_measured_skirt():
    ear = SimulatedEar({1000: 40}, 1000, cochlea="measured", filters={1000.0: MeasuredFilter(20, 1, 18, 1)})
    level_db_hl = [patient(ear).threshold_db_hl("right", freq_hz) for freq_hz in (1000, 1600)]
    assert level_db_hl == pytest.approx([40, 40 + 18], abs=3)


def test_people_become_ears_and_are_held_against_the_prior(curves, tmp_path):
    measured = read_curves(curves)
    losses_db = {curve.person: curve.loss_db for curve in measured}
    assert len(measured_ears(measured)) == sum(loss_db > 30 for loss_db in losses_db.values())
    assert f"| Upper side | {3 * sum(db > 20 for db in losses_db.values())} |" in prior_study.study(
        measured, 0, tmp_path
    )
