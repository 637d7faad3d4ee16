"""One simulated exam of a cohort, marked against the truth by its record and the sounds played."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from dsp.dose import daily_fraction
from dsp.scales import REFERENCE_PA, Floats, to_cam
from dsp.sound import Sound, silence
from dsp.stimuli import EARS, RAMP_S
from dsp.synthesis import pulse
from edgetone import Policy, Priors
from edgetone.records.audiogram import Audiograms
from edgetone.records.request import Method
from edgetone.records.result import CLEAR_OUTCOMES, DEAD_OUTCOMES, EarResult, Estimate, ExamRecord, Outcome
from edgetone.sounds.steps import Answered, Entry, Previewed
from edgetone_lab.cohorts import Case, LossShape, Trouble, make_case, surveyed_case
from edgetone_lab.simulate import Observer, run_exam, shared_renderer
from firmware_app.listeners import at_the_ears
from firmware_app.listeners.heard import BAND_HZ
from firmware_app.listeners.patient import Family, SimulatedEar

Grade = Literal["right", "undecided", "cleared", "called_dead", "misplaced"]
"""The last three are wrong: a dead ear cleared, a live one called dead, and the wrong kind of dead region."""

_RAMPS_S = 2 * 5 / 8 * RAMP_S  # a Hann ramp holds 3/8 of the energy of its length


@dataclass(frozen=True)
class Job:
    """With `measured`, the exam starts from no audiogram at all. A surveyed `person` stands in place of
    the `kind`, and a `measured_ear` gives it that ear's loss and filters."""

    kind: LossShape
    seed: int
    number: int
    method: Method = "robust"
    measured: bool = False
    trouble: Trouble | None = None
    repeat: int = 0
    families: tuple[Family, ...] = ("roex", "chen")
    person: Audiograms | None = None
    measured_ear: SimulatedEar | None = None
    priors: Priors | None = None
    policy: Policy | None = None

    @property
    def exam_seed(self) -> int:
        return int(np.random.SeedSequence([self.seed, self.number, self.repeat]).generate_state(1)[0])

    @cached_property
    def case(self) -> Case:
        if self.person:
            return surveyed_case(self.person, self.seed, self.number)
        return make_case(self.kind, self.seed, self.number, self.families, self.trouble, self.measured_ear)

    def run(self, observe: Observer | None = None, **changes: object) -> ExamRecord:
        """`changes` are to the exam's request."""
        request = replace(self.case.request(self.method, self.measured), **changes)
        listener = self.case.listener(self.repeat)
        return run_exam(request, listener, self.exam_seed, observe, self.priors, self.policy)


class EdgeError(Struct, frozen=True, array_like=True):
    error_cam: float
    width_cam: float
    held: bool


class Marked(Struct, frozen=True, omit_defaults=True):
    """`group` is the shape, the trouble or "person". `edges` has each edge that is both true and found.

    `false_alive_cam` is how much of the dead stretch the map calls alive, and `false_dead_cam` the reverse.
    `questions` leaves out the audiogram's, and `minutes` nothing.
    """

    group: str
    number: int
    family: Family
    dead: bool
    outcome: Outcome | None
    grade: Grade
    questions: int
    minutes: float
    dose_percent: float
    method: Method = "robust"
    edges: tuple[EdgeError, ...] = ()
    false_alive_cam: float = 0.0
    false_dead_cam: float = 0.0


def mark(job: Job) -> Marked:
    case, entries = job.case, list[Entry]()
    record = job.run(lambda _, entry: entries.append(entry))
    result = record.ears["right"]
    pairs = [(each.start, case.edge_hz) for each in result.regions]
    pairs += [(each.end, case.upper_edge_hz) for each in result.regions]
    false_alive_cam, false_dead_cam = map_errors_cam(case, result)
    return Marked(
        "person" if job.measured_ear else job.trouble or job.kind,
        job.number,
        case.family,
        bool(case.ears["right"].dead_hz),
        result.outcome,
        grade(case, result),
        sum(row.stage != "audiogram" for row in result.trials),
        round(record.duration_s / 60, 2),
        round(dose_percent(entries), 3),
        job.method,
        tuple(_error(found, true_hz) for found, true_hz in pairs if found and true_hz),
        round(false_alive_cam, 2),
        round(false_dead_cam, 2),
    )


def grade(case: Case, result: EarResult) -> Grade:
    true = [(start_hz > 0, end_hz < np.inf) for start_hz, end_hz in case.ears["right"].dead_hz]
    if result.outcome in CLEAR_OUTCOMES:
        return "cleared" if true else "right"
    if result.outcome not in DEAD_OUTCOMES:
        return "undecided"
    if not true:
        return "called_dead"
    return "right" if [(bool(each.start), bool(each.end)) for each in result.regions] == true else "misplaced"


def map_errors_cam(case: Case, result: EarResult) -> tuple[float, float]:
    dead_cam = to_cam(case.ears["right"].dead_hz)
    false_cam = {"alive": 0.0, "dead": 0.0, "unknown": 0.0}
    for stretch in result.map:
        low, high = to_cam([stretch.low_hz, stretch.high_hz]).tolist()
        truly_dead = float(sum(max(0.0, min(high, end) - max(low, start)) for start, end in dead_cam))
        false_cam[stretch.state] += high - low - truly_dead if stretch.state == "dead" else truly_dead
    return false_cam["alive"], false_cam["dead"]


def _error(found: Estimate, true_hz: float) -> EdgeError:
    estimate, low, high, true = to_cam([found.estimate_hz, found.low_hz, found.high_hz, true_hz]).tolist()
    return EdgeError(round(estimate - true, 3), round(high - low, 3), low <= true <= high)


def dose_percent(entries: list[Entry]) -> float:
    """Of the daily limit, in the more exposed ear. A question's is taken from its spectrum."""
    fraction = dict.fromkeys(EARS, 0.0)
    for entry in entries:
        if isinstance(entry, Previewed):
            swell = shared_renderer().swell(entry.preview.swell, np.random.default_rng(0))
            fraction = {ear: fraction[ear] + more for ear, more in daily_fraction(swell).items()}
        elif isinstance(entry, Answered):
            for interval in entry.question.trial.intervals:
                for ear, sound in at_the_ears(entry.question.trial.ear, interval).items():
                    tone = sound.tone_power * np.interp(sound.tone_hz, BAND_HZ, _dose_per_s())
                    noise = sound.noise_power @ _dose_per_s()
                    fraction[ear] += float(
                        tone * 3 * (interval.pulse_s - _RAMPS_S) + noise * (interval.duration_s - _RAMPS_S)
                    )
    return 100 * max(fraction.values())


@cache
def _dose_per_s() -> Floats:
    """What the appliance books for a second at 0 dB SPL in each band."""

    def booked(freq_hz: float) -> float:
        wave = pulse(freq_hz, 0.1)
        sound = Sound(np.outer(wave * REFERENCE_PA / np.sqrt(np.mean(wave**2)), [1, 1]), silence(len(wave)))
        return daily_fraction(sound)["right"] / sound.duration_s

    return np.array([booked(freq_hz) for freq_hz in BAND_HZ])
