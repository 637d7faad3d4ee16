"""Many exams as tidy tables with a data dictionary: the columns, and the rows that fill them."""

import secrets
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from operator import itemgetter
from typing import IO, NamedTuple

from msgspec.structs import asdict

from dsp.stimuli import EARS, Ear
from edgetone.records.result import EarResult, ExamRecord
from ui_tui.report.trials_csv import csv_cell, csv_file, csv_text
from ui_tui.words import moment

Values = dict[str, object]

DICTIONARY = "dictionary"
_CODE_LETTERS = 10
_CODED = ("patient", "study", "visit", "earphone", "version")
"""The last two change as time passes, and so would date an exam."""
_UNITS = {"_hz": "Hz", "_db_hl": "dB HL", "_db_spl": "dB SPL", "_db": "dB", "_dba": "dBA", "_s": "s"}


class Variable(NamedTuple):
    """`field` is where the value lies in the record or the ear's result, if not under the column's name.

    Only a column that is not `private` is in pseudonymised tables: no date, clock time or sentence is.
    """

    name: str
    kind: str
    meaning: str
    field: str = ""
    private: bool = False


def _edge(name: str, meaning: str) -> tuple[Variable, ...]:
    return (
        Variable(f"{name}_hz", "integer", meaning, f"{name}.estimate_hz"),
        Variable(f"{name}_low_hz", "integer", "The low end of its 90% interval", f"{name}.low_hz"),
        Variable(f"{name}_high_hz", "integer", "The high end of its 90% interval", f"{name}.high_hz"),
    )


_KEY = (
    Variable("exam", "text", "Its number on the appliance, or else its patient's code and a count"),
    Variable("ear", "text", "right or left"),
    Variable("void", "boolean", "The exam was voided: leave it out of any analysis"),
    Variable("simulated", "boolean", "No person was tested"),
)
_OF_EXAM = (
    Variable("patient", "text", "The patient's ID, or a random code that holds within this export"),
    Variable("study", "text", "The protocol's study, or a code"),
    Variable("visit", "text", "The visit's label, or a code"),
    Variable("repeat", "integer", "Counts this ear's exams in this study and visit, but for void ones"),
    Variable("day", "integer", "Days since this patient's first exam in this export"),
    Variable("started_at", "time", "By the appliance's clock (ISO 8601)", private=True),
    Variable("state", "text", "finished, or stopped before its end"),
    Variable("method", "text", "robust or published"),
    Variable("first_method", "text", "The method of this ear's repeat 1 in this study and visit"),
    Variable("tests", "text", "Those asked for, of audiogram, bone, ten, screen, edge and ptc"),
    Variable("ears_tested", "integer", "How many ears the exam has"),
    Variable("duration_s", "number", "The whole exam's sounds and answers, without pauses"),
    Variable("dose_percent", "number", "Of the NIOSH daily limit, in the more exposed ear"),
    Variable("tone_ceiling_db_hl", "number", "The loudest tone allowed at the end", "ceiling.tone_db_hl"),
    Variable(
        "noise_ceiling_db_spl", "number", "The loudest noise allowed at the end", "ceiling.noise_db_spl"
    ),
    Variable("tinnitus", "boolean", "From the intake", "intake.tinnitus"),
    Variable("discomfort", "boolean", "The patient finds loud sounds uncomfortable", "intake.discomfort"),
    Variable("room_noise_dba", "number", "As measured at the intake", "intake.room_noise_dba"),
    Variable("earphone", "text", "The calibrated model, or a code"),
    Variable("version", "text", "Of Edgetone, when the exam began, or a code"),
    Variable("seed", "text", "Of the exam's random choices", private=True),
    Variable("calibrated_at", "time", "Of the calibration in force", private=True),
    Variable("box", "text", "The appliance's name in its settings", private=True),
    Variable("examiner", "text", "Who gave the exam", "intake.examiner", private=True),
    Variable("urgency", "text", "Of the patient's plan: emergency, soon or routine", "plan.urgency"),
    Variable("fitting", "text", "In that plan: advised, provisional or withheld", "plan.fitting"),
    Variable("amendments", "text", "Moves, a void and comments, each with who and why", private=True),
)
_OF_EAR = (
    Variable(
        "outcome",
        "text",
        "dead_region, apical_dead_region, no_dead_region_found, not_indicated, untestable or inconclusive",
    ),
    *_edge("edge", "Where the dead stretch starts"),
    *_edge("upper_edge", "Where the dead stretch ends"),
    *_edge("island_from", "Where a second, lower dead stretch ends"),
    Variable(
        "fitting_limit_hz",
        "integer",
        "1.7 times the edge, if the region runs on up",
        "fitting_limit.estimate_hz",
    ),
    Variable("published_edge_hz", "integer", "By the paper's model, from the same answers"),
    Variable("signal_hz", "integer", "The edge search's signal", "search.signal_hz"),
    Variable("ptc_signal_hz", "integer", "The Fast PTC's signal. Empty if there was no PTC", "ptc.signal_hz"),
    Variable("ptc_signal_db_hl", "number", "Its level", "ptc.signal_db_hl"),
    Variable("ptc_tip_hz", "integer", "The tip of both sweeps' mean. Empty if none is clear", "ptc.tip_hz"),
    Variable("ptc_moving_average_tip_hz", "integer", "The tip by 4-point means", "ptc.moving_average_tip_hz"),
    Variable("ptc_quadratic_tip_hz", "integer", "The tip by a parabola", "ptc.quadratic_tip_hz"),
    Variable("questions", "integer", "This ear's rows in trials.csv"),
    Variable("reliability", "text", "good, fair, poor or unknown", "reliability.grade"),
    Variable("false_alarms", "integer", "Yeses in catch trials", "reliability.false_alarms"),
    Variable("catch_trials", "integer", "Trials with no tone", "reliability.catch_trials"),
    Variable("missed_easy", "integer", "Noes in easy trials", "reliability.missed_easy"),
    Variable("easy_trials", "integer", "Trials that were meant to be heard", "reliability.easy_trials"),
    Variable(
        "spread_db", "number", "The psychometric function's standard deviation", "reliability.spread_db"
    ),
    Variable("air_bone_gap", "boolean", "Declared, or shown by bone conduction"),
    Variable("audiogram_source", "text", "supplied or measured"),
    Variable("bone_source", "text", "The same, of any bone thresholds"),
    Variable(
        "audiogram_from", "text", "Where a supplied one came from", "audiogram_origin.source", private=True
    ),
    Variable("audiogram_on", "date", "When it was measured", "audiogram_origin.measured_on", private=True),
    Variable("reason", "text", "Why this outcome, as the report has it", private=True),
    Variable("warning_count", "integer", "How many warnings and deviations the exam and this ear have"),
    Variable("warnings", "text", "Their sentences", private=True),
)

TABLES: dict[str, tuple[Variable, ...]] = {
    "ears": (
        Variable("uid", "text", "The exam's identity on any appliance", private=True),
        *_KEY,
        *_OF_EXAM,
        *_OF_EAR,
    ),
    "thresholds": (
        *_KEY,
        Variable("conduction", "text", "air or bone"),
        Variable("freq_hz", "integer", "The tone's frequency"),
        Variable(
            "level_db_hl", "number", "The threshold, or for no_response the highest level tried, if known"
        ),
        Variable("status", "text", "threshold, no_response or at_or_below"),
        Variable("masked", "boolean", "The other ear was masked"),
    ),
    "trials": (
        *_KEY,
        Variable("number", "integer", "The question's place in the exam"),
        Variable("stage", "text", "audiogram, bone, ten, screen, edge or ptc"),
        Variable("purpose", "text", "scored, catch (no tone), practice, check (a tone in quiet) or easy"),
        Variable("counted", "boolean", "False after a lapse or a sudden noise, or if its stage was repeated"),
        Variable("tone_hz", "number", "The tone's frequency. Empty in a catch trial"),
        Variable("tone_db_hl", "number", "The tone's level"),
        Variable("masker_hz", "number", "The centre of the narrow noise, if there was one"),
        Variable("masker_width_hz", "number", "Its width"),
        Variable("masker_db_spl", "number", "Its level"),
        Variable("ten_db_hl", "number", "The level in one ERB of the threshold-equalising noise, if any"),
        Variable("ten_low_hz", "number", "The low end of its band"),
        Variable("ten_high_hz", "number", "The high end of its band"),
        Variable("other_ear_db_spl", "number", "The noise in the other ear, if any"),
        Variable("heard", "boolean", "The answer was yes"),
        Variable(
            "predicted_yes", "number", "The chance of a yes that the belief about the ear gave beforehand"
        ),
        Variable("response_s", "number", "From the sound's end to the answer"),
        Variable("room_dba", "number", "By the microphone, during the judged sound"),
        Variable("answered_by", "text", "patient or technician"),
        Variable("elapsed_s", "number", "From the exam's start to the answer. Empty if no time was stored"),
        Variable("at", "time", "When it was answered, by the appliance's clock (ISO 8601)", private=True),
    ),
    "map": (
        *_KEY,
        Variable("low_hz", "integer", "Where this stretch of the cochlea starts"),
        Variable("high_hz", "integer", "Where it ends"),
        Variable("state", "text", "alive, dead or unknown"),
        Variable("why", "text", "Why unknown: edge, ceiling, other_ear, answers, unreliable or not_tested"),
    ),
    "ten": (
        *_KEY,
        Variable("freq_hz", "integer", "The tone's frequency in the clinical TEN(HL) test"),
        Variable("quiet_db_hl", "number", "The threshold in quiet"),
        Variable("ten_db_hl", "number", "The noise's level in one ERB"),
        Variable("masked_db_hl", "number", "The threshold in the noise"),
        Variable(
            "masked_above_db_hl", "number", "The loudest tone missed, where that lay beyond the ceiling"
        ),
        Variable("verdict", "text", "dead, not_dead or inconclusive"),
        Variable("note", "text", "Why a row is inconclusive", private=True),
    ),
}

_cell = lru_cache(maxsize=4096, typed=True)(csv_cell)


class StudyTables:
    """The named tables, which wait in `scratch`. `codes` has what pseudonymising replaced, by column."""

    def __init__(
        self, names: Iterable[str], records: Iterable[ExamRecord], scratch: IO[bytes], pseudonymise: bool
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.codes: dict[str, dict[str, str]] = {name: {} for name in ("exam", *_CODED)}
        self._scratch, self._pseudonymise = scratch, pseudonymise
        self._pieces: dict[str, list[tuple[str, int, int]]] = {name: [] for name in names}
        self._methods: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self._exams: Counter[str] = Counter()
        self._first_days: dict[str, date] = {}
        self._picks = {}
        self._keep(DICTIONARY, [("table", "column", "type", "unit", "meaning")])
        for table, every in TABLES.items():
            columns = [column for column in every if not (pseudonymise and column.private)]
            self._picks[table] = itemgetter(*(column.name for column in columns))
            self._keep(table, [[column.name for column in columns]])
            self._keep(
                DICTIONARY, ((f"{table}.csv", c.name, c.kind, _unit(c.name), c.meaning) for c in columns)
            )
        for record in records:
            self._add(record)

    def table(self, name: str) -> Iterator[bytes]:
        for _, start, size in sorted(self._pieces[name]):
            self._scratch.seek(start)
            yield self._scratch.read(size)

    def key(self) -> bytes:
        rows = [(name, code, was) for name, own in self.codes.items() for was, code in own.items()]
        return csv_file([("column", "code", "stands_for"), *rows])

    def _keep(self, table: str, rows: Iterable[Iterable[object]], order: str = "") -> None:
        if table in self._pieces:
            start = self._scratch.tell()
            self._pieces[table].append((order, start, self._scratch.write(csv_text(rows).encode())))

    def _add(self, record: ExamRecord) -> None:
        """An exam's place would give away its number, so pseudonymised exams go by their patients' codes."""
        self.counts.update(exams=1, void=record.void, simulated=record.simulated)
        exam, order = record.exam, ""
        if self._pseudonymise:  # A count of all exams would often be the number on the patient's report.
            self._exams[record.patient] += 1
            order = self._coded("patient", record.patient)
            exam = self.codes["exam"][record.exam] = f"{order}-{self._exams[record.patient]}"
        for ear in (ear for ear in EARS if ear in record.ears):
            key: Values = {"exam": exam, "ear": ear, "void": record.void, "simulated": record.simulated}
            for table, rows in self._rows(record, ear, record.ears[ear]).items():
                self._keep(table, (map(_cell, self._picks[table](row | key)) for row in rows), order)

    def _rows(self, record: ExamRecord, ear: Ear, result: EarResult) -> dict[str, Iterable[Values]]:
        started = moment(record.started_at)
        points = {"air": result.audiogram, "bone": result.bone}
        return {
            "ears": [self._ear(record, ear, result, started)],
            "thresholds": (asdict(point) | {"conduction": by} for by in points for point in points[by]),
            "trials": (asdict(row) | {"elapsed_s": _elapsed_s(started, row.at)} for row in result.trials),
            "map": map(asdict, result.map),
            "ten": map(asdict, result.ten),
        }

    def _ear(self, record: ExamRecord, ear: Ear, result: EarResult, started: datetime | None) -> Values:
        methods = self._methods[record.patient, ear, record.study, record.visit]
        if not record.void:
            methods.append(record.method)
        day = started and started.date()
        warnings = (*record.warnings, *result.warnings, *result.deviations)
        amendments = (f"{a.kind} by {a.by or 'nobody named'}: {a.text}" for a in record.amendments)
        made: Values = {
            **{name: self._coded(name, getattr(record, name)) for name in _CODED},
            "uid": record.uid,
            "repeat": None if record.void else len(methods),
            "first_method": None if record.void else methods[0],
            "day": day and (day - self._first_days.setdefault(record.patient, day)).days,
            "tests": " ".join(record.tests),
            "ears_tested": len(record.ears),
            "amendments": " | ".join(amendments),
            "questions": len(result.trials),
            "warning_count": len(warnings),
            "warnings": " ".join(warnings),
        }
        for source, columns in ((record, _OF_EXAM), (result, _OF_EAR)):
            made |= {c.name: _field(source, c.field or c.name) for c in columns if c.name not in made}
        return made

    def _coded(self, column: str, text: str) -> str:
        """Codes are random, so that they tell no order, and no list of IDs can be tried against them."""
        if not self._pseudonymise or not text:
            return text
        codes = self.codes[column]
        if text not in codes:
            letters = "".join(secrets.choice(string.ascii_lowercase) for _ in range(_CODE_LETTERS))
            codes[text] = letters if column == "patient" else f"{column}-{letters}"
        return codes[text]


def _elapsed_s(started: datetime | None, at: str) -> float | None:
    return (answered - started).total_seconds() if started and (answered := moment(at)) else None


def _unit(name: str) -> str:
    return next((unit for ending, unit in _UNITS.items() if name.endswith(ending)), "")


def _field(value: object, path: str) -> object:
    outer, _, inner = path.partition(".")
    value = getattr(value, outer)
    return getattr(value, inner) if inner and value is not None else value
