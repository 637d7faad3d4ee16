"""The Smart DRT: 4 practice trials, 16 on a grid, 84 chosen by mutual information, and 20 catch trials."""

from itertools import takewhile

import numpy as np

from dsp.ear import tone_db_spl
from dsp.noises import masker_band
from dsp.scales import Floats, to_cam, to_hz
from dsp.stimuli import HIGHEST_CEILING_DB, Ten, Tone
from edgetone.decision.findings import HALF_FILTER_CAM, around, note, painted, refusal, verdict
from edgetone.inference.attention import entropy_bits
from edgetone.records.findings import EarFinding, Signal
from edgetone.records.result import Curve, Purpose, Search, Stretch
from edgetone.sounds.steps import Answered, Question
from edgetone.sounds.trials import SENSATION_LEVEL_DB, THREE_SOUNDS_S, Trials
from edgetone.stages.checks import closing_lead, still_hears
from edgetone.stages.listening import WIDEST_SPREAD_DB, Tally
from edgetone.stages.published.model import (
    DEEPEST_SHIFT_CAM,
    LAPSE_RATE,
    PaperModel,
    estimate_spread_db,
    hit_probability,
)
from edgetone.stages.published.screen import indicated
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage

# The paper's.
SCORED_TRIALS = 100
CATCH_TRIALS = 20
BACKGROUND = Ten(35.0)
GRID = tuple(
    (below, above) for below in (2.0, 4.0) for above in (-20.0, -9.0, -6.0, -3.0, 0.0, 3.0, 6.0, 9.0)
)
"""Maskers as (Cam below the signal, dB above it)."""

# Also the paper's.
_WEIGHT_SD_CAM = 1.5
_BARRED_CAM = 2.0
_ENOUGH_SCORED = 50  # it found that half the trials would do

# Chosen, where the paper is silent.
_FIRST_SPREAD_AT = 30
PRACTICE = ((1.0, -35.0), (3.0, -30.0), (5.0, -35.0), (2.0, -25.0))
_MASKERS_ABOVE_SIGNAL_CAM = 2.0
_LOWEST_MASKER_CAM = 4.75
_MASKER_STEP_CAM = 0.25
_LEVELS_DB_SPL = np.arange(39.5, HIGHEST_CEILING_DB, 2.5)
_USELESS_MASKER_DB_SPL = 60.0
_LEAST_SENSATION_DB = 6.0
_MOST_FALSE_ALARMS = 1 / 3
_SUSPECT_RUN = 8

_QUESTIONS = len(PRACTICE) + SCORED_TRIALS + CATCH_TRIALS


class SmartDrt(ScriptedStage):
    """It follows a positive screen, whose signal it keeps unless the ceiling comes down on it."""

    tests = ("edge",)
    lapse = 0  # the paper drops no answers

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        assert known.signal and known.profile
        self._profile = known.profile
        self._screened = self.signal = known.signal.tone
        self._signal_cam = float(to_cam(self.signal.freq_hz))
        self._deviations: list[EarFinding] = []
        self._most_db_spl: dict[float, float] = {}
        self._unconfirmed = False
        self.model = PaperModel(known.tables, self.signal, known.profile)
        lowest_cam = max(_LOWEST_MASKER_CAM, self._signal_cam - DEEPEST_SHIFT_CAM)
        highest_cam = self._signal_cam + _MASKERS_ABOVE_SIGNAL_CAM
        self._centre_cam = np.arange(highest_cam, lowest_cam, -_MASKER_STEP_CAM)[::-1]
        shape = (len(self._centre_cam), len(_LEVELS_DB_SPL), len(self.model.posterior))
        self._hit, self._entropy = np.empty(shape, np.float32), np.empty(shape, np.float32)
        self._tabulate()

    @classmethod
    def wanted(cls, known: Known) -> bool:
        return super().wanted(known) and known.verdict is None and known.signal is not None

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return _QUESTIONS * THREE_SOUNDS_S * indicated(known)

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        """It tests the screen's frequency, for which `cost_of` speaks."""
        return False

    def cost_of(self, trials: Trials) -> tuple[EarFinding, ...]:
        signal = self._playable_signal(trials)
        code = "would_lower_signal" if signal else "would_end_search"
        return () if signal == self.signal else (note(code, ear=trials.ear, scored=len(self.scored)),)

    @property
    def scored(self) -> list[Answered]:
        return [answered for answered in self.answers if answered.purpose == "scored"]

    def script(self) -> Script[EarFinding | None]:
        self._most_db_spl = {}
        if not (signal := self._playable_signal(self.trials)):
            return self._out_of_reach()
        if signal != self.signal:
            self._lower_signal(signal)
        if self._unconfirmed and not (yield from still_hears(self.trials, "edge", self.signal, 2)):
            return self._out_of_reach()
        self._unconfirmed = False

        while self._asked() < len(PRACTICE):
            yield self._practice
        while self._asked() < _QUESTIONS:
            yield self._trial
        # The paper has no check here. One is added only after a run of no, as an earphone off would give.
        lead = closing_lead(self._tally())
        if self._suspect() and not (yield from still_hears(self.trials, "edge", self.signal, lead)):
            return refusal("stopped_hearing")
        return self._conclusion()

    def chance_of_yes(self, question: Question) -> float | None:
        interval = question.trial.judged
        if question.purpose == "check":
            return None
        return float(self.model.posterior @ self.model.hit(interval)) if interval.tone else LAPSE_RATE

    def learn(self, answered: Answered) -> None:
        band = answered.judged.band
        if not (band and answered.purpose == "scored"):
            return
        self.model.update(answered)
        if (number := len(self.scored)) <= len(GRID):
            meant_db_spl = tone_db_spl(self.signal) + GRID[number - 1][1]
            if band.level_db_spl < meant_db_spl - 0.01:
                levels = {"meant_db_spl": meant_db_spl, "played_db_spl": band.level_db_spl}
                self._deviations.append(note("grid_lowered", number=number, **levels))

    def so_far(self) -> EarFinding:
        """An edge needs enough trials, and no run of no at their end. An unfinished search clears nothing."""
        if len(self.scored) >= _ENOUGH_SCORED and not self._suspect():
            found = self._conclusion()
            if found.refused or found.outcome == "dead_region":
                return found
        return verdict("inconclusive", "positive_unfinished", freq_hz=self._screened.freq_hz)

    def outlook(self) -> Outlook:
        left_s = max(1, _QUESTIONS - self._asked()) * THREE_SOUNDS_S
        return Outlook(
            "edge", "three_sounds", left_s, self._asked() < len(PRACTICE), self.model.belief().estimate
        )

    def report(self, verdict: EarFinding | None) -> Known:
        deviations = list(self._deviations)
        if verdict and len(self.scored) < SCORED_TRIALS:
            deviations.append(note("search_shortened", scored=len(self.scored)))
        known = self.known.adding(
            deviations=deviations,
            search=self._summary(),
            spread_db=self.spread_db(),
            signal=Signal(self.signal),
        )
        if verdict and verdict.code == "tip_at_signal":
            return known.adding(
                map=painted([*known.result.map, Stretch(*around(self.signal.freq_hz), "alive")])
            )
        if not (verdict and verdict.outcome == "dead_region"):
            return known
        # The tone was heard just below the edge, and nowhere from there up to its own place. The
        # TEN(HL) test may carry that higher.
        edge, dead_to_hz = self.model.belief().estimate, self._screened.freq_hz
        above = (row for row in known.result.ten if row.freq_hz > dead_to_hz)
        for row in takewhile(lambda row: row.verdict == "dead", above):
            dead_to_hz = row.freq_hz
        stretches = (
            *known.result.map,
            Stretch(around(edge.low_hz)[0], edge.low_hz, "alive"),
            Stretch(edge.low_hz, edge.high_hz, "unknown", "edge"),
            Stretch(edge.high_hz, around(dead_to_hz)[1], "dead"),
        )
        warnings = [note("narrow_interval")]
        if not self.trials.masking(self.signal).sufficient:
            warnings.append(note("edge_unmasked"))
        return known.adding(
            warnings,
            edge=edge,
            published_edge_hz=edge.estimate_hz,
            map=painted(stretches),
            signal=Signal(self.signal, edge.low_hz),
            proven=True,
        )

    def spread_db(self) -> float | None:
        """From the trials with the signal that is now in use."""
        scored = [answered for answered in self.scored if answered.judged.tone == self.signal]
        if len(scored) < _FIRST_SPREAD_AT:
            return None
        bands = [band for a in scored if (band := a.judged.band)]
        fitted_db_spl = self.model.tuning_curve_db_spl(self._centre_cam)
        curve_db_spl = np.interp(to_cam([band.centre_hz for band in bands]), self._centre_cam, fitted_db_spl)
        above_curve_db = np.array([band.level_db_spl for band in bands]) - curve_db_spl
        # Far below the curve the masker no longer counts: background and threshold limit the signal there.
        unmasked_db = self.model.margin_db(self._signal_cam, [0.0], BACKGROUND)[self.model.posterior.argmax()]
        above_curve_db = np.maximum(above_curve_db, -unmasked_db)
        return estimate_spread_db(above_curve_db, np.array([answered.heard for answered in scored]))

    def _conclusion(self) -> EarFinding:
        tally, spread_db, freq_hz = self._tally(), self.spread_db() or 0.0, self._screened.freq_hz
        if tally.false_alarms > _MOST_FALSE_ALARMS * tally.catch_trials:
            return tally.verdict()
        if spread_db > WIDEST_SPREAD_DB:
            return refusal("spread_too_wide", spread_db=spread_db)
        if self.model.belief().mode_cam < self._signal_cam - HALF_FILTER_CAM + 1e-6:
            edge = self.model.belief().estimate
            recovers = self._profile.recovers_above(edge.estimate_hz)
            code = "tip_below_then_recovery" if recovers else "tip_below_signal"
            return verdict("dead_region", code, freq_hz=freq_hz, edge_hz=edge.rounded().estimate_hz)
        # A tip at the signal clears it only if the signal was heard at that place, and in that ear.
        if not self.trials.masking(self.signal).sufficient:
            return verdict("inconclusive", "cross_heard", freq_hz=freq_hz)
        if self._profile.recovers_above(freq_hz) or self.signal.freq_hz != freq_hz:
            return verdict("inconclusive", "tip_not_below", freq_hz=freq_hz)
        return verdict("no_dead_region_found", "tip_at_signal", freq_hz=freq_hz)

    def _out_of_reach(self) -> EarFinding:
        found = self.so_far()
        if found.code == "positive_unfinished":
            return verdict("untestable", "ceiling_lowered", freq_hz=self._screened.freq_hz)
        return found

    def _playable_signal(self, trials: Trials) -> Tone | None:
        """The one in use, or that a little quieter, or one lower down that should still lie in the region."""
        quietest_db_hl = float(self._profile.at(self.signal.freq_hz)) + _LEAST_SENSATION_DB
        levels_db_hl = np.arange(self.signal.level_db_hl - 1, quietest_db_hl - 1e-6, -1.0)
        lowest_cam = self.model.belief().quantile_cam(0.5) + 2 * HALF_FILTER_CAM
        lower_hz = to_hz(np.arange(self._signal_cam, lowest_cam, -0.1)[1:]).round().tolist()
        for tone in (
            self.signal,
            *(Tone(f, round(float(self._profile.at(f))) + SENSATION_LEVEL_DB) for f in lower_hz),
            *(Tone(self.signal.freq_hz, level_db_hl) for level_db_hl in levels_db_hl.tolist()),
        ):
            masker = masker_band(tone.freq_hz, _USELESS_MASKER_DB_SPL)
            if trials.allows(tone, (masker, BACKGROUND)):
                return tone
        return None

    def _lower_signal(self, signal: Tone) -> None:
        self.signal, self._signal_cam, self._unconfirmed = signal, float(to_cam(signal.freq_hz)), True
        self.model.play(signal)
        self._tabulate()
        figures = {"freq_hz": signal.freq_hz, "level_db_hl": signal.level_db_hl}
        self._deviations.append(note("signal_lowered", scored=len(self.scored), **figures))

    def _tabulate(self) -> None:
        """Each hypothesis's chance of a yes to each masker, and the entropy of that."""
        for row, centre_cam in enumerate(self._centre_cam):
            margin_db = self.model.margin_db(centre_cam, _LEVELS_DB_SPL, BACKGROUND)
            self._hit[row] = hit_probability(margin_db.T.astype(np.float32))
            self._entropy[row] = entropy_bits(self._hit[row])

    def _asked(self) -> int:
        return sum(answered.purpose != "check" for answered in self.answers)

    def _suspect(self) -> bool:
        return sum(answered.heard for answered in self.scored[-_SUSPECT_RUN:]) <= 1

    def _tally(self) -> Tally:
        screened = [answered for answered in self.known.answers if answered.question.stage == "screen"]
        return Tally.of([*screened, *self.answers])

    def _summary(self) -> Search:
        belief, level_db_spl = self.model.belief(), self.model.tuning_curve_db_spl(self._centre_cam)
        shown = (level_db_spl > 0) & (level_db_spl < HIGHEST_CEILING_DB + 5)
        return Search(
            round(self.signal.freq_hz),
            round(self.signal.level_db_hl, 1),
            round(tone_db_spl(self.signal), 1),
            len(self.scored),
            Curve.of(to_hz(belief.place_cam), belief.probability, 5),
            Curve.of(to_hz(self._centre_cam[shown]), level_db_spl[shown], 1),
        )

    def _max_masker_db_spl(self, centre_cam: float) -> float:
        if centre_cam not in self._most_db_spl:
            band, beside = masker_band(float(to_hz(centre_cam)), 0.0), (self.signal, BACKGROUND)
            self._most_db_spl[centre_cam] = self.trials.limits.max_noise_db_spl(self.trials.ear, band, beside)
        return self._most_db_spl[centre_cam]

    def _question(self, purpose: Purpose, centre_cam: float, level_db_spl: float) -> Question:
        masker = masker_band(float(to_hz(centre_cam)), min(level_db_spl, self._max_masker_db_spl(centre_cam)))
        return self.trials.three_sounds("edge", purpose, self.signal, (masker, BACKGROUND))

    def _practice(self, _: np.random.Generator) -> Question:
        below_cam, above_db = PRACTICE[self._asked()]
        return self._question("practice", self._signal_cam - below_cam, tone_db_spl(self.signal) + above_db)

    def _trial(self, rng: np.random.Generator) -> Question:
        """A catch trial has the masker that a scored trial would have had."""
        scored = len(self.scored)
        present = rng.random() < (SCORED_TRIALS - scored) / (_QUESTIONS - self._asked())
        if scored < len(GRID):
            below_cam, above_db = GRID[scored]
            masker = (self._signal_cam - below_cam, tone_db_spl(self.signal) + above_db)
        else:
            masker = self._draw(rng)
        return self._question("scored" if present else "catch", *masker)

    def _draw(self, rng: np.random.Generator) -> tuple[float, float]:
        """Equation 5. If its rules leave nothing informative, the bar and then the information give way."""
        most_db_spl = np.array([self._max_masker_db_spl(cam) for cam in self._centre_cam.tolist()])
        near = np.exp(-0.5 * ((self._centre_cam - self.model.belief().mode_cam) / _WEIGHT_SD_CAM) ** 2)
        weight = near[:, None] * (most_db_spl[:, None] >= _LEVELS_DB_SPL)
        informative = weight * self._information_bits()
        previous = next(b for a in reversed(self.answers) if (b := a.judged.band))
        apart = np.abs(self._centre_cam - to_cam(previous.centre_hz)) > _BARRED_CAM + 1e-6
        chances = next(w for w in (informative * apart[:, None], informative, weight) if w.sum() > 0)
        centre, level = divmod(
            int(rng.choice(chances.size, p=chances.ravel() / chances.sum())), chances.shape[1]
        )
        return float(self._centre_cam[centre]), float(_LEVELS_DB_SPL[level])

    def _information_bits(self) -> Floats:
        """Equation 4, by masker frequency and level."""
        posterior = np.where(self.model.posterior > 1e-12, self.model.posterior, 0).astype(np.float32)
        hit, entropy = (m.reshape(-1, len(posterior)) @ posterior for m in (self._hit, self._entropy))
        return np.maximum(entropy_bits(hit) - entropy, 0).reshape(self._hit.shape[:2])
