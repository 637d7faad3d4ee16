"""The quick TEN(HL) test: 20 trials at f65, then at f70 and f75 for as long as 15 are right."""

from firmware_app.procedures import verdicts
from firmware_app.procedures.checks import either, single
from firmware_app.procedures.plan import plan, probe
from firmware_app.procedures.screen import Positive, Run, Screen
from firmware_app.procedures.script import Script
from firmware_app.procedures.verdicts import Verdict

CROSSINGS_DB_HL = (65.0, 70.0, 75.0)
TRIALS = 20
PASS_MARK = 15

_AUDIBILITY_TRIES = 3
_MOST_FALSE_ALARMS = 6


class QuickTenTest(Screen):
    def questions_left(self) -> float:
        return TRIALS - (len(self.runs[-1].answers) if self.runs else 0)

    def _screen(self) -> Script[Verdict | Positive]:
        sites = plan(self.profile, self.presenter, CROSSINGS_DB_HL)
        if isinstance(sites, Verdict):
            return sites
        for site in sites:
            sounds = probe(site, site.threshold_db_hl, self.presenter)
            if sounds is None:
                self.deviations.append(
                    f"{verdicts.hz(site.freq_hz)} was not screened: the ceiling was lowered."
                )
                continue
            if site.rule == "standard":
                self.deviations.append(
                    "The audiogram has no f65 in the noise's band: the clinical rule set the TEN."
                )
            elif not self.profile.responded_at(site.freq_hz):
                self.deviations.append("The signal frequency was interpolated toward a no-response.")
            run, signal = self._begin(sounds, site.threshold_db_hl)

            for _ in range(_AUDIBILITY_TRIES):
                if (yield single(self.presenter, "screen", "check", signal)).heard:
                    break
            else:
                run.verdict = "unclear"
                return verdicts.not_heard_in_quiet(signal.freq_hz, signal.level_db_hl)

            yield from self._run(run)
            if run.score().false_alarms > _MOST_FALSE_ALARMS:
                run.verdict = "unclear"
                return self.tally().verdict()
            if run.verdict == "positive":
                return self._positive(site, signal)
        return self._passed() if self.tally().trusted else self.tally().verdict()

    def _run(self, run: Run) -> Script[None]:
        """Ten trials with the tone and ten without, in random order."""
        tone, noises = run.probe.tone, (run.probe.ten,)
        for left in range(TRIALS, 0, -1):
            answered = yield either(
                (TRIALS // 2 - len(run.tone_trials)) / left,
                single(self.presenter, "screen", "scored", tone, noises),
                single(self.presenter, "screen", "catch", tone, noises),
            )
            self._note(run, answered)
        score = run.score()
        correct = score.hits + score.catch_trials - score.false_alarms
        run.verdict = "passed" if correct >= PASS_MARK else "positive"
