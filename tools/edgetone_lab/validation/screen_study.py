"""Listeners who must not be believed, and real audiograms of every shape."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from edgetone_lab.simulate import new_exam, run_exam
from edgetone_lab.validation.markdown import table, verdict
from edgetone_lab.validation.runs import YES_RATES, cohort, share
from edgetone_lab.workers import run_all
from firmware_app.listeners.patient import Habits, Patient, SimulatedEar
from firmware_app.procedures.profile import Profile
from firmware_app.records.audiogram import Audiograms
from firmware_app.records.request import METHODS, ExamRequest, Method

_GUESSERS_AN_EAR = 5
_WHOLE_EXAMS = 48


def unreliable_study(ears: int, seed: int, _: Path) -> str:
    rows = []
    for trouble in YES_RATES:
        runs = cohort("dead", _GUESSERS_AN_EAR * ears, seed, trouble=trouble)
        believed = share(runs, "dead_region", "no_dead_region_found")
        name = f"{trouble.capitalize()}: `dead_region` or `no_dead_region_found`"
        questions = np.mean([run.questions for run in runs])
        figure = f"{round(believed * len(runs))} of {len(runs)}, after {questions:.0f} questions on average"
        rows.append((name, "1% or less", figure, verdict(believed <= 0.01)))
    on = share(cohort("live", ears, seed), "dead_region")
    off = share(cohort("live", ears, seed, trouble="earphones off"), "dead_region")
    name = "Live ears whose earphones fall out, called `dead_region`"
    rows.append((name, f"{on:.1%} or less, as with them on", f"{off:.1%}", verdict(off <= on)))
    return f"""## Answers that cannot be trusted

The robust method. The guessers come with the audiograms of dead ears.

{table(("", "Target", "Simulated", ""), rows)}
"""


def survey_study(people: Sequence[Audiograms], seed: int) -> str:
    plans = {
        m: sum(run_all(partial(_plans, m), _chunks(people), f"Plans, {m}"), Counter[str]()) for m in METHODS
    }
    severe = [person for person in people if "screen" in _plans("robust", [person])][
        :: 1 + len(people) // 200
    ]
    chosen = severe[: _WHOLE_EXAMS // 2]
    whole = {
        m: sum(run_all(partial(_whole, m, seed), chosen, f"Exams, {m}"), Counter[str]()) for m in METHODS
    }
    names = ("screen", "not_indicated", "untestable", "no_dead_region_found", "dead_region", "inconclusive")
    rows = [
        (title, counts.total(), *(counts[name] for name in names))
        for title, counts in [(f"Plans, {m}", plans[m]) for m in METHODS]
        + [(f"Exams, {m}", whole[m]) for m in METHODS]
    ]
    return f"""## Audiograms of every shape

Every ear of the audiogram file gets a plan for the screen or an outcome at once. Some of the people with a
plan are then examined whole, by a simulated patient whose cochlea has that loss and no dead region.

{table(("", "Ears", "To be screened", *(f"`{name}`" for name in names[1:])), rows)}
"""


def _chunks(people: Sequence[Audiograms]) -> list[Sequence[Audiograms]]:
    return [people[start : start + 50] for start in range(0, len(people), 50)]


def _request(person: Audiograms, method: Method) -> ExamRequest:
    return ExamRequest("survey", tuple(person), method, audiograms=person)


def _plans(method: Method, people: Sequence[Audiograms]) -> Counter[str]:
    results = (
        result for person in people for result in new_exam(_request(person, method), 0).results().values()
    )
    return Counter(result.outcome or "screen" for result in results)


def _whole(method: Method, seed: int, person: Audiograms) -> Counter[str]:
    ears = {}
    for ear, points in person.items():
        profile = Profile.of(points)
        loss_db = dict(zip(profile.freq_hz.tolist(), profile.level_db_hl.tolist(), strict=True))
        ears[ear] = SimulatedEar(loss_db, cochlea="chen", ohc_share=0.65)
    record = run_exam(_request(person, method), Patient(ears, Habits(), np.random.default_rng(seed)), seed)
    return Counter(str(result.outcome) for result in record.ears.values())
