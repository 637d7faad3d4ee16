"""What the control trials show of a listener: the counts, and the grade that a report gives."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from edgetone.decision.findings import refusal
from edgetone.records.findings import EarFinding
from edgetone.records.result import Reliability
from edgetone.sounds.steps import Answered
from edgetone.words import ADVICE

WIDEST_SPREAD_DB = 20.0
"""Past this the paper restarts the test."""

REJECTED_SHIFT_DB = 10.0
"""NHANES rejects an audiogram whose two thresholds at 1 kHz differ by more than this."""

# Chosen, as (poor, fair): all but two of the paper's ears would be good.
_FALSE_ALARM_GRADES = (0.25, 0.05)
_MISS_GRADES = (0.25, 0.08)
_WIDE_SPREAD_DB = 7.0
_SLOW_S = 5.0


class Tally(NamedTuple):
    """Of the trials whose right answer is known."""

    false_alarms: int
    catch_trials: int
    missed: int
    clear_trials: int

    @classmethod
    def of(cls, answers: Sequence[Answered]) -> "Tally":
        catches = [a.heard for a in answers if a.purpose == "catch"]
        clear = [a.heard for a in answers if a.purpose in ("check", "easy")]
        return cls(sum(catches), len(catches), len(clear) - sum(clear), len(clear))

    def verdict(self, code: str = "guessing") -> EarFinding:
        return refusal(code, **self._asdict())


def reliability(
    answers: Sequence[Answered],
    spread_db: float | None = None,
    retest_shift_db: float | None = None,
    proven: bool = False,
    refused: bool = False,
    confused: bool = False,
    decided: bool = False,
) -> Reliability:
    """The grade is that of the worst measure. A single slip never counts against the patient."""
    tally = Tally.of(answers)
    false_alarms = max(tally.false_alarms - 1, 0) / max(tally.catch_trials, 1)
    misses = max(tally.missed - 1, 0) / max(tally.clear_trials, 1)
    own_s = [answered.response_s for answered in answers if answered.by == "patient"]
    response_s = round(median(own_s), 2) if own_s else None

    # Each concern as (poor, fair), the gravest first.
    concerns = {
        "erratic": ((spread_db or 0.0) > WIDEST_SPREAD_DB, False),
        "false_alarms": tuple(false_alarms > limit for limit in _FALSE_ALARM_GRADES),
        "confused": (confused and not decided, confused),
        "misses": tuple(misses > limit for limit in _MISS_GRADES),
        "refused": (refused, False),
        "wide_spread": (False, (spread_db or 0.0) > _WIDE_SPREAD_DB),
        "retest": (False, abs(retest_shift_db or 0.0) > REJECTED_SHIFT_DB),
        "slow": (False, (response_s or 0.0) > _SLOW_S),
    }
    poor, fair = ([ADVICE[code] for code, met in concerns.items() if met[rank]] for rank in (0, 1))
    return Reliability(
        "poor" if poor else "unknown" if not proven else "fair" if fair else "good",
        tally.false_alarms,
        tally.catch_trials,
        tally.missed,
        tally.clear_trials,
        None if spread_db is None else round(spread_db, 1),
        response_s,
        retest_shift_db,
        next(iter(poor + fair), ""),
    )
