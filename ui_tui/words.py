"""The labels and small phrases that every screen, command and export shares.

A finding's sentences are not here: they are worded once, when the record is built, and stored with it.
"""

import math
import unicodedata
from datetime import datetime

from dsp.stimuli import EARS, Ceiling, Ear
from edgetone.advice.flag_words import TITLES
from edgetone.records.audiogram import Origin
from edgetone.records.request import Onset, Otoscopy, Sign, TuningFork
from edgetone.records.result import (
    OUTCOME_TITLES,
    EarResult,
    EarSummary,
    Estimate,
    ExamRecord,
    ExamState,
    Outcome,
    Plan,
    Progress,
    Reliability,
    Stretch,
    TenRow,
)
from firmware_app.protocol import Deleted, RoomNow, Status, Unfinished

DISCLAIMER = "Research software, not a certified medical device."
SIMULATED = "SIMULATED: no person was tested."

STAGES: dict[str, str] = {
    "audiogram": "Audiogram",
    "bone": "Bone conduction",
    "ten": "TEN(HL) test",
    "screen": "TEN screen",
    "edge": "Edge search",
    "ptc": "Fast PTC",
}
STATES: dict[ExamState, str] = {
    "finished": "finished",
    "stopped": "stopped before its end",
    "running": "still running",
    "paused": "paused",
    "parked": "parked",
    "fault": "halted by a fault",
}
SCREEN_VERDICTS = {
    "running": "unfinished",
    "passed": "passed",
    "positive": "not passed",
    "unclear": "unclear",
}
_URGENCIES = {"emergency": "EMERGENCY.", "soon": "A doctor within 2 weeks.", "routine": "Routine."}
SIGNS: dict[Sign, str] = {
    "facial": "Face weak",
    "infection": "Infected",
    "vertigo": "Vertigo",
    "one_sided_tinnitus": "1-ear tinnitus",
}
FORK: dict[TuningFork, str] = {
    "not_done": "Not done",
    "normal": "Rinne positive in both ears",
    "right": "Rinne negative on the right",
    "left": "Rinne negative on the left",
    "both": "Rinne negative in both ears",
}
OTOSCOPY: dict[Otoscopy, str] = {
    "not_done": "Not done",
    "normal": "Normal",
    "wax": "Wax",
    "abnormal": "Abnormal",
}
ONSETS: dict[Onset, str] = {
    "unknown": "Not known",
    "gradual": "Gradual, over more than 90 days",
    "rapid": "Rapid, over 4 to 90 days",
    "sudden": "Sudden (3 days or less), in the past 30 days",
    "sudden_earlier": "Sudden (3 days or less), over 30 days ago",
}
TEN_VERDICTS = {"dead": "dead", "not_dead": "not dead", "inconclusive": "inconclusive"}

_WITHOUT_OUTCOME: dict[ExamState, str] = {
    "finished": "Dead regions not assessed",
    "stopped": "Stopped: no outcome",
    "running": "In progress: no outcome yet",
    "paused": "Paused: no outcome yet",
    "parked": "Parked: no outcome yet",
    "fault": "Halted by a fault: no outcome yet",
}
_WHY_UNKNOWN = {
    "edge": "the edge lies here",
    "ceiling": "too loud to test",
    "other_ear": "the other ear could hear",
    "answers": "the answers leave it open",
    "unreliable": "unreliable answers",
    "not_tested": "not tested",
}


# Text, numbers and times


def plain(text: str) -> str:
    """The text with each unprintable character but the line feed written as its escape."""
    return "".join(c if _shows(c) else c.encode("unicode_escape").decode() for c in text)


def _shows(character: str) -> bool:
    """Wide spaces and the two joiners are part of ordinary names."""
    return character.isprintable() or character in "\n\u200c\u200d" or unicodedata.category(character) == "Zs"


def sentence(message: str) -> str:
    """A message of the daemon or of a reader, fit to show."""
    return plain(message[:1].upper() + message[1:])


def count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(items: list[str]) -> str:
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def moment(iso: str) -> datetime | None:
    try:
        return datetime.fromisoformat(iso)
    except ValueError:
        return None


def local_time(iso: str) -> str:
    when = moment(iso)
    return f"{when.astimezone():%Y-%m-%d %H:%M}" if when else iso


def day(iso: str) -> str:
    return local_time(iso)[:10]


def minutes(duration_s: float) -> str:
    return "{} min {:02} s".format(*divmod(round(duration_s), 60))


def time_left(duration_s: float) -> str:
    """An estimate, so it does not count seconds."""
    return "under 1 min left" if duration_s < 45 else f"about {math.ceil(duration_s / 60 - 0.5)} min left"


# Parts of a result


def ears(record: ExamRecord) -> list[tuple[Ear, EarResult]]:
    """Right before left, whichever was tested first."""
    return [(ear, record.ears[ear]) for ear in EARS if ear in record.ears]


def marks(record: ExamRecord) -> list[str]:
    """Why this exam must not pass for a patient's finished one. Every format shows these."""
    found = {
        "VOID: this exam was withdrawn, and must not be used.": record.void,
        SIMULATED: record.simulated,
        f"UNFINISHED: {STATES[record.state]}.": record.state != "finished",
    }
    return [mark for mark, holds in found.items() if holds]


def headline(plan: Plan) -> str:
    flags = ", ".join(dict.fromkeys(TITLES[flag.code] for flag in plan.flags))
    return f"{_URGENCIES[plan.urgency]} Fitting {plan.fitting}." + (f" {flags}." if flags else "")


def plan_lines(plan: Plan) -> list[str]:
    """For a format that has only lines of text."""
    return [f"Plan: {headline(plan)}", *(f"{number}. {step}" for number, step in enumerate(plan.steps, 1))]


def outcome(found: Outcome | None, state: ExamState) -> str:
    return OUTCOME_TITLES[found] if found else _WITHOUT_OUTCOME[state]


def shown(estimate: Estimate, ear: EarResult | EarSummary) -> Estimate:
    """Rounded to what its interval supports. A result from before the map keeps its stored figures."""
    return estimate.rounded() if (ear.mapped if isinstance(ear, EarSummary) else ear.map) else estimate


def edges_hz(ear: EarResult | EarSummary) -> tuple[int, int]:
    """The lower and the upper as they are shown, with 0 for none."""
    lower_hz, upper_hz = (shown(edge, ear).estimate_hz if edge else 0 for edge in (ear.edge, ear.upper_edge))
    return lower_hz, upper_hz


def edges(ear: EarResult | EarSummary) -> str:
    """An ear's edges for a list, such as `edge 1180 Hz`. Empty if it has none."""
    lower_hz, upper_hz = edges_hz(ear)
    if ear.island_from:
        return f"dead below {shown(ear.island_from, ear).estimate_hz} and above {lower_hz} Hz"
    if upper_hz:
        return f"edges {lower_hz} and {upper_hz} Hz" if lower_hz else f"up to {upper_hz} Hz"
    return f"edge {lower_hz} Hz" if lower_hz else ""


def interval(estimate: Estimate) -> str:
    return f"{estimate.estimate_hz} Hz (90% interval {estimate.low_hz} to {estimate.high_hz} Hz)"


def ceiling(limits: Ceiling) -> str:
    return f"tone {limits.tone_db_hl:g} dB HL, noise {limits.noise_db_spl:g} dB SPL"


def levels(levels_db_hl: dict[int, float]) -> str:
    return listed([f"{db_hl:g} dB HL at {freq_hz} Hz" for freq_hz, db_hl in sorted(levels_db_hl.items())])


def room(now: RoomNow) -> str:
    """The level, and the lowest thresholds that the earphones can measure in it."""
    allows = f"{'/'.join(map(str, now.lowest_db_hl.values()))} dB HL at 250/500/1k/2k/4k Hz"
    return f"{now.level_dba} dBA{' as typed' * now.typed}, allows {allows}"


def stretch_state(stretch: Stretch) -> str:
    return f"{stretch.state} ({_WHY_UNKNOWN[stretch.why]})" if stretch.why else stretch.state


def ten_levels(row: TenRow) -> list[str]:
    """The threshold in quiet, the TEN's level and the threshold in it."""
    levels = [
        "-" if db is None else str(round(db)) for db in (row.quiet_db_hl, row.ten_db_hl, row.masked_db_hl)
    ]
    if row.masked_db_hl is None and row.masked_above_db_hl is not None:
        levels[-1] = f">{round(row.masked_above_db_hl)}"
    return levels


def origin(supplied: Origin | None) -> str:
    """Where and when supplied thresholds were measured."""
    supplied = supplied or Origin()
    when = f"measured {supplied.measured_on}" if supplied.measured_on else "date unknown"
    return f"supplied ({supplied.source}), {when}" if supplied.source else f"supplied, {when}"


def reliability_facts(reliability: Reliability) -> list[str]:
    facts = []
    if reliability.catch_trials:
        facts.append(f"false alarms {reliability.false_alarms}/{reliability.catch_trials}")
    if reliability.easy_trials:
        facts.append(f"easy missed {reliability.missed_easy}/{reliability.easy_trials}")
    if reliability.spread_db is not None:
        facts.append(f"spread {reliability.spread_db:.0f} dB")
    if reliability.retest_shift_db is not None:
        facts.append(f"retest {abs(reliability.retest_shift_db):.0f} dB")
    return facts


def grade(reliability: Reliability) -> str:
    """`good`, `fair` or `poor`; or `not judged`, where nothing stands behind the grade."""
    known = reliability.grade in ("fair", "poor") or (
        reliability.grade == "good" and reliability_facts(reliability)
    )
    return reliability.grade if known else "not judged"


# The daemon's state


def whose(exam: Unfinished) -> str:
    return f"patient {exam.patient}, begun {local_time(exam.started_at)}"


def state_line(status: Status) -> str:
    stored = f"{count(status.answers, 'answer')} stored"
    if status.open:
        state = "halted by a fault" if status.state == "fault" else status.state
        line = f"Exam {status.exam} is {state}, with {stored} ({whose(status.open)})."
    else:
        last = f" The last exam, {status.exam}, has {stored}." if status.exam else ""
        line = f"{status.state.capitalize()}.{last}"
    return f"{line} {sentence(status.message)}".rstrip()


def has_vibrator(status: Status) -> bool:
    """A real box that has one tests by bone unless it is told otherwise."""
    return not status.simulated and bool(status.health.calibration and status.health.calibration.vibrator)


def urgent_step(status: Status) -> str:
    """A sudden loss must not wait for the end of the exam."""
    plan = status.record and status.record.plan
    if not plan or plan.urgency == "routine":
        return ""
    return f"EMERGENCY. {plan.steps[0]}" if plan.urgency == "emergency" else plan.steps[0]


def next_command(exam: Unfinished, parked: bool) -> str:
    """What takes the exam up again, or else ends it."""
    which = f" --exam {exam.exam}" if parked else ""
    if exam.resume == "never":
        return f"edgetone finish{which}"
    return f"edgetone resume{which} --patient ID" if exam.resume == "with_id" else f"edgetone resume{which}"


def deletion_line(deleted: Deleted) -> str:
    done = f"Deleted {count(deleted.exams, 'exam')}."
    for patient in deleted.other_spellings:
        done += f" The exams of {patient} were kept: if that is the same person, delete that ID too."
    if deleted.uncleaned:
        return f"{done} Remove these damaged files, which may hold the ID: {', '.join(deleted.uncleaned)}"
    return f"{done} Backups and exported files still hold what they held."


def progress_line(progress: Progress) -> str:
    stage = STAGES[progress.stage] + (", practice" if progress.practice else "")
    line = f"{progress.fraction:4.0%}  {progress.ear} ear, {stage}, {time_left(progress.time_left_s)}"
    if (interim := progress.interim) and not progress.practice:
        return f"{line}; so far {interim.estimate_hz} Hz ({interim.low_hz} to {interim.high_hz})"
    return line
