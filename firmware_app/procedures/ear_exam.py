"""One ear, once its audiogram is known: the screen, then the edge search, then a Fast PTC."""

import numpy as np
from msgspec.structs import replace

from dsp.stimuli import ANSWER_GAP_S, CHANNEL, INTERVAL_GAP_S, Interval, Tone
from firmware_app.procedures import findings, verdicts
from firmware_app.procedures.plan import SENSATION_LEVEL_DB, SEVERE_DB_HL, plan
from firmware_app.procedures.presenter import Presenter
from firmware_app.procedures.profile import Profile
from firmware_app.procedures.ptc import FastPtc
from firmware_app.procedures.published.screen import QuickTenTest
from firmware_app.procedures.published.search import SmartDrt
from firmware_app.procedures.robust.screen import SequentialScreen
from firmware_app.procedures.robust.search import RobustSearch
from firmware_app.procedures.screen import Positive, Screen
from firmware_app.procedures.search import EdgeSearch
from firmware_app.procedures.steps import NOMINAL_RESPONSE_S, Answered, Question, Tracked
from firmware_app.procedures.tracking import Sweep
from firmware_app.procedures.verdicts import Verdict
from firmware_app.records.request import ExamRequest, Method, Test
from firmware_app.records.result import EarResult
from model_tables.tables import Tables

_ONE_SOUND_S = Interval(None).duration_s + ANSWER_GAP_S + NOMINAL_RESPONSE_S
_THREE_SOUNDS_S = _ONE_SOUND_S + 2 * (Interval(None).duration_s + INTERVAL_GAP_S)
_USUAL_S: dict[Method, dict[Test, float]] = {
    "robust": {"screen": 13 * _ONE_SOUND_S, "edge": 50 * _THREE_SOUNDS_S, "ptc": 500.0},
    "published": {"screen": 21 * _ONE_SOUND_S, "edge": 124 * _THREE_SOUNDS_S, "ptc": 500.0},
}


def stages(request: ExamRequest) -> list[Test]:
    """The search needs the screen, which finds its signal."""
    wanted = set(request.tests) | ({"screen"} if "edge" in request.tests else set())
    return [stage for stage in _USUAL_S[request.method] if stage in wanted]


def usual_duration_s(request: ExamRequest, after: Test = "audiogram") -> float:
    ahead = stages(request)
    ahead = ahead[ahead.index(after) + 1 :] if after in ahead else ahead
    return sum(_USUAL_S[request.method][stage] for stage in ahead)


class EarExam:
    def __init__(
        self, request: ExamRequest, presenter: Presenter, profile: Profile, tables: Tables, seed: int
    ) -> None:
        self._request = request
        self._presenter = presenter
        self._profile = profile
        self._tables = tables
        self._seed = seed
        self._stages = stages(request)
        self.screen: Screen | None = None
        self.search: EdgeSearch | None = None
        self.ptc: FastPtc | None = None
        self.verdict: Verdict | None = None
        self._cross_check_hz: int | None = None
        self.restart("screen")

    @property
    def stage(self) -> Test | None:
        """None once the ear is done."""
        if self.screen and not self.verdict:
            return "edge" if self.search else "screen"
        return "ptc" if self.ptc and self.ptc.time_left_s() > 0 else None

    @property
    def answers(self) -> list[Answered]:
        """Those that count: a stage that was repeated has dropped its earlier ones."""
        return [answered for part in (self.screen, self.search) if part for answered in part.answers]

    def has_begun(self, stage: Test) -> bool:
        return bool({"screen": self.screen, "edge": self.search, "ptc": self.ptc}.get(stage))

    def propose(self, rng: np.random.Generator) -> Question | Sweep | None:
        part = self.ptc if self.stage == "ptc" else self.search or self.screen
        return part.propose(rng) if part else None

    def record(self, entry: Answered | Tracked) -> None:
        if isinstance(entry, Tracked):
            assert self.ptc
            self.ptc.record(entry)
            return
        part = self.search or self.screen
        assert part
        part.record(entry)
        self._advance()

    def restart(self, stage: Test) -> None:
        self.ptc = None
        if stage != "ptc":
            self.search = self.verdict = None
        if stage == "screen" and "screen" in self._stages:
            kind = QuickTenTest if self._request.method == "published" else SequentialScreen
            self.screen = kind(self._presenter, self._profile)
        self._advance()

    def limits_changed(self) -> None:
        if self.screen and self.screen.blocked:
            self.restart("screen")
        elif not self.ptc:
            self._advance()

    def time_left_s(self) -> float:
        match self.stage:
            case "screen" if self.screen:
                return self.screen.questions_left() * _ONE_SOUND_S + usual_duration_s(self._request, "screen")
            case "edge" if self.search:
                return self.search.questions_left() * _THREE_SOUNDS_S + usual_duration_s(
                    self._request, "edge"
                )
        return self.ptc.time_left_s() if self.ptc else 0.0

    def result(self, base: EarResult) -> EarResult:
        """Adds these stages to what the audiogram gave."""
        screen, search, verdict = self.screen, self.search, self.verdict
        ptc = self.ptc.result() if self.ptc else None
        warnings = [*base.warnings, *(screen.warnings if screen else ())]
        deviations = [line for part in (screen, search) if part for line in part.deviations]
        if verdict:
            base = replace(base, outcome=verdict.outcome, reason=verdict.reason, next_step=verdict.next_step)
        if verdict and verdict.edge and search:
            limit = findings.fitting_limit(verdict.edge, self._profile)
            base = replace(
                base, edge=verdict.edge, fitting_limit=limit, published_edge_hz=self._cross_check_hz
            )
            warnings += findings.edge_warnings(verdict.edge, limit, ptc, self._request.method == "published")
            if not self._presenter.masking(search.signal).sufficient:
                warnings.append("The other ear could not be masked enough, and may have moved the edge.")
        if "ptc" in self._stages and not self.stage and not ptc:
            warnings.append("No Fast PTC was run: it needs a usable signal and answers that can be trusted.")
        return replace(
            base,
            screen=tuple(run.score() for run in screen.runs if run.answers) if screen else (),
            search=search.summary() if search else None,
            ptc=ptc,
            warnings=tuple(dict.fromkeys(warnings)),
            deviations=tuple(dict.fromkeys(deviations)),
        )

    def _advance(self) -> None:
        if self.screen and not self.verdict:
            self.verdict = self._conclude(self.screen.conclusion)
            if not self.verdict:
                return
            self._cross_check_hz = (
                self.search.published_edge_hz() if self.search and self.verdict.edge else None
            )
        if "ptc" in self._stages and (signal := self._ptc_signal()):
            edge = self.verdict.edge if self.verdict else None
            self.ptc = FastPtc(self._presenter, signal, edge.low_hz if edge else None)

    def _conclude(self, screened: Verdict | Positive | None) -> Verdict | None:
        if not isinstance(screened, Positive):
            return screened
        if "edge" not in self._stages:
            return verdicts.positive_screen_only(screened.signal.freq_hz)
        if not self.search and self._request.method == "published":
            self.search = SmartDrt(self._presenter, screened, self._tables)
        elif not self.search:
            seed = (self._seed, CHANNEL[self._presenter.ear])
            self.search = RobustSearch(self._presenter, screened, self._tables, seed)
        return self.search.conclusion or (verdicts.ceiling_lowered() if self.search.blocked else None)

    def _ptc_signal(self) -> Tone | None:
        if self.screen:
            usable = self.verdict and self.verdict.listening
            signal = self.screen.signal if usable else None
        else:
            sites = plan(self._profile, self._presenter, [SEVERE_DB_HL])
            if isinstance(sites, Verdict):
                return None
            signal = Tone(sites[0].freq_hz, sites[0].threshold_db_hl + SENSATION_LEVEL_DB)
        return signal if signal and self._presenter.allows(signal) else None
