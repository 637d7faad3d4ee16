"""An exam as it is shown, stored and exported. The same types describe one that is still running.

Stored results are decoded with these types, so a field added later needs a default.
"""

from typing import TYPE_CHECKING, Any, Literal, Self

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, force_setattr

from dsp.stimuli import OTHER, Ceiling, Comfort, Ear
from edgetone.policy import Policy
from edgetone.priors import Priors
from edgetone.records.audiogram import Audiogram, Origin, ThresholdCurve
from edgetone.records.conduction import Conduction
from edgetone.records.request import DEFAULT_TESTS, Intake, Method, Test, Uncomfortable

if TYPE_CHECKING:
    from dsp.scales import Floats

Outcome = Literal[
    "dead_region", "apical_dead_region", "no_dead_region_found", "not_indicated", "untestable", "inconclusive"
]
CLEAR_OUTCOMES: tuple[Outcome, ...] = ("no_dead_region_found", "not_indicated")
DEAD_OUTCOMES: tuple[Outcome, ...] = ("dead_region", "apical_dead_region")
ExamState = Literal["running", "paused", "parked", "fault", "finished", "stopped"]

Task = Literal["tones", "tone_in_noise", "three_sounds", "tracking"]
"""What the patient has to do, and so which instructions apply."""

Purpose = Literal["scored", "catch", "practice", "check", "easy"]
"""`check` is a tone in quiet that shows the listener is there; `easy` is a scored trial meant to be heard."""

AnsweredBy = Literal["patient", "technician"]

OUTCOME_TITLES: dict[Outcome, str] = {
    "dead_region": "Dead region",
    "apical_dead_region": "Low-frequency dead region",
    "no_dead_region_found": "No dead region found",
    "not_indicated": "Screen not indicated",
    "untestable": "Untestable",
    "inconclusive": "Inconclusive",
}


def plain_number(scalar: Any) -> object:
    """An `enc_hook` for msgspec, which does not know the scalars that numpy's sums leave in a result."""
    return scalar.tolist()


encode = msgspec.json.Encoder(enc_hook=plain_number).encode


class Estimate(Struct, frozen=True):
    """A frequency with its 90% interval."""

    estimate_hz: int
    low_hz: int
    high_hz: int

    def rounded(self) -> "Estimate":
        """To the coarsest step that is within a quarter of the interval, which is rounded outward."""
        step = max(each for each in (10, 50, 100, 500) if each <= max((self.high_hz - self.low_hz) / 4, 10))
        return Estimate(
            round(self.estimate_hz / step) * step, self.low_hz // step * step, -(-self.high_hz // step) * step
        )


class Region(Struct, frozen=True):
    """A dead stretch. A side that runs off the map has no edge."""

    start: Estimate | None
    end: Estimate | None


class Curve(Struct, frozen=True):
    freq_hz: tuple[float, ...]
    values: tuple[float, ...]

    @classmethod
    def of(cls, freq_hz: "Floats", values: "Floats", digits: int) -> Self:
        return cls(tuple(freq_hz.round(1).tolist()), tuple(values.astype(float).round(digits).tolist()))


WhyUnknown = Literal["edge", "ceiling", "other_ear", "answers", "unreliable", "not_tested"]
"""Within an edge's interval; the sounds it takes are too loud; the other ear cannot be masked enough; the
answers leave it open; the answers cannot be trusted; no sound bore on it."""


class Stretch(Struct, frozen=True):
    """A part of an ear's map. Only an unknown one has a `why`."""

    low_hz: int
    high_hz: int
    state: Literal["alive", "dead", "unknown"]
    why: WhyUnknown | None = None


class TenRow(Struct, frozen=True):
    """The clinical TEN(HL) test at one frequency. A level that was not measured is None.

    `masked_above_db_hl` is the loudest tone missed, where the masked threshold lay beyond the ceiling.
    `note` says why a row is inconclusive.
    """

    freq_hz: int
    quiet_db_hl: float | None
    ten_db_hl: float | None
    masked_db_hl: float | None
    verdict: Literal["dead", "not_dead", "inconclusive"]
    masked_above_db_hl: float | None = None
    note: str = ""


class ScreenScore(Struct, frozen=True):
    """One run of the tone in TEN. `positive`: the noise hid the tone, as it does in a dead region."""

    freq_hz: int
    level_db_hl: float
    ten_db_hl: float
    hits: int
    tone_trials: int
    false_alarms: int
    catch_trials: int
    verdict: Literal["running", "passed", "positive", "unclear"]


class Search(Struct, frozen=True):
    """The edge search. It is evidence, not a finding: only `EarResult.edge` names an edge.

    `belief` is the probability of each edge frequency, in equal steps of Cam up to the signal.
    `tuning_curve` is the fitted masker level, in dB SPL, that just hides the signal.
    """

    signal_hz: int
    signal_db_hl: float
    signal_db_spl: float
    scored_trials: int
    belief: Curve
    tuning_curve: Curve


class Reliability(Struct, frozen=True):
    """`advice` is empty, or tells the technician what to do about the answers so far.

    The grade is `unknown` until the answers show that the patient listens, or that they do not.
    """

    grade: Literal["good", "fair", "poor", "unknown"] = "unknown"
    false_alarms: int = 0
    catch_trials: int = 0
    missed_easy: int = 0
    easy_trials: int = 0
    spread_db: float | None = None
    median_response_s: float | None = None
    retest_shift_db: float | None = None
    advice: str = ""


class PtcSweep(Struct, frozen=True):
    """`track` is the masker level in dB SPL at each reversal. A sweep that was repeated is not `used`."""

    direction: Literal["up", "down"]
    track: Curve
    used: bool


class Ptc(Struct, frozen=True):
    """A Fast PTC. `tip_hz` is the paper's reference estimate, or None when there is no clear tip."""

    signal_hz: int
    signal_db_hl: float
    signal_db_spl: float
    tip_hz: int | None
    moving_average_tip_hz: int | None
    quadratic_tip_hz: int | None
    note: str
    sweeps: tuple[PtcSweep, ...]


class TrialRow(Struct, frozen=True):
    """One question and its answer. The tone's columns are empty in a catch trial.

    A trial is not `counted` if a noise in the room spoilt it, the patient was not listening, or its stage was
    then repeated. The tone of the `bone` stage is the vibrator's. `predicted_yes` is the chance of a yes that
    the belief about the ear gave beforehand. `at` is when it was answered, by the appliance's clock.
    """

    number: int
    stage: Test
    purpose: Purpose
    tone_hz: float | None
    tone_db_hl: float | None
    masker_hz: float | None
    masker_db_spl: float | None
    ten_db_hl: float | None
    other_ear_db_spl: float | None
    heard: bool
    response_s: float
    answered_by: AnsweredBy
    counted: bool = True
    masker_width_hz: float | None = None
    ten_low_hz: float | None = None
    ten_high_hz: float | None = None
    predicted_yes: float | None = None
    at: str = ""
    room_dba: float | None = None


class EarResult(Struct, frozen=True):
    """`outcome` is None until the ear is done, and when only its audiogram was asked for.

    `regions` are the dead stretches from low to high. `edge` is where the highest starts, and `upper_edge`
    where it ends. `map` covers 250 to 8000 Hz.
    `published_edge_hz` is the cross-check: what the paper's model makes of the same answers.
    `deviations` lists where the exam had to depart from its method. A supplied audiogram that failed
    its check was `replaced` by a measured one. Up to 0.4.0, `worse_than_audiogram_db` said how far off it
    seemed.
    """

    audiogram: Audiogram = ()
    audiogram_source: Literal["supplied", "measured"] = "supplied"
    threshold_curve: ThresholdCurve | None = None
    outcome: Outcome | None = None
    reason: str = ""
    next_step: str = ""
    warnings: tuple[str, ...] = ()
    deviations: tuple[str, ...] = ()
    edge: Estimate | None = None
    fitting_limit: Estimate | None = None
    published_edge_hz: int | None = None
    screen: tuple[ScreenScore, ...] = ()
    search: Search | None = None
    ptc: Ptc | None = None
    reliability: Reliability = Reliability()
    trials: tuple[TrialRow, ...] = ()
    upper_edge: Estimate | None = None
    map: tuple[Stretch, ...] = ()
    ten: tuple[TenRow, ...] = ()
    bone: Audiogram = ()
    air_bone_gap: bool = False
    audiogram_origin: Origin | None = None
    worse_than_audiogram_db: float | None = None
    regions: tuple[Region, ...] = ()
    replaced: Audiogram = ()
    bone_source: Literal["supplied", "measured"] = "supplied"

    def __post_init__(self) -> None:
        """A result that was stored with edges and no regions has the one region that they bound."""
        if not self.regions and (self.edge or self.upper_edge):
            force_setattr(self, "regions", (Region(self.edge, self.upper_edge),))

    def __repr__(self) -> str:
        return f"<EarResult: {self.gist}>"

    @property
    def gist(self) -> str:
        edges = [f"edge {edge.estimate_hz} Hz" for edge in self.edges]
        return ", ".join([self.outcome or "no outcome", *edges, f"{len(self.trials)} trials"])

    @property
    def edges(self) -> tuple[Estimate, ...]:
        """Of every region, from low to high."""
        return tuple(edge for region in self.regions for edge in (region.start, region.end) if edge)

    @property
    def island_from(self) -> Estimate | None:
        """Where the lower of two regions ends. Hearing runs from there up to `edge`."""
        return self.regions[0].end if len(self.regions) > 1 else None

    @property
    def reusable(self) -> bool:
        """Whether the audiogram may stand in a later exam. Only a finished one has a retest."""
        sound = self.reliability.retest_shift_db is not None and self.reliability.grade in ("good", "fair")
        return bool(self.audiogram) and (sound or self.audiogram_source == "supplied")


class Progress(Struct, frozen=True):
    """Where an exam stands. `interim` is the running estimate of the edge during a search.

    `remark` is what the technician should do or say before the next sound, if anything.
    """

    ear: Ear
    stage: Test
    task: Task
    practice: bool
    fraction: float
    time_left_s: float
    interim: Estimate | None = None
    remark: str = ""


class Amendment(Struct, frozen=True):
    """Something added to an exam by hand. `text` is the comment, or the reason for a move or a void."""

    kind: Literal["move", "void", "comment"]
    at: str
    by: str
    text: str
    from_patient: str = ""


FlagCode = Literal[
    "sudden_loss", "urgent_sign", "medical_sign", "asymmetry", "air_bone_gap", "bone_in_doubt",
    "bone_not_tested", "implant_referral",
]  # fmt: skip
Urgency = Literal["emergency", "soon", "routine"]
"""A doctor within 24 hours, within 2 weeks, or at the usual pace if at all."""
Fitting = Literal["advised", "provisional", "withheld"]


class Flag(Struct, frozen=True):
    """Something that a doctor should see. `criterion` names the rule that raised it, and `text` tells it.

    `size_db` is the largest drop, difference or gap, or for an implant the average hearing level. A
    no-response can make it only a bound, `at_least`. `days` have passed since the earlier audiogram or
    report, if that is known. `conductive`: an air-bone gap shares in the loss, or may.
    """

    code: FlagCode
    criterion: str
    ears: tuple[Ear, ...] = ()
    freqs_hz: tuple[int, ...] = ()
    size_db: int | None = None
    days: int | None = None
    conductive: bool = False
    text: str = ""
    at_least: bool = False
    urgency: Urgency | None = None


class Plan(Struct, frozen=True):
    """What should happen next for the patient, with the `steps` in order. `ears` has each ear's fitting."""

    urgency: Urgency
    fitting: Fitting
    flags: tuple[Flag, ...]
    steps: tuple[str, ...]
    ears: dict[Ear, Fitting]


class ExamRecord(Struct, frozen=True, kw_only=True):
    """Times are ISO 8601 by the appliance's clock, which may be wrong: `exam` gives the order.

    `ears` holds the ears under test. `dose_percent` is of the NIOSH daily limit, in the more exposed ear.
    `uid` is a UUID that names this exam on any appliance, whatever becomes of its number. It has a
    `former_number` if a restore had to give it a new one. `clock_wrong`: the clock was known to be wrong.
    `untested` has the thresholds that were supplied for the other ear. `comfort` has every limit on loudness
    beside the ceiling, and `room_db_spl` the median of what the microphone read in each octave.

    Two things are not stored. `cautions` are what a later version, or a move to another ID, has against the
    exam. The `plan` is worked out from the patient's history up to this exam, as that now stands.
    """

    exam: str
    patient: str
    state: ExamState
    method: Method
    simulated: bool
    duration_s: float
    ears: dict[Ear, EarResult]
    tests: tuple[Test, ...] = DEFAULT_TESTS
    intake: Intake = Intake()
    ceiling: Ceiling = Ceiling()
    started_at: str = ""
    earphone: str = ""
    coupler: str = ""
    calibrated_at: str = ""
    dose_percent: float = 0.0
    warnings: tuple[str, ...] = ()
    version: str = ""
    uid: str = ""
    void: bool = False
    amendments: tuple[Amendment, ...] = ()
    study: str = ""
    visit: str = ""
    clinic: str = ""
    box: str = ""
    seed: int | None = None
    flags: tuple[Flag, ...] = ()
    finished_early: bool = False
    clock_wrong: bool = False
    former_number: str = ""
    cautions: tuple[str, ...] = ()
    untested: dict[Ear, Conduction] = {}
    plan: Plan | None = None
    priors: Priors | None = None
    policy: Policy | None = None
    uncomfortable: Uncomfortable = {}
    comfort: Comfort = ()
    room_db_spl: dict[int, float] = {}

    def __repr__(self) -> str:
        ears = "; ".join(f"{ear} {result.gist}" for ear, result in self.ears.items())
        return f"<ExamRecord: {self.state}; {ears}>"

    def to_json(self) -> str:
        return encode(self).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """It also reads what `edgetone show --json` prints. It raises ValueError for anything else."""
        try:
            return msgspec.json.decode(text, type=cls)
        except msgspec.MsgspecError as error:
            raise ValueError(f"that is not an exam's record: {error}") from None

    def trial_rows(self) -> list[dict[str, Any]]:
        """Both ears' trials in the order asked, as `pandas.DataFrame` takes them."""
        rows = [{"ear": ear, **asdict(row)} for ear, result in self.ears.items() for row in result.trials]
        return sorted(rows, key=lambda row: row["number"])

    @property
    def moved(self) -> bool:
        return any(amendment.kind == "move" for amendment in self.amendments)

    def thresholds(self, ear: Ear) -> Conduction:
        """As they were measured or supplied, with a gap that was declared at this visit."""
        result, given = self.ears.get(ear), self.untested.get(ear, Conduction())
        air, bone = (result.audiogram, result.bone) if result else (given.air, given.bone)
        return Conduction(air, bone, self.intake.declares_gap(ear))

    def conduction(self, ear: Ear) -> Conduction:
        """What is credible of them."""
        return self.thresholds(ear).credible(self.thresholds(OTHER[ear]))


class EarSummary(Struct, frozen=True):
    """A result that is not `mapped` is from the first release, whose edges are shown unrounded."""

    outcome: Outcome | None
    edge: Estimate | None
    upper_edge: Estimate | None = None
    mapped: bool = False
    island_from: Estimate | None = None


class ExamSummary(Struct, frozen=True):
    """A row of the history."""

    exam: str
    patient: str
    started_at: str
    state: ExamState
    method: Method
    simulated: bool
    ears: dict[Ear, EarSummary]
    void: bool = False
    study: str = ""
    visit: str = ""
