"""Seeded simulated patients, each with the audiogram that a clinic would have measured and the truth.

Half have the cochlea of Chen et al. (2011) and half a roex cochlea with slopes of its own, so none is the
model that the appliance fits. The right ear is the one under test. Spreads, false alarms and edges span
what the paper met in its 14 ears.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from dsp.stimuli import Ear
from firmware_app.listeners.patient import Habits, Patient, SimulatedEar
from firmware_app.records.audiogram import STANDARD_FREQS_HZ, Audiogram, Audiograms, Point

Kind = Literal["paper", "dead", "cross", "live"]
"""`paper`: dead, and obeying the paper's own model. `dead`: the other ear is alike. `cross`: the other ear
is normal, and the skull lets much through. `live`: a steep loss with no dead region."""

KINDS: tuple[Kind, ...] = ("paper", "dead", "cross", "live")

_AUDIOMETER_LIMIT_DB_HL = 110.0
_AUDIOMETER_SD_DB = 3.0
_FINE_FREQS_HZ = tuple(round(250 * 2 ** (step / 12)) for step in range(61))


@dataclass(frozen=True)
class Case:
    ears: dict[Ear, SimulatedEar]
    habits: Habits
    interaural_attenuation_db: float
    audiograms: Audiograms
    seed: tuple[int, ...]

    @property
    def edge_hz(self) -> float | None:
        return self.ears["right"].edge_hz

    def patient(self, run: int = 0) -> Patient:
        """Each run has luck of its own."""
        rng = np.random.default_rng([*self.seed, run])
        return Patient(self.ears, self.habits, rng, self.interaural_attenuation_db)


def make_case(kind: Kind, seed: int, number: int) -> Case:
    key = (seed, KINDS.index(kind), number)
    rng = np.random.default_rng(key)
    if kind == "paper":
        ear = replace(_dead_ear(rng), ohc_share=rng.uniform(0.3, 1.0), edge_only=True)
        ear = replace(ear, loss_db={f: max(level, 30.0) for f, level in ear.loss_db.items()})
        case = Case({"right": ear}, Habits(), 80.0, {}, key)
        # The paper measured a continuous audiogram. Below the edge that is the loss of each place.
        truth = Patient({"right": replace(ear, edge_only=False)}, case.habits, rng)
        return replace(case, audiograms={"right": _audiogram(truth, "right", _FINE_FREQS_HZ, None)})

    ear = _varied(_live_ear(rng) if kind == "live" else _dead_ear(rng), number, rng)
    other = SimulatedEar({1000: rng.uniform(0, 15)}, cochlea=ear.cochlea) if kind == "cross" else ear
    attenuation_db = rng.uniform(40, 50) if kind == "cross" else rng.uniform(45, 70)
    case = Case({"right": ear, "left": other}, draw_habits(rng), attenuation_db, {}, key)
    truth = case.patient()
    return replace(
        case, audiograms={side: _audiogram(truth, side, STANDARD_FREQS_HZ, rng) for side in case.ears}
    )


def _dead_ear(rng: np.random.Generator) -> SimulatedEar:
    edge_hz = float(np.exp(rng.uniform(np.log(500), np.log(3300))))
    at_edge_db = rng.uniform(15, 62)
    low_db = rng.uniform(5, min(at_edge_db, 45))
    return SimulatedEar({edge_hz / 2 ** rng.uniform(0.7, 2): low_db, edge_hz: at_edge_db}, edge_hz)


def _live_ear(rng: np.random.Generator) -> SimulatedEar:
    f65_hz = float(np.exp(rng.uniform(np.log(700), np.log(3800))))
    slope_db, low_db, top_db = rng.uniform(20, 55), rng.uniform(5, 40), rng.uniform(75, 95)
    return SimulatedEar({f65_hz * 2 ** ((level - 65) / slope_db): level for level in (low_db, top_db)})


def _varied(ear: SimulatedEar, number: int, rng: np.random.Generator) -> SimulatedEar:
    chen = number % 2 == 1
    return replace(
        ear,
        cochlea="chen" if chen else "roex",
        ohc_share=rng.uniform(0.5, 0.95),
        efficiency_db=rng.normal(1, 2.5) if chen else rng.normal(-1, 3),
        lower_factor=rng.lognormal(0, 0.3),
        upper_factor=rng.lognormal(0, 0.2),
        rule="A" if rng.random() < 0.5 else "B",
        ripple_db={float(cam): rng.normal(0, 1.5) for cam in np.arange(rng.uniform(0, 3), 40, 3)},
        powers_add=bool(rng.random() < 0.5),
    )


def draw_habits(rng: np.random.Generator) -> Habits:
    spread_db = (
        rng.uniform(8, 12) if rng.random() < 3 / 14 else float(np.clip(rng.lognormal(1.15, 0.3), 1.9, 5.8))
    )
    false_alarm_rate = rng.uniform(0.10, 0.17) if rng.random() < 2 / 14 else rng.uniform(0, 0.025)
    return Habits(spread_db, false_alarm_rate, rng.uniform(0, 0.025))


def _audiogram(
    patient: Patient, ear: Ear, freqs_hz: tuple[int, ...], rng: np.random.Generator | None
) -> Audiogram:
    """With a generator, as an audiometrist would record it: with error, and in steps of 5 dB."""
    points = []
    for freq_hz in freqs_hz:
        level_db_hl = patient.threshold_db_hl(ear, freq_hz)
        if rng:
            level_db_hl = max(-10.0, 5.0 * round(rng.normal(level_db_hl, _AUDIOMETER_SD_DB) / 5))
        heard = level_db_hl <= _AUDIOMETER_LIMIT_DB_HL
        points.append(
            Point(freq_hz, level_db_hl) if heard else Point(freq_hz, _AUDIOMETER_LIMIT_DB_HL, "no_response")
        )
    return tuple(points)
