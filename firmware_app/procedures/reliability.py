"""How far an ear's answers can be relied on, live and in the result."""

from collections.abc import Sequence
from statistics import median

from firmware_app.procedures.attention import Tally
from firmware_app.procedures.search import WIDEST_SPREAD_DB
from firmware_app.procedures.steps import Answered
from firmware_app.records.result import Reliability

_SLOW_S = 5.0


def assess(
    answers: Sequence[Answered], spread_db: float | None, retest_shift_db: float | None
) -> Reliability:
    """The grade is that of the worst measure. A single slip never counts against the patient."""
    tally = Tally.of(answers)
    false_alarms = max(tally.false_alarms - 1, 0) / max(tally.catch_trials, 1)
    misses = max(tally.missed - 1, 0) / max(tally.clear_trials, 1)
    own_s = [answered.response_s for answered in answers if answered.by == "patient"]
    response_s = round(median(own_s), 2) if own_s else None
    spread = spread_db or 0.0

    # Each concern as (poor, fair, advice), the gravest first.
    concerns = [
        (
            spread > WIDEST_SPREAD_DB,
            False,
            "The answers are erratic. Give the instructions again and restart.",
        ),
        (
            false_alarms > 0.25,
            false_alarms > 0.05,
            "Remind the patient to say YES only on hearing the beeps.",
        ),
        (misses > 0.25, misses > 0.08, "Clear tones were missed. Check the earphones, and offer a rest."),
        (False, spread > 7.0, "The answers vary more than most, which widens the interval."),
        (False, abs(retest_shift_db or 0.0) > 10.0, "The 1 kHz retest differs by more than 10 dB."),
        (False, (response_s or 0.0) > _SLOW_S, "The answers are slow. Ask whether the task is clear."),
    ]
    poor = [advice for is_poor, _, advice in concerns if is_poor]
    fair = [advice for _, is_fair, advice in concerns if is_fair]
    return Reliability(
        "poor" if poor else "fair" if fair else "good",
        tally.false_alarms,
        tally.catch_trials,
        tally.missed,
        tally.clear_trials,
        None if spread_db is None else round(spread_db, 1),
        response_s,
        retest_shift_db,
        next(iter(poor + fair), ""),
    )
