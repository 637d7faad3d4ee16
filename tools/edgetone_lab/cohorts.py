"""Seeded simulated patients, each with the audiogram that a clinic would have measured and the truth.

The right ear is the one under test. Spreads, false alarms and the steep ears' edges span what the paper met
in its 14 ears. The other ranges are our reading of clinical audiograms, set before any method met them.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, get_args

import numpy as np
from numpy.random import Generator

from dsp.scales import to_cam, to_hz
from dsp.stimuli import Ear
from edgetone.records.audiogram import STANDARD_FREQS_HZ, Audiogram, Audiograms, Point
from edgetone.records.request import ExamRequest, Method
from edgetone_lab.people.cochleae import with_fitted_filters
from firmware_app.listeners import DirectListener
from firmware_app.listeners.patient import Family, Habits, SimulatedEar, SimulatedPatient
from firmware_app.listeners.simple import EarphonesOff, Guesser, GuessesAtFirst, SwappedButtons

LossShape = Literal[
    "paper", "dead", "cross", "live", "severe_dead", "low_dead", "two_edged", "mixed_dead", "mixed_dead_bone",
    "rising", "severe", "notched", "mild", "mixed", "mixed_bone", "cross_live", "island",
]  # fmt: skip
"""`paper` is dead and obeys the paper's own model. `dead` and `live` are steep. In the `cross` shapes the
other ear is normal and the skull lets much through; otherwise its cochlea is alike. The `bone` shapes come
with bone thresholds. A shape's place in this list is part of its seed."""

Trouble = Literal[
    "drowsy", "tiring", "tinnitus", "beats", "confused", "erratic",
    "always_yes", "always_no", "coin", "swapped", "earphones_off",
    "confused_seldom", "confused_by_some", "erratic_in_noise", "guesses_at_first", "wrong_audiogram",
]  # fmt: skip

SHAPES: tuple[LossShape, ...] = get_args(LossShape)
TUNING_FAMILIES: tuple[Family, ...] = ("roex", "chen", "gammachirp")
SET_ASIDE: tuple[Family, ...] = ("drnl",)
YES_RATES: dict[Trouble, float] = {"always_yes": 1.0, "always_no": 0.0, "coin": 0.5}

_GUESSES = 40
_AUDIOMETER_SD_DB = 3.0
_AIR_LIMITS_DB_HL = dict.fromkeys(STANDARD_FREQS_HZ, 110.0)
_BONE_LIMITS_DB_HL = {250: 45.0, 500: 60.0, 1000: 70.0, 2000: 70.0, 4000: 70.0}  # a usual vibrator's reach
_FINE_LIMITS_DB_HL = {round(250 * 2 ** (step / 12)): 110.0 for step in range(61)}
_UNHEARD_DB_HL = 125.0
_ATTENUATION_DB = (45, 70)  # through the skull, under supra-aural earphones
_MEAN_QUESTIONS_TO_A_MISHAP = 21  # so that three in four come before a live ear would be cleared


@dataclass(frozen=True)
class Case:
    ears: dict[Ear, SimulatedEar]
    habits: Habits
    interaural_attenuation_db: float
    audiograms: Audiograms
    seed: tuple[int, ...]
    bone: Audiograms = field(default_factory=dict)
    trouble: Trouble | None = None

    @property
    def edge_hz(self) -> float | None:
        return self.ears["right"].edge_hz

    @property
    def upper_edge_hz(self) -> float | None:
        return self.ears["right"].upper_edge_hz

    @property
    def family(self) -> Family:
        return self.ears["right"].cochlea

    def request(self, method: Method = "robust", measured: bool = False) -> ExamRequest:
        """With `measured`, the exam starts from no audiogram at all."""
        air, bone = ({}, {}) if measured else (self.audiograms, self.bone)
        return ExamRequest("simulated", ("right",), method, audiograms=air, bone=bone)

    def patient(self, run: int = 0) -> SimulatedPatient:
        """Each run has luck of its own."""
        rng = np.random.default_rng([*self.seed, run])
        return SimulatedPatient(self.ears, self.habits, rng, self.interaural_attenuation_db)

    def listener(self, run: int = 0) -> DirectListener:
        """The patient, with whatever befalls them."""
        rng = np.random.default_rng([*self.seed, run, 1])
        if self.trouble in YES_RATES:
            return Guesser(YES_RATES[self.trouble], rng)
        if self.trouble == "guesses_at_first":
            return GuessesAtFirst(self.patient(run), _GUESSES, rng)
        mishap_after = int(rng.exponential(_MEAN_QUESTIONS_TO_A_MISHAP))
        if self.trouble == "earphones_off":
            return EarphonesOff(self.patient(run), mishap_after)
        if self.trouble == "swapped":
            return SwappedButtons(self.patient(run), mishap_after if rng.random() < 0.5 else 0)
        return self.patient(run)


def make_case(
    shape: LossShape,
    seed: int,
    number: int,
    families: Sequence[Family] = TUNING_FAMILIES,
    trouble: Trouble | None = None,
    person: SimulatedEar | None = None,
) -> Case:
    """The families take turns by `number`. A trouble changes the listener and leaves the ear as it was.

    A `person` is a measured ear, which keeps its own loss and filters and is given the shape's edges.
    """
    key = (seed, SHAPES.index(shape), number)
    rng = np.random.default_rng(key)
    if shape == "paper":
        ear = replace(_steep_dead(rng), ohc_share=rng.uniform(0.3, 1.0), edge_only=True)
        ear = replace(ear, loss_db={f: max(level, 30.0) for f, level in ear.loss_db.items()})
        # The paper measured a continuous audiogram. Below the edge that is the loss of each place.
        truth = SimulatedPatient({"right": replace(ear, edge_only=False)}, Habits(), rng)
        return Case(
            {"right": ear}, Habits(), 80.0, {"right": _measure(truth, "right", _FINE_LIMITS_DB_HL)}, key
        )

    ear = other = _varied(_EARS[shape](rng), families[number % len(families)], rng)
    if person:
        ear = other = _as_measured(replace(ear, loss_db=person.loss_db, filters=person.filters), rng)
    if crossed := shape.startswith("cross"):
        other = SimulatedEar({1000: rng.uniform(0, 15)}, cochlea="roex" if ear.filters else ear.cochlea)
    elif ear.conductive_db and rng.random() < 0.5:
        other = replace(ear, conductive_db=None)
    attenuation_db = rng.uniform(40, 50) if crossed else rng.uniform(*_ATTENUATION_DB)
    case = Case({"right": ear, "left": other}, draw_habits(rng), attenuation_db, {}, key)
    truth = case.patient()
    air = {side: _measure(truth, side, _AIR_LIMITS_DB_HL, rng) for side in case.ears}
    bone = {
        side: _measure(truth, side, _BONE_LIMITS_DB_HL, rng, bone=True)
        for side in case.ears
        if shape.endswith("bone")
    }
    if trouble == "wrong_audiogram":  # of a dead ear if this one lives, and the reverse
        air["right"] = make_case("live" if ear.dead_hz else "dead", seed + 1, number, families).audiograms[
            "right"
        ]
    return replace(case, audiograms=air, bone=bone, habits=_troubled(case, trouble, rng), trouble=trouble)


def surveyed_case(audiograms: Audiograms, seed: int, number: int) -> Case:
    """A real person's thresholds, on cochleae with that loss and no dead region."""
    key = (seed, 16, number)
    rng = np.random.default_rng(key)
    family = TUNING_FAMILIES[number % len(TUNING_FAMILIES)]
    ears = {side: _varied(SimulatedEar(true_levels(each)), family, rng) for side, each in audiograms.items()}
    return Case(ears, draw_habits(rng), rng.uniform(*_ATTENUATION_DB), audiograms, key)


def true_levels(points: Audiogram) -> dict[float, float]:
    return {p.freq_hz: _UNHEARD_DB_HL if p.status == "no_response" else p.stated_db_hl for p in points}


def measured_case(case: Case) -> Case:
    """With the audiograms that a clinic would now measure."""
    truth, rng = case.patient(), np.random.default_rng(case.seed)
    return replace(
        case, audiograms={side: _measure(truth, side, _AIR_LIMITS_DB_HL, rng) for side in case.ears}
    )


def draw_habits(rng: Generator) -> Habits:
    spread_db = (
        rng.uniform(8, 12) if rng.random() < 3 / 14 else float(np.clip(rng.lognormal(1.15, 0.3), 1.9, 5.8))
    )
    false_alarm_rate = rng.uniform(0.10, 0.17) if rng.random() < 2 / 14 else rng.uniform(0, 0.025)
    return Habits(spread_db, false_alarm_rate, rng.uniform(0, 0.025))


def _troubled(case: Case, trouble: Trouble | None, rng: Generator) -> Habits:
    habits = case.habits
    match trouble:
        case "drowsy":
            return replace(
                habits,
                spell_rate=rng.uniform(0.02, 0.06),
                spell_questions=rng.uniform(4, 10),
                spell_yes_rate=rng.choice([0.0, 0.2, 0.5]),
            )
        case "tiring":
            return replace(habits, tiring_db=rng.uniform(4, 10))
        case "tinnitus":  # Its pitch tends to lie in the loss, a little beyond any edge.
            pitch_hz = case.edge_hz * rng.uniform(1, 1.6) if case.edge_hz else _log_uniform(rng, 1500, 6000)
            return replace(habits, tinnitus_hz=pitch_hz, tinnitus_rate=rng.uniform(0.2, 0.5))
        case "beats":
            return replace(habits, beats_db=rng.uniform(5, 15))
        case "confused":
            return replace(habits, confusion_rate=0.5)
        case "confused_seldom":
            return replace(habits, confusion_rate=0.2)
        case "confused_by_some":
            return replace(
                habits, confusion_rate=0.5, confused_by=rng.choice(["narrow", "wide", "low", "high"])
            )
        case "erratic_in_noise":
            return replace(habits, spread_in_noise_db=25.0)
        case "erratic":
            return replace(habits, spread_db=25.0)
    return habits


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _steep_dead(rng: Generator, worst_db: float = 62) -> SimulatedEar:
    edge_hz, at_edge_db = _log_uniform(rng, 500, 3300), rng.uniform(15, worst_db)
    low_db = rng.uniform(5, min(at_edge_db, 45))
    return SimulatedEar({edge_hz / 2 ** rng.uniform(0.7, 2): low_db, edge_hz: at_edge_db}, edge_hz)


def _severe_dead(rng: Generator) -> SimulatedEar:
    edge_hz, at_edge_db = _log_uniform(rng, 500, 1800), rng.uniform(62, 85)
    return SimulatedEar({250: at_edge_db - rng.uniform(0, 20), edge_hz: at_edge_db}, edge_hz)


def _low_dead(rng: Generator) -> SimulatedEar:
    edge_hz, at_edge_db = _log_uniform(rng, 500, 2000), rng.uniform(20, 60)
    loss_db = {edge_hz: at_edge_db, edge_hz * 2 ** rng.uniform(0.7, 2): rng.uniform(5, at_edge_db + 10)}
    return SimulatedEar(loss_db, upper_edge_hz=edge_hz)


def _two_edged(rng: Generator) -> SimulatedEar:
    low_hz = _log_uniform(rng, 600, 2200)
    high_hz = float(to_hz(rng.uniform(to_cam(low_hz) + 5, min(to_cam(low_hz) + 14, to_cam(6000)))))
    low_db, high_db = rng.uniform(20, 60, 2)
    loss_db = {
        low_hz / 2 ** rng.uniform(0.7, 2): rng.uniform(5, min(low_db, 45)),
        low_hz: low_db,
        high_hz: high_db,
        high_hz * 2 ** rng.uniform(0.7, 1.5): rng.uniform(10, high_db + 10),
    }
    return SimulatedEar(loss_db, low_hz, upper_edge_hz=high_hz)


def _island(rng: Generator) -> SimulatedEar:
    low_hz = _log_uniform(rng, 500, 1500)
    high_hz = float(to_hz(to_cam(low_hz) + rng.uniform(3.5, 10)))
    low_db = rng.uniform(25, 62)
    return SimulatedEar(
        {low_hz: low_db, high_hz: low_db + rng.uniform(-10, 10)}, high_hz, upper_edge_hz=low_hz
    )


def _steep(rng: Generator, top_db: tuple[float, float] = (75, 95)) -> SimulatedEar:
    f65_hz, slope_db = _log_uniform(rng, 700, 3800), rng.uniform(20, 55)
    levels_db = rng.uniform(5, 40), rng.uniform(*top_db)
    return SimulatedEar({f65_hz * 2 ** ((level - 65) / slope_db): level for level in levels_db})


def _rising(rng: Generator) -> SimulatedEar:
    knee_hz = _log_uniform(rng, 250, 1000)
    return SimulatedEar(
        {knee_hz: rng.uniform(55, 80), knee_hz * 2 ** rng.uniform(1, 2.5): rng.uniform(10, 40)}
    )


def _severe(rng: Generator) -> SimulatedEar:
    level_db = rng.uniform(68, 85)
    return SimulatedEar({freq_hz: level_db + rng.uniform(-7, 7) for freq_hz in (250, 1000, 4000)})


def _notched(rng: Generator) -> SimulatedEar:
    """From a cookie bite around 1 kHz to a noise notch at 4."""
    centre_hz = _log_uniform(rng, 900, 4200)
    sides = {centre_hz * 2 ** (side * rng.uniform(0.8, 1.8)): rng.uniform(10, 40) for side in (-1, 1)}
    return SimulatedEar(sides | {centre_hz: rng.uniform(55, 80)})


def _mild(rng: Generator) -> SimulatedEar:
    return SimulatedEar({500: rng.uniform(5, 30), 6000: rng.uniform(25, 50)})


def _behind_a_gap(ear: SimulatedEar, rng: Generator) -> SimulatedEar:
    """An air-bone gap is usually widest at low frequencies."""
    gap_db = rng.uniform(20, 45)
    return replace(ear, conductive_db={500: gap_db, 3000: gap_db * rng.uniform(0.5, 1)})


def _mixed(rng: Generator) -> SimulatedEar:
    return _behind_a_gap(_steep(rng, (45, 75)), rng)


def _mixed_dead(rng: Generator) -> SimulatedEar:
    return _behind_a_gap(_steep_dead(rng, 50), rng)


_EARS: dict[LossShape, Callable[[Generator], SimulatedEar]] = {
    "dead": _steep_dead,
    "cross": _steep_dead,
    "severe_dead": _severe_dead,
    "low_dead": _low_dead,
    "two_edged": _two_edged,
    "island": _island,
    "mixed_dead": _mixed_dead,
    "mixed_dead_bone": _mixed_dead,
    "live": _steep,
    "cross_live": _steep,
    "rising": _rising,
    "severe": _severe,
    "notched": _notched,
    "mild": _mild,
    "mixed": _mixed,
    "mixed_bone": _mixed,
}


def _varied(ear: SimulatedEar, family: Family, rng: Generator) -> SimulatedEar:
    """Chen's model has a threshold ratio of its own, near -2 dB, to which the efficiency is added."""
    ear = replace(
        ear,
        cochlea=family,
        ohc_share=rng.uniform(0.5, 0.95),
        efficiency_db=rng.normal(1, 2.5) if family == "chen" else rng.normal(-1, 3),
        lower_factor=rng.lognormal(0, 0.3),
        upper_factor=rng.lognormal(0, 0.2),
        rule="A" if rng.random() < 0.5 else "B",
        ripple_db={float(cam): rng.normal(0, 1.5) for cam in np.arange(rng.uniform(0, 3), 40, 3)},
        powers_add=bool(rng.random() < 0.5),
    )
    return _as_measured(with_fitted_filters(ear, rng), rng) if family == "measured" else ear


def _as_measured(ear: SimulatedEar, rng: Generator) -> SimulatedEar:
    """No curve shows the tails, so they are drawn. A tone in TEN is heard about 1 dB over it."""
    tail_db = _log_uniform(rng, 20, 80)
    filters = {hz: each._replace(tail_db_an_octave=tail_db) for hz, each in (ear.filters or {}).items()}
    return replace(ear, cochlea="measured", filters=filters, efficiency_db=rng.normal(1, 2.5))


def _measure(
    patient: SimulatedPatient,
    ear: Ear,
    limits_db_hl: dict[int, float],
    rng: Generator | None = None,
    bone: bool = False,
) -> Audiogram:
    """With a generator, as an audiometrist would record it: with error, and in steps of 5 dB."""
    points = []
    for freq_hz, limit_db_hl in limits_db_hl.items():
        level_db_hl = patient.threshold_db_hl(ear, freq_hz, bone)
        if rng:
            level_db_hl = max(-10.0, 5.0 * round(rng.normal(level_db_hl, _AUDIOMETER_SD_DB) / 5))
        heard = level_db_hl <= limit_db_hl
        points.append(Point(freq_hz, level_db_hl) if heard else Point(freq_hz, limit_db_hl, "no_response"))
    return tuple(points)
