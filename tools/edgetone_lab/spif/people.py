"""The prediction held against people's speech thresholds, and against where speech has its information."""

from pathlib import Path

import numpy as np
from msgspec import Struct

from dsp.scales import to_db, to_power
from edgetone.advice.speech import importance_between
from edgetone.files import FormatError
from edgetone.files.cells import number, plain
from edgetone.files.labels import is_heading, label
from edgetone.files.table import table_rows
from edgetone.files.text import quoted
from edgetone.records.audiogram import Audiogram, as_audiogram, level_at
from edgetone_lab.spif.aid import Aid
from edgetone_lab.spif.curve import Material
from edgetone_lab.spif.scoring import REFERENCE_DB_SPL, Scorer, SpeechListener, WordTrial
from edgetone_lab.spif.stimulus import Noise
from edgetone_lab.spif.threshold import predict_threshold

# Schädler and colleagues (Oldenburg 2020): their noise, and the mean thresholds of their two normal ears.
NOISE_DB_SPL = 65.0
NORMAL_DB_SPL = {"quiet": 19.0, "noise": 56.5}

CUTOFFS_HZ = (500, 1000, 1600, 2500)
MAX_PEOPLE = 200
_STOPPED_DB, _SLOPE_RATIO = -90.0, 1.12


class Person(Struct, frozen=True):
    audiogram: Audiogram
    measured_db_spl: dict[str, float]


class Shifts(Struct, frozen=True):
    """From a normal ear's threshold, in dB, by person. Nobody is left out but one with no prediction."""

    measured: list[float]
    predicted: list[float | None]
    rms_error_db: float
    mean_error_db: float
    rule_of_thumb_rms_error_db: float


class Filtered(Struct, frozen=True):
    """`share` is of the score for unfiltered speech."""

    passed_hz: tuple[int, int]
    importance: float
    share: float
    share_error: float


class AgainstPeople(Struct, frozen=True):
    filtered: list[Filtered]
    shifts: dict[str, Shifts]


def read_people(path: Path) -> list[Person]:
    """A row a person: thresholds in dB HL under their frequencies, `quiet_db_spl` and `noise_db_spl`."""
    rows = table_rows(path, is_heading)
    header = next((row for row in rows if any(plain(text).startswith("quiet") for text in row.cells)), None)
    names = [plain(text)[:5] for text in header.cells] if header else []
    if not header or "noise" not in names:
        raise FormatError("the table needs a column for each frequency, quiet_db_spl and noise_db_spl")
    freqs_hz = {at: hz for at, text in enumerate(header.cells) if (hz := label(text).freq_hz)}
    people = []
    for row in rows:
        row.check_width(len(names))
        figures = {}
        for at in (*freqs_hz, *map(names.index, NORMAL_DB_SPL)):
            if (figure := number(row.cell(at))) is None or not -20 <= figure <= 130:
                raise FormatError(f"{row.place(at, header.cells[at])}: {quoted(row.cell(at))} is no level")
            figures[at] = figure
        audiogram = as_audiogram({hz: figures[at] for at, hz in freqs_hz.items()})
        people.append(Person(audiogram, {name: figures[names.index(name)] for name in NORMAL_DB_SPL}))
    if not (0 < len(people) <= MAX_PEOPLE and {500, 1000, 2000} <= set(freqs_hz.values())):
        raise FormatError(f"the table needs 1 to {MAX_PEOPLE} people, each with 500, 1000 and 2000 Hz")
    return people


def hold_against_people(scorer: Scorer, material: Material, people: list[Person]) -> AgainstPeople:
    noises = {"quiet": None, "noise": material.noise(NOISE_DB_SPL, scorer.seed)} if people else {}
    return AgainstPeople(
        _filtered(scorer, material),
        {name: _shifts(scorer, material, people, name, noise) for name, noise in noises.items()},
    )


def rule_of_thumb_db_spl(audiogram: Audiogram, in_noise: bool) -> float:
    """The normal threshold plus the best two of 500, 1000 and 2000 Hz. That in noise adds as a power."""
    best_two = sorted(level_at(audiogram, freq_hz) or 0.0 for freq_hz in (500, 1000, 2000))[:2]
    in_quiet_db_spl = NORMAL_DB_SPL["quiet"] + sum(best_two) / 2
    if not in_noise:
        return in_quiet_db_spl
    return float(to_db(to_power(in_quiet_db_spl) + to_power(NORMAL_DB_SPL["noise"])))


def _shifts(
    scorer: Scorer, material: Material, people: list[Person], name: str, noise: Noise | None
) -> Shifts:
    ears = [SpeechListener(), *(scorer.listener(person.audiogram) for person in people)]
    normal, *thresholds = (predict_threshold(scorer, ear, material, noise).threshold_db_spl for ear in ears)
    predicted = [None if each is None or normal is None else round(each - normal, 1) for each in thresholds]
    measured = [person.measured_db_spl[name] - NORMAL_DB_SPL[name] for person in people]
    errors_db = np.array([a - b for a, b in zip(predicted, measured, strict=True) if a is not None])
    by_rule = [rule_of_thumb_db_spl(p.audiogram, noise is not None) - p.measured_db_spl[name] for p in people]
    figures = np.mean(errors_db**2) ** 0.5, errors_db.mean(), np.mean(np.square(by_rule)) ** 0.5
    return Shifts(measured, predicted, *(round(float(figure), 1) for figure in figures))


def _filtered(scorer: Scorer, material: Material) -> list[Filtered]:
    filters = {(0, hz): {hz: 0.0, round(hz * _SLOPE_RATIO): _STOPPED_DB} for hz in CUTOFFS_HZ}
    filters |= {(hz, 20_000): {round(hz / _SLOPE_RATIO): _STOPPED_DB, hz: 0.0} for hz in CUTOFFS_HZ}
    ears = [SpeechListener(), *(SpeechListener(aid=Aid.linear(gains_db)) for gains_db in filters.values())]
    trials = [WordTrial(ear, material.test_words, REFERENCE_DB_SPL) for ear in ears]
    scorer.prepare(trials)
    whole, *parts = (scorer.scores(trial).mean(axis=1) for trial in trials)
    return [
        Filtered(
            band,
            round(importance_between(*band), 2),
            round(float(np.mean(part / whole)), 2),
            round(float(np.std(part / whole) / max(len(part) - 1, 1) ** 0.5), 3),
        )
        for band, part in zip(filters, parts, strict=True)
    ]
