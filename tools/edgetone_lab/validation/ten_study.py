"""The clinical TEN(HL) test, beside a manual staircase with steps of 2 dB on the same ears.

The staircase is given the TEN levels that the test chose, and has no catch trials. Errors are taken where
the true masked threshold lies under the ceiling; a threshold reported as beyond it counts at the ceiling.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.optimize import brentq

from dsp.stimuli import DEFAULT_CEILING_DB, Interval, Ten, Tone
from edgetone.records.result import EarResult
from edgetone.stages.ten.rule import dead_from_db_hl
from edgetone_lab.cohorts import LossShape, Trouble
from edgetone_lab.validation.hughson_westlake import HughsonWestlake
from edgetone_lab.validation.markdown import table
from edgetone_lab.validation.marking import Job
from edgetone_lab.workers import run_all
from firmware_app.listeners import at_the_ears
from firmware_app.listeners.patient import SimulatedPatient

_SHAPES: tuple[LossShape, ...] = ("dead", "live", "low_dead", "rising", "two_edged", "severe", "mild")
_TROUBLES: tuple[Trouble, ...] = ("always_yes", "always_no", "coin")
_STEP_DB = 2.0


@dataclass(frozen=True)
class Compared:
    """Each row of `masked_db_hl` is one frequency: true, ours, manual, and where the criterion lies."""

    masked_db_hl: list[tuple[float, float, float, float]]
    result: EarResult
    manual_tones: int


def study(ears: int, seed: int) -> str:
    # The published method adds no stage of its own after this test.
    jobs = [Job(_SHAPES[n % len(_SHAPES)], seed, n, "published") for n in range(ears)]
    runs = run_all(compare, jobs, "TEN test")
    jobs = [Job("dead", seed, n, "published", trouble=_TROUBLES[n % 3]) for n in range(ears // 2)]
    guessed = run_all(partial(Job.run, tests=("ten",)), jobs, "Guessers")
    believed = sum(any(row.verdict != "inconclusive" for row in each.ears["right"].ten) for each in guessed)
    true, ours, manual, criterion = np.array([row for run in runs for row in run.masked_db_hl]).T
    within = true <= DEFAULT_CEILING_DB
    whole = [run for run in runs if len(run.masked_db_hl) == len(run.result.ten)]
    counts = ("", "")
    if whole:
        questions = [len(run.result.trials) for run in whole]
        tones = np.mean([run.manual_tones for run in whole])
        counts = (f"{np.mean(questions):.0f} (most: {max(questions)})", f"{tones:.0f}")
    errors = [f"{np.abs(x - true)[within].mean():.2f} dB" for x in (ours, manual)]
    agreed = [f"{np.mean((x >= criterion) == (true.round() >= criterion)):.1%}" for x in (ours, manual)]
    rows = [
        ("Mean error of masked thresholds", *errors),
        ("Verdict as by the true threshold", *agreed),
        ("Questions for seven frequencies", *counts),
        ("Refused", f"{sum(run.result.reliability.grade == 'poor' for run in runs)} of {ears}", ""),
        ("Guessers given a verdict", f"{believed} of {len(jobs)}", ""),
    ]
    return f"""## The TEN(HL) test

{ears} ears of {len(_SHAPES)} shapes, from a supplied audiogram. Both counts include thresholds in quiet.

{table(("", "Edgetone", "Hughson-Westlake, 2 dB"), rows)}
"""


def true_masked_db_hl(patient: SimulatedPatient, freq_hz: float, ten_db_hl: float) -> float:
    """Of the right ear, or 130 dB HL if it is higher."""

    def margin_db(level_db_hl: float) -> float:
        return patient.margin_db(
            at_the_ears("right", Interval(Tone(freq_hz, level_db_hl), (Ten(ten_db_hl),)))
        )

    return 130.0 if margin_db(130.0) < 0 else float(brentq(margin_db, 0.0, 130.0, xtol=0.05))


def compare(job: Job) -> Compared:
    case, result = job.case, job.run(tests=("ten",)).ears["right"]
    alone = SimulatedPatient({"right": case.ears["right"]}, case.habits, np.random.default_rng(job.exam_seed))
    manual, rows = HughsonWestlake(alone), []
    for row in result.ten:
        ours_db_hl = row.masked_above_db_hl if row.masked_db_hl is None else row.masked_db_hl
        if ours_db_hl is None or row.ten_db_hl is None or row.quiet_db_hl is None:
            continue
        manual.threshold(row.freq_hz, row.quiet_db_hl + 2 * _STEP_DB, _STEP_DB)
        by_hand_db_hl = manual.threshold(
            row.freq_hz, row.ten_db_hl + 2 * _STEP_DB, _STEP_DB, (Ten(row.ten_db_hl),)
        )
        true_db_hl = true_masked_db_hl(alone, row.freq_hz, row.ten_db_hl)
        rows.append((true_db_hl, ours_db_hl, by_hand_db_hl, dead_from_db_hl(row.quiet_db_hl, row.ten_db_hl)))
    return Compared(rows, result, manual.tones)
