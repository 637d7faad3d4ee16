"""One plan for the patient: how urgent it is, the flags, whether to fit, and the steps in order."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import get_args

from msgspec.structs import replace

from dsp.stimuli import EARS, OTHER, Ear
from edgetone.advice import flag_words, referral
from edgetone.advice.cautions import caution
from edgetone.advice.fitting import is_rough
from edgetone.advice.history import Dated, History, audiograms, day_of, days_between, is_before, open_gap
from edgetone.advice.onset import onset_flags
from edgetone.records.audiogram import NORMAL_DB_HL
from edgetone.records.conduction import Conduction
from edgetone.records.result import (
    CLEAR_OUTCOMES,
    DEAD_OUTCOMES,
    EarResult,
    ExamRecord,
    Fitting,
    Flag,
    Plan,
    Urgency,
)

_URGENCIES: tuple[Urgency, ...] = get_args(Urgency)
_SAME_SITTING_DAYS = 90  # chosen: ears are often tested at separate sittings
_NEEDS_GAIN_DB_HL = 25  # chosen: under this a prescription gives next to none
_CHANGES_THE_FITTING = (
    "measured_gap", "reported_gap", "tuning_fork", "impossible", "unmasked", "no_bone", "otoscopy_wax",
    "otoscopy_abnormal",
)  # fmt: skip
_ON_FITTING = re.compile(r"\b[Ff]it\b|prescription|bone conduction first|assessed medically|[Jj]udge gain")
"""Results stored up to 0.4.0 mix such advice into their next step. It is now the plan's to give."""


def planned(record: ExamRecord, earlier: History = ()) -> ExamRecord:
    """The record with its plan. `earlier` are the patient's valid exams before it, oldest first."""
    return replace(record, plan=plan_for([*earlier, record]))


def flagged(record: ExamRecord, earlier: History = ()) -> ExamRecord:
    """A new record, whose own flags are those of the plan that it was made with."""
    plan = plan_for([*earlier, record])
    return replace(record, plan=plan, flags=plan.flags)


def plan_of(record: ExamRecord) -> Plan:
    return record.plan or plan_for([record])


def is_advised(record: ExamRecord, ear: Ear, plan: Plan) -> bool:
    """Whether the ear is shown with advice on its fitting, and so with its limit."""
    return plan.ears[ear] != "withheld" and not caution(record, ear)


def as_shown(record: ExamRecord, ear: Ear, plan: Plan) -> EarResult:
    result = record.ears[ear]
    return result if is_advised(record, ear, plan) else replace(result, fitting_limit=None)


def plan_for(history: History) -> Plan:
    """As of the last exam. If that is void it adds nothing, and what the others found still stands."""
    exam = history[-1]
    if exam.void:
        history = [*history[:-1], replace(exam, ears={}, untested={}, intake=type(exam.intake)())]
    flags = _flags(history)
    urgency: Urgency = next((flag.urgency for flag in flags if flag.urgency), "routine")
    doubtful = {ear for ear, result in exam.ears.items() if result.audiogram and not result.reusable}
    findings = [
        flag_words.finding(flag, flag.code != "bone_not_tested" and bool(doubtful & {*flag.ears}))
        for flag in flags
    ]
    by_action: dict[str, list[str]] = defaultdict(list)
    for flag, finding in zip(flags, findings, strict=True):
        by_action[flag_words.action(flag)].append(finding)
    steps = [" ".join([action, *dict.fromkeys(reasons)]) for action, reasons in by_action.items()]
    on_implants = len({flag_words.action(flag) for flag in flags if flag.code == "implant_referral"})

    ears: dict[Ear, Fitting] = dict.fromkeys((ear for ear in EARS if ear in exam.ears), "withheld")
    if urgency == "emergency":
        steps = [steps[0], "Fit no aid now: the hearing may come back with treatment. Test again after it."]
    elif exam.void:
        steps.append("Base nothing on this exam, which is void.")
    else:
        by_step: dict[str, list[Ear]] = defaultdict(list)
        for ear in ears:
            ears[ear], said = _for_the_ear(history, ear, flags)
            by_step[said].append(ear)
        at = len(steps) - on_implants  # aids are tried before an implant is thought of
        steps[at:at] = [f"{_name(sides)}: {said}" for said, sides in by_step.items()]

    kinds = set(ears.values()) or {"withheld"}
    flags = [
        replace(flag, text=f"{finding} {flag_words.action(flag)}")
        for flag, finding in zip(flags, findings, strict=True)
    ]
    return Plan(urgency, kinds.pop() if len(kinds) == 1 else "provisional", tuple(flags), tuple(steps), ears)


def _flags(history: History) -> list[Flag]:
    """The most urgent first. While hearing may still come back, there is no talk of an implant."""
    exam, ears = history[-1], _thresholds(history)
    found = [*onset_flags(history), *referral.asymmetry(ears)]
    if not any(flag.urgency == "emergency" for flag in found):
        found += referral.middle_ear(ears, exam.intake, exam.ears)
    if not any(flag.code in ("sudden_loss", "urgent_sign") for flag in found):
        found += [*referral.implant(ears), *referral.extensive(exam.ears)]
    found = [replace(flag, urgency=flag.urgency or "routine") for flag in found]
    return sorted(found, key=lambda flag: _URGENCIES.index(flag.urgency or "routine"))


def _thresholds(history: History) -> Mapping[Ear, Conduction]:
    """The last exam's, or else an ear's latest. A gap stays open until bone thresholds close it."""
    exam, known = history[-1], {}
    for ear in EARS:
        known[ear] = exam.thresholds(ear)
        for dated in audiograms(history, ear)[-1:] if not known[ear].air else ():
            days = days_between(dated.on or day_of(dated.record), day_of(exam))
            if dated.reliable and days is not None and days <= _SAME_SITTING_DAYS:
                known[ear] = dated.record.thresholds(ear)
    credible = {ear: known[ear].credible(known[OTHER[ear]]) for ear in EARS}
    return {
        ear: replace(conduction, declared=conduction.declared or bool(open_gap(history, ear)))
        for ear, conduction in credible.items()
        if conduction.air
    }


def _for_the_ear(history: History, ear: Ear, flags: list[Flag]) -> tuple[Fitting, str]:
    exam = history[-1]
    result, own = exam.ears[ear], [flag for flag in flags if ear in (flag.ears or EARS)]
    retest = " ".join(s for s in re.split(r"(?<=\.) ", result.next_step) if not _ON_FITTING.search(s))
    if exam.state not in ("finished", "stopped") and not result.outcome:
        return "withheld", "finish the exam before any fitting."
    usable = result.reusable or result.outcome in DEAD_OUTCOMES + CLEAR_OUTCOMES
    if not usable or any(flag.criterion == "not_heard_as_charted" for flag in own):
        return "withheld", "check the earphones and measure the audiogram again, before any fitting."
    if doubt := next(_doubts_about_the_audiogram(history, ear), ""):
        return "withheld", f"measure the audiogram afresh: {doubt}."

    waits = any(flag.urgency == "soon" or flag.criterion in _CHANGES_THE_FITTING for flag in own)
    opening = "any fitting is provisional until the steps above are done. Then " if waits else ""
    bound_db_hl = max((p.stated_db_hl for p in result.audiogram if p.status == "at_or_below"), default=0)
    if hidden := bound_db_hl > _NEEDS_GAIN_DB_HL:
        opening += "measure again in a quieter room, because hearing may be better than shown. Until then, "
    settled: Fitting = "provisional" if waits or hidden or not result.reusable else "advised"
    if caution(exam, ear):
        return "provisional", "repeat the test, and until then fit to the audiogram with no gain cut."
    if result.outcome in DEAD_OUTCOMES and any(map(is_rough, result.edges)):
        rough = "The edge is known only roughly, so cut gain only beyond the far end of its range."
        return "provisional", f"{opening}try the gain that is advised for this ear. {rough}"
    if result.outcome in DEAD_OUTCOMES:
        return settled, f"{opening}change the prescription as advised for this ear, and verify it."
    if result.outcome and result.outcome not in CLEAR_OUTCOMES:
        return "provisional", f"cut no gain on this result, which leaves a dead region open. {retest}".strip()
    if all(point.bounds_db_hl[1] <= NORMAL_DB_HL for point in result.audiogram):
        return settled, "the thresholds are normal, and call for no aid."
    if all(point.bounds_db_hl[0] <= NORMAL_DB_HL for point in result.audiogram):
        return "withheld", "no loss was shown, but only a quieter room can rule out a mild one."
    if_untested = f" {retest}" if result.outcome == "not_indicated" else ""
    return settled, f"{opening}fit to the audiogram as usual.{if_untested}"


def _doubts_about_the_audiogram(history: History, ear: Ear) -> Iterator[str]:
    """A supplied one, that is."""
    exam, others = history[-1], [each for each in audiograms(history[:-1], ear) if each.reliable]
    result, used = exam.ears[ear], Dated.of(exam, ear)
    if result.audiogram_source != "supplied":
        return
    if used.is_copy and not any(each.on == used.on for each in others):
        yield "the exam that it came from is void, or no longer this patient's"
    if any(is_before(used.on, each.on) and each.points != used.points for each in others):
        yield "this exam used an older one than the patient's latest"


def _name(ears: list[Ear]) -> str:
    return "Both ears" if len(ears) > 1 else f"{ears[0].capitalize()} ear"
