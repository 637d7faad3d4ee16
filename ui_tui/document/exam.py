"""The document of one exam: every label, and the order in which a clinician reads."""

from collections.abc import Iterator

from dsp.room import dba
from dsp.stimuli import Ear
from edgetone.advice.fitting import fitting_limit
from edgetone.advice.flag_words import TITLES
from edgetone.advice.plan import as_shown, is_advised, plan_of
from edgetone.charts import evidence
from edgetone.charts.hearing import audiogram
from edgetone.records.audiogram import Audiogram, average
from edgetone.records.conduction import Conduction
from edgetone.records.result import (
    Amendment,
    EarResult,
    ExamRecord,
    Plan,
    Ptc,
    ScreenScore,
    Search,
    Stretch,
    TenRow,
)
from ui_tui import words
from ui_tui.document import (
    NO_LETTERHEAD,
    Block,
    Document,
    EarPart,
    Fact,
    Letterhead,
    Quantity,
    Table,
    patient_facts,
    stated,
)
from ui_tui.document.guidance import advice, sources

_REPEAT_ADVISED = " Repeat the test before relying on the edge."
"""In results stored up to 0.4.0. What to do about a wide interval is the plan's to say."""
_TEN_NOTE = (
    "Levels in dB HL. Dead: the masked threshold is at least 10 dB above both the TEN "
    "and the threshold in quiet."
)


def exam_document(record: ExamRecord, letterhead: Letterhead = NO_LETTERHEAD) -> Document:
    plan = plan_of(record)
    parts = tuple(_part(record, ear, result, plan) for ear, result in words.ears(record))
    started = words.local_time(record.started_at) + (" (clock wrong)" if record.clock_wrong else "")
    origins = [result.audiogram_origin for _, result in words.ears(record) if result.audiogram_origin]
    file_notes = dict.fromkeys(note for origin in origins for note in origin.notes)
    return Document(
        title="Cochlear dead-region report",
        clinic=record.clinic or letterhead.clinic,
        subject=f"Exam {record.exam}, patient {record.patient}: {words.STATES[record.state]}",
        marks=tuple(words.marks(record)),
        patient=patient_facts(record.patient, letterhead),
        occasion=stated(
            Fact("Exam", record.exam),
            Fact("Number before a restore", record.former_number),
            Fact("Started", started),
            Fact("Examiner", record.intake.examiner),
            Fact("Study", ", visit ".join(filter(None, (record.study, record.visit)))),
        ),
        plan=plan_facts(plan),
        emergency=plan.urgency == "emergency",
        notices=(
            *(Fact("Caution", caution, "warning") for caution in record.cautions),
            *map(amendment, record.amendments),
            *(Fact("Warning", w, "warning") for w in record.warnings),
            *(Fact("File note", note) for note in file_notes),
        ),
        parts=parts,
        guidance=sources(fact for part in parts for fact in part.advice),
        conditions=_conditions(record, letterhead),
    )


def plan_facts(plan: Plan) -> tuple[Fact, ...]:
    """The headline, and the steps by number."""
    steps = (Fact(str(number), step) for number, step in enumerate(plan.steps, 1))
    return Fact("Plan", words.headline(plan), "warning" if plan.flags else "key"), *steps


def amendment(change: Amendment) -> Fact:
    signed = " by ".join(filter(None, (words.local_time(change.at), change.by)))
    if change.kind == "comment":
        return Fact("Comment", f"{change.text} ({signed})")
    if change.kind == "move":
        return Fact("Moved", f"from patient {change.from_patient}, {signed}: {change.text}", "warning")
    return Fact("Voided", f"{signed}: {change.text}", "warning")


def _part(record: ExamRecord, ear: Ear, result: EarResult, plan: Plan) -> EarPart:
    result = as_shown(record, ear, plan)
    return EarPart(
        ear,
        words.outcome(result.outcome, record.state),
        stated(*_finding(result)),
        tuple(_hearing(ear, result, record.conduction(ear))),
        (*stated(*_evidence(record, result)), *evidence.evidence_charts(ear, result)),
        (_ten_table(result.ten),) if result.ten else (),
        _gist(result),
        tuple(advice(result)) if is_advised(record, ear, plan) else (),
    )


# The finding


def _gist(result: EarResult) -> str:
    if result.edge and result.edges == (result.edge,):
        return f"edge {words.interval(words.shown(result.edge, result))}"
    return words.edges(result)


def edge_facts(result: EarResult) -> Iterator[Fact]:
    for label, name, estimate in (
        ("Low region's edge", "Upper edge frequency of the lower dead region", result.island_from),
        ("Lower edge" if result.upper_edge else "Edge", "Edge frequency", result.edge),
        ("Upper edge", "Upper edge frequency", result.upper_edge),
        ("Fitting limit", "Fitting limit", fitting_limit(result)),
    ):
        if estimate:
            exact = (
                Quantity(name, estimate.estimate_hz, "Hz"),
                Quantity(f"{name}, low end of the 90% interval", estimate.low_hz, "Hz"),
                Quantity(f"{name}, high end of the 90% interval", estimate.high_hz, "Hz"),
            )
            yield Fact(label, words.interval(words.shown(estimate, result)), "key", quantities=exact)


def _finding(result: EarResult) -> Iterator[Fact]:
    yield from edge_facts(result)
    yield Fact("Reason", result.reason)
    if result.ten:
        by_verdict = {
            label: [str(row.freq_hz) for row in result.ten if row.verdict == verdict]
            for verdict, label in words.TEN_VERDICTS.items()
        }
        verdicts = [f"{label} at {words.listed(freqs)} Hz" for label, freqs in by_verdict.items() if freqs]
        yield Fact(words.STAGES["ten"], "; ".join(verdicts))
    for warning in result.warnings:
        yield Fact("Warning", warning.removesuffix(_REPEAT_ADVISED), "warning")


# The audiogram and the map


def _hearing(ear: Ear, result: EarResult, conduction: Conduction) -> Iterator[Block]:
    if result.audiogram or result.bone or result.map or result.ten:
        yield audiogram(ear, result)
    if result.map:
        yield Fact("Map", _map_text(result), quantities=tuple(_map_quantities(result.map)))
    yield Fact("Audiogram", provenance(result) if result.audiogram else "no threshold was established")
    if found := average(result.audiogram):
        exact = Quantity(
            "Pure-tone average, 500 to 4000 Hz", round(found.level_db_hl, 1), "dB", found.comparator
        )
        yield Fact("Tone average", f"{found} dB HL (500, 1000, 2000 and 4000 Hz)", quantities=(exact,))
    if conduction.shows_gap or (result.air_bone_gap and not result.bone):
        gap_db = conduction.largest_gap_db
        yield Fact("Air-bone gap", f"up to {gap_db:.0f} dB" if gap_db else "reported, of unknown size")


def provenance(result: EarResult) -> str:
    supplied, measured = words.origin(result.audiogram_origin), "measured in this exam"
    air = supplied if result.audiogram_source == "supplied" else measured
    bone = measured if result.bone_source == "measured" else supplied
    return f"{air}; bone conduction {bone}" if result.bone and bone != air else air


def threshold_table(air: Audiogram, bone: Audiogram = ()) -> Table:
    return by_frequency({"Air": air, "Bone": bone} if bone else {"dB HL": air})


def by_frequency(columns: dict[str, Audiogram], missing: str = "") -> Table:
    """A row a frequency, with a key to the marks that it uses."""
    texts = [{point.freq_hz: point.text for point in points} for points in columns.values()]
    freqs_hz = sorted({freq_hz for column in texts for freq_hz in column})
    rows = tuple((str(freq_hz), *(column.get(freq_hz, missing) for column in texts)) for freq_hz in freqs_hz)
    cells = " ".join(text for column in texts for text in column.values())
    marks = {">": "no response at that level", "NR": "no response", "<=": "at or below", "m": "masked"}
    key = "; ".join(f"{mark} {meaning}" for mark, meaning in marks.items() if mark in cells)
    return Table("", ("Hz", *columns), rows, key)


def _map_text(result: EarResult) -> str:
    """The ends of an edge's interval are rounded as the edge is, and any other to 10 Hz."""
    ends_hz: dict[int, int] = {}
    for edge in result.edges:
        ends_hz |= {edge.low_hz: edge.rounded().low_hz, edge.high_hz: edge.rounded().high_hz}
    spans, low_hz, top_hz = [], result.map[0].low_hz, result.map[-1].high_hz
    for stretch in result.map:
        high_hz = min(ends_hz.get(stretch.high_hz, round(stretch.high_hz, -1)), top_hz)
        if high_hz > low_hz:
            spans.append(f"{low_hz}-{high_hz} Hz {words.stretch_state(stretch)}")
            low_hz = high_hz
    return "; ".join(spans)


def _map_quantities(stretches: tuple[Stretch, ...]) -> Iterator[Quantity]:
    for number, stretch in enumerate(stretches, 1):
        name = f"Stretch {number}, {words.stretch_state(stretch)}"
        yield Quantity(f"{name}, from", stretch.low_hz, "Hz")
        yield Quantity(f"{name}, to", stretch.high_hz, "Hz")


def _ten_table(rows: tuple[TenRow, ...]) -> Table:
    noted: dict[str, list[str]] = {}
    for row in rows:
        if row.note:
            noted.setdefault(row.note.rstrip("."), []).append(str(row.freq_hz))
    cells = tuple((str(row.freq_hz), *words.ten_levels(row), words.TEN_VERDICTS[row.verdict]) for row in rows)
    notes = [f"{words.listed(freqs)} Hz: {note}." for note, freqs in noted.items()]
    header = ("Hz", "Quiet", "TEN", "Masked", "Verdict")
    return Table(words.STAGES["ten"], header, cells, " ".join([*notes, _TEN_NOTE]))


# The evidence


def _evidence(record: ExamRecord, result: EarResult) -> Iterator[Fact]:
    for before, score in zip((None, *result.screen), result.screen, strict=False):
        # The released robust screen judged a borderline run together with its repeat.
        pooled = before and record.method == "robust" and before.freq_hz == score.freq_hz
        yield Fact(words.STAGES["screen"], _screen(score, bool(pooled)))
    if evidence.roams(result):
        yield Fact("Sounds", _sounds(result))
    elif (search := result.search) and search.scored_trials:
        text = f"{search.scored_trials} scored trials, {_signal(search)}"
        if not result.edge:
            text += ". The curve is evidence only: it gave no edge"
        yield Fact(words.STAGES["edge"], text)
    if result.edge and result.published_edge_hz not in (None, result.edge.estimate_hz):
        yield Fact("Cross-check", f"the published model puts the edge at {result.published_edge_hz} Hz")
    if result.ptc:
        yield _ptc(result.ptc)
    if result.trials:
        yield _reliability(result)
    if dropped := sum(not trial.counted for trial in result.trials):
        yield Fact(
            "Not counted",
            f"{dropped} of {len(result.trials)} answers, after a lapse, a noise or a repeat",
        )
    if entered := sum(trial.answered_by == "technician" for trial in result.trials):
        yield Fact("Answers", f"{entered} of {len(result.trials)} entered by the technician", "warning")
    for deviation in result.deviations:
        yield Fact("Deviation", deviation)


def _screen(score: ScreenScore, pooled: bool) -> str:
    """The verdict rests on the trials with no tone too, so it is given with all the right answers."""
    right = score.hits + score.catch_trials - score.false_alarms
    caught = f", and to {score.false_alarms} of {score.catch_trials} with none" if score.catch_trials else ""
    return (
        f"{score.freq_hz} Hz, {score.level_db_hl:.0f} dB HL in TEN of {score.ten_db_hl:.0f}: "
        f"{words.SCREEN_VERDICTS[score.verdict]}{', taken with the run before' if pooled else ''}; "
        f"{right} of {score.tone_trials + score.catch_trials} answers right "
        f"(yes to {score.hits} of {score.tone_trials} trials with a tone{caught})"
    )


def _sounds(result: EarResult) -> str:
    """Tones in quiet follow a break too, so they do not stretch the range that was searched."""
    trials = evidence.scored(result)
    narrow, in_ten = len(evidence.in_narrow_noise(result)), len(evidence.in_ten(result))
    kinds = {"in a narrow noise": narrow, "in TEN": in_ten, "in quiet": len(trials) - narrow - in_ten}
    shares = words.listed([f"{number} {kind}" for kind, number in kinds.items() if number])
    tones_hz = sorted(round(t.tone_hz or 0) for t in trials if t.masker_hz or t.ten_db_hl is not None)
    span = f"; those in noise from {tones_hz[0]} to {tones_hz[-1]} Hz" if tones_hz else ""
    return f"{words.count(len(trials), 'tone')}: {shares}{span}"


def _signal(test: Search | Ptc) -> str:
    return f"signal {test.signal_hz} Hz at {test.signal_db_hl:.0f} dB HL"


def _ptc(ptc: Ptc) -> Fact:
    estimators = (("moving average", ptc.moving_average_tip_hz), ("quadratic", ptc.quadratic_tip_hz))
    others = ", ".join(f"{name} {tip_hz} Hz" for name, tip_hz in estimators if tip_hz)
    tip = f"tip at {ptc.tip_hz} Hz" if ptc.tip_hz else "no clear tip"
    if ptc.tip_hz and others:
        tip += f" ({others})"
    exact = (Quantity("Fast PTC tip frequency", ptc.tip_hz, "Hz"),) if ptc.tip_hz else ()
    return Fact(words.STAGES["ptc"], f"{tip}, {_signal(ptc)}. {ptc.note}".strip(), quantities=exact)


def _reliability(result: EarResult) -> Fact:
    reliability = result.reliability
    grade, facts = words.grade(reliability), words.reliability_facts(reliability)
    if reliability.median_response_s is not None:
        facts.append(f"median answer {reliability.median_response_s:.1f} s")
    text = f"{'; '.join([grade, *facts])}. {reliability.advice}".strip()
    return Fact("Reliability", text, "plain" if grade in ("good", "fair") else "warning")


def _conditions(record: ExamRecord, letterhead: Letterhead) -> tuple[Fact, ...]:
    intake = record.intake
    room = "not measured" if intake.room_noise_dba is None else f"{intake.room_noise_dba:g} dBA"
    if record.room_db_spl:
        room = f"{dba(tuple(record.room_db_spl.values())):.0f} dBA by the microphone"
    noted = {
        f"onset {words.ONSETS[intake.onset].lower()}": True,
        **{f"sign: {sign.replace('_', ' ')}": True for sign in intake.signs},
        f"otoscopy {words.OTOSCOPY[intake.otoscopy].lower()}": intake.otoscopy != "not_done",
        f"tuning fork {words.FORK[intake.tuning_fork].lower()}": intake.tuning_fork != "not_done",
        "tinnitus": intake.tinnitus,
        "discomfort with loud sounds": intake.discomfort,
        "air-bone gap": intake.air_bone_gap and not intake.air_bone_gap_ears,
        f"air-bone gap ({words.listed(list(intake.air_bone_gap_ears))})": intake.air_bone_gap_ears,
        f"better ear {intake.better_ear}": intake.better_ear,
        f"room noise {room}": True,
    }
    dose = f"{record.dose_percent:.1f}% of the NIOSH daily limit" if record.dose_percent else ""
    coupler = f" ({record.coupler})" if record.coupler else ""
    calibrated = f", calibrated {words.day(record.calibrated_at)}" if record.calibrated_at else ""
    return stated(
        Fact("Intake", "; ".join(fact for fact, holds in noted.items() if holds)),
        Fact("Flagged at the time", ", ".join(dict.fromkeys(TITLES[flag.code] for flag in record.flags))),
        Fact("Method", f"{record.method} ({', '.join(record.tests)})"),
        Fact("Duration", words.minutes(record.duration_s)),
        Fact("Ceilings", words.ceiling(record.ceiling)),
        *(Fact(f"Too loud, {ear}", words.levels(known)) for ear, known in record.uncomfortable.items()),
        Fact("Noise dose", dose),
        Fact("Earphone", record.earphone + coupler + calibrated),
        Fact("Box", record.box or letterhead.box),
        Fact("Software", f"Edgetone {record.version}".strip()),
        Fact("Exam UUID", record.uid),
    )
