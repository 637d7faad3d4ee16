"""The exam as it runs. It turns into the patient's instructions when the daemon waits for them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from dsp.stimuli import Ear
from edgetone.charts import evidence
from edgetone.records.request import TESTS, Test
from edgetone.records.result import EarResult, ExamRecord, Progress
from firmware_app import protocol
from firmware_app.protocol import Finish, Park, Pause, Request, Resume, Skip, Status
from ui_tui import instructions, words
from ui_tui.charts.audiogram import audiogram_chart
from ui_tui.charts.evidence import evidence_chart
from ui_tui.charts.letters import large_text
from ui_tui.client import Refused
from ui_tui.screens.amend import amend
from ui_tui.screens.ceiling import ceiling_form
from ui_tui.screens.page import Page, job
from ui_tui.screens.questions import Confirm, PickOne, resume, unnamed
from ui_tui.screens.result import ResultScreen
from ui_tui.widgets import readouts
from ui_tui.widgets.bars import key, keys
from ui_tui.widgets.panel import Panel, Words


class LiveScreen(Page[None]):
    """Follows `exam`, or the daemon's current one, and gives way to the result when that is over."""

    BINDINGS = keys(
        key("y", "answer(True)", "Yes"),
        key("n", "answer(False)", "No"),
        key("enter", "next_card", "Next card"),
        key("enter", "begin", "Begin"),
        key("right", "next_card"),
        key("left", "previous_card", "Previous"),
        key("space", "pause", "Pause"),
        # Not Space: pressed just after the patient has stopped the sound, it would bring the sound back.
        key("enter", "resume", "Resume"),
        key("b", "begin_now", "Begin now"),
        key("b", "begin"),
        key("l", "language", "Language"),
        key("o", "too_loud", "Too loud"),
        key("c", "ceiling", "Ceiling"),
        key("r", "repeat", "Repeat"),
        key("p", "park", "Park"),
        key("s", "skip_ear", "Skip ear"),
        key("f", "finish", "Finish"),
        key("a", "amend", "Amend"),
        key("i", "instruct", "Instruct"),
        key("t", "technician", "Who answers"),
        key("v", "patient_view", "Patient's view"),
        key("escape", "back", "Home"),
    )

    heading = "Exam"
    shows_exam = True

    def __init__(self, exam: str | None = None) -> None:
        super().__init__()
        self._exam = exam
        self._seen = False
        self._card = 0
        self._catalogue: instructions.Catalogue | None = None
        self._instructing_again = False
        self._instructed_for: object = None
        self._for_patient = False
        self._stage = Panel(id="stage")
        self._audiogram = Panel(classes="chart")
        self._answers = Panel(id="extra", classes="chart")
        self._evidence = Panel(id="evidence", classes="chart")
        self._charts = Horizontal(Vertical(self._audiogram, self._answers, id="left"), self._evidence)
        self._large = Panel(id="large")
        self._words = Words("Waiting for the exam...", id="words")
        self._alert = Words(id="alert")

    def body(self) -> ComposeResult:
        yield self._stage
        yield self._charts
        yield self._large
        yield self._words
        yield self._alert

    def show(self, status: Status) -> None:
        self._exam = self._exam or status.exam
        ours = status.exam is not None and status.exam == self._exam
        record, progress = status.record, status.progress
        if any(exam.exam == self._exam for exam in status.parked) and self._seen:
            self.close()
        elif (ours and not status.open) or (self._seen and not ours):
            self._finish()
        elif ours and record and progress:
            self._seen = True
            self.heading = f"Exam {record.exam}"
            if not _needs_id(status):
                self.heading += f", patient {record.patient}"
            self._show_exam(status, record, progress)
        elif ours and status.state != "running":
            # No step is left to show: the exam broke off after its last answer, or cannot be read.
            self._seen = True
            self._alert.show(_alert(status, EarResult()))
        elif not self._seen:
            self._charts.display = False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        status, cards = self.status, self._cards
        live = self._seen and not self.link.trouble
        expired = _is_expired(status)
        allowed = {
            "answer": status.technician_answers and status.state == "running",
            "next_card": self._card < len(cards) - 1,
            "begin": self._card == len(cards) - 1,
            "begin_now": self._card < len(cards) - 1,
            "previous_card": bool(cards) and self._card > 0,
            "pause": status.state == "running",
            "resume": status.state != "running" and not cards and not expired,
            "instruct": not cards and status.state != "fault" and not expired,
            "patient_view": not cards,
            "language": bool(cards),
            "finish": True,
            **dict.fromkeys(("repeat", "too_loud"), not cards and not expired),
            **dict.fromkeys(("ceiling", "technician", "park", "skip_ear", "amend"), not expired),
        }
        return live and allowed[action] if action in allowed else True

    def action_next_card(self, step: int = 1) -> None:
        self._card += step
        self.redraw()

    def action_previous_card(self) -> None:
        self.action_next_card(-1)

    def action_patient_view(self) -> None:
        self._for_patient = not self._for_patient
        self.redraw()

    @job
    async def action_pause(self) -> None:
        await self.command(Pause())

    @job
    async def action_too_loud(self) -> None:
        await self.command(protocol.TooLoud())

    @job
    async def action_resume(self) -> None:
        if not self.status.health.has_lights and not self.status.simulated:
            # With no light on the box, only this screen can tell the patient when to answer.
            self._for_patient = True
        await resume(self, self.status.open, Resume())

    action_begin = action_begin_now = action_resume

    def action_back(self) -> None:
        if self.status.health.keyboard and self.status.state == "running":
            # On the other screens the patient's keys could land in a field.
            self.link.send(Pause(), Status)
        self.close()

    @job
    async def action_park(self) -> None:
        await self.command(Park())

    @job
    async def action_skip_ear(self) -> None:
        if progress := self.status.progress:
            text = "It keeps what its answers so far support. The exam goes on with the other ear, or ends."
            await self._decide(Confirm(f"Leave the {progress.ear} ear?", text, "Skip this ear"), None, Skip())

    @job
    async def action_finish(self) -> None:
        text = "Its result is what the answers so far support. To go on with it later, park it instead."
        await self._decide(Confirm("Finish the exam now?", text, "Finish the exam"), None, Finish())

    @job
    async def action_amend(self) -> None:
        async with self._waiting():
            if self.status.record and (record := await amend(self, self.status.record)):
                self.say(f"The {record.amendments[-1].kind} is on record.")

    @job
    async def action_language(self) -> None:
        self._catalogue = found = instructions.catalogue(self.status.site.instructions_dir)
        codes, rows = list(found.labels), list(found.labels.values())
        now = codes.index(self.console.language) if self.console.language in codes else 0
        faults = "\n".join(map(words.sentence, found.faults.values()))
        if (index := await self.ask_user(PickOne("The patient's language", faults, rows, now))) is not None:
            self.console.language = self.console.languages[str(self._exam)] = codes[index]
            self.say("")
            self.redraw()

    @job
    async def action_instruct(self) -> None:
        if self.status.state == "running":
            await self.command(Pause())
        self._instructing_again, self._card = True, 0
        self.redraw()

    @job
    async def action_answer(self, heard: bool) -> None:
        if self.status.question is None:
            self.complain("Too early: wait for ANSWER NOW.")
        else:
            await self.command(protocol.EnterAnswer(self.status.question, heard))

    @job
    async def action_technician(self) -> None:
        text = "Answers that you enter are marked as yours in the record and on the report."
        rows = ["The patient presses the buttons", "I enter the patient's answers with Y and N"]
        question = PickOne("Who answers?", text, rows, int(self.status.technician_answers))
        await self._decide(question, *map(protocol.SetTechnicianAnswers, (False, True)))

    @job
    async def action_ceiling(self) -> None:
        async with self._waiting():
            ceiling = self.status.record and await self.ask_user(ceiling_form(self.status.record))
        if ceiling:
            self.say(f"The ceiling is now: {words.ceiling(ceiling)}.")

    @job
    async def action_repeat(self) -> None:
        record, progress = self.status.record, self.status.progress
        if not (record and progress):
            return
        if not (stages := _repeatable(record, progress)):
            raise ValueError("nothing has been done yet that could be repeated.")
        rows = [f"{ear.capitalize()} ear: {words.STAGES[stage]}" for ear, stage in stages]
        if stages[0] == (progress.ear, progress.stage):
            rows[0] += " (the practice)" if progress.practice else " (under way)"
        text = (
            "It starts afresh, practice included. Its answers so far, and those of the ear's later stages, "
            "no longer count."
        )
        requests = [protocol.RepeatStage(*stage) for stage in stages]
        await self._decide(PickOne("Repeat which stage?", text, rows), *requests)

    async def _decide(self, question: PickOne, *requests: Request | None) -> None:
        """Sends the request of the row that is chosen."""
        async with self._waiting():
            if (index := await self.ask_user(question)) is not None and (request := requests[index]):
                await self.command(request)

    @asynccontextmanager
    async def _waiting(self) -> AsyncIterator[None]:
        """A running exam is silent while the technician decides. After a refusal it stays paused."""
        running = self.status.state == "running"
        if running:
            await self.command(Pause())
        yield
        now = await self.ask(protocol.GetStatus(), Status)
        if running and (now.exam, now.state, now.instructing) == (self._exam, "paused", False):
            await resume(self, now.open, Resume())

    @property
    def _language(self) -> instructions.Language:
        if self._catalogue is None:
            self._catalogue = instructions.catalogue(self.status.site.instructions_dir)
            if fault := self._catalogue.faults.get(self.console.language):
                self.complain(fault)
        languages = self._catalogue.languages
        return languages.get(self.console.language, languages[instructions.ENGLISH])

    @property
    def _cards(self) -> tuple[instructions.Card, ...]:
        """No cards, unless the exam waits for instructions."""
        status = self.status
        waits = status.state == "paused" and (status.instructing or self._instructing_again)
        if not waits or not status.progress or _is_expired(status):
            return ()
        return self._language.cards(status.progress.task, **instructions.way_of_answering(status))

    def _show_exam(self, status: Status, record: ExamRecord, progress: Progress) -> None:
        cards, result = self._cards, record.ears[progress.ear]
        subject = (progress.ear, progress.task, status.answers) if cards else None
        if subject != self._instructed_for:
            self._card, self._instructing_again = 0, self._instructing_again and bool(cards)
            self._instructed_for = subject
        large = bool(cards) or self._for_patient
        self._charts.display, self._large.display = not large, large
        self._stage.draw(readouts.stage_line, progress, "instructing" if cards else status.state)
        self._alert.show(Text() if cards else _alert(status, result))
        if cards:
            card = cards[self._card]
            named = f", {self._language.label}" if self.console.language != instructions.ENGLISH else ""
            title = f"Show the patient: {self._card + 1} of {len(cards)}{named}"
            self._large.draw(large_text, card.lines, title=title)
            self._words.show(card.words)
        elif large:
            self._large.draw(large_text, (_cue(status, self._language.cues),), title="For the patient")
            self._words.show("")
        else:
            self._words.show(readouts.gauges(status, record, result))
            self._show_charts(record, progress, result)

    def _show_charts(self, record: ExamRecord, progress: Progress, result: EarResult) -> None:
        measuring = progress.ear if progress.stage == "audiogram" else None
        self._audiogram.draw(audiogram_chart, record.ears, measuring, progress.ear, title="Audiogram, dB HL")
        searching = progress.stage in ("screen", "edge")
        if progress.stage == "ten":
            self._evidence.draw(readouts.ten_table, result, title="TEN(HL) test, dB HL")
        elif progress.stage == "ptc" and result.ptc:
            chart = evidence.fast_ptc(progress.ear, result, result.ptc)
            self._evidence.draw(evidence_chart, chart, title="Fast PTC: masker, dB SPL")
        elif progress.stage == "screen" and result.screen:
            self._evidence.draw(readouts.screen_table, result, title="TEN screen, dB HL")
        elif progress.stage == "edge" and result.search:
            chart = evidence.tuning(progress.ear, result, result.search)
            self._evidence.draw(evidence_chart, chart, progress.interim, title="Tuning curve: masker, dB SPL")
        elif searching and evidence.in_narrow_noise(result):
            chart = evidence.maskers(progress.ear, result)
            self._evidence.draw(evidence_chart, chart, title=chart.title)
        else:
            self._evidence.draw(readouts.answer_list, result, title="Answers")
        self._answers.draw(readouts.threshold_table, record.ears, title="Thresholds, dB HL")

    @job
    async def _finish(self) -> None:
        if not self.is_active or not self._exam or self.link.trouble:
            return
        try:
            record = await self.get_exam(self._exam)
        except Refused:
            self.close()
            return
        if self.is_active:
            self.app.switch_screen(ResultScreen(record))


def _is_expired(status: Status) -> bool:
    return status.open is not None and status.open.resume == "never"


def _needs_id(status: Status) -> bool:
    return status.state != "running" and status.open is not None and status.open.resume == "with_id"


def _alert(status: Status, result: EarResult) -> Text:
    """What the technician has to act on."""
    lines = [Text(urgent, "bold bright_red")] if (urgent := words.urgent_step(status)) else []
    if status.state == "fault":
        mend = "The answers are kept. Mend it, then press Enter."
        lines.append(Text(f"{words.sentence(status.message)}\n{mend}", "bold yellow"))
    elif status.state == "paused":
        lines.append(Text(words.sentence(status.message) or "Paused.", "bold yellow"))
    if status.open and _needs_id(status):
        way_on = "To resume, press Enter and give the patient's ID."
        lines.append(Text(f"{unnamed(status.open)}. {status.open.why} {way_on}", "bold"))
    elif status.open and status.state != "running":
        lines.append(
            Text(f"This is the exam of {words.whose(status.open)}. {status.open.why}".rstrip(), "bold")
        )
    if status.state == "running" and status.progress and status.progress.remark:
        lines.append(Text(status.progress.remark, "bold yellow"))
    if result.reliability.advice and result.reliability.advice not in status.message:
        lines.append(Text(f"! {result.reliability.advice}", "bold yellow"))
    if status.technician_answers and status.state == "running":
        asking = Text.assemble((" ANSWER NOW ", "bold reverse"), " Did the patient hear the beeps? Y or N")
        lines.append(Text("The patient is listening...") if status.question is None else asking)
    return Text("\n").join(lines)


def _cue(status: Status, cues: instructions.Cues) -> str:
    if status.state != "running":
        return cues.rest
    return cues.listen if status.question is None else cues.answer


def _repeatable(record: ExamRecord, progress: Progress) -> list[tuple[Ear, Test]]:
    """The stage under way, then those that have been done."""
    stages: list[tuple[Ear, Test]] = []
    for ear, result in record.ears.items():
        done = {trial.stage for trial in result.trials if trial.counted} | ({"ptc"} if result.ptc else set())
        stages += [(ear, stage) for stage in TESTS if stage in done]
    return sorted(stages, key=lambda stage: stage != (progress.ear, progress.stage))
