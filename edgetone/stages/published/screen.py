"""The quick TEN(HL) test: 20 trials at f65, then at f70 and f75 for as long as 15 are right.

No ear of the paper's passed all three, so it does not say what follows. Here the highest frequency that is
still in question is screened too, if it can be, and a tone in quiet looks for hearing in the other ear.
"""

from dataclasses import dataclass, field
from typing import Literal

from dsp.stimuli import Ten, Tone
from edgetone.decision.findings import (
    alive_by_ten,
    around,
    from_audiogram,
    note,
    painted,
    refusal,
    uncleared_hz,
    verdict,
)
from edgetone.records.findings import EarFinding, Signal
from edgetone.records.request import ExamRequest
from edgetone.records.result import ScreenScore, Stretch
from edgetone.sounds.steps import Answered
from edgetone.sounds.trials import ONE_SOUND_S, SENSATION_LEVEL_DB, Trials
from edgetone.stages.checks import hears_too_well, on_controls
from edgetone.stages.listening import Tally
from edgetone.stages.published.plan import (
    HIGHEST_VALIDATED_HZ,
    Probe,
    ScreenSite,
    plan,
    probe,
    site_at,
)
from edgetone.stages.stage import Known, Outlook, Script, ScriptedStage, either, fixed

# The paper's.
TRIALS = 20
PASS_MARK = 15

# The paper has neither figure. Chosen: past them a positive screen would say nothing of the cochlea.
_AUDIBILITY_TRIES = 3
_MOST_FALSE_ALARMS = 6


@dataclass
class _ScreenRun:
    """The tone in TEN at one frequency."""

    site: ScreenSite
    probe: Probe
    audible: bool = False
    masked_enough: bool = True
    answers: list[Answered] = field(default_factory=list)
    verdict: Literal["running", "passed", "positive", "unclear"] = "running"

    @property
    def signal(self) -> Tone:
        return Tone(self.site.freq_hz, self.site.threshold_db_hl + SENSATION_LEVEL_DB)

    @property
    def tone_trials(self) -> list[Answered]:
        return [answered for answered in self.answers if answered.purpose == "scored"]

    def score(self) -> ScreenScore:
        tally, tone = Tally.of(self.answers), self.probe.tone
        return ScreenScore(
            round(tone.freq_hz),
            round(tone.level_db_hl, 1),
            round(self.probe.ten.level_db_hl, 1),
            sum(answered.heard for answered in self.tone_trials),
            len(self.tone_trials),
            tally.false_alarms,
            tally.catch_trials,
            self.verdict,
        )


def indicated(known: Known) -> bool:
    is_mild = known.profile and from_audiogram(known.profile)
    return not is_mild or known.request.always_test or bool(known.request.signal_hz)


class QuickTenTest(ScriptedStage):
    """After a positive run it gives no verdict if the search is to follow."""

    tests = ("screen",)
    lapse = 0  # the paper drops no answers

    def __init__(self, known: Known, trials: Trials) -> None:
        super().__init__(known, trials)
        assert known.profile
        self._profile = known.profile
        self._runs: list[_ScreenRun] = []
        self._deviations: list[EarFinding] = []

    @classmethod
    def asked(cls, request: ExamRequest) -> bool:
        """The search needs the screen, which finds its signal."""
        return "screen" in request.tests or "edge" in request.tests

    @classmethod
    def usual_s(cls, known: Known) -> float:
        return (TRIALS + 1) * ONE_SOUND_S * indicated(known)

    @classmethod
    def can_test(cls, known: Known, trials: Trials, freq_hz: float) -> bool:
        if not (known.profile and known.profile.raises_question(freq_hz)):
            return False
        level_db_hl = float(known.profile.at(freq_hz))
        return trials.allows(Tone(freq_hz, level_db_hl + SENSATION_LEVEL_DB), (Ten(level_db_hl),))

    def cost_of(self, trials: Trials) -> tuple[EarFinding, ...]:
        sites = self._sites(self.trials)
        left = [] if isinstance(sites, EarFinding) else [site for site in sites if not self._finished(site)]
        lost_hz = [site.freq_hz for site in left if not probe(site, trials)]
        return (note("would_lose", ear=trials.ear, test="screen", freq_hz=lost_hz),) if lost_hz else ()

    def script(self) -> Script[EarFinding | None]:
        if (run := self._running_run()) and not self.trials.allows(run.probe.tone, (run.probe.ten,)):
            run.verdict = "unclear"
            self._deviations.append(note("run_abandoned", freq_hz=run.site.freq_hz))
        sites = self._sites(self.trials)
        if isinstance(sites, EarFinding) and not self._passes():
            return sites
        while run := self._running_run() or self._next_run([] if isinstance(sites, EarFinding) else sites):
            if refused := (yield from self._screen(run)):
                run.verdict = "unclear"
                return refused
            if run.verdict == "positive":
                if run.site.apical:
                    return verdict("inconclusive", "possibly_apical", freq_hz=run.site.freq_hz)
                if "edge" in self.known.request.tests:
                    return None
                return verdict("inconclusive", "positive_screen_only", freq_hz=run.site.freq_hz)

        if not self._trusted():
            return Tally.of(self.answers).verdict()
        last = self._passes()[-1]
        threshold = Tone(last.site.freq_hz, last.site.threshold_db_hl)
        if self.trials.could_cross(last.probe.tone) and (
            yield from hears_too_well(self.trials, "screen", threshold)
        ):
            for run in self._runs:
                run.masked_enough = False
            return verdict("inconclusive", "better_than_audiogram", freq_hz=threshold.freq_hz)
        if crossed_hz := [run.site.freq_hz for run in self._passes() if not run.masked_enough]:
            return verdict("inconclusive", "cross_heard", freq_hz=crossed_hz)
        return verdict("no_dead_region_found", "passed", freq_hz=[run.site.freq_hz for run in self._passes()])

    def outlook(self) -> Outlook:
        run = self._running_run()
        return Outlook("screen", "tone_in_noise", (TRIALS - len(run.answers) if run else 1) * ONE_SOUND_S)

    def report(self, verdict: EarFinding | None) -> Known:
        above = any(run.site.freq_hz > HIGHEST_VALIDATED_HZ + 1 for run in self._runs)
        return self.known.adding(
            [note("above_validated")] if above else [],
            self._deviations,
            screen=tuple(run.score() for run in self._runs if run.answers),
            map=self._map() if self._runs else self.known.result.map,
            signal=Signal(self._runs[-1].signal) if self._runs else None,
            proven=self.known.proven or self._trusted(),
        )

    def _sites(self, trials: Trials) -> list[ScreenSite] | EarFinding:
        request = self.known.request
        if not request.signal_hz:
            return plan(self._profile, trials, always=request.always_test)
        site = site_at(request.signal_hz, self._profile, trials)
        return site if isinstance(site, EarFinding) else [site]

    def _next_run(self, planned: list[ScreenSite]) -> _ScreenRun | None:
        site = next((site for site in planned if not self._finished(site)), None)
        if self.known.request.signal_hz:
            why = note("fixed_signal", freq_hz=self.known.request.signal_hz)
        elif site:
            why = note("clinical_rule" if site.rule == "standard" else "toward_no_response")
        elif site := self._higher_site():
            why = note("screened_higher", freq_hz=site.freq_hz)
        if not (site and (sounds := probe(site, self.trials))):
            return None
        if why.code != "toward_no_response" or not self._profile.responded_at(site.freq_hz):
            self._deviations.append(why)
        self._runs.append(_ScreenRun(site, sounds))
        return self._runs[-1]

    def _higher_site(self) -> ScreenSite | None:
        """The top of the first stretch that the passes leave in question."""
        passes = [(run.site.freq_hz, True) for run in self._passes()]
        for _, high_hz in uncleared_hz(self._profile, alive_by_ten(self._profile, passes)):
            site = site_at(high_hz, self._profile, self.trials)
            if isinstance(site, ScreenSite) and not self._finished(site):
                return site
        return None

    def _screen(self, run: _ScreenRun) -> Script[EarFinding | None]:
        """A tone in quiet, then ten trials with the tone in the noise and ten without, in random order."""
        for _ in range(_AUDIBILITY_TRIES):
            if not run.audible:
                run.audible = (yield fixed(self.trials.single("screen", "check", run.signal))).heard
        if not run.audible:
            return refusal("not_heard_in_quiet", freq_hz=run.site.freq_hz, level_db_hl=run.signal.level_db_hl)
        tone, noises = run.probe.tone, (run.probe.ten,)
        while left := TRIALS - len(run.answers):
            answered = yield either(
                (TRIALS // 2 - len(run.tone_trials)) / left,
                self.trials.single("screen", "scored", tone, noises),
                self.trials.single("screen", "catch", tone, noises),
            )
            run.answers.append(answered)
            run.masked_enough &= self.trials.masking(tone).sufficient
        score = run.score()
        correct = score.hits + score.catch_trials - score.false_alarms
        run.verdict = "passed" if correct >= PASS_MARK else "positive"
        return Tally.of(self.answers).verdict() if score.false_alarms > _MOST_FALSE_ALARMS else None

    def _running_run(self) -> _ScreenRun | None:
        return next((run for run in self._runs if run.verdict == "running"), None)

    def _passes(self) -> list[_ScreenRun]:
        return [run for run in self._runs if run.verdict == "passed"]

    def _finished(self, site: ScreenSite) -> bool:
        return any(run.site.freq_hz == site.freq_hz for run in self._passes())

    def _trusted(self) -> bool:
        """The tones of a run that was passed proved to be audible."""
        clear = [answered for run in self._passes() for answered in run.tone_trials]
        return on_controls(self.answers, clear).proven

    def _map(self) -> tuple[Stretch, ...]:
        trusted = self._trusted()
        judged = [run for run in self._runs if run.verdict in ("passed", "positive")]
        passes = [(r.site.freq_hz, trusted and r.verdict == "passed" and r.masked_enough) for r in judged]
        open_ = [
            Stretch(*around(run.site.freq_hz), "unknown", "answers" if run.masked_enough else "other_ear")
            for run in judged
        ]
        positive = [each for each, run in zip(open_, judged, strict=True) if run.verdict == "positive"]
        return painted([*self.known.result.map, *open_, *alive_by_ten(self._profile, passes), *positive])
