"""The Smart DRT: 4 practice trials, 16 on a grid, 84 chosen by mutual information, and 20 catch trials."""

import numpy as np

from dsp.scales import Floats, to_cam
from dsp.stimuli import HIGHEST_CEILING_DB, Ten
from firmware_app.procedures import verdicts
from firmware_app.procedures.checks import closing_lead, still_hears
from firmware_app.procedures.presenter import Presenter
from firmware_app.procedures.published.model import PaperModel, entropy_bits, hit_probability
from firmware_app.procedures.published.spread import estimate_spread_db
from firmware_app.procedures.screen import Positive
from firmware_app.procedures.script import Script
from firmware_app.procedures.search import (
    SHIFT_CAM,
    WIDEST_SPREAD_DB,
    Belief,
    EdgeSearch,
    maskers_cam,
    noises_of,
)
from firmware_app.procedures.steps import Question
from firmware_app.procedures.verdicts import Verdict
from firmware_app.records.result import Estimate
from model_tables.tables import Tables

SCORED_TRIALS = 100
CATCH_TRIALS = 20

# Maskers as (Cam below the signal, dB above it).
PRACTICE = ((1.0, -35.0), (3.0, -30.0), (5.0, -35.0), (2.0, -25.0))
GRID = tuple(
    (below, above) for below in (2.0, 4.0) for above in (-20.0, -9.0, -6.0, -3.0, 0.0, 3.0, 6.0, 9.0)
)

_WEIGHT_SD_CAM = 1.5
_BARRED_CAM = 2.0
_MASKERS_ABOVE_SIGNAL_CAM = 2.0
_LEVELS_DB_SPL = np.arange(39.5, HIGHEST_CEILING_DB, 2.5)
_MOST_FALSE_ALARMS = 1 / 3
_FIRST_SPREAD_AT = 30
_SUSPECT_RUN = 8


class SmartDrt(EdgeSearch):
    background = Ten(35.0)

    def __init__(self, presenter: Presenter, positive: Positive, tables: Tables) -> None:
        self.model = PaperModel(tables, positive.signal, positive.profile)
        self._signal_cam = float(to_cam(positive.signal.freq_hz))
        self.centre_cam = maskers_cam(positive.signal.freq_hz, _MASKERS_ABOVE_SIGNAL_CAM)
        shape = (len(self.centre_cam), len(_LEVELS_DB_SPL), len(self.model.posterior))
        self._hit, self._entropy = np.empty(shape, np.float32), np.empty(shape, np.float32)
        for row, centre_cam in enumerate(self.centre_cam):
            margin_db = self.model.margin_db(centre_cam, _LEVELS_DB_SPL, self.background)
            self._hit[row] = hit_probability(margin_db.T.astype(np.float32))
            self._entropy[row] = entropy_bits(self._hit[row])
        super().__init__(presenter, positive)

    @property
    def practising(self) -> bool:
        return len(self.answers) < len(PRACTICE)

    def belief(self) -> Belief:
        return self.model.belief()

    def estimate(self) -> Estimate:
        """The mode of the marginal belief, as in the paper's figure 2."""
        return self.belief().around(self.belief().mode_cam)

    def published_edge_hz(self) -> int:
        return self.estimate().estimate_hz

    def questions_left(self) -> float:
        return max(1, len(PRACTICE) + SCORED_TRIALS + CATCH_TRIALS - len(self.answers))

    def spread_db(self) -> float | None:
        if len(self.scored) < _FIRST_SPREAD_AT:
            return None
        bands = [band for a in self.scored if (band := noises_of(a.question.trial.judged)[0])]
        curve_db_spl = np.interp(to_cam([band.centre_hz for band in bands]), *self._tuning_curve())
        above_curve_db = np.array([band.level_db_spl for band in bands]) - curve_db_spl
        # Far below the curve the masker no longer counts: background and threshold limit the signal there.
        unmasked_db = self.model.margin_db(self._signal_cam, [0.0], self.background)[
            self.model.posterior.argmax()
        ]
        above_curve_db = np.maximum(above_curve_db, -unmasked_db)
        return estimate_spread_db(above_curve_db, np.array([answered.heard for answered in self.scored]))

    def information_bits(self) -> Floats:
        """Equation 4, by masker frequency and level."""
        posterior = np.where(self.model.posterior > 1e-12, self.model.posterior, 0).astype(np.float32)
        hit, entropy = (m.reshape(-1, len(posterior)) @ posterior for m in (self._hit, self._entropy))
        return np.maximum(entropy_bits(hit) - entropy, 0).reshape(self._hit.shape[:2])

    def _tuning_curve(self) -> tuple[Floats, Floats]:
        return self.centre_cam, self.model.tuning_curve_db_spl(self.centre_cam)

    def _search(self) -> Script[Verdict]:
        for _ in PRACTICE:
            yield self._practice
        for _ in range(SCORED_TRIALS + CATCH_TRIALS):
            answered = yield self._trial
            if answered.question.purpose == "scored":
                self.model.update(answered)
                self._note_if_lowered()

        tally, spread_db = self.tally(), self.spread_db() or 0.0
        if tally.false_alarms > _MOST_FALSE_ALARMS * tally.catch_trials:
            return tally.verdict()
        # The paper has no check here. One is added only after a run of no, as an earphone off would give.
        suspect = sum(answered.heard for answered in self.scored[-_SUSPECT_RUN:]) <= 1
        if suspect and not (yield from still_hears(self.presenter, "edge", self.signal, closing_lead(tally))):
            return verdicts.stopped_hearing()
        if spread_db > WIDEST_SPREAD_DB:
            return verdicts.spread_too_wide(spread_db)
        if self.belief().mode_cam >= self._signal_cam - SHIFT_CAM + 1e-6:
            return self._no_shift()
        return verdicts.dead_region(self.signal.freq_hz, self.estimate())

    def _practice(self, _: np.random.Generator) -> Question:
        below_cam, above_db = PRACTICE[len(self.answers)]
        return self._question("practice", self._signal_cam - below_cam, self.signal_db_spl + above_db, True)

    def _trial(self, rng: np.random.Generator) -> Question:
        """A catch trial has the masker that a scored trial would have had."""
        scored, left = len(self.scored), len(PRACTICE) + SCORED_TRIALS + CATCH_TRIALS - len(self.answers)
        present = bool(rng.random() < (SCORED_TRIALS - scored) / left)
        if scored < len(GRID):
            below_cam, above_db = GRID[scored]
            masker = (self._signal_cam - below_cam, self.signal_db_spl + above_db)
        else:
            masker = self._draw(rng)
        return self._question("scored" if present else "catch", *masker, present)

    def _draw(self, rng: np.random.Generator) -> tuple[float, float]:
        """Equation 5. If its rules leave nothing informative, the bar and then the information give way."""
        most_db_spl = np.array(
            [self.max_masker_db_spl(centre_cam) for centre_cam in self.centre_cam.tolist()]
        )
        near = np.exp(-0.5 * ((self.centre_cam - self.belief().mode_cam) / _WEIGHT_SD_CAM) ** 2)
        weight = near[:, None] * (most_db_spl[:, None] >= _LEVELS_DB_SPL)
        informative = weight * self.information_bits()
        previous, _ = noises_of(self.answers[-1].question.trial.judged)
        assert previous
        apart = np.abs(self.centre_cam - to_cam(previous.centre_hz)) > _BARRED_CAM + 1e-6
        chances = next(w for w in (informative * apart[:, None], informative, weight) if w.sum() > 0)
        centre, level = divmod(
            int(rng.choice(chances.size, p=chances.ravel() / chances.sum())), chances.shape[1]
        )
        return float(self.centre_cam[centre]), float(_LEVELS_DB_SPL[level])

    def _note_if_lowered(self) -> None:
        number = len(self.scored)
        band, _ = noises_of(self.answers[-1].question.trial.judged)
        if band and number <= len(GRID):
            meant_db_spl = self.signal_db_spl + GRID[number - 1][1]
            if band.level_db_spl < meant_db_spl - 0.01:
                self.deviations.append(
                    f"Grid trial {number} was lowered from {meant_db_spl:.0f} to {band.level_db_spl:.0f} "
                    "dB SPL, the most that the ceiling and the hardware allow."
                )
