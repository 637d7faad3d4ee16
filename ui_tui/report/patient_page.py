"""An exam's result for the patient and their family, as a PDF in large type and their own language."""

import math
from collections.abc import Iterator

from edgetone.advice.cautions import distrusted
from edgetone.advice.plan import plan_of
from edgetone.files import FormatError
from edgetone.records.audiogram import NORMAL_DB_HL
from edgetone.records.result import DEAD_OUTCOMES, EarResult, ExamRecord, Plan
from ui_tui import words
from ui_tui.document import Letterhead
from ui_tui.instructions import Language, PageWord, load_language
from ui_tui.report.pdf import typeset

_MAP_HZ = (250, 8000)
_SOUNDS_HZ = (290, 430, 850, 2100, 3300, 5000, 6800)
"""Roughly where the sounds of a language's `sounds` are told from others: m, oo, ah, ee, sh, f and s."""

_FLAGS: dict[str, PageWord | None] = {
    "reported_earlier": "flag_soon",
    "reported_rapid": "flag_soon",
    "sudden_loss": "flag_worse",
    "urgent_sign": "flag_doctor",
    "medical_sign": "flag_doctor",
    "tuning_fork": "flag_doctor",
    "asymmetry": "flag_unlike",
    "air_bone_gap": "flag_gap",
    "bone_in_doubt": "flag_bone",
    "bone_not_tested": "flag_bone",
    "implant_referral": "flag_implant",
    "extensive_dead_region": None,
    "nice_ta566_one_ear": None,
}
"""By a flag's criterion, or else its code. An implant is named only on a guideline's criterion."""


def patient_pdf(record: ExamRecord, language: Language, letterhead: Letterhead) -> bytes:
    if not language.page:
        raise FormatError(
            f"{language.name} has no words for the patient's page: add [page] to its file, as "
            "`edgetone cards --source` shows it"
        )
    # A sentence that a clinic has not translated is better in English than left out.
    say = load_language().page | {word: text for word, text in language.page.items() if text.strip()}
    ears = [] if record.void else words.ears(record)
    plan = plan_of(record)
    warnings = list(dict.fromkeys(_warnings(record, plan)))
    findings = [_finding(record, result) for _, result in ears]
    marks: dict[PageWord, bool] = {
        "void": record.void,
        "simulated": record.simulated,
        "unfinished": record.state != "finished",
    }
    data = {
        "say": say,
        "who": [text for text in (letterhead.name, letterhead.born, record.patient) if text],
        "occasion": list(filter(None, (record.clinic or letterhead.clinic, words.day(record.started_at)))),
        "note": language.label,
        "right_to_left": language.right_to_left,
        "marks": [say[word] for word, holds in marks.items() if holds],
        "flags": [say[word] for word in warnings],
        "emergency": plan.urgency == "emergency",
        "contact": letterhead.contact,
        "ears": [
            {"name": say[ear], "finding": say[finding], **_picture(result, finding, say["sounds"].split())}
            for (ear, result), finding in zip(ears, findings, strict=True)
            if plan.urgency != "emergency"
        ],
        "aid": [say[word] for word in _about_aids(record, findings) if plan.fitting != "withheld"],
        "next": [say[word] for word in _next_steps(plan, warnings, findings)],
    }
    return typeset("patient_page.typ", data)


def _warnings(record: ExamRecord, plan: Plan) -> Iterator[PageWord]:
    """In an emergency nothing else is said, so that nothing else is read."""
    if plan.urgency == "emergency":
        yield "flag_today" if plan.flags[0].code == "sudden_loss" else "flag_urgent"
        return
    yield from filter(None, (_FLAGS.get(f.criterion, _FLAGS[f.code]) for f in plan.flags if not f.conductive))
    if not record.void and record.cautions:
        yield "flag_caution"


def _finding(record: ExamRecord, result: EarResult) -> PageWord:
    if result.outcome in DEAD_OUTCOMES and result.regions:
        lowest, highest = result.regions[0], result.regions[-1]
        if len(result.regions) > 1:
            return "dead_both"
        return "dead_low" if not lowest.start else "dead_middle" if highest.end else "dead_high"
    if result.outcome == "no_dead_region_found" and not distrusted(result):
        return "none_found"
    if result.outcome == "not_indicated" and not distrusted(result):
        return "unlikely"
    return "not_sought" if result.outcome is None and record.state == "finished" else "open"


def _picture(result: EarResult, finding: PageWord, sounds: list[str]) -> dict[str, object]:
    """Places run from 0 to 1. A dead stretch is drawn only where the finding names one."""

    def place(freq_hz: float) -> float:
        return min(max(math.log(freq_hz / _MAP_HZ[0]) / math.log(_MAP_HZ[1] / _MAP_HZ[0]), 0), 1)

    drawn_as = {} if finding.startswith("dead") else {"dead": "unknown"}
    stretches = [(place(s.low_hz), place(s.high_hz), drawn_as.get(s.state, s.state)) for s in result.map]
    placed = [(place(freq_hz), sound) for freq_hz, sound in zip(_SOUNDS_HZ, sounds, strict=True)]
    return {"stretches": stretches, "sounds": placed}


def _about_aids(record: ExamRecord, findings: list[PageWord]) -> Iterator[PageWord]:
    points = [point for result in record.ears.values() for point in result.audiogram]
    if findings and any(point.bounds_db_hl[0] > NORMAL_DB_HL for point in points):
        yield "aid_can"
    if any(finding.startswith("dead") for finding in findings):
        yield "aid_cannot"
    if "open" in findings:
        yield "aid_open"


def _next_steps(plan: Plan, warnings: list[PageWord], findings: list[PageWord]) -> Iterator[PageWord]:
    if plan.urgency == "emergency":
        yield "next_recovery"
        return
    if any(word not in ("flag_implant", "flag_caution") for word in warnings):
        yield "next_flags"
    if "open" in findings or "withheld" in plan.ears.values():
        yield "next_repeat"
    if plan.fitting != "withheld" and any(finding.startswith("dead") for finding in findings):
        yield "next_settings"
        yield "next_family"
    elif findings:
        yield "next_talk"
