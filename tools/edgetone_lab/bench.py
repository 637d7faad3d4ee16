"""How long the robust search takes to think, on one core, beside questplus."""

import platform
import resource
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
from rich.console import Console
from rich.progress import track
from threadpoolctl import threadpool_limits

from edgetone_lab.cohorts import make_case
from edgetone_lab.simulate import new_exam, present
from edgetone_lab.validation.markdown import table, verdict
from firmware_app.procedures.robust.choice import QUANTILES, Menu
from firmware_app.procedures.robust.population import SIZE, Population
from firmware_app.procedures.steps import Question
from firmware_app.records.request import ExamRequest

_QUESTPLUS_TRIALS = 15
_SPREADS_DB = np.linspace(2, 11, 10)
_FALSE_ALARM_RATES = np.linspace(0.005, 0.15, 6)


def report(ears: int, seed: int) -> str:
    with threadpool_limits(1):
        times_s, maskers = _time_searches(ears, seed)
        memory_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
            1e6 if sys.platform == "darwin" else 1e3
        )
        stimuli = maskers * len(QUANTILES)
        questplus_ms = 1000 * _time_questplus(SIZE, stimuli)
    median_ms, p99_ms = 1000 * np.quantile(times_s["trial"], [0.5, 0.99])
    prepare_s, renew_s = max(times_s["prepare"]), max(times_s["renew"])
    ratio = questplus_ms / median_ms
    rows = [
        ("Taking an answer and choosing the next trial, median", "", f"{median_ms:.1f} ms", ""),
        ("The same, 99th percentile", "20 ms", f"{p99_ms:.1f} ms", verdict(p99_ms <= 20)),
        (
            f"questplus, {SIZE} hypotheses by {stimuli} stimuli",
            "20 times ours",
            f"{questplus_ms:.0f} ms, {ratio:.0f} times",
            verdict(ratio >= 20),
        ),
        ("Preparing an ear, slowest", "0.5 s", f"{prepare_s:.2f} s", verdict(prepare_s <= 0.5)),
        (
            f"Renewing its hypotheses ({len(times_s['renew']) / ears:.1f} times an ear), slowest",
            "0.5 s",
            f"{renew_s:.2f} s",
            verdict(renew_s <= 0.5),
        ),
        (
            "Peak memory of this process, simulated patient included",
            "200 MB",
            f"{memory_mb:.0f} MB",
            verdict(memory_mb <= 200),
        ),
    ]
    heading = f"{len(times_s['trial'])} trials in {ears} simulated ears, on one {platform.machine()} core."
    return f"{heading}\n\n{table(('', 'Target', 'Measured', ''), rows)}"


def _time_searches(ears: int, seed: int) -> tuple[dict[str, list[float]], int]:
    """The times by kind of work, and the usual number of masker frequencies."""
    times_s: dict[str, list[float]] = defaultdict(list)
    maskers, rng = [], np.random.default_rng(seed)
    for number in track(range(ears), "Searches", console=Console(stderr=True)):
        case = make_case("dead", seed, number)
        exam, patient = (
            new_exam(ExamRequest("bench", ("right",), audiograms=case.audiograms), number),
            case.patient(),
        )
        step = exam.propose()
        while step:
            entry, searching = present(step, patient, rng), exam.ears["right"].search is not None
            with _timing_renewals() as renewals_s:
                start_s = time.perf_counter()
                exam.record(entry)
                step = exam.propose()
                spent_s = time.perf_counter() - start_s
            if exam.ears["right"].search and not searching:
                times_s["prepare"].append(spent_s)
                maskers.append(len(exam.ears["right"].search.centre_cam))
            elif searching and isinstance(step, Question):
                times_s["trial"].append(spent_s - sum(renewals_s))
                times_s["renew"] += [sum(renewals_s)] * bool(renewals_s)
    return times_s, round(float(np.median(maskers)))


@contextmanager
def _timing_renewals() -> Iterator[list[float]]:
    """A renewal draws new hypotheses, and tables their answers."""
    spent_s: list[float] = []

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        def call(*arguments: object) -> None:
            start_s = time.perf_counter()
            method(*arguments)
            spent_s.append(time.perf_counter() - start_s)

        return call

    with (
        patch.object(Population, "renew", timed(Population.renew)),
        patch.object(Menu, "__init__", timed(Menu.__init__)),
    ):
        yield spent_s


def _time_questplus(hypotheses: int, stimuli: int) -> float:
    """The median time for an update and a choice. Its cost depends on the grid's size, not on its meaning."""
    from questplus import QuestPlus

    means = np.linspace(30, 100, hypotheses // (len(_SPREADS_DB) * len(_FALSE_ALARM_RATES)))
    quest = QuestPlus(
        stim_domain={"intensity": np.linspace(20, 110, stimuli)},
        param_domain={
            "mean": means,
            "sd": _SPREADS_DB,
            "lower_asymptote": _FALSE_ALARM_RATES,
            "lapse_rate": 0.01,
        },
        outcome_domain={"response": ["yes", "no"]},
        func="norm_cdf",
        stim_scale="linear",
    )
    times_s, stimulus = [], quest.next_stim
    for _ in range(_QUESTPLUS_TRIALS):
        start_s = time.perf_counter()
        quest.update(stim=stimulus, outcome={"response": "yes" if stimulus["intensity"] > 70 else "no"})
        stimulus = quest.next_stim
        times_s.append(time.perf_counter() - start_s)
    return float(np.median(times_s))
