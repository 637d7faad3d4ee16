"""Dead regions of every shape, and listeners of every habit: which exams to run, and what they show."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from edgetone.records.audiogram import Audiograms
from edgetone_lab.cohorts import SET_ASIDE, TUNING_FAMILIES, LossShape, Trouble
from edgetone_lab.validation.markdown import table
from edgetone_lab.validation.marking import Job, Marked
from firmware_app.listeners.patient import Family, SimulatedEar

_DEAD: dict[LossShape, str] = {
    "dead": "Steep",
    "cross": "Other ear normal",
    "severe_dead": "Severe",
    "low_dead": "Low-frequency",
    "two_edged": "Two-edged",
    "island": "Island",
    "mixed_dead": "Mixed",
    "mixed_dead_bone": "Mixed, bone known",
}
_LIVE: dict[LossShape, str] = {
    "live": "Steep",
    "cross_live": "Other ear normal",
    "rising": "Rising",
    "severe": "Severe",
    "notched": "Notched",
    "mild": "Mild",
    "mixed": "Mixed",
    "mixed_bone": "Mixed, bone known",
}
_HABITS: dict[Trouble, str] = {
    "drowsy": "Drowsy",
    "tiring": "Tiring",
    "tinnitus": "Tinnitus",
    "beats": "Hears beats",
    "confused": "Says yes to any loud noise half the time",
    "confused_seldom": "The same, one time in five",
    "confused_by_some": "Half the time, to some noises",
    "guesses_at_first": "Guesses for 40 answers",
    "wrong_audiogram": "Given another ear's audiogram",
    "erratic": "Spread 25 dB",
    "erratic_in_noise": "Spread 25 dB in noise",
    "swapped": "Swapped buttons",
    "earphones_off": "Earphones fall",
}
_GUESSERS: tuple[Trouble, ...] = ("always_yes", "always_no", "coin")
_FAMILIES: dict[Family, str] = {"roex": "Roex", "chen": "Chen", "gammachirp": "Gammachirp"}

_SHARE_OF_EARS = 6  # for each shape
_CLOSE_CAM = 0.3  # the paper's criterion
_MAP_SLACK_CAM = 1.0  # one filter's width, since a 90% interval is meant to miss now and then
_SURVEY_LOSS_DB_HL, _MILD_DB_HL = 60, 40

Marks = Sequence[Marked]


def jobs(
    name: str, ears: int, seed: int, people: Sequence[Audiograms], measured: Sequence[SimulatedEar]
) -> list[Job]:
    def cohort(shape: LossShape, count: int, start: int = 0) -> list[Job]:
        return [Job(shape, seed, start + n, families=TUNING_FAMILIES) for n in range(count)]

    few = max(ears // _SHARE_OF_EARS, 1)
    every_shape = [job for shape in _DEAD | _LIVE for job in cohort(shape, few)]
    match name:
        case "edge":
            return [*(steep := cohort("dead", ears)), *(replace(job, method="published") for job in steep)]
        case "measured":
            return [replace(job, measured=True) for job in cohort("dead", 2 * few)]
        case "people":
            own = [
                replace(job, measured_ear=measured[job.number % len(measured)])
                for job in cohort("dead", ears) + cohort("live", 2 * few)
            ]
            return own + [replace(job, families=("measured",)) for job in cohort("dead", 2 * few, ears)]
        case "shapes":
            return every_shape
        case "unreliable":
            # Each listener has ears of their own, of every shape. Guessers and living ears need fewer.
            return [
                replace(job, trouble=trouble)
                for place, trouble in enumerate([*_HABITS, *_GUESSERS])
                for shape in _DEAD | _LIVE
                for many in [trouble == "wrong_audiogram" or (shape in _DEAD and trouble in _HABITS)]
                for job in cohort(shape, few if many else few // 3, place * few)
            ]
        case "set-aside":
            steep = cohort("dead", ears // 3, start=few)
            return [replace(job, families=SET_ASIDE) for job in every_shape + steep]
    worst = [(person, _worst_db_hl(person)) for person in people if person.get("right")]
    poor = [person for person, level in worst if level >= _SURVEY_LOSS_DB_HL]
    mild = [person for person, level in worst if level <= _MILD_DB_HL]
    rng = np.random.default_rng(seed)
    chosen = [poor[at] for at in rng.permutation(len(poor))[: 2 * few]]
    chosen += [mild[at] for at in rng.permutation(len(mild))[: 2 * ears]]
    return [
        Job("mild" if person in mild else "live", seed, n, person=person) for n, person in enumerate(chosen)
    ]


def _worst_db_hl(person: Audiograms) -> float:
    return max(
        np.inf if point.status == "no_response" else point.level_db_hl or 0 for point in person["right"]
    )


def _edge(exams: Marks) -> str:
    robust = [exam for exam in exams if exam.method == "robust"]
    published = [exam for exam in exams if exam.method == "published"]
    both = [pair for pair in zip(robust, published, strict=True) if all(exam.edges for exam in pair)]
    ratio = _rms_cam(pair[0] for pair in both) / _rms_cam(pair[1] for pair in both) if both else None
    groups = {
        "`robust`": robust,
        **{title: [exam for exam in robust if exam.family == key] for key, title in _FAMILIES.items()},
        "`published`": published,
    }
    return (
        f"## Steep dead ears\n\n{_table(groups, _OUTCOME | _EDGES | _PRECISION | _EFFORT)}\n\n"
        f"Where both give an edge, `robust` has {_figure(ratio, '.2f')} times the error of `published`."
    )


def _measured(exams: Marks) -> str:
    columns = _OUTCOME | _EDGES | {"Minutes": _EFFORT["Minutes"]}
    return f"## From nothing\n\n{_table({'Steep dead, audiogram measured': exams}, columns)}"


def _shapes(exams: Marks) -> str:
    dead, live = _grouped(exams, _DEAD.items()), _grouped(exams, _LIVE.items())
    return (
        f"## Every shape\n\n{_table(dead, _OUTCOME | _MAP | _EDGES | _QUESTIONS, 'Dead')}\n\n"
        f"{_table(live, _OUTCOME | _MAP | _QUESTIONS, 'Live')}\n\n{_harms(exams)}"
    )


def _unreliable(exams: Marks) -> str:
    groups = _grouped(exams, _HABITS.items()) | {"Guessers": [e for e in exams if e.group in _GUESSERS]}
    dead, live = (
        {title: [e for e in some if e.dead == side] for title, some in groups.items()} for side in (1, 0)
    )
    cleared: Columns = {
        "Cleared": lambda exams: _mean((e.outcome == "no_dead_region_found" for e in exams), ".1%"),
        "Not tested": lambda exams: _mean((e.outcome == "not_indicated" for e in exams), ".1%"),
    }
    return (
        "## Difficult listeners\n\nEach listener has ears of every shape. An ear is not tested if its "
        "audiogram is too mild to raise the question.\n\n"
        f"{_table(dead, _OUTCOME | cleared | _MAP | _EDGES, 'Dead')}\n\n"
        + _table(live, _OUTCOME | _MAP | _QUESTIONS, "Live")
    )


def _survey(exams: Marks) -> str:
    titles = {
        "live": f"A threshold of {_SURVEY_LOSS_DB_HL} dB HL or worse",
        "mild": f"None past {_MILD_DB_HL} dB HL",
    }
    tested: Columns = {"Tested in noise": lambda exams: _mean(exam.questions > 0 for exam in exams)}
    return (
        "## Real audiograms\n\nThese are surveyed people's thresholds, on cochleae with no dead region.\n\n"
        + _table(_grouped(exams, titles.items()), _OUTCOME | _MAP | tested | _QUESTIONS)
    )


def _people(exams: Marks) -> str:
    groups = {
        "Measured, dead above an edge": [exam for exam in exams if exam.group == "person" and exam.dead],
        "Measured, live": [exam for exam in exams if exam.group == "person" and not exam.dead],
        "Drawn from the fit, dead": [exam for exam in exams if exam.group != "person"],
    }
    return (
        "## People's filters\n\nThe measured cochleae have the thresholds and tuning curves of people whom "
        "the prior was not fitted to. Their edges and their answers are simulated.\n\n"
        + _table(groups, _OUTCOME | _MAP | _EDGES | {"Width": _width} | _QUESTIONS)
    )


def _set_aside(exams: Marks) -> str:
    groups = {
        "Steep dead": [exam for exam in exams if exam.group == "dead"],
        "Other dead": [exam for exam in exams if exam.dead and exam.group != "dead"],
        "Live": [exam for exam in exams if not exam.dead],
    }
    return (
        "## The family set aside\n\nThe method was never tuned on these dual-resonance cochleae "
        f"(Lopez-Poveda & Meddis 2001).\n\n{_table(groups, _OUTCOME | _MAP | _EDGES | _PRECISION)}\n\n"
        f"{_harms(exams)}"
    )


SECTIONS: dict[str, Callable[[Marks], str]] = {
    "edge": _edge,
    "measured": _measured,
    "people": _people,
    "shapes": _shapes,
    "unreliable": _unreliable,
    "survey": _survey,
    "set-aside": _set_aside,
}


def _harms(exams: Marks) -> str:
    dead, grades = sum(exam.dead for exam in exams), [exam.grade for exam in exams]
    return (
        f"Dead ears cleared: {grades.count('cleared')} of {dead}. "
        f"Live ears called dead: {grades.count('called_dead')} of {len(exams) - dead}."
    )


def _grouped(exams: Marks, titles: Iterable[tuple[str, str]]) -> dict[str, Marks]:
    return {title: [exam for exam in exams if exam.group == group] for group, title in titles}


def _rms_cam(exams: Iterable[Marked]) -> float:
    return float(np.sqrt(np.mean([edge.error_cam**2 for exam in exams for edge in exam.edges])))


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _mean(values: Iterable[float], form: str = ".0%") -> str:
    listed = list(values)
    return _figure(float(np.mean(listed)) if listed else None, form)


def _width(exams: Marks) -> str:
    widths_cam = [edge.width_cam for exam in exams for edge in exam.edges]
    return _figure(float(np.median(widths_cam)) if widths_cam else None, ".2f")


Columns = dict[str, Callable[[Marks], str]]

_OUTCOME: Columns = {
    "Ears": lambda exams: str(len(exams)),
    "Right": lambda exams: _mean(exam.grade == "right" for exam in exams),
    "Undecided": lambda exams: _mean(exam.grade == "undecided" for exam in exams),
    "Wrong": lambda exams: _mean((exam.grade not in ("right", "undecided") for exam in exams), ".1%"),
}
_MAP: Columns = {
    "False alive": lambda exams: _mean((e.false_alive_cam > _MAP_SLACK_CAM for e in exams if e.dead), ".1%"),
    "False dead": lambda exams: _mean((exam.false_dead_cam > _MAP_SLACK_CAM for exam in exams), ".1%"),
}
_EDGES: Columns = {
    "RMS": lambda exams: _figure(_rms_cam(exams) if any(exam.edges for exam in exams) else None, ".2f"),
    "Bias": lambda exams: _mean((edge.error_cam for exam in exams for edge in exam.edges), "+.2f"),
    "Holds": lambda exams: _mean(edge.held for exam in exams for edge in exam.edges),
}
_PRECISION: Columns = {
    "Width": _width,
    "Close": lambda exams: _mean(abs(edge.error_cam) <= _CLOSE_CAM for exam in exams for edge in exam.edges),
}
_QUESTIONS: Columns = {"Questions": lambda exams: _mean((exam.questions for exam in exams), ".0f")}
_EFFORT: Columns = _QUESTIONS | {
    "Minutes": lambda exams: _mean((exam.minutes for exam in exams), ".1f"),
    "Dose": lambda exams: _mean((exam.dose_percent / 100 for exam in exams), ".2%"),
}


def _table(groups: Mapping[str, Marks], columns: Columns, corner: str = "") -> str:
    """A column that says nothing of any group is left out."""
    cells = {title: [column(exams) for exams in groups.values()] for title, column in columns.items()}
    cells = {title: column for title, column in cells.items() if set(column) != {"-"}}
    return table((corner, *cells), zip(groups, *cells.values(), strict=True))
