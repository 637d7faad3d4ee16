"""One ear's way through the stages of an exam."""

from dataclasses import dataclass, field

from edgetone.decision.findings import EarFinding, note, verdict
from edgetone.model.listener import Listener
from edgetone.records.request import Method, Test
from edgetone.records.result import DEAD_OUTCOMES
from edgetone.sounds.trials import Trials
from edgetone.stages.audiogram.stage import Audiometry
from edgetone.stages.ptc.stage import FastPtc
from edgetone.stages.published.screen import QuickTenTest
from edgetone.stages.published.search import SmartDrt
from edgetone.stages.regions import Regions
from edgetone.stages.stage import Known, Stage
from edgetone.stages.ten.stage import TenTest

STAGES: dict[Method, tuple[type[Stage], ...]] = {
    "robust": (Audiometry, TenTest, Regions, FastPtc),
    "published": (Audiometry, TenTest, QuickTenTest, SmartDrt, FastPtc),
}


@dataclass
class Course:
    """One ear's way through the stages. `past` has what was known after each; `closed` ends it early."""

    given: Known
    past: list[Known] = field(default_factory=list)
    running: Stage | None = None
    closed: Known | None = None
    begun: set[Test] = field(default_factory=set)
    events: list[EarFinding] = field(default_factory=list)

    @property
    def known(self) -> Known:
        """Leaving out the stage that is running."""
        return self.past[-1] if self.past else self.given

    @property
    def ahead(self) -> tuple[type[Stage], ...]:
        """The running stage comes first."""
        return () if self.closed else STAGES[self.given.request.method][len(self.past) :]

    @property
    def measuring(self) -> bool:
        return Audiometry in self.ahead and Audiometry.wanted(self.given)

    @property
    def waiting(self) -> bool:
        """For an answer, or for its turn. Only the audiograms begin out of turn, so as to be compared."""
        if self.running:
            return not self.running.done
        return bool(self.past) and self.ahead[0].wanted(self.known)

    def now(self, claim: EarFinding | None = None) -> Known:
        if self.running:
            return self.running.summed_up(claim)
        return self.closed or self.known.adding(verdict=claim or self.known.verdict)

    def move_on(self, trials: Trials, listener: Listener) -> None:
        """By one stage: past the next if it is not wanted or is done, or else into it."""
        if not self.running and self.ahead[0].wanted(self.known):
            self.running = self.ahead[0](self.known.adding(listener=listener), trials).begin()
            self.begun.add(self.running.tests[0])
        if self.running and not self.running.done:
            self.begun.add(self.running.outlook().test)
        else:
            self.past.append(self.running.summed_up(self.running.verdict) if self.running else self.known)
            self.running = None

    def work_ahead(self) -> bool:
        """For the stages that have not begun, once the audiogram is final."""
        to_come = self.ahead[1:] if self.running else self.ahead
        return not self.measuring and any(
            kind.prepare(self.known) for kind in to_come if kind.wanted(self.known)
        )

    def ended(self, claim: EarFinding | None) -> Known:
        """What would be known if it ended here."""
        known = self.now(claim)
        return (
            known.adding([note("audiogram_partial")]) if self.measuring and known.result.audiogram else known
        )

    def if_stopped(self) -> Known:
        """A stage that is stopped gives no firm outcome, but what points to a dead region is said."""
        claim = self.running.so_far() if self.running else None
        if claim and claim.outcome in DEAD_OUTCOMES:
            result = self.now(claim).result
            near_hz = [edge.rounded().estimate_hz for edge in result.edges]
            claim = verdict("inconclusive", "stopped_suggestive", freq_hz=near_hz)
        return self.ended(claim if claim and claim.outcome == "inconclusive" else None)

    def close(self, claim: EarFinding | None) -> None:
        self.closed, self.running = self.ended(claim), None
